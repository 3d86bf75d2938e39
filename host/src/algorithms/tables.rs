//! How the CPU shares out a histogram or a reduction into bins: each part of the input fills a table of its own.

use std::ops::Range;

use crate::backend::cpu::{self, team};
use crate::error::Outcome;

/// Tables with so many items for each bin cost little, so a thread can have a few, which evens out the threads' speeds. More
/// would slow the join, which fetches each from another core's cache.
const CHEAP: usize = 64;
const MOST_CHEAP_TABLES_EACH: usize = 8;

/// A table that all threads share, by atomics or locks, takes about so many times as long for each item.
const SHARING_COST: usize = 8;

/// The parts of an input.
#[derive(Clone, Copy)]
pub struct Parts {
    len: usize,
    step: usize,
}

impl Parts {
    /// The tables of all the parts have at most two bins for each item, unless there is just one. No part has 2^32 items.
    /// `None` if so few parts would be slower than a table that is shared.
    pub fn new(len: usize, bins: usize) -> Option<Self> {
        let (threads, chunks, per_bin) = (team::threads(), cpu::chunk_count(len), len / bins.max(1));
        let cheap = (per_bin / CHEAP / threads).min(MOST_CHEAP_TABLES_EACH) * threads;
        let count =
            cheap.max((len.saturating_mul(2) / bins.max(1)).min(threads)).min(chunks).max(len.div_ceil(1 << 31)).max(1);
        (threads.min(chunks) <= SHARING_COST * count).then_some(Self { len, step: len.div_ceil(count).max(1) })
    }

    pub fn count(self) -> usize {
        self.len.div_ceil(self.step)
    }

    /// Runs users' closures over each numbered part.
    pub fn each(self, work: &(dyn Fn(usize, Range<usize>) + Sync)) -> Outcome<()> {
        cpu::each_chunk_of(self.len, self.step, work)
    }

    /// Runs users' closures over ranges of the bins, to join the tables. Each starts at a multiple of 256.
    pub fn each_range_of_bins(self, bins: usize, work: &(dyn Fn(Range<usize>) + Sync)) -> Outcome<()> {
        cpu::each_chunk_of(bins, 256usize.div_ceil(self.count().max(1)) * 256, &|_, range| work(range))
    }
}

/// The distance between tables of `len` items, at which each has room for one more, and no two share a page. A core's
/// prefetcher takes lines from anywhere in the page that it works in, and so would take them from another core.
pub fn stride<T>(len: usize) -> usize {
    len.saturating_add(1 + 4096 / size_of::<T>().max(1))
}
