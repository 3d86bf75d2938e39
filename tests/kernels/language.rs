//! The pipelines of `tests/language.rs`.

use devvec::kernel::*;

#[pipeline(N = [48, 300])]
pub fn sort_each<const N: usize>(rows: SliceMut<[u32; N]>) -> impl Action {
    rows.update(|mut row| {
        row.sort_unstable();
        row
    })
}

/// The work after the call keeps the compiler from making this a loop.
pub fn descend(depth: u32, seed: u32) -> u32 {
    if depth == 0 { seed } else { descend(depth - 1, seed ^ depth).rotate_left(depth) ^ seed }
}

#[pipeline]
pub fn descents(depths: Slice<u32>) -> impl Collection<u32> {
    depths.map(|depth| descend(depth, 5)).inclusive_scan(|a, b| a ^ b)
}

pub trait Walk {
    fn walk(&self, depth: u32) -> u32;
}

struct Left(u32);
struct Right;

impl Walk for Left {
    fn walk(&self, depth: u32) -> u32 {
        if depth == 0 { self.0 } else { walker(depth).walk(depth - 1).rotate_left(3) ^ depth }
    }
}

impl Walk for Right {
    fn walk(&self, depth: u32) -> u32 {
        let marks = core::hint::black_box([depth; 40]);
        if depth == 0 { 1 } else { walker(depth).walk(depth - 1).rotate_left(5) ^ marks[depth as usize % 40] }
    }
}

#[inline(never)]
pub fn walker(depth: u32) -> &'static dyn Walk {
    if depth.is_multiple_of(3) { &Right } else { &Left(9) }
}

#[pipeline]
pub fn walks(depths: Slice<u32>) -> impl Collection<u32> {
    depths.map(|depth| walker(depth).walk(depth)).collect()
}

/// A function that is called through a pointer, and whose frame is larger than the driver's default stack.
pub fn pick(index: u32) -> u32 {
    fn from_table(index: u32) -> u32 {
        core::hint::black_box(core::array::from_fn::<u32, 600, _>(|at| at as u32 ^ index))[index as usize % 600]
    }
    core::hint::black_box([from_table, u32::count_ones])[index as usize % 2](index / 2 + 1000)
}

#[pipeline]
pub fn picks(len: u32) -> impl Collection<u32> {
    range(0..len).map(pick).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(u64)]
pub enum Size {
    Small = 1,
    Large = 1 << 40,
    Largest = u64::MAX,
}

/// The parameters have names that the generated code might want.
#[pipeline]
pub fn grow(on: Slice<Size>, device: u64, call: u64, outputs: u64, arguments: u64) -> impl Collection<u64> {
    on.map(move |size| (size as u64).wrapping_add(device + call + outputs + arguments)).collect()
}

pub mod twice {
    use devvec::kernel::*;

    const FACTOR: u32 = 2;

    #[pipeline]
    pub fn scaled(x: Slice<u32>) -> impl Reduction<u32> {
        x.map(|item| item * FACTOR).sum()
    }
}

macro_rules! scaling_module {
    ($name:ident, $factor:literal) => {
        pub mod $name {
            use devvec::kernel::*;

            const FACTOR: u32 = $factor;

            #[pipeline]
            pub fn scaled(x: Slice<u32>) -> impl Reduction<u32> {
                x.map(|item| item * FACTOR).sum()
            }
        }
    };
}

scaling_module!(thrice, 3);
scaling_module!(tenfold, 10);
