use devvec::kernel::*;

/// A sparse matrix in compressed rows.
#[derive(Argument)]
pub struct Sparse<'a> {
    pub offsets: Slice<'a, u32>,
    pub columns: Slice<'a, u32>,
    pub values: Slice<'a, f64>,
}

/// Sets `q = A p`, and leaves `p · q` on the device. Every index is checked.
#[pipeline]
pub fn multiply(a: Sparse<'_>, p: Slice<f64>, q: SliceMut<f64>, pq: SliceMut<f64>) -> impl Action {
    let product = move |row: usize| {
        let entries = a.offsets[row] as usize..a.offsets[row + 1] as usize;
        entries.map(|entry| a.values[entry] * p[a.columns[entry] as usize]).sum::<f64>()
    };
    from_fn(p.len(), product).tee(q).zip(p).map(|(q, p)| p * q).sum().write_to(pq)
}

/// Writes the next residual, and leaves its squared norm on the device.
#[pipeline]
pub fn descend(
    r: Slice<f64>,
    q: Slice<f64>,
    rr: Scalar<f64>,
    pq: Scalar<f64>,
    next_r: SliceMut<f64>,
    next_rr: SliceMut<f64>,
) -> impl Action {
    r.zip(q).map(move |(r, q)| r - rr.get() / pq.get() * q).tee(next_r).map(|r| r * r).sum().write_to(next_rr)
}

/// Moves the solution along the direction, and turns that towards the next residual.
#[pipeline]
pub fn turn(
    x: SliceMut<f64>,
    p: SliceMut<f64>,
    next_r: Slice<f64>,
    rr: Scalar<f64>,
    pq: Scalar<f64>,
    next_rr: Scalar<f64>,
) -> impl Action {
    (x, p).update_with(next_r, move |(x, p), r| (x + rr.get() / pq.get() * p, r + next_rr.get() / rr.get() * p))
}

#[pipeline]
pub fn is_below(value: Scalar<f64>, limit: f64, flag: SliceMut<bool>) -> impl Action {
    flag.update(move |_| value.get() < limit)
}
