//! Calls whose checks are deferred, and the counters that show which calls wait.

#[path = "../kernels/deferred.rs"]
mod kernels;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;

use devvec::dlpack::Tensor;
use devvec::prelude::*;
use devvec::{DeviceIndices, DeviceKind, DeviceSegments, Error, Result, Stream};
use devvec_tests::waits::*;
use devvec_tests::*;
use kernels::Parity;

const LEN: usize = 3000;

/// A permutation of `0..LEN`, but for one index that is out of range if `is_bad`.
fn indices(device: &Device, is_bad: bool) -> Result<DeviceVec<u32>> {
    let mut indices = Vec::from_iter((0..LEN as u32).map(|index| index * 7 % LEN as u32));
    indices[LEN / 2] += if is_bad { 5000 } else { 0 };
    DeviceVec::from_slice(device, &indices)
}

fn sequence(device: &Device) -> Result<DeviceVec<u32>> {
    DeviceVec::sequence(device, LEN, 0, 1)
}

/// Makes a call that faults.
fn fault(device: &Device, bad: &DeviceSlice<u32>) -> Result<()> {
    kernels::look_up(&sequence(device)?, bad, &mut sequence(device)?)
}

#[test]
fn no_call_waits_for_its_check() -> Result<()> {
    let device = &Device::auto()?;
    let (order, mut x, mut y) = (indices(device, false)?, sequence(device)?, sequence(device)?);
    let offsets = DeviceVec::from_slice(device, &[0, 10, LEN as u32])?;
    let mut calls = || {
        kernels::look_up(&x, &order, &mut y)?;
        y.gather_into(&order, &mut x)?;
        x.scatter(&order, &mut y)?;
        DeviceIndices::new(&order, LEN)?.scatter(&y, &mut x)?;
        x.set(0, 9)?;
        x.resize(LEN + 1, 5)?;
        x.truncate(LEN);
        x.reduce_segments(&offsets, 0, op::Sum)
    };
    let (plain, totals) = waits_of(device, &mut calls)?;
    assert!(plain >= 6 || device.kind() == DeviceKind::Cpu, "{plain}");
    let (all, (inside, again)) = waits_of(device, || device.deferred(|| waits_of(device, &mut calls)))?;
    assert_eq!((inside, all), (0, on_gpu(device, 1)));
    assert_eq!((totals.to_vec()?, again.to_vec()?), (vec![54, 4_498_455], vec![54, 4_498_455]));

    // A value's wait serves the checks before it too, and calls that cannot fault need none.
    assert_eq!(waits_of(device, || device.deferred(|| x.gather(&order)?.sum()))?, (1, 4_498_509));
    assert_eq!(waits_of(device, || device.deferred(|| x.gather(&order)?.get(1)))?, (1, 7));
    assert_eq!(waits_of(device, || device.deferred(|| x.sort()))?.0, 0);
    Ok(())
}

#[test]
fn segments_of_any_length_are_sorted_with_no_wait() -> Result<()> {
    let (device, items) = (&Device::auto()?, random(1, 60_000, u32::sample));
    let copy = || DeviceVec::from_slice(device, &items);
    for ends in [[1, 3, 3, 9, 20], [0, 7, 500, 9000, 59_999]] {
        let (mut rising, mut falling, offsets) = (copy()?, copy()?, DeviceVec::from_slice(device, &ends)?);
        device.deferred(|| {
            without_waiting(device, || rising.sort_segments(&offsets))?;
            without_waiting(device, || kernels::sort_segments_falling(&mut falling, &offsets))
        })?;
        let (mut expected, segments) = (items.clone(), || ends.windows(2).map(|end| end[0] as usize..end[1] as usize));
        segments().for_each(|segment| expected[segment].sort());
        assert_same(&rising.to_vec()?, &expected);
        segments().for_each(|segment| expected[segment].reverse());
        assert_same(&falling.to_vec()?, &expected);
    }

    let (mut x, bad) = (copy()?, DeviceVec::from_slice(device, &[0, 50_000, 40_000])?);
    assert_fails(device.deferred(|| x.sort_segments(&bad)), &["40000", "`sort_segments`", file!()]);
    assert_fails(
        device.deferred(|| kernels::sort_segments_falling(&mut x, &bad)),
        &["40000", "`sort_segments_falling`"],
    );
    assert_same(&x.to_vec()?, &items);
    Ok(())
}

#[test]
fn the_calls_that_the_manual_does_not_list_never_wait() -> Result<()> {
    let device = &Device::auto()?;
    let (mut x, mut y, order) = (sequence(device)?, sequence(device)?, indices(device, false)?);
    let (order, segments) = (DeviceIndices::new(&order, LEN)?, DeviceSegments::even(device, LEN, 7)?);
    let (before, empty) = (device.counters(), DeviceVec::<u32>::new(device));
    let sum_of_none = without_waiting(device, || {
        x.fill(3)?;
        x.fill_zero()?;
        x.copy_from(&y)?;
        x.copy_within(1.., 0)?;
        x.reverse()?;
        x.shuffle(1)?;
        x.sort_with_values(&mut y)?;
        x.inclusive_scan_into(op::Sum, &mut y)?;
        x.exclusive_scan_by_key(&y, 0, op::Max)?;
        x.histogram(10, ..)?;
        x.lower_bounds(&y)?;
        x.merge(&x)?;
        x.top_k(5)?;
        x.argsort()?;
        x.as_matrix(30, 100)?.transpose()?;
        order.gather_into(&x, &mut y)?;
        segments.sort(&mut y)?;
        segments.reduce(&x, 0, op::Sum)?;
        x.on_device().argmin()?;
        x.resize(2 * LEN, 1)?;
        empty.on_device().reduce(7, op::Sum)
    })?;
    assert_eq!(sum_of_none.to_vec()?, [7]);
    let after = device.counters();
    assert!(after.launches >= before.launches + 10 && after.allocations >= before.allocations + 10, "{after:?}");

    let before = device.counters();
    x.fill(1)?;
    assert_eq!((device.counters().launches - before.launches, device.counters().allocations), (1, before.allocations));
    assert_eq!(waits_of(device, || x.sum())?, (1, 2 * LEN as u32));
    Ok(())
}

#[test]
fn the_first_failure_names_its_call_and_both_places() -> Result<()> {
    let device = &Device::auto()?;
    let (good, bad, x, mut y) = (indices(device, false)?, indices(device, true)?, sequence(device)?, sequence(device)?);
    let mut line = 0;
    let outcome = device.deferred(|| {
        kernels::look_up(&x, &good, &mut y).expect("nothing is reported yet");
        line = line!() + 1;
        kernels::look_up(&x, &bad, &mut y).expect("nothing is reported yet");
        x.gather(&bad).expect("nothing is reported yet");
        Err::<(), _>(Error::other("a later error"))
    });
    let Err(error @ Error::Panic { call: Some(call), line: kernels::LOOK_UP_LINE, .. }) = &outcome else {
        panic!("{outcome:?}")
    };
    assert_eq!((call.name(), call.location().map(|at| (at.file(), at.line()))), ("look_up", Some((file!(), line))));
    let words = ["kernels/deferred.rs", "6500", &format!("`look_up` at {}:{line}", file!())];
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");

    // A call that needs a value gets it sooner, and the scope still gives it if that is ignored.
    let outcome = device.deferred(|| {
        line = line!() + 1;
        x.gather_into(&bad, &mut y)?;
        assert!(matches!(x.sum(), Err(Error::IndexOutOfBounds { index: 6500, len: LEN, call: Some(_), .. })));
        assert!(x.get(0).is_err() && x.filter_range(1..).is_err() && device.synchronize().is_err());
        Ok(())
    });
    assert_fails(outcome, &["6500", &format!("`gather_into` at {}:{line}", file!())]);
    assert!(matches!(x.gather(&bad), Err(Error::IndexOutOfBounds { call: None, .. })));
    Ok(())
}

/// The vectors that a chain's calls write, each of which has one to itself.
struct Chain {
    outputs: Vec<DeviceVec<u32>>,
    counts: DeviceVec<u64>,
    made: Vec<DeviceVec<Parity>>,
}

const FALLIBLE: [&str; 6] =
    ["look_up", "gather_into", "checked_sums", "scatter", "parities", "inclusive_scan_segments_into"];

/// Calls each of [`FALLIBLE`], with bad input for the one of this number, and after each some calls that cannot fault.
fn run_chain(device: &Device, failing: usize) -> Result<(Chain, Result<()>)> {
    let ([good, bad], x) = ([indices(device, false)?, indices(device, true)?], sequence(device)?);
    let outputs = (0..24).map(|_| indices(device, false)).collect::<Result<_>>()?;
    let mut chain = Chain { outputs, counts: DeviceVec::filled(device, 6, 99)?, made: Vec::new() };
    let offsets = DeviceVec::from_slice(device, &[0, if failing == 5 { -1 } else { 5 }, LEN as i32])?;
    let outcome = device.deferred(|| {
        for (step, [own, zeroed, sorted, scanned]) in chain.outputs.as_chunks_mut().0.iter_mut().enumerate() {
            let (order, forbidden) = if step == failing { (&bad, LEN as u32 - 9) } else { (&good, u32::MAX) };
            match step {
                0 => kernels::look_up(order, order, own),
                1 => good.gather_into(order, own),
                2 => kernels::checked_sums(&x, forbidden, own),
                3 => x.scatter(order, own),
                4 => kernels::parities(&x, forbidden).map(drop),
                _ => x.inclusive_scan_segments_into(&offsets, op::Sum, own),
            }?;
            zeroed.fill_zero()?;
            sorted.sort()?;
            scanned.inclusive_scan_in_place(op::Sum)?;
            x.histogram_into(.., &mut chain.counts.slice_mut(step..=step)?)?;
            chain.made.push(DeviceVec::filled(device, 10, Parity::Odd)?);
        }
        Ok(())
    });
    Ok((chain, outcome))
}

#[test]
fn a_fault_at_each_call_stops_just_the_later_ones() -> Result<()> {
    let device = &Device::auto()?;
    let (untouched, (whole, outcome)) = (indices(device, false)?.to_vec()?, run_chain(device, usize::MAX)?);
    outcome?;
    for (failing, name) in FALLIBLE.iter().enumerate() {
        let (chain, outcome) = run_chain(device, failing)?;
        assert_fails(outcome, &[&format!("`{name}` at")]);
        for (index, (output, expected)) in chain.outputs.iter().zip(&whole.outputs).enumerate() {
            // A pipeline that faults may have written any part of its own output.
            if index != 4 * failing || name.ends_with("into") || *name == "scatter" {
                assert_same(
                    &output.to_vec()?,
                    &if index < 4 * failing { expected.to_vec()? } else { untouched.clone() },
                );
            }
        }
        assert_eq!(
            chain.counts.to_vec()?,
            Vec::from_iter((0..6).map(|step| if step < failing { LEN as u64 } else { 99 }))
        );
        for (step, made) in chain.made.iter().enumerate() {
            assert_eq!(made.to_vec().ok(), (step < failing).then(|| vec![Parity::Odd; 10]));
        }
        assert_eq!(sequence(device)?.inclusive_scan(op::Sum)?.last()?, Some(4_498_500));
    }
    Ok(())
}

#[track_caller]
fn assert_unwritten<T>(result: Result<T>) {
    assert!(matches!(result.err(), Some(Error::Unwritten { cause, .. }) if cause.contains("`look_up`")));
}

#[test]
fn no_way_leads_to_the_items_of_a_vector_that_was_not_written() -> Result<()> {
    let device = &Device::auto()?;
    let (bad, x, mut escaped) = (indices(device, true)?, sequence(device)?, None);
    let outcome = device.deferred(|| {
        fault(device, &bad)?;
        let order = DeviceIndices::new(&bad, LEN)?;
        escaped =
            Some((kernels::parities(&x, 0)?, x.try_clone()?, x.try_clone()?, order, x.on_device().filter_range(5..)?));
        Ok(())
    });
    assert_fails(outcome, &["6500"]);
    let (mut parities, mut numbers, exported, order, filtered) = escaped.unwrap();
    let (mut valid, mut valid_numbers) = (DeviceVec::filled(device, LEN, Parity::Even)?, sequence(device)?);

    assert_unwritten(parities.to_vec());
    assert_unwritten(parities.slice(5..9)?.get(0));
    assert_unwritten(parities.as_arrays::<2>()?.as_flattened().last());
    assert_unwritten(parities.copy_to_slice(&mut [Parity::Odd; LEN]));
    assert_unwritten(parities.to_device(&Device::cpu()));
    assert_unwritten(parities.to_device(&Device::auto()?));
    assert_unwritten(parities.try_clone());
    assert_unwritten(parities.gather(&x));
    assert_unwritten(parities.as_matrix(30, 100));
    assert_unwritten(parities.filter_mask(&DeviceVec::filled(device, LEN, true)?));
    assert_unwritten(parities.push(Parity::Odd));
    assert_unwritten(kernels::count_odd(&parities));
    assert_unwritten(valid.swap_with(&mut parities));
    assert_unwritten(valid.copy_from(&parities));
    assert_unwritten(valid.extend_from(&parities));
    assert_unwritten(parities.scatter(&x, &mut valid));
    assert_unwritten(device.overlap(|transfers| transfers.download(&numbers, vec![0; LEN].leak())));
    assert_unwritten(numbers.argmin());
    assert_unwritten(numbers.inclusive_scan(op::Sum));
    assert_unwritten(numbers.histogram(4, ..));
    assert_unwritten(numbers.sort());
    assert_unwritten(valid_numbers.sort_with_values(&mut parities));
    assert_unwritten(x.gather(&numbers));
    assert_unwritten(x.expand(&numbers));
    assert_unwritten(x.reduce_segments(&numbers, 0, op::Sum));
    assert_unwritten(order.gather(&x));
    assert_unwritten(order.scatter(&x, &mut valid_numbers));
    assert_unwritten(filtered.to_vec());
    assert_unwritten(filtered.min());
    assert_unwritten(Tensor::from(exported).view::<u32>());
    assert!(format!("{parities:?}").contains("never written"));
    assert_eq!((kernels::count_odd(&valid)?, valid_numbers.equals(&x)?), (0, true));

    parities.shrink_to_fit()?;
    assert_unwritten(parities.get(0));
    parities.clear();
    parities.push(Parity::Odd)?;
    assert_eq!(parities.to_vec()?, [Parity::Odd]);
    Ok(())
}

#[test]
fn a_view_that_leaves_the_scope_is_checked_too() -> Result<()> {
    let device = &Device::auto()?;
    let (bad, mut slot, mut views) = (indices(device, true)?, None, None);
    let (slot, escape) = (&mut slot, &mut views);
    let outcome = device.deferred(move || {
        fault(device, &bad)?;
        let made = &*{ slot }.insert(DeviceVec::filled(device, 6, Parity::Odd)?);
        *escape = Some((made.slice(1..)?, made.as_matrix(2, 3)?));
        Ok(())
    });
    assert_fails(outcome, &["6500"]);
    let (view, matrix) = views.unwrap();
    assert_unwritten(view.to_vec());
    assert_unwritten(matrix.row(1)?.to_vec());
    assert_unwritten(matrix.transpose());
    Ok(())
}

#[test]
fn a_vector_that_grew_after_a_failure_keeps_its_old_items() -> Result<()> {
    let device = &Device::auto()?;
    let (bad, mut x) = (indices(device, true)?, DeviceVec::filled(device, 3, Parity::Even)?);
    let outcome = device.deferred(|| {
        fault(device, &bad)?;
        x.resize(100, Parity::Odd)?;
        x.extend([Parity::Odd])?;
        x.reserve(1000)
    });
    assert_fails(outcome, &["6500"]);
    assert_unwritten(x.get(3));
    assert_unwritten(x.copy_within(3..6, 0));
    assert_unwritten(x.rotate_left(3));
    assert_eq!(x.slice(..3)?.to_vec()?, [Parity::Even; 3]);
    x.truncate(3);
    assert_eq!(x.to_vec()?, [Parity::Even; 3]);
    Ok(())
}

#[test]
fn indices_outlive_a_failure_before_their_first_scatter() -> Result<()> {
    let device = &Device::auto()?;
    let (bad, x, mut y) = (indices(device, true)?, sequence(device)?, sequence(device)?);
    let order = DeviceIndices::new(&indices(device, false)?, LEN)?;
    assert_fails(device.deferred(|| fault(device, &bad).and_then(|()| order.scatter(&x, &mut y))), &["6500"]);
    assert_eq!(y.get(7)?, 7);
    order.scatter(&x, &mut y)?;
    assert_eq!(y.get(7)?, 1);
    Ok(())
}

#[test]
fn a_sort_whose_comparator_panics_loses_no_item() -> Result<()> {
    // The even numbers are in the first half, and the odd ones in the second.
    let len = longest() as u32 / 2 * 2;
    let mut x = upload(&Vec::from_iter((0..len).map(|index| 2 * index % len + 2 * index / len)));
    assert_fails(device().deferred(|| kernels::fussy_sort(&mut x, [len / 2, len / 2 + 1])), &["`fussy_sort`"]);
    device().deferred(|| kernels::fussy_sort(&mut x, [1, 0]))?;
    assert_same(&x.to_vec()?, &Vec::from_iter(0..len));
    Ok(())
}

#[test]
fn a_panic_an_early_return_and_nesting_leave_a_working_device() -> Result<()> {
    let device = &Device::auto()?;
    let (bad, mut x, mut escaped) = (indices(device, true)?, sequence(device)?, None);
    let panicked = catch_unwind(AssertUnwindSafe(|| {
        device.deferred::<()>(|| {
            fault(device, &bad)?;
            escaped = Some(sequence(device)?);
            std::panic::resume_unwind(Box::new("the closure's own"))
        })
    }));
    assert!(panicked.is_err());
    assert_eq!(x.sum()?, 4_498_500);
    assert_unwritten(escaped.unwrap().to_vec());

    // Misuse is the call's own error, and fails no other.
    assert_fails(device.deferred(|| x.fill(2).and_then(|()| x.dot(&bad.slice(1..)?))), &["lengths"]);
    device.deferred(|| x.dot(&bad.slice(1..)?).or_else(|_| x.set(0, 3).map(|()| 0)))?;
    assert_eq!(x.sum()?, 2 * LEN as u32 + 1);

    let (other, mut inner_waits) = (&Device::auto()?, 0);
    let outcome = device.deferred(|| {
        inner_waits = waits_of(device, || Ok(device.deferred(|| fault(device, &bad))))?.0;
        // Another device has no part in the scope.
        assert_eq!(other.deferred(|| sequence(other)?.sum())?, 4_498_500);
        x.fill(0)
    });
    assert_fails(outcome, &["6500"]);
    assert_eq!((inner_waits, x.sum()?), (0, 2 * LEN as u32 + 1));
    Ok(())
}

#[test]
fn a_stream_comes_after_the_checks_and_is_no_part_of_the_scope() -> Result<()> {
    let device = &Device::auto()?;
    let (bad, sum) = (indices(device, true)?, || Stream::from_slice(device, &[1u32; 1000]).chunk_len(300).sum());
    assert_eq!(device.deferred(sum)?, 1000);
    assert_fails(device.deferred(|| fault(device, &bad).map(|()| assert!(sum().is_err()))), &["6500"]);
    Ok(())
}

#[test]
fn each_thread_gets_its_own_error() -> Result<()> {
    let device = &Device::auto()?;
    let (good, bad, turn) = (indices(device, false)?, indices(device, true)?, Barrier::new(2));
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::scope(|threads| {
        threads.spawn(|| {
            let outcome = device.deferred(|| {
                sender.send(sequence(device)?.gather(&good)?).unwrap();
                fault(device, &bad)?;
                sender.send(sequence(device)?).unwrap();
                turn.wait();
                turn.wait();
                sender.send(sequence(device)?).unwrap();
                Ok(())
            });
            assert_fails(outcome, &["`look_up`"]);
        });
        turn.wait();
        let outcomes =
            (receiver.recv().unwrap().get(1), receiver.recv().unwrap().get(1), good.sum(), good.gather(&bad));
        let own_scope = device.deferred(|| good.gather(&good)?.get(1));
        turn.wait();
        assert_eq!((outcomes.0?, outcomes.2?, own_scope?), (7, 4_498_500, 49));
        assert!(matches!(outcomes.3, Err(Error::IndexOutOfBounds { call: None, .. })));
        assert_unwritten(outcomes.1);
        assert_unwritten(receiver.recv().unwrap().get(1));
        Ok(())
    })
}

#[test]
fn the_largest_arguments_still_fit_beside_the_gate() -> Result<()> {
    let mut x = upload(&[0, 255]);
    device().deferred(|| kernels::from_table(std::array::from_fn(|index| index as u8), &mut x))?;
    assert_eq!(x.to_vec()?, [102, (3927 % 256) as u8]);
    Ok(())
}
