//! Merge and the set operations.

mod methods;
mod pairs;
pub mod plan;
mod shipped;
pub(super) mod tuning;
