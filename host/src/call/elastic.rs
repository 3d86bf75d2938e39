//! Whether a call can be planned while a length is still on the device.
//!
//! A pipeline's body is any code, so the host tries it with a few counts. It must pass its check with each, and its extent must be
//! either the same for all or in proportion to the count. The kernels then compare their own extent with that rule, as they
//! always do with the host's. For any other body, such as one that takes `pairs`, the host waits for the count.

use crate::count::Length;

/// What the body has made of one count.
#[derive(Clone, Copy)]
pub struct Sample {
    pub extent: [usize; 2],
    /// The length of the program's results.
    pub results: usize,
}

/// How a call depends on a count.
pub struct Elastic {
    /// The first number of the extent. A scale of zero means that it is the same for every count.
    pub extent: Length,
    /// Whether the results are as many as that, and so have their length on the device too.
    pub results_follow: bool,
}

/// The scale of the extent and whether the results follow it, if the body keeps to the rule for counts up to `bound`.
pub fn rule(bound: usize, sample: &dyn Fn(usize) -> Option<Sample>) -> Option<(u32, bool)> {
    let (none, most) = (sample(0)?, sample(bound)?);
    let scale = if none.extent == most.extent {
        0
    } else {
        u32::try_from(most.extent[0] / bound).ok().filter(|&scale| scale > 0)?
    };
    let results_follow = none.results != most.results;
    let keeps_to_it = |count: usize, Sample { extent, results }| {
        extent == [if scale == 0 { most.extent[0] } else { count * scale as usize }, most.extent[1]]
            && results == if results_follow { extent[0] } else { most.results }
    };
    let mut others = [1, 2, 3, bound / 2, bound - 1].into_iter().filter(|&count| count < bound);
    let is_regular = keeps_to_it(0, none) && keeps_to_it(bound, most);
    (is_regular && others.all(|count| sample(count).is_some_and(|own| keeps_to_it(count, own))))
        .then_some((scale, results_follow))
}
