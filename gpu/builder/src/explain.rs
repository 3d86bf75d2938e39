//! Makes the inner cargo's errors readable for someone who did not run it.

/// The start of a paragraph that is about how cargo was run, and not about the user's code.
const NOISE: &str = "Caused by:\n  process didn't exit successfully";

const NO_STD: &str = "there is no `std` on the GPU: use `core`, and only `no_std` crates and features";

const NO_POSITIONS: &str = "after a filter, items have no positions, nor after a `flat_map`. Zip or enumerate first. For a \
                            scan or a by-key step, `collect` or `unzip` and use a second pipeline; `reduce_bins` needs neither";

/// Advice for the errors whose cause is not plain from their text.
const HINTS: [(&str, &str); 8] = [
    (
        "unsupported library call operation",
        "the GPU's compiler cannot cast a float to a 128-bit integer; convert through a 64-bit one",
    ),
    ("can't find crate for `std`", NO_STD),
    ("unlinked crate `std`", NO_STD),
    (
        "unresolved module or unlinked crate",
        "a kernel module can use `core`, `devvec` and the crates that build.rs names with `Kernels::dependency`",
    ),
    (": IndexedSource`", NO_POSITIONS),
    (": Indexed`", NO_POSITIONS),
    (
        "not defined at compile time",
        "`cargo::rustc-env` reaches only the host: in build.rs, set the variable for both with `Kernels::env`",
    ),
    ("--offline", "kernels are built offline: enable the same features of the crate in Cargo.toml, and `cargo fetch`"),
];

pub fn explain(output: &str) -> String {
    let is_noise = |paragraph: &str| paragraph.starts_with(NOISE) && !paragraph.contains("--- stderr");
    let errors = output.split("\n\n").filter(|paragraph| !is_noise(paragraph)).map(str::to_owned);
    let hints = HINTS.iter().filter(|(symptom, _)| output.contains(symptom)).map(|(_, hint)| format!("help: {hint}"));
    let mut paragraphs = Vec::from_iter(errors.chain(hints));
    paragraphs.dedup();
    paragraphs.join("\n\n")
}

#[test]
fn noise_gives_way_to_advice() {
    let output = format!("{NOISE}: `rustc`\n\nerror[E0463]: can't find crate for `std`");
    let explained = explain(&output);
    assert!(explained.starts_with("error[E0463]") && explained.contains("\n\nhelp: there is no `std`"), "{explained}");
}
