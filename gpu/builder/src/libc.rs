// The C functions that `core` calls and a GPU does not have. This file is a module of every kernel crate, not of
// devvec-build. LLVM expands `memcpy`, `memmove`, `memset` and 128-bit arithmetic in line for this target.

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
