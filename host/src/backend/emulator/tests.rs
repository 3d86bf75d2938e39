//! The emulator is given kernels with planted faults, and must name each.

use devvec_gpu::machine::{self, Shared};

use super::Emulator;
use crate::backend::coroutines::Failure;
use crate::backend::{GridSize, Memory};

const GRID: GridSize = GridSize { blocks: 2, threads: 64, shared: 256 };

fn broken_rule(emulator: &Emulator, kernel: impl Fn()) -> Option<String> {
    emulator.run(GRID.into(), Default::default(), &kernel).err().map(|failure| match failure {
        Failure::BrokenRule(rule) => rule,
        Failure::Stopped(stop) => panic!("{stop:?}"),
    })
}

#[test]
fn catches_a_removed_barrier() {
    // SAFETY: the emulator checks every access.
    let reverse = |barrier: fn()| unsafe {
        Shared::at(0).write(machine::thread(), machine::thread());
        barrier();
        Shared::<u32>::at(0).read(63 - machine::thread());
    };
    for seed in 0..8 {
        assert_eq!(broken_rule(&Emulator::new(seed), || reverse(machine::barrier)), None);
        assert!(broken_rule(&Emulator::new(seed), || reverse(|| ())).unwrap().contains("race in shared memory"));
        assert!(
            broken_rule(&Emulator::new(seed), || reverse(machine::warp_barrier)).unwrap().contains("race in shared")
        );
    }
}

#[test]
fn catches_an_off_by_one_in_a_tail() {
    let emulator = Emulator::new(0);
    let items = emulator.allocate(400).unwrap();
    let fill = |last: usize| {
        if machine::grid_thread() <= last {
            // SAFETY: the emulator checks every access.
            unsafe { machine::store(items.as_ptr().cast::<u32>().wrapping_add(machine::grid_thread()), 7) }
        }
    };
    assert_eq!(broken_rule(&emulator, || fill(99)), None);
    assert!(broken_rule(&emulator, || fill(100)).unwrap().contains("outside every allocation"));
    // SAFETY: allocated above.
    unsafe { emulator.free(items, 400) };
}

#[test]
fn catches_a_divergent_barrier() {
    let some_threads = || (machine::thread() < 40).then(machine::barrier).unwrap_or(());
    assert!(broken_rule(&Emulator::new(0), some_threads).unwrap().contains("divergent barrier"));
}

#[test]
fn catches_a_deadlock() {
    let spin = || {
        while machine::thread() == 0 {
            machine::pause(0);
        }
    };
    assert!(broken_rule(&Emulator::new(0), spin).unwrap().contains("deadlock"));
}
