//! The pipelines of `tests/floats.rs`.

use devvec::kernel::*;

/// A sum by a closure, of which devvec does not know that it commutes.
#[pipeline]
pub fn sum_in_order(x: Slice<f32>) -> impl Reduction<f32> {
    x.reduce(0.0, |a, b| a + b)
}

#[pipeline]
pub fn sum_of_positive(x: Slice<f32>) -> impl Reduction<f32> {
    x.filter(|&item| item > 0.0).sum()
}

/// So large that a tile has only 32, and a short scan has thousands of tiles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
#[repr(C, align(512))]
pub struct Stretch {
    pub start: u32,
    pub end: u32,
    pub weight: f32,
}

#[pipeline]
pub fn stretches_so_far(len: u32) -> impl Collection<Stretch> {
    range(0..len).map(|start| Stretch { start, end: start + 1, weight: 0.1 }).inclusive_scan(
        |a: Stretch, b: Stretch| {
            assert!(a.end == b.start);
            Stretch { start: a.start, end: b.end, weight: a.weight + b.weight }
        },
    )
}

/// The forms of `%` that LLVM lowers each in its own way.
macro_rules! remainders {
    ($function:ident, $pipeline:ident, $float:ident) => {
        pub fn $function(x: $float, y: $float) -> [$float; 16] {
            let mut assigned = x;
            assigned %= y;
            [
                x % y,
                -x % y,
                x % -y,
                -(y % x),
                x % core::$float::consts::PI,
                x % 0.1,
                x % 1.0,
                x % -1.0,
                x % 2.0,
                x % 0.25,
                1.0 % y,
                360.5 % y,
                if x > 1.0 { y } else { y % (x + 3.0) },
                (assigned % 7.0) * 3.0 + y,
                FloatMath::trunc(x / y) * y,
                FloatMath::fmod(x, y),
            ]
        }

        #[pipeline]
        pub fn $pipeline(pairs: Slice<($float, $float)>) -> impl Collection<[$float; 16]> {
            pairs.map(|(x, y)| $function(x, y)).collect()
        }
    };
}

remainders!(single_remainders_of, single_remainders, f32);
remainders!(double_remainders_of, double_remainders, f64);
