//! Matrices.

#[path = "../kernels/matrix.rs"]
mod kernels;

use std::fmt::Debug;

use devvec::prelude::*;
use devvec::{MatrixView, Storable};
use devvec_tests::*;
use kernels::{affine, compose};
use proptest::prelude::*;

/// A matrix inside a larger one.
#[derive(Clone, Copy, Debug)]
struct Shape {
    rows: usize,
    columns: usize,
    /// The columns on its left, and on its right.
    margins: [usize; 2],
    seed: u64,
}

impl Shape {
    fn pitch(self) -> usize {
        self.margins[0] + self.columns + self.margins[1]
    }

    fn items<T>(self, make: impl FnMut(u64) -> T) -> Vec<T> {
        random(self.seed, self.rows * self.pitch(), make)
    }

    fn view<T>(self, all: &DeviceSlice<T>) -> devvec::Result<MatrixView<'_, T>> {
        all.as_matrix(self.rows, self.pitch())?.slice(.., self.margins[0]..self.margins[0] + self.columns)
    }

    fn at<T: Copy>(self, all: &[T], row: usize, column: usize) -> T {
        all[row * self.pitch() + self.margins[0] + column]
    }

    /// Each row, or each column, folded.
    fn folds<T: Copy, R: Copy>(self, all: &[T], of_rows: bool, initial: R, op: impl Fn(R, T) -> R) -> Vec<R> {
        let (lines, len) = if of_rows { (self.rows, self.columns) } else { (self.columns, self.rows) };
        let at = |line, place| if of_rows { self.at(all, line, place) } else { self.at(all, place, line) };
        (0..lines).map(|line| (0..len).map(|place| at(line, place)).fold(initial, &op)).collect()
    }
}

/// Checks a property on empty matrices, and on so many wide, tall and square ones.
#[track_caller]
fn check_shapes(cases: u32, property: impl Fn(Shape) -> devvec::Result<()>) {
    for (rows, columns) in [(0, 0), (0, 5), (5, 0), (1, 1), (2, longest() / 4), (longest() / 4, 2)] {
        property(Shape { rows, columns, margins: [0, rows % 2], seed: 0 }).unwrap();
    }
    // Rows of whole words with no gaps, short and long; and odd ones, which are joined and leave some over.
    for (rows, columns) in [(132, 36), (20, 404), (4, 8), (longest() / 8 + 3, 3), (1027, 33)] {
        property(Shape { rows, columns, margins: [0; 2], seed: 5 }).unwrap();
    }
    let (side, margin) = (prop_oneof![1..20usize, 1..200usize, (0..8).prop_map(|power| 1usize << power)], || {
        prop_oneof![Just(0), 0..5usize]
    });
    check(
        cases,
        (lengths(), side, any::<bool>(), [margin(), margin()], any::<u64>()),
        |(len, side, is_wide, margins, seed)| {
            let other = len / 2 / side + 1;
            let (rows, columns) = if is_wide { (side, other) } else { (other, side) };
            property(Shape { rows, columns, margins, seed })
        },
    );
}

#[test]
fn rows_and_columns_are_reduced() {
    fn of<T: Sample>() {
        check_shapes(6, |shape| {
            let (x, greater) = (shape.items(T::sample), |a, b| if b > a { b } else { a });
            let all = Guarded::new(&x, shape.seed as usize % 5, T::ONE);
            let all = all.view();
            let (matrix, mut out) = (shape.view(&all)?, Guarded::blank(shape.columns, 1, T::ONE));
            assert_same(&matrix.reduce_rows(T::ONE, op::Sum)?.to_vec()?, &shape.folds(&x, true, T::ONE, T::add_to));
            assert_same(&matrix.reduce_rows(T::ZERO, op::Max)?.to_vec()?, &shape.folds(&x, true, T::ZERO, greater));
            matrix.reduce_columns_into(T::ONE, op::Sum, &mut out.view_mut())?;
            out.assert_holds(&shape.folds(&x, false, T::ONE, T::add_to));
            Ok(())
        });
    }
    for_each_type!(of: i8, u16, f32, i64);
}

#[test]
fn closures_keep_their_operands_in_order() {
    check_shapes(14, |shape| {
        let (x, then) = (shape.items(|bits| bits as i32), |total, item| compose(total, affine(item)));
        let all = upload(&x);
        assert_same(&kernels::along_rows(shape.view(&all)?)?.to_vec()?, &shape.folds(&x, true, [3, 5], then));
        let shifts = Vec::from_iter(shape.folds(&x, false, [3, 5], then).into_iter().map(|total| total[1]));
        assert_same(&kernels::down_columns(shape.view(&all)?)?.to_vec()?, &shifts);
        if shape.pitch() > 0 {
            let mut out = Guarded::blank(shape.rows, 0, 9);
            kernels::row_dots(&all, &Guarded::blank(x.len(), 1, 3).view(), shape.pitch(), &mut out.view_mut())?;
            let dot = |row: &[i32]| row.iter().fold(0, |sum: i32, item| sum.wrapping_add(item.wrapping_mul(3)));
            out.assert_holds(&Vec::from_iter(x.chunks(shape.pitch()).map(dot)));
        }
        Ok(())
    });
}

#[test]
fn long_float_sums_stay_accurate() -> devvec::Result<()> {
    let len = longest() * 4;
    let tenths = DeviceVec::filled(device(), 2 * len, 0.1f32)?;
    let sums =
        [tenths.as_matrix(2, len)?.reduce_rows(0.0, op::Sum)?, tenths.as_matrix(len, 2)?.reduce_columns(0.0, op::Sum)?];
    for sum in [sums[0].to_vec()?, sums[1].to_vec()?].concat() {
        assert!((f64::from(sum) / (0.1 * len as f64) - 1.0).abs() < 4e-6, "{sum}");
    }
    Ok(())
}

#[test]
fn any_item_is_transposed_copied_and_filled() {
    fn of<T: Storable + PartialEq + Debug>(make: fn(u64) -> T) {
        check_shapes(5, |shape| {
            let (x, Shape { rows, columns, .. }) = (shape.items(make), shape);
            let all = upload(&x);
            let (matrix, cells) = (shape.view(&all)?, || 0..rows * columns);
            let transposed = Vec::from_iter(cells().map(|cell| shape.at(&x, cell % rows, cell / rows)));
            assert_same(&matrix.transpose()?.to_vec()?, &transposed);
            assert_same(
                &matrix.to_vec()?,
                &Vec::from_iter(cells().map(|cell| shape.at(&x, cell / columns, cell % columns))),
            );

            // Each row of the output has one more item, which is filled first and must then stay.
            let mut out = Guarded::blank(columns * (rows + 1), 3, make(1));
            out.view_mut().as_matrix_mut(columns, rows + 1)?.slice_mut(.., rows..)?.fill(make(2))?;
            matrix.transpose_into(out.view_mut().as_pitched_matrix_mut(columns, rows, rows + 1)?)?;
            let line = |column| transposed[column * rows..][..rows].iter().copied().chain([make(2)]);
            out.assert_holds(&Vec::from_iter((0..columns).flat_map(line)));
            Ok(())
        });
    }
    of(|bits| bits as u8);
    of(|bits| bits as u16);
    of(|bits| bits as u32);
    of(|bits| bits);
    of(|bits| u128::from(bits) << 30);
    of(|bits| [bits as u16, 1, (bits >> 16) as u16]);
    of(|_| ());
}

#[test]
fn a_stencil_matches_a_loop() {
    check_shapes(10, |shape| {
        let (x, Shape { rows, columns, margins: [left, _], .. }) = (shape.items(|bits| bits as i32), shape);
        let (mut out, mut expected) = (Guarded::blank(x.len(), shape.seed as usize % 3, 9), vec![9; x.len()]);
        let mut whole = out.view_mut();
        let mut whole = whole.as_matrix_mut(rows, shape.pitch())?;
        kernels::edges(shape.view(&upload(&x))?, whole.slice_mut(.., left..left + columns)?)?;
        for (row, column) in (0..rows * columns).map(|cell| (cell / columns, cell % columns)) {
            let at = |row, column| shape.at(&x, row, column);
            let next = if row + 1 < rows { at(row + 1, column) } else { at(row, 0) };
            expected[row * shape.pitch() + left + column] =
                at(row, column).wrapping_sub(at(row, column.saturating_sub(1))) ^ at((row + 2).min(rows - 1), 0) ^ next;
        }
        out.assert_holds(&expected);
        Ok(())
    });
}

#[test]
fn arrays_and_their_items_are_views_of_each_other() -> devvec::Result<()> {
    let mut x = upload(&[1, 2, 3, 4, 5, 6]);
    x.as_arrays_mut::<3>()?.reverse()?;
    assert_eq!(x.to_vec()?, [4, 5, 6, 1, 2, 3]);
    let mut pairs = x.as_arrays::<2>()?.try_clone()?;
    pairs.as_flattened_mut().sort()?;
    assert_eq!(pairs.to_vec()?, [[1, 2], [3, 4], [5, 6]]);
    x.as_matrix_mut(3, 2)?.row_mut(1)?.fill(0)?;
    assert_eq!(x.as_matrix(2, 3)?.row(1)?.to_vec()?, [0, 2, 3]);
    assert_fails(x.as_arrays::<4>(), &["6 items", "arrays of 4"]);
    assert_fails(x.as_arrays::<0>(), &["6 items", "arrays of 0"]);
    Ok(())
}

#[test]
fn shapes_and_indices_that_do_not_fit_are_named() -> devvec::Result<()> {
    let (x, mut out) = (upload(&[1; 12]), upload(&[9; 12]));
    assert_fails(x.as_matrix(5, 3), &["5 × 3", "15 items", "has 12"]);
    assert_fails(x.as_matrix(usize::MAX, 2), &["36893488147419103230 items"]);
    assert_fails(x.as_pitched_matrix(3, 4, 3), &["pitch 3", "4 columns"]);
    assert_fails(x.as_pitched_matrix(3, 4, 5), &["spans 14", "has 12"]);
    assert_fails(x.as_pitched_matrix(3, 4, usize::MAX), &["has 12"]);
    assert_eq!(x.as_pitched_matrix(1, 4, usize::MAX)?.reduce_columns(0, op::Sum)?.to_vec()?, [1; 4]);
    let matrix = x.as_matrix(3, 4)?;
    assert_fails(matrix.slice(1..4, ..), &["1..4", "3"]);
    assert_fails(matrix.row(3), &["index 3", "length 3"]);
    assert_fails(matrix.transpose_into(out.as_matrix_mut(3, 4)?), &["3 × 4", "4 × 3"]);
    assert_fails(out.as_matrix_mut(2, 6)?.copy_from(matrix), &["2 × 6", "3 × 4"]);
    assert_fails(matrix.reduce_rows_into(0, op::Sum, &mut out), &["3", "12"]);
    assert_fails(matrix.transpose_into(DeviceVec::zeros(&Device::cpu(), 12)?.as_matrix_mut(4, 3)?), &["two devices"]);
    assert_fails(kernels::row_dots(&x, &upload(&[1; 12]), 5, &mut out), &["12 items", "rows of 5"]);
    assert_fails(kernels::row_dots(&x, &upload(&[1; 12]), 0, &mut out), &["12 items", "rows of 0"]);
    assert_eq!(out.to_vec()?, [9; 12]);
    assert_fails(
        kernels::edges(matrix.slice(.., ..3)?, out.as_matrix_mut(3, 4)?),
        &["column 3", "3 columns", "matrix.rs"],
    );
    assert_fails(
        kernels::edges(matrix.slice(..0, ..)?, out.slice_mut(..1)?.as_matrix_mut(1, 1)?),
        &["row 0", "0 rows"],
    );
    assert_fails(kernels::above(matrix, out.as_arrays_mut()?.as_matrix_mut(2, 2)?), &["row -1", "3 rows"]);
    Ok(())
}

#[test]
#[ignore = "takes gigabytes"]
fn matrices_past_32_bits_work() -> devvec::Result<()> {
    let (rows, columns) = (70_001, 65_537);
    let x = DeviceVec::sequence(device(), rows * columns, 0u8, 1)?;
    let turned = x.as_matrix(rows, columns)?.transpose()?;
    let last = Vec::from_iter((0..rows).map(|row| (row * columns + columns - 1) as u8));
    assert_same(&turned.as_matrix(columns, rows)?.row(columns - 1)?.to_vec()?, &last);
    let sums = x.as_matrix(rows, columns)?.reduce_rows(0, op::Sum)?;
    assert_same(&sums.to_vec()?, &last);
    assert!(turned.as_matrix(columns, rows)?.reduce_columns(0, op::Sum)?.equals(&sums)?);
    Ok(())
}
