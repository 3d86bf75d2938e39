//! How the CPU sorts numbers: as unsigned keys, by radix where there is spare room, and else in place.

use devvec_gpu::comparison::Comparison;
use devvec_gpu::order::Order;

use crate::backend::cpu::loops::Block;
use crate::backend::cpu::{self, radix};
use crate::buffer::Buffer;
use crate::{Device, Integer};

/// Up to so many bytes have their spare room on the stack.
const STACK_BYTES: usize = 32 << 10;

/// An unsigned key, alone or with its position.
///
/// # Safety
/// An item's key never changes.
pub unsafe trait Keyed: Ord + Copy + Send + Sync {
    fn key(&self) -> u64;
}

// SAFETY: the key is the number.
unsafe impl<K: Integer> Keyed for (K,) {
    #[inline(always)]
    fn key(&self) -> u64 {
        self.0.as_()
    }
}

// SAFETY: the key is the first number.
unsafe impl<K: Integer> Keyed for (K, usize) {
    #[inline(always)]
    fn key(&self) -> u64 {
        self.0.as_()
    }
}

/// Sorts items whose positions, if they have any, rise. The device is the CPU. This cannot fail.
pub fn sort_keyed<T: Keyed>(device: &Device, items: &mut [T]) {
    if items.len() <= radix::FEW {
        return items.sort_unstable();
    } else if items.is_sorted() {
        return;
    } else if items.iter().rev().is_sorted() {
        return items.reverse();
    }
    let (mut near, bytes) = (Block::<T, STACK_BYTES>::new(), size_of_val(items));
    let far = (bytes > STACK_BYTES).then(|| Buffer::spare::<T>(device, items.len()));
    let spare = match &far {
        None => near.start(),
        Some(Some(buffer)) => buffer.start(),
        Some(None) => return cpu::sort_unstable_by_key(items, |&item| item),
    };
    // SAFETY: either room holds the items, and `Keyed` vouches for the keys.
    unsafe { radix::sort(items, spare, T::key) }
}

/// Sorts the bits of numbers. The device is the CPU. This cannot fail.
#[inline]
pub fn sort_numbers<K: Integer>(device: &Device, numbers: &mut [K], order: Order<K>) {
    const { assert!(size_of::<(K,)>() == size_of::<K>() && align_of::<(K,)>() == align_of::<K>()) };
    if order.has_keys() {
        cpu::rewrite(numbers, move |bits| order.key(bits));
    }
    // SAFETY: a tuple with the size and the alignment of its one field is laid out as that is.
    sort_keyed(device, unsafe { std::slice::from_raw_parts_mut(numbers.as_mut_ptr().cast::<(K,)>(), numbers.len()) });
    if order.has_keys() {
        cpu::rewrite(numbers, move |key| order.bits_of(key));
    }
}
