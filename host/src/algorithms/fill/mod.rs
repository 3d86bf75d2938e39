//! Fills.

mod methods;
mod plan;
mod shipped;
