//! A text file as rows of fields, each with the number of its line.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

const LONGEST_ROW: usize = 64 << 20;

/// Comes after the file's last line, so a field that holds it has a quote that was never closed.
const END: &str = "\0\n";

/// Stands in for a separator outside ASCII, since `csv` takes a single byte.
const UNIT_SEPARATOR: &str = "\x1f";

#[derive(Default)]
pub struct Row {
    pub line: u64,
    /// As they are written, but for their quotes.
    record: csv::StringRecord,
    /// Whether a run of separators counts as one.
    is_spaced: bool,
}

impl Row {
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        let fields = self.record.iter().map(|field| field.trim()).filter(|field| !self.is_spaced || !field.is_empty());
        // To `csv`, a quote that follows a space is part of the field.
        fields.map(|field| field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(field, str::trim))
    }

    /// The fields up to the last that holds anything.
    pub fn width(&self) -> usize {
        self.fields().zip(1..).filter(|(field, _)| !field.is_empty()).last().map_or(0, |(_, width)| width)
    }

    pub fn text(&self, separator: char) -> String {
        Vec::from_iter(&self.record).join(&separator.to_string()).trim().to_owned()
    }
}

pub struct Rows(csv::Reader<Lines>);

impl Rows {
    pub fn open(path: &Path, separator: char) -> io::Result<Self> {
        let file = Some(BufReader::new(File::open(path)?));
        let lines = Lines { file, separator, ready: VecDeque::new(), count: 0, open_bytes: 0, facts: Facts::default() };
        let delimiter = if separator.is_ascii() { separator as u8 } else { UNIT_SEPARATOR.as_bytes()[0] };
        Ok(Self(csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(lines)))
    }

    /// Reads the next row that holds anything, and says whether there was one.
    pub fn read(&mut self, row: &mut Row) -> Result<bool, String> {
        row.is_spaced = self.0.get_ref().separator == ' ';
        while self.0.read_record(&mut row.record).map_err(|error| error.to_string())? {
            let text = row.record.as_slice();
            let is_unclosed = text.ends_with(END);
            row.line = self.0.position().line() - text.matches('\n').count() as u64 - u64::from(!is_unclosed);
            if is_unclosed {
                return Err(format!("line {}: a quote is never closed", row.line));
            }
            if text != END.trim_end() && row.fields().any(|field| !field.is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn facts(&self) -> Facts {
        self.0.get_ref().facts
    }
}

/// What the lines so far have shown, and their fields do not.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub comments: usize,
    pub has_quotes: bool,
}

/// The file with every line ended by `\n`, which is all that `csv` counts, and with its comments made blank.
struct Lines {
    file: Option<BufReader<File>>,
    separator: char,
    ready: VecDeque<u8>,
    count: usize,
    /// The bytes since a quote was left open.
    open_bytes: usize,
    facts: Facts,
}

impl Lines {
    fn add(&mut self, bytes: &[u8]) -> Result<(), String> {
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err("this is UTF-16; save it as UTF-8".into());
        } else if bytes.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) {
            return Err("this is not text; for raw numbers give --raw TYPE".into());
        } else if self.open_bytes + bytes.len() >= LONGEST_ROW {
            return Err(format!("the row is longer than {LONGEST_ROW} bytes, or a quote before it is never closed"));
        }
        for line in String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n']).split('\r') {
            let line = line.trim_start_matches('\u{feff}');
            // A spreadsheet's `#N/A` or `#DIV/0!` is no comment.
            let is_comment = |line: &str| {
                line.starts_with('#') && !matches!(line.as_bytes(), [_, b'A'..=b'Z', b'A'..=b'Z' | b'/', ..])
            };
            if self.open_bytes == 0 && is_comment(line.trim_start()) {
                self.facts.comments += 1;
            } else {
                self.add_line(line);
            }
            self.ready.push_back(b'\n');
            self.count += 1;
        }
        Ok(())
    }

    fn add_line(&mut self, line: &str) {
        let (quotes, was_open) = (line.matches('"').count(), self.open_bytes > 0);
        // A quote within a field, as in `5" nail`, opens nothing.
        let opens = || line.split(self.separator).any(|field| field.starts_with('"'));
        let is_open = if quotes % 2 == 1 { !was_open && opens() } else { was_open };
        self.open_bytes = if is_open { self.open_bytes + line.len() + 1 } else { 0 };
        self.facts.has_quotes |= quotes > 0;
        match self.separator {
            ' ' => self.ready.extend(line.replace('\t', " ").bytes()),
            separator if separator.is_ascii() => self.ready.extend(line.as_bytes()),
            separator => self.ready.extend(line.replace(separator, UNIT_SEPARATOR).bytes()),
        }
    }
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut line = Vec::new();
        while self.ready.len() < buffer.len()
            && let Some(file) = &mut self.file
        {
            line.clear();
            if file.take(LONGEST_ROW as u64).read_until(b'\n', &mut line)? == 0 {
                self.ready.extend(END.bytes());
                self.file = None;
            } else {
                self.add(&line).map_err(|problem| io::Error::other(format!("line {}: {problem}", self.count + 1)))?;
            }
        }
        self.ready.read(buffer)
    }
}
