//! Searches.

mod methods;
mod plan;
mod shipped;
