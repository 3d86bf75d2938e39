//! What each back end makes of a mistake in a block kernel, or in its launch.

#![cfg(not(miri))]

#[path = "../kernels/simt_mistakes.rs"]
mod kernels;

use devvec::prelude::*;
use devvec::{Error, Grid, Result};
use devvec_tests::*;

/// The file and the line that end in this comment.
fn line(comment: &str) -> String {
    let line =
        include_str!("../kernels/simt_mistakes.rs").lines().position(|line| line.ends_with(&format!("// {comment}")));
    format!("simt_mistakes.rs:{}", line.expect("the comment") + 1)
}

#[test]
fn the_emulator_names_both_lines_of_a_race() -> Result<()> {
    for seed in 0..8 {
        let emulator = Device::emulator(seed);
        let (mut out, mut one) = (DeviceVec::zeros(&emulator, 64)?, DeviceVec::filled(&emulator, 1, [0; 3])?);
        kernels::reverse(Grid::new(1, 64), true, &mut out)?;
        assert_eq!(out.to_vec()?, Vec::from_iter((0..64).rev()));
        let words = ["`reverse`", "race in shared memory", &line("shared store"), &line("shared load")];
        assert_fails(kernels::reverse(Grid::new(1, 64), false, &mut out), &words);
        assert_fails(
            kernels::all_to_one(Grid::new(2, 32), &mut one),
            &["race in global memory", "block 1", &line("global store")],
        );
    }
    Ok(())
}

#[test]
fn elsewhere_a_race_leaves_fields_that_some_thread_has_stored() -> Result<()> {
    let device = if device().kind() == devvec::DeviceKind::Emulator { Device::cpu() } else { device().clone() };
    let mut one = DeviceVec::filled(&device, 1, [0; 3])?;
    kernels::all_to_one(Grid::new(500, 32), &mut one)?;
    assert!(one.get(0)?.iter().all(|field| (1..=500).contains(field)));
    Ok(())
}

#[test]
fn the_emulator_names_the_line_of_a_stray_address() -> Result<()> {
    let mut out = DeviceVec::zeros(&Device::emulator(0), 200)?;
    kernels::stray(Grid::new(1, 128), 99, &mut out.slice_mut(..100)?)?;
    let strayed = kernels::stray(Grid::new(1, 128), 100, &mut out.slice_mut(..100)?);
    assert_fails(strayed, &["stray address", &line("stray store"), "index 100"]);
    assert_eq!(out.sum()?, 100);
    Ok(())
}

#[test]
fn an_operation_that_threads_miss_is_an_error_with_its_line() -> Result<()> {
    let mut out = upload(&[0; 100]);
    for (which, operation) in (0..).zip(["barrier", "reduction", "sort", "shuffle"]) {
        kernels::leave_early(Grid::new(1, 100), 100, which, &mut out)?;
        // Whole warps may leave before a warp's own operation.
        for present in [1, 64, 99].into_iter().filter(|&present| present != 64 || operation != "shuffle") {
            let words = ["divergent barrier", &line(&format!("lonely {operation}"))];
            assert_fails(kernels::leave_early(Grid::new(1, 100), present, which, &mut out), &words);
        }
    }
    Ok(())
}

#[test]
fn threads_in_different_operations_never_get_each_others_items() -> Result<()> {
    let (mut flags, mut bytes) = (upload(&[false; 64]), upload(&[0; 64]));
    assert_fails(
        kernels::mismatched(Grid::new(1, 64), &mut flags, &mut bytes),
        &["divergent barrier", &line("mismatched reduction")],
    );
    assert_eq!((flags.to_vec()?, bytes.to_vec()?), (vec![false; 64], vec![0; 64]));
    Ok(())
}

#[test]
fn a_panic_is_an_error_and_ends_the_calls_after_it() -> Result<()> {
    let (grid, mut out, mut later) = (Grid::new(3, 128), upload(&[0; 384]), upload(&[0; 64]));
    for (which, comment) in (0..).zip(["panic", "shared index", "panic", "panic"]) {
        kernels::panicking(grid, usize::MAX, which, &mut out)?;
        assert_fails(kernels::panicking(grid, 200, which, &mut out), &[&line(comment)]);
        let deferred = device().repeat(20, || {
            kernels::panicking(grid, 200, which, &mut out)?;
            kernels::reverse(Grid::new(1, 64), true, &mut later)
        });
        assert!(matches!(deferred, Err(Error::Panic { .. })));
        assert_fails(deferred, &[&line(comment), "the deferred call of `panicking`"]);
        assert_eq!(later.sum()?, 0);
    }
    assert_fails(kernels::panicking(Grid::new(4, 128), usize::MAX, 0, &mut out), &["out of bounds for length 384"]);
    Ok(())
}

#[test]
fn a_launch_that_is_empty_or_too_large_says_why() -> Result<()> {
    let sized = |grid, len| kernels::sized(device(), grid, len);
    sized(Grid::new(1, 1), 1)?;
    for (grid, words) in [
        (Grid::covering(0, 256), "a grid of 0 blocks is empty"),
        (Grid::new((2, -3), 1), "a grid of 2 × -3 blocks is empty"),
        (Grid::covering(5, (8, 0)), "a block of 8 × 0 threads is empty"),
        (Grid::new(1, 1025), "a block of 1025 threads is beyond the limit of 1024"),
        (Grid::new(1, (64, 32)), "a block of 64 × 32 threads is beyond the limit of 1024 in all"),
        (Grid::new(1, (1, 1, 65)), "the limit of 64 along z"),
        (Grid::new((1, 65_536), 1), "the limit of 65535 along y"),
        (Grid::new(u64::MAX, 1), "the limit of 2147483647 along x"),
        (Grid::new((i32::MAX, 65_535, 65_535), 1), "the limit of 2147483647 in all"),
        (Grid::new(1, 1).with_shared_bytes(16), "`SharedSlice`"),
    ] {
        assert_fails(sized(grid, 1), &[words]);
    }
    assert_fails(sized(Grid::new(1, 1), 0), &["the shared memory `second` is empty"]);
    for len in [100_000, 1 << 30, usize::MAX] {
        assert_fails(
            sized(Grid::new(1, 1), len),
            &["bytes of shared memory", &format!("{len} items of 4 bytes for `second`"), "limit"],
        );
    }
    assert_fails(
        kernels::reverse(Grid::new(1, (8, 8)), true, &mut upload(&[0; 64])),
        &["blocks of 64 threads", "8 × 8"],
    );
    Ok(())
}
