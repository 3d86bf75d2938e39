//! None of this compiles. If it did, `DeviceVec::zeros` would make a `Forged` of no variant.

use devvec_gpu::number::{Bitwise, Position, Primitive, Ring};

#[derive(Clone, Copy)]
enum Forged {
    One = 1,
}

impl Ring for Forged {}
impl Primitive for Forged {}
impl Bitwise for Forged {}
impl Position for Forged {}
impl devvec_gpu::kernels::radix::key::Fields for Forged {}
unsafe impl devvec_gpu::source::Source for Forged {}
unsafe impl devvec_gpu::sink::Sink for Forged {}

fn main() {}
