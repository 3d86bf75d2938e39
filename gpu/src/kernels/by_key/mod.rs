//! The algorithms on runs of equal keys, each in one pass.
//!
//! A warp stages its keys and its values apart, and makes of the keys one bit for each that says whether it starts a run
//! ([`Heads`]). The values are then scanned as in a plain scan, which starts anew at each head.
//!
//! Shared memory holds, in this order: the scanner's slots, the lists of `runs` if any, the bitmaps, the keys, the values.

use crate::collective::heads::Heads;
use crate::collective::stage::{self, Stage, StageTiling};
use crate::fault::Misuse;
use crate::machine::{self, LANES, Shared};
use crate::source::{self, IndexedSource};

mod lengths;
mod reduce;
mod runs;
mod scan;

pub use lengths::RunLengths;
pub use reduce::ReduceByKey;
pub use runs::{Plan, Progress, shared_before_heads};
pub use scan::{ScanByKey, staged_key_bytes};

/// The shared memory of a block's bitmaps, where a thread has `run` items.
pub const fn heads_bytes(run: u32) -> u32 {
    Shared::<u32>::bytes(StageTiling::THREADS / LANES * Heads::words(run))
}

/// A warp's part of a tile, in shared memory.
struct Span<K, V> {
    keys: Stage<K>,
    values: Stage<V>,
    heads: Heads,
    /// The first position of the tile.
    tile_start: usize,
    /// Whether the input ends with these items.
    is_last: bool,
}

impl<K: Copy, V: Copy> Span<K, V> {
    /// Stages this warp's keys and values, and marks the heads. The bitmaps start `offset` bytes into shared memory.
    ///
    /// # Safety
    /// The sources have passed [`check`] and have this tile, and the block has room for it.
    #[inline(always)]
    unsafe fn load(
        (keys, same): (&impl IndexedSource<Item = K>, &impl Fn(&K, &K) -> bool),
        values: &impl IndexedSource<Item = V>,
        (tiling, tile): (StageTiling, u32),
        offset: u32,
    ) -> Self {
        let heads = Heads(Shared::at(offset).skip(machine::warp() * Heads::words(tiling.run)));
        let (len, keys_offset) = (keys.positions(), offset + heads_bytes(tiling.run));
        let values_offset = keys_offset + Shared::<K>::bytes(tiling.run * machine::threads());
        let (tile_start, staged_keys) = tiling.stage(tile, len, Shared::at(keys_offset));
        let (_, staged_values) = tiling.stage(tile, len, Shared::at(values_offset));
        let (start, count) = (tile_start + staged_keys.offset as usize, staged_keys.len as usize);
        // SAFETY: the positions are those of the tile, and the one before a span that has items.
        unsafe {
            staged_keys.begin_load(keys, tile_start);
            staged_values.begin_load(values, tile_start);
            let above = start.checked_sub(1).filter(|_| count > 0).map(|position| keys.indexed_at(position));
            stage::end_loads();
            heads.mark_keys(staged_keys, above, same);
        }
        Self { keys: staged_keys, values: staged_values, heads, tile_start, is_last: count > 0 && start + count == len }
    }
}

/// Checks that there is a value for each key. A key may be read twice.
#[inline(always)]
fn check(keys: &impl IndexedSource, values: &impl IndexedSource) -> Result<(), Misuse> {
    source::check_rereadable(keys)?;
    values.check().and(Misuse::same_len(keys.positions(), values.positions()))
}
