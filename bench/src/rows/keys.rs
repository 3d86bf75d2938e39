//! Unsorted keys: group-by, maps and joins against CUB's sort and what follows it, and a query that is made of them.

use devvec::Number;
use devvec::op::Operator;
use devvec::prelude::*;

use crate::bench::{Bench, exact, verified};
use crate::data::{self, Item};
use crate::examples::tpch_q3::kernels::{HostCustomers, HostLineItems, HostOrders};
use crate::examples::tpch_q3::query;
use crate::kernels::keys::{self, Draw};
use crate::kernels::programs;
use crate::row::{Measurement, Row};
use crate::timing::Clock;
use crate::{Result, families};

const ROWS: usize = 100_000_000;

/// So many ids leave 95% of the rows distinct.
const NEARLY_DISTINCT: usize = 10 * ROWS;

const FIRST_CALL: &str = "keys/sum/u64/f64";

/// The keys of a row.
#[derive(Clone, Copy)]
struct Keys {
    ids: usize,
    draw: Draw,
}

impl Keys {
    fn uniform(ids: usize) -> Self {
        Self { ids, draw: Draw::Uniform }
    }

    fn column<K: Item + Number>(self, bench: &Bench, stream: u64, len: usize) -> Result<DeviceVec<K>> {
        Ok(keys::keys(&bench.device, stream, len, self.ids as u64, self.draw)?)
    }

    fn shape(self) -> String {
        format!("ids={} draw={}", self.ids, format!("{:?}", self.draw).to_lowercase())
    }
}

/// Times some work on so many rows, and gives its checksum.
type Work = fn(&Bench, usize, Keys) -> Result<(f64, u64)>;

fn group_by<K: Item + Number, V: Number, O: Operator<V> + Default>(
    bench: &Bench,
    n: usize,
    keys: Keys,
) -> Result<(f64, u64)> {
    let (keys, values) = (keys.column::<K>(bench, 0, n)?, keys::small_values::<V>(&bench.device, n)?);
    let (time, (keys, totals)) = bench.time(Clock::Wall, || keys.group_by(&values, O::default()))?;
    Ok((time, keys::checksum_unordered(&keys, &totals)?))
}

fn value_counts(bench: &Bench, n: usize, keys: Keys) -> Result<(f64, u64)> {
    let keys = keys.column::<u32>(bench, 0, n)?;
    let (time, (keys, counts)) = bench.time(Clock::Wall, || keys.value_counts())?;
    Ok((time, keys::checksum_unordered(&keys, &counts)?))
}

fn distinct(bench: &Bench, n: usize, keys: Keys) -> Result<(f64, u64)> {
    let keys = keys.column::<u32>(bench, 0, n)?;
    let (time, keys) = bench.time(Clock::Wall, || keys.distinct())?;
    Ok((time, keys::checksum_unordered(&keys, &keys)?))
}

fn three_aggregates<const BY_CLOSURE: bool>(bench: &Bench, n: usize, keys: Keys) -> Result<(f64, u64)> {
    let (keys, values) = (keys.column(bench, 0, n)?, keys::small_values(&bench.device, n)?);
    let pipeline = if BY_CLOSURE { keys::three_by_closure } else { keys::three_operators };
    let (time, (keys, totals)) = bench.time(Clock::Wall, || pipeline(&keys, &values))?;
    Ok((time, keys::checksum_three(&keys, &totals)?))
}

fn long_keys(bench: &Bench, n: usize, keys: Keys) -> Result<(f64, u64)> {
    let (high, low, values) =
        (keys.column(bench, 0, n)?, keys.column(bench, 0, n)?, keys::small_values(&bench.device, n)?);
    let (time, (keys, sums)) = bench.time(Clock::Wall, || keys::long_keys(&high, &low, &values))?;
    Ok((time, keys::checksum_unordered(&keys, &sums)?))
}

/// Builds a map of all the ids, and looks up every row.
fn look_up<K: Item + Number>(bench: &Bench, n: usize, keys: Keys) -> Result<(f64, u64)> {
    let (table, values) =
        (Keys { draw: Draw::Unique, ..keys }.column::<K>(bench, 1, keys.ids)?, bench.uniform(2, keys.ids)?);
    let needles = keys.column(bench, 0, n)?;
    let (time, found) = bench.time(Clock::Wall, || DeviceMap::from_pairs(&table, &values)?.get_each(&needles))?;
    Ok((time, keys::checksum_found(&found)?))
}

/// Builds a map of the rows, whose keys repeat.
fn build<K: Item + Number>(bench: &Bench, n: usize, keys: Keys) -> Result<(f64, u64)> {
    let (keys, values) = (keys.column::<K>(bench, 0, n)?, bench.uniform::<u32>(2, n)?);
    let (time, map) = bench.time(Clock::Wall, || DeviceMap::from_pairs(&keys, &values))?;
    Ok((time, map.entries().and_then(|(keys, values)| keys::checksum_unordered(&keys, &values))?))
}

fn join<K: Number>(bench: &Bench, left: &DeviceSlice<K>, right: &DeviceSlice<K>) -> Result<(f64, u64)> {
    let (time, (left, right)) = bench.time(Clock::Wall, || left.join(right))?;
    Ok((time, keys::checksum_unordered(&left, &right)?))
}

/// Joins the rows with all the ids.
fn join_unique<K: Item + Number>(bench: &Bench, n: usize, keys: Keys) -> Result<(f64, u64)> {
    join::<K>(bench, &keys.column(bench, 0, n)?, &Keys { draw: Draw::Unique, ..keys }.column(bench, 1, keys.ids)?)
}

/// The same where half of the rows have none of the ids.
fn join_half(bench: &Bench, n: usize, keys: Keys) -> Result<(f64, u64)> {
    let left = Keys { ids: 2 * keys.ids, ..keys }.column(bench, 0, n)?;
    join::<u32>(bench, &left, &Keys { draw: Draw::Unique, ..keys }.column(bench, 1, keys.ids)?)
}

/// Both sides have each id about 100 times, and the result has about `n` pairs.
fn join_repeats<K: Item + Number>(bench: &Bench, n: usize, keys: Keys) -> Result<(f64, u64)> {
    join::<K>(bench, &keys.column(bench, 0, n / 100)?, &keys.column(bench, 1, n / 100)?)
}

fn shipping_priority(bench: &Bench, n: usize) -> Result<Measurement> {
    let (device, orders, customers) = (&bench.device, n / 4, n / 40);
    let (customer_key, segment) =
        (DeviceVec::sequence(device, customers, 1, 1)?, programs::column(device, 0, customers, 0, 5)?);
    let (key, customer) =
        (keys::order_keys(device, orders, 1)?, programs::column(device, 1, orders, 1, customers as u32)?);
    let date = programs::column(device, 2, orders, 0, 2406)?;
    let (order, ship_date) = (keys::order_keys(device, 4 * orders, 4)?, keys::ship_dates(&date)?);
    let price = programs::column(device, 4, 4 * orders, 90_000, 10_000_000)?;
    let discount = programs::column(device, 5, 4 * orders, 0, 11)?;
    let (time, top) = bench.time(Clock::Blocking, || {
        let customers = HostCustomers { key: &customer_key, segment: &segment };
        let orders = HostOrders { key: &key, customer: &customer, date: &date };
        let items = HostLineItems { order: &order, ship_date: &ship_date, price: &price, discount: &discount };
        query::shipping_priority((customers, orders, items), 1, 1168)
    })?;
    exact(time, data::checksum(top.iter().flat_map(|&(key, revenue, date)| [key.into(), revenue, date.into()])))
}

/// A row against the peer's case of this name, with the keys as its shape.
fn row<'a>(bench: &'a Bench, (name, case): (&str, &str), work: Work, keys: Keys, sizes: &[usize]) -> Row<'a> {
    let ours = move |n| work(bench, n, keys).and_then(|(time, checksum)| exact(time, checksum));
    Row::new(format!("keys/{name} {}", keys.shape()), sizes, ours).against_shaped(
        "cub",
        &format!("keys/{case}"),
        &keys.shape(),
    )
}

/// Some numbers of ids, each with the ratio that it is to reach.
type Targets<'a> = &'a [(usize, f64)];

/// The works that have targets, each for 4-byte and for 8-byte keys.
fn targets(bench: &Bench) -> Vec<Row<'_>> {
    let groups = [(8, 8.0), (1000, 4.0), (100_000, 1.3), (1_000_000, 1.3), (NEARLY_DISTINCT, 0.95)];
    let works: [(&str, [Work; 2], Targets); 4] = [
        ("sum", [group_by::<u32, u32, op::Sum>, group_by::<u64, u32, op::Sum>], &groups),
        ("look-up", [look_up::<u32>, look_up::<u64>], &[(100_000, 3.0), (1_000_000, 3.0), (10_000_000, 3.0)]),
        (
            "join-unique",
            [join_unique::<u32>, join_unique::<u64>],
            &[(100_000, 2.5), (1_000_000, 2.5), (10_000_000, 2.5)],
        ),
        ("join-repeats", [join_repeats::<u32>, join_repeats::<u64>], &[(10_000, 1.5)]),
    ];
    let mut rows = Vec::new();
    for (name, works, targets) in works {
        for (key, work) in ["u32", "u64"].into_iter().zip(works) {
            let name = format!("{name}/{key}");
            let of = |&(ids, target)| row(bench, (&name, &name), work, Keys::uniform(ids), &[ROWS]).target(target);
            rows.extend(targets.iter().map(of));
        }
    }
    rows
}

/// Other types, operators and pipelines, which must not be slower than a sort.
fn neighbours(bench: &Bench) -> Vec<Row<'_>> {
    let works: [((&str, &str), Work); 8] = [
        (("max/u32/u64", "max/u32/u64"), group_by::<u32, u64, op::Max>),
        (("sum/u64/f64", "sum/u64/f64"), group_by::<u64, f64, op::Sum>),
        (("min/u32/f32", "min/u32/f32"), group_by::<u32, f32, op::Min>),
        (("value-counts", "value-counts"), value_counts),
        (("distinct", "distinct"), distinct),
        (("three-operators", "three"), three_aggregates::<false>),
        (("three-by-closure", "three"), three_aggregates::<true>),
        (("long-keys", "long-keys"), long_keys),
    ];
    let keys = [30, 3000, 30_000, 3_000_000, NEARLY_DISTINCT].map(Keys::uniform);
    let skewed = [Draw::Zipf, Draw::Runs].map(|draw| Keys { ids: 1_000_000, draw });
    let of = |(names, work)| {
        keys.into_iter().chain(skewed).map(move |keys| row(bench, names, work, keys, &[ROWS]).target(0.95))
    };
    let small = [8, 30_000, NEARLY_DISTINCT].map(|ids| {
        row(bench, ("sum/u32", "sum/u32"), group_by::<u32, u32, op::Sum>, Keys::uniform(ids), &[100_000, 2_000_000])
    });
    let halves = [1_000_000, 10_000_000]
        .map(|ids| row(bench, ("join-half/u32", "join-half/u32"), join_half, Keys::uniform(ids), &[ROWS]).target(0.95));
    works.into_iter().flat_map(of).chain(small).chain(halves).collect()
}

/// Keys that a poor hash function or a busy slot would make slow, against uniform ones. A second row checks each result.
fn patterns(bench: &Bench) -> Vec<Row<'_>> {
    let (all, hot) = (&[Draw::Hot, Draw::Progression, Draw::HighBits][..], &[Draw::Hot][..]);
    let works: [(&str, Work, &[usize], &[Draw]); 7] = [
        ("sum/u32", group_by::<u32, u32, op::Sum>, &[1000, 1_000_000], all),
        ("sum/u32", group_by::<u32, u32, op::Sum>, &[8, NEARLY_DISTINCT], hot),
        ("sum/u64/f64", group_by::<u64, f64, op::Sum>, &[1000, 1_000_000], all),
        ("long-keys", long_keys, &[1000, 1_000_000, NEARLY_DISTINCT], hot),
        ("build/u32", build::<u32>, &[1_000_000], all),
        ("look-up/u32", look_up::<u32>, &[1_000_000], hot),
        ("join-unique/u32", join_unique::<u32>, &[1_000_000, 10_000_000], hot),
    ];
    let mut rows = Vec::new();
    for (name, work, counts, draws) in works {
        for keys in counts.iter().flat_map(|&ids| draws.iter().map(move |&draw| Keys { ids, draw })) {
            let time = move |n, keys| verified(work(bench, n, keys)?.0, true);
            let timed = Row::new(format!("keys/{name} {}", keys.shape()), &[ROWS], move |n| time(n, keys)).target(0.5);
            rows.push(timed.against_rust("uniform keys", move |n| time(n, Keys::uniform(keys.ids))));
            rows.push(row(bench, (name, name), work, keys, &[ROWS]));
        }
    }
    rows
}

/// The microseconds of the call that compiles the most of a group-by's kernels, if that is the case.
pub fn first_call(bench: &Bench, case: &str, n: usize) -> Option<Result<f64>> {
    (case == FIRST_CALL).then(|| Ok(group_by::<u64, f64, op::Sum>(bench, n, Keys::uniform(100_000))?.0))
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let query = Row::new("keys/tpch-q3", &[ROWS], |n| shipping_priority(bench, n)).target(0.9).against("cuda/tpch-q3");
    let first =
        Row::new(format!("first-call/{FIRST_CALL}"), &[ROWS / 10], |n| families::first_call_apart(FIRST_CALL, n, ""));
    let first = first.target(1.0).against_rust("0.5 s", |_| verified(families::FIRST_CALL_LIMIT, true));
    targets(bench).into_iter().chain([query, first]).chain(neighbours(bench)).chain(patterns(bench)).collect()
}
