//! The launches of a radix sort, and its CPU form.

use std::hash::{BuildHasher, RandomState};
use std::slice;

use devvec_gpu::kernels::radix::pass::{self, PORTION, Shape, WINDOW};
use devvec_gpu::kernels::radix::{
    Byte, DIGITS, Plan, Schedule, Sort, Width, count, fill, finish, is_long, sample, small,
};
use devvec_gpu::kernels::radix::{COUNT, FINISH, PASS, SMALL};
use devvec_gpu::machine::LANES;

use super::zeroed;
use crate::algorithms::ordering::{sort_keyed, sort_numbers};
use crate::algorithms::radix::tuning;
use crate::algorithms::ranked::Ranked;
use crate::backend::GridSize;
use crate::buffer::Buffer;
use crate::call::{Execute, Gpu};
use crate::error::Outcome;
use crate::{Device, DeviceKind, Integer, Result};

/// The bytes of a tile's statuses.
const STATUS_BYTES: usize = DIGITS as usize * size_of::<u32>();

impl<K: Integer, const HAS_VALUES: bool> Execute for Sort<'_, K, HAS_VALUES> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let len = self.keys.len();
        // SAFETY: a plan is numbers and addresses.
        let mut plan: Plan<K> = unsafe { std::mem::zeroed() };
        plan.width = Width::of(self.value_bytes, self.values.as_ptr());
        plan.lane_mask = if gpu.is_forced("radix repair") { LANES - 1 } else { 0 };
        if len == 0 || len == 1 && !self.is_apart() {
            Ok(())
        } else if len <= small::max_len::<K>() as usize {
            let grid = GridSize { blocks: 1, threads: small::THREADS, shared: small::shared_bytes::<K>() };
            // SAFETY: the items fit one block, which needs no more of a plan.
            unsafe { gpu.launch(SMALL, grid, plan) }
        } else {
            // SAFETY: the program has passed its check.
            unsafe { launch_passes(self, gpu, plan) }
        }
    }

    unsafe fn on_cpu(&self, device: &Device) -> Outcome<()> {
        let (len, order) = (self.keys.len(), self.order);
        if !HAS_VALUES {
            // SAFETY: the slice is the host's, and this program's alone.
            sort_numbers(device, unsafe { slice::from_raw_parts_mut(self.keys.as_ptr(), len) }, order);
            return Ok(());
        }
        let value_size = if self.is_argsort() { 0 } else { self.value_bytes };
        // SAFETY: the program has passed its check, so each of its arrays has so many items, and is the host's. The input is
        // no longer borrowed once it has been ranked.
        unsafe {
            let mut ranked = Ranked::new(device, slice::from_raw_parts(self.input(), len), order, value_size)?;
            // The positions make the sort stable.
            sort_keyed(device, ranked.pairs());
            ranked.write_numbers(self.keys.as_ptr());
            if self.is_argsort() {
                ranked.write_positions(self.values.as_ptr().cast());
            } else {
                self.input_values().copy_to(self.values.as_ptr(), if self.is_apart() { self.values.len() } else { 0 });
                ranked.move_values(self.values.as_ptr().cast());
            }
        }
        Ok(())
    }
}

/// Sorts an input that is too long for one block.
///
/// # Safety
/// The program has passed its check, and the plan has the width of the caller's values.
unsafe fn launch_passes<K: Integer, const HAS_VALUES: bool>(
    sort: &Sort<K, HAS_VALUES>,
    gpu: &mut Gpu,
    mut plan: Plan<K>,
) -> Outcome<()> {
    let (len, full_width, is_fill) = (sort.keys.len(), plan.width, Sort::<K, HAS_VALUES>::IS_FILL);
    if sort.is_argsort() && u32::try_from(len).is_ok() && !gpu.is_forced("radix wide positions") {
        plan.width = Width::of(size_of::<u32>(), sort.values.as_ptr());
    }
    let tuning = tuning::pass(gpu.architecture());
    let rows = len.div_ceil(gpu.multiprocessors() * pass::THREADS as usize).next_multiple_of(tuning::FEWEST_ROWS);
    let rows = rows.min(u32::MAX as usize) as u32;
    let (shape, shared) = Shape::largest::<K, HAS_VALUES>(rows, plan.width.bytes(), gpu.shared_for(tuning.blocks));
    let tiles = if is_fill { 0 } else { len.div_ceil(shape.len() as usize) };
    let portion = if gpu.is_forced("radix short portions") { 3 } else { PORTION / shape.len() as usize };

    // The starts of each portion and of one more, the schedule, the margin for a look-back's window, and the statuses.
    let starts = size_of::<K>() * DIGITS as usize;
    let schedule = (tiles.div_ceil(portion) + 1) * starts * size_of::<u64>();
    let statuses = schedule + size_of::<Schedule>().next_multiple_of(STATUS_BYTES) + WINDOW * STATUS_BYTES;
    let spare_value_bytes = if is_long::<K>() { full_width } else { plan.width }.bytes() as usize;
    let _spare = if is_fill { None } else { place_spares(sort, gpu.device(), spare_value_bytes, &mut plan)? };
    let (control, _control) = zeroed(gpu, statuses + tiles * STATUS_BYTES)?;
    (plan.starts, plan.schedule) = (control.cast(), control.wrapping_add(schedule).cast());
    (plan.shape, plan.counter) = (shape, gpu.counter());
    plan.ahead = (gpu.multiprocessors() * tuning.ahead_bytes / size_of::<K>()) as u32;

    let multiprocessors = gpu.multiprocessors();
    let wave =
        |work: usize, share: u32, resident: u32| work.div_ceil(share as usize).min(multiprocessors * resident as usize);
    let blocks = wave(len, 16 * count::THREADS, count::BLOCKS);
    if is_long::<K>() {
        plan.sample = plan_sample(gpu, len, blocks);
    }
    // SAFETY: the scratch has the sizes and the zeros that the plan asks for, and the launches are in order.
    unsafe {
        gpu.launch(COUNT, GridSize { blocks, threads: count::THREADS, shared: count::SHARED_BYTES }, plan)?;
        if is_fill {
            let blocks = wave(len, fill::ROW_BYTES as u32 * DIGITS / LANES, pass::BLOCKS);
            return gpu.launch(PASS, GridSize { blocks, threads: DIGITS, shared: fill::SHARED_BYTES }, plan);
        }
        // An odd number of passes takes one more launch to move the items home.
        let steps = if sort.is_apart() { size_of::<K>() } else { size_of::<K>().next_multiple_of(2) };
        for step in 0..steps as u32 {
            for (number, first) in (0..tiles).step_by(portion).enumerate() {
                (plan.step, plan.first) = (step, first * shape.len() as usize);
                plan.tiles = portion.min(tiles - first) as u32;
                plan.starts = control.cast::<u64>().wrapping_add(number * starts);
                plan.statuses = control.wrapping_add(statuses + first * STATUS_BYTES).cast();
                let blocks = wave(plan.tiles as usize, 1, tuning.blocks);
                gpu.launch(PASS, GridSize { blocks, threads: pass::THREADS, shared }, plan)?;
            }
        }
        if is_long::<K>() {
            let blocks = wave(len, finish::TILE, finish::blocks(HAS_VALUES));
            plan.width = full_width;
            gpu.launch(FINISH, GridSize { blocks, threads: finish::THREADS, shared: finish::SHARED_BYTES }, plan)?;
        }
    }
    Ok(())
}

/// Points the plan at room for a copy of the items: in the sort's scratch if that is enough, or else in a new buffer.
fn place_spares<K: Integer, const HAS_VALUES: bool>(
    sort: &Sort<K, HAS_VALUES>,
    device: &Device,
    value_bytes: usize,
    plan: &mut Plan<K>,
) -> Result<Option<Buffer>> {
    // Each copy stands in its cache line as the caller's array does.
    const LINE: usize = 128;
    let aligned_as = |after: *mut Byte, model: usize| after.wrapping_add(model.wrapping_sub(after.addr()) % LINE);
    let (len, key_bytes) = (sort.keys.len(), sort.keys.len() * size_of::<K>());
    let bytes = key_bytes + len * value_bytes + 2 * LINE;
    let buffer = (sort.scratch.len() < bytes).then(|| Buffer::new::<Byte>(device, bytes)).transpose()?;
    let keys = aligned_as(buffer.as_ref().map_or(sort.scratch.as_ptr(), Buffer::start), sort.keys.as_ptr().addr());
    (plan.spare_keys, plan.spare_values) =
        (keys.cast(), aligned_as(keys.wrapping_add(key_bytes), sort.values.as_ptr().addr()));
    Ok(buffer)
}

/// A block that draws `s` of `n` distinct keys has `s² / 2n` collisions on average, and so many times more as runs are long.
fn plan_sample(gpu: &Gpu, len: usize, blocks: usize) -> sample::Plan {
    let expected = |draws: u32| blocks as f64 * f64::from(draws * count::THREADS).powi(2) / (2.0 * len as f64);
    let draws =
        (1..sample::MOST_DRAWS).find(|&draws| expected(draws) >= tuning::COLLISIONS).unwrap_or(sample::MOST_DRAWS);
    let rounds = (tuning::COLLISIONS / expected(draws)).round().max(1.0);
    let limit =
        if gpu.is_forced("radix long runs") { u32::MAX } else { (tuning::MEAN_RUN * rounds * expected(draws)) as u32 };
    // With positions that cannot be foreseen, no input can be made to hide a long run. The emulator's runs must repeat.
    let seed = if gpu.device().kind() == DeviceKind::Emulator { 0 } else { RandomState::new().hash_one(()) as u32 };
    sample::Plan { seed, draws, rounds: rounds as u32, limit }
}
