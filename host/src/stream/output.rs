//! A stream's output file. It is written under another name, and takes its own only once it is whole.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::file::write_at;
use super::order::InOrder;
use super::run::Shared;
use super::{Chunk, Stream, npy};
use crate::backend::link::Direction;
use crate::{DeviceSlice, Error, Number, Result, Storable};

/// The file goes to the disk in steps of this size, so that cancelling never waits for much.
const FLUSH_BYTES: usize = 64 << 20;

/// Takes one chunk's results.
pub type Writer<'a, U> = &'a dyn Fn(&DeviceSlice<U>) -> Result<()>;

impl<T: Storable> Stream<'_, T> {
    /// Writes what `work` gives its writer, which it calls once for each chunk. Returns the number of items written.
    pub(super) fn write<U: Number>(
        self,
        path: &Path,
        work: impl Fn(Chunk<'_, T>, &Shared, Writer<U>) -> Result<()> + Sync,
    ) -> Result<usize> {
        let (output, cancel) = (OutputFile::create(path)?, self.cancel.clone());
        let (start, len) = (if npy::has_extension(path, "npy") { npy::WRITTEN_SIZE } else { 0 }, InOrder::new(0));
        self.run(&|chunk, shared| {
            let number = chunk.number;
            work(chunk, shared, &|items| {
                let before = len.pass(number, &shared.halt, |len| Ok(std::mem::replace(len, *len + items.len())))?;
                output.download(items, start + before * size_of::<U>(), shared)
            })
        })?;
        let len = len.into_inner();
        if start > 0 {
            write_at(output.file.as_file(), 0, &npy::header_for::<U>(len)).map_err(failed(path))?;
        }
        output.file.as_file().sync_all().map_err(failed(path))?;
        if cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        output.file.persist(&output.path).map_err(|refusal| failed(path)(refusal.error))?;
        Ok(len)
    }
}

fn failed(path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    move |error| Error::io(format!("cannot write {}", path.display()))(error)
}

struct OutputFile {
    /// Removed when dropped.
    file: NamedTempFile,
    /// The name that it will take, with links followed.
    path: PathBuf,
}

impl OutputFile {
    fn create(path: &Path) -> Result<Self> {
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(failed(path))?;
        let old = fs::metadata(&path).ok();
        if let Some(old) = old.as_ref().filter(|old| !old.is_file()) {
            let kind = if old.is_dir() { "a directory" } else { "not a regular file" };
            return Err(Error::invalid(format!("cannot write {}: it is {kind}", path.display())));
        }
        let mut builder = tempfile::Builder::new();
        // As for any new file, the process's mask applies.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let folder = path.parent().unwrap_or(&path);
        let file = builder.prefix(".devvec-").suffix(".partial").tempfile_in(folder).map_err(failed(&path))?;
        if let Some(old) = old {
            file.as_file().set_permissions(old.permissions()).map_err(failed(&path))?;
        }
        Ok(Self { file, path })
    }

    fn download<U: Number>(&self, items: &DeviceSlice<U>, offset: usize, shared: &Shared) -> Result<()> {
        let (file, device, bytes) = (self.file.as_file(), items.device(), items.byte_len());
        let write = |piece: Range<usize>, address: *mut u8| {
            shared.halt.check()?;
            // SAFETY: the piece has arrived, and numbers have no padding.
            let arrived = unsafe { std::slice::from_raw_parts(address, piece.len()) };
            write_at(file, offset + piece.start, arrived).map(|()| piece.len()).map_err(failed(&self.path))
        };
        device.synchronize()?;
        let from = items.span.start.cast();
        // SAFETY: the items are borrowed, and the calls that made them are done.
        unsafe { device.managed().transfer_pieces(Direction::Download, from, bytes, shared.threads, &write) }?;
        if offset / FLUSH_BYTES < (offset + bytes) / FLUSH_BYTES {
            file.sync_data().map_err(failed(&self.path))?;
        }
        Ok(())
    }
}
