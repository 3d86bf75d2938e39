//! Counter-based random numbers.

use core::f64::consts::TAU;
use core::ops::Range;

use crate::items::Indexed;
use crate::kernel::Element;
use crate::machine::float::double::sqrt;
use crate::machine::wide_product;
use crate::number::{Integer, Primitive};
use crate::permutation::Network;
use crate::source::from_fn;

mod bulk;

/// An endless stream of random numbers, any of which can be had without those before it.
///
/// A seed gives the same bits on every back end and in every release. The generator is Philox4x32-10, with the seed as
/// its key and the index and stream number as its counter. It is not for cryptography.
#[derive(Clone, Copy, Debug, Element)]
#[repr(C)]
pub struct Random {
    seed: u64,
    stream: u64,
}

impl Random {
    /// Stream 0 of this seed.
    #[inline(always)]
    pub const fn new(seed: u64) -> Self {
        Self { seed, stream: 0 }
    }

    /// Another, independent stream of the same seed.
    #[inline(always)]
    pub const fn stream(self, stream: u64) -> Self {
        Self { stream, ..self }
    }

    /// The 128 random bits at `index`.
    #[inline(always)]
    pub fn bits(self, index: usize) -> [u32; 4] {
        let halves = |value: u64| (value as u32, (value >> 32) as u32);
        let ((mut a, mut b), (mut c, mut d), mut key) = (halves(index as u64), halves(self.stream), halves(self.seed));
        for _ in 0..10 {
            let (first, second) = (wide_product(a, 0xd251_1f53), wide_product(c, 0xcd9e_8d57));
            (a, b, c, d) = (second.1 ^ b ^ key.0, second.0, first.1 ^ d ^ key.1, first.0);
            key = (key.0.wrapping_add(0x9e37_79b9), key.1.wrapping_add(0xbb67_ae85));
        }
        [a, b, c, d]
    }

    /// The uniform value at `index`: in `[0, 1)` for a float, over the whole type for an integer.
    #[inline(always)]
    pub fn uniform_at<T: Uniform>(self, index: usize) -> T {
        let [low, high, ..] = self.bits(index);
        T::from_random(u64::from(high) << 32 | u64::from(low))
    }

    /// The uniform integer of a range at `index`, or the start of an empty range. No value's chance is off by as much as
    /// 2^-64.
    #[inline(always)]
    pub fn integer_at<T: Integer>(self, index: usize, range: Range<T>) -> T {
        let (start, len) = crate::number::start_and_len(range);
        let offset = (u128::from(self.uniform_at::<u64>(index)) * u128::from(len)) >> 64;
        T::truncate(start.wrapping_add(offset as u64))
    }

    /// The normal value at `index`, with mean 0 and standard deviation 1.
    #[inline(always)]
    pub fn normal_at<T: Normal>(self, index: usize) -> T {
        let [a, b, c, d] = self.bits(index).map(u64::from);
        let (radius, turn) = (1.0 - f64::from_random(b << 32 | a), f64::from_random(d << 32 | c));
        T::from_normal(box_muller(radius, turn))
    }

    /// Where a random permutation of `0..len` sends `index`. An index that is not below `len` stays as it is.
    #[inline(always)]
    pub fn permuted(self, index: usize, len: usize) -> usize {
        if index >= len {
            return index;
        }
        // The network permutes a power of four, and is applied again until it lands below the length.
        let (network, mut place) = (Network::new(self, len), index);
        loop {
            let (mut halves, mut key) = (network.halves(place), network.first_key());
            for _ in 0..crate::machine::rolled(Network::ROUNDS) {
                (halves, key) = (network.round(halves, key), network.key_after(key));
            }
            place = network.whole(halves);
            if place < len {
                return place;
            }
        }
    }

    /// The first `len` values of [`Self::uniform_at`], as a source. [`Self::bulk_uniform`] is faster.
    #[inline(always)]
    pub fn uniform<T: Uniform>(self, len: usize) -> impl Indexed<Item = T> {
        from_fn(len, move |index| self.uniform_at(index))
    }

    /// The first `len` values of [`Self::normal_at`], as a source. [`Self::bulk_normal`] is much faster.
    #[inline(always)]
    pub fn normal<T: Normal>(self, len: usize) -> impl Indexed<Item = T> {
        from_fn(len, move |index| self.normal_at(index))
    }
}

/// The bits of this are promised. So it is `libm` on every back end, and a call that a pipeline's options leave alone.
#[inline(never)]
fn box_muller(radius: f64, turn: f64) -> f64 {
    crate::machine::float::keep_exact();
    sqrt(-2.0 * libm::log(radius)) * libm::cos(TAU * turn)
}

/// A type that [`Random`] has uniform values of: every [`Number`](crate::number::Number). This trait is sealed.
pub trait Uniform: crate::number::Number {
    #[doc(hidden)]
    fn from_random(bits: u64) -> Self;
}

impl<T: Integer> Uniform for T {
    #[inline(always)]
    fn from_random(bits: u64) -> Self {
        T::truncate(bits)
    }
}

/// A type that [`Random`] has normal values of: `f32` or `f64`. This trait is sealed.
pub trait Normal: Uniform {
    #[doc(hidden)]
    fn from_normal(value: f64) -> Self;

    #[doc(hidden)]
    fn normal_pair(radius: u64, turn: u64) -> [Self; 2];
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Uniform for $type {
            #[inline(always)]
            fn from_random(bits: u64) -> Self {
                // A conversion from 32 bits is many times as fast as one from 64.
                (bits >> (64 - Self::MANTISSA_DIGITS)) as <Self as Primitive>::Bits as Self * (Self::EPSILON / 2.0)
            }
        }

        impl Normal for $type {
            #[inline(always)]
            fn from_normal(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn normal_pair(radius: u64, turn: u64) -> [Self; 2] {
                bulk::normal_pair(radius, turn)
            }
        }
    )*};
}

floats!(f32, f64);
