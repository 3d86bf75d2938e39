//! Scans, carried from chunk to chunk.

use std::path::Path;

use super::Stream;
use super::algorithms::apply;
use super::order::InOrder;
use crate::op::Operator;
use crate::{DeviceSlice, Number, Result};

impl<T: Number> Stream<'_, T> {
    /// Writes the [inclusive scan](DeviceSlice::inclusive_scan) of the whole stream to a file, as [`Self::map_to_file`]
    /// does, and gives the number of items.
    pub fn inclusive_scan_to_file(self, op: impl Operator<T> + Sync, path: impl AsRef<Path>) -> Result<usize> {
        self.scan_to_file(path.as_ref(), None, |chunk, carry| {
            match carry {
                Some(carry) => chunk.inclusive_scan_from_in_place(carry, op)?,
                None => chunk.inclusive_scan_in_place(op)?,
            }
            chunk.get(chunk.len() - 1).map(Some)
        })
    }

    /// The same for the [exclusive scan](DeviceSlice::exclusive_scan).
    pub fn exclusive_scan_to_file(
        self,
        initial: T,
        op: impl Operator<T> + Sync,
        path: impl AsRef<Path>,
    ) -> Result<usize> {
        self.scan_to_file(path.as_ref(), initial, |chunk, carry| {
            let last = chunk.get(chunk.len() - 1)?;
            chunk.exclusive_scan_in_place(carry, op)?;
            Ok(apply(op, chunk.get(chunk.len() - 1)?, last))
        })
    }

    /// Only `scan`, which gives the next chunk's carry, takes turns. Loading and writing overlap with it.
    fn scan_to_file<Carry: Copy + Send>(
        self,
        path: &Path,
        initial: Carry,
        scan: impl Fn(&mut DeviceSlice<T>, Carry) -> Result<Carry> + Sync,
    ) -> Result<usize> {
        let carry = InOrder::new(initial);
        self.write(path, |mut chunk, shared, write| {
            carry.pass(chunk.number, &shared.halt, |carry| scan(&mut chunk, *carry).map(|next| *carry = next))?;
            write(&chunk)
        })
    }
}
