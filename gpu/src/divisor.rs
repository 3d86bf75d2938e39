//! Division by a number that is known before the launch. A GPU has no instruction that divides, and the routine that
//! stands in for one takes about a hundred.

/// A divisor with its reciprocal, rounded down to 64 bits after the point.
#[derive(Clone, Copy, crate::Element)]
#[repr(C)]
pub struct Divisor {
    value: usize,
    reciprocal: u64,
}

impl Divisor {
    /// Zero is taken for one.
    pub fn new(value: usize) -> Self {
        Self { value: value.max(1), reciprocal: u64::MAX / value.max(1) as u64 }
    }

    /// The divisor.
    #[inline(always)]
    pub fn get(self) -> usize {
        self.value
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn divide(self, dividend: usize) -> (usize, usize) {
        // The product is short of the true quotient by less than one.
        let quotient = ((dividend as u128 * u128::from(self.reciprocal)) >> 64) as usize;
        let rest = dividend - quotient * self.value;
        if rest >= self.value { (quotient + 1, rest - self.value) } else { (quotient, rest) }
    }
}

/// A [`Divisor`] for numbers of up to [`Self::MOST`], such as places in a tile, which takes two instructions.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SmallDivisor {
    value: u32,
    /// Rounded up, with 31 bits after the point.
    reciprocal: u32,
}

impl SmallDivisor {
    /// The greatest divisor and dividend.
    pub const MOST: u32 = 1 << 15;

    /// This panics unless the value is from 1 to [`Self::MOST`].
    #[inline(always)]
    pub fn new(value: usize) -> Self {
        assert!((1..=Self::MOST as usize).contains(&value));
        Self { value: value as u32, reciprocal: (1u32 << 31).div_ceil(value as u32) }
    }

    /// The divisor.
    #[inline(always)]
    pub fn get(self) -> u32 {
        self.value
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn divide(self, dividend: u32) -> (u32, u32) {
        let quotient = ((u64::from(2 * dividend) * u64::from(self.reciprocal)) >> 32) as u32;
        (quotient, dividend - quotient * self.value)
    }
}

#[test]
fn divides_small_numbers_on_both_sides_of_each_multiple() {
    for value in 1..=SmallDivisor::MOST {
        for multiple in (value..=SmallDivisor::MOST).step_by(value as usize) {
            let divisor = SmallDivisor::new(value as usize);
            assert_eq!(divisor.divide(multiple), (multiple / value, 0));
            assert_eq!(divisor.divide(multiple - 1), (multiple / value - 1, value - 1));
        }
    }
}

#[test]
fn divides_as_the_host_does() {
    let edges = || (0..64).flat_map(|power| [(1usize << power) - 1, 1 << power, (1 << power) + 1, 3 << power >> 1]);
    for (dividend, divisor) in edges().flat_map(|a| edges().map(move |b| (a, b.max(1)))) {
        assert_eq!(Divisor::new(divisor).divide(dividend), (dividend / divisor, dividend % divisor));
    }
}
