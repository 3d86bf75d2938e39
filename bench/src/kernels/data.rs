//! The inputs and the checksum. `peer/data.cuh` defines the same functions, bit for bit.
//!
//! Only `core` is used, so that kernels can call them.

const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

const fn splitmix64(mut x: u64) -> u64 {
    x = x.wrapping_add(GOLDEN_RATIO);
    x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}

/// A primitive type that the benchmark generates and checks.
pub trait Item: Copy {
    /// The value that a random word stands for.
    fn from_word(word: u64) -> Self;

    /// The value's bytes as a little-endian integer.
    fn bits(self) -> u64;
}

macro_rules! integer_item {
    ($($integer:ty),*) => {$(
        impl Item for $integer {
            fn from_word(word: u64) -> Self {
                word as Self
            }

            fn bits(self) -> u64 {
                self.into()
            }
        }
    )*};
}

macro_rules! float_item {
    ($($float:ty),*) => {$(
        impl Item for $float {
            fn from_word(word: u64) -> Self {
                (word >> (64 - Self::MANTISSA_DIGITS)) as Self / (1u64 << Self::MANTISSA_DIGITS) as Self
            }

            fn bits(self) -> u64 {
                self.to_bits().into()
            }
        }
    )*};
}

integer_item!(u8, u16, u32, u64);
float_item!(f32, f64);

/// Uniform over all values of an integer type, and over [0, 1) for a float.
pub fn uniform<T: Item>(stream: u64, index: usize) -> T {
    T::from_word(splitmix64(((stream + 1) << 48) + index as u64))
}

/// Uniform over [-1, 1).
pub fn centered(stream: u64, index: usize) -> f32 {
    2.0 * uniform::<f32>(stream, index) - 1.0
}

/// Random keys in runs of 16.
pub fn run_key(index: usize) -> u32 {
    uniform(1, index / 16)
}

/// A scattered permutation of `0..n`: a bijection on the next power of two, repeated until it lands below `n`.
pub fn permuted(index: usize, n: usize) -> u32 {
    let width = n.next_power_of_two().trailing_zeros().max(1);
    let mut x = index as u64;
    loop {
        for _ in 0..3 {
            x = x.wrapping_mul(GOLDEN_RATIO).wrapping_add(1) & ((1 << width) - 1);
            x ^= x >> (width / 2 + 1);
        }
        if x < n as u64 {
            return x as u32;
        }
    }
}

/// The bound that `percent` (under 100) of uniform `u32` values are below.
pub const fn threshold(percent: u64) -> u32 {
    ((percent << 32) / 100) as u32
}

/// The offsets, from 0 to `n`, of segments with Pareto lengths from 8 to 2^23: one segment in k is longer than 8k.
pub fn power_law_offsets(n: usize) -> impl Iterator<Item = usize> {
    let mut lengths = (0..).map(|segment| (1 << 23) / ((uniform::<u32>(1, segment) >> 12) as usize + 1));
    core::iter::successors(Some(0), move |&start| lengths.next().filter(|_| start < n).map(|len| n.min(start + len)))
}

/// Two 32-bit values as one word.
pub const fn pack(high: u32, low: u32) -> u64 {
    (high as u64) << 32 | low as u64
}

/// A checksum is the wrapping sum of these terms.
pub const fn mix(index: u64, word: u64) -> u64 {
    splitmix64(splitmix64(index) ^ word)
}

/// The order-sensitive checksum of a sequence on the host.
pub fn checksum<T: Item>(items: impl IntoIterator<Item = T>) -> u64 {
    (0..).zip(items).fold(0, |sum, (index, item)| sum.wrapping_add(mix(index, item.bits())))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `peer/data.cuh` asserts the same answers when it is compiled.
    #[test]
    fn known_answers() {
        assert_eq!(uniform::<u64>(1, 2), 0xCD2DE7FC80F51391);
        assert_eq!(mix(3, 4), 0x9836D4CBEF5E8891);
        assert_eq!(permuted(5, 1000), 170);
        assert_eq!(uniform::<f32>(1, 2), 0xCD2DE7 as f32 / 16_777_216.0);
    }

    #[test]
    fn permuted_is_a_permutation() {
        for n in [1, 2, 3, 1000, 1024, 1025] {
            let mut targets: Vec<u32> = (0..n).map(|index| permuted(index, n)).collect();
            targets.sort();
            assert!(targets.into_iter().eq(0..n as u32));
        }
    }

    #[test]
    fn offsets_rise_from_zero_to_the_length() {
        for n in [1, 9, 1000, 200_001] {
            let offsets: Vec<usize> = power_law_offsets(n).collect();
            assert!(offsets.is_sorted());
            assert_eq!((offsets.first(), offsets.last()), (Some(&0), Some(&n)));
        }
    }
}
