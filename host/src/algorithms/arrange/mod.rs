//! Gather, scatter, and the other ways to move items of any type about.

mod cpu;
pub mod indices;
mod methods;
mod plan;
mod shipped;
