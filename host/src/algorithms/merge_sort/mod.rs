//! Sorting by a comparison, and within segments.

mod methods;
mod plan;
mod shipped;
