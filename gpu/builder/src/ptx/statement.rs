//! What the passes that follow a kernel's branches need to know of its statements.

use devvec_gpu::archive::{COUNTED_TAG, SM_90_TAG};

use super::parse::{Line, tokens};

/// The instructions that touch only registers, by the first word of their names. None reads the carry flag.
const PURE: [&str; 29] = [
    "abs", "add", "and", "bfe", "bfi", "brev", "clz", "cvt", "cvta", "div", "fma", "mad", "max", "min", "mov", "mul",
    "neg", "not", "or", "popc", "prmt", "rem", "selp", "setp", "shf", "shl", "shr", "sub", "xor",
];

/// A line, or the lines of a block in braces.
#[derive(Clone, Copy)]
pub struct Statement<'a, 'b>(pub &'b [Line<'a>]);

impl<'b> Statement<'_, 'b> {
    pub fn tokens(self) -> impl Iterator<Item = &'b str> {
        self.0.iter().flat_map(|line| tokens(&line.code))
    }

    pub fn registers(self) -> impl Iterator<Item = &'b str> {
        self.tokens().filter(|token| token.starts_with('%'))
    }

    /// The names of its instructions and directives, in any variant.
    pub fn opcodes(self) -> impl Iterator<Item = &'b str> {
        let codes = self.0.iter().map(|line| line.code.trim_start_matches(SM_90_TAG).trim_start_matches(COUNTED_TAG));
        codes.flat_map(|code| code.split(';')).filter_map(|instruction| {
            instruction
                .trim_start_matches(['{', '}', ' ', '\t'])
                .split_ascii_whitespace()
                .find(|word| !word.starts_with('@'))
        })
    }

    /// The code, if it is one line with at most one instruction.
    fn single(self) -> Option<&'b str> {
        let [line] = self.0 else { return None };
        (line.code.matches(';').count() <= 1 && !line.is_guard && !line.code.starts_with(['{', '/']))
            .then_some(&line.code)
    }

    pub fn label(self) -> Option<&'b str> {
        self.single()?.strip_suffix(':')
    }

    /// The label that it branches to.
    pub fn target(self) -> Option<&'b str> {
        let is_branch = matches!(self.opcodes().next(), Some("bra" | "bra.uni"));
        self.single().filter(|_| is_branch)?.strip_suffix(';')?.split_ascii_whitespace().next_back()
    }

    /// Whether the next statement can be reached from this one.
    pub fn falls_through(self) -> bool {
        self.0[0].is_guard || !matches!(self.tokens().next(), Some("bra" | "bra.uni" | "ret" | "exit" | "trap"))
    }

    pub fn is_call(self) -> bool {
        self.opcodes().any(|opcode| matches!(opcode, "call" | "call.uni"))
    }

    /// Whether it touches only registers and the kernel's parameter.
    pub fn is_pure(self) -> bool {
        let computes = |opcode: &str| opcode.split('.').next().is_some_and(|name| PURE.contains(&name));
        self.opcodes().all(|opcode| opcode.starts_with('.') || opcode.starts_with("ld.param.") || computes(opcode))
    }

    /// The registers that it writes, if it is one plain load from global memory or through a generic address.
    pub fn loaded(self) -> Option<impl Iterator<Item = &'b str>> {
        let suffixes = self.single()?.strip_prefix("ld.")?.trim_start_matches("global.").trim_start_matches("nc.");
        let is_plain = suffixes.as_bytes().get(1)?.is_ascii_digit();
        Some(tokens(suffixes.split_once('[').filter(|_| is_plain)?.0).filter(|token| token.starts_with('%')))
    }
}

/// Cuts up the lines between a function's braces.
pub fn statements<'a, 'b>(lines: &'b [Line<'a>]) -> Vec<Statement<'a, 'b>> {
    let (mut statements, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, line) in lines.iter().enumerate() {
        depth += line.opened_braces();
        if depth == 0 {
            statements.push(Statement(&lines[start..=at]));
            start = at + 1;
        }
    }
    statements
}
