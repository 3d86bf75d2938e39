//! Refuses a pipeline that drops a step: see `devvec_gpu::pending`.

use anyhow::{Result, bail};

use super::Symbols;
use super::parse::Item;

/// Fails if the item, which is the entry or a function that it uses, has a step's destructor.
pub fn refuse(entry: &Item, item: &Item, symbols: &Symbols) -> Result<()> {
    let mut notes = item.lines.iter().enumerate();
    let Some((at, registers)) = notes.find_map(|(at, line)| Some((at, line.note?.strip_prefix("dropped ")?))) else {
        return Ok(());
    };
    let values: Vec<_> = registers.split(' ').filter_map(|register| constant(item, at, register)).collect();
    let place = match values[..] {
        [file, line, column] => symbols.get(file).map(|file| format!("\n --> {}:{line}:{column}", text(file))),
        _ => None,
    };
    bail!(
        "a step of the pipeline `{}` is dropped, and would never run{}\n\n\
         help: a pipeline runs only the step that it returns. Give each step a pipeline of its own, and call them in turn",
        entry.name.rsplit_once("__").map_or(entry.name, |(name, _)| name),
        place.unwrap_or_default()
    )
}

/// The number or symbol that was moved to a register before a line. Where paths meet, it is that of one of them.
fn constant<'a>(item: &'a Item, at: usize, operand: &'a str) -> Option<&'a str> {
    if !operand.starts_with('%') {
        return Some(operand);
    }
    let mut earlier =
        item.lines[..at].iter().enumerate().rev().filter_map(|(at, line)| Some((at, line.instruction()?)));
    let (at, definition) = earlier.find(|(_, instruction)| instruction.operands[0] == operand)?;
    let is_move = ["mov.", "cvta.", "selp."].iter().any(|opcode| definition.opcode.starts_with(opcode));
    constant(item, at, definition.operands.get(1).filter(|_| is_move)?)
}

/// The text in an array of bytes.
pub fn text(variable: &Item) -> String {
    let numbers = variable.lines[0].code.split(['{', ',', '}']).filter_map(|number| number.trim().parse().ok());
    String::from_utf8_lossy(&Vec::from_iter(numbers.take_while(|&byte| byte != 0))).into_owned()
}
