//! The size of a launch of a user's own kernel.

use core::fmt;

use crate::Element;
use crate::number::Index;
use crate::seal::Sealed;

/// How many blocks a kernel is launched with, and how many threads each has, in one to three dimensions.
///
/// Making a grid checks nothing. The launch is an error if the grid is empty or too large for the device.
///
/// ```
/// # use devvec_gpu::Grid;
/// assert_eq!(Grid::covering(1000, 256), Grid::new(4, 256));
/// assert_eq!(Grid::covering((100, 50), (32, 8)), Grid::new((4, 7), (32, 8)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Element)]
#[repr(C)]
pub struct Grid {
    /// These are signed, so that an error can show a negative number as its author wrote it.
    #[doc(hidden)]
    pub blocks: [i64; 3],
    #[doc(hidden)]
    pub threads: [i64; 3],
    #[doc(hidden)]
    pub shared_bytes: usize,
}

impl Grid {
    /// So many blocks of so many threads.
    pub fn new(blocks: impl Extent, threads: impl Extent) -> Self {
        Self { blocks: blocks.xyz(), threads: threads.xyz(), shared_bytes: 0 }
    }

    /// The fewest blocks of so many threads that have a thread for each item.
    pub fn covering(items: impl Extent, threads: impl Extent) -> Self {
        let (items, threads) = (items.xyz(), threads.xyz());
        let along =
            |axis: usize| if items[axis] > 0 { (items[axis] - 1) / threads[axis].max(1) + 1 } else { items[axis] };
        Self { blocks: [0, 1, 2].map(along), threads, shared_bytes: 0 }
    }

    /// Gives each block of a `cuda_std` or PTX kernel so much dynamic shared memory. A block kernel takes a
    /// [`SharedSlice`](crate::simt::SharedSlice) instead.
    #[must_use]
    pub fn with_shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }
}

/// A size in one to three dimensions: `x`, `(x, y)` or `(x, y, z)`, of any [`Index`] types. This trait is sealed.
pub trait Extent: Sealed {
    #[doc(hidden)]
    fn xyz(self) -> [i64; 3];
}

fn signed<I: Index>(number: I) -> i64 {
    if number < I::ZERO { number.position() as i64 } else { number.position().try_into().unwrap_or(i64::MAX) }
}

impl<X: Index> Extent for X {
    fn xyz(self) -> [i64; 3] {
        [signed(self), 1, 1]
    }
}

impl<X: Index, Y: Index> Extent for (X, Y) {
    fn xyz(self) -> [i64; 3] {
        [signed(self.0), signed(self.1), 1]
    }
}

impl<X: Index, Y: Index, Z: Index> Extent for (X, Y, Z) {
    fn xyz(self) -> [i64; 3] {
        [signed(self.0), signed(self.1), signed(self.2)]
    }
}

/// Shows a size as `32 × 8`, without the last dimensions that are 1.
#[doc(hidden)]
pub struct Shown(pub [i64; 3]);

impl fmt::Display for Shown {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [x, 1, 1] => write!(formatter, "{x}"),
            [x, y, 1] => write!(formatter, "{x} × {y}"),
            [x, y, z] => write!(formatter, "{x} × {y} × {z}"),
        }
    }
}
