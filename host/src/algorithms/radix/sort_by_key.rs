//! The host half of `kernels::radix::extract`. It writes the keys, and then calls the built-in sort on them.

use std::ptr;

use devvec_gpu::kernel::SortKey;
use devvec_gpu::kernels::radix::extract::{self, SortByKey};

use super::methods::sort_by_words;
use crate::backend::{Grid, cpu};
use crate::buffer::Buffer;
use crate::call::{Execute, Gpu};
use crate::error::Outcome;
use crate::slice::Span;
use crate::{Device, Element, Result};

/// The slices of a `sort_by_key`, with room for their keys.
struct Keyed<T, V> {
    keys: Buffer,
    /// The `u64` words of a key, or `None` if it is one `u32`.
    words: Option<usize>,
    items: Span<T>,
    values: Option<Span<V>>,
}

impl<T: Element, V: Element> Keyed<T, V> {
    /// `None` if there is nothing to sort, or nothing to sort by.
    fn new<K: SortKey, F: Fn(&T) -> K>(sort: &SortByKey<T, V, K, F>, device: &Device) -> Result<Option<Self>> {
        let (len, words) = (sort.items.len(), SortByKey::<T, V, K, F>::WORDS);
        if len == 0 || words == 0 {
            return Ok(None);
        }
        let (keys, words) = match SortByKey::<T, V, K, F>::IS_NARROW {
            true => (Buffer::new::<u32>(device, len)?, None),
            false => (Buffer::new::<u64>(device, len.saturating_mul(words))?, Some(words)),
        };
        let items = Span { device: device.clone(), start: sort.items.as_ptr(), len };
        let values = sort.values.as_ref().map(|values| Span { device: device.clone(), start: values.as_ptr(), len });
        Ok(Some(Self { keys, words, items, values }))
    }

    /// Sorts by the keys, which have been written.
    fn sort(mut self) -> Result<()> {
        let (device, len) = (self.items.device.clone(), self.items.len * self.words.unwrap_or(1));
        let (items, values) = (self.items.as_mut_slice(), self.values.as_mut().map(Span::as_mut_slice));
        match self.words {
            None => sort_by_words(Span::<u32> { device, start: self.keys.start(), len }.as_mut_slice(), items, values),
            Some(_) => {
                sort_by_words(Span::<u64> { device, start: self.keys.start(), len }.as_mut_slice(), items, values)
            }
        }
    }
}

impl<T: Element, V: Element, K: SortKey, F: Fn(&T) -> K + Sync> Execute for SortByKey<'_, T, V, K, F> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let Some(keyed) = Keyed::new(self, gpu.device())? else { return Ok(()) };
        let blocks = self.items.len().div_ceil(extract::ROWS * extract::THREADS as usize);
        // SAFETY: the grid covers the items, and there is room for their keys.
        unsafe { gpu.launch(0, Grid { blocks, threads: extract::THREADS, shared: 0 }, keyed.keys.start::<u64>()) }?;
        gpu.afterwards(|| keyed.sort());
        Ok(())
    }

    unsafe fn on_cpu(&self, device: &Device) -> Outcome<()> {
        let Some(keyed) = Keyed::new(self, device)? else { return Ok(()) };
        let (keys, sort) = (cpu::Address(keyed.keys.start()), cpu::Address(ptr::from_ref(self).cast_mut()));
        cpu::each_chunk(self.items.len(), &|_, chunk| {
            // SAFETY: there is room for the keys, and the threads only read the items and call a function that is `Sync`.
            chunk.for_each(|at| unsafe { (*sort.at(0)).extract(keys.at(0), at) })
        })?;
        Ok(keyed.sort()?)
    }
}
