//! An estimate of the registers that a function needs, which only ptxas knows.

use std::collections::HashMap;

use super::parse::tokens;

/// The most bytes of registers that these lines of one function have in use at once. A register counts as in use from the
/// first line that names it to the last.
pub fn register_bytes<'a>(lines: impl Iterator<Item = &'a str>) -> usize {
    let (mut spans, mut changes) = (HashMap::new(), vec![0isize]);
    for (at, line) in lines.enumerate() {
        for register in tokens(line).filter(|token| token.starts_with("%r")) {
            spans.entry(register).or_insert((at, at)).1 = at;
        }
        changes.push(0);
    }
    for (register, (first, last)) in spans {
        let bytes = if register.starts_with("%rd") { 8 } else { 4 };
        changes[first] += bytes;
        changes[last + 1] -= bytes;
    }
    changes.iter().scan(0, |sum, change| (*sum += change, Some(*sum)).1).max().unwrap_or(0) as usize
}
