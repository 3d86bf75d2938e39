//! Fill and copy, on bytes.

use devvec::__gpu::kernels::copy::Copy;
use devvec::__gpu::kernels::fill::{Byte, Fill, Pattern};
use devvec::kernel::*;

#[pipeline(shipped = "memory")]
pub fn fill(output: SliceMut<Byte>, pattern: Pattern) -> impl Action {
    // SAFETY: the caller gives such a pattern.
    unsafe { Fill::new(output, pattern) }
}

#[pipeline(shipped = "memory")]
pub fn copy(input: Slice<Byte>, output: SliceMut<Byte>) -> impl Action {
    Copy { input, output }
}
