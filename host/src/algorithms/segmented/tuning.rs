//! The tiles of a segmented reduction or scan. Hopper's row is measured. The others keep tiles of 20 to 32 KiB, and
//! prefetch as far as their smaller L2 caches allow.

use devvec_gpu::tuning::Architecture;

use crate::algorithms::tiles::Tuning;

/// For segments that are staged.
pub fn staged(architecture: Architecture) -> Tuning {
    let (blocks, ahead_kib) = match architecture {
        Architecture::Turing => (3, 8),
        Architecture::Ada => (4, 8),
        Architecture::Ampere => (5, 16),
        Architecture::Hopper => (7, 4),
    };
    Tuning::new(blocks, ahead_kib)
}

/// Up to so many tiles for each multiprocessor search for their own corners.
pub const SEARCHING_TILES: usize = 8;

/// Closing a segment costs a warp about as much as so many steps of a reduction. Segments are long from there on, and a warp takes
/// at least so many.
pub const LONG_STEPS: usize = 4;

/// Each segment has a team of threads if none is over so many times as long as the mean.
pub const TEAM_SKEW: usize = 4;
/// A team is as large as leaves each of its threads about so many batches.
pub const LEAST_TEAM_BATCHES: usize = 2;
/// The most batches that a thread of a team reads.
pub const TEAM_BATCHES: usize = 32;
/// The threads for each multiprocessor that keep memory busy.
pub const FILLING_THREADS: usize = 1024;
