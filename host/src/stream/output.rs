//! A stream's output file. It is written under another name, and takes its own only once it is whole.

use std::fs::File;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;

use super::file::write_at;
use super::order::InOrder;
use super::replace::Replacement;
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
        let refused = |problem: &str| Error::invalid(format!("cannot write {}: {problem}", path.display()));
        if npy::has_extension(path, "npz") {
            return Err(refused("devvec writes no .npz archives; name the file .npy"));
        }
        let output = Replacement::create(path).map_err(|error| match error.kind() {
            ErrorKind::InvalidInput => refused(&error.to_string()),
            _ => failed(path)(error),
        })?;
        let (file, cancel) = (output.file(), self.cancel.clone());
        let (start, len) = (if npy::has_extension(path, "npy") { npy::WRITTEN_SIZE } else { 0 }, InOrder::new(0));
        self.run(&|chunk, shared| {
            let number = chunk.number;
            work(chunk, shared, &|items| {
                let before = len.pass(number, &shared.halt, |len| Ok(std::mem::replace(len, *len + items.len())))?;
                download(items, (file, path), start + before * size_of::<U>(), shared)
            })
        })?;
        let len = len.into_inner();
        if start > 0 {
            write_at(file, 0, &npy::header_for::<U>(len)).map_err(failed(path))?;
        }
        file.sync_all().map_err(failed(path))?;
        if cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        output.commit().map_err(failed(path))?;
        Ok(len)
    }
}

fn failed(path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    move |error| Error::io(format!("cannot write {}", path.display()))(error)
}

fn download<U: Number>(
    items: &DeviceSlice<U>,
    (file, path): (&File, &Path),
    offset: usize,
    shared: &Shared,
) -> Result<()> {
    let (device, bytes) = (items.device(), items.byte_len());
    let write = |piece: Range<usize>, address: *mut u8| {
        shared.halt.check()?;
        // SAFETY: the piece has arrived, and numbers have no padding.
        let arrived = unsafe { std::slice::from_raw_parts(address, piece.len()) };
        write_at(file, offset + piece.start, arrived).map(|()| piece.len()).map_err(failed(path))
    };
    device.memory().synchronize().and_then(|()| items.span.check_readable())?;
    let from = items.span.start.cast();
    // SAFETY: the items are borrowed, and the calls that made them are done.
    unsafe { device.managed().transfer_pieces(Direction::Download, from, bytes, shared.threads, &write) }?;
    if offset / FLUSH_BYTES < (offset + bytes) / FLUSH_BYTES {
        file.sync_data().map_err(failed(path))?;
    }
    Ok(())
}
