//! The classes of GPU that the families' tuning tables tell apart.

/// GPUs whose multiprocessors have about the same shared memory, and so take the same tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// `sm_75`, with 64 KiB of shared memory for each multiprocessor.
    Turing,
    /// `sm_80` and `sm_87`, with 164 KiB.
    Ampere,
    /// `sm_86`, `sm_89` and `sm_120`, with 100 KiB.
    Ada,
    /// `sm_90` and `sm_100`, with 228 KiB.
    Hopper,
}

impl Architecture {
    /// The class of a GPU whose multiprocessors have so many bytes of shared memory. This also places a GPU that is newer
    /// than devvec.
    pub const fn with_shared(bytes: u32) -> Self {
        match bytes >> 10 {
            ..100 => Self::Turing,
            100..164 => Self::Ada,
            164..228 => Self::Ampere,
            _ => Self::Hopper,
        }
    }
}
