//! Collects a filter's results, whose number nobody knows, while looking at each item only once.
//!
//! A new vector starts with the results of a small first part of the input, from which its length is estimated. The rest
//! then goes straight into it, and whatever the estimate left no room for lands in a spill buffer, after which the vector
//! is grown. So evenly spread results are written once, and uneven ones cost a copy.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr;

use devvec_gpu::columns::{Columns, Starts};
use devvec_gpu::kernels::compact::Rows;

use crate::buffer::Buffer;
use crate::call::Outputs;
use crate::error::{Outcome, Stop};
use crate::{Device, Error, Result};

/// One tile in so many is read before the length is estimated.
const SAMPLED_SHARE: usize = 256;

/// The largest spill buffer. An input that could overflow it takes several launches, each of which is waited for.
const SPILL_BYTES: usize = 1 << 30;

/// A vector keeps spare room of up to an eighth of its length and so many bytes.
const SLACK_BYTES: usize = 4 << 10;

/// A filter over `len` positions, in tiles of `tile_len`. `run` filters a range of tiles, and gives the number kept. It
/// calls its last argument once its work is queued, before it waits.
pub struct Filter<F, C> {
    len: usize,
    tile_len: usize,
    run: F,
    columns: PhantomData<C>,
}

/// Host work that a launch need not wait for.
pub type Meanwhile<'a> = &'a mut dyn FnMut() -> Result<()>;

impl<F: FnMut(Range<usize>, Rows<C>, Meanwhile) -> Outcome<usize>, C: Columns> Filter<F, C> {
    pub fn new(len: usize, tile_len: usize, run: F) -> Self {
        Self { len, tile_len, run, columns: PhantomData }
    }

    fn tiles(&self) -> usize {
        self.len.div_ceil(self.tile_len)
    }

    pub fn fill(mut self, outputs: &mut Outputs<C>) -> Outcome<()> {
        let filled = if outputs.can_take(self.len) {
            self.straight(outputs, outputs.limit(self.len))
        } else if outputs.is_new() {
            self.growing(outputs)
        } else {
            self.through_scratch(outputs)
        };
        match filled {
            Err(Stop::Error(Error::OutOfMemory { .. })) if outputs.may_repeat() => {
                let count = self.all(Starts::NULL, 0)?;
                self.straight(outputs, count)
            }
            Ok(()) if outputs.is_new() => Ok(shrink(outputs)?),
            filled => filled,
        }
    }

    fn all(&mut self, starts: Starts<C>, room: usize) -> Outcome<usize> {
        let tiles = self.tiles();
        if tiles == 0 {
            Ok(0)
        } else {
            (self.run)(0..tiles, Rows { starts, room, spill: ptr::null_mut() }, &mut || Ok(()))
        }
    }

    /// The results are known to be at most `room`.
    fn straight(&mut self, outputs: &mut Outputs<C>, room: usize) -> Outcome<()> {
        self.all(outputs.reserve(room)?, room).map(|count| outputs.truncate(count))
    }

    /// The caller's slices may be too short, and must then stay as they are.
    fn through_scratch(&mut self, outputs: &mut Outputs<C>) -> Outcome<()> {
        let (scratch, starts) = Buffer::columns(outputs.device(), outputs.room())?;
        let count = self.all(starts, outputs.room())?;
        // SAFETY: the outputs have room for the count, and so had the scratch.
        Ok(unsafe { copy_rows(scratch.device(), starts, outputs.reserve(count)?, count) }?)
    }

    fn growing(&mut self, outputs: &mut Outputs<C>) -> Outcome<()> {
        let (device, tiles, len, tile_len) = (outputs.device().clone(), self.tiles(), self.len, self.tile_len);
        let (mut done, mut count, mut spilled) = (0, 0, None);
        // The spilled rows are copied behind the next launch, for which the GPU would otherwise wait longer.
        let settle = |spilled: Option<(Buffer, Starts<C>, Starts<C>, usize)>| {
            // SAFETY: the spill has the rows that the outputs lacked, which now have room for them.
            spilled.map_or(Ok(()), |(_spill, from, to, len)| unsafe { copy_rows(&device, from, to, len) })
        };
        while done < tiles {
            let free = outputs.room() - count;
            let wanted = if done == 0 { tiles.div_ceil(SAMPLED_SHARE) } else { tiles - done };
            let (taken, spill, from) = match spill::<C>(&device, wanted, tile_len, free) {
                Err(Error::OutOfMemory { .. }) if spilled.is_some() => {
                    settle(spilled.take())?;
                    continue;
                }
                spill => spill?,
            };
            let rows = Rows { starts: outputs.starts().skip(count as isize), room: free, spill: spill.start() };
            let kept = (self.run)(done..done + taken, rows, &mut || settle(spilled.take()))?;
            let (is_first, held) = (done == 0, count + kept.min(free));
            (done, count) = (done + taken, count + kept);
            if is_first || held < count {
                grow(outputs, held, count, estimate(count, done * tile_len, len))?;
                spilled = Some((spill, from, outputs.starts().skip(held as isize), count - held));
            }
        }
        settle(spilled)?;
        outputs.truncate(count);
        Ok(())
    }
}

/// How many more results there may be, where the first `seen` of `len` positions gave `count`. The margin is four
/// standard deviations of a random sample, and 3% for a drift.
fn estimate(count: usize, seen: usize, len: usize) -> usize {
    let (left, sample) = (len.saturating_sub(seen), count + 4 * count.isqrt() + count / 32 + 16);
    left.min((left as f64 * sample as f64 / seen as f64) as usize)
}

/// Makes room for `needed` results, and for as many of `more` as memory allows.
fn grow<C>(outputs: &mut Outputs<C>, held: usize, needed: usize, mut more: usize) -> Result<()> {
    loop {
        match outputs.reallocate(held, needed + more) {
            Err(Error::OutOfMemory { .. }) if more > 0 => more /= 2,
            grown => return grown,
        }
    }
}

/// How many of the `wanted` tiles the next launch can take, where the outputs have `free` rows, with the spill for that.
fn spill<C: Columns>(
    device: &Device,
    wanted: usize,
    tile_len: usize,
    free: usize,
) -> Result<(usize, Buffer, Starts<C>)> {
    let mut bytes = SPILL_BYTES.min(device.managed().below_limit() / 4);
    loop {
        let taken = ((free + bytes / Starts::<C>::ROW_BYTES.max(1)) / tile_len).clamp(1, wanted);
        let rows = (taken * tile_len).saturating_sub(free);
        match Buffer::columns(device, rows) {
            Err(Error::OutOfMemory { .. }) if rows > tile_len => bytes = rows * Starts::<C>::ROW_BYTES / 4,
            spill => return spill.map(|(buffer, starts)| (taken, buffer, starts)),
        }
    }
}

/// Gives back the room that dropped items left in new vectors, unless it is little or there is no memory to move them to.
pub fn shrink<C: Columns>(outputs: &mut Outputs<C>) -> Result<()> {
    let (len, row_bytes) = (outputs.len(), Starts::<C>::ROW_BYTES);
    if (outputs.room() - len) * row_bytes <= len / 8 * row_bytes + SLACK_BYTES {
        return Ok(());
    }
    match outputs.reallocate(len, len) {
        Err(Error::OutOfMemory { .. }) => Ok(()),
        shrunk => shrunk,
    }
}

/// # Safety
/// Both are on the device, have `len` rows, and do not overlap.
unsafe fn copy_rows<C: Columns>(device: &Device, from: Starts<C>, to: Starts<C>, len: usize) -> Result<()> {
    let mut arrays = from.arrays().zip(to.arrays()).filter(|((_, size), _)| len * size > 0);
    // SAFETY: the caller vouches for the rows.
    arrays.try_for_each(|((from, size), (to, _))| unsafe { device.memory().copy(from, to, len * size) })
}
