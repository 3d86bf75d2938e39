//! Measures devvec beside Thrust and CUB. `README.md` gives the method and the cases.

pub mod bench;
pub mod catalog;
pub mod chart;
pub mod examples;
pub mod families;
pub mod heap;
mod kernels;
pub mod peer;
pub mod report;
pub mod row;
pub mod rows;
pub mod summary;
pub mod timing;

pub use kernels::data;

/// Errors here are only ever printed.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
