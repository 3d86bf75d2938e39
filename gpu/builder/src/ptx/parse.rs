//! Cuts LLVM's PTX into its top-level items.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use devvec_gpu::archive::{COUNTED_TAG, GATED_TAG, SM_90_TAG};

const NOTE_TAG: &str = "devvec.";
const GUARD_TAG: &str = "/*guard*/";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Entry,
    Function,
    Variable,
    /// A function's prototype, or a variable that another module would have to define.
    Declaration,
}

/// A line without its comment and indentation. It has code, a note or both.
#[derive(Clone)]
pub struct Line<'a> {
    pub code: Cow<'a, str>,
    /// What follows `// devvec.`.
    pub note: Option<&'a str>,
    pub is_guard: bool,
}

/// An instruction that has no predicate, and at least one operand.
pub struct Instruction<'a> {
    pub opcode: &'a str,
    pub operands: Vec<&'a str>,
}

impl Line<'_> {
    pub fn new(code: &str) -> Self {
        Self { code: code.to_owned().into(), note: None, is_guard: false }
    }

    pub fn all(code: &str) -> Vec<Self> {
        code.lines().map(Self::new).collect()
    }

    /// The braces that it opens, less those that it closes.
    pub fn opened_braces(&self) -> i32 {
        self.code.bytes().map(|byte| i32::from(byte == b'{') - i32::from(byte == b'}')).sum()
    }

    pub fn instruction(&self) -> Option<Instruction<'_>> {
        let (opcode, operands) = self.code.strip_suffix(';')?.split_once([' ', '\t'])?;
        let is_opcode = opcode.starts_with(|first: char| first.is_ascii_lowercase());
        is_opcode.then(|| Instruction { opcode, operands: operands.split(',').map(str::trim_ascii).collect() })
    }
}

#[derive(Clone)]
pub struct Item<'a> {
    pub name: &'a str,
    pub kind: Kind,
    pub lines: Vec<Line<'a>>,
}

impl<'a> Item<'a> {
    /// The rest of the first note that starts with `subject`.
    pub fn note(&self, subject: &str) -> Option<&'a str> {
        self.lines.iter().find_map(|line| line.note?.strip_prefix(subject)).map(str::trim_ascii)
    }

    /// A function's lines before its body, and its body.
    pub fn signature_and_body(&self) -> (&[Line<'a>], &[Line<'a>]) {
        self.lines.split_at(self.lines.iter().position(|line| line.code.starts_with('{')).unwrap_or(self.lines.len()))
    }
}

pub fn items(ptx: &str) -> Result<Vec<Item<'_>>> {
    let mut items = Vec::new();
    let (mut lines, mut first, mut depth) = (Vec::new(), None, 0);
    for line in ptx.lines() {
        let is_variant = [SM_90_TAG, COUNTED_TAG, GATED_TAG].iter().any(|tag| line.contains(tag));
        let (code, comment) = line.split_once("//").filter(|_| !is_variant).unwrap_or((line, ""));
        let (code, note) = (code.trim_ascii(), comment.trim_ascii().strip_prefix(NOTE_TAG));
        let is_header = || [".version", ".target", ".address_size"].iter().any(|word| code.starts_with(word));
        if (code.is_empty() && note.is_none()) || (depth == 0 && is_header()) {
            continue;
        }
        let (first_line, guard) = (*first.get_or_insert(code), code.strip_prefix(GUARD_TAG));
        let line = Line { code: guard.unwrap_or(code).trim_ascii().into(), note, is_guard: guard.is_some() };
        depth += line.opened_braces();
        lines.push(line);
        if depth == 0 && code.ends_with([';', '}']) {
            let (name, kind) = identify(first_line, code).with_context(|| format!("unexpected PTX: {first_line}"))?;
            items.push(Item { name, kind, lines });
            (lines, first) = (Vec::new(), None);
        }
    }
    ensure!(lines.is_empty(), "the PTX ends within {}", lines[0].code);
    Ok(items)
}

/// An item's name and kind, from its first and last line.
fn identify<'a>(first: &'a str, last: &str) -> Option<(&'a str, Kind)> {
    let has = |directive| first.split_ascii_whitespace().any(|word| word == directive);
    let kind = match last.ends_with('}') {
        true if has(".entry") => Kind::Entry,
        true => Kind::Function,
        false if has(".func") || has(".entry") || (has(".extern") && !has(".shared")) => Kind::Declaration,
        false => Kind::Variable,
    };
    let name = tokens(first).find(|&token| is_identifier(token) && token != "func_retval0")?;
    Some((name, kind))
}

/// Cuts code into words and single other characters. A word takes in the dots of `ld.global.b32` and `.align`.
pub fn tokens(mut code: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_word = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.');
        let word = code.bytes().position(|byte| !is_word(byte)).unwrap_or(code.len());
        let token;
        (token, code) = code.split_at(word.max(code.chars().next()?.len_utf8()));
        Some(token)
    })
}

/// Whether a token could name a symbol, a parameter or a label.
pub fn is_identifier(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '$') && !token.contains('.')
}
