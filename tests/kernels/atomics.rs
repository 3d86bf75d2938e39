use devvec::kernel::*;

/// Sends each value to one item of each of the five.
#[pipeline(T = [u32, i32, u64, i64, f32, f64])]
pub fn arithmetic<T: Atomic>(
    pairs: Slice<(u32, T)>,
    sums: Atomics<T>,
    differences: Atomics<T>,
    least: Atomics<T>,
    greatest: Atomics<T>,
    exchanged: Atomics<T>,
) -> impl Action {
    pairs.for_each(move |(at, value)| {
        let at = at as usize;
        sums.fetch_add(at, value);
        differences.fetch_sub(at, value);
        least.fetch_min(at, value);
        greatest.fetch_max(at, value);
        let mut old = exchanged.load(at);
        while let Err(changed) = exchanged.compare_exchange(at, old, old.plus(value)) {
            old = changed;
        }
    })
}

#[pipeline(T = [i32, u64])]
pub fn bitwise<T: Atomic + Integer>(
    pairs: Slice<(u32, T)>,
    all: Atomics<T>,
    any: Atomics<T>,
    odd: Atomics<T>,
) -> impl Action {
    pairs.for_each(move |(at, value)| {
        all.fetch_and(at as usize, value);
        any.fetch_or(at as usize, value);
        odd.fetch_xor(at as usize, value);
    })
}

/// Gives what each item found in the slot that it took, and queues the odd items.
#[pipeline]
pub fn take_turns(
    items: Slice<u64>,
    slot: Atomics<u64>,
    queue: Atomics<u64>,
    len: Atomics<usize>,
) -> impl Collection<u64> {
    items
        .map(move |item| {
            if item % 2 == 1 {
                queue.store(len.fetch_add(0, 1), item);
            }
            slot.swap(0, item)
        })
        .collect()
}

/// Counts in `runs` how often each of three closures runs for each item, and keeps the items below a bound.
#[inline(always)]
fn counted<'a>(items: Slice<'a, u32>, bound: u32, runs: Atomics<'a, u32>) -> impl Items<Item = u32> {
    items
        .enumerate()
        .map(move |(at, item)| (at, item, runs.fetch_add(at, 1)))
        .filter(move |&(at, ..)| runs.fetch_add(at, 1 << 8) < u32::MAX)
        .filter_map(move |(at, item, _)| (runs.fetch_add(at, 1 << 16) < u32::MAX && item < bound).then_some(item))
}

#[pipeline]
pub fn once_collect(items: Slice<u32>, bound: u32, runs: Atomics<u32>) -> impl Collection<u32> {
    counted(items, bound, runs).collect()
}

/// Items so large that a few thousand are too many to make room for.
#[pipeline]
pub fn once_large(items: Slice<u32>, bound: u32, runs: Atomics<u32>) -> impl Collections<u8, [u32; 250]> {
    counted(items, bound, runs).map(|item| (item as u8, [item; 250])).unzip()
}

#[pipeline]
pub fn once_into(items: Slice<u32>, bound: u32, runs: Atomics<u32>, output: SliceMut<u32>) -> impl Reduction<usize> {
    counted(items, bound, runs).collect_into(output)
}

#[pipeline]
pub fn once_max(items: Slice<u32>, bound: u32, runs: Atomics<u32>) -> impl Reduction<Option<u32>> {
    counted(items, bound, runs).max()
}

#[pipeline]
pub fn once_for_each(items: Slice<u32>, bound: u32, runs: Atomics<u32>, sum: Atomics<u64>) -> impl Action {
    counted(items, bound, runs).for_each(move |item| _ = sum.fetch_add(0, item.into()))
}

#[pipeline]
pub fn once_bins(items: Slice<u32>, bound: u32, runs: Atomics<u32>) -> impl Collection<u32> {
    counted(items, bound, runs).flat_map(|_| 2, |_, rank| (rank, 1)).reduce_bins(2, 0, op::Sum)
}

#[pipeline]
pub fn once_write(items: Slice<u32>, runs: Atomics<u32>, even: SliceMut<u32>, odd: SliceMut<u32>) -> impl Action {
    items.enumerate().map(move |(at, item)| (item, runs.fetch_add(at, 0x01_01_01))).write_to((even, odd))
}
