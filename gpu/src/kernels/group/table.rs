//! A table of groups that many threads fill at once, in shared or in global memory.
//!
//! It is three arrays, of tags, of keys if they are stored, and of cells, and it starts as zeros. The tags are apart from the cells,
//! so that once all keys are in, no write disturbs the cache lines that the searches read.

use core::hint::select_unpredictable;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

use crate::hash;
use crate::hash::key::{Hashing, is_stored, key_of, tag_bytes};
use crate::machine::{self, Address, Word};

/// A search in shared memory starts at a multiple of so many slots, whose tags it reads at once.
pub const BUCKET: usize = 4;

/// The size of a table.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Size {
    /// The slots before the side slot. In shared memory they are whole buckets.
    pub slots: usize,
    /// The cells of each slot, a power of two, among which threads spread so that they meet less often.
    pub copies: u32,
    /// The most slots that a search looks at. In shared memory they are whole buckets too.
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

impl<K: Copy> Key<K> {
    /// Stands in where there is no key. No stored key has its word.
    pub const NONE: Self = Self { word: 0, stored: MaybeUninit::uninit() };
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

    /// Compares two words. Left to itself, LLVM would compare narrow ones in 64 bits, which takes twice the instructions.
    #[inline(always)]
    pub fn is_same_word(left: u64, right: u64) -> bool {
        if Self::TAG_BYTES == 8 { left == right } else { machine::freeze(Word::new(left as u32)) == right as u32 }
    }

    /// The slot at which the search for a hash starts.
    #[inline(always)]
    pub fn home(&self, hash: u32) -> usize {
        match self.start.is_shared() {
            true => machine::wide_product(hash, (self.size.slots / BUCKET) as u32).1 as usize * BUCKET,
            false => hash::scale(hash, self.size.slots),
        }
    }

    /// The slot of a key in the bucket of shared memory that starts at `first`, and whether that bucket is full.
    ///
    /// # Safety
    /// As for [`Self::claim`].
    #[inline(always)]
    pub unsafe fn find_in_bucket(
        &self,
        key: &Key<K>,
        first: usize,
        same: impl Fn(&K, &K) -> bool,
    ) -> (Option<usize>, bool) {
        let Address::Shared(bucket) = self.tag(first) else { return (None, false) };
        // SAFETY: the bucket is the table's, and a key is read only after acquiring its tag.
        unsafe {
            let [a, b, c, last] = machine::atomic::load_four_shared(bucket, Self::TAG_BYTES == 8, Self::IS_STORED);
            let [a, b, c, d] = [a == key.word, b == key.word, c == key.word, last == key.word];
            let slot = first + select_unpredictable(a | b, usize::from(!a), 2 + usize::from(!c));
            let is_same = || !Self::IS_STORED || same(&self.key(slot).read(), key.stored.assume_init_ref());
            (((a | b | c | d) & !Self::is_same_word(key.word, 0) && is_same()).then_some(slot), last != 0)
        }
    }

    /// [`Self::claim`] in shared memory, which passes over a full bucket in one step. A key may get a second slot.
    ///
    /// # Safety
    /// As for that function.
    #[inline(always)]
    pub unsafe fn claim_by_buckets(&self, key: &Key<K>, hash: u32, same: impl Fn(&K, &K) -> bool) -> Option<usize> {
        let (mut first, mut probes) = (self.home(hash), self.size.probes);
        // SAFETY: the functions have the same conditions.
        unsafe {
            loop {
                match self.find_in_bucket(key, first, &same) {
                    (Some(slot), _) => return Some(slot),
                    (None, true) if key.word != 0 => probes -= BUCKET as u32,
                    _ => return self.claim(key, (first, probes), &same).map(|(slot, _)| slot),
                }
                if probes == 0 {
                    return None;
                }
                first = if (first + BUCKET) as u32 == self.size.slots as u32 { 0 } else { first + BUCKET };
            }
        }
    }

    /// The slot of a key and whether this call has put it there, unless the search from `first` has had its `probes`.
    ///
    /// A stored key's slot is taken with the second bit of its tag clear, and gets that bit once the key has been written.
    ///
    /// # Safety
    /// The table started as zeros, and only this function has changed its tags and keys. A word that is stored has its low bits.
    #[inline(always)]
    pub unsafe fn claim(
        &self,
        key: &Key<K>,
        (first, mut probes): (usize, u32),
        same: impl Fn(&K, &K) -> bool,
    ) -> Option<(usize, bool)> {
        let (slots, is_wide) = (self.size.slots, Self::TAG_BYTES == 8);
        let (mut slot, tag) = hash::start(key.word, first, slots);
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
                            machine::atomic::wide::publish(self.tag(slot).at(0), tag, true);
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
