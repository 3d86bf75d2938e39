use crate::bench::{Bench, verified};
use crate::kernels::tune as k;
use crate::row::Row;
use crate::timing::Clock;
use devvec::prelude::*;
pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    macro_rules! stencil { ($($w:literal $r:literal),*) => {$(
        for (name, f) in [("a", k::a::<$w, $r> as fn(devvec::MatrixView<f32>, devvec::MatrixViewMut<f32>) -> devvec::Result<()>), ("b", k::b::<$w, $r>)] { for c in [16384, 7071, 200] {
            rows.push(Row::new(format!("tune-stencil-{name}-{}x{}-{c}", $w, $r), &[(1 << 27) / c * c], move |n| {
                let (x, mut y) = (bench.uniform::<f32>(0, n)?, bench.filled(n, 0.0)?);
                verified(bench.time(Clock::Device, || f(x.as_matrix(n / c, c)?, y.as_matrix_mut(n / c, c)?))?.0, true)
            }).against("cuda/copy-u32"));
        }}
    )*}}
    stencil!(2 4, 2 6, 2 8, 1 12);
    for bins in [1u32, 8, 33, 256, 1000, 3000, 10000, 1000000, 10000000] {
        for hot in [0, 1 << 31] {
            rows.push(
                Row::new(format!("tune-bins4-{bins}-{}", hot >> 31), &[1 << 26], move |n| {
                    let x = bench.uniform::<u32>(0, n)?;
                    let (t, r) = bench.time(Clock::Device, || k::bins4(&x, bins, hot))?;
                    verified(t, r.sum()? == x.sum()?)
                })
                .against_rust("atomics", move |n| {
                    let (x, mut y) = (bench.uniform::<u32>(0, n)?, bench.filled(bins.max(256) as usize, 0u32)?);
                    verified(bench.time(Clock::Device, || k::atomic4(&x, bins.max(256), &mut y))?.0, true)
                })
                .against_rust("ours-32B", move |n| {
                    let x = bench.uniform::<u32>(0, n)?;
                    let (t, r) = bench.time(Clock::Device, || k::bins32(&x, bins, hot))?;
                    verified(t, r.as_flattened().sum()? == 4 * x.sum_as::<u64>()?)
                }),
            );
        }
    }
    for c in [8, 100, 1001, 1000000] {
        rows.push(
            Row::new(format!("tune-closure-rows-{c}"), &[(1 << 28) / c * c], move |n| {
                let x = bench.uniform::<f32>(0, n)?;
                verified(bench.time(Clock::Device, || k::rows(x.as_matrix(n / c, c)?))?.0, true)
            })
            .against("cub/sum-u32"),
        );
        macro_rules! typed { ($($t:ident $op:ident),*) => {$(
        rows.push(Row::new(format!("tune-types-rows-{}-{c}", stringify!($t)), &[(1 << 27) / c * c], move |n| {
            let x = bench.uniform::<$t>(0, n)?;
            verified(bench.time(Clock::Device, || x.as_matrix(n / c, c)?.reduce_rows(0 as $t, op::$op))?.0, true)
        }).against(concat!("cub/sum-", stringify!($t))));
        rows.push(Row::new(format!("tune-types-columns-{}-{c}", stringify!($t)), &[(1 << 27) / c * c], move |n| {
            let x = bench.uniform::<$t>(0, n)?;
            verified(bench.time(Clock::Device, || x.as_matrix(n / c, c)?.reduce_columns(0 as $t, op::$op))?.0, true)
        }).against(concat!("cub/sum-", stringify!($t))));
        rows.push(Row::new(format!("tune-types-transpose-{}-{c}", stringify!($t)), &[(1 << 27) / c * c], move |n| {
            let x = bench.uniform::<$t>(0, n)?;
            verified(bench.time(Clock::Device, || x.as_matrix(n / c, c)?.transpose())?.0, true)
        }).against_rust("copy", move |n| {
            let x = bench.uniform::<$t>(0, n)?;
            verified(bench.time(Clock::Device, || x.try_clone())?.0, true)
        }));
        )*}}
        typed!(u8 Max, f32 Max, f64 Sum);
    }
    for mask in [3u32, 63] {
        rows.push(
            Row::new(format!("tune-spell-{mask}"), &[1 << 27], move |n| {
                let x = bench.uniform::<u32>(0, 2 * n / mask as usize)?;
                verified(bench.time(Clock::Device, || k::spell(&x, mask))?.0, true)
            })
            .against("cuda/copy-u32"),
        );
    }
    rows.push(
        Row::new("tune-tee", &[1 << 28], move |n| {
            let (x, mut y) = (bench.uniform::<u32>(0, n)?, bench.filled(n, 0)?);
            verified(bench.time(Clock::Device, || k::squares(&x, &mut y))?.0, true)
        })
        .against("cuda/copy-u32"),
    );
    rows.push(
        Row::new("tune-bfs-filter", &[1 << 22], move |n| {
            use crate::examples::breadth_first_search::kernels::*;
            let offsets = crate::kernels::programs::degrees(&bench.device, n)?.exclusive_scan(0, op::Sum)?;
            let targets = crate::kernels::programs::targets(&bench.device, offsets.get(n)? as usize, n as u64)?;
            let (t, levels) = bench.time(Clock::Blocking, || {
                let mut levels = DeviceVec::filled(&bench.device, n, UNSEEN)?;
                levels.slice_mut(..1)?.fill_zero()?;
                let (mut frontier, mut level) = (DeviceVec::zeros(&bench.device, 1)?, 0);
                while !frontier.is_empty() {
                    level += 1;
                    frontier =
                        advance2(HostGraph { offsets: &offsets, targets: &targets }, &frontier, level, &mut levels)?;
                }
                Ok(levels)
            })?;
            crate::bench::checksummed(t, &levels)
        })
        .against("cuda/breadth-first-search"),
    );
    rows
}
