//! Keeps a user's kernels short enough for the driver to compile at a first call.
//!
//! Kernels are built with their loops unrolled, so that items stay in registers. For items that do not fit there, this
//! gives every move of one, and every use of the operator, an instruction for each field, and the driver's time grows
//! with the square of a kernel's length. So where a pipeline comes out too long, its module is built a second time with
//! the loops left as they are. That *compact* form keeps items in local memory, and its length does not depend on
//! their size. It takes the place of the longest kernels, and of no others.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use devvec_gpu::archive::{ADDRESS_SIZE, NO_UNROLLING};

use crate::copies;
use crate::kernel_crate::KernelCrate;
use crate::ptx::{self, Entry, Kernel};
use crate::toolchain::Toolchain;

const FLAGS: &[&str] = &[
    "-Cllvm-args=-unroll-threshold=300",
    "-Cllvm-args=-unroll-full-max-count=8",
    "-Cllvm-args=-unroll-allow-partial=false",
    "-Cllvm-args=-unroll-runtime=false",
    "-Cno-vectorize-loops",
    "-Cno-vectorize-slp",
    // Otherwise a copy of under 128 bytes is a load and a store for each of them.
    "-Cllvm-args=-mem-intrinsic-expand-size=32",
];

/// The greatest [`length`] of a kernel, which takes the driver about a second, and of all the kernels of an instance.
const LONGEST_KERNEL: usize = 10_000;
const LONGEST_INSTANCE: usize = 18_000;

/// Beyond about so many bytes of registers in use at once, the time for each line grows with them, as they spill.
const SPILLING_BYTES: usize = 2000;

/// About how many lines a loop that copies bytes is worth, once the driver's compiler has unrolled it.
const UNROLLED_COPY: usize = 150;

/// The entries of a module in their compact form.
pub fn entries(kernel_crate: &KernelCrate, toolchain: &Toolchain) -> Result<Vec<Entry>> {
    let compiled = kernel_crate.compile_with(toolchain, FLAGS)?;
    let mut entries = ptx::split(&copies::widen(&compiled.ptx), &compiled.ir)?;
    for kernel in entries.iter_mut().filter_map(|entry| entry.kernel.as_mut()) {
        kernel.code = kernel.code.replacen(ADDRESS_SIZE, &[ADDRESS_SIZE, NO_UNROLLING].concat(), 1);
    }
    Ok(entries)
}

/// A module's lines of PTX, where those of a function that spills count for more. The driver's time goes by this.
fn length(code: &str) -> usize {
    let of_function = |function: &str| {
        let lines = function.lines().filter(|line| !line.starts_with("//")).count();
        lines * ptx::register_bytes(function.lines()).max(SPILLING_BYTES) / SPILLING_BYTES
    };
    code.split(".func ").flat_map(|part| part.split(".visible .entry ")).map(of_function).sum()
}

/// Gives the kernels that are too long their form among the `compact` entries, which are asked for only if there are any.
pub fn shorten(entries: &mut [Entry], compact: impl FnOnce() -> Result<Vec<Entry>>) -> Result<()> {
    // An entry's name ends in the number of its phase.
    let mut instances = BTreeMap::<_, Vec<_>>::new();
    for Entry { name, place, kernel } in entries {
        let Some(kernel) = kernel.as_mut().filter(|kernel| !kernel.is_as_written) else { continue };
        let instance = name.trim_end_matches(char::is_numeric);
        let length = length(&kernel.code) + copies::count(&kernel.code) * UNROLLED_COPY;
        instances.entry((instance, &*place)).or_default().push((length, (name.clone(), place.clone()), kernel));
    }
    let is_long = |length, total| length > LONGEST_KERNEL || total > LONGEST_INSTANCE;
    let total_of = |phases: &[(usize, _, _)]| phases.iter().map(|phase| phase.0).sum::<usize>();
    if !instances.values().any(|phases| phases.iter().any(|phase| is_long(phase.0, total_of(phases)))) {
        return Ok(());
    }

    let mut compact: HashMap<_, Kernel> =
        compact()?.into_iter().filter_map(|entry| Some(((entry.name, entry.place), entry.kernel?))).collect();
    for mut phases in instances.into_values() {
        let mut total = total_of(&phases);
        phases.sort_by_key(|phase| Reverse(phase.0));
        for (length, key, kernel) in phases {
            let Some(other) = compact.remove(&key).filter(|_| is_long(length, total)) else { continue };
            // A kernel that is long for its closures' sake gains too little to pay for local memory.
            let shortened = self::length(&other.code);
            if shortened <= length / 4 * 3 {
                (total, *kernel) = (total - length + shortened, other);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An instance for each list, with a phase of so many lines for each number in it.
    fn entries_of(instances: &[&[usize]]) -> Vec<Entry> {
        let entry = |instance, (phase, &lines)| Entry {
            name: format!("scan__0a_{instance}_{phase}"),
            place: "1:1".into(),
            kernel: Some(Kernel {
                layout: 0,
                borrows: true,
                fallible: false,
                brief: false,
                stack: 0,
                scratch: [0; 2],
                is_as_written: false,
                code: "ret;\n".repeat(lines),
            }),
        };
        let phases = instances.iter().enumerate();
        phases
            .flat_map(|(instance, phases)| phases.iter().enumerate().map(move |phase| entry(instance, phase)))
            .collect()
    }

    #[test]
    fn short_kernels_are_built_once() {
        shorten(&mut entries_of(&[&[10_000, 8000], &[9000]]), || panic!("built again")).unwrap();
    }

    #[test]
    fn registers_beyond_a_point_make_a_function_longer() {
        let function =
            |registers| String::from_iter((0..1000).map(|line| format!("mov.b64 %rd{},0;\n", line % registers)));
        assert_eq!([10, 250, 500].map(|registers| length(&function(registers))), [1000, 1000, 2000]);
        assert_eq!(length(&[function(1000), function(1000)].join(".func ")), 2000);
    }

    #[test]
    fn only_the_longest_are_replaced_and_only_for_a_gain() {
        let mut entries = entries_of(&[&[10_001, 9000], &[7000, 9000, 6000], &[12_000], &[9000]]);
        shorten(&mut entries, || Ok(entries_of(&[&[10, 20], &[30, 40, 50], &[11_000], &[60]]))).unwrap();
        let lengths =
            Vec::from_iter(entries.iter().flat_map(|entry| &entry.kernel).map(|kernel| kernel.code.lines().count()));
        assert_eq!(lengths, [10, 9000, 7000, 40, 6000, 12_000, 9000]);
    }
}
