//! Writing one key and one total for each run, for a reduction by key and for the lengths of runs.
//!
//! Each head gives its own run's key, and closes the run before it. A warp lists the positions of its heads a few hundred
//! at a time, and then its lanes take consecutive heads, so that the stores coalesce however long the runs are. The first
//! list is made while the tile waits for the scanner.

use super::Span;
use crate::collective::scanner::Scanner;
use crate::collective::stage::StageTiling;
use crate::machine::{self, LANES, Registers, Shared};
use crate::op::BinaryOp;

/// What is scanned across the grid: a number of heads, and the total of the run that is still open.
pub type Progress<V> = (usize, V);

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<K, V> {
    /// Scans the tiles.
    pub scanner: Scanner,
    /// Cuts the input.
    pub tiling: StageTiling,
    /// Gets each run's first key.
    pub keys: *mut K,
    /// Gets each run's total.
    pub totals: *mut V,
    /// The runs that both have room for. Those beyond are counted and not written.
    pub room: usize,
    /// Gets the number of runs.
    pub count: *mut usize,
}

/// The most heads in a list.
const LIST_LEN: u32 = 256;

/// Where the warps' lists start in shared memory.
const fn lists_offset<V: Copy>() -> u32 {
    Scanner::shared_bytes::<Progress<V>>(StageTiling::THREADS)
}

/// The shared memory that comes before the bitmaps: the scanner's, and the lists.
pub const fn shared_before_heads<V: Copy>() -> u32 {
    lists_offset::<V>() + Shared::<u16>::bytes(StageTiling::THREADS / LANES * LIST_LEN)
}

/// Joins two stretches of items.
#[inline(always)]
pub(super) fn follow<V>(op: &impl BinaryOp<V>) -> impl BinaryOp<Progress<V>> {
    |left: Progress<V>, right: Progress<V>| {
        (left.0 + right.0, if right.0 > 0 { right.1 } else { op.apply(left.1, right.1) })
    }
}

/// Some of a span's heads, whose positions are in the warp's list.
pub(super) struct Listed {
    count: u32,
    /// Where in the span the next list starts.
    next: u32,
}

/// The head before one in its span, which is looked up only where it is needed.
pub(super) struct Previous {
    list: Shared<u16>,
    index: u32,
    /// The last head of the list before.
    earlier: Option<u32>,
}

impl Previous {
    /// Its position in the span.
    #[inline(always)]
    pub(super) unsafe fn get(self) -> Option<u32> {
        // SAFETY: the index is one of the list's.
        let listed = unsafe { self.list.read(self.index.saturating_sub(1)) };
        if self.index > 0 { Some(listed.into()) } else { self.earlier }
    }
}

/// For the `unsafe` methods: the span has been loaded, and the plan is the launch's. Its totals are `T`s.
impl<K: Copy, V: Copy> Span<K, V> {
    #[inline(always)]
    fn own_list<T: Copy>() -> Shared<u16> {
        Shared::at(lists_offset::<T>()).skip(machine::warp() * LIST_LEN)
    }

    /// Lists the heads from position `next` of the span on.
    #[inline(always)]
    pub(super) unsafe fn list<T: Copy>(&self, mut next: u32) -> Listed {
        // SAFETY: the list is this warp's, and has that room.
        let count = unsafe { self.heads.list(&mut next, self.keys.len, Self::own_list::<T>(), LIST_LEN) };
        Listed { count, next }
    }

    /// Writes a key and a total for each head, from the first list on. `rank` heads come before the span. Given a head's
    /// position in the span and the head before it there, `closed` gives the total of the run that it ends. For the very first
    /// head, which ends none, it may give anything.
    #[inline(always)]
    pub(super) unsafe fn write<T: Copy>(
        &self,
        plan: Plan<K, T>,
        (mut listed, mut rank): (Listed, usize),
        closed: impl Fn(u32, Previous) -> T,
    ) {
        let (list, mut last_head) = (Self::own_list::<T>(), None);
        let at_once = if size_of::<K>() + size_of::<T>() <= 16 { 4 } else { 1 };
        // SAFETY: only the listed heads are looked at, and nothing is written beyond the room.
        unsafe {
            // The total of the last run that has room is written by the first head that has none.
            while rank <= plan.room {
                let fitting = (plan.room - rank).min(listed.count as usize) as u32;
                let (keys, totals) = (plan.keys.wrapping_add(rank), plan.totals.wrapping_add(rank).wrapping_sub(1));
                let (mut first, end) = (machine::lane(), listed.count.min(fitting + 1));
                while first < end {
                    // All the reads come before the first store, so that they are in flight together.
                    let index = |row: usize| (first + row as u32 * LANES).min(end - 1);
                    let (mut heads, mut firsts, mut closes) = ([0; 4], Registers::new(), Registers::new());
                    (0..at_once).for_each(|row| heads[row % 4] = list.read(index(row)).into());
                    for row in 0..at_once {
                        firsts.set(row, self.keys.items.read(heads[row % 4]));
                        closes
                            .set(row, closed(heads[row % 4], Previous { list, index: index(row), earlier: last_head }));
                    }
                    let (keys, totals) = (keys.wrapping_add(first as usize), totals.wrapping_add(first as usize));
                    for row in 0..at_once {
                        let (distance, index) = (row * LANES as usize, first + row as u32 * LANES);
                        if index < fitting {
                            machine::store(keys.add(distance), firsts.get(row));
                        }
                        if (index < end) & (row > 0 || index > 0 || rank > 0) {
                            machine::store(totals.wrapping_add(distance), closes.get(row));
                        }
                    }
                    first = machine::rolled(first + at_once as u32 * LANES);
                }
                if listed.next >= self.keys.len {
                    break;
                }
                machine::mark("another list");
                (rank, last_head) = (rank + listed.count as usize, Some(list.read(listed.count - 1).into()));
                listed = self.list::<T>(listed.next);
            }
        }
    }

    /// If the span ends the input, closes the last run and writes the number of runs. `through` takes in the span.
    #[inline(always)]
    pub(super) unsafe fn finish<T: Copy>(&self, plan: Plan<K, T>, through: Option<Progress<T>>) {
        if let Some((runs, total)) = through.filter(|_| self.is_last && machine::lane() == 0) {
            // SAFETY: one thread gets here, there is at least one run, and nothing is written beyond the room.
            unsafe {
                machine::store(plan.count, runs);
                if runs <= plan.room {
                    machine::store(plan.totals.add(runs - 1), total);
                }
            }
        }
    }
}
