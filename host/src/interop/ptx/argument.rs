//! The arguments of a kernel that devvec's macros have not seen.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use crate::backend::batch::Piece;
use crate::slice::Span;
use crate::{Device, DeviceSlice, Error, Result};

/// One argument of a [`Kernel`](super::Kernel). It borrows its items, and the launch checks that they are on the kernel's device.
pub struct Arg<'a> {
    kind: Kind,
    borrow: PhantomData<&'a ()>,
}

enum Kind {
    /// Its bytes, and its alignment.
    Value(Vec<MaybeUninit<u8>>, usize),
    /// The length of these is still in items of their own type.
    Slice(Span<()>),
    Pointer(Span<()>),
    Reference(Span<()>),
}

impl<'a> Arg<'a> {
    fn borrowing<T>(items: &DeviceSlice<T>, kind: fn(Span<()>) -> Kind) -> Self {
        let Span { device, start, len, length, taint } = items.span.same();
        Self { kind: kind(Span { device, start: start.cast(), len, length, taint }), borrow: PhantomData }
    }

    /// A number, or anything else that the kernel takes by value.
    pub fn value<T: Copy>(value: T) -> Self {
        // SAFETY: any byte of a value, padding too, is a `MaybeUninit<u8>`.
        let bytes = unsafe { std::slice::from_raw_parts((&raw const value).cast(), size_of::<T>()) };
        Self { kind: Kind::Value(bytes.to_vec(), align_of::<T>()), borrow: PhantomData }
    }

    /// A `&[T]` as Rust-CUDA passes it, in two parameters: the address, and the length as a `usize`.
    pub fn slice<T>(items: &'a DeviceSlice<T>) -> Self {
        Self::borrowing(items, Kind::Slice)
    }

    /// [`Self::slice`] of items that the kernel changes.
    pub fn slice_mut<T>(items: &'a mut DeviceSlice<T>) -> Self {
        Self::borrowing(items, Kind::Slice)
    }

    /// The address of the first item, for a `*const T` or a `const T*`.
    pub fn pointer<T>(items: &'a DeviceSlice<T>) -> Self {
        Self::borrowing(items, Kind::Pointer)
    }

    /// [`Self::pointer`] to items that the kernel changes.
    pub fn pointer_mut<T>(items: &'a mut DeviceSlice<T>) -> Self {
        Self::borrowing(items, Kind::Pointer)
    }

    /// A `&T`: [`Self::pointer`], but any length other than 1 is an error.
    pub fn one<T>(item: &'a DeviceSlice<T>) -> Self {
        Self::borrowing(item, Kind::Reference)
    }

    /// [`Self::one`] item that the kernel changes, such as an atomic.
    pub fn one_mut<T>(item: &'a mut DeviceSlice<T>) -> Self {
        Self::borrowing(item, Kind::Reference)
    }

    pub(super) fn device(&self) -> Option<&Device> {
        match &self.kind {
            Kind::Value(..) => None,
            Kind::Slice(span) | Kind::Pointer(span) | Kind::Reference(span) => Some(&span.device),
        }
    }
}

impl fmt::Debug for Arg<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Arg").field("device", &self.device()).finish_non_exhaustive()
    }
}

/// Where a parameter is among the [`Packed`] bytes.
#[derive(Clone, Copy)]
pub struct Parameter {
    /// The index of the argument that it comes from.
    pub argument: usize,
    pub offset: usize,
    pub size: usize,
}

/// Arguments as the fields of a `repr(C)` struct.
pub struct Packed {
    pub pieces: Vec<Piece>,
    pub parameters: Vec<Parameter>,
    end: usize,
}

impl Packed {
    /// Lends the arguments to a device, and lays them out after so many bytes of zeros.
    pub fn new(device: &Device, start: usize, arguments: &[Arg]) -> Result<Self> {
        let mut packed = Self {
            pieces: vec![Piece::zeroed(); start.div_ceil(size_of::<Piece>())],
            parameters: Vec::new(),
            end: start,
        };
        for (argument, Arg { kind, .. }) in arguments.iter().enumerate() {
            let span = match kind {
                Kind::Value(bytes, alignment) => {
                    packed.push(argument, bytes, *alignment);
                    continue;
                }
                Kind::Slice(span) | Kind::Pointer(span) | Kind::Reference(span) => span,
            };
            device.check_same(&span.device).and_then(|()| span.check_lendable())?;
            let mut word =
                |word: usize| packed.push(argument, &word.to_ne_bytes().map(MaybeUninit::new), align_of::<usize>());
            word(span.start.addr());
            match kind {
                Kind::Slice(_) => word(span.try_len()?),
                Kind::Reference(_) => Error::one_item("the slice for a reference", span.try_len()?)?,
                _ => {}
            }
        }
        Ok(packed)
    }

    fn push(&mut self, argument: usize, bytes: &[MaybeUninit<u8>], alignment: usize) {
        let (offset, size) = (self.end.next_multiple_of(alignment), bytes.len());
        self.end = offset + size;
        self.pieces.resize(self.end.div_ceil(size_of::<Piece>()), Piece::zeroed());
        // SAFETY: there is now room for the bytes.
        unsafe { self.pieces.as_mut_ptr().byte_add(offset).cast::<MaybeUninit<u8>>().copy_from(bytes.as_ptr(), size) };
        // No compiler gives a parameter to a value of no size.
        self.parameters.extend((size > 0).then_some(Parameter { argument, offset, size }));
    }

    /// The address of each parameter.
    pub fn addresses(&mut self) -> Vec<*mut c_void> {
        let start = self.pieces.as_mut_ptr();
        self.parameters.iter().map(|parameter| start.wrapping_byte_add(parameter.offset).cast()).collect()
    }
}
