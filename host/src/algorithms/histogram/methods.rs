//! Histograms.

use std::ops::{Bound, RangeBounds};

use devvec_gpu::math::FloatMath;
use devvec_gpu::number::{Bitwise, Primitive};
use devvec_gpu::order::Order;

use super::cpu::{self, FloatEdges};
use super::shipped::{self, FloatBins, IntegerBins};
use crate::call::Outputs;
use crate::{DeviceSlice, DeviceVec, Error, Integer, Number, Result};

fn integer_bins<B: Integer>(first: i128, last: i128, bins: usize) -> IntegerBins<B> {
    let span = (last - first + 1) as u128;
    let (whole, rest) = (bins as u128 / span, bins as u128 % span);
    // Long division, a word at a time, rounded up in the last word that is used.
    let (high, rest) = ((rest << 64) / span, (rest << 64) % span);
    let fraction = if size_of::<B>() == 8 {
        (high << 64) + (rest << 64).div_ceil(span)
    } else {
        (high + u128::from(rest > 0)) << 64
    };
    let fraction = [(fraction >> 64) as u64, fraction as u64];
    IntegerBins {
        first: Bitwise::truncate(first as u64),
        last: Bitwise::truncate((last - first) as u64),
        whole: whole as u64,
        fraction,
    }
}

/// Counts in even parts of the range between `ends` those samples that are between the two that are `counted`.
fn even_floats<T: FloatMath>(
    samples: &DeviceSlice<T>,
    [ends, counted]: [[f64; 2]; 2],
    bins: usize,
    outputs: &mut Outputs<(u64,)>,
) -> Result<()> {
    let scale = FloatBins::new(ends, counted, bins);
    if let Some(items) = samples.on_cpu(&[outputs.device()])
        && let Some(edges) = FloatEdges::new((samples.device(), items.len()), (ends, bins), |sample| scale.bin(sample))
    {
        return edges.count(items, outputs);
    }
    shipped::even_floats(samples, scale, bins, outputs)
}

/// Histograms. Counts are exact; samples outside the bins, and NaN, are not counted.
impl<T: Number> DeviceSlice<T> {
    /// The number of samples in each of `bins` even parts of a range.
    ///
    /// For integers the edges are exact: of the `n` values in the range, the `i`th is in bin `i * bins / n`, and `..`
    /// is the whole type. For floats they are exact too, so `0.3f64`, which is below 3/10, is in bin 2 of 10
    /// over `0.0..1.0`. Both ends must be finite, and with `..=` the last bin includes the end.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let x = DeviceVec::from_slice(&Device::auto()?, &[0u32, 1, 5, 7, 8])?;
    /// assert_eq!(x.histogram(4, 0..8)?.to_vec()?, [2, 0, 1, 1]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn histogram(&self, bins: usize, range: impl RangeBounds<T>) -> Result<DeviceVec<u64>> {
        Outputs::collect(self.device(), |outputs| self.even_histogram(bins, range, outputs))
    }

    /// [`Self::histogram`] with a bin for each item of `counts`, which it overwrites.
    pub fn histogram_into(&self, range: impl RangeBounds<T>, counts: &mut DeviceSlice<u64>) -> Result<()> {
        self.even_histogram(counts.len(), range, &mut Outputs::exact(counts))
    }

    /// The number of samples in each `edges[n]..edges[n + 1]`. There must be at least two edges, and none may fall.
    pub fn histogram_by_edges(&self, edges: &[T]) -> Result<DeviceVec<u64>> {
        Outputs::collect(self.device(), |outputs| self.uneven_histogram(edges, outputs))
    }

    /// [`Self::histogram_by_edges`] into a slice with one item fewer than there are edges, which it overwrites.
    pub fn histogram_by_edges_into(&self, edges: &[T], counts: &mut DeviceSlice<u64>) -> Result<()> {
        self.uneven_histogram(edges, &mut Outputs::exact(counts))
    }

    fn even_histogram(&self, bins: usize, range: impl RangeBounds<T>, outputs: &mut Outputs<(u64,)>) -> Result<()> {
        let bounds = (range.start_bound().cloned(), range.end_bound().cloned());
        if const { T::IS_FLOAT } {
            self.float_histogram(bins, bounds, outputs)
        } else {
            self.integer_histogram(bins, bounds, outputs)
        }
    }

    fn uneven_histogram(&self, edges: &[T], outputs: &mut Outputs<(u64,)>) -> Result<()> {
        if edges.len() < 2 {
            return Err(Error::invalid(format!("a histogram needs at least 2 edges, not {}", edges.len())));
        }
        if let Some(pair) = edges.windows(2).find(|pair| !pair.is_sorted()) {
            return Err(Error::invalid(format!(
                "a histogram's edges must not fall, but {:?} follows {:?}",
                pair[1], pair[0]
            )));
        }
        // The kernel compares keys, in which -0.0 is below 0.0. It must not be below an edge of zero.
        let least_zero = T::ZERO.times(T::ZERO.minus(T::ONE));
        let edges = Vec::from_iter(edges.iter().map(|&edge| if edge == T::ZERO { least_zero } else { edge }));
        let (edges, order) = (DeviceVec::from_slice(self.device(), &edges)?, Order::of::<T>());
        if const { size_of::<T>() == 1 } {
            let order = if T::IS_SIGNED { Order::of::<i8>() } else { Order::of::<u8>() };
            shipped::bytes_by_edges(&self.numbers(), &edges.numbers(), order, outputs)
        } else {
            shipped::by_edges(&self.numbers(), &edges.numbers(), order, outputs)
        }
    }

    fn integer_histogram(
        &self,
        bins: usize,
        bounds: (Bound<T>, Bound<T>),
        outputs: &mut Outputs<(u64,)>,
    ) -> Result<()> {
        let wide =
            |number: T| if T::IS_SIGNED { i128::from(i64::convert(number)) } else { u64::convert(number).into() };
        let inward = |bound: Bound<T>, extreme: T, step: i128| match bound {
            Bound::Included(number) => wide(number),
            Bound::Excluded(number) => wide(number) + step,
            Bound::Unbounded => wide(extreme),
        };
        let (first, last) = (inward(bounds.0, T::min_value(), 1), inward(bounds.1, T::max_value(), -1));
        if first > last {
            return Err(Error::invalid(format!("the range {first}..{} of a histogram is empty", last + 1)));
        }
        if size_of::<T>() <= 4
            && (1..u32::MAX as usize).contains(&bins)
            && let Some(samples) = self.numbers::<T::Bits>().on_cpu(&[outputs.device()])
        {
            cpu::even_integers(samples, integer_bins(first, last, bins), bins, outputs)
        } else if const { size_of::<T>() == 1 } {
            shipped::even_bytes(&self.numbers(), integer_bins(first, last, bins), bins, outputs)
        } else {
            shipped::even_integers::<T::Bits>(&self.numbers(), integer_bins(first, last, bins), bins, outputs)
        }
    }

    fn float_histogram(&self, bins: usize, bounds: (Bound<T>, Bound<T>), outputs: &mut Outputs<(u64,)>) -> Result<()> {
        // An end that is left out is replaced by the next sample inward.
        let up: fn(f64) -> f64 = if size_of::<T>() == 4 { |end| (end as f32).next_up().into() } else { f64::next_up };
        let ends = |bound: Bound<T>, inward: f64| match bound.map(f64::convert) {
            Bound::Included(end) => (end, end),
            Bound::Excluded(end) => (end, inward * up(inward * end)),
            Bound::Unbounded => (f64::INFINITY, f64::INFINITY),
        };
        let ((start, least), (end, greatest)) = (ends(bounds.0, 1.0), ends(bounds.1, -1.0));
        if !(start.is_finite() && end.is_finite()) {
            return Err(Error::invalid(format!("a histogram of floats needs two finite ends, not {bounds:?}")));
        } else if start >= end {
            return Err(Error::invalid(format!("the range {start}..{end} of a histogram is empty")));
        }
        let (ends, counted) = ([start, end], [least, greatest]);
        if const { size_of::<T>() == 4 } {
            even_floats::<f32>(&self.numbers(), [ends, counted], bins, outputs)
        } else {
            even_floats::<f64>(&self.numbers(), [ends, counted], bins, outputs)
        }
    }
}
