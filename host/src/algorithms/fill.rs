//! Filling.

use std::mem::MaybeUninit;

use devvec_gpu::kernels::fill::{INLINE_BYTES, Inline};

use crate::builtin::memory;
use crate::{Arithmetic, DeviceSlice, Result, Storable};

impl<T: Storable> DeviceSlice<T> {
    /// Sets every item. Items of any size are filled at the speed of `memset`.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let mut x = DeviceVec::filled(&Device::auto()?, 3, (1u8, 'a'))?;
    /// x.slice_mut(1..)?.fill((2, 'b'))?;
    /// assert_eq!(x.to_vec()?, [(1, 'a'), (2, 'b'), (2, 'b')]);
    /// # devvec::Result::Ok(())
    /// ```
    pub fn fill(&mut self, item: T) -> Result<()> {
        let (mut inline, is_inline): (Inline, _) = ([MaybeUninit::uninit(); _], size_of::<T>() <= INLINE_BYTES);
        if self.byte_len() == 0 {
            return Ok(());
        } else if is_inline {
            // SAFETY: it fits.
            unsafe { inline.as_mut_ptr().cast::<T>().write_unaligned(item) };
        } else {
            self.set(0, item)?;
        }
        let mut rest = self.slice_mut(usize::from(!is_inline)..)?;
        // SAFETY: the kernel writes whole copies of the item, which stands before the rest if it is not inline.
        memory::fill(&mut unsafe { rest.cast_mut() }, size_of::<T>(), inline)
    }

    /// Sets every item to zero.
    pub fn fill_zero(&mut self) -> Result<()>
    where
        T: Arithmetic,
    {
        if self.is_empty() {
            return Ok(());
        }
        // SAFETY: the slice's own bytes, and the zero of every `Arithmetic` type is all zero bytes.
        unsafe { self.device().memory().zero(self.span.start.cast(), self.byte_len()) }
    }
}
