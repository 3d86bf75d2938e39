//! What the radix kernels share: the keys' digits, and scans over the digits' counts.

use num_traits::AsPrimitive;

use crate::collective::warp;
use crate::machine::{self, LANES, Registers, Shared};
use crate::number::Integer;
use crate::op::Sum;

/// The values that a digit can have.
pub const DIGITS: u32 = 256;

/// The index -1 of an array in shared memory, whose addresses wrap.
pub const BEFORE: u32 = u32::MAX;

#[inline(always)]
pub fn widen<K: Integer>(key: K) -> u64 {
    AsPrimitive::<u64>::as_(key)
}

/// A byte of a key. Those of a narrow key go on with zeros, up to the fourth.
#[inline(always)]
pub fn digit<K: Integer>(key: K, byte: u32) -> u32 {
    if size_of::<K>() <= 4 {
        machine::byte(widen(key) as u32, byte)
    } else {
        (widen(key) >> (8 * byte)) as u32 % DIGITS
    }
}

/// The most keys that [`each_batch`] gives a thread at once.
pub const fn batch<K>() -> usize {
    if size_of::<K>() <= 4 { 16 } else { 8 }
}

/// The grid reads all the keys, in no particular order. The lanes of a warp call `visit` together, each with some keys'
/// bits, their number, and whether they are real.
///
/// # Safety
/// There are `len` keys.
#[inline(always)]
pub unsafe fn each_batch<K: Integer>(keys: *const K, len: usize, mut visit: impl FnMut(&Registers<K>, usize, bool)) {
    let (width, span, lane) = (16 / size_of::<K>(), batch::<K>() * LANES as usize, machine::lane() as usize);
    let (warp, warps) = (machine::grid_thread() / LANES as usize, (machine::blocks() * machine::warps()) as usize);
    let head = (keys.addr().wrapping_neg() % 16 / size_of::<K>()).min(len);
    let body = (len - head) / span * span;
    // SAFETY: the body is whole batches from an aligned address, and the rest is read only below the length.
    unsafe {
        let mut first = warp * span;
        while first < body {
            let mut loaded = Registers::new();
            for row in 0..batch::<K>() / width {
                loaded.load(
                    row * width,
                    width,
                    keys.add(head + first + lane * width).add(row * LANES as usize * width),
                );
            }
            visit(&loaded, batch::<K>(), true);
            first += warps * span;
        }
        let mut first = warp * LANES as usize;
        while first < len - body {
            let position = if first + lane < head { first + lane } else { first + lane + body };
            let mut loaded = Registers::new();
            loaded.set(0, if position < len { machine::load(keys.add(position)) } else { K::ZERO });
            visit(&loaded, 1, position < len);
            first += warps * LANES as usize;
        }
    }
}

/// A warp scans a histogram in global memory. `visit` gets each digit once, with the sum before it and its count.
///
/// # Safety
/// There are [`DIGITS`] counts.
#[inline(always)]
pub unsafe fn scan_histogram(counts: *const u64, mut visit: impl FnMut(usize, u64, u64)) {
    const EACH: usize = (DIGITS / LANES) as usize;
    let (first, mut own) = (machine::lane() as usize * EACH, [0; EACH]);
    for (index, count) in own.iter_mut().enumerate() {
        // SAFETY: passed on to the caller.
        *count = unsafe { machine::load_relaxed(counts.add(first + index)) };
    }
    let total: u64 = own.iter().sum();
    let mut before = warp::scan_full(total, &Sum) - total;
    for (index, &count) in own.iter().enumerate() {
        visit(first + index, before, count);
        before += count;
    }
}

/// A counter in shared memory for each digit in each warp of a block, which has at least [`DIGITS`] threads.
///
/// The `unsafe` methods need [`Self::bytes`] of shared memory, and a barrier between uses by different threads.
#[derive(Clone, Copy)]
pub struct Counters {
    sums: Shared<u32>,
    warps: u32,
    thread: u32,
}

impl Counters {
    const SUMS: u32 = DIGITS / LANES;

    pub const fn bytes(threads: u32) -> u32 {
        Shared::<u32>::bytes(Self::SUMS + threads / LANES * DIGITS)
    }

    #[inline(always)]
    pub fn at(offset: u32, threads: u32, thread: u32) -> Self {
        Self { sums: Shared::at(offset), warps: threads / LANES, thread }
    }

    #[inline(always)]
    pub fn of_warp(self, warp: u32) -> Shared<u32> {
        self.sums.skip(Self::SUMS + warp * DIGITS)
    }

    /// A warp zeroes its own counters.
    #[inline(always)]
    pub unsafe fn clear(self) {
        for row in 0..DIGITS / (4 * LANES) {
            // SAFETY: the lanes write different counters of their warp.
            unsafe { self.of_warp(self.thread / LANES).cast().write(row * LANES + self.thread % LANES, [0u32; 4]) };
        }
        machine::warp_barrier();
    }

    /// The block turns the counts into places: by digit, then by warp. Each of the first [`DIGITS`] threads stands for a
    /// digit. It calls `counted` with the digit's count as early as it can, and returns the first place and the count.
    #[inline(always)]
    pub unsafe fn scan(self, counted: impl FnOnce(u32)) -> (u32, u32) {
        let (digit, mut count, mut start) = (self.thread, 0, 0);
        let has_digit = self.warps == Self::SUMS || digit < DIGITS;
        // SAFETY: between the barriers a thread uses only its digit's counters, and the sums are written before the
        // second barrier and read after it.
        unsafe {
            machine::barrier();
            if has_digit {
                for warp in 0..self.warps {
                    count += self.of_warp(warp).read(digit);
                }
                counted(count);
                start = warp::scan_full(count, &Sum) - count;
                if self.thread % LANES == LANES - 1 {
                    self.sums.write(self.thread / LANES, start + count);
                }
            }
            machine::barrier();
            if has_digit {
                for warp in 0..Self::SUMS - 1 {
                    let sum = self.sums.read(warp);
                    start += if warp < self.thread / LANES { sum } else { 0 };
                }
                let mut place = start;
                for warp in 0..self.warps {
                    let count = self.of_warp(warp).read(digit);
                    self.of_warp(warp).write(digit, place);
                    place += count;
                }
            }
            machine::barrier();
        }
        (start, count)
    }
}

/// Each lane adds one to its digit's counter and gets the old value. A GPU serves the lanes in order, and one call before the
/// next, but does not promise to.
///
/// # Safety
/// The counters are used only atomically.
#[inline(always)]
pub unsafe fn add_atomically(counters: Shared<u32>, digit: u32) -> u32 {
    if cfg!(not(target_arch = "nvptx64")) {
        // The emulator runs a lane until its next exchange. This keeps the lanes in step, as they are on a GPU.
        machine::ballot(true);
    }
    // SAFETY: there is a counter for each digit.
    unsafe { machine::shared_add(counters.address(digit), 1) }
}

/// Each lane adds one to its digit's counter and gets the old value, as if the lanes went in order.
///
/// # Safety
/// The counters are this warp's alone.
#[inline(always)]
pub unsafe fn add_in_order(counters: Shared<u32>, digit: u32) -> u32 {
    let peers = machine::peers(digit);
    let earlier = (peers & warp::lanes_before()).count_ones();
    // SAFETY: all the lanes read before one lane of each digit writes.
    unsafe {
        let old = counters.read(digit);
        machine::warp_barrier();
        if earlier == 0 {
            counters.write(digit, old + peers.count_ones());
        }
        machine::warp_barrier();
        old + earlier
    }
}
