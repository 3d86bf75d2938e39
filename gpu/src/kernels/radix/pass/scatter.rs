//! The second half of a pass: from a tile that is ordered in shared memory to the output.

use super::layout::GROUP;
use super::{Run, THREADS, Tile};
use crate::kernels::radix::bytes::{self, Byte, Fetched, with_unit};
use crate::kernels::radix::digits::{DIGITS, digit};
use crate::machine::{self, Registers, Shared, Word};
use crate::number::Integer;

/// The bytes that the L2 cache reads from memory or writes to it at once.
const SECTOR_BYTES: usize = 32;

impl<K: Integer, const HAS_VALUES: bool> Tile<'_, K, HAS_VALUES> {
    /// The size of the values in the output. An argsort carries narrow positions, which its last pass widens.
    #[inline(always)]
    fn output_value_bytes(&self) -> u32 {
        if self.sort.is_argsort() && self.step.is_last() { size_of::<u64>() as u32 } else { self.plan.width.bytes() }
    }

    /// Looks back for where the run of this thread's digit goes, and notes the digit's shift.
    #[inline(always)]
    pub(super) unsafe fn locate(&self, run: Run) {
        // SAFETY: the plan has a start for each digit of this portion and the next, and the run is this block's to write.
        unsafe {
            let starts = self.plan.starts.add((self.step.byte * DIGITS + self.thread) as usize);
            let start = machine::load(starts) as usize + self.status().scan(run.len) as usize;
            let end = start + run.len as usize;
            self.memory().shifts().write(self.thread, start.wrapping_sub(run.start as usize));
            if self.number == self.plan.tiles - 1 {
                // The next portion's keys of this digit go behind this one's.
                machine::store(starts.add(size_of::<K>() * DIGITS as usize), end as u64);
            } else if HAS_VALUES && run.len > 0 {
                if size_of::<K>() >= 4 {
                    claim_sector(self.output().keys.add(end).cast());
                }
                if self.plan.width.unit >= 4 {
                    claim_sector(self.output().values.add(end * self.output_value_bytes() as usize));
                }
            }
        }
    }

    /// Writes this thread's share of the staged keys, and says whether they show the ranking to have been stable.
    ///
    /// With values, each key must come after its neighbour by digit and then by origin. Keys alone need only be in order of
    /// the digits so far, with all the padding behind them, since keys that are equal in those may change places.
    #[inline(always)]
    pub(super) unsafe fn scatter_keys(&self) -> bool {
        let (memory, sorted_bits, mut is_stable) = (self.memory(), K::truncate(self.step.sorted_bits()), true);
        // SAFETY: all the places are inside the tile. Whatever the order within a digit's run, the shift takes its places
        // below the length to the range of the output that was counted for it.
        unsafe {
            for group in 0..machine::rolled(self.plan.shape.groups()) {
                // All that is indexed by place starts at the group, so that a row's offset is a constant in the instruction.
                let first = group * GROUP * THREADS + self.thread;
                let (keys, origins) = (memory.keys().skip(first), memory.origins().skip(first));
                let (to, left) = (self.output().keys.wrapping_add(first as usize), self.len as i32 - first as i32);
                let mut digits = [0; GROUP as usize];
                for (row, own_digit) in digits.iter_mut().enumerate() {
                    let (offset, previous) = (row as u32 * THREADS, (row as u32 * THREADS).wrapping_sub(1));
                    let (key, before) = (keys.read(offset), keys.read(previous));
                    *own_digit = digit(key, self.step.byte);
                    let to = to.wrapping_add(memory.shifts().read(*own_digit)).wrapping_add(offset as usize);
                    machine::store_if((offset as i32) < left, to, self.sort.order.bits_of(key));
                    is_stable &= match HAS_VALUES {
                        true => {
                            (digit(before, self.step.byte) != *own_digit)
                                | (origins.read(previous) <= origins.read(offset))
                        }
                        false => before & sorted_bits <= key & sorted_bits,
                    };
                }
                if HAS_VALUES {
                    // Where LLVM knows that these are bytes already, the kernel for 1-byte keys spills on `sm_86`.
                    for (row, &digit) in digits.iter().enumerate() {
                        memory
                            .digits()
                            .skip(first)
                            .write(row as u32 * THREADS, machine::freeze(Word::new(digit)) as u8);
                    }
                }
            }
            let mut padding = self.len + self.thread;
            while !HAS_VALUES && padding < self.plan.shape.slots() {
                is_stable &= memory.keys().read(padding) == K::max_value();
                padding += THREADS;
            }
        }
        is_stable
    }

    /// Where the tile's values start in the input, and their bytes.
    #[inline(always)]
    pub(super) fn values(&self) -> (*const Byte, u32) {
        let size = if HAS_VALUES && !self.makes_positions() { self.plan.width.bytes() } else { 0 };
        (self.input().values.wrapping_add(self.first * size as usize), self.len * size)
    }

    /// Starts to load this thread's first values.
    #[inline(always)]
    pub(super) unsafe fn fetch_values(&self) -> Fetched<THREADS> {
        let (values, bytes) = self.values();
        // SAFETY: the input has the tile's values.
        unsafe { Fetched::first_of(values, bytes, self.thread) }
    }

    /// Stages the values where the keys were, in the order of the input, and writes each to its key's position.
    #[inline(always)]
    pub(super) unsafe fn scatter_values(&self, fetched: &Fetched<THREADS>) {
        let (memory, width) = (self.memory(), self.plan.width);
        // SAFETY: the keys are written and no longer needed, their room holds the tile's values, and each thread scales its
        // own digit's shift. The barrier comes before any of that is read.
        unsafe {
            let staged = bytes::stage(self.values(), fetched, memory.keys().cast(), self.thread);
            let shift = memory.shifts().read(self.thread);
            memory.shifts().write(self.thread, shift.wrapping_mul(self.output_value_bytes() as usize));
            machine::barrier();
            if self.makes_positions() || self.output_value_bytes() != width.bytes() {
                self.scatter_positions(staged.cast());
            } else {
                with_unit!(width, U => self.scatter_units::<U>(staged.cast()));
            }
        }
    }

    /// The origin of the item at a place below the length, and the address that its value would have at place zero.
    #[inline(always)]
    unsafe fn route(&self, place: u32) -> (u32, *mut Byte) {
        let memory = self.memory();
        // SAFETY: the keys' phases have written the place's origin and digit, and the shifts are now in bytes.
        unsafe {
            let shift = memory.shifts().read(memory.digits().read(place).into());
            (memory.origins().read(place).into(), self.output().values.wrapping_add(shift))
        }
    }

    /// Writes the staged values. Neighbouring threads take neighbouring units, so that values of any size coalesce.
    #[inline(always)]
    unsafe fn scatter_units<U: Copy>(&self, staged: Shared<U>) {
        let (width, mut first) = (self.plan.width, self.thread);
        let count = self.len * width.units;
        while first < count {
            let (mut units, mut targets) = (Registers::new(), [core::ptr::null_mut::<U>(); GROUP as usize]);
            // SAFETY: the index is clamped to the tile's units, and only those that were not clamped are written.
            unsafe {
                for (row, target) in targets.iter_mut().enumerate() {
                    let index = (first + row as u32 * THREADS).min(count - 1);
                    let place = width.value_of(index);
                    let (origin, base) = self.route(place);
                    units.set(
                        row,
                        staged.read(index.wrapping_add(origin.wrapping_sub(place).wrapping_mul(width.units))),
                    );
                    *target = base.cast::<U>().wrapping_add(index as usize);
                }
                for (row, &target) in targets.iter().enumerate() {
                    machine::store_if(first + row as u32 * THREADS < count, target, units.get(row));
                }
            }
            first += GROUP * THREADS;
        }
    }

    /// Writes the positions of an argsort, in the pass that makes them or in the one that widens the staged ones.
    #[inline(always)]
    unsafe fn scatter_positions(&self, staged: Shared<u32>) {
        let (is_wide, mut first) = (self.output_value_bytes() == size_of::<u64>() as u32, self.thread);
        while first < self.len {
            for row in 0..GROUP {
                let (place, is_real) = ((first + row * THREADS).min(self.len - 1), first + row * THREADS < self.len);
                // SAFETY: the place is clamped to the tile, and only one that was not clamped is written.
                unsafe {
                    let (origin, base) = self.route(place);
                    let position = match self.makes_positions() {
                        true => self.first as u64 + u64::from(origin),
                        false => staged.read(origin).into(),
                    };
                    machine::store_if(is_real & is_wide, base.cast::<u64>().wrapping_add(place as usize), position);
                    machine::store_if(
                        is_real & !is_wide,
                        base.cast::<u32>().wrapping_add(place as usize),
                        position as u32,
                    );
                }
            }
            first += GROUP * THREADS;
        }
    }
}

/// Starts to fetch the sector that a run shares with the next tile's run of the same digit. A store to part of a sector that
/// the cache lacks holds up those behind it, which the short runs of pairs feel most.
///
/// # Safety
/// `end` is the aligned end of a run that is this block's to write, and whose items are whole words.
#[inline(always)]
unsafe fn claim_sector(end: *mut Byte) {
    if !end.addr().is_multiple_of(SECTOR_BYTES) {
        // SAFETY: the run has this word, and the claim leaves it as it is.
        unsafe { machine::claim(end.cast::<u32>().sub(1)) };
    }
}
