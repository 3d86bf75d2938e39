//! Moving items on the CPU back end. These know the items' type, where the shipped pipelines see only units.

use std::ops::Range;
use std::sync::Mutex;

use devvec_gpu::kernel::Random;
use devvec_gpu::permutation::Network;

use crate::backend::cpu::loops::{self, Block};
use crate::backend::cpu::{self, Address, team};
use crate::backend::lock;
use crate::buffer::Buffer;
use crate::error::Outcome;
use crate::{Device, Index, Result, Storable};

/// The output of a scatter has so many parts, each written under a lock, since two items may have one index.
const PARTS: usize = 64;

/// A thread keeps up to so many bytes of items for each part on its stack, to write them under one lock.
const BATCH_BYTES: usize = 1024;

/// The indices that go through a shuffle's network together.
const SHUFFLED: usize = 1024;

/// An expansion notes where the copies of one item in so many start.
const NOTED: usize = 1024;

/// Whether all the indices are in `0..len`.
pub fn are_below<I: Index>(indices: &[I], len: usize) -> bool {
    let search = |range: Range<usize>| {
        loops::widened(
            &indices[range],
            &len,
            #[inline(always)]
            |indices, &len| indices.iter().map(|index| index.position()).max().filter(|&most| most >= len).map(|_| 0),
        )
    };
    matches!(cpu::find_first(indices.len(), &search), Ok(None))
}

/// # Safety
/// The indices are below the number of items, and the output has room for an item for each.
#[inline(never)]
unsafe fn fetch<T: Storable>(items: &[T], indices: &[impl Index], output: *mut T) {
    for (place, index) in indices.iter().enumerate() {
        // SAFETY: the caller vouches for both.
        unsafe { output.add(place).copy_from_nonoverlapping(items.as_ptr().add(index.position()), 1) };
    }
}

/// # Safety
/// As for [`fetch`].
pub unsafe fn gather<T: Storable>(items: &[T], indices: &[impl Index], output: Address<T>) {
    // SAFETY: each piece has its own part of the output.
    cpu::each_slow_piece(indices.len(), &|piece| unsafe {
        fetch(items, &indices[piece.clone()], output.at(piece.start))
    });
}

/// Writes the item of each of `len` positions that has one at its index.
///
/// # Safety
/// `pair_at` gives only indices of the output, which nothing else uses.
pub unsafe fn scatter<S: Sync, T: Storable>(
    (source, len): (&S, usize),
    pair_at: impl Fn(&S, usize) -> Option<(usize, T)> + Sync,
    output: Address<T>,
) -> Outcome<()> {
    let (locks, is_alone) = ([const { Mutex::new(()) }; PARTS], team::threads() == 1);
    // Neighbours share a part, and threads that go through ordered indices seldom do.
    let part_of = |index: usize| (index >> 10 ^ index >> 16) % PARTS;
    let write = |part: usize, pairs: &[(usize, T)]| {
        let (_held, output) = (lock(&locks[part]), output);
        // SAFETY: each index is the output's, and its part is locked.
        pairs.iter().for_each(|&(index, item)| unsafe { output.at(index).write(item) });
    };
    cpu::each_chunk(len, &|_, chunk| {
        loops::hoisted(source, &output, |source, output| {
            let pairs = chunk.filter_map(|position| pair_at(source, position));
            if is_alone {
                // SAFETY: each index is the output's, and there is no other thread.
                pairs.for_each(|(index, item)| unsafe { output.at(index).write(item) })
            } else if const { 2 * size_of::<(usize, T)>() > BATCH_BYTES } {
                pairs.for_each(|pair| write(part_of(pair.0), &[pair]))
            } else {
                in_batches(pairs.inspect(|pair| loops::prefetch(output.at(pair.0))), part_of, write)
            }
        })
    })
}

/// Gives `write` the pairs of each part, many at a time.
#[inline(always)]
fn in_batches<T>(
    pairs: impl Iterator<Item = (usize, T)>,
    part_of: impl Fn(usize) -> usize,
    write: impl Fn(usize, &[(usize, T)]),
) {
    let (mut batches, mut lens) = ([const { Block::<(usize, T), BATCH_BYTES>::new() }; PARTS], [0; PARTS]);
    // SAFETY: a batch is emptied once it is full, and its length counts the pairs that have been written to it.
    unsafe {
        for pair in pairs {
            let part = part_of(pair.0);
            let (batch, len) = (batches[part].start(), &mut lens[part]);
            batch.add(*len).write(pair);
            *len += 1;
            if *len == Block::<(usize, T), BATCH_BYTES>::LEN {
                write(part, std::slice::from_raw_parts(batch, std::mem::take(len)));
            }
        }
        (0..PARTS).for_each(|part| write(part, std::slice::from_raw_parts(batches[part].start(), lens[part])));
    }
}

/// Swaps each of `len` items with the other array's, counted from its end if `is_mirrored`.
///
/// # Safety
/// Both arrays have so many items, do not overlap, and are the caller's.
pub unsafe fn swap<T: Storable>([left, right]: [Address<T>; 2], len: usize, is_mirrored: bool) {
    #[inline(never)]
    fn swap_mirrored<T>(left: &mut [T], right: &mut [T]) {
        left.iter_mut().zip(right.iter_mut().rev()).for_each(|(left, right)| std::mem::swap(left, right));
    }
    cpu::each_piece(len, 2 * size_of::<T>(), &|piece| {
        // SAFETY: each piece has its own part of both arrays.
        let part = |start| unsafe { std::slice::from_raw_parts_mut(start, piece.len()) };
        match is_mirrored {
            true => swap_mirrored(part(left.at(piece.start)), part(right.at(len - piece.end))),
            false => part(left.at(piece.start)).swap_with_slice(part(right.at(piece.start))),
        }
    });
}

/// Gives each place of the output the item that [`Random::permuted`] names for it.
///
/// # Safety
/// The output has room for the items.
pub unsafe fn shuffle<T: Storable>(items: &[T], random: Random, output: Address<T>) {
    cpu::each_slow_piece(items.len(), &|piece| {
        let (network, mut origins) = (Network::new(random, items.len()), [0; SHUFFLED]);
        for places in loops::parts(piece, SHUFFLED) {
            let origins = &mut origins[..places.len()];
            loops::widened(
                &network,
                &items.len(),
                #[inline(always)]
                |network, &len| permute(network, len, places.start, origins),
            );
            // SAFETY: the permutation keeps below the length, and each place is in one piece.
            unsafe { fetch(items, origins, output.at(places.start)) };
        }
    });
}

/// Sets `origins` to where the permutation of `0..len` sends the indices from `first` on.
///
/// Each round is a loop over all the indices, which vectorises. Those that land beyond the length go through again.
#[inline(always)]
fn permute(network: &Network, len: usize, first: usize, origins: &mut [usize]) {
    let (mut lefts, mut rights, mut owners) = ([0; SHUFFLED], [0; SHUFFLED], [0; SHUFFLED]);
    let mut count = origins.len().min(SHUFFLED);
    for number in 0..count {
        ((lefts[number], rights[number]), owners[number]) = (network.halves(first + number), number as u16);
    }
    while count > 0 {
        let mut key = network.first_key();
        for _ in 0..Network::ROUNDS / 2 {
            let next_key = network.key_after(key);
            for (left, right) in lefts[..count].iter_mut().zip(&mut rights[..count]) {
                (*left, *right) = network.round(network.round((*left, *right), key), next_key);
            }
            key = network.key_after(next_key);
        }
        for number in 0..std::mem::take(&mut count) {
            let (left, right, owner) = (lefts[number], rights[number], owners[number]);
            let (place, next) = (network.whole((left, right)), count % SHUFFLED);
            (origins[usize::from(owner)], lefts[next], rights[next], owners[next]) = (place, left, right, owner);
            count += usize::from(place >= len);
        }
    }
}

/// Items with their counts, and where the copies of some of them start.
pub struct Expansion<'a, T, I> {
    items: &'a [T],
    counts: &'a [I],
    /// A `usize` for every [`NOTED`] items.
    starts: Buffer,
    /// The sum of the counts.
    pub len: usize,
}

impl<'a, T: Storable, I: Index> Expansion<'a, T, I> {
    /// `None` if a count is negative, or their sum is more than a slice can have. There is a count for each item.
    pub fn new(device: &Device, items: &'a [T], counts: &'a [I]) -> Result<Option<Self>> {
        let notes = counts.len().div_ceil(NOTED);
        let buffer = Buffer::new::<usize>(device, notes)?;
        let sums = Address(buffer.start::<usize>());
        cpu::each_piece(notes, NOTED * size_of::<I>(), &|piece| {
            for (note, counts) in piece.clone().zip(counts[piece.start * NOTED..].chunks(NOTED)) {
                // A negative count is taken for a huge one.
                let sum: u128 = counts.iter().map(|count| count.position() as u128).sum();
                // SAFETY: there is room for each note, which is in one piece.
                unsafe { sums.at(note).write(sum.try_into().unwrap_or(usize::MAX)) };
            }
        });
        // SAFETY: the notes have all been written.
        let starts = unsafe { std::slice::from_raw_parts_mut(sums.0, notes) };
        let len = starts.iter_mut().fold(0, |before, start| std::mem::replace(start, before).saturating_add(before));
        Ok((len <= isize::MAX as usize).then_some(Self { items, counts, starts: buffer, len }))
    }

    /// # Safety
    /// The output has room for [`Self::len`] items.
    pub unsafe fn write(&self, output: Address<T>) {
        // SAFETY: `new` has written so many.
        let starts =
            unsafe { std::slice::from_raw_parts(self.starts.start::<usize>(), self.counts.len().div_ceil(NOTED)) };
        cpu::each_piece(self.len, size_of::<T>(), &|piece| {
            let note = starts.partition_point(|&start| start <= piece.start) - 1;
            let (items, counts) = (&self.items[note * NOTED..], &self.counts[note * NOTED..]);
            // SAFETY: each piece is a part of the output for one thread.
            unsafe { repeat(items, counts, starts[note], piece, output.at(0)) }
        });
    }
}

/// Writes those copies that fall in a piece of the output. The first item's begin at `start`, which is not after the piece's.
///
/// # Safety
/// The piece is the caller's.
#[inline(never)]
unsafe fn repeat<T: Copy>(items: &[T], counts: &[impl Index], mut start: usize, piece: Range<usize>, output: *mut T) {
    // Every item gets so many copies, for later ones to cover, since a loop over a few would often be mispredicted.
    let eager = const { if size_of::<T>() <= 4 { 8 } else { 32 / size_of::<T>() } };
    for (&item, count) in items.iter().zip(counts) {
        let end = start + count.position();
        // SAFETY: both ranges below are inside the piece.
        let put = |place| unsafe { output.add(place).write(item) };
        if start >= piece.start && start + eager < piece.end {
            (0..eager).for_each(|place| put(start + place));
            start += eager;
        }
        (start.max(piece.start)..end.min(piece.end)).for_each(put);
        if end >= piece.end {
            return;
        }
        start = end;
    }
}
