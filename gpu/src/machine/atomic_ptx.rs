//! Atomic instructions: on global memory for the whole GPU, and on shared memory for a block. The twin documents each function.
#![allow(missing_docs, clippy::missing_safety_doc)]

/// An instruction whose name has the address's scope and space between its two parts. The address is its operand `{at}`.
macro_rules! scoped {
    ($address:expr, $start:literal, [$($rest:literal),+], $($operands:tt)*) => {
        match $address {
            Address::Global(at) => {
                asm!(concat!($start, ".gpu.global.", $($rest),+), $($operands)*, at = in(reg64) at, options(nostack))
            }
            Address::Shared(at) => {
                asm!(concat!($start, ".cta.shared.", $($rest),+), $($operands)*, at = in(reg32) at, options(nostack))
            }
        }
    };
}

macro_rules! words {
    ($module:ident: $type:ty, $register:ident, $bits:literal) => {
        pub mod $module {
            use core::arch::asm;

            use crate::machine::{Address, Change};

            #[inline(always)]
            pub unsafe fn load(from: Address<$type>, acquires: bool) -> $type {
                let value;
                // SAFETY: the caller gives a valid address.
                unsafe {
                    match acquires {
                        true => scoped!(from, "ld.acquire", ["u", $bits, " {}, [{at}];"], out($register) value),
                        false => scoped!(from, "ld.relaxed", ["u", $bits, " {}, [{at}];"], out($register) value),
                    }
                }
                value
            }

            #[inline(always)]
            pub unsafe fn store(to: Address<$type>, value: $type, releases: bool) {
                // SAFETY: the caller gives a valid address.
                unsafe {
                    match releases {
                        true => scoped!(to, "st.release", ["u", $bits, " [{at}], {};"], in($register) value),
                        false => scoped!(to, "st.relaxed", ["u", $bits, " [{at}], {};"], in($register) value),
                    }
                }
            }

            #[inline(always)]
            pub unsafe fn compare_and_swap(to: Address<$type>, current: $type, new: $type, acquires: bool) -> $type {
                let old;
                // SAFETY: the caller gives a valid address.
                unsafe {
                    match acquires {
                        true => scoped!(to, "atom.acquire", ["cas.b", $bits, " {}, [{at}], {}, {};"], out($register) old,
                            in($register) current, in($register) new),
                        false => scoped!(to, "atom.relaxed", ["cas.b", $bits, " {}, [{at}], {}, {};"], out($register) old,
                            in($register) current, in($register) new),
                    }
                }
                old
            }

            #[inline(always)]
            pub unsafe fn change(to: Address<$type>, change: Change, operand: $type) -> $type {
                let old;
                macro_rules! atom {
                    ($operation:literal) => {
                        scoped!(to, "atom.relaxed", [$operation, $bits, " {}, [{at}], {};"], out($register) old,
                            in($register) operand)
                    };
                }
                // SAFETY: the caller gives a valid address.
                unsafe {
                    match change {
                        Change::Swap => atom!("exch.b"),
                        Change::Add => atom!("add.u"),
                        Change::AddFloat => atom!("add.f"),
                        Change::Min => atom!("min.u"),
                        Change::MinSigned => atom!("min.s"),
                        Change::Max => atom!("max.u"),
                        Change::MaxSigned => atom!("max.s"),
                        Change::And => atom!("and.b"),
                        Change::Or => atom!("or.b"),
                        Change::Xor => atom!("xor.b"),
                    }
                }
                old
            }
        }
    };
}

words!(narrow: u32, reg32, "32");
words!(wide: u64, reg64, "64");
