//! File operations for folders that several builds share.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::{Context, Result};

/// Creates `dir` and waits until no other thread or process holds it. It is held until the result is dropped.
pub fn lock(dir: &Path) -> Result<File> {
    let take = || {
        fs::create_dir_all(dir)?;
        let file = File::create(dir.join(".lock"))?;
        file.lock().map(|()| file)
    };
    take().with_context(|| format!("cannot lock {}", dir.display()))
}

pub fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Replaces the file in one step, and leaves its modification time alone if it holds `contents` already.
pub fn write_if_changed(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents.as_ref()) {
        return Ok(());
    }
    let partial = path.with_added_extension("partial");
    fs::write(&partial, contents)
        .and_then(|()| fs::rename(&partial, path))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// A name for the cache entry that is made from `inputs`.
pub fn key(inputs: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// A path as it goes into a manifest, a source file or a compiler flag.
pub fn utf8(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("{} is not valid UTF-8", path.display()))
}
