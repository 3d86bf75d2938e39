//! The positions that one thread reads at once.

use super::Source;
use crate::machine::piece_bytes;

/// The fewest items of this size that make whole 16-byte pieces, or as near as 64 bytes come.
pub const fn width_for(size: usize) -> usize {
    let mut width = 16 / piece_bytes(size);
    while width > 1 && width * size > 64 {
        width /= 2;
    }
    width
}

/// The size of a batch: `rows` rows of `width` neighbouring positions. It must be a constant, so that loops over it
/// unroll and the batch stays in registers.
#[derive(Clone, Copy)]
pub struct Shape {
    /// Positions in a row: a power of two.
    pub width: usize,
    /// Rows.
    pub rows: usize,
}

impl Shape {
    /// The widest rows for reading `S` and making a `Made` of each position, and up to `rows` of them.
    pub const fn of<S: Source, Made>(rows: usize) -> Self {
        let wanted = width_for(size_of::<Made>());
        let mut width = if S::WIDTH > wanted { S::WIDTH } else { wanted };
        while width > 1 && width * Self::bytes::<S, Made>() > 64 {
            width /= 2;
        }
        Self::with_width::<S, Made>(width, rows)
    }

    /// Up to `rows` rows of this width, as far as 128 bytes of registers go.
    pub const fn with_width<S: Source, Made>(width: usize, rows: usize) -> Self {
        let fitting = match 128usize.checked_div(width * Self::bytes::<S, Made>()) {
            Some(0) => 1,
            Some(fitting) => fitting,
            None => rows,
        };
        Self { width, rows: if fitting < rows { fitting } else { rows } }
    }

    const fn bytes<S: Source, Made>() -> usize {
        if S::BYTES > size_of::<Made>() { S::BYTES } else { size_of::<Made>() }
    }

    /// Positions in the batch.
    pub const fn slots(self) -> usize {
        self.width * self.rows
    }

    /// Thread `rank` of `threads` takes its part of each row of theirs from `start` on, so that every load coalesces.
    #[inline(always)]
    pub fn striped(self, start: usize, rank: u32, threads: u32) -> Batch {
        let (first, stride) = (start + rank as usize * self.width, threads as usize * self.width);
        Batch { shape: self, first, stride, live: self.rows as u32 }
    }

    /// Thread `rank` takes one unbroken run, after those of the threads before it.
    #[inline(always)]
    pub fn blocked(self, start: usize, rank: u32) -> Batch {
        Batch { shape: self, first: start + rank as usize * self.slots(), stride: self.width, live: self.rows as u32 }
    }
}

/// A [`Shape`] laid over a source.
#[derive(Clone, Copy)]
pub struct Batch {
    /// Its size.
    pub shape: Shape,
    /// The first row's first position.
    pub first: usize,
    /// From one row to the next: a multiple of the width.
    pub stride: usize,
    /// Rows from this one on are left out.
    pub live: u32,
}

/// One position of a batch.
#[derive(Clone, Copy)]
pub struct BatchEntry {
    /// Its row.
    pub row: usize,
    /// Its place in the row.
    pub column: usize,
    /// Its place in the batch.
    pub slot: usize,
    /// Its place in the source.
    pub position: usize,
}

impl Batch {
    /// Visits the first entry of each live row.
    #[inline(always)]
    pub fn each_row(self, mut visit: impl FnMut(BatchEntry)) {
        for row in 0..self.shape.rows {
            if (row as u32) < self.live {
                visit(BatchEntry {
                    row,
                    column: 0,
                    slot: row * self.shape.width,
                    position: self.first + row * self.stride,
                });
            }
        }
    }

    /// Visits each entry of the row that begins with `start`.
    #[inline(always)]
    pub fn each_in_row(self, start: BatchEntry, mut visit: impl FnMut(BatchEntry)) {
        for column in 0..self.shape.width {
            visit(BatchEntry { column, slot: start.slot + column, position: start.position + column, ..start });
        }
    }

    /// The entry in a slot.
    #[inline(always)]
    pub fn entry(self, slot: usize) -> BatchEntry {
        let (row, column) = (slot / self.shape.width, slot % self.shape.width);
        BatchEntry { row, column, slot, position: self.first + row * self.stride + column }
    }

    /// Visits each live entry, in order.
    #[inline(always)]
    pub fn each(self, mut visit: impl FnMut(BatchEntry)) {
        self.each_row(
            #[inline(always)]
            |start| self.each_in_row(start, &mut visit),
        );
    }
}

/// [`Source::item_at`] by way of a batch, which gets wide loads if the item is aligned for them.
///
/// # Safety
/// As for [`Source::item_at`].
#[inline(always)]
pub unsafe fn batch_of_one<S: Source>(source: &S, position: usize) -> Option<S::Item> {
    let batch = Shape { width: 1, rows: 1 }.blocked(position, 0);
    // SAFETY: the caller vouches for the position, which is the batch's one entry.
    unsafe { source.unpack(&source.fetch(batch), BatchEntry { row: 0, column: 0, slot: 0, position }) }
}
