//! Counts the lines, words and characters of a UTF-8 text file, or of a sample if none is named.

mod kernels;

use devvec::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let text = match std::env::args_os().nth(1) {
        Some(path) => std::fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?,
        None => "A naïve count\tof words,  spaces and all.\n\n".repeat(2000),
    };

    let device = Device::auto()?;
    let [lines, words, characters] = kernels::count_text(&DeviceVec::from_slice(&device, text.as_bytes())?)?;
    println!("{lines} lines, {words} words and {characters} characters on {device}");

    assert_eq!(lines, text.matches('\n').count());
    assert_eq!(words, text.split_ascii_whitespace().count());
    assert_eq!(characters, text.chars().count());
    Ok(())
}
