//! What devvec's tests share. One suite runs on every back end: `DEVVEC_DEVICE` picks which.
//!
//! Tests compare with plain sequential Rust. Those marked `#[ignore]` take gigabytes, and are for a GPU.
//! `DEVVEC_TEST_SCALE=small` shrinks the rest for a sanitizer, and `DEVVEC_TEST_SEED` gives other cases.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::LazyLock;

use devvec::prelude::*;
use devvec::{DeviceKind, Number, Storable, View, ViewMut};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

pub mod files;
pub mod paths;
pub mod waits;

/// The README's example is a test too.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

/// The device under test, which all the tests of an executable share.
pub fn device() -> &'static Device {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::auto().expect("the device under test"));
    &DEVICE
}

/// Whether the tests are to do less, for a sanitizer.
pub fn is_small() -> bool {
    std::env::var("DEVVEC_TEST_SCALE").is_ok_and(|scale| scale == "small")
}

/// The most items that a quick test should use: enough for many tiles, and on a GPU for several waves of them.
pub fn longest() -> usize {
    match device().kind() {
        // Two chunks of the CPU back end.
        _ if cfg!(miri) => 1100,
        _ if is_small() => 20_000,
        DeviceKind::Emulator => 40_000,
        DeviceKind::Cpu => 150_000,
        _ => 400_000,
    }
}

/// Lengths up to [`longest`], most of them beside a multiple of a power of two, where tiles end.
pub fn lengths() -> impl Strategy<Value = usize> {
    let beside_a_boundary = (5..=longest().ilog2(), 1..8usize, 0..3usize);
    prop_oneof![
        1 => 0..40usize,
        3 => beside_a_boundary.prop_map(|(power, times, step)| ((times << power) + step - 1) % longest()),
        2 => 0..longest(),
    ]
}

/// Where a test's items stand in their vector, and what they are made from.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// The number of items.
    pub len: usize,
    /// The offsets of two views.
    pub offsets: [usize; 2],
    /// For [`random`].
    pub seed: u64,
}

/// Checks a property on so many seeded cases, or on fewer at the small scale.
#[track_caller]
pub fn check<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value) -> devvec::Result<()>) {
    let seed = std::env::var("DEVVEC_TEST_SEED").map_or(0, |seed| seed.parse().expect("a number as the seed"));
    let name = std::thread::current()
        .name()
        .map_or(0, |name| name.bytes().fold(0, |hash, byte| hash * 31 % 1_000_003 + u64::from(byte)));
    let (cases, rng_seed) = (if is_small() { cases.div_ceil(6) } else { cases }, RngSeed::Fixed(seed ^ name << 32));
    let config = Config { cases, rng_seed, failure_persistence: None, max_shrink_iters: 32, ..Config::default() };
    let outcome = TestRunner::new(config)
        .run(&strategy, |value| property(value).map_err(|error| TestCaseError::fail(error.to_string())));
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// Checks a property on no items, on one, and on so many more [`Case`]s.
#[track_caller]
pub fn check_cases(cases: u32, property: impl Fn(Case) -> devvec::Result<()>) {
    for len in [0, 1] {
        property(Case { len, offsets: [len; 2], seed: 0 }).unwrap();
    }
    let offset = || prop_oneof![Just(0), 0..17usize];
    check(cases, (lengths(), offset(), offset(), any::<u64>()), |(len, a, b, seed)| {
        property(Case { len, offsets: [a, b], seed })
    });
}

/// `len` items, each made from 64 random bits.
pub fn random<T>(seed: u64, len: usize, make: impl FnMut(u64) -> T) -> Vec<T> {
    let splitmix = |index: u64| {
        let bits = seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    };
    (0..len as u64).map(splitmix).map(make).collect()
}

/// A number that tests can make, and do sequential arithmetic on.
pub trait Sample: Number + Default {
    /// Integers are any, and often an extreme. Floats are small whole numbers, so that any grouping sums them exactly.
    fn sample(bits: u64) -> Self;
    /// Wrapping addition.
    fn add_to(self, other: Self) -> Self;
    /// Wrapping multiplication.
    fn multiply(self, other: Self) -> Self;
}

macro_rules! samples {
    ($add:ident, $multiply:ident, |$bits:ident| $sample:expr; $($type:ty),*) => {$(
        impl Sample for $type {
            fn sample($bits: u64) -> Self {
                $sample
            }

            fn add_to(self, other: Self) -> Self {
                self.$add(other)
            }

            fn multiply(self, other: Self) -> Self {
                self.$multiply(other)
            }
        }
    )*};
}

use std::ops::{Add, Mul};
samples!(add, mul, |bits| (bits % 7) as Self - 3.0; f32, f64);
samples!(
    wrapping_add, wrapping_mul,
    |bits| [Self::MIN, Self::MAX].get(bits as usize % 997).copied().unwrap_or(bits.rotate_left(17) as Self);
    u8, u16, u32, u64, usize, i8, i16, i32, i64, isize
);

/// Calls a generic function for every [`Number`], or for the types listed.
#[macro_export]
macro_rules! for_each_type {
    ($function:ident) => {
        $crate::for_each_type!($function: u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64)
    };
    ($function:ident: $($type:ty),*) => {{ $($function::<$type>();)* }};
}

/// Items in the middle of a vector, with guard items on both sides that must stay as they are.
pub struct Guarded<T> {
    vector: DeviceVec<T>,
    inside: Range<usize>,
    guard: T,
}

impl<T: Storable + PartialEq + Debug> Guarded<T> {
    /// Puts `items` at `offset`.
    pub fn new(items: &[T], offset: usize, guard: T) -> Self {
        let all = [&vec![guard; offset], items, &[guard].repeat(17)].concat();
        Self { vector: DeviceVec::from_slice(device(), &all).unwrap(), inside: offset..offset + items.len(), guard }
    }

    /// An output of `len` items, which start as the guard too.
    pub fn blank(len: usize, offset: usize, guard: T) -> Self {
        Self::new(&vec![guard; len], offset, guard)
    }

    /// The items.
    pub fn view(&self) -> View<'_, T> {
        self.vector.slice(self.inside.clone()).unwrap()
    }

    /// The items, to change.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        self.vector.slice_mut(self.inside.clone()).unwrap()
    }

    /// Downloads the items, and checks the guards.
    #[track_caller]
    pub fn to_vec(&self) -> Vec<T> {
        let mut guards = self.vector.to_vec().unwrap();
        let items = guards.drain(self.inside.clone()).collect();
        assert!(guards.iter().all(|item| *item == self.guard), "an item outside the view was written");
        items
    }

    /// Checks the guards, and that the items are `expected` followed by untouched ones of a blank output.
    #[track_caller]
    pub fn assert_holds(&self, expected: &[T]) {
        assert_same(&self.to_vec(), &[expected, &vec![self.guard; self.inside.len() - expected.len()]].concat());
    }
}

/// Uploads to the device under test.
pub fn upload<T: Storable>(items: &[T]) -> DeviceVec<T> {
    DeviceVec::from_slice(device(), items).unwrap()
}

/// Like `assert_eq!`, but shows only the first difference.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(actual: &[T], expected: &[T]) {
    if let Some(index) = actual.iter().zip(expected).position(|(actual, expected)| actual != expected) {
        panic!("at {index} of {}: {:?}, but expected {:?}", expected.len(), actual[index], expected[index]);
    }
    assert_eq!(actual.len(), expected.len(), "the lengths differ");
}

/// Checks that a call failed with a message that has all these words, and that the device still works.
#[track_caller]
pub fn assert_fails<T>(result: devvec::Result<T>, words: &[&str]) {
    let message = result.err().expect("the call should fail").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "`{message}` should have {words:?}");
    assert_eq!(DeviceVec::filled(device(), 5000, 2u32).and_then(|twos| twos.sum()).unwrap(), 10_000);
}
