//! Tests of the CPU's SIMD helpers. The operations are tested in `ops::tests`.

use pulp::Arch;

use super::{instruction_sets::instruction_sets, simd};
use crate::tests::{mask, values};

#[test]
fn exp_is_accurate_over_its_range() {
    for x in (-8700..8800).map(|hundredths| hundredths as f32 / 100.0) {
        assert!((f64::from(simd::exp(x)) / f64::from(x).exp() - 1.0).abs() < 2.4e-7, "{x}");
    }
    assert_eq!(simd::exp(f32::NEG_INFINITY), 0.0);
    assert!(simd::exp(f32::NAN).is_nan());
}

#[test]
fn every_instruction_set_drops_the_same_elements() {
    struct Dropped(Vec<f32>);
    impl pulp::WithSimd for Dropped {
        type Output = Vec<f32>;

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(self, simd: S) -> Vec<f32> {
            let mut values = self.0;
            mask(0.3).drop_values(simd, 5, &mut values);
            values
        }
    }
    for length in [1, 15, 16, 67] {
        for arch in instruction_sets() {
            let [ours, plain] =
                [arch, Arch::Scalar].map(|arch| arch.dispatch(Dropped(values(length, 3))));
            assert_eq!(ours, plain);
        }
    }
}
