//! The tiles of the merges, the set operations and the merge sort. Hopper's row is measured. The others keep at least
//! three blocks on a multiprocessor.

use devvec_gpu::tuning::Architecture;

use crate::call::Gpu;

/// One row of the table.
pub struct Tuning {
    /// The most threads in a block. Each has about 128 bytes of the tile.
    pub threads: u32,
    /// The prefetch distance of a set operation, for each multiprocessor.
    pub ahead_bytes: usize,
}

/// The table.
pub fn merge(architecture: Architecture) -> Tuning {
    let (threads, ahead_kib) = match architecture {
        Architecture::Turing | Architecture::Ada => (128, 8),
        Architecture::Ampere | Architecture::Hopper => (256, 16),
    };
    Tuning { threads, ahead_bytes: ahead_kib << 10 }
}

/// The most threads in a block that merges items of one or two bytes, which is bound by instructions.
pub const NARROW_THREADS: u32 = 128;

/// Whether each of so many cuts gets a warp. The searches of a large input would read too much that way.
pub fn warps_cut(gpu: &Gpu, cuts: usize) -> bool {
    cuts <= 16 * gpu.multiprocessors() && !gpu.is_forced("threads cut")
}
