//! Keeps the arithmetic of a user's own kernel where its author put it.
//!
//! LLVM sinks arithmetic past any check that may end the thread, while the loads from shared memory that feed it stay behind. All the
//! operands of a tile then wait in registers for the last check of a loop, and spill. The flags against that hold for a whole module,
//! and pipelines are tuned without them. So a module with block kernels is built a second time, and those are taken from there.

use std::collections::HashMap;

use anyhow::Result;

use crate::kernel_crate::KernelCrate;
use crate::ptx::{self, Entry};
use crate::toolchain::Toolchain;

pub const FLAGS: [&str; 2] = ["-Cllvm-args=-instcombine-code-sinking=false", "-Cllvm-args=-disable-machine-sink"];

/// Replaces the block kernels among a module's entries.
pub fn rebuild(entries: &mut [Entry], kernel_crate: &KernelCrate, toolchain: &Toolchain) -> Result<()> {
    let is_block_kernel = |entry: &Entry| entry.kernel.as_ref().is_some_and(|kernel| kernel.is_as_written);
    if entries.iter().any(is_block_kernel) {
        let compiled = kernel_crate.compile_with(toolchain, &FLAGS)?;
        let rebuilt = ptx::split(&compiled.ptx, &compiled.ir)?.into_iter().filter(is_block_kernel);
        let mut rebuilt: HashMap<_, _> = rebuilt.map(|entry| ((entry.name, entry.place), entry.kernel)).collect();
        for entry in entries {
            if let Some(kernel) = rebuilt.remove(&(entry.name.clone(), entry.place.clone())) {
                entry.kernel = kernel;
            }
        }
    }
    Ok(())
}
