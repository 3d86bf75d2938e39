//! Reductions into bins, by any operator. They have no built-in form.

mod cpu;
mod plan;
