//! What a thread has of a batch on its way to the tables.

use core::hint::select_unpredictable;
use core::mem::MaybeUninit;

use super::table::Key;

/// The most positions in a batch.
pub const MOST_SLOTS: usize = 8;

/// A key, and the total of some of its items.
pub type Group<K, T> = (Key<K>, T);

/// A group or none for each slot of a batch. Slots are named by constants, so that all stay in registers.
pub struct Groups<K: Copy, T: Copy> {
    /// Every slot has some word, so that a search for it needs no branch.
    keys: [Key<K>; MOST_SLOTS],
    totals: [MaybeUninit<T>; MOST_SLOTS],
    /// A bit for each slot that has a group.
    present: u32,
}

impl<K: Copy, T: Copy> Groups<K, T> {
    /// No slot has a group.
    #[inline(always)]
    pub fn new() -> Self {
        Self { keys: [Key::NONE; _], totals: [MaybeUninit::uninit(); _], present: 0 }
    }

    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.present.count_ones()
    }

    #[inline(always)]
    pub fn has(&self, slot: usize) -> bool {
        self.present >> slot & 1 == 1
    }

    /// The key of a slot's group, or any if it has none.
    #[inline(always)]
    pub fn key(&self, slot: usize) -> Key<K> {
        self.keys[slot]
    }

    /// # Safety
    /// The slot has a group.
    #[inline(always)]
    pub unsafe fn total(&self, slot: usize) -> T {
        // SAFETY: a slot gets its bit along with its total.
        unsafe { self.totals[slot].assume_init() }
    }

    #[inline(always)]
    pub fn get(&self, slot: usize) -> Option<Group<K, T>> {
        // SAFETY: the slot has a group.
        self.has(slot).then(|| (self.keys[slot], unsafe { self.total(slot) }))
    }

    #[inline(always)]
    pub fn put(&mut self, slot: usize, (key, total): Group<K, T>) {
        (self.keys[slot], self.totals[slot], self.present) = (key, MaybeUninit::new(total), self.present | 1 << slot);
    }

    #[inline(always)]
    pub fn remove_if(&mut self, slot: usize, is_done: bool) {
        self.present &= !(u32::from(is_done) << slot);
    }

    /// The item of the first slot that has a group. An index would put them all in local memory, and so would selecting a key and a
    /// total as one, by the padding between them.
    #[inline(always)]
    fn first<U: Copy>(&self, items: &[U; MOST_SLOTS], slots: usize) -> U {
        (0..slots - 1).rfold(items[slots - 1], |later, slot| select_unpredictable(self.has(slot), items[slot], later))
    }

    /// Takes the first group among so many slots.
    #[inline(always)]
    pub fn pop(&mut self, slots: usize) -> Option<Group<K, T>> {
        if self.present == 0 {
            return None;
        }
        let (key, total) = (self.first(&self.keys, slots), self.first(&self.totals, slots));
        self.present &= self.present - 1;
        // SAFETY: it is that of the lowest bit.
        Some((key, unsafe { total.assume_init() }))
    }
}
