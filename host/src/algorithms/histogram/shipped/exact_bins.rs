//! Even bins over any range of floats, by a method that is exact for every sample.
//!
//! The bin of `x` is `(x - start) * bins / (end - start)`, rounded down. Floats settle that for a sample that is not close
//! to an edge. One that is close is compared with the edge exactly: with floats where their errors can be recovered, and
//! else with integers.

use devvec::kernel::*;

#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct ExactBins {
    start: f64,
    end: f64,
    bins: f64,
    /// A power of two that brings the width near 1, so that nothing overflows or vanishes.
    scale: f64,
    /// The bins over the scaled width.
    density: f64,
    /// `end - start` if that is exact and stays finite times the bins, and else NaN.
    width: f64,
}

impl ExactBins {
    /// `bins` parts of the finite range `start..end`.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn new([start, end]: [f64; 2], bins: usize) -> Self {
        let (bins, exponent) = (bins as f64, (end - start).log2().clamp(-1000.0, 1000.0));
        let scale = f64::from_bits(((1023 - exponent as i64) as u64) << 52);
        let width = exact_difference(end, start).filter(|width| (width * bins).is_finite()).unwrap_or(f64::NAN);
        Self { start, end, bins, scale, density: bins / (end * scale - start * scale), width }
    }

    /// The bin of a sample that is in `start..=end`.
    #[inline(always)]
    pub fn bin(self, sample: f64) -> usize {
        bin(sample, self.start, self.end, self.bins, self.scale, self.density, self.width)
    }
}

/// Out of line, so that the PTX has one copy. A struct would be passed through local memory.
#[inline(never)]
fn bin(sample: f64, start: f64, end: f64, bins: f64, scale: f64, density: f64, width: f64) -> usize {
    /// Adding this leaves a float with no fraction, and with its whole part as its low bits.
    const NO_FRACTION: f64 = (1u64 << 52) as f64;

    // Four roundings leave this within 2^-51 of the bins of its exact value.
    let estimate = FloatMath::mul_add(sample, scale, -start * scale) * density;
    let (shifted, last) = (estimate + NO_FRACTION, (bins as usize).wrapping_sub(1));
    let (edge, number) = (shifted - NO_FRACTION, (shifted.to_bits() - NO_FRACTION.to_bits()) as usize);
    let is_below = match (estimate - edge).abs() > bins * (4.0 * f64::EPSILON) {
        true => estimate < edge,
        false => is_below_edge(sample, edge, start, end, bins, width),
    };
    number.wrapping_sub(usize::from(is_below)).min(last)
}

/// `left - right`, unless that is rounded. Taking the difference from the larger operand is exact, and shows it.
#[inline(always)]
pub fn exact_difference<T: Number>(left: T, right: T) -> Option<T> {
    let difference = left - right;
    ((left - difference == right) & (difference + right == left)).then_some(difference)
}

/// Whether `(sample - start) * bins < edge * (end - start)`.
#[inline(always)]
fn is_below_edge(sample: f64, edge: f64, start: f64, end: f64, bins: f64, width: f64) -> bool {
    if let Some(distance) = exact_difference(sample, start).filter(|_| !width.is_nan()) {
        // Rounding keeps the order of two products unless it makes them equal, and then their errors have it.
        let (left, right) = (distance * bins, edge * width);
        let errors = (FloatMath::mul_add(distance, bins, -left), FloatMath::mul_add(edge, width, -right));
        return left < right || (left == right && errors.0 < errors.1);
    }
    let (bins, edge) = (bins as i64, edge as i64);
    is_negative(Term::new(sample, bins), Term::new(start, edge - bins), Term::new(end, -edge))
}

/// `mantissa * 2^exponent`, where the mantissa is below 2^117.
#[derive(Clone, Copy)]
struct Term {
    mantissa: i128,
    exponent: u32,
}

impl Term {
    /// `value * factor`, in units of the least float's half.
    #[inline(always)]
    fn new(value: f64, factor: i64) -> Self {
        let (exponent, fraction) = ((value.to_bits() >> 52) as u32 & 0x7ff, (value.to_bits() & ((1 << 52) - 1)) as i64);
        let magnitude = fraction | i64::from(exponent > 0) << 52;
        let mantissa = i128::from(if value < 0.0 { -magnitude } else { magnitude }) * i128::from(factor);
        Self { mantissa, exponent: exponent.max(1) }
    }

    /// Adds a term of no greater exponent. One that is too small to change the sign, even twice over, is left out.
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        let gap = self.exponent - other.exponent;
        match self.mantissa {
            0 => other,
            mantissa if mantissa.unsigned_abs().leading_zeros() < gap + 3 => self,
            mantissa => Self { mantissa: (mantissa << gap) + other.mantissa, ..other },
        }
    }
}

/// Whether the sum of three terms is below zero.
#[inline(always)]
fn is_negative(a: Term, b: Term, c: Term) -> bool {
    let ordered = |a: Term, b: Term| if a.exponent >= b.exponent { (a, b) } else { (b, a) };
    let (a, b) = ordered(a, b);
    let (b, c) = ordered(b, c);
    let (a, b) = ordered(a, b);
    a.plus(b).plus(c).mantissa < 0
}
