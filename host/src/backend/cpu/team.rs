//! Work on rayon's threads, without rayon's way of waiting.
//!
//! A thread that waits in `rayon::join` runs any other job of the pool on top of its stack. Under a caller's own
//! `par_iter` those are the caller's other items: they pile up with all their memory, and deadlock on a mutex that the
//! job beneath them holds. So here the caller does the work itself, and only offers idle threads a share. It then blocks
//! for those that took one, and never for those that have yet to start, so it also ends if the pool is busy or gone.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use crate::backend::lock;

/// A busy pool takes no offers, so a thread stops making them once this many for each of the pool's threads are waiting.
const MOST_OFFERS: usize = 64;

thread_local! {
    /// Each of this thread's offers holds a clone until the pool has taken it.
    static OFFERS: Arc<()> = Arc::new(());
}

/// Whether this thread is one of a rayon pool's.
pub fn is_on_pool() -> bool {
    rayon::current_thread_index().is_some()
}

/// The threads that may share this thread's work: as many as rayon's current pool has.
pub fn threads() -> usize {
    static FIRST_PROCESS: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    // A forked child has the global pool's locks, in any state, and none of its threads.
    let is_forked = FIRST_PROCESS.compare_exchange(0, process, Relaxed, Relaxed).is_err_and(|first| first != process);
    if is_forked && !is_on_pool() { 1 } else { rayon::current_num_threads() }
}

#[derive(Default)]
struct Team {
    state: Mutex<State>,
    has_emptied: Condvar,
}

#[derive(Default)]
struct State {
    /// `None` once the caller has finished its own part.
    work: Option<&'static (dyn Fn() + Sync)>,
    /// The helpers that are running it.
    busy: usize,
    panic: Option<Box<dyn Any + Send>>,
}

impl Team {
    fn help(&self) {
        let outcome = {
            let mut state = lock(&self.state);
            let Some(work) = state.work else { return };
            state.busy += 1;
            drop(state);
            panic::catch_unwind(AssertUnwindSafe(work))
        };
        let mut state = lock(&self.state);
        state.panic = state.panic.take().or(outcome.err());
        state.busy -= 1;
        self.has_emptied.notify_one();
    }
}

/// Runs `own` on this thread and, meanwhile, `help` on up to `helpers` of the current pool's, which may be none.
pub fn with_helpers(helpers: usize, help: &(dyn Fn() + Sync), own: &mut dyn FnMut()) {
    let team = Arc::new(Team::default());
    // SAFETY: only the lifetime changes. This function takes the reference back, and waits for every helper that has
    // copied it, also after a panic.
    lock(&team.state).work = Some(unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &(dyn Fn() + Sync)>(help) });
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        // A thread whose locals are being destroyed works alone.
        _ = OFFERS.try_with(|offers| {
            for _ in
                (0..helpers).take_while(|_| Arc::strong_count(offers) <= MOST_OFFERS * rayon::current_num_threads())
            {
                let (team, offer) = (team.clone(), offers.clone());
                rayon::spawn(move || {
                    drop(offer);
                    team.help();
                });
            }
        });
        own();
    }));

    let mut state = lock(&team.state);
    state.work = None;
    state = team.has_emptied.wait_while(state, |state| state.busy > 0).unwrap_or_else(PoisonError::into_inner);
    if let Some(payload) = outcome.err().or(state.panic.take()) {
        panic::resume_unwind(payload);
    }
}
