//! Pipelines: your own types and closures, fused into one kernel.
//!
//! They go in one module, which starts with `use devvec::kernel::*`, and which `build.rs` also compiles for the GPU by
//! calling `devvec_build::compile("src/kernels.rs")`. See [`macro@pipeline`] for a function's signature, and [`Items`],
//! [`Indexed`] and [`SliceMut`] for what its body can chain.

pub use devvec_gpu::kernel::*;

use crate::call::{Execute, Produce};

/// What a pipeline returns if it only writes to its slices. This trait is sealed.
pub trait Action: Execute<Value = ()> {}

/// What a pipeline returns if its call gives a `T` on the host. This trait is sealed.
pub trait Reduction<T>: Execute<Value = T> {}

/// What a pipeline returns if its call gives a new vector. This trait is sealed.
pub trait Collection<T>: Produce<Items = (T,)> {}

/// What a pipeline returns if its call gives two new vectors. This trait is sealed.
pub trait Collections<A, B>: Produce<Items = (A, B)> {}

impl<P: Execute<Value = ()>> Action for P {}
impl<P: Execute<Value = T>, T> Reduction<T> for P {}
impl<P: Produce<Items = (T,)>, T> Collection<T> for P {}
impl<P: Produce<Items = (A, B)>, A, B> Collections<A, B> for P {}
