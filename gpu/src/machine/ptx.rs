//! The real machine. Its twin documents each function.
//!
//! - Barriers, shuffles and votes are LLVM intrinsics, because rustc does not mark `asm!` convergent.
//! - Atomics are inline PTX, because `core`'s lose their ordering on this target and cannot name a scope.
//! - `devvec-build` reads the `devvec.` comments, and deletes the `/*guard*/` lines from a kernel that cannot fault.
//!
//! A thread that faults leaves by `exit`, since `trap` would end the context for the whole process. The guards make its
//! warp and block follow at their next exchange, before they could take garbage from it, and end every spin loop.
#![allow(missing_docs, clippy::missing_safety_doc)]

use core::arch::{asm, global_asm, nvptx};
use core::panic::{Location, PanicInfo};

use super::{Access, Address, Lane, Piece, Word};
use crate::fault::{Alarm, Cause, Gate, Report};

// The host sets `devvec_fault` to the addresses of the device's `Alarm` and `Report` when it loads the module.
global_asm!(".extern .shared .align 16 .b8 devvec_shared[];", ".visible .global .align 8 .u64 devvec_fault[2];");

macro_rules! intrinsics {
    ($abi:literal) => {
        #[allow(improper_ctypes)]
        unsafe extern $abi {
            #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
            safe fn shuffle_at(lanes: u32, word: Word, lane: u32, clamp: u32) -> Word;
            #[link_name = "llvm.nvvm.shfl.sync.up.i32"]
            safe fn shuffle_before(lanes: u32, word: Word, distance: u32, clamp: u32) -> Word;
            #[link_name = "llvm.nvvm.shfl.sync.down.i32"]
            safe fn shuffle_after(lanes: u32, word: Word, distance: u32, clamp: u32) -> Word;
            #[link_name = "llvm.nvvm.vote.ballot.sync"]
            safe fn vote(lanes: u32, yes: bool) -> u32;
            #[link_name = "llvm.nvvm.bar.warp.sync"]
            safe fn sync_warp(lanes: u32);
        }
    };
}

// A compiler that has an ABI for LLVM's intrinsics takes them under no other. `devvec-build` asks it, and sets the option.
#[cfg(has_llvm_intrinsic_abi)]
intrinsics!("llvm-intrinsic");
#[cfg(not(has_llvm_intrinsic_abi))]
intrinsics!("C");

#[inline(always)]
pub fn thread() -> u32 {
    // SAFETY: reads a special register.
    unsafe { nvptx::_thread_idx_x() as u32 }
}

#[inline(always)]
pub fn threads() -> u32 {
    // SAFETY: reads a special register.
    unsafe { nvptx::_block_dim_x() as u32 }
}

#[inline(always)]
pub fn block() -> u32 {
    // SAFETY: reads a special register.
    unsafe { nvptx::_block_idx_x() as u32 }
}

#[inline(always)]
pub fn blocks() -> u32 {
    // SAFETY: reads a special register.
    unsafe { nvptx::_grid_dim_x() as u32 }
}

#[inline(always)]
pub fn block_xyz() -> [u32; 3] {
    // SAFETY: reads special registers.
    unsafe { [block(), nvptx::_block_idx_y() as u32, nvptx::_block_idx_z() as u32] }
}

#[inline(always)]
pub fn blocks_xyz() -> [u32; 3] {
    // SAFETY: reads special registers.
    unsafe { [blocks(), nvptx::_grid_dim_y() as u32, nvptx::_grid_dim_z() as u32] }
}

/// Unlike `bar`, `barrier` is defined where threads have diverged. The intrinsic before it keeps LLVM from copying it into the arms
/// of a branch, and is no instruction where ptxas knows that the warp is together.
#[inline(always)]
pub fn bare_barrier(yes: bool) -> u32 {
    let count;
    sync_warp(!0);
    // SAFETY: only synchronizes.
    unsafe {
        asm!("{{ .reg .pred p; setp.ne.u32 p, {1}, 0; barrier.red.popc.u32 {0}, 0, p; }}", out(reg32) count,
            in(reg32) u32::from(yes), options(nostack));
    }
    count
}

#[inline(always)]
pub fn first_barrier() {
    // SAFETY: only synchronizes, or ends the thread.
    unsafe {
        nvptx::_syncthreads();
        asm!(
            "//gated {{ .reg .pred p; .reg .u32 n, all; setp.eq.u32 p, 0, 0; barrier.red.popc.u32 n, 0, p; \
             mov.u32 all, %ntid.x; setp.ne.u32 p, n, all; @p exit; }}",
            options(nostack)
        );
    }
}

#[inline(always)]
pub fn bare_warp_barrier() {
    sync_warp(!0);
}

#[inline(always)]
pub fn bare_ballot(yes: bool) -> u32 {
    vote(!0, yes)
}

#[inline(always)]
pub fn agreeing(word: u32) -> u32 {
    let lanes;
    // SAFETY: only synchronizes.
    unsafe { asm!("match.all.sync.b32 {}, {}, -1;", out(reg32) lanes, in(reg32) word, options(nostack, nomem)) };
    lanes
}

#[inline(always)]
pub fn barrier() {
    // SAFETY: only synchronizes, or ends the thread.
    unsafe {
        nvptx::_syncthreads();
        asm!(
            "/*guard*/ {{ .reg .pred p; .reg .u32 n, all; setp.eq.u32 p, 0, 0; barrier.red.popc.u32 n, 0, p; \
             mov.u32 all, %ntid.x; setp.ne.u32 p, n, all; @p exit; }}",
            options(nostack)
        );
    }
}

#[inline(always)]
pub(super) fn guard_warp() {
    // SAFETY: only synchronizes, or ends the thread.
    unsafe {
        asm!(
            "/*guard*/ {{ .reg .pred p; .reg .b32 m; setp.eq.u32 p, 0, 0; vote.sync.ballot.b32 m, p, -1; \
             setp.ne.u32 p, m, -1; @p exit; }}",
            options(nostack, nomem)
        );
    }
}

#[inline(always)]
pub fn warp_barrier() {
    guard_warp();
    sync_warp(!0);
}

#[inline(always)]
pub fn ballot(yes: bool) -> u32 {
    guard_warp();
    vote(!0, yes)
}

/// A vote on each bit, since `match.any` takes a turn for each distinct value.
#[inline(always)]
pub fn peers(byte: u32) -> u32 {
    guard_warp();
    (0..super::rolled(8)).fold(!0, |peers, bit| {
        let is_set = byte & 1 << bit != 0;
        peers & (vote(!0, is_set) ^ if is_set { 0 } else { !0 })
    })
}

#[inline(always)]
pub fn byte(word: u32, index: u32) -> u32 {
    let byte;
    // SAFETY: only computes, and takes the other three bytes from a zero.
    unsafe {
        asm!("prmt.b32 {}, {}, 0, {};", out(reg32) byte, in(reg32) word, in(reg32) 0x4440 | index,
            options(pure, nomem, nostack));
        core::hint::assert_unchecked(byte < 256);
    }
    byte
}

#[inline(always)]
pub(super) fn shuffle_word(word: Word, from: Lane) -> Word {
    match from {
        Lane::At(lane) => shuffle_at(!0, word, lane, 31),
        Lane::Before(distance) => shuffle_before(!0, word, distance, 0),
        Lane::After(distance) => shuffle_after(!0, word, distance, 31),
    }
}

#[inline(always)]
pub fn pause(nanoseconds: u32) {
    // SAFETY: the host points `devvec_fault` at an `Alarm`, whose first field is read, when it loads the module.
    unsafe {
        asm!(
            "/*guard*/ {{ .reg .pred p; .reg .u64 a; .reg .u32 f; ld.global.u64 a, [devvec_fault]; \
             ld.relaxed.gpu.global.u32 f, [a]; setp.ne.u32 p, f, 0; @p exit; }}",
            options(nostack)
        );
        if nanoseconds > 0 {
            asm!("nanosleep.u32 {};", in(reg32) nanoseconds, options(nostack));
        }
    }
}

#[inline(always)]
pub(super) fn pin(word: Word) -> Word {
    let pinned;
    // SAFETY: copies a register. Not being `pure`, it stays where it is.
    unsafe { asm!("mov.b32 {}, {};", out(reg32) pinned, in(reg32) word, options(nomem, nostack)) };
    pinned
}

#[inline(always)]
pub(super) fn never() -> bool {
    let clock: u32;
    // SAFETY: reads a special register. Its last value is centuries away, which the compiler cannot know. So a loop on this runs once,
    // as the comment tells `devvec-build`.
    unsafe { asm!("mov.u32 {}, %clock_hi; // devvec.few_rounds", out(reg32) clock, options(nomem, nostack)) };
    clock == u32::MAX
}

#[inline(always)]
pub(super) fn shared_base() -> u32 {
    let base;
    // SAFETY: takes an address.
    unsafe { asm!("mov.u32 {}, devvec_shared;", out(reg32) base, options(pure, nomem, nostack)) };
    base
}

/// The loads and stores of one address space. `asm!` needs literals, so this cannot be generic.
macro_rules! pieces {
    ($space:literal, $load:ident($from:ty), $store:ident($to:ty), $register:ident) => {
        #[inline(always)]
        pub(super) unsafe fn $load(from: $from, bytes: usize) -> Piece {
            let [mut a, mut b, mut c, mut d] = [Word::uninit(); 4];
            // SAFETY: the caller gives an aligned address with `bytes` behind it.
            unsafe {
                match bytes {
                    1 => asm!(concat!("ld.", $space, ".u8 {}, [{}];"), out(reg32) a, in($register) from,
                        options(nostack, readonly)),
                    2 => asm!(concat!("ld.", $space, ".u16 {}, [{}];"), out(reg32) a, in($register) from,
                        options(nostack, readonly)),
                    4 => asm!(concat!("ld.", $space, ".u32 {}, [{}];"), out(reg32) a, in($register) from,
                        options(nostack, readonly)),
                    8 => asm!(concat!("ld.", $space, ".v2.u32 {{{}, {}}}, [{}];"), out(reg32) a, out(reg32) b,
                        in($register) from, options(nostack, readonly)),
                    _ => asm!(concat!("ld.", $space, ".v4.u32 {{{}, {}, {}, {}}}, [{}];"), out(reg32) a, out(reg32) b,
                        out(reg32) c, out(reg32) d, in($register) from, options(nostack, readonly)),
                }
            }
            [a, b, c, d]
        }

        #[inline(always)]
        pub(super) unsafe fn $store(to: $to, bytes: usize, [a, b, c, d]: Piece) {
            // SAFETY: the caller gives an aligned address with room for `bytes`.
            unsafe {
                match bytes {
                    1 => asm!(concat!("st.", $space, ".u8 [{}], {};"), in($register) to, in(reg32) a, options(nostack)),
                    2 => asm!(concat!("st.", $space, ".u16 [{}], {};"), in($register) to, in(reg32) a, options(nostack)),
                    4 => asm!(concat!("st.", $space, ".u32 [{}], {};"), in($register) to, in(reg32) a, options(nostack)),
                    8 => asm!(concat!("st.", $space, ".v2.u32 [{}], {{{}, {}}};"), in($register) to, in(reg32) a,
                        in(reg32) b, options(nostack)),
                    _ => asm!(concat!("st.", $space, ".v4.u32 [{}], {{{}, {}, {}, {}}};"), in($register) to,
                        in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d, options(nostack)),
                }
            }
        }
    };
}

pieces!("global", load_global(*const u8), store_global(*mut u8), reg64);
pieces!("shared", load_shared(u32), store_shared(u32), reg32);

// In PTX, a load that races gives what some store has written, and the compiler assumes nothing of inline PTX.
pub(super) use {load_global as load_global_racy, store_global as store_global_racy};

#[inline(always)]
pub fn watch<T>(_: Address<T>, _: usize, _: Access) {}

#[inline(always)]
pub fn expect_inside(_: usize, _: usize) {}

#[inline(always)]
pub fn give_way() {}

#[inline(always)]
pub(super) unsafe fn store_global_if(condition: bool, to: *mut u8, bytes: usize, [a, b, c, d]: Piece) {
    macro_rules! store {
        ($rest:literal, $($word:ident),+) => {
            asm!(concat!("{{ .reg .pred p; setp.ne.u32 p, {}, 0; @p st.global.", $rest, "; }}"),
                in(reg32) u32::from(condition), in(reg64) to, $(in(reg32) $word,)+ options(nostack))
        };
    }
    // SAFETY: the caller gives an aligned address with room for `bytes`, if the condition holds.
    unsafe {
        match bytes {
            1 => store!("u8 [{}], {}", a),
            2 => store!("u16 [{}], {}", a),
            4 => store!("u32 [{}], {}", a),
            8 => store!("v2.u32 [{}], {{{}, {}}}", a, b),
            _ => store!("v4.u32 [{}], {{{}, {}, {}, {}}}", a, b, c, d),
        }
    }
}

#[inline(always)]
pub(super) fn check_global(_: *const u8, _: usize) {}

#[inline(always)]
#[expect(clippy::pointers_in_nomem_asm_block, reason = "a copy of an address reads nothing")]
pub fn read_only(address: *const u8) -> *const u8 {
    let marked;
    // SAFETY: copies a register.
    unsafe {
        asm!("mov.b64 {}, {}; // devvec.read_only", out(reg64) marked, in(reg64) address, options(pure, nomem, nostack));
    }
    marked
}

#[inline(always)]
pub unsafe fn prefetch(address: *const u8) {
    // SAFETY: a hint, at an address that the caller vouches for.
    unsafe { asm!("prefetch.global.L2 [{}];", in(reg64) address, options(nostack, readonly)) };
}

#[inline(always)]
pub fn is_sm_90() -> bool {
    let answer: u32;
    // SAFETY: sets a register.
    unsafe { asm!("mov.u32 {0}, 0;", "//sm_90 mov.u32 {0}, 1;", out(reg32) answer, options(pure, nomem, nostack)) };
    answer != 0
}

#[inline(always)]
pub fn ordered_halves(left: u32, right: u32) -> (u32, u32) {
    let (lesser, greater);
    // SAFETY: only computes. Another variant leaves some number in each register.
    unsafe {
        asm!("//sm_90 min.u16x2 {}, {}, {};", out(reg32) lesser, in(reg32) left, in(reg32) right, options(pure, nomem, nostack));
        asm!("//sm_90 max.u16x2 {}, {}, {};", out(reg32) greater, in(reg32) left, in(reg32) right, options(pure, nomem, nostack));
    }
    (lesser, greater)
}

#[inline(always)]
pub fn is_counted() -> bool {
    let answer: u32;
    // SAFETY: sets a register.
    unsafe { asm!("mov.u32 {0}, 0;", "//counted mov.u32 {0}, 1;", out(reg32) answer, options(pure, nomem, nostack)) };
    answer != 0
}

#[inline(always)]
pub fn mark_few_rounds() {
    // SAFETY: a comment.
    unsafe { asm!("// devvec.few_rounds", options(nostack, nomem)) };
}

#[inline(always)]
pub unsafe fn load_count(address: *const usize) -> usize {
    let count;
    // SAFETY: the load is code only in the counted variant, where the caller vouches for the address.
    unsafe {
        asm!("//counted ld.global.u64 {0}, [{1}];", out(reg64) count, in(reg64) address, options(nostack, readonly))
    };
    count
}

#[inline(always)]
pub unsafe fn pass_gate(_: Gate, _: u32) -> bool {
    true
}

#[inline(always)]
pub unsafe fn prefetch_bulk(address: *const u8, bytes: u32) {
    // SAFETY: a hint, for a range that the caller vouches for.
    unsafe {
        asm!("//sm_90 cp.async.bulk.prefetch.L2.global [{}], {};", in(reg64) address, in(reg32) bytes,
            options(nostack, readonly));
    }
}

#[inline(always)]
pub unsafe fn copy_async(to: u32, from: *const u8) {
    // SAFETY: the caller gives two aligned addresses with 16 bytes behind them.
    unsafe {
        asm!("//sm_90 cp.async.cg.shared.global [{}], [{}], 16;", in(reg32) to, in(reg64) from, options(nostack))
    };
}

#[inline(always)]
pub fn wait_for_copies() {
    // SAFETY: only waits.
    unsafe { asm!("//sm_90 cp.async.wait_all;", options(nostack)) };
}

#[inline(always)]
pub fn mark(_: &'static str) {}

#[inline(always)]
pub unsafe fn claim(word: *mut u32) {
    // SAFETY: changes nothing, at an address that the caller vouches for.
    unsafe { asm!("red.relaxed.gpu.global.or.b32 [{}], 0;", in(reg64) word, options(nostack)) };
}

#[inline(always)]
pub fn fence() {
    // SAFETY: only orders memory.
    unsafe { asm!("fence.acq_rel.gpu;", options(nostack)) };
}

#[inline(always)]
pub fn wide_product(left: u32, right: u32) -> (u32, u32) {
    let (low, high);
    // SAFETY: only computes.
    unsafe {
        asm!("mul.lo.u32 {}, {}, {};", out(reg32) low, in(reg32) left, in(reg32) right, options(pure, nomem, nostack));
        asm!("mul.hi.u32 {}, {}, {};", out(reg32) high, in(reg32) left, in(reg32) right, options(pure, nomem, nostack));
    }
    (low, high)
}

#[inline(always)]
pub fn freeze(word: Word) -> u32 {
    let value;
    // SAFETY: copies a register, which always holds some number.
    unsafe { asm!("mov.b32 {}, {};", out(reg32) value, in(reg32) word, options(pure, nomem, nostack)) };
    value
}

#[inline(always)]
pub unsafe fn take_ticket(counter: *mut u32, tickets: u32) -> u32 {
    let ticket;
    // SAFETY: the caller gives a valid address.
    unsafe {
        asm!("atom.relaxed.gpu.global.inc.u32 {}, [{}], {};", out(reg32) ticket, in(reg64) counter,
            in(reg32) tickets - 1, options(nostack));
    }
    ticket
}

#[inline(always)]
pub unsafe fn atomic_add(to: *mut u64, value: u64) {
    // SAFETY: the caller gives a valid address.
    unsafe { asm!("red.relaxed.gpu.global.add.u64 [{}], {};", in(reg64) to, in(reg64) value, options(nostack)) };
}

#[inline(always)]
pub unsafe fn atomic_max(to: *mut u64, value: u64) {
    // SAFETY: the caller gives a valid address.
    unsafe { asm!("red.relaxed.gpu.global.max.u64 [{}], {};", in(reg64) to, in(reg64) value, options(nostack)) };
}

#[inline(always)]
pub unsafe fn shared_add(address: u32, value: u32) -> u32 {
    let old;
    // SAFETY: the caller gives a valid address.
    unsafe {
        asm!("atom.relaxed.cta.shared.add.u32 {}, [{}], {};", out(reg32) old, in(reg32) address, in(reg32) value,
            options(nostack));
    }
    old
}

#[inline(always)]
pub unsafe fn shared_swap(address: u32, value: u32) -> u32 {
    let old;
    // SAFETY: the caller gives a valid address.
    unsafe {
        asm!("atom.relaxed.cta.shared.exch.b32 {}, [{}], {};", out(reg32) old, in(reg32) address, in(reg32) value,
            options(nostack));
    }
    old
}

#[inline(always)]
pub unsafe fn shared_compare_and_swap(address: u32, current: u32, new: u32) -> u32 {
    let old;
    // SAFETY: the caller gives a valid address.
    unsafe {
        asm!("atom.relaxed.cta.shared.cas.b32 {}, [{}], {}, {};", out(reg32) old, in(reg32) address, in(reg32) current,
            in(reg32) new, options(nostack));
    }
    old
}

#[inline(always)]
pub unsafe fn shared_max(address: u32, value: u32) {
    // SAFETY: the caller gives a valid address.
    unsafe { asm!("red.relaxed.cta.shared.max.u32 [{}], {};", in(reg32) address, in(reg32) value, options(nostack)) };
}

#[inline(always)]
pub unsafe fn shared_or(address: u32, bits: u32) {
    // SAFETY: the caller gives a valid address.
    unsafe { asm!("red.relaxed.cta.shared.or.b32 [{}], {};", in(reg32) address, in(reg32) bits, options(nostack)) };
}

#[inline(always)]
pub fn announce<P: crate::program::Phase>() {
    // SAFETY: a comment.
    unsafe {
        asm!("// devvec.kernel threads={} blocks={} layout={} borrows={}", const P::THREADS, const P::BLOCKS,
            const P::LAYOUT, const P::BORROWS, options(nostack, nomem));
    }
}

#[inline(always)]
pub fn announce_scratch<OfWarp, const IS_PRIVATE: bool>() {
    // SAFETY: a comment.
    unsafe {
        asm!("// devvec.scratch {} {}", const IS_PRIVATE as u32, const size_of::<OfWarp>(), options(nostack, nomem));
    }
}

#[inline(always)]
#[expect(clippy::pointers_in_nomem_asm_block, reason = "a comment reads nothing")]
pub fn announce_dropped(at: &Location) {
    // SAFETY: a comment.
    unsafe {
        asm!("// devvec.dropped {} {} {}", in(reg64) at.file().as_ptr(), in(reg32) at.line(), in(reg32) at.column(),
            options(nostack, nomem));
    }
}

#[inline(always)]
pub fn trap() -> ! {
    // SAFETY: ends the kernel.
    unsafe { nvptx::trap() }
}

#[cold]
#[inline(never)]
pub fn raise(cause: Cause, first: u64, second: u64, location: &Location) -> ! {
    // SAFETY: the host has set `devvec_fault`, and the exchange lets one thread alone write the report. The file name is
    // cut to the room that it has.
    unsafe {
        let (alarm, raised): (*mut Alarm, u32);
        asm!("// devvec.raise", "ld.global.u64 {}, [devvec_fault];", out(reg64) alarm, options(nostack));
        asm!("atom.relaxed.gpu.global.exch.b32 {}, [{}], 1;", out(reg32) raised, in(reg64) alarm, options(nostack));
        if raised == 0 {
            let report: *mut Report;
            asm!("ld.global.u64 {}, [devvec_fault+8];", out(reg64) report, options(nostack));
            let file = location.file().as_bytes();
            let kept = file.len().min(Report::FILE_BYTES);
            // These come before the loop, which then needs so few registers that no caller has to spill.
            (*report).file_len = kept as u32;
            (*report).line = location.line();
            (*report).numbers = [first, second];
            (*report).cause = cause;
            (*report).call = (*alarm).call;
            for index in 0..kept {
                (&raw mut (*report).file).cast::<u8>().add(index).write(*file.get_unchecked(file.len() - kept + index));
            }
            (*report).is_written = true;
        }
        asm!("exit;", options(noreturn, nostack));
    }
}

/// Its symbol is exported, so that LLVM drops no argument that is always the same.
#[inline(never)]
#[unsafe(export_name = "devvec_expect_together")]
pub fn expect_together(present: u32, expected: u32, location: &Location) {
    // SAFETY: a comment.
    unsafe { asm!("// devvec.check", options(nostack, nomem)) };
    if present != expected {
        raise(Cause::Divergence, 0, 0, location);
    }
}

/// The message is left out: formatting it would put a stack frame into every kernel that can panic.
#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    raise(Cause::Panic, 0, 0, info.location().unwrap_or(Location::caller()))
}
