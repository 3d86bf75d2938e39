use devvec::kernel::*;

#[derive(Clone, Copy, Element)]
pub struct Summary {
    pub count: u64,
    pub min: f32,
    pub max: f32,
    pub mean: f64,
    /// The sum of the squared distances from the mean. Unlike a sum of squares, it survives a large mean.
    pub spread: f64,
}

impl Summary {
    fn of(sample: f32) -> Self {
        Self { count: 1, min: sample, max: sample, mean: sample.into(), spread: 0.0 }
    }

    /// The pairwise update of Chan, Golub and LeVeque.
    fn join(self, other: Self) -> Self {
        let count = self.count + other.count;
        let (gap, share) = (other.mean - self.mean, other.count as f64 / count as f64);
        Self {
            count,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            mean: self.mean + gap * share,
            spread: self.spread + other.spread + gap * gap * share * self.count as f64,
        }
    }
}

#[pipeline]
pub fn summarise(samples: Slice<f32>) -> impl Reduction<Option<Summary>> {
    samples.map(Summary::of).reduce_with(Summary::join)
}
