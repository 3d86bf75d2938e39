//! A library with pipelines.

#![deny(missing_docs, warnings)]
#![forbid(unsafe_code)]

mod kernels;

pub use kernels::{length, scale};
