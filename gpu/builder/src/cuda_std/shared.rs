//! Moves statics to shared memory, where Rust can only put one in global memory.
//!
//! LLVM takes such a static's address in the global space, and keeps it there for the loads and stores that it can follow, or else
//! makes it generic with `cvta.global`. This pass follows the same addresses through the registers, and changes the space of each use.
//! Where a register may hold either kind of address, the function's addresses all become generic, which is slower and always right.

use std::collections::HashSet;

use anyhow::{Result, ensure};

/// The symbol behind `dynamic_shared_mem`.
const DYNAMIC: &str = "_Zcuda_std_dyn_shared";
/// The start of the symbol of each static that belongs in shared memory. A number and the static's name follow.
const STATIC: &str = "devvec_in_shared_";

fn names_shared(line: &str) -> bool {
    line.contains(STATIC) || line.contains(DYNAMIC)
}

/// An instruction's name and its operands.
fn parts(line: &str) -> (&str, Vec<&str>) {
    let mut words = line.split([' ', '\t', ',', ';']).filter(|word| !word.is_empty() && !word.starts_with('@'));
    (words.next().unwrap_or_default(), words.collect())
}

/// Changes the lines of one function, with the declarations before it.
pub fn relocate(lines: &mut [String]) -> Result<()> {
    for line in lines.iter_mut().filter(|line| line.starts_with('.') && names_shared(line)) {
        *line = declaration(line)?;
    }
    if !lines.iter().any(|line| line.starts_with('\t') && names_shared(line)) {
        return Ok(());
    }
    let (derived, are_all_sure) = follow(lines);
    for line in lines.iter_mut().filter(|line| line.starts_with('\t')) {
        let (opcode, operands) = parts(line);
        let register =
            |operand: &&str| derived.contains(operand.trim_matches(['[', ']']).split('+').next().unwrap_or_default());
        let has_address = match opcode.starts_with("cvta.") {
            true => operands.last().is_some_and(register),
            false => operands.iter().filter(|operand| operand.starts_with('[')).any(register),
        };
        let changed = match (opcode, has_address, are_all_sure) {
            ("mov.b64" | "mov.u64", _, false) if names_shared(line) => "cvta.shared.u64".into(),
            _ if names_shared(line) => opcode.replace(".global", ".shared"),
            (_, true, true) => opcode.replace(".global", ".shared").replace(".nc", ""),
            ("cvta.global.u64", true, false) => "mov.b64".into(),
            (_, true, false) => opcode.replace(".global", "").replace(".nc", ""),
            _ => continue,
        };
        *line = line.replacen(opcode, &changed, 1);
    }
    Ok(())
}

fn declaration(line: &str) -> Result<String> {
    if line.contains(DYNAMIC) {
        return Ok(format!(".extern .shared .align 16 .b8 {DYNAMIC}[];"));
    }
    let symbol = line
        .split(STATIC)
        .nth(1)
        .unwrap_or_default()
        .split([' ', '[', ';', ')', '+', ',', '}'])
        .next()
        .unwrap_or_default();
    let name = symbol.split_once('_').map_or(symbol, |(_, name)| name);
    ensure!(
        !line.contains('='),
        "`{name}` is in shared memory, so it can have no initial value, and no static can point to it: use `MaybeUninit::uninit()`"
    );
    Ok(line.trim_start_matches(".visible ").replacen(".global", ".shared", 1))
}

/// The registers that may hold the address of a shared static in its own space, and whether all of them surely do.
fn follow(lines: &[String]) -> (HashSet<String>, bool) {
    // What is loaded, compared or made generic is no such address.
    let is_arithmetic =
        |opcode: &str| !["ld.", "st.", "atom.", "red.", "setp.", "cvta."].iter().any(|start| opcode.starts_with(start));
    let instructions = lines.iter().filter(|line| line.starts_with('\t')).map(|line| parts(line));
    let definitions =
        Vec::from_iter(instructions.filter(|(opcode, operands)| is_arithmetic(opcode) && operands.len() > 1));
    let mut derived = HashSet::new();
    let is_derived = |derived: &HashSet<&str>, operand: &str| names_shared(operand) || derived.contains(operand);
    loop {
        let before = derived.len();
        for (_, operands) in &definitions {
            if operands[1..].iter().any(|operand| is_derived(&derived, operand)) {
                derived.insert(operands[0]);
            }
        }
        if derived.len() == before {
            break;
        }
    }
    let are_all_sure = lines.iter().map(|line| parts(line)).all(|(opcode, operands)| {
        let which = Vec::from_iter(operands.iter().map(|operand| is_derived(&derived, operand)));
        match (opcode.split('.').next().unwrap_or_default(), &which[..]) {
            (_, [] | [false, ..]) | ("", _) => true,
            ("mov", [_, true])
            | ("selp", [_, true, true, _])
            | ("sub", [_, true, false])
            | ("mad", [_, false, false, true]) => true,
            ("add" | "or", [_, left, right]) => left != right,
            _ => false,
        }
    });
    (derived.into_iter().map(str::to_owned).collect(), are_all_sure)
}

#[test]
fn addresses_stay_in_their_space_only_where_that_is_sure() {
    let relocated = |choice: &str| {
        let text = format!(
            ".visible .global .align 4 .b8 devvec_in_shared_0_A[64];\n\tmov.b64 %rd1, devvec_in_shared_0_A;\n\t{choice};\n\
             \tld.global.b32 %r1, [%rd2+4];\n\tld.global.b32 %r2, [%rd9];\n\tcvta.global.u64 %rd3, %rd2;\n\tst.b32 [%rd3], %r1;"
        );
        let mut lines = Vec::from_iter(text.lines().map(String::from));
        relocate(&mut lines).unwrap();
        Vec::from_iter(lines.iter().map(|line| parts(line).0)).join(" ")
    };
    assert_eq!(
        relocated("add.s64 %rd2, %rd1, %rd8"),
        ".shared mov.b64 add.s64 ld.shared.b32 ld.global.b32 cvta.shared.u64 st.b32"
    );
    assert_eq!(
        relocated("selp.b64 %rd2, %rd1, %rd9, %p1"),
        ".shared cvta.shared.u64 selp.b64 ld.b32 ld.global.b32 mov.b64 st.b32"
    );
}
