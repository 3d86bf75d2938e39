//! The tiles of a compaction. Hopper's row is measured. The others keep tiles of 20 to 32 KiB, and prefetch as far as
//! their smaller L2 caches allow.

use devvec_gpu::tuning::Architecture;

use crate::algorithms::tiles::Tuning;

/// For a filter or a partition.
pub fn compaction(architecture: Architecture) -> Tuning {
    let (blocks, ahead_kib) = match architecture {
        Architecture::Turing => (3, 8),
        Architecture::Ada => (4, 8),
        Architecture::Ampere => (5, 16),
        Architecture::Hopper => (7, 4),
    };
    Tuning::new(blocks, ahead_kib)
}
