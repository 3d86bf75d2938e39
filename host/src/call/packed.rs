//! A call of a kernel that has no program and no form on the host, and whose parameter its launcher has laid out.

use devvec_gpu::program::Header;

use super::Call;
use super::gpu::{Gpu, Kernel};
use crate::Result;
use crate::backend::{KernelId, Limits, Shape};

impl Call {
    /// Launches the one kernel, in the shape that `shape` makes within its limits.
    ///
    /// # Safety
    /// The device is a GPU, and the parameter has so many bytes. With it and that shape, the kernel has no undefined behaviour.
    pub(crate) unsafe fn launch_packed(
        self,
        parameter: (*mut Header, usize),
        shape: impl FnOnce(Limits) -> Result<Shape>,
    ) -> Result<()> {
        let _range = crate::nvtx::Range::start(|| self.kernels.name());
        let Some(launcher) = self.device.backend().launcher().filter(|_| self.failure().is_none()) else {
            return Ok(());
        };
        let id = KernelId { kernels: self.kernels, instance: 0, instance_name: "", phase: 0, layout: 0 };
        let emulate = |_, _| unreachable!("only a GPU runs it");
        let kernel =
            Kernel { id, caller: self.caller, input_bytes: 0, bounds: |_| None, emulate, parameter, length: None };
        let mut gpu = Gpu::new(&self.device, launcher, kernel)?;
        let shape = shape(gpu.limits(0)?.0)?;
        // SAFETY: the caller vouches for the launch.
        unsafe { gpu.launch_shaped(shape, ()) }.map_err(|stop| stop.into_error(false))
    }
}
