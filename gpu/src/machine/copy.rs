//! The copy that `devvec-build` puts in place of LLVM's loops over single bytes, in a kernel that keeps large items in
//! local memory.

use core::mem::MaybeUninit;

/// The bytes that are loaded before the first of them is stored.
const AT_ONCE: usize = 32;

/// Copies as a loop from the first byte to the last would, in the widest units that both addresses allow.
///
/// # Safety
/// `from` has `len` bytes to read and `to` as many to write. They may overlap.
#[inline(always)]
pub unsafe fn copy_forward(to: *mut u8, from: *const u8, len: usize) {
    // SAFETY: each type's alignment divides both addresses, and the two steps share the caller's bytes between them.
    unsafe {
        let done = match (to.addr() | from.addr()).trailing_zeros() {
            // Such a loop would read what it has just written.
            _ if to.addr().wrapping_sub(from.addr()) < AT_ONCE => 0,
            3.. => copy_blocks::<[u64; AT_ONCE / 8]>(to, from, len),
            2 => copy_blocks::<[u32; AT_ONCE / 4]>(to, from, len),
            _ => copy_blocks::<[u8; 8]>(to, from, len),
        };
        copy_blocks::<u8>(to.add(done), from.add(done), len - done);
    }
}

/// Copies as many whole `Block`s as there are, and gives their number of bytes.
///
/// # Safety
/// As for [`copy_forward`], and both addresses are aligned for a `Block`.
#[inline(always)]
unsafe fn copy_blocks<Block>(to: *mut u8, from: *const u8, len: usize) -> usize {
    let (to, from, blocks) =
        (to.cast::<MaybeUninit<Block>>(), from.cast::<MaybeUninit<Block>>(), len / size_of::<Block>());
    for block in 0..blocks {
        // SAFETY: the block is among the caller's bytes, which may be padding.
        unsafe { to.add(block).write(from.add(block).read()) };
    }
    blocks * size_of::<Block>()
}

#[test]
fn any_alignment_and_overlap_copies_as_a_loop_does() {
    #[repr(align(16))]
    struct Aligned([u8; 200]);

    for (to, from, len) in
        (0..50).flat_map(|to| (0..50).flat_map(move |from| [0, 7, 32, 127].map(|len| (to, from, len))))
    {
        let mut expected: [u8; 200] = core::array::from_fn(|index| index as u8);
        let mut actual = Aligned(expected);
        (0..len).for_each(|index| expected[to + index] = expected[from + index]);
        let start = actual.0.as_mut_ptr();
        // SAFETY: both ranges end within the array.
        unsafe { copy_forward(start.add(to), start.add(from), len) };
        assert_eq!(actual.0, expected, "{len} bytes from {from} to {to}");
    }
}
