//! Lets devvec's tests force a path. This is no public interface.

use crate::Device;

/// Sets a switch on a device for as long as it lives. It holds for all threads, so a test opens a device of its own.
#[derive(Debug)]
#[must_use]
pub struct Force<'a> {
    device: &'a Device,
    name: &'static str,
}

impl<'a> Force<'a> {
    /// Sets the switch that a launch plan or the emulator knows by this name.
    pub fn new(device: &'a Device, name: &'static str) -> Self {
        device.switches().set(name);
        Self { device, name }
    }

    /// Whether anything has obeyed the switch.
    pub fn was_used(&self) -> bool {
        self.device.switches().was_used(self.name)
    }

    /// Whether a kernel on the emulator has called `machine::mark` with this path since a switch was last set.
    pub fn reached(&self, path: &str) -> bool {
        self.device.switches().has_reached(path)
    }
}

impl Drop for Force<'_> {
    fn drop(&mut self) {
        self.device.switches().clear(self.name);
    }
}
