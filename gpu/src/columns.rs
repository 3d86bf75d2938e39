//! The arrays that a program's results go to, with their item types.

use core::alloc::Layout;
use core::marker::PhantomData;

use crate::element::Element;
use crate::fingerprint::Fingerprint;
use crate::seal::Sealed;
use crate::sink::Sink;
use crate::slice::SliceMut;

/// The most arrays that a program can fill.
pub const MAX_COLUMNS: usize = 8;

/// A tuple of one to eight elements: one row of as many arrays.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be split into columns",
    note = "the items must be tuples of two to eight elements"
)]
pub trait Columns: Element + Sealed {
    /// The size and alignment of each array's items.
    const ITEMS: &'static [Layout];

    /// The fingerprint of the arrays, which unlike the tuple's does not depend on how the compiler orders its fields.
    const APART: Fingerprint;

    /// The arrays as a sink for `len` rows.
    ///
    /// # Safety
    /// Each array has room for so many, and only the sink's users touch those that it is given.
    unsafe fn sink(starts: Starts<Self>, len: usize) -> impl Sink<Item = Self>;
}

/// Where each array of a `C` starts.
#[repr(C)]
pub struct Starts<C> {
    arrays: [*mut u8; MAX_COLUMNS],
    types: PhantomData<C>,
}

impl<C> Clone for Starts<C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C> Copy for Starts<C> {}

// SAFETY: these are only addresses, and whoever writes through them says why that is safe.
unsafe impl<C> Sync for Starts<C> {}

impl<C> Starts<C> {
    /// No arrays, for a launch that only counts.
    pub const NULL: Self = Self::new([core::ptr::null_mut(); MAX_COLUMNS]);

    /// The addresses after the last column's are not used.
    #[inline(always)]
    pub const fn new(arrays: [*mut u8; MAX_COLUMNS]) -> Self {
        Self { arrays, types: PhantomData }
    }

    /// The same addresses, for other types.
    #[inline(always)]
    pub fn cast<D>(self) -> Starts<D> {
        Starts::new(self.arrays)
    }
}

impl<C: Columns> Starts<C> {
    /// The bytes of one row.
    pub const ROW_BYTES: usize = {
        let (mut column, mut bytes) = (0, 0);
        while column < C::ITEMS.len() {
            (column, bytes) = (column + 1, bytes + C::ITEMS[column].size());
        }
        bytes
    };

    /// The bytes that [`Self::carve`] may skip to align the arrays.
    pub const PADDING: usize = C::ITEMS.len() * align_of::<C>();

    /// Lays arrays of `len` items one after the other, in `len * ROW_BYTES + PADDING` bytes from `start`.
    #[inline(always)]
    pub fn carve(mut start: *mut u8, len: usize) -> Self {
        let mut starts = Self::NULL;
        for (array, item) in starts.arrays.iter_mut().zip(C::ITEMS) {
            *array = start.wrapping_add(start.addr().wrapping_neg() & (item.align() - 1));
            start = array.wrapping_add(len * item.size());
        }
        starts
    }

    /// The arrays without their first `count` items.
    #[inline(always)]
    pub fn skip(mut self, count: isize) -> Self {
        for (array, item) in self.arrays.iter_mut().zip(C::ITEMS) {
            *array = array.wrapping_offset(count.wrapping_mul(item.size() as isize));
        }
        self
    }

    /// The address and the item size of each array.
    #[inline(always)]
    pub fn arrays(self) -> impl Iterator<Item = (*mut u8, usize)> {
        self.arrays.into_iter().zip(C::ITEMS.iter().map(Layout::size))
    }

    /// The address of the first array.
    #[inline(always)]
    pub fn first(self) -> *mut u8 {
        self.arrays[0]
    }

    /// Writes one row.
    ///
    /// # Safety
    /// The arrays have this index, and no other thread uses it.
    #[inline(always)]
    pub unsafe fn put(self, index: usize, row: C) {
        // SAFETY: the sink is given this one position, which the caller vouches for.
        unsafe { C::sink(self, usize::MAX).put(index, row) }
    }
}

impl<T> Starts<(T,)> {
    /// One array.
    #[inline(always)]
    pub fn of(start: *mut T) -> Self {
        Self::new([start.cast(); MAX_COLUMNS])
    }

    /// The one array.
    #[inline(always)]
    pub fn only(self) -> *mut T {
        self.arrays[0].cast()
    }
}

impl<A, B> Starts<(A, B)> {
    /// The two arrays.
    #[inline(always)]
    pub fn split(self) -> (Starts<(A,)>, Starts<(B,)>) {
        (Starts::new(self.arrays), Starts::new([self.arrays[1]; MAX_COLUMNS]))
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),+))*) => {$(
        impl<$($type: Element),+> Columns for ($($type,)+) {
            const ITEMS: &'static [Layout] = &[$(Layout::new::<$type>()),+];
            const APART: Fingerprint = Fingerprint::of::<()>()$(.and($type::LAYOUT))+;

            #[inline(always)]
            unsafe fn sink(starts: Starts<Self>, len: usize) -> impl Sink<Item = Self> {
                // SAFETY: the caller gives arrays of these types with that much room.
                unsafe { ($(SliceMut::<$type>::from_raw_parts(starts.arrays[$index].cast(), len),)+) }
            }
        }
    )*};
}

crate::with_tuples!(tuples);

/// How items of type `T` are laid out in a result.
pub trait Split<T> {
    /// The item type of each array.
    type Columns: Columns;

    /// What each array gets of an item.
    fn row(item: T) -> Self::Columns;
}

/// One array of the items.
pub struct Zipped;

/// An array for each field of a tuple.
pub struct Unzipped;

impl<T: Element> Split<T> for Zipped {
    type Columns = (T,);

    #[inline(always)]
    fn row(item: T) -> (T,) {
        (item,)
    }
}

impl<T: Columns> Split<T> for Unzipped {
    type Columns = T;

    #[inline(always)]
    fn row(item: T) -> T {
        item
    }
}

/// Stands for the parameters of `Collections` that are left out.
pub enum Absent {}

/// Eight types, of which the last ones may be [`Absent`].
pub trait Present {
    /// The others.
    type Items;
}

macro_rules! present {
    ($([$($type:ident)*] [$($absent:ident)*])*) => {$(
        impl<A, B, $($type: Element),*> Present for (A, B, $($type,)* $($absent,)*) {
            type Items = (A, B, $($type),*);
        }
    )*};
}

present! {
    [] [Absent Absent Absent Absent Absent Absent]
    [C] [Absent Absent Absent Absent Absent]
    [C D] [Absent Absent Absent Absent]
    [C D E] [Absent Absent Absent]
    [C D E F] [Absent Absent]
    [C D E F G] [Absent]
    [C D E F G H] []
}
