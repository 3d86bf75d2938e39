//! Copy, on bytes.

use devvec::__gpu::kernels::copy::Copy;
use devvec::__gpu::kernels::fill::Byte;
use devvec::kernel::*;

#[pipeline(shipped = "copy")]
pub fn copy(input: Slice<Byte>, output: SliceMut<Byte>) -> impl Action {
    Copy { input, output }
}
