//! The types that can be keys, and the two rules for comparing them.

use core::hash::Hasher;

use super::{KeyHasher, Seed};
use crate::element::Element;
use crate::machine::{Registers, Word};
use crate::number::{Number, Primitive, is_nan};
use crate::seal::Sealed;

/// An element that can be the key of a group or of a map: a number, `bool` or `char`, an array or tuple of keys, or a type that
/// [derives this](macro@devvec_macros::HashKey).
///
/// Two keys are equal if all their fields are. Of floats, 0.0 and -0.0 are one key, which reads back as 0.0, and all NaNs are
/// one key, which reads back as `NAN`.
///
/// # Safety
/// The method writes a valid value, and leaves its padding as it was. Use the derive.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    note = "for a type of your own, add `#[derive(HashKey)]`, or give a hash and an equality with `keyed_by`"
)]
pub unsafe trait HashKey: Element {
    /// Whether equal keys are known to have equal bytes, with no padding.
    #[doc(hidden)]
    const IS_CANONICAL: bool = false;

    /// Writes each field in the form that all equal keys share.
    ///
    /// # Safety
    /// There is room for a key at the address, which need not be aligned.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn write_canonical(self, to: *mut Self) {
        // SAFETY: the caller gives the room.
        unsafe { to.write_unaligned(self) }
    }
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        // SAFETY: it has no padding.
        unsafe impl HashKey for $type {
            const IS_CANONICAL: bool = true;
        }
    )*};
}

scalars!((), bool, char, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);

/// The bits that stand for a number and all those that are the same key.
#[inline(always)]
pub fn canonical_bits<T: Number>(number: T) -> T::Bits {
    let is_zero = number.to_raw() << 1 == T::ZERO.to_raw();
    match T::IS_FLOAT {
        true if is_nan(&number) => T::convert(f64::NAN).to_raw(),
        true if is_zero => T::ZERO.to_raw(),
        _ => number.to_raw(),
    }
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        // SAFETY: it has no padding.
        unsafe impl HashKey for $type {
            #[inline(always)]
            unsafe fn write_canonical(self, to: *mut Self) {
                // SAFETY: the caller gives the room.
                unsafe { to.write_unaligned(Self::from_raw(canonical_bits(self))) }
            }
        }
    )*};
}

floats!(f32, f64);

// SAFETY: it writes each item, and those are all that an array has.
unsafe impl<T: HashKey, const N: usize> HashKey for [T; N] {
    #[inline(always)]
    unsafe fn write_canonical(self, to: *mut Self) {
        // SAFETY: the items are inside the caller's room.
        (0..N).for_each(|index| unsafe { self[index].write_canonical(to.cast::<T>().add(index)) });
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),+))*) => {$(
        // SAFETY: it writes each field, and nothing else.
        unsafe impl<$($type: HashKey),+> HashKey for ($($type,)+) {
            #[inline(always)]
            unsafe fn write_canonical(self, to: *mut Self) {
                // SAFETY: the fields are inside the caller's room.
                unsafe { $(self.$index.write_canonical(&raw mut (*to).$index);)+ }
            }
        }
    )*};
}

crate::with_tuples!(tuples);

/// A key in its canonical form, with zeros for its padding and up to the end of a register. Equal keys have equal images.
struct Image<K>(Registers<K>);

impl<K: HashKey> Image<K> {
    const REGISTERS: usize = size_of::<K>().div_ceil(4);

    #[inline(always)]
    fn of(key: K) -> Self {
        let mut registers = Registers::<K>::new();
        // SAFETY: there is room for one item, rounded up to registers.
        unsafe {
            (0..Self::REGISTERS).for_each(|index| registers.words().add(index).write(Word::new(0)));
            key.write_canonical(registers.words().cast());
        }
        Self(registers)
    }

    /// Eight of its bytes, which are zeros past its end.
    #[inline(always)]
    fn word(&mut self, index: usize) -> u64 {
        let registers = self.0.words();
        // SAFETY: all of the image's registers are set.
        let half = |index| if index < Self::REGISTERS { unsafe { (*registers.add(index)).assume_init() } } else { 0 };
        u64::from(half(2 * index)) | u64::from(half(2 * index + 1)) << 32
    }
}

/// The key whose bits a word is.
///
/// # Safety
/// The word is that of a `K`, by a rule that does not store such keys.
#[inline(always)]
pub unsafe fn key_of<K: Copy>(word: u64) -> K {
    let mut registers = Registers::<K>::new();
    // SAFETY: there are more than two registers, and they get the image of a key.
    unsafe {
        registers.words().cast::<[Word; 2]>().write([Word::new(word as u32), Word::new((word >> 32) as u32)]);
        registers.get(0)
    }
}

/// How a map's keys are compared: [`ValueHash`] or [`OwnHash`]. This trait is sealed.
pub trait Hashing: Sealed + Copy + Send + Sync + 'static {
    /// Whether a user's closures compare them.
    #[doc(hidden)]
    const IS_OWN: bool;
}

/// Marks a map whose keys are compared by value, as [`HashKey`] says. This is the default.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ValueHash;

/// Marks a map whose keys are hashed and compared by closures, which every pipeline that uses it must give alike.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct OwnHash;

impl Sealed for ValueHash {}
impl Sealed for OwnHash {}

impl Hashing for ValueHash {
    const IS_OWN: bool = false;
}

impl Hashing for OwnHash {
    const IS_OWN: bool = true;
}

/// Whether a table stores each key beside its tag.
pub const fn is_stored<K, H: Hashing>() -> bool {
    H::IS_OWN || size_of::<K>() > 8
}

/// The size of a table's tags.
pub const fn tag_bytes<K, H: Hashing>() -> usize {
    if !H::IS_OWN && size_of::<K>() <= 4 { 4 } else { 8 }
}

/// What tells keys apart.
///
/// # Safety
/// Where a key [is stored](is_stored), its word has its two low bits set. Elsewhere it is what [`key_of`] turns back.
#[doc(hidden)]
pub unsafe trait Rule<K>: Sync {
    type Hashing: Hashing;

    /// Whether equal keys are known to have equal bytes.
    const IS_CANONICAL: bool = false;

    fn word(&self, key: &K, seed: Seed) -> u64;

    /// Whether two keys are equal. This is asked only of keys that have one word.
    fn same(&self, left: &K, right: &K) -> bool;

    /// The form in which a key is stored.
    #[inline(always)]
    fn canonical(&self, key: K) -> K {
        key
    }
}

// SAFETY: a short key's word is its image, and a hasher's word has the two bits.
unsafe impl<K: HashKey> Rule<K> for ValueHash {
    type Hashing = Self;
    const IS_CANONICAL: bool = K::IS_CANONICAL;

    #[inline(always)]
    fn word(&self, key: &K, seed: Seed) -> u64 {
        let mut image = Image::of(*key);
        if const { !is_stored::<K, Self>() } {
            return image.word(0);
        }
        KeyHasher::word(seed, |hasher| (0..size_of::<K>().div_ceil(8)).for_each(|at| hasher.write_u64(image.word(at))))
    }

    #[inline(always)]
    fn same(&self, left: &K, right: &K) -> bool {
        let (mut left, mut right) = (Image::of(*left), Image::of(*right));
        (0..size_of::<K>().div_ceil(8)).fold(0, |unequal, at| unequal | left.word(at) ^ right.word(at)) == 0
    }

    #[inline(always)]
    fn canonical(&self, key: K) -> K {
        // SAFETY: an image is a valid key.
        unsafe { Image::of(key).0.get(0) }
    }
}

/// A user's hash function and equality.
pub struct Closures<H, E>(pub H, pub E);

// SAFETY: such keys are stored, and a hasher's word has the two bits.
unsafe impl<K, H: Fn(&K, &mut KeyHasher) + Sync, E: Fn(&K, &K) -> bool + Sync> Rule<K> for Closures<H, E> {
    type Hashing = OwnHash;

    #[inline(always)]
    fn word(&self, key: &K, seed: Seed) -> u64 {
        KeyHasher::word(seed, |hasher| self.0(key, hasher))
    }

    #[inline(always)]
    fn same(&self, left: &K, right: &K) -> bool {
        self.1(left, right)
    }
}
