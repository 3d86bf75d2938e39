//! Merge path: how many threads share the merging of sorted runs.
//!
//! A *cut* says how many items of each run are among the first so many of their stable merge. A search finds one
//! without merging, so blocks cut their tiles out of the runs, and threads their few items out of a tile, and each then
//! merges on its own. Among equal items those of the earlier run come first.
//!
//! Whatever a comparator answers, a cut stays inside its runs, and only real items are compared or come out. The cuts
//! of an inconsistent one may cross, which repeats some items and loses others.

use core::cmp::Ordering;
use core::mem::MaybeUninit;

use num_traits::PrimInt;

use super::warp;
use crate::comparison::Comparison;
use crate::machine::{self, LANES, Lane, Registers, Shared};
use crate::search::partition_point;

/// [`partition_point`] from zero, where the answer is likely to be small.
#[inline(always)]
fn gallop<N: PrimInt>(mut high: N, holds: impl Fn(N) -> bool) -> N {
    let mut low = N::zero();
    while low < high {
        let probe = (low + low).min((low + high) >> 1);
        (low, high) = if holds(probe) { (probe + N::one(), high) } else { (low, probe) };
    }
    low
}

/// The cut of two runs after `rank` items. `overtakes(left, right)` says whether the right run's item is the lesser.
#[inline(always)]
pub fn cut<N: PrimInt>(lens: [N; 2], rank: N, overtakes: impl Fn(N, N) -> bool) -> [N; 2] {
    let stays = |left| !overtakes(left, rank - N::one() - left);
    let left = partition_point(rank.saturating_sub(lens[1])..rank.min(lens[0]), stays);
    [left, rank - left]
}

/// A [`cut`] that all the lanes of a warp search for together.
#[inline(always)]
pub fn warp_cut(lens: [usize; 2], rank: usize, overtakes: impl Fn(usize, usize) -> bool) -> [usize; 2] {
    let left = warp::partition_point(rank.saturating_sub(lens[1])..rank.min(lens[0]), |left| {
        !overtakes(left, rank - 1 - left)
    });
    [left, rank - left]
}

/// Moves a [`cut`] to where set operations can work from it. They pair the nth of some equal items on the left with the nth on
/// the right, so this takes as many from both, and one item more where it would otherwise part a pair.
#[inline(always)]
pub fn balance<N: PrimInt, T>(
    lens: [N; 2],
    [left, right]: [N; 2],
    (left_at, right_at): (impl Fn(N) -> T, impl Fn(N) -> T),
    compare: impl Fn(&T, &T) -> Ordering,
) -> [N; 2] {
    let (one, is_less) = (N::one(), |a: &T, b: &T| compare(a, b).is_lt());
    if right >= lens[1] {
        return [left, right];
    }
    let next = right_at(right);
    let on_left = gallop(left, |back| !is_less(&left_at(left - one - back), &next));
    let unpaired = on_left - gallop(right.min(on_left), |back| !is_less(&right_at(right - one - back), &next));
    let wanted = ((unpaired + one) >> 1).min(lens[1] - right);
    let partners = gallop(wanted, |ahead| !is_less(&next, &right_at(right + ahead)));
    [left - partners.min(unpaired >> 1), right + partners]
}

/// The cut of several runs after `rank` of their items, as a position in each.
///
/// While at least `RUNS * (step - 1) + 1` items are still to be taken, the run whose `step`th item is the least must
/// give all of those. Steps are powers of two, so that neighbouring searches read the same items.
#[inline(always)]
pub fn multiway_cut<T, const RUNS: usize>(
    (mut starts, ends): ([usize; RUNS], [usize; RUNS]),
    mut rank: usize,
    item_at: impl Fn(usize) -> T,
    is_less: impl Fn(&T, &T) -> bool,
) -> [usize; RUNS] {
    while rank > 0 {
        let step = 1 << rank.div_ceil(RUNS).ilog2();
        let mut candidates = [const { None }; RUNS];
        for run in 0..RUNS {
            candidates[run] = (starts[run] + step <= ends[run]).then(|| item_at(starts[run] + step - 1));
        }
        let (mut least, mut giver) = (None, 0);
        for (run, candidate) in candidates.iter_mut().enumerate() {
            if let Some(item) = candidate.take()
                && least.as_ref().is_none_or(|least| is_less(&item, least))
            {
                (least, giver) = (Some(item), run);
            }
        }
        for (run, start) in starts.iter_mut().enumerate() {
            *start += if run == giver { step } else { 0 };
        }
        rank -= step;
    }
    starts
}

/// The lanes that stand for each of the four runs of a [`warp_multiway_cut`].
pub const LANES_PER_RUN: u32 = LANES / 4;

/// A [`multiway_cut`] of four runs by a warp, in a sixth as many rounds. Each lane gives its run, and gets the position in it.
///
/// In a round the lanes sample their run at every `step`th item. At most `8 * step + 3 * (step - 1)` items come no later than the
/// eighth least sample. So while that many are still to be taken, each of the eight least samples is taken with its step.
#[inline(always)]
pub fn warp_multiway_cut<T: Copy>(
    (mut start, end): (usize, usize),
    mut rank: usize,
    item_at: impl Fn(usize) -> T,
    is_less: impl Fn(&T, &T) -> bool,
) -> usize {
    let (first_lane, place) = (machine::lane() / LANES_PER_RUN * LANES_PER_RUN, machine::lane() % LANES_PER_RUN);
    while rank > 0 {
        let (step, wanted) = (((rank + 3) / 11).max(1), rank.min(LANES_PER_RUN as usize) as u32);
        let position = start + (place as usize + 1) * step - 1;
        let sample = if position < end { MaybeUninit::new(item_at(position)) } else { MaybeUninit::zeroed() };
        let (present, mut before) = (machine::ballot(position < end), place);
        for turn in 1..machine::rolled(4) {
            let (other, mut count) = ((first_lane + turn * LANES_PER_RUN) % LANES, 0);
            for probe in 0..machine::rolled(4) {
                // A binary search by steps of 4, 2 and 1 counts up to seven samples, and one more step finds the eighth.
                let (stride, wins_ties) = ((4 >> probe).max(1), other < first_lane);
                let theirs = machine::shuffle(sample, Lane::At(other + count + stride - 1));
                if (position < end) & (present >> (other + count + stride - 1) & 1 == 1) {
                    let (first, second) = if wins_ties { (sample, theirs) } else { (theirs, sample) };
                    // SAFETY: both lanes have loaded a sample.
                    let precedes = unsafe { is_less(first.assume_init_ref(), second.assume_init_ref()) } != wins_ties;
                    count += if precedes { stride } else { 0 };
                }
            }
            before += count;
        }
        let mut taken = machine::ballot((position < end) & (before < wanted));
        // Only an inconsistent comparator gives another number, and then any samples will do.
        if taken.count_ones() != wanted {
            machine::mark("inconsistent samples");
            taken = machine::ballot((position < end) & ((present & warp::lanes_before()).count_ones() < wanted));
        }
        start += ((taken >> first_lane) as u8).count_ones() as usize * step;
        rank -= wanted as usize * step;
    }
    start
}

/// The size of a block's work. It must be a constant, so that a thread's items stay in registers.
#[derive(Clone, Copy)]
pub struct MergeTiling {
    /// The most threads in a block.
    pub threads: u32,
    /// Items per thread. An odd number keeps neighbouring threads' items in different banks of shared memory.
    pub items: u32,
}

impl MergeTiling {
    /// The shared memory of a [`Tile`] for so many threads.
    pub const fn shared_bytes<T: Copy>(self, threads: u32) -> u32 {
        Shared::<T>::bytes(threads * self.items)
    }
}

/// A thread's items. Those past the end of the data hold nothing.
pub type Held<T> = Registers<MaybeUninit<T>>;

/// A thread sorts its own items, by swapping neighbours so that equal ones keep their order. Bit `n` of `links` says
/// whether slots `n` and `n + 1` are real and in one segment; without it all are.
///
/// # Safety
/// The slots that are linked have items.
#[inline(always)]
pub unsafe fn sort_held<T: Copy>(
    held: &mut Held<T>,
    items: u32,
    links: Option<u32>,
    is_less: &impl Fn(&T, &T) -> bool,
) {
    for round in 0..machine::rolled(items.div_ceil(2)) {
        // This depends on the round only to keep the compiler from holding a register for each link.
        let links = links.map(|links| links | machine::rolled(round) >> 31);
        for parity in 0..2 {
            for slot in (0..(items as usize - parity) / 2).map(|pair| 2 * pair + parity) {
                // SAFETY: the slots are among the items, and only real ones are compared.
                unsafe {
                    let (first, second) = (held.get(slot), held.get(slot + 1));
                    let swaps = links.is_none_or(|links| links >> slot & 1 == 1)
                        && is_less(second.assume_init_ref(), first.assume_init_ref());
                    held.set(slot, if swaps { second } else { first });
                    held.set(slot + 1, if swaps { first } else { second });
                }
            }
        }
    }
}

/// Where a thread's items come from.
#[derive(Clone, Copy, Default)]
pub struct Picks {
    /// The places in the two runs at which it started.
    pub starts: [u32; 2],
    /// For each run, the slots that used up one of its items. A slot that used both holds the left one.
    pub slots: [u32; 2],
}

/// A block's items in shared memory, as the keys of a [`Comparison`].
///
/// A thread that has used up a run still holds some real item for it, so that no branch need guard the comparator.
///
/// The `unsafe` methods are as those of [`Shared`], and the launch has [`MergeTiling::shared_bytes`] for the tile.
pub struct Tile<'a, T, C> {
    slots: Shared<MaybeUninit<T>>,
    items: u32,
    order: &'a C,
}

#[allow(clippy::missing_safety_doc)]
impl<'a, T: Copy, C: Comparison<T>> Tile<'a, T, C> {
    /// The tile that starts `offset` bytes into shared memory.
    #[inline(always)]
    pub fn at(offset: u32, tiling: MergeTiling, order: &'a C) -> Self {
        Self::new(Shared::at(offset), tiling.items, order)
    }

    /// A tile in these slots, with so many items for each thread.
    #[inline(always)]
    pub fn new(slots: Shared<MaybeUninit<T>>, items: u32, order: &'a C) -> Self {
        Self { slots, items, order }
    }

    /// The first of this thread's places.
    #[inline(always)]
    pub fn first(&self) -> u32 {
        machine::thread() * self.items
    }

    /// The first of this warp's places.
    #[inline(always)]
    pub fn warp_first(&self) -> u32 {
        machine::warp() * LANES * self.items
    }

    /// Puts a key at a place.
    #[inline(always)]
    pub unsafe fn set(&self, place: u32, item: MaybeUninit<T>) {
        // SAFETY: passed on to the caller.
        unsafe { self.slots.write(place, item) }
    }

    /// A thread fills every `stride`th place from `first` to before `end`, with what `item` gives for each.
    ///
    /// Rows past the end load the last item again. Were they left out, the compiler would wait for some loads before it
    /// issued the rest.
    #[inline(always)]
    pub unsafe fn fill_strided(&self, first: u32, stride: u32, end: u32, item: impl Fn(u32) -> T) {
        let (mut held, slots) = (Held::new(), self.slots.skip(first));
        if first < end {
            // SAFETY: passed on to the caller, and a tiling's items fit the registers.
            unsafe {
                for row in 0..self.items {
                    held.set(row as usize, MaybeUninit::new(item((first + row * stride).min(end - 1))));
                }
                self.encode(&mut held);
                for row in 0..self.items {
                    if row * stride < end - first {
                        slots.write(row * stride, held.get(row as usize));
                    }
                }
            }
        }
    }

    /// Each warp fills its own places below `len`.
    #[inline(always)]
    pub unsafe fn fill(&self, len: u32, item: impl Fn(u32) -> T) {
        // SAFETY: passed on to the caller.
        unsafe { self.fill_strided(self.warp_first() + machine::lane(), LANES, len, item) }
    }

    /// Each warp fills its own places with two runs, one after the other. Those of most warps lie in one run, and then a
    /// thread's loads need only one address.
    #[inline(always)]
    pub unsafe fn fill_both(&self, lens: [u32; 2], left: impl Fn(usize) -> T, right: impl Fn(usize) -> T) {
        let (own, end, len) =
            (self.warp_first() + machine::lane(), self.warp_first() + LANES * self.items, lens[0] + lens[1]);
        let (mut held, rows) = (Held::new(), || (0..self.items).map(|row| (row as usize, row * LANES)));
        // SAFETY: every index is inside its run, and the places are the warp's own.
        unsafe {
            if end <= lens[0] {
                for (row, distance) in rows() {
                    held.set(row, MaybeUninit::new(left(own as usize + distance as usize)));
                }
            } else if self.warp_first() >= lens[0] && end <= len {
                for (row, distance) in rows() {
                    held.set(row, MaybeUninit::new(right((own - lens[0]) as usize + distance as usize)));
                }
            } else if own < len {
                for (row, distance) in rows() {
                    let place = (own + distance).min(len - 1);
                    held.set(
                        row,
                        MaybeUninit::new(if place < lens[0] {
                            left(place as usize)
                        } else {
                            right((place - lens[0]) as usize)
                        }),
                    );
                }
            } else {
                return;
            }
            self.encode(&mut held);
            for (row, distance) in rows() {
                self.slots.skip(own).write(distance, held.get(row));
            }
        }
    }

    /// Turns items that fill a thread's slots into keys.
    #[inline(always)]
    unsafe fn encode(&self, held: &mut Held<T>) {
        if self.order.has_keys() {
            for row in 0..self.items as usize {
                // SAFETY: the caller has set every slot.
                unsafe { held.set(row, MaybeUninit::new(self.order.encode(held.get(row).assume_init()))) };
            }
        }
    }

    /// A warp gives out the items of its first `count` places. `put` gets each with its distance from the place
    /// that has the lane's number.
    #[inline(always)]
    pub unsafe fn drain(&self, count: u32, put: impl Fn(u32, T)) {
        let (slots, reach) =
            (self.slots.skip(self.warp_first() + machine::lane()), count.saturating_sub(machine::lane()));
        let mut held = Held::new();
        // SAFETY: passed on to the caller, and only the rows below the reach are looked at.
        unsafe {
            // Unrolled, decoding would take too many registers.
            if self.order.has_keys() {
                for row in 0..reach.div_ceil(LANES).min(machine::rolled(self.items)) {
                    put(row * LANES, self.order.decode(slots.read(row * LANES).assume_init()));
                }
                return;
            }
            for row in 0..self.items {
                held.set(row as usize, slots.read(row * LANES));
            }
            for row in 0..self.items {
                if row * LANES < reach {
                    put(row * LANES, held.get(row as usize).assume_init());
                }
            }
        }
    }

    /// What this thread's places hold.
    #[inline(always)]
    pub unsafe fn read_own(&self) -> Held<T> {
        let (mut held, slots) = (Held::new(), self.slots.skip(self.first()));
        for slot in 0..self.items {
            // SAFETY: passed on to the caller.
            unsafe { held.set(slot as usize, slots.read(slot)) };
        }
        held
    }

    /// Fills this thread's places.
    #[inline(always)]
    pub unsafe fn write_own(&self, held: &Held<T>) {
        let slots = self.slots.skip(self.first());
        for slot in 0..self.items {
            // SAFETY: passed on to the caller.
            unsafe { slots.write(slot, held.get(slot as usize)) };
        }
    }

    /// A thread's share of the merge of two runs: the items from `rank` on, which is below their joint length. Once the
    /// runs are used up, the items after the right one follow, and then `last` again and again. Every place from the
    /// left run to `last` has an item.
    ///
    /// If the runs have other segments beside them, `pinned` is where theirs starts. The items before it stay where
    /// they are, and none of the others is compared.
    #[inline(always)]
    pub unsafe fn merge(
        &self,
        (starts, lens): ([u32; 2], [u32; 2]),
        rank: u32,
        (pinned, last): (Option<u32>, u32),
        held: &mut Held<T>,
    ) -> Picks {
        let [left, right, last] = [starts[0], starts[1], last].map(|place| self.slots.cast::<T>().skip(place));
        let (left_end, right_end) = (left.address(lens[0]), right.address(lens[1]));
        let is_free = |left: u32| pinned.is_none_or(|pinned| left >= self.slots.address(pinned));
        let is_less = |a: &T, b: &T| self.order.compare_keys(a, b).is_lt();
        // SAFETY: the search stays inside the runs, and the cursors read no further than `last`.
        unsafe {
            let taken = cut(lens, rank, |a, b| is_free(left.address(a)) && is_less(&right.read(b), &left.read(a)));
            let (mut left, mut right) = (left.skip(taken[0]), right.skip(taken[1]));
            let (mut left_item, mut right_item) = (left.min(last).read(0), right.min(last).read(0));
            let mut rights = 0u32;
            for slot in 0..self.items {
                let has_left = left.address(0) < left_end;
                let has_both = has_left & (right.address(0) < right_end) & is_free(left.address(0));
                let overtakes = has_both & ((pinned.is_none() || has_both) && is_less(&right_item, &left_item));
                let takes_right = overtakes | !has_left;
                held.set(slot as usize, MaybeUninit::new(if takes_right { right_item } else { left_item }));
                let cursor = (if takes_right { right } else { left }).skip(1);
                let next = cursor.min(last).read(0);
                (left, left_item) = if takes_right { (left, left_item) } else { (cursor, next) };
                (right, right_item) = if takes_right { (cursor, next) } else { (right, right_item) };
                rights |= u32::from(takes_right) << slot;
            }
            Picks { starts: [starts[0] + taken[0], starts[1] + taken[1]], slots: [!rights, rights] }
        }
    }

    /// This thread's share of a set operation on two runs from place 0, which reach its first place. It walks them side
    /// by side, and takes the lesser item, or the left of two equal ones and drops the other. Bit `n` of the mask
    /// says whether slot `n` is in its share, and `keeps` accepts how the left item compared with the right there.
    #[inline(always)]
    pub unsafe fn pair_up(&self, lens: [u32; 2], keeps: impl Fn(Ordering) -> bool, held: &mut Held<T>) -> (u32, Picks) {
        let (len, compare) = (lens[0] + lens[1], |a: &T, b: &T| self.order.compare_keys(a, b));
        let (mut lefts, mut rights) = (0u32, 0u32);
        let slots = self.slots.cast::<T>();
        // SAFETY: only places of the runs are read.
        unsafe {
            let runs = (|left| slots.read(left), |right| slots.read(lens[0] + right));
            let unbalanced = cut(lens, self.first(), |left, right| compare(&runs.1(right), &runs.0(left)).is_lt());
            let [left, right] = balance(lens, unbalanced, runs, compare);
            let starts = [left, lens[0] + right];
            let share = len.min(self.first() + self.items).saturating_sub(left + right);
            let (mut left, mut right, last) = (slots.skip(left), slots.skip(lens[0] + right), slots.skip(len - 1));
            let (left_end, right_end) = (slots.address(lens[0]), slots.address(len));
            let (mut left_item, mut right_item) = (left.min(last).read(0), right.min(last).read(0));
            for slot in 0..self.items {
                let (has_left, has_right) = (left.address(0) < left_end, right.address(0) < right_end);
                let order = compare(&left_item, &right_item);
                let is_left = has_left & (!has_right | order.is_le());
                let is_right = !has_left | (has_right & order.is_ge());
                // The compiler would put off a plain choice, and hold both items of every slot until then.
                held.set(slot as usize, MaybeUninit::new(right_item));
                if is_left {
                    held.set(slot as usize, MaybeUninit::new(left_item));
                    (left, lefts) = (left.skip(1), lefts + (1 << slot));
                    left_item = left.min(last).read(0);
                }
                if is_right {
                    (right, rights) = (right.skip(1), rights + (1 << slot));
                    right_item = right.min(last).read(0);
                }
            }

            // A pair takes one slot and two places, so the thread's share may end before its slots do.
            let (pairs, below) = (lefts & rights, |slot: u32| !(!0u32 << slot));
            let slots = partition_point(0..share, |slot| slot + (pairs & below(slot)).count_ones() < share);
            let kept = |order, slots: u32| if keeps(order) { slots } else { 0 };
            let kept = kept(Ordering::Less, !rights) | kept(Ordering::Equal, pairs) | kept(Ordering::Greater, !lefts);
            (kept & below(slots), Picks { starts, slots: [lefts, rights] })
        }
    }
}
