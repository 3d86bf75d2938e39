//! `reduce_bins`.

#[path = "../kernels/bins.rs"]
mod kernels;

use devvec::Error;
use devvec_tests::*;
use kernels::Value;

/// Checks these numbers of bins, with rows that are spread evenly, in runs, and mostly in two bins.
fn check_totals<T: Value>(counts: &[usize], most_rows: usize) {
    for (&bins, spread) in counts.iter().flat_map(|bins| (0..3).map(move |spread| (bins, spread))) {
        let (len, mut at) = (longest().min(most_rows) - bins % 100 - spread, 0);
        let rows = random((bins + spread) as u64, len, |bits| {
            at += 1;
            let bin = [bits >> 32, at / 50, if bits % 8 > 0 { bits >> 63 } else { bits >> 32 }][spread];
            ((bin % bins as u64) as u32, bits as u32)
        });
        let mut expected = vec![T::of(7); bins];
        for &(bin, word) in rows.iter().filter(|row| row.1 % 5 > 0) {
            expected[bin as usize] = expected[bin as usize].add(T::of(word));
        }
        let totals = kernels::totals::<T>(&Guarded::new(&rows, spread, (0, 1)).view(), bins);
        assert_same(&totals.unwrap().to_vec().unwrap(), &expected);
    }
}

#[test]
fn narrow_values_match_a_loop() {
    check_totals::<u8>(&[1, 32, 33, 9000, 14_000], 9000 + longest() / 8);
}

#[test]
fn padded_words_match_a_loop() {
    check_totals::<(bool, u32)>(&[3, 1000, 2000, 6000], 9000 + longest() / 8);
}

#[test]
fn wide_values_match_a_loop() {
    check_totals::<[u32; 4]>(&[30, 100, 5000], 9000 + longest() / 8);
}

#[test]
fn values_of_hundreds_of_bytes_match_a_loop() {
    check_totals::<[u32; 101]>(&[1, 9, 300], longest() / 16);
}

#[test]
fn the_initial_value_counts_once_whether_or_not_it_is_an_identity() -> devvec::Result<()> {
    for (bins, initial) in [(70, 0), (70, 5), (20_001, 0), (20_001, -3)] {
        let rows = random(1, longest(), |bits| ((bits >> 32) as u32 % bins, i32::from(bits as i8)));
        let mut expected = vec![initial; bins as usize];
        rows.iter().for_each(|&(bin, value)| expected[bin as usize] += value);
        assert_same(&kernels::sums(&upload(&rows), bins as usize, initial)?.to_vec()?, &expected);
    }
    Ok(())
}

#[test]
fn any_length_matches_a_loop() {
    check_cases(8, |Case { len, offsets, seed }| {
        let count = 1 << offsets[1].min(12);
        let (bins, values) = (random(seed, len, |bits| (bits % count) as i64), random(!seed, len, f64::sample));
        let mut totals = vec![(0.0, 0.0); count as usize];
        for (&bin, value) in bins.iter().zip(&values) {
            totals[bin as usize] = (totals[bin as usize].0 + value, totals[bin as usize].1 + 1.0);
        }
        let mut out = Guarded::blank(totals.len(), offsets[0], 9.0);
        kernels::means(&Guarded::new(&bins, offsets[0], -1).view(), &upload(&values), &mut out.view_mut())?;
        let means = out.to_vec().into_iter().map(|mean| Some(mean).filter(|mean| !mean.is_nan()));
        assert!(means.eq(totals.iter().map(|&(sum, count)| (count > 0.0).then(|| sum / count))));
        Ok(())
    });
}

#[test]
fn bad_bins_and_panics_are_errors() -> devvec::Result<()> {
    assert!(kernels::totals::<u8>(&upload(&[]), 0)?.is_empty());
    for bins in [0, 5, 500, 20_000] {
        let rows = upload(&[(0, 1), (bins as u32, 1)][usize::from(bins == 0)..]);
        assert_fails(
            kernels::totals::<u8>(&rows, bins),
            &[&format!("bin {bins} is out of bounds for {bins} bins"), "bins.rs"],
        );
        // A thread that panics with a bin locked must not leave the others waiting.
        let rows = upload(&Vec::from_iter((0..3000).map(|row| (0, u64::MAX / 2000 + row))));
        assert!(matches!(kernels::checked_sums(&rows, bins + 1), Err(Error::Panic { .. })));
    }
    let mut out = upload(&[9.0; 2]);
    assert_fails(kernels::means(&upload(&[1, -3]), &upload(&[0.0; 2]), &mut out), &["bin -3 is negative"]);
    assert_eq!(out.to_vec()?, [9.0; 2]);
    Ok(())
}

#[test]
#[ignore = "takes gigabytes"]
fn millions_of_rows_and_bins_match_a_loop() {
    for (bins, hot) in [(5_000_000, 0), (5_000_000, 4), (20_000, 4), (20, 0)] {
        let rows = random(1, 30_000_000, |bits| (if bits % 8 < hot { 3 } else { (bits >> 32) as u32 % bins }, 1));
        let mut counts = vec![0u32; bins as usize];
        rows.iter().for_each(|row| counts[row.0 as usize] += 1);
        let (rows, start) = (upload(&rows), <[u32; 4]>::of(7));
        let wide = Vec::from_iter(counts.iter().map(|&count| start.add([1, 2, 4, 8].map(|each| each * count))));
        assert_same(&kernels::totals::<[u32; 4]>(&rows, bins as usize).unwrap().to_vec().unwrap(), &wide);
        let words = Vec::from_iter(counts.iter().map(|count| (false, 7 + count)));
        assert_same(&kernels::totals::<(bool, u32)>(&rows, bins as usize).unwrap().to_vec().unwrap(), &words);
    }
}
