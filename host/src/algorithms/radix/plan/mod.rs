//! The host half of `kernels::radix`.

mod bracket;
mod select;
mod sort;

use crate::Result;
use crate::buffer::Buffer;
use crate::call::Gpu;

/// So many zero bytes, and their buffer. The few that a short input needs are in the device's own scratch.
fn zeroed(gpu: &Gpu, bytes: usize) -> Result<(*mut u8, Option<Buffer>)> {
    gpu.claim_workspace()?;
    let (start, room) = gpu.small_scratch::<u8>();
    if bytes > room {
        return Buffer::zeroed::<u8>(gpu.device(), bytes).map(|buffer| (buffer.start(), Some(buffer)));
    }
    // SAFETY: the bytes are inside the scratch, which is this call's.
    unsafe { gpu.device().memory().zero(start, bytes) }.map(|()| (start, None))
}
