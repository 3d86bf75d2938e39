//! How a pipeline says that something is wrong: [`Misuse`] before it runs, a [`Cause`] while it runs.

use core::panic::Location;

use crate::machine;
use crate::number::Index;

/// What the lengths alone show to be wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misuse {
    /// Two lengths that must be equal.
    Lengths(usize, usize),
    /// A length, and the row length that does not divide it.
    Rows(usize, usize),
    /// An argument that can never be right.
    Argument(&'static str),
}

impl Misuse {
    /// `Ok` if the two lengths are equal.
    #[inline(always)]
    pub fn same_len(left: usize, right: usize) -> Result<(), Self> {
        if left == right { Ok(()) } else { Err(Self::Lengths(left, right)) }
    }

    /// `Ok` if the argument is.
    #[inline(always)]
    pub fn unless(is_valid: bool, problem: &'static str) -> Result<(), Self> {
        if is_valid { Ok(()) } else { Err(Self::Argument(problem)) }
    }
}

/// What a running kernel found to be wrong. Two numbers go with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Cause {
    /// A closure panicked.
    Panic,
    /// An index, and the length that it is not below.
    Index,
    /// An offset, and the greater one before it.
    OffsetFalls,
    /// An offset, and the length that it passes.
    OffsetPastEnd,
    /// The pipeline's body read a slice outside a closure.
    EagerRead,
    /// A recursion has used all the stack that it may.
    StackOverflow,
    /// An index below zero, as an `i64`.
    NegativeIndex,
    /// An offset below zero, as an `i64`.
    NegativeOffset,
    /// A first offset that had to be zero.
    FirstOffset,
    /// A bin, and the number of bins.
    Bin,
    /// A bin below zero, as an `i64`.
    NegativeBin,
    /// A row, and the number of rows.
    Row,
    /// A column, and the number of columns.
    Column,
    /// Nothing is wrong, but a loop's flag has been set after so many rounds, and the later ones are not to run.
    Stop,
    /// Only some threads of a block or a warp have come to a barrier or a collective operation.
    Divergence,
}

/// Faults unless `index` is below `len`.
#[inline(always)]
pub fn check_index(index: usize, len: usize, at: &Location) {
    check_below(index, len, Cause::Index, at);
}

/// Faults with this cause unless `index` is below `len`.
#[inline(always)]
pub fn check_below(index: usize, len: usize, cause: Cause, at: &Location) {
    if index >= len {
        machine::raise(cause, index as u64, len as u64, at);
    }
}

/// An index of any type as a position below `len`. Else this faults, with the second cause if it is negative.
#[inline(always)]
pub fn position_below<I: Index>(index: I, len: usize, [past, negative]: [Cause; 2], at: &Location) -> usize {
    if (index < I::ZERO) | (index.position() >= len) {
        machine::raise(if index < I::ZERO { negative } else { past }, index.position() as u64, len as u64, at);
    }
    index.position()
}

/// [`position_below`] for an index into a slice.
#[inline(always)]
pub fn checked(index: impl Index, len: usize, at: &Location) -> usize {
    position_below(index, len, [Cause::Index, Cause::NegativeIndex], at)
}

/// The flag in device memory that the first thread to fault raises.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Alarm {
    /// Not zero after a fault. The guards in `machine` rely on it coming first.
    pub raised: u32,
    /// The host's number for a deferred call. A thread writes that of its own before it faults.
    pub call: u32,
}

/// Lets a kernel be queued behind one that can fault, without a wait on the host between the two.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Gate(pub *const Alarm);

impl Gate {
    /// For a kernel that has no such one before it.
    pub const NONE: Self = Self(core::ptr::null());

    /// Whether an earlier kernel has faulted. The thread must then leave before it writes or trusts anything.
    ///
    /// # Safety
    /// The address is that of the device's alarm.
    #[inline(always)]
    pub unsafe fn is_shut(self) -> bool {
        // SAFETY: the caller vouches for the address. A plain load will do for an earlier kernel's write, and being cached,
        // it does not make every warp of the grid queue at one address.
        unsafe { machine::load(&raw const (*self.0).raised) != 0 }
    }
}

/// A fault as the GPU writes it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Report {
    /// Whether there has been a fault. Until then the other fields mean nothing.
    pub is_written: bool,
    /// What happened.
    pub cause: Cause,
    /// The line in `file`.
    pub line: u32,
    /// See [`Alarm::call`].
    pub call: u32,
    /// The numbers that the cause describes.
    pub numbers: [u64; 2],
    /// The bytes of `file` in use.
    pub file_len: u32,
    /// The end of the source file's name.
    pub file: [u8; Self::FILE_BYTES],
}

impl Report {
    /// The room for a file name.
    pub const FILE_BYTES: usize = 228;

    /// All is well.
    pub const NONE: Self = Self {
        is_written: false,
        cause: Cause::Panic,
        line: 0,
        call: 0,
        numbers: [0; 2],
        file_len: 0,
        file: [0; Self::FILE_BYTES],
    };
}

#[cfg(not(target_arch = "nvptx64"))]
impl Report {
    /// What the GPU would write of a fault in the call of this number.
    pub fn of(&Fault { cause, numbers, ref file, line }: &Fault, call: u32) -> Self {
        let name = &file.as_bytes()[file.len().saturating_sub(Self::FILE_BYTES)..];
        let mut report =
            Self { is_written: true, cause, line, call, numbers, file_len: name.len() as u32, ..Self::NONE };
        report.file[..name.len()].copy_from_slice(name);
        report
    }

    /// The fault of a report that has been written.
    pub fn fault(&self) -> Fault {
        let file = std::string::String::from_utf8_lossy(&self.file[..self.file_len as usize]).into_owned();
        Fault { cause: self.cause, numbers: self.numbers, file, line: self.line }
    }
}

/// A fault as the host holds it.
#[cfg(not(target_arch = "nvptx64"))]
#[derive(Clone, Debug)]
pub struct Fault {
    /// What happened.
    pub cause: Cause,
    /// The numbers that the cause describes.
    pub numbers: [u64; 2],
    /// The source file.
    pub file: std::string::String,
    /// The line in `file`.
    pub line: u32,
}
