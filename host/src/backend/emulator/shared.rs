//! A block's shared memory, with a detector for accesses that no barrier separates.

use devvec_gpu::machine::{Access, LANES};

use super::POISON;

/// The last access of one kind to a byte.
#[derive(Clone, Copy, Default)]
struct Mark {
    thread: u16,
    is_atomic: bool,
    time: u32,
}

/// Time advances at each barrier, of the block or of a warp.
pub struct SharedMemory {
    words: Vec<u128>,
    /// For each byte, the last read and the last change.
    marks: Vec<[Mark; 2]>,
    time: u32,
    block_barrier: u32,
    warp_barriers: [u32; 32],
}

impl SharedMemory {
    pub fn new(bytes: u32) -> Self {
        let (words, marks) = (vec![0; bytes.div_ceil(16) as usize], vec![Default::default(); bytes as usize]);
        Self { words, marks, time: 0, block_barrier: 0, warp_barriers: [0; 32] }
    }

    /// Makes it fresh for another block.
    pub fn reset(&mut self) {
        self.words.fill(u128::from_ne_bytes([POISON; 16]));
        self.barrier();
    }

    pub fn barrier(&mut self) {
        self.time += 1;
        self.block_barrier = self.time;
    }

    pub fn warp_barrier(&mut self, warp: usize) {
        self.time += 1;
        self.warp_barriers[warp] = self.time;
    }

    pub fn access(&mut self, thread: u32, address: u32, bytes: usize, access: Access) -> Result<*mut u8, String> {
        let (start, size, warp) = (address as usize, self.marks.len(), thread / LANES);
        let Some(marks) = self.marks.get_mut(start..start + bytes) else {
            return Err(format!("shared memory has {size} bytes, but {bytes} were used at {address}"));
        };
        let now = Mark { thread: thread as u16, is_atomic: access == Access::Atomic, time: self.time };
        let races = |then: Mark| {
            then.time >= self.block_barrier
                && then.thread != now.thread
                && !(then.is_atomic && now.is_atomic)
                && (u32::from(then.thread) / LANES != warp || then.time >= self.warp_barriers[warp as usize])
        };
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
