//! Reductions and scans within segments.

mod methods;
mod plan;
pub mod segments;
mod shipped;
mod tuning;
