//! The map, and its methods for any key.

use std::fmt;
use std::marker::PhantomData;
use std::ptr;

use devvec_gpu::argument::Borrowed;
use devvec_gpu::hash::Seed;
use devvec_gpu::hash::map::SlotLayout;
use devvec_gpu::kernel::{Hashing, MapMut, MapView, OwnHash, ValueHash};

use super::table::Table;
use crate::call::{Call, Lend, Prepared};
use crate::{Device, DeviceSlice, DeviceVec, Element, Error, Result, Storable};

/// A hash map on a device, which is built, searched and changed in bulk.
///
/// Keys that are numbers have built-in methods. Any [`HashKey`](crate::kernel::HashKey) can be a key in pipelines, which read a map
/// as a [`MapView`] and add to it as a [`MapMut`]. Every value of a key is allowed. Of floats, 0.0 and -0.0 are one key, and so are
/// all NaNs.
///
/// The table has 1.5 to 2.9 slots for each entry, so a map of `u32` pairs takes at most 23 bytes for each, and 20 more. A method that
/// changes it waits for the device, and if it fails, leaves the map as it was.
///
/// ```
/// # use devvec::prelude::*;
/// let device = Device::auto()?;
/// let (keys, values) = (DeviceVec::from_slice(&device, &[7u32, 0, 7])?, DeviceVec::from_slice(&device, &['a', 'b', 'c'])?);
/// let map = DeviceMap::from_pairs(&keys, &values)?;
/// let found = map.get_each(&DeviceVec::from_slice(&device, &[0, 1, 7])?)?;
/// assert_eq!(found.to_vec()?, [Some('b'), None, Some('c')]);
/// # Ok::<(), devvec::Error>(())
/// ```
pub struct DeviceMap<K, V, H = ValueHash> {
    pub(super) table: Table,
    /// Any value, once there has been one. It shows how an `Option<V>` is laid out.
    pub(super) example: Option<V>,
    types: PhantomData<(K, H)>,
}

/// A hash set on a device: a map with no values.
///
/// ```
/// # use devvec::prelude::*;
/// let device = Device::auto()?;
/// let mut set = DeviceSet::from_keys(&DeviceVec::from_slice(&device, &[3, -1, 3])?)?;
/// assert_eq!(set.insert_keys(&DeviceVec::from_slice(&device, &[3, 8])?)?, 1);
/// assert_eq!(set.contains_each(&DeviceVec::from_slice(&device, &[8, 9])?)?.to_vec()?, [true, false]);
/// # Ok::<(), devvec::Error>(())
/// ```
pub type DeviceSet<K> = DeviceMap<K, ()>;

impl<K: Element, V: Storable> DeviceMap<K, V> {
    /// An empty map. Nothing is allocated.
    pub fn new(device: &Device) -> Self {
        Self::empty(device)
    }
}

impl<K: Element, V: Storable> DeviceMap<K, V, OwnHash> {
    /// An empty map for keys that pipelines hash and compare with closures. They add to it after
    /// [`keyed_by`](crate::kernel::Groups::keyed_by), and search it with [`MapView::get_by`].
    pub fn with_own_hash(device: &Device) -> Self {
        Self::empty(device)
    }
}

impl<K: Element, V: Storable, H: Hashing> DeviceMap<K, V, H> {
    fn empty(device: &Device) -> Self {
        Self { table: Table::new(device, const { SlotLayout::of::<K, V, H>() }), example: None, types: PhantomData }
    }

    /// The device that holds the map.
    pub fn device(&self) -> &Device {
        self.table.device()
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.table.len
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many entries there is room for.
    pub fn capacity(&self) -> usize {
        self.table.capacity()
    }

    /// Makes room for `additional` more entries.
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        let _call = self.changing("DeviceMap::reserve")?;
        self.table.reserve(additional).map(drop)
    }

    /// Drops all entries, and frees the table.
    pub fn clear(&mut self) {
        *self = Self::empty(self.device());
    }

    /// That of the hash function, whose high bits give a key's place in the table.
    pub(in crate::algorithms) fn seed(&self) -> Seed {
        self.table.raw().seed
    }

    /// The keys. Their order is not set, but is that of [`Self::values`] and [`Self::entries`] until the map is changed.
    pub fn keys(&self) -> Result<DeviceVec<K>> {
        // SAFETY: each slot has an entry, and a tag that is not a hash starts with the bytes of its key.
        unsafe { self.table.column(&self.table.full_slots(None)?, self.table.layout.key, 1) }
    }

    /// The values.
    pub fn values(&self) -> Result<DeviceVec<V>> {
        // SAFETY: each slot has an entry.
        unsafe { self.table.column(&self.table.full_slots(None)?, self.table.layout.value, 1) }
    }

    /// The keys, and the value of each.
    pub fn entries(&self) -> Result<(DeviceVec<K>, DeviceVec<V>)> {
        let (slots, SlotLayout { key, value, .. }) = (self.table.full_slots(None)?, self.table.layout);
        // SAFETY: as in `keys`.
        unsafe { Ok((self.table.column(&slots, key, 1)?, self.table.column(&slots, value, 1)?)) }
    }

    /// Keeps the entries for which `mask` is true, in the order of [`Self::entries`], and returns their number. This removes keys of any
    /// type. It builds a new table.
    #[track_caller]
    pub fn retain_mask(&mut self, mask: &DeviceSlice<bool>) -> Result<usize> {
        let _call = self.changing("DeviceMap::retain_mask")?;
        Error::same_len(self.len(), mask.len())?;
        let kept = self.table.full_slots(None)?.filter_mask(mask)?;
        // SAFETY: they are some of the full slots.
        unsafe { self.table.rebuild(&kept, kept.len()) }.map(|()| self.len())
    }

    /// Comes before a change, whose outcome the host must know. The result names the method in errors for as long as it lives.
    #[track_caller]
    pub(super) fn changing(&self, method: &'static str) -> Result<impl Sized + use<K, V, H>> {
        let call = self.device().calling(method);
        self.device().managed().refuse_in_capture("a call that changes a map")?;
        self.device().ask(crate::Caller::new(method, None)).map(|()| call)
    }

    /// Comes before values are added.
    pub(super) fn note_example(&mut self, values: &DeviceSlice<V>) -> Result<()> {
        if self.example.is_none() {
            self.example = values.first()?;
        }
        Ok(())
    }

    /// The map as one of other types, for a shipped kernel.
    ///
    /// # Safety
    /// Their slots are laid out alike, and the values are valid as the others.
    pub(super) unsafe fn prepared_as<W: Element, U: Element>(&self) -> Prepared<MapView<'_, W, U, H>> {
        // SAFETY: the caller vouches for the types, and the slots are on this device.
        unsafe { Prepared::new(self.device(), MapView::new(self.table.raw(), self.len())) }
    }
}

impl<K: Element, V: Storable, H: Hashing> fmt::Debug for DeviceMap<K, V, H> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "a map of {} entries on {}", self.len(), self.device())
    }
}

// SAFETY: the device is checked, and the lifetime is the borrow's.
unsafe impl<'a, K: Element, V: Element, H: Hashing> Lend<Borrowed> for MapView<'a, K, V, H> {
    type Host = &'a DeviceMap<K, V, H>;

    fn device(map: &Self::Host) -> Option<&Device> {
        Some(map.device())
    }

    fn lend(map: Self::Host, call: &Call) -> Result<Self> {
        // SAFETY: the types are the map's own.
        call.device().check_same(map.device()).map(|()| unsafe { MapView::new(map.table.raw(), map.len()) })
    }
}

// SAFETY: the device is checked, and the lifetime is the borrow's.
unsafe impl<'a, K: Element, V: Element, H: Hashing> Lend<Borrowed> for MapMut<'a, K, V, H> {
    type Host = &'a mut DeviceMap<K, V, H>;

    fn device(map: &Self::Host) -> Option<&Device> {
        Some(map.device())
    }

    fn lend(map: Self::Host, call: &Call) -> Result<Self> {
        // SAFETY: the borrow is exclusive.
        call.device().check_same(map.device()).map(|()| unsafe { MapMut::new(ptr::from_mut(map).cast()) })
    }
}
