//! Rust that is hard on the GPU's compiler or on the macros: recursion, pointers to functions, and names.

#[path = "../kernels/language.rs"]
mod kernels;

use devvec::prelude::*;
use devvec::{Error, Result};
use devvec_tests::*;
use kernels::Size;

fn sorts_rows<const N: usize>() -> Result<()> {
    // Rows of many values and of few take different ways through the sort.
    let row = |seed: u64| random(seed, N, |bits| bits as u32 >> (seed % 32)).try_into().unwrap();
    let mut rows: Vec<[u32; N]> = random(1, longest() / N / 4, row);
    let mut x = upload(&rows);
    kernels::sort_each(&mut x)?;
    rows.iter_mut().for_each(|row| row.sort_unstable());
    assert_same(&x.to_vec()?, &rows);
    Ok(())
}

#[test]
fn a_closure_can_sort_an_array() -> Result<()> {
    sorts_rows::<48>().and_then(|()| sorts_rows::<300>())
}

#[test]
fn a_closure_can_recurse() -> Result<()> {
    let depths = Vec::from_iter((0..=500).rev());
    let expected = depths.iter().scan(0, |bits, &depth| {
        *bits ^= kernels::descend(depth, 5);
        Some(*bits)
    });
    assert_same(&kernels::descents(&upload(&depths))?.to_vec()?, &Vec::from_iter(expected));
    Ok(())
}

#[test]
fn a_closure_can_call_through_pointers() -> Result<()> {
    let depths = Vec::from_iter(0..60);
    let expected = Vec::from_iter(depths.iter().map(|&depth| kernels::walker(depth).walk(depth)));
    assert_same(&kernels::walks(&upload(&depths))?.to_vec()?, &expected);
    assert_same(&kernels::picks(device(), 500)?.to_vec()?, &Vec::from_iter((0..500).map(kernels::pick)));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_recursion_that_is_too_deep_is_an_error() -> Result<()> {
    let device = Device::cuda(0)?;
    for too_deep in [1 << 20, u32::MAX] {
        let mut depths = DeviceVec::filled(&device, 3_000_000, 3)?;
        depths.set(1_234_567, too_deep)?;
        assert!(matches!(kernels::descents(&depths), Err(Error::Panic { .. })));
        assert_fails(kernels::descents(&depths), &["stack overflow", "language.rs"]);
        assert_fails(kernels::walks(&depths), &["stack overflow", "language.rs"]);
        assert_eq!(kernels::descents(&depths.slice(..1)?)?.to_vec()?, [kernels::descend(3, 5)]);
    }
    Ok(())
}

#[test]
fn wide_discriminants_and_any_names_of_parameters_work() -> Result<()> {
    let sizes = upload(&[Size::Small, Size::Large, Size::Largest]);
    assert_eq!(kernels::grow(&sizes, 1, 2, 3, 4)?.to_vec()?, [11, (1 << 40) + 10, 9]);
    Ok(())
}

#[test]
fn one_text_in_several_modules_runs_each_modules_code() -> Result<()> {
    let x = upload(&[1, 2, 4]);
    assert_eq!(
        [kernels::twice::scaled(&x)?, kernels::thrice::scaled(&x)?, kernels::tenfold::scaled(&x)?],
        [14, 21, 70]
    );
    Ok(())
}
