//! Keeps other crates from implementing the traits that are called sealed, on which `unsafe` code relies.

/// The supertrait of every sealed trait. No other crate can name it, and the orphan rule keeps them from giving our
/// traits to the types that have it. That holds only for traits without type parameters, so the others are `unsafe`.
pub trait Sealed {}

impl Sealed for bool {}
impl Sealed for char {}
impl<T> Sealed for core::cmp::Reverse<T> {}
impl<T, const N: usize> Sealed for [T; N] {}

macro_rules! tuples {
    ($first:ident $($rest:ident)*) => {
        impl<$first, $($rest),*> Sealed for ($first, $($rest,)*) {}
        tuples!($($rest)*);
    };
    () => {};
}

tuples!(A B C D E F G H);
