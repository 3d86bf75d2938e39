//! Sorting by a comparison.

mod plan;
