//! The segments that are longer than a tile: a radix sort, least significant byte first, between the caller's arrays and
//! the spare ones.
//!
//! A block goes through its part tile by tile, and thread `d` keeps the position of the next key with digit `d`. A block
//! that has a whole segment counts each pass's digits during the pass before, and needs only barriers between passes. The
//! parts of a split segment share their counts through global memory, so each of their passes takes two launches.
//!
//! Keys of one byte have an odd number of passes, so they are copied to the spare array as they are counted. The host
//! copies their values.
//!
//! ```text
//! | tile | for each digit, a position less its slot | histogram | digit of each slot |
//! ```

use super::tile::{Tile, digit, exclusive_sum};
use super::values::ValueMoves;
use super::{Class, DIGITS, Part, Plan, SegmentedSort};
use crate::collective::values::copy_rows;
use crate::machine::{self, LANES, Shared};
use crate::number::Integer;
use crate::simt::SharedArray;

const HISTOGRAM: u32 = Shared::<usize>::bytes(DIGITS);
const SLOT_DIGITS: u32 = HISTOGRAM + Shared::<u32>::bytes(DIGITS);

type Histogram<'a> = SharedArray<'a, u32, { DIGITS as usize }>;

/// A block has a thread for each digit.
#[inline(always)]
fn own_digit() -> usize {
    (machine::thread() % DIGITS) as usize
}

impl<K: Integer, const HAS_VALUES: bool> SegmentedSort<'_, K, HAS_VALUES> {
    const PASSES: u32 = size_of::<K>() as u32;

    /// The shared memory of a block of [`PASS`](super::PASS).
    pub fn pass_bytes(tile: u32, unit: u32) -> u32 {
        Tile::<K, HAS_VALUES>::bytes(tile, unit) + SLOT_DIGITS + if HAS_VALUES { tile } else { 0 }
    }

    /// The keys that a pass reads, those that it writes, and its values.
    #[inline(always)]
    fn arrays(&self, plan: Plan, goes_home: bool) -> (*const K, *mut K, ValueMoves) {
        let ends = |home: *mut u8, spare| {
            (
                core::hint::select_unpredictable(goes_home, spare, home),
                core::hint::select_unpredictable(goes_home, home, spare),
            )
        };
        let keys = ends(self.keys.as_ptr().cast(), plan.spare_keys);
        let values = ends(self.values.as_ptr().cast(), plan.spare_values);
        (keys.0.cast(), keys.1.cast(), self.value_moves(plan, values.0, values.1))
    }

    /// Counts a part's digits of one pass into the histogram, of which each thread may then read its own word.
    #[inline(always)]
    unsafe fn count(&self, plan: Plan, part: Part, pass: u32, histogram: Histogram) {
        let (from, to, _) = self.arrays(plan, pass % 2 == 1);
        let (start, reach) = (part.start + machine::thread() as usize, part.len.saturating_sub(machine::thread()));
        // SAFETY: only the part's positions are used, and barriers stand on both sides of the increments.
        unsafe {
            histogram.store(own_digit(), 0);
            machine::barrier();
            copy_rows(
                part.len.div_ceil(DIGITS),
                #[inline(always)]
                |row| {
                    if row * DIGITS < reach {
                        machine::load(from.add(start + (row * DIGITS) as usize))
                    } else {
                        K::ZERO
                    }
                },
                #[inline(always)]
                |row, bits| {
                    if row * DIGITS < reach {
                        histogram.atomics().fetch_add(digit(self.order.key(bits), pass) as usize, 1);
                        if Self::PASSES == 1 {
                            machine::store(to.add(start + (row * DIGITS) as usize), bits);
                        }
                    }
                },
            );
            machine::barrier();
        }
    }

    /// # Safety
    /// As for `Program::run`, with a word of shared memory for each digit. The lists have been made.
    #[inline(always)]
    pub(super) unsafe fn count_split(&self, plan: Plan) {
        // SAFETY: each part has its own row of the counts, and `count` zeroes the histogram.
        unsafe {
            let histogram = Histogram::at(0);
            Class::Split.each_part(
                plan,
                #[inline(always)]
                |index, part| {
                    self.count(plan, part, plan.pass.into(), histogram);
                    let own = plan.counts.add(index as usize).cast::<u32>().add(machine::thread() as usize);
                    machine::store(own, histogram.load(own_digit()));
                },
            );
        }
    }

    /// How many keys with this thread's digit a split segment has before this part, and in all.
    #[inline(always)]
    unsafe fn sum_counts(plan: Plan, index: u32, part: Part) -> (usize, usize) {
        let counts = plan.counts.wrapping_add((index - part.number) as usize).cast::<u32>();
        let (mut before, mut all) = (0, 0);
        copy_rows(
            part.parts,
            // SAFETY: the parts of a segment follow one another, and all have been counted.
            |row| unsafe { machine::load(counts.add((row.min(part.parts - 1) * DIGITS + machine::thread()) as usize)) },
            |row, count| {
                before += if row < part.number { count as usize } else { 0 };
                all += if row < part.parts { count as usize } else { 0 };
            },
        );
        (before, all)
    }

    /// One pass over a part. `next` is where its first key with this thread's digit goes. It may also count the next pass's digits.
    #[inline(always)]
    unsafe fn scatter(&self, plan: Plan, part: Part, pass: u32, mut next: usize, next_counts: Option<Histogram>) {
        let own = Tile::<K, HAS_VALUES>::bytes(plan.tile, plan.unit);
        let (bases, slot_digits) = (Shared::<usize>::at(own), Shared::<u8>::at(own + SLOT_DIGITS));
        let ((from, to, values), mut done) = (self.arrays(plan, (Self::PASSES - pass) % 2 == 1), 0);
        // SAFETY: the counts give each key a position of its own in its segment. The sort has barriers on both sides of the
        // writes to `bases`, and each slot's digit has one thread.
        unsafe {
            while done < part.len {
                let (start, len) = (part.start + done as usize, plan.tile.min(part.len - done));
                let mut tile = Tile::<K, HAS_VALUES>::load(plan, from.add(start), len, self.order);
                done += len;
                let values = values.skip(start, 0);
                if HAS_VALUES {
                    values.prefetch(len);
                }
                let ahead = plan.tile.min(part.len - done) * Self::PASSES;
                crate::collective::values::prefetch(from.add(start + len as usize).cast(), ahead);

                tile.sort(plan, pass, |slot, count| {
                    bases.write(machine::thread(), next.wrapping_sub(slot as usize));
                    next += count as usize;
                });
                let (own_keys, own_digits) = (to.wrapping_add(tile.first as usize), slot_digits.skip(tile.first));
                tile.each_key(
                    #[inline(always)]
                    |tile, row, key| {
                        let to =
                            own_keys.wrapping_add(bases.read(digit(key, pass))).wrapping_add((row * LANES) as usize);
                        machine::store_if(tile.has(row), to, self.order.bits_of(key));
                        if HAS_VALUES {
                            own_digits.write(row * LANES, digit(key, pass) as u8);
                        }
                    },
                );
                // Padding counts towards the last digit, which no position depends on.
                if Self::PASSES > 1
                    && let Some(histogram) = next_counts
                {
                    tile.each_key(|_, _, key| _ = histogram.atomics().fetch_add(digit(key, pass + 1) as usize, 1));
                }
                if const { HAS_VALUES } {
                    let slot = |row| tile.first + row * LANES;
                    values.permute(
                        (tile.stage(), Tile::<K, HAS_VALUES>::shared_sources()),
                        (tile.first, tile.rows),
                        machine::barrier,
                        #[inline(always)]
                        |row| (tile.has(row), slot(row) as usize),
                        #[inline(always)]
                        |row| {
                            let base = bases.read(own_digits.read(row * LANES).into());
                            (tile.has(row), base.wrapping_add(slot(row) as usize))
                        },
                    );
                }
            }
        }
    }

    /// # Safety
    /// As for `Program::run`. The lists have been made, and the split segments counted for this pass.
    #[inline(always)]
    pub(super) unsafe fn sort_long(&self, plan: Plan) {
        let (class, passes) = match plan.is_split {
            true => (Class::Split, (u32::from(plan.pass), u32::from(plan.pass) + 1)),
            false => (Class::Long, (0, Self::PASSES)),
        };
        // SAFETY: the barrier after each pass orders the block's accesses to global memory too. The histogram is zeroed before each count.
        unsafe {
            let histogram = Histogram::at(Tile::<K, HAS_VALUES>::bytes(plan.tile, plan.unit) + HISTOGRAM);
            class.each_part(
                plan,
                #[inline(always)]
                |index, part| {
                    machine::mark(if plan.is_split { "segmented sort split" } else { "segmented sort passes" });
                    if !plan.is_split {
                        self.count(plan, part, 0, histogram);
                    }
                    for pass in passes.0..passes.1 {
                        let (before, all) = match plan.is_split {
                            true => Self::sum_counts(plan, index, part),
                            false => (0, histogram.load(own_digit()) as usize),
                        };
                        histogram.store(own_digit(), 0);
                        let next = part.segment + exclusive_sum(all) + before;
                        self.scatter(plan, part, pass, next, (pass + 1 < passes.1).then_some(histogram));
                        machine::barrier();
                    }
                },
            );
        }
    }
}
