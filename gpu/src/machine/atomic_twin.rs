//! The host twin of the atomic instructions. They are the host's own, because the CPU back end uses them from many threads.
//!
//! All need an aligned address in live device memory or in shared memory, which nothing uses meanwhile but atomically. They order no other
//! access, unless they are told to acquire or to release.
#![allow(clippy::missing_safety_doc)]

macro_rules! words {
    ($module:ident: $type:ty, $signed:ty, $float:ty, $atomic:ident) => {
        #[doc = concat!("Words of type `", stringify!($type), "`.")]
        pub mod $module {
            use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
            use core::sync::atomic::$atomic;

            use crate::machine::{self, Address, Change};

            #[inline(always)]
            unsafe fn word<'a>(address: Address<$type>) -> &'a $atomic {
                let address = match address {
                    Address::Global(address) => {
                        machine::before_atomic(address.cast(), size_of::<$type>());
                        address
                    }
                    Address::Shared(address) => machine::shared_word(address, size_of::<$type>()).cast(),
                };
                // SAFETY: the module's conditions are those of `from_ptr`.
                unsafe { $atomic::from_ptr(address) }
            }

            /// Reads the word.
            #[inline(always)]
            pub unsafe fn load(from: Address<$type>, acquires: bool) -> $type {
                // SAFETY: the caller keeps the module's conditions.
                unsafe { word(from) }.load(if acquires { Acquire } else { Relaxed })
            }

            /// Writes the word.
            #[inline(always)]
            pub unsafe fn store(to: Address<$type>, value: $type, releases: bool) {
                // SAFETY: the caller keeps the module's conditions.
                unsafe { word(to) }.store(value, if releases { Release } else { Relaxed });
            }

            /// [`store`] for a word that other threads read with no barrier in between. In a GPU's shared memory it is an exchange,
            /// since racecheck knows of no order but that of barriers, and takes even an atomic store for a hazard.
            #[inline(always)]
            pub unsafe fn publish(to: Address<$type>, value: $type, releases: bool) {
                // SAFETY: the caller keeps the module's conditions.
                unsafe { store(to, value, releases) }
            }

            /// Writes `new` if the word is `current`, and gives what it was.
            #[inline(always)]
            pub unsafe fn compare_and_swap(to: Address<$type>, current: $type, new: $type, acquires: bool) -> $type {
                let order = if acquires { Acquire } else { Relaxed };
                // SAFETY: the caller keeps the module's conditions.
                let (Ok(old) | Err(old)) = unsafe { word(to) }.compare_exchange(current, new, order, order);
                old
            }

            /// Changes the word, and gives what it was.
            #[inline(always)]
            pub unsafe fn change(to: Address<$type>, change: Change, operand: $type) -> $type {
                // SAFETY: the caller keeps the module's conditions.
                let word = unsafe { word(to) };
                let update = |new: fn($type, $type) -> $type| word.update(Relaxed, Relaxed, |old| new(old, operand));
                match change {
                    Change::Swap => word.swap(operand, Relaxed),
                    Change::Add => word.fetch_add(operand, Relaxed),
                    Change::AddFloat => update(|a, b| (<$float>::from_bits(a) + <$float>::from_bits(b)).to_bits()),
                    Change::Min => word.fetch_min(operand, Relaxed),
                    Change::MinSigned => update(|a, b| (a as $signed).min(b as $signed) as $type),
                    Change::Max => word.fetch_max(operand, Relaxed),
                    Change::MaxSigned => update(|a, b| (a as $signed).max(b as $signed) as $type),
                    Change::And => word.fetch_and(operand, Relaxed),
                    Change::Or => word.fetch_or(operand, Relaxed),
                    Change::Xor => word.fetch_xor(operand, Relaxed),
                }
            }
        }
    };
}

/// Reads four words of shared memory from a multiple of 16 bytes on, each of them atomically. Only wide ones can be acquired.
#[inline(always)]
pub unsafe fn load_four_shared(from: u32, is_wide: bool, acquires: bool) -> [u64; 4] {
    assert!(from.is_multiple_of(16) && (is_wide || !acquires));
    let address = |index| super::Address::Shared(from + index as u32 * if is_wide { 8 } else { 4 });
    // SAFETY: the caller keeps the module's conditions.
    core::array::from_fn(|index| unsafe { super::atomic_load(address(index), is_wide, acquires) })
}

words!(narrow: u32, i32, f32, AtomicU32);
words!(wide: u64, i64, f64, AtomicU64);
