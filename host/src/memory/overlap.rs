//! Transfers that run while kernels do.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;

use crate::backend::link::{Direction, Queue, Transfer};
use crate::{Caller, Device, DeviceSlice, Error, Result, Storable};

/// Starts transfers within [`Device::overlap`]. Both sides of each stay borrowed until that returns.
pub struct Transfers<'env> {
    device: Device,
    /// One for each direction, since the bus carries both at once.
    queues: RefCell<[Option<Box<dyn Queue>>; 2]>,
    borrows: PhantomData<&'env mut &'env ()>,
}

impl Device {
    /// Runs `work`, whose transfers go on further streams beside its kernels, and waits for those transfers.
    ///
    /// As with [`std::thread::scope`], there is no guard to forget: the wait happens here, also after an error or a panic.
    /// A transfer overlaps if its host side is in a [`PinnedVec`](crate::PinnedVec). Any other is done at once.
    ///
    /// ```
    /// # use devvec::{PinnedVec, prelude::*};
    /// # let device = Device::auto()?;
    /// let host = PinnedVec::filled(&device, 1000, 2u32)?;
    /// let (current, mut next) = (DeviceVec::filled(&device, 1000, 1u32)?, DeviceVec::zeros(&device, 1000)?);
    /// let sum = device.overlap(|transfers| {
    ///     transfers.upload(&host, &mut next)?;
    ///     current.sum()
    /// })?;
    /// assert_eq!((sum, next.sum()?), (1000, 2000));
    /// # Ok::<(), devvec::Error>(())
    /// ```
    ///
    /// Neither side can be used while it is on its way:
    ///
    /// ```compile_fail,E0502
    /// # use devvec::{PinnedVec, prelude::*};
    /// # let device = Device::auto()?;
    /// # let (host, mut next) = (PinnedVec::filled(&device, 9, 2u32)?, DeviceVec::zeros(&device, 9)?);
    /// device.overlap(|transfers| {
    ///     transfers.upload(&host, &mut next)?;
    ///     next.sum()
    /// })?;
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn overlap<'env, R>(&self, work: impl FnOnce(&Transfers<'env>) -> Result<R>) -> Result<R> {
        let mut transfers = Transfers { device: self.clone(), queues: RefCell::default(), borrows: PhantomData };
        let result = work(&transfers)?;
        transfers.wait().map(|()| result)
    }
}

impl<'env> Transfers<'env> {
    /// Starts to upload a slice of the same length, after the device's calls so far.
    pub fn upload<T: Storable>(&self, from: &'env [T], to: &'env mut DeviceSlice<T>) -> Result<()> {
        self.start(Transfer::upload(from.as_ptr().cast(), to.span.start.cast(), to.byte_len()), to, from.len())
    }

    /// Starts to download into a slice of the same length, after the device's calls so far.
    pub fn download<T: Storable>(&self, from: &'env DeviceSlice<T>, to: &'env mut [T]) -> Result<()> {
        self.start(Transfer::download(from.span.start.cast(), to.as_mut_ptr().cast(), from.byte_len()), from, to.len())
    }

    fn start<T>(&self, transfer: Transfer, items: &DeviceSlice<T>, host_len: usize) -> Result<()> {
        self.device.check_same(items.device())?;
        Error::same_len(items.len(), host_len)?;
        if transfer.direction == Direction::Download {
            self.device.ask(Caller::new("Transfers::download", None))?;
        }
        items.span.check_readable()?;
        if transfer.bytes == 0 {
            return Ok(());
        }
        let memory = self.device.managed();
        let Some(link) = memory.backend.link().filter(|_| memory.is_pinned(transfer)) else {
            // SAFETY: both sides are borrowed, and have that many bytes.
            return unsafe { memory.transfer(transfer) };
        };
        memory.refuse_in_capture("a transfer")?;
        memory.may_fail("a copy")?;
        memory.flush();
        let mut queues = self.queues.borrow_mut();
        let queue = match &mut queues[transfer.direction as usize] {
            Some(queue) => queue,
            none => none.insert(link.queue()?),
        };
        queue.follow_device()?;
        // SAFETY: both sides are borrowed for `'env`, which outlasts `overlap` and so the wait.
        unsafe { queue.start(transfer) }
    }

    fn wait(&mut self) -> Result<()> {
        let [first, second] = self.queues.take().map(|queue| queue.map_or(Ok(()), |mut queue| queue.wait()));
        first.and(second)
    }
}

impl fmt::Debug for Transfers<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Transfers").field("device", &self.device).finish_non_exhaustive()
    }
}

impl Drop for Transfers<'_> {
    fn drop(&mut self) {
        // Anything is left to wait for only after an error or a panic, which is the one to report.
        _ = self.wait();
    }
}
