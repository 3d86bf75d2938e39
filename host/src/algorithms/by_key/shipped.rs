//! The algorithms on runs of equal keys. In the larger kernels keys are bits, with an order that says how they compare.

use core::mem::MaybeUninit as Unit;

use devvec::__gpu::kernels::by_key::{ReduceByKey, RunLengths, ScanByKey};
use devvec::__gpu::kernels::scan::ScanArgument;
use devvec::__gpu::op::{BinaryOp, Extreme, Logic, Product, Sum};
use devvec::__gpu::order::Order;
use devvec::__gpu::pending::Pending;
use devvec::kernel::*;

#[inline(always)]
fn equal<K: Integer>(order: Order<K>) -> impl Fn(&K, &K) -> bool + Sync {
    move |left, right| order.equal(*left, *right)
}

#[pipeline(shipped = "by_key", K = [u8, u16, u32, u64], (V, O) = [
    (u8, Sum), (u16, Sum), (u32, Sum), (u64, Sum), (f32, Sum), (f64, Sum),
    (u8, Product), (u16, Product), (u32, Product), (u64, Product), (f32, Product), (f64, Product),
    (u8, Extreme<u8>), (u16, Extreme<u16>), (u32, Extreme<u32>), (u64, Extreme<u64>),
    (f32, Extreme<f32>), (f64, Extreme<f64>),
    (u8, Logic<u8>), (u16, Logic<u16>), (u32, Logic<u32>), (u64, Logic<u64>),
])]
pub fn reduce_by_key<K: Integer, V: Number, O: BinaryOp<V> + Element>(
    keys: Slice<K>,
    order: Order<K>,
    values: Slice<V>,
    op: O,
) -> impl Collections<K, V> {
    ReduceByKey { keys, same: equal(order), values, op, pending: Pending::here() }
}

#[pipeline(shipped = "by_key", K = [u8, u16, u32, u64])]
pub fn run_lengths<K: Integer>(keys: Slice<K>, order: Order<K>) -> impl Collections<K, usize> {
    RunLengths { keys, same: equal(order), pending: Pending::here() }
}

#[pipeline(shipped = "by_key", K = [u8, u16, u32, u64], (V, O) = [
    (u8, Sum), (u16, Sum), (u32, Sum), (u64, Sum), (f32, Sum), (f64, Sum),
    (u8, Product), (u16, Product), (u32, Product), (u64, Product), (f32, Product), (f64, Product),
    (u8, Extreme<u8>), (u16, Extreme<u16>), (u32, Extreme<u32>), (u64, Extreme<u64>),
    (f32, Extreme<f32>), (f64, Extreme<f64>),
    (u8, Logic<u8>), (u16, Logic<u16>), (u32, Logic<u32>), (u64, Logic<u64>),
])]
pub fn scan_by_key<K: Integer, V: Number, O: BinaryOp<V> + Element>(
    keys: Slice<K>,
    order: Order<K>,
    values: Slice<V>,
    rule: ScanArgument<V, O>,
) -> impl Collection<V> {
    ScanByKey::new(keys, equal(order), values, rule.get())
}

#[pipeline(shipped = "by_key", K = [u8, u16, u32, u64, f32, f64])]
pub fn dedup<K: Number>(keys: Slice<K>) -> impl Collection<K> {
    keys.dedup().collect()
}

#[pipeline(shipped = "by_key", K = [u8, u16, u32, u64, f32, f64])]
pub fn head_mask<K: Number>(keys: Slice<K>) -> impl Collection<bool> {
    keys.with_previous().map(|(previous, key)| previous != Some(key)).collect()
}

#[pipeline(shipped = "by_key", K = [u8, u16, u32, u64], U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<[u32; 3]>, Unit<u128>])]
pub fn dedup_pairs<K: Integer, U: Element>(
    keys: Slice<K>,
    order: Order<K>,
    values: Slice<U>,
) -> impl Collections<K, U> {
    let is_head = move |previous: Option<K>, key| previous.is_none_or(|previous| !order.equal(previous, key));
    let pairs = keys.with_previous().zip(values);
    pairs.filter_map(move |((previous, key), value)| is_head(previous, key).then_some((key, value))).unzip()
}
