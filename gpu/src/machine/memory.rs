//! Typed access to registers, shared memory and global memory, in the widest pieces that alignment allows.

use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr::copy_nonoverlapping;

use super::{
    Piece, Word, load_global, load_global_racy, load_shared, shared_base, store_global, store_global_racy, store_shared,
};

/// The widest piece that divides `bytes`.
pub const fn piece_bytes(bytes: usize) -> usize {
    1 << (bytes | 16).trailing_zeros()
}

/// About how many registers an item takes, where each narrow field has one of its own.
pub const fn registers_of<T>() -> usize {
    size_of::<T>() / if align_of::<T>() < 4 { align_of::<T>() } else { 4 }
}

/// Whether the driver's compiler takes so long over each copy of the code that works on such an item, that a kernel
/// should have few of them.
pub const fn is_large<T>() -> bool {
    registers_of::<T>() > 32
}

#[inline(always)]
unsafe fn read_pieces(to: *mut u8, bytes: usize, piece: usize, read: impl Fn(usize) -> Piece) {
    for index in 0..bytes / piece {
        // SAFETY: the caller has `bytes` of room at `to`, and a piece is at most 16 bytes.
        unsafe { copy_nonoverlapping(read(index * piece).as_ptr().cast(), to.add(index * piece), piece) };
    }
}

#[inline(always)]
unsafe fn write_pieces(from: *const u8, bytes: usize, piece: usize, write: impl Fn(usize, Piece)) {
    for index in 0..bytes / piece {
        let mut words: Piece = [Word::uninit(); 4];
        // SAFETY: the caller has `bytes` at `from`, and a piece is at most 16 bytes.
        unsafe { copy_nonoverlapping(from.add(index * piece), words.as_mut_ptr().cast(), piece) };
        write(index * piece, words);
    }
}

/// Whether rustc takes the item for an integer of an odd width. Where one of those straddles two words of an array that are
/// also used whole, LLVM leaves the array in local memory. So [`Registers`] moves such an item by bytes.
const fn is_odd<T>() -> bool {
    cfg!(target_arch = "nvptx64") && matches!(size_of::<T>(), 3 | 5..=7)
}

/// Copies an item that [`is_odd`]. A loop over its bytes would be turned back into one copy.
#[inline(always)]
unsafe fn copy_by_bytes<T>(from: *const T, to: *mut T) {
    let (from, to) = (from.cast::<MaybeUninit<u8>>(), to.cast::<MaybeUninit<u8>>());
    // SAFETY: the caller has an item at the one address, and room for it at the other.
    let byte = |at: usize| (at < size_of::<T>()).then(|| unsafe { to.add(at).write(from.add(at).read()) });
    _ = [byte(0), byte(1), byte(2), byte(3), byte(4), byte(5), byte(6)];
}

#[inline(always)]
unsafe fn read_by_bytes<T>(from: *const T) -> T {
    let mut item = MaybeUninit::uninit();
    // SAFETY: the caller has an item there, and all its bytes are copied.
    unsafe {
        copy_by_bytes(from, item.as_mut_ptr());
        item.assume_init()
    }
}

/// Reads one item of global memory.
///
/// # Safety
/// As for [`core::ptr::read`].
#[inline(always)]
pub unsafe fn load<T: Copy>(from: *const T) -> T {
    // SAFETY: both arms read exactly the item, which is aligned to the piece.
    unsafe {
        if cfg!(not(target_arch = "nvptx64")) {
            super::check_global(from.cast(), size_of::<T>());
            return from.read();
        }
        let (mut item, piece) = (MaybeUninit::<T>::uninit(), const { piece_bytes(align_of::<T>()) });
        read_pieces(item.as_mut_ptr().cast(), size_of::<T>(), piece, |at| load_global(from.byte_add(at).cast(), piece));
        item.assume_init()
    }
}

/// Writes one item of global memory.
///
/// # Safety
/// As for [`core::ptr::write`].
#[inline(always)]
pub unsafe fn store<T: Copy>(to: *mut T, item: T) {
    // SAFETY: both arms write exactly the item, which is aligned to the piece.
    unsafe {
        if cfg!(not(target_arch = "nvptx64")) {
            super::check_global(to.cast(), size_of::<T>());
            return to.write(item);
        }
        let piece = const { piece_bytes(align_of::<T>()) };
        write_pieces((&raw const item).cast(), size_of::<T>(), piece, |at, words| {
            store_global(to.byte_add(at).cast(), piece, words);
        });
    }
}

/// Reads a `V` of global memory that holds `Item`s, which other threads may be writing. Each of its pieces is from some write.
///
/// # Safety
/// As for [`core::ptr::read`], but for races. Any mix of the pieces that may be written is valid.
#[inline(always)]
pub unsafe fn load_racy<V: Copy, Item>(from: *const V) -> V {
    let (mut value, wide, narrow) =
        (MaybeUninit::<V>::uninit(), const { piece_bytes(size_of::<V>()) }, const { piece_bytes(align_of::<Item>()) });
    // SAFETY: each arm reads exactly the value, which is aligned to that arm's piece.
    unsafe {
        let to = value.as_mut_ptr().cast();
        if wide <= narrow || cfg!(not(target_arch = "nvptx64")) {
            read_pieces(to, size_of::<V>(), narrow, |at| load_global_racy(from.byte_add(at).cast(), narrow));
        } else if from.addr().is_multiple_of(wide) {
            read_pieces(to, size_of::<V>(), wide, |at| load_global_racy(from.byte_add(at).cast(), wide));
        } else {
            super::aside(
                #[inline(always)]
                || read_pieces(to, size_of::<V>(), narrow, |at| load_global_racy(from.byte_add(at).cast(), narrow)),
            );
        }
        value.assume_init()
    }
}

/// The store that goes with [`load_racy`].
///
/// # Safety
/// As for [`core::ptr::write`], but for races. Any mix of the pieces that may be written is valid.
#[inline(always)]
pub unsafe fn store_racy<V: Copy, Item>(to: *mut V, value: V) {
    let (from, wide, narrow) =
        ((&raw const value).cast(), const { piece_bytes(size_of::<V>()) }, const { piece_bytes(align_of::<Item>()) });
    // SAFETY: each arm writes exactly the value, which is aligned to that arm's piece.
    unsafe {
        if wide > narrow && to.addr().is_multiple_of(wide) && cfg!(target_arch = "nvptx64") {
            write_pieces(from, size_of::<V>(), wide, |at, words| {
                store_global_racy(to.byte_add(at).cast(), wide, words)
            });
        } else {
            write_pieces(from, size_of::<V>(), narrow, |at, words| {
                store_global_racy(to.byte_add(at).cast(), narrow, words);
            });
        }
    }
}

/// [`store`] under a condition. An `if` around a store often becomes a branch, which the loads after it cannot be moved
/// across.
///
/// # Safety
/// As for [`core::ptr::write`], if the condition holds.
#[inline(always)]
pub unsafe fn store_if<T: Copy>(condition: bool, to: *mut T, item: T) {
    let piece = const { piece_bytes(align_of::<T>()) };
    // SAFETY: the pieces make up exactly the item, which is aligned to them, and the rest is passed on to the caller.
    unsafe {
        write_pieces((&raw const item).cast(), size_of::<T>(), piece, |at, words| {
            super::store_global_if(condition, to.wrapping_byte_add(at).cast(), piece, words);
        });
    }
}

/// A thread's own array of up to [`Self::CAPACITY`] items.
///
/// Stable Rust cannot size an array by `size_of::<T>()`, so the room is fixed. It costs nothing: while every slot
/// number is a constant after inlining and unrolling, only the slots in use become registers.
#[repr(C)]
pub union Registers<T> {
    words: [Word; 64],
    one: ManuallyDrop<T>,
}

impl<T: Copy> Registers<T> {
    /// As many items as fit in 256 bytes, and at least one.
    pub const CAPACITY: usize = match size_of::<T>() {
        0 => usize::MAX,
        size @ 1..=256 => 256 / size,
        _ => 1,
    };

    /// No slot is set.
    #[inline(always)]
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self { words: [Word::uninit(); 64] }
    }

    /// The same room as whole registers. It holds one item rounded up to words, and at least one word.
    #[inline(always)]
    pub fn words(&mut self) -> *mut Word {
        (&raw mut *self).cast()
    }

    /// # Safety
    /// The slot has been set.
    #[inline(always)]
    pub unsafe fn get(&self, slot: usize) -> T {
        // SAFETY: the union is aligned for `T`, and a slot that was set is inside it.
        unsafe {
            let from = (&raw const *self).cast::<T>().add(slot);
            if const { is_odd::<T>() } { read_by_bytes(from) } else { from.read() }
        }
    }

    /// # Safety
    /// `slot` is below the capacity.
    #[inline(always)]
    pub unsafe fn set(&mut self, slot: usize, item: T) {
        // SAFETY: the union is aligned for `T`, and the caller keeps inside it.
        unsafe {
            let to = self.words().cast::<T>().add(slot);
            if const { is_odd::<T>() } { copy_by_bytes(&raw const item, to) } else { to.write(item) }
        }
    }

    /// [`Self::get`] by way of whole registers. An array that is only used so stays packed, as wide loads leave it;
    /// otherwise the compiler gives each narrow item a register as soon as it is loaded.
    ///
    /// # Safety
    /// The slot has been set.
    #[inline(always)]
    pub unsafe fn get_packed(&self, slot: usize) -> T {
        let (start, mut near) = (slot * size_of::<T>(), Self::new());
        // SAFETY: both unions are whole words, and a slot after the first leaves room for its item and three bytes.
        unsafe {
            if size_of::<T>().is_multiple_of(4) {
                return self.get(slot);
            }
            for word in 0..(start % 4 + size_of::<T>()).div_ceil(4) {
                *near.words().add(word) = *(&raw const *self).cast::<Word>().add(start / 4 + word);
            }
            let from = near.words().byte_add(start % 4).cast::<T>();
            if const { is_odd::<T>() } { read_by_bytes(from) } else { from.read_unaligned() }
        }
    }

    /// Sets `width` slots from the first ones of another array, in the pieces that [`Self::load`] would.
    ///
    /// # Safety
    /// The slots are below the capacity.
    #[inline(always)]
    pub unsafe fn set_packed(&mut self, slot: usize, width: usize, from: &Self) {
        // SAFETY: passed on to the caller, and a piece is at most 16 bytes.
        unsafe {
            self.read(slot, width, |at, bytes| {
                let mut piece: Piece = [Word::uninit(); 4];
                copy_nonoverlapping((&raw const *from).cast::<u8>().add(at), piece.as_mut_ptr().cast(), bytes);
                // Without this the compiler would see through the packing, or put it off.
                if size_of::<T>().is_multiple_of(4) {
                    piece
                } else {
                    core::array::from_fn(|word| super::pin(piece[word]))
                }
            });
        }
    }

    /// Whether `width` items at `address` can be moved by [`Self::load`] and [`Self::store`].
    #[inline(always)]
    pub fn is_aligned(address: *const T, width: usize) -> bool {
        let piece = piece_bytes(width * size_of::<T>());
        piece <= align_of::<T>() || address.addr().is_multiple_of(piece)
    }

    #[inline(always)]
    unsafe fn read(&mut self, slot: usize, width: usize, read: impl Fn(usize, usize) -> Piece) {
        let (bytes, piece) = (width * size_of::<T>(), piece_bytes(width * size_of::<T>()));
        // SAFETY: the caller keeps the slots below the capacity.
        unsafe { read_pieces(self.words().cast::<T>().add(slot).cast(), bytes, piece, |at| read(at, piece)) }
    }

    #[inline(always)]
    unsafe fn write(&self, slot: usize, width: usize, write: impl Fn(usize, usize, Piece)) {
        let (bytes, piece) = (width * size_of::<T>(), piece_bytes(width * size_of::<T>()));
        // SAFETY: the caller keeps the slots below the capacity.
        unsafe {
            let from = (&raw const *self).cast::<T>().add(slot).cast();
            write_pieces(from, bytes, piece, |at, words| write(at, piece, words));
        }
    }

    /// Sets `width` slots from global memory.
    ///
    /// # Safety
    /// The slots are below the capacity; `from` has that many items and passes [`Self::is_aligned`].
    #[inline(always)]
    pub unsafe fn load(&mut self, slot: usize, width: usize, from: *const T) {
        // SAFETY: passed on to the caller.
        unsafe { self.read(slot, width, |at, piece| load_global(from.byte_add(at).cast(), piece)) }
    }

    /// Writes `width` slots to global memory.
    ///
    /// # Safety
    /// The slots are set; `to` has room for them and passes [`Self::is_aligned`].
    #[inline(always)]
    pub unsafe fn store(&self, slot: usize, width: usize, to: *mut T) {
        // SAFETY: passed on to the caller.
        unsafe { self.write(slot, width, |at, piece, words| store_global(to.byte_add(at).cast(), piece, words)) }
    }
}

/// The start of an array in the block's shared memory.
///
/// It is a 32-bit offset for `ld.shared` and `st.shared`: through a Rust pointer these become slow generic accesses.
///
/// For all the `unsafe` methods: the items lie inside the shared memory that the launch asked for; an item that is read
/// has been written; and a barrier stands between two threads' accesses to one item, unless both read or are atomic.
pub struct Shared<T> {
    address: u32,
    item: PhantomData<T>,
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shared<T> {}

impl<T: Copy> Shared<T> {
    /// The bytes that `len` items take, rounded up so that another array can follow.
    pub const fn bytes(len: u32) -> u32 {
        (len * size_of::<T>() as u32).next_multiple_of(16)
    }

    /// The array that starts `offset` bytes, a multiple of 16, into shared memory.
    #[inline(always)]
    pub fn at(offset: u32) -> Self {
        Self { address: shared_base() + offset, item: PhantomData }
    }

    /// The array without its first `count` items.
    #[inline(always)]
    pub fn skip(self, count: u32) -> Self {
        Self { address: self.address.wrapping_add(count.wrapping_mul(size_of::<T>() as u32)), item: PhantomData }
    }

    /// Whichever of the two arrays starts first.
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self { address: self.address.min(other.address), item: PhantomData }
    }

    /// The same bytes as items of another type, whose size's widest piece must divide the address.
    #[inline(always)]
    pub fn cast<U>(self) -> Shared<U> {
        Shared { address: self.address, item: PhantomData }
    }

    /// The address that the shared-memory atomics take.
    #[inline(always)]
    pub fn address(self, index: u32) -> u32 {
        self.skip(index).address
    }

    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn read(self, index: u32) -> T {
        let mut registers = Registers::new();
        // SAFETY: one item always fits, and is aligned to its size's widest piece because the array starts on 16 bytes.
        unsafe {
            self.read_group(index, 1, &mut registers, 0);
            registers.get(0)
        }
    }

    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn write(self, index: u32, item: T) {
        let mut registers = Registers::new();
        // SAFETY: as in `read`.
        unsafe {
            registers.set(0, item);
            self.write_group(index, 1, &registers, 0);
        }
    }

    /// Reads `width` items into the slots from `slot` on.
    ///
    /// # Safety
    /// See the type. Also, the slots are below the capacity, and the items start at a multiple of `width`.
    #[inline(always)]
    pub unsafe fn read_group(self, index: u32, width: usize, registers: &mut Registers<T>, slot: usize) {
        // SAFETY: passed on to the caller.
        unsafe { registers.read(slot, width, |at, piece| load_shared(self.address(index) + at as u32, piece)) }
    }

    /// Writes `width` items from the slots from `slot` on.
    ///
    /// # Safety
    /// As for [`Self::read_group`].
    #[inline(always)]
    pub unsafe fn write_group(self, index: u32, width: usize, registers: &Registers<T>, slot: usize) {
        // SAFETY: passed on to the caller.
        unsafe {
            registers
                .write(slot, width, |at, piece, words| store_shared(self.address(index) + at as u32, piece, words));
        }
    }
}
