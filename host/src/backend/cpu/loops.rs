//! What one thread's loops need for the compiler to keep their state in registers, and to vectorise them.

use std::mem::MaybeUninit;
use std::ops::Range;

/// Calls `work` in a function of its own, whose parameters tell the compiler that nothing changes the two values.
///
/// Through a closure's captures, any store to an output might change them. Each address and length in them would be
/// loaded again for every item, and the loop would not be vectorised.
#[inline(never)]
pub fn hoisted<A: ?Sized, B: ?Sized, R>(first: &A, second: &B, work: impl FnOnce(&A, &B) -> R) -> R {
    work(first, second)
}

/// [`hoisted`] with AVX2 where the processor has it, for work that is bound by its instructions. This compiles `work`
/// twice, which must be `#[inline(always)]`. Both forms give the same bits.
#[inline(always)]
pub fn widened<A: ?Sized, B: ?Sized, R>(first: &A, second: &B, work: impl FnOnce(&A, &B) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[inline(never)]
        #[target_feature(enable = "avx2")]
        fn with_avx2<A: ?Sized, B: ?Sized, R>(first: &A, second: &B, work: impl FnOnce(&A, &B) -> R) -> R {
            work(first, second)
        }
        // SAFETY: the processor has just been found to have the feature.
        return unsafe { with_avx2(first, second, work) };
    }
    hoisted(first, second, work)
}

/// Starts to bring the cache line at an address near, which need not be valid.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, which reads nothing and never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T1)
    }
}

/// Room on the stack for as many items as fit in `BYTES`, and at least one.
pub struct Block<T, const BYTES: usize>(MaybeUninit<(T, [u8; BYTES])>);

impl<T, const BYTES: usize> Block<T, BYTES> {
    pub const LEN: usize = match BYTES.checked_div(size_of::<T>()) {
        None => BYTES,
        Some(0) => 1,
        Some(len) => len,
    };

    #[inline(always)]
    pub const fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    /// The address of the first of [`Self::LEN`] items.
    #[inline(always)]
    pub fn start(&mut self) -> *mut T {
        self.0.as_mut_ptr().cast()
    }
}

/// A range in parts of `len`, of which the last may be shorter.
#[inline(always)]
pub fn parts(Range { mut start, end }: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let part = start..start + len.min(end - start);
        start = part.end;
        (!part.is_empty()).then_some(part)
    })
}

/// Visits the positions in order. Position 0 is taken apart, so that the loop has no branch where it looks at the item
/// before each.
#[inline(always)]
pub fn each_position(range: Range<usize>, mut visit: impl FnMut(usize)) {
    if range.contains(&0) {
        visit(0);
    }
    for position in range.start.max(1)..range.end {
        // SAFETY: the loop starts at 1 or later.
        unsafe { std::hint::assert_unchecked(position != 0) };
        visit(position);
    }
}

/// How many positions pass a test.
#[inline(always)]
pub fn count(range: Range<usize>, test: impl Fn(usize) -> bool) -> usize {
    let mut total = 0;
    // Narrow counters fill a vector with more lanes.
    for part in parts(range, u32::MAX as usize) {
        let mut count = 0u32;
        each_position(part, |position| count += u32::from(test(position)));
        total += count as usize;
    }
    total
}

/// Writes a byte for each position, which is 1 if it passes a test and else 0, and says whether any does.
#[inline(always)]
pub fn flag(range: Range<usize>, flags: &mut [u8], test: impl Fn(usize) -> bool) -> bool {
    let (flags, mut any) = (&mut flags[..range.len()], 0);
    each_position(range.clone(), |position| {
        let flag = u8::from(test(position));
        // SAFETY: there is a flag for each position of the range.
        unsafe { *flags.get_unchecked_mut(position - range.start) = flag };
        any |= flag;
    });
    any != 0
}

/// Visits the positions that pass a test, in order, until `visit` says to stop. Says whether it came to the end.
///
/// Hundreds of positions are tested at once, each one time and with no branch, so the test may run past the last visit.
#[inline(always)]
pub fn each_hit(range: Range<usize>, test: impl Fn(usize) -> bool, mut visit: impl FnMut(usize) -> bool) -> bool {
    const WORDS: usize = 8;
    /// Multiplying by this gathers the low bits of a word's bytes in its top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;

    for part in parts(range, 64 * WORDS) {
        let mut flags = [[[0u8; 8]; 8]; WORDS];
        if !flag(part.clone(), flags.as_flattened_mut().as_flattened_mut(), &test) {
            continue;
        }
        for (number, word) in flags.iter().enumerate() {
            let gathered = |byte: usize| (u64::from_le_bytes(word[byte]).wrapping_mul(GATHER) >> 56) << (8 * byte);
            let mut hits = (0..8).fold(0, |hits, byte| hits | gathered(byte));
            while hits != 0 {
                if !visit(part.start + 64 * number + hits.trailing_zeros() as usize) {
                    return false;
                }
                hits &= hits - 1;
            }
        }
    }
    true
}
