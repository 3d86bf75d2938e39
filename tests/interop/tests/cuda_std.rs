//! Kernels that were written for Rust-CUDA's `cuda_std`, through their generated launchers.

mod common;

mod kernels {
    #[derive(Clone, Copy)]
    #[repr(C)]
    pub struct Line {
        pub slope: f64,
        pub offset: u8,
    }

    devvec::include_cuda_std!("kernels/lib.rs");
}

use common::*;
use cuda_std::f16;
use cuda_std::vek::{Vec2, Vec3};
use devvec::Grid;
use devvec::prelude::*;

/// The file and the line that end in this comment.
fn line(file: &str, text: &str, comment: &str) -> String {
    format!("kernels/{file}:{}", text.lines().position(|line| line.ends_with(comment)).expect("the comment") + 1)
}

#[test]
fn a_launch_needs_a_gpu() {
    // SAFETY: the kernel touches no memory.
    assert_fails(unsafe { kernels::nothing(&Device::cpu(), Grid::new(1, 1)) }, "needs a GPU");
}

#[test]
#[ignore = "needs a GPU"]
fn threads_know_their_places() -> Outcome {
    let (blocks, threads) = (Vec3::new(2, 3, 4), Vec3::new(5, 6, 7));
    let all = |sides: Vec3<u32>| {
        (0..sides.product()).map(move |at| Vec3::new(at, at / sides.x, at / sides.x / sides.y) % sides)
    };
    let expected = Vec::from_iter(
        all(blocks).flat_map(|block| all(threads).map(move |own| [block * threads + own, own + threads * 100, blocks])),
    );
    let mut out = DeviceVec::filled(&Device::cuda(0)?, expected.len(), [Vec3::zero(); 3])?;
    // SAFETY: there is an item for each thread.
    unsafe { kernels::places(Grid::new(blocks.into_tuple(), threads.into_tuple()), &mut out) }?;
    assert_eq!(out.to_vec()?, expected);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn parameters_of_every_kind_arrive() -> Outcome {
    let device = Device::cuda(0)?;
    let (reals, mut out) = (DeviceVec::from_slice(&device, &[0.0, 7.0])?, DeviceVec::filled(&device, 1, [0.0; 7])?);
    let (line, half, at) = (kernels::Line { slope: 0.5, offset: 2 }, f16::from_f32(5.5), Vec2::new(-1, 7));
    // SAFETY: `out` has an item.
    let mut launch = |one: &DeviceSlice<f32>| unsafe {
        kernels::parameters(Grid::new(1, 1), 200, line, true, 4 << 100, half, at, one, (), &mut out)
    };
    assert_fails(launch(&reals), "must have 1 item, not 2");
    assert_fails(launch(&DeviceVec::zeros(&Device::cuda(0)?, 1)?), "two devices");
    launch(&reals.slice(1..)?)?;
    assert_eq!(out.get(0)?, [200.0, 2.5, 1.0, 4.0, 5.5, 6.0, 7.0]);
    // SAFETY: the kernel touches no memory.
    Ok(unsafe { kernels::nothing(&device, Grid::new(2, 2)) }?)
}

#[test]
#[ignore = "needs a GPU"]
fn float_functions_and_vectors_match_the_hosts() -> Outcome {
    let device = Device::cuda(0)?;
    let (mut single, mut double) =
        (DeviceVec::filled(&device, 1, [0.0; 40])?, DeviceVec::filled(&device, 1, [0.0; 40])?);
    // SAFETY: both have an item.
    unsafe { kernels::float_functions(Grid::new(1, 1), 0.625, 2.75, &mut single, &mut double) }?;
    let (x, y) = (0.625f64, 2.75f64);
    #[rustfmt::skip]
    let expected = [
        x.floor(), x.ceil(), x.round(), x.trunc(), x.fract(), x.abs(), x.signum(), x.copysign(y), x.mul_add(y, y), y.div_euclid(x),
        y.rem_euclid(x), y.powi(3), x.powf(y), x.sqrt(), x.exp(), x.exp2(), x.ln(), y.log(x), x.log2(), x.log10(),
        x.cbrt(), x.hypot(y), x.sin(), x.cos(), x.tan(), x.asin(), x.acos(), x.atan(), x.atan2(y), x.sin(),
        x.cos(), x.exp_m1(), x.ln_1p(), x.sinh(), x.cosh(), x.tanh(), x.asinh(), y.acosh(), x.atanh(), 1.0,
    ];
    for (index, ((single, double), expected)) in
        single.get(0)?.into_iter().zip(double.get(0)?).zip(expected).enumerate()
    {
        let is_near = |actual: f64, tolerance: f64| (actual - expected).abs() <= tolerance * expected.abs();
        assert!(
            is_near(single.into(), 1e-6) && is_near(double, 1e-14),
            "function {index}: {single} and {double}, not {expected}"
        );
    }

    let sides = Vec::from_iter((0..100).map(|index| [Vec3::new(1.0, index as f32, 2.0), Vec3::new(3.0, 1.0, -1.0)]));
    let mut normals = DeviceVec::filled(&device, sides.len(), Vec3::zero())?;
    // SAFETY: there is a normal for each pair of sides.
    unsafe {
        kernels::normals(Grid::covering(sides.len(), 64), &DeviceVec::from_slice(&device, &sides)?, &mut normals)
    }?;
    assert!(
        sides.iter().zip(normals.to_vec()?).all(|([a, b], normal)| normal.distance(a.cross(*b).normalized()) < 1e-6)
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn each_block_has_its_own_shared_memory() -> Outcome {
    let (device, blocks) = (Device::cuda(0)?, 1000);
    let mut items = DeviceVec::sequence(&device, 64 * blocks, 0u32, 1)?;
    // SAFETY: each block has 64 items, and a launch that runs has shared memory for them.
    let mut reverse =
        |bytes| unsafe { kernels::reverse_thrice(Grid::new(blocks, 100).with_shared_bytes(bytes), &mut items) };
    assert_fails(reverse(0), "the dynamic shared memory of `reverse_thrice` is empty");
    assert_fails(reverse(1 << 20), "1048576 bytes of shared memory");
    reverse(60_000)?;
    assert_eq!(
        items.to_vec()?,
        Vec::from_iter((0..64 * blocks as u32).map(|at| (at ^ 63) * [1, 1000][at as usize % 2]))
    );

    // SAFETY: there is an item for each thread.
    unsafe { kernels::either_space(Grid::new(1, 64), &mut items) }?;
    let expected = (0..64).map(|own| if own % 3 == 0 { 163 - own } else { 7 } + 1000 * (32 + own % 32));
    assert_eq!(items.slice(..64)?.to_vec()?, Vec::from_iter(expected));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn atomics_count_every_thread_of_a_loop() -> Outcome {
    let device = Device::cuda(0)?;
    let (mut single, mut double) = (DeviceVec::from_slice(&device, &[0.0, 0.0, 3.0])?, DeviceVec::zeros(&device, 1)?);
    let (mut counter, mut integers, before) =
        (DeviceVec::zeros(&device, 1)?, DeviceVec::zeros(&device, 4)?, device.counters());
    // SAFETY: there are four integers.
    device.repeat(100, || unsafe {
        kernels::atomics(Grid::new(10, 100), &mut single, &mut double, &mut counter, &mut integers)
    })?;
    assert!(device.counters().launches - before.launches < 20, "the loop should run as graphs");
    assert_eq!((single.to_vec()?, double.get(0)?, counter.get(0)?), (vec![5e4, -1e5, -3.0], 2e5, 100_000));
    assert_eq!(integers.to_vec()?, [-300_000, -200_000, -999, 9]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_panic_is_an_error_with_its_line_and_the_device_goes_on() -> Outcome {
    let device = Device::cuda(0)?;
    let (table, mut out) = (DeviceVec::from_slice(&device, &[5, 0])?, DeviceVec::zeros(&device, 256)?);
    let mut indices = DeviceVec::zeros(&device, 256)?;
    // SAFETY: a grid that runs has no more threads than `out` has items.
    let look_up = |grid, indices: &DeviceVec<usize>, out: &mut DeviceVec<u32>| unsafe {
        kernels::look_up(grid, &table, indices, out)
    };
    let grid = Grid::new(2, 128);
    indices.set(200, 1)?;
    assert_fails(
        look_up(grid, &indices, &mut out),
        &line("memory.rs", include_str!("../kernels/memory.rs"), "// assertion"),
    );
    indices.set(200, 2)?;
    assert_fails(look_up(grid, &indices, &mut out), &line("lib.rs", include_str!("../kernels/lib.rs"), "// index"));
    let deferred = device.deferred(|| look_up(grid, &indices, &mut out).and_then(|()| out.fill(9)));
    assert_fails(deferred, "the deferred call of `look_up`");
    assert!(!out.to_vec()?.contains(&9));
    assert_fails(look_up(Grid::new(0, 128), &indices, &mut out), "a grid of 0 blocks is empty");
    assert_fails(look_up(Grid::new(1, 2048), &indices, &mut out), "2048 threads is beyond the limit");
    indices.set(200, 0)?;
    look_up(grid, &indices, &mut out)?;
    assert_eq!(out.sum()?, 5 * 256);
    Ok(())
}
