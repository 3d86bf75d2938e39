//! A scan across the whole grid in one pass: each tile learns the combination of all the tiles before it.
//!
//! The grid has one block more than there are tiles. The block that draws ticket 0 is the *scanner*, and does nothing but
//! turn the tiles' totals into prefixes. Every other block posts its tile's total, and then polls one value.
//!
//! ```text
//! tile t:   load, fold --> totals[t]            prefixes[t - 1] --> write the results
//!                              |                       ^
//! scanner:                     +--> poll, scan, post --+
//! ```
//!
//! In a decoupled look-back (Merrill and Garland, "Single-pass Parallel Prefix Scan with Decoupled Look-back", 2016) every
//! tile adds up the totals before it by itself. With a thousand tiles in flight that takes several trips to the L2 cache,
//! during which the tile holds its registers and shared memory and moves no data. Here it takes two.
//!
//! - **Progress.** Tiles are handed out as blocks start, and a prefix is posted as soon as the totals that it covers have
//!   arrived. So a tile only waits for the scanner and for running tiles, and two resident blocks are enough. Where the
//!   host cannot count on two, it launches no scanner, and each tile posts its own prefix for the next.
//! - **Grouping.** The scanner takes the totals in *chunks* of a few for each thread. A prefix depends only on the
//!   totals before it, and not on how many have arrived, so float results are the same on every run.
//! - **Memory order.** A value is posted as 64-bit words that each hold 32 bits of it and the launch's epoch. Each word is
//!   written once and shows by itself that it is fresh, so values of any size need no fence, and nothing is cleared
//!   between launches.

use core::mem::MaybeUninit;

use super::{block, warp};
use crate::element::Element;
use crate::machine::{self, LANES, Registers, Shared, Word};
use crate::op::BinaryOp;

/// Between two polls of a tile.
const PAUSE_NANOSECONDS: u32 = 40;
/// The warps of the scanner that work, and the most tiles that each of their threads takes.
const WARPS: u32 = 4;
const MOST_EACH: usize = 4;
/// The scanner brings the words of later tiles into the cache, so that no poll has to wait for memory.
const WARMED_AHEAD: u32 = 2048;
/// A long chain of additions would cost a float sum its accuracy. So the scanner adds up so many chunks apart from the
/// earlier ones, and only then joins the two.
const CHAIN: u32 = 32;

/// The device memory that the blocks of one launch talk through.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scanner {
    /// [`Self::words`] words, none of which has this epoch yet.
    pub words: *mut u64,
    /// Zero before and after the launch.
    pub counter: *mut u32,
    /// Marks this launch's words.
    pub epoch: u32,
    /// The number of tiles. The grid has one block more, or just so many if there is to be no scanner.
    pub tiles: u32,
}

/// The two values that are posted for each tile.
#[derive(Clone, Copy)]
enum Posted {
    /// The tile's own items, combined.
    Total,
    /// Those of all the tiles up to and including it.
    Prefix,
}

const fn words_of<T>() -> usize {
    if size_of::<T>() == 0 { 1 } else { size_of::<T>().div_ceil(4) }
}

/// The consecutive tiles that a thread of the scanner takes. A round of polling, scanning and posting takes over a
/// microsecond beside busy blocks, and must cover more tiles than memory delivers in that time.
const fn each<T>() -> u32 {
    if words_of::<T>() <= 4 { MOST_EACH as u32 } else { 1 }
}

/// Each word of a value has a row of its own, with a place for every tile.
const fn row_len(tiles: usize) -> usize {
    tiles.next_multiple_of(MOST_EACH * LANES as usize)
}

/// In shared memory the ticket comes first, then a value for each warp, and then a flag for each warp.
const SLOTS: u32 = 16;

impl Scanner {
    /// For a plan whose kernel scans nothing.
    pub const UNUSED: Self = Self { words: core::ptr::null_mut(), counter: core::ptr::null_mut(), epoch: 0, tiles: 0 };

    /// The words that so many tiles need.
    pub const fn words<T>(tiles: usize) -> usize {
        2 * words_of::<T>() * row_len(tiles)
    }

    /// The shared memory that a block of at most so many threads needs for a scan of `T`s, from offset 0.
    pub const fn shared_bytes<T: Copy>(threads: u32) -> u32 {
        SLOTS + Shared::<Option<T>>::bytes(threads / LANES) + Shared::<bool>::bytes(threads / LANES)
    }

    #[inline(always)]
    fn is_in_grid(self) -> bool {
        machine::blocks() > self.tiles
    }

    /// Cuts the tiles down to those that `len` positions fill, and says whether this block is one that those need. With no
    /// positions, one thread sets `count` to zero unless that is null.
    ///
    /// A grid that had no scanner may gain one by this, so the GPU must have room for two blocks.
    ///
    /// # Safety
    /// There were tiles for at least so many positions, and `count` is null or can be written.
    #[inline(always)]
    pub unsafe fn fit(&mut self, len: usize, tile_len: u32, count: *mut usize) -> bool {
        self.tiles = len.div_ceil(tile_len.max(1) as usize) as u32;
        if (len == 0) & !count.is_null() & (machine::grid_thread() == 0) {
            // SAFETY: the caller vouches for the address.
            unsafe { machine::store(count, 0) };
        }
        (len > 0) & (machine::block() <= self.tiles)
    }

    /// This block's tile. If the block is the scanner, this does all its work and gives `None`.
    ///
    /// # Safety
    /// Every thread calls this once. A block that gets a tile goes on to one of the scans below, with the same operator.
    #[inline(always)]
    pub unsafe fn next_tile<T: Element>(self, op: &impl BinaryOp<T>) -> Option<u32> {
        // SAFETY: the counter starts at zero, the ticket's slot is used for nothing else, and the whole block has one
        // ticket.
        unsafe {
            let blocks = if machine::is_counted() { machine::blocks().min(self.tiles + 1) } else { machine::blocks() };
            let ticket = block::broadcast(Shared::at(0), || machine::take_ticket(self.counter, blocks));
            let tile = ticket.checked_sub(self.is_in_grid().into());
            if tile.is_none() {
                self.serve(op);
            }
            tile
        }
    }

    /// Scans the threads' values across the grid, and gives each thread all that comes before its own.
    ///
    /// # Safety
    /// Every thread calls this once, with the tile from [`Self::next_tile`]. Those with a value come first, and thread 0 is one.
    #[inline(always)]
    pub unsafe fn scan<T: Element>(self, tile: u32, value: Option<T>, op: &impl BinaryOp<T>) -> Option<T> {
        let warp::Scanned { before, total } = warp::scan(value, op);
        // SAFETY: the warps that have a total come first, as their threads do.
        op.join(unsafe { self.scan_warps(tile, total, op) }, before)
    }

    /// Scans the values that the last lane of each warp has, and gives each warp all that comes before it.
    ///
    /// # Safety
    /// Every thread calls this once, with the tile from [`Self::next_tile`]. Those with a value come first, and warp 0 is one.
    #[inline(always)]
    pub unsafe fn scan_warps<T: Element>(self, tile: u32, value: Option<T>, op: &impl BinaryOp<T>) -> Option<T> {
        // SAFETY: the two methods have the same conditions.
        unsafe { self.scan_warps_while(tile, value, op, || ()).0 }
    }

    /// [`Self::scan_warps`], in which each warp does some work of its own between posting the total and waiting.
    ///
    /// # Safety
    /// As for [`Self::scan_warps`].
    #[inline(always)]
    pub unsafe fn scan_warps_while<T: Element, R>(
        self,
        tile: u32,
        value: Option<T>,
        op: &impl BinaryOp<T>,
        work: impl FnOnce() -> R,
    ) -> (Option<T>, R) {
        let (slots, lane) = (Shared::<Option<T>>::at(SLOTS), machine::lane());
        // SAFETY: barriers separate each warp's use of its slot from warp 0's use of all. The tile has a total, because
        // warp 0 has a value, and each of its two values has one writer.
        unsafe {
            if lane == LANES - 1 {
                slots.write(machine::warp(), value);
            }
            machine::barrier();
            let mut in_tile = warp::Scanned { before: None, total: None };
            if machine::warp() == 0 {
                in_tile = warp::scan(if lane < machine::warps() { slots.read(lane) } else { None }, op);
                if lane == 0 {
                    self.post(Posted::Total, tile, in_tile.total.unwrap_unchecked());
                }
            }
            let result = work();
            // The warp's number is read anew, or LLVM would copy the work into both arms of the branch above.
            if machine::freeze(Word::new(machine::warp())) == 0 {
                let before_tile = tile.checked_sub(1).map(|previous| self.wait_for(previous));
                if lane == 0 && !self.is_in_grid() {
                    machine::mark("no scanner");
                    self.post(Posted::Prefix, tile, op.after(before_tile, in_tile.total.unwrap_unchecked()));
                }
                if lane < machine::warps() {
                    slots.write(lane, op.join(before_tile, in_tile.before));
                }
            }
            machine::barrier();
            (slots.read(machine::warp()), result)
        }
    }

    #[inline(always)]
    unsafe fn wait_for<T: Copy>(self, tile: u32) -> T {
        loop {
            // SAFETY: the caller gives a tile of this launch, and the value is used once it has arrived.
            unsafe {
                match self.peek::<T>(Posted::Prefix, tile) {
                    (true, prefix) => return prefix.assume_init(),
                    _ => machine::pause(PAUSE_NANOSECONDS),
                }
            }
        }
    }

    /// The scanner's whole work. Nobody waits for the last tile's prefix, so that tile is left out.
    #[inline(always)]
    unsafe fn serve<T: Element>(self, op: &impl BinaryOp<T>) {
        let (each, end) = (each::<T>(), self.tiles - 1);
        let chunk_len = each * machine::threads().min(WARPS * LANES);
        // The chunks that are done are `earlier` followed by `recent`.
        let (mut chunk, mut earlier, mut recent, mut posted) = (0, None, None, 0);
        // SAFETY: every tile is cut to the last one, and only totals that have arrived are looked at. The whole block goes
        // round the loop together, and a thread posts each of its prefixes once.
        unsafe {
            while chunk * chunk_len < end {
                let first = chunk * chunk_len + machine::thread() * each;
                let wanted = if machine::warp() < WARPS { end.saturating_sub(first).min(each) } else { 0 };
                let (arrived, scanned) = self.poll(first, wanted, op);
                let own = ((arrived == wanted) & (wanted > 0)).then(|| scanned[each as usize - 1].assume_init());
                let Chunk { is_ready, before, whole } = scan_chunk(own, arrived == wanted, op);

                if is_ready & (posted < arrived) {
                    let before = op.join(earlier, op.join(recent, before));
                    for slot in 0..each {
                        if (posted <= slot) & (slot < arrived) {
                            self.post(
                                Posted::Prefix,
                                first + slot,
                                op.after(before, scanned[slot as usize].assume_init()),
                            );
                        }
                    }
                    posted = arrived;
                    machine::mark(if whole.is_some() { "whole chunk" } else { "part of a chunk" });
                }
                machine::barrier();
                let Some(whole) = whole else {
                    machine::pause(0);
                    continue;
                };
                self.warm::<T>(end.min(first + WARMED_AHEAD));
                (chunk, recent, posted) = (chunk + 1, Some(op.after(recent, whole)), 0);
                if const { T::LAYOUT.has_floats } && chunk.is_multiple_of(CHAIN) {
                    machine::mark("chain ends");
                    earlier = op.join(earlier, recent.take());
                }
            }
        }
    }

    /// Looks once at the totals of so many tiles from `first` on. Gives the number that have arrived without a gap, and
    /// their inclusive scan, whose last value fills the remaining places.
    #[inline(always)]
    unsafe fn poll<T: Copy>(
        self,
        first: u32,
        wanted: u32,
        op: &impl BinaryOp<T>,
    ) -> (u32, [MaybeUninit<T>; MOST_EACH]) {
        let (mut totals, mut is_there, mut arrived) = ([MaybeUninit::uninit(); MOST_EACH], [false; MOST_EACH], 0);
        // SAFETY: the places are cut to those of the last tile's thread, and only totals that have arrived are looked at.
        unsafe {
            let first = first.min(self.tiles - 1) / each::<T>() * each::<T>();
            for slot in 0..each::<T>() as usize {
                (is_there[slot], totals[slot]) = self.peek(Posted::Total, first + slot as u32);
            }
            for slot in 0..each::<T>() as usize {
                if is_there[slot] & (arrived == slot as u32) & (arrived < wanted) {
                    if slot > 0 {
                        totals[slot].write(op.apply(totals[slot - 1].assume_init(), totals[slot].assume_init()));
                    }
                    arrived += 1;
                } else if slot > 0 {
                    totals[slot] = totals[slot - 1];
                }
            }
        }
        (arrived, totals)
    }

    /// The address of one word of a tile's value. The tiles of a warp of the scanner are transposed, so that its accesses
    /// coalesce.
    #[inline(always)]
    fn word<T>(self, posted: Posted, tile: u32, word: usize) -> *mut u64 {
        let row = posted as usize * words_of::<T>() + word;
        let (each, group) = (each::<T>(), each::<T>() * LANES);
        let place = tile / group * group + tile % each * LANES + tile % group / each;
        self.words.wrapping_add(row * row_len(self.tiles as usize) + place as usize)
    }

    #[inline(always)]
    unsafe fn warm<T>(self, tile: u32) {
        // Neighbouring threads share a sector, so each of them asks for another of their tiles.
        let tile = tile / each::<T>() * each::<T>() + machine::thread() % each::<T>();
        for row in 0..machine::rolled(2 * words_of::<T>() as u32) {
            // SAFETY: the caller gives a tile of this launch, and the rows of the prefixes follow those of the totals.
            unsafe { machine::prefetch(self.word::<T>(Posted::Total, tile, row as usize).cast()) };
        }
    }

    #[inline(always)]
    unsafe fn post<T: Copy>(self, posted: Posted, tile: u32, value: T) {
        let mut registers = Registers::new();
        // SAFETY: the caller gives a tile of this launch, and one item always fits the registers.
        unsafe {
            registers.set(0, value);
            for word in 0..words_of::<T>() {
                let tagged = u64::from(self.epoch) << 32 | u64::from(machine::freeze(*registers.words().add(word)));
                machine::store_relaxed(self.word::<T>(posted, tile, word), tagged);
            }
        }
    }

    /// Whether all the words of a tile's value have arrived, and the value if so.
    #[inline(always)]
    unsafe fn peek<T: Copy>(self, posted: Posted, tile: u32) -> (bool, MaybeUninit<T>) {
        let (mut registers, mut is_whole) = (Registers::new(), true);
        // SAFETY: as in `post`. Words of this epoch all come from the one value that is posted there.
        unsafe {
            for word in 0..words_of::<T>() {
                let tagged = machine::load_relaxed(self.word::<T>(posted, tile, word));
                *registers.words().add(word) = Word::new(tagged as u32);
                is_whole &= (tagged >> 32) as u32 == self.epoch;
            }
            (is_whole, registers.get(0))
        }
    }
}

/// What a thread of the scanner learns of its chunk.
struct Chunk<T> {
    /// Whether the threads before it have all their totals.
    is_ready: bool,
    /// If so, those totals combined.
    before: Option<T>,
    /// The totals of the whole chunk, if none is missing.
    whole: Option<T>,
}

/// Scans the threads' totals. A thread has one if it `is_complete`, unless its tiles are past the end.
///
/// # Safety
/// Every thread of the block calls this, with a barrier before the next call. The block has the shared memory of
/// [`Scanner::shared_bytes`].
#[inline(always)]
unsafe fn scan_chunk<T: Copy>(own: Option<T>, is_complete: bool, op: &impl BinaryOp<T>) -> Chunk<T> {
    let (warps, slots) = (machine::warps().min(WARPS), Shared::<Option<T>>::at(SLOTS));
    let flags = Shared::<bool>::at(SLOTS + Shared::<Option<T>>::bytes(machine::warps()));
    let (missing, in_warp) = (machine::ballot(!is_complete), warp::scan(own, op));
    let (mut is_ready, mut before, mut is_whole, mut whole) = (false, None, true, None);
    // SAFETY: each warp writes its own slot and flag, and the barrier stands before the reads.
    unsafe {
        if machine::lane() == 0 {
            slots.write(machine::warp(), in_warp.total);
            flags.write(machine::warp(), missing == 0);
        }
        machine::barrier();
        // For small values the loop is unrolled, so that all its reads are in flight together.
        for warp in 0..if each::<T>() > 1 { WARPS } else { machine::rolled(warps) } {
            let (flag, total) = (flags.read(warp.min(warps - 1)), slots.read(warp.min(warps - 1)));
            if warp == machine::warp() {
                (is_ready, before) = (is_whole & (missing & warp::lanes_before() == 0), whole);
            }
            is_whole &= flag;
            if is_whole & (warp < warps) {
                whole = op.join(whole, total);
            }
        }
    }
    let before = if is_ready { op.join(before, in_warp.before) } else { None };
    Chunk { is_ready, before, whole: whole.filter(|_| is_whole) }
}
