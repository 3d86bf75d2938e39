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

#[test]
fn divides_as_the_host_does() {
    let edges = || (0..64).flat_map(|power| [(1usize << power) - 1, 1 << power, (1 << power) + 1, 3 << power >> 1]);
    for (dividend, divisor) in edges().flat_map(|a| edges().map(move |b| (a, b.max(1)))) {
        assert_eq!(Divisor::new(divisor).divide(dividend), (dividend / divisor, dividend % divisor));
    }
}
