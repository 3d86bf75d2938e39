//! The guard that keeps a pipeline from dropping a step.

use core::panic::Location;

use crate::machine;

/// A field of every step that does work, which stands for the line that made the step.
///
/// A pipeline runs only the step that it returns, and a kernel never drops that one. So wherever the optimised kernel
/// still has this type's destructor, a step was written that will not run, and `devvec-build` refuses the module. Unlike
/// `#[must_use]`, this also sees through `let _ =`, unused variables and helper functions.
pub struct Pending(&'static Location<'static>);

impl Pending {
    /// The guard of a step that the caller makes.
    #[inline(always)]
    #[track_caller]
    pub fn here() -> Self {
        Self(Location::caller())
    }
}

impl Drop for Pending {
    #[inline(always)]
    fn drop(&mut self) {
        machine::announce_dropped(self.0);
    }
}
