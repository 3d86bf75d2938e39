//! Run-length coding of a row of pixels, and its decoding. The built-in algorithms are enough.

use devvec::prelude::*;

fn main() -> devvec::Result<()> {
    // Ever wider stripes in four shades.
    let pixels: Vec<u8> = (0..100_000u32).map(|index| (index.isqrt() % 4 * 85) as u8).collect();

    let device = Device::auto()?;
    let (shades, lengths) = DeviceVec::from_slice(&device, &pixels)?.run_length_encode()?;
    let decoded = shades.expand(&lengths)?;
    println!("{} pixels are {} runs on {device}", pixels.len(), shades.len());

    let expected: (Vec<u8>, Vec<usize>) = pixels.chunk_by(u8::eq).map(|run| (run[0], run.len())).unzip();
    assert_eq!((shades.to_vec()?, lengths.to_vec()?), expected);
    assert_eq!(decoded.to_vec()?, pixels);
    Ok(())
}
