//! What a file's first rows show of its separator, its headings and its columns.

use std::path::Path;

use crate::number::{Kind, excerpt};
use crate::rows::{Row, Rows};

const SAMPLE_ROWS: usize = 1000;
const SAMPLE_FIELDS: usize = 1 << 20;
const MOST_HEADINGS: usize = 10;

/// What the command line says of a table.
#[derive(Clone, Default)]
pub struct Dialect {
    pub separator: Option<char>,
    pub decimal_mark: Option<char>,
    /// The columns to read, by name or by number. With none, all that hold numbers are read.
    pub columns: Vec<String>,
}

pub struct Table {
    pub separator: char,
    pub headings: Vec<Row>,
    /// The first row after those.
    pub first: Row,
    /// What most of each column's fields are. A column that `--column` leaves out has `None`.
    pub kinds: Vec<Option<Kind>>,
}

impl Table {
    pub fn inspect(path: &Path, dialect: &Dialect) -> Result<Self, String> {
        let separator = dialect.separator.unwrap_or_else(|| guess_separator(path, dialect));
        let mut headings = sample(path, separator)?;
        let is_heading = |row: &&Row| {
            let is_name = |field: &str| Kind::of(field) != Kind::Number || !field.contains(char::is_alphanumeric);
            row.fields().all(is_name) && row.fields().any(|field| Kind::of(field) == Kind::Text)
        };
        let rows = headings.split_off(headings.iter().take(MOST_HEADINGS).take_while(is_heading).count());

        // Each column's numbers, and its words. A dash in a text column says nothing of its kind.
        let mut counts = vec![[0; 2]; rows.iter().chain(&headings).map(Row::width).max().unwrap_or(0)];
        for row in &rows {
            for (count, field) in counts.iter_mut().zip(row.fields()) {
                let kind = Kind::of(field);
                count[0] += usize::from(kind == Kind::Number && field.contains(|c: char| c.is_ascii_digit()));
                count[1] += usize::from(kind == Kind::Text);
            }
        }
        let kinds = counts.into_iter().map(|[numbers, words]| match numbers {
            0 if words == 0 => Some(Kind::Empty),
            _ => Some(if words > numbers { Kind::Text } else { Kind::Number }),
        });
        let (kinds, first) = (kinds.collect(), rows.into_iter().next().unwrap_or_default());
        let mut table = Self { separator, headings, first, kinds };
        if !dialect.columns.is_empty() {
            let chosen = dialect.columns.iter().map(|name| table.find(name)).collect::<Result<Vec<_>, _>>()?;
            table.kinds = (0..table.kinds.len()).map(|index| chosen.contains(&index).then_some(Kind::Number)).collect();
        }
        Ok(table)
    }

    /// The heading that names the columns. A title above it or a row of units below it has no more fields.
    pub fn names(&self) -> Option<&Row> {
        self.headings.iter().rev().max_by_key(|row| row.fields().filter(|field| !field.is_empty()).count())
    }

    /// How many fields a row may have where it matters which is which.
    pub fn width(&self) -> usize {
        let names = self.names().filter(|names| names.width() > 1 && self.separator != ' ');
        names.unwrap_or(&self.first).fields().count()
    }

    pub fn describe(&self, index: usize) -> String {
        let name = self.names().and_then(|names| names.fields().nth(index)).filter(|name| !name.is_empty());
        format!("column {}{}", index + 1, name.map_or(String::new(), |name| format!(" ({})", excerpt(name))))
    }

    fn find(&self, name: &str) -> Result<usize, String> {
        let places = |row: &Row| Vec::from_iter(row.fields().zip(0..).filter(|it| it.0 == name).map(|it| it.1));
        let number = name.parse::<usize>().ok().filter(|number| (1..=self.kinds.len()).contains(number));
        match (self.headings.iter().rev().map(places).find(|places| !places.is_empty()).as_deref(), number) {
            (Some(&[index]), _) => Ok(index),
            (Some(_), _) => Err(format!("several columns are named {}; give a number, from 1", excerpt(name))),
            (None, Some(number)) => Ok(number - 1),
            (None, None) => {
                let columns = Vec::from_iter((0..self.kinds.len().min(20)).map(|index| self.describe(index)));
                Err(format!("there is no column {}; there are: {}", excerpt(name), columns.join(", ")))
            }
        }
    }
}

fn sample(path: &Path, separator: char) -> Result<Vec<Row>, String> {
    let mut rows = Rows::open(path, separator).map_err(|error| error.to_string())?;
    let (mut sample, mut row, mut fields) = (Vec::new(), Row::default(), 0);
    while sample.len() < SAMPLE_ROWS && fields < SAMPLE_FIELDS && rows.read(&mut row)? {
        fields += row.width();
        sample.push(std::mem::take(&mut row));
    }
    Ok(sample)
}

/// The first of the usual separators that splits most rows, or else any, or else one with which the file has an error to
/// report. Rows without a digit are not asked.
fn guess_separator(path: &Path, dialect: &Dialect) -> char {
    let usual = [';', '\t', ',', ' '].into_iter().filter(|&mark| Some(mark) != dialect.decimal_mark);
    let mut unreadable = None;
    let shares = Vec::from_iter(usual.map(|separator| {
        // A quote may seem open only because the separator is the wrong one.
        let mut rows =
            sample(path, separator).inspect_err(|_| _ = unreadable.get_or_insert(separator)).unwrap_or_default();
        rows.retain(|row| row.fields().any(|field| field.contains(|c: char| c.is_ascii_digit())));
        (separator, rows.iter().filter(|row| row.fields().count() > 1).count() as f64 / rows.len() as f64)
    }));
    let first_above = |least: f64| shares.iter().find(|(_, share)| *share > least);
    first_above(0.5).or(first_above(0.0)).map(|(separator, _)| *separator).or(unreadable).unwrap_or(' ')
}
