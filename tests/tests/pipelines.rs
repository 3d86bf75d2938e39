//! Users' types and closures.

#[path = "../kernels/pipelines.rs"]
mod kernels;

use devvec_tests::*;
use kernels::Point;

#[test]
fn the_design_examples_work() {
    check_cases(8, |Case { len, offsets, seed }| {
        let points = random(seed, len, |bits| Point { x: (bits % 9) as f32, y: (bits / 9 % 9) as f32 });
        assert_eq!(
            kernels::count_inside(&upload(&points), 5.0)?,
            points.iter().filter(|p| p.x.hypot(p.y) < 5.0).count()
        );
        let x = random(seed, len, |bits| i64::from(bits as i16));
        assert_eq!(kernels::dot(&upload(&x), &Guarded::new(&x, offsets[0], 9).view())?, x.iter().map(|x| x * x).sum());
        Ok(())
    });
}

fn compacts<T: devvec::Element + PartialEq + std::fmt::Debug>(make: impl Fn(u64) -> T) {
    check_cases(10, |Case { len, offsets, seed }| {
        let (items, mask) = (random(seed, len, &make), random(!seed, len, |bits| bits % 8 < seed % 9));
        let expected: Vec<T> = items.iter().zip(&mask).filter(|pair| *pair.1).map(|pair| *pair.0).collect();
        let (x, mut output) = (Guarded::new(&items, offsets[0], make(0)), Guarded::blank(len, offsets[1], make(0)));
        assert_eq!(kernels::masked(&x.view(), &upload(&mask), &mut output.view_mut())?, expected.len());
        output.assert_holds(&expected);
        Ok(())
    });
}

#[test]
fn filters_keep_their_order() {
    compacts(|bits| bits as u8);
    compacts(|bits| bits as u32);
    compacts(|bits| bits);
    compacts(|bits| [bits as u8, 1, (bits >> 8) as u8]);
}
