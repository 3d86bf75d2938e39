//! How the CPU sorts keys that have values: each key is sorted beside its position, which then fetches its value.

use std::slice;

use devvec_gpu::machine::piece_bytes;
use devvec_gpu::order::Order;

use super::units::{copy_item, with_unit};
use crate::backend::cpu::{self, Address};
use crate::buffer::Buffer;
use crate::{Device, Integer, Result};

/// The keys of some numbers with their positions, and room for a copy of their values. Nothing is allocated after `new`.
pub struct Ranked<K> {
    pairs: Buffer,
    copy: Buffer,
    len: usize,
    value_size: usize,
    order: Order<K>,
}

impl<K: Integer> Ranked<K> {
    const PAIR_BYTES: usize = size_of::<(K, usize)>();

    /// Pairs the key of each number with its position. The device is the CPU.
    pub fn new(device: &Device, numbers: &[K], order: Order<K>, value_size: usize) -> Result<Self> {
        let len = numbers.len();
        let (pairs, copy) = (Buffer::new::<(K, usize)>(device, len)?, Buffer::new::<u8>(device, len * value_size)?);
        let to = Address(pairs.start::<(K, usize)>());
        cpu::each_piece(len, Self::PAIR_BYTES, &|piece| {
            // SAFETY: there is room for a pair for each number, and each is in one piece.
            piece.for_each(|at| unsafe { to.at(at).write((order.key(numbers[at]), at)) })
        });
        Ok(Self { pairs, copy, len, value_size, order })
    }

    /// The pairs, to be sorted.
    pub fn pairs(&mut self) -> &mut [(K, usize)] {
        // SAFETY: `new` has written them all, in memory of the host that is this value's alone.
        unsafe { slice::from_raw_parts_mut(self.pairs.start(), self.len) }
    }

    /// Writes the numbers in the order of the pairs.
    ///
    /// # Safety
    /// There is room for them all, which nothing else uses.
    pub unsafe fn write_numbers(&mut self, to: *mut K) {
        let (to, order, pairs) = (Address(to), self.order, &*self.pairs());
        cpu::each_piece(pairs.len(), Self::PAIR_BYTES, &|piece| {
            // SAFETY: each position has room, and is in one piece.
            piece.for_each(|at| unsafe { to.at(at).write(order.bits_of(pairs[at].0)) })
        });
    }

    /// Writes the positions in the order of the pairs.
    ///
    /// # Safety
    /// As for [`Self::write_numbers`].
    pub unsafe fn write_positions(&mut self, to: *mut usize) {
        let (to, pairs) = (Address(to), &*self.pairs());
        cpu::each_piece(pairs.len(), Self::PAIR_BYTES, &|piece| {
            // SAFETY: each position has room, and is in one piece.
            piece.for_each(|at| unsafe { to.at(at).write(pairs[at].1) })
        });
    }

    /// Puts the values in the order of the pairs.
    ///
    /// # Safety
    /// There is a value for each number, which nothing else uses. The pairs have only been reordered.
    pub unsafe fn move_values(&mut self, values: *mut u8) {
        let (copy, size, pairs) = (self.copy.start::<u8>(), self.value_size, &*self.pairs());
        // SAFETY: the copy has room for the values, each pair has a position among them, and each is in one piece.
        unsafe {
            cpu::copy(values, copy, pairs.len() * size);
            with_unit!(piece_bytes(size | values.addr()), U => {
                let (from, to, units) = (Address(copy.cast::<U>()), Address(values.cast::<U>()), size / size_of::<U>());
                cpu::each_piece(pairs.len(), Self::PAIR_BYTES, &|piece| {
                    piece.for_each(|at| copy_item((&from, pairs[at].1), (&to, at), units))
                });
            });
        }
    }
}
