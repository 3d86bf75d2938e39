//! Reductions.

pub mod cpu;
pub mod methods;
mod plan;
mod shipped;
