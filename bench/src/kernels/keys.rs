//! The data and the checks of the rows on unsorted keys, and the pipelines among those. `peer/keys.cu` makes the same data.

use devvec::kernel::*;

use super::data::{self, Item};

/// How the keys of a column are drawn from some number of ids.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub enum Draw {
    /// Any id, as a key that looks random.
    Uniform,
    /// Each id once, in the same way.
    Unique,
    /// As `Uniform`, but half of the rows have the first id.
    Hot,
    /// Each power of two of the ids is as frequent as the next, as the words of a text are.
    Zipf,
    /// The ids rise, and so come in runs.
    Runs,
    /// Any id, times 4096.
    Progression,
    /// Any id, with its bits reversed.
    HighBits,
}

#[pipeline(K = [u32, u64])]
pub fn keys<K: Item + Element>(stream: u64, len: usize, ids: u64, draw: Draw) -> impl Collection<K> {
    let key = move |row: usize| {
        let (word, is_wide) = (data::uniform::<u64>(stream, row), size_of::<K>() == 8);
        let id = match draw {
            Draw::Unique => row as u64,
            Draw::Hot if word >> 63 == 1 => 0,
            Draw::Zipf => word % (ids >> ((word >> 48) % u64::from(ids.max(2).ilog2()))),
            Draw::Runs => row as u64 * ids / len as u64,
            _ => word % ids,
        };
        let narrow = (id as u32).wrapping_mul(0x9E37_79B1);
        K::from_word(match draw {
            Draw::Progression => id << 12,
            Draw::HighBits => id.reverse_bits() >> if is_wide { 0 } else { 32 },
            _ if is_wide => data::mix(id, 0),
            _ => (narrow ^ narrow >> 15).wrapping_mul(0x85EB_CA6B).into(),
        })
    };
    from_fn(len, key).collect()
}

/// Whole numbers below 4, whose float sums are exact in any grouping while they stay below 2^24.
#[pipeline(V = [u32, u64, f32, f64])]
pub fn small_values<V: Number>(len: usize) -> impl Collection<V> {
    from_fn(len, |row| V::convert(data::uniform::<u32>(7, row) % 4)).collect()
}

/// Any type of number as any other, as `as` converts it.
fn whole<Whole: Number>(number: impl Number) -> Whole {
    Whole::convert(number)
}

/// The checksum of some pairs, in any order.
#[pipeline((A, B) = [(u32, u32), (u32, u64), (u64, u32), (u64, u64), (u32, f32), (u64, f64), (u32, usize), (usize, usize)])]
pub fn checksum_unordered<A: Number, B: Number>(first: Slice<A>, second: Slice<B>) -> impl Reduction<u64> {
    first.zip(second).map(|(first, second)| data::mix(whole(first), whole(second))).sum()
}

#[pipeline]
pub fn checksum_found(found: Slice<Option<u32>>) -> impl Reduction<u64> {
    found.enumerate().map(|(row, found)| data::mix(row as u64, found.map_or(u64::MAX, u64::from))).sum()
}

/// The sum, the greatest and the number of the values above zero, for each key.
#[pipeline]
pub fn three_operators(keys: Slice<u32>, values: Slice<u32>) -> impl Collections<u32, (u64, u32, u32)> {
    let rows = keys.zip(values).filter(|row| row.1 > 0).map(|(key, value)| (key, (u64::from(value), value, 1u32)));
    rows.group_by((op::Sum, op::Max, op::Sum))
}

/// The same with a closure.
#[pipeline]
pub fn three_by_closure(keys: Slice<u32>, values: Slice<u32>) -> impl Collections<u32, (u64, u32, u32)> {
    let rows = keys.zip(values).filter(|row| row.1 > 0).map(|(key, value)| (key, (u64::from(value), value, 1u32)));
    rows.group_by(|left, right| (left.0 + right.0, left.1.max(right.1), left.2 + right.2))
}

#[pipeline]
pub fn checksum_three(keys: Slice<u32>, totals: Slice<(u64, u32, u32)>) -> impl Reduction<u64> {
    keys.zip(totals)
        .map(|(key, (sum, most, count))| data::mix(key.into(), data::mix(sum, data::pack(most, count))))
        .sum()
}

/// A sum for each key of 12 bytes, which is too long to be its own tag.
#[pipeline]
pub fn long_keys(high: Slice<u64>, low: Slice<u32>, values: Slice<u32>) -> impl Collections<u32, u32> {
    let rows = zip((high, low, values)).map(|(high, low, value)| ([(high >> 32) as u32, high as u32, low], value));
    rows.group_by(op::Sum).map(|(key, sum)| (key[2], sum)).unzip()
}

/// TPC-H uses 8 of every 32 order keys.
fn order_key(order: usize) -> u32 {
    (order / 8 * 32 + order % 8 + 1) as u32
}

/// The keys of the orders, each so many times.
#[pipeline]
pub fn order_keys(len: usize, times: usize) -> impl Collection<u32> {
    from_fn(len, move |row| order_key(row / times)).collect()
}

/// The ship dates of four items for each order.
#[pipeline]
pub fn ship_dates(order_dates: Slice<u32>) -> impl Collection<u32> {
    from_fn(4 * order_dates.len(), move |row| order_dates[row / 4] + 1 + data::uniform::<u32>(3, row) % 121).collect()
}
