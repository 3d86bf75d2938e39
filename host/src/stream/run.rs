//! Running a stream.
//!
//! Each device has at least three workers, each a thread with a buffer of one chunk. A worker takes the next chunk, loads it beside
//! the device's stream, and does all its work. So while one loads, another can run kernels and a third can download.
//! Where there are cores for more, each loads by itself, since sharing a load starts threads for every chunk.

use std::sync::atomic::AtomicUsize;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use super::input::{Input, Request};
use super::order::{Halt, POLL};
use super::{Chunk, Progress, Stream};
use crate::buffer::Buffer;
use crate::memory::copy_threads;
use crate::slice::Span;
use crate::{Error, Result, Storable, ViewMut};

const LEAST_WORKERS: usize = 3;

/// The workers' chunks take one part in so many of the free memory. Results may be wider than their input.
const MEMORY_SHARE: usize = 8;

/// Large enough that starting threads and launches costs little, and small enough to stop soon.
const MOST_CHUNK_BYTES: usize = 32 << 20;

/// What the workers share, and what a chunk's work may need of that.
pub struct Shared {
    pub halt: Halt,
    /// For one worker's transfer.
    pub threads: usize,
    chunk_len: usize,
    next_chunk: AtomicUsize,
}

pub type Work<'a, T> = &'a (dyn Fn(Chunk<'_, T>, &Shared) -> Result<()> + Sync);

impl<T: Storable> Stream<'_, T> {
    /// Does `work` for every chunk, several at once and in no order.
    pub(super) fn run(mut self, work: Work<T>) -> Result<()> {
        if !self.is_any_order {
            self.input.check_order()?;
        }
        let total = self.input.len();
        let chunk_len = self.choose_chunk_len()?.min(total.unwrap_or(usize::MAX).max(1));
        let chunks = total.map_or(usize::MAX, |total| total.div_ceil(chunk_len));
        let homes = self.devices.iter().cycle().take(chunks.min(self.workers_per_device() * self.devices.len()));
        let buffers: Vec<Buffer> = homes.map(|device| Buffer::new::<T>(device, chunk_len)).collect::<Result<_>>()?;
        // Memory from a device's pool is valid on other streams only once its own has come so far.
        self.devices.iter().try_for_each(|device| device.synchronize())?;

        let threads = copy_threads().div_ceil(buffers.len().max(1));
        let shared = Shared { halt: Halt::new(self.cancel), threads, chunk_len, next_chunk: 0.into() };
        let (input, shared, (finished, reports)) = (&self.input, &shared, mpsc::channel());
        thread::scope(|scope| {
            for buffer in buffers {
                let finished = finished.clone();
                let worker = move || shared.halt.watch(|| work_on_chunks(input, &buffer, shared, work, &finished));
                shared.halt.watch(|| {
                    let spawned = thread::Builder::new().name("devvec stream".into()).spawn_scoped(scope, worker);
                    spawned.map(drop).map_err(Error::io("cannot start a thread"))
                });
            }
            drop(finished);
            let mut done = 0;
            while let Some(len) = receive(&reports) {
                done += len;
                shared.halt.watch(|| shared.halt.check().map(|()| (self.progress)(Progress { done, total })));
            }
        });
        shared.halt.outcome()
    }

    fn workers_per_device(&self) -> usize {
        // Chunks of a length that the caller chose may be large.
        if self.chunk_len.is_some() { LEAST_WORKERS } else { (copy_threads() / self.devices.len()).max(LEAST_WORKERS) }
    }

    fn choose_chunk_len(&self) -> Result<usize> {
        match self.chunk_len {
            Some(0) => Err(Error::invalid("a chunk needs a length above 0")),
            Some(len) => Ok(len),
            None => {
                let mut bytes = MOST_CHUNK_BYTES;
                for device in &self.devices {
                    bytes = bytes.min(device.spare_memory()? / MEMORY_SHARE / self.workers_per_device());
                }
                // A power of two, so that small changes in the free memory do not regroup a sum of floats.
                Ok(1 << (bytes / size_of::<T>().max(1)).max(1).ilog2())
            }
        }
    }
}

fn work_on_chunks<T>(
    input: &Input,
    buffer: &Buffer,
    shared: &Shared,
    work: Work<T>,
    finished: &mpsc::Sender<usize>,
) -> Result<()> {
    let Shared { ref halt, threads, chunk_len, ref next_chunk } = *shared;
    let (device, start) = (buffer.device(), buffer.start::<T>());
    let request = Request { device, to: start.cast(), chunk_len, item_size: size_of::<T>(), next_chunk, threads, halt };
    // SAFETY: the buffer has room for a chunk of the input's items, and each round ends with a wait for its calls.
    while let Some((number, len)) = unsafe { input.load(&request) }? {
        let items = ViewMut::new(Span { device: device.clone(), start, len });
        work(Chunk { items, number, offset: number * chunk_len }, shared)?;
        device.synchronize()?;
        _ = finished.send(len);
    }
    Ok(())
}

/// The next report, or `None` once every worker has ended.
fn receive(reports: &Receiver<usize>) -> Option<usize> {
    // The CPU back end needs rayon's threads, so one that is running a stream must go on working for the pool.
    let mut pause = POLL;
    loop {
        match reports.recv_timeout(pause) {
            Err(RecvTimeoutError::Timeout) => {
                pause = match rayon::yield_now() {
                    Some(rayon::Yield::Executed) => std::time::Duration::ZERO,
                    Some(rayon::Yield::Idle) => POLL / 20,
                    None => return reports.recv().ok(),
                }
            }
            report => return report.ok(),
        }
    }
}
