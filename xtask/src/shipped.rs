//! The built-in kernels: their sources in `host/src/algorithms/*/shipped.rs` and their committed PTX in `host/kernels/`.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use lzma_rust2::LzmaReader;

use crate::workspace::{children, files_under, has_extension, hash_sources, read, root, stem};

/// The sources that every family is made from.
const COMMON_SOURCES: [&str; 3] = ["gpu/src", "gpu/macros/src", "gpu/builder/src"];

pub fn kernels_dir() -> PathBuf {
    root().join("host/kernels")
}

/// A module of built-in pipelines, which is compiled as a crate of its own.
pub struct Family {
    pub name: String,
    pub source: PathBuf,
}

impl Family {
    pub fn all() -> Result<Vec<Self>> {
        let folders = children(&root().join("host/src/algorithms"))?.into_iter();
        let families = folders.map(|folder| Self { name: stem(&folder).to_owned(), source: folder.join("shipped.rs") });
        Ok(families.filter(|family| family.source.exists()).collect())
    }

    pub fn dir(&self) -> PathBuf {
        kernels_dir().join(&self.name)
    }

    /// The file that holds the hash of the sources that the PTX was made from.
    pub fn hash_file(&self) -> PathBuf {
        self.dir().join("sources.hash")
    }

    pub fn sources_hash(&self) -> Result<String> {
        let mut sources = vec![self.source.clone()];
        for dir in COMMON_SOURCES.map(|dir| root().join(dir)).into_iter().chain([self.source.with_extension("")]) {
            sources.extend(files_under(&dir)?);
        }
        hash_sources("", sources.iter().filter(|path| has_extension(path, "rs")))
    }

    pub fn is_fresh(&self) -> Result<bool> {
        Ok(fs::read_to_string(self.hash_file()).unwrap_or_default().trim_end() == self.sources_hash()?)
    }
}

/// What `host/kernels/` holds for families that no longer exist.
pub fn orphans(families: &[Family]) -> Result<Vec<PathBuf>> {
    let mut dirs = children(&kernels_dir())?;
    dirs.retain(|dir| dir.is_dir() && families.iter().all(|family| family.dir() != *dir));
    Ok(dirs)
}

pub struct Kernel {
    /// The folder of its file and the entry's name, as in `reduce/sum__1f_0_0`.
    pub name: String,
    pub ptx: String,
}

/// The kernels in the `.ptxz` files under `dir` whose names contain `filter`.
pub fn kernels(dir: &Path, filter: &str) -> Result<Vec<Kernel>> {
    let mut kernels = Vec::new();
    for path in files_under(dir)?.iter().filter(|path| has_extension(path, "ptxz")) {
        let mut file = Vec::new();
        LzmaReader::new_mem_limit(&read(path)?[..], u32::MAX, None)
            .and_then(|mut packed| packed.read_to_end(&mut file))
            .map_err(|error| anyhow!("{} is damaged: {error}", path.display()))?;
        for record in devvec_gpu::archive::records(&file) {
            let name = format!("{}/{}", stem(path.parent().unwrap_or(dir)), record.name);
            if name.contains(filter) {
                kernels.push(Kernel { name, ptx: String::from_utf8(record.code.into())? });
            }
        }
    }
    Ok(kernels)
}

/// The bytes in all the files under `dir`.
pub fn size(dir: &Path) -> Result<u64> {
    files_under(dir)?.iter().map(|path| Ok(path.metadata()?.len())).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shipped_kernels_match_their_sources() {
        let families = Family::all().unwrap();
        let mut stale = orphans(&families).unwrap();
        stale.extend(families.iter().filter(|family| !family.is_fresh().unwrap()).map(Family::dir));
        assert!(stale.is_empty(), "run `cargo xtask build`; these are out of date: {stale:#?}");
    }

    /// The host waits after each launch of a kernel that can fault, so a stray division or index costs every call.
    #[test]
    fn only_kernels_that_check_their_input_can_fault() {
        let checks = |name: &str| {
            let (pipeline, phase) = (name.split("__").next().unwrap(), name.rsplit('_').next().unwrap());
            matches!(
                (pipeline, phase),
                ("arrange/copy_indices" | "arrange/gather" | "arrange/scatter" | "segmented/copy_offsets", _)
                    | ("arrange/scatter_units", "1")
                    | ("segmented/segmented" | "segmented_sort/sort_segments", "0")
                    // This one stops a loop by raising the alarm.
                    | ("repeat/end_round", "0")
                    // A removal from a map waits anyway.
                    | ("hash_map/mark", _)
            )
        };
        let mut kernels = kernels(&kernels_dir(), "").unwrap();
        assert!(kernels.iter().any(|kernel| kernel.ptx.contains("devvec_fault")));
        kernels.retain(|kernel| kernel.ptx.contains("devvec_fault") && !checks(&kernel.name));
        assert_eq!(Vec::from_iter(kernels.iter().map(|kernel| &kernel.name)), Vec::<&String>::new());
    }

    #[test]
    fn shipped_kernels_take_at_most_8_mb() {
        let size = size(&kernels_dir()).unwrap();
        assert!(size <= 8_000_000, "host/kernels holds {size} bytes; share kernels between types of one width");
    }
}
