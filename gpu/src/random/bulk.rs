//! Sources of random numbers that use all 128 bits of each Philox block.

use core::f64::consts::FRAC_PI_2;
use core::ops::Range;

use super::{Normal, Random, Uniform};
use crate::items::Indexed;
use crate::machine::wide_product;
use crate::math::real::{Real, power_of_two, root};
use crate::math::{log, trig};
use crate::number::{Integer, Number, start_and_len};
use crate::source::Grouped;

impl Random {
    /// `len` uniform values: in `[0, 1)` for a float, over the whole type for an integer. They are the same on every back end.
    ///
    /// Each [`Self::bits`] gives 16 bytes of them, so they are not those of [`Self::uniform`]. All of a stream's sources draw
    /// on the same bits: give each its own [`Self::stream`].
    #[inline(always)]
    pub fn bulk_uniform<T: Uniform>(self, len: usize) -> impl Indexed<Item = T> {
        self.bulk(
            len,
            #[inline(always)]
            |block, place| {
                let word = word::<T>(block, place);
                T::from_random(if T::IS_FLOAT { word << (64 - 8 * size_of::<T>()) } else { word })
            },
        )
    }

    /// `len` normal values, with mean 0 and standard deviation 1, made in pairs by the Box-Muller transform.
    ///
    /// An `f32` takes 32 bits and `f32` arithmetic, and lies within 6.8 of the mean; an `f64` takes 64, and lies within 9.5.
    /// The last bits of an `f64` may differ between back ends. See also [`Self::bulk_uniform`].
    #[inline(always)]
    pub fn bulk_normal<T: Normal>(self, len: usize) -> impl Indexed<Item = T> {
        self.bulk(
            len,
            #[inline(always)]
            |block, place| {
                // The compiler works out a pair once for both its items.
                let [even, odd] = T::normal_pair(word::<T>(block, place & !1), word::<T>(block, place | 1));
                if place % 2 == 0 { even } else { odd }
            },
        )
    }

    /// `len` uniform integers of a range, or copies of the start of an empty range. They are the same on every back end, and no
    /// value's chance is off by as much as 2^-128. Each takes at least 32 bits. See also [`Self::bulk_uniform`].
    #[inline(always)]
    pub fn bulk_integers<T: Integer>(self, len: usize, range: Range<T>) -> impl Indexed<Item = T> {
        let (start, count) = start_and_len(range);
        let is_wide = || size_of::<T>() == 8;
        Grouped::<_, _, 4>::new(
            len,
            #[inline(always)]
            move |group| if is_wide() { self.offsets::<u64>(group, count) } else { self.offsets::<u32>(group, count) },
            move |offsets, place| {
                let offset = if is_wide() { word::<u64>(offsets, place) } else { word::<u32>(offsets, place) };
                T::truncate(start.wrapping_add(offset))
            },
        )
    }

    /// A block's words as offsets below `count`, by Lemire's method. The high half of a word's product with the count is the
    /// offset, unless the low half is among the few that would favour some offsets. Those are below the count, so nearly
    /// every block passes without a division.
    #[inline(always)]
    fn offsets<W>(self, group: usize, count: u64) -> u128 {
        let (block, mut is_doubtful) = (self.block(group), false);
        let offsets = pack::<W>(|place| {
            let (low, high) = scaled::<W>(word::<W>(block, place), count);
            is_doubtful |= low < count;
            high
        });
        if is_doubtful { self.unbiased_offsets::<W>(group, count) } else { offsets }
    }

    /// Draws each offset that is at fault again, from a whole block that no source of fewer than 2^63 items reaches.
    #[cold]
    #[inline(never)]
    fn unbiased_offsets<W>(self, group: usize, count: u64) -> u128 {
        let (block, surplus) =
            (self.block(group), word::<W>(count.wrapping_neg().into(), 0).checked_rem(count).unwrap_or(0));
        pack::<W>(|place| match scaled::<W>(word::<W>(block, place), count) {
            (low, high) if low >= surplus => high,
            _ => self.block((group * (16 / size_of::<W>()) + place) | 1 << 63).carrying_mul(count.into(), 0).1 as u64,
        })
    }

    #[inline(always)]
    fn block(self, index: usize) -> u128 {
        let bits = self.bits(index);
        pack::<u32>(|place| bits[place].into())
    }

    #[inline(always)]
    fn bulk<T: Copy>(self, len: usize, item: impl Fn(u128, usize) -> T + Sync) -> impl Indexed<Item = T> {
        Grouped::<_, _, 1>::new(
            len,
            #[inline(always)]
            move |group| self.block(group),
            item,
        )
    }
}

/// The bits that an array of `W`, laid over the block, has at this place.
#[inline(always)]
fn word<W>(block: u128, place: usize) -> u64 {
    let start = place * 8 * size_of::<W>();
    (if start < 64 { block } else { block >> 64 }) as u64 >> (start % 64) & u64::MAX >> (64 - 8 * size_of::<W>())
}

/// The block that has these words.
#[inline(always)]
fn pack<W>(mut word_at: impl FnMut(usize) -> u64) -> u128 {
    (0..16 / size_of::<W>()).fold(0, |block, place| block | u128::from(word_at(place)) << (place * 8 * size_of::<W>()))
}

/// The low and the high half of a product of two words of 32 or 64 bits.
#[inline(always)]
fn scaled<W>(word: u64, count: u64) -> (u64, u64) {
    let (low, high) = wide_product(word as u32, count as u32);
    if size_of::<W>() == 8 { word.carrying_mul(count, 0) } else { (low.into(), high.into()) }
}

/// Two normal values from two random words of the width of `T`.
#[inline(always)]
pub fn normal_pair<T: Real + Number>(radius: u64, turn: u64) -> [T; 2] {
    let width = 8 * size_of::<T>() as i32;
    // The top two bits of the turn choose one of the four half-axes, and the rest are an angle of up to pi/4 either way from it.
    let (radius, angle, axis) = match T::IS_SINGLE {
        true => (T::convert(radius as u32), T::convert((turn << 2) as i32), turn as i32),
        false => (T::convert(radius), T::convert((turn << 2) as i64), (turn >> 32) as i32),
    };
    // Half a step keeps this above zero. A small one keeps all its bits, which is what the tails are made of.
    let square = log::minus_two_ln(radius.fma(power_of_two(-width), power_of_two(-width - 1)));
    let radius = if cfg!(target_arch = "nvptx64") { root(square) } else { square.sqrt() }.flipped(axis);
    let (sin, cos) = trig::near_axis(angle * T::of(FRAC_PI_2).shifted(-width), axis << 1 < 0);
    [radius.product(cos), radius.product(sin)]
}
