//! The kernels on matrices. All take a flat grid, so that a matrix of any shape fills the GPU.

pub mod fill;
pub mod reduce;
pub mod transpose;
