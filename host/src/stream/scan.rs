//! Scans, carried from chunk to chunk.

use std::path::Path;

use super::Stream;
use super::algorithms::running;
use super::order::InOrder;
use crate::op::Operator;
use crate::{DeviceSlice, Number, Result};

impl<T: Number> Stream<'_, T> {
    /// Writes the [inclusive scan](DeviceSlice::inclusive_scan) of the whole stream to a file, as [`Self::map_to_file`]
    /// does, and gives the number of items.
    pub fn inclusive_scan_to_file(self, op: impl Operator<T> + Sync, path: impl AsRef<Path>) -> Result<usize> {
        self.scan_to_file(path.as_ref(), None, op, |chunk, carry| match carry {
            Some(carry) => chunk.inclusive_scan_from_in_place(carry, op),
            None => chunk.inclusive_scan_in_place(op),
        })
    }

    /// The same for the [exclusive scan](DeviceSlice::exclusive_scan).
    pub fn exclusive_scan_to_file(
        self,
        initial: T,
        op: impl Operator<T> + Sync,
        path: impl AsRef<Path>,
    ) -> Result<usize> {
        self.scan_to_file(path.as_ref(), Some(initial), op, |chunk, carry| {
            chunk.exclusive_scan_in_place(carry.unwrap_or(initial), op)
        })
    }

    /// A chunk's carry is made from the totals of those before it. The last result of the one before would bring along
    /// the rounding of every chunk so far, and make the scans take turns.
    fn scan_to_file(
        self,
        path: &Path,
        initial: Option<T>,
        op: impl Operator<T>,
        scan: impl Fn(&mut DeviceSlice<T>, Option<T>) -> Result<()> + Sync,
    ) -> Result<usize> {
        let totals = InOrder::new(running(initial, op));
        self.write(path, |mut chunk, shared, write| {
            let total = chunk.reduce_nonempty(op)?;
            let carry = totals.pass(chunk.number, &shared.halt, |totals| {
                let carry = totals.total();
                totals.push(total);
                Ok(carry)
            })?;
            scan(&mut chunk, carry)?;
            write(&chunk)
        })
    }
}
