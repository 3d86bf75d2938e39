//! The host half of `kernels::To`, which sends a program's results to the caller's slices, and of `kernels::on_device`.

use devvec_gpu::kernel::SliceMut;
use devvec_gpu::kernels::To;

use devvec_gpu::kernels::on_device::Uncounted;

use super::output::Column;
use super::{Execute, Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element};

/// The slice or slices of a [`To`].
///
/// # Safety
/// The columns are the slices' own, and for the types of `Items`.
pub unsafe trait Slices {
    type Items;

    fn columns(&self) -> Vec<Column>;
}

// SAFETY: there is one column, of `T`s.
unsafe impl<T: Element> Slices for SliceMut<'_, T> {
    type Items = (T,);

    fn columns(&self) -> Vec<Column> {
        vec![Column::new(self.as_ptr(), self.len())]
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),+))*) => {$(
        // SAFETY: there is a column for each slice, in order.
        unsafe impl<$($type: Element),+> Slices for ($(SliceMut<'_, $type>,)+) {
            type Items = ($($type,)+);

            fn columns(&self) -> Vec<Column> {
                vec![$(Column::new(self.$index.as_ptr(), self.$index.len())),+]
            }
        }
    )*};
}

devvec_gpu::with_tuples!(tuples, 2..);

/// What a [`To`] returns.
pub trait Tally {
    const IS_COUNTED: bool;
    fn of(len: usize) -> Self;
}

impl Tally for () {
    const IS_COUNTED: bool = false;

    fn of(_: usize) {}
}

impl Tally for usize {
    const IS_COUNTED: bool = true;

    fn of(len: usize) -> Self {
        len
    }
}

impl<P: Produce, S: Slices<Items = P::Items>, V: Tally> Execute for To<P, S, V> {
    fn suits_count(&self) -> bool {
        // SAFETY: this only asks the program for a length.
        let results = unsafe { self.program() }.results();
        !V::IS_COUNTED && self.slices.columns().iter().all(|column| column.room() == results)
    }

    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<V> {
        // SAFETY: the slices are arguments of this call, so they are on its device and are borrowed.
        unsafe {
            let mut outputs = Outputs::given(gpu.device(), self.slices.columns(), V::IS_COUNTED);
            self.program().produce_on_gpu(gpu, &mut outputs).map(|()| V::of(outputs.len()))
        }
    }

    unsafe fn on_cpu(&self, device: &Device) -> Outcome<V> {
        // SAFETY: as above.
        unsafe {
            let mut outputs = Outputs::given(device, self.slices.columns(), V::IS_COUNTED);
            self.program().produce_on_cpu(device, &mut outputs).map(|()| V::of(outputs.len()))
        }
    }
}

impl<P: Produce> Produce for Uncounted<P> {
    const IS_COUNTED: bool = P::IS_COUNTED;
    const LEAVES_COUNT: bool = true;

    fn results(&self) -> usize {
        self.0.results()
    }

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        // SAFETY: the two methods have the same conditions.
        unsafe { self.0.produce_on_gpu(gpu, outputs) }
    }

    unsafe fn produce_on_cpu(&self, device: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        // SAFETY: as above.
        unsafe { self.0.produce_on_cpu(device, outputs) }
    }
}
