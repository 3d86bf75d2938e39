//! Kernels in PTX that another compiler has built, such as nvcc or Rust-CUDA's, on devvec's memory and stream.
//!
//! ```no_run
//! use devvec::prelude::*;
//! use devvec::ptx::{Arg, Module};
//!
//! let device = Device::cuda(0)?;
//! let module = Module::load(&device, &std::fs::read_to_string("kernels.ptx")?)?;
//! let (a, mut out) = (DeviceVec::filled(&device, 1000, 2f32)?, DeviceVec::<f32>::zeros(&device, 1000)?);
//! // unsafe fn scale(a: &[f32], by: f32, out: *mut f32)
//! let arguments = [Arg::slice(&a), Arg::value(1.5f32), Arg::pointer_mut(&mut out)];
//! // SAFETY: the kernel writes an item of `out` for each of `a`.
//! unsafe { module.kernel("scale")?.launch(devvec::Grid::covering(1000, 256), &arguments) }?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::ffi::CString;
use std::fmt;
use std::sync::Arc;

use cudarc::driver::sys::{CUfunction, CUmodule};

pub use self::argument::Arg;
use self::argument::Packed;
use self::entries::Entry;
use crate::backend::{Limits, Shape};
use crate::{Device, Error, Grid, Result};

mod argument;
pub(crate) mod cuda_std;
mod entries;

/// PTX that the driver has compiled for a device. It is unloaded once it, its clones and its kernels are gone.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    device: Device,
    handle: CUmodule,
    entries: Vec<Entry>,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current, as each call makes it.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

impl Drop for Loaded {
    fn drop(&mut self) {
        // Where the host cannot wait for the kernels, as in another library's capture, the module stays loaded.
        if let Ok(cuda) = self.device.memory().synchronize().and(self.device.as_gpu()) {
            // SAFETY: its kernels have ended, and each holds this value for as long as it can be launched.
            unsafe { cuda.unload(self.handle) }
        }
    }
}

impl Module {
    /// Compiles the text of a `.ptx` file. It is an error if the device is no GPU, or with the driver's log if the text does not compile.
    pub fn load(device: &Device, ptx: &str) -> Result<Self> {
        // NVRTC's text ends in a NUL, and some editors start a file with a byte order mark.
        let ptx = ptx.trim_start_matches('\u{feff}').trim_end_matches('\0');
        let text = CString::new(ptx)
            .map_err(|error| Error::invalid(format!("the PTX has a NUL at byte {}", error.nul_position())))?;
        let handle = device.as_gpu()?.load_ptx(&text, "the PTX")?;
        Ok(Self(Arc::new(Loaded { device: device.clone(), handle, entries: entries::of(ptx) })))
    }

    /// The names of its kernels. Those that C++ has compiled without `extern "C"` are mangled.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.0.entries.iter().map(|entry| &*entry.name)
    }

    /// The kernel of this name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let Some(entry) = self.kernel_names().position(|own| own == name) else {
            let names = Vec::from_iter(self.kernel_names().map(|name| format!("`{name}`")));
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            return Err(Error::invalid(format!("the PTX has no entry `{name}`; it has {names}")));
        };
        let cuda = self.0.device.as_gpu()?;
        let function = cuda.function(self.0.handle, &CString::new(name).map_err(Error::other)?)?;
        Ok(Kernel { module: self.clone(), entry, function, limits: cuda.limits_of(function)? })
    }
}

/// One entry of a [`Module`].
#[derive(Clone)]
pub struct Kernel {
    module: Module,
    entry: usize,
    function: CUfunction,
    limits: Limits,
}

// SAFETY: as for its module.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

/// The shape of a launch of a kernel whose shared memory is all its own.
fn shape(grid: Grid, limits: Limits, name: &str, has_dynamic_shared: bool) -> Result<Shape> {
    let shape = Shape::checked(grid, limits)?;
    if has_dynamic_shared && grid.shared_bytes == 0 {
        return Err(Error::invalid(format!(
            "the dynamic shared memory of `{name}` is empty: size it with `Grid::with_shared_bytes`"
        )));
    }
    Ok(Shape {
        shared: limits.shared_bytes(grid.shared_bytes as u128, || " beside its static arrays".into())?,
        ..shape
    })
}

impl Kernel {
    /// Puts the kernel on the device's stream, after the calls so far, and does not wait for it.
    ///
    /// It is an error if the grid is empty or too large, or if the arguments differ from the entry's parameters in number or size.
    /// Inside [`Device::deferred`] this first waits for any checks, since the kernel cannot look at their outcome.
    ///
    /// # Safety
    /// With this grid and these arguments, the kernel stays inside them, changes only those that are `_mut`, and leaves valid items
    /// there. A trap or a stray address loses the device for the whole process.
    pub unsafe fn launch(&self, grid: Grid, arguments: &[Arg]) -> Result<()> {
        let (device, entry) = (&self.module.0.device, &self.module.0.entries[self.entry]);
        let shape = shape(grid, self.limits, &entry.name, entry.has_dynamic_shared)?;
        device.settle()?;
        let mut packed = Packed::new(device, 0, arguments)?;
        entry.check(&packed.parameters)?;
        device.flush();
        device.managed().tally.launches.add_one();
        // SAFETY: each parameter has an argument of its size, and the caller vouches for the rest.
        unsafe { device.as_gpu()?.launch_function(self.function, shape, packed.addresses().as_mut_ptr(), false) }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Module").field(&Vec::from_iter(self.kernel_names())).finish()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Kernel").field(&self.module.0.entries[self.entry].name).finish()
    }
}
