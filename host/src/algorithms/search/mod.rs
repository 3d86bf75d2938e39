//! Searches.

pub mod cpu;
mod methods;
mod plan;
mod shipped;
