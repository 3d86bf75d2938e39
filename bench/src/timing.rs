//! The clocks. `peer/timing.cu` repeats work by the same rule.

use std::ffi::c_void;
use std::time::{Duration, Instant};

use cudarc::driver::result::{self as cuda, event};
use cudarc::driver::sys;

use crate::Result;

const MIN_REPETITIONS: usize = 3;
const MAX_REPETITIONS: usize = 1000;
const BUDGET: Duration = Duration::from_millis(10);

/// What a measurement spans. Each starts from an idle device.
#[derive(Clone, Copy)]
pub enum Clock {
    /// Between two CUDA events. Without a GPU, the same as `Wall`.
    Device,
    /// Until the call has returned and its work is done.
    Wall,
    /// Until the call has returned, for a call that itself waits for its work.
    Blocking,
}

/// Times work that is queued on one CUDA stream, or that runs on the CPU.
pub struct Timer {
    stream: Option<Stream>,
    /// Makes each measurement time only the first run of its work, on the wall clock.
    pub times_first_call: bool,
}

impl Timer {
    /// A timer for work that is done when its call returns.
    pub fn cpu() -> Self {
        Self { stream: None, times_first_call: false }
    }

    /// A timer for work queued on `stream`. Makes the stream's context current on this thread.
    ///
    /// # Safety
    /// `stream` must be a stream of GPU 0's primary context, and outlive the timer.
    pub unsafe fn cuda(stream: *mut c_void) -> Result<Self> {
        cuda::init()?;
        // SAFETY: the device comes from the driver. Its context is never released, so it stays valid while current.
        unsafe { cuda::ctx::set_current(cuda::primary_ctx::retain(cuda::device::get(0)?)?)? };
        let stream = Stream { raw: stream.cast(), start: Event::new()?, stop: Event::new()? };
        Ok(Self { stream: Some(stream), times_first_call: false })
    }

    /// The median microseconds of `work`.
    pub fn measure(&self, clock: Clock, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        self.measure_prepared(clock, &mut (), |()| Ok(()), |()| work())
    }

    /// The median microseconds of `work`. `prepare` runs before each repetition and is not timed.
    pub fn measure_prepared<State>(
        &self,
        clock: Clock,
        state: &mut State,
        mut prepare: impl FnMut(&mut State) -> Result<()>,
        mut work: impl FnMut(&mut State) -> Result<()>,
    ) -> Result<f64> {
        let clock = if self.times_first_call { Clock::Wall } else { clock };
        self.median(&mut || {
            prepare(state)?;
            self.once(clock, &mut || work(state))
        })
    }

    fn median(&self, repeat: &mut dyn FnMut() -> Result<f64>) -> Result<f64> {
        let first = repeat()?;
        if self.times_first_call {
            return Ok(first);
        }
        let mut samples = Vec::new();
        let deadline = Instant::now() + BUDGET;
        while samples.len() < MIN_REPETITIONS || (samples.len() < MAX_REPETITIONS && Instant::now() < deadline) {
            samples.push(repeat()?);
        }
        samples.sort_by(f64::total_cmp);
        Ok(samples[samples.len() / 2])
    }

    /// The microseconds of one run of `work`, with no warm-up.
    pub fn once(&self, clock: Clock, work: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
        let Some(stream) = &self.stream else { return on_host_clock(work) };
        stream.synchronize()?;
        match clock {
            Clock::Device => stream.between_events(work),
            Clock::Wall => on_host_clock(|| work().and_then(|()| stream.synchronize())),
            Clock::Blocking => on_host_clock(work),
        }
    }
}

fn on_host_clock(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64() * 1e6)
}

/// A borrowed stream, and two events of its context.
struct Stream {
    raw: sys::CUstream,
    start: Event,
    stop: Event,
}

impl Stream {
    fn synchronize(&self) -> Result<()> {
        // SAFETY: the caller of `Timer::cuda` keeps the stream alive.
        Ok(unsafe { cuda::stream::synchronize(self.raw) }?)
    }

    fn between_events(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        // SAFETY: the caller of `Timer::cuda` keeps the stream alive, and `self` owns the events.
        let record = |event: &Event| unsafe { event::record(event.0, self.raw) };
        record(&self.start)?;
        work()?;
        record(&self.stop)?;
        self.synchronize()?;
        // SAFETY: `self` owns the events.
        let milliseconds = unsafe { event::elapsed(self.start.0, self.stop.0) }?;
        Ok(f64::from(milliseconds) * 1e3)
    }
}

struct Event(sys::CUevent);

impl Event {
    fn new() -> Result<Self> {
        Ok(Self(event::create(sys::CUevent_flags::CU_EVENT_DEFAULT)?))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event was created by `new` and is destroyed only here.
        if let Err(error) = unsafe { event::destroy(self.0) } {
            eprintln!("cannot destroy a CUDA event: {error}");
        }
    }
}
