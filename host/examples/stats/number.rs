//! How people and spreadsheets spell numbers.

/// What a field holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Empty,
    /// A number, or what is meant as one or stands in for one, such as `$5` or `#N/A`.
    Number,
    Text,
}

impl Kind {
    pub fn of(field: &str) -> Self {
        const MISSING: [&str; 7] = ["", "na", "n/a", "null", "div/0", "value", "ref"];
        let core = field.trim_matches(|c: char| !c.is_alphanumeric());
        // Without its `#`, a spreadsheet's `#VALUE!` is an ordinary word.
        let missing = if field.starts_with('#') { &MISSING[..] } else { &MISSING[..4] };
        let has_marks = |decimal: char| {
            let (whole, fraction) = core.split_once(decimal).unwrap_or((core, "0"));
            is_digits(fraction) && ",.' \u{a0}\u{202f}".chars().any(|mark| is_grouped(whole, mark))
        };
        let is_number = core.replacen(',', ".", 1).parse::<f64>().is_ok() || has_marks('.') || has_marks(',');
        match field {
            "" => Self::Empty,
            _ if is_number || missing.iter().any(|word| core.eq_ignore_ascii_case(word)) => Self::Number,
            _ => Self::Text,
        }
    }
}

pub fn excerpt(text: &str) -> String {
    format!("`{}`", text.chars().take(40).collect::<String>())
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `mark` stands between thousands, or between India's lakhs and crores, if it is there at all.
fn is_grouped(text: &str, mark: char) -> bool {
    let mut groups = text.split(mark);
    let is_first = |group: &str| is_digits(group) && group.len() <= 3 && !group.starts_with('0');
    let is_later = |group: &str| is_digits(group) && (group.len() == 3 || (mark == ',' && group.len() == 2));
    groups.next().is_some_and(is_first) && groups.all(is_later)
}

/// Reads a number, which may have a comma between its thousands, or a point if its decimal mark is a comma.
pub fn parse(field: &str, has_decimal_comma: bool) -> Result<f64, String> {
    let (decimal, mark) = if has_decimal_comma { (',', '.') } else { ('.', ',') };
    let whole = field.split(decimal).next().unwrap_or_default().trim_start_matches(['-', '+']);
    let has_thousands = || is_grouped(whole, mark) && whole.rsplit(mark).next().is_some_and(|last| last.len() == 3);
    let number = match field.matches(mark).count() {
        0 if !has_decimal_comma => field.parse::<f64>().ok(),
        marks if marks == 0 || (marks == whole.matches(mark).count() && has_thousands()) => {
            field.replace(mark, "").replace(decimal, ".").parse().ok()
        }
        _ => None,
    };
    let problem = match number {
        Some(number) if number.is_infinite() && field.contains(|c: char| c.is_ascii_digit()) => "is too large",
        Some(number) => return Ok(number),
        None if !field.contains(mark) || Kind::of(field) == Kind::Text => "is not a number",
        None if has_decimal_comma => "has a point, but --decimal-comma was given",
        None => "is not a number; for a decimal comma give --decimal-comma",
    };
    Err(format!("{} {problem}", excerpt(field)))
}

/// Whether a number that was read with a decimal point would also be one with a decimal comma, as `1,000` and `12` would.
pub fn suits_both_marks(field: &str) -> bool {
    parse(field, true).is_ok()
}

/// Whether the separator could as well be a decimal comma, as in `1,5` or `1.234,5`, or group digits, as in `1,234,567.8`.
pub fn could_be_one_number(line: &str, separator: char) -> bool {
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
