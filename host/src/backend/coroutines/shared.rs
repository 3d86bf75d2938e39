//! A block's shared memory, with the emulator's detector for accesses to a byte that no barrier separates.

use devvec_gpu::machine::Access;

use super::POISON;
use super::races::Clock;

/// The last access of one kind to a byte.
#[derive(Clone, Copy, Default)]
struct Mark {
    thread: u16,
    is_atomic: bool,
    time: u32,
}

pub struct SharedMemory {
    words: Vec<u128>,
    bytes: usize,
    /// For each byte, the last read and the last change. The CPU keeps none.
    marks: Vec<[Mark; 2]>,
    pub clock: Clock,
}

impl SharedMemory {
    pub fn new(bytes: u32, is_checked: bool) -> Self {
        let (bytes, clock) = (bytes as usize, Clock::default());
        let marks = vec![Default::default(); if is_checked { bytes } else { 0 }];
        Self { words: vec![0; bytes.div_ceil(16)], bytes, marks, clock }
    }

    /// Makes it fresh for another block.
    pub fn reset(&mut self) {
        self.words[..self.marks.len().div_ceil(16)].fill(u128::from_ne_bytes([POISON; 16]));
        self.clock.barrier();
    }

    pub fn access(&mut self, thread: u32, address: u32, bytes: usize, access: Access) -> Result<*mut u8, String> {
        let (start, size, clock) = (address as usize, self.bytes, &self.clock);
        if start + bytes > size {
            return Err(format!("shared memory has {size} bytes, but {bytes} were used at {address}"));
        }
        let marks = self.marks.get_mut(start..start + bytes).unwrap_or_default();
        let now = Mark { thread: thread as u16, is_atomic: access == Access::Atomic, time: clock.time };
        let races =
            |then: Mark| !(then.is_atomic && now.is_atomic || clock.orders((then.thread.into(), then.time), thread));
        for [read, change] in marks {
            let rival = if races(*change) {
                Some(*change)
            } else {
                Some(*read).filter(|&read| access != Access::Read && races(read))
            };
            if let Some(Mark { thread: rival, .. }) = rival {
                return Err(format!(
                    "race in shared memory: threads {rival} and {thread} use byte {address} with no barrier between"
                ));
            }
            *if access == Access::Read { read } else { change } = now;
        }
        Ok(self.words.as_mut_ptr().cast::<u8>().wrapping_add(start))
    }
}
