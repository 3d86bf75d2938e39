//! Work that has been recorded for a device, and not yet given to it.

use std::mem::MaybeUninit;
use std::ops::Range;

use devvec_gpu::program::Header;

use super::Job;

/// A kernel's parameter is aligned to at most this type.
pub type Piece = MaybeUninit<u128>;

pub enum Step {
    /// A launch, with the place of its parameter in the batch.
    Launch(Job, Range<usize>),
    /// Sets so many bytes to zero.
    Zero(*mut u8, usize),
}

/// Steps in the order that they are to run.
#[derive(Default)]
pub struct Batch {
    pub steps: Vec<Step>,
    pub parameters: Vec<Piece>,
}

// SAFETY: it holds only device addresses, and the values of arguments, which are `Send`.
unsafe impl Send for Batch {}

impl Batch {
    /// Adds a launch, with a copy of its parameter.
    ///
    /// # Safety
    /// The parameter has so many bytes.
    pub unsafe fn launch(&mut self, job: Job, parameter: *const Header, bytes: usize) {
        let start = self.parameters.len();
        self.parameters.resize(start + bytes.div_ceil(size_of::<Piece>()), Piece::zeroed());
        // SAFETY: there is now room for the bytes.
        unsafe {
            self.parameters.as_mut_ptr().add(start).cast::<u8>().copy_from_nonoverlapping(parameter.cast(), bytes)
        };
        self.steps.push(Step::Launch(job, start..self.parameters.len()));
    }

    pub fn clear(&mut self) {
        self.steps.clear();
        self.parameters.clear();
    }
}
