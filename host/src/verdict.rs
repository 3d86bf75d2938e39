//! Whether deferred calls have succeeded, which the host learns only when it next waits.
//!
//! A [`Verdict`] covers the calls that a scope makes from one wait to the next. A vector that they write has a [`Taint`] that
//! refers to it, since a kernel that was skipped has left that vector's memory as it found it.

use std::panic::RefUnwindSafe;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use devvec_gpu::fault::{Cause, Fault, Report};
use rustc_hash::FxHashMap;

use crate::backend::{Kernels, lock};
use crate::error::Stop;
use crate::{Caller, Error, Result};

/// After so many calls, one from a place that has made one before gets that one's number, so that a long scope takes no more memory.
const NUMBERED_APART: usize = 1 << 10;

/// A call that can fault.
#[derive(Clone, Copy)]
pub struct Site {
    pub kernels: &'static Kernels,
    pub caller: Caller,
}

/// Why no later call of a scope has any effect.
pub enum Failure {
    /// A fault and its message. The calls before that of this number were not affected.
    Fault { fault: Fault, message: Option<String>, site: Site, number: u32 },
    /// The flag of `repeat_until` was set after so many rounds, which the call of this number found.
    Stopped { rounds: usize, number: u32 },
    /// The body of a loop asked for a value on the host.
    HostValue(Caller),
    /// Recorded launches could not be made.
    Error(Arc<Error>),
}

impl Failure {
    pub fn of(fault: Fault, message: Option<String>, site: Site, number: u32) -> Self {
        match fault.cause {
            Cause::Stop => Self::Stopped { rounds: fault.numbers[0] as usize, number },
            _ => Self::Fault { fault, message, site, number },
        }
    }

    /// The error of a scope whose own work has given this result. The failure came first, unless it only says that a loop's body
    /// had run too far when it gave an error of its own.
    pub fn prevail<R>(&self, result: Result<R>) -> Error {
        match (self, result) {
            (Self::Stopped { .. }, Err(error)) => error,
            _ => self.error(),
        }
    }

    pub fn error(&self) -> Error {
        match self {
            Self::Fault { fault, message, site, .. } => {
                Stop::Fault(fault.clone(), message.clone()).into_error(site.kernels.is_shipped).deferred_in(site.caller)
            }
            Self::Stopped { rounds, .. } => Error::invalid(format!(
                "the flag of `repeat_until` was set after {rounds} rounds, but the host had run the body further, and it then \
                 failed, or made other calls than before. A body must make the same calls in every round, or differ from its second on"
            )),
            Self::HostValue(caller) => Error::invalid(format!(
                "the body of `repeat` asked for a host value, in {caller}. It runs ahead of the device, so leave the value \
                 there, as `on_device()` does, or use `deferred` and a plain loop"
            )),
            Self::Error(error) => Error::other(error.clone()),
        }
    }
}

#[derive(Default)]
pub struct Verdict {
    /// The calls that can fault, by number.
    sites: Mutex<Sites>,
    /// How many there are.
    len: AtomicU32,
    outcome: OnceLock<Option<Failure>>,
    /// Whether a loop that was stopped has been found to have no vector left from the rounds that were skipped.
    is_acquitted: AtomicBool,
}

/// The outcome is set once and then only read, so no panic can leave it half changed.
impl RefUnwindSafe for Verdict {}

#[derive(Default)]
struct Sites {
    list: Vec<Site>,
    /// The numbers that are used again, by the addresses of the kernels and of the caller's place.
    shared: FxHashMap<[usize; 2], u32>,
}

impl Verdict {
    /// That of a failure which the host has found itself.
    pub fn failed(failure: Failure) -> Self {
        Self { len: 1.into(), outcome: Some(failure).into(), ..Self::default() }
    }

    /// Gives a call its number. In a loop each round gets the same ones, so that its launches have the same parameters.
    pub fn number(&self, site: Site, is_in_loop: bool) -> u32 {
        let Sites { list, shared } = &mut *lock(&self.sites);
        let is_shared = is_in_loop || list.len() >= NUMBERED_APART;
        let mut add = || {
            list.push(site);
            self.len.fetch_add(1, Relaxed)
        };
        let key = [ptr::from_ref(site.kernels).addr(), site.caller.address()];
        if is_shared { *shared.entry(key).or_insert_with(add) } else { add() }
    }

    /// Whether any of its calls can fault.
    pub fn is_fallible(&self) -> bool {
        self.len.load(Relaxed) > 0
    }

    pub fn is_open(&self) -> bool {
        self.outcome.get().is_none()
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.outcome.get()?.as_ref()
    }

    /// Sets the outcome, unless there is one.
    pub fn pass(&self, failure: Option<Failure>) {
        _ = self.outcome.set(failure);
    }

    pub fn acquit(&self) {
        self.is_acquitted.store(true, Relaxed);
    }

    /// Sets the outcome from the device's report, clears that, and says whether it told of a fault.
    ///
    /// # Safety
    /// The launches are done, and no other has been made since. Nothing else uses the report.
    pub unsafe fn read(&self, report: *mut Report) -> bool {
        // SAFETY: the caller vouches for the report.
        let written = unsafe { (*report).is_written.then(|| report.replace(Report::NONE)) };
        self.pass(written.as_ref().map(|report| match lock(&self.sites).list.get(report.call as usize) {
            Some(&site) => Failure::of(site.kernels.fault(report), None, site, report.call),
            // Only on the emulator can a kernel fault whose PTX cannot, as by a `debug_assert!`.
            None => Failure::Error(Arc::new(Stop::Fault(report.fault(), None).into_error(false))),
        }));
        written.is_some()
    }
}

/// The calls that had been made when some items were written.
pub struct Doubt {
    pub verdict: Arc<Verdict>,
    /// How many of them can fault.
    calls: u32,
}

impl Doubt {
    pub fn new(verdict: Arc<Verdict>) -> Self {
        Self { calls: verdict.len.load(Relaxed), verdict }
    }

    /// `Ok` if all the calls are known to have succeeded.
    pub fn check(&self) -> Result<()> {
        match self.verdict.outcome.get() {
            Some(None) => Ok(()),
            Some(Some(Failure::Fault { number, .. } | Failure::Stopped { number, .. })) if self.calls <= *number => {
                Ok(())
            }
            Some(Some(_)) if self.verdict.is_acquitted.load(Relaxed) => Ok(()),
            Some(Some(failure)) => Err(Error::Unwritten { cause: failure.error().to_string() }),
            None => Err(Error::Unwritten { cause: "the device has not run them".into() }),
        }
    }
}

/// Marks items that are valid only if some deferred calls have succeeded.
#[derive(Clone)]
pub struct Taint {
    pub doubt: Arc<Doubt>,
    /// So many items come before those.
    pub clean: usize,
}

impl Taint {
    /// That of a range of the items, if any of those have one.
    pub fn part(&self, range: &std::ops::Range<usize>) -> Option<Self> {
        let clean = self.clean.saturating_sub(range.start);
        (clean < range.len()).then(|| Self { doubt: self.doubt.clone(), clean })
    }
}
