//! A block's search of one sorted array of numbers for many keys.
//!
//! The first steps go down a *tree* in shared memory, of evenly spaced items. It is in breadth-first (Eytzinger) order. In
//! sorted order, the probes of one level would be a power of two apart, and so all in one bank. Any steps that remain go
//! through the array itself.
//!
//! Every key takes the same number of steps, so a thread searches for several in lockstep, and their loads overlap.

use core::array::from_fn;

use super::values::copy_rows;
use crate::machine::{self, Shared};
use crate::number::Integer;
use crate::order::Order;

/// The most that [`keys_at_once`] gives.
const MOST_KEYS: usize = 8;

/// The keys that a thread searches for at a time.
pub const fn keys_at_once<K>() -> usize {
    if size_of::<K>() <= 4 { MOST_KEYS } else { MOST_KEYS / 2 }
}

/// A thread's keys, or their results. Only the first [`keys_at_once`] are used.
pub type Held<T> = [T; MOST_KEYS];

/// The size of a tree.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TreeShape {
    /// The tree has the last of every so many items. It is the least number that leaves fewer than itself after the tree's
    /// last key.
    spacing: usize,
    levels: u32,
}

impl TreeShape {
    /// The tree over `len` items for a block that has so many keys to search for, in at most `room` bytes.
    pub fn new<K>(len: usize, keys: usize, room: u32) -> Self {
        // A node costs a block as much as one step of one key, and a level saves each key a step.
        let levels = (len + 1).next_power_of_two().min(room as usize / size_of::<K>()).min(keys).max(1).ilog2();
        Self { spacing: (len + 1).div_ceil(1 << levels), levels }
    }

    /// Its shared memory.
    #[inline(always)]
    pub fn bytes<K: Copy>(self) -> u32 {
        Shared::<K>::bytes(1 << self.levels)
    }
}

/// The bits of numbers in global memory. If they are not sorted, a count is still at most their number.
#[derive(Clone, Copy)]
pub struct Table<K> {
    /// The first of them.
    pub items: *const K,
    /// Their number.
    pub len: usize,
    /// Their order.
    pub order: Order<K>,
}

impl<K: Integer> Table<K> {
    /// Turns each count of lesser keys, among the last of every `spacing` items, into a count among all the items.
    ///
    /// # Safety
    /// The items can be read, and the spacing is at most one more than their number.
    #[inline(always)]
    pub unsafe fn refine(self, spacing: usize, keys: &Held<K>, counts: &mut Held<usize>) {
        // The last range is moved back until it is as long as the others.
        counts.iter_mut().for_each(|count| *count = (*count * spacing).min(self.len + 1 - spacing));
        let mut outcomes = spacing;
        while outcomes > 1 {
            let half = outcomes / 2;
            let (probes, mut found) = (self.items.wrapping_add(half - 1), [K::ZERO; MOST_KEYS]);
            for row in 0..keys_at_once::<K>() {
                // SAFETY: the halves add up to less than the spacing, so every probe is inside its range.
                found[row] = unsafe { machine::load(probes.add(counts[row])) };
            }
            for row in 0..keys_at_once::<K>() {
                counts[row] += if self.order.key(found[row]) < keys[row] { half } else { 0 };
            }
            outcomes -= half;
        }
    }
}

/// A table with its tree. Node 1 is the root, and the children of node `n` are `2 * n` and `2 * n + 1`.
#[derive(Clone, Copy)]
pub struct Tree<K> {
    table: Table<K>,
    shape: TreeShape,
    nodes: Shared<K>,
}

impl<K: Integer> Tree<K> {
    /// The block fills the tree, which starts `offset` bytes into shared memory.
    ///
    /// # Safety
    /// Every thread makes the call. The table can be read, the shape was made for its length, and the launch has the room.
    #[inline(always)]
    pub unsafe fn plant(table: Table<K>, shape: TreeShape, offset: u32) -> Self {
        let (nodes, count) = (Shared::at(offset), 1u32 << shape.levels);
        let node = |row| 1 + row * machine::threads() + machine::thread();
        // SAFETY: only positions below the length are read, and each node has one thread.
        unsafe {
            copy_rows(
                count.div_ceil(machine::threads().max(1)),
                #[inline(always)]
                |row| {
                    // Shifted up, the node's number is its place in sorted order, after a leading one.
                    let below = shape.levels.wrapping_sub(1 + (node(row) | 1).ilog2());
                    let end = ((2 * node(row) + 1).wrapping_shl(below) & (count - 1)) as usize * shape.spacing;
                    let is_real = (node(row) < count) & (end <= table.len);
                    if is_real { machine::load(table.items.add(end - 1)) } else { table.order.bits_of(!K::ZERO) }
                },
                #[inline(always)]
                |row, bits| {
                    if node(row) < count {
                        nodes.write(node(row), table.order.key(bits));
                    }
                },
            );
        }
        machine::barrier();
        Self { table, shape, nodes }
    }

    /// For each key, how many items of the table have a lesser one.
    #[inline(always)]
    pub fn count_below(self, keys: &Held<K>) -> Held<usize> {
        // Nodes are known by their offsets in bytes, which saves an instruction in each step.
        let (size, TreeShape { spacing, levels }) = (size_of::<K>() as u32, self.shape);
        let mut offsets = [size; MOST_KEYS];
        for _ in 0..levels {
            for row in 0..keys_at_once::<K>() {
                // SAFETY: the tree has been filled to this level.
                let node = unsafe { self.nodes.cast::<u8>().skip(offsets[row]).cast::<K>().read(0) };
                offsets[row] = 2 * offsets[row] + if node < keys[row] { size } else { 0 };
            }
        }
        let mut counts =
            from_fn(|row| if row < keys_at_once::<K>() { (offsets[row] / size - (1 << levels)) as usize } else { 0 });
        if spacing > 1 {
            // SAFETY: `plant` was promised that the table can be read, and that the shape is for its length.
            unsafe { self.table.refine(spacing, keys, &mut counts) };
        }
        counts
    }
}
