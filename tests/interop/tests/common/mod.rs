//! What the tests share. Those marked `#[ignore]` need a GPU, and fail without one.

#![allow(dead_code)]

pub type Outcome = Result<(), Box<dyn std::error::Error>>;

/// The grid for [`PTX`], which has one thread for each item.
pub const BLOCKS: u32 = 64;
pub const THREADS: u32 = 256;
pub const LEN: usize = (BLOCKS * THREADS) as usize;

/// A user's kernel, `slowly_add(items: *mut u32, amount: u32)`. It sleeps for about 20 ms between reading an item and
/// writing it, so a missing wait on either side gives a wrong result.
pub const PTX: &str = "
.version 7.0
.target sm_75
.address_size 64
.visible .entry slowly_add(.param .u64 items, .param .u32 amount) {
    .reg .pred again;
    .reg .u32 block, thread, item, added, naps;
    .reg .u64 address;
    ld.param.u64 address, [items];
    ld.param.u32 added, [amount];
    mov.u32 block, %ctaid.x;
    mov.u32 thread, %tid.x;
    mad.lo.u32 thread, block, 256, thread;
    mad.wide.u32 address, thread, 4, address;
    ld.volatile.u32 item, [address];
    mov.u32 naps, 40;
nap:
    nanosleep.u32 500000;
    sub.u32 naps, naps, 1;
    setp.ne.u32 again, naps, 0;
    @again bra nap;
    add.u32 item, item, added;
    st.volatile.u32 [address], item;
    ret;
}";

/// Queues milliseconds of work on the device, so that whatever fails to wait for its next call overtakes that.
pub fn keep_busy(device: &devvec::Device) -> devvec::Result<()> {
    let mut ballast = devvec::DeviceVec::filled(device, 1 << 26, 1u32)?;
    (0..200).try_for_each(|item| ballast.fill(item))
}

#[track_caller]
pub fn assert_fails<T>(result: devvec::Result<T>, words: &str) {
    let message = result.err().expect("the call should fail").to_string();
    assert!(message.contains(words), "`{message}` should have `{words}`");
}
