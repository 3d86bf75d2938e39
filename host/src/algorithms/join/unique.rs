//! The look-ups of an inner join whose built side has no repeats, and is in a map from each key to its row.

use devvec_gpu::kernel::HashKey;

use super::shipped;
use crate::call::Outputs;
use crate::error::if_it_fits;
use crate::{DeviceKind, DeviceMap, DeviceSlice, DeviceVec, Index, Integer, Result};

/// The probing and the built row of each pair.
pub type Pairs = (DeviceVec<usize>, DeviceVec<usize>);

/// A map of more entries is so far beyond the L2 cache that a partition of the probing rows costs less than their trips to memory.
const CACHED_ENTRIES: usize = 1 << 21;

/// So many probing rows are worth the wait for the look-ups of the first [`TRIED`].
const LONG: usize = 1 << 22;
const TRIED: usize = 256;

/// Whether to look the rows up in the order of their slots. That pays only if several meet in one sector of the table.
fn is_in_parts<W: Integer, I: Index>(map: &DeviceMap<W, I>, probing: &DeviceSlice<W>) -> bool {
    let pays = map.device().kind() != DeviceKind::Cpu && map.len() > CACHED_ENTRIES && probing.len() / 2 >= map.len();
    (pays || map.device().switches().is_forced("join in parts")) && (1..=u32::MAX as usize).contains(&probing.len())
}

fn partitioned<W: Integer, I: Index>(map: &DeviceMap<W, I>, probing: &DeviceSlice<W>) -> Result<DeviceVec<[W; 2]>> {
    Outputs::collect(map.device(), |outputs| shipped::partitioned(probing, map.seed(), outputs))
}

/// The id of each probing row. If they are not in the order of the rows, the second vector has the row of each.
pub fn ids<W: Integer + HashKey, I: Index>(
    map: &DeviceMap<W, I>,
    probing: &DeviceSlice<W>,
) -> Result<(DeviceVec<I>, DeviceVec<u32>)> {
    let of_parts = |items: DeviceVec<[W; 2]>| {
        Outputs::collect(map.device(), |outputs| shipped::ids_of_parts(&items, map, outputs))
    };
    if is_in_parts(map, probing)
        && let Some(found) = if_it_fits(partitioned(map, probing).and_then(of_parts))?
    {
        return Ok(found);
    }
    Ok((map.positions(probing)?, DeviceVec::new(map.device())))
}

/// The pairs, if the first rows all have a match and there is memory for a pair for every row.
///
/// That is a bet on a key that refers to the other side's, for which the look-ups can write the result itself, with no count before
/// them. Where it is lost, the rows that have no match are taken out afterwards.
pub fn pairs_by_bet<W: Integer + HashKey, I: Index>(
    map: &DeviceMap<W, I>,
    probing: &DeviceSlice<W>,
) -> Result<Option<Pairs>> {
    let device = map.device();
    if probing.len() < LONG && !device.switches().is_forced("join by a bet")
        || map.positions::<I>(&*probing.slice(..probing.len().min(TRIED))?)?.count(I::max_value())? > 0
    {
        return Ok(None);
    }
    let bet = || {
        let has_misses = DeviceVec::<u32>::zeros(device, 1)?;
        let pairs: Pairs = if is_in_parts(map, probing) {
            let items = partitioned(map, probing)?;
            Outputs::collect(device, |outputs| shipped::pairs_of_parts(&items, map, &has_misses, outputs))
        } else {
            Outputs::collect(device, |outputs| shipped::pairs(probing, map, &has_misses, outputs))
        }?;
        match has_misses.get(0)? {
            0 => Ok(pairs),
            _ => Outputs::collect(device, |outputs| shipped::matched(&pairs.0, &pairs.1, outputs)),
        }
    };
    if_it_fits(bet())
}
