//! A join's look-ups and what follows them. Each probing row has an id: the built side's row, or its run where that side has repeats,
//! or the greatest number if it has no match. Run `id` is the rows from `offsets[id]` to `offsets[id + 1]`.

use core::hint::select_unpredictable;
use core::mem::MaybeUninit as Unit;

use devvec::__gpu::hash::Seed;
use devvec::__gpu::hash::option::OptionUnits;
use devvec::__gpu::kernels::group::partition::Partition;
use devvec::__gpu::machine::atomic::narrow;
use devvec::__gpu::machine::{self, Address, LANES, Registers};
use devvec::__gpu::number::Primitive;
use devvec::__gpu::search::partition_point;
use devvec::__gpu::source::IndexedSource;
use devvec::kernel::*;

/// The start and the length of a run, or of no rows.
#[inline(always)]
fn run_of<I: Index>(offsets: Slice<usize>, id: I) -> [usize; 2] {
    let bounds = offsets.get(id.position()).zip(offsets.get(id.position().wrapping_add(1)));
    bounds.map_or([0; 2], |(start, end)| [start, end - start])
}

/// Where the pairs of each probing row end in the result, if each has at least `least`. From an overflow on, it is the greatest number.
#[pipeline(shipped = "join", I = [u32, u64])]
pub fn ends<I: Index>(ids: Slice<I>, offsets: Slice<usize>, least: usize) -> impl Collection<u64> {
    ids.map(move |id| run_of(offsets, id)[1].max(least) as u64).inclusive_scan(u64::saturating_add)
}

/// The probing row that an id belongs to. Without `rows`, the ids are in the order of the rows.
#[inline(always)]
fn row_at(rows: Slice<u32>, at: usize) -> usize {
    rows.get(at).map_or(at, |row| row as usize)
}

#[pipeline(shipped = "join", I = [u32, u64])]
pub fn inner<I: Index>(ids: Slice<I>, rows: Slice<u32>) -> impl Collections<usize, usize> {
    ids.enumerate()
        .filter_map(move |(at, id)| (id != I::max_value()).then(|| (row_at(rows, at), id.position())))
        .unzip()
}

/// [`inner`] where every row has a match, which needs no compaction.
#[pipeline(shipped = "join", I = [u32, u64])]
pub fn all<I: Index>(ids: Slice<I>, rows: Slice<u32>) -> impl Collections<usize, usize> {
    ids.enumerate().map(move |(at, id)| (row_at(rows, at), id.position())).unzip()
}

/// Each word with its row, in the order of the high bits of its hash.
#[pipeline(shipped = "join", W = [u32, u64])]
pub fn partitioned<W: Integer>(words: Slice<W>, seed: Seed) -> impl Collection<[W; 2]> {
    let items = words.enumerate().map(|(row, word)| [word, W::convert(row)]);
    let hash = |item: &[W; 2], seed: Seed| seed.hash(u64::convert(item[0]), size_of::<W>() == 8);
    // SAFETY: the hash depends on the word alone, and 256 parts of such items are allowed.
    unsafe { Partition::new(items, hash, seed, 8) }
}

/// The ids and the rows of what [`partitioned`] has made.
#[pipeline(shipped = "join", W = [u32, u64], I = [u32, u64])]
pub fn ids_of_parts<W: Integer + HashKey, I: Index>(
    items: Slice<[W; 2]>,
    map: MapView<W, I>,
) -> impl Collections<I, u32> {
    items.map(move |[word, row]| (map.get(word).unwrap_or(I::max_value()), u32::convert(row))).unzip()
}

/// The built row of a word. If there is none, it is the greatest number, and the flag is set.
///
/// # Safety
/// The flag has a word, which is only written atomically.
#[inline(always)]
unsafe fn match_or_flag<W: Integer + HashKey, I: Index>(map: MapView<W, I>, word: W, flag: Slice<u32>) -> usize {
    let flagged = || {
        // SAFETY: the caller vouches for the flag. The load may be stale, and only keeps many stores from meeting there.
        unsafe {
            if machine::load_racy::<u32, u32>(flag.as_ptr().cast_mut()) == 0 {
                narrow::store(Address::Global(flag.as_ptr().cast_mut()), 1, false);
            }
        }
        usize::MAX
    };
    map.get(word).map_or_else(flagged, I::position)
}

/// A pair for each row, whether or not it has a match.
#[pipeline(shipped = "join", W = [u32, u64], I = [u32, u64])]
pub fn pairs<W: Integer + HashKey, I: Index>(
    words: Slice<W>,
    map: MapView<W, I>,
    flag: Slice<u32>,
) -> impl Collections<usize, usize> {
    // SAFETY: the caller gives a flag that is this call's alone.
    words.enumerate().map(move |(row, word)| (row, unsafe { match_or_flag(map, word, flag) })).unzip()
}

/// The same for what [`partitioned`] has made.
#[pipeline(shipped = "join", W = [u32, u64], I = [u32, u64])]
pub fn pairs_of_parts<W: Integer + HashKey, I: Index>(
    items: Slice<[W; 2]>,
    map: MapView<W, I>,
    flag: Slice<u32>,
) -> impl Collections<usize, usize> {
    // SAFETY: as above.
    items.map(move |[word, row]| (usize::convert(row), unsafe { match_or_flag(map, word, flag) })).unzip()
}

/// Those of the [`pairs`] that have a match.
#[pipeline(shipped = "join")]
pub fn matched(probing: Slice<usize>, built: Slice<usize>) -> impl Collections<usize, usize> {
    probing.zip(built).filter(|pair| pair.1 != usize::MAX).unzip()
}

#[pipeline(shipped = "join", I = [u32, u64])]
pub fn left<I: Index>(ids: Slice<I>, option: OptionUnits<u64>) -> impl Collections<usize, [Unit<u64>; 2]> {
    let matched = |id: I| (id != I::max_value()).then_some(Unit::new(id.position() as u64));
    ids.enumerate().map(move |(row, id)| (row, option.of(matched(id)))).unzip()
}

/// The pairs that a warp writes: four times two for each lane.
pub const SPAN: usize = 8 * LANES as usize;

/// A join with repeats on its built side, which is a left join if it `KEEPS_ALL`.
struct Runs<'a, I, const KEEPS_ALL: bool> {
    ids: Slice<'a, I>,
    offsets: Slice<'a, usize>,
    /// The built rows, in the order of their keys.
    rows: Slice<'a, usize>,
    /// What [`ends`] has made.
    ends: Slice<'a, u64>,
    /// The probing row of the first pair of each [`SPAN`], and that of the last pair.
    origins: Slice<'a, usize>,
}

impl<I: Index, const KEEPS_ALL: bool> Runs<'_, I, KEEPS_ALL> {
    /// Where a probing row's pairs end, and what turns the number of one into its place among the built rows, if the row has a match.
    ///
    /// # Safety
    /// The fields are as they say, and there is such a row.
    #[inline(always)]
    unsafe fn end_and_shift(&self, row: usize) -> (usize, Option<usize>) {
        // SAFETY: each row has an id and an end, and each run its offsets. A row's last pair has its run's last row.
        unsafe {
            let (id, end) = (self.ids.indexed_at(row), self.ends.indexed_at(row) as usize);
            let shift = (id != I::max_value()).then(|| self.offsets.indexed_at(id.position() + 1).wrapping_sub(end));
            // In an inner join a row with no match has no pair either, so the compiler need not keep track of which have one.
            (end, if KEEPS_ALL { shift } else { shift.or(Some(0)) })
        }
    }

    /// Writes one thread's pairs: the probing row of each, and what `make` makes of its built row if it has one. Threads have equal
    /// numbers of pairs, so any counts are shared evenly.
    ///
    /// Where runs are long, a span has only a few rows. Those are kept in registers, and a pair needs no search.
    ///
    /// # Safety
    /// The fields are as they say, and the outputs are as long as the last end. The thread is one of the lanes of a span of those.
    #[inline(always)]
    unsafe fn write<T: Element>(
        &self,
        thread: usize,
        outputs: (Output<usize>, Output<T>),
        make: impl Fn(Option<usize>) -> T,
    ) {
        let (start, own, len) = (thread / LANES as usize * SPAN, thread as u32 % LANES * 2, outputs.0.0.len());
        // SAFETY: each origin is a probing row, and a pair's row is between those of its span. Only pairs below the length are made.
        unsafe {
            let (first, last) = (self.origins.indexed_at(start / SPAN), self.origins.indexed_at(start / SPAN + 1));
            let row_of =
                |pair: usize, from| partition_point(from..last, |row| self.ends.indexed_at(row) <= pair as u64);
            let made = |pair: usize, row, shift: Option<usize>| {
                (row, make(shift.map(|shift| self.rows.indexed_at(pair.wrapping_add(shift)))))
            };
            let store = |pair: usize, [own, next]: [(usize, T); 2]| {
                outputs.0.store_two(pair, [own.0, next.0]);
                outputs.1.store_two(pair, [own.1, next.1]);
            };
            let window = |row: usize| self.end_and_shift(last.min(first + row));
            let (a, b, c, d) = (window(0), window(1), window(2), window(3));
            if d.0 >= start + SPAN {
                let inside = |end: usize| (end - start).min(SPAN) as u32;
                let ends = (inside(a.0), inside(b.0), inside(c.0));
                let pair_at = |at: u32| {
                    let later = |is_past: bool, later, earlier| select_unpredictable(is_past, later, earlier);
                    let (row, shift) = later(
                        at >= ends.1,
                        later(at >= ends.2, (3, d.1), (2, c.1)),
                        later(at >= ends.0, (1, b.1), (0u32, a.1)),
                    );
                    made(start + at as usize, first + row as usize, shift)
                };
                // All the loads come first, since none can pass a store.
                let places = [0, 1, 2, 3].map(|step| own + step * 2 * LANES);
                let pairs = places.map(|at| (at, [pair_at(at), pair_at(at + 1)]));
                return pairs.into_iter().for_each(|(at, two)| store(start + at as usize, two));
            }
            let (mut pair, mut row) = (start + own as usize, first);
            while pair < len.min(start + SPAN) {
                let mut pair_at = |pair: usize| {
                    row = if self.ends.indexed_at(row) > pair as u64 { row } else { row_of(pair, row + 1) };
                    made(pair, row, self.end_and_shift(row).1)
                };
                store(pair, [pair_at(pair), pair_at((pair + 1).min(len - 1))]);
                pair += machine::rolled(2 * LANES) as usize;
            }
        }
    }
}

/// An array that threads write different items of.
#[derive(Clone, Copy)]
struct Output<'a, T>(Slice<'a, T>);

impl<T: Element> Output<'_, T> {
    /// # Safety
    /// The first item is inside, and both are this thread's.
    #[inline(always)]
    unsafe fn store_two(self, index: usize, [first, second]: [T; 2]) {
        let (to, mut both) = (self.0.as_ptr().wrapping_add(index).cast_mut(), Registers::new());
        // SAFETY: the caller vouches for the first item, and the second is written only if it is inside.
        unsafe {
            if cfg!(target_arch = "nvptx64") && index + 1 < self.0.len() && Registers::is_aligned(to, 2) {
                both.set(0, first);
                both.set(1, second);
                return both.store(0, 2, to);
            }
            machine::store(to, first);
            if index + 1 < self.0.len() {
                machine::store(to.add(1), second);
            }
        }
    }
}

#[pipeline(shipped = "join", I = [u32, u64])]
pub fn inner_runs<I: Index>(
    ids: Slice<I>,
    offsets: Slice<usize>,
    rows: Slice<usize>,
    ends: Slice<u64>,
    origins: Slice<usize>,
    probing: SliceMut<usize>,
    built: SliceMut<usize>,
) -> impl Action {
    // SAFETY: the caller gives what `write` asks for, and only that uses the outputs.
    unsafe {
        let (runs, outputs) =
            (Runs::<I, false> { ids, offsets, rows, ends, origins }, (Output(probing.alias()), Output(built.alias())));
        range(0..probing.len().div_ceil(SPAN) * LANES as usize)
            .for_each(move |thread| runs.write(thread, outputs, |row| row.unwrap_or(0)))
    }
}

#[pipeline(shipped = "join", I = [u32, u64])]
#[allow(clippy::too_many_arguments)]
pub fn left_runs<I: Index>(
    ids: Slice<I>,
    offsets: Slice<usize>,
    rows: Slice<usize>,
    ends: Slice<u64>,
    origins: Slice<usize>,
    probing: SliceMut<usize>,
    built: SliceMut<[Unit<u64>; 2]>,
    option: OptionUnits<u64>,
) -> impl Action {
    let make = move |row: Option<usize>| option.of(row.map(|row| Unit::new(row as u64)));
    // SAFETY: as above.
    unsafe {
        let (runs, outputs) =
            (Runs::<I, true> { ids, offsets, rows, ends, origins }, (Output(probing.alias()), Output(built.alias())));
        range(0..probing.len().div_ceil(SPAN) * LANES as usize)
            .for_each(move |thread| runs.write(thread, outputs, make))
    }
}

/// The rows whose flag is the wanted one.
#[pipeline(shipped = "join")]
pub fn rows_where(flags: Slice<bool>, wanted: bool) -> impl Collection<usize> {
    flags.enumerate().filter_map(move |(row, flag)| (flag == wanted).then_some(row)).collect()
}
