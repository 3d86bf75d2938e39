//! Sorting numbers within segments.

mod methods;
mod plan;
mod shipped;
