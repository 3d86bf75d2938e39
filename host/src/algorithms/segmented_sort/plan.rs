//! The host half of `kernels::segmented_sort`.

use std::ptr::null_mut;
use std::slice;

use devvec_gpu::kernel::Integer;
use devvec_gpu::kernels::segmented_sort::{
    COUNT, Class, DIGITS, NETWORK, PASS, Part, Plan, SURVEY, SegmentedSort, TILE, tuning,
};
use devvec_gpu::machine::{LANES, piece_bytes};
use devvec_gpu::program::Program;

use crate::Device;
use crate::algorithms::ordering::{sort_keyed, sort_numbers};
use crate::algorithms::ranked::Ranked;
use crate::algorithms::segmented::cpu::{check, each_segment};
use crate::backend::GridSize;
use crate::backend::cpu::Address;
use crate::buffer::Buffer;
use crate::call::{Execute, Gpu};
use crate::error::Outcome;

/// The plan's sizes, without any of its memory.
fn shape<K: Integer, const HAS_VALUES: bool>(sort: &SegmentedSort<K, HAS_VALUES>, gpu: &Gpu) -> Plan {
    let (len, segments) = (sort.keys.len(), sort.segments.len());
    let unit = piece_bytes(sort.value_size as usize | sort.values.as_ptr().addr()) as u32;

    let blocks = tuning::radix_blocks(gpu.architecture());
    let room = gpu.shared_for(blocks);
    let most_rows = if gpu.is_forced("segmented sort small tiles") { 4 } else { tuning::rows(size_of::<K>()) };
    let mut tiles = (1..=most_rows).rev().map(|rows| rows * DIGITS);
    let tile = tiles.find(|&tile| SegmentedSort::<K, HAS_VALUES>::pass_bytes(tile, unit) <= room);
    let tile = tile.unwrap_or(0).max(tuning::SHORT) as usize;
    let share = len / (tuning::UNSPLIT_WAVES * blocks as usize * gpu.multiprocessors());
    let longest_unsplit = share.clamp(tuning::UNSPLIT_TILES * tile, 1 << 24);

    // A batch should at least fill the network once.
    let one_round = tuning::SHORT as usize / (len / segments.max(1)).next_power_of_two();
    let batch = (segments / (tuning::BATCHES_PER_MULTIPROCESSOR * gpu.multiprocessors())).next_power_of_two();
    Plan {
        lists: [null_mut(); 3],
        list_lens: null_mut(),
        counts: null_mut(),
        spare_keys: null_mut(),
        spare_values: null_mut(),
        found: gpu.best(),
        counter: gpu.counter(),
        classes: gpu.mailbox(),
        longest_unsplit,
        shortest_part: (longest_unsplit / tuning::PARTS_PER_UNSPLIT).next_multiple_of(tile),
        tile: tile as u32,
        batch: batch.max(one_round).min(tuning::BATCH as usize) as u32,
        unit,
        pass: 0,
        is_listing: false,
        is_split: false,
        forces_repair: gpu.is_forced("segmented sort repair"),
    }
}

impl<K: Integer, const HAS_VALUES: bool> Execute for SegmentedSort<'_, K, HAS_VALUES> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let (device, len, segments) = (gpu.device(), self.keys.len(), self.segments.len());
        let (mut plan, threads) = (shape(self, gpu), tuning::SURVEY.threads);
        let blocks = (segments + 1).div_ceil(threads as usize).min(tuning::SURVEY_BLOCKS * gpu.multiprocessors());
        let survey = GridSize { blocks, threads, shared: 16 };
        let up_to = |longest: usize| 2 * Class::of(longest, plan).bit() - 1;
        let classes = match self.segments.longest() {
            Some(longest) => up_to(longest),
            // SAFETY: any grid covers the offsets, and the check writes the classes.
            None => unsafe {
                gpu.launch(SURVEY, survey, plan)?;
                // A deferred call does not wait for them, and so plans for a segment of any length.
                if gpu.is_deferred() { up_to(len) } else { gpu.receive::<u64>()? as u32 }
            },
        };

        // The most parts that each list could have. Everything is allocated before any key moves.
        let has = |class: Class| classes & class.bit() != 0;
        if has(Class::Split) && u32::try_from(len).is_err() {
            plan.batch = 1;
        }
        let most = |class, longer_than: usize| if has(class) { segments.min(len / (longer_than + 1)) } else { 0 };
        let medium = most(Class::Medium, tuning::SHORT as usize);
        let long = most(Class::Long, plan.tile as usize);
        let split =
            most(Class::Split, plan.longest_unsplit) + if has(Class::Split) { len / plan.shortest_part } else { 0 };
        let parts = medium + long + split;
        Gpu::check_blocks(parts)?;
        let lists = Buffer::new::<Part>(device, parts)?;
        let list_lens = Buffer::zeroed::<[u64; 3]>(device, usize::from(parts > 0))?;
        let counts = Buffer::new::<[u32; DIGITS as usize]>(device, split)?;
        let spare_keys = Buffer::new::<K>(device, if long + split > 0 { len } else { 0 })?;
        let spare_values = Buffer::new::<u8>(device, if long + split > 0 { self.values.len() } else { 0 })?;
        plan.lists = [0, medium, medium + long].map(|start| lists.start::<Part>().wrapping_add(start));
        (plan.list_lens, plan.counts) = (list_lens.start(), counts.start());
        (plan.spare_keys, plan.spare_values) = (spare_keys.start(), spare_values.start());

        let most_blocks = tuning::LIST_BLOCKS_PER_MULTIPROCESSOR * gpu.multiprocessors();
        let radix = |parts: usize, shared| GridSize { blocks: parts.min(most_blocks), threads: DIGITS, shared };
        let pass_bytes = Self::pass_bytes(plan.tile, plan.unit);
        // SAFETY: the offsets are valid, so that nothing can fault, and the buffers and grids are as the phases ask.
        unsafe {
            if parts > 0 {
                gpu.launch_check(SURVEY, survey, Plan { is_listing: true, ..plan }, false)?;
            }
            if has(Class::Short) && segments > 0 {
                let threads = Self::PHASES[NETWORK].threads;
                let blocks = segments.div_ceil((plan.batch * threads / LANES) as usize);
                let shared = threads / LANES * Self::network_bytes(plan.unit);
                gpu.launch(NETWORK, GridSize { blocks, threads, shared }, plan)?;
            }
            if medium > 0 {
                gpu.launch(TILE, radix(medium, Self::tile_bytes(plan.tile, plan.unit)), plan)?;
            }
            if HAS_VALUES && size_of::<K>() == 1 && long + split > 0 {
                device.memory().copy(self.values.as_ptr().cast(), plan.spare_values, self.values.len())?;
            }
            if long > 0 {
                gpu.launch(PASS, radix(long, pass_bytes), plan)?;
            }
            for pass in 0..if split > 0 { size_of::<K>() as u8 } else { 0 } {
                let plan = Plan { pass, is_split: true, ..plan };
                gpu.launch(COUNT, radix(split, 4 * DIGITS), plan)?;
                gpu.launch(PASS, radix(split, pass_bytes), plan)?;
            }
        }
        Ok(())
    }

    unsafe fn on_cpu(&self, device: &Device) -> Outcome<()> {
        let (keys, len, order) = (Address(self.keys.as_ptr()), self.keys.len(), self.order);
        let offsets = self.segments.offsets();
        check(&self.segments, len)?;
        // SAFETY: the segments are disjoint and inside the keys. The program has passed its check, so there is a value for
        // each key. The keys are no longer borrowed once they have been ranked.
        unsafe {
            if !HAS_VALUES {
                return each_segment(offsets, len, |segment| {
                    sort_numbers(device, slice::from_raw_parts_mut(keys.at(segment.start), segment.len()), order)
                });
            }
            let mut ranked = Ranked::new(device, slice::from_raw_parts(keys.0, len), order, self.value_size as usize)?;
            let pairs = Address(ranked.pairs().as_mut_ptr());
            each_segment(offsets, len, |segment| {
                sort_keyed(device, slice::from_raw_parts_mut(pairs.at(segment.start), segment.len()))
            })?;
            ranked.write_numbers(keys.0);
            ranked.move_values(self.values.as_ptr().cast());
        }
        Ok(())
    }
}
