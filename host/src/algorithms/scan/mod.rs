//! Scans.

pub mod methods;
pub mod plan;
mod shipped;
