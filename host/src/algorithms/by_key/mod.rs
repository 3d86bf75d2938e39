//! Reductions and scans over runs of equal keys.

mod methods;
mod plan;
mod shipped;
