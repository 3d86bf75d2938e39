//! Users' own kernels: block kernels, the block layer's collective operations, and kernels for `cuda_std`.

use devvec::prelude::*;
use devvec::{Element, Grid};

use super::GIB;
use crate::Result;
use crate::bench::{Bench, approximate, checksummed};
use crate::data::Item;
use crate::examples::cuda_std;
use crate::examples::tiles::{self, BODIES_AT_ONCE, DEPTH, ROWS_AT_ONCE, SIDE};
use crate::kernels::blocks;
use crate::row::{Measurement, Row};
use crate::timing::Clock;

/// The sides of the products' matrices.
const PRODUCT_SIDES: [usize; 2] = [2048, 3001];

fn transpose(bench: &Bench, n: usize) -> Result<Measurement> {
    let (input, mut output) = (bench.uniform(0, n * n)?, bench.filled(n * n, 0.0)?);
    let grid = Grid::new((n.div_ceil(SIDE), n.div_ceil(SIDE)), (SIDE, ROWS_AT_ONCE));
    let (time, ()) =
        bench.time(Clock::Device, || tiles::transpose(grid, input.as_matrix(n, n)?, output.as_matrix_mut(n, n)?))?;
    checksummed(time, &output)
}

type Floats = DeviceSlice<f32>;

/// Times a call that makes so many floats of two inputs of as many.
fn of_two(
    bench: &Bench,
    len: usize,
    call: impl Fn(&Floats, &Floats, &mut Floats) -> devvec::Result<()>,
) -> Result<Measurement> {
    let (a, b, mut c) = (bench.uniform(0, len)?, bench.uniform(1, len)?, bench.filled(len, 0.0)?);
    checksummed(bench.time(Clock::Device, || call(&a, &b, &mut c))?.0, &c)
}

fn product<const PATCH: usize, const WIDTH: usize>(bench: &Bench, n: usize) -> Result<Measurement> {
    let grid = Grid::new((n.div_ceil(WIDTH), n.div_ceil(WIDTH)), (DEPTH, DEPTH));
    of_two(bench, n * n, |a, b, c| {
        tiles::product::<PATCH, WIDTH>(grid, a.as_matrix(n, n)?, b.as_matrix(n, n)?, c.as_matrix_mut(n, n)?)
    })
}

fn n_body(bench: &Bench, n: usize) -> Result<Measurement> {
    let (bodies, grid) = (bench.uniform::<f32>(0, 4 * n)?, Grid::covering(n, BODIES_AT_ONCE));
    let (bodies, mut next) = (bodies.as_arrays()?, bench.filled(n, [0.0; 4])?);
    let mut step = |velocities: &mut DeviceSlice<_>| tiles::n_body_step(grid, &bodies, &mut next, velocities, 1e-3);
    let mut velocities = bench.filled(n, [0.0; 3])?;
    let (time, ()) = bench.time(Clock::Device, || step(&mut velocities))?;
    velocities.fill([0.0; 3]).and_then(|()| step(&mut velocities))?;
    approximate(time, velocities.to_vec()?.as_flattened().iter().map(|&speed| f64::from(speed).powi(2)).sum::<f64>())
}

fn vector_sum(bench: &Bench, n: usize) -> Result<Measurement> {
    // SAFETY: the three have one length.
    of_two(bench, n, |a, b, c| unsafe { cuda_std::vector_sum(Grid::covering(n, 256), a, b, c) })
}

fn matrix_product(bench: &Bench, n: usize) -> Result<Measurement> {
    // SAFETY: `c` has so many rows and columns, and the blocks are the kernel's.
    of_two(bench, n * n, |a, b, c| unsafe {
        cuda_std::matrix_product(Grid::covering((n, n), (16, 16)), a, b, c, n, n, n)
    })
}

/// The row for a kernel whose blocks each take a tile of so many items from each of so many threads.
fn collective<'a, T: Item + Element + Default>(
    bench: &'a Bench,
    (work, [threads, items]): (&str, [usize; 2]),
    kernel: fn(Grid, &DeviceSlice<T>, &mut DeviceSlice<T>) -> devvec::Result<()>,
) -> Row<'a> {
    let (name, tile) = (format!("{work}-{}-{threads}x{items}", std::any::type_name::<T>()), threads * items);
    let inputs_per_output = if work == "reduce" { tile } else { 1 };
    let ours = move |n| {
        let (input, mut output) = (bench.uniform(0, n)?, bench.filled(n / inputs_per_output, T::default())?);
        checksummed(bench.time(Clock::Device, || kernel(Grid::new(n / tile, threads), &input, &mut output))?.0, &output)
    };
    Row::new(format!("block/{name}"), &[GIB / size_of::<T>() / tile * tile], ours)
        .target(0.95)
        .against(format!("cub/block-{name}"))
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let row = |name: &str, sizes: &[usize], ours: fn(&Bench, usize) -> Result<Measurement>| {
        Row::new(name, sizes, move |n| ours(bench, n))
    };
    vec![
        row("block/transpose", &[16_384, 12_001], transpose).target(0.95).against("cuda/tiled-transpose"),
        row("block/product-1", &PRODUCT_SIDES, product::<1, 16>).target(0.95).against("cuda/tiled-product-1"),
        row("block/product-4", &PRODUCT_SIDES, product::<4, 64>).target(0.95).against("cuda/tiled-product-4"),
        row("block/n-body", &[1 << 17, 50_000], n_body).target(0.95).against("cuda/n-body"),
        collective(bench, ("reduce", [256, 8]), blocks::reduce::<u32, 256, 8>),
        collective(bench, ("reduce", [128, 7]), blocks::reduce::<u64, 128, 7>),
        collective(bench, ("reduce", [512, 16]), blocks::reduce::<u16, 512, 16>),
        collective(bench, ("scan", [256, 8]), blocks::scan::<u32, 256, 8>),
        collective(bench, ("scan", [128, 7]), blocks::scan::<u64, 128, 7>),
        collective(bench, ("scan", [512, 16]), blocks::scan::<u16, 512, 16>),
        collective(bench, ("sort", [256, 8]), blocks::sort::<u32, 256, 8>),
        collective(bench, ("sort", [128, 16]), blocks::sort::<f32, 128, 16>),
        collective(bench, ("sort", [128, 7]), blocks::sort::<u64, 128, 7>),
        collective(bench, ("sort", [256, 16]), blocks::sort::<u16, 256, 16>),
        collective(bench, ("sort-by", [256, 8]), blocks::sort_pairs::<256, 8>),
        collective(bench, ("sort-by", [128, 7]), blocks::sort_pairs::<128, 7>),
        row("cuda-std/vector-sum", &super::LARGE, vector_sum).target(0.9).against("cuda/vector-sum"),
        row("cuda-std/product", &PRODUCT_SIDES, matrix_product).target(0.9).against("cuda/tiled-product-1"),
    ]
}
