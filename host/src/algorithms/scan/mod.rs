//! Scans.

pub mod cpu;
pub mod methods;
pub mod plan;
mod shipped;
mod tuning;
