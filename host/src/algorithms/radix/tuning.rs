//! The tile shapes and thresholds of the radix sort and select.

use devvec_gpu::tuning::Architecture;

/// How a sort's passes use a multiprocessor.
pub struct Pass {
    /// The blocks on it. A pass pays most for the partial sectors at the ends of each digit's run, so a tile is as large as
    /// a block's share of the shared memory, and a thread's registers, allow.
    pub blocks: u32,
    /// The bytes of keys that it prefetches. More would push half-written lines out of the L2 cache.
    pub ahead_bytes: usize,
}

/// Only Hopper's row is measured. The others keep the tiles near its size, with at least two blocks.
pub fn pass(architecture: Architecture) -> Pass {
    match architecture {
        Architecture::Turing => Pass { blocks: 2, ahead_bytes: 8 << 10 },
        Architecture::Ada => Pass { blocks: 2, ahead_bytes: 16 << 10 },
        Architecture::Ampere | Architecture::Hopper => Pass { blocks: 3, ahead_bytes: 16 << 10 },
    }
}

/// The fewest rows in a tile. An input that cannot fill the GPU gets smaller tiles, down to this, so that more
/// multiprocessors share it.
pub const FEWEST_ROWS: usize = 5;

/// The largest values that move with their keys in every pass. Larger ones move once, after a sort of their indices.
pub fn widest_carried(key_bytes: usize) -> usize {
    match key_bytes {
        8 => 16,
        4 => 24,
        _ => 32,
    }
}

/// The longest that the run of a random key may be on average, for a sort to leave out low bytes.
pub const MEAN_RUN: f64 = 4.0;
/// The collisions that the sample has on average if all runs have one key. Their number decides its precision.
pub const COLLISIONS: f64 = 16.0;

/// A select gathers the keys that still matter once they are at most one in so many.
pub const GATHERED_SHARE: usize = 16;
/// A select starts with a guess from a sample if each warp has at least so many batches to read, of which that takes one.
pub const GUESS_BATCHES: usize = 8;
