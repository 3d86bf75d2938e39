//! The host half of `kernels::radix::extract`. It writes the keys, and then calls the built-in sort on them.

use std::ptr;

use devvec_gpu::kernel::SortKey;
use devvec_gpu::kernels::radix::extract::{self, Plan, SortByKey};

use super::methods::sort_by_words;
use crate::backend::{GridSize, cpu};
use crate::buffer::Buffer;
use crate::call::{Execute, Gpu};
use crate::count::Length;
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
        let items = Span::new(device, sort.items.as_ptr(), len);
        let values = sort.values.as_ref().map(|values| Span::new(device, values.as_ptr(), len));
        Ok(Some(Self { keys, words, items, values }))
    }

    fn plan(&self) -> Plan {
        Plan { keys: self.keys.start(), room: self.items.len }
    }

    /// Sorts by the keys, which have been written. With a length, only so many items have one.
    fn sort(mut self, length: Option<Length>) -> Result<()> {
        let (device, len) = (self.keys.device(), self.items.len * self.words.unwrap_or(1));
        let (items, values) = (self.items.as_mut_slice(), self.values.as_mut().map(Span::as_mut_slice));
        match self.words {
            None => {
                sort_by_words(Span::<u32>::new(device, self.keys.start(), len).as_mut_slice(), items, values, length)
            }
            Some(_) => {
                sort_by_words(Span::<u64>::new(device, self.keys.start(), len).as_mut_slice(), items, values, length)
            }
        }
    }
}

impl<T: Element, V: Element, K: SortKey, F: Fn(&T) -> K + Sync> Execute for SortByKey<'_, T, V, K, F> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let Some(keyed) = Keyed::new(self, gpu.device())? else { return Ok(()) };
        let blocks = self.items.len().div_ceil(extract::ROWS * extract::THREADS as usize);
        // SAFETY: the grid covers the items, and there is room for their keys.
        unsafe { gpu.launch(0, GridSize { blocks, threads: extract::THREADS, shared: 0 }, keyed.plan()) }?;
        let length = gpu.length().cloned();
        gpu.afterwards(|| keyed.sort(length));
        Ok(())
    }

    unsafe fn on_cpu(&self, device: &Device) -> Outcome<()> {
        let Some(keyed) = Keyed::new(self, device)? else { return Ok(()) };
        let (keys, sort) = (cpu::Address(keyed.keys.start()), cpu::Address(ptr::from_ref(self).cast_mut()));
        let room = keyed.plan().room;
        cpu::each_chunk(room, &|_, chunk| {
            // SAFETY: there is room for the keys, and the threads only read the items and call a function that is `Sync`.
            chunk.for_each(|at| unsafe { (*sort.at(0)).extract(Plan { keys: keys.at(0), room }, at) })
        })?;
        Ok(keyed.sort(None)?)
    }
}
