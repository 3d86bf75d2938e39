use devvec::kernel::*;

/// Whether a dart thrown at the unit square lands in the unit circle.
pub fn is_hit(seed: u64, dart: usize) -> bool {
    let random = Random::new(seed);
    let (x, y): (f32, f32) = (random.uniform_at(2 * dart), random.uniform_at(2 * dart + 1));
    x.mul_add(x, y * y) < 1.0
}

#[pipeline]
pub fn count_hits(seed: u64, darts: usize) -> impl Reduction<usize> {
    range(0..darts).filter(move |&dart| is_hit(seed, dart)).count()
}
