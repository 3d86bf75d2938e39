//! The switches with which devvec's tests force a path that a device would seldom take, and see which paths it took.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::lock;

/// Forces the code and the tuning of the oldest supported GPU.
pub const SM_75: &str = "sm_75";

/// Makes the plans take the GPU for one that runs a single block at a time, and the emulator be one.
pub const ONE_RESIDENT_BLOCK: &str = "one resident block";

#[derive(Default)]
pub struct Switches {
    /// Whether any switch was ever set, so that other programs take no lock.
    is_active: AtomicBool,
    /// The switches that are set, and whether each has been asked for.
    forced: Mutex<HashMap<&'static str, bool>>,
    /// The paths that kernels on the emulator have marked since a switch was last set.
    reached: Mutex<HashSet<&'static str>>,
}

impl Switches {
    pub fn is_forced(&self, name: &str) -> bool {
        self.is_active.load(Relaxed) && lock(&self.forced).get_mut(name).map(|was_used| *was_used = true).is_some()
    }

    pub fn set(&self, name: &'static str) {
        self.is_active.store(true, Relaxed);
        lock(&self.forced).insert(name, false);
        lock(&self.reached).clear();
    }

    pub fn clear(&self, name: &str) {
        lock(&self.forced).remove(name);
    }

    pub fn was_used(&self, name: &str) -> bool {
        lock(&self.forced).get(name) == Some(&true)
    }

    pub fn mark(&self, path: &'static str) {
        if self.is_active.load(Relaxed) {
            lock(&self.reached).insert(path);
        }
    }

    pub fn has_reached(&self, path: &str) -> bool {
        lock(&self.reached).contains(path)
    }
}
