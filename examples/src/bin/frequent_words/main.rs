//! Prints the 20 most frequent words of a UTF-8 text file, or of a sample if none is named.

mod kernels;

use std::cmp::Reverse;
use std::collections::HashMap;

use devvec::kernel::Random;
use devvec::prelude::*;
use unicode_normalization::UnicodeNormalization;

const SHOWN: usize = 20;

/// Words from a small alphabet, of which the short ones are the most frequent.
fn sample() -> String {
    let letters = ['a', 'A', 'é', 'n', 'o', 't', ' ', ' ', ',', '\n'];
    (0..60_000).map(|at| letters[Random::new(5).integer_at(at, 0..letters.len())]).collect()
}

/// The most frequent first, and equally frequent ones in the order of their letters.
fn most_frequent(mut counts: Vec<(String, usize)>) -> Vec<(String, usize)> {
    counts.sort_by_cached_key(|(word, count)| (Reverse(*count), word.clone()));
    counts.truncate(SHOWN);
    counts
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let text = match std::env::args_os().nth(1) {
        Some(path) => std::fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?,
        None => sample(),
    };
    // An accent can be saved as a character of its own, which would split its word.
    let text: String = text.to_lowercase().nfc().collect();
    let letters = Vec::from_iter(text.chars());

    let on_device = DeviceVec::from_slice(&Device::auto()?, &letters)?;
    let (mut words, mut counts) = kernels::count_words(&*kernels::find_words(&on_device)?, &on_device)?;
    counts.sort_descending_with_values(&mut words)?;
    // Words that tie with the last one shown are downloaded too, so that the result does not depend on their order.
    let least = counts.slice(..counts.len().min(SHOWN))?.last()?.unwrap_or(0);
    let counts = counts.filter_range(least..)?.to_vec()?;
    let words =
        words.slice(..counts.len())?.to_vec()?.into_iter().map(|word| String::from_iter(word.letters(&letters)));
    let top = most_frequent(words.zip(counts).collect());
    top.iter().for_each(|(word, count)| println!("{count:>9} {word}"));

    let mut expected = HashMap::<String, usize>::new();
    for word in text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()) {
        *expected.entry(word.into()).or_default() += 1;
    }
    assert_eq!(top, most_frequent(expected.into_iter().collect()));
    Ok(())
}
