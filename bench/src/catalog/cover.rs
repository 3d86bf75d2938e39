//! The rule that picks a few combinations out of a product of axes, so that nobody picks them by hand.
//!
//! It is greedy. The next combination is the one whose values its work has used least, then the one whose values and
//! pairs of values its family has used least. A hash of the name breaks ties.

use std::collections::HashMap;

/// Every way to take one value from each axis.
pub fn product(axes: impl IntoIterator<Item = Vec<String>>) -> Vec<Vec<String>> {
    axes.into_iter().fold(vec![Vec::new()], |heads, axis| {
        heads.iter().flat_map(|head| axis.iter().map(|value| [head, std::slice::from_ref(value)].concat())).collect()
    })
}

/// How often each value, and each pair of values, has been picked. A value is known by its axis and its text.
#[derive(Default)]
pub struct Uses(HashMap<[(usize, String); 2], usize>);

impl Uses {
    fn add(&mut self, values: &[String]) {
        pairs(values).for_each(|pair| *self.0.entry(pair).or_default() += 1);
    }

    /// The uses of the values one by one, and of their pairs.
    fn cost(&self, values: &[String]) -> [usize; 2] {
        let mut cost = [0; 2];
        for pair in pairs(values) {
            cost[usize::from(pair[0] != pair[1])] += self.0.get(&pair).unwrap_or(&0);
        }
        cost
    }
}

/// The pairs of values, with each value also paired with itself.
fn pairs(values: &[String]) -> impl Iterator<Item = [(usize, String); 2]> {
    let indices = (0..values.len()).flat_map(|second| (0..=second).map(move |first| [first, second]));
    indices.map(|pair| pair.map(|axis| (axis, values[axis].clone())))
}

/// Takes up to `count` of the candidates, and counts them as used.
pub fn pick(mut candidates: Vec<Vec<String>>, count: usize, work: &mut Uses, family: &mut Uses) -> Vec<Vec<String>> {
    let next = || {
        let cost = |values: &[String]| (work.cost(values)[0], family.cost(values), fnv1a(&values.join("/")));
        let best = (0..candidates.len()).min_by_key(|&index| cost(&candidates[index]))?;
        work.add(&candidates[best]);
        family.add(&candidates[best]);
        Some(candidates.swap_remove(best))
    };
    std::iter::from_fn(next).take(count).collect()
}

/// A hash that, unlike the standard library's, is the same in every release of Rust.
fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811C_9DC5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
