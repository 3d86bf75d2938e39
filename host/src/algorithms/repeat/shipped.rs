//! The end of a round of `repeat_until`.

use core::panic::Location;

use devvec::__gpu::fault::Cause;
use devvec::__gpu::machine;
use devvec::kernel::*;

/// Counts the round, or shuts the gate on all later ones if the flag is set.
#[pipeline(shipped = "repeat", B = [u8, u32, u64])]
pub fn end_round<B: Integer>(flag: Scalar<B>, rounds: SliceMut<u64>) -> impl Action {
    rounds.update(move |before| {
        if flag.get() != B::ZERO {
            machine::raise(Cause::Stop, before + 1, 0, Location::caller());
        }
        before + 1
    })
}
