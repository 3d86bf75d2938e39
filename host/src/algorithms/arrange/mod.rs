//! Gather, scatter, and the other ways to move items of any type about.

mod methods;
mod plan;
mod shipped;
