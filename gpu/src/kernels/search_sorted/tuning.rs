//! The shapes of the binary search's blocks and tables.

use crate::program::Bounds;
use crate::tuning::Architecture;

/// The launch bounds. So many blocks run on each multiprocessor, and each fills its tree once.
pub const BOUNDS: Bounds = Bounds { threads: 512, blocks: 2 };

/// The most bytes in a block's tree. What the trees leave of shared memory is the L1 cache, which the last steps need.
pub const fn tree_bytes(architecture: Architecture) -> u32 {
    match architecture {
        Architecture::Turing => 16 << 10,
        Architecture::Ada | Architecture::Ampere => 32 << 10,
        Architecture::Hopper => 64 << 10,
    }
}

/// The items from one sample to the next: two cache lines, and at least 64 items.
pub const fn stride<K>() -> usize {
    if size_of::<K>() < 4 { 256 / size_of::<K>() } else { 64 }
}

/// A sorted array of fewer bytes than this stays in the L2 cache, and needs no samples.
pub const SAMPLED_BYTES: usize = 4 << 20;
