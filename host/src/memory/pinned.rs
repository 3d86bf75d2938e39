//! A host vector that a GPU can reach by itself.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use super::HostBlock;
use crate::buffer::bytes_of;
use crate::{Device, Error, Result, Storable};

/// A growable array in page-locked host memory. It dereferences to `[T]`, and transfers to and from it need no staging.
///
/// It is never write-combined, so the host reads it at full speed, and every GPU can use it. Pinning is slow, so keep
/// one rather than making many. Where the system refuses to pin, it is ordinary memory: see [`Self::is_pinned`].
///
/// ```
/// # use devvec::{PinnedVec, prelude::*};
/// let device = Device::auto()?;
/// let mut host = PinnedVec::filled(&device, 1000, 1u32)?;
/// host[0] = 5;
/// assert_eq!(DeviceVec::from_slice(&device, &host)?.sum()?, 1004);
/// # Ok::<(), devvec::Error>(())
/// ```
pub struct PinnedVec<T> {
    device: Device,
    block: Option<HostBlock>,
    start: NonNull<T>,
    len: usize,
    capacity: usize,
}

// SAFETY: it owns its items, as a `Vec` does.
unsafe impl<T: Send> Send for PinnedVec<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for PinnedVec<T> {}

impl<T: Storable> PinnedVec<T> {
    /// An empty vector with room for `capacity` items. It is wiped if `device` [wipes](Device::set_wiping).
    pub fn with_capacity(device: &Device, capacity: usize) -> Result<Self> {
        Self::allocate(device, capacity, true)
    }

    /// Ordinary memory for a user's items on their way to `device`. Unlike a `Vec` it is wiped, and the lack of it is an error.
    pub(crate) fn unpinned(device: &Device, capacity: usize) -> Result<Self> {
        Self::allocate(device, capacity, false)
    }

    fn allocate(device: &Device, capacity: usize, wants_pinned: bool) -> Result<Self> {
        let mut vector = Self { device: device.clone(), block: None, start: NonNull::dangling(), len: 0, capacity };
        if let bytes @ 1.. = bytes_of::<T>(capacity)? {
            let address =
                vector.block.insert(device.managed().allocate_host(bytes + align_of::<T>() - 1, wants_pinned)?).address;
            // SAFETY: the block has room for the items from its first aligned address.
            vector.start = unsafe { address.add(address.addr().get().wrapping_neg() % align_of::<T>()) }.cast();
        }
        Ok(vector)
    }

    /// `len` copies of `item`.
    pub fn filled(device: &Device, len: usize, item: T) -> Result<Self> {
        let mut vector = Self::with_capacity(device, len)?;
        vector.resize(len, item).map(|()| vector)
    }

    /// A copy of a slice.
    pub fn from_slice(device: &Device, items: &[T]) -> Result<Self> {
        let mut vector = Self::with_capacity(device, items.len())?;
        vector.extend_from_slice(items).map(|()| vector)
    }

    /// Whether the memory is page-locked. It is not on the CPU back end, with no capacity, or where the system refused.
    pub fn is_pinned(&self) -> bool {
        self.block.as_ref().is_some_and(|block| block.is_pinned)
    }

    /// How many items there is room for.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Keeps at most the first `len` items, and all of the capacity.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Keeps no items, and all of the capacity.
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    /// Makes the length `len`, by dropping items from the end or by adding copies of `item`.
    pub fn resize(&mut self, len: usize, item: T) -> Result<()> {
        self.make_room(len)?;
        // SAFETY: within the capacity.
        (self.len..len).for_each(|index| unsafe { self.start.add(index).write(item) });
        self.len = len;
        Ok(())
    }

    /// Adds an item at the end.
    pub fn push(&mut self, item: T) -> Result<()> {
        self.extend_from_slice(&[item])
    }

    /// Adds a slice at the end.
    pub fn extend_from_slice(&mut self, items: &[T]) -> Result<()> {
        let len = self.len as u128 + items.len() as u128;
        self.make_room(len.try_into().map_err(|_| Error::SizeOverflow { len, item_size: size_of::<T>() })?)?;
        // SAFETY: within the capacity, which `items` cannot be part of.
        unsafe { self.start.add(self.len).as_ptr().copy_from_nonoverlapping(items.as_ptr(), items.len()) };
        self.len += items.len();
        Ok(())
    }

    /// Adds items until there are no more, or no room for more.
    pub(crate) fn fill_from(&mut self, items: &mut impl Iterator<Item = T>) {
        for item in items.take(self.capacity - self.len) {
            // SAFETY: within the capacity.
            unsafe { self.start.add(self.len).write(item) };
            self.len += 1;
        }
    }

    fn make_room(&mut self, len: usize) -> Result<()> {
        if len > self.capacity {
            let mut moved = Self::with_capacity(&self.device, len.max(self.capacity.saturating_mul(2)))?;
            moved.extend_from_slice(self)?;
            *self = moved;
        }
        Ok(())
    }
}

impl<T> Deref for PinnedVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items have been written.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T> DerefMut for PinnedVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl<T> Drop for PinnedVec<T> {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            // SAFETY: a transfer borrows the items until it is done.
            unsafe { self.device.managed().free_host(block) }
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for PinnedVec<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(formatter)
    }
}
