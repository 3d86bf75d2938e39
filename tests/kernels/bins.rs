use devvec::kernel::*;

/// A value that is made from a word, and has a sum that commutes.
pub trait Value: Element + PartialEq + core::fmt::Debug {
    fn of(word: u32) -> Self;
    fn add(self, other: Self) -> Self;
}

impl Value for u8 {
    fn of(word: u32) -> Self {
        word as u8
    }

    fn add(self, other: Self) -> Self {
        self.wrapping_add(other)
    }
}

/// It has padding, and fits a word.
impl Value for (bool, u32) {
    fn of(word: u32) -> Self {
        (word.is_multiple_of(3), word)
    }

    fn add(self, other: Self) -> Self {
        (self.0 ^ other.0, self.1.wrapping_add(other.1))
    }
}

impl<const N: usize> Value for [u32; N] {
    fn of(word: u32) -> Self {
        core::array::from_fn(|index| word.rotate_left(index as u32))
    }

    fn add(self, other: Self) -> Self {
        core::array::from_fn(|index| self[index].wrapping_add(other[index]))
    }
}

#[pipeline(T = [u8, (bool, u32), [u32; 4], [u32; 101]])]
pub fn totals<T: Value>(rows: Slice<(u32, u32)>, bins: usize) -> impl Collection<T> {
    rows.filter(|row| row.1 % 5 > 0).map(|(bin, word)| (bin, T::of(word))).reduce_bins(bins, T::of(7), T::add)
}

#[pipeline]
pub fn means(bins: Slice<i64>, values: Slice<f64>, out: SliceMut<f64>) -> impl Action {
    let len = out.len();
    bins.zip(values.map(|value| (value, 1.0)))
        .reduce_bins(len, (0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1))
        .map(|(sum, count)| sum / count)
        .write_to(out)
}

#[pipeline]
pub fn checked_sums(rows: Slice<(u32, u64)>, bins: usize) -> impl Collection<[u64; 2]> {
    rows.map(|(bin, value)| (bin, [value; 2])).reduce_bins(bins, [0; 2], |a, b| [a[0].checked_add(b[0]).unwrap(), a[1]])
}

#[pipeline]
pub fn sums(rows: Slice<(u32, i32)>, bins: usize, initial: i32) -> impl Collection<i32> {
    rows.reduce_bins(bins, initial, op::Sum)
}
