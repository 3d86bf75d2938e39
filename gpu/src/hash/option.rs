//! How a shipped kernel makes an `Option`, whose layout only the user's compiler knows.

use core::mem::MaybeUninit;

use crate::kernel::Element;

/// An `Option` of one `U`, as the host has found it to be laid out in two.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct OptionUnits<U: Copy> {
    /// The units of `None`.
    pub none: [MaybeUninit<U>; 2],
    /// The units of some `Some`.
    pub some: [MaybeUninit<U>; 2],
    /// Whether the value is the first unit of that.
    pub is_value_first: bool,
}

impl<U: Copy> OptionUnits<U> {
    /// The units of an option.
    #[inline(always)]
    pub fn of(self, value: Option<MaybeUninit<U>>) -> [MaybeUninit<U>; 2] {
        let Self { none, some: [first, second], is_value_first } = self;
        value.map_or(none, |value| if is_value_first { [value, second] } else { [first, value] })
    }
}
