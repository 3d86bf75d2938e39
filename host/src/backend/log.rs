//! With `DEVVEC_LOG=kernels`, a line on standard error for each of a user's kernels.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ptr;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use devvec_gpu::archive::Record;
use devvec_gpu::program::MAX_PHASES;

use super::{KernelId, Kernels, Place, generic_arguments, lock};

/// What a GPU's driver has made of a kernel.
pub struct Compiled {
    /// Those of each thread.
    pub registers: u32,
    /// The bytes of local memory of each thread.
    pub stack: u32,
    /// How long the driver took, whether it compiled the kernel or found it in its cache.
    pub time: Duration,
}

/// Whether the kernels of this pipeline are to be listed.
pub fn lists(kernels: &Kernels) -> bool {
    static IS_ON: LazyLock<bool> = LazyLock::new(|| match std::env::var_os("DEVVEC_LOG") {
        Some(value) if value == "kernels" => true,
        Some(value) if !value.is_empty() => {
            print(&format!("DEVVEC_LOG is {value:?}, but only `kernels` can be logged"));
            false
        }
        _ => false,
    });
    !kernels.is_shipped && *IS_ON
}

/// Lists a kernel that a GPU has just loaded.
pub fn loaded(kernel: KernelId, record: &Record, Compiled { registers, stack, time }: Compiled) {
    let (known, milliseconds) = (describe(kernel, record), time.as_millis());
    print(&format!("{known}; {registers} registers, {stack} bytes of stack; loaded in {milliseconds} ms"));
}

/// Lists every phase of a kernel's instance, unless that has been done.
pub fn without_gpu(kernel: KernelId) {
    static LISTED: Mutex<BTreeSet<(usize, usize)>> = Mutex::new(BTreeSet::new());
    if !lock(&LISTED).insert((ptr::from_ref(kernel.kernels).addr(), kernel.instance)) {
        return;
    }
    for kernel in (0..MAX_PHASES).map(|phase| KernelId { phase, ..kernel }) {
        if let Ok(record) = kernel.record() {
            print(&format!("{}; registers and stack need a GPU", describe(kernel, &record)));
        }
    }
}

/// All that is known of a kernel before a driver has seen it.
fn describe(kernel: KernelId, record: &Record) -> String {
    let (name, types, phase) = (kernel.kernels.name(), generic_arguments(kernel.instance_name), kernel.phase);
    let Place { file, line, .. } = kernel.kernels.place;
    let fault = if record.fallible { "can fault, so the call waits" } else { "cannot fault" };
    let lines = record.code.iter().filter(|&&byte| byte == b'\n').count();
    let form = if record.is_compact() { ", compact" } else { "" };
    let calls = match record.stack {
        0 => String::new(),
        bytes => format!("; reserves {bytes} bytes of stack for calls"),
    };
    format!("{name}{types} at {file}:{line}, phase {phase}: {fault}; {lines} lines of PTX{form}{calls}")
}

/// One write keeps the lines of several threads apart. A call does not fail for want of a standard error.
fn print(line: &str) {
    _ = io::stderr().write_all(format!("devvec: {line}\n").as_bytes());
}
