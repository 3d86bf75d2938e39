//! Waiting for a device without blocking a thread.
//!
//! The driver calls back once the stream has come so far. A callback must not call the driver, and waking a task can run any code,
//! so it only passes the news to one idle thread of devvec's, which wakes the task. What a transfer writes to belongs to that
//! news and not to the future, so dropping or forgetting the future frees nothing that is in use.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Waker};

use crate::backend::cpu::Address;
use crate::backend::lock;
use crate::scope::Scope;
use crate::verdict::{Failure, Verdict};
use crate::workspace::State;
use crate::{Caller, Device, Error, Result};

type Errand = Box<dyn FnOnce() + Send>;

/// The way to the thread that wakes tasks, which is started at the first use.
fn waking_thread() -> Result<mpsc::Sender<Errand>> {
    static SENDER: Mutex<Option<mpsc::Sender<Errand>>> = Mutex::new(None);
    let mut sender = lock(&SENDER);
    if let Some(sender) = &*sender {
        return Ok(sender.clone());
    }
    let (errands, received) = mpsc::channel::<Errand>();
    // One executor's waker that panics must not leave all later futures waiting.
    let serve =
        move || received.iter().for_each(|errand| _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(errand)));
    std::thread::Builder::new().name("devvec-waker".into()).spawn(serve).map_err(Error::io("cannot start a thread"))?;
    Ok(sender.insert(errands).clone())
}

enum Progress<T> {
    Waiting(Option<Waker>),
    Arrived(Result<T>),
    Taken,
}

/// Gives back a value once a device's stream has come to the place where this was made.
pub(crate) struct Arrival<T>(Arc<Mutex<Progress<T>>>);

impl<T: Send + 'static> Arrival<T> {
    fn ready(outcome: Result<T>) -> Self {
        Self(Arc::new(Mutex::new(Progress::Arrived(outcome))))
    }

    /// Keeps `value` until the device has done all that it has been given. `in_stream` runs before it goes on with anything later,
    /// and must not call the driver.
    pub(crate) fn after(
        device: &Device,
        value: T,
        in_stream: impl FnOnce(&Result<()>) + Send + 'static,
    ) -> Result<Self> {
        if device.backend().launcher().is_none() {
            return Ok(Self::ready(Ok(value)));
        }
        let (progress, errands) = (Arc::new(Mutex::new(Progress::Waiting(None))), waking_thread());
        let errands = errands.inspect_err(|_| _ = device.memory().synchronize())?;
        let arrival = Self(progress.clone());
        device.memory().notify(Box::new(move |outcome| {
            in_stream(&outcome);
            _ = errands.send(Box::new(move || {
                let before = std::mem::replace(&mut *lock(&progress), Progress::Arrived(outcome.map(|()| value)));
                if let Progress::Waiting(Some(waker)) = before {
                    waker.wake();
                }
            }));
        }))?;
        Ok(arrival)
    }
}

impl<T> Future for Arrival<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let waiting = Progress::Waiting(Some(context.waker().clone()));
        let mut progress = lock(&self.0);
        match std::mem::replace(&mut *progress, Progress::Taken) {
            Progress::Arrived(outcome) => Poll::Ready(outcome),
            Progress::Waiting(_) => {
                *progress = waiting;
                Poll::Pending
            }
            Progress::Taken => panic!("a future was polled after it had completed"),
        }
    }
}

/// A future that completes when a device has done the calls that were made before it. It works on any executor.
///
/// Those calls run whether it is polled or not, so dropping it only loses the news.
#[must_use = "a future gives its result only if it is awaited"]
pub struct Finished<R = ()> {
    arrival: Arrival<()>,
    verdict: Option<Arc<Verdict>>,
    result: Option<Result<R>>,
}

/// The result is only ever moved.
impl<R> Unpin for Finished<R> {}

impl<R> fmt::Debug for Finished<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Finished").finish_non_exhaustive()
    }
}

impl<R> Future for Finished<R> {
    type Output = Result<R>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<R>> {
        Pin::new(&mut self.arrival).poll(context).map(|arrived| {
            let result = self.result.take().expect("an arrival comes once");
            arrived.and(match self.verdict.as_deref().and_then(Verdict::failure) {
                Some(failure) => Err(failure.prevail(result)),
                None => result,
            })
        })
    }
}

impl Device {
    /// The form of [`Self::synchronize`] that blocks no thread.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> devvec::Result<()> {
    /// let device = Device::auto()?;
    /// let mut x = DeviceVec::sequence(&device, 1000, 999u32, u32::MAX)?;
    /// x.sort()?;
    /// device.finished().await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn finished(&self) -> Finished {
        let arrival = self.ask(Caller::new("finished", None)).and_then(|()| Arrival::after(self, (), |_| ()));
        Finished {
            arrival: arrival.unwrap_or_else(|error| Arrival::ready(Err(error))),
            verdict: None,
            result: Some(Ok(())),
        }
    }

    /// [`Self::deferred`] without the wait at its end. `work` runs at once, and the future gives its result or its first failure.
    ///
    /// This is the way to make calls that can fault from a task, since each would otherwise block until its check is done.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> devvec::Result<()> {
    /// let device = Device::auto()?;
    /// let (x, indices) = (DeviceVec::from_slice(&device, &[5, 6, 7])?, DeviceVec::from_slice(&device, &[2u32, 0])?);
    /// let total = device.deferred_async(|| x.gather(&indices)?.on_device().sum()).await?;
    /// assert_eq!(total.get_async(0).await?, 12);
    /// # Ok(())
    /// # }
    /// ```
    pub fn deferred_async<R>(&self, work: impl FnOnce() -> Result<R>) -> Finished<R> {
        self.in_scope(|scope, is_outermost| {
            let result = work();
            // An outer scope goes on, so this one's failure can only be had by a wait.
            let arrival = match is_outermost {
                true => self.detach(scope),
                false => self
                    .ask(Caller::new("deferred_async", None))
                    .and_then(|()| scope.settle())
                    .map(|()| Arrival::ready(Ok(()))),
            };
            let arrival = arrival.unwrap_or_else(|error| Arrival::ready(Err(error)));
            Finished { arrival, verdict: scope.verdict(), result: Some(result) }
        })
    }

    /// Has the stream itself pass a scope's verdict and clear the alarm, so that no later call has to wait for either.
    fn detach(&self, scope: &Scope) -> Result<Arrival<()>> {
        let mut workspace = self.workspace()?;
        let verdict = workspace.verdict.clone().filter(|verdict| scope.owns(verdict));
        let (Some(verdict), Some(launcher)) = (verdict, self.backend().launcher()) else {
            return Arrival::after(self, (), |_| ());
        };
        let report = Address(launcher.report());
        let arrival = Arrival::after(self, (), move |outcome| match outcome {
            // SAFETY: the stream stands still behind the scope's launches. A device waits for it before it frees the report.
            Ok(()) => _ = unsafe { verdict.read(report.at(0)) },
            Err(error) => verdict.pass(Some(Failure::Error(Arc::new(Error::other(error.to_string()))))),
        })?;
        workspace.verdict = None;
        if workspace.state == State::Clean {
            workspace.state = State::Spoilt;
        }
        Ok(arrival)
    }
}
