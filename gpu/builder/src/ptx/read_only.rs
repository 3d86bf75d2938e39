//! Sends the loads from a pipeline's input slices down the read-only path.
//!
//! A closure reads a captured slice through a Rust reference, which has no address space, so LLVM emits a generic `ld`.
//! `ld.global.nc` needs no test of the space, and ptxas may move it across stores. The kernel marks the start of each input,
//! and this pass follows those addresses through the registers. A load stays generic wherever there is any doubt.

use std::collections::HashSet;

use super::parse::{Instruction, Item, Line, tokens};

/// One write of a 64-bit register.
struct Definition<'a> {
    register: &'a str,
    origin: Origin<'a>,
}

enum Origin<'a> {
    Marked,
    /// An address in another space, such as that of a local array.
    OtherSpace,
    /// One or the other of these.
    Choice([&'a str; 2]),
    Sum([&'a str; 2]),
    Unknown,
}

pub fn rewrite_loads(item: &mut Item) {
    if item.note("read_only").is_none() {
        return;
    }
    let definitions = Vec::from_iter(item.lines.iter().flat_map(definitions));
    let addresses = read_only(&definitions);
    let is_read_only = |line: &Line| generic_load(line).is_some_and(|address| addresses.contains(address));
    for at in Vec::from_iter((0..item.lines.len()).filter(|&at| is_read_only(&item.lines[at]))) {
        item.lines[at].code = item.lines[at].code.replacen("ld", "ld.global.nc", 1).into();
    }
}

/// The register that holds the address, if the line is a plain load that names no space.
fn generic_load<'a>(line: &'a Line) -> Option<&'a str> {
    let suffixes = line.code.strip_prefix("ld.")?;
    let is_type_or_vector = suffixes.as_bytes().get(1)?.is_ascii_digit();
    tokens(suffixes.split_once('[').filter(|_| is_type_or_vector)?.1).next()
}

fn definitions<'a>(line: &'a Line) -> Vec<Definition<'a>> {
    let unknown = |code: &'a str| {
        let registers = tokens(code).filter(|token| token.starts_with("%rd"));
        registers.map(|register| Definition { register, origin: Origin::Unknown }).collect()
    };
    if !line.code.contains("%rd") {
        return Vec::new();
    }
    // Inline PTX may put several instructions on a line, and a vector of registers is written as a whole.
    let Some(Instruction { opcode, operands }) = line.instruction().filter(|_| line.code.matches(';').count() == 1)
    else {
        return unknown(&line.code);
    };
    let origin = match (opcode, &operands[..]) {
        (_, [first, ..]) if first.starts_with('{') => return unknown(line.code.split('}').next().unwrap_or_default()),
        _ if line.note == Some("read_only") => Origin::Marked,
        _ if opcode.starts_with("cvta.") || line.code.contains("%SP") => Origin::OtherSpace,
        ("mov.b64" | "mov.u64", &[_, from]) => Origin::Choice([from, from]),
        ("selp.b64" | "selp.u64", &[_, a, b, _]) => Origin::Choice([a, b]),
        ("add.s64", &[_, a, b]) => Origin::Sum([a, b]),
        ("mad.lo.s64" | "mad.wide.u32" | "mad.wide.s32", &[_, _, _, base]) => Origin::Sum([base, "product"]),
        _ => Origin::Unknown,
    };
    vec![Definition { register: operands[0], origin }]
}

/// The registers that may hold an address that is derived from one of these origins.
fn derived<'a>(definitions: &[Definition<'a>], is_root: impl Fn(&Origin) -> bool) -> HashSet<&'a str> {
    let mut found = HashSet::new();
    loop {
        let before = found.len();
        for Definition { register, origin } in definitions {
            if is_root(origin)
                || matches!(origin, Origin::Choice(from) | Origin::Sum(from) if from.iter().any(|from| found.contains(from)))
            {
                found.insert(*register);
            }
        }
        if found.len() == before {
            return found;
        }
    }
}

/// The registers that hold a marked address plus an offset, whichever of their definitions has run.
fn read_only<'a>(definitions: &[Definition<'a>]) -> HashSet<&'a str> {
    let mut sure = derived(definitions, |origin| matches!(origin, Origin::Marked));
    let addresses = derived(definitions, |origin| matches!(origin, Origin::Marked | Origin::OtherSpace));
    loop {
        let before = sure.len();
        for Definition { register, origin } in definitions {
            let holds = match *origin {
                Origin::Marked => true,
                Origin::Choice([a, b]) => sure.contains(a) && sure.contains(b),
                Origin::Sum([a, b]) => {
                    [(a, b), (b, a)].iter().any(|(base, offset)| sure.contains(base) && !addresses.contains(offset))
                }
                Origin::OtherSpace | Origin::Unknown => false,
            };
            if !holds {
                sure.remove(register);
            }
        }
        if sure.len() == before {
            return sure;
        }
    }
}
