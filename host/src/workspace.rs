//! The device memory that launches reuse, so that a small call allocates and clears nothing.

use std::mem::offset_of;
use std::ptr::NonNull;
use std::sync::Arc;

use devvec_gpu::collective::posts::Board;
use devvec_gpu::fault::Alarm;

use crate::Result;
use crate::backend::Memory;
use crate::memory::Managed;
use crate::verdict::Verdict;

/// The room for small scratch, such as a reduction's partial results.
pub const SCRATCH_BYTES: usize = (512 << 10) - size_of::<Board>();

/// What is allocated at a device's first launch.
#[repr(C)]
pub struct Fixed {
    pub scratch: [u8; SCRATCH_BYTES],
    pub control: Control,
}

/// These start as zeros, and every kernel leaves them fit for the next unless it faults.
#[repr(C)]
pub struct Control {
    pub alarm: Alarm,
    pub counter: u32,
    pub best: u64,
    pub board: Board,
}

/// What the host knows of the control words.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum State {
    /// They must be cleared before the next launch.
    #[default]
    Spoilt,
    /// They are as kernels expect them, unless the open verdict turns out to be a failure.
    Clean,
    /// A kernel that can fault may be running, which no verdict covers.
    Unknown,
}

#[derive(Default)]
pub struct Workspace {
    fixed: Option<NonNull<Fixed>>,
    pub state: State,
    /// That of the deferred calls which the alarm and the report stand for just now.
    pub verdict: Option<Arc<Verdict>>,
    /// The scanner's words and their number. They hold zeros and the marks of earlier epochs, and nothing else.
    words: Option<(NonNull<u64>, usize)>,
    epoch: u32,
}

// SAFETY: it owns its device memory.
unsafe impl Send for Workspace {}

impl Workspace {
    pub fn fixed(&mut self, memory: &dyn Memory) -> Result<*mut Fixed> {
        Ok(match self.fixed {
            Some(fixed) => fixed.as_ptr(),
            None => self.fixed.insert(memory.allocate(size_of::<Fixed>())?.cast()).as_ptr(),
        })
    }

    /// Waits for the deferred calls that hold the alarm, if any of them can fault, and passes their verdict.
    pub fn settle(&mut self, memory: &Managed) -> Result<()> {
        let (Some(verdict), Some(launcher)) = (&self.verdict, memory.backend.launcher()) else { return Ok(()) };
        if verdict.is_fallible() {
            memory.await_deferred()?;
            // SAFETY: the launches are done, and the caller has the workspace.
            if unsafe { verdict.read(launcher.report()) } {
                self.state = State::Spoilt;
            }
        } else {
            memory.flush();
            verdict.pass(None);
        }
        self.verdict = None;
        Ok(())
    }

    /// At least `len` words for a scanner, and an epoch that none of them has.
    pub fn words(&mut self, memory: &dyn Memory, len: usize) -> Result<(*mut u64, u32)> {
        let (words, len) = match self.words {
            Some((words, room)) if room >= len => (words, room),
            _ => {
                let len = len.max(1 << 10).next_multiple_of(1 << 10);
                self.release_words(memory);
                *self.words.insert((memory.allocate(len * 8)?.cast(), len))
            }
        };
        if self.epoch == 0 {
            // SAFETY: the whole of a live allocation.
            unsafe { memory.zero(words.as_ptr().cast(), len * 8) }?;
        }
        let epoch = self.epoch + 1;
        self.epoch = epoch % u32::MAX;
        Ok((words.as_ptr(), epoch))
    }

    /// The address and size of each part that holds something of a call's data after the call.
    pub fn scratch(&self) -> impl Iterator<Item = (*mut u8, usize)> + use<> {
        let words = self.words.map(|(words, len)| (words.as_ptr().cast(), len * 8));
        // The board is left with something only by a fault.
        let board = offset_of!(Fixed, control) + offset_of!(Control, board);
        let fixed = self.fixed.map(|fixed| fixed.as_ptr().cast::<u8>());
        let parts = fixed.map(|start| [(start, SCRATCH_BYTES), (start.wrapping_add(board), size_of::<Board>())]);
        parts.into_iter().flatten().chain(words)
    }

    pub fn release_words(&mut self, memory: &dyn Memory) {
        self.epoch = 0;
        if let Some((words, len)) = self.words.take() {
            // SAFETY: allocated by `words`, and freed once.
            unsafe { memory.free(words.cast(), len * 8) };
        }
    }

    /// Frees all. This must be last, because loaded kernels know the alarm's address.
    pub fn release(&mut self, memory: &dyn Memory) {
        self.release_words(memory);
        if let Some(fixed) = self.fixed.take() {
            // SAFETY: allocated by `fixed`, and freed once.
            unsafe { memory.free(fixed.cast(), size_of::<Fixed>()) };
        }
    }
}
