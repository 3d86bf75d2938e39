//! Sources of random numbers that use all 128 bits of each Philox block.

use core::f64::consts::FRAC_PI_2;
use core::ops::Range;

use super::{Normal, Random, Uniform};
use crate::items::Indexed;
use crate::math::real::{Real, power_of_two};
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
            |bits, _, place| {
                let word = word::<T>(bits, place);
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
            |bits, _, place| {
                // The compiler works out a pair once for both its items.
                let [even, odd] = T::normal_pair(word::<T>(bits, place & !1), word::<T>(bits, place | 1));
                if place % 2 == 0 { even } else { odd }
            },
        )
    }

    /// `len` uniform integers of a range, or copies of the start of an empty range. They are the same on every back end, and no
    /// value's chance is off by as much as 2^-128. See also [`Self::bulk_uniform`].
    #[inline(always)]
    pub fn bulk_integers<T: Integer>(self, len: usize, range: Range<T>) -> impl Indexed<Item = T> {
        let ((start, count), width) = (start_and_len(range), 8 * size_of::<T>());
        self.bulk(
            len,
            #[inline(always)]
            move |bits, group, place| {
                // This is Lemire's method: the product's high half is the value, unless its low half is among the few that
                // would favour some values. Most items pass the first test, and so need no division.
                let product = u128::from(word::<T>(bits, place)) * u128::from(count);
                let (mut offset, low) = ((product >> width) as u64, product as u64 & u64::MAX >> (64 - width));
                if low < count {
                    offset = self.unbiased(group * (16 / size_of::<T>()) + place, count, width, (offset, low));
                }
                T::truncate(start.wrapping_add(offset))
            },
        )
    }

    /// Keeps the offset, or draws it again from a whole block that no source of fewer than 2^63 items reaches.
    #[cold]
    #[inline(never)]
    fn unbiased(self, position: usize, count: u64, width: usize, (offset, low): (u64, u64)) -> u64 {
        let words_over = (u64::MAX >> (64 - width)).wrapping_sub(count).wrapping_add(1);
        if words_over.checked_rem(count).is_none_or(|surplus| low >= surplus) {
            return offset;
        }
        let bits = self.bits(position | 1 << 63);
        let times = |half| u128::from(word::<u64>(bits, half)) * u128::from(count);
        ((times(1) + (times(0) >> 64)) >> 64) as u64
    }

    #[inline(always)]
    fn bulk<T: Copy>(self, len: usize, item: impl Fn([u32; 4], usize, usize) -> T + Sync) -> impl Indexed<Item = T> {
        Grouped { len, group: move |group| self.bits(group), item }
    }
}

/// The bits that an array of `T`, laid over the block, has at this place. They are chosen, since an index that is not a
/// constant would put the block in local memory.
#[inline(always)]
fn word<T>([a, b, c, d]: [u32; 4], place: usize) -> u64 {
    let start = place * 8 * size_of::<T>();
    let (low, high) = if start < 64 { (a, b) } else { (c, d) };
    (u64::from(high) << 32 | u64::from(low)) >> (start % 64) & u64::MAX >> (64 - 8 * size_of::<T>())
}

/// Two normal values from two random words of the width of `T`.
#[inline(always)]
pub fn normal_pair<T: Real + Number>(radius: u64, turn: u64) -> [T; 2] {
    let width = 8 * size_of::<T>() as i32;
    // The top two bits of the turn are its quadrant, and the rest are an angle of up to pi/4 either way from it.
    let (radius, angle) = match T::IS_SINGLE {
        true => (T::convert(radius as u32), T::convert((turn << 2) as i32)),
        false => (T::convert(radius), T::convert((turn << 2) as i64)),
    };
    // Half a step keeps this above zero. A small one keeps all its bits, which is what the tails are made of.
    let uniform = radius.fma(power_of_two(-width), power_of_two(-width - 1));
    let radius = log::ln_of_normal(uniform).fma(T::of(-2.0), T::of(0.0)).rounded_sqrt();
    let (sin, cos) = trig::in_quadrant((turn >> (width - 2)) as i32, angle * T::of(FRAC_PI_2).shifted(-width));
    [radius.product(cos), radius.product(sin)]
}
