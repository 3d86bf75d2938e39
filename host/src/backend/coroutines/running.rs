//! The machine that the running thread sees.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::panic::Location;
use std::ptr;

use corosensei::Yielder;
use devvec_gpu::machine::{Access, Address, LANES, Machine, Place};

use super::Checks;
use super::races::{Races, Use};
use super::shared::SharedMemory;
use crate::backend::Shape;

/// Why a thread is not running.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum State {
    Ready,
    Spinning,
    AtBarrier(&'static Location<'static>),
    AtExchange(&'static Location<'static>, bool),
    BrokeRule,
    Done,
}

type Words = [Cell<u32>; LANES as usize];

/// What a block's threads share.
pub struct Common {
    pub shared: RefCell<SharedMemory>,
    /// For each warp, the words of this exchange and of the last, which some lanes may have yet to read.
    pub exchanges: Vec<([Words; 2], Cell<usize>)>,
    /// The threads that have said yes at the barrier that is closed, and those that did at the last.
    pub ayes: [Cell<u32>; 2],
    pub races: RefCell<Races>,
}

pub struct Running<'a> {
    checks: Option<Checks<'a>>,
    /// Whether lanes always run in order, as they mostly do on a GPU.
    pub is_in_order: bool,
    pub place: Cell<Place>,
    pub common: Cell<*const Common>,
    pub yielder: Cell<*const Yielder<(), State>>,
    random: Cell<u64>,
    /// The allocations used last, which saves looking most up.
    recent: RefCell<[Range<usize>; 4]>,
    /// Those in global memory.
    races: RefCell<Races>,
    pub broken_rule: Cell<Option<String>>,
}

impl<'a> Running<'a> {
    pub fn new(shape: Shape, checks: Option<Checks<'a>>) -> Self {
        let variant = checks.map(|checks| checks.variant).unwrap_or_default();
        Self {
            checks,
            is_in_order: checks.is_none_or(|checks| checks.switches.is_forced("lanes in order")),
            place: Place { threads: shape.block_threads(), blocks: shape.blocks, ..variant }.into(),
            common: Cell::new(ptr::null()),
            yielder: Cell::new(ptr::null()),
            random: checks.map_or(0, |checks| checks.seed).into(),
            recent: RefCell::default(),
            races: RefCell::default(),
            broken_rule: Cell::new(None),
        }
    }

    pub fn random(&self, bound: usize) -> usize {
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
}

// SAFETY: shared memory is checked at each access, and an exchange gives the words that the warp has just put in.
unsafe impl Machine for Running<'_> {
    fn place(&self) -> Place {
        self.place.get()
    }

    fn is_emulator(&self) -> bool {
        self.checks.is_some()
    }

    fn barrier(&self, yes: bool, at: &'static Location<'static>) -> u32 {
        self.common().ayes[0].update(|ayes| ayes + u32::from(yes));
        self.suspend(State::AtBarrier(at));
        self.common().ayes[1].get()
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
            match self.checks.and_then(|checks| (checks.allocation)(address.addr())).filter(holds) {
                Some(allocation) => self.recent.borrow_mut()[self.random(4)] = allocation,
                None => self.break_rule(format!("{bytes} bytes at {address:p} are outside every allocation")),
            }
        }
    }

    fn watch(&self, item: Address<u8>, access: Access, at: &'static Location<'static>) {
        let (Place { block, thread, .. }, common) = (self.place.get(), self.common());
        let (races, address, space) = match item {
            Address::Global(address) => (&self.races, address.addr(), "global"),
            Address::Shared(address) => (&common.races, address as usize, "shared"),
        };
        let clock = common.shared.borrow().clock;
        let now = Use { block, thread, time: clock.time, access, at };
        let rival = races.borrow_mut().note(address, now, &clock);
        if let Some(rival) = rival {
            self.break_rule(format!("race in {space} memory: {rival}, and {now}, with no barrier between"));
        }
    }

    fn break_rule(&self, rule: String) -> ! {
        self.broken_rule.set(Some(rule));
        self.suspend(State::BrokeRule);
        unreachable!("a thread that broke a rule is not resumed")
    }

    fn mark(&self, path: &'static str) {
        self.checks.inspect(|checks| checks.switches.mark(path));
    }
}
