//! Scans.

use devvec::__gpu::kernels::scan::{Scan, ScanArgument, ScanOp};
use devvec::__gpu::op::{BinaryOp, Extreme, Logic, Product, Sum};
use devvec::kernel::*;

#[pipeline(shipped = "scan", (T, O) = [
    (u8, Sum), (u16, Sum), (u32, Sum), (u64, Sum), (f32, Sum), (f64, Sum),
    (u8, Product), (u16, Product), (u32, Product), (u64, Product), (f32, Product), (f64, Product),
    (u8, Extreme<u8>), (u16, Extreme<u16>), (u32, Extreme<u32>), (u64, Extreme<u64>),
    (f32, Extreme<f32>), (f64, Extreme<f64>),
    (u8, Logic<u8>), (u16, Logic<u16>), (u32, Logic<u32>), (u64, Logic<u64>),
])]
pub fn scan<T: Number, O: BinaryOp<T> + Element>(items: Slice<T>, rule: ScanArgument<T, O>) -> impl Collection<T> {
    Scan::new(items, rule.get())
}

#[pipeline(shipped = "scan", (T, Wide) = [
    (u8, u16), (u8, u32), (u8, u64), (u8, f32), (u8, f64), (i8, u16), (i8, u32), (i8, u64), (i8, f32), (i8, f64),
    (u16, u32), (u16, u64), (u16, f32), (u16, f64), (i16, u32), (i16, u64), (i16, f32), (i16, f64),
    (u32, u64), (u32, f64), (i32, u64), (i32, f64), (f32, f64),
])]
pub fn scan_as<T: Number, Wide: Number>(items: Slice<T>, is_exclusive: bool) -> impl Collection<Wide> {
    Scan::new(items.map(Wide::convert), ScanOp { op: Sum, initial: is_exclusive.then_some(Wide::ZERO), is_exclusive })
}

#[pipeline(shipped = "scan", T = [u8, u16, u32, u64, f32, f64])]
pub fn adjacent_difference<T: Number>(items: Slice<T>) -> impl Collection<T> {
    items.with_previous().map(|(previous, item)| previous.map_or(item, |previous| item.minus(previous))).collect()
}
