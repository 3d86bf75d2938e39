//! Matrices: their views, transposition, and reductions of rows and columns.

mod cpu;
mod methods;
mod plan;
mod rounds;
mod shipped;
pub mod view;
