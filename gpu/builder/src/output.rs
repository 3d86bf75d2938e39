//! The `.ptxz` files that `#[pipeline]` embeds: one for each pipeline name.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use devvec_gpu::archive::Record;
use lzma_rust2::{LzmaOptions, LzmaWriter};

use crate::files::write_if_changed;
use crate::ptx::{self, Kernel};

/// A fast preset, since build scripts are not optimised.
const LZMA_PRESET: u32 = 2;

/// Kernels by pipeline, then by entry name.
#[derive(Debug, Default)]
pub struct Archives {
    pipelines: BTreeMap<String, BTreeMap<String, Kernel>>,
}

impl Archives {
    /// No kernels.
    pub const fn new() -> Self {
        Self { pipelines: BTreeMap::new() }
    }

    /// Adds the kernels of one compiled crate.
    pub fn add(&mut self, ptx: &str) -> Result<()> {
        for (name, kernel) in ptx::split(ptx)? {
            let (pipeline, _) =
                name.rsplit_once("__").with_context(|| format!("the entry `{name}` is not made by #[pipeline]"))?;
            // A pipeline gets its file even if it launches nothing, because its macro embeds the file regardless.
            let kernels = self.pipelines.entry(pipeline.to_owned()).or_default();
            let Some(kernel) = kernel else { continue };
            ensure!(
                kernels.get(&name).is_none_or(|earlier| *earlier == kernel),
                "two modules have a pipeline `{pipeline}` with the same text but different code; rename one"
            );
            kernels.insert(name, kernel);
        }
        Ok(())
    }

    /// Makes the `.ptxz` files in `dir` hold these kernels and no others.
    pub fn write(&self, dir: &Path) -> Result<()> {
        fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        for entry in fs::read_dir(dir)? {
            let path = entry?.path();
            let pipeline = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".ptxz"));
            if pipeline.is_some_and(|pipeline| !self.pipelines.contains_key(pipeline)) {
                fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
            }
        }
        for (pipeline, kernels) in &self.pipelines {
            let mut file = Vec::new();
            for (name, kernel) in kernels {
                Record { name, layout: kernel.layout, fallible: kernel.fallible, code: kernel.code.as_bytes() }
                    .write(&mut file);
            }
            let mut packed = LzmaWriter::new_use_header(
                Vec::new(),
                &LzmaOptions::with_preset(LZMA_PRESET),
                Some(file.len() as u64),
            )?;
            packed.write_all(&file)?;
            write_if_changed(&dir.join(format!("{pipeline}.ptxz")), packed.finish()?)?;
        }
        Ok(())
    }
}
