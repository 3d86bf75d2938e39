//! The kernels of [devvec](https://docs.rs/devvec). Depend on `devvec`, not on this crate: only what `devvec`
//! re-exports is stable.
//!
//! The crate is compiled twice: for the GPU, and for the host, where the same code gives lengths to the launch plans,
//! items to the CPU back end and whole kernels to the emulator. Each layer only looks down:
//!
//! | Layer | Job |
//! |---|---|
//! | [`kernel`], [`items`] | What a pipeline's author sees |
//! | [`kernels`] | One [`program::Program`] per algorithm, with its tuning |
//! | [`simt`] | What a block kernel's author sees |
//! | [`collective`] | Warp, block and grid cooperation |
//! | [`source`], [`sink`] | Lazy inputs and outputs |
//! | [`machine`] | The machine: all inline PTX and intrinsics |

#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(abi_ptx, asm_experimental_arch, core_float_math, link_llvm_intrinsics, stdarch_nvptx),
    allow(internal_features)
)]
#![cfg_attr(all(target_arch = "nvptx64", feature = "cuda-std"), feature(const_type_name, freeze))]

extern crate self as devvec;
#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

#[cfg(not(target_arch = "nvptx64"))]
pub mod archive;
pub mod argument;
pub mod atomics;
pub mod collective;
pub mod columns;
pub mod comparison;
#[cfg(all(target_arch = "nvptx64", feature = "cuda-std"))]
pub mod cuda_std;
pub mod divisor;
pub mod element;
pub mod fault;
pub mod fingerprint;
pub mod grid;
pub mod hash;
pub mod indices;
pub mod items;
pub mod kernel;
pub mod kernels;
pub mod machine;
pub mod math;
pub mod matrix;
pub mod number;
pub mod op;
pub mod order;
pub mod pending;
pub mod permutation;
pub mod program;
pub mod random;
pub mod remainder;
pub mod scalar;
mod seal;
pub mod search;
pub mod simt;
pub mod sink;
pub mod slice;
pub mod source;
pub mod tuning;

pub use grid::Grid;
pub use kernel::Element;
// The code of Rust-CUDA's day expects both of these in every module.
#[cfg(all(target_arch = "nvptx64", feature = "cuda-std"))]
pub use {core::arch::asm, devvec_macros::nvvm_internal};

/// Calls a macro with the type names and field numbers of each tuple of one to eight fields, or with `2..` of two to eight.
#[doc(hidden)]
#[macro_export]
macro_rules! with_tuples {
    ($macro:ident) => {
        $macro! { (A 0) }
        $crate::with_tuples!($macro, 2..);
    };
    ($macro:ident, 2..) => {
        $macro! {
            (A 0, B 1)
            (A 0, B 1, C 2)
            (A 0, B 1, C 2, D 3)
            (A 0, B 1, C 2, D 3, E 4)
            (A 0, B 1, C 2, D 3, E 4, F 5)
            (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
            (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
        }
    };
}

/// What the macros expand to. On the host, `devvec` has a module of the same name.
#[doc(hidden)]
pub mod __private {
    pub use crate::argument::{Argument, Borrowed, Cons, Elided, is_element};
    pub use crate::fingerprint::Fingerprint;
    pub use crate::kernels::block::{BlockKernel, Options, Room, SharedParameter};
    pub use crate::op::as_fn;
    pub use crate::program::{Launch, enter, enter_shipped};
}

/// The name under which `devvec`'s built-in pipelines reach this crate on both targets.
#[doc(hidden)]
pub mod __gpu {
    pub use crate::*;
}

/// Where this crate's sources are, for `devvec-build` to compile them again for the GPU.
#[cfg(not(target_arch = "nvptx64"))]
pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");

/// Where the macro crate's sources are.
#[cfg(not(target_arch = "nvptx64"))]
pub const MACROS_DIR: &str = devvec_macros::source_dir!();
