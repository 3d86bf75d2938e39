//! The machine. All that is specific to the GPU or to its compiler is in `ptx`, `atomic_ptx` and `float_ptx`, each of
//! which has a host twin for the emulator.
//!
//! Blocks are one-dimensional. Every lane of a warp must reach a warp operation, and every thread of a block the same barrier.
//! The guards in those take each warp to be whole, so [`simt`](crate::simt), whose last warp may not be, uses the `bare_` forms.

use core::mem::MaybeUninit;

mod address;
#[cfg(target_arch = "nvptx64")]
#[path = "atomic_ptx.rs"]
pub mod atomic;
#[cfg(not(target_arch = "nvptx64"))]
#[path = "atomic_twin.rs"]
pub mod atomic;
mod copy;
#[cfg(target_arch = "nvptx64")]
#[path = "float_ptx.rs"]
pub mod float;
#[cfg(not(target_arch = "nvptx64"))]
#[path = "float_twin.rs"]
pub mod float;
mod memory;
#[cfg(target_arch = "nvptx64")]
#[path = "ptx.rs"]
mod target;
#[cfg(not(target_arch = "nvptx64"))]
#[path = "twin.rs"]
mod target;

pub use address::Address;
pub use copy::copy_forward;
pub use memory::{
    Registers, Shared, is_large, load, load_racy, piece_bytes, registers_of, store, store_if, store_racy,
};
pub use target::*;

/// Threads in a warp.
pub const LANES: u32 = 32;

/// The most that a kernel can [announce](announce_scratch) of either kind of scratch.
pub const MOST_WARP_SCRATCH: usize = 1024 * LANES as usize;

/// One register's worth of a value. It may be padding, so it can be moved but not looked at.
pub type Word = MaybeUninit<u32>;

/// What one load or store moves: its first 1, 2, 4, 8 or 16 bytes.
pub type Piece = [Word; 4];

/// Which lane a shuffle reads. A lane that would read past either end of the warp reads itself.
#[derive(Clone, Copy)]
pub enum Lane {
    /// The lane of this number.
    At(u32),
    /// So many lanes before the caller.
    Before(u32),
    /// So many lanes after the caller.
    After(u32),
}

/// What an atomic instruction does to a word, given an operand.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Change {
    Swap,
    Add,
    AddFloat,
    Min,
    MinSigned,
    Max,
    MaxSigned,
    And,
    Or,
    Xor,
}

/// What a thread does to memory.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Access {
    /// A plain load.
    Read,
    /// A plain store.
    Write,
    /// An atomic load, store or change.
    Atomic,
}

/// This thread's place in its warp.
#[inline(always)]
pub fn lane() -> u32 {
    thread() % LANES
}

/// This warp's place in its block.
#[inline(always)]
pub fn warp() -> u32 {
    thread() / LANES
}

/// Warps in this block.
#[inline(always)]
pub fn warps() -> u32 {
    threads() / LANES
}

/// This thread's place in the grid.
#[inline(always)]
pub fn grid_thread() -> usize {
    block() as usize * threads() as usize + thread() as usize
}

/// A loop count that LLVM cannot see, so that the loop is not unrolled in the PTX. The driver's compiler can see it, and
/// unrolls where that pays. This keeps the shipped kernels small.
#[inline(always)]
pub fn rolled(count: u32) -> u32 {
    freeze(Word::new(count))
}

/// True, which LLVM can neither see nor ask any earlier. The driver's compiler can see it.
#[inline(always)]
pub fn surely() -> bool {
    freeze(pin(Word::new(1))) != 0
}

/// Runs rare work behind a real branch. The driver's compiler would predicate a short block, and a predicated load makes
/// the warp wait for any other load to its register, even when it is not taken. It does not predicate a loop.
#[inline(always)]
pub fn aside(mut work: impl FnMut()) {
    loop {
        work();
        if !never() {
            break;
        }
    }
}

/// The `value` of another lane.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub fn shuffle<T: Copy>(value: T, from: Lane) -> T {
    guard_warp();
    // SAFETY: the guard has shown every lane to be alive, and all make the same call.
    unsafe { bare_shuffle(value, from) }
}

/// [`shuffle`] with no guard.
///
/// # Safety
/// Any bits are a valid `T`, or the other lane makes the same call.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn bare_shuffle<T: Copy>(value: T, from: Lane) -> T {
    let mut registers = Registers::new();
    // SAFETY: `Registers` always has room for one item, rounded up to words, and every word comes from the same lane.
    unsafe {
        registers.set(0, value);
        for word in 0..size_of::<T>().div_ceil(4) {
            let word = registers.words().add(word);
            *word = shuffle_word(*word, from);
        }
        registers.get(0)
    }
}

/// An atomic load that orders nothing.
///
/// # Safety
/// As for [`atomic`].
#[inline(always)]
pub unsafe fn load_relaxed(from: *const u64) -> u64 {
    // SAFETY: the caller keeps that module's conditions.
    unsafe { atomic::wide::load(Address::Global(from.cast_mut()), false) }
}

/// An atomic store that orders nothing.
///
/// # Safety
/// As for [`atomic`].
#[inline(always)]
pub unsafe fn store_relaxed(to: *mut u64, value: u64) {
    // SAFETY: the caller keeps that module's conditions.
    unsafe { atomic::wide::store(Address::Global(to), value, false) }
}

/// [`load_relaxed`] of 32 bits.
///
/// # Safety
/// As for [`atomic`].
#[inline(always)]
pub unsafe fn load_relaxed_u32(from: *const u32) -> u32 {
    // SAFETY: the caller keeps that module's conditions.
    unsafe { atomic::narrow::load(Address::Global(from.cast_mut()), false) }
}

/// [`store_relaxed`] of 32 bits.
///
/// # Safety
/// As for [`atomic`].
#[inline(always)]
pub unsafe fn store_relaxed_u32(to: *mut u32, value: u32) {
    // SAFETY: the caller keeps that module's conditions.
    unsafe { atomic::narrow::store(Address::Global(to), value, false) }
}

/// Adds to global memory, and gives the old value.
///
/// # Safety
/// As for [`atomic`].
#[inline(always)]
pub unsafe fn fetch_add(to: *mut u64, value: u64) -> u64 {
    // SAFETY: the caller keeps that module's conditions.
    unsafe { atomic::wide::change(Address::Global(to), Change::Add, value) }
}

/// An atomic load of 8 bytes if `is_wide`, and else of 4.
///
/// # Safety
/// As for [`atomic`].
#[inline(always)]
pub unsafe fn atomic_load(from: Address<u8>, is_wide: bool, acquires: bool) -> u64 {
    // SAFETY: the caller keeps that module's conditions.
    unsafe {
        if is_wide {
            atomic::wide::load(from.at(0), acquires)
        } else {
            atomic::narrow::load(from.at(0), acquires).into()
        }
    }
}

/// Writes `new` to such a word if it is `current`, and gives what it was.
///
/// # Safety
/// As for [`atomic`].
#[inline(always)]
pub unsafe fn compare_and_swap(to: Address<u8>, is_wide: bool, [current, new]: [u64; 2], acquires: bool) -> u64 {
    // SAFETY: the caller keeps that module's conditions.
    unsafe {
        match is_wide {
            true => atomic::wide::compare_and_swap(to.at(0), current, new, acquires),
            false => atomic::narrow::compare_and_swap(to.at(0), current as u32, new as u32, acquires).into(),
        }
    }
}
