//! The scopes in which no call waits for a check.
//!
//! A scope belongs to one thread and one device. Its kernels start by looking at the device's alarm, and leave if an earlier one
//! has raised it. The device has one alarm, so a call from elsewhere first waits for the scope's kernels, and leaves their outcome
//! in its [`Verdict`]. Once the host knows of a failure, it launches none of the scope's kernels at all.

use std::cell::{Cell, Ref, RefCell};
use std::ops::Range;
use std::panic::Location;
use std::ptr;
use std::sync::{Arc, Weak};

use crate::verdict::{Doubt, Failure, Site, Taint, Verdict};
use crate::{Caller, Device, Result};

thread_local! {
    /// The innermost on this thread's stack. This has no destructor, so it still works while those of other locals run.
    static SCOPE: Cell<*const Scope> = const { Cell::new(ptr::null()) };
}

pub struct Scope {
    device: Device,
    /// One that is further out, and for another device.
    outer: *const Scope,
    /// That of the latest calls which could fail.
    verdict: RefCell<Option<Arc<Verdict>>>,
    /// The number of the last of those.
    number: Cell<u32>,
    is_in_loop: Cell<bool>,
    /// The built-in method that is making calls.
    method: Cell<Option<Caller>>,
    round: RefCell<Option<Round>>,
}

/// What is seen of one run of a loop's body.
#[derive(Default)]
struct Round {
    /// A hash of the pipelines that it calls and of the slices that those take.
    footprint: u64,
    /// The memory that it has allocated, whose addresses say nothing about it. Nor does their order, since scratch may be optional.
    allocations: Vec<Range<usize>>,
    /// Those of the vectors that it has made or grown.
    doubts: Vec<Weak<Doubt>>,
    has_waited: bool,
}

/// Runs a function when it is dropped, and so also after a panic.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl Device {
    /// Runs `work`, in which no call on this device waits for a check, and then waits once for all of them.
    ///
    /// The first failure comes back here, or sooner from a call that has to wait anyway, as one does that gives a value to the
    /// host. It is the error that its call would have given, and also names that call with its file and line. The calls after it
    /// do nothing. A vector that those were to make or grow gives [`Error::Unwritten`](crate::Error::Unwritten) wherever its items
    /// are used. Misuse that the lengths alone show, and lack of memory, are still errors of the call itself.
    ///
    /// The scope is this thread's alone. One inside another is part of the outer one, and does not wait at its end.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let (x, mut y) = (DeviceVec::from_slice(&device, &[5, 6, 7])?, DeviceVec::zeros(&device, 2)?);
    /// let (good, bad) = (DeviceVec::from_slice(&device, &[2u32, 0])?, DeviceVec::from_slice(&device, &[1u32, 3])?);
    /// let outcome = device.deferred(|| {
    ///     x.gather_into(&good, &mut y)?;
    ///     x.gather_into(&bad, &mut y)?;
    ///     y.fill(0)
    /// });
    /// assert!(matches!(outcome, Err(devvec::Error::IndexOutOfBounds { index: 3, .. })));
    /// assert_eq!(y.to_vec()?, [7, 5]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn deferred<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.in_scope(|scope, is_outermost| {
            let result = work();
            if !is_outermost {
                return scope.check().and(result);
            }
            scope.conclude()?;
            match scope.failure() {
                Some(failure) => Err(failure.prevail(result)),
                None => result,
            }
        })
    }

    /// Runs `work` in this thread's scope, and tells it whether that was opened for it. After a panic nothing needs to be done:
    /// the next call on the device finds the verdict open, and settles it.
    pub(crate) fn in_scope<R>(&self, work: impl FnOnce(&Scope, bool) -> R) -> R {
        if let Some(scope) = self.scope() {
            return work(scope, false);
        }
        let (verdict, number, is_in_loop, method, round) = Default::default();
        let scope = Scope { device: self.clone(), outer: SCOPE.get(), verdict, number, is_in_loop, method, round };
        let _restore = Finally(|| SCOPE.set(scope.outer));
        SCOPE.set(&scope);
        work(&scope, true)
    }

    /// This thread's scope for the device. It must not be kept beyond the call that asks.
    #[inline]
    pub(crate) fn scope(&self) -> Option<&Scope> {
        // SAFETY: a scope is taken off the list before it goes, and the call that asks is inside all that are on it.
        let follow = |scope: *const Scope| unsafe { scope.as_ref() };
        std::iter::successors(follow(SCOPE.get()), |scope| follow(scope.outer)).find(|scope| scope.device == *self)
    }

    /// Whether this thread's calls are to do nothing.
    #[inline]
    pub(crate) fn is_skipping(&self) -> bool {
        self.scope().is_some_and(|scope| scope.failure().is_some())
    }

    /// Waits if this thread has deferred any checks, and gives their failure.
    pub(crate) fn settle(&self) -> Result<()> {
        self.scope().map_or(Ok(()), Scope::settle)
    }

    /// Comes before a call that gives the host a value, which the body of a loop must not make.
    pub(crate) fn ask(&self, caller: Caller) -> Result<()> {
        match self.scope() {
            Some(scope) if scope.is_in_loop.get() => {
                scope.settle()?;
                scope.fail(Failure::HostValue(scope.method.get().unwrap_or(caller)));
                scope.settle()
            }
            scope => scope.map_or(Ok(()), Scope::check),
        }
    }

    /// Comes before work that goes on the device's stream, or follows it, in some other way than by devvec's calls.
    pub(crate) fn flush(&self) {
        self.scope().inspect(|scope| scope.note_wait());
        self.managed().flush();
    }

    /// Names the public method that is making calls, and its caller, for as long as the result lives.
    #[track_caller]
    pub(crate) fn calling(&self, name: &'static str) -> impl Sized + use<> {
        let caller = Caller::new(name, Some(Location::caller()));
        let scope = self.scope().filter(|scope| scope.method.get().is_none()).map(|scope| {
            scope.method.set(Some(caller));
            ptr::from_ref(scope)
        });
        // SAFETY: the method drops this before it returns, and so inside the scope.
        Finally(move || _ = scope.inspect(|&scope| unsafe { (*scope).method.set(None) }))
    }

    /// The mark for items that this thread's calls have just written, behind so many others, if those may have failed.
    pub(crate) fn taint(&self, clean: usize) -> Option<Taint> {
        let scope = self.scope()?;
        let verdict = scope.verdict.borrow().clone().filter(|own| own.is_open() || own.failure().is_some())?;
        let doubt = Arc::new(Doubt::new(verdict));
        scope.with_round(|round| round.doubts.push(Arc::downgrade(&doubt)));
        Some(Taint { doubt, clean })
    }

    /// `Ok` if this thread's calls may take so many items at this address. Those that its own scope has written need no wait, since
    /// a call does nothing after their failure.
    #[inline]
    pub(crate) fn check_lendable(&self, (address, len): (usize, usize), taint: Option<&Taint>) -> Result<()> {
        let scope = self.scope().inspect(|scope| scope.note_use(address, len));
        match taint {
            Some(Taint { doubt, .. }) if !scope.is_some_and(|scope| scope.owns(&doubt.verdict)) => self.confirm(doubt),
            _ => Ok(()),
        }
    }

    /// Waits until the outcome of any scope's calls is known, and gives `Ok` if they have succeeded.
    pub(crate) fn confirm(&self, doubt: &Doubt) -> Result<()> {
        self.conclude(&doubt.verdict).and_then(|()| doubt.check())
    }

    fn conclude(&self, verdict: &Verdict) -> Result<()> {
        if verdict.is_open() {
            self.workspace()?.settle(self.managed())?;
        }
        // That of an asynchronous scope is passed by a callback in the stream.
        if verdict.is_open() { self.memory().synchronize() } else { Ok(()) }
    }
}

/// Runs `work` as if this thread had no scopes.
pub fn outside<R>(work: impl FnOnce() -> R) -> R {
    let innermost = SCOPE.replace(ptr::null());
    let _restore = Finally(|| SCOPE.set(innermost));
    work()
}

impl Scope {
    /// The failure, if the host knows of one.
    pub fn failure(&self) -> Option<Ref<'_, Failure>> {
        Ref::filter_map(self.verdict.borrow(), |verdict| verdict.as_ref()?.failure()).ok()
    }

    /// The error of [`Self::failure`], unless that is only the end of a loop.
    pub fn check(&self) -> Result<()> {
        // Another thread may pass the verdict at any moment, so it is read once.
        match self.failure().as_deref() {
            None | Some(Failure::Stopped { .. }) => Ok(()),
            Some(failure) => Err(failure.error()),
        }
    }

    /// The number of rounds that the device has run, if the host knows that a loop's flag has stopped it.
    pub fn stopped_after(&self) -> Option<usize> {
        if let Failure::Stopped { rounds, .. } = *self.failure()? { Some(rounds) } else { None }
    }

    /// Waits for the outcome of the calls so far, if it is open.
    pub fn conclude(&self) -> Result<()> {
        self.verdict().map_or(Ok(()), |verdict| self.device.conclude(&verdict))
    }

    /// [`Self::conclude`], for a call that cannot go on after any failure.
    pub fn settle(&self) -> Result<()> {
        self.note_wait();
        self.conclude().and_then(|()| self.outcome())
    }

    /// The error of [`Self::failure`].
    pub fn outcome(&self) -> Result<()> {
        self.failure().map_or(Ok(()), |failure| Err(failure.error()))
    }

    pub fn verdict(&self) -> Option<Arc<Verdict>> {
        self.verdict.borrow().clone()
    }

    pub fn owns(&self, verdict: &Arc<Verdict>) -> bool {
        self.verdict.borrow().as_ref().is_some_and(|own| Arc::ptr_eq(own, verdict))
    }

    /// Notes a failure that the host has found itself. The calls before it have been settled.
    pub fn fail(&self, failure: Failure) {
        self.verdict.replace(Some(Arc::new(Verdict::failed(failure))));
    }

    /// Goes on after a loop that its flag has stopped, and whose skipped rounds have left no vector.
    pub fn resume(&self) {
        self.verdict.take().inspect(|verdict| verdict.acquit());
    }

    /// The call that the user has made, for one that may be a built-in method's.
    pub fn site(&self, site: Site) -> Site {
        Site { caller: self.method.get().unwrap_or(site.caller), ..site }
    }

    /// The verdict that rests on a launch, if any does, and the launch's number. One that can fault has a site. The caller holds
    /// the workspace, and the scope has not failed.
    pub fn enlist(&self, site: Option<Site>) -> Option<(Ref<'_, Arc<Verdict>>, u32)> {
        if !self.verdict.borrow().as_ref().is_some_and(|verdict| verdict.is_open() || verdict.failure().is_some()) {
            // A loop's launches may be recorded, and then fail to be made.
            self.verdict.replace((site.is_some() || self.is_in_loop.get()).then(Arc::default));
        }
        let verdict = Ref::filter_map(self.verdict.borrow(), Option::as_ref).ok()?;
        if let Some(site) = site {
            self.number.set(verdict.number(self.site(site), self.is_in_loop.get()));
        }
        Some((verdict, self.number.get()))
    }

    /// Runs a loop, whose launches are recorded if the device has no other recording.
    pub fn run_loop<R>(&self, work: impl FnOnce() -> R) -> R {
        let (memory, was_in_loop) = (self.device.managed(), self.is_in_loop.replace(true));
        let is_recording = !was_in_loop && memory.start_recording();
        let _restore = Finally(|| {
            self.is_in_loop.set(was_in_loop);
            if is_recording {
                memory.end_recording();
            }
        });
        work()
    }

    /// Ends a round of a loop. This waits only if the device has already reported a fault, and then has little left to do.
    pub fn end_round(&self) -> Result<()> {
        self.device.managed().end_round();
        if self.device.backend().launcher().is_some_and(|launcher| launcher.has_report()) {
            self.conclude()?;
        }
        self.check()
    }

    /// Runs a loop's body, and gives a hash of the calls that it made. There is none if the host has got anything from them: a
    /// wait, or a vector that it still has.
    pub fn watch(&self, body: impl FnOnce() -> Result<()>) -> Result<Option<u64>> {
        self.round.replace(Some(Round::default()));
        let _stop = Finally(|| _ = self.round.take());
        body()?;
        let is_self_contained =
            |round: &Round| !round.has_waited && round.doubts.iter().all(|doubt| doubt.strong_count() == 0);
        Ok(self.round.take().filter(is_self_contained).map(|round| round.footprint))
    }

    fn with_round(&self, change: impl FnOnce(&mut Round)) {
        self.round.borrow_mut().as_mut().map(change);
    }

    pub fn note_wait(&self) {
        self.with_round(|round| round.has_waited = true);
    }

    pub fn note_allocation(&self, addresses: Range<usize>) {
        self.with_round(|round| round.allocations.push(addresses));
    }

    /// Notes that a call uses so many items at this address, or the kernels there.
    pub fn note_use(&self, address: usize, len: usize) {
        self.with_round(|round| {
            let is_own = round.allocations.iter().any(|allocation| allocation.contains(&address));
            for word in [if is_own { 0 } else { address }, len] {
                round.footprint = (round.footprint.rotate_left(23) ^ word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            }
        });
    }
}
