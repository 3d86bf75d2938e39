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
            pub unsafe fn publish(to: Address<$type>, value: $type, releases: bool) {
                // SAFETY: the caller gives a valid address.
                unsafe {
                    match (to, releases) {
                        (Address::Global(_), _) => store(to, value, releases),
                        (_, true) => scoped!(to, "atom.release", ["exch.b", $bits, " {}, [{at}], {};"], out($register) _,
                            in($register) value),
                        (_, false) => _ = change(to, Change::Swap, value),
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

#[inline(always)]
pub unsafe fn load_four_shared(from: u32, is_wide: bool, acquires: bool) -> [u64; 4] {
    macro_rules! pair {
        ($order:literal, $address:expr) => {{
            let (first, second): (u64, u64);
            core::arch::asm!(concat!("ld.", $order, ".cta.shared.v2.u64 {{{}, {}}}, [{}];"), out(reg64) first,
                out(reg64) second, in(reg32) $address, options(nostack));
            [first, second]
        }};
    }
    // SAFETY: the caller gives a valid address.
    unsafe {
        if is_wide {
            let pair = |at: u32| if acquires { pair!("acquire", at) } else { pair!("relaxed", at) };
            let ([a, b], [c, d]) = (pair(from), pair(from + 16));
            return [a, b, c, d];
        }
        let [a, b, c, d]: [u32; 4];
        core::arch::asm!("ld.relaxed.cta.shared.v4.u32 {{{}, {}, {}, {}}}, [{}];", out(reg32) a, out(reg32) b, out(reg32) c,
            out(reg32) d, in(reg32) from, options(nostack));
        [a.into(), b.into(), c.into(), d.into()]
    }
}

words!(narrow: u32, reg32, "32");
words!(wide: u64, reg64, "64");
