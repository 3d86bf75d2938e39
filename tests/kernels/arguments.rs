use devvec::kernel::*;

#[derive(Argument)]
pub struct Scaled<'a, T> {
    pub items: Slice<'a, T>,
    pub factor: T,
}

#[derive(Argument)]
pub struct Job<'a>(pub Scaled<'a, u32>, pub SliceMut<'a, u32>, pub Atomics<'a, u64>);

#[pipeline(T = [u32, f32])]
pub fn scaled_sum<T: Number>(scaled: Scaled<'_, T>) -> impl Reduction<T> {
    scaled.items.map(move |item| item * scaled.factor - T::ONE).reduce(T::ZERO, op::Sum)
}

#[pipeline]
pub fn run(Job(scaled, output, total): Job<'_>) -> impl Action {
    scaled
        .items
        .map(move |item| item * scaled.factor)
        .tee(output)
        .for_each(move |item| _ = total.fetch_add(0, item.into()))
}

#[pipeline]
pub fn eager(scaled: Scaled<'_, u32>) -> impl Reduction<u32> {
    let first = scaled.items[0];
    scaled.items.map(move |item| item + first).sum()
}

#[pipeline]
pub fn eager_atomic(counts: Atomics<u32>) -> impl Reduction<u32> {
    range(0..counts.fetch_add(0, 1)).sum()
}

#[pipeline(T = [u32, f32])]
pub fn corner<T: Number>(matrix: Matrix<T>) -> impl Reduction<T> {
    range(0..1).map(move |_| matrix[(0, 0)]).sum()
}

/// A user's own elements, which have the names of devvec's views.
pub mod own {
    use devvec::kernel::*;

    #[derive(Clone, Copy, Element)]
    pub struct Matrix<T>(pub [T; 4]);

    #[derive(Clone, Copy, Element)]
    pub struct Indices(pub u8, pub u8);

    #[derive(Clone, Copy, Element)]
    pub struct Segments<const N: usize>(pub [u8; N]);

    #[pipeline(T = [u32, f32])]
    pub fn entries<T: Number>(matrix: Matrix<T>, Indices(from, to): Indices) -> impl Collection<T> {
        range(from..to).map(move |index| matrix.0[usize::from(index)]).collect()
    }

    #[pipeline]
    pub fn weighted(matrix: Matrix<u32>, segments: Segments<2>, items: Slice<u32>) -> impl Reduction<u32> {
        items.map(move |item| item * matrix.0[3] + u32::from(segments.0[1])).sum()
    }
}
