//! Even bins over floats, whose edges are where exact arithmetic puts them.
//!
//! This finds the nearest edge, and the side of it that the sample is on, in the sample's own precision. The side is the sign
//! of `distance * bins - edge * width`, which fused multiply-adds give exactly, as in Kahan's method for a determinant. Only
//! if the distance or the width was rounded, and the sample is close enough for that to matter, is [`ExactBins`] asked.

use devvec::__gpu::number::Primitive;
use devvec::__gpu::number::Ring;
use devvec::kernel::*;

use super::exact_bins::{ExactBins, exact_difference};

#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct FloatBins<T> {
    exact: ExactBins,
    /// The least and the greatest sample that count.
    least: T,
    greatest: T,
    start: T,
    width: T,
    bins: T,
    /// The bins over the width. It is NaN where the estimate could miss by half a bin, or a product overflow or vanish.
    density: T,
    last: u32,
    /// Whether the density is a number and the width exact.
    has_exact_width: bool,
}

/// The bits of a float's fraction.
const fn fraction_bits<T>() -> u32 {
    if size_of::<T>() == 4 { f32::MANTISSA_DIGITS - 1 } else { f64::MANTISSA_DIGITS - 1 }
}

impl<T: FloatMath> FloatBins<T> {
    /// `bins` parts of the finite range `start..end`, of which the samples `least..=greatest` count. All four are `T`s.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn new([start, end]: [f64; 2], [least, greatest]: [f64; 2], bins: usize) -> Self {
        let (exact, [start, end]) = (ExactBins::new([start, end], bins), [start, end].map(T::convert));
        let (width, count) = (end - start, T::convert(bins));
        let is_tame = bins <= 1 << (fraction_bits::<T>() - 3).min(30) && (1e-25..1e25).contains(&f64::convert(width));
        Self {
            exact,
            least: T::convert(least),
            greatest: T::convert(greatest),
            start,
            width,
            bins: count,
            density: if is_tame { count / width } else { T::convert(f64::NAN) },
            last: (bins as u32).wrapping_sub(1),
            has_exact_width: is_tame && exact_difference(end, start).is_some(),
        }
    }

    #[inline(always)]
    pub fn bin(self, sample: T) -> Option<usize> {
        // Adding the first leaves a float with no fraction, and with its whole part as its low bits. Rounding the distance and
        // the width changes their products by less than the second, as a share.
        let no_fraction = T::convert(1u64 << fraction_bits::<T>());
        let tolerance = T::convert(1.25) / no_fraction;

        let distance = sample - self.start;
        let shifted = FloatMath::mul_add(distance, self.density, no_fraction);
        let edge = shifted - no_fraction;
        let (product, negated) = (edge * self.width, T::ZERO - edge * self.width);
        let excess = FloatMath::mul_add(distance, self.bins, negated) - FloatMath::mul_add(edge, self.width, negated);
        let number = u32::convert(shifted.to_raw().minus(no_fraction.to_raw()));
        let mut bin = number.wrapping_sub((excess < T::ZERO).into()).min(self.last) as usize;

        let is_inside = (self.least <= sample) & (sample <= self.greatest);
        let is_clear = excess.greatest(T::ZERO - excess) > product * tolerance;
        if is_inside & !is_clear & !(self.has_exact_width & exact_difference(sample, self.start).is_some()) {
            bin = self.exact.bin(f64::convert(sample));
        }
        is_inside.then_some(bin)
    }
}
