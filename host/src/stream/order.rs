//! How a stream's threads stop together, and take turns.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::CancelToken;
use crate::backend::{lock, unwind};
use crate::{Error, Result};

/// How often a waiting thread looks for a reason to stop. A signal handler cannot wake it.
pub const POLL: Duration = Duration::from_millis(10);

/// Why a stream stops early.
pub struct Halt {
    cancel: CancelToken,
    first_error: Mutex<Option<Error>>,
}

impl Halt {
    pub fn new(cancel: CancelToken) -> Self {
        Self { cancel, first_error: Mutex::default() }
    }

    /// `Ok` while the stream should go on.
    pub fn check(&self) -> Result<()> {
        if self.cancel.is_cancelled() || lock(&self.first_error).is_some() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Runs `work`, whose error or panic stops the stream.
    pub fn watch(&self, work: impl FnOnce() -> Result<()>) {
        if let Err(error) = unwind::catch_any_code(work).unwrap_or_else(|stop| Err(stop.into_error(false))) {
            lock(&self.first_error).get_or_insert(error);
        }
    }

    pub fn outcome(&self) -> Result<()> {
        let error = lock(&self.first_error).take();
        error.map_or_else(|| self.check(), Err)
    }
}

/// State that chunks reach in their order.
pub struct InOrder<S> {
    turn: Mutex<Turn<S>>,
    has_moved: Condvar,
}

pub struct Turn<S> {
    /// The number of the chunk whose turn it is.
    pub next: usize,
    pub state: S,
}

impl<S> InOrder<S> {
    pub fn new(state: S) -> Self {
        Self { turn: Mutex::new(Turn { next: 0, state }), has_moved: Condvar::new() }
    }

    /// Waits until at most `lead` chunks before this one have yet to pass.
    pub fn approach(&self, number: usize, lead: usize, halt: &Halt) -> Result<MutexGuard<'_, Turn<S>>> {
        let mut turn = lock(&self.turn);
        loop {
            halt.check()?;
            if number <= turn.next + lead {
                // The others wake when the guard is dropped, and see whether the turn has moved.
                self.has_moved.notify_all();
                return Ok(turn);
            }
            turn = self.has_moved.wait_timeout(turn, POLL).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Runs `work` once it has succeeded for every earlier chunk.
    pub fn pass<R>(&self, number: usize, halt: &Halt, work: impl FnOnce(&mut S) -> Result<R>) -> Result<R> {
        let mut turn = self.approach(number, 0, halt)?;
        let result = work(&mut turn.state)?;
        turn.next += 1;
        Ok(result)
    }

    pub fn into_inner(self) -> S {
        self.turn.into_inner().unwrap_or_else(PoisonError::into_inner).state
    }
}
