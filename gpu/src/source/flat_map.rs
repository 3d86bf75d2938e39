//! `flat_map`: a source with a position for each output, so that any kernel shares the outputs evenly among its threads.
//!
//! Two launches come before that kernel (`kernels::expand`). The first runs the chain up to here once, and lists each item
//! that has outputs as an [`Entry`]. The second makes a [`Group`] for every 32 outputs. An output then finds its entry with
//! one load and a count of bits, however uneven the items are.

use super::{Batch, BatchEntry, Shape, Source};
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine;
use crate::search::partition_point;

/// An item that has outputs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Entry<T> {
    /// The position of its first output.
    pub offset: usize,
    /// The item.
    pub item: T,
}

impl<T> Entry<T> {
    /// The entry that the output at `position` belongs to.
    ///
    /// # Safety
    /// There are `count` entries, whose offsets rise from zero.
    #[inline(always)]
    pub unsafe fn find(entries: *const Self, count: usize, position: usize) -> usize {
        // SAFETY: only indices below the count are passed.
        partition_point(1..count, |index| unsafe { machine::load(&raw const (*entries.add(index)).offset) } <= position)
            - 1
    }
}

/// Which entries 32 neighbouring outputs belong to. In a table of these, the first holds the entries' address instead.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Group {
    /// The entry of the first output.
    pub first: usize,
    /// A bit for each later output that is the first of its entry.
    pub heads: u32,
}

impl Group {
    /// The outputs in a group.
    pub const LEN: usize = 32;

    /// The groups in a table for so many outputs.
    pub const fn count(outputs: usize) -> usize {
        1 + outputs.div_ceil(Self::LEN)
    }

    /// The group at `number` in the table, as one thread finds it alone.
    ///
    /// # Safety
    /// There are `count` entries, whose offsets rise from zero, and `number` is below [`Self::count`].
    #[inline(always)]
    pub unsafe fn at<T>(number: usize, entries: *const Entry<T>, count: usize) -> Self {
        let Some(start) = number.checked_sub(1).map(|number| number * Self::LEN) else {
            return Self { first: entries.expose_provenance(), heads: 0 };
        };
        // SAFETY: only indices below the count are passed.
        let offset = |index| unsafe { machine::load(&raw const (*entries.add(index)).offset) };
        // SAFETY: the two functions have the same conditions.
        let first = unsafe { Entry::find(entries, count, start) };
        let (mut index, mut heads) = (first + 1, 0);
        while index < count
            && let distance @ ..Self::LEN = offset(index) - start
        {
            (index, heads) = (index + 1, heads | 1 << distance);
        }
        Self { first, heads }
    }
}

/// What the launches before a program need of its `flat_map`.
pub trait Expansion: Sync {
    /// What an entry holds.
    type Item: Element;

    /// The most inputs that a thread has registers for.
    const ROWS: usize;

    /// The positions of the source before the `flat_map`.
    fn inputs(&self) -> usize;

    /// The item at one of those and its number of outputs, unless that is zero.
    ///
    /// # Safety
    /// The source has passed its check, and the position is below [`Self::inputs`].
    unsafe fn counted(&self, position: usize) -> Option<(Self::Item, usize)>;

    /// Visits the slot, the item and the number of outputs for each position of a batch that has an item.
    ///
    /// # Safety
    /// As for [`Self::counted`], for each live position.
    unsafe fn each_counted(&self, batch: Batch, visit: impl FnMut(usize, Self::Item, usize));

    /// Gives the source its positions.
    ///
    /// # Safety
    /// The table is complete for so many outputs, and outlives every read of them.
    unsafe fn bind(&mut self, table: *const Group, outputs: usize);
}

/// The greatest [`Expansion::ROWS`].
pub const MOST_ROWS: usize = 12;

const fn rows<S: Source>() -> usize {
    Shape::with_width::<S, (S::Item, u32)>(1, MOST_ROWS).rows
}

/// The expansion of a source that has none.
pub enum Never {}

impl Expansion for Never {
    type Item = ();
    const ROWS: usize = 0;

    fn inputs(&self) -> usize {
        match *self {}
    }

    unsafe fn counted(&self, _: usize) -> Option<((), usize)> {
        match *self {}
    }

    unsafe fn each_counted(&self, _: Batch, _: impl FnMut(usize, (), usize)) {}

    unsafe fn bind(&mut self, _: *const Group, _: usize) {}
}

/// Yields `make(item, rank)` for each rank below `count(item)`, for each item of a source.
pub struct FlatMap<S, C, F> {
    source: S,
    count: C,
    make: F,
    table: *const Group,
    outputs: usize,
}

// SAFETY: the table is only read.
unsafe impl<S: Sync, C: Sync, F: Sync> Sync for FlatMap<S, C, F> {}

impl<S, C, F> FlatMap<S, C, F> {
    #[inline(always)]
    pub(crate) fn new(source: S, count: C, make: F) -> Self {
        Self { source, count, make, table: core::ptr::null(), outputs: 0 }
    }
}

impl<S: Source<Item: Element>, C: Fn(S::Item) -> usize + Sync, F: Sync> Expansion for FlatMap<S, C, F> {
    type Item = S::Item;
    const ROWS: usize = rows::<S>();

    #[inline(always)]
    fn inputs(&self) -> usize {
        self.source.positions()
    }

    #[inline(always)]
    unsafe fn counted(&self, position: usize) -> Option<(S::Item, usize)> {
        // SAFETY: the two methods have the same conditions.
        let item = unsafe { self.source.item_at(position) }?;
        Some((item, (self.count)(item))).filter(|counted| counted.1 > 0)
    }

    #[inline(always)]
    unsafe fn each_counted(&self, batch: Batch, mut visit: impl FnMut(usize, S::Item, usize)) {
        // SAFETY: the caller keeps the batch below the length.
        unsafe {
            let fetched = self.source.fetch(batch);
            batch.each(
                #[inline(always)]
                |entry| {
                    if let Some(item) = self.source.unpack(&fetched, entry) {
                        visit(entry.slot, item, (self.count)(item));
                    }
                },
            );
        }
    }

    #[inline(always)]
    unsafe fn bind(&mut self, table: *const Group, outputs: usize) {
        (self.table, self.outputs) = (table, outputs);
    }
}

// SAFETY: there are no positions until `bind` is promised a table for them.
unsafe impl<S, C, F, U> Source for FlatMap<S, C, F>
where
    S: Source<Item: Element>,
    C: Fn(S::Item) -> usize + Sync,
    F: Fn(S::Item, usize) -> U + Sync,
{
    type Item = U;
    type Fetched = ();
    const IS_INDEXED: bool = true;
    const BYTES: usize = 0;
    const WIDTH: usize = 1;
    const EXPANSION: Option<Fingerprint> = {
        assert!(
            S::EXPANSION.is_none(),
            "a pipeline can have one `flat_map`: `collect` the first, and use a second pipeline"
        );
        Some(Fingerprint::of::<Entry<S::Item>>().number(rows::<S>() as u64))
    };

    #[inline(always)]
    fn expansion(&mut self) -> Option<&mut impl Expansion> {
        Some(self)
    }

    #[inline(always)]
    fn positions(&self) -> usize {
        self.outputs
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.source.check()
    }

    #[inline(always)]
    fn arrays(&self, _: usize, _: &mut impl FnMut(*const u8, usize)) {}

    #[inline(always)]
    unsafe fn item_at(&self, position: usize) -> Option<U> {
        // SAFETY: the caller keeps below the outputs, each of which has a group and an entry.
        let Entry { offset, item } = unsafe {
            let entries =
                core::ptr::with_exposed_provenance::<Entry<S::Item>>(machine::load(&raw const (*self.table).first));
            let Group { first, heads } = machine::load(self.table.add(1 + position / Group::LEN));
            machine::load(
                entries.add(first + (heads << (Group::LEN - 1 - position % Group::LEN)).count_ones() as usize),
            )
        };
        Some((self.make)(item, position - offset))
    }

    #[inline(always)]
    unsafe fn fetch(&self, _: Batch) {}

    #[inline(always)]
    unsafe fn unpack(&self, (): &(), entry: BatchEntry) -> Option<U> {
        // SAFETY: a live entry is below the outputs.
        unsafe { self.item_at(entry.position) }
    }
}
