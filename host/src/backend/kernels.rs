//! A pipeline's compiled kernels, embedded in the program.

#![allow(missing_docs, missing_debug_implementations)]

use std::io::Read;
use std::sync::OnceLock;

use devvec_gpu::archive::{self, Record};
use devvec_gpu::fault::{Cause, Fault, Report};
use lzma_rust2::LzmaReader;

use crate::{Error, Result};

/// Where a pipeline is in the host's program.
pub struct Place {
    pub file: &'static str,
    pub line: u32,
    pub column: u32,
    pub module: &'static str,
}

/// All the instances and phases of one pipeline.
pub struct Kernels {
    /// The pipeline's name and the hash of its code.
    stem: &'static str,
    name: &'static str,
    pub(crate) is_shipped: bool,
    pub(crate) place: Place,
    file: &'static [u8],
    /// The file once unpacked, at first use. Empty if it is damaged.
    records: OnceLock<Vec<u8>>,
}

impl Kernels {
    /// `file` is what `devvec-build` made of the pipeline.
    pub const fn new(stem: &'static str, is_shipped: bool, place: Place, file: &'static [u8]) -> Self {
        // The hash follows the last two underscores.
        let mut end = stem.len();
        while stem.as_bytes()[end - 1] != b'_' {
            end -= 1;
        }
        Self { name: stem.split_at(end - 2).0, stem, is_shipped, place, file, records: OnceLock::new() }
    }

    fn records(&self) -> &[u8] {
        self.records.get_or_init(|| {
            let mut records = Vec::new();
            let unpacked = LzmaReader::new_mem_limit(self.file, u32::MAX, None)
                .and_then(|mut file| file.read_to_end(&mut records));
            unpacked.map_or(Vec::new(), |_| records)
        })
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    /// The fault that one of them has reported.
    pub(crate) fn fault(&self, report: &Report) -> Fault {
        match report.fault() {
            // The function that went too deep is not known, so the pipeline's own place stands for it.
            fault if fault.cause == Cause::StackOverflow => {
                Fault { file: self.place.file.into(), line: self.place.line, ..fault }
            }
            fault => fault,
        }
    }

    pub(crate) fn error(&self, problem: impl Into<String>) -> Error {
        Error::Kernel { pipeline: self.name(), problem: problem.into() }
    }
}

/// The generic arguments in an instance's name with their brackets, or nothing if it has none.
pub fn generic_arguments(instance_name: &str) -> &str {
    instance_name.split_once("::__Instance").map_or("", |(_, arguments)| arguments)
}

/// One kernel.
#[derive(Clone, Copy)]
pub struct KernelId {
    pub kernels: &'static Kernels,
    pub instance: usize,
    /// The name of a type whose generic arguments are the instance's.
    pub instance_name: &'static str,
    pub phase: usize,
    /// The host's fingerprint of what crosses to it.
    pub layout: u64,
}

impl KernelId {
    /// Its code, if that is there and lays out every type as the host does.
    pub fn record(&self) -> Result<Record<'static>> {
        let name = format!("{}_{}_{}", self.kernels.stem, self.instance, self.phase);
        let Place { line, column, module, .. } = self.kernels.place;
        let records = archive::records(self.kernels.records());
        let own = records.filter(|record| record.name == name && record.is_from(line, column, module));
        match own.max_by_key(|record| record.place.len()) {
            Some(record) if record.layout == self.layout => Ok(record),
            Some(_) => Err(self.error("one of its types has a different layout on the GPU than on the host")),
            None => Err(self.error(format!(
                "its kernel was not compiled from the module `{module}`. build.rs must call `devvec_build::compile` on \
                 that module's file, and a module that includes pipelines from another file must be named as its own is"
            ))),
        }
    }

    pub fn error(&self, problem: impl Into<String>) -> Error {
        self.kernels.error(problem)
    }
}
