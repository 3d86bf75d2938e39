//! Reductions and scans within segments.

pub mod cpu;
mod methods;
mod plan;
pub mod segments;
mod shipped;
mod tuning;
