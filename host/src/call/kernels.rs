//! A pipeline's compiled kernels, embedded in the program.

use devvec_gpu::archive::{self, Record};

use crate::{Error, Result};

/// All the instances and phases of one pipeline.
pub struct Kernels {
    /// The pipeline's name and the hash of its code.
    stem: &'static str,
    pub(super) is_shipped: bool,
    file: &'static [u8],
}

impl Kernels {
    /// `file` is what `devvec-build` made of the pipeline.
    pub const fn new(stem: &'static str, is_shipped: bool, file: &'static [u8]) -> Self {
        Self { stem, is_shipped, file }
    }

    pub(super) fn name(&self) -> &'static str {
        self.stem.rsplit_once("__").map_or(self.stem, |(name, _)| name)
    }

    pub(super) fn error(&self, problem: impl Into<String>) -> Error {
        Error::Kernel { pipeline: self.name(), problem: problem.into() }
    }
}

/// One kernel.
#[derive(Clone, Copy)]
pub struct KernelId {
    pub kernels: &'static Kernels,
    pub instance: usize,
    pub phase: usize,
    /// The host's fingerprint of what crosses to it.
    pub layout: u64,
}

impl KernelId {
    /// Its code, if that is there and lays out every type as the host does.
    pub fn record(&self) -> Result<Record<'static>> {
        let name = format!("{}_{}_{}", self.kernels.stem, self.instance, self.phase);
        match archive::records(self.kernels.file).find(|record| record.name == name) {
            Some(record) if record.layout == self.layout => Ok(record),
            Some(_) => Err(self.error("one of its types has a different layout on the GPU than on the host")),
            None => {
                Err(self.error("its kernel was not compiled from this code; is its file the one that build.rs names?"))
            }
        }
    }

    pub fn error(&self, problem: impl Into<String>) -> Error {
        self.kernels.error(problem)
    }
}
