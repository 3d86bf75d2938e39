//! Sorting networks for a thread's own items, from Batcher's "Sorting networks and their applications" (1968). They are worked out at
//! compile time, so that every slot is a constant and the items stay in registers.

use core::hint::select_unpredictable;

use crate::Element;
use crate::machine::float::single;

/// The most items that a network is made for.
pub const MOST_ITEMS: usize = 32;

/// An unsigned number as a network holds it.
pub trait Key: Element {
    fn new(bits: u64) -> Self;
    fn bits(self) -> u64;

    /// The lesser of the two, and the greater.
    fn ordered(self, other: Self) -> (Self, Self);

    /// The key as the higher of two threads holds it, if it `turns`, or the other way round.
    #[inline(always)]
    fn turned(self, _turns: bool) -> Self {
        self
    }

    /// The lesser of its own key and its partner's for the lower thread, and the greater for the higher one.
    fn against(self, other: Self, is_high: bool) -> Self;
}

macro_rules! words {
    ($($type:ty),*) => {$(
        impl Key for $type {
            #[inline(always)]
            fn new(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                self.into()
            }

            #[inline(always)]
            fn ordered(self, other: Self) -> (Self, Self) {
                (self.min(other), self.max(other))
            }

            #[inline(always)]
            fn against(self, other: Self, is_high: bool) -> Self {
                select_unpredictable((other < self) != is_high, other, self)
            }
        }
    )*};
}

words!(u32, u64);

/// A key of up to 16 bits, as the low bits of a float.
///
/// Comparisons run at half the rate of float arithmetic, and a choice between the lesser and the greater takes two. Here the higher
/// thread negates its keys, so that both threads take a minimum, which is one instruction with its operand's sign.
#[derive(Clone, Copy, Element)]
pub struct Narrow(f32);

impl Key for Narrow {
    #[inline(always)]
    fn new(bits: u64) -> Self {
        Self(f32::from_bits(1f32.to_bits() | bits as u32))
    }

    #[inline(always)]
    fn bits(self) -> u64 {
        (self.0.to_bits() as u16).into()
    }

    #[inline(always)]
    fn ordered(self, other: Self) -> (Self, Self) {
        (Self(self.0.min(other.0)), Self(self.0.max(other.0)))
    }

    #[inline(always)]
    fn turned(self, turns: bool) -> Self {
        // The compiler would make a choice between the key and its negation of a plain product.
        Self(single::product(self.0, if turns { -1.0 } else { 1.0 }))
    }

    #[inline(always)]
    fn against(self, other: Self, _: bool) -> Self {
        Self(self.0.min(single::negated(other.0)))
    }
}

/// Pairs of slots to put in order, one after the other.
pub struct Network {
    pairs: [[u8; 2]; 192],
    len: usize,
}

impl Network {
    const EMPTY: Self = Self { pairs: [[0; 2]; _], len: 0 };

    const fn push(&mut self, low: usize, high: usize) {
        self.pairs[self.len] = [low as u8, high as u8];
        self.len += 1;
    }

    /// Adds the odd-even merge sort of `len` slots from `first` on.
    const fn push_sort(&mut self, first: usize, len: usize) {
        let mut run = 1;
        while run < len {
            let mut distance = run;
            while distance > 0 {
                let mut low = 0;
                while low + distance < len {
                    let leads = (low & distance == 0) == (distance == run);
                    if leads && low / (2 * run) == (low + distance) / (2 * run) {
                        self.push(first + low, first + low + distance);
                    }
                    low += 1;
                }
                distance /= 2;
            }
            run *= 2;
        }
    }

    /// Adds the sort of slots that rise and then fall, or a rotation of that. Comparing the two halves of such a bitonic run leaves
    /// two shorter ones, as long as the length is even.
    const fn push_merge(&mut self, first: usize, len: usize) {
        if len % 2 == 1 {
            return self.push_sort(first, len);
        }
        let mut low = first;
        while low < first + len / 2 {
            self.push(low, low + len / 2);
            low += 1;
        }
        self.push_merge(first, len / 2);
        self.push_merge(first + len / 2, len / 2);
    }

    /// The network that sorts so many items, which may be known to be bitonic.
    pub const fn new(len: usize, is_bitonic: bool) -> Self {
        assert!(len > 0 && len <= MOST_ITEMS, "a thread sorts 1 to 32 items");
        let mut network = Self::EMPTY;
        if is_bitonic {
            network.push_merge(0, len)
        } else {
            network.push_sort(0, len)
        }
        network
    }

    #[inline(always)]
    pub fn apply<K: Key, const N: usize>(&self, keys: &mut [K; N]) {
        for step in 0..self.len {
            let [low, high] = self.pairs[step];
            let (low, high) = (low as usize % N, high as usize % N);
            (keys[low], keys[high]) = keys[low].ordered(keys[high]);
        }
    }
}

/// A network that sorts all sequences of zeros and ones sorts all others.
#[test]
fn sorts_zeros_and_ones() {
    fn check<const N: usize>(patterns: impl Iterator<Item = u32>, is_bitonic: bool) {
        let network = Network::new(N, is_bitonic);
        for bits in patterns {
            let mut keys: [u32; N] = core::array::from_fn(|slot| bits >> slot & 1);
            network.apply(&mut keys);
            assert!(keys.is_sorted(), "{bits:b} of {N}");
        }
    }
    fn both<const N: usize>() {
        check::<N>(
            (0..1 << N.min(16)).map(|bits: u32| if N > 16 { bits.wrapping_mul(0x9e37_79b9) } else { bits }),
            false,
        );
        let runs = (0..N).flat_map(|low| (low..N).map(move |high| (1 << high) - (1 << low)));
        check::<N>(runs.flat_map(|run: u32| [run, !run]), true);
    }
    [both::<1>, both::<2>, both::<3>, both::<7>, both::<12>, both::<13>, both::<16>, both::<31>, both::<32>]
        .iter()
        .for_each(|check| check());
}
