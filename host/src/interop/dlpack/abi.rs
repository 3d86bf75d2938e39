//! The structs and numbers of `dlpack.h`, version 1.

use std::ffi::c_void;
use std::fmt;

pub const MAJOR_VERSION: u32 = 1;
pub const READ_ONLY: u64 = 1;

/// `DLManagedTensorVersioned`, with its `DLTensor` in line. Other versions share only the fields up to `deleter`.
#[repr(C)]
pub struct Managed {
    pub major: u32,
    pub minor: u32,
    pub manager: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Managed)>,
    pub flags: u64,
    pub data: *mut c_void,
    pub place: Place,
    pub dimensions: i32,
    pub data_type: DataType,
    pub shape: *const i64,
    /// In items. Null stands for row-major order.
    pub strides: *const i64,
    pub byte_offset: u64,
}

/// `DLDevice`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Place {
    pub kind: i32,
    pub index: i32,
}

impl Place {
    pub const CPU: Self = Self { kind: 1, index: 0 };
    pub const CUDA: i32 = 2;
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::CPU => write!(formatter, "the host"),
            Self { kind: Self::CUDA, index } => write!(formatter, "cuda:{index}"),
            Self { kind, index } => write!(formatter, "device {index} of DLPack type {kind}"),
        }
    }
}

/// `DLDataType`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

impl fmt::Display for DataType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ["int", "uint", "float", "handle", "bfloat", "complex", "bool"].get(usize::from(self.code)) {
            Some(name) => write!(formatter, "{name}{}", self.bits)?,
            None => write!(formatter, "{} bits of DLPack type {}", self.bits, self.code)?,
        }
        if self.lanes == 1 { Ok(()) } else { write!(formatter, "x{}", self.lanes) }
    }
}

/// The inside of [`Scalar`](super::Scalar).
pub trait Typed {
    const DATA_TYPE: DataType;
}

macro_rules! scalars {
    ($code:literal: $($type:ty),*) => {$(
        impl super::Scalar for $type {}

        impl Typed for $type {
            const DATA_TYPE: DataType = DataType { code: $code, bits: (size_of::<Self>() * 8) as u8, lanes: 1 };
        }
    )*};
}

scalars!(0: i8, i16, i32, i64, isize);
scalars!(1: u8, u16, u32, u64, usize);
scalars!(2: f32, f64);
#[cfg(feature = "half")]
scalars!(2: half::f16);
#[cfg(feature = "half")]
scalars!(4: half::bf16);
#[cfg(feature = "num-complex")]
scalars!(5: num_complex::Complex32, num_complex::Complex64);
scalars!(6: bool);
