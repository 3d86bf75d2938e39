//! Calls that must neither hang nor abort: inside rayon, after a fork, and around panics.

#[path = "../kernels/liveness.rs"]
mod kernels;

use std::cell::Cell;
use std::panic;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use devvec::prelude::*;
use devvec::{DeviceKind, Result, Stream};
use devvec_tests::files::*;
use devvec_tests::*;
use rayon::prelude::*;

/// Fails where `work` would hang.
fn ends(work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(work()));
    receiver.recv_timeout(Duration::from_secs(120)).expect("the work should end, without a panic")
}

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

/// Runs `work` as many jobs of a pool, and checks that none began on top of another.
fn as_jobs(work: impl Fn() -> Result<()> + Sync) -> Result<()> {
    thread_local!(static IS_BUSY: Cell<bool> = const { Cell::new(false) });
    pool(4).install(|| {
        (0..40).into_par_iter().with_max_len(1).try_for_each(|_| {
            assert!(!IS_BUSY.replace(true), "a job ran inside another");
            work().map(|()| IS_BUSY.set(false))
        })
    })
}

#[test]
fn a_stream_in_a_rayon_job_runs_no_other_job() -> Result<()> {
    ends(|| {
        let (folder, lock) = (Folder::create(), Mutex::new(()));
        let path = folder.file("items", &raw(&[3; 6000]));
        let sum = || Stream::<u32>::open(device(), &path)?.chunk_len(2100).sum().map(|sum| assert_eq!(sum, 18_000));
        as_jobs(sum)?;
        as_jobs(|| lock.lock().map(|_held| sum()).unwrap())
    })
}

#[test]
fn the_cpus_algorithms_in_a_rayon_job_run_no_other_job() -> Result<()> {
    ends(|| {
        let (items, lock) = (random(1, longest() / 7, u32::sample), Mutex::new(()));
        as_jobs(|| {
            let (_held, mut x) = (lock.lock().unwrap(), DeviceVec::from_slice(&Device::cpu(), &items)?);
            x.sort()?;
            x.filter_range(..)?.max().map(|max| assert_eq!(max, items.iter().copied().max()))
        })
    })
}

#[test]
fn a_stream_keeps_to_the_pool_that_it_is_run_in() -> Result<()> {
    ends(|| {
        for pool in [pool(1), pool(3)] {
            let map = |chunk: devvec::Chunk<u32>| {
                assert!(pool.current_thread_index().is_some());
                // A closure may use the pool itself, and may run a stream.
                let items = chunk.to_vec()?;
                Ok(items.par_iter().sum::<u32>() + Stream::from_slice(device(), &items).chunk_len(30).sum()?)
            };
            let stream = || Stream::from_slice(device(), &[1u32; 1000]).chunk_len(100);
            assert_eq!(pool.install(|| stream().map_fold(map, 0, |sum, part| sum + part))?, 2000);
        }
        Ok(())
    })
}

#[test]
fn a_search_stops_at_its_hit_however_long_the_input() -> Result<()> {
    ends(|| {
        for wanted in [0, 5, longest()] {
            assert_eq!(kernels::position_among_all(device(), wanted as u64)?, Some(wanted));
        }
        Ok(())
    })
}

#[test]
#[cfg(unix)]
#[cfg_attr(miri, ignore = "starts a process")]
fn a_forked_child_can_use_the_cpu() {
    in_child("", || {
        let items = Vec::from_iter((0..200_000u64).rev());
        let work = || -> Result<_> {
            let mut x = DeviceVec::from_slice(&Device::cpu(), &items)?;
            x.sort()?;
            Ok((x.get(7)?, x.sum()?, Stream::from_slice(x.device(), &items).chunk_len(70_000).sum()?))
        };
        let (expected, mut status) = (work()?, -1);
        // SAFETY: the child leaves by `_exit`, and the parent passes the address of a local.
        unsafe {
            match libc::fork() {
                0 => {
                    libc::alarm(60);
                    libc::_exit(i32::from(work().ok() != Some(expected)))
                }
                child => libc::waitpid(child, &mut status, 0),
            }
        };
        assert_eq!((expected.0, status), (7, 0));
        Ok(())
    });
}

#[test]
fn a_closure_can_call_devvec_only_on_the_cpu() -> Result<()> {
    ends(|| {
        let failures = kernels::failed_inner_calls(&upload(&[1; 3000]))?;
        assert_eq!(failures, if device().kind() == DeviceKind::Cpu { 0 } else { 3000 });
        Ok(())
    })
}

#[test]
#[cfg_attr(miri, ignore = "starts a process")]
fn the_programs_hook_hears_of_its_own_panics() {
    static HEARD: AtomicUsize = AtomicUsize::new(0);
    in_child("", || {
        panic::set_hook(Box::new(|_| _ = HEARD.fetch_add(1, Relaxed)));
        let failed = kernels::sum_of_quotients(&upload(&[0])).is_err();
        let heard_of_pipeline = HEARD.load(Relaxed);

        // The pool has one thread, so the job runs while the closure waits for rayon.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).panic_handler(drop).build().unwrap();
        let run_a_job = |_: devvec::Chunk<u32>| {
            rayon::spawn(|| panic!("the program's own"));
            while rayon::yield_now() == Some(rayon::Yield::Executed) {}
            Ok(())
        };
        let streamed = pool.install(|| Stream::from_slice(device(), &[1u32]).for_each(run_a_job));
        drop(panic::take_hook());
        assert_eq!((failed, heard_of_pipeline, HEARD.load(Relaxed)), (true, 0, 1));
        streamed
    });
}

#[test]
fn a_panic_in_a_thread_locals_destructor_is_an_error() {
    struct Last(mpsc::Sender<Result<u32>>);
    impl Drop for Last {
        fn drop(&mut self) {
            let x = DeviceVec::filled(&Device::cpu(), 5000, 0);
            self.0.send(x.and_then(|x| kernels::sum_of_quotients(&x))).unwrap();
        }
    }
    thread_local!(static LAST: Cell<Option<Last>> = const { Cell::new(None) });

    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(|| {
        // Locals are destroyed in reverse, so any that this call makes are gone by then.
        LAST.set(Some(Last(sender)));
        DeviceVec::filled(&Device::cpu(), 5000, 0).and_then(|x| kernels::sum_of_quotients(&x))
    });
    assert_fails(receiver.recv().unwrap(), &["panicked at", "liveness.rs"]);
}
