//! What a pipeline's parameters can be.

#[path = "../kernels/arguments.rs"]
mod kernels;

use devvec::Number;
use devvec::prelude::*;
use devvec_tests::*;
use kernels::{HostJob, HostScaled, own};

#[test]
fn a_struct_of_slices_is_one_argument() {
    check_cases(5, |Case { len, offsets, seed }| {
        let x = random(seed, len, |bits| bits as u32 % 100 + 1);
        let (items, mut output, mut total) = (upload(&x), Guarded::blank(len, offsets[0], 9), upload(&[5]));
        let sum: u32 = x.iter().sum();
        assert_eq!(kernels::scaled_sum(HostScaled { items: &items, factor: 3 })?, 3 * sum - len as u32);
        kernels::run(HostJob(HostScaled { items: &items, factor: 2 }, &mut output.view_mut(), &mut total))?;
        output.assert_holds(&Vec::from_iter(x.iter().map(|item| 2 * item)));
        assert_eq!(total.get(0)?, 5 + 2 * u64::from(sum));
        Ok(())
    });
}

#[test]
fn its_fields_are_checked_as_parameters_are() -> devvec::Result<()> {
    let (items, mut output, mut elsewhere) = (upload(&[1]), upload(&[0]), DeviceVec::zeros(&Device::cpu(), 1)?);
    let scaled = || HostScaled { items: &items, factor: 2 };
    assert_fails(kernels::run(HostJob(scaled(), &mut output, &mut elsewhere)), &["two devices"]);
    let eager = kernels::eager(scaled()).unwrap_err().to_string();
    assert!(
        eager.starts_with("the pipeline reads an item outside a closure at") && !eager.contains("panicked"),
        "{eager}"
    );
    assert_fails(kernels::eager_atomic(&mut output), &["outside a closure", "kernels/arguments.rs"]);
    assert_eq!(output.get(0)?, 0);
    Ok(())
}

#[test]
fn an_element_may_have_the_name_of_a_view() -> devvec::Result<()> {
    assert_eq!(own::entries(device(), own::Matrix([1u32, 2, 3, 4]), own::Indices(1, 3))?.to_vec()?, [2, 3]);
    assert_eq!(own::weighted(own::Matrix([0, 0, 0, 10]), own::Segments([0, 1]), &upload(&[1, 2]))?, 32);
    assert_eq!(kernels::corner(upload(&[2.5f32, 1.0]).as_matrix(1, 2)?)?, 2.5);
    Ok(())
}

#[test]
fn generic_code_can_subtract_and_clone() -> devvec::Result<()> {
    fn spread<T: Number>(items: &DeviceSlice<T>) -> devvec::Result<T> {
        let mut copy = items.try_clone()?;
        copy.push(T::ZERO)?;
        Ok(copy.minmax()?.map_or(T::ONE, |(least, greatest)| (greatest - least) / (T::ONE + T::ONE)))
    }
    assert_eq!((spread(&upload(&[-3i64, 9]))?, spread(&upload(&[3.0f32]))?), (6, 1.5));
    Ok(())
}
