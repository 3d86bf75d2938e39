//! Forcing a path that a device would seldom take, and seeing on the emulator that its kernels took it.

use devvec::__test::Force;
use devvec::prelude::*;
use devvec::{DeviceKind, Result, Storable};

/// The emulator's lanes meet at a counter in order, as a GPU's do.
pub const IN_ORDER: &str = "lanes in order";
/// The emulator runs two blocks at a time, which is the least that a scanner block needs.
pub const TWO_BLOCKS: &str = "two resident blocks";
/// The emulator runs so many blocks at a time that they finish far out of order.
pub const MANY_BLOCKS: &str = "many resident blocks";

/// Runs a test on a device of its own with these switches set, each of which something must obey. On the emulator the
/// kernels must take the `taken` paths, and none of the `avoided`.
#[track_caller]
pub fn forced(switches: &[&'static str], [taken, avoided]: [&[&str]; 2], test: impl FnOnce(&Device) -> Result<()>) {
    let device = Device::auto().unwrap();
    if device.kind() == DeviceKind::Cpu {
        return test(&device).unwrap();
    }
    let forces: Vec<_> = switches.iter().map(|name| Force::new(&device, name)).collect();
    test(&device).unwrap();
    let is_emulator = device.kind() == DeviceKind::Emulator;
    for (name, force) in switches.iter().zip(&forces) {
        let is_the_emulators = [IN_ORDER, TWO_BLOCKS, MANY_BLOCKS].contains(name);
        assert!(force.was_used() || is_the_emulators && !is_emulator, "nothing obeyed `{name}`");
    }
    if is_emulator {
        taken.iter().for_each(|path| assert!(forces[0].reached(path), "`{path}` was not taken"));
        avoided.iter().for_each(|path| assert!(!forces[0].reached(path), "`{path}` was taken"));
    }
}

/// The items in a vector, after one more, so that a view of them is not aligned.
pub fn misaligned<T: Storable>(device: &Device, items: &[T]) -> Result<DeviceVec<T>> {
    DeviceVec::from_slice(device, &[&items[..1], items].concat())
}
