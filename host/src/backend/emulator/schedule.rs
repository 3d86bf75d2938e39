//! Runs a grid. Each GPU thread is a coroutine that gives way at barriers, warp exchanges and atomics. A few blocks are
//! resident at once; which start first and which warp runs next is random.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe, Location};
use std::ptr;
use std::sync::Mutex;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use devvec_gpu::machine::{self, Access, LANES, Machine, Place};

use super::Emulator;
use super::shared::SharedMemory;
use crate::backend::{GridSize, ONE_RESIDENT_BLOCK, Switches, lock, unwind};
use crate::error::{Outcome, Stop};

/// Unoptimised kernels have large frames. Only the pages that are touched take memory.
const STACK_BYTES: usize = 1 << 20;
/// So many turns of spin loops, while nothing else happens, are a deadlock.
const PATIENCE: u32 = 300_000;

static SPARE_STACKS: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());

#[derive(Debug)]
pub enum Failure {
    /// The kernel faulted, as it might on a GPU.
    Stopped(Stop),
    /// The kernel did what a GPU would punish with a hang or a wrong result.
    BrokenRule(String),
}

#[derive(Clone, Copy, PartialEq, Debug)]
enum State {
    Ready,
    Spinning,
    AtBarrier(&'static Location<'static>),
    AtExchange(&'static Location<'static>, bool),
    BrokeRule,
    Done,
}

type Words = [Cell<u32>; LANES as usize];

/// What a block's threads share.
struct Common {
    shared: RefCell<SharedMemory>,
    /// For each warp, the words of this exchange and of the last, which some lanes may have yet to read.
    exchanges: Vec<([Words; 2], Cell<usize>)>,
}

/// The machine that the running thread sees.
struct Running {
    emulator: *const Emulator,
    switches: *const Switches,
    /// Whether lanes always run in order, as they mostly do on a GPU.
    is_in_order: bool,
    place: Cell<Place>,
    common: Cell<*const Common>,
    yielder: Cell<*const Yielder<(), State>>,
    random: Cell<u64>,
    /// The allocations used last, which saves looking most up.
    recent: RefCell<[Range<usize>; 4]>,
    broken_rule: Cell<Option<String>>,
}

impl Running {
    fn random(&self, bound: usize) -> usize {
        self.random
            .set(self.random.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
        (self.random.get() >> 33) as usize % bound
    }

    fn common(&self) -> &Common {
        // SAFETY: `Block::step` sets it to its own, for as long as one of its threads runs.
        unsafe { &*self.common.get() }
    }

    fn suspend(&self, state: State) {
        let yielder = self.yielder.get();
        // SAFETY: it is the running coroutine's: set at its start, and again here after each resume.
        unsafe { &*yielder }.suspend(state);
        self.yielder.set(yielder);
    }

    fn break_rule(&self, rule: String) -> ! {
        self.broken_rule.set(Some(rule));
        self.suspend(State::BrokeRule);
        unreachable!("a thread that broke a rule is not resumed")
    }
}

// SAFETY: shared memory is checked at each access, and an exchange gives the words that the warp has just put in.
unsafe impl Machine for Running {
    fn place(&self) -> Place {
        self.place.get()
    }

    fn barrier(&self, at: &'static Location<'static>) {
        self.suspend(State::AtBarrier(at));
    }

    fn exchange(&self, word: u32, orders_memory: bool, at: &'static Location<'static>) -> &Words {
        let thread = self.place.get().thread;
        let (words, turn) = &self.common().exchanges[(thread / LANES) as usize];
        let words = &words[turn.get()];
        words[(thread % LANES) as usize].set(word);
        self.suspend(State::AtExchange(at, orders_memory));
        words
    }

    fn pause(&self, is_waiting: bool) {
        if is_waiting || self.random(4) == 0 {
            self.suspend(if is_waiting { State::Spinning } else { State::Ready });
        }
    }

    fn shared(&self, address: u32, bytes: usize, access: Access) -> *mut u8 {
        let checked = self.common().shared.borrow_mut().access(self.place.get().thread, address, bytes, access);
        checked.unwrap_or_else(|rule| self.break_rule(rule))
    }

    fn check_global(&self, address: *const u8, bytes: usize) {
        let holds =
            |allocation: &Range<usize>| allocation.start <= address.addr() && address.addr() + bytes <= allocation.end;
        if !self.recent.borrow().iter().any(holds) {
            // SAFETY: `run` borrows the emulator for as long as this machine lives.
            match unsafe { &*self.emulator }.allocation(address.addr()).filter(holds) {
                Some(allocation) => self.recent.borrow_mut()[self.random(4)] = allocation,
                None => self.break_rule(format!("{bytes} bytes at {address:p} are outside every allocation")),
            }
        }
    }

    fn mark(&self, path: &'static str) {
        // SAFETY: `run` borrows the switches for as long as this machine lives.
        unsafe { &*self.switches }.mark(path);
    }
}

type Thread = Coroutine<(), State, Outcome<()>>;

struct Block {
    number: u32,
    common: Common,
    threads: Vec<(Thread, State)>,
}

impl Block {
    fn new(grid: GridSize) -> Self {
        let exchanges = (0..grid.threads / LANES).map(|_| Default::default()).collect();
        Self {
            number: 0,
            common: Common { shared: SharedMemory::new(grid.shared).into(), exchanges },
            threads: Vec::new(),
        }
    }

    fn start(&mut self, number: u32, running: &Running, kernel: &dyn Fn()) {
        self.number = number;
        self.common.shared.get_mut().reset();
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
    fn end(&mut self) {
        lock(&SPARE_STACKS).extend(self.threads.drain(..).map(|(mut thread, _)| {
            // SAFETY: a kernel holds nothing that must be dropped.
            unsafe { thread.force_reset() };
            thread.into_stack()
        }));
    }

    /// Runs each lane of a warp up to its next wait, and opens what all have reached. Says whether any is spinning.
    fn step(&mut self, warp: usize, running: &Running) -> Result<bool, Failure> {
        let lanes = &mut self.threads[warp * LANES as usize..][..LANES as usize];
        // In order of lanes half of the time, as a GPU mostly is.
        let order = if running.is_in_order { 0 } else { running.random(2) * running.random(LANES as usize) };
        let mut is_spinning = false;
        running.common.set(&self.common);
        for lane in (0..LANES as usize).map(|lane| lane ^ order) {
            let (thread, state @ (State::Ready | State::Spinning)) = &mut lanes[lane] else { continue };
            running.place.set(Place {
                thread: (warp * LANES as usize + lane) as u32,
                block: self.number,
                ..running.place.get()
            });
            *state = match thread.resume(()) {
                CoroutineResult::Yield(state) => state,
                CoroutineResult::Return(outcome) => outcome.map(|()| State::Done).map_err(Failure::Stopped)?,
            };
            if let Some(rule) = running.broken_rule.take() {
                return Err(Failure::BrokenRule(rule));
            }
            is_spinning |= *state == State::Spinning;
        }
        if let Some(state) = gathered(lanes)? {
            if let State::AtExchange(_, orders_memory) = state {
                let turn = &self.common.exchanges[warp].1;
                turn.set(1 - turn.get());
                if orders_memory {
                    self.common.shared.get_mut().warp_barrier(warp);
                }
                lanes.iter_mut().for_each(|(_, state)| *state = State::Ready);
            } else if let Some(State::AtBarrier(_)) = gathered(&self.threads)? {
                self.common.shared.get_mut().barrier();
                self.threads.iter_mut().for_each(|(_, state)| *state = State::Ready);
            }
        }
        Ok(is_spinning)
    }

    /// The warps that have not ended and are not at the barrier.
    fn active_warps(&self) -> impl Iterator<Item = usize> + Clone {
        let is_active = |(_, state): &(_, State)| matches!(state, State::Ready | State::Spinning);
        self.threads
            .chunks(LANES as usize)
            .enumerate()
            .filter(move |(_, lanes)| lanes.iter().any(is_active))
            .map(|(warp, _)| warp)
    }
}

/// Where the threads all are, once none can run.
fn gathered<T>(threads: &[(T, State)]) -> Result<Option<State>, Failure> {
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
    match states.find(|state| !is_same(state)) {
        Some(other) => {
            Err(Failure::BrokenRule(format!("divergent barrier: one thread is {first:?}, another {other:?}")))
        }
        None => Ok(Some(first)),
    }
}

pub fn run(
    emulator: &Emulator,
    grid: GridSize,
    (switches, variant): (&Switches, Place),
    kernel: &dyn Fn(),
) -> Result<(), Failure> {
    let running = Running {
        emulator,
        switches,
        is_in_order: switches.is_forced("lanes in order"),
        place: Place { threads: grid.threads, blocks: grid.blocks as u32, ..variant }.into(),
        common: Cell::new(ptr::null()),
        yielder: Cell::new(ptr::null()),
        random: emulator.next_seed().into(),
        recent: RefCell::default(),
        broken_rule: Cell::new(None),
    };
    let forced = [(ONE_RESIDENT_BLOCK, 1), ("two resident blocks", 2), ("many resident blocks", 150)];
    let forced = forced.into_iter().find_map(|(name, blocks)| switches.is_forced(name).then_some(blocks));
    let resident = forced.unwrap_or_else(|| 2 + running.random(4));
    let mut blocks: Vec<Block> = (0..grid.blocks.min(resident)).map(|_| Block::new(grid)).collect();
    // The outer `catch` is what makes the panic hook note the place of a thread's panic.
    let outcome = unwind::catch(|| machine::emulate(&running, || interleave(&mut blocks, &running, kernel)));
    blocks.iter_mut().for_each(Block::end);
    outcome.map_err(Failure::Stopped)?
}

/// As on a GPU, a fault ends the thread's own block and any that spin, and the others run on.
fn interleave(blocks: &mut Vec<Block>, running: &Running, kernel: &dyn Fn()) -> Result<(), Failure> {
    let mut waiting: Vec<u32> = (0..running.place.get().blocks).collect();
    let (mut outcome, mut spins) = (Ok(()), 0);
    while !blocks.is_empty() {
        let index = running.random(blocks.len());
        let block = &mut blocks[index];
        // A burst, so that one block can get far ahead of another.
        for _ in 0..1 << running.random(7) {
            let count = block.active_warps().count();
            let Some(warp) = block.active_warps().nth(running.random(count.max(1))) else {
                block.end();
                spins = 0;
                if waiting.is_empty() {
                    blocks.swap_remove(index);
                } else {
                    block.start(waiting.swap_remove(running.random(waiting.len())), running, kernel);
                }
                break;
            };
            match block.step(warp, running) {
                Ok(false) => {}
                Ok(true) if outcome.is_err() => block.end(),
                Ok(true) if spins == PATIENCE => return Err(Failure::BrokenRule("deadlock: every block spins".into())),
                Ok(true) => {
                    spins += 1;
                    break;
                }
                Err(failure @ Failure::Stopped(_)) => {
                    outcome = outcome.and(Err(failure));
                    block.end();
                }
                Err(failure) => return Err(failure),
            }
        }
    }
    outcome
}
