//! Asking the system for huge pages, which Linux often gives only on request. They take far fewer faults to touch for the
//! first time, and far fewer misses in the TLB to reach at random.

/// Smaller allocations may hold no whole huge page.
const LEAST_BYTES: usize = 4 << 20;

/// Says what size of pages an allocation should get. Huge ones suit all but one that is touched only here and there.
#[cfg_attr(any(miri, not(target_os = "linux")), allow(unused_variables))]
pub fn advise(start: *mut u8, bytes: usize, wants_huge: bool) {
    if bytes >= LEAST_BYTES {
        #[cfg(all(target_os = "linux", not(miri)))]
        {
            /// A multiple of every size of ordinary page.
            const PAGE: usize = 64 << 10;
            let skipped = start.addr().wrapping_neg() % PAGE;
            let advice = if wants_huge { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
            // SAFETY: this advice changes no contents and no rights, and the system is free to refuse it.
            unsafe { libc::madvise(start.wrapping_add(skipped).cast(), (bytes - skipped) / PAGE * PAGE, advice) };
        }
    }
}
