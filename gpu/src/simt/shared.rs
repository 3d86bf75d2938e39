//! Shared memory with types and lengths.

use core::marker::PhantomData;
use core::panic::Location;
use core::{fmt, ops};

use super::global::refuse_tearing;
use crate::atomics::{Atomic, Atomics, Memory};
use crate::element::Element;
use crate::fault::Cause;
use crate::machine::{self, Access, Address, Shared};
use crate::seal::Sealed;

/// Faults with this cause unless `index` is below `len`.
///
/// LLVM sinks arithmetic past a branch whose other arm never comes back, and the operands of a whole tile would then wait in registers.
/// So this one seems to go on after a fault.
#[inline(always)]
#[track_caller]
fn check_below(index: usize, len: usize, cause: Cause) {
    if index >= len && machine::surely() {
        machine::raise(cause, index as u64, len as u64, Location::caller());
    }
}

/// Items in the block's shared memory. As a kernel's parameter it is sized at launch: the caller passes the length.
///
/// Every block has its own, and each item starts as all zero bytes. A type for which those are invalid does not compile.
///
/// Two threads must not use one item with no [barrier](super::Group::barrier) between them, unless both load it or both use
/// [atomics](Self::atomics). The emulator reports such a race. An index out of range makes the call an error.
pub struct SharedSlice<'a, T> {
    items: Shared<T>,
    len: u32,
    block: PhantomData<&'a core::cell::Cell<()>>,
}

/// `N` items in the block's shared memory, with the methods of [`SharedSlice`]. The caller of a kernel passes nothing for it.
pub struct SharedArray<'a, T, const N: usize>(SharedSlice<'a, T>);

/// A row-major matrix in the block's shared memory, as [`SharedSlice`] describes that. The caller of a kernel passes nothing for it.
///
/// A column is free of bank conflicts if the number of columns is odd.
pub struct SharedMatrix<'a, T, const ROWS: usize, const COLUMNS: usize>(SharedSlice<'a, T>);

// SAFETY: it is only a place in the running block's memory, where every access may race.
unsafe impl<T: Sync> Sync for SharedSlice<'_, T> {}

macro_rules! handles {
    ($($name:ident<$($size:ident),*>),*) => {$(
        impl<T, $(const $size: usize),*> Clone for $name<'_, T, $($size),*> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T, $(const $size: usize),*> Copy for $name<'_, T, $($size),*> {}

        impl<T, $(const $size: usize),*> fmt::Debug for $name<'_, T, $($size),*> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

handles!(SharedSlice<>, SharedArray<N>, SharedMatrix<ROWS, COLUMNS>);

impl<'a, T: Element> SharedSlice<'a, T> {
    /// # Safety
    /// The launch has so many items at this offset, a multiple of 16, for `'a`. They are valid before any is loaded, and nothing else
    /// uses their bytes meanwhile.
    #[inline(always)]
    pub(crate) unsafe fn at(offset: u32, len: u32) -> Self {
        Self { items: Shared::at(offset), len, block: PhantomData }
    }

    /// The number of items.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether there are no items.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The item at `index`.
    #[inline(always)]
    #[track_caller]
    pub fn load(&self, index: usize) -> T {
        check_below(index, self.len(), Cause::Index);
        // SAFETY: just checked.
        unsafe { self.load_unchecked(index) }
    }

    /// Sets the item at `index`. Like [`SliceMut::store`](crate::slice::SliceMut::store), this does not compile for a type that a race
    /// could make invalid.
    #[inline(always)]
    #[track_caller]
    pub fn store(&self, index: usize, value: T) {
        const { refuse_tearing::<T>() };
        check_below(index, self.len(), Cause::Index);
        // SAFETY: both conditions have just been checked.
        unsafe { self.store_unchecked(index, value) }
    }

    #[inline(always)]
    #[track_caller]
    fn watched(&self, index: usize, access: Access) -> Shared<T> {
        machine::expect_inside(index, self.len());
        machine::watch(Address::<T>::Shared(self.items.address(index as u32)), 1, access);
        self.items.skip(index as u32)
    }

    /// [`Self::load`] with no check, but on the emulator.
    ///
    /// # Safety
    /// The index is below the length.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn load_unchecked(&self, index: usize) -> T {
        // SAFETY: the caller keeps inside the slice, and a store that races has a type that cannot tear.
        unsafe { self.watched(index, Access::Read).read(0) }
    }

    /// [`Self::store`] for any element, with no check, but on the emulator.
    ///
    /// # Safety
    /// The index is below the length. If `store` would not compile, no other access races with this one.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn store_unchecked(&self, index: usize, value: T) {
        // SAFETY: the caller keeps inside the slice, and rules out tearing.
        unsafe { self.watched(index, Access::Write).write(0, value) }
    }

    /// The same items, to change atomically.
    #[inline(always)]
    pub fn atomics(&self) -> Atomics<'a, T, Self>
    where
        T: Atomic,
    {
        // SAFETY: every access to shared memory may race.
        unsafe { Atomics::new(*self) }
    }
}

impl<T> Sealed for SharedSlice<'_, T> {}

impl<T: Atomic> Memory for SharedSlice<'_, T> {
    #[inline(always)]
    fn items(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn address<Word>(&self, index: usize) -> Address<Word> {
        machine::give_way();
        Address::Shared(self.watched(index, Access::Atomic).address(0))
    }
}

impl<T: Element, const N: usize> SharedArray<'_, T, N> {
    /// # Safety
    /// As for [`SharedSlice::at`].
    #[inline(always)]
    pub(crate) unsafe fn at(offset: u32) -> Self {
        // SAFETY: the two functions have the same conditions.
        Self(unsafe { SharedSlice::at(offset, N as u32) })
    }
}

impl<'a, T, const N: usize> ops::Deref for SharedArray<'a, T, N> {
    type Target = SharedSlice<'a, T>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'a, T: Element, const ROWS: usize, const COLUMNS: usize> SharedMatrix<'a, T, ROWS, COLUMNS> {
    /// # Safety
    /// As for [`SharedSlice::at`].
    #[inline(always)]
    pub(crate) unsafe fn at(offset: u32) -> Self {
        // SAFETY: the two functions have the same conditions.
        Self(unsafe { SharedSlice::at(offset, (ROWS * COLUMNS) as u32) })
    }

    /// One row, which has the rest of [`SharedSlice`]'s methods.
    #[inline(always)]
    #[track_caller]
    pub fn row(&self, row: usize) -> SharedSlice<'a, T> {
        check_below(row, ROWS, Cause::Row);
        SharedSlice { items: self.0.items.skip((row * COLUMNS) as u32), len: COLUMNS as u32, ..self.0 }
    }

    /// The item at this row and column.
    #[inline(always)]
    #[track_caller]
    pub fn load(&self, row: usize, column: usize) -> T {
        check_below(column, COLUMNS, Cause::Column);
        self.row(row).load(column)
    }

    /// Sets the item at this row and column, as [`SharedSlice::store`] does.
    #[inline(always)]
    #[track_caller]
    pub fn store(&self, row: usize, column: usize, value: T) {
        const { refuse_tearing::<T>() };
        check_below(column, COLUMNS, Cause::Column);
        // SAFETY: both conditions have just been checked.
        unsafe { self.row(row).store_unchecked(column, value) }
    }
}
