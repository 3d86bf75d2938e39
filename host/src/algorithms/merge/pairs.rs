//! The host half of `kernels::merge::pairs`.

use devvec_gpu::kernels::merge::pairs::MergePairs;
use devvec_gpu::machine::piece_bytes;

use super::plan::{launch, walk};
use crate::algorithms::units::{copy_item, with_unit};
use crate::backend::cpu::{self, Address};
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Integer};

impl<K: Integer, const IS_SET: bool> Produce for MergePairs<'_, K, IS_SET> {
    const IS_COUNTED: bool = IS_SET;

    fn results(&self) -> usize {
        self.keys.lens().iter().sum()
    }

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        // SAFETY: the program's plan is that of its keys.
        unsafe { launch(&self.keys, gpu, outputs, Self::origin_bytes) }
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let mut starts = cpu::map_chunks(self.keys.lens().iter().sum(), |_, chunk| {
            let mut count = if IS_SET { 0 } else { chunk.len() };
            if IS_SET {
                // SAFETY: a chunk is inside the keys.
                unsafe { walk(&self.keys, chunk, |_, _, _| count += 1) };
            }
            count
        })?;
        let total = starts.iter_mut().fold(0, |before, start| before + std::mem::replace(start, before));
        let ((keys, values), starts) = (outputs.reserve(total)?.split(), &*starts);
        let (keys, from) = (Address(keys.only()), self.values.map(|values| values.as_ptr().cast_mut()));
        with_unit!(piece_bytes(self.value_size | values.only().addr() | from[0].addr() | from[1].addr()), U => {
            let (from, to) = (from.map(|from| Address(from.cast::<U>())), Address(values.only().cast::<U>()));
            let units = self.value_size / size_of::<U>();
            cpu::each_chunk(self.keys.lens().iter().sum(), &|number, chunk| {
                let mut index = starts[number];
                // SAFETY: the chunk gives the results that were counted for it, and a side that gives any has values.
                unsafe {
                    walk(&self.keys, chunk, |key, side, position| {
                        keys.at(index).write(key);
                        copy_item((&from[side], position), (&to, index), units);
                        index += 1;
                    });
                }
            })
        })
    }
}
