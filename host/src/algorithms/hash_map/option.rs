//! The layout of an `Option`, which a shipped kernel cannot know. It is taken from real values, so it is right with any compiler.

use std::mem::{MaybeUninit, transmute_copy};
use std::ptr;

use devvec_gpu::hash::option::OptionUnits;

/// A `None` and a `Some`. Another value in the place of the second's makes the `Some` of that.
pub struct Options<V>(pub [Option<V>; 2]);

impl<V: Copy> Options<V> {
    pub fn like(value: V) -> Self {
        Self([None, Some(value)])
    }

    /// Where the value is, in bytes.
    pub fn offset(&self) -> usize {
        ptr::from_ref(&self.0[1].as_slice()[0]).addr() - ptr::from_ref(&self.0[1]).addr()
    }

    /// The two as units, if a value is laid out as one `U` and an option as two.
    pub fn units<U: Copy>(&self) -> Option<OptionUnits<U>> {
        let sizes = [size_of::<V>(), align_of::<V>(), size_of::<Option<V>>() / 2];
        // SAFETY: the sizes are equal, and any bytes are a unit.
        let units = |option| unsafe { transmute_copy::<Option<V>, [MaybeUninit<U>; 2]>(option) };
        (sizes == [size_of::<U>(); 3]).then(|| OptionUnits {
            none: units(&self.0[0]),
            some: units(&self.0[1]),
            is_value_first: self.offset() == 0,
        })
    }
}
