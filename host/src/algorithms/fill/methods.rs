//! Filling.

use std::mem::MaybeUninit;

use devvec_gpu::kernels::fill::{Byte, INLINE_BYTES, Pattern};
use devvec_gpu::machine::piece_bytes;

use super::shipped;
use crate::{Arithmetic, DeviceSlice, Result, Storable};

/// Where there is room, the item is repeated to a multiple of 16 bytes and put in step with the address, so that each
/// aligned store is one piece of the pattern.
fn pattern(item: &[Byte], address: usize) -> Pattern {
    let repeated = item.len() * (16 / piece_bytes(item.len()));
    let (size, phase) = if repeated <= INLINE_BYTES { (repeated, address % 16) } else { (item.len(), 0) };
    let mut pattern = Pattern { size, phase, inline: [[[MaybeUninit::uninit(); _]; _]; _] };
    // SAFETY: the same bytes, any of which may be unset either way.
    let inline = unsafe { &mut *(&raw mut pattern.inline).cast::<[Byte; INLINE_BYTES]>() };
    if let Some(inline) = inline.get_mut(..size) {
        inline.chunks_mut(item.len()).for_each(|copy| copy.copy_from_slice(item));
        inline.rotate_right(phase);
    }
    pattern
}

impl<T: Storable> DeviceSlice<T> {
    /// Sets every item. Items of any size are filled at the speed of `memset`.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let mut x = DeviceVec::filled(&Device::auto()?, 3, (1u8, 'a'))?;
    /// x.slice_mut(1..)?.fill((2, 'b'))?;
    /// assert_eq!(x.to_vec()?, [(1, 'a'), (2, 'b'), (2, 'b')]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn fill(&mut self, item: T) -> Result<()> {
        if self.byte_len() == 0 {
            return Ok(());
        }
        let is_inline = size_of::<T>() <= INLINE_BYTES;
        if !is_inline {
            self.device().prepare_to_launch()?;
            self.set(0, item)?;
        }
        let mut rest = self.slice_mut(usize::from(!is_inline)..)?;
        // SAFETY: any bytes are valid `Byte`s. The kernel writes whole copies of the item, which stands before the rest
        // if it is not inline.
        unsafe {
            let bytes = std::slice::from_raw_parts((&raw const item).cast(), size_of::<T>());
            let pattern = pattern(bytes, rest.span.start.addr());
            shipped::fill(&mut rest.cast_mut(), pattern)
        }
    }

    /// Sets every item to zero.
    pub fn fill_zero(&mut self) -> Result<()>
    where
        T: Arithmetic,
    {
        if self.is_empty() {
            return Ok(());
        } else if self.device().scope().is_some() {
            // SAFETY: the zero of every `Arithmetic` type is all zero bytes. Unlike a memset, a kernel heeds a deferred failure.
            return unsafe { self.cast_mut::<Byte>() }.fill(Byte::new(0));
        }
        self.span.check_lendable()?;
        // SAFETY: the slice's own bytes, and the zero of every `Arithmetic` type is all zero bytes.
        unsafe { self.device().memory().zero(self.span.start.cast(), self.byte_len()) }
    }
}
