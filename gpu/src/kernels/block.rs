//! A user's block kernel, as the program that `#[kernel]` makes of it.
//!
//! A block's shared memory has the kernel's arrays in the order of its parameters, then the scratch of the block's operations, and
//! then that of each warp's. Each part starts on 16 bytes.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use crate::divisor::SmallDivisor;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::grid::Grid;
use crate::machine::{self, Shared};
use crate::program::{Bounds, Program};
use crate::simt::{Block, Frame, Group, Origin, SharedArray, SharedMatrix, SharedSlice};

/// The options of a `#[kernel]`.
pub trait Options {
    /// The threads along each dimension of a block, if they are fixed.
    const THREADS: Option<[usize; 3]>;
    /// See [`Bounds::blocks`].
    const BLOCKS: u32;
    /// That of the parameters in shared memory.
    const SHARED: Fingerprint;
}

/// What one of a kernel's parameters needs of shared memory.
#[derive(Clone, Copy)]
pub struct Room {
    /// The parameter's name.
    pub name: &'static str,
    /// Its number of items.
    pub len: usize,
    /// The size of one.
    pub item_bytes: usize,
}

impl Room {
    /// The bytes, with those up to the next array. They are exact for any that a device can have.
    #[inline(always)]
    pub fn bytes(self) -> u32 {
        (self.len as u32).wrapping_mul(self.item_bytes as u32).wrapping_add(15) & !15
    }
}

/// A parameter that is in shared memory.
pub trait SharedParameter<'a>: Sized {
    /// The type of its items.
    type Item: Element;

    /// Its length, unless the caller passes that.
    const LEN: usize;

    /// The host makes room for it, and so must agree with the GPU on these.
    const LAYOUT: Fingerprint = Fingerprint::of::<()>().field::<Self::Item>(Self::LEN);

    /// The compiler refuses this constant for a type that cannot be zeros, and quotes its line, whose name is all that the user is told.
    // SAFETY: it is evaluated at compile time, where an invalid value is an error.
    const SHARED_MEMORY_STARTS_AS_ZERO_BYTES: Self::Item = unsafe { MaybeUninit::zeroed().assume_init() };

    /// What a parameter of this name and length needs.
    #[inline(always)]
    fn room(name: &'static str, len: usize) -> Room {
        _ = const { Self::SHARED_MEMORY_STARTS_AS_ZERO_BYTES };
        Room { name, len: len.max(Self::LEN), item_bytes: size_of::<Self::Item>() }
    }

    /// # Safety
    /// The kernel has been given its [room](Self::room) at this offset. It lasts as long as the block.
    unsafe fn at(_: Block<'a>, offset: u32, len: usize) -> Self;
}

impl<'a, T: Element> SharedParameter<'a> for SharedSlice<'a, T> {
    type Item = T;
    const LEN: usize = 0;

    #[inline(always)]
    unsafe fn at(_: Block<'a>, offset: u32, len: usize) -> Self {
        // SAFETY: the room is this parameter's alone, and has been zeroed.
        unsafe { Self::at(offset, len as u32) }
    }
}

impl<'a, T: Element, const N: usize> SharedParameter<'a> for SharedArray<'a, T, N> {
    type Item = T;
    const LEN: usize = N;

    #[inline(always)]
    unsafe fn at(_: Block<'a>, offset: u32, _: usize) -> Self {
        // SAFETY: as for a slice.
        unsafe { Self::at(offset) }
    }
}

impl<'a, T: Element, const ROWS: usize, const COLUMNS: usize> SharedParameter<'a>
    for SharedMatrix<'a, T, ROWS, COLUMNS>
{
    type Item = T;
    const LEN: usize = ROWS * COLUMNS;

    #[inline(always)]
    unsafe fn at(_: Block<'a>, offset: u32, _: usize) -> Self {
        // SAFETY: as for a slice.
        unsafe { Self::at(offset) }
    }
}

/// A function that each thread of a grid runs, with `ARRAYS` parameters in shared memory.
pub struct BlockKernel<O, F, const ARRAYS: usize> {
    /// What the caller asks for.
    pub grid: Grid,
    /// What the parameters need.
    pub rooms: [Room; ARRAYS],
    body: F,
    options: PhantomData<fn() -> O>,
}

impl<O: Options, F: FnOnce(Block, [u32; ARRAYS]), const ARRAYS: usize> BlockKernel<O, F, ARRAYS> {
    /// The body gets its block, and the offset of each room.
    ///
    /// # Safety
    /// The body captures only arguments, of which every thread may have a copy.
    #[inline(always)]
    pub unsafe fn new(grid: Grid, rooms: [Room; ARRAYS], body: F) -> Self {
        Self { grid, rooms, body, options: PhantomData }
    }

    /// The offset of each room, and the bytes of all.
    #[inline(always)]
    fn offsets(&self) -> ([u32; ARRAYS], u32) {
        let (mut offsets, mut end) = ([0; ARRAYS], 0u32);
        for (array, offset) in offsets.iter_mut().enumerate() {
            (*offset, end) = (end, end.wrapping_add(self.rooms[array].bytes()));
        }
        (offsets, end)
    }
}

impl<O: Options, F: FnOnce(Block, [u32; ARRAYS]), const ARRAYS: usize> Program for BlockKernel<O, F, ARRAYS> {
    type Value = ();
    type Items = ();
    type Plan = Frame;
    const PHASES: &'static [Bounds] = &[match O::THREADS {
        Some([x, y, z]) => {
            assert!(
                x * y * z > 0 && x * y * z <= 1024 && z <= 64,
                "a block has 1 to 1024 threads, and at most 64 along z"
            );
            Bounds { threads: (x * y * z) as u32, blocks: O::BLOCKS }
        }
        None => Bounds { threads: 0, blocks: 0 },
    }];
    const LAYOUT: Fingerprint = match O::THREADS {
        Some([x, y, z]) => O::SHARED.number(x as u64).number(y as u64).number(z as u64),
        None => O::SHARED,
    };
    const HAS_EXTENT: bool = false;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Ok(())
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [0; 2]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, mut frame: Frame) {
        let (offsets, bytes) = self.offsets();
        frame.block_scratch = bytes;
        if let Some([x, y, z]) = O::THREADS {
            frame.sides = [SmallDivisor::new(x), SmallDivisor::new(y), SmallDivisor::new(z)];
        }
        // SAFETY: the host has checked the grid against the fixed sides, and has laid out shared memory as the module says. Each thread
        // zeroes pieces of its own, and `new` was promised that it may copy the body.
        unsafe {
            let block = Block::new(frame, if O::THREADS.is_some() { Origin::Fixed } else { Origin::Sized });
            if ARRAYS > 0 {
                let (pieces, threads) = (bytes / 16, block.size() as u32);
                for round in 0..pieces.div_ceil(threads) {
                    let piece = round * threads + block.rank() as u32;
                    if piece < pieces {
                        Shared::at(0).write(piece, [0u32; 4]);
                    }
                }
                machine::first_barrier();
            }
            core::ptr::read(&self.body)(block, offsets);
        }
    }
}
