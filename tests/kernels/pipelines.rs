//! The pipelines of `tests/pipelines.rs`. Each does several things, because every kernel takes time to compile.

use devvec::kernel::*;
use half::{bf16, f16};
use num_complex::Complex32;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
pub struct Point {
    pub x: f32,
    pub y: f32,
}

/// Has padding, and an order of fields that is the compiler's to choose.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Padded {
    pub tag: u8,
    pub value: u64,
    pub small: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub enum Shape {
    Dot,
    Circle(u32),
    Rectangle { width: u16, is_filled: bool },
}

impl Shape {
    pub fn grown(self, by: u32) -> Self {
        match self {
            Self::Dot => Self::Rectangle { width: by as u16, is_filled: true },
            Self::Circle(radius) => Self::Circle(radius.wrapping_add(by)),
            Self::Rectangle { .. } => Self::Dot,
        }
    }
}

#[pipeline]
pub fn count_inside(points: Slice<Point>, radius: f32) -> impl Reduction<usize> {
    points.filter(move |p| p.x * p.x + p.y * p.y < radius * radius).count()
}

#[pipeline]
pub fn dot(x: Slice<i64>, y: Slice<i64>) -> impl Reduction<i64> {
    x.zip(y).map(|(a, b)| a * b).reduce(0, |a, b| a + b)
}

// Sources and adaptors

#[pipeline]
pub fn medley(x: Slice<i32>, indices: Slice<u32>, [skip, step, take]: [usize; 3]) -> impl Collection<(usize, i32)> {
    let computed = range(-3..40).chain(repeat(7, skip)).chain(from_fn(5, |index| -(index as i32)));
    x.skip(skip).rev().step_by(step).chain(computed).chain(x.gather(indices)).take(take).enumerate().collect()
}

#[pipeline]
pub fn rises(x: Slice<u16>, skip: usize, output: SliceMut<u32>) -> impl Action {
    let window = x.enumerate().skip(skip).take(output.len() + 1);
    window.pairs().map(|((index, a), (_, b))| u32::from(b.wrapping_sub(a)) + index as u32).write_to(output)
}

pub type Six = (u8, bool, [u16; 3], Padded, Shape, u128);

pub fn mix((byte, flag, array, padded, shape, wide): Six) -> (Option<u8>, (Shape, Padded), i128) {
    let padded = Padded { small: array[1] ^ array[2], ..padded };
    (flag.then_some(byte), (shape.grown(array[0].into()), padded), (wide / (u128::from(padded.value) + 1)) as i128)
}

#[pipeline]
#[allow(clippy::too_many_arguments)]
pub fn zip_and_unzip(
    a: Slice<u8>,
    b: Slice<bool>,
    c: Slice<[u16; 3]>,
    d: Slice<Padded>,
    e: Slice<Shape>,
    f: Slice<u128>,
    first: SliceMut<Option<u8>>,
    second: SliceMut<(Shape, Padded)>,
    third: SliceMut<i128>,
) -> impl Action {
    zip((a, b, c, d, e, f)).map(mix).write_to((first, second, third))
}

// Terminals

#[pipeline(T = [u8, [u8; 3], Padded])]
pub fn masked<T: Element>(x: Slice<T>, mask: Slice<bool>, output: SliceMut<T>) -> impl Reduction<usize> {
    x.zip(mask).filter_map(|(item, keep)| keep.then_some(item)).collect_into(output)
}

#[pipeline]
pub fn saxpy(a: f32, x: Slice<f32>, y: SliceMut<f32>) -> impl Action {
    y.update_with(x, move |y, x| a.mul_add(x, y))
}

#[pipeline]
pub fn retain_below(x: SliceMut<u32>, bound: u32) -> impl Reduction<usize> {
    x.retain(move |&item| item < bound)
}

#[pipeline]
pub fn split_at_bound(x: Slice<u32>, bound: u32) -> impl Collections<u32, u32> {
    x.partition(move |&item| item < bound)
}

#[pipeline]
pub fn run_starts(x: Slice<u8>) -> impl Collection<usize> {
    x.enumerate().dedup_by_key(|pair| pair.1).map(|pair| pair.0).collect()
}

/// Every word of an item is its position, so a torn one shows. Odd positions are left out.
#[pipeline(N = [1, 5])]
pub fn scatter_positions<const N: usize>(indices: Slice<u32>, output: SliceMut<[u32; N]>) -> impl Action {
    indices.enumerate().filter_map(|(at, index)| (at % 2 == 0).then_some((index, [at as u32; N]))).scatter(output)
}

#[pipeline]
pub fn first_below(x: Slice<u32>, bound: u32) -> impl Reduction<Option<usize>> {
    x.position(move |item| item < bound)
}

#[pipeline]
pub fn any_odd_below(x: Slice<u32>, bound: u32) -> impl Reduction<bool> {
    x.filter(|item| item % 2 == 1).any(move |item| item < bound)
}

#[pipeline]
pub fn all_from(x: Slice<u32>, bound: u32) -> impl Reduction<bool> {
    x.all(move |item| item >= bound)
}

/// `max_by` is written with `min_by`, and `max_by_key` with `min_by_key`.
#[pipeline]
pub fn greatest_tag(x: Slice<Padded>) -> impl Reduction<Option<Padded>> {
    x.max_by(|a, b| a.tag.cmp(&b.tag))
}

#[pipeline]
pub fn highest(points: Slice<Point>) -> impl Reduction<Option<Point>> {
    points.max_by_key(|point| point.y)
}

#[pipeline]
pub fn least_even(x: Slice<i128>) -> impl Reduction<Option<i128>> {
    x.filter(|item| item % 2 == 0).min()
}

#[pipeline]
pub fn odd_product(on_to: u64) -> impl Reduction<u64> {
    range(0..on_to).map(|number| number | 1).product()
}

#[pipeline]
pub fn signal(real: Slice<f16>, imaginary: Slice<bf16>, phase: Complex32) -> impl Reduction<Complex32> {
    real.zip(imaginary).map(move |(re, im)| Complex32::new((re + re).to_f32(), im.to_f32()) * phase).sum()
}

// Maths

macro_rules! functions {
    ($x:expr) => {{
        let x = $x;
        let exact = [x.sqrt(), x.mul_add(x, -1.0), x.floor(), x.ceil(), x.round(), x.fract(), (-x).abs(), x.max(2.0)];
        (exact, [x.exp(), x.ln(), x.sin(), x.cos(), x.powf(1.7), x.powi(3), x.atan2(2.0), x.tanh()])
    }};
}

/// The results that every back end must round alike, and the others.
pub type Functions<T> = ([T; 8], [T; 8]);

pub fn functions(x: f64) -> (Functions<f32>, Functions<f64>) {
    (functions!(x as f32), functions!(x))
}

#[pipeline]
pub fn tabulate(x: Slice<f64>, single: SliceMut<Functions<f32>>, double: SliceMut<Functions<f64>>) -> impl Action {
    x.map(functions).write_to((single, double))
}

pub type Draw = ([u32; 4], f32, i16, f64);

#[pipeline]
pub fn draw(random: Random, first: usize, output: SliceMut<Draw>) -> impl Action {
    let len = output.len();
    let bits = from_fn(len, move |index| random.bits(first.wrapping_add(index)));
    zip((bits, random.uniform(len), random.uniform(len), random.normal(len))).write_to(output)
}

// Operators that do not commute, and that refuse made-up operands

pub type Matrix = [u32; 4];

fn is_unimodular([a, b, c, d]: Matrix) -> bool {
    a.wrapping_mul(d).wrapping_sub(b.wrapping_mul(c)) == 1
}

pub fn multiply(left: Matrix, right: Matrix) -> Matrix {
    assert!(is_unimodular(left) && is_unimodular(right));
    let cell = |row: usize, column: usize| {
        left[row].wrapping_mul(right[column]).wrapping_add(left[row + 1].wrapping_mul(right[column + 2]))
    };
    [cell(0, 0), cell(0, 1), cell(2, 0), cell(2, 1)]
}

#[pipeline]
pub fn matrix_product(x: Slice<Matrix>, initial: Matrix) -> impl Reduction<Matrix> {
    x.reduce(initial, multiply)
}

pub type Permutation = [u8; 5];

pub fn compose(first: Permutation, second: Permutation) -> Permutation {
    let is_real = |items: Permutation| items.iter().fold(0u32, |seen, &item| seen | 1 << item.min(5)) == 31;
    assert!(is_real(first) && is_real(second));
    first.map(|item| second[usize::from(item)])
}

#[pipeline]
pub fn compose_those_moving_zero(x: Slice<Permutation>) -> impl Reduction<Option<Permutation>> {
    x.filter(|permutation| permutation[0] != 0).reduce_with(compose)
}

// Mistakes

pub const DIVIDES_BY_ZERO: u32 = 100;
pub const ASSERTS: u32 = 101;
pub const OVERRUNS_AN_ARRAY: u32 = 102;
pub const OVERRUNS_THE_TABLE: u32 = 103;

/// Panics for the four items above, in four ways, if the table has 103 entries.
pub fn risky(item: u32, table: impl Fn(usize) -> u32) -> u32 {
    let quotient = 1000 / item.abs_diff(DIVIDES_BY_ZERO);
    assert!(item != ASSERTS);
    let step = [1, 2][usize::from(item == OVERRUNS_AN_ARRAY) * 2];
    quotient + step + table(item as usize)
}

fn look_up(item: u32, table: Slice<u32>) -> u32 {
    risky(item, |index| table[index])
}

#[pipeline]
pub fn risky_sum(x: Slice<u32>, table: Slice<u32>) -> impl Reduction<u32> {
    x.map(move |item| look_up(item, table)).sum()
}

#[pipeline]
pub fn risky_update(x: SliceMut<(u32, Shape)>, table: Slice<u32>) -> impl Action {
    x.update(move |(item, shape)| (item, shape.grown(look_up(item, table))))
}

#[pipeline]
pub fn risky_filter(x: Slice<u32>, table: Slice<u32>) -> impl Collection<u32> {
    x.filter(move |&item| look_up(item, table).is_multiple_of(2)).collect()
}

#[pipeline]
pub fn risky_position(x: Slice<u32>, table: Slice<u32>) -> impl Reduction<Option<usize>> {
    x.position(move |item| look_up(item, table) == 0)
}

#[pipeline]
pub fn subtract_first(x: Slice<u32>, output: SliceMut<u32>) -> impl Action {
    let first = x[0];
    x.map(move |item| item.wrapping_sub(first)).write_to(output)
}

/// Of one size on both targets, but with its fields in another order.
#[derive(Clone, Copy, Debug, Element)]
#[repr(C)]
pub struct TwoFaced {
    #[cfg(target_arch = "nvptx64")]
    pub other: u32,
    pub value: u32,
    #[cfg(not(target_arch = "nvptx64"))]
    pub other: u32,
}

#[pipeline]
pub fn values(x: Slice<[TwoFaced; 1]>, output: SliceMut<u32>) -> impl Action {
    x.map(|[item]| item.value).write_to(output)
}
