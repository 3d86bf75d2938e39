//! Values whose size is known only at run time, so that one kernel moves those of every type along with its keys.
//!
//! A value is moved as a few *units* of 1, 2, 4, 8 or 16 bytes. A kernel works out the addresses of a batch of units,
//! and then branches once to the loads and stores of their width.

use core::mem::MaybeUninit;

use crate::machine::{self, Registers};

/// Evaluates the expression with `$unit` as the type of a unit of so many bytes. Any bytes are a valid unit.
macro_rules! with_unit {
    ($bytes:expr, $unit:ident => $body:expr) => {
        with_unit!($bytes, $unit => $body, [4 => u32, 8 => u64, 16 => u128, 2 => u16, _ => u8])
    };
    ($bytes:expr, $unit:ident => $body:expr, [$($width:pat => $word:ty),*]) => {
        match $bytes {
            $($width => {
                type $unit = core::mem::MaybeUninit<$word>;
                $body
            })*
        }
    };
}
pub(crate) use with_unit;

/// Gives `put` what `get` loads for each of `rows` rows. A thread has several loads in flight before it puts the first.
///
/// Rows go in whole batches, so both functions also get up to seven rows past the last, and must allow for them.
#[inline(always)]
pub fn copy_rows<T: Copy>(rows: u32, get: impl Fn(u32) -> T, mut put: impl FnMut(u32, T)) {
    let (batch, mut first) = (if size_of::<T>() <= 8 { 8 } else { 4 }, 0);
    while first < rows {
        let mut held = Registers::new();
        // SAFETY: a batch has at most 64 bytes, and each slot is set before it is read.
        unsafe {
            for row in 0..batch {
                held.set(row as usize, get(first + row));
            }
            for row in 0..batch {
                put(first + row, held.get(row as usize));
            }
        }
        first += batch;
    }
}

/// Loads a unit if the condition holds. Otherwise it is zero, so that the load need not wait for an earlier one.
///
/// # Safety
/// As for [`machine::load`], if the condition holds.
#[inline(always)]
pub unsafe fn load_if<U: Copy>(condition: bool, from: *const MaybeUninit<U>) -> MaybeUninit<U> {
    // SAFETY: the caller vouches for the address.
    if condition { unsafe { machine::load(from) } } else { MaybeUninit::zeroed() }
}

/// The block starts to bring so many bytes into the L2 cache.
///
/// # Safety
/// The bytes are inside an allocation.
#[inline(always)]
pub unsafe fn prefetch(start: *const u8, bytes: u32) {
    let mut line = machine::thread();
    while line < bytes.div_ceil(128) {
        // SAFETY: the line starts inside the bytes.
        unsafe { machine::prefetch(start.add(line as usize * 128)) };
        line += machine::threads();
    }
}
