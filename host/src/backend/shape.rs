//! The shape of a launch in three dimensions, and the limits that a user's must keep.

use devvec_gpu::grid::{Grid, Shown};

use super::{Capability, GridSize};
use crate::{Error, Result};

/// CUDA's limits for each dimension, which are the same on every GPU that devvec supports.
const MOST_BLOCKS: [i64; 3] = [i32::MAX as i64, 65_535, 65_535];
const MOST_THREADS: [i64; 3] = [1024, 1024, 64];

/// A launch as the driver takes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    /// The bytes of dynamic shared memory.
    pub shared: u32,
}

/// What a block of one kernel can have on one device.
#[derive(Clone, Copy)]
pub struct Limits {
    /// This is under 1024 if the kernel has launch bounds or many registers.
    pub threads: u32,
    /// The bytes of dynamic shared memory.
    pub shared: u32,
}

impl Limits {
    /// Those of the CPU and the emulator, which take every kernel that a GPU might.
    pub const OF_HOST: Self = Self { threads: 1024, shared: Capability::SM_90.block_shared() };

    /// The number of bytes, if a block can have so many. `purpose` says what they are for.
    pub fn shared_bytes(self, bytes: u128, purpose: impl FnOnce() -> String) -> Result<u32> {
        u32::try_from(bytes).ok().filter(|&bytes| bytes <= self.shared).ok_or_else(|| {
            let (purpose, most) = (purpose(), self.shared);
            Error::invalid(format!(
                "a block needs {bytes} bytes of shared memory{purpose}, but the device's limit is {most}"
            ))
        })
    }
}

impl Shape {
    /// A user's grid without its shared memory, if it can be launched.
    pub fn checked(Grid { blocks, threads, .. }: Grid, limits: Limits) -> Result<Self> {
        let check = |sides: [i64; 3], most: [i64; 3], most_in_all: i64, (whole, parts)| {
            let problem = if sides.iter().any(|&side| side <= 0) {
                "is empty".to_owned()
            } else if let Some(axis) = (0..3).find(|&axis| sides[axis] > most[axis]) {
                format!("is beyond the limit of {} along {}", most[axis], ["x", "y", "z"][axis])
            } else if sides.iter().product::<i64>() > most_in_all {
                format!("is beyond the limit of {most_in_all} in all")
            } else {
                return Ok(sides.map(|side| side as u32));
            };
            Err(Error::invalid(format!("a {whole} of {} {parts} {problem}", Shown(sides))))
        };
        let shape = Self {
            threads: check(threads, MOST_THREADS, MOST_THREADS[0], ("block", "threads"))?,
            blocks: check(blocks, MOST_BLOCKS, MOST_BLOCKS[0], ("grid", "blocks"))?,
            shared: 0,
        };
        if shape.block_threads() > limits.threads {
            return Err(Error::invalid(format!(
                "a block of {} threads is beyond this kernel's limit of {}, which its registers or its launch bounds set",
                Shown(threads),
                limits.threads
            )));
        }
        Ok(shape)
    }

    /// The blocks in all.
    pub fn grid_blocks(self) -> u32 {
        self.blocks.iter().product()
    }

    /// The threads of a block in all.
    pub fn block_threads(self) -> u32 {
        self.threads.iter().product()
    }
}

/// The number of blocks has been checked.
impl From<GridSize> for Shape {
    fn from(GridSize { blocks, threads, shared }: GridSize) -> Self {
        Self { blocks: [blocks as u32, 1, 1], threads: [threads, 1, 1], shared }
    }
}
