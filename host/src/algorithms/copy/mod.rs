//! Copies, within a device and to and from it.

mod methods;
mod plan;
mod shipped;
