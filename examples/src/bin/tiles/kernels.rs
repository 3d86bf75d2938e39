use devvec::kernel::*;
use devvec::simt::*;

/// The side of a tile of the transposition, and the rows of it that a block moves at once.
pub const SIDE: usize = 32;
pub const ROWS_AT_ONCE: usize = 8;

/// A block reads a tile by rows and writes it by columns, so that both coalesce. The spare column avoids bank conflicts.
#[kernel(threads = (SIDE, ROWS_AT_ONCE))]
pub fn transpose(
    block: Block,
    input: Matrix<f32>,
    output: MatrixMut<f32>,
    tile: SharedMatrix<f32, SIDE, { SIDE + 1 }>,
) {
    let (Dim3 { x, y, .. }, corner) = (block.thread_idx(), block.block_idx());
    let (top, left) = (corner.y * SIDE, corner.x * SIDE);
    for step in 0..SIDE / ROWS_AT_ONCE {
        let y = y + step * ROWS_AT_ONCE;
        tile.store(y, x, input.get(top + y, left + x).unwrap_or(0.0));
    }
    block.barrier();
    for step in 0..SIDE / ROWS_AT_ONCE {
        let y = y + step * ROWS_AT_ONCE;
        if left + y < output.rows() && top + x < output.columns() {
            output.store(left + y, top + x, tile.load(x, y));
        }
    }
}

/// The side of a block of the product, and the terms of each sum that it has in shared memory at once.
pub const DEPTH: usize = 16;

/// `c = a × b`. A block makes a tile of `WIDTH` rows and columns, and each of its threads a square patch of that, in registers.
#[kernel(threads = (DEPTH, DEPTH), fused, (PATCH, WIDTH) = [(1, 16), (4, 64)])]
pub fn product<const PATCH: usize, const WIDTH: usize>(
    block: Block,
    a: Matrix<f32>,
    b: Matrix<f32>,
    c: MatrixMut<f32>,
    of_a: SharedMatrix<f32, WIDTH, DEPTH>,
    of_b: SharedMatrix<f32, DEPTH, WIDTH>,
) {
    let (Dim3 { x, y, .. }, corner) = (block.thread_idx(), block.block_idx());
    let (top, left, mut sums) = (corner.y * WIDTH, corner.x * WIDTH, [[0.0; PATCH]; PATCH]);
    // With `step_by` this loop takes more registers, and fewer blocks share a multiprocessor.
    let mut start = 0;
    while start < a.columns() {
        for part in 0..PATCH {
            let (row, column) = (y + DEPTH * part, x + DEPTH * part);
            of_a.store(row, x, a.get(top + row, start + x).unwrap_or(0.0));
            of_b.store(y, column, b.get(start + y, left + column).unwrap_or(0.0));
        }
        block.barrier();
        for k in 0..DEPTH {
            for (i, sums) in sums.iter_mut().enumerate() {
                for (j, sum) in sums.iter_mut().enumerate() {
                    *sum += of_a.load(y * PATCH + i, k) * of_b.load(k, x * PATCH + j);
                }
            }
        }
        block.barrier();
        start += DEPTH;
    }
    for (i, sums) in sums.iter().enumerate() {
        for (j, &sum) in sums.iter().enumerate() {
            let (row, column) = (top + y * PATCH + i, left + x * PATCH + j);
            if row < c.rows() && column < c.columns() {
                c.store(row, column, sum);
            }
        }
    }
}

/// A position and a mass.
pub type Body = [f32; 4];

/// The bodies that a block has in shared memory at once.
pub const BODIES_AT_ONCE: usize = 256;

/// Adds to an acceleration that which another body gives. The constant softens close encounters, and that of a body with itself.
#[inline(always)]
pub fn pulled(pull: [f32; 3], own: Body, other: Body) -> [f32; 3] {
    let [x, y, z] = [other[0] - own[0], other[1] - own[1], other[2] - own[2]];
    let inverse = z.mul_add(z, y.mul_add(y, x.mul_add(x, 1e-4))).rsqrt();
    let strength = other[3] * inverse * inverse * inverse;
    [pull[0] + x * strength, pull[1] + y * strength, pull[2] + z * strength]
}

/// One step of time for all pairs of bodies. Each thread has one body, and its block brings in the others a tile at a time.
#[kernel(threads = BODIES_AT_ONCE, fused, approximate)]
pub fn n_body_step(
    block: Block,
    bodies: Slice<Body>,
    next: SliceMut<Body>,
    velocities: SliceMut<[f32; 3]>,
    time: f32,
    tile: SharedArray<Body, BODIES_AT_ONCE>,
) {
    let index = block.global_idx().x;
    let (own, mut pull) = (bodies.get(index).unwrap_or_default(), [0.0; 3]);
    for start in (0..bodies.len()).step_by(BODIES_AT_ONCE) {
        tile.store(block.rank(), bodies.get(start + block.rank()).unwrap_or_default());
        block.barrier();
        for slot in 0..BODIES_AT_ONCE {
            pull = pulled(pull, own, tile.load(slot));
        }
        block.barrier();
    }
    if index < bodies.len() {
        let old = velocities.load(index);
        let [x, y, z] = [old[0] + pull[0] * time, old[1] + pull[1] * time, old[2] + pull[2] * time];
        velocities.store(index, [x, y, z]);
        next.store(index, [own[0] + x * time, own[1] + y * time, own[2] + z * time, own[3]]);
    }
}
