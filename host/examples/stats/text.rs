//! A table as a reader of raw `f64`s.
//!
//! Fields are separated by semicolons, tabs, commas or spaces. Headings, `#` lines and columns of text are left out.
//! Anything else that is no number is an error, and so is a file that could be read in two ways, such as `1,234`.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Mutex;

use crate::number::{self, Kind, could_be_one_number, excerpt};
use crate::rows::{Row, Rows};
use crate::table::{Dialect, Table};

pub struct TextFile<'a> {
    path: &'a Path,
    dialect: &'a Dialect,
    table: Table,
    /// From the last reader that reached the end.
    notes: Mutex<String>,
}

impl<'a> TextFile<'a> {
    pub fn open(path: &'a Path, dialect: &'a Dialect) -> Result<Self, String> {
        let table = Table::inspect(path, dialect).map_err(|problem| format!("{}: {problem}", path.display()))?;
        Ok(Self { path, dialect, table, notes: Mutex::default() })
    }

    pub fn numbers(&self) -> devvec::Result<impl Read + Send> {
        let rows = Rows::open(self.path, self.table.separator);
        let rows = rows.map_err(|error| devvec::Error::other(format!("{}: {error}", self.path.display())))?;
        let (table, dialect) = (&self.table, self.dialect);
        // Names in a heading show that commas separate, unless they read as one phrase, such as `Price, EUR`.
        let is_named = |names: &Row| names.width() == table.first.width() && !names.text(',').contains(", ");
        let parser = Parser {
            kinds: table.kinds.clone(),
            is_strict: table.kinds.iter().any(|kind| matches!(kind, None | Some(Kind::Text))),
            is_split: dialect.separator.is_some() || (table.separator == ',' && table.names().is_some_and(is_named)),
            width: table.width(),
            ..Parser::default()
        };
        Ok(Numbers { text: self, rows, row: Row::default(), parser })
    }

    /// What was skipped or assumed, a line for each.
    pub fn notes(&self) -> String {
        self.notes.lock().unwrap().clone()
    }
}

struct Numbers<'a> {
    text: &'a TextFile<'a>,
    rows: Rows,
    row: Row,
    parser: Parser,
}

impl Read for Numbers<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self { text, rows, row, parser } = self;
        let invalid = |problem| io::Error::other(format!("{}: {problem}", text.path.display()));
        while parser.output.is_empty() {
            if !rows.read(row).map_err(invalid)? {
                *text.notes.lock().unwrap() = parser.finish(&text.table, rows).map_err(invalid)?;
                break;
            } else if text.table.headings.last().is_none_or(|heading| heading.line < row.line) {
                parser.add(row, text).map_err(|problem| invalid(format!("line {}: {problem}", row.line)))?;
            }
        }
        parser.output.read(buffer)
    }
}

#[derive(Default)]
struct Parser {
    output: VecDeque<u8>,
    kinds: Vec<Option<Kind>>,
    /// Whether a column is left out, so that a row must be no wider than `width`.
    is_strict: bool,
    width: usize,
    /// The most numbers on one line.
    most_numbers: usize,
    empty_fields: usize,
    /// Each text column's first word, and how many numbers it holds.
    left_out: BTreeMap<usize, (String, usize)>,
    /// The first line that calls itself a total.
    total_line: Option<u64>,
    /// Whether a row has shown that the separator is one, by having fields that could not be one number.
    is_split: bool,
    split_doubt: Option<String>,
    /// By column: a complaint about its first number like `1,000`, or `None` once one has shown what commas mean there.
    comma_doubts: BTreeMap<usize, Option<String>>,
}

impl Parser {
    fn add(&mut self, row: &Row, TextFile { table, dialect, .. }: &TextFile) -> Result<(), String> {
        let (separator, mut count) = (table.separator, 0);
        if self.is_strict && row.width() > self.width {
            let (width, most) = (row.width(), self.width);
            return Err(format!("it has {width} fields, not {most}; put a field that holds {separator:?} in quotes"));
        }
        for (index, field) in row.fields().enumerate() {
            if let Some(Some(kind @ Kind::Empty)) = self.kinds.get_mut(index) {
                *kind = Kind::of(field);
            }
            match self.kinds.get(index).copied().unwrap_or(Some(Kind::Number)) {
                None => {}
                Some(Kind::Text) => {
                    let (word, numbers) = self.left_out.entry(index).or_default();
                    let is_number = field.parse::<f64>().is_ok();
                    *numbers += usize::from(is_number);
                    if word.is_empty() && !is_number {
                        field.clone_into(word);
                    }
                }
                Some(_) if field.is_empty() => self.empty_fields += 1,
                Some(_) => {
                    let number = number::parse(field, dialect.decimal_mark == Some(','));
                    self.output.extend(number.map_err(|problem| self.locate(problem, index, table))?.to_ne_bytes());
                    if dialect.decimal_mark.is_none() {
                        self.weigh_commas(field, index, row.line);
                    }
                    count += 1;
                }
            }
        }
        let is_total = |field: &str| {
            ["total", "totals", "subtotal", "grand total", "sum"].iter().any(|word| field.eq_ignore_ascii_case(word))
        };
        if self.is_strict && count > 0 && row.fields().any(is_total) {
            self.total_line.get_or_insert(row.line);
        }
        self.most_numbers = self.most_numbers.max(count);
        if !self.is_split && row.width() > 1 {
            let text = row.text(separator);
            self.is_split = !could_be_one_number(&text, separator);
            self.split_doubt.get_or_insert_with(|| {
                format!(
                    "line {}: {} could be one number or several; for several give --separator '{separator}', and for \
                     one give --decimal-comma or remove the marks between thousands",
                    row.line,
                    excerpt(&text)
                )
            });
        }
        Ok(())
    }

    fn locate(&self, problem: String, index: usize, table: &Table) -> String {
        match self.width {
            0 | 1 => problem,
            _ => format!("in {}, {problem} (--column picks the columns to read)", table.describe(index)),
        }
    }

    fn weigh_commas(&mut self, field: &str, index: usize, line: u64) {
        if !field.contains(['.', ',']) || self.comma_doubts.get(&index) == Some(&None) {
            return;
        }
        if !number::suits_both_marks(field) {
            self.comma_doubts.insert(index, None);
        } else if field.contains(',') {
            let advice = "could have a decimal comma or one between thousands; give --decimal-comma or --decimal-point";
            self.comma_doubts.entry(index).or_insert_with(|| Some(format!("line {line}: {} {advice}", excerpt(field))));
        }
    }

    /// The notes.
    fn finish(&self, table: &Table, rows: &Rows) -> Result<String, String> {
        let split_doubt = self.split_doubt.iter().filter(|_| !self.is_split && !rows.facts().has_quotes);
        if let Some(doubt) = split_doubt.chain(self.comma_doubts.values().flatten()).next() {
            return Err(doubt.clone());
        }
        let show = |row: &Row| excerpt(&row.text(table.separator));
        let headings =
            table.headings.iter().map(|row| format!("line {} was skipped as a heading: {}", row.line, show(row)));
        let mut notes = Vec::from_iter(headings);
        if self.is_strict && table.headings.is_empty() {
            notes.push(format!(
                "line {} has numbers, so it was read as data: {}",
                table.first.line,
                show(&table.first)
            ));
        }
        for (&index, (word, numbers)) in &self.left_out {
            let numbers = if *numbers > 0 { format!(", with the {numbers} numbers in it") } else { String::new() };
            notes.push(format!(
                "{} holds text such as {}, and was left out{numbers}",
                table.describe(index),
                excerpt(word)
            ));
        }
        if self.most_numbers == 0 && !self.left_out.is_empty() {
            return Err(format!("there are no numbers: {}", notes[notes.len() - 1]));
        }
        if self.most_numbers > 1 {
            notes.push(format!("lines have up to {} numbers, and all are counted together", self.most_numbers));
        }
        if let Some(line) = self.total_line {
            notes.push(format!("line {line} looks like a total, but was counted; to leave it out, start it with `# `"));
        }
        if self.empty_fields > 0 {
            notes.push(format!("{} empty fields were skipped", self.empty_fields));
        }
        if self.is_strict && rows.facts().comments > 0 {
            notes.push(format!("{} lines that start with # were skipped", rows.facts().comments));
        }
        Ok(notes.iter().map(|note| format!("note    {note}\n")).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers and the notes, given the options as a command line has them.
    fn read(text: &str, options: &str) -> Result<(Vec<f64>, String), String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let dialect = crate::parse(options.split_whitespace().map(Into::into)).unwrap().unwrap().dialect;
        let (text, mut bytes) = (TextFile::open(file.path(), &dialect)?, Vec::new());
        text.numbers().unwrap().read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        Ok((bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect(), text.notes()))
    }

    #[track_caller]
    fn assert_reads(text: &str, options: &str, numbers: &[f64]) {
        assert_eq!(read(text, options).map(|read| read.0).as_deref(), Ok(numbers), "{text}");
    }

    #[track_caller]
    fn assert_refuses(text: &str, options: &str, words: &str) {
        let outcome = read(text, options);
        assert!(outcome.as_ref().is_err_and(|error| error.contains(words)), "{text}: {outcome:?}");
    }

    #[test]
    fn ordinary_forms_are_read() {
        let forms =
            ["1.5\n2\n-3", "\u{feff}x,y,z\r\n1.5,2,-3\r\n", "# note\n\n1.5  2\r-3\r", "\"1.5\";;2;-3", "1.5E+00,2,-3"];
        forms.iter().for_each(|text| assert_reads(text, "", &[1.5, 2.0, -3.0]));
        assert_reads("1,5;1.002,5\n", "--decimal-comma", &[1.5, 1002.5]);
        for (text, options) in
            [("1,5", "--separator ,"), ("1¦5", "--separator ¦"), ("x,y\n1,5", ""), ("\"1\",\"5\"", "")]
        {
            assert_reads(text, options, &[1.0, 5.0]);
        }
    }

    #[test]
    fn doubtful_forms_are_refused_with_their_line() {
        let lines = ["1,5", "1,234.5", "1.234,5", "1 234", "1,5e3", "1,5;2", "#N/A", "2,#DIV/0!", "n/a", "1e999", "\0"];
        for line in lines.into_iter().chain(["\"1,000\"", "$5", "\"1"]) {
            assert_refuses(&format!("7\r\n\r\n{line}\r\n"), "", "line 3");
        }
        assert_refuses("a;1,5\nb;2,5\n", "", "--decimal-comma");
        assert_refuses("name,price\na,2\nb,1,000.5\n", "", "line 3: it has 3 fields");
        assert_refuses("name,price\na,2\nb,3\nc,dear\n", "", "line 4: in column 2 (`price`), `dear`");
        assert_refuses("price,name\n2,\"a\n3,b\n", "", "line 2: a quote is never closed");
    }

    const TABLE: &str = "Sales\nday,item,price,count\n2024-01-02,\"nut, \"\"big\"\"\",\"1,000.5\",3\n\
                         2024-01-03,\"two\n# lines\",\"2,000\",4\n2024-01-04,1984,7,\n";

    #[test]
    fn text_columns_are_left_out_with_a_note() {
        let (numbers, notes) = read(TABLE, "").unwrap();
        assert_eq!(numbers, [1000.5, 3.0, 2000.0, 4.0, 7.0]);
        assert!(notes.contains("column 1 (`day`) holds text") && notes.contains("with the 1 numbers"), "{notes}");
        assert!(read("a,1\nb,2\nTotal,3\n", "").unwrap().1.contains("line 3 looks like a total"));
        assert_reads("a;\"1,000\"", "--decimal-point", &[1000.0]);
    }

    #[test]
    fn columns_are_picked_by_name_or_number() {
        assert_reads(TABLE, "--column count", &[3.0, 4.0]);
        assert_reads(TABLE, "--column 3", &[1000.5, 2000.0, 7.0]);
        assert_reads(TABLE, "--column 4 --column price", &[1000.5, 3.0, 2000.0, 4.0, 7.0]);
        assert_refuses(TABLE, "--column item", "line 3: in column 2");
        assert_refuses(TABLE, "--column cost", "there is no column `cost`; there are: column 1 (`day`)");
    }
}
