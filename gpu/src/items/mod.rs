//! The methods that a pipeline's body chains. They are named after those of `Iterator`.

mod any_length;
mod in_place;
mod indexed;
mod radix;
mod scans;
mod search;
mod sorted;

pub use any_length::Items;
pub use indexed::Indexed;
pub use scans::Scans;
pub use search::{Bins, Searches};
pub use sorted::Sorted;
