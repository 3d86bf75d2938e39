//! Memory that closures and block kernels change from many threads at once.

use core::fmt;
use core::marker::PhantomData;
use core::panic::Location;

use crate::argument::{Argument, Borrowed, Elided};
use crate::fault;
use crate::fingerprint::Fingerprint;
use crate::machine::atomic::{narrow, wide};
use crate::machine::{Address, Change};
use crate::number::{Integer, Number, Primitive};
use crate::seal::Sealed;
use crate::slice::Slice;

/// A [`Number`] of 32 or 64 bits, which [`Atomics`] can hold. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "there are no atomics of `{Self}`",
    note = "`Atomics` holds integers and floats of 32 or 64 bits; `reduce_bins` combines values of any type"
)]
pub trait Atomic: Number {}

impl Atomic for u32 {}
impl Atomic for u64 {}
impl Atomic for usize {}
impl Atomic for i32 {}
impl Atomic for i64 {}
impl Atomic for isize {}
impl Atomic for f32 {}
impl Atomic for f64 {}

/// Numbers that a pipeline's closures can read and change, at any index. The caller passes a `&mut DeviceSlice<T>`.
///
/// The methods are those of `std`'s atomics with `Ordering::Relaxed`: each is indivisible, and says nothing of the order of
/// accesses to other items. Those that change an item return what it was. An index out of range makes the call an error,
/// and the changes of other threads may or may not have been made by then.
///
/// A closure must not wait for another item's closure, which may not start until it has ended.
///
/// In a block kernel, [`SharedSlice::atomics`](crate::simt::SharedSlice::atomics) gives the same methods on shared memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Atomics<'a, T, M = Slice<'a, T>> {
    items: M,
    borrow: PhantomData<&'a core::cell::Cell<T>>,
}

// SAFETY: every access is atomic.
unsafe impl<T: Sync, M: Sync> Sync for Atomics<'_, T, M> {}

/// The items behind [`Atomics`].
#[doc(hidden)]
pub trait Memory: Sealed {
    fn items(&self) -> usize;

    /// The address of an item that is there.
    #[track_caller]
    fn address<Word>(&self, index: usize) -> Address<Word>;
}

impl<T: Atomic> Memory for Slice<'_, T> {
    #[inline(always)]
    fn items(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn address<Word>(&self, index: usize) -> Address<Word> {
        Address::Global(self.readable_ptr().wrapping_add(index).cast_mut().cast())
    }
}

impl<T: Atomic, M: Memory> fmt::Debug for Atomics<'_, T, M> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Atomics").field("len", &self.len()).finish_non_exhaustive()
    }
}

#[inline(always)]
fn bits<T: Number>(number: T) -> u64 {
    u64::convert(number.to_raw())
}

#[inline(always)]
fn number<T: Number>(bits: impl Number) -> T {
    T::from_raw(T::Bits::convert(bits))
}

impl<'a, T: Atomic> Atomics<'a, T> {
    /// # Safety
    /// `len` items at `start` are for this value and its copies alone for `'a`, on the device that runs the pipeline.
    #[doc(hidden)]
    pub unsafe fn from_raw_parts(start: *mut T, len: usize) -> Self {
        // SAFETY: the slice only carries the address, and is never read.
        unsafe { Self::new(Slice::from_raw_parts(start, len)) }
    }
}

impl<T: Atomic, M: Memory> Atomics<'_, T, M> {
    /// # Safety
    /// The items are `T`s, and every other access to them may race.
    #[inline(always)]
    pub(crate) unsafe fn new(items: M) -> Self {
        Self { items, borrow: PhantomData }
    }

    /// The number of items.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.items.items()
    }

    /// Whether there are no items.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The address of an item, which is valid for atomic accesses.
    #[inline(always)]
    #[track_caller]
    fn address<Word>(&self, index: usize) -> Address<Word> {
        fault::check_index(index, self.len(), Location::caller());
        self.items.address(index)
    }

    #[inline(always)]
    #[track_caller]
    fn change(&self, index: usize, change: Change, operand: T) -> T {
        // SAFETY: the address is checked, and the word has the item's size.
        unsafe {
            match size_of::<T>() {
                4 => number(narrow::change(self.address(index), change, bits(operand) as u32)),
                _ => number(wide::change(self.address(index), change, bits(operand))),
            }
        }
    }

    /// The item at `index`.
    #[inline(always)]
    #[track_caller]
    pub fn load(&self, index: usize) -> T {
        // SAFETY: as in `change`.
        unsafe {
            match size_of::<T>() {
                4 => number(narrow::load(self.address(index), false)),
                _ => number(wide::load(self.address(index), false)),
            }
        }
    }

    /// Sets the item.
    #[inline(always)]
    #[track_caller]
    pub fn store(&self, index: usize, value: T) {
        // SAFETY: as in `change`.
        unsafe {
            match size_of::<T>() {
                4 => narrow::store(self.address(index), bits(value) as u32, false),
                _ => wide::store(self.address(index), bits(value), false),
            }
        }
    }

    /// Sets the item, and returns what it was.
    #[inline(always)]
    #[track_caller]
    pub fn swap(&self, index: usize, value: T) -> T {
        self.change(index, Change::Swap, value)
    }

    /// Sets the item to `new` if it has the bits of `current`. Returns what it was, as `Ok` if it was set.
    #[inline(always)]
    #[track_caller]
    pub fn compare_exchange(&self, index: usize, current: T, new: T) -> Result<T, T> {
        // SAFETY: as in `change`.
        let old: T = unsafe {
            match size_of::<T>() {
                4 => {
                    number(narrow::compare_and_swap(self.address(index), bits(current) as u32, bits(new) as u32, false))
                }
                _ => number(wide::compare_and_swap(self.address(index), bits(current), bits(new), false)),
            }
        };
        if bits(old) == bits(current) { Ok(old) } else { Err(old) }
    }

    /// Replaces the item with what the function makes of it. The function runs again whenever another thread came first.
    #[inline(always)]
    #[track_caller]
    pub fn update(&self, index: usize, function: impl Fn(T) -> T) -> T {
        let mut old = self.load(index);
        loop {
            let new = function(old);
            if bits(new) == bits(old) {
                return old;
            }
            match self.compare_exchange(index, old, new) {
                Ok(_) => return old,
                Err(changed) => old = changed,
            }
        }
    }

    /// Adds to the item. Integers wrap. A float sum depends on the order in which threads come, and on a GPU an `f32` sum
    /// takes subnormal numbers for zero.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_add(&self, index: usize, value: T) -> T {
        self.change(index, if T::IS_FLOAT { Change::AddFloat } else { Change::Add }, value)
    }

    /// Subtracts from the item, as [`Self::fetch_add`] adds.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_sub(&self, index: usize, value: T) -> T {
        let sign = 1 << (8 * size_of::<T>() - 1);
        self.fetch_add(index, if T::IS_FLOAT { number(bits(value) ^ sign) } else { T::ZERO.minus(value) })
    }

    /// Lowers the item to at most `value`. Floats compare as for [`op::Min`](crate::op::Min).
    #[inline(always)]
    #[track_caller]
    pub fn fetch_min(&self, index: usize, value: T) -> T {
        match T::IS_FLOAT {
            true => self.update(index, |old| old.least(value)),
            false => self.change(index, if T::IS_SIGNED { Change::MinSigned } else { Change::Min }, value),
        }
    }

    /// Raises the item to at least `value`. Floats compare as for [`op::Max`](crate::op::Max).
    #[inline(always)]
    #[track_caller]
    pub fn fetch_max(&self, index: usize, value: T) -> T {
        match T::IS_FLOAT {
            true => self.update(index, |old| old.greatest(value)),
            false => self.change(index, if T::IS_SIGNED { Change::MaxSigned } else { Change::Max }, value),
        }
    }
}

impl<T: Atomic + Integer, M: Memory> Atomics<'_, T, M> {
    /// Keeps the item's bits that are also set in `value`.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_and(&self, index: usize, value: T) -> T {
        self.change(index, Change::And, value)
    }

    /// Sets the item's bits that are set in `value`.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_or(&self, index: usize, value: T) -> T {
        self.change(index, Change::Or, value)
    }

    /// Flips the item's bits that are set in `value`.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_xor(&self, index: usize, value: T) -> T {
        self.change(index, Change::Xor, value)
    }
}

// SAFETY: the address is a device address, nothing is owned, and every access asks whether the slice is blind.
unsafe impl<T: Atomic> Argument for Atomics<'_, T> {
    type Kind = Borrowed;
    const LAYOUT: Fingerprint = Slice::<T>::LAYOUT;

    #[inline(always)]
    fn blind(&mut self) {
        self.items.blind();
    }
}

impl<'a, T: Atomic> Elided<'a> for fn(Atomics<'_, T>) {
    type Full = Atomics<'a, T>;
}
