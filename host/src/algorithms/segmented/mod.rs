//! Reductions and scans within segments.

mod methods;
mod plan;
mod shipped;
