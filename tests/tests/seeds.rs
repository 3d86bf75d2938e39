//! Seeded results, which every release must give bit for bit. Never change these values.

use devvec::kernel::Random;
use devvec::prelude::*;
use devvec_tests::*;

fn digest(words: impl Iterator<Item = u64>) -> u64 {
    words.fold(0, |hash, word| (hash ^ word).wrapping_mul(0x100_0000_01b3).rotate_left(29))
}

/// `pipelines.rs` shows that kernels draw the same values as the host does here.
#[test]
#[cfg_attr(miri, ignore = "libm's square root is assembly")]
fn random_values_are_those_of_the_first_release() {
    let (random, indices) = (Random::new(2024).stream(3), [0, 1, (1 << 32) + 5]);
    let words = [4383425397630138744, 14283603905322096814, 8734872910798622659];
    assert_eq!(indices.map(|at| random.uniform_at::<u64>(at)), words);
    assert_eq!(indices.map(|at| random.uniform_at::<i16>(at)), [31096, 6318, -28733]);
    assert_eq!(indices.map(|at| random.uniform_at::<f32>(at)), [0.23762596, 0.7743157, 0.47351837]);
    let uniforms = [0.2376259669519366, 0.7743157192536326, 0.4735184093136323];
    assert_eq!(indices.map(|at| random.uniform_at::<f64>(at)), uniforms);
    assert_eq!(indices.map(|at| random.normal_at::<f32>(at)), [0.25080535, -1.6426039, -1.053145]);
    let normals = [0.2508053443615429, -1.6426038374397465, -1.0531450015915453];
    assert_eq!(indices.map(|at| random.normal_at::<f64>(at)), normals);
    assert_eq!(indices.map(|at| random.integer_at(at, -7..1000)), [232, 772, 469]);
    assert_eq!(indices.map(|at| random.permuted(at, 1 << 33)), [8306768709, 6050638822, 3889718640]);
    assert_eq!([0, 1, 2].map(|at| random.permuted(at, 3)), [1, 0, 2]);

    let draw = |at| {
        let (single, short) = (random.uniform_at::<f32>(at), random.uniform_at::<i16>(at));
        [random.bits(at)[3].into(), single.to_bits().into(), short as u64, random.normal_at::<f64>(at).to_bits()]
    };
    assert_eq!(digest((0..10_000).flat_map(draw)), 0x4da5_08ad_c0f2_8f0d);
}

#[test]
fn shuffles_are_those_of_the_first_release() -> devvec::Result<()> {
    let cases = [
        (10, 1, [0, 9, 7, 3, 1], 0x8827_d0ed_e880_2603),
        (1000, 7, [804, 482, 586, 780, 220], 0x800a_f93a_4ee6_184a),
        (30_001, u64::MAX, [23317, 5219, 12116, 2816, 1883], 0x993f_0e7b_2265_8b29),
    ];
    for (len, seed, start, expected) in cases {
        let mut x = DeviceVec::sequence(device(), len, 0u32, 1)?;
        x.shuffle(seed)?;
        let order = x.to_vec()?;
        assert_eq!((&order[..5], digest(order.iter().map(|&item| item.into()))), (&start[..], expected));
    }
    Ok(())
}
