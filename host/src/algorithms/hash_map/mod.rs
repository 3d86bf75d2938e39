//! Hash maps and sets.

pub(super) mod map;
mod methods;
pub(super) mod option;
mod plan;
mod shipped;
mod table;
