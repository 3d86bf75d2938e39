//! Reductions and scans over runs of equal keys.

mod cpu;
mod methods;
mod plan;
mod shipped;
mod tuning;
