//! Numbers as the words that the shipped hash tables take: `u32` for those of up to 4 bytes, and else `u64`.

use std::ops::Deref;

use super::shipped;
use crate::call::Outputs;
use crate::{DeviceSlice, DeviceVec, Integer, Number, Result, View};

/// Evaluates the expression with `$word` as the type of the words of `$key`.
macro_rules! with_word {
    ($key:ty, $word:ident => $body:expr) => {
        if const { size_of::<$key>() <= 4 } {
            type $word = u32;
            $body
        } else {
            type $word = u64;
            $body
        }
    };
}
pub(in crate::algorithms) use with_word;

/// The words of some keys. Floats and narrow integers need a copy.
pub enum Words<'a, W> {
    Same(View<'a, W>),
    Copied(DeviceVec<W>),
}

impl<'a, W: Integer> Words<'a, W> {
    pub fn of<K: Number>(keys: &'a DeviceSlice<K>) -> Result<Self> {
        if const { !K::IS_FLOAT && size_of::<K>() == size_of::<W>() } {
            return Ok(Self::Same(keys.numbers()));
        }
        Outputs::collect(keys.device(), |outputs| shipped::words::<K::Wrapping, W>(&keys.numbers(), outputs))
            .map(Self::Copied)
    }
}

impl<W> Deref for Words<'_, W> {
    type Target = DeviceSlice<W>;

    fn deref(&self) -> &DeviceSlice<W> {
        match self {
            Self::Same(words) => words,
            Self::Copied(words) => words,
        }
    }
}

/// The keys that these are the words of.
pub fn keys_of<K: Number, W: Integer>(words: DeviceVec<W>) -> Result<DeviceVec<K>> {
    if const { size_of::<K>() == size_of::<W>() } {
        return Ok(words.into_numbers());
    }
    Outputs::<(K,)>::collect(words.device(), |outputs| shipped::words::<W, K::Bits>(&words, outputs.numbers()))
}
