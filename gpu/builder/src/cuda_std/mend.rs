//! Corrects the inline PTX of `cuda_std`, and names what of that crate a kernel cannot use.

use anyhow::{Error, Result, anyhow, bail};

use crate::ptx::Entry;

/// Inline PTX of `cuda_std` 0.2.2 that no assembler takes and that is not mended here, with the function that has it.
const BROKEN: [(&str, &str); 4] = [
    ("pmevent", "misc::profiler_counter"),
    ("isspacep.", "ptr::is_in_address_space"),
    (".inc.", "atomic::intrinsics::atomic_fetch_inc_*"),
    (".dec.", "atomic::intrinsics::atomic_fetch_dec_*"),
];

/// The module with its inline PTX corrected and its shared statics in their place. `ir` is what it was made from.
pub fn mended(ptx: &str, ir: &str) -> Result<String> {
    // LLVM drops the ordering of a change to one of `core`'s atomics. Which of them had one cannot be told here, so all get fences.
    let has_orderings = ir.lines().any(|line| line.contains("= atomicrmw ") && !line.contains(" monotonic"));
    let mut text = String::new();
    // Each function ends with a brace at the start of a line.
    for part in ptx.split_inclusive("\n}\n") {
        let mut is_inline = false;
        let mut lines = Vec::from_iter(part.lines().flat_map(|line| {
            is_inline = line.contains("// begin inline asm") || (is_inline && !line.contains("// end inline asm"));
            match line.starts_with("\tatom.") && has_orderings {
                _ if is_inline => vec![inline(line)],
                true => ["\tfence.sc.gpu;", line, "\tfence.sc.gpu;"].map(str::to_owned).into(),
                false => vec![line.to_owned()],
            }
        }));
        super::shared::relocate(&mut lines)?;
        text.extend(lines.into_iter().map(|line| line + "\n"));
    }
    Ok(text)
}

/// Corrects a line of inline PTX. Much of `cuda_std`'s has no semicolon, and most of its atomics have a scope, an order or a type that
/// PTX spells otherwise.
fn inline(line: &str) -> String {
    let (opcode, operands) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    let operands = operands.trim_end_matches(';');
    let words = opcode.trim_end_matches(';').split('.').map(|word| match word {
        "device" => "gpu",
        "gl" if opcode.starts_with("fence") => "gpu",
        "block" => "cta",
        "system" => "sys",
        "acqrel" => "acq_rel",
        word => word,
    });
    let opcode = Vec::from_iter(words).join(".");
    if line.contains("//") || operands.contains(';') {
        return line.to_owned();
    }
    match (opcode.split('.').next(), opcode.rsplit('.').take(2).collect::<Vec<_>>().as_slice()) {
        (Some("atom"), &[kind, operation]) => {
            let (start, bits) = (&opcode[..opcode.len() - kind.len() - operation.len() - 1], &kind[1..]);
            let sum = if kind.starts_with('f') { kind.to_owned() } else { format!("u{bits}") };
            match (operation, operands.rsplit_once(", ")) {
                ("and" | "or" | "xor" | "exch" | "cas", _) => format!("{start}{operation}.b{bits} {operands};"),
                ("add", _) => format!("{start}add.{sum} {operands};"),
                ("sub", Some((rest, operand))) => {
                    let signed = sum.replace('u', "s");
                    format!("{{ .reg .b{bits} n; neg.{signed} n, {operand}; {start}add.{sum} {rest}, n; }}")
                }
                _ => format!("{opcode} {operands};"),
            }
        }
        (Some("nanosleep"), _) => format!("nanosleep.u32 {operands};"),
        (Some("ld" | "st" | "fence" | "mov" | "cvta" | "brkpt" | "pmevent" | "isspacep"), _) => {
            format!("{opcode} {operands};")
        }
        _ => line.to_owned(),
    }
}

/// Fails if a kernel has PTX that the driver would refuse at its first launch.
pub fn refuse_broken(Entry { name, kernel, .. }: &Entry) -> Result<()> {
    let lines = || kernel.iter().flat_map(|kernel| kernel.code.lines());
    // The atomics that wrap around lack an operand.
    let is_in =
        |text: &str| lines().any(|line| line.contains(text) && (!text.starts_with('.') || line.ends_with("];")));
    match BROKEN.iter().find(|(text, _)| is_in(text)) {
        Some((_, function)) => {
            bail!(
                "the kernel `{}` uses `cuda_std::{function}`, whose PTX is not valid",
                super::launchers::name_of(name)
            )
        }
        None => Ok(()),
    }
}

/// Says what a symbol that a kernel lacks is to `cuda_std`.
pub fn explain(error: Error) -> Error {
    let message = format!("{error:#}").replace("__0_0_0", "");
    let advice = match message.split('`').nth(3).unwrap_or_default() {
        "malloc" | "free" | "vprintf" | "__assertfail" => {
            "devvec does not support `cuda_std`'s `print!`, `println!`, `assert_eq!` or `assert_ne!`, nor `Vec`, `Box`, `String` or \
             anything else on the heap. The assertions of `core` work, and the prelude gives those"
        }
        symbol if symbol.starts_with("__nv_") => {
            "of `cuda_std`'s `FloatExt` and `intrinsics`, devvec supports only the functions that its own `FloatMath` has"
        }
        _ => return anyhow!(message),
    };
    anyhow!("{message}\n\nhelp: {advice}")
}

#[test]
fn inline_ptx_gets_the_spelling_of_the_manual() {
    for (written, mended) in [
        ("\tmov.u32 %r1, %laneid", "mov.u32 %r1, %laneid;"),
        ("\tld.acquire.device.u32 %r1, [%rd1];", "ld.acquire.gpu.u32 %r1, [%rd1];"),
        ("\tatom.acqrel.gpu.exch.f32 %r1, [%rd1], %r2;", "atom.acq_rel.gpu.exch.b32 %r1, [%rd1], %r2;"),
        (
            "\tatom.cta.sub.s64 %rd2, [%rd1], %rd3;",
            "{ .reg .b64 n; neg.s64 n, %rd3; atom.cta.add.u64 %rd2, [%rd1], n; }",
        ),
        ("\tmov.u32 %r1, 0; // devvec.is_approximate", "\tmov.u32 %r1, 0; // devvec.is_approximate"),
    ] {
        assert_eq!(inline(written), mended);
    }
}
