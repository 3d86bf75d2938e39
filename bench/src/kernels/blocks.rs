//! Block kernels in which each block reduces, scans or sorts one tile.

use devvec::kernel::*;
use devvec::simt::*;

#[kernel(threads = THREADS, (T, THREADS, ITEMS) = [(u32, 256, 8), (u64, 128, 7), (u16, 512, 16)])]
pub fn reduce<T: Number, const THREADS: usize, const ITEMS: usize>(block: Block, input: Slice<T>, output: SliceMut<T>) {
    let tile = block.block_idx().x;
    let sum = block.reduce_tile(block.load_tile::<T, ITEMS>(input, tile * THREADS * ITEMS, T::ZERO), op::Sum);
    if block.rank() == 0 {
        output.store(tile, sum);
    }
}

#[kernel(threads = THREADS, (T, THREADS, ITEMS) = [(u32, 256, 8), (u64, 128, 7), (u16, 512, 16)])]
pub fn scan<T: Number, const THREADS: usize, const ITEMS: usize>(block: Block, input: Slice<T>, output: SliceMut<T>) {
    let start = block.block_idx().x * THREADS * ITEMS;
    let items = block.load_tile::<T, ITEMS>(input, start, T::ZERO);
    block.store_tile(&output, start, block.inclusive_scan_tile(items, op::Sum));
}

#[kernel(threads = THREADS, (T, THREADS, ITEMS) = [(u32, 256, 8), (f32, 128, 16), (u64, 128, 7), (u16, 256, 16)])]
pub fn sort<T: Number, const THREADS: usize, const ITEMS: usize>(block: Block, input: Slice<T>, output: SliceMut<T>) {
    let start = block.block_idx().x * THREADS * ITEMS;
    block.store_tile(&output, start, block.sort(block.load_tile::<T, ITEMS>(input, start, T::ZERO)));
}

/// The high half of an item is its key, and the low half its value.
#[kernel(threads = THREADS, (THREADS, ITEMS) = [(256, 8), (128, 7)])]
pub fn sort_pairs<const THREADS: usize, const ITEMS: usize>(block: Block, input: Slice<u64>, output: SliceMut<u64>) {
    let start = block.block_idx().x * THREADS * ITEMS;
    let items = block.load_tile::<u64, ITEMS>(input, start, 0);
    block.store_tile(&output, start, block.sort_by_key(items, |pair| (pair >> 32) as u32));
}
