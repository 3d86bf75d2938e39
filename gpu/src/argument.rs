//! What a pipeline's parameters can be. The host's half, which makes them from the caller's values, is `call::lend`.

use crate::element::Element;
use crate::fingerprint::Fingerprint;

/// What a pipeline's parameter can be: an [`Element`], a type that borrows device memory, or a struct of those.
///
/// [Derive it](macro@devvec_macros::Argument) for a struct of slices.
///
/// # Safety
/// The value means the same on the GPU, has nothing to drop, and cannot touch device memory once it is blind. Use the
/// derive.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument of a pipeline",
    note = "a type of your own needs `#[derive(Element)]`, or if it holds slices `#[derive(Argument)]` and a `<'_>` here",
    note = "pointers and references mean nothing on the GPU: take a `Slice`"
)]
pub unsafe trait Argument {
    /// [`ByValue`] or [`Borrowed`]. The host's half has it as a parameter, which keeps its impls apart.
    #[doc(hidden)]
    type Kind;

    /// The fingerprint of the layout.
    #[doc(hidden)]
    const LAYOUT: Fingerprint;

    /// Whether it refers to device memory, so that it tells a launcher which device to run on.
    #[doc(hidden)]
    const BORROWS: bool = true;

    /// Makes device memory unreadable, for the run of the body that only plans.
    #[doc(hidden)]
    #[inline(always)]
    fn blind(&mut self) {}

    /// Gives each slice whose length is on the device the length that this count makes. It comes before [`Self::blind`].
    #[doc(hidden)]
    #[inline(always)]
    fn set_count(&mut self, _: usize) {}

    /// The sizes of one item of each of its inputs, together.
    #[doc(hidden)]
    const INPUT_BYTES: usize = 0;

    /// Passes the address of each input, which is memory that no thread writes while the kernel runs, through a function.
    ///
    /// # Safety
    /// The function returns the address that it is given.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn map_inputs(&mut self, _: &mut impl FnMut(*const u8) -> *const u8) {}

    /// Whether every matrix in it has so many rows and columns.
    #[doc(hidden)]
    #[inline(always)]
    fn has_shape(&self, _: [usize; 2]) -> bool {
        true
    }
}

/// The kind of an element, which the caller passes as it is.
pub struct ByValue;

/// The kind of an argument that the caller passes in a host form.
pub struct Borrowed;

// SAFETY: that is what an element is.
unsafe impl<T: Element> Argument for T {
    type Kind = ByValue;
    const LAYOUT: Fingerprint = T::LAYOUT;
    const BORROWS: bool = false;
}

/// Makes the compiler point at a parameter that is no element, where it would otherwise name the whole list.
pub const fn is_element<T: Element>() {}

/// A list of arguments.
#[repr(C)]
pub struct Cons<A, Rest>(pub A, pub Rest);

// SAFETY: holds nothing but arguments, at offsets that follow from their layouts.
unsafe impl<A: Argument, Rest: Argument> Argument for Cons<A, Rest> {
    type Kind = Borrowed;
    const LAYOUT: Fingerprint = Fingerprint::of::<Self>().and(A::LAYOUT).and(Rest::LAYOUT);
    const BORROWS: bool = A::BORROWS || Rest::BORROWS;
    const INPUT_BYTES: usize = A::INPUT_BYTES + Rest::INPUT_BYTES;

    #[inline(always)]
    fn blind(&mut self) {
        self.0.blind();
        self.1.blind();
    }

    #[inline(always)]
    fn set_count(&mut self, count: usize) {
        self.0.set_count(count);
        self.1.set_count(count);
    }

    #[inline(always)]
    unsafe fn map_inputs(&mut self, same: &mut impl FnMut(*const u8) -> *const u8) {
        // SAFETY: the function is the caller's.
        unsafe {
            self.0.map_inputs(same);
            self.1.map_inputs(same);
        }
    }

    #[inline(always)]
    fn has_shape(&self, shape: [usize; 2]) -> bool {
        self.0.has_shape(shape) & self.1.has_shape(shape)
    }
}

/// An argument of a built-in that the host has put together itself, because it has no one public form.
#[repr(transparent)]
pub struct Ready<A>(pub A);

// SAFETY: it is the argument that it holds.
unsafe impl<A: Argument> Argument for Ready<A> {
    type Kind = Borrowed;
    const LAYOUT: Fingerprint = A::LAYOUT;

    #[inline(always)]
    fn blind(&mut self) {
        self.0.blind();
    }
}

/// Puts back the lifetime that a parameter's type may have left out.
///
/// A macro cannot tell whether `Matrix<f32>` is devvec's view or an element of the user's with the same name. The type
/// `fn(Matrix<f32>)` is valid for both, and the compiler picks the impl that fits.
#[diagnostic::on_unimplemented(
    message = "this parameter's type cannot be an argument of a pipeline",
    label = "not an `Element`, nor a view of items that it can hold",
    note = "a type of your own needs `#[derive(Element)]`, or if it holds slices `#[derive(Argument)]` and a `<'_>` here",
    note = "`Atomics` holds integers and floats of 32 or 64 bits; `reduce_bins` combines values of any type"
)]
pub trait Elided<'a> {
    /// The parameter's type in full.
    type Full: Argument;
}

impl<T: Element> Elided<'_> for fn(T) {
    type Full = T;
}
