//! Timing one side of a row, and making a checksum of its result.

use std::hint::black_box;

use devvec::Storable;
use devvec::prelude::*;
use rayon::prelude::*;

use crate::bench::exact;
use crate::data::{self, Item};
use crate::row::Measurement;
use crate::timing::{Clock, Timer};
use crate::{Result, heap};

/// Who does the work.
#[derive(Clone, Copy, PartialEq)]
pub enum By {
    Devvec,
    Std,
    Rayon,
}

impl By {
    pub fn name(self) -> &'static str {
        match self {
            Self::Devvec => "devvec",
            Self::Std => "std",
            Self::Rayon => "rayon",
        }
    }
}

/// One side's time and checksum, and the most that one call took of the heap, with its result.
pub struct Trial {
    pub measurement: Measurement,
    pub peak_bytes: usize,
}

/// A result, which has the same checksum in a `Vec` as in a `DeviceVec`.
pub trait Digest {
    fn digest(&self) -> Result<u64>;
}

impl<T: Item> Digest for T {
    fn digest(&self) -> Result<u64> {
        Ok(self.bits())
    }
}

impl<T: Item + Sync> Digest for Vec<T> {
    fn digest(&self) -> Result<u64> {
        let terms = self.par_iter().enumerate().map(|(index, item)| data::mix(index as u64, item.bits()));
        Ok(terms.reduce(|| 0, u64::wrapping_add))
    }
}

impl<T: Item + Storable + Sync> Digest for DeviceVec<T> {
    fn digest(&self) -> Result<u64> {
        self.to_vec()?.digest()
    }
}

impl<T: Digest> Digest for Option<T> {
    fn digest(&self) -> Result<u64> {
        self.as_ref().ok_or("there is no result")?.digest()
    }
}

impl<A: Digest, B: Digest> Digest for (A, B) {
    fn digest(&self) -> Result<u64> {
        Ok(data::mix(self.0.digest()?, self.1.digest()?))
    }
}

/// Times `work` on a state that `restore` sets before each call, and gives what the last call returned.
fn time<S, R>(
    state: &mut S,
    mut restore: impl FnMut(&mut S) -> devvec::Result<()>,
    mut work: impl FnMut(&mut S) -> devvec::Result<R>,
) -> Result<(f64, R, usize)> {
    let (mut both, mut peak) = ((state, None), None);
    let prepare = |(state, result): &mut (&mut S, Option<R>)| {
        *result = None;
        Ok(restore(state)?)
    };
    // The first call is the warm-up, whose time does not count.
    let microseconds = Timer::cpu().measure_prepared(Clock::Blocking, &mut both, prepare, |(state, result)| {
        let mut call = || black_box(black_box(&mut work)(state));
        let (outcome, bytes) = peak.map(|bytes| (call(), bytes)).unwrap_or_else(|| heap::peak_of(call));
        (*result, peak) = (Some(outcome?), Some(bytes));
        Ok(())
    })?;
    Ok((microseconds, both.1.ok_or("the work did not run")?, peak.unwrap_or(0)))
}

fn trial(microseconds: f64, result: &impl Digest, peak_bytes: usize) -> Result<Trial> {
    Ok(Trial { measurement: exact(microseconds, result.digest()?)?, peak_bytes })
}

/// Times work that returns its result.
pub fn made<R: Digest>(mut work: impl FnMut() -> devvec::Result<R>) -> Result<Trial> {
    let (microseconds, result, peak) = time(&mut (), |()| Ok(()), |()| work())?;
    trial(microseconds, &result, peak)
}

/// Times work that overwrites an output.
pub fn written<S: Digest, R>(mut output: S, work: impl FnMut(&mut S) -> devvec::Result<R>) -> Result<Trial> {
    let (microseconds, _, peak) = time(&mut output, |_| Ok(()), work)?;
    trial(microseconds, &output, peak)
}

/// Times work that changes its input, which `make` makes anew for each call.
pub fn changed<S: Digest, R>(
    make: impl Fn() -> devvec::Result<S>,
    work: impl FnMut(&mut S) -> devvec::Result<R>,
) -> Result<Trial> {
    let mut state = make()?;
    let (microseconds, _, peak) = time(&mut state, |state| make().map(|new| *state = new), work)?;
    trial(microseconds, &state, peak)
}

/// [`changed`] for a copy of the items on the CPU back end.
pub fn changed_on_device<T: Item + Storable + Sync, R>(
    items: &[T],
    work: impl FnMut(&mut DeviceVec<T>) -> devvec::Result<R>,
) -> Result<Trial> {
    let mut copy = super::inputs::upload(items)?;
    let restore = |copy: &mut DeviceVec<T>| {
        copy.clear();
        copy.extend_from_slice(items)
    };
    let (microseconds, _, peak) = time(&mut copy, restore, work)?;
    trial(microseconds, &copy, peak)
}

/// [`changed`] for a copy of the items in a `Vec`.
pub fn changed_on_host<T: Item + Sync, R>(items: &[T], mut work: impl FnMut(&mut Vec<T>) -> R) -> Result<Trial> {
    let mut copy = items.to_vec();
    let restore = |copy: &mut Vec<T>| {
        items.clone_into(copy);
        Ok(())
    };
    let (microseconds, _, peak) = time(&mut copy, restore, |copy| Ok(work(copy)))?;
    trial(microseconds, &copy, peak)
}

/// [`written`] for `len` items in a `Vec`.
pub fn written_on_host<T: Item + Sync>(len: usize, mut work: impl FnMut(&mut [T])) -> Result<Trial> {
    written(vec![T::from_word(0); len], |output| {
        work(output);
        Ok(())
    })
}
