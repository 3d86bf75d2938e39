//! Loops whose rounds do not wait for each other.

pub mod methods;
mod rhythm;
mod shipped;
