//! `repeat` and `repeat_until`.

use std::panic::Location;

use super::rhythm::Rhythm;
use super::shipped;
use crate::scope::Scope;
use crate::{Caller, Device, DeviceSlice, DeviceVec, Error, Result, Storable};

/// The host runs at most so many rounds ahead of its last wait, or half of all before that if those are more.
const LEAST_LEAD: usize = 32;

/// The type of the flag that stops [`Device::repeat_until`]: a `bool`, or an integer that is set when it is not zero.
/// This trait is sealed.
pub trait Flag: Storable + sealed::Sealed {}

mod sealed {
    pub trait Sealed {
        /// The unsigned integer of its size.
        type Bits: crate::Integer;
    }
}

macro_rules! flags {
    ($($type:ty: $bits:ty),*) => {$(
        impl Flag for $type {}

        impl sealed::Sealed for $type {
            type Bits = $bits;
        }
    )*};
}

flags!(bool: u8, u8: u8, u32: u32, i32: u32, u64: u64, i64: u64, usize: u64);

impl Device {
    /// Runs `body` so many times, [deferred](Self::deferred). On a GPU its launches go as CUDA graphs, at a third of their cost.
    ///
    /// The result is that of the plain loop. The host runs `body` for every round and only records its calls, and a graph is
    /// updated wherever they differ from the last ones. So `body` may allocate, drop and swap vectors, and count its rounds.
    /// It may not ask for a value on the host, as `sum`, `get` and `filter_range` do: that is an error on every back end.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let (mut x, mut y) = (DeviceVec::filled(&device, 4, 1u64)?, DeviceVec::zeros(&device, 4)?);
    /// device.repeat(3, || {
    ///     x.inclusive_scan_into(op::Sum, &mut y)?;
    ///     std::mem::swap(&mut x, &mut y);
    ///     Ok(())
    /// })?;
    /// assert_eq!(x.to_vec()?, [1, 4, 10, 20]);
    /// assert!(device.repeat(3, || x.sum().map(drop)).is_err());
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn repeat(&self, times: usize, mut body: impl FnMut() -> Result<()>) -> Result<()> {
        self.in_loop(|scope| (0..times).try_for_each(|_| body().and_then(|()| scope.end_round())))
    }

    /// [`Self::repeat`] until `body` leaves the one item of `flag` set, but at most `most` times. Returns the number of rounds.
    ///
    /// The device looks at the flag after each round, and skips the later ones. The host runs ahead once it has seen the body's
    /// calls repeat, also over vectors that are swapped, and then waits only as the rounds grow by half. So `body` may run more
    /// often than the rounds that count. Its vectors end as in the plain loop, but any count that it keeps on the host does not.
    ///
    /// A body that keeps a new vector beyond its round, or whose calls do not repeat, waits in every round. One that first changes
    /// its calls after the flag was set is an error.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let (mut x, mut done) = (DeviceVec::from_slice(&device, &[1u8, 0, 0])?, DeviceVec::filled(&device, 1, 0usize)?);
    /// let rounds = device.repeat_until(100, &mut done, |done| {
    ///     x.inclusive_scan_in_place(op::Sum)?;
    ///     done.copy_from(&x.on_device().count(21)?)
    /// })?;
    /// assert_eq!((rounds, x.to_vec()?), (6, vec![1, 6, 21]));
    /// # Ok::<(), devvec::Error>(())
    /// ```
    #[track_caller]
    pub fn repeat_until<F: Flag>(
        &self,
        most: usize,
        flag: &mut DeviceSlice<F>,
        mut body: impl FnMut(&mut DeviceSlice<F>) -> Result<()>,
    ) -> Result<usize> {
        self.check_same(flag.device()).and(Error::one_item("the flag of `repeat_until`", flag.len()))?;
        self.ask(Caller::new("repeat_until", Some(Location::caller())))?;
        let mut rounds = DeviceVec::zeros(self, 1)?;
        let mut round = || {
            body(flag)?;
            // SAFETY: a flag has no padding, so its bytes are a number.
            shipped::end_round::<F::Bits>(&unsafe { flag.cast() }, &mut rounds)
        };
        self.in_loop(|scope| until_stopped(scope, most, &mut round))
    }

    fn in_loop<R>(&self, work: impl FnOnce(&Scope) -> Result<R>) -> Result<R> {
        self.deferred(|| self.in_scope(|scope, _| scope.run_loop(|| work(scope))))
    }
}

/// Runs up to `most` rounds, each of which ends in a kernel that may stop the loop, and gives the number that the device has run.
fn until_stopped(scope: &Scope, most: usize, round: &mut dyn FnMut() -> Result<()>) -> Result<usize> {
    let (mut rhythm, mut next_wait) = (Rhythm::default(), 0);
    for made in 1..=most {
        if !rhythm.follows(scope.watch(&mut *round)?) || made >= next_wait.min(most) {
            scope.conclude()?;
            next_wait = made.saturating_add(LEAST_LEAD.max(made / 2));
        }
        scope.end_round()?;
        let Some(run) = scope.stopped_after() else { continue };
        let Some(more) = rhythm.rounds_to_undo(made - run) else { break };
        for _ in 0..more {
            if !rhythm.follows(scope.watch(&mut *round)?) {
                return scope.outcome().map(|()| run);
            }
        }
        scope.resume();
        return Ok(run);
    }
    scope.outcome().map(|()| most)
}
