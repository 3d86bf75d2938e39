//! The methods that a pipeline's body chains. They are named after those of `Iterator`.

mod any_length;
mod groups;
mod in_place;
mod indexed;
mod matrix;
mod radix;
mod scans;
mod search;
mod sorted;

pub use any_length::Items;
pub use groups::Groups;
pub use in_place::InPlace;
pub use indexed::Indexed;
pub use matrix::Table;
pub use scans::Scans;
pub use search::{Bins, Searches};
pub use sorted::Sorted;
