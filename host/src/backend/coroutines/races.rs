//! Finds races on the items that a user's code loads and stores, and knows the line of both accesses.

use std::fmt;
use std::panic::Location;

use devvec_gpu::machine::{Access, LANES};
use rustc_hash::FxHashMap;

/// A block's time, which advances at each barrier, of the block or of a warp.
#[derive(Clone, Copy, Default)]
pub struct Clock {
    pub time: u32,
    block_barrier: u32,
    warp_barriers: [u32; 32],
}

impl Clock {
    pub fn barrier(&mut self) {
        self.time += 1;
        self.block_barrier = self.time;
    }

    pub fn warp_barrier(&mut self, warp: usize) {
        self.time += 1;
        self.warp_barriers[warp] = self.time;
    }

    /// Whether what one of the block's threads did at some time comes before what this one does now.
    pub fn orders(&self, (other, time): (u32, u32), thread: u32) -> bool {
        let warp = thread / LANES;
        time < self.block_barrier
            || other == thread
            || (other / LANES == warp && time < self.warp_barriers[warp as usize])
    }
}

/// One access to an item.
#[derive(Clone, Copy)]
pub struct Use {
    pub block: u32,
    pub thread: u32,
    pub time: u32,
    pub access: Access,
    pub at: &'static Location<'static>,
}

impl fmt::Display for Use {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.access {
            Access::Read => "loads",
            Access::Write => "stores",
            Access::Atomic => "makes an atomic access",
        };
        write!(formatter, "thread {} of block {} {verb} at {}", self.thread, self.block, self.at)
    }
}

/// For each item and kind of access, the latest of two different threads. One would not do, since a thread's own load would hide that
/// of another from its store.
#[derive(Default)]
pub struct Races(FxHashMap<usize, [[Option<Use>; 2]; 3]>);

impl Races {
    /// Notes an access to the item at this address, and gives an earlier one that it races with. The clock is that of its block.
    pub fn note(&mut self, address: usize, now: Use, clock: &Clock) -> Option<Use> {
        let uses = self.0.entry(address).or_default();
        let rival = uses.as_flattened().iter().flatten().copied().find(|then| {
            let conflicts = then.access != now.access || now.access == Access::Write;
            conflicts && (then.block != now.block || !clock.orders((then.thread, then.time), now.thread))
        });
        let [latest, earlier] = &mut uses[now.access as usize];
        if let Some(other) = latest.replace(now).filter(|other| (other.block, other.thread) != (now.block, now.thread))
        {
            *earlier = Some(other);
        }
        rival
    }
}
