//! Tells `devvec-build` a kernel's parameters as the compiler has resolved them, so that it can write the launcher.
//!
//! They are the text of a static. Each has a line with its name, how it is passed, and its item's size, alignment and type, with tabs
//! between them.
#![allow(missing_docs)]

use core::any::type_name;
use core::marker::{Freeze, PhantomData};

use crate::machine;

/// What is known of a parameter's type.
pub struct Passing {
    kind: &'static str,
    /// The type of the value, or of what it points to.
    item: &'static str,
    size: usize,
    alignment: usize,
}

impl Passing {
    const fn of<Item>(kind: &'static str) -> Self {
        Self { kind, item: type_name::<Item>(), size: size_of::<Item>(), alignment: align_of::<Item>() }
    }
}

/// `Parameter::<T>::PASSING` and `marked` are those of an inherent impl if one fits, and else those of [`ByValue`].
pub struct Parameter<T>(PhantomData<T>);

pub trait ByValue<T> {
    const PASSING: Passing;

    /// The argument as the kernel gets it.
    #[inline(always)]
    fn marked(argument: T) -> T {
        argument
    }
}

impl<T> ByValue<T> for Parameter<T> {
    const PASSING: Passing = Passing::of::<T>("value");
}

macro_rules! pointers {
    ($($type:ty: $kind:literal),*) => {$(
        impl<T> Parameter<$type> {
            pub const PASSING: Passing = Passing::of::<T>($kind);
        }
    )*};
}

pointers!(&[T]: "slice", *const [T]: "slice", *mut [T]: "slice_mut", *const T: "pointer", *mut T: "pointer_mut", &T: "one");

impl<'a, T: Freeze> Parameter<&'a [T]> {
    /// Nothing changes such a slice while the kernel runs, so its loads take the read-only path.
    #[inline(always)]
    pub fn marked(items: &'a [T]) -> &'a [T] {
        // SAFETY: it is the same address.
        unsafe { core::slice::from_raw_parts(machine::read_only(items.as_ptr().cast()).cast(), items.len()) }
    }
}

/// The text so far, and zeros after it.
pub struct Signature(pub [u8; 8192], usize);

impl Signature {
    pub const EMPTY: Self = Self([0; _], 0);

    const fn text(mut self, text: &str, end: u8) -> Self {
        let (_, rest) = self.0.split_at_mut(self.1);
        rest.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        rest[text.len()] = end;
        Self(self.0, self.1 + text.len() + 1)
    }

    const fn number(mut self, number: usize) -> Self {
        let mut unit = 10usize.pow((number | 1).ilog10());
        while unit > 0 {
            self.0[self.1] = b'0' + (number / unit % 10) as u8;
            (self.1, unit) = (self.1 + 1, unit / 10);
        }
        self.text("", b'\t')
    }

    pub const fn parameter(self, name: &str, Passing { kind, item, size, alignment }: Passing) -> Self {
        self.text(name, b'\t').text(kind, b'\t').number(size).number(alignment).text(item, b'\n')
    }
}
