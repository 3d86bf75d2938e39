//! Counting waits, and waiting for futures. The counters are a whole device's, so a test that counts opens one of its own.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use devvec::{Device, DeviceKind, Result};

/// How often `work` has waited, and its result.
pub fn waits_of<R>(device: &Device, work: impl FnOnce() -> Result<R>) -> Result<(u64, R)> {
    let before = device.counters().waits;
    work().map(|result| (device.counters().waits - before, result))
}

/// Runs `work`, which must not wait.
#[track_caller]
pub fn without_waiting<R>(device: &Device, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let (waits, result) = waits_of(device, work)?;
    assert_eq!(waits, 0, "the calls have waited");
    Ok(result)
}

/// So many waits for a check or a length, which the CPU back end never needs.
pub fn on_gpu(device: &Device, waits: u64) -> u64 {
    if device.kind() == DeviceKind::Cpu { 0 } else { waits }
}

/// An executor that polls only after a wake, so a lost one shows.
pub fn block_on<R>(future: impl Future<Output = R>) -> R {
    struct Bell(mpsc::Sender<()>);
    impl Wake for Bell {
        fn wake(self: Arc<Self>) {
            _ = self.0.send(());
        }
    }
    let ((bell, rings), mut future) = (mpsc::channel(), pin!(future));
    let waker = Waker::from(Arc::new(Bell(bell)));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => return result,
            Poll::Pending => rings.recv_timeout(Duration::from_secs(60)).expect("the task should be woken"),
        }
    }
}
