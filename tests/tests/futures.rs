//! Futures, under tokio and under an executor of a few lines.

use std::sync::mpsc;
use std::task::{Context, Waker};

use devvec::prelude::*;
use devvec::{DeviceKind, Error, Result};
use devvec_tests::waits::*;
use devvec_tests::*;

/// Items of an odd size, which fill two pieces of a download and some of a third.
fn many() -> Vec<[u8; 3]> {
    random(1, 1_500_001, |bits| [bits as u8, (bits >> 8) as u8, (bits >> 16) as u8])
}

#[test]
fn values_lengths_and_downloads_come_with_no_wait() -> Result<()> {
    let device = &Device::auto()?;
    let (items, x) = (many(), DeviceVec::sequence(device, 1000, 0u32, 1)?);
    let large = DeviceVec::from_slice(device, &items)?;
    without_waiting(device, || {
        block_on(device.finished())?;
        assert_eq!(block_on(x.on_device().sum()?.get_async(0))?, 499_500);
        assert_eq!(block_on(x.on_device().filter_range(997..)?.to_vec_async())?, [997, 998, 999]);
        assert_eq!(block_on(x.slice(..0)?.to_vec_async())?, []);
        assert_eq!(block_on(DeviceVec::filled(device, 3, ())?.to_vec_async())?, [(); 3]);
        assert_same(&block_on(large.slice(1..)?.to_vec_async())?, &items[1..]);
        assert!(matches!(block_on(x.get_async(1000)), Err(Error::IndexOutOfBounds { .. })));
        Ok(())
    })?;
    assert_fails(device.repeat(2, || block_on(x.get_async(0)).map(drop)), &["host value"]);
    Ok(())
}

#[test]
fn a_deferred_failure_comes_through_its_own_future() -> Result<()> {
    let device = &Device::auto()?;
    let x = DeviceVec::from_slice(device, &[5, 6, 7])?;
    let [good, bad] = [[2u32, 0], [1, 3]].map(|indices| DeviceVec::from_slice(device, &indices).unwrap());
    let mut escaped = None;
    let outcomes = without_waiting(device, || {
        let first = device.deferred_async(|| x.gather(&good));
        let second = device.deferred_async(|| x.gather(&bad).map(|gathered| escaped = Some(gathered)));
        drop(device.deferred_async(|| x.gather(&bad)));
        let third = device.deferred_async(|| x.gather(&good)?.on_device().sum());
        Ok((block_on(block_on(third)?.get_async(0))?, block_on(second), block_on(block_on(first)?.to_vec_async())?))
    })?;
    assert_eq!((outcomes.0, outcomes.2), (12, vec![7, 5]));
    assert_fails(outcomes.1, &["index 3", "`gather` at"]);
    assert!(matches!(block_on(escaped.unwrap().to_vec_async()), Err(Error::Unwritten { .. })));

    // A vector that is used before its scope's future has completed is waited for.
    let mut early = None;
    let pending = device.deferred_async(|| x.gather(&good).map(|gathered| early = Some(gathered)));
    assert_eq!(early.unwrap().to_vec()?, [7, 5]);
    block_on(pending)
}

#[test]
fn a_future_can_be_dropped_or_forgotten_at_any_point() -> Result<()> {
    let items = many();
    for (polls, is_forgotten) in (0..4).flat_map(|polls| [(polls, false), (polls, true)]) {
        let device = Device::auto()?;
        let (mut x, finished) = (DeviceVec::from_slice(&device, &items)?, device.finished());
        let mut download = Box::pin(x.to_vec_async());
        (0..polls).all(|_| download.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        if is_forgotten {
            std::mem::forget((download, finished))
        } else {
            drop((download, finished))
        }
        x.slice_mut(..9)?.fill([1; 3])?;
        drop(x);
        assert_same(&block_on(DeviceVec::from_slice(&device, &items[..999])?.to_vec_async())?, &items[..999]);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tasks_share_a_device_under_tokio() -> Result<()> {
    let tasks = (1..=16u32).map(|number| {
        tokio::spawn(async move {
            let x = DeviceVec::filled(device(), 2000, number)?;
            let indices = DeviceVec::filled(device(), 10, number * 200)?;
            let sum = device().deferred_async(|| x.gather(&indices)?.on_device().sum()).await?;
            device().finished().await?;
            sum.get_async(0).await
        })
    });
    for (number, task) in (1..).zip(Vec::from_iter(tasks)) {
        match task.await.unwrap() {
            Ok(sum) => assert_eq!((sum, number < 10), (10 * number, true)),
            Err(error) => {
                assert!(matches!(error, Error::IndexOutOfBounds { index, .. } if index == number as usize * 200))
            }
        }
    }
    Ok(())
}

#[tokio::test(flavor = "current_thread")]
async fn other_tasks_run_on_the_same_thread_meanwhile() -> Result<()> {
    let (items, device) = (many(), Device::auto()?);
    let (x, (sender, ticks)) = (DeviceVec::from_slice(&device, &items)?, mpsc::channel());
    tokio::spawn(async move {
        while sender.send(()).is_ok() {
            tokio::task::yield_now().await;
        }
    });
    assert_same(&x.to_vec_async().await?, &items);
    assert!(ticks.try_iter().count() > 0);

    if device.kind() == DeviceKind::Cuda && !is_small() {
        // This keeps a GPU busy for many milliseconds. A sanitizer has ended each launch before the call returns.
        let mut ballast = DeviceVec::filled(&device, 1 << 26, 1u32)?;
        (0..200).try_for_each(|item| ballast.fill(item))?;
        device.finished().await?;
        assert!(ticks.try_iter().count() > 0);
    }
    Ok(())
}
