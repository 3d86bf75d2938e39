//! A table of groups that many threads fill at once, in shared or in global memory.
//!
//! It is three arrays, of tags, of keys if they are stored, and of cells, and it starts as zeros. The tags are apart from the cells,
//! so that once all keys are in, no write disturbs the cache lines that the searches read.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use crate::hash::key::{Hashing, is_stored, key_of, tag_bytes};
use crate::hash::{self, Seed};
use crate::machine::{self, Address};

/// The size of a table.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Size {
    /// The slots before the side slot.
    pub slots: usize,
    /// The cells of each slot, a power of two, among which threads spread so that they meet less often.
    pub copies: u32,
    /// The most slots that a search looks at.
    pub probes: u32,
}

/// A key as a table takes it.
#[derive(Clone, Copy)]
pub struct Key<K: Copy> {
    /// See [`hash`].
    pub word: u64,
    /// The key itself, if keys are stored.
    pub stored: MaybeUninit<K>,
}

/// A table of `K`s, which are compared as `H` says, with a `C` for each.
pub struct Table<K, H, C> {
    start: Address<u8>,
    size: Size,
    types: PhantomData<(K, H, C)>,
}

impl<K: Copy, H: Hashing, C: Copy> Table<K, H, C> {
    const IS_STORED: bool = is_stored::<K, H>();
    const TAG_BYTES: usize = tag_bytes::<K, H>();
    const KEY_BYTES: usize = if Self::IS_STORED { size_of::<K>().next_multiple_of(4) } else { 0 };
    const ALIGN: usize = {
        assert!(align_of::<(K, C)>() <= 256, "a group's key and value are aligned to at most 256 bytes");
        align_of::<(u128, K, C)>()
    };

    /// The bytes for each slot of a table with so many copies.
    pub const fn slot_bytes(copies: u32) -> usize {
        Self::TAG_BYTES + Self::KEY_BYTES + copies as usize * size_of::<C>()
    }

    /// The bytes of a table, which are a multiple of 16.
    #[inline(always)]
    pub const fn bytes(size: Size) -> usize {
        Self::slot_bytes(size.copies).saturating_mul(Self::room(size))
    }

    /// The items in each array: the slots and the side slot, and as many more as keep the next array aligned.
    #[inline(always)]
    const fn room(size: Size) -> usize {
        (size.slots + 1).next_multiple_of(Self::ALIGN / 4)
    }

    /// The table at an address that is aligned as an allocation is, or at the start of shared memory.
    #[inline(always)]
    pub fn at(start: Address<u8>, size: Size) -> Self {
        Self { start, size, types: PhantomData }
    }

    #[inline(always)]
    fn tag(&self, slot: usize) -> Address<u8> {
        self.start.at(slot * Self::TAG_BYTES)
    }

    #[inline(always)]
    fn key(&self, slot: usize) -> Address<K> {
        self.start.at(Self::room(self.size) * Self::TAG_BYTES + slot * Self::KEY_BYTES)
    }

    /// The cell of a slot that a thread with this number is to use. A slot's cells are in different banks of shared memory, and in
    /// different sectors of global memory.
    #[inline(always)]
    pub fn cell(&self, slot: usize, user: u32) -> Address<C> {
        let (room, copy) = (Self::room(self.size), (user & (self.size.copies - 1)) as usize);
        let index = if self.start.is_shared() { slot * self.size.copies as usize + copy } else { copy * room + slot };
        self.start.at(room * (Self::TAG_BYTES + Self::KEY_BYTES) + index * size_of::<C>())
    }

    /// The slot of a key and whether this call has put it there, unless the search has had its `probes`.
    ///
    /// A stored key's slot is taken with the second bit of its tag clear, and gets that bit once the key has been written.
    ///
    /// # Safety
    /// The table started as zeros, and only this function has touched its tags and keys. The word is the key's.
    #[inline(always)]
    pub unsafe fn claim(
        &self,
        key: &Key<K>,
        (seed, mut probes): (Seed, u32),
        same: impl Fn(&K, &K) -> bool,
    ) -> Option<(usize, bool)> {
        let (slots, hash, is_wide) = (self.size.slots, seed.mix(key.word), Self::TAG_BYTES == 8);
        let home = match self.start.is_shared() {
            true => machine::wide_product((hash >> 32) as u32, slots as u32).1 as usize,
            false => hash::scale(hash, slots),
        };
        let (mut slot, tag) = hash::start(key.word, home, slots);
        let taken = if Self::IS_STORED { tag ^ 2 } else { tag };
        // SAFETY: the slot is the table's. A key is read only after acquiring the tag that was released after it had been written.
        unsafe {
            loop {
                let mut seen = machine::atomic_load(self.tag(slot), is_wide, Self::IS_STORED);
                if seen == 0 {
                    seen = machine::compare_and_swap(self.tag(slot), is_wide, [0, taken], Self::IS_STORED);
                    if seen == 0 {
                        if Self::IS_STORED {
                            self.key(slot).write(key.stored.assume_init());
                            machine::atomic::wide::store(self.tag(slot).at(0), tag, true);
                        }
                        return Some((slot, true));
                    }
                }
                while Self::IS_STORED && seen == taken {
                    machine::pause(32);
                    seen = machine::atomic_load(self.tag(slot), is_wide, true);
                }
                if seen == tag && (!Self::IS_STORED || same(&self.key(slot).read(), key.stored.assume_init_ref())) {
                    return Some((slot, false));
                }
                if probes <= 1 {
                    return None;
                }
                let is_last = if self.start.is_shared() { slot as u32 + 1 >= slots as u32 } else { slot + 1 >= slots };
                (slot, probes) = (if is_last { 0 } else { slot + 1 }, probes - 1);
            }
        }
    }

    /// The key in a slot, if it has one.
    ///
    /// # Safety
    /// The slot is the table's or its side slot, and a barrier or a launch has come after the last claim.
    #[inline(always)]
    pub unsafe fn key_at(&self, slot: usize) -> Option<Key<K>> {
        // SAFETY: a slot with a tag has its key.
        unsafe {
            let tag = if Self::TAG_BYTES == 8 {
                self.tag(slot).at(0).read()
            } else {
                self.tag(slot).at::<u32>(0).read().into()
            };
            (tag != 0).then(|| Key {
                word: if slot == self.size.slots { 0 } else { tag },
                stored: if Self::IS_STORED { MaybeUninit::new(self.key(slot).read()) } else { MaybeUninit::uninit() },
            })
        }
    }

    /// The key that a table has given.
    ///
    /// # Safety
    /// That was a table of this type.
    #[inline(always)]
    pub unsafe fn original(key: Key<K>) -> K {
        // SAFETY: either the key is stored, or its word is its bits.
        unsafe { if Self::IS_STORED { key.stored.assume_init() } else { key_of(key.word) } }
    }
}
