//! How maps and scans move their items: wide stores of odd sizes, and the loads that a closure makes for itself.

use std::fmt::Debug;

use devvec::prelude::*;
use devvec::{Result, Storable};
use devvec_tests::paths::{MANY_BLOCKS, forced};
use devvec_tests::*;

#[path = "../kernels/loads.rs"]
mod kernels;
use kernels::*;

fn mapped<T: Copy, U>(items: &[T], map: impl Fn(T) -> U) -> Vec<U> {
    items.iter().copied().map(map).collect()
}

fn arrays<T: Sample, const N: usize>(seed: u64, len: usize) -> Vec<[T; N]> {
    random(seed, len * N, T::sample).as_chunks().0.to_vec()
}

fn check_rotation<T: Sample + Storable + Debug, const N: usize>() {
    check_cases(6, |Case { len, offsets, seed }| {
        let (items, guard) = (arrays::<T, N>(seed, len), [T::default(); N]);
        let (input, mut output) = (Guarded::new(&items, offsets[0], guard), Guarded::blank(len, offsets[1], guard));
        rotate(&input.view(), &mut output.view_mut())?;
        output.assert_holds(&mapped(&items, rotated));
        Ok(())
    });
}

#[test]
fn items_of_odd_sizes_land_whole_at_any_offset() {
    check_rotation::<u8, 3>();
    check_rotation::<u8, 7>();
    check_rotation::<u16, 3>();
    check_rotation::<u32, 3>();
    check_rotation::<u32, 5>();
    check_rotation::<u64, 3>();
    check_rotation::<u32, 15>();
    check_rotation::<u64, 15>();
}

#[test]
fn so_they_do_in_place_and_in_a_new_vector() {
    check_cases(8, |Case { len, offsets, seed }| {
        let items = arrays::<u32, 3>(seed, len);
        let (mut changed, expected) = (Guarded::new(&items, offsets[0], [0; 3]), mapped(&items, rotated));
        assert_same(&rotate_into_new(&changed.view())?.to_vec()?, &expected);
        rotate_in_place(&mut changed.view_mut())?;
        changed.assert_holds(&expected);
        Ok(())
    });
}

#[test]
fn outputs_that_share_a_stage_get_their_own_fields() {
    check_cases(8, |Case { len, offsets, seed }| {
        let items = random(seed, len, u32::sample);
        let (mut a, mut b) = (Guarded::blank(len, offsets[0], [0; 3]), Guarded::blank(len, 0, 0));
        let mut c = Guarded::blank(len, offsets[1], [0; 5]);
        split(&upload(&items), &mut a.view_mut(), &mut b.view_mut(), &mut c.view_mut())?;
        a.assert_holds(&mapped(&items, |item| parts(item).0));
        b.assert_holds(&mapped(&items, |item| parts(item).1));
        c.assert_holds(&mapped(&items, |item| parts(item).2));
        Ok(())
    });
}

fn sums_of<T: Sample, const N: usize>(items: &[[T; N]]) -> Vec<[T; N]> {
    let mut sum = [T::ZERO; N];
    Vec::from_iter(items.iter().map(|&item| (sum = added(sum, item), sum).1))
}

#[test]
fn scans_of_odd_sizes_land_whole_at_any_offset() {
    fn check<T: Sample + Storable + Debug, const N: usize>() {
        check_cases(6, |Case { len, offsets, seed }| {
            let (items, mut output) = (arrays::<T, N>(seed, len), Guarded::blank(len, offsets[0], [T::ONE; N]));
            running_sums(&upload(&items), &mut output.view_mut())?;
            output.assert_holds(&sums_of(&items));
            Ok(())
        });
    }
    check::<u8, 3>();
    check::<u32, 3>();
    check::<u64, 3>();
}

#[test]
fn a_scan_stages_results_that_are_narrower_than_its_items() {
    let items = arrays::<u32, 5>(1, 5003);
    forced(&[MANY_BLOCKS], [&["staged store"], &[]], |device| {
        let sums = narrowed_sums(&DeviceVec::from_slice(device, &items)?)?;
        assert_same(&sums.to_vec()?, &mapped(&sums_of(&items), |[a, _, c, _, e]| [a, c, e]));
        Ok(())
    });
}

#[test]
fn only_an_aligned_output_is_staged() {
    let items = arrays::<u32, 3>(1, 5000);
    let write_at = |offset: usize, device: &Device| -> Result<()> {
        let mut output = DeviceVec::filled(device, offset + items.len(), [0; 3])?;
        rotate(&DeviceVec::from_slice(device, &items)?, &mut output.slice_mut(offset..)?)?;
        assert_same(&output.to_vec()?[offset..], &mapped(&items, rotated));
        Ok(())
    };
    forced(&[MANY_BLOCKS], [&["staged store"], &[]], |device| write_at(4, device));
    forced(&[MANY_BLOCKS], [&[], &["staged store"]], |device| write_at(1, device));
}

#[test]
fn a_closure_reads_captured_slices_at_any_offset() {
    check_cases(10, |Case { len, offsets, seed }| {
        let (items, table) = (random(seed, len, u32::sample), random(!seed, len % 23, u32::sample));
        let (x, limits) = (Guarded::new(&items, offsets[0], 0), Guarded::new(&table, offsets[1], 0));
        let (x, limits) = (x.view(), limits.view());
        assert_same(&stencil(&x)?.to_vec()?, &Vec::from_iter((0..len).map(|at| neighbours(&items, at))));
        assert_same(&either(&x, &limits)?.to_vec()?, &mapped(&items, |item| from_either(item, &table)));
        let below = |item| table.iter().filter(|&&limit| limit < item).count() as u32;
        assert_same(&count_below(&x, &limits)?.to_vec()?, &mapped(&items, below));

        let centres = arrays::<u32, 3>(seed, len % 11);
        let found = nearest(&x, &Guarded::new(&centres, offsets[1], [0; 3]).view())?;
        assert_same(&found.to_vec()?, &mapped(&items, |item| nearest_of(item, &centres)));
        Ok(())
    });
}

/// The read-only path has a cache of its own, which must not outlive a kernel.
#[test]
fn a_closure_sees_what_the_call_before_wrote() -> Result<()> {
    let (points, mut limits) = (upload(&[10; 3000]), upload(&[0; 40]));
    for (limit, below) in [(9, 40), (10, 0), (3, 40), (11, 0)] {
        limits.fill(limit)?;
        assert_same(&count_below(&points, &limits)?.to_vec()?, &[below; 3000]);
    }
    Ok(())
}

#[test]
#[cfg(all(target_os = "linux", not(miri)))]
fn a_loop_over_a_length_and_the_float_functions_cannot_fault() {
    let calls = || {
        let points = upload(&[1]);
        nearest(&points, &upload(&[[2; 3]]))?;
        count_below(&points, &points)?;
        functions(&upload(&[0.5f32]))?;
        functions(&upload(&[0.5f64])).map(drop)
    };
    let Some(log) = files::errors_of_child("export DEVVEC_LOG=kernels", calls) else { return };
    assert_eq!(log.lines().filter(|line| line.contains("cannot fault")).count(), 4, "{log}");
}
