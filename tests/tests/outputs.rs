//! Several outputs, a `map` after other steps, and `flat_map`.

#[path = "../kernels/outputs.rs"]
mod kernels;

use devvec_tests::*;
use kernels::{fields, same_tens};

#[test]
fn columns_change_together() {
    check_cases(6, |Case { len, offsets, seed }| {
        let (p, v) = (random(seed, len, |bits| bits as u32), random(!seed, len, |bits| bits as u8));
        let (mut ps, mut vs) = (Guarded::new(&p, offsets[0], 9), Guarded::new(&v, offsets[1], 9));
        kernels::advance(&mut ps.view_mut(), &mut vs.view_mut())?;
        let rows = Vec::from_iter(p.iter().zip(&v).map(|(p, &v)| (p.wrapping_add(v.into()), v / 2)));
        assert_same(&Vec::from_iter(ps.to_vec().into_iter().zip(vs.to_vec())), &rows);

        let count = kernels::retain_odd(&mut ps.view_mut(), &mut vs.view_mut())?;
        let odd = Vec::from_iter(rows.into_iter().filter(|row| row.1 % 2 == 1));
        assert_same(&Vec::from_iter(ps.to_vec().into_iter().zip(vs.to_vec()).take(count)), &odd);

        let before: [_; 8] = std::array::from_fn(|column| random(seed ^ column as u64, len, |bits| bits));
        let mut columns = before.each_ref().map(|column| upload(column));
        let [a, b, c, d, e, f, g, h] = &mut columns;
        kernels::rotate(a, b, c, d, e, f, g, h)?;
        (0..7).for_each(|column| assert_same(&columns[column].to_vec().unwrap(), &before[column + 1]));
        assert_same(&columns[7].to_vec()?, &Vec::from_iter(before[0].iter().zip(0..).map(|(a, at)| a ^ at)));
        Ok(())
    });
}

#[test]
fn tuples_are_split_into_columns() {
    check_cases(6, |Case { len, offsets, seed }| {
        let x = random(seed, len, |bits| bits as u32);
        let (a, b, c) = kernels::split(&upload(&x))?;
        assert!((a.to_vec()?, b.to_vec()?, c.to_vec()?) == x.iter().copied().map(fields).collect());

        let odd: (Vec<_>, Vec<_>, Vec<_>) = x.iter().copied().filter(|item| item % 2 == 1).map(fields).collect();
        let room = if seed % 2 == 0 { len } else { odd.0.len() };
        let (mut a, mut b, mut c) =
            (Guarded::blank(len, offsets[0], 9), Guarded::blank(room, offsets[1], 9), Guarded::blank(len, 1, [9; 3]));
        assert_eq!(
            kernels::split_odd(&upload(&x), &mut a.view_mut(), &mut b.view_mut(), &mut c.view_mut())?,
            odd.0.len()
        );
        a.assert_holds(&odd.0);
        b.assert_holds(&odd.1);
        c.assert_holds(&odd.2);
        Ok(())
    });
}

#[test]
fn tee_writes_what_passes() {
    check_cases(6, |Case { len, offsets, seed }| {
        let x = random(seed, len, |bits| bits as u32);
        let (items, mut out) = (Guarded::new(&x, offsets[0], 9), Guarded::blank(len, offsets[1], 9));
        let squares = Vec::from_iter(x.iter().map(|a| u64::from(a >> 12).pow(2)));
        assert_eq!(kernels::squares(&items.view(), &mut out.view_mut())?, squares.iter().sum());
        out.assert_holds(&squares);

        let (mut a, mut c, mut d) =
            (upload(&vec![0; len]), upload(&vec![[0; 3]; len]), Guarded::blank(len, offsets[0], 9));
        let even = kernels::tee_twice(&items.view(), &mut a, &mut out.view_mut(), &mut c, &mut d.view_mut())?;
        assert!((a.to_vec()?, out.to_vec(), c.to_vec()?) == x.iter().copied().map(fields).collect());
        d.assert_holds(&Vec::from_iter(x.iter().map(|&item| !item as u8)));
        assert_same(&even.to_vec()?, &Vec::from_iter(d.to_vec().into_iter().filter(|byte| byte % 2 == 0)));
        Ok(())
    });
}

#[test]
fn unequal_columns_are_errors_that_change_nothing() -> devvec::Result<()> {
    let (mut p, mut v) = (upload(&[1, 3, 5]), upload(&[7, 9]));
    assert_fails(kernels::advance(&mut p, &mut v), &["3", "2"]);
    assert_fails(kernels::retain_odd(&mut p, &mut v), &["3", "2"]);
    assert_fails(kernels::squares(&p, &mut upload(&[0; 4])), &["3", "4"]);
    let (mut long, mut arrays) = (upload(&[0; 3]), upload(&[[0; 3]; 3]));
    assert_fails(kernels::split_odd(&p, &mut v, &mut long, &mut arrays), &["room for 2", "has 3"]);
    assert_fails(kernels::tee_then_pairs(&upload(&[0; 3]), &mut p), &["after `tee`"]);
    assert_eq!((p.to_vec()?, v.to_vec()?, long.to_vec()?), (vec![1, 3, 5], vec![7, 9], vec![0; 3]));
    Ok(())
}

#[test]
fn a_map_follows_scans_and_segments() {
    check_cases(6, |Case { len, offsets, seed }| {
        let x = random(seed, len, |bits| bits as u32);
        let scanned = |x: &[u32], op: fn(u32, u32) -> u32| {
            let mut totals = x.to_vec();
            (1..x.len()).for_each(|at| totals[at] = op(totals[at - 1], x[at]));
            totals
        };
        let sums = scanned(&x, u32::wrapping_add);
        assert_same(
            &kernels::running(&upload(&x))?.to_vec()?,
            &Vec::from_iter(sums.iter().map(|&sum| [sum.into(); 5])),
        );
        let mut out = Guarded::blank(len, offsets[0], false);
        kernels::parities(&upload(&x), &mut out.view_mut())?;
        out.assert_holds(&Vec::from_iter([0].iter().chain(&sums).take(len).map(|sum| sum % 2 == 0)));
        let shares =
            [0, 1, 2, 3].map(|bin| x.iter().filter(|&item| item % 4 == bin).count() as f32 / len.max(1) as f32);
        assert_eq!(kernels::shares(&upload(&x))?.to_vec()?, shares);

        let mut cuts = random(!seed, len >> (offsets[1] % 15), |bits| (bits % (len as u64 + 1)) as i32);
        cuts.extend([0, len as i32]);
        cuts.sort();
        let segments = || cuts.windows(2).map(|pair| &x[pair[0] as usize..pair[1] as usize]);
        let sums = segments().map(|segment| u64::from(segment.iter().copied().fold(1, u32::wrapping_add)) << 8);
        assert_same(&kernels::segment_sums(&upload(&x), &upload(&cuts))?.to_vec()?, &Vec::from_iter(sums));
        let maxima = segments().flat_map(|segment| scanned(segment, u32::max)).map(|most| (most >> 24) as u8);
        assert_same(&kernels::segment_maxima(&upload(&x), &upload(&cuts))?.to_vec()?, &Vec::from_iter(maxima));
        Ok(())
    });
}

#[test]
fn runs_take_an_equality_and_a_map() {
    check_cases(6, |Case { len, offsets, seed }| {
        let mut key = 0;
        let keys = random(seed, len, |bits| {
            key += u32::from(bits % (1 << offsets[0].min(6)) == 0) * (bits >> 60) as u32;
            key
        });
        let values = random(!seed, len, |bits| bits as u32);
        let rows = Vec::from_iter(keys.iter().copied().zip(values.iter().copied()));
        let (keys, values, tens) = (upload(&keys), upload(&values), || rows.chunk_by(|a, b| same_tens(&a.0, &b.0)));

        let (firsts, means, counts) = kernels::means(&keys, &values)?;
        let mean = |run: &[(u32, u32)]| run.iter().map(|row| u64::from(row.1)).sum::<u64>() / run.len() as u64;
        let expected = tens().map(|run| (run[0].0, mean(run), run.len() as u64)).collect();
        assert!((firsts.to_vec()?, means.to_vec()?, counts.to_vec()?) == expected);
        let ranks = || tens().flat_map(|run| 0..run.len() as u32);
        assert_same(&kernels::ranks(&keys)?.to_vec()?, &Vec::from_iter(ranks().map(|rank| rank as u16)));
        assert_same(&kernels::counts(&keys)?.to_vec()?, &Vec::from_iter(ranks().map(|rank| rank + 1)));

        let most = |run: &[(u32, u32)]| run.iter().map(|row| u64::from(row.0) + u64::from(row.1)).max();
        let maxima = Vec::from_iter(rows.chunk_by(|a, b| a.0 == b.0).filter_map(most));
        let mut out = Guarded::blank(maxima.len() + 1, offsets[1], 9);
        assert_eq!(kernels::run_maxima(&keys, &values, &mut out.view_mut())?, maxima.len());
        out.assert_holds(&maxima);
        Ok(())
    });
}

#[test]
fn flat_map_matches_the_iterators() {
    check_cases(10, |Case { len, offsets, seed }| {
        // The counts are mostly zero, small, or very uneven.
        let x = random(seed, len / 2 + len % 2, |bits| match seed % 3 {
            0 => u32::from(bits % 500 == 0) * 33,
            1 => bits as u32 % 4,
            _ => 3000 / (bits as u32 % 20_000 + 1),
        });
        let items = Guarded::new(&x, offsets[0], 9);
        let spelled = Vec::from_iter(x.iter().flat_map(|&n| (0..n).map(move |rank| 10 * n + rank)));
        assert_same(&kernels::spell(&items.view())?.to_vec()?, &spelled);
        let last = x.iter().enumerate().rfind(|&(at, &n)| at % 3 > 0 && n > 0).map(|(at, &n)| (at, n as usize - 1));
        assert_eq!(kernels::spelled_last(&items.view())?, last);
        let (.., sixes, ranks) = kernels::eight(&items.view())?;
        assert_same(&ranks.to_vec()?, &Vec::from_iter(x.iter().flat_map(|&n| 0..n as usize).filter(|&rank| rank != 1)));
        assert_eq!(sixes.count(6)?, ranks.len());
        Ok(())
    });
}

#[test]
fn bad_counts_and_offsets_are_named() -> devvec::Result<()> {
    let table = upload(&[0; 6]);
    assert!(kernels::has_rank(&upload(&[2, 50, 0]), 49, &table)? && !kernels::has_rank(&upload(&[2, 50]), 50, &table)?);
    assert_fails(kernels::has_rank(&upload(&[2, 6]), 0, &table), &["index 6", "kernels/outputs.rs"]);
    assert_fails(kernels::has_rank(&upload(&[1 << 63; 4]), 0, &table), &["counts", "isize::MAX"]);
    assert_fails(kernels::has_rank(&upload(&[1 << 60]), 0, &table), &["out of memory"]);

    let x = upload(&[7, 8, 9]);
    assert_eq!(kernels::expand(&x, &upload(&[0, 2, 2, 3]), 3)?.to_vec()?, [7, 7, 9]);
    assert_fails(kernels::expand(&x, &upload(&[0, 5, 3]), 6), &["must not fall", "3 follows 5"]);
    assert_fails(kernels::expand(&x, &upload(&[0, 1, 9, 8]), 1), &["must not fall", "8 follows 9"]);
    assert_fails(kernels::expand(&x, &upload(&[2, 3, 4]), 5), &["first offset must be 0, not 2"]);
    assert_fails(kernels::expand(&x, &upload(&[-1, 3, 4]), 5), &["offset -1 is negative"]);
    assert_fails(kernels::segment_sums(&x, &upload(&[0, -2, 3])), &["offset -2 is negative"]);
    Ok(())
}
