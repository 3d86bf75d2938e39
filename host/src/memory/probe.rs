//! Lets devvec's tests make allocations and copies fail, and see what is left in memory. This is no public interface.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::Managed;
use crate::backend::{HostMemory, MAILBOX, Memory};
use crate::{Device, Error, Result};

#[derive(Default)]
pub struct State {
    /// The step that fails is the one that takes this from 1 to 0.
    countdown: AtomicUsize,
    refuses_pinning: AtomicBool,
    is_inspecting: AtomicBool,
    unwiped: AtomicUsize,
}

impl State {
    /// Counts the bytes that are not zero.
    ///
    /// # Safety
    /// They are the caller's, in `memory`.
    pub unsafe fn inspect(&self, memory: &dyn Memory, address: *const u8, bytes: usize) {
        if self.is_inspecting.load(Relaxed) {
            let mut copy = vec![0u8; bytes];
            // SAFETY: passed on to the caller, and to that of `watch_releases`.
            let read = unsafe { memory.download(address, copy.as_mut_ptr(), bytes) };
            self.unwiped.fetch_add(read.map_or(bytes, |()| copy.iter().filter(|&&byte| byte != 0).count()), Relaxed);
        }
    }
}

impl Managed {
    pub(super) fn may_fail(&self, step: &'static str) -> Result<()> {
        let is_due = self.probe.countdown.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)) == Ok(1);
        if is_due || (step == "pinning" && self.probe.refuses_pinning.load(Relaxed)) {
            return Err(Error::Driver { call: step, code: 1, description: "an injected failure".into() });
        }
        Ok(())
    }

    /// Counts a copy that is left to a GPU's back end, which may keep its bytes.
    pub(super) fn count_unwipeable(&self, bytes: usize) {
        if self.backend.link().is_some() && self.probe.is_inspecting.load(Relaxed) {
            self.probe.unwiped.fetch_add(bytes, Relaxed);
        }
    }
}

#[doc(hidden)]
impl Device {
    /// Makes the `step`th allocation or copy from now fail, or none for 0. Says whether the last one asked for came.
    pub fn inject_failure(&self, step: usize) -> bool {
        self.managed().probe.countdown.swap(step, Relaxed) == 0
    }

    pub fn refuse_pinning(&self) {
        self.managed().probe.refuses_pinning.store(true, Relaxed);
    }

    /// The bytes other than zero in what is released while `work` runs, and in the scratch that is kept afterwards.
    ///
    /// # Safety
    /// On the CPU back end, all that is released has been written or is wiped.
    pub unsafe fn watch_releases(&self, work: impl FnOnce()) -> usize {
        let (probe, memory) = (&self.managed().probe, self.managed().raw());
        probe.is_inspecting.store(true, Relaxed);
        work();
        // SAFETY: the scratch and the mailbox are the device's, and no call uses them while the workspace is locked.
        unsafe {
            let workspace = self.workspace().expect("no kernel is running this");
            workspace.scratch().for_each(|(address, bytes)| probe.inspect(memory, address, bytes));
            if let Some(launcher) = self.backend().launcher() {
                probe.inspect(&HostMemory, launcher.mailbox(), MAILBOX.size() / 2);
            }
        }
        probe.is_inspecting.store(false, Relaxed);
        probe.unwiped.swap(0, Relaxed)
    }
}
