//! Cuts LLVM's PTX into its top-level items.

use anyhow::{Context, Result, ensure};

const KERNEL_MARK: &str = "devvec.kernel ";
const RAISE_MARK: &str = "devvec.raise";
const GUARD_TAG: &str = "/*guard*/";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Entry,
    Function,
    Variable,
    /// A function's prototype, or a variable that another module would have to define.
    Declaration,
}

/// A line of code, without its comment and indentation.
pub struct Line<'a> {
    pub code: &'a str,
    pub is_guard: bool,
}

pub struct Item<'a> {
    pub name: &'a str,
    pub kind: Kind,
    pub lines: Vec<Line<'a>>,
    /// What follows `// devvec.kernel`, if the item has that comment.
    pub mark: Option<&'a str>,
    pub raises: bool,
}

impl<'a> Item<'a> {
    /// A function's lines before its body, and its body.
    pub fn signature_and_body(&self) -> (&[Line<'a>], &[Line<'a>]) {
        self.lines.split_at(self.lines.iter().position(|line| line.code.starts_with('{')).unwrap_or(self.lines.len()))
    }
}

pub fn items(ptx: &str) -> Result<Vec<Item<'_>>> {
    let mut items = Vec::new();
    let (mut lines, mut mark, mut raises, mut depth) = (Vec::new(), None, false, 0);
    for line in ptx.lines() {
        let (code, comment) = line.split_once("//").unwrap_or((line, ""));
        let (code, comment) = (code.trim_ascii(), comment.trim_ascii());
        mark = mark.or(comment.strip_prefix(KERNEL_MARK));
        raises |= comment.starts_with(RAISE_MARK);

        let is_header = || [".version", ".target", ".address_size"].iter().any(|word| code.starts_with(word));
        if code.is_empty() || (depth == 0 && is_header()) {
            continue;
        }
        let guard = code.strip_prefix(GUARD_TAG);
        lines.push(Line { code: guard.unwrap_or(code).trim_ascii(), is_guard: guard.is_some() });
        depth += code.bytes().map(|byte| i32::from(byte == b'{') - i32::from(byte == b'}')).sum::<i32>();
        if depth == 0 && code.ends_with([';', '}']) {
            let (name, kind) = identify(&lines).with_context(|| format!("unexpected PTX: {}", lines[0].code))?;
            items.push(Item { name, kind, lines, mark, raises });
            (lines, mark, raises) = (Vec::new(), None, false);
        }
    }
    ensure!(lines.is_empty(), "the PTX ends within {}", lines[0].code);
    Ok(items)
}

fn identify<'a>(lines: &[Line<'a>]) -> Option<(&'a str, Kind)> {
    let first = lines.first()?.code;
    let has = |directive| first.split_ascii_whitespace().any(|word| word == directive);
    let kind = match lines.last()?.code.ends_with('}') {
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
