//! Moving items whose size is known only at run time.

use core::mem::MaybeUninit;

use crate::machine::{self, LANES, Piece, Registers, Shared, Word};

/// A byte of a value. It may be padding, so it can be moved but not looked at.
pub type Byte = MaybeUninit<u8>;

/// The size of the values, as a number of units: the widest aligned pieces in which they can be moved.
///
/// Less aligned, a plan with it would be read through local memory.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Width {
    /// The bytes in a unit: 1, 2, 4 or 8.
    pub(super) unit: u32,
    /// The units in a value.
    pub(super) units: u32,
    /// 2^31 / `units`, rounded up.
    reciprocal: u32,
}

impl Width {
    /// The most bytes in a value.
    pub const MAX: usize = 32;

    /// The width of values of at most [`Self::MAX`] bytes, in an array at this address.
    pub fn of(bytes: usize, start: *const Byte) -> Self {
        assert!(bytes <= Self::MAX);
        let unit = machine::piece_bytes(bytes | start.addr() | 8);
        let units = (bytes / unit) as u32;
        Self { unit: unit as u32, units, reciprocal: (1u32 << 31).div_ceil(units.max(1)) }
    }

    /// The bytes in a value.
    #[inline(always)]
    pub fn bytes(self) -> u32 {
        self.unit * self.units
    }

    /// The value that has the unit of this index, which is below 2^16.
    #[inline(always)]
    pub(super) fn value_of(self, unit: u32) -> u32 {
        ((u64::from(2 * unit) * u64::from(self.reciprocal)) >> 32) as u32
    }
}

/// Evaluates the expression with `$unit` as the type of a width's unit. The choice is made once, outside the loops.
macro_rules! with_unit {
    ($width:expr, $unit:ident => $body:expr) => {
        crate::collective::values::with_unit!($width.unit, $unit => $body, [1 => u8, 2 => u16, 4 => u32, _ => u64])
    };
}
pub(super) use with_unit;

/// Sixteen aligned bytes, which one instruction moves.
pub type Vector = MaybeUninit<u128>;

/// A range of bytes, cut into aligned vectors and the fewer than 16 bytes on either side of them.
#[derive(Clone, Copy)]
pub struct Vectors {
    /// The bytes before the first vector.
    pub head: usize,
    pub count: usize,
    bytes: usize,
}

impl Vectors {
    #[inline(always)]
    pub fn of(start: *const Byte, bytes: usize) -> Self {
        let head = (start.addr().wrapping_neg() % size_of::<Piece>()).min(bytes);
        Self { head, count: (bytes - head) / size_of::<Piece>(), bytes }
    }

    /// The offset of the byte outside the vectors that is this thread's to move. The first 32 threads cover them all.
    #[inline(always)]
    pub fn edge(self, thread: usize) -> Option<usize> {
        let offset = if thread < self.head { thread } else { thread + self.count * size_of::<Piece>() };
        (thread < LANES as usize && offset < self.bytes).then_some(offset)
    }
}

/// The vectors that a thread loads before it stores the first.
const IN_FLIGHT: u32 = 9;

/// The vectors that a thread has loaded: every `THREADS`th of those that are left, and [`IN_FLIGHT`] at most.
pub struct Fetched<const THREADS: u32>(Registers<Vector>);

impl<const THREADS: u32> Fetched<THREADS> {
    /// # Safety
    /// There are so many vectors left.
    #[inline(always)]
    unsafe fn load(from: *const Vector, left: u32) -> Self {
        let mut loaded = Registers::new();
        for row in 0..IN_FLIGHT {
            let index = row * THREADS;
            // SAFETY: only vectors that are left are read, and the registers have room for them.
            unsafe {
                let vector = if index < left { machine::load(from.add(index as usize)) } else { Vector::zeroed() };
                loaded.set(row as usize, vector);
            }
        }
        Self(loaded)
    }

    /// This thread's first vectors of a range that its block will [`stage`].
    ///
    /// # Safety
    /// There are so many bytes.
    #[inline(always)]
    pub unsafe fn first_of(from: *const Byte, bytes: u32, thread: u32) -> Self {
        let vectors = Vectors::of(from, bytes as usize);
        let own = from.wrapping_add(vectors.head).cast::<Vector>().wrapping_add(thread as usize);
        // SAFETY: the vectors below the count are inside the range.
        unsafe { Self::load(own, (vectors.count as u32).saturating_sub(thread)) }
    }

    /// Gives `put` each vector with its index.
    #[inline(always)]
    fn each(&self, left: u32, mut put: impl FnMut(u32, Vector)) {
        // If LLVM saw that the loads have the same conditions, it would put each store right after its load.
        let left = machine::freeze(Word::new(left));
        for row in 0..IN_FLIGHT {
            if row * THREADS < left {
                // SAFETY: all the slots are set.
                put(row * THREADS, unsafe { self.0.get(row as usize) });
            }
        }
    }
}

/// A grid of blocks of `THREADS` copies bytes.
///
/// # Safety
/// Both ranges have so many bytes, and their addresses are equal modulo 16.
#[inline(always)]
pub unsafe fn copy<const THREADS: u32>(from: *const Byte, to: *mut Byte, bytes: usize) {
    let (vectors, tile) = (Vectors::of(from, bytes), (IN_FLIGHT * THREADS) as usize);
    // SAFETY: the edges and the vectors below the count are inside both ranges, and each has one thread.
    unsafe {
        if let Some(offset) = vectors.edge(machine::grid_thread()) {
            machine::store(to.add(offset), machine::load(from.add(offset)));
        }
        let mut first = machine::block() as usize * tile + machine::thread() as usize;
        while first < vectors.count {
            let (from, to) =
                (from.add(vectors.head).cast::<Vector>(), to.add(vectors.head).cast::<Vector>().add(first));
            let left = (vectors.count - first).min(tile) as u32;
            Fetched::<THREADS>::load(from.add(first), left)
                .each(left, |index, vector| machine::store(to.add(index as usize), vector));
            first += machine::blocks() as usize * tile;
        }
    }
}

/// A block of `THREADS` copies bytes into shared memory, and returns where they start: at their address modulo 16, so
/// that vectors and units are aligned as they were.
///
/// # Safety
/// There are so many bytes, whose first vectors have been fetched. The room has 16 more and is not in use.
#[inline(always)]
pub unsafe fn stage<const THREADS: u32>(
    (from, bytes): (*const Byte, u32),
    fetched: &Fetched<THREADS>,
    room: Shared<Byte>,
    thread: u32,
) -> Shared<Byte> {
    let (vectors, staged) = (Vectors::of(from, bytes as usize), room.skip(from.addr() as u32 % 16));
    // SAFETY: the edges and the vectors below the count are inside both ranges, and each has one thread.
    unsafe {
        let (count, to) = (vectors.count as u32, staged.skip(vectors.head as u32).cast::<Vector>());
        fetched.each(count.saturating_sub(thread), |index, vector| to.skip(thread).write(index, vector));
        let mut first = thread + IN_FLIGHT * THREADS;
        while first < count {
            let from = from.add(vectors.head).cast::<Vector>().add(first as usize);
            let more = Fetched::<THREADS>::load(from, count - first);
            more.each(count - first, |index, vector| to.skip(first).write(index, vector));
            first += IN_FLIGHT * THREADS;
        }
        if let Some(offset) = vectors.edge(thread as usize) {
            staged.write(offset as u32, machine::load(from.add(offset)));
        }
    }
    staged
}

/// In place of an index: there is no value to move.
pub const NOWHERE: u32 = u32::MAX;

/// A block moves values, up to `ROWS` for each thread. `route` gives the index that a row's value has, and the one that it
/// gets or [`NOWHERE`]. The two arrays may be the same one.
///
/// # Safety
/// Both arrays are aligned to the unit and have the indices that `route` gives, and no two values get the same index.
#[inline(always)]
pub unsafe fn permute<const ROWS: usize>(
    (from, to): (*const Byte, *mut Byte),
    width: Width,
    route: impl Fn(u32) -> (u32, u32),
) {
    for part in 0..machine::rolled(width.units) {
        // The choice of unit comes as late as it can, since all that follows it is compiled once for each unit.
        let mut moves = [(false, from, to); ROWS];
        for (row, entry) in moves.iter_mut().enumerate() {
            let ((old, new), offset) = (route(row as u32), |index: u32| index.wrapping_mul(width.bytes()) as usize);
            let (from, to) =
                (from.wrapping_add((part * width.unit) as usize), to.wrapping_add((part * width.unit) as usize));
            *entry = (new != NOWHERE, from.wrapping_add(offset(old)), to.wrapping_add(offset(new)));
        }
        // SAFETY: the units are inside their values, and the barrier stands between all the reads of a part and its writes.
        with_unit!(width, U => unsafe {
            let mut loaded = Registers::new();
            for (row, &(is_moved, from, _)) in moves.iter().enumerate() {
                loaded.set(row, if is_moved { machine::load(from.cast::<U>()) } else { U::zeroed() });
            }
            machine::barrier();
            for (row, &(is_moved, _, to)) in moves.iter().enumerate() {
                machine::store_if(is_moved, to.cast::<U>(), loaded.get(row));
            }
        });
    }
}
