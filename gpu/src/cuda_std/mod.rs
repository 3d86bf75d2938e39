//! What Rust-CUDA's compiler gives to `cuda_std`, and what rustc's own back end does not. `devvec-build` links this with the real
//! crate, and only then: see its module of the same name.

mod libdevice;
pub mod signature;

use core::arch::{asm, nvptx};

use crate::machine;
use crate::program::Phase;

/// The constants of every such kernel. It has no launch bounds, and its launcher checks its types at compile time.
pub struct Unbounded;

impl Phase for Unbounded {
    const THREADS: u32 = 0;
    const BLOCKS: u32 = 0;
    const LAYOUT: u64 = 0;
    const BORROWS: u32 = 1;
}

/// `sync_threads`, which the adapted `cuda_std` calls in place of a symbol, so that LLVM sees the barrier before it could copy it.
///
/// As in CUDA, threads may have returned. Where one has panicked instead, the others leave before they use what it has not written.
#[inline(always)]
#[allow(named_asm_labels, reason = "a label is local to its braces in PTX")]
pub fn barrier() {
    // SAFETY: reads special registers.
    let threads = unsafe { nvptx::_block_dim_x() * nvptx::_block_dim_y() * nvptx::_block_dim_z() };
    let present = machine::bare_barrier(true);
    // SAFETY: only reads the alarm, or ends the thread. LLVM would sink the arithmetic before the barrier past a branch of its own, and
    // all the operands would then stay in registers.
    unsafe {
        asm!(
            "/*guard*/ {{ .reg .pred p; .reg .u64 a; .reg .u32 f; setp.eq.u32 p, {}, {}; @p bra.uni all; \
             ld.global.u64 a, [devvec_fault]; ld.relaxed.gpu.global.u32 f, [a]; setp.ne.u32 p, f, 0; @p exit; all: }}",
            in(reg32) present, in(reg32) threads, options(nostack)
        );
    }
}

macro_rules! registers {
    ($($name:ident = $intrinsic:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> u32 {
            // SAFETY: reads a special register.
            unsafe { nvptx::$intrinsic() as u32 }
        }
    )*};
}

registers! {
    __nvvm_thread_idx_x = _thread_idx_x;
    __nvvm_thread_idx_y = _thread_idx_y;
    __nvvm_thread_idx_z = _thread_idx_z;
    __nvvm_block_idx_x = _block_idx_x;
    __nvvm_block_idx_y = _block_idx_y;
    __nvvm_block_idx_z = _block_idx_z;
    __nvvm_block_dim_x = _block_dim_x;
    __nvvm_block_dim_y = _block_dim_y;
    __nvvm_block_dim_z = _block_dim_z;
    __nvvm_grid_dim_x = _grid_dim_x;
    __nvvm_grid_dim_y = _grid_dim_y;
    __nvvm_grid_dim_z = _grid_dim_z;
}

#[unsafe(no_mangle)]
extern "C" fn __nvvm_warp_size() -> u32 {
    machine::LANES
}

macro_rules! fences {
    ($($name:ident = $instruction:literal;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            // SAFETY: only orders memory.
            unsafe { asm!($instruction, options(nostack)) };
        }
    )*};
}

fences! {
    __nvvm_grid_fence = "membar.gl;";
    __nvvm_device_fence = "membar.gl;";
    __nvvm_system_fence = "membar.sys;";
}
