//! The inputs of the rows, which both sides share.

use std::ops::Range;
use std::sync::LazyLock;

use devvec::prelude::*;
use devvec::{Result, Storable};
use rayon::prelude::*;

use crate::data::{self, Item};

/// An item that the rows can make, move and check.
pub trait Plain: Item + Storable + Send + Sync {}

impl<T: Item + Storable + Send + Sync> Plain for T {}

/// Items of 3 and of 12 bytes.
pub type B3 = [u8; 3];
pub type B12 = [u32; 3];

impl<T: Item, const N: usize> Item for [T; N] {
    fn from_word(word: u64) -> Self {
        std::array::from_fn(|index| T::from_word(word >> (8 * index)))
    }

    fn bits(self) -> u64 {
        self.iter().fold(0, |bits, part| bits.rotate_left(21) ^ part.bits())
    }
}

macro_rules! converted_items {
    ($($type:ty: |$word:ident| $item:expr;)*) => {$(
        impl Item for $type {
            fn from_word($word: u64) -> Self {
                $item
            }

            fn bits(self) -> u64 {
                self as u64
            }
        }
    )*};
}

converted_items! {
    i32: |word| word as i32;
    usize: |word| word as usize;
    bool: |word| word % 2 == 1;
}

pub fn device() -> &'static Device {
    static DEVICE: LazyLock<Device> = LazyLock::new(Device::cpu);
    &DEVICE
}

pub fn upload<T: Storable>(items: &[T]) -> Result<DeviceVec<T>> {
    DeviceVec::from_slice(device(), items)
}

/// An output of `len` items.
pub fn blank<T: Plain>(len: usize) -> Result<DeviceVec<T>> {
    DeviceVec::filled(device(), len, T::from_word(0))
}

pub fn tabulated<T: Send>(len: usize, item: impl Fn(usize) -> T + Send + Sync) -> Vec<T> {
    (0..len).into_par_iter().map(item).collect()
}

pub fn uniform<T: Plain>(stream: u64, len: usize) -> Vec<T> {
    tabulated(len, |index| data::uniform(stream, index))
}

/// Uniform numbers below a bound.
pub fn below(bound: usize, len: usize) -> Vec<u32> {
    tabulated(len, |index| ((u64::from(data::uniform::<u32>(2, index)) * bound as u64) >> 32) as u32)
}

/// Floats of -1, 0 and 1, whose sums are exact in any grouping.
pub fn steps(stream: u64, len: usize) -> Vec<f32> {
    tabulated(len, |index| (data::uniform::<u32>(stream, index) % 3) as f32 - 1.0)
}

/// Sorted numbers, of which about half are also in another stream's.
pub fn rising(stream: u64, len: usize) -> Vec<u32> {
    tabulated(len, |index| 2 * index as u32 + data::uniform::<u32>(stream, index) % 2)
}

/// The offsets of segments of `len` items, whose lengths are random, up to twice the mean.
pub fn offsets(mean: usize, len: usize) -> Vec<u32> {
    let inner = |segment| (segment * mean) as u32 + data::uniform::<u32>(1, segment) % mean as u32;
    let count = len / mean;
    tabulated(count + 1, |segment| match segment {
        0 => 0,
        _ if segment == count => len as u32,
        _ => inner(segment),
    })
}

/// The segment between two offsets.
pub fn between(ends: &[u32]) -> Range<usize> {
    ends[0] as usize..ends[1] as usize
}

/// The items as a slice for each segment.
pub fn segments_mut<'a, T>(mut items: &'a mut [T], offsets: &[u32]) -> impl Iterator<Item = &'a mut [T]> {
    offsets.windows(2).map_while(move |ends| items.split_off_mut(..between(ends).len()))
}

/// Keys in runs, whose lengths are those of [`offsets`].
pub fn runs(mean: usize, len: usize) -> Vec<u32> {
    let mut keys = vec![0; len];
    segments_mut(&mut keys, &offsets(mean, len)).zip(0..).for_each(|(run, key)| run.fill(key));
    keys
}
