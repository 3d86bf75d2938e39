//! All that can go wrong.

use std::fmt;
use std::panic::Location;

use devvec_gpu::fault::{Cause, Fault, Misuse};

/// The result of a devvec call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Gives `None` for lack of memory, where a slower way needs less.
pub(crate) fn if_it_fits<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::OutOfMemory { .. }) => Ok(None),
        result => result.map(Some),
    }
}

/// Why a call failed. The device goes on working after every error but [`Error::DeviceLost`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No NVIDIA driver is installed.
    #[error("CUDA is not available: no NVIDIA driver was found ({reason})")]
    #[non_exhaustive]
    NoDriver {
        /// What showed it.
        reason: &'static str,
    },

    /// The machine has no GPU of this number.
    #[error("there is no GPU {index}: the driver sees {count}")]
    #[non_exhaustive]
    NoSuchGpu {
        /// The number asked for.
        index: usize,
        /// How many there are.
        count: usize,
    },

    /// The GPU or its driver is too old.
    #[error("{problem}")]
    #[non_exhaustive]
    Unsupported {
        /// What is needed, and what is there.
        problem: String,
    },

    /// A call to the driver failed.
    #[error("{call} failed with CUDA error {code}: {description}")]
    #[non_exhaustive]
    Driver {
        /// The driver's function.
        call: &'static str,
        /// Its `CUresult`.
        code: u32,
        /// The driver's words for it.
        description: String,
    },

    /// The GPU had a fault that CUDA cannot recover from, here or in another library.
    #[error("the GPU had a fault that lasts (CUDA error {code}: {description}); restart the process to use it again")]
    #[non_exhaustive]
    DeviceLost {
        /// The `CUresult`.
        code: u32,
        /// The driver's words for it.
        description: String,
    },

    /// The device has too little memory.
    #[error("out of memory: {requested} bytes were asked for, and {free} are free")]
    #[non_exhaustive]
    OutOfMemory {
        /// The bytes asked for.
        requested: usize,
        /// The bytes free.
        free: usize,
    },

    /// So many items would take more than `isize::MAX` bytes.
    #[error("size overflow: {len} items of {item_size} bytes are too many")]
    #[non_exhaustive]
    SizeOverflow {
        /// The number of items.
        len: u128,
        /// The size of one.
        item_size: usize,
    },

    /// A range ends before it starts, or past the end.
    #[error("the range {start}..{end} is out of bounds for length {len}")]
    #[non_exhaustive]
    RangeOutOfBounds {
        /// Its start.
        start: usize,
        /// Its end, which it does not include.
        end: usize,
        /// The length of what it was taken of.
        len: usize,
    },

    /// An index is not below the length.
    #[error("{}{}", describe_index(*index, *len), describe_call(*call))]
    #[non_exhaustive]
    IndexOutOfBounds {
        /// The index.
        index: usize,
        /// The length of what it was taken of.
        len: usize,
        /// The call that failed, if it was deferred.
        call: Option<Caller>,
    },

    /// Two lengths that must be equal are not.
    #[error("the lengths {left} and {right} must be equal")]
    #[non_exhaustive]
    LengthMismatch {
        /// One length.
        left: usize,
        /// The other.
        right: usize,
    },

    /// The caller's buffer cannot hold the result.
    #[error("the output has room for {room} items, but the result has {needed}")]
    #[non_exhaustive]
    OutputTooShort {
        /// The length of the result.
        needed: usize,
        /// The length of the buffer.
        room: usize,
    },

    /// The arguments of one call are on two devices. Two [`Device`](crate::Device)s opened on one GPU count as two.
    #[error("the arguments are on two devices that were opened separately: {left} and {right}")]
    #[non_exhaustive]
    DifferentDevices {
        /// One device.
        left: String,
        /// The other.
        right: String,
    },

    /// An argument can never be right.
    #[error("{problem}{}", describe_call(*call))]
    #[non_exhaustive]
    InvalidArgument {
        /// What is wrong with it.
        problem: String,
        /// The call that failed, if it was deferred.
        call: Option<Caller>,
    },

    /// A file or a reader failed.
    #[error("{action}: {error}")]
    #[non_exhaustive]
    Io {
        /// What could not be done, and with which file.
        action: String,
        /// The system's error.
        #[source]
        error: std::io::Error,
    },

    /// A file or a reader does not hold the numbers that it was taken for.
    #[error("cannot use {input}: {problem}")]
    #[non_exhaustive]
    InvalidData {
        /// The file's path, or `the reader`.
        input: String,
        /// What is wrong with it.
        problem: String,
    },

    /// A stream's [`CancelToken`](crate::CancelToken) was cancelled.
    #[error("the stream was cancelled")]
    Cancelled,

    /// An error of your own, from a closure: see [`Error::other`].
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),

    /// A pipeline's or a stream's closure, or a kernel of your own, panicked, used an index out of range, recursed too deep for a
    /// GPU, or missed a barrier. The outputs then hold valid but unspecified items.
    #[error("{}{}", describe_panic(file, *line, message.as_deref()), describe_call(*call))]
    #[non_exhaustive]
    Panic {
        /// The source file.
        file: String,
        /// The line in it.
        line: u32,
        /// The message. A GPU gives one only for an index, a bin, a row or a column out of range, a stack overflow and a missed barrier.
        message: Option<String>,
        /// The call that failed, if it was deferred.
        call: Option<Caller>,
    },

    /// A vector was made or grown by a [deferred](crate::Device::deferred) call that failed, or that came after one. It can still
    /// be dropped, cleared, or cut back to the items that it had before.
    #[error("the vector's items were never written: {cause}")]
    #[non_exhaustive]
    Unwritten {
        /// The message of that failure.
        cause: String,
    },

    /// A pipeline's kernel is missing, does not match the host's code, or broke a rule that the emulator checks.
    #[error("the pipeline `{pipeline}` cannot run: {problem}")]
    #[non_exhaustive]
    Kernel {
        /// The pipeline's name.
        pipeline: &'static str,
        /// What is wrong with it.
        problem: String,
    },
}

/// A call that a program has made: the name of a pipeline or a method, and where it was called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caller {
    name: &'static str,
    location: Option<&'static Location<'static>>,
}

impl Caller {
    pub(crate) fn new(name: &'static str, location: Option<&'static Location<'static>>) -> Self {
        Self { name, location }
    }

    /// The name of the pipeline or the method.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The file and line of the call. There is none for a call that devvec has made on its own account.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.location
    }

    /// A number that tells the place apart from others.
    pub(crate) fn address(&self) -> usize {
        self.location.map_or(0, |location| std::ptr::from_ref(location).addr())
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}`", self.name)?;
        self.location.map_or(Ok(()), |at| write!(formatter, " at {}:{}", at.file(), at.line()))
    }
}

fn describe_call(call: Option<Caller>) -> String {
    call.map_or(String::new(), |call| format!(", in the deferred call of {call}"))
}

fn describe_index(index: usize, len: usize) -> String {
    format!("the index {index} is out of bounds for length {len}")
}

/// The message of a read outside a closure, where no closure is to blame.
const EAGER_READ: &str = "device memory can be read only inside a closure, because the rest of a pipeline's body also runs \
                          on the host. Move the read into the closure that uses it, as in `x.map(move |x| alpha[0] * x)`";

fn describe_panic(file: &str, line: u32, message: Option<&str>) -> String {
    match message {
        Some(EAGER_READ) => format!("the pipeline reads an item outside a closure at {file}:{line}: {EAGER_READ}"),
        Some(message) => format!("a closure panicked at {file}:{line}: {message}"),
        None => format!("a closure panicked at {file}:{line}"),
    }
}

impl Error {
    /// Wraps an error or a message of your own, so that a closure can return it.
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Other(error.into())
    }

    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(std::io::Error) -> Self {
        |error| Self::Io { action: action.into(), error }
    }

    pub(crate) fn data(input: impl ToString, problem: impl Into<String>) -> Self {
        Self::InvalidData { input: input.to_string(), problem: problem.into() }
    }

    pub(crate) fn invalid(problem: impl Into<String>) -> Self {
        Self::InvalidArgument { problem: problem.into(), call: None }
    }

    pub(crate) fn index(index: usize, len: usize) -> Self {
        Self::IndexOutOfBounds { index, len, call: None }
    }

    /// The error for something that would not be right on every replay of another library's graph.
    pub(crate) fn in_capture(refused: &str) -> Self {
        Self::invalid(format!(
            "another library is capturing the device's stream, and its graph cannot replay {refused}"
        ))
    }

    /// `Ok` if `what` has one item.
    pub(crate) fn one_item(what: &str, len: usize) -> Result<()> {
        if len == 1 { Ok(()) } else { Err(Self::invalid(format!("{what} must have 1 item, not {len}"))) }
    }

    /// Names the call in the error of a fault.
    pub(crate) fn deferred_in(mut self, caller: Caller) -> Self {
        if let Self::IndexOutOfBounds { call, .. } | Self::InvalidArgument { call, .. } | Self::Panic { call, .. } =
            &mut self
        {
            *call = Some(caller);
        }
        self
    }

    pub(crate) fn misuse(misuse: Misuse) -> Self {
        match misuse {
            Misuse::Lengths(left, right) => Self::LengthMismatch { left, right },
            Misuse::Rows(len, columns) => Self::invalid(format!("{len} items do not make whole rows of {columns}")),
            Misuse::Argument(problem) => Self::invalid(problem),
        }
    }

    /// `Ok` if the two lengths are equal.
    pub(crate) fn same_len(left: usize, right: usize) -> Result<()> {
        Misuse::same_len(left, right).map_err(Self::misuse)
    }
}

/// Why a program stopped. A fault becomes an [`Error`] only once it is known whose code it was in.
#[derive(Debug)]
pub enum Stop {
    Error(Error),
    Fault(Fault, Option<String>),
}

/// The result of running a program.
pub type Outcome<T> = Result<T, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Stop {
    /// In a built-in algorithm a bad index is the caller's data. In a user's pipeline the place matters as well.
    pub(crate) fn into_error(self, is_shipped: bool) -> Error {
        let (Fault { cause, numbers: [first, second], file, line }, message) = match self {
            Self::Error(error) => return error,
            Self::Fault(fault, message) => (fault, message),
        };
        let out_of_bounds = Error::index(first as usize, second as usize);
        let negative = |what| format!("the {what} {} is negative", first as i64);
        // An index that has wrapped below zero, as `row - 1` does in the first row, is shown as its author meant it.
        let beyond = |what| format!("the {what} {} is out of bounds for {second} {what}s", first as i64);
        let message = match cause {
            Cause::Index if is_shipped => return out_of_bounds,
            Cause::OffsetFalls => {
                return Error::invalid(format!("offsets must not fall, but {first} follows {second}"));
            }
            Cause::OffsetPastEnd => return Error::invalid(format!("the offset {first} is past the length {second}")),
            Cause::NegativeOffset => return Error::invalid(format!("the offset {} is negative", first as i64)),
            Cause::FirstOffset => return Error::invalid(format!("the first offset must be 0, not {first}")),
            Cause::NegativeIndex if is_shipped => return Error::invalid(negative("index")),
            Cause::NegativeIndex => Some(negative("index")),
            Cause::NegativeBin => Some(negative("bin")),
            Cause::Bin => Some(beyond("bin")),
            Cause::Row => Some(beyond("row")),
            Cause::Column => Some(beyond("column")),
            Cause::Index => Some(out_of_bounds.to_string()),
            Cause::EagerRead => Some(EAGER_READ.into()),
            Cause::StackOverflow => {
                Some("stack overflow: a recursion is too deep for the GPU; write it as a loop".into())
            }
            Cause::Divergence => Some(
                "divergent barrier: every thread of a block or a warp must come to the same barriers and collective operations".into(),
            ),
            Cause::Panic | Cause::Stop => message,
        };
        Error::Panic { file, line, message, call: None }
    }
}
