//! Loops whose rounds do not wait, against the plain loop.

#[path = "../kernels/repeat.rs"]
mod kernels;

use std::mem::swap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use devvec::prelude::*;
use devvec::{DeviceKind, Error, Result, Stream};
use devvec_tests::waits::*;
use devvec_tests::*;

/// [`kernels::mix`] on the host.
fn mix(from: &[u32], salt: u32) -> Vec<u32> {
    (0..from.len())
        .map(|index| (from[index] ^ from[(index + 1) % from.len()] >> 3).wrapping_mul(0x9e37_79b1) ^ salt)
        .collect()
}

fn mixed(rounds: usize) -> Vec<u32> {
    (0..rounds).fold(Vec::from_iter(0..100), |items, _| mix(&items, 1))
}

fn start(device: &Device) -> Result<DeviceVec<u32>> {
    DeviceVec::sequence(device, 100, 0, 1)
}

#[test]
fn a_body_may_swap_vectors_and_change_its_arguments() -> Result<()> {
    let device = &Device::auto()?;
    for rounds in [0, 1, 2, 7, 200, 301] {
        let (mut x, mut y, mut salt, before) = (start(device)?, start(device)?, 0, device.counters());
        device.repeat(rounds as usize, || {
            kernels::mix(&x, salt, &mut y)?;
            swap(&mut x, &mut y);
            salt += 1;
            Ok(())
        })?;
        let after = device.counters();
        assert!(after.waits - before.waits <= 1, "{before:?}, {after:?}");
        assert!(device.kind() != DeviceKind::Cuda || after.launches - before.launches <= 10, "these were no graphs");
        assert_eq!(x.to_vec()?, (0..rounds).fold(Vec::from_iter(0..100), |items, salt| mix(&items, salt)));
    }
    Ok(())
}

#[test]
fn scans_sorts_and_filters_are_right_on_every_replay() {
    // A GPU needs more rounds to replay one graph a few times.
    let rounds = if device().kind() == DeviceKind::Cuda { 30 } else { 5 };
    check_cases(3, |Case { len, seed, .. }| {
        let mut items = random(seed, len, |bits| bits as u32);
        let (mut x, mut sums) = (upload(&items), DeviceVec::<u32>::new(device()));
        let outcome = device().repeat(rounds, || {
            x = x.inclusive_scan(op::Sum)?;
            x.sort()?;
            let mut low = x.on_device().filter_range(..1 << 31)?;
            low.inclusive_scan_in_place(op::BitXor)?;
            sums.extend_from(&low.on_device().sum()?)
        });
        let expected = (0..rounds).map(|_| {
            items.iter_mut().fold(0, |sum, item| {
                *item = item.wrapping_add(sum);
                *item
            });
            items.sort_unstable();
            let low = items.iter().filter(|&&item| item < 1 << 31);
            low.fold((0, 0u32), |(xor, sum), item| (xor ^ item, sum.wrapping_add(xor ^ item))).1
        });
        assert_same(&outcome.and(sums.to_vec())?, &Vec::from_iter(expected));
        assert_same(&x.to_vec()?, &items);
        Ok(())
    });
}

#[test]
fn a_body_that_asks_for_a_host_value_is_an_error() -> Result<()> {
    let device = &Device::auto()?;
    let (x, mask) = (start(device)?, DeviceVec::filled(device, 100, true)?);
    let odd_sized = DeviceVec::filled(device, 100, [1u8; 5])?;
    let asks: [&dyn Fn() -> Result<()>; 14] = [
        &|| x.sum().map(drop),
        &|| x.argmax().map(drop),
        &|| x.get(0).map(drop),
        &|| x.to_vec().map(drop),
        &|| x.to_device(&Device::cpu()).map(drop),
        &|| x.position(3).map(drop),
        &|| x.filter_range(1..).map(drop),
        &|| odd_sized.try_clone()?.retain_mask(&mask).map(drop),
        &|| x.reduce_by_key(&x, op::Sum).map(drop),
        &|| x.union(&x).map(drop),
        &|| x.expand(&x).map(drop),
        &|| kernels::evens(&x).map(drop),
        &|| Stream::from_slice(device, &[1u32]).sum().map(drop),
        &|| device.repeat_until(1, &mut mask.try_clone()?.slice_mut(..1)?, |_| Ok(())).map(drop),
    ];
    for ask in asks {
        let mut count = DeviceVec::zeros(device, 1)?;
        // Ignoring the error changes nothing.
        let outcome = device.repeat(3, || {
            kernels::count_up(&mut count, u32::MAX)?;
            assert!(ask().is_err());
            kernels::count_up(&mut count, u32::MAX)
        });
        assert_fails(outcome, &["`repeat`", "host value"]);
        assert_eq!(count.get(0)?, 1);
        device.deferred(ask)?;
    }
    Ok(())
}

#[test]
fn a_fault_in_any_round_ends_the_loop_there() -> Result<()> {
    for failing in [0, 1, 23, 24, 130] {
        let (mut count, mut x, mut y) = (upload(&[0]), start(device())?, start(device())?);
        let outcome = device().repeat(usize::MAX, || {
            kernels::mix(&x, 1, &mut y)?;
            kernels::count_up(&mut count, failing)?;
            x.copy_from(&y)
        });
        assert_fails(outcome, &["`count_up` at", "kernels/repeat.rs"]);
        assert_eq!((x.to_vec()?, y.to_vec()?), (mixed(failing as usize), mixed(failing as usize + 1)));
    }
    Ok(())
}

#[test]
fn kernels_that_overlap_see_all_that_the_one_before_wrote_and_its_fault() -> Result<()> {
    let (rows, columns) = if device().kind() == DeviceKind::Cuda && !is_small() { (301, 333) } else { (9, 37) };
    let diffuse = |from: Vec<u32>| {
        Vec::from_iter((0..from.len()).map(|at| match at < columns || (at + 1) % columns == 0 {
            true => from[at].wrapping_add(1),
            false => from[at - columns].wrapping_mul(3).wrapping_add(from[at + 1]),
        }))
    };
    let first = random(1, rows * columns, u32::sample);
    for steps in [3, 51, 150] {
        // Each step adds one to the last cell.
        let forbidden = first[first.len() - 1].wrapping_add(steps);
        let [mut x, mut y, mut z] = [(); 3].map(|()| upload(&first));
        let outcome = device().repeat(100, || {
            kernels::diffuse(x.as_matrix(rows, columns)?, y.as_matrix_mut(rows, columns)?)?;
            kernels::diffuse(y.as_matrix(rows, columns)?, z.as_matrix_mut(rows, columns)?)?;
            kernels::diffuse(z.as_matrix(rows, columns)?, y.as_matrix_mut(rows, columns)?)?;
            kernels::copy_unless(y.as_matrix(rows, columns)?, forbidden, x.as_matrix_mut(rows, columns)?)
        });
        assert_fails(outcome, &["`copy_unless` at", "kernels/repeat.rs"]);
        let before_last = (1..steps).fold(first.clone(), |cells, _| diffuse(cells));
        assert_same(&z.to_vec()?, &before_last);
        assert_same(&y.to_vec()?, &diffuse(before_last));
    }
    Ok(())
}

#[test]
fn a_panic_an_error_and_nesting_end_as_the_plain_loop_would() -> Result<()> {
    let device = &Device::auto()?;
    let (mut count, mut round) = (DeviceVec::zeros(device, 1)?, 0);
    let mut body = |end: fn() -> Result<()>| {
        round += 1;
        kernels::count_up(&mut count, u32::MAX).and_then(|()| if round % 70 == 0 { end() } else { Ok(()) })
    };
    assert_fails(device.repeat(100, || body(|| Err(Error::other("enough")))), &["enough"]);
    let panicking = || device.repeat(100, || body(|| std::panic::resume_unwind(Box::new(()))));
    assert!(catch_unwind(AssertUnwindSafe(panicking)).is_err());
    assert_eq!(count.get(0)?, 140);

    let nested =
        || device.repeat(9, || device.deferred(|| device.repeat(40, || kernels::count_up(&mut count, u32::MAX))));
    assert_eq!(waits_of(device, || device.deferred(nested))?.0, on_gpu(device, 1));
    assert_eq!(count.get(0)?, 500);

    // An upload has to wait, but gives the host nothing.
    let mut x = start(device)?;
    device.repeat(20, || x.sort_descending().and_then(|()| x.slice_mut(..2)?.copy_from_slice(&[0, 0])))?;
    assert_eq!(x.max()?, Some(59));
    Ok(())
}

#[test]
fn a_loop_needs_no_more_memory_than_the_plain_one_and_survives_the_lack_of_it() -> Result<()> {
    let device = &Device::auto()?;
    let mut x = start(device)?.inclusive_scan(op::Max)?;
    let idle = device.memory_usage()?.in_use;
    device.set_memory_limit(Some(idle + 6000))?;
    let (mut len, mut kept) = (1000, Vec::new());
    device.repeat(100, || {
        len += 1;
        x.slice_mut(..1)?.copy_from(&DeviceVec::filled(device, len, 1u32)?.on_device().sum()?)
    })?;
    assert_eq!(x.get(0)?, 1100);

    let outcome = device.repeat(100, || x.try_clone().map(|copy| kept.push(copy)));
    assert!(matches!(outcome, Err(Error::OutOfMemory { .. })) && kept.len() >= 4, "{outcome:?}");
    assert!(kept.drain(..).all(|copy| copy.equals(&x).unwrap()));
    assert!(device.memory_usage()?.in_use <= idle);
    Ok(())
}

#[test]
fn a_failed_allocation_at_each_step_leaves_whole_rounds() -> Result<()> {
    for step in 1.. {
        let device = &Device::auto()?;
        let (mut x, mut done) = (start(device)?, 0);
        device.inject_failure(step);
        let outcome = device.repeat(6, || {
            let mut next = x.inclusive_scan(op::Max)?;
            kernels::mix(&x, 1, &mut next)?;
            (x, done) = (next, done + 1);
            Ok(())
        });
        let has_failed = device.inject_failure(0);
        assert_eq!((outcome.is_ok(), x.to_vec()?), (done == 6, mixed(done)));
        if !has_failed {
            assert!(step > 6 && done == 6);
            break;
        }
    }
    Ok(())
}

#[test]
fn wiping_covers_what_a_loop_frees() -> Result<()> {
    let device = &Device::auto()?;
    device.set_wiping(true);
    let mut x = start(device)?;
    let work = || device.repeat(20, || x.inclusive_scan(op::Max).map(|next| x = next)).unwrap();
    // SAFETY: all that is released is wiped.
    assert_eq!(unsafe { device.watch_releases(work) }, 0);
    assert_eq!(x.to_vec()?, mixed(0));
    Ok(())
}

#[test]
fn another_thread_sees_the_rounds_in_order() -> Result<()> {
    let device = &Device::auto()?;
    // The vector and the number of times that it has been mixed.
    let shared = Mutex::new((start(device)?, 0));
    let step = || {
        let (x, rounds) = &mut *shared.lock().unwrap();
        let mut next = start(device)?;
        kernels::mix(x, 1, &mut next)?;
        (*x, *rounds) = (next, *rounds + 1);
        Ok(())
    };
    std::thread::scope(|threads| {
        let loops = [(); 2].map(|()| threads.spawn(|| device.repeat(150, step)));
        for _ in 0..30 {
            step()?;
            assert_fails(kernels::count_up(&mut DeviceVec::zeros(device, 1)?, 0), &["panicked"]);
            let (x, rounds) = &*shared.lock().unwrap();
            assert_eq!(x.to_vec()?, mixed(*rounds));
        }
        loops.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    assert_eq!(shared.into_inner().unwrap().0.to_vec()?, mixed(330));
    Ok(())
}

/// Runs `body` until a count on the device reaches `wanted`, but at most 500 times. Gives the waits and the rounds.
fn until(device: &Device, wanted: u32, mut body: impl FnMut() -> Result<()>) -> Result<(u64, usize)> {
    let (mut count, mut flag) = (DeviceVec::zeros(device, 1)?, DeviceVec::filled(device, 1, false)?);
    let round = |flag: &mut DeviceSlice<bool>| {
        body()?;
        kernels::count_up(&mut count, u32::MAX)?;
        kernels::has_reached(&count, wanted, flag)
    };
    let (waits, rounds) = waits_of(device, || device.repeat_until(500, &mut flag, round))?;
    assert_eq!((count.get(0)? as usize, flag.get(0)?), (rounds, wanted <= 500));
    Ok((waits, rounds))
}

#[test]
fn a_flag_stops_a_loop_with_its_vectors_where_the_plain_one_leaves_them() -> Result<()> {
    let device = &Device::auto()?;
    let stops: &[u32] = if is_small() { &[1, 2, 5, 41] } else { &[1, 2, 3, 4, 5, 6, 40, 41, 42, 187, 500, 501] };
    for (wanted, ring) in stops.iter().flat_map(|&wanted| [(wanted, 2), (wanted, 3)]) {
        let mut vectors = (0..ring).map(|_| start(device)).collect::<Result<Vec<_>>>()?;
        let (waits, rounds) = until(device, wanted, || {
            let [x, y, ..] = &mut vectors[..] else { unreachable!() };
            kernels::mix(&x.try_clone()?, 1, y)?;
            vectors.rotate_left(1);
            Ok(())
        })?;
        assert_eq!((rounds, vectors[0].to_vec()?), (wanted.min(500) as usize, mixed(rounds)));
        assert_eq!(vectors[ring - 1].to_vec()?, mixed(rounds - 1));
        assert!(waits <= 14, "{waits} waits for {rounds} rounds");
    }
    Ok(())
}

#[test]
fn a_flag_stops_a_body_of_any_calls_as_it_would_the_plain_loop() -> Result<()> {
    type Step = fn(&mut DeviceVec<u32>, &mut DeviceVec<u64>) -> Result<DeviceVec<u32>>;
    let steps: [(&str, Step); 9] = [
        ("sort", |x, _| x.sort().and_then(|()| x.try_clone())),
        ("argsort", |x, _| x.gather(&x.argsort()?)),
        ("histogram", |x, bins| x.histogram_into(.., bins).and_then(|()| x.try_clone())),
        ("filter", |x, _| x.on_device().filter_range(..1 << 31)?.inclusive_scan(op::Max)),
        ("dedup", |x, _| x.on_device().dedup()?.on_device().filter_range(1 << 30..)),
        ("filter and sort", |x, _| {
            let mut low = x.on_device().filter_range(..1 << 31)?;
            low.sort().and_then(|()| low.on_device().reduce_by_key(&low, op::Max)).map(|(_, highest)| highest)
        }),
        ("merge", |x, _| x.sort().and_then(|()| x.merge(x))),
        ("top-k", |x, _| x.top_k(5)),
        ("transpose", |x, _| x.as_matrix(30, 100)?.transpose()),
    ];
    let device = &Device::auto()?;
    // The host runs an odd number of rounds too many for one of these, and an even number for the other.
    let stops: &[u32] = if is_small() { &[4] } else { &[4, 5] };
    for ((name, step), &wanted) in steps.into_iter().flat_map(|step| stops.iter().map(move |stop| (step, stop))) {
        let run = |is_plain: bool| {
            let (mut x, mut bins) = (DeviceVec::sequence(device, 3000, 0, 0x9e37_79b1)?, DeviceVec::zeros(device, 8)?);
            let mut sum = DeviceVec::zeros(device, 1)?;
            let mut body = || {
                sum.copy_from(&step(&mut x, &mut bins)?.on_device().sum()?)?;
                x.inclusive_scan_in_place(op::Sum)
            };
            if is_plain {
                (0..wanted).try_for_each(|_| body())?;
            } else {
                let (waits, rounds) = until(device, wanted, body).inspect_err(|_| println!("in {name}"))?;
                assert!(rounds == wanted as usize && waits <= 3, "{name}: {waits} waits for {rounds} rounds");
            }
            Ok::<_, Error>((x.to_vec()?, bins.to_vec()?, sum.get(0)?))
        };
        assert!(run(false)? == run(true)?, "{name}");
    }
    Ok(())
}

#[test]
fn a_body_that_does_not_repeat_itself_is_exact_or_an_error() -> Result<()> {
    let device = &Device::auto()?;
    let mut history = vec![start(device)?];
    let (_, rounds) = until(device, 9, || {
        let mut next = start(device)?;
        kernels::mix(history.last().unwrap(), 1, &mut next).map(|()| history.push(next))
    })?;
    assert_eq!((rounds, history.len(), history[9].to_vec()?), (9, 10, mixed(9)));

    for (wanted, change) in [(20, 10), (10, 10), (9, 10), (8, 10), (5, 60)] {
        let (mut x, mut y, mut round) = (start(device)?, start(device)?, 0);
        let outcome = until(device, wanted, || {
            round += 1;
            (0..if round == change { 2 } else { 1 })
                .try_for_each(|_| kernels::mix(&x, 1, &mut y).map(|()| swap(&mut x, &mut y)))
        });
        match outcome {
            Ok((_, rounds)) => {
                assert_eq!((rounds, x.to_vec()?), (wanted as usize, mixed(rounds + usize::from(wanted >= change))))
            }
            Err(error) => assert!(wanted < change && error.to_string().contains("other calls"), "{error}"),
        }
    }
    Ok(())
}

#[test]
fn a_round_too_many_that_fails_gives_its_own_error() -> Result<()> {
    let device = &Device::auto()?;
    for failing in 1..40 {
        let run = || {
            let (mut count, mut flag, mut round) =
                (DeviceVec::zeros(device, 1)?, DeviceVec::filled(device, 1, false)?, 0);
            device.repeat_until(500, &mut flag, |flag| {
                round += 1;
                DeviceVec::<u8>::with_capacity(device, if round == failing { 1 << 50 } else { 8 })?;
                kernels::count_up(&mut count, u32::MAX).and_then(|()| kernels::has_reached(&count, 5, flag))
            })
        };
        for outcome in [run(), block_on(device.deferred_async(run))] {
            match outcome {
                Ok(rounds) => assert!(rounds == 5 && failing > 5),
                Err(error) => assert!(matches!(error, Error::OutOfMemory { .. }), "{error}"),
            }
        }
    }
    Ok(())
}

#[test]
fn a_loop_with_a_flag_reports_faults_and_misuse_and_lets_its_scope_go_on() -> Result<()> {
    let device = &Device::auto()?;
    let mut count = DeviceVec::zeros(device, 1)?;
    assert_fails(until(device, 50, || kernels::count_up(&mut count, 20)), &["`count_up`"]);
    assert_fails(device.repeat_until(5, &mut start(device)?, |_| Ok(())), &["flag", "1 item, not 100"]);
    assert_eq!(device.repeat_until(0, &mut count, |_| unreachable!())?, 0);

    // The round after the last would fault.
    count.fill(0)?;
    device.deferred(|| {
        until(device, 20, || kernels::count_up(&mut count, 20)).and_then(|_| kernels::count_up(&mut count, 0))
    })?;
    assert_eq!(count.get(0)?, 21);
    Ok(())
}
