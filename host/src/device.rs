//! Opening and asking about devices.

use std::ffi::c_void;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::backend::{Backend, HostMemory, Memory, SM_75, Switches, cuda, lock, refuse_in_kernel};
use crate::memory::Managed;
use crate::workspace::Workspace;
use crate::{Error, Result};

/// A GPU or the CPU, with one stream on which its calls are ordered.
///
/// Cloning is cheap and gives the same device; it can be used from many threads. Opening a GPU a second time gives
/// another device, with a stream and memory of its own.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    memory: Managed,
    /// Held for the whole of a call that launches kernels.
    workspace: Mutex<Workspace>,
    switches: Arc<Switches>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.workspace.get_mut().unwrap_or_else(PoisonError::into_inner).release(&self.memory);
    }
}

/// What runs a device's algorithms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// An NVIDIA GPU.
    Cuda,
    /// The host's cores, through rayon.
    Cpu,
    /// The GPU kernels, emulated on the host for testing.
    Emulator,
}

/// One of the machine's GPUs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GpuInfo {
    /// The number that [`Device::cuda`] takes.
    pub index: usize,
    /// Its product name.
    pub name: String,
    /// Its memory, in bytes.
    pub total_memory: usize,
    /// Its compute capability, such as `(9, 0)`.
    pub compute_capability: (u32, u32),
}

impl Device {
    fn new(backend: Backend) -> Self {
        let switches = match &backend {
            #[cfg(feature = "emulator")]
            Backend::Emulator(emulator) => emulator.switches.clone(),
            _ => Arc::default(),
        };
        let workspace = Mutex::default();
        Self(Arc::new(Inner { memory: Managed::new(backend), workspace, switches }))
    }

    /// The first GPU, or the CPU where there is no driver or no GPU. A driver that is there but broken is an error.
    ///
    /// The environment variable `DEVVEC_DEVICE` (`cuda`, `cuda:N`, `cpu` or `emulator`) overrides the choice, and never
    /// falls back.
    pub fn auto() -> Result<Self> {
        match std::env::var_os("DEVVEC_DEVICE").filter(|name| !name.is_empty()) {
            Some(name) => Self::named(&name.to_string_lossy()),
            None => match Self::cuda(0) {
                Err(Error::NoDriver { .. } | Error::NoSuchGpu { .. }) => Ok(Self::cpu()),
                opened => opened,
            },
        }
    }

    /// The device that `cuda`, `cuda:N`, `cpu` or `emulator` names.
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "cpu" => Ok(Self::cpu()),
            "cuda" => Self::cuda(0),
            #[cfg(feature = "emulator")]
            "emulator" => Ok(Self::emulator(0)),
            #[cfg(not(feature = "emulator"))]
            "emulator" => Err(Error::invalid("the emulator needs devvec's `emulator` feature")),
            _ => match name.strip_prefix("cuda:").map(str::parse) {
                Some(Ok(index)) => Self::cuda(index),
                _ => Err(Error::invalid(format!("`{name}` names no device: expected cuda, cuda:N, cpu or emulator"))),
            },
        }
    }

    /// The GPU of this number. It needs compute capability 7.5 and a driver for CUDA 11.4, or later ones.
    ///
    /// Kernels and their tuning are chosen for the GPU. With the environment variable `DEVVEC_ARCH=sm_75`, any GPU gets
    /// those of the oldest supported one.
    pub fn cuda(index: usize) -> Result<Self> {
        let forced = std::env::var_os("DEVVEC_ARCH").filter(|name| !name.is_empty());
        if let Some(name) = forced.as_ref().filter(|&name| name != SM_75) {
            return Err(Error::invalid(format!("DEVVEC_ARCH is {name:?}, but only {SM_75} can be forced")));
        }
        let device = Self::new(Backend::Cuda(cuda::Cuda::open(index)?));
        if forced.is_some() {
            device.switches().set(SM_75);
        }
        Ok(device)
    }

    /// The host's cores, through rayon's current thread pool. This does not touch the CUDA driver.
    pub fn cpu() -> Self {
        Self::new(Backend::Cpu(HostMemory))
    }

    /// A slow device that runs the real kernels and launch plans on the host, and reports races in shared memory,
    /// divergent barriers, deadlocks and stray addresses. The seed picks the order in which its threads run.
    #[cfg(feature = "emulator")]
    pub fn emulator(seed: u64) -> Self {
        Self::new(Backend::Emulator(crate::backend::emulator::Emulator::new(seed)))
    }

    /// The machine's GPUs: none where there is no driver.
    pub fn gpus() -> Result<Vec<GpuInfo>> {
        match cuda::gpus() {
            Err(Error::NoDriver { .. }) => Ok(Vec::new()),
            listed => listed,
        }
    }

    /// What runs this device's algorithms.
    pub fn kind(&self) -> DeviceKind {
        match self.backend() {
            Backend::Cuda(_) => DeviceKind::Cuda,
            Backend::Cpu(_) => DeviceKind::Cpu,
            #[cfg(feature = "emulator")]
            Backend::Emulator(_) => DeviceKind::Emulator,
        }
    }

    /// A name for people, such as `NVIDIA H200`.
    pub fn name(&self) -> &str {
        match self.backend() {
            Backend::Cuda(cuda) => &cuda.info().name,
            Backend::Cpu(_) => "CPU",
            #[cfg(feature = "emulator")]
            Backend::Emulator(_) => "emulator",
        }
    }

    /// The bytes that could be allocated just now, within the [limit](Self::set_memory_limit). Other programs
    /// may take them first.
    pub fn free_memory(&self) -> Result<usize> {
        self.memory().free_bytes()
    }

    /// The bytes that the device has in all.
    pub fn total_memory(&self) -> usize {
        self.memory().total_bytes()
    }

    /// Waits for all the calls so far. This also frees the vectors that other libraries have given back through DLPack.
    /// Inside [`Self::deferred`] it gives the first failure so far.
    pub fn synchronize(&self) -> Result<()> {
        self.managed().reclaim()?;
        self.memory().synchronize().and_then(|()| self.settle())
    }

    /// The `CUstream` that this device's calls are ordered on, in the GPU's primary context, if it is a GPU.
    /// It lives as long as the device, and must not be destroyed.
    ///
    /// Inside [`Self::repeat`], calls reach the stream in batches. There, ask for it anew before each use, which sends them on.
    pub fn cuda_stream(&self) -> Option<*mut c_void> {
        self.flush();
        match self.backend() {
            Backend::Cuda(cuda) => Some(cuda.stream().cast()),
            _ => None,
        }
    }

    /// Whether the host can use this device's addresses, at any time.
    pub(crate) fn is_on_host(&self) -> bool {
        self.kind() != DeviceKind::Cuda
    }

    /// Whether this is the CPU back end, all the others are this device too, and no deferred failure keeps work from being done.
    pub(crate) fn is_cpu_with(&self, others: &[&Self]) -> bool {
        self.kind() == DeviceKind::Cpu && others.iter().all(|&other| other == self) && !self.is_skipping()
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.0.memory.backend
    }

    pub(crate) fn memory(&self) -> &dyn Memory {
        &self.0.memory
    }

    pub(crate) fn managed(&self) -> &Managed {
        &self.0.memory
    }

    pub(crate) fn switches(&self) -> &Switches {
        &self.0.switches
    }

    /// Waits until no other call launches kernels on this device.
    pub(crate) fn workspace(&self) -> Result<MutexGuard<'_, Workspace>> {
        refuse_in_kernel().map(|()| lock(&self.0.workspace))
    }

    /// `Ok` if the two are one device.
    pub(crate) fn check_same(&self, other: &Self) -> Result<()> {
        if self == other {
            Ok(())
        } else {
            Err(Error::DifferentDevices { left: self.to_string(), right: other.to_string() })
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.backend() {
            Backend::Cuda(cuda) => write!(formatter, "{} (cuda:{})", self.name(), cuda.info().index),
            _ => formatter.write_str(self.name()),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Device({self})")
    }
}
