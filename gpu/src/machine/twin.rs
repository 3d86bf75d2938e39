//! The host twin of the machine. It hands each operation to the [`Machine`] that the emulator, or the CPU
//! back end for a block kernel, has put on this thread.
//!
//! The `unsafe` functions need an aligned address in live device memory, or in the launch's shared memory.
#![allow(clippy::missing_safety_doc)]

use core::cell::Cell;
use core::panic::Location;
use core::ptr::copy_nonoverlapping;
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, Ordering::Relaxed};
use std::boxed::Box;

use super::{Access, Address, LANES, Lane, MOST_WARP_SCRATCH, Piece, Word};
use crate::fault::{Cause, Fault, Gate};

/// Where the running GPU thread is.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// Its number in the block.
    pub thread: u32,
    /// Threads in the block.
    pub threads: u32,
    /// The block's number.
    pub block: u32,
    /// Blocks along each dimension of the grid. Their numbers count along the first one fastest.
    pub blocks: [u32; 3],
    /// Whether the kernel runs as its variant for `sm_90`.
    pub is_sm_90: bool,
    /// Whether it runs as its variant for a length that is on the device.
    pub is_counted: bool,
}

/// A GPU that runs one of its threads at a time.
///
/// # Safety
/// Each method does what it says, since kernels use the addresses and the words that it gives unchecked.
pub unsafe trait Machine {
    /// Where the running thread is.
    fn place(&self) -> Place;
    /// Whether it is the emulator, which checks what a kernel does.
    fn is_emulator(&self) -> bool;
    /// Waits for the block, and counts the threads that say yes.
    fn barrier(&self, yes: bool, at: &'static Location<'static>) -> u32;
    /// Waits for the warp. Only an exchange that `orders_memory` separates shared-memory accesses.
    fn exchange(&self, word: u32, orders_memory: bool, at: &'static Location<'static>) -> &[Cell<u32>; LANES as usize];
    /// Lets other threads run. A thread that is `waiting` can get no further until they have.
    fn pause(&self, waiting: bool);
    /// Checks an access to shared memory, and gives its address.
    fn shared(&self, address: u32, bytes: usize, access: Access) -> *mut u8;
    /// Checks an access to global memory.
    fn check_global(&self, address: *const u8, bytes: usize);
    /// Checks that an access to an item in a user's code races with no other.
    fn watch(&self, item: Address<u8>, access: Access, at: &'static Location<'static>);
    /// Ends the kernel, which has done what a GPU would punish with a hang or a wrong result.
    fn break_rule(&self, rule: std::string::String) -> !;
    /// Notes that a thread has taken the path of this name.
    fn mark(&self, path: &'static str);
}

std::thread_local! {
    static MACHINE: Cell<Option<*const dyn Machine>> = const { Cell::new(None) };
    /// What that machine says of itself, which every access to memory asks.
    static IS_EMULATOR: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with `machine` as this thread's GPU.
pub fn emulate<R>(machine: &dyn Machine, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<*const dyn Machine>, bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            MACHINE.set(self.0);
            IS_EMULATOR.set(self.1);
        }
    }
    // SAFETY: only the lifetime changes, and the pointer is taken back before the borrow ends.
    let machine = unsafe { core::mem::transmute::<&dyn Machine, &'static dyn Machine>(machine) };
    let _restore = Restore(MACHINE.replace(Some(machine)), IS_EMULATOR.replace(machine.is_emulator()));
    work()
}

/// Whether this thread is running a kernel on the emulator.
#[inline]
pub fn is_emulating() -> bool {
    cfg!(feature = "emulator") && IS_EMULATOR.get()
}

#[inline]
fn with<R>(work: impl FnOnce(&dyn Machine) -> R) -> R {
    // SAFETY: `emulate` removes the pointer before its borrow ends.
    work(unsafe { &*MACHINE.get().expect("a kernel runs only on a GPU or the emulator") })
}

/// The same address, which is in global memory that no thread writes while the kernel runs. On the GPU, the loads that the
/// compiler makes through it take the read-only path.
#[inline]
pub fn read_only(address: *const u8) -> *const u8 {
    address
}

/// This thread's place in its block.
pub fn thread() -> u32 {
    with(|machine| machine.place().thread)
}

/// Threads in this block.
pub fn threads() -> u32 {
    with(|machine| machine.place().threads)
}

/// This block's place in a grid of one dimension.
pub fn block() -> u32 {
    with(|machine| machine.place().block)
}

/// Blocks in a grid of one dimension.
pub fn blocks() -> u32 {
    blocks_xyz()[0]
}

/// This block's place along each dimension of the grid.
pub fn block_xyz() -> [u32; 3] {
    let Place { block, blocks: [x, y, _], .. } = with(|machine| machine.place());
    [block % x, block / x % y, block / x / y]
}

/// Blocks along each dimension of the grid.
pub fn blocks_xyz() -> [u32; 3] {
    with(|machine| machine.place().blocks)
}

/// [`barrier`] with no guard. It counts the threads that say yes, which those that have ended do not.
#[track_caller]
pub fn bare_barrier(yes: bool) -> u32 {
    let at = Location::caller();
    with(|machine| machine.barrier(yes, at))
}

/// A [`barrier`] before which no thread can have faulted. It needs a guard only in a deferred call, where some threads may have left at
/// the gate because of another block.
#[track_caller]
pub fn first_barrier() {
    barrier();
}

pub use {ballot as bare_ballot, warp_barrier as bare_warp_barrier};

/// One bit for each lane that has not ended, if all of those give the same word, which is not zero. Otherwise some are missing.
#[track_caller]
pub fn agreeing(word: u32) -> u32 {
    peers(word)
}

/// Waits for the block, and orders its memory accesses.
#[track_caller]
pub fn barrier() {
    bare_barrier(true);
}

#[inline]
pub(super) fn guard_warp() {}

/// Waits for the warp, and orders its memory accesses.
#[track_caller]
pub fn warp_barrier() {
    let at = Location::caller();
    with(|machine| _ = machine.exchange(0, true, at));
}

/// One bit for each lane that says yes.
#[track_caller]
pub fn ballot(yes: bool) -> u32 {
    let at = Location::caller();
    with(|machine| machine.exchange(yes.into(), false, at).iter().rev().fold(0, |bits, vote| bits << 1 | vote.get()))
}

/// One bit for each lane that has the same `byte`, which is below 256.
#[track_caller]
pub fn peers(byte: u32) -> u32 {
    let at = Location::caller();
    let same = |bits: u32, other: &Cell<u32>| bits << 1 | u32::from(other.get() == byte);
    with(|machine| machine.exchange(byte, false, at).iter().rev().fold(0, same))
}

/// One of a word's four bytes, from the least significant.
#[inline]
pub fn byte(word: u32, index: u32) -> u32 {
    word >> (8 * index) & 0xff
}

#[track_caller]
pub(super) fn shuffle_word(word: Word, from: Lane) -> Word {
    let (at, lane) = (Location::caller(), super::lane());
    let from = match from {
        Lane::At(other) => other % LANES,
        Lane::Before(distance) => lane.checked_sub(distance).unwrap_or(lane),
        Lane::After(distance) if lane + distance < LANES => lane + distance,
        Lane::After(_) => lane,
    };
    Word::new(with(|machine| machine.exchange(freeze(word), false, at)[from as usize].get()))
}

/// The body of every spin loop: backs off, and ends the thread if another has faulted.
pub fn pause(_nanoseconds: u32) {
    with(|machine| machine.pause(true));
}

#[inline]
pub(super) fn pin(word: Word) -> Word {
    word
}

#[inline]
pub(super) fn never() -> bool {
    false
}

#[inline]
pub(super) fn shared_base() -> u32 {
    0
}

unsafe fn read(from: *const u8, bytes: usize) -> Piece {
    assert!(from.addr().is_multiple_of(bytes), "misaligned load of {bytes} bytes");
    let mut piece = [Word::uninit(); 4];
    // SAFETY: the machine has checked the address, and a piece is at most 16 bytes.
    unsafe { copy_nonoverlapping(from, piece.as_mut_ptr().cast(), bytes) };
    piece
}

unsafe fn write(to: *mut u8, bytes: usize, piece: Piece) {
    assert!(to.addr().is_multiple_of(bytes), "misaligned store of {bytes} bytes");
    // SAFETY: as in `read`.
    unsafe { copy_nonoverlapping(piece.as_ptr().cast(), to, bytes) };
}

pub(super) unsafe fn load_global(from: *const u8, bytes: usize) -> Piece {
    check_global(from, bytes);
    // SAFETY: just checked.
    unsafe { read(from, bytes) }
}

pub(super) unsafe fn store_global(to: *mut u8, bytes: usize, piece: Piece) {
    check_global(to, bytes);
    // SAFETY: just checked.
    unsafe { write(to, bytes, piece) }
}

pub(super) unsafe fn store_global_if(condition: bool, to: *mut u8, bytes: usize, piece: Piece) {
    if condition {
        // SAFETY: passed on to the caller.
        unsafe { store_global(to, bytes, piece) }
    }
}

/// The CPU back end runs blocks side by side, so these two use the host's atomics, in units of at most 4 bytes.
#[inline(always)]
pub(super) unsafe fn load_global_racy(from: *const u8, bytes: usize) -> Piece {
    check_global(from, bytes);
    let (from, mut piece) = (from.cast_mut(), [Word::zeroed(); 4]);
    // SAFETY: the caller gives an aligned address, and every access that may race has these units. Padding goes straight back
    // into a word that may be undefined.
    unsafe {
        match bytes {
            1 => piece.as_mut_ptr().cast::<u8>().write(AtomicU8::from_ptr(from).load(Relaxed)),
            2 => piece.as_mut_ptr().cast::<u16>().write(AtomicU16::from_ptr(from.cast()).load(Relaxed)),
            _ => (0..bytes / 4).for_each(|word| {
                piece[word] = Word::new(AtomicU32::from_ptr(from.cast::<u32>().add(word)).load(Relaxed))
            }),
        }
    }
    piece
}

#[inline(always)]
pub(super) unsafe fn store_global_racy(to: *mut u8, bytes: usize, piece: Piece) {
    check_global(to, bytes);
    let first = || freeze(piece[0]).to_ne_bytes();
    // SAFETY: the caller gives an aligned address, and every access that may race has these units.
    unsafe {
        match bytes {
            1 => AtomicU8::from_ptr(to).store(first()[0], Relaxed),
            2 => AtomicU16::from_ptr(to.cast()).store(u16::from_ne_bytes([first()[0], first()[1]]), Relaxed),
            _ => (0..bytes / 4)
                .for_each(|word| AtomicU32::from_ptr(to.cast::<u32>().add(word)).store(freeze(piece[word]), Relaxed)),
        }
    }
}

/// Lets the emulator look for races on so many items, which the caller's line uses. On a GPU it is no code.
#[inline(always)]
#[track_caller]
pub fn watch<T>(first: Address<T>, items: usize, access: Access) {
    if size_of::<T>() > 0 && is_emulating() {
        let at = Location::caller();
        for bytes in (0..items).map(|item| item * size_of::<T>()) {
            let item = match first {
                Address::Global(first) => Address::Global(first.wrapping_byte_add(bytes).cast()),
                Address::Shared(first) => Address::Shared(first + bytes as u32),
            };
            with(|machine| machine.watch(item, access, at));
        }
    }
}

/// Lets the emulator check an index that the caller's line has promised to be below `len`. On a GPU it is no code.
#[inline(always)]
#[track_caller]
pub fn expect_inside(index: usize, len: usize) {
    if is_emulating() && index >= len {
        let rule = std::format!(
            "stray address at {}: the index {index} is out of bounds for length {len}",
            Location::caller()
        );
        with(|machine| machine.break_rule(rule))
    }
}

/// Sometimes lets the block's other threads run, one of which this one may be waiting for.
pub fn give_way() {
    with(|machine| machine.pause(false));
}

pub(super) fn shared_word(address: u32, bytes: usize) -> *mut u8 {
    with(|machine| machine.shared(address, bytes, Access::Atomic))
}

pub(super) unsafe fn load_shared(from: u32, bytes: usize) -> Piece {
    // SAFETY: the machine checks the address.
    unsafe { read(with(|machine| machine.shared(from, bytes, Access::Read)), bytes) }
}

pub(super) unsafe fn store_shared(to: u32, bytes: usize, piece: Piece) {
    // SAFETY: the machine checks the address.
    unsafe { write(with(|machine| machine.shared(to, bytes, Access::Write)), bytes, piece) }
}

/// The CPU back end reads and writes through here too, so without the emulator this must cost nothing.
#[inline(always)]
pub(super) fn check_global(address: *const u8, bytes: usize) {
    if bytes > 0 && is_emulating() {
        with(|machine| machine.check_global(address, bytes));
    }
}

/// Starts to bring the line at `address` into the L2 cache.
pub unsafe fn prefetch(address: *const u8) {
    check_global(address, 1);
}

/// Whether this is the kernel's variant for `sm_90` and later. The driver's compiler sees a constant, and drops the
/// other arm of a branch on it.
pub fn is_sm_90() -> bool {
    with(|machine| machine.place().is_sm_90)
}

/// Whether this is the kernel's variant for a length that is on the device. Like [`is_sm_90`] it is a constant to the driver's
/// compiler, so the other variant keeps its lengths in the constant bank and pays nothing.
pub fn is_counted() -> bool {
    with(|machine| machine.place().is_counted)
}

/// Tells `devvec-build` that the loop around this runs only a few times, so that the kernel can still be
/// [brief](crate::archive::Record::brief).
pub fn mark_few_rounds() {}

/// Reads the length on the device, if [`is_counted`]. It is no instruction in the other variants, where a load would bring the
/// gate forward to this place.
pub unsafe fn load_count(address: *const usize) -> usize {
    // SAFETY: the caller vouches for the address.
    unsafe { super::load(address) }
}

/// Whether a thread of the deferred call of this number may start. If so, any fault that it raises will have that number.
///
/// On a GPU this is no code. `devvec-build` puts the same into the PTX, where each path first touches memory.
pub unsafe fn pass_gate(gate: Gate, call: u32) -> bool {
    // SAFETY: the caller gives `Gate::NONE` or the device's alarm, and all the threads of a launch write the same number.
    unsafe {
        if gate.0.is_null() || gate.is_shut() {
            return gate.0.is_null();
        }
        super::store((&raw const (*gate.0).call).cast_mut(), call);
    }
    true
}

/// Starts to bring a range into the L2 cache with one instruction, if [`is_sm_90`]. The address and the length are
/// multiples of 16.
pub unsafe fn prefetch_bulk(address: *const u8, bytes: u32) {
    assert!((address.addr() | bytes as usize).is_multiple_of(16), "misaligned bulk prefetch");
    check_global(address, bytes as usize);
}

/// Starts to copy 16 aligned bytes from global to shared memory without taking a register, if [`is_sm_90`].
pub unsafe fn copy_async(to: u32, from: *const u8) {
    // SAFETY: the machine checks both addresses.
    unsafe { store_shared(to, 16, load_global(from, 16)) }
}

/// Waits until this thread's asynchronous copies have arrived.
pub fn wait_for_copies() {}

/// Lets a test on the emulator see that a thread has taken the path of this name. On a GPU it is no code.
pub fn mark(path: &'static str) {
    if is_emulating() {
        with(|machine| machine.mark(path));
    }
}

/// Starts to bring a word's sector into the L2 cache for writing, by an atomic change that leaves it as it is.
pub unsafe fn claim(word: *mut u32) {
    check_global(word.cast(), 4);
}

/// Orders this thread's memory accesses for the whole device.
pub fn fence() {}

/// The low and the high half of a product. Left to itself, LLVM widens a chain of these to 64 bits, which costs the GPU an
/// addition for each.
#[inline(always)]
pub fn wide_product(left: u32, right: u32) -> (u32, u32) {
    left.carrying_mul(right, 0)
}

/// Some number: the word's bytes where they are set.
#[inline]
#[cfg_attr(miri, allow(unused_mut))]
pub fn freeze(mut word: Word) -> u32 {
    // SAFETY: the empty assembly may have written anything to the word, so the compiler must treat it as set.
    unsafe {
        // Miri runs no assembly. The CPU back end, unlike the emulator, passes only words that are set.
        #[cfg(not(miri))]
        core::arch::asm!("/* {} */", in(reg) word.as_mut_ptr(), options(nostack, preserves_flags));
        word.assume_init()
    }
}

/// Checks an atomic access on the emulator, and lets other threads run before it.
#[inline(always)]
pub(super) fn before_atomic(address: *const u8, bytes: usize) {
    if is_emulating() {
        with(|machine| machine.pause(false));
        check_global(address, bytes);
    }
}

/// Other blocks may run just before any atomic access.
unsafe fn atomic<T: Copy>(address: *const T, change: impl FnOnce(T) -> T) -> T {
    with(|machine| machine.pause(false));
    // SAFETY: the caller gives a valid address, and one GPU thread runs at a time.
    unsafe {
        let old = super::load(address);
        address.cast_mut().write(change(old));
        old
    }
}

/// The next of `tickets` numbers. Taking the last one sets the counter back to zero.
pub unsafe fn take_ticket(counter: *mut u32, tickets: u32) -> u32 {
    // SAFETY: passed on to the caller.
    unsafe { atomic(counter, |old| (old + 1) % tickets) }
}

/// Adds to global memory.
pub unsafe fn atomic_add(to: *mut u64, value: u64) {
    // SAFETY: passed on to the caller.
    unsafe { atomic(to, |old| old.wrapping_add(value)) };
}

/// Raises global memory to at least `value`.
pub unsafe fn atomic_max(to: *mut u64, value: u64) {
    // SAFETY: passed on to the caller.
    unsafe { atomic(to, |old| old.max(value)) };
}

fn shared_atomic(address: u32, change: impl FnOnce(u32) -> u32) -> u32 {
    let word = shared_word(address, 4).cast::<u32>();
    // SAFETY: the machine has checked the address.
    unsafe { word.replace(change(*word)) }
}

/// Adds to shared memory, and gives the old value.
pub unsafe fn shared_add(address: u32, value: u32) -> u32 {
    shared_atomic(address, |old| old.wrapping_add(value))
}

/// Sets shared memory, and gives the old value.
pub unsafe fn shared_swap(address: u32, value: u32) -> u32 {
    shared_atomic(address, |_| value)
}

/// Sets shared memory to `new` if it is `current`, and gives the old value.
pub unsafe fn shared_compare_and_swap(address: u32, current: u32, new: u32) -> u32 {
    shared_atomic(address, |old| if old == current { new } else { old })
}

/// Raises shared memory to at least `value`.
pub unsafe fn shared_max(address: u32, value: u32) {
    shared_atomic(address, |old| old.max(value));
}

/// Sets bits in shared memory.
pub unsafe fn shared_or(address: u32, bits: u32) {
    shared_atomic(address, |old| old | bits);
}

/// Tells `devvec-build` that this entry is a kernel, with its launch bounds and layout fingerprint.
pub fn announce<P: crate::program::Phase>() {}

/// Tells `devvec-build` that an operation needs shared memory for an `OfWarp` of each warp. That of a warp's own operation is
/// private, since the other warps may be in other ones.
#[inline]
pub fn announce_scratch<OfWarp, const IS_PRIVATE: bool>() {
    const {
        assert!(
            size_of::<OfWarp>() <= MOST_WARP_SCRATCH,
            "a collective operation takes at most 1024 bytes from each thread"
        )
    };
}

/// Tells `devvec-build` that the step that was made at this place is dropped, and so never runs.
#[inline]
pub fn announce_dropped(_at: &Location) {}

/// Ends the kernel, and on a GPU the context with it.
pub fn trap() -> ! {
    panic!("the pipeline's lengths differ between the host and the device")
}

/// Ends this thread, and makes the call return an error.
#[cold]
pub fn raise(cause: Cause, first: u64, second: u64, location: &Location) -> ! {
    let (file, line) = (location.file().into(), location.line());
    std::panic::resume_unwind(Box::new(Fault { cause, numbers: [first, second], file, line }))
}

/// The lesser of two words' low halves beside that of their high halves, and the same for the greater. It needs [`is_sm_90`].
#[inline]
pub fn ordered_halves(left: u32, right: u32) -> (u32, u32) {
    let each = |pick: fn(u32, u32) -> u32| pick(left & 0xffff, right & 0xffff) | pick(left >> 16, right >> 16) << 16;
    (each(u32::min), each(u32::max))
}

/// Faults for divergence unless the threads that came are those that should have. LLVM sees no branch in this.
#[inline]
pub fn expect_together(present: u32, expected: u32, location: &Location) {
    if present != expected {
        raise(Cause::Divergence, 0, 0, location);
    }
}
