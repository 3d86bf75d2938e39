//! What a sample says of the number of groups.

use devvec_gpu::kernels::group::Counters;

/// What is known of an input's groups.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The positions of the input.
    pub positions: usize,
    /// How many of them probably yield an item.
    pub items: usize,
    /// How many runs of equal keys those probably make.
    pub runs: usize,
    /// How many groups there probably are.
    pub groups: usize,
    /// How many there can well be.
    pub bound: usize,
    /// How many groups hold nearly all the items, if the sample has seen most of those.
    pub common: Option<usize>,
    /// The share of the sample's items whose key came more than once.
    pub repeats: f64,
}

impl Estimate {
    /// For so many positions, of which nothing is known.
    pub fn unknown(positions: usize) -> Self {
        Self {
            positions,
            items: positions,
            runs: positions,
            groups: positions,
            bound: positions,
            common: None,
            repeats: 0.0,
        }
    }

    /// From the counts of so many draws among the positions.
    pub fn of(
        Counters { keys: [seen, twice, thrice], items, neighbours, .. }: Counters,
        draws: usize,
        positions: usize,
    ) -> Self {
        let (seen, singles, doubles) = (seen as f64, (seen - twice) as f64, (twice - thrice) as f64);
        // By Good and Turing, the share of the positions whose key was not seen is that of the draws whose key came once.
        let unseen_items = (singles + 3.0 * singles.sqrt() + 3.0) * positions as f64 / draws as f64;
        let bound = ((seen + unseen_items) as usize).min(positions);
        // This is Chao's estimator, with the doubles lowered by their standard deviation so that it errs on the high side.
        let unseen = if singles > 0.0 { singles * singles / (2.0 * (doubles - doubles.sqrt())) } else { 0.0 };
        // Were all keys equally frequent, so many would have come three times or more. If far more have, there is a long tail.
        let mean = 2.0 * doubles / singles.max(1.0);
        let expected = doubles * mean / 3.0 * (1.0 + mean);
        let unseen = unseen * (thrice as f64 / (expected + 16.0)).clamp(1.0, 8.0);
        let (groups, repeats) = (((seen + unseen) as usize).min(bound), 1.0 - singles / (items as f64).max(1.0));
        let common = (items > 0 && repeats >= 0.875).then(|| groups.min(2 * seen as usize));
        let items = items as f64 / draws as f64 * positions as f64;
        let runs = items * (1.0 - neighbours[1] as f64 / (neighbours[0] + 1) as f64);
        Self { positions, items: items as usize, runs: runs as usize, groups, bound, common, repeats }
    }
}
