//! Tests of the matmul and the SIMD helpers under each instruction set that this processor has,
//! against plain 64-bit arithmetic.
//!
//! This file needs no tensors, so `.ci/kernels` can also run it for NEON and SIMD128.

use half::{bf16, f16};
use pulp::{Arch, Simd, WithSimd};

use super::{
    matmul::{Element, MatrixView, Packed},
    simd::SliceOps,
};

pub fn instruction_sets() -> Vec<Arch> {
    #[cfg(target_arch = "x86_64")]
    let avx2 = pulp::x86::V3::try_new().map(Arch::V3);
    #[cfg(not(target_arch = "x86_64"))]
    let avx2 = None;
    [Arch::Scalar, Arch::new()].into_iter().chain(avx2).collect()
}

fn values(count: usize, frequency: f64) -> Vec<f32> {
    (0..count).map(|index| (frequency * (index * index + 1) as f64).sin() as f32).collect()
}

#[track_caller]
fn assert_near(actual: &[f32], expected: impl Iterator<Item = f64>, tolerance: f64) {
    let expected: Vec<_> = expected.collect();
    assert_eq!(actual.len(), expected.len());
    assert!(
        actual
            .iter()
            .zip(expected)
            .all(|(&actual, expected)| (f64::from(actual) - expected).abs() <= tolerance)
    );
}

fn transposed(matrix: &[f32], columns: usize) -> Vec<f32> {
    (0..columns).flat_map(|column| matrix[column..].iter().step_by(columns).copied()).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

#[cfg_attr(test, test)]
pub fn products_are_right_for_every_shape_and_transposition() {
    for (rows, depth, columns) in
        [(1, 1, 1), (4, 256, 64), (5, 130, 67), (203, 37, 600), (14, 300, 9)]
    {
        let (a, b, bias) =
            (values(rows * depth, 0.37), values(depth * columns, 0.61), values(columns, 0.83));
        let (a_t, b_t) = (transposed(&a, depth), transposed(&b, columns));
        let expected = a.chunks(depth).flat_map(|row| {
            b_t.chunks(depth).zip(&bias).map(|(column, &bias)| dot(row, column) + f64::from(bias))
        });
        let expected: Vec<_> = expected.collect();
        for arch in instruction_sets() {
            for left in [MatrixView::new(&a, depth), MatrixView::new(&a_t, rows).t()] {
                for right in [MatrixView::new(&b, columns), MatrixView::new(&b_t, depth).t()] {
                    assert_near(
                        &Packed::for_arch(arch, right).matmul(left, Some(&bias)),
                        expected.iter().copied(),
                        5e-5,
                    );
                }
            }
        }
    }
}

/// A matrix of `E` must give the very bits that its widened values give, also once transposed.
fn check_narrow<E: Element>(narrow: fn(f32) -> E, widen: fn(E) -> f32) {
    for (rows, depth, columns) in
        [(1, 1, 1), (4, 256, 64), (6, 131, 67), (7, 300, 270), (100, 37, 9)]
    {
        // Some are small enough to be subnormal in 16 bits.
        let magnitudes = [127.0, 1.0, 3e-5].into_iter().cycle();
        let b = values(depth * columns, 0.61).into_iter().zip(magnitudes);
        let b = Vec::from_iter(b.map(|(value, magnitude)| narrow(value * magnitude)));
        let wide = Vec::from_iter(b.iter().copied().map(widen));
        for arch in instruction_sets() {
            let packed = Packed::for_arch(arch, MatrixView::new(&b, depth).t());
            let wide = MatrixView::new(&wide, depth);
            for (ours, plain, depth) in
                [(&packed, wide.t(), depth), (&packed.transposed(), wide, columns)]
            {
                let a = values(rows * depth, 0.37);
                let a = MatrixView::new(&a, depth);
                assert!(ours.matmul(a, None) == Packed::for_arch(arch, plain).matmul(a, None));
            }
        }
    }
}

#[cfg_attr(test, test)]
pub fn narrow_matrices_multiply_like_their_widened_values() {
    check_narrow(|value| value, |value| value);
    check_narrow(|value| value as i8, f32::from);
    check_narrow(bf16::from_f32, bf16::to_f32);
    check_narrow(f16::from_f32, f16::to_f32);
}

#[cfg(target_arch = "wasm32")]
pub fn integer_products_differ_only_by_the_rounding_of_each_row() {
    use super::matmul::PackedPairs;
    for (rows, depth, columns) in [(1, 1, 1), (4, 256, 64), (5, 131, 67), (14, 1100, 9)] {
        let mut a = values(rows * depth, 0.37);
        let mut b = Vec::from_iter(values(depth * columns, 0.61).iter().map(|x| (127.0 * x) as i8));
        // The first product is the largest that there can be.
        a[..depth].fill(1.0);
        b[..depth].fill(127);
        let (packed, wide) =
            (PackedPairs::new(&b, depth), Vec::from_iter(b.into_iter().map(f32::from)));
        let product =
            |a: &[f32]| packed.matmul_with_epilogue(MatrixView::new(a, depth), &|_, _| {});
        let expected = a.chunks(depth).flat_map(|row| wide.chunks(depth).map(|it| dot(row, it)));
        // Each term is off by at most half a unit, and the errors add up like a random walk.
        assert_near(&product(&a), expected, 127.0 / 32767.0 * (depth as f64).sqrt());
        assert!(product(&vec![0.0; depth]) == vec![0.0; columns]);
        a[0] = f32::NAN;
        assert!(product(&a)[..columns].iter().all(|value| value.is_nan()));

        let dz = values(columns, 0.83);
        let [ours, plain] = [
            packed.transposed().matmul(MatrixView::new(&dz, columns), None),
            Packed::new(MatrixView::new(&wide, depth)).matmul(MatrixView::new(&dz, columns), None),
        ];
        assert!(ours == plain);
    }
}

#[cfg_attr(test, test)]
pub fn slice_arithmetic_is_right_for_every_length() {
    struct Check(Vec<f32>);
    impl WithSimd for Check {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let (x, mut y) = (&self.0, self.0.clone());
            let exact = || x.iter().map(|&x| f64::from(x));
            simd.exponentiate(&mut y, 0.5);
            simd.add_scaled(&mut y, -0.25, x);
            assert_near(&y, exact().map(|x| (x - 0.5).exp() - 0.25 * x), 1e-6);
            let expected = [dot(x, &y), exact().sum(), exact().fold(f64::MIN, f64::max)];
            assert_near(
                &[simd.dot(x, &y), simd.sum(x), simd.maximum(x)],
                expected.into_iter(),
                1e-5,
            );
        }
    }
    for length in [1, 15, 16, 67] {
        instruction_sets().into_iter().for_each(|arch| arch.dispatch(Check(values(length, 0.37))));
    }
}
