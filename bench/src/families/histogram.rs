//! Histograms.

use super::*;

/// The samples, and the bound that they are below: four whole numbers for each bin, if the type has so many.
fn samples<T: Numeric>(trial: Trial) -> Result<(DeviceVec<T>, usize)> {
    let most = match size_of::<T>() {
        1 => 256,
        2 => 32_768,
        _ => usize::MAX,
    };
    let span = most.min(4 * trial.number("bins")?);
    let recipe = match trial.word("samples")? {
        "equal" => Recipe::new(Pattern::Constant, 0, 7),
        "skewed" => Recipe::new(Pattern::SkewedBelow, 0, span),
        _ => Recipe::new(Pattern::Below, 0, span),
    };
    Ok((trial.make(trial.n, recipe)?, span))
}

pub fn even<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (samples, span) = samples::<T>(trial)?;
    let mut counts = trial.output(trial.number("bins")?.min(span))?;
    let last = T::of(if T::FORMAT.is_float { span } else { span - 1 });
    exact(trial.time(Clock::Device, || samples.histogram_into(T::of(0)..=last, &mut counts))?.0, digest(&counts)?)
}

/// The bins grow wider from the first to the last.
pub fn edges<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (samples, span) = samples::<T>(trial)?;
    let bins = trial.number("bins")?.min(span - 1);
    let edges: Vec<T> = (0..=bins).map(|edge| T::of(edge + (span - 1 - bins) * edge * edge / (bins * bins))).collect();
    let mut counts = trial.output(bins)?;
    exact(trial.time(Clock::Wall, || samples.histogram_by_edges_into(&edges, &mut counts))?.0, digest(&counts)?)
}
