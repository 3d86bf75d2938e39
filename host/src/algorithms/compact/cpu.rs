//! The CPU form of every algorithm whose results are not counted until they are made: filters, partitions, runs and sets.
//!
//! Where memory can spare it, each chunk writes to its own part of one scratch buffer, and the parts are then copied
//! together. The buffer has room for every item, but only the pages that are written are real. Where it cannot, the chunks
//! count their results and then run again to write them, as on a GPU. Either way all memory is the device's, so it is
//! under the limit, it is wiped, and the lack of it is an error.

use std::ops::Range;
use std::ptr;

use crate::backend::cpu::{self, Address, PerChunk};
use crate::buffer::Buffer;
use crate::call::Output;
use crate::error::Outcome;
use crate::{Device, Error, Result};

/// Takes one chunk's results for one output. Those beyond its room are only counted.
pub struct Cursor<T> {
    start: *mut T,
    room: usize,
    len: usize,
}

impl<T> Cursor<T> {
    fn new(array: &Address<T>, room: Range<usize>) -> Self {
        Self { start: array.at(room.start), room: room.len(), len: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        self.push_if(true, item);
    }

    /// The item is written either way, for the next one to cover, since a branch would often be mispredicted.
    #[inline(always)]
    pub fn push_if(&mut self, is_kept: bool, item: T) {
        if self.len < self.room {
            // SAFETY: `compact` gives each cursor room of its own.
            unsafe { self.start.add(self.len).write(item) };
        }
        self.len += usize::from(is_kept);
    }
}

/// What became of one chunk.
pub struct Part<R> {
    /// Where its results are in each output.
    pub places: [Range<usize>; 2],
    /// What `emit` returned for it.
    pub rest: R,
}

/// Fills the outputs with what `emit` pushes for each chunk of `0..len`, in order, up to `most` results each. Gives the
/// chunks' parts, and the start of the second output.
///
/// If an output is the input too, `emit` must push no more than it has read.
///
/// # Safety
/// The outputs are for `A`s and `B`s. Where there is one, `B` is `()`.
pub unsafe fn compact<A: Copy, B: Copy, R: Send>(
    device: &Device,
    (len, most): (usize, usize),
    outputs: &mut [Output],
    emit: impl Fn(Range<usize>, &mut Cursor<A>, &mut Cursor<B>) -> R + Sync,
) -> Outcome<(PerChunk<Part<R>>, *mut B)> {
    let run = |chunk, (firsts, seconds): &(Address<A>, Address<B>), [first, second]: [Range<usize>; 2]| {
        let (mut first, mut second) = (Cursor::new(firsts, first), Cursor::new(seconds, second));
        let rest = emit(chunk, &mut first, &mut second);
        ([first.len, second.len], rest)
    };
    // A chunk of a set operation can have one more result than it has positions.
    let slot = |number: usize, chunk: &Range<usize>| chunk.start + number..chunk.end + number + 1;
    let mut scratch = scratch::<A, B>(device, len + cpu::chunk_count(len));
    let gathered = match &scratch {
        Some([firsts, seconds]) => (Address(firsts.start()), Address(seconds.start())),
        None => (Address(ptr::null_mut()), Address(ptr::null_mut())),
    };
    let mut parts = cpu::map_chunks(len, |number, chunk| {
        let room = if scratch.is_some() { slot(number, &chunk) } else { 0..0 };
        let most = chunk.len() + 1;
        let (lens, rest) = run(chunk, &gathered, [room.clone(), room]);
        Part { places: lens.map(|len| 0..len.min(most)), rest }
    })?;

    let mut totals = [0; 2];
    for (side, place) in parts.iter_mut().flat_map(|part| part.places.iter_mut().enumerate()) {
        *place = totals[side]..most.min(totals[side] + place.len());
        totals[side] = place.end;
    }
    let mut reserve = || -> Result<(Address<A>, Address<B>)> {
        let firsts = outputs[0].reserve(totals[0])?;
        let seconds = outputs.get_mut(1).map_or(Ok(ptr::dangling_mut()), |output| output.reserve(totals[1]))?;
        Ok((Address(firsts), Address(seconds)))
    };
    let arrays = match reserve() {
        Err(Error::OutOfMemory { .. }) if scratch.take().is_some() => reserve(),
        reserved => reserved,
    }?;

    let places = Vec::from_iter(parts.iter().map(|part| &part.places));
    if scratch.is_some() {
        // SAFETY: the chunk wrote at least so many to its slot, and their place in the output is its own.
        cpu::each_chunk(len, &|number, chunk| unsafe {
            let (from, [first, second]) = (slot(number, &chunk).start, places[number]);
            arrays.0.at(first.start).copy_from_nonoverlapping(gathered.0.at(from), first.len());
            arrays.1.at(second.start).copy_from_nonoverlapping(gathered.1.at(from), second.len());
        })?;
    } else {
        let fills = |number: usize, chunk| {
            let (places, lens) = (places[number], run(chunk, &arrays, places[number].clone()).0);
            lens[0] >= places[0].len() && lens[1] >= places[1].len()
        };
        // A caller's slice may be the input, and a chunk's results then cover what earlier chunks read.
        let is_filled = match outputs[0].is_new() {
            true => cpu::map_chunks(len, fills)?.iter().all(|&is_filled| is_filled),
            false => cpu::chunks(len).enumerate().all(|(number, chunk)| fills(number, chunk)),
        };
        if !is_filled {
            return Err(Error::invalid("a closure gave two different answers for one item").into());
        }
    }
    Ok((parts, arrays.1.0))
}

/// Room for `len` results of each kind, if that is easily had.
fn scratch<A, B>(device: &Device, len: usize) -> Option<[Buffer; 2]> {
    let bytes = len.checked_mul(size_of::<A>() + size_of::<B>())?;
    device
        .managed()
        .can_spare(bytes)
        .then(|| Some([Buffer::new::<A>(device, len).ok()?, Buffer::new::<B>(device, len).ok()?]))?
}
