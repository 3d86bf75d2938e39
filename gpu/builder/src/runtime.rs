// The functions that compiled code calls and a GPU does not have. This file is a module of every kernel crate, not of
// devvec-build. LLVM expands `memcpy`, `memmove`, `memset` and 128-bit arithmetic in line for this target.

// Calls of these three are put in by the passes in `ptx`.

#[unsafe(no_mangle)]
extern "C" fn devvec_remainder_f32(dividend: f32, divisor: f32) -> f32 {
    devvec::remainder::single(dividend, divisor)
}

#[unsafe(no_mangle)]
extern "C" fn devvec_remainder_f64(dividend: f64, divisor: f64) -> f64 {
    devvec::remainder::double(dividend, divisor)
}

#[unsafe(no_mangle)]
extern "C" fn devvec_stack_overflow() -> ! {
    devvec::machine::raise(devvec::fault::Cause::StackOverflow, 0, 0, core::panic::Location::caller())
}

// Calls of this one are put in by `copies.rs`.

#[unsafe(no_mangle)]
unsafe extern "C" fn devvec_copy(to: *mut u8, from: *const u8, len: usize) {
    // SAFETY: the call stands for a loop that would have copied these bytes.
    unsafe { devvec::machine::copy_forward(to, from, len) }
}

// These are the C functions that `core` calls.

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, len: usize) -> i32 {
    for i in 0..len {
        // SAFETY: the caller passes `len` readable bytes on each side.
        let (left, right) = unsafe { (*left.add(i), *right.add(i)) };
        if left != right {
            return i32::from(left) - i32::from(right);
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, len: usize) -> i32 {
    // SAFETY: the two functions have one contract.
    unsafe { memcmp(left, right, len) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(string: *const u8) -> usize {
    let mut len = 0;
    // SAFETY: the caller passes a string that is readable up to and including a zero byte.
    while unsafe { *string.add(len) } != 0 {
        len += 1;
    }
    len
}
