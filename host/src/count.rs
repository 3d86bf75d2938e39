//! Lengths that stay on the device.
//!
//! A vector with such a length knows only a bound on the host. A call whose program is elastic is planned for that bound, and its
//! kernels read the length. Anything else asks `DeviceSlice::len`, which waits for it once. So every algorithm is right on such a
//! vector without knowing of them.

use std::panic::RefUnwindSafe;
use std::sync::{Arc, OnceLock};

use crate::{DeviceVec, Error, Result};

/// The number of results of one call. It never changes, and all the vectors that are made item for item from those share it.
pub struct Count {
    pub word: DeviceVec<usize>,
    /// The most that it can be, which is not zero.
    pub bound: usize,
    /// The number once the host has asked for it, or why `len` could not have it.
    known: OnceLock<Result<usize, Arc<Error>>>,
}

/// The error is set once and then only read, so no panic can leave it half changed.
impl RefUnwindSafe for Count {}

impl Count {
    pub fn new(word: DeviceVec<usize>, bound: usize) -> Self {
        Self { word, bound, known: OnceLock::new() }
    }

    pub fn is_on_device(&self) -> bool {
        self.known.get().is_none()
    }

    /// The number, which the first call waits for.
    pub fn get(&self) -> Result<usize> {
        if self.is_on_device() {
            self.set(self.download()?);
        }
        self.known.wait().clone().map_err(|cause| Error::Unwritten { cause: cause.to_string() })
    }

    /// [`Self::get`] for a caller that cannot fail. The error is kept for whatever uses the items next.
    pub fn get_or_spoil(&self) -> Option<usize> {
        self.known.get_or_init(|| self.download().map_err(Arc::new)).as_ref().ok().copied()
    }

    /// Notes what has been downloaded from the word.
    pub fn set(&self, count: usize) {
        _ = self.known.set(Ok(count));
    }

    fn download(&self) -> Result<usize> {
        let (span, mut count) = (&self.word.span, 0usize);
        span.device.flush();
        // SAFETY: both sides are one word, which is not used unless its kernel has run.
        unsafe { span.device.memory().download(span.start.cast(), (&raw mut count).cast(), size_of::<usize>()) }?;
        span.taint.as_ref().map_or(Ok(()), |taint| span.device.confirm(&taint.doubt)).map(|()| count)
    }
}

/// A slice has so many items for each that a count has, up to its bound.
#[derive(Clone)]
pub struct Length {
    pub count: Arc<Count>,
    pub scale: u32,
}

impl PartialEq for Length {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.count, &other.count) && self.scale == other.scale
    }
}
