//! Where the parts of a partitioned input lie, and how blocks share them.

use std::ops::Range;

/// Every part and every share starts at a multiple of so many items, and so is aligned for the widest loads.
const ALIGNMENT: usize = 16;

/// The items of each part.
pub struct Parts(Vec<Range<usize>>);

impl Parts {
    /// Lays parts of these lengths one after the other.
    pub fn new(lens: &[usize]) -> Self {
        let place = |end: &mut usize, len: &usize| {
            let start = end.next_multiple_of(ALIGNMENT);
            *end = start + len;
            Some(start..*end)
        };
        Self(lens.iter().scan(0, place).collect())
    }

    /// The items that all take, with their gaps.
    pub fn room(&self) -> usize {
        self.0.last().map_or(0, |last| last.end)
    }

    pub fn starts(&self) -> Vec<usize> {
        self.0.iter().map(|part| part.start).collect()
    }

    /// Whether these cursors have come to the parts' ends.
    pub fn are_full(&self, cursors: &[usize]) -> bool {
        self.0.iter().map(|part| &part.end).eq(cursors)
    }

    /// Cuts each part into equal shares of about this length, and gives the start and end of each.
    pub fn shares(&self, len: usize) -> Vec<[usize; 2]> {
        let cut = |Range { start, end }: Range<usize>| {
            let step =
                (end - start).div_ceil(((end - start + len / 2) / len).max(1)).max(1).next_multiple_of(ALIGNMENT);
            (start..end).step_by(step).map(move |first| [first, end.min(first + step)])
        };
        self.0.iter().cloned().flat_map(cut).collect()
    }
}
