//! The way of a launch to the back end: at once, or by way of the batch that `repeat` records.
//!
//! A batch only postpones steps. Whatever else reaches the device's stream, from any thread, flushes the batch first. So the
//! stream sees everything in the order that it was asked for, and nothing above this module has to know what has been postponed.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use devvec_gpu::program::Header;

use super::Managed;
use crate::Result;
use crate::backend::batch::{Batch, Step};
use crate::backend::{Job, Launcher, lock};
use crate::error::Outcome;
use crate::verdict::{Failure, Verdict};

/// A graph of fewer steps would cost more to build than it saves.
const FEWEST_IN_GRAPH: usize = 8;

/// A batch is flushed at the end of a round once it has so many steps. Each graph's launch costs the GPU about one kernel's.
const ENOUGH_STEPS: usize = 48;

/// A batch is flushed within a round once it has so many, so that the GPU does not stand idle while a long body is recorded.
const MOST_STEPS: usize = 256;

pub struct Recording {
    /// The thread whose steps are recorded.
    thread: usize,
    batch: Batch,
    /// That of the batch's launches, which learns of it if they cannot be made.
    verdict: Option<Arc<Verdict>>,
}

/// A number that no other running thread has.
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| ptr::from_ref(mark).addr())
}

impl Managed {
    /// Starts to record this thread's steps, and says whether it could. A device has one recording at a time.
    pub fn start_recording(&self) -> bool {
        let mut recording = lock(&self.recording);
        if recording.is_some() || self.backend.launcher().is_none() || self.raw().is_capturing() {
            return false;
        }
        *recording = Some(Recording { thread: this_thread(), batch: Batch::default(), verdict: None });
        self.is_recording.store(true, Release);
        true
    }

    pub fn end_recording(&self) {
        let mut recording = lock(&self.recording);
        if let Some(mut ended) = recording.take() {
            self.submit(&mut ended);
            self.launcher().forget_graphs();
        }
        self.is_recording.store(false, Release);
        drop(recording);
        self.release_spares();
    }

    /// Gives the device all that has been recorded.
    pub fn flush(&self) {
        self.with_recording(|recording| self.submit(recording));
    }

    /// [`Self::flush`], if there is enough for a good graph.
    pub fn end_round(&self) {
        self.with_recording(|recording| (recording.batch.steps.len() >= ENOUGH_STEPS).then(|| self.submit(recording)));
    }

    fn with_recording<R>(&self, work: impl FnOnce(&mut Recording) -> R) -> Option<R> {
        if self.is_recording.load(Acquire) { lock(&self.recording).as_mut().map(work) } else { None }
    }

    /// Lets `add` record a step and gives `true`, if this is the recording thread. On any other it flushes.
    fn record(&self, add: impl FnOnce(&mut Recording)) -> bool {
        let recorded = self.with_recording(|recording| {
            let is_own = recording.thread == this_thread();
            if is_own {
                add(recording);
            }
            if !is_own || recording.batch.steps.len() >= MOST_STEPS {
                self.submit(recording);
            }
            is_own
        });
        recorded == Some(true)
    }

    fn launcher(&self) -> &dyn Launcher {
        self.backend.launcher().expect("only a device with kernels launches or records")
    }

    /// Launches a kernel, or records it. A deferred one comes with the verdict that rests on it.
    ///
    /// # Safety
    /// The parameter has so many bytes, and with the job it is what the kernel's program needs. The caller holds the workspace.
    pub unsafe fn launch(
        &self,
        job: Job,
        (parameter, bytes): (*const Header, usize),
        verdict: Option<&Arc<Verdict>>,
    ) -> Outcome<()> {
        let is_recorded = verdict.is_some_and(|verdict| {
            self.record(|recording| {
                if !recording.verdict.as_ref().is_some_and(|own| Arc::ptr_eq(own, verdict)) {
                    recording.verdict = Some(verdict.clone());
                }
                // SAFETY: the caller vouches for the parameter.
                unsafe { recording.batch.launch(job, parameter, bytes) }
            })
        });
        if !is_recorded {
            self.flush();
            self.tally.launches.add_one();
            // SAFETY: the two methods have the same conditions.
            unsafe { self.launcher().launch(&job, parameter) }?;
        }
        if verdict.is_some() {
            self.deferred_launches.store(self.deferred_launches.load(Acquire) + 1, Release);
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Memory::zero`](crate::backend::Memory::zero).
    pub(super) unsafe fn zero_in_order(&self, address: *mut u8, bytes: usize) -> Result<()> {
        match self.record(|recording| recording.batch.steps.push(Step::Zero(address, bytes))) {
            true => Ok(()),
            // SAFETY: the caller vouches for the bytes.
            false => unsafe { self.raw().zero(address, bytes) },
        }
    }

    /// Any thread may be the one that does this, so an error goes to the verdict.
    fn submit(&self, Recording { batch, verdict, .. }: &mut Recording) {
        let has_failed = || verdict.as_ref().is_some_and(|verdict| verdict.failure().is_some());
        let suits_graph = batch.steps.len() >= FEWEST_IN_GRAPH && !has_failed() && !self.raw().is_capturing();
        // SAFETY: each step was valid when it was recorded, and no memory has been released since.
        if suits_graph && unsafe { self.launcher().replay(batch) } {
            self.tally.launches.add_one();
            return batch.clear();
        }
        for step in &batch.steps {
            // SAFETY: as above.
            let outcome = unsafe {
                match *step {
                    Step::Zero(address, bytes) => self.raw().zero(address, bytes),
                    Step::Launch(..) if has_failed() => Ok(()),
                    Step::Launch(ref job, ref place) => {
                        self.tally.launches.add_one();
                        let launched = self.launcher().launch(job, batch.parameters[place.clone()].as_ptr().cast());
                        launched.map_err(|stop| stop.into_error(job.code.kernel.kernels.is_shipped))
                    }
                }
            };
            if let (Err(error), Some(verdict)) = (outcome, &verdict) {
                verdict.pass(Some(Failure::Error(Arc::new(error))));
            }
        }
        batch.clear();
    }
}
