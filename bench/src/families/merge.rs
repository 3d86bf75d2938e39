//! Merges and set operations.

use super::*;

/// A set operation, as a type so that each case compiles only its own.
pub struct Set<const KIND: u8>;

pub type Union = Set<0>;
pub type Intersection = Set<1>;
pub type Difference = Set<2>;
pub type SymmetricDifference = Set<3>;

pub trait SetOperation {
    const KIND: u8;
}

impl<const KIND: u8> SetOperation for Set<KIND> {
    const KIND: u8 = KIND;
}

/// Two sorted inputs of `n` keys in all, and room for as many.
fn sorted_sides<K: Numeric>(trial: Trial) -> Result<[DeviceVec<K>; 3]> {
    let (n, copies, left) = (trial.n, trial.number("copies")?, trial.n * trial.number("left")? / 100);
    let recipe = |stream| match n.checked_div(copies) {
        None => Recipe::new(Pattern::Uniform, stream, 0).ordered(Order::Rising),
        Some(values) => Recipe::new(Pattern::Grid, stream, values + 1).ordered(Order::Rising),
    };
    Ok([trial.make(left, recipe(0))?, trial.make(n - left, recipe(1))?, trial.output(n)?])
}

fn values<V: Sample>(trial: Trial, left: usize) -> Result<[DeviceVec<V>; 3]> {
    Ok([trial.random(left, 2)?, trial.random(trial.n - left, 3)?, trial.output(trial.n)?])
}

pub fn keys<K: Numeric>(trial: Trial) -> Result<Measurement> {
    let [left, right, output] = &mut sorted_sides::<K>(trial)?;
    exact(trial.time(Clock::Device, || left.merge_into(right, output))?.0, digest(output)?)
}

pub fn pairs<K: Numeric, V: Sample>(trial: Trial) -> Result<Measurement> {
    let [left, right, keys] = &mut sorted_sides::<K>(trial)?;
    let [of_left, of_right, values] = &mut values::<V>(trial, left.len())?;
    let (time, ()) =
        trial.time(Clock::Device, || left.merge_with_values_into(of_left, right, of_right, keys, values))?;
    exact(time, digest_pairs(keys, values, trial.n)?)
}

pub fn set<S: SetOperation, K: Numeric>(trial: Trial) -> Result<Measurement> {
    let [left, right, output] = &mut sorted_sides::<K>(trial)?;
    let (time, len) = trial.time(Clock::Blocking, || match S::KIND {
        Union::KIND => left.union_into(right, output),
        Intersection::KIND => left.intersection_into(right, output),
        Difference::KIND => left.difference_into(right, output),
        _ => left.symmetric_difference_into(right, output),
    })?;
    exact(time, digest(&*output.slice(..len)?)?)
}

pub fn set_pairs<S: SetOperation, K: Numeric, V: Sample>(trial: Trial) -> Result<Measurement> {
    let [left, right, keys] = &mut sorted_sides::<K>(trial)?;
    let [of_left, of_right, values] = &mut values::<V>(trial, left.len())?;
    let (time, len) = trial.time(Clock::Blocking, || match S::KIND {
        Union::KIND => left.union_with_values_into(of_left, right, of_right, keys, values),
        Intersection::KIND => left.intersection_with_values_into(of_left, right, keys, values),
        Difference::KIND => left.difference_with_values_into(of_left, right, keys, values),
        _ => left.symmetric_difference_with_values_into(of_left, right, of_right, keys, values),
    })?;
    exact(time, digest_pairs(keys, values, len)?)
}
