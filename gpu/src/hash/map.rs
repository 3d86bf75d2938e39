//! A hash map as a pipeline sees it.
//!
//! A slot has its tag, its key if that is stored, and its value side by side, so that a look-up reads one sector of memory. Small
//! slots make *buckets* of 16 bytes, which one load reads, and a search starts at the start of one. No kernel reads a map that
//! is being changed, and a map always has an empty slot, at which every search ends.

use core::fmt;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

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
    /// The slots in a bucket, which are 1 unless slots are small and fill 16 bytes.
    pub bucket: usize,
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
        let stride = (payload + payload_bytes).next_multiple_of(tag_bytes);
        let bucket = if !is_stored && 16usize.is_multiple_of(stride) { 16 / stride } else { 1 };
        Self { tag_bytes, key, value, payload, payload_bytes, stride, bucket }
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
    /// The number of slots before the side slot, which is the first of one more bucket. If it is zero, there is no such bucket.
    pub len: usize,
    /// See [`SlotLayout::stride`].
    pub stride: usize,
    /// See [`SlotLayout::bucket`].
    pub bucket: usize,
    /// The seed of the hash function.
    pub seed: Seed,
}

impl Slots<'_> {
    /// Visits every `step`-th slot from the first that a word may be in, with the tag that it has there, until `visit` gives a result.
    /// There are slots, and this ends only by that result.
    #[inline(always)]
    #[track_caller]
    pub fn probe<R>(
        &self,
        (word, is_wide): (u64, bool),
        step: usize,
        mut visit: impl FnMut(*mut u8, u64) -> Option<R>,
    ) -> R {
        let home = super::scale(self.seed.hash(word, is_wide), self.len) & !(self.bucket - 1);
        let ((slot, tag), start) = (super::start(word, home, self.len), self.bytes.readable_ptr().cast_mut());
        let (mut address, end) = (start.wrapping_add(slot * self.stride), start.wrapping_add(self.len * self.stride));
        loop {
            if let Some(result) = visit(address, tag) {
                return result;
            }
            address = address.wrapping_add(step * self.stride);
            address = if address == end { start } else { address };
        }
    }

    /// The first slot that has a word's tag and that `accept` takes.
    ///
    /// # Safety
    /// The word is that of one of the map's keys, whether or not the map has that key, and its tags have this size.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn find(&self, word: u64, tag_bytes: usize, accept: impl Fn(*const u8) -> bool) -> Option<*const u8> {
        if self.len == 0 {
            return None;
        }
        // SAFETY: each slot starts with such a tag.
        self.probe((word, tag_bytes == 8), 1, |slot, wanted| match unsafe { read_tag(slot, tag_bytes) } {
            tag if tag == wanted && accept(slot) => Some(Some(slot.cast_const())),
            0 => Some(None),
            _ => None,
        })
    }

    /// The number of the slot at an address.
    #[inline(always)]
    pub fn number_of(&self, slot: *const u8) -> usize {
        (slot.addr() - self.bytes.as_ptr().addr()) / self.stride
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

    /// The slots, with those of their numbers that the types tell as constants.
    #[inline(always)]
    fn slots(&self) -> Slots<'a> {
        Slots { stride: Self::SLOT.stride, bucket: Self::SLOT.bucket, ..self.slots }
    }

    /// The slot and the value of the entry that has this word, and a key that `accept` takes if keys are stored.
    ///
    /// # Safety
    /// The word is that of a `K`.
    #[inline(always)]
    #[track_caller]
    pub(crate) unsafe fn locate(&self, word: u64, accept: impl Fn(&K) -> bool) -> Option<(usize, V)> {
        let (SlotLayout { tag_bytes, key, value, .. }, slots) = (Self::SLOT, self.slots());
        // SAFETY: a slot has this layout, and one with a tag has a payload.
        unsafe {
            let accept = |slot: *const u8| !is_stored::<K, H>() || accept(&machine::load(slot.add(key).cast()));
            let slot = slots.find(word, tag_bytes, accept)?;
            Some((slots.number_of(slot), machine::load(slot.add(value).cast())))
        }
    }

    /// The value of a word that is its own key, in a table whose buckets have 16 bytes.
    ///
    /// # Safety
    /// As for [`Self::locate`].
    #[inline(always)]
    #[track_caller]
    unsafe fn get_by_buckets(&self, word: u64) -> Option<V> {
        let SlotLayout { tag_bytes, value, stride, bucket, .. } = Self::SLOT;
        if self.slots.len == 0 {
            return None;
        }
        // SAFETY: a bucket is aligned to its size, its slots have this layout, and one with a tag has a value.
        unsafe {
            let (is_found, value) = self.slots().probe((word, tag_bytes == 8), bucket, |address, wanted| {
                let (mut words, mut is_found, mut found, mut tag) =
                    (Registers::<u32>::new(), false, MaybeUninit::uninit(), 0);
                words.load(0, 4, address.cast());
                for first in (0..bucket).map(|slot| slot * stride / 4) {
                    tag = u64::from(words.get(first))
                        | if tag_bytes == 8 { u64::from(words.get(first + 1)) << 32 } else { 0 };
                    let own = words.words().add(first).byte_add(value).cast::<MaybeUninit<V>>().read_unaligned();
                    (is_found, found) = (is_found | (tag == wanted), if is_found { found } else { own });
                }
                // A bucket fills from its start, so it has an empty slot if its last one is.
                (is_found | (tag == 0)).then_some((is_found, found))
            });
            is_found.then(|| value.assume_init())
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
        unsafe {
            if const { !is_stored::<K, ValueHash>() && Self::SLOT.bucket * Self::SLOT.stride == 16 } {
                return self.get_by_buckets(word);
            }
            self.locate(word, |stored| ValueHash.same(stored, &key)).map(|(_, value)| value)
        }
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
