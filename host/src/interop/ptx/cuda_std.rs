//! What the launchers that `devvec_build::compile_cuda_std` writes call.

use devvec_gpu::program::Header;

use super::argument::{Arg, Packed};
use crate::backend::Kernels;
use crate::call::Call;
use crate::{Device, Grid, Result};

/// Defines a launcher for each `#[kernel]` in a file that build.rs has given to `devvec_build::compile_cuda_std`, under the same path.
///
/// A launcher is an `unsafe fn` of the kernel's name. It takes a [`Grid`] and then the arguments, and gives a `Result<()>`.
///
/// | The kernel has | The launcher has |
/// |---|---|
/// | `&[T]` or `*const T` | `&DeviceSlice<T>` |
/// | `&T` | `&DeviceSlice<T>` of one item |
/// | `*mut T`, or one of the above where `T` is an atomic or a cell | `&mut DeviceSlice` of the plain items |
/// | any other type | the same |
/// | only such other types | a first parameter `&Device` |
///
/// A type of your own must be in scope, under its own name, where this macro is used.
///
/// ```ignore
/// mod kernels {
///     devvec::include_cuda_std!("src/cuda_kernels.rs");
/// }
///
/// // SAFETY: `sum` has an item for each of `a` and `b`.
/// unsafe { kernels::vector_sum(Grid::covering(a.len(), 256), &a, &b, &mut sum) }?;
/// ```
#[macro_export]
macro_rules! include_cuda_std {
    ($path:literal) => {
        ::core::include!(::core::env!(
            ::core::concat!("DEVVEC_CUDA_STD ", $path),
            "build.rs must call `devvec_build::compile_cuda_std` with this very path"
        ));
    };
}

/// # Safety
/// The arguments have the types of the kernel's parameters, and its own conditions hold.
#[track_caller]
pub unsafe fn launch(
    kernels: &'static Kernels,
    has_dynamic_shared: bool,
    on: Option<&Device>,
    grid: Grid,
    arguments: &[Arg],
) -> Result<()> {
    let device = on.or_else(|| arguments.iter().find_map(Arg::device));
    let call = Call::new::<()>(device, kernels, &[std::any::TypeId::of::<()>()])?;
    call.device().as_gpu()?;
    let mut packed = Packed::new(call.device(), size_of::<Header>(), arguments)?;
    let (header, bytes) = (packed.pieces.as_mut_ptr().cast::<Header>(), size_of_val(&*packed.pieces));
    // SAFETY: the entry takes a header and then the arguments as a `repr(C)` struct, and a header is a whole number of pieces.
    unsafe {
        const { assert!(size_of::<Header>().is_multiple_of(16)) };
        header.write(Header::new([0; 2]));
        call.launch_packed((header, bytes), |limits| super::shape(grid, limits, kernels.name(), has_dynamic_shared))
    }
}
