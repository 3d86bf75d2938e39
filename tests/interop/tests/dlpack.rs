//! DLPack in both directions. `tensors.py` does the same with PyTorch.

mod common;

use std::cell::Cell;
use std::ptr::{self, NonNull};

use common::*;
use devvec::dlpack::Tensor;
use devvec::prelude::*;

/// `DLManagedTensorVersioned`, as another library would declare it.
#[derive(Clone, Copy)]
#[repr(C)]
struct Foreign {
    version: [u32; 2],
    deletions: *const Cell<u32>,
    deleter: unsafe extern "C" fn(*mut Foreign),
    flags: u64,
    data: *mut i32,
    device: [i32; 2],
    dimensions: i32,
    code_bits_lanes: [u8; 4],
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

unsafe extern "C" fn count_deletion(tensor: *mut Foreign) {
    // SAFETY: `import` sets the field.
    unsafe { (*(*tensor).deletions).update(|count| count + 1) }
}

/// Imports a 2 x 1 x 3 tensor of the last six of seven items, as changed by `change`, and returns the items.
fn import(change: impl FnOnce(&mut Foreign), work: impl FnOnce(&mut Tensor)) -> [i32; 7] {
    let (mut items, deletions) = ([0, 1, 2, 3, 4, 5, 6], Cell::new(0));
    let mut foreign = Foreign {
        version: [1, 3],
        deletions: &deletions,
        deleter: count_deletion,
        flags: 0,
        data: items.as_mut_ptr(),
        device: [1, 0],
        dimensions: 3,
        code_bits_lanes: [0, 32, 1, 0],
        shape: const { &[2, 1, 3] }.as_ptr(),
        strides: const { &[3, 99, 1] }.as_ptr(),
        byte_offset: 4,
    };
    change(&mut foreign);
    // SAFETY: all that the tensor points to outlives it.
    let mut tensor = unsafe { Tensor::from_raw(&Device::cpu(), NonNull::from(&mut foreign).cast()) };
    work(&mut tensor);
    assert_eq!(deletions.get(), 0);
    drop(tensor);
    assert_eq!(deletions.get(), 1);
    items
}

#[test]
fn a_tensor_is_changed_in_place_and_deleted_once() {
    let fill = |tensor: &mut Tensor| tensor.view_mut().unwrap().fill(9i32).unwrap();
    assert_eq!(import(|_| (), fill), [0, 9, 9, 9, 9, 9, 9]);
    assert_eq!(import(|foreign| foreign.strides = ptr::null(), fill), [0, 9, 9, 9, 9, 9, 9]);
    assert_eq!(import(|foreign| foreign.dimensions = 0, fill), [0, 9, 2, 3, 4, 5, 6]);
    assert_eq!(import(|foreign| foreign.shape = const { &[2, 0, 5] }.as_ptr(), fill), [0, 1, 2, 3, 4, 5, 6]);
    import(|_| (), |tensor| assert_eq!(format!("{tensor:?}"), "Tensor(int32 [2, 1, 3] on the host)"));
}

#[test]
fn a_tensor_that_does_not_suit_is_refused_by_name() {
    let refused = |change: fn(&mut Foreign), words| {
        assert_eq!(import(change, |tensor| assert_fails(tensor.view_mut::<i32>(), words)), [0, 1, 2, 3, 4, 5, 6]);
    };
    refused(|foreign| foreign.version = [2, 0], "DLPack 2");
    refused(|foreign| foreign.device = [2, 1], "the memory is on cuda:1");
    refused(|foreign| foreign.code_bits_lanes = [2, 32, 1, 0], "holds float32, not int32");
    refused(|foreign| foreign.code_bits_lanes = [0, 32, 4, 0], "holds int32x4");
    refused(|foreign| foreign.strides = const { &[1, 1, 2] }.as_ptr(), "not contiguous");
    refused(|foreign| foreign.strides = const { &[0, 0, 1] }.as_ptr(), "not contiguous");
    refused(|foreign| foreign.shape = const { &[-2, 1, 3] }.as_ptr(), "negative");
    refused(|foreign| foreign.shape = const { &[i64::MAX, 1, 3] }.as_ptr(), "size overflow");
    refused(|foreign| foreign.byte_offset = 2, "not aligned");
    refused(|foreign| foreign.flags = 1, "read-only");
    import(|foreign| foreign.flags = 1, |tensor| assert_eq!(tensor.view::<i32>().unwrap().sum().unwrap(), 21));
}

fn exports(device: &Device, place: [i32; 2]) -> Outcome {
    let x = DeviceVec::from_slice(device, &[1i32, 2, 3])?;
    let address = x.as_ptr();
    let raw = Tensor::from(x).into_raw()?;
    // SAFETY: `raw` is a tensor of one dimension, which no one else has.
    let (tensor, foreign) = unsafe {
        let foreign = raw.cast::<Foreign>().read();
        assert_eq!((foreign.dimensions, *foreign.shape, *foreign.strides), (1, 3, 1));
        (Tensor::from_raw(device, raw), foreign)
    };
    assert_eq!((foreign.version[0], foreign.flags, foreign.byte_offset), (1, 0, 0));
    assert_eq!((foreign.data.cast_const(), foreign.device, foreign.code_bits_lanes), (address, place, [0, 32, 1, 0]));
    assert_eq!(tensor.view::<i32>()?.to_vec()?, [1, 2, 3]);
    assert_eq!(Tensor::from(DeviceVec::<bool>::new(device)).view::<bool>()?.len(), 0);
    Ok(())
}

#[test]
fn a_vector_on_the_cpu_is_exported_without_a_copy() -> Outcome {
    exports(&Device::cpu(), [1, 0])
}

#[test]
#[ignore = "needs a GPU"]
fn a_vector_on_a_gpu_is_exported_without_a_copy() -> Outcome {
    exports(&Device::cuda(0)?, [2, 0])
}
