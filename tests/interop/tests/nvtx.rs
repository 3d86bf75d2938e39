//! NVTX ranges, as a profiler that is linked into the program sees them.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};

use devvec::prelude::*;

thread_local!(static EVENTS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

unsafe extern "C" fn push(name: *const c_char) -> i32 {
    // SAFETY: NVTX passes a C string.
    EVENTS.with_borrow_mut(|events| events.push(unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned()));
    0
}

extern "C" fn pop() -> i32 {
    EVENTS.with_borrow_mut(|events| events.push("end".into()));
    0
}

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    module_functions: unsafe extern "C" fn(u32, *mut *const *mut *const c_void, *mut u32) -> i32,
}

type ExportTable = unsafe extern "C" fn(u32) -> *const Callbacks;

unsafe extern "C" fn attach(export_table: ExportTable) -> i32 {
    let (callbacks, core_module, range_push_a, range_pop) = (1, 1, 9, 11);
    let mut slots = std::ptr::null();
    // SAFETY: the numbers and types are those of nvtxTypes.h.
    unsafe {
        ((*export_table(callbacks)).module_functions)(core_module, &mut slots, &mut 0);
        **slots.add(range_push_a) = push as *const c_void;
        **slots.add(range_pop) = pop as *const c_void;
    }
    1
}

/// NVTX calls this before its first event.
#[unsafe(export_name = "InitializeInjectionNvtx2_fnptr")]
static PROFILER: unsafe extern "C" fn(ExportTable) -> i32 = attach;

#[test]
fn calls_are_named_and_end_even_if_they_fail() -> devvec::Result<()> {
    // A GPU's first kernel also uploads the device's workspace.
    let mut x = DeviceVec::filled(&Device::auto()?, 2, 7u32)?;
    x.sum()?;
    EVENTS.take();

    x.copy_from_slice(&[1, 2])?;
    x.sum()?;
    assert!(x.dot(&*x.slice(..1)?).is_err());
    x.to_vec()?;
    let expected = ["upload", "reduce", "dot", "download"].map(|name| [format!("devvec::{name}"), "end".into()]);
    assert_eq!(EVENTS.take(), expected.concat());
    Ok(())
}
