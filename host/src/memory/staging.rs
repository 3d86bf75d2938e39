//! Transfers in pieces, on several threads.
//!
//! The driver copies ordinary memory through a pinned buffer on one thread, which is several times slower than the bus.
//! Here each thread has two slots of the ring, and works on one while the GPU copies the other. The threads are not
//! rayon's, since they block on files and on the GPU.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use super::Managed;
use super::ring::{Loan, SLOT_BYTES};
use crate::Result;
use crate::backend::Memory;
use crate::backend::cpu::Address;
use crate::backend::link::{Direction, Transfer};

/// Below this, starting threads costs more than they save.
const LEAST_STAGED: usize = 4 << 20;

/// Eight keep a PCIe 5 bus busy from memory, and reading a file is slower.
const MOST_THREADS: usize = 12;

/// The threads that one transfer or one stream uses.
pub fn copy_threads() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    CORES.min(MOST_THREADS)
}

/// Writes or reads a range of a transfer's bytes at an address of the host's, and says how many it did. An upload ends
/// with a piece that is short.
pub type HostSide<'a> = &'a (dyn Fn(Range<usize>, *mut u8) -> Result<usize> + Sync);

/// Hands out the pieces of a transfer in order.
struct Pieces {
    next: AtomicUsize,
    bytes: usize,
    step: usize,
}

impl Pieces {
    fn take(&self) -> Option<Range<usize>> {
        let start = self.next.fetch_add(self.step, Relaxed);
        (start < self.bytes).then(|| start..self.bytes.min(start + self.step))
    }

    fn stop(&self) {
        self.next.fetch_max(self.bytes, Relaxed);
    }
}

/// One thread's part in a transfer.
struct Lane<'a> {
    /// `None` on the CPU back end, where the host side works in place.
    slots: Option<[Loan<'a>; 2]>,
    pieces: &'a Pieces,
    device: &'a Address<u8>,
    host: HostSide<'a>,
}

impl Lane<'_> {
    /// The bytes that it moved.
    ///
    /// # Safety
    /// As for [`Managed::transfer_pieces`].
    unsafe fn run(mut self, direction: Direction) -> Result<usize> {
        // SAFETY: passed on to the caller.
        let moved = unsafe {
            match (self.slots.take(), direction) {
                (None, _) => std::iter::from_fn(|| self.pieces.take())
                    .map(|piece| self.on_host(piece.clone(), self.device.at(piece.start)))
                    .sum(),
                (Some(slots), Direction::Upload) => self.upload(slots),
                (Some(slots), Direction::Download) => self.download(slots),
            }
        };
        moved.inspect_err(|_| self.pieces.stop())
    }

    fn on_host(&self, piece: Range<usize>, address: *mut u8) -> Result<usize> {
        let bytes = (self.host)(piece.clone(), address)?;
        if bytes < piece.len() {
            self.pieces.stop();
        }
        Ok(bytes)
    }

    unsafe fn upload(&self, mut slots: [Loan; 2]) -> Result<usize> {
        let mut moved = 0;
        while let Some(piece) = self.pieces.take() {
            if let bytes @ 1.. = self.on_host(piece.clone(), slots[0].buffer(piece.len())?)? {
                // SAFETY: the piece is this lane's alone, and the slots are dropped before the transfer returns.
                unsafe { slots[0].start(Direction::Upload, self.device.at(piece.start), bytes) }?;
                moved += bytes;
            }
            slots.reverse();
        }
        slots.iter_mut().try_for_each(|slot| slot.buffer(0).map(drop))?;
        Ok(moved)
    }

    unsafe fn download(&self, mut slots: [Loan; 2]) -> Result<usize> {
        let (mut moved, mut arriving) = (0, None::<Range<usize>>);
        loop {
            let next = self.pieces.take();
            if let Some(piece) = &next {
                // SAFETY: as in `upload`.
                unsafe { slots[0].start(Direction::Download, self.device.at(piece.start), piece.len()) }?;
            }
            if let Some(piece) = arriving {
                moved += self.on_host(piece.clone(), slots[1].buffer(piece.len())?)?;
            }
            if next.is_none() {
                return Ok(moved);
            }
            arriving = next;
            slots.reverse();
        }
    }
}

impl Managed {
    /// Does a transfer in order with the device's calls, by the fastest way.
    ///
    /// # Safety
    /// Both sides are valid.
    pub(super) unsafe fn transfer(&self, transfer: Transfer) -> Result<()> {
        let Transfer { direction, host, device, bytes } = transfer;
        // A back end's own copies may pass through buffers that are not wiped, even those to pinned memory.
        if self.backend.link().is_some() && (self.is_wiping() || bytes >= LEAST_STAGED && !self.is_pinned(transfer)) {
            self.synchronize()?;
            // SAFETY: the device's calls are done. The rest is passed on to the caller.
            return unsafe { self.transfer_beside(transfer, copy_threads()) };
        }
        self.may_fail("a copy")?;
        #[cfg(feature = "testing")]
        self.count_unwipeable(bytes);
        // SAFETY: passed on to the caller.
        self.waiting(|| unsafe {
            match direction {
                Direction::Upload => self.raw().upload(host, device, bytes),
                Direction::Download => self.raw().download(device, host, bytes),
            }
        })
    }

    /// Whether the GPU can reach the host's side by itself.
    pub(super) fn is_pinned(&self, Transfer { host, bytes, .. }: Transfer) -> bool {
        self.backend.link().is_some_and(|link| link.is_pinned(host) && link.is_pinned(host.wrapping_add(bytes - 1)))
    }

    /// Does a transfer without waiting for the device's calls.
    ///
    /// # Safety
    /// Both sides are valid, and no queued call uses the device's.
    pub unsafe fn transfer_beside(&self, transfer: Transfer, threads: usize) -> Result<()> {
        if let Some(link) = self.backend.link().filter(|_| self.is_pinned(transfer)) {
            self.may_fail("a copy")?;
            let mut queue = link.queue()?;
            // SAFETY: passed on to the caller, who gets the bytes back only after the wait.
            return unsafe { queue.start(transfer) }.and_then(|()| queue.wait());
        }
        let (host, direction) = (&Address(transfer.host), transfer.direction);
        let copy = |piece: Range<usize>, slot: *mut u8| {
            let own = host.at(piece.start);
            let (from, to) = if direction == Direction::Upload { (own, slot) } else { (slot, own) };
            // SAFETY: the pieces are disjoint parts of the caller's bytes, and the slot has room for one.
            unsafe { to.copy_from_nonoverlapping(from, piece.len()) };
            Ok(piece.len())
        };
        // SAFETY: passed on to the caller.
        unsafe { self.transfer_pieces(direction, transfer.device, transfer.bytes, threads, &copy) }.map(drop)
    }

    /// Moves up to `bytes` between `device` and whatever `host` stands for, and says how many. It does not wait for the
    /// device's calls. With one thread the pieces go in order.
    ///
    /// # Safety
    /// The device's bytes are valid, and no queued call uses them. `host` keeps to its piece.
    pub unsafe fn transfer_pieces(
        &self,
        direction: Direction,
        device: *mut u8,
        bytes: usize,
        threads: usize,
        host: HostSide,
    ) -> Result<usize> {
        let step = (bytes / threads / 4).next_power_of_two().clamp(SLOT_BYTES / 4, SLOT_BYTES);
        let (pieces, device) = (&Pieces { next: 0.into(), bytes, step }, &Address(device));
        // All that can be refused is asked for before a byte moves.
        let lane = |_| {
            self.may_fail("a copy")?;
            let slots = self.backend.link().map(|link| Result::Ok([self.borrow_slot(link)?, self.borrow_slot(link)?]));
            Ok(Lane { slots: slots.transpose()?, pieces, device, host })
        };
        let mut lanes: Vec<Lane> = (0..bytes.div_ceil(2 * step).min(threads)).map(lane).collect::<Result<_>>()?;
        let Some(own) = lanes.pop() else { return Ok(0) };
        // SAFETY: passed on to the caller.
        let run = |lane: Lane| unsafe { lane.run(direction) };
        thread::scope(|scope| {
            // The pieces of a thread that cannot start go to the others.
            let spawn = |lane| thread::Builder::new().spawn_scoped(scope, move || run(lane)).ok();
            let others: Vec<_> = lanes.into_iter().filter_map(spawn).collect();
            let join = |other: thread::ScopedJoinHandle<_>| {
                other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            std::iter::once(run(own)).chain(others.into_iter().map(join)).sum()
        })
    }
}
