//! GPU memory that another library has given back, and may still have work queued on.
//!
//! That work can be on any stream, so only a wait for the whole context shows that it is done. Such a wait ruins any graph
//! that is being captured, no call can tell whether one is, and Python gives memory back at any moment. So giving back
//! calls nothing in the driver, and the wait is left to a call that the program makes itself.

use std::sync::Mutex;

use super::Managed;
use crate::Result;
use crate::backend::{Backend, lock};

/// The owner of some memory, and the index of its GPU.
type Retired = (Box<dyn Send>, usize);

/// One list for all devices, since an owner may hold the last handle to its own.
static RETIRED: Mutex<Vec<Retired>> = Mutex::new(Vec::new());

/// Drops `owner` once all that is queued on its device's GPU by now is done.
#[cfg(feature = "dlpack")]
pub fn retire(device: crate::Device, owner: Box<dyn Send>) {
    if let Backend::Cuda(cuda) = device.backend() {
        let index = cuda.info().index;
        lock(&RETIRED).push((Box::new((owner, device)), index));
    }
}

impl Managed {
    /// Frees what has been retired on this GPU, and says whether there was any.
    pub fn reclaim(&self) -> Result<bool> {
        let Backend::Cuda(cuda) = &self.backend else { return Ok(false) };
        self.refuse_in_capture("a call that waits")?;
        let retired = Vec::from_iter(lock(&RETIRED).extract_if(.., |retired| retired.1 == cuda.info().index));
        if retired.is_empty() {
            return Ok(false);
        }
        match cuda.synchronize_context() {
            Ok(()) => Ok(true),
            Err(error) => {
                lock(&RETIRED).extend(retired);
                Err(error)
            }
        }
    }
}
