//! Makes float `%` exact.
//!
//! LLVM lowers `x % y` to `x - trunc(x / y) * y`, which is wrong wherever the quotient is rounded, and has no hook to
//! lower it otherwise. It then simplifies the sequence, most of all for constants:
//!
//! ```text
//! div.rn.f32       q, x, y;        or a `mul`, `rcp`, `neg` or nothing
//! cvt.rzi.f32.f32  t, q;
//! neg.f32          n, t;           unless the sign went elsewhere
//! fma.rn.f32       r, n, y, x;     or `sub r, x, t` where y is 1, or `mul r, t, y` where x is -0
//! testp.infinite   p, y;           these two unless y is a constant
//! selp.f32         d, x, r, p;
//! ```
//!
//! The truncation is always there, and nothing else makes one, since `devvec-gpu` marks its own. The instruction that
//! uses it has both operands at hand, and becomes a call. ptxas removes what that leaves dead.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::parse::{Instruction, Item, Line};

const ADVICE: &str = "so it cannot be made exact for the GPU; write `x.fmod(y)` for `x % y`";

/// Replaces every remainder in the items, and checks against the crate's LLVM IR that all were found.
pub fn replace_all(items: &mut [Item], ir: &str) -> Result<()> {
    let expected: usize = ir.lines().filter_map(|line| Some(lanes(line.split_once(" = frem ")?.1))).sum();
    if expected == 0 {
        return Ok(());
    }
    ensure!(!ir.contains("@llvm.trunc."), "a float `%` cannot be told from the compiler's `trunc`, {ADVICE}");
    let found = items.iter_mut().map(replace).sum::<Result<usize>>()?;
    ensure!(found >= expected, "this compiler lowers a float `%` in an unknown way, {ADVICE}");
    Ok(())
}

/// How many remainders an `frem` with these operands leaves in the PTX. LLVM takes `x % INFINITY` for `x`.
fn lanes(operands: &str) -> usize {
    let lanes = operands.strip_prefix('<').and_then(|vector| vector.split(' ').next()?.parse().ok());
    let is_infinite = operands.ends_with("0x7FF0000000000000") || operands.ends_with("0xFFF0000000000000");
    if is_infinite { 0 } else { lanes.unwrap_or(1) }
}

/// Gives the number of remainders in one function.
fn replace(item: &mut Item) -> Result<usize> {
    // The registers that hold a truncated quotient or its negation, those that hold a result, and tests for infinity.
    let (mut quotients, mut results, mut infinite) = (HashSet::new(), HashSet::new(), HashSet::new());
    let instructions = || item.lines.iter().enumerate().filter_map(|(at, line)| Some((at, line.instruction()?)));
    // A definition need not come before its uses in the text, so each kind is collected in a pass of its own.
    for (at, Instruction { opcode, operands }) in instructions() {
        match (opcode, &operands[..]) {
            ("cvt.rzi.f32.f32" | "cvt.rzi.f64.f64", [to, _]) if item.lines[at].note.is_none() => quotients.insert(*to),
            ("testp.infinite.f32" | "testp.infinite.f64", [to, _]) => infinite.insert(*to),
            ("setp.eq.f32" | "setp.eq.f64", [to, _, "0f7F800000" | "0d7FF0000000000000"]) => infinite.insert(*to),
            _ => false,
        };
    }
    let negations = instructions().filter(|(_, negation)| negation.opcode.starts_with("neg.f"));
    let negations = negations.filter(|(_, negation)| quotients.contains(negation.operands[1]));
    quotients.extend(Vec::from_iter(negations.map(|(_, negation)| negation.operands[0])));

    let mut edits = Vec::new();
    for (at, Instruction { opcode, operands }) in instructions() {
        let Some(place) = operands.iter().skip(1).position(|operand| quotients.contains(operand)) else { continue };
        let (operation, float) = (&opcode[..3], opcode.rsplit('.').next().unwrap_or_default());
        let [zero, one] =
            if float == "f32" { ["0f00000000", "0f3F800000"] } else { ["0d0000000000000000", "0d3FF0000000000000"] };
        // The divisor's sign does not matter to a remainder.
        let (dividend, divisor) = match (operation, place, &operands[1..]) {
            ("neg", ..) => continue,
            ("fma", 0 | 1, &[a, b, dividend]) => (dividend, [b, a][place]),
            ("sub", 1, &[a, b]) | ("add", _, &[a, b]) if a != b => ([b, a][place], one),
            ("mul", _, &[a, b]) => (zero, [b, a][place]),
            _ => bail!("a float `%` was compiled to `{}`, {ADVICE}", item.lines[at].code),
        };
        results.insert(operands[0]);
        edits.push((at, call(float, operands[0], dividend, divisor)));
    }
    let count = edits.len();

    // The choice of `x` for an infinite `y` is wrong where `x` is infinite too, and the call needs none.
    for (at, Instruction { opcode, operands }) in instructions() {
        if let ("selp.f32" | "selp.f64", [to, _, result, test]) = (opcode, &operands[..])
            && results.contains(result)
            && infinite.contains(test)
        {
            edits.push((at, format!("mov{} {to}, {result};", &opcode[4..])));
        }
    }
    edits.sort();
    for (at, code) in edits.into_iter().rev() {
        item.lines.splice(at..=at, Line::all(&code));
    }
    Ok(count)
}

/// `runtime.rs` defines the functions.
fn call(float: &str, result: &str, dividend: &str, divisor: &str) -> String {
    let bits = &float[1..];
    format!(
        "{{\n.param .b{bits} $dividend;\n.param .b{bits} $divisor;\n.param .b{bits} $remainder;\n\
         st.param.{float} [$dividend], {dividend};\nst.param.{float} [$divisor], {divisor};\n\
         call.uni ($remainder), devvec_remainder_{float}, ($dividend, $divisor);\n\
         ld.param.{float} {result}, [$remainder];\n}}"
    )
}
