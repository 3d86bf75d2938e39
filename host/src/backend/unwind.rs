//! Turns a panic in a pipeline's code on the host into the error that a GPU would give.
//!
//! Only a panic hook is told where a panic happened. So the first pipeline to run puts one in front of the program's
//! own, which it calls for every panic outside a pipeline.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use devvec_gpu::fault::{Cause, Fault};

use crate::error::{Outcome, Stop};

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    static PLACE: Cell<Option<(String, u32)>> = const { Cell::new(None) };
}

fn install_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| match info.location() {
        Some(place) if IS_CATCHING.get() && cfg!(panic = "unwind") => {
            PLACE.set(Some((place.file().into(), place.line())))
        }
        _ => previous(info),
    }));
}

/// Runs `work`, and catches its panic or fault.
#[inline]
pub fn catch<R>(work: impl FnOnce() -> R) -> Outcome<R> {
    let (mut work, mut result) = (Some(work), None);
    catch_erased(&mut || result = work.take().map(|work| work()))?;
    Ok(result.expect("the work ran once"))
}

fn catch_erased(work: &mut dyn FnMut()) -> Outcome<()> {
    static HOOK: Once = Once::new();
    if !std::thread::panicking() {
        HOOK.call_once(install_hook);
    }
    let was_catching = IS_CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    outcome.map_err(stop)
}

/// What the payload of a caught panic stands for.
pub fn stop(payload: Box<dyn std::any::Any + Send>) -> Stop {
    match payload.downcast::<Fault>() {
        Ok(fault) => Stop::Fault(*fault, None),
        Err(payload) => {
            let message = payload.downcast_ref::<&str>().map(ToString::to_string).or(payload.downcast_ref().cloned());
            let (file, line) = PLACE.take().unwrap_or_else(|| ("an unknown place".into(), 0));
            Stop::Fault(Fault { cause: Cause::Panic, numbers: [0; 2], file, line }, message)
        }
    }
}
