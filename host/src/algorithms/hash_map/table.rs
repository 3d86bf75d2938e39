//! A map's table without its types, and all that is done to it. `devvec_gpu::hash` describes the slots.
//!
//! An entry is never taken out: growing and removing both copy the entries to a new table. So there are no tombstones, and a change
//! has all its memory before it touches the old table.

use devvec_gpu::divisor::Divisor;
use devvec_gpu::hash::Seed;
use devvec_gpu::hash::map::{SlotLayout, Slots};
use devvec_gpu::kernel::Slice;
use devvec_gpu::kernels::fill::Byte;
use devvec_gpu::kernels::group::merge::NO_SLOT;
use devvec_gpu::machine::piece_bytes;

use super::shipped::{self, Field};
use crate::algorithms::group::seeds;
use crate::algorithms::units::with_unit;
use crate::buffer::{Buffer, array_bytes};
use crate::call::{Outputs, Prepared};
use crate::slice::Span;
use crate::{Device, DeviceSlice, DeviceVec, Integer, Result, Storable};

/// Evaluates the expression with `$word` as the type of a table's tags.
macro_rules! with_tag {
    ($table:expr, $word:ident => $body:expr) => {
        if $table.layout.tag_bytes == 4 {
            type $word = u32;
            $body
        } else {
            type $word = u64;
            $body
        }
    };
}

/// Before a table is made for more than so many entries that may have repeats, a small one shows whether the first ones have.
const LONG: usize = 1 << 24;
const TRIED: usize = 1 << 17;

pub struct Table {
    buffer: Buffer,
    pub layout: SlotLayout,
    /// The slots before the side slot, or zero if nothing is allocated.
    pub slots: usize,
    /// The entries.
    pub len: usize,
    /// It lasts as long as the map, because the tags of stored keys depend on it.
    seed: Seed,
}

/// Entries for a table: a word of the size of its tags for each, and the bytes of a payload.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    pub words: &'a DeviceSlice<Byte>,
    pub payloads: &'a DeviceSlice<Byte>,
}

impl Table {
    pub fn new(device: &Device, layout: SlotLayout) -> Self {
        Self { buffer: Buffer::empty::<u8>(device), layout, slots: 0, len: 0, seed: seeds(device)[0] }
    }

    /// An empty table like this one, in which so many entries make a load of 0.35, or of 0.5 if it `is_dense`.
    fn with_room(&self, entries: usize, is_dense: bool) -> Result<Self> {
        let SlotLayout { stride, bucket, .. } = self.layout;
        if entries == 0 {
            return Ok(Self { buffer: Buffer::empty::<u8>(self.device()), slots: 0, len: 0, ..*self });
        }
        let slots = (entries.saturating_mul(if is_dense { 14 } else { 20 }) / 7).max(8) / bucket * bucket;
        let buffer =
            Buffer::zeroed::<u8>(self.device(), array_bytes(stride, slots.saturating_add(bucket))? + size_of::<u32>())?;
        Ok(Self { buffer, slots, len: 0, ..*self })
    }

    pub fn device(&self) -> &Device {
        self.buffer.device()
    }

    /// The entries that make a load of two thirds.
    pub fn capacity(&self) -> usize {
        self.slots / 3 * 2
    }

    pub fn bytes(&self) -> usize {
        (self.slots + self.slots.min(self.layout.bucket)) * self.layout.stride
    }

    pub fn raw(&self) -> Slots<'_> {
        // SAFETY: the buffer has these bytes. Only `place` changes them, while nothing else reads them.
        let bytes = unsafe { Slice::from_raw_parts(self.buffer.start(), self.bytes()) };
        Slots { bytes, len: self.slots, stride: self.layout.stride, bucket: self.layout.bucket, seed: self.seed }
    }

    pub fn prepared(&self) -> Prepared<Slots<'_>> {
        // SAFETY: the slots are on this device.
        unsafe { Prepared::new(self.device(), self.raw()) }
    }

    /// The slot of each word that is its own key, or [`NO_SLOT`].
    pub fn locate<W: Integer>(&self, words: &DeviceSlice<W>) -> Result<DeviceVec<usize>> {
        assert_eq!(size_of::<W>(), self.layout.tag_bytes);
        Outputs::collect(self.device(), |outputs| {
            shipped::locate(words, self.prepared(), Divisor::new(self.layout.stride), outputs)
        })
    }

    /// The slots that have entries, in order, but for the `dropped` ones.
    pub fn full_slots(&self, dropped: Option<&DeviceSlice<usize>>) -> Result<DeviceVec<usize>> {
        let mut marks = DeviceVec::zeros(self.device(), dropped.map_or(0, |_| self.slots + 1))?;
        dropped.map(|slots| shipped::mark(slots, &mut marks)).transpose()?;
        Outputs::collect(
            self.device(),
            |outputs| with_tag!(self, W => shipped::full_slots::<W>(self.prepared(), &marks, outputs)),
        )
    }

    /// Writes a row for each of `slots`. It is the second of two `blanks`, with so many bytes from an offset in the slot put at `at`.
    /// For [`NO_SLOT`] it is the first. No blanks stand for zeros. A tag is read as its word.
    ///
    /// # Safety
    /// Each slot is the table's, or is `NO_SLOT`. The bytes are inside a slot and inside a row, and what they make is a valid row.
    pub unsafe fn fetch<T: Storable>(
        &self,
        slots: &DeviceSlice<usize>,
        (offset, bytes): (usize, usize),
        (blanks, at): (&[T], usize),
        rows: &mut DeviceSlice<T>,
    ) -> Result<()> {
        let Some(row_bytes @ 1..) = rows.byte_len().checked_div(slots.len()) else { return Ok(()) };
        let (blanks, limit) = (DeviceVec::from_slice(self.device(), blanks)?, self.slots + usize::from(offset > 0));
        let unit = piece_bytes(self.layout.stride | offset | bytes | at | row_bytes | rows.span.start.addr());
        // SAFETY: any bytes are units, and the caller vouches for the rows.
        with_unit!(unit, U => unsafe {
            let [start, len, at, per_row] = [offset, bytes, at, row_bytes].map(|bytes| bytes / size_of::<U>());
            let (field, per_row, mut rows) = (Field { start, len }, Divisor::new(per_row), rows.cast_mut::<U>());
            shipped::fetch(self.prepared(), slots, limit, field, at, per_row, &blanks.cast(), &mut Outputs::exact(&mut rows))
        }, [u64, u32, u8])
    }

    /// The `T`s that are at this offset in each of the slots, `count` of them in each.
    ///
    /// # Safety
    /// The slots have entries, which have such items there.
    pub unsafe fn column<T: Storable>(
        &self,
        slots: &DeviceSlice<usize>,
        offset: usize,
        count: usize,
    ) -> Result<DeviceVec<T>> {
        let field = (offset, count * size_of::<T>());
        // SAFETY: the caller vouches for the items, and all are written.
        unsafe {
            DeviceVec::written_by(self.device(), slots.len() * count, |rows| self.fetch(slots, field, (&[], 0), rows))
        }
    }

    /// The word after the slots, which [`Self::place`] sets if a key comes twice. A table with no slots has none.
    fn flag(&self) -> Span<u32> {
        Span::new(self.device(), self.buffer.start::<u32>().wrapping_byte_add(self.bytes()), self.slots.min(1))
    }

    /// Writes entries. Each goes to its slot in `slots` if it has one there, and else to an empty slot.
    ///
    /// # Safety
    /// The entries are of this table's types, and it has room for them. The slots differ, and have the keys of their entries. Keys
    /// differ too, unless they `may_repeat` and are their words.
    unsafe fn place(
        &mut self,
        Entries { words, payloads }: Entries,
        slots: &DeviceSlice<usize>,
        may_repeat: bool,
    ) -> Result<()> {
        let (SlotLayout { payload, payload_bytes, stride, .. }, flag) = (self.layout, self.flag());
        let (unit, flag) = (
            piece_bytes(stride | payload | payload_bytes | payloads.span.start.addr()),
            flag.part(0..flag.len.min(may_repeat.into())),
        );
        // SAFETY: the caller gives words of the tags' size, and any bytes are units.
        with_tag!(self, W => with_unit!(unit, U => unsafe {
            let field = Field { start: payload / size_of::<U>(), len: payload_bytes / size_of::<U>() };
            shipped::place::<W, U>(&words.cast(), &payloads.cast(), field, slots, self.prepared(), flag.as_slice())
        }, [u64, u32, u8]))
    }

    /// A table like this one with just these entries, whose words are their keys, unless some key comes twice.
    ///
    /// # Safety
    /// The entries are of this table's types.
    pub unsafe fn of_unique(&self, entries: Entries) -> Result<Option<Self>> {
        let SlotLayout { tag_bytes, payload_bytes, .. } = self.layout;
        // SAFETY: the caller vouches for the entries, and so for the first ones.
        unsafe {
            if entries.words.len() / tag_bytes > LONG {
                let (words, payloads) =
                    (entries.words.slice(..TRIED * tag_bytes)?, entries.payloads.slice(..TRIED * payload_bytes)?);
                let Some(_) = self.of_unique(Entries { words: &words, payloads: &payloads })? else { return Ok(None) };
            }
            let table = self.with_entries(entries, true)?;
            Ok((table.flag().as_slice().first()? != Some(1)).then_some(table))
        }
    }

    /// A table like this one with just these entries. This does not wait, so a deferred failure may leave it empty.
    ///
    /// # Safety
    /// As for [`Self::place`].
    pub unsafe fn with_entries(&self, entries: Entries, may_repeat: bool) -> Result<Self> {
        let len = entries.words.len() / self.layout.tag_bytes;
        // Far beyond the L2 cache, the hits that a smaller table gains there outweigh its longer searches.
        let mut table = self.with_room(len, len.saturating_mul(self.layout.stride) > 32 << 20)?;
        // SAFETY: the table has room, and the caller vouches for the entries.
        unsafe { table.place(entries, &DeviceVec::new(self.device()), may_repeat) }?;
        Ok(Self { len, ..table })
    }

    /// Keeps only the entries of these slots, in a new table with room for so many.
    ///
    /// # Safety
    /// The slots differ and have entries, and are at most so many.
    pub unsafe fn rebuild(&mut self, slots: &DeviceSlice<usize>, room: usize) -> Result<()> {
        let (SlotLayout { tag_bytes, payload, payload_bytes, .. }, device) = (self.layout, self.device().clone());
        let mut table = self.with_room(room, false)?;
        // SAFETY: any bytes are valid as such, and they are the entries of a table of the same types.
        unsafe {
            let (words, payloads) = (self.column(slots, 0, tag_bytes)?, self.column(slots, payload, payload_bytes)?);
            table.place(Entries { words: &words, payloads: &payloads }, &DeviceVec::new(&device), false)?;
        }
        device.settle().map(|()| *self = Self { len: slots.len(), ..table })
    }

    /// Makes room for so many more entries, and says whether that has moved any.
    pub fn reserve(&mut self, additional: usize) -> Result<bool> {
        let (needed, had_entries) = (self.len.saturating_add(additional), self.len > 0);
        if needed <= self.capacity() {
            return Ok(false);
        } else if had_entries {
            // SAFETY: these are all the entries.
            unsafe { self.rebuild(&self.full_slots(None)?, needed) }?;
        } else {
            *self = self.with_room(needed, false)?;
        }
        Ok(had_entries)
    }

    /// Adds entries whose keys differ from each other, in place of any that have those keys. `slots` has the slot of each key or
    /// [`NO_SLOT`]. If the table had to grow this adds nothing and says so, and the caller must find the slots again.
    ///
    /// # Safety
    /// The entries are of this table's types, and the slots differ.
    pub unsafe fn try_insert(&mut self, entries: Entries, slots: &DeviceSlice<usize>) -> Result<bool> {
        // This waits, so no earlier failure can keep the entries from being placed.
        let new = slots.count(NO_SLOT)?;
        if self.reserve(new)? && new < slots.len() {
            return Ok(false);
        }
        // SAFETY: there is room now, and the caller vouches for the rest.
        unsafe { self.place(entries, slots, false) }?;
        self.len += new;
        Ok(true)
    }
}
