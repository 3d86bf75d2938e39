//! The methods that a pipeline's body chains. They are named after those of `Iterator`.

mod any_length;
mod in_place;
mod indexed;

pub use any_length::Items;
pub use indexed::Indexed;
