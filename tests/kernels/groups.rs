use core::hash::Hash;

use devvec::kernel::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Element, HashKey)]
pub enum Side {
    Buy,
    Sell,
}

/// A key with padding, which is too long to be its own tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Element, HashKey)]
pub struct Order {
    pub account: u64,
    pub side: Side,
    pub code: [u16; 2],
}

/// A key that tests can make. Some numbers make the same one.
pub trait Key: HashKey {
    fn of(number: u64) -> Self;
}

macro_rules! keys {
    ($($type:ty: |$number:ident| $key:expr;)*) => {$(
        impl Key for $type {
            fn of($number: u64) -> Self {
                $key
            }
        }
    )*};
}

keys! {
    (u8, u32): |number| (number as u8, (number >> 8) as u32);
    [u8; 3]: |number| [number as u8, (number >> 8) as u8, (number >> 16) as u8];
    Order: |number| Order { account: number / 4, side: if number & 1 == 0 { Side::Buy } else { Side::Sell }, code: [0, number as u16 & 2] };
}

/// For the values above zero of each key: their sum, the least as a float, and their bits.
#[pipeline(K = [(u8, u32), [u8; 3], Order])]
pub fn by_closure<K: Key>(keys: Slice<K>, values: Slice<i16>) -> impl Collections<K, (i64, f32, i16)> {
    let rows =
        keys.zip(values).filter(|row| row.1 > 0).map(|(key, value)| (key, (i64::from(value), f32::from(value), value)));
    rows.group_by(|a, b| (a.0 + b.0, a.1.min(b.1), a.2 | b.2))
}

#[pipeline(K = [(u8, u32), [u8; 3], Order])]
pub fn by_tuple<K: Key>(keys: Slice<K>, values: Slice<i16>) -> impl Collections<K, (i64, f32, i16)> {
    let rows = keys.zip(values).filter(|row| row.1 > 0);
    rows.map(|(key, value)| (key, (i64::from(value), f32::from(value), value))).group_by((op::Sum, op::Min, op::BitOr))
}

#[pipeline]
pub fn checked_sums(keys: Slice<u32>, values: Slice<u64>) -> impl Collections<u32, u64> {
    keys.zip(values).group_by(|a, b| a.checked_add(b).unwrap())
}

#[pipeline]
pub fn wide_sums(keys: Slice<u32>) -> impl Collections<u32, [u32; 40]> {
    keys.map(|key| (key, [1u32; 40])).group_by(|a, b| core::array::from_fn(|at| a[at] + b[at]))
}

/// The mean of the ranks below each number, by their remainder.
#[pipeline]
pub fn mean_ranks(numbers: Slice<u32>) -> impl Collections<u32, f64> {
    let rows = numbers.flat_map(|number| number as usize, |_, rank| (rank as u32 % 7, (rank as f64, 1u32)));
    rows.group_by((op::Sum, op::Sum)).map(|(key, (sum, count))| (key, sum / f64::from(count))).unzip()
}

#[pipeline]
pub fn distinct_points(points: Slice<(f32, f64)>) -> impl Collection<(f32, f64)> {
    points.distinct()
}

/// A key is the start of three bytes of the text, whose case does not matter.
#[pipeline]
pub fn count_triples(text: Slice<u8>) -> impl Collections<usize, usize> {
    let triple = move |&start: &usize| [0, 1, 2].map(|at| text[start + at].to_ascii_lowercase());
    let starts = range(0..text.len().saturating_sub(2));
    starts.keyed_by(move |start, hasher| triple(start).hash(hasher), move |a, b| triple(a) == triple(b)).value_counts()
}

/// Every key has one hash, and if `is_equal` is false none equals itself.
#[pipeline]
pub fn count_badly(keys: Slice<u32>, is_equal: bool) -> impl Collections<u32, usize> {
    keys.keyed_by(|_, _| (), move |a: &u32, b| is_equal && a == b).value_counts()
}

/// The keys differ each time that they are read.
#[pipeline]
pub fn count_tickets(len: usize, next: Atomics<u32>) -> impl Collections<u32, usize> {
    from_fn(len, move |_| next.fetch_add(0, 1) % 1001).value_counts()
}

#[pipeline]
pub fn count_remainders(len: usize, divisor: usize) -> impl Collections<u32, usize> {
    from_fn(len, move |position| (position % divisor) as u32).value_counts()
}
