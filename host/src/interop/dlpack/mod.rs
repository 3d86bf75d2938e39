//! Exchanges arrays with PyTorch and other libraries through DLPack, without a copy. This needs the `dlpack` feature.
//!
//! ```
//! use devvec::dlpack::Tensor;
//! use devvec::prelude::*;
//!
//! let device = Device::auto()?;
//! let raw = Tensor::from(DeviceVec::from_slice(&device, &[1.5f32, 2.0])?).into_raw()?;
//!
//! // SAFETY: `raw` is a tensor that no one else has.
//! let tensor = unsafe { Tensor::from_raw(&device, raw) };
//! assert_eq!(tensor.view::<f32>()?.sum()?, 3.5);
//! assert!(tensor.view::<i32>().is_err());
//! # Ok::<(), devvec::Error>(())
//! ```

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::{fmt, slice};

use self::abi::{MAJOR_VERSION, Managed, Place, READ_ONLY};
use crate::{Device, DeviceVec, Element, Error, Result, View, ViewMut, memory};

mod abi;

/// A type that DLPack has a name for: a [`Number`](crate::Number), `bool`, or a type of the `half` and `num-complex`
/// features. This trait is sealed.
pub trait Scalar: Element + abi::Typed {}

/// Owns a `DLManagedTensorVersioned`: one from another library, or one made [from](From) a [`DeviceVec`].
///
/// Dropping it waits for the device's calls, and then calls the tensor's deleter.
pub struct Tensor {
    device: Device,
    /// `None` only within `into_raw`.
    managed: Option<NonNull<Managed>>,
    /// Why the vector that it was made from cannot be read, if so.
    unwritten: Option<String>,
}

impl Tensor {
    /// Takes over a tensor, to use on `device`. Whether it suits is checked when it is viewed.
    ///
    /// # Safety
    /// `raw` points to a `DLManagedTensorVersioned` that the caller owns, and whose items are valid for its type. They
    /// are ready in the order of [`Device::cuda_stream`], which is the `stream` to pass to Python's `__dlpack__`. No one
    /// else may write them while there is a view or a call on them is pending, nor read them if that view is mutable.
    pub unsafe fn from_raw(device: &Device, raw: NonNull<c_void>) -> Self {
        Self { device: device.clone(), managed: Some(raw.cast()), unwritten: None }
    }

    /// Waits for the device's calls, so that any stream may use the items, and gives up the
    /// `DLManagedTensorVersioned`. Its new owner must call its deleter once.
    pub fn into_raw(mut self) -> Result<NonNull<c_void>> {
        self.check_written().and_then(|()| self.device.synchronize())?;
        Ok(self.managed.take().expect("a tensor").cast())
    }

    /// The length of each dimension.
    pub fn shape(&self) -> Result<Vec<usize>> {
        let managed = self.managed()?;
        let shape = numbers(managed, managed.shape);
        let lengths = shape.iter().map(|&len| usize::try_from(len)).collect::<Result<_, _>>();
        lengths.map_err(|_| Error::invalid(format!("the tensor's shape {shape:?} has a negative length")))
    }

    /// Whether the items are `T`s.
    pub fn holds<T: Scalar>(&self) -> bool {
        self.managed().is_ok_and(|managed| managed.data_type == T::DATA_TYPE)
    }

    /// All the items, in row-major order. It is an error if they are not `T`s, not contiguous or not on the device.
    pub fn view<T: Scalar>(&self) -> Result<View<'_, T>> {
        let (start, len) = self.items()?;
        // SAFETY: the tensor has these items, and is not deleted before the calls on them are done.
        unsafe { View::from_raw_parts(&self.device, start, len) }
    }

    /// The mutable form of [`Self::view`]. It is also an error if the tensor is read-only.
    pub fn view_mut<T: Scalar>(&mut self) -> Result<ViewMut<'_, T>> {
        let (start, len) = self.items()?;
        if self.managed()?.flags & READ_ONLY != 0 {
            return Err(Error::invalid("the tensor is read-only"));
        }
        // SAFETY: as above, and the borrow is exclusive.
        unsafe { ViewMut::from_raw_parts(&self.device, start, len) }
    }

    fn managed(&self) -> Result<&Managed> {
        let managed = self.managed.expect("a tensor").as_ptr();
        // SAFETY: every version starts with its number, and all with this number have the same fields.
        match unsafe { (*managed).major } {
            // SAFETY: as above.
            MAJOR_VERSION => Ok(unsafe { &*managed }),
            major => Err(Error::invalid(format!("the tensor is of DLPack {major}, and devvec knows {MAJOR_VERSION}"))),
        }
    }

    fn check_written(&self) -> Result<()> {
        self.unwritten.clone().map_or(Ok(()), |cause| Err(Error::Unwritten { cause }))
    }

    fn items<T: Scalar>(&self) -> Result<(*mut T, usize)> {
        self.check_written()?;
        let (managed, shape) = (self.managed()?, self.shape()?);
        if managed.place != place_of(&self.device) {
            return Err(self.device.lacks_memory_on(managed.place.to_string()));
        }
        if !self.holds::<T>() {
            return Err(Error::invalid(format!("the tensor holds {}, not {}", managed.data_type, T::DATA_TYPE)));
        }
        // A product that saturates is refused as a size overflow.
        let count = |lengths: &[usize]| lengths.iter().fold(1, |count: usize, &len| count.saturating_mul(len));
        let strides = numbers(managed, managed.strides);
        let is_packed = |axis: usize| shape[axis] == 1 || strides[axis] as usize == count(&shape[axis + 1..]);
        if count(&shape) > 0 && !(0..strides.len()).all(is_packed) {
            return Err(Error::invalid(format!("the tensor is not contiguous: shape {shape:?}, strides {strides:?}")));
        }
        Ok((managed.data.wrapping_byte_add(managed.byte_offset as usize).cast(), count(&shape)))
    }
}

/// The tensor's shape or strides, or none if that array is null.
fn numbers(managed: &Managed, array: *const i64) -> &[i64] {
    match usize::try_from(managed.dimensions) {
        // SAFETY: both arrays have a number for each dimension, and last as long as the tensor.
        Ok(len @ 1..) if !array.is_null() => unsafe { slice::from_raw_parts(array, len) },
        _ => &[],
    }
}

fn place_of(device: &Device) -> Place {
    device.as_gpu().map_or(Place::CPU, |cuda| Place { kind: Place::CUDA, index: cuda.info().index as i32 })
}

impl Drop for Tensor {
    fn drop(&mut self) {
        let Some(managed) = self.managed.map(NonNull::as_ptr) else { return };
        // If this fails the GPU is lost, and nothing runs on it any more.
        _ = self.device.memory().synchronize();
        // SAFETY: every version has its deleter there, and this is the one call.
        unsafe { (*managed).deleter.inspect(|deleter| deleter(managed)) };
        _ = self.device.managed().reclaim();
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.managed(), self.shape()) {
            (Ok(managed), Ok(shape)) => {
                write!(formatter, "Tensor({} {shape:?} on {})", managed.data_type, managed.place)
            }
            (Err(error), _) | (_, Err(error)) => write!(formatter, "Tensor(<{error}>)"),
        }
    }
}

/// What a tensor made from a vector points to.
#[repr(C)]
struct Export<T> {
    managed: Managed,
    len_and_stride: [i64; 2],
    vector: DeviceVec<T>,
}

/// A tensor of one dimension, whose deleter gives the vector back.
///
/// On a GPU the deleter calls nothing in the driver, so it may run while another library captures a graph. The vector is
/// freed, after a wait for the whole context, by the next [`Device::synchronize`], [`Device::trim`], [`Tensor::into_raw`]
/// or drop of a `Tensor` on that GPU, or when an allocation there needs the memory.
impl<T: Scalar> From<DeviceVec<T>> for Tensor {
    fn from(mut vector: DeviceVec<T>) -> Self {
        let device = vector.device().clone();
        let unwritten =
            vector.span.try_len().and_then(|_| vector.span.check_readable()).err().map(|error| match error {
                Error::Unwritten { cause } => cause,
                error => error.to_string(),
            });
        let managed = Managed {
            major: MAJOR_VERSION,
            minor: 0,
            manager: ptr::null_mut(),
            deleter: Some(delete::<T>),
            flags: 0,
            data: if vector.is_empty() { ptr::null_mut() } else { vector.as_mut_ptr().cast() },
            place: place_of(&device),
            dimensions: 1,
            data_type: T::DATA_TYPE,
            shape: ptr::null(),
            strides: ptr::null(),
            byte_offset: 0,
        };
        let export = Box::into_raw(Box::new(Export { managed, len_and_stride: [vector.len() as i64, 1], vector }));
        // SAFETY: the box has just been made, and stays where it is until `delete`.
        unsafe {
            (*export).managed.shape = &raw const (*export).len_and_stride[0];
            (*export).managed.strides = &raw const (*export).len_and_stride[1];
        }
        Self { device, managed: NonNull::new(export.cast()), unwritten }
    }
}

unsafe extern "C" fn delete<T: Scalar>(managed: *mut Managed) {
    // SAFETY: the tensor is the first field of its box, and its deleter is called once.
    let export = unsafe { Box::from_raw(managed.cast::<Export<T>>()) };
    // A consumer may still have work queued on the items, in a stream that is not known here.
    memory::retire(export.vector.device().clone(), Box::new(export.vector));
}
