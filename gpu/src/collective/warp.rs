//! What a warp does together. Every lane must make the call.

use crate::op::Operator;
use crate::simt::{self, LANES, Lane};

/// Combines the lanes' values in order. Lane 0 gets the result.
#[inline(always)]
pub fn reduce<T: Copy>(mut value: Option<T>, op: &impl Operator<T>) -> Option<T> {
    for step in 0..simt::rolled(LANES.ilog2()) {
        let later = simt::shuffle(value, Lane::After(1 << step));
        if simt::lane() + (1 << step) < LANES {
            value = op.join(value, later);
        }
    }
    value
}

/// [`reduce`] where every lane has a value.
#[inline(always)]
pub fn reduce_full<T: Copy>(mut value: T, op: &impl Operator<T>) -> T {
    for step in 0..LANES.ilog2() {
        let later = simt::shuffle(value, Lane::After(1 << step));
        if simt::lane() + (1 << step) < LANES {
            value = op.apply(value, later);
        }
    }
    value
}

/// Gives each lane the values up to and including its own, combined in order.
#[inline(always)]
pub fn scan<T: Copy>(mut value: Option<T>, op: &impl Operator<T>) -> Option<T> {
    for step in 0..simt::rolled(LANES.ilog2()) {
        let earlier = simt::shuffle(value, Lane::Before(1 << step));
        if simt::lane() >= 1 << step {
            value = op.join(earlier, value);
        }
    }
    value
}

/// [`scan`] where every lane has a value.
#[inline(always)]
pub fn scan_full<T: Copy>(mut value: T, op: &impl Operator<T>) -> T {
    for step in 0..LANES.ilog2() {
        let earlier = simt::shuffle(value, Lane::Before(1 << step));
        if simt::lane() >= 1 << step {
            value = op.apply(earlier, value);
        }
    }
    value
}

/// The value of the lane before: this turns an inclusive scan into an exclusive one.
#[inline(always)]
pub fn previous<T: Copy>(value: Option<T>) -> Option<T> {
    simt::shuffle(value, Lane::Before(1)).filter(|_| simt::lane() > 0)
}

/// One bit for each lane before this one.
#[inline(always)]
pub fn lanes_before() -> u32 {
    !(u32::MAX << simt::lane())
}
