//! A bin or a group's total, which any thread can combine a value into with any operator.
//!
//! The first value goes in under a lock. Later ones of up to 8 bytes go in by compare-and-swap, and larger ones under the
//! lock again. No attempt ever waits, so that the caller can do something better when a bin is busy.

use core::mem::{MaybeUninit, offset_of};

use crate::machine::atomic::{narrow, wide};
use crate::machine::{self, Address, Registers, Word};
use crate::op::BinaryOp;

const EMPTY: u32 = 0;
const LOCKED: u32 = 1;
const FULL: u32 = 2;

/// A value, or none if all its bytes are zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cell<T: Copy> {
    state: u32,
    value: Padded<T>,
}

/// A value that fills at least one aligned word of 8 bytes.
#[derive(Clone, Copy)]
#[repr(C)]
union Padded<T: Copy> {
    value: MaybeUninit<T>,
    word: u64,
}

impl<T: Copy> Cell<T> {
    const IS_WORD: bool = size_of::<Padded<T>>() == 8;

    /// A cell with this content.
    #[inline(always)]
    pub fn new(value: Option<T>) -> Self {
        let state = if value.is_some() { FULL } else { EMPTY };
        Self { state, value: Padded { value: value.map_or(MaybeUninit::uninit(), MaybeUninit::new) } }
    }

    /// The content of a cell that no thread is changing.
    #[inline(always)]
    pub fn get(self) -> Option<T> {
        // SAFETY: a full cell has a value.
        (self.state == FULL).then(|| unsafe { self.value.value.assume_init() })
    }

    /// A value of up to 8 bytes as a word, with some bits in place of its padding.
    #[inline(always)]
    unsafe fn word_of(value: T) -> u64 {
        let mut registers = Registers::new();
        // SAFETY: one item always fits, and there are more than two words.
        unsafe {
            registers.words().cast::<[Word; 2]>().write([Word::new(0); 2]);
            registers.set(0, value);
            u64::from(machine::freeze(*registers.words())) | u64::from(machine::freeze(*registers.words().add(1))) << 32
        }
    }

    /// Combines a value into the cell, and says whether that worked. It fails only if another thread came between.
    ///
    /// # Safety
    /// The cell is valid, and in this launch is changed only through this function.
    #[inline(always)]
    pub unsafe fn try_combine(cell: Address<Self>, value: T, op: &impl BinaryOp<T>) -> bool {
        // SAFETY: the value is read only after acquiring a state that was released after it had been written. A word is
        // then only accessed atomically, and a larger value only under the lock.
        unsafe {
            let (state, padded) = (cell.at(offset_of!(Self, state)), cell.at::<Padded<T>>(offset_of!(Self, value)));
            let seen = narrow::load(state, Self::IS_WORD);
            if const { Self::IS_WORD } && seen == FULL {
                let word = wide::load(padded.at(0), false);
                let new = Self::word_of(op.apply(Padded::<T> { word }.value.assume_init(), value));
                return wide::compare_and_swap(padded.at(0), word, new, false) == word;
            }
            if seen == LOCKED || narrow::compare_and_swap(state, seen, LOCKED, true) != seen {
                return false;
            }
            if const { Self::IS_WORD } {
                wide::publish(padded.at(0), Self::word_of(value), false);
            } else {
                let old = (seen == FULL).then(|| padded.read().value.assume_init());
                padded.write(Padded { value: MaybeUninit::new(op.after(old, value)) });
            }
            narrow::publish(state, FULL, true);
            true
        }
    }
}
