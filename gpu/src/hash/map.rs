//! A hash map as a pipeline sees it.
//!
//! A slot has its tag, its key if that is stored, and its value side by side, so that a look-up reads one sector of memory. No
//! kernel reads a map that is being changed, and a map always has an empty slot, at which every search ends.

use core::fmt;
use core::marker::PhantomData;

use super::key::{HashKey, Hashing, OwnHash, Rule, ValueHash, is_stored, tag_bytes};
use super::{KeyHasher, Seed};
use crate::argument::{Argument, Borrowed, Elided};
use crate::element::Element;
use crate::fingerprint::Fingerprint;
use crate::machine::{self, Registers};
use crate::slice::Slice;

/// Where the parts of a slot are, in bytes from its start. All that follows the tag is the slot's *payload*.
#[derive(Clone, Copy)]
pub struct SlotLayout {
    /// The size of the tag.
    pub tag_bytes: usize,
    /// The key, which is the tag itself unless it is stored.
    pub key: usize,
    /// The value.
    pub value: usize,
    /// The start of the payload.
    pub payload: usize,
    /// The size of the payload.
    pub payload_bytes: usize,
    /// The next slot.
    pub stride: usize,
}

impl SlotLayout {
    /// That of a map of these types. A payload is a `repr(C)` pair of a stored key and a value, or else just the value.
    pub const fn of<K, V, H: Hashing>() -> Self {
        let (tag_bytes, is_stored) = (tag_bytes::<K, H>(), is_stored::<K, H>());
        let (payload_bytes, align) = match is_stored {
            true => (size_of::<Payload<K, V>>(), align_of::<Payload<K, V>>()),
            false => (size_of::<V>(), align_of::<V>()),
        };
        assert!(align <= 256, "a map's keys and values are aligned to at most 256 bytes");
        let payload = tag_bytes.next_multiple_of(align);
        let (key, value) =
            if is_stored { (payload, payload + core::mem::offset_of!(Payload<K, V>, value)) } else { (0, payload) };
        Self {
            tag_bytes,
            key,
            value,
            payload,
            payload_bytes,
            stride: (payload + payload_bytes).next_multiple_of(tag_bytes),
        }
    }
}

/// What follows the tag where the key is stored.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Payload<K, V> {
    pub key: K,
    pub value: V,
}

/// A map's table, without its types.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slots<'a> {
    /// The bytes of the slots, and then those of the side slot.
    pub bytes: Slice<'a, u8>,
    /// The number of slots before the side slot. If it is zero, there is no side slot either.
    pub len: usize,
    /// See [`SlotLayout::stride`].
    pub stride: usize,
    /// The seed of the hash function.
    pub seed: Seed,
}

impl Slots<'_> {
    /// Visits the slots that a word may be in, with their numbers and the tag that it has there, until `visit` gives a result.
    /// There are slots, and this ends only by that result.
    #[inline(always)]
    #[track_caller]
    pub fn probe<R>(&self, word: u64, mut visit: impl FnMut(usize, *mut u8, u64) -> Option<R>) -> R {
        let start = self.bytes.readable_ptr().cast_mut();
        let (mut slot, tag) = super::start(word, super::scale(self.seed.mix(word), self.len), self.len);
        loop {
            if let Some(result) = visit(slot, start.wrapping_add(slot * self.stride), tag) {
                return result;
            }
            slot = if slot + 1 < self.len { slot + 1 } else { 0 };
        }
    }

    /// The first slot that has a word's tag and that `accept` takes, with what `read` has made of it beside its tag.
    ///
    /// # Safety
    /// The word is that of one of the map's keys, whether or not the map has that key.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn find<T>(
        &self,
        word: u64,
        read: impl Fn(*const u8) -> (u64, T),
        accept: impl Fn(&T) -> bool,
    ) -> Option<(usize, T)> {
        if self.len == 0 {
            return None;
        }
        self.probe(word, |slot, address, wanted| match read(address) {
            (tag, found) if tag == wanted && accept(&found) => Some(Some((slot, found))),
            (0, _) => Some(None),
            _ => None,
        })
    }
}

// SAFETY: it is a slice and some numbers.
unsafe impl Argument for Slots<'_> {
    type Kind = Borrowed;
    const LAYOUT: Fingerprint = Fingerprint::of::<Self>();

    #[inline(always)]
    fn blind(&mut self) {
        self.bytes.blind();
    }
}

/// The tag at the start of a slot.
///
/// # Safety
/// The slot is one of a table whose tags have this size.
#[inline(always)]
pub unsafe fn read_tag(slot: *const u8, bytes: usize) -> u64 {
    // SAFETY: the caller vouches for the tag.
    unsafe { if bytes == 4 { machine::load(slot.cast::<u32>()).into() } else { machine::load(slot.cast()) } }
}

/// A hash map that a pipeline's closures can capture and look keys up in. The caller passes a `&DeviceMap<K, V>`.
///
/// Like a [`Slice`]'s items, its entries can be read only inside closures.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MapView<'a, K, V, H = ValueHash> {
    slots: Slots<'a>,
    len: usize,
    types: PhantomData<(K, V, H)>,
}

/// A hash set that a pipeline's closures can test keys against. The caller passes a `&DeviceSet<K>`.
pub type SetView<'a, K> = MapView<'a, K, ()>;

impl<K, V, H> fmt::Debug for MapView<'_, K, V, H> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("MapView").field("len", &self.len).finish_non_exhaustive()
    }
}

impl<'a, K: Element, V: Element, H: Hashing> MapView<'a, K, V, H> {
    const SLOT: SlotLayout = SlotLayout::of::<K, V, H>();

    /// # Safety
    /// The slots are those of a map that is laid out as one of these types is, and whose values are valid `V`s.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn new(slots: Slots<'a>, len: usize) -> Self {
        Self { slots, len, types: PhantomData }
    }

    /// The number of entries.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no entries.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The slot and the value of the entry that has this word, and a key that `accept` takes if keys are stored.
    ///
    /// # Safety
    /// The word is that of a `K`.
    #[inline(always)]
    #[track_caller]
    pub(crate) unsafe fn locate(&self, word: u64, accept: impl Fn(&K) -> bool) -> Option<(usize, V)> {
        let SlotLayout { tag_bytes, key, value, stride, .. } = Self::SLOT;
        let slots = Slots { stride, ..self.slots };
        // SAFETY: a slot has this layout, and one with a tag has a payload. A slot of 8 or 16 bytes is aligned to its size.
        unsafe {
            if const { !is_stored::<K, H>() && matches!(Self::SLOT.stride, 8 | 16) } {
                // A second load of the same sector would cost the L1 cache as much as the first.
                let whole = |slot: *const u8| {
                    let mut words = Registers::<u32>::new();
                    words.load(0, stride / 4, slot.cast());
                    let high = if tag_bytes == 8 { u64::from(words.get(1)) << 32 } else { 0 };
                    (
                        u64::from(words.get(0)) | high,
                        words.words().byte_add(value).cast::<core::mem::MaybeUninit<V>>().read_unaligned(),
                    )
                };
                return slots.find(word, whole, |_| true).map(|(slot, value)| (slot, value.assume_init()));
            }
            let accept = |slot: &*const u8| !is_stored::<K, H>() || accept(&machine::load(slot.add(key).cast()));
            let (slot, address) = slots.find(word, |slot| (read_tag(slot, tag_bytes), slot), accept)?;
            Some((slot, machine::load(address.add(value).cast())))
        }
    }
}

impl<K: HashKey, V: Element> MapView<'_, K, V> {
    /// The value of a key, if the map has it.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, key: K) -> Option<V> {
        let word = ValueHash.word(&key, self.slots.seed);
        // SAFETY: it is a key's word.
        unsafe { self.locate(word, |stored| ValueHash.same(stored, &key)) }.map(|(_, value)| value)
    }

    /// Whether the map has a key.
    #[inline(always)]
    #[track_caller]
    pub fn contains(&self, key: K) -> bool {
        self.get(key).is_some()
    }
}

impl<K: Element, V: Element> MapView<'_, K, V, OwnHash> {
    /// The value of the key that `is_wanted` accepts, among those for which `keyed_by`'s hash function wrote what `hash` writes.
    ///
    /// What is looked for need not be a `K`: it may be a word of another text.
    #[inline(always)]
    #[track_caller]
    pub fn get_by(&self, hash: impl FnOnce(&mut KeyHasher), is_wanted: impl Fn(&K) -> bool) -> Option<V> {
        // SAFETY: any hasher's word may be a key's.
        unsafe { self.locate(KeyHasher::word(self.slots.seed, hash), is_wanted) }.map(|(_, value)| value)
    }
}

// SAFETY: it is its slots and a number.
unsafe impl<K: Element, V: Element, H: Hashing> Argument for MapView<'_, K, V, H> {
    type Kind = Borrowed;
    const LAYOUT: Fingerprint = Fingerprint::of::<Self>().field::<K>(0).field::<V>(Self::SLOT.value);

    #[inline(always)]
    fn blind(&mut self) {
        self.slots.blind();
    }
}

impl<'a, K: Element, V: Element, H: Hashing> Elided<'a> for fn(MapView<'_, K, V, H>) {
    type Full = MapView<'a, K, V, H>;
}

/// A hash map that a pipeline's last step adds to, with `combine_into`. The caller passes a `&mut DeviceMap<K, V>`.
#[repr(C)]
pub struct MapMut<'a, K, V, H = ValueHash> {
    /// The host's map, which only the step's host half looks at.
    map: *mut (),
    borrow: PhantomData<&'a mut (K, V, H)>,
}

/// A hash set that a pipeline's last step adds to, with `insert_into`. The caller passes a `&mut DeviceSet<K>`.
pub type SetMut<'a, K> = MapMut<'a, K, ()>;

impl<K, V, H> fmt::Debug for MapMut<'_, K, V, H> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("MapMut").finish_non_exhaustive()
    }
}

impl<K, V, H> MapMut<'_, K, V, H> {
    /// # Safety
    /// The address is that of a `DeviceMap` of these types, which is for this value alone for its lifetime.
    #[doc(hidden)]
    pub unsafe fn new(map: *mut ()) -> Self {
        Self { map, borrow: PhantomData }
    }

    #[doc(hidden)]
    pub fn as_ptr(&self) -> *mut () {
        self.map
    }
}

// SAFETY: no kernel follows the address, and nothing is owned.
unsafe impl<K: Element, V: Element, H: Hashing> Argument for MapMut<'_, K, V, H> {
    type Kind = Borrowed;
    const LAYOUT: Fingerprint = MapView::<K, V, H>::LAYOUT;
}

impl<'a, K: Element, V: Element, H: Hashing> Elided<'a> for fn(MapMut<'_, K, V, H>) {
    type Full = MapMut<'a, K, V, H>;
}
