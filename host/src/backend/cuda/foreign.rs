//! Other libraries' streams and memory.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::sys::{self, CUmemorytype, CUpointer_attribute};

use super::Cuda;
use super::driver::call;
use crate::Result;

impl Cuda {
    /// Waits for every stream of the context, whichever library it belongs to.
    pub fn synchronize_context(&self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the context is current.
        unsafe { call!(self.context, cuCtxSynchronize()) }
    }

    /// Where the address is, in words, unless it is in memory that this device's kernels can use.
    pub fn elsewhere(&self, address: usize) -> Result<Option<String>> {
        let _current = self.context.enter()?;
        let (mut kind, mut index) = (0u32, 0u32);
        let [mut owner, mut ours]: [sys::CUcontext; 2] = [ptr::null_mut(); 2];
        let mut attributes = [
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_CONTEXT,
        ];
        let mut values: [*mut c_void; 3] = [(&raw mut kind).cast(), (&raw mut index).cast(), (&raw mut owner).cast()];
        // SAFETY: each local has its attribute's type. For an address that it does not know, the driver gives zeros.
        unsafe {
            call!(self.context, cuCtxGetCurrent(&mut ours))?;
            call!(
                self.context,
                cuPointerGetAttributes(3, attributes.as_mut_ptr(), values.as_mut_ptr(), address as u64)
            )?;
        }
        Ok(if kind != CUmemorytype::CU_MEMORYTYPE_DEVICE as u32 {
            Some("the host".into())
        } else if index as usize != self.info.index {
            Some(format!("cuda:{index}"))
        } else {
            // Memory from a pool belongs to no context.
            (owner != ours && !owner.is_null())
                .then(|| format!("cuda:{index}, in a context that is not the primary one"))
        })
    }
}
