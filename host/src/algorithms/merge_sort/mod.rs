//! Sorting by a comparison.

pub mod plan;
