//! The first calls of pipelines with large items, whose kernels take the driver longest to compile.

use devvec::Number;

use crate::bench::{Bench, verified};
use crate::row::Row;
use crate::timing::Clock;
use crate::{Result, families};

mod kernels;

/// The most microseconds that such a call may take.
const LIMIT: f64 = 2e6;

/// Enough items for every phase to be launched, and few enough that the time is the compiler's.
const ITEMS: usize = 10_000;

/// Gives the microseconds of a call on so many items, and whether its result is right.
type Case = fn(&Bench, usize) -> Result<(f64, bool)>;

const CASES: [(&str, Case); 8] = [
    ("large/scan/u8x1021", scan::<u8, 1021>),
    ("large/scan/f64x128", scan::<f64, 128>),
    ("large/scan/u32x72", scan::<u32, 72>),
    ("large/tally/u32x72", |bench, n| {
        let bytes = bench.filled(n, 71)?;
        let (time, table) = bench.time(Clock::Wall, || kernels::tally(&bytes))?;
        Ok((time, table[..71] == [0; 71] && table[71] as usize == n))
    }),
    ("large/reduce/u32x1023", |bench, n| {
        let items = bench.filled(n, [1; 1023])?;
        let (time, total) = bench.time(Clock::Wall, || kernels::reduce(&items))?;
        Ok((time, total == Some([n as u32; 1023])))
    }),
    ("large/segments/u8x63", |bench, n| {
        let items = bench.filled(n, [1; 63])?;
        let (time, totals) = bench.time(Clock::Wall, || kernels::segments(&items, n / 2))?;
        Ok((time, totals.to_vec()? == [[(n / 2) as u8; 63]; 2]))
    }),
    ("large/bins/u8x63", |bench, n| {
        let items = bench.filled(n, [1; 63])?;
        let (time, totals) = bench.time(Clock::Wall, || kernels::bins(&items, n / 2))?;
        Ok((time, totals.to_vec()? == vec![[2; 63]; n / 2]))
    }),
    ("large/sort/u8x63", |bench, n| {
        let falling = Vec::from_iter((0..n).map(|index| [!(index as u8); 63]));
        let mut items = devvec::DeviceVec::from_slice(&bench.device, &falling)?;
        let (time, ()) = bench.time(Clock::Wall, || kernels::sort(&mut items))?;
        Ok((time, items.to_vec()?.is_sorted()))
    }),
];

fn scan<T: Number, const N: usize>(bench: &Bench, n: usize) -> Result<(f64, bool)> {
    let items = bench.filled(n, [T::ONE; N])?;
    let (time, scanned) = bench.time(Clock::Wall, || kernels::scan(&items))?;
    let expected = std::iter::successors(Some([T::ONE; N]), |&total| Some(kernels::add(total, [T::ONE; N])));
    Ok((time, scanned.to_vec()?.into_iter().eq(expected.take(n))))
}

/// The microseconds of a case's call, if it is one of these.
pub fn first_call(bench: &Bench, case: &str, n: usize) -> Option<Result<f64>> {
    let (_, run) = CASES.iter().find(|(name, _)| *name == case)?;
    Some(run(bench, n).and_then(|(time, is_right)| is_right.then_some(time).ok_or("the result is wrong".into())))
}

pub fn rows(_: &Bench) -> Vec<Row<'_>> {
    let row = |(case, _): (&'static str, Case)| {
        let row = Row::new(format!("first-call/{case}"), &[ITEMS], move |n| families::first_call_apart(case, n, ""));
        row.target(1.0).against_rust("2 s", |_| verified(LIMIT, true))
    };
    CASES.map(row).into()
}
