//! Merge and the set operations.

mod methods;
pub mod plan;
mod shipped;
