//! Group-by on keys in any order, and what is made of it: distinct keys, their counts and their dense ids.

use std::hash::{BuildHasher, RandomState};

use devvec_gpu::hash::Seed;

use crate::{Device, DeviceKind, Error};

mod cpu;
mod estimate;
mod methods;
mod partition;
mod parts;
mod plan;
mod shipped;
mod tuning;
pub(super) mod words;

/// A search in a table that is at most half full gives up after so many slots. Only unequal keys with one hash come near that.
const MOST_PROBES: u32 = 1 << 15;

/// New seeds for tables. The emulator's are fixed, so that its own seed repeats a run.
pub(super) fn seeds(device: &Device) -> [Seed; 2] {
    let (random, is_fixed) = (RandomState::new(), device.kind() == DeviceKind::Emulator);
    [0xd6e8_feb8_6659_fd93, 0xa076_1d64_78bd_642f]
        .map(|bits| Seed::new(if is_fixed { bits } else { random.hash_one(bits) }))
}

/// The error of a search that has had [`MOST_PROBES`].
fn too_many_collisions() -> Error {
    Error::invalid(format!(
        "a search in the hash table met {MOST_PROBES} other keys: the hash function gives one value to that many keys, or the \
         equality does not take a key for equal to itself"
    ))
}
