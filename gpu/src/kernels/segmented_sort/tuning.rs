//! The shapes of the segmented sort's tiles and grids.

use super::DIGITS;
use crate::machine::LANES;
use crate::program::Bounds;
use crate::tuning::Architecture;

/// The keys in the registers of each lane of a sorting network.
pub const NETWORK_KEYS: u32 = 16;
/// The longest segment that a warp's network sorts.
pub const SHORT: u32 = NETWORK_KEYS * LANES;
/// The most segments that a warp groups by their length at a time.
pub const BATCH: u32 = 4 * LANES;
/// Batches are made smaller until each multiprocessor has so many warps to run.
pub const BATCHES_PER_MULTIPROCESSOR: usize = 128;

/// The launch bounds of the phase that looks at the offsets.
pub const SURVEY: Bounds = Bounds { threads: 256, blocks: 4 };
/// Its most blocks for each multiprocessor.
pub const SURVEY_BLOCKS: usize = 8;

/// The launch bounds of the sorting networks, for keys of so many bytes.
pub const fn network(key_bytes: usize, has_values: bool) -> Bounds {
    let blocks = match (key_bytes, has_values) {
        (8, true) => 4,
        (_, true) => 5,
        (8, false) => 6,
        _ => 8,
    };
    Bounds { threads: 128, blocks }
}

/// The most keys that a thread of a radix pass holds. A tile has fewer if shared memory is short.
pub const fn rows(key_bytes: usize) -> u32 {
    if key_bytes <= 4 { 24 } else { 16 }
}

/// The launch bounds of the radix passes, which have a thread for each digit.
pub const RADIX: Bounds = Bounds { threads: DIGITS, blocks: 3 };

/// The same for passes through global memory, which also keep each digit's position in registers.
pub const fn long(key_bytes: usize, has_values: bool) -> Bounds {
    Bounds { threads: DIGITS, blocks: if matches!(key_bytes, 2 | 4) && !has_values { RADIX.blocks } else { 2 } }
}

/// The blocks of a radix pass whose tiles must fit a multiprocessor's shared memory together.
pub const fn radix_blocks(architecture: Architecture) -> u32 {
    match architecture {
        Architecture::Turing | Architecture::Ada => 2,
        Architecture::Ampere | Architecture::Hopper => 3,
    }
}

/// A segment is split if it is more than the share of one block in so many waves of blocks, and more than
/// [`UNSPLIT_TILES`]. Splitting costs another read of the keys in each pass, and keeps the last wave short.
pub const UNSPLIT_WAVES: usize = 2;
/// See [`UNSPLIT_WAVES`].
pub const UNSPLIT_TILES: usize = 3;
/// The parts that the longest unsplit segment would have if it were split.
pub const PARTS_PER_UNSPLIT: usize = 4;
/// The most blocks, for each multiprocessor, of a phase that works through a list.
pub const LIST_BLOCKS_PER_MULTIPROCESSOR: usize = 64;
