//! Atomic instructions on words of global memory, for the whole GPU. The twin documents each function.
#![allow(missing_docs, clippy::missing_safety_doc)]

macro_rules! words {
    ($module:ident: $type:ty, $register:ident, $bits:literal) => {
        pub mod $module {
            use core::arch::asm;

            use crate::machine::Change;

            #[inline(always)]
            pub unsafe fn load(from: *mut $type, acquires: bool) -> $type {
                let value;
                // SAFETY: the caller gives a valid address.
                unsafe {
                    match acquires {
                        true => asm!(concat!("ld.acquire.gpu.global.u", $bits, " {}, [{}];"), out($register) value,
                            in(reg64) from, options(nostack)),
                        false => asm!(concat!("ld.relaxed.gpu.global.u", $bits, " {}, [{}];"), out($register) value,
                            in(reg64) from, options(nostack)),
                    }
                }
                value
            }

            #[inline(always)]
            pub unsafe fn store(to: *mut $type, value: $type, releases: bool) {
                // SAFETY: the caller gives a valid address.
                unsafe {
                    match releases {
                        true => asm!(concat!("st.release.gpu.global.u", $bits, " [{}], {};"), in(reg64) to,
                            in($register) value, options(nostack)),
                        false => asm!(concat!("st.relaxed.gpu.global.u", $bits, " [{}], {};"), in(reg64) to,
                            in($register) value, options(nostack)),
                    }
                }
            }

            #[inline(always)]
            pub unsafe fn compare_and_swap(to: *mut $type, current: $type, new: $type, acquires: bool) -> $type {
                let old;
                // SAFETY: the caller gives a valid address.
                unsafe {
                    match acquires {
                        true => asm!(concat!("atom.acquire.gpu.global.cas.b", $bits, " {}, [{}], {}, {};"),
                            out($register) old, in(reg64) to, in($register) current, in($register) new, options(nostack)),
                        false => asm!(concat!("atom.relaxed.gpu.global.cas.b", $bits, " {}, [{}], {}, {};"),
                            out($register) old, in(reg64) to, in($register) current, in($register) new, options(nostack)),
                    }
                }
                old
            }

            #[inline(always)]
            pub unsafe fn change(to: *mut $type, change: Change, operand: $type) -> $type {
                let old;
                macro_rules! atom {
                    ($operation:literal) => {
                        asm!(concat!("atom.relaxed.gpu.global.", $operation, $bits, " {}, [{}], {};"),
                            out($register) old, in(reg64) to, in($register) operand, options(nostack))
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
