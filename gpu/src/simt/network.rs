//! Sorting networks for a thread's own items, from Batcher's "Sorting networks and their applications" (1968). They are worked out at
//! compile time, so that every slot is a constant and the items stay in registers.

use core::hint::select_unpredictable;

use crate::Element;
use crate::machine;

/// The most items that a network is made for.
pub const MOST_ITEMS: usize = 32;

/// What a slot of a network holds: an unsigned number, or two that are compared side by side.
pub trait Key: Element {
    /// The numbers in one.
    const WIDTH: usize = 1;

    /// The key with these numbers, of which it takes so many.
    fn new(numbers: &[u64]) -> Self;
    fn number(self, place: usize) -> u64;

    /// The lesser of the two, and the greater.
    fn ordered(self, other: Self) -> (Self, Self);

    /// The lesser of its own key and its partner's for the lower thread, and the greater for the higher one.
    fn against(self, other: Self, is_high: bool) -> Self;

    /// The key with its numbers the other way round.
    #[inline(always)]
    fn reversed(self) -> Self {
        self
    }

    /// The key with its numbers in order.
    #[inline(always)]
    fn sorted(self) -> Self {
        self
    }
}

macro_rules! words {
    ($($type:ty),*) => {$(
        impl Key for $type {
            #[inline(always)]
            fn new(numbers: &[u64]) -> Self {
                numbers[0] as Self
            }

            #[inline(always)]
            fn number(self, _: usize) -> u64 {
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

/// Two neighbouring numbers of up to 16 bits, which halves the shuffles. It needs [`machine::is_sm_90`].
#[derive(Clone, Copy, Element)]
pub struct Pair(u32);

impl Key for Pair {
    const WIDTH: usize = 2;

    #[inline(always)]
    fn new(numbers: &[u64]) -> Self {
        Self(numbers[0] as u32 | (numbers[1] as u32) << 16)
    }

    #[inline(always)]
    fn number(self, place: usize) -> u64 {
        ((self.0 >> (16 * place)) as u16).into()
    }

    #[inline(always)]
    fn ordered(self, other: Self) -> (Self, Self) {
        let (lesser, greater) = machine::ordered_halves(self.0, other.0);
        (Self(lesser), Self(greater))
    }

    #[inline(always)]
    fn against(self, other: Self, is_high: bool) -> Self {
        let (lesser, greater) = self.ordered(other);
        Self(select_unpredictable(is_high, greater.0, lesser.0))
    }

    #[inline(always)]
    fn reversed(self) -> Self {
        Self(self.0.rotate_left(16))
    }

    #[inline(always)]
    fn sorted(self) -> Self {
        let (lesser, greater) = self.ordered(self.reversed());
        Self(lesser.0 & 0xffff | greater.0 & !0xffff)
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
