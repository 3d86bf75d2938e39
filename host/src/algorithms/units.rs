//! Seeing items of any type as units that the shipped kernels can move.

use devvec_gpu::machine::piece_bytes;

use crate::DeviceSlice;
use crate::backend::cpu::Address;

/// The widest unit that the items of both slices can be cut into.
pub fn unit_bytes<T>(first: &DeviceSlice<T>, second: &DeviceSlice<T>) -> usize {
    piece_bytes(size_of::<T>() | first.span.start.addr() | second.span.start.addr())
}

/// The units of a `U` in a `T`.
pub const fn per_item<T, U>() -> usize {
    size_of::<T>() / size_of::<U>()
}

/// Copies an item of so many units on the CPU. Each array comes with a position in items.
///
/// # Safety
/// Both arrays have those items, which do not overlap, and no other thread uses the one that is written.
#[inline(always)]
pub unsafe fn copy_item<U: Copy>(
    (from, origin): (&Address<U>, usize),
    (to, target): (&Address<U>, usize),
    units: usize,
) {
    // SAFETY: the caller vouches for both items.
    unsafe {
        match units {
            // A copy of a run-time length would be a call.
            1 => to.at(target).write(*from.at(origin)),
            _ => to.at(target * units).copy_from_nonoverlapping(from.at(origin * units), units),
        }
    }
}

/// Evaluates the expression with `$unit` as the type of a unit of so many bytes. Any bytes are a valid unit.
macro_rules! with_unit {
    ($bytes:expr, $unit:ident => $body:expr) => {
        with_unit!($bytes, $unit => $body, [u128, u64, u32, u16, u8])
    };
    ($bytes:expr, $unit:ident => $body:expr, [$($word:ty),*]) => {
        match $bytes {
            $(bytes if bytes >= size_of::<$word>() => {
                type $unit = std::mem::MaybeUninit<$word>;
                $body
            })*
            _ => unreachable!("a unit has at least one byte"),
        }
    };
}
pub(super) use with_unit;

/// Evaluates the expression with `$unit` as a type that is one whole `$item` of slices whose widest unit has so many bytes,
/// or gives `None` if the shipped kernels have no such type.
macro_rules! with_whole_item {
    ($item:ty, $bytes:expr, $unit:ident => $body:expr) => {
        with_whole_item!($item, $bytes, $unit => $body, [u8, u16, u32, u64, [u32; 3], u128])
    };
    ($item:ty, $bytes:expr, $unit:ident => $body:expr, [$($whole:ty),*]) => {
        $(if const { size_of::<$item>() == size_of::<$whole>() } {
            type $unit = std::mem::MaybeUninit<$whole>;
            if $bytes >= align_of::<$whole>() { Some($body) } else { None }
        } else)* {
            None
        }
    };
}
pub(super) use with_whole_item;
