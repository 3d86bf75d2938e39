//! Text as a reader of raw `f64`s.
//!
//! Numbers are separated by line ends, and by semicolons, tabs, commas or spaces. Headings and `#` lines are skipped.
//! Anything else that is no number is an error, and so is a file that could be read in two ways, such as `1,234`.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Mutex;

const LONGEST_LINE: usize = 64 << 20;

#[derive(Clone, Copy, Default)]
pub struct Dialect {
    pub separator: Option<char>,
    pub has_decimal_comma: bool,
}

pub struct TextFile<'a> {
    path: &'a Path,
    dialect: Dialect,
    /// From the last reader that reached the end.
    notes: Mutex<String>,
}

impl<'a> TextFile<'a> {
    pub fn new(path: &'a Path, dialect: Dialect) -> Self {
        Self { path, dialect, notes: Mutex::default() }
    }

    pub fn numbers(&self) -> devvec::Result<impl Read + Send> {
        let file =
            File::open(self.path).map_err(|error| devvec::Error::other(format!("{}: {error}", self.path.display())))?;
        Ok(Numbers { text: self, lines: BufReader::new(file), parser: Parser::default(), line: Vec::new() })
    }

    /// What was skipped or assumed, a line for each.
    pub fn notes(&self) -> String {
        self.notes.lock().unwrap().clone()
    }
}

struct Numbers<'a> {
    text: &'a TextFile<'a>,
    lines: BufReader<File>,
    parser: Parser,
    line: Vec<u8>,
}

impl Read for Numbers<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let invalid = |problem| io::Error::other(format!("{}, {problem}", self.text.path.display()));
        while self.parser.output.is_empty() {
            self.line.clear();
            if (&mut self.lines).take(LONGEST_LINE as u64).read_until(b'\n', &mut self.line)? == 0 {
                *self.text.notes.lock().unwrap() = self.parser.finish().map_err(invalid)?;
                break;
            }
            self.parser.add(&self.line, self.text.dialect).map_err(invalid)?;
        }
        self.parser.output.read(buffer)
    }
}

#[derive(Default)]
struct Parser {
    output: VecDeque<u8>,
    line: usize,
    /// The most numbers on one line.
    columns: usize,
    empty_fields: usize,
    headings: Vec<String>,
    /// The first line that could be one number or several, and the separator that it would have.
    doubt: Option<(usize, String, char)>,
    /// The separators of lines that cannot be one number.
    proven: Vec<char>,
}

impl Parser {
    fn add(&mut self, bytes: &[u8], dialect: Dialect) -> Result<(), String> {
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err("line 1: this is UTF-16; save it as UTF-8".into());
        } else if bytes.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) {
            return Err(format!("line {}: this is not text; for raw numbers give --raw TYPE", self.line + 1));
        } else if bytes.len() == LONGEST_LINE {
            return Err(format!("line {}: it is longer than {LONGEST_LINE} bytes", self.line + 1));
        }
        for line in String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n']).split('\r') {
            self.line += 1;
            let line = line.trim_start_matches('\u{feff}').trim();
            // A spreadsheet's `#N/A` or `#DIV/0!` is no comment.
            if !line.starts_with('#') || matches!(line.as_bytes(), [_, b'A'..=b'Z', b'A'..=b'Z' | b'/', ..]) {
                self.add_line(line, dialect).map_err(|problem| format!("line {}: {problem}", self.line))?;
            }
        }
        Ok(())
    }

    fn add_line(&mut self, line: &str, dialect: Dialect) -> Result<(), String> {
        let usual = [';', '\t', ','].into_iter().filter(|&mark| mark != ',' || !dialect.has_decimal_comma);
        let separator = dialect.separator.or(usual.into_iter().find(|&mark| line.contains(mark))).unwrap_or(' ');
        let fields = || line.split(separator).map(|field| unquote(field.trim())).filter(|field| !field.is_empty());
        let is_word = |field: &str| field.starts_with(char::is_alphabetic) && field.parse::<f64>().is_err();
        if self.columns == 0
            && self.headings.len() < 10
            && fields().next().is_some_and(is_word)
            && fields().all(|field| parse(field, dialect).is_err())
        {
            self.headings.push(format!("note    line {} was skipped as a heading: {}\n", self.line, excerpt(line)));
            return Ok(());
        }
        let mut count = 0;
        for field in fields() {
            self.output.extend(parse(field, dialect)?.to_ne_bytes());
            count += 1;
        }
        self.columns = self.columns.max(count);
        if count > 0 && separator != ' ' {
            self.empty_fields += line.split(separator).count() - count;
        }
        if count > 1 && dialect.separator.is_none() && !self.proven.contains(&separator) {
            match could_be_one_number(line, separator) {
                true => _ = self.doubt.get_or_insert_with(|| (self.line, excerpt(line), separator)),
                false => self.proven.push(separator),
            }
        }
        Ok(())
    }

    /// The notes.
    fn finish(&self) -> Result<String, String> {
        if let Some((line, text, separator)) = self.doubt.as_ref().filter(|doubt| !self.proven.contains(&doubt.2)) {
            return Err(format!(
                "line {line}: {text} could be one number or several; for several give --separator '{separator}', \
                 and for one give --decimal-comma or remove the marks between thousands"
            ));
        }
        let mut notes = self.headings.concat();
        if self.columns > 1 {
            notes += &format!("note    lines have up to {} numbers, and all are counted together\n", self.columns);
        }
        if self.empty_fields > 0 {
            notes += &format!("note    {} empty fields were skipped\n", self.empty_fields);
        }
        Ok(notes)
    }
}

fn unquote(field: &str) -> &str {
    field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(field, str::trim)
}

fn excerpt(text: &str) -> String {
    format!("`{}`", text.chars().take(40).collect::<String>())
}

fn parse(field: &str, dialect: Dialect) -> Result<f64, String> {
    let number = match dialect.has_decimal_comma {
        true if field.contains('.') => {
            return Err(format!("{} has a point, but --decimal-comma was given", excerpt(field)));
        }
        true => field.replace(',', ".").parse::<f64>(),
        false => field.parse(),
    };
    match number {
        Ok(number) if number.is_infinite() && field.contains(|c: char| c.is_ascii_digit()) => {
            Err(format!("{} is too large", excerpt(field)))
        }
        Ok(number) => Ok(number),
        Err(_) if field.contains(',') && !dialect.has_decimal_comma => {
            Err(format!("{} is not a number; for a decimal comma give --decimal-comma", excerpt(field)))
        }
        Err(_) => Err(format!("{} is not a number", excerpt(field))),
    }
}

/// Whether the separator could as well be a decimal comma, as in `1,5` or `1.234,5`, or group digits, as in `1,234,567.8`.
fn could_be_one_number(line: &str, separator: char) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = |text: &str, mark: char| {
        let mut groups = text.split(mark);
        let is_later = |group: &str| is_digits(group) && (group.len() == 3 || (mark == ',' && group.len() == 2));
        groups.next().is_some_and(|first| is_digits(first) && first.len() <= 3) && groups.all(is_later)
    };
    let digits = line.trim_start_matches(['-', '+']);
    let digits =
        digits.split_once(['e', 'E']).filter(|parts| parts.1.parse::<i32>().is_ok()).map_or(digits, |parts| parts.0);
    let has_decimal_comma = |(whole, fraction): (&str, &str)| {
        (is_digits(whole) || is_grouped(whole, '.') || is_grouped(whole, ' ')) && is_digits(fraction)
    };
    let whole = digits.rsplit_once('.').filter(|(_, fraction)| is_digits(fraction)).map_or(digits, |(whole, _)| whole);
    matches!(separator, ',' | ' ')
        && (is_grouped(whole, separator) || digits.split_once(',').is_some_and(has_decimal_comma))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, dialect: Dialect) -> Result<Vec<f64>, String> {
        let mut parser = Parser::default();
        text.split_inclusive('\n').try_for_each(|line| parser.add(line.as_bytes(), dialect))?;
        parser.finish()?;
        Ok(Vec::from(parser.output).as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect())
    }

    #[test]
    fn ordinary_forms_are_read() {
        let forms =
            ["1.5\n2\n-3", "\u{feff}x,y,z\r\n1.5,2,-3\r\n", "# note\n\n1.5  2\r-3\r", "\"1.5\";;2;-3", "1.5E+00,2,-3"];
        for text in forms {
            assert_eq!(read(text, Dialect::default()), Ok(vec![1.5, 2.0, -3.0]), "{text}");
        }
        assert_eq!(read("1,5;2\n", Dialect { has_decimal_comma: true, separator: None }), Ok(vec![1.5, 2.0]));
        assert_eq!(read("1,5\n", Dialect { has_decimal_comma: false, separator: Some(',') }), Ok(vec![1.0, 5.0]));
    }

    #[test]
    fn doubtful_forms_are_refused_with_their_line() {
        for line in ["1,5", "1,234.5", "1.234,5", "1 234", "1,5e3", "1,5;2", "#N/A", "2,#DIV/0!", "n/a", "1e999", "\0"]
        {
            assert!(read(&format!("7\n{line}\n"), Dialect::default()).unwrap_err().starts_with("line 2"), "{line}");
        }
    }
}
