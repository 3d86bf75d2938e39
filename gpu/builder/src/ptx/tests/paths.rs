//! The passes that follow a kernel's branches: where the gate goes, and which kernels are brief.

use devvec_gpu::archive::{Start, UNGATED_TAG, adapted};

use super::*;

const CALL: &str = "{\ncall.uni helper, ();\n}";

/// A kernel of these lines, which `|` parts. It is fallible if it calls `helper`.
fn kernel(body: &str) -> Kernel {
    let body = body.replace(" | ", "\n").replace("call", CALL);
    find(&calling("// devvec.raise").replace("call.uni helper, ();", &body), "k").unwrap()
}

/// The body of a variant, with a word for each step of the gate.
fn steps(body: &str, start: Start) -> String {
    let code = kernel(body).code;
    let code = adapted(&code, (9, 0), true, start);
    let lines = code.split_once(".maxntid 32,1,1\n").unwrap().1.lines().filter(|line| !line.starts_with("//"));
    let steps = lines.filter_map(|line| match line {
        _ if line.starts_with("griddepcontrol.wait;") => Some("LOOK"),
        _ if line.contains("@q st.global") => Some("NUMBER"),
        _ if line.starts_with("call") => Some("call"),
        "@%shut exit;" => Some("EXIT"),
        _ => Some(line).filter(|line| !line.starts_with(['{', '}', '.']) && !line.ends_with('}')),
    });
    Vec::from_iter(steps).join(" | ")
}

#[test]
fn the_gate_comes_after_the_addresses_and_its_exit_after_the_first_loads() {
    let body = "add.s64 %a,%b,4; | ld.global.nc.b64 %c,[%a]; | add.s64 %d,%c,8; | ld.b32 %e,[%b]; | ld.global.nc.b32 %f,[%d]; | ret;";
    assert_eq!(steps(body, Start::Plain).replace(UNGATED_TAG, ""), body);
    assert_eq!(
        steps(body, Start::Gated),
        "add.s64 %a,%b,4; | LOOK | ld.global.b64 %c,[%a]; | add.s64 %d,%c,8; | ld.b32 %e,[%b]; | EXIT | \
         ld.global.nc.b32 %f,[%d]; | ret;"
    );
}

#[test]
fn nothing_with_an_effect_comes_before_the_exit() {
    for first in [
        "st.global.b32 [%a],%b;",
        "@%p ld.global.b32 %b,[%a];",
        "ld.relaxed.gpu.global.b32 %b,[%a];",
        "atom.add.u32 %b,[%a],1;",
        "bar.sync 0;",
        "shfl.sync.up.b32 %a,%b,1,0,-1;",
        "ret;",
    ] {
        assert_eq!(
            steps(&format!("{first} | ld.b32 %c,[%d];"), Start::Gated),
            format!("LOOK | EXIT | {first} | ld.b32 %c,[%d];")
        );
    }
    let branch = "ld.b32 %a,[%b]; | @%p bra $x; | ld.b32 %c,[%d]; | $x: | ret;";
    assert_eq!(steps(branch, Start::Gated), format!("LOOK | {}", branch.replace("@%p", "EXIT | @%p")));
}

#[test]
fn each_path_passes_one_gate() {
    for (body, gated) in [
        ("@%p bra $x; | mov.b32 %a,1; | $x: | ret;", "@%p bra $x; | mov.b32 %a,1; | $x: | LOOK | EXIT | ret;"),
        ("@%p bra $x; | trap; | $x: | ret;", "@%p bra $x; | LOOK | EXIT | trap; | $x: | LOOK | EXIT | ret;"),
        (
            "@%p bra $x; | st.b32 [%a],1; | $x: | ret;",
            "@%p bra $x_early; | LOOK | EXIT | st.b32 [%a],1; | bra $x; | $x_early: | LOOK | EXIT | $x: | ret;",
        ),
        ("$x: | ld.b64 %a,[%a]; | @%p bra $x; | ret;", "LOOK | $x: | ld.b64 %a,[%a]; | EXIT | @%p bra $x; | ret;"),
        (
            "bra.uni $y; | $x: | ret; | $y: | bra.uni $x;",
            "bra.uni $y; | bra $x; | $x_early: | LOOK | EXIT | $x: | ret; | $y: | bra.uni $x_early;",
        ),
    ] {
        assert_eq!(steps(body, Start::Gated), gated);
    }
}

#[test]
fn a_count_is_read_behind_the_whole_gate_and_holds_up_no_other_variant() {
    let body = "//counted ld.global.u64 %a,[%b]; | mov.b32 %c,1; | ret;";
    assert_eq!(steps(body, Start::Gated), "mov.b32 %c,1; | LOOK | EXIT | ret;");
    assert_eq!(
        steps(body, Start::Counted),
        "LOOK | EXIT | ld.global.u64 %a,[%b]; | mov.b32 %c,1; | LOOK | EXIT | ret;"
    );
}

#[test]
fn the_number_is_noted_before_every_call_that_may_fault() {
    assert_eq!(steps("call | call | ret;", Start::Gated), "LOOK | EXIT | NUMBER | call | NUMBER | call | ret;");
    assert_eq!(steps("call | ret;", Start::Plain), "call | ret;");
}

#[test]
fn a_kernel_is_brief_unless_it_has_an_unmarked_loop_or_a_call_that_returns() {
    for (body, is_brief) in [
        ("bra.uni $y; | $x: | ret; | $y: | @%p bra $x; | ret;", true),
        ("$x: | @%p bra $x; | ret;", false),
        ("$x: | // devvec.few_rounds | @%p bra $x; | ret;", true),
        ("$x: | $y: | @%q bra $y; | // devvec.few_rounds | @%p bra $x; | ret;", false),
        ("@%p bra $x; | call | trap; exit; | $x: | ret;", true),
        ("call | ret;", false),
        ("brx.idx %a,$table; | ret;", false),
    ] {
        assert_eq!(kernel(body).brief, is_brief, "{body}");
    }
}
