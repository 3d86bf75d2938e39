//! How the time and the memory of the CPU back end grow with the number of items.

use super::{By, works};
use crate::Result;

const SIZES: [usize; 3] = [1_000_000, 10_000_000, 100_000_000];

/// Prints a table of the rows whose names are wanted.
pub fn print(is_wanted: impl Fn(&str) -> bool) -> Result<()> {
    let wanted = Vec::from_iter(works().filter(|(name, _)| is_wanted(name)));
    if wanted.is_empty() {
        return Err("no cpu/ row matches".into());
    }
    println!("| Row | ns per item, 10^6 | 10^7 | 10^8 | Peak bytes per item, 10^6 | 10^7 | 10^8 |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for (name, (_, _, run)) in wanted {
        let (mut times, mut peaks) = (String::new(), String::new());
        for n in SIZES {
            let trial = run(n, By::Devvec)?;
            times += &format!(" {:.3} |", trial.measurement.microseconds * 1e3 / n as f64);
            peaks += &format!(" {:.2} |", trial.peak_bytes as f64 / n as f64);
        }
        println!("| {name} |{times}{peaks}");
    }
    Ok(())
}
