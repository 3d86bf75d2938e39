//! The inputs of the generated rows. `peer/inputs.cu` has the same functions, bit for bit.
//!
//! An input is made in two steps, so that a few kernels serve every type. A [`Pattern`] gives a 64-bit word for each
//! position, and the words may then be sorted. A [`Format`] turns each word into the bits of an item.

use devvec::kernel::*;

use super::data::{self, uniform};

/// Which words an input has. Those up to `Grid` are fractions, which are spread over an integer type's values, or over
/// [-1, 1) for a float, in a way that keeps their order. The others are whole numbers.
#[derive(Clone, Copy, PartialEq, PartialOrd, Element)]
#[repr(u32)]
pub enum Pattern {
    /// Every word is as likely.
    Uniform,
    /// Each bit is set one time in 16.
    SparseBits,
    /// So many random values.
    Few,
    /// So many evenly spaced values.
    Grid,
    /// Uniform below the parameter.
    Below,
    /// As `Below`, shifted right by 0 to 15 bits.
    SkewedBelow,
    /// The parameter.
    Constant,
    /// From -8 to 8, so that any sum of them is small enough to be exact in an `f32`.
    Small,
    /// Odd integers.
    Odd,
    /// 1 or -1.
    Signs,
    /// 1 for so many percent, and otherwise 0.
    Flags,
    /// Keys in runs of random lengths, whose mean is the parameter.
    Runs,
    /// Where those runs start, and then the total.
    Offsets,
    /// The positions, shuffled within blocks of so many.
    Permutation,
}

/// A type of item, as far as making one needs to know it.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Format {
    pub bytes: u32,
    pub is_signed: bool,
    pub is_float: bool,
}

fn start_of_run(run: usize, length: usize) -> usize {
    if run == 0 { 0 } else { run * length + uniform::<u64>(1, run) as usize % length }
}

#[pipeline]
pub fn words(pattern: Pattern, stream: u64, parameter: usize, len: usize, total: usize) -> impl Collection<u64> {
    let word = move |index| {
        let random = uniform::<u64>(stream, index) as usize;
        match pattern {
            Pattern::Uniform | Pattern::Odd => random,
            Pattern::SparseBits => (5..8).fold(random, |word, stream| word & uniform::<u64>(stream, index) as usize),
            Pattern::Few => uniform::<u64>(5, random % parameter) as usize,
            Pattern::Grid => random % parameter * (usize::MAX / parameter),
            Pattern::Below => random % parameter,
            Pattern::SkewedBelow => (random % parameter) >> (random >> 60),
            Pattern::Constant => parameter,
            Pattern::Small => (random % 17).wrapping_sub(8),
            Pattern::Signs => (random & 2).wrapping_sub(1),
            Pattern::Flags => usize::from(random % 100 < parameter),
            Pattern::Runs => {
                let run = index / parameter;
                (run - usize::from(index < start_of_run(run, parameter))) % (1 << 23)
            }
            Pattern::Offsets if index + 1 == len => total,
            Pattern::Offsets => start_of_run(index, parameter),
            Pattern::Permutation => {
                let first = index - index % parameter;
                first + data::permuted(index - first, parameter.min(len - first)) as usize
            }
        }
    };
    from_fn(len, move |index| word(index) as u64).collect()
}

fn encoded(word: u64, pattern: Pattern, format: Format) -> u64 {
    match (pattern > Pattern::Grid, format.is_float, format.bytes) {
        _ if pattern == Pattern::Odd => word | 1,
        (true, false, _) => word,
        (true, true, 4) => (word as i64 as f32).to_bits().into(),
        (true, true, _) => (word as i64 as f64).to_bits(),
        (false, false, bytes) => (word ^ u64::from(format.is_signed) << 63) >> (64 - 8 * bytes),
        (false, true, 4) => ((word >> 40) as f32 * f32::EPSILON - 1.0).to_bits().into(),
        (false, true, _) => ((word >> 11) as f64 * f64::EPSILON - 1.0).to_bits(),
    }
}

#[pipeline(Bits = [u8, u16, u32, u64])]
pub fn encode<Bits: Element + data::Item>(
    words: Slice<u64>,
    pattern: Pattern,
    format: Format,
    output: SliceMut<Bits>,
) -> impl Action {
    words.map(move |word| Bits::from_word(encoded(word, pattern, format))).write_to(output)
}
