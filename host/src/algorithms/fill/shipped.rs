//! Fill, on bytes.

use devvec::__gpu::kernels::fill::{Byte, Fill, Pattern};
use devvec::kernel::*;

#[pipeline(shipped = "fill")]
pub fn fill(output: SliceMut<Byte>, pattern: Pattern) -> impl Action {
    // SAFETY: the caller gives such a pattern.
    unsafe { Fill::new(output, pattern) }
}
