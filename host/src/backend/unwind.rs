//! Turns a panic in a pipeline's code on the host into the error that a GPU would give.
//!
//! Only a panic hook is told where a panic happened. So the first pipeline to run puts one in front of the program's
//! own, which it calls for every panic that may not be a pipeline's.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Once;

use devvec_gpu::fault::{Cause, Fault};

use crate::error::{Outcome, Stop};

/// One call of [`catch`].
struct Catcher {
    /// Whether every panic that comes is the work's own, so that the program's hook need not hear of it.
    is_quiet: bool,
    place: Cell<Option<(String, u32)>>,
}

thread_local! {
    /// The innermost on this thread's stack. This has no destructor, so it still works while those of other locals run.
    static CATCHER: Cell<*const Catcher> = const { Cell::new(ptr::null()) };
}

fn with_catcher<R>(work: impl FnOnce(&Catcher) -> R) -> Option<R> {
    // SAFETY: `catch_erased` takes the pointer back before its catcher goes.
    unsafe { CATCHER.get().as_ref() }.map(work)
}

fn install_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let is_quiet = with_catcher(|catcher| {
            catcher.place.set(info.location().map(|place| (place.file().into(), place.line())));
            catcher.is_quiet && cfg!(panic = "unwind")
        });
        if is_quiet != Some(true) {
            previous(info);
        }
    }));
}

/// Runs `work`, and catches its panic or fault.
#[inline]
pub fn catch<R>(work: impl FnOnce() -> R) -> Outcome<R> {
    catch_with(true, work)
}

/// [`catch`] for work that may wait for rayon. On a pool's thread, other jobs then run inside it, and their panics
/// cannot be told from its own. So there the program's hook hears of all.
pub fn catch_any_code<R>(work: impl FnOnce() -> R) -> Outcome<R> {
    catch_with(!super::cpu::team::is_on_pool(), work)
}

#[inline]
fn catch_with<R>(is_quiet: bool, work: impl FnOnce() -> R) -> Outcome<R> {
    let (mut work, mut result) = (Some(work), None);
    catch_erased(is_quiet, &mut || result = work.take().map(|work| work()))?;
    Ok(result.expect("the work ran once"))
}

fn catch_erased(is_quiet: bool, work: &mut dyn FnMut()) -> Outcome<()> {
    static HOOK: Once = Once::new();
    if !std::thread::panicking() {
        HOOK.call_once(install_hook);
    }
    let catcher = Catcher { is_quiet, place: Cell::new(None) };
    let outer = CATCHER.replace(&catcher);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHER.set(outer);
    outcome.map_err(|payload| describe(payload, catcher.place.take()))
}

/// What the payload stands for, of a panic that was caught some other way within [`catch`].
pub fn stop(payload: Box<dyn std::any::Any + Send>) -> Stop {
    describe(payload, with_catcher(|catcher| catcher.place.take()).flatten())
}

fn describe(payload: Box<dyn std::any::Any + Send>, place: Option<(String, u32)>) -> Stop {
    match payload.downcast::<Fault>() {
        Ok(fault) => Stop::Fault(*fault, None),
        Err(payload) => {
            let message = payload.downcast_ref::<&str>().map(ToString::to_string).or(payload.downcast_ref().cloned());
            let (file, line) = place.unwrap_or_else(|| ("an unknown place".into(), 0));
            Stop::Fault(Fault { cause: Cause::Panic, numbers: [0; 2], file, line }, message)
        }
    }
}
