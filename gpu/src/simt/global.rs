//! Loads and stores by index on the outputs in global memory, which all threads have at once.

use core::panic::Location;

use crate::element::Element;
use crate::fault;
use crate::fingerprint::may_tear;
use crate::machine::{self, Access, Address};
use crate::matrix::MatrixMut;
use crate::slice::SliceMut;

/// Fails for a type that a race could make invalid. Each safe store has this in a constant of its own, since the compiler then names
/// that store and the type.
pub const fn refuse_tearing<T: Element>() {
    assert!(
        !may_tear::<T>(),
        "this type has an `Option` or an enum with data, which a race could make invalid: store it with `store_unchecked` or \
         `store_tile_unchecked`"
    );
}

/// Reads a `V` that is made of `T`s.
///
/// # Safety
/// The items are in an output.
#[inline(always)]
#[track_caller]
pub unsafe fn read<V: Copy, T: Element>(from: *const T) -> V {
    machine::watch(Address::Global(from.cast_mut()), size_of::<V>() / size_of::<T>().max(1), Access::Read);
    // SAFETY: every access to an output may race, and a store that does has a type that cannot tear.
    unsafe { machine::load_racy::<V, T>(from.cast()) }
}

/// Writes a `V` that is made of `T`s.
///
/// # Safety
/// The items are in an output. Their type cannot tear, or nothing races with this.
#[inline(always)]
#[track_caller]
pub unsafe fn write<V: Copy, T: Element>(to: *mut T, value: V) {
    machine::watch(Address::Global(to), size_of::<V>() / size_of::<T>().max(1), Access::Write);
    // SAFETY: the caller keeps the same conditions.
    unsafe { machine::store_racy::<V, T>(to.cast(), value) }
}

/// Access by index, for block kernels and closures.
impl<T: Element> SliceMut<'_, T> {
    /// The address of the items, which faults in the run of a pipeline's body that only plans.
    #[inline(always)]
    #[track_caller]
    pub(super) fn writable_ptr(&self) -> *mut T {
        // SAFETY: only the address is taken.
        unsafe { self.alias() }.readable_ptr().cast_mut()
    }

    /// The item at `index`. An index out of range makes the call an error.
    #[inline(always)]
    #[track_caller]
    pub fn load(&self, index: usize) -> T {
        fault::check_index(index, self.len(), Location::caller());
        // SAFETY: just checked.
        unsafe { self.load_unchecked(index) }
    }

    /// Sets the item at `index`. An index out of range makes the call an error.
    ///
    /// Another thread must not use that item in the same launch, unless a barrier stands between the two. The emulator reports such a
    /// race. Elsewhere it gives an item whose fields may come from different stores, so this does not compile for a type in which that
    /// could be invalid: one with an `Option` or an enum that carries data.
    #[inline(always)]
    #[track_caller]
    pub fn store(&self, index: usize, value: T) {
        const { refuse_tearing::<T>() };
        fault::check_index(index, self.len(), Location::caller());
        // SAFETY: both conditions have just been checked.
        unsafe { self.store_unchecked(index, value) }
    }

    /// [`Self::load`] with no check, but on the emulator.
    ///
    /// # Safety
    /// The index is below the length.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn load_unchecked(&self, index: usize) -> T {
        machine::expect_inside(index, self.len());
        // SAFETY: the caller keeps inside the slice.
        unsafe { read(self.writable_ptr().add(index)) }
    }

    /// [`Self::store`] for any element, with no check, but on the emulator.
    ///
    /// # Safety
    /// The index is below the length. If `store` would not compile, no other access races with this one.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn store_unchecked(&self, index: usize, value: T) {
        machine::expect_inside(index, self.len());
        // SAFETY: the caller keeps inside the slice, and rules out tearing.
        unsafe { write(self.writable_ptr().add(index), value) }
    }
}

/// Access by row and column, for block kernels and closures. A row or a column out of range makes the call an error.
impl<'a, T: Element> MatrixMut<'a, T> {
    /// One row, which has the rest of [`SliceMut`]'s methods by index.
    #[inline(always)]
    #[track_caller]
    pub fn row(&self, row: usize) -> impl core::ops::Deref<Target = SliceMut<'a, T>> {
        /// Keeps the row from being moved into a step, which would take it for the only way to its items.
        struct Lent<T>(T);

        impl<T> core::ops::Deref for Lent<T> {
            type Target = T;

            #[inline(always)]
            fn deref(&self) -> &T {
                &self.0
            }
        }

        // SAFETY: the result borrows the matrix, and through a shared reference every access may race.
        Lent(unsafe { SliceMut::from_slice(self.matrix.row(row)) })
    }

    /// As [`SliceMut::load`].
    #[inline(always)]
    #[track_caller]
    pub fn load(&self, row: usize, column: usize) -> T {
        self.matrix.check(row, column);
        // SAFETY: the column has just been checked.
        unsafe { self.row(row).load_unchecked(column) }
    }

    /// As [`SliceMut::store`].
    #[inline(always)]
    #[track_caller]
    pub fn store(&self, row: usize, column: usize, value: T) {
        const { refuse_tearing::<T>() };
        self.matrix.check(row, column);
        // SAFETY: both conditions have just been checked.
        unsafe { self.row(row).store_unchecked(column, value) }
    }
}
