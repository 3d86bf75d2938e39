//! The CPU form of every algorithm whose results are not counted until they are made: filters, partitions, runs and sets.
//!
//! Where results are cheap to count, the chunks count them and then run again to write them. Otherwise each chunk writes to
//! its own part of one scratch buffer, and the parts are then copied together. The buffer has room for every item, but only
//! the pages that are written are real. Where memory cannot spare it, the chunks count first all the same; a user's filter,
//! whose closures run only once, goes through `one_pass` instead. Either way all memory is the device's, so it is under the
//! limit, it is wiped, and the lack of it is an error.

use std::ops::Range;
use std::sync::Mutex;

use devvec_gpu::columns::{Columns, Starts};

use crate::backend::cpu::{self, PerChunk};
use crate::backend::lock;
use crate::buffer::Buffer;
use crate::call::Outputs;
use crate::error::Outcome;
use crate::{Error, Result};

/// Takes one chunk's rows for one side. Those beyond its room are only counted.
#[derive(Clone)]
pub struct Cursor<C> {
    starts: Starts<C>,
    room: usize,
    len: usize,
    only_counts: bool,
}

impl<C: Columns> Cursor<C> {
    fn new(starts: Starts<C>, room: Option<Range<usize>>) -> Self {
        let (only_counts, room) = (room.is_none(), room.unwrap_or_default());
        Self { starts: starts.skip(room.start as isize), room: room.len(), len: 0, only_counts }
    }

    /// Whether the chunk will run again to write its rows, so that for now [`Self::count`] will do.
    pub fn only_counts(&self) -> bool {
        self.only_counts
    }

    /// Stands for so many calls of [`Self::push`], where the cursor only counts.
    pub fn count(&mut self, rows: usize) {
        assert!(self.only_counts);
        self.len += rows;
    }

    #[inline(always)]
    pub fn push(&mut self, row: C) {
        self.push_if(true, row);
    }

    /// The row is written either way, for the next one to cover, since a branch would often be mispredicted.
    #[inline(always)]
    pub fn push_if(&mut self, is_kept: bool, row: C) {
        if self.len < self.room {
            // SAFETY: `compact` gives each cursor room of its own.
            unsafe { self.starts.put(self.len, row) };
        }
        self.len += usize::from(is_kept);
    }
}

/// The second side of an algorithm that has only one.
pub type Nothing = ((),);

/// Reserves the outputs of an algorithm that has one side.
pub fn one_side<C>(starts: Result<Starts<C>>) -> Result<(Starts<C>, Starts<Nothing>)> {
    Ok((starts?, Starts::new([std::ptr::dangling_mut(); _])))
}

/// What became of one chunk.
pub struct Part<R> {
    /// Where its results are in each output.
    pub places: [Range<usize>; 2],
    /// What `emit` returned for it, the last time that it ran.
    pub rest: R,
}

/// What a compaction has to work with.
pub struct Job<A, B> {
    len: usize,
    /// The most results on each side.
    most: usize,
    /// If not, an output may be the input too, and a chunk must push no more than it has read.
    is_apart: bool,
    pub may_repeat: bool,
    /// Room for a result of every position on each side, if that is easily had.
    pub scratch: Option<(Scratch<A>, Scratch<B>)>,
}

impl<A: Columns, B: Columns> Job<A, B> {
    pub fn new<C>(outputs: &Outputs<C>, len: usize, most: usize) -> Self {
        let (device, rows) = (outputs.device(), len + cpu::chunk_count(len));
        let bytes = rows.saturating_mul(Starts::<A>::ROW_BYTES + Starts::<B>::ROW_BYTES);
        let allocate = || Some((Buffer::columns(device, rows).ok()?, Buffer::columns(device, rows).ok()?));
        let scratch = device.managed().can_spare(bytes).then(allocate).flatten();
        for (buffer, row_bytes) in
            scratch.iter().flat_map(|(a, b)| [(&a.0, Starts::<A>::ROW_BYTES), (&b.0, Starts::<B>::ROW_BYTES)])
        {
            cpu::pages::advise(buffer.start(), rows * row_bytes, false);
        }
        Self { len, most, is_apart: outputs.is_new(), may_repeat: true, scratch }
    }

    /// A job with no scratch, for outputs that are not the input.
    pub fn counting_first(len: usize) -> Self {
        Self { len, most: len, is_apart: true, may_repeat: true, scratch: None }
    }

    /// Makes the job one of at most as many positions as before, with so many results.
    pub fn shorten(&mut self, len: usize, most: usize) {
        assert!(len + cpu::chunk_count(len) <= self.len + cpu::chunk_count(self.len));
        (self.len, self.most) = (len, most);
    }
}

/// Fills one or two sides with what `emit` pushes for each chunk of `0..len`, in order. Gives
/// the chunks' parts.
///
/// Without scratch, `emit` runs twice. So it does if the outputs can be had only in place of the scratch, and it may.
///
/// # Safety
/// `reserve` gives arrays of the lengths that it is asked for, which nothing else writes to.
pub unsafe fn compact<A: Columns, B: Columns, R: Send>(
    &mut Job { len, most, is_apart, may_repeat, ref mut scratch }: &mut Job<A, B>,
    mut reserve: impl FnMut([usize; 2]) -> Result<(Starts<A>, Starts<B>)>,
    emit: impl Fn(Range<usize>, &mut Cursor<A>, &mut Cursor<B>) -> R + Sync,
) -> Outcome<PerChunk<Part<R>>> {
    let run = |chunk, (firsts, seconds), [first, second]: [Option<Range<usize>>; 2]| {
        let (mut first, mut second) = (Cursor::new(firsts, first), Cursor::new(seconds, second));
        let rest = emit(chunk, &mut first, &mut second);
        ([first.len, second.len], rest)
    };
    // A chunk of a set operation can have one more result than it has positions.
    let slot = |number: usize, chunk: &Range<usize>| chunk.start + number..chunk.end + number + 1;
    let gathered = scratch.as_ref().map_or((Starts::NULL, Starts::NULL), |(firsts, seconds)| (firsts.1, seconds.1));
    let mut parts = cpu::map_chunks(len, |number, chunk| {
        let room = scratch.is_some().then(|| slot(number, &chunk));
        let most = chunk.len() + 1;
        let (lens, rest) = run(chunk, gathered, [room.clone(), room]);
        Part { places: lens.map(|len| 0..len.min(most)), rest }
    })?;

    let mut totals = [0; 2];
    for (side, place) in parts.iter_mut().flat_map(|part| part.places.iter_mut().enumerate()) {
        *place = totals[side]..most.min(totals[side] + place.len());
        totals[side] = place.end;
    }
    let arrays = match reserve(totals) {
        Err(Error::OutOfMemory { .. }) if may_repeat && scratch.take().is_some() => reserve(totals),
        reserved => reserved,
    }?;

    if scratch.is_some() {
        let places = Vec::from_iter(parts.iter().map(|part| &part.places));
        // SAFETY: the chunk wrote at least so many to its slot, and their place in the output is its own.
        cpu::each_chunk(len, &|number, chunk| unsafe {
            let (from, [first, second]) = (slot(number, &chunk).start, places[number]);
            copy_rows(gathered.0.skip(from as isize), arrays.0.skip(first.start as isize), first.len());
            copy_rows(gathered.1.skip(from as isize), arrays.1.skip(second.start as isize), second.len());
        })?;
    } else {
        let rests = Vec::from_iter(parts.iter_mut().map(|part| (part.places.clone(), Mutex::new(&mut part.rest))));
        let fills = |number: usize, chunk| {
            let (places, rest) = &rests[number];
            let lens;
            (lens, **lock(rest)) = run(chunk, arrays, places.clone().map(Some));
            lens[0] >= places[0].len() && lens[1] >= places[1].len()
        };
        // A caller's slice may be the input, and a chunk's results then cover what earlier chunks read.
        let is_filled = match is_apart {
            true => cpu::map_chunks(len, fills)?.iter().all(|&is_filled| is_filled),
            false => cpu::chunks(len).enumerate().all(|(number, chunk)| fills(number, chunk)),
        };
        if !is_filled {
            return Err(Error::invalid("a closure gave two different answers for one item").into());
        }
    }
    Ok(parts)
}

/// # Safety
/// Both have `len` rows, and do not overlap.
unsafe fn copy_rows<C: Columns>(from: Starts<C>, to: Starts<C>, len: usize) {
    for ((from, size), (to, _)) in from.arrays().zip(to.arrays()) {
        // SAFETY: the caller vouches for the rows.
        unsafe { to.copy_from_nonoverlapping(from, len * size) };
    }
}

/// Arrays, with the buffer that holds them.
type Scratch<C> = (Buffer, Starts<C>);
