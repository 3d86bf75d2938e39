//! How a histogram's one block on each multiprocessor uses the shared memory there.

use devvec_gpu::tuning::Architecture;

/// The most bytes of a block. The rest is the L1 cache, which holds the loads that are in flight.
pub fn block_bytes(architecture: Architecture) -> u32 {
    match architecture {
        Architecture::Turing => 64 << 10,
        Architecture::Ada => 96 << 10,
        Architecture::Ampere => 160 << 10,
        Architecture::Hopper => 192 << 10,
    }
}

/// A table gets copies of its slots only up to so many bytes.
pub const COPIES_BYTES: usize = 32 << 10;

/// A block has at least so many samples for each of its tallies, since it must clear each and add it to the result.
pub const SAMPLES_PER_TALLY: usize = 2;
