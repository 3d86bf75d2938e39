//! Fill and copy, on bytes.

use devvec::__gpu::kernels::copy::Copy;
use devvec::__gpu::kernels::fill::{Byte, Fill, Inline};
use devvec::kernel::*;

#[pipeline(shipped = "memory")]
pub fn fill(output: SliceMut<Byte>, size: usize, inline: Inline) -> impl Action {
    Fill { output, size, inline }
}

#[pipeline(shipped = "memory")]
pub fn copy(input: Slice<Byte>, output: SliceMut<Byte>) -> impl Action {
    Copy { input, output }
}
