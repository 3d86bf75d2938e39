//! Downloads that block no thread.

use std::task::Poll;

use crate::future::Arrival;
use crate::memory::{Parcel, SLOT_BYTES};
use crate::slice::Span;
use crate::{Caller, DeviceSlice, Result, Storable};

impl<T: Storable> DeviceSlice<T> {
    /// [`Self::to_vec`] as a future for any executor. It does nothing until it is polled, and can be dropped at any point.
    ///
    /// The items come in pieces of 2 MiB, each of which the task copies from pinned memory before it lets other tasks run.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> devvec::Result<()> {
    /// let x = DeviceVec::from_slice(&Device::auto()?, &[1, 2, 3])?;
    /// assert_eq!(x.inclusive_scan(op::Sum)?.to_vec_async().await?, [1, 3, 6]);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn to_vec_async(&self) -> Result<Vec<T>> {
        self.learn_len().await?;
        download(&self.span.part(0..self.len())).await
    }

    /// [`Self::get`] as a future for any executor. With [`Self::on_device`] it gives a reduction's value.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> devvec::Result<()> {
    /// let x = DeviceVec::from_slice(&Device::auto()?, &[1, 2, 3])?;
    /// assert_eq!(x.on_device().sum()?.get_async(0).await?, 6);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn get_async(&self, index: usize) -> Result<T> {
        self.learn_len().await?;
        Ok(download(&self.span.part(self.resolve_index(index)?)).await?[0])
    }

    /// Fetches a length that is on the device, so that asking for it does not block.
    async fn learn_len(&self) -> Result<()> {
        if let Some(length) = self.span.on_device() {
            length.count.set(download(&length.count.word.span).await?[0]);
        }
        Ok(())
    }
}

/// The host knows the span's length.
async fn download<T: Storable>(span: &Span<T>) -> Result<Vec<T>> {
    let (device, bytes) = (&span.device, span.len * size_of::<T>());
    device.ask(Caller::new("an asynchronous download", None))?;
    if span.taint.as_ref().is_some_and(|taint| taint.doubt.verdict.is_open()) {
        device.finished().await?;
    }
    span.check_readable()?;
    let mut items = super::methods::with_capacity::<T>(span.len)?;
    // The next piece is on its way while one is copied.
    let start = |offset: usize| {
        // SAFETY: the piece is inside the items. They are borrowed now, and whatever changes or frees them later comes after the
        // transfer in the device's stream.
        (offset < bytes).then(|| unsafe { fetch(span, offset, SLOT_BYTES.min(bytes - offset)) }).transpose()
    };
    let (mut next, mut offset) = (start(0)?, 0);
    while let Some(arriving) = next {
        next = start(offset + SLOT_BYTES)?;
        let parcel = arriving.await?;
        // SAFETY: the piece has arrived, and the vector has room for it at its offset.
        unsafe { parcel.copy_to(items.as_mut_ptr().byte_add(offset).cast()) };
        drop(parcel);
        offset += SLOT_BYTES;
        if next.is_some() {
            let_others_run().await;
        }
    }
    // SAFETY: all the bytes of so many items have been copied.
    unsafe { items.set_len(span.len) };
    Ok(items)
}

/// # Safety
/// The span has these bytes, of which there are at most [`SLOT_BYTES`]. Unless the device has a link, it stays borrowed for as long
/// as the parcel is read.
unsafe fn fetch<T>(span: &Span<T>, offset: usize, bytes: usize) -> Result<Arrival<Parcel>> {
    // SAFETY: the two functions have the same conditions.
    let parcel = unsafe { Parcel::start(&span.device, span.start.byte_add(offset).cast(), bytes) }?;
    Arrival::after(&span.device, parcel, |_| ())
}

async fn let_others_run() {
    let mut has_yielded = false;
    std::future::poll_fn(|context| match std::mem::replace(&mut has_yielded, true) {
        true => Poll::Ready(()),
        false => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await
}
