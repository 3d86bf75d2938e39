//! A resident block: its threads' coroutines, and the barriers and exchanges at which they meet.

use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Mutex;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use devvec_gpu::fault::{Cause, Fault};
use devvec_gpu::machine::{LANES, Machine, Place};

use super::Failure;
use super::running::{Common, Running, State};
use super::shared::SharedMemory;
use crate::backend::{Shape, lock, unwind};
use crate::error::{Outcome, Stop};

/// Unoptimised kernels have large frames. Only the pages that are touched take memory.
const STACK_BYTES: usize = 1 << 20;

static SPARE_STACKS: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());

type Thread = Coroutine<(), State, Outcome<()>>;

pub struct Block {
    number: u32,
    common: Common,
    threads: Vec<(Thread, State)>,
}

impl Block {
    pub fn new(shape: Shape, is_checked: bool) -> Self {
        let exchanges = (0..shape.block_threads().div_ceil(LANES)).map(|_| Default::default()).collect();
        let (shared, (ayes, races)) = (SharedMemory::new(shape.shared, is_checked).into(), Default::default());
        Self { number: 0, common: Common { shared, exchanges, ayes, races }, threads: Vec::new() }
    }

    pub fn start(&mut self, number: u32, running: &Running, kernel: &dyn Fn()) {
        self.number = number;
        self.common.shared.get_mut().reset();
        self.common.races.take();
        self.common.ayes[0].set(0);
        let mut stacks = lock(&SPARE_STACKS);
        for _ in 0..running.place.get().threads {
            let stack = stacks.pop().unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("room for a stack"));
            let thread = move |yielder: &Yielder<(), State>, ()| {
                running.yielder.set(yielder);
                panic::catch_unwind(AssertUnwindSafe(kernel)).map_err(unwind::stop)
            };
            // SAFETY: `run` ends every block before the machine and the kernel go.
            self.threads.push((unsafe { Coroutine::with_stack_unchecked(stack, thread) }, State::Ready));
        }
    }

    /// Ends all the threads, wherever they are.
    pub fn end(&mut self) {
        lock(&SPARE_STACKS).extend(self.threads.drain(..).map(|(mut thread, _)| {
            // SAFETY: a kernel holds nothing that must be dropped.
            unsafe { thread.force_reset() };
            thread.into_stack()
        }));
    }

    /// Runs each lane of a warp up to its next wait, and opens what all have reached. Says whether any is spinning.
    pub fn step(&mut self, warp: usize, running: &Running) -> Result<bool, Failure> {
        let (first, end) = (warp * LANES as usize, self.threads.len().min((warp + 1) * LANES as usize));
        let lanes = &mut self.threads[first..end];
        // In order of lanes half of the time, as a GPU mostly is.
        let order = if running.is_in_order { 0 } else { running.random(2) * running.random(LANES as usize) };
        let mut is_spinning = false;
        running.common.set(&self.common);
        for lane in (0..LANES as usize).map(|lane| lane ^ order) {
            let Some((thread, state @ (State::Ready | State::Spinning))) = lanes.get_mut(lane) else { continue };
            running.place.set(Place { thread: (first + lane) as u32, block: self.number, ..running.place.get() });
            *state = match thread.resume(()) {
                CoroutineResult::Yield(state) => state,
                CoroutineResult::Return(outcome) => outcome.map(|()| State::Done).map_err(Failure::Stopped)?,
            };
            if let Some(rule) = running.broken_rule.take() {
                return Err(Failure::BrokenRule(rule));
            }
            is_spinning |= *state == State::Spinning;
        }
        if let Some(state) = gathered(lanes, first, running)? {
            if let State::AtExchange(_, orders_memory) = state {
                let turn = &self.common.exchanges[warp].1;
                turn.set(1 - turn.get());
                if orders_memory {
                    self.common.shared.get_mut().clock.warp_barrier(warp);
                }
                lanes.iter_mut().for_each(|(_, state)| *state = State::Ready);
            } else if let Some(State::AtBarrier(_)) = gathered(&self.threads, 0, running)? {
                self.common.shared.get_mut().clock.barrier();
                self.common.ayes[1].set(self.common.ayes[0].take());
                self.threads.iter_mut().for_each(|(_, state)| *state = State::Ready);
            }
        }
        Ok(is_spinning)
    }

    /// The warps that have not ended and are not at the barrier.
    pub fn active_warps(&self) -> impl Iterator<Item = usize> + Clone {
        let is_active = |(_, state): &(_, State)| matches!(state, State::Ready | State::Spinning);
        self.threads
            .chunks(LANES as usize)
            .enumerate()
            .filter(move |(_, lanes)| lanes.iter().any(is_active))
            .map(|(warp, _)| warp)
    }
}

/// Where the threads all are, once none can run. The first has this number.
fn gathered(threads: &[(Thread, State)], number: usize, running: &Running) -> Result<Option<State>, Failure> {
    let (mut states, first) = (threads.iter().map(|&(_, state)| state), threads[0].1);
    if states.clone().any(|state| matches!(state, State::Ready | State::Spinning)) {
        return Ok(None);
    }
    let is_same = |state: &State| match (*state, first) {
        (State::AtBarrier(here), State::AtBarrier(there))
        | (State::AtExchange(here, _), State::AtExchange(there, _))
            if ptr::eq(here, there) =>
        {
            true
        }
        _ => *state == first,
    };
    let Some(other) = states.position(|state| !is_same(&state)) else { return Ok(Some(first)) };
    let places = [first, threads[other].1].map(|state| match state {
        State::AtBarrier(at) => Some(("block", at)),
        State::AtExchange(at, _) => Some(("warp", at)),
        _ => None,
    });
    Err(match places[0].or(places[1]) {
        // The CPU gives the fault that a GPU would.
        Some((_, at)) if !running.is_emulator() => {
            let fault = Fault { cause: Cause::Divergence, numbers: [0; 2], file: at.file().into(), line: at.line() };
            Failure::Stopped(Stop::Fault(fault, None))
        }
        _ => {
            let [one, another] = places
                .map(|place| place.map_or("has returned".into(), |(whom, at)| format!("waits for its {whom} at {at}")));
            Failure::BrokenRule(format!(
                "divergent barrier: thread {number} {one}, but thread {} {another}",
                number + other
            ))
        }
    })
}
