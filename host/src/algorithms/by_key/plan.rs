//! The host half of `kernels::by_key`.

use std::ops::Range;

use devvec_gpu::collective::stage::StageTiling;
use devvec_gpu::columns::Starts;
use devvec_gpu::kernels::by_key::{self, Plan, Progress, ReduceByKey, RunLengths, ScanByKey};
use devvec_gpu::kernels::scan::{self, Finish, ScanOp};
use devvec_gpu::op::{BinaryOp, Sum};
use devvec_gpu::source::IndexedSource;

use super::{cpu, tuning};
use crate::algorithms::compact::one_pass::shrink;
use crate::algorithms::reduce::cpu::fold;
use crate::algorithms::scan::cpu::Scanning;
use crate::algorithms::tiles::{self, Staging};
use crate::backend::GridSize;
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element, Error, Result};

/// The tiles of a kernel that stages keys and `V`s behind its bitmaps, which start `offset` bytes into shared memory.
fn cut<V: Copy>(
    gpu: &Gpu,
    len: usize,
    read_bytes: usize,
    key_bytes: usize,
    offset: u32,
) -> Result<(StageTiling, GridSize)> {
    let staging =
        Staging { phase: 0, len, read_bytes, key_bytes, other_bytes: |run| offset + by_key::heads_bytes(run) };
    tiles::staged::<V>(gpu, tuning::by_key(gpu.architecture()), staging)
}

/// Makes room for the most runs that there can be, and says whether it could. If not, they must be counted first. New
/// vectors get that room where memory is plentiful, and later give back what they did not need.
fn reserve_most<K: Element, V: Element>(outputs: &mut Outputs<(K, V)>, most: usize) -> Result<bool> {
    let (device, bytes) = (outputs.device(), most.saturating_mul(Starts::<(K, V)>::ROW_BYTES));
    let is_plentiful = outputs.is_new() && bytes <= (device.total_memory() / 8).min(device.managed().below_limit() / 4);
    match (is_plentiful || outputs.can_take(most)).then(|| outputs.reserve(outputs.limit(most))) {
        None | Some(Err(Error::OutOfMemory { .. })) => Ok(false),
        Some(reserved) => reserved.map(|_| true),
    }
}

/// Launches a kernel that writes a key and a total for each run of `len` positions, and stages `Staged`s.
///
/// # Safety
/// That is the call's program, and it has passed its check.
unsafe fn write_runs<K: Element, V: Element, Staged: Copy>(
    gpu: &mut Gpu,
    (len, read_bytes): (usize, usize),
    outputs: &mut Outputs<(K, V)>,
) -> Outcome<()> {
    if len == 0 {
        return Ok(outputs.reserve(0).map(drop)?);
    }
    let (tiling, grid) = cut::<Staged>(gpu, len, read_bytes, size_of::<K>(), by_key::shared_before_heads::<V>())?;
    let launch = |gpu: &mut Gpu, (scanner, blocks), (starts, count): (Starts<(K, V)>, _), room| {
        let (keys, totals) = (starts.split().0.only(), starts.split().1.only());
        // SAFETY: the grid is the scanner's, the outputs have that room, and the count can be written.
        unsafe {
            gpu.launch(0, GridSize { blocks, ..grid }, Plan::<K, V> { scanner, tiling, keys, totals, room, count })
        }
    };
    let pass = |gpu: &mut Gpu, scanner, starts, room| -> Outcome<usize> {
        launch(gpu, scanner, (starts, gpu.mailbox()), room)?;
        // SAFETY: the kernel writes the count.
        Ok(unsafe { gpu.receive() }?)
    };
    let mut scanner = gpu.scanner::<Progress<V>>(grid.blocks)?;
    if outputs.leaves_count() {
        return launch(gpu, scanner, outputs.reserve_uncounted(len)?, len);
    }
    if !reserve_most(outputs, len)? {
        outputs.reserve(pass(gpu, scanner, Starts::NULL, 0)?)?;
        scanner = gpu.scanner::<Progress<V>>(grid.blocks)?;
    }
    let runs = pass(gpu, scanner, outputs.starts(), outputs.len())?;
    outputs.truncate(runs);
    Ok(if outputs.is_new() { shrink(outputs) } else { Ok(()) }?)
}

impl<Keys, K, E, S, V, O> Produce for ReduceByKey<Keys, E, S, O>
where
    Keys: IndexedSource<Item = K>,
    K: Element,
    E: Fn(&K, &K) -> bool + Sync,
    S: IndexedSource<Item = V>,
    V: Element,
    O: BinaryOp<V>,
{
    const IS_COUNTED: bool = true;

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        // SAFETY: this program stages its values, and the caller has checked it.
        unsafe { write_runs::<K, V, V>(gpu, (self.keys.positions(), Keys::BYTES + S::BYTES), outputs) }
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let Self { keys, same, values, op, .. } = self;
        // SAFETY: the caller has checked that both sources have the positions that are asked for.
        unsafe { cpu::reduce_by_key((keys, same), (|range| fold(values, range, op), op), outputs) }
    }
}

impl<K: IndexedSource<Item: Element>, E: Fn(&K::Item, &K::Item) -> bool + Sync> Produce for RunLengths<K, E> {
    const IS_COUNTED: bool = true;

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        // SAFETY: this program stages no values, and the caller has checked it.
        unsafe { write_runs::<K::Item, usize, ()>(gpu, (self.keys.positions(), K::BYTES), outputs) }
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let Self { keys, same, .. } = self;
        let len_of = |range: Range<usize>| Some(range.len()).filter(|&len| len > 0);
        // SAFETY: the caller has checked the keys.
        unsafe { cpu::reduce_by_key((keys, same), (len_of, &Sum), outputs) }
    }
}

impl<K, E, S, V, O, F> Produce for ScanByKey<K, E, S, ScanOp<V, O>, F>
where
    K: IndexedSource<Item: Element>,
    E: Fn(&K::Item, &K::Item) -> bool + Sync,
    S: IndexedSource<Item = V>,
    V: Element,
    O: BinaryOp<V>,
    F: Finish<V>,
{
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let len = self.keys.positions();
        let output = outputs.reserve(len)?.only();
        if len == 0 {
            return Ok(());
        }
        let (tiling, grid) =
            cut::<V>(gpu, len, K::BYTES + S::BYTES, by_key::staged_key_bytes::<K::Item>(), Self::HEADS)?;
        let (scanner, blocks) = gpu.scanner::<(bool, V)>(grid.blocks)?;
        // SAFETY: the grid is the scanner's, and the output has the source's length.
        unsafe { gpu.launch(0, GridSize { blocks, ..grid }, scan::Plan { scanner, tiling, output }) }
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let Self { keys, same, values, rule, finish, .. } = self;
        let scanning = Scanning::new(rule, finish, outputs.reserve(keys.positions())?.only());
        // SAFETY: the caller has checked that both sources have these positions, and the output has their length.
        unsafe { cpu::scan_by_key((keys, same), values, &scanning) }
    }
}
