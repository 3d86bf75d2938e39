//! Block kernels over the whole of `devvec::simt`.

use devvec::kernel::*;
use devvec::simt::*;

/// The map `x -> a * x + b`. Composing these does not commute, and the flag is a field for which some bits are invalid.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Affine {
    pub a: u32,
    pub b: u16,
    pub is_odd: bool,
}

pub const IDENTITY: Affine = Affine { a: 1, b: 0, is_odd: false };

#[inline(always)]
pub fn compose(first: Affine, second: Affine) -> Affine {
    let b = first.b.wrapping_mul(second.a as u16).wrapping_add(second.b);
    Affine { a: first.a.wrapping_mul(second.a), b, is_odd: first.is_odd != second.is_odd }
}

/// The first of a block's items, if each thread has one.
fn first_of(block: Block) -> usize {
    let (Dim3 { x, y, z }, grid) = (block.block_idx(), block.grid_dim());
    ((z * grid.y + y) * grid.x + x) * block.size()
}

/// The same for a warp.
fn first_of_warp(block: Block) -> usize {
    first_of(block) + block.rank() - block.warp().rank()
}

fn place(block: Block) -> [[usize; 3]; 5] {
    let xyz = |Dim3 { x, y, z }| [x, y, z];
    [
        xyz(block.thread_idx()),
        xyz(block.block_dim()),
        xyz(block.block_idx()),
        xyz(block.grid_dim()),
        xyz(block.global_idx()),
    ]
}

#[kernel]
pub fn places(block: Block, out: SliceMut<[[usize; 3]; 5]>) {
    out.store(first_of(block) + block.rank(), place(block));
}

#[kernel(threads = (5, 3, 7), resident_blocks = 2)]
pub fn fixed_places(block: Block, out: SliceMut<[[usize; 3]; 5]>) {
    out.store(first_of(block) + block.rank(), place(block));
}

/// A thread's inclusive scan, exclusive scan and its total, reduction, and the value of the group's last thread.
#[inline(always)]
fn combined(group: impl Group, own: Affine, initial: Affine) -> [Affine; 5] {
    let (before, total) = group.exclusive_scan(own, initial, compose);
    [
        group.inclusive_scan(own, compose),
        before,
        total,
        group.reduce(own, compose),
        group.broadcast(own, group.size() - 1),
    ]
}

#[kernel]
pub fn combine(block: Block, items: Slice<Affine>, initial: Affine, by_warps: bool, out: SliceMut<[Affine; 5]>) {
    let at = first_of(block) + block.rank();
    out.store(
        at,
        if by_warps { combined(block.warp(), items[at], initial) } else { combined(block, items[at], initial) },
    );
}

/// A block of a fixed size reduces one item of each thread in another way than it does many.
#[kernel(threads = THREADS, THREADS = [64, 100, 1024])]
pub fn reduce_fixed<const THREADS: usize>(block: Block, items: Slice<Affine>, out: SliceMut<[Affine; 2]>) {
    let tile: [Affine; 6] = block.load_tile(items, 0, IDENTITY);
    out.store(block.rank(), [block.reduce(items[block.rank()], compose), block.reduce_tile(tile, compose)]);
}

/// Adds the inclusive and the exclusive sums of each tile and its total, so that one output shows all three.
#[inline(always)]
fn sum_tile<T: Number, const N: usize>(group: impl Group, first: usize, items: Slice<T>, out: &SliceMut<T>) {
    let mut own: [T; N] = group.load_tile(items, first * N, T::ZERO);
    let sum = |a: T, b: T| a.plus(b);
    let (through, (before, total)) = (group.inclusive_scan_tile(own, sum), group.exclusive_scan_tile(own, T::ONE, sum));
    let total = total.plus(group.reduce_tile(own, sum));
    (0..N).for_each(|slot| own[slot] = through[slot].plus(before[slot]).plus(total));
    group.store_tile(out, first * N, own);
}

#[kernel((T, N) = [(u8, 3), (i16, 16), (u32, 4), (f32, 8), (i64, 7)])]
pub fn sum_tiles<T: Number, const N: usize>(block: Block, items: Slice<T>, by_warps: bool, out: SliceMut<T>) {
    if by_warps {
        sum_tile::<T, N>(block.warp(), first_of_warp(block), items, &out)
    } else {
        sum_tile::<T, N>(block, first_of(block), items, &out)
    }
}

#[kernel((T, N) = [(i8, 1), (u8, 2), (i16, 12), (u32, 8), (f32, 6), (i64, 5)])]
pub fn sort_tiles<T: Number, const N: usize>(block: Block, items: SliceMut<T>, greatest: T, by_warps: bool) {
    if by_warps {
        let (warp, start) = (block.warp(), first_of_warp(block) * N);
        warp.store_tile(&items, start, warp.sort(warp.load_tile::<T, N>(&items, start, greatest)));
    } else {
        let start = first_of(block) * N;
        let own: [T; N] = block.load_striped(&items, start, greatest);
        block.barrier();
        block.store_tile(&items, start, block.sort(own));
    }
}

#[kernel(N = [1, 4, 5])]
pub fn sort_records<const N: usize>(block: Block, items: Slice<Affine>, by_warps: bool, out: SliceMut<Affine>) {
    let padding = Affine { b: u16::MAX, ..IDENTITY };
    if by_warps {
        let (warp, start) = (block.warp(), first_of_warp(block) * N);
        warp.store_tile(&out, start, warp.sort_by(warp.load_tile::<_, N>(items, start, padding), |x, y| x.b.cmp(&y.b)));
    } else {
        let start = first_of(block) * N;
        block.store_tile(&out, start, block.sort_by_key(block.load_tile::<_, N>(items, start, padding), |item| item.b));
    }
}

#[kernel(threads = 96)]
pub fn copy_striped(block: Block, items: Slice<[u8; 3]>, out: SliceMut<[u8; 3]>) {
    let start = first_of(block) * 5;
    block.store_striped(&out, start, block.load_striped::<_, 5>(items, start, [0; 3]));
}

/// What a lane gets from the shuffles, the ballot, the counts and the votes.
pub type Heard = ([u64; 4], u32, [usize; 2], [bool; 4]);

#[kernel]
pub fn shuffle_and_vote(block: Block, items: Slice<u64>, by: usize, out: SliceMut<Heard>) {
    let (warp, at) = (block.warp(), first_of(block) + block.rank());
    let (own, yes) = (items[at], items[at].is_multiple_of(3));
    let others = [
        warp.shuffle(own, by % warp.size()),
        warp.shuffle_up(own, by),
        warp.shuffle_down(own, by),
        warp.shuffle_xor(own, by),
    ];
    let votes = [warp.any(yes), warp.all(yes), block.any(yes), block.all(!yes)];
    out.store(at, (others, warp.ballot(yes), [warp.count(yes), block.count(yes)], votes));
}

/// Counts in shared memory that is sized at launch, and keeps the least item and a sum in static arrays of other types.
#[kernel]
pub fn histogram(
    block: Block,
    items: Slice<i64>,
    least: SharedArray<i64, 1>,
    bins: SharedSlice<u32>,
    halves: SharedMatrix<f64, 2, 3>,
    counts: Atomics<u32>,
    extremes: Atomics<i64>,
    sums: Atomics<f64>,
) {
    if let Some(item) = items.get(block.global_idx().x) {
        bins.atomics().fetch_add(item.unsigned_abs() as usize % bins.len(), 1);
        least.atomics().fetch_min(0, item);
        halves.row(1).atomics().update(2, |sum| sum + 0.5);
    }
    block.barrier();
    for bin in (block.rank()..bins.len()).step_by(block.size()) {
        counts.fetch_add(bin, bins.load(bin));
    }
    if block.rank() == 0 {
        extremes.fetch_min(0, least.load(0));
        sums.fetch_add(0, halves.load(1, 2));
    }
}

/// Notes whether shared memory started as zeros, and leaves it full of ones for the next block.
#[kernel]
pub fn dirty(block: Block, bytes: SharedSlice<[u8; 7]>, found: Atomics<u32>) {
    for at in (block.rank()..bytes.len()).step_by(block.size()) {
        found.fetch_add(usize::from(bytes.load(at) != [0; 7]), 1);
        bytes.store(at, [0xff; 7]);
    }
}

/// A race could make these items invalid, so they need the unchecked stores.
#[kernel(threads = 64)]
pub fn reverse_options(block: Block, items: SliceMut<Option<u64>>, tile: SharedArray<Option<u64>, 64>) {
    let [own] = block.load_tile(&items, first_of(block), None);
    // SAFETY: each thread has its own item of the tile, and each block its own tile of the slice.
    unsafe {
        tile.store_unchecked(63 - block.rank(), own);
        block.barrier();
        let reversed = tile.load(block.rank());
        block.store_tile_unchecked(&items, first_of(block), [block.inclusive_scan(reversed, |a, b| b.or(a))]);
    }
}

#[derive(Argument)]
pub struct Scaled<'a> {
    pub input: Matrix<'a, i32>,
    pub by: Scalar<'a, i32>,
}

/// Adds a scaled matrix to another.
#[kernel]
pub fn add_scaled(block: Block, scaled: Scaled<'_>, sum: MatrixMut<i32>) {
    let Dim3 { x, y, .. } = block.global_idx();
    if let Some(item) = scaled.input.get(y, x) {
        sum.store(y, x, sum.load(y, x) + item * scaled.by.get());
    }
}

/// The stores by index are for pipelines too.
#[pipeline]
pub fn reversed(items: Slice<u32>, out: SliceMut<u32>) -> impl Action {
    items.enumerate().for_each(move |(at, item)| out.store(out.len() - 1 - at, item))
}

#[pipeline]
pub fn eager_store(items: Slice<u32>, out: SliceMut<u32>) -> impl Action {
    out.store(0, 1);
    items.write_to(out)
}
