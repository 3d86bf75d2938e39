//! The host half of `kernels::To`, which sends a program's results to the caller's slices.

use devvec_gpu::kernel::SliceMut;
use devvec_gpu::kernels::To;

use crate::call::{Execute, Gpu, Output, Produce};
use crate::error::Outcome;
use crate::slice::Span;
use crate::{Device, Element};

/// The one or two slices of a [`To`].
pub trait Slices {
    type Items;
    fn outputs(&self, device: &Device, is_counted: bool) -> Vec<Output>;
}

impl<T: Element> Slices for SliceMut<'_, T> {
    type Items = (T,);

    fn outputs(&self, device: &Device, is_counted: bool) -> Vec<Output> {
        vec![Output::given(Span { device: device.clone(), start: self.as_ptr(), len: self.len() }, is_counted)]
    }
}

impl<T: Element, U: Element> Slices for (SliceMut<'_, T>, SliceMut<'_, U>) {
    type Items = (T, U);

    fn outputs(&self, device: &Device, is_counted: bool) -> Vec<Output> {
        self.0.outputs(device, is_counted).into_iter().chain(self.1.outputs(device, is_counted)).collect()
    }
}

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
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<V> {
        let mut outputs = self.slices.outputs(gpu.device(), V::IS_COUNTED);
        // SAFETY: passed on to the caller, and the outputs are of the program's types.
        unsafe { self.program().produce_on_gpu(gpu, &mut outputs) }.map(|()| V::of(outputs[0].len()))
    }

    unsafe fn on_cpu(&self, device: &Device) -> Outcome<V> {
        let mut outputs = self.slices.outputs(device, V::IS_COUNTED);
        // SAFETY: as above.
        unsafe { self.program().produce_on_cpu(device, &mut outputs) }.map(|()| V::of(outputs[0].len()))
    }
}
