//! The algorithms on runs of equal keys. In the larger kernels keys are bits, with an order that says how they compare.

use devvec::__gpu::kernels::by_key::ReduceByKey;
use devvec::__gpu::kernels::scan::{ByHeads, Scan, ScanArgument};
use devvec::__gpu::op::{BinaryOp, Sum};
use devvec::__gpu::order::{AnyOp, Order};
use devvec::__gpu::pending::Pending;
use devvec::kernel::*;

#[pipeline(shipped = "by_key", K = [u8, u16, u32, u64], (V, O) = [
    (u8, Sum), (u16, Sum), (u32, Sum), (u64, Sum), (f32, Sum), (f64, Sum),
    (u8, AnyOp<u8>), (u16, AnyOp<u16>), (u32, AnyOp<u32>), (u64, AnyOp<u64>),
])]
pub fn reduce_by_key<K: Integer, V: Number, O: BinaryOp<V> + Element>(
    keys: Slice<K>,
    order: Order<K>,
    values: Slice<V>,
    op: O,
) -> impl Collections<K, V> {
    ReduceByKey {
        source: keys.zip(values),
        same: move |left: &K, right: &K| order.equal(*left, *right),
        op,
        pending: Pending::here(),
    }
}

#[pipeline(shipped = "by_key", K = [u8, u16, u32, u64])]
pub fn run_lengths<K: Integer>(keys: Slice<K>, order: Order<K>) -> impl Collections<K, usize> {
    ReduceByKey {
        source: keys.map(|key| (key, 1)),
        same: move |left: &K, right: &K| order.equal(*left, *right),
        op: Sum,
        pending: Pending::here(),
    }
}

/// The keys are bytes, so that one kernel serves all their widths.
#[pipeline(shipped = "by_key", (V, O) = [
    (u8, Sum), (u16, Sum), (u32, Sum), (u64, Sum), (f32, Sum), (f64, Sum),
    (u8, AnyOp<u8>), (u16, AnyOp<u16>), (u32, AnyOp<u32>), (u64, AnyOp<u64>),
])]
pub fn scan_by_key<V: Number, O: BinaryOp<V> + Element>(
    keys: Slice<u8>,
    width: usize,
    is_float: bool,
    values: Slice<V>,
    rule: ScanArgument<V, O>,
) -> impl Collection<V> {
    // SAFETY: the caller gives as many aligned keys of that width as values.
    let is_head = move |index| index == 0 || !unsafe { same_as_previous(keys.as_ptr(), width as u32, is_float, index) };
    Scan::new(values.enumerate().map(move |(index, value)| (is_head(index), value)), ByHeads(rule.get()))
}

/// Out of line, so that the PTX has one copy.
#[inline(never)]
unsafe fn same_as_previous(keys: *const u8, width: u32, is_float: bool, index: usize) -> bool {
    #[inline(always)]
    unsafe fn same<K: Number>(keys: *const u8, index: usize) -> bool {
        // SAFETY: passed on to the caller.
        unsafe { keys.cast::<K>().add(index - 1).read() == keys.cast::<K>().add(index).read() }
    }
    // SAFETY: the caller gives an index above 0 of keys of this width.
    unsafe {
        match (width, is_float) {
            (1, _) => same::<u8>(keys, index),
            (2, _) => same::<u16>(keys, index),
            (4, false) => same::<u32>(keys, index),
            (4, true) => same::<f32>(keys, index),
            (_, false) => same::<u64>(keys, index),
            (_, true) => same::<f64>(keys, index),
        }
    }
}

#[pipeline(shipped = "by_key", K = [u8, u16, u32, u64, f32, f64])]
pub fn dedup<K: Number>(keys: Slice<K>) -> impl Collection<K> {
    keys.dedup().collect()
}

#[pipeline(shipped = "by_key", K = [u8, u16, u32, u64, f32, f64])]
pub fn head_mask<K: Number>(keys: Slice<K>) -> impl Collection<bool> {
    keys.with_previous().map(|(previous, key)| previous != Some(key)).collect()
}
