//! Copies, within a device and to and from it.

mod asynchronous;
pub(super) mod methods;
mod plan;
mod shipped;
