//! SIMD building blocks for the kernels: dot products, sums, `exp`, transposition and a shared
//! output buffer. The instruction set is chosen at run time.

use std::{marker::PhantomData, ops::Range};

use bytemuck::Pod;
use pulp::{Simd, WithSimd};

/// Floats in the widest register of any supported instruction set.
pub const LANES: usize = 16;
/// In bytes.
pub const CACHE_LINE: usize = 64;

/// Runs a block compiled for the best instruction set that this processor has. Everything that
/// the block calls must be `#[inline(always)]` to be compiled that way too.
///
/// The compiler vectorises element-wise loops by itself. For sums and short slices, write
/// `vectorized!(|simd| …)` and use the methods of [`SliceOps`].
macro_rules! vectorized {
    (|$simd:pat_param| $body:expr) => {
        match pulp::Arch::new() {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4(simd) => vectorized!(@with simd, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3(simd) => vectorized!(@with simd, $simd, $body),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon(simd) => vectorized!(@with simd, $simd, $body),
            #[cfg(target_arch = "wasm32")]
            pulp::Arch::Simd128(simd) => vectorized!(@with simd, $simd, $body),
            _ => vectorized!(@with pulp::Scalar, $simd, $body),
        }
    };
    (@with $set:expr, $simd:pat_param, $body:expr) => {
        $crate::cpu::simd::run_with($set, #[inline(always)] |$simd| $body)
    };
    ($body:expr) => {
        vectorized!(|_| $body)
    };
}
pub(super) use vectorized;

/// Calls `work` directly: through a closure's `call_once` shim it would not be inlined.
#[inline(always)]
pub fn run_with<S: Simd, T>(simd: S, work: impl FnOnce(S) -> T) -> T {
    struct Closure<S, F>(S, F);

    impl<S, T, F: FnOnce(S) -> T> WithSimd for Closure<S, F> {
        type Output = T;

        #[inline(always)]
        fn with_simd<Same: Simd>(self, _: Same) -> T {
            self.1(self.0)
        }
    }

    simd.vectorize(Closure(simd, work))
}

/// Arithmetic on whole slices, a register at a time.
pub trait SliceOps: Simd {
    #[inline(always)]
    fn dot(self, a: &[f32], b: &[f32]) -> f32 {
        let ((a, a_rest), (b, b_rest)) = (Self::as_simd_f32s(a), Self::as_simd_f32s(b));
        let mut lanes = self.splat_f32s(0.0);
        for (a, b) in a.iter().zip(b) {
            lanes = self.mul_add_e_f32s(*a, *b, lanes);
        }
        a_rest.iter().zip(b_rest).fold(self.reduce_sum_f32s(lanes), |total, (a, b)| total + a * b)
    }

    #[inline(always)]
    fn sum(self, values: &[f32]) -> f32 {
        let (registers, rest) = Self::as_simd_f32s(values);
        let mut lanes = self.splat_f32s(0.0);
        for register in registers {
            lanes = self.add_f32s(lanes, *register);
        }
        rest.iter().fold(self.reduce_sum_f32s(lanes), |total, value| total + value)
    }

    #[inline(always)]
    fn maximum(self, values: &[f32]) -> f32 {
        let (registers, rest) = Self::as_simd_f32s(values);
        let mut lanes = self.splat_f32s(f32::NEG_INFINITY);
        for register in registers {
            lanes = self.max_f32s(lanes, *register);
        }
        rest.iter().fold(self.reduce_max_f32s(lanes), |maximum, &value| maximum.max(value))
    }

    /// `y += scale · x`
    #[inline(always)]
    fn add_scaled(self, y: &mut [f32], scale: f32, x: &[f32]) {
        let ((y, y_rest), (x, x_rest)) = (Self::as_mut_simd_f32s(y), Self::as_simd_f32s(x));
        for (y, x) in y.iter_mut().zip(x) {
            *y = self.mul_add_e_f32s(self.splat_f32s(scale), *x, *y);
        }
        for (y, x) in y_rest.iter_mut().zip(x_rest) {
            *y += scale * x;
        }
    }

    /// Replaces each `x` by `exp(x − shift)`.
    #[inline(always)]
    fn exponentiate(self, values: &mut [f32], shift: f32) {
        let (registers, rest) = Self::as_mut_simd_f32s(values);
        for register in registers {
            *register = self.exp(self.sub_f32s(*register, self.splat_f32s(shift)));
        }
        for value in rest {
            *value = exp(*value - shift);
        }
    }

    /// `eˣ` for `x ≤ 88`, and 0 below −87.
    #[inline(always)]
    fn exp(self, x: Self::f32s) -> Self::f32s {
        let underflows = self.less_than_f32s(x, self.splat_f32s(-87.0));
        self.select_f32s(underflows, self.splat_f32s(0.0), self.exp_in_range(x))
    }

    /// `eˣ` for `x` from −87 to 88, within two units in the last place. It has no branch or library
    /// call: `x = n·ln 2 + r`, and `eʳ` comes from its Taylor series.
    #[inline(always)]
    fn exp_in_range(self, x: Self::f32s) -> Self::f32s {
        // Adding 1.5·2²³ leaves an integer in the low bits; 127 is the bias of an exponent.
        let round = self.splat_f32s(12_582_912.0 + 127.0);
        let shifted = self.mul_add_e_f32s(x, self.splat_f32s(std::f32::consts::LOG2_E), round);
        let n = self.sub_f32s(shifted, round);
        let mut r = x;
        for part_of_ln_2 in [355.0 / 512.0, (std::f64::consts::LN_2 - 355.0 / 512.0) as f32] {
            r = self.mul_add_e_f32s(n, self.splat_f32s(-part_of_ln_2), r);
        }
        let mut series = self.splat_f32s(1.0 / 5040.0);
        for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
            series = self.mul_add_e_f32s(series, r, self.splat_f32s(1.0 / factorial));
        }
        let power = self.mul_u32s(self.transmute_u32s_f32s(shifted), self.splat_u32s(1 << 23));
        self.mul_f32s(series, self.transmute_f32s_u32s(power))
    }
}

impl<S: Simd> SliceOps for S {}

/// [`SliceOps::exp`] of one number, for loops that the compiler vectorises.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    pulp::Scalar.exp(x)
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    let decay = exp(-2.0 * x.abs());
    ((1.0 - decay) / (1.0 + decay)).copysign(x)
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    0.5 + 0.5 * tanh(0.5 * x)
}

/// Prefetches a cache line. The address need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch reads nothing and cannot fault.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast())
    };
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// An output buffer that parallel tasks fill in interleaved, non-overlapping pieces.
pub struct Disjoint<'a, T = f32> {
    start: *mut T,
    len: usize,
    buffer: PhantomData<&'a mut [T]>,
}

// SAFETY: the only access is through `slice` and `pointer`, whose callers keep to their own piece.
unsafe impl<T: Send> Sync for Disjoint<'_, T> {}

impl<'a, T> Disjoint<'a, T> {
    pub fn new(buffer: &'a mut [T]) -> Self {
        Self { start: buffer.as_mut_ptr(), len: buffer.len(), buffer: PhantomData }
    }

    /// Covers the spare capacity of `buffer`. Each piece must be written before it is read.
    pub fn spare(buffer: &'a mut Vec<T>) -> Self {
        let spare = buffer.spare_capacity_mut();
        Self { start: spare.as_mut_ptr().cast(), len: spare.len(), buffer: PhantomData }
    }

    #[inline(always)]
    pub fn pointer(&self, range: Range<usize>) -> *mut T {
        assert!(range.start <= range.end && range.end <= self.len);
        self.start.wrapping_add(range.start)
    }

    /// # Safety
    /// `range` must be initialised, and nothing else may touch it while the slice lives.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "the caller guarantees exclusive access")]
    pub unsafe fn slice(&self, range: Range<usize>) -> &mut [T] {
        // SAFETY: `pointer` checks the bounds, and the caller promises the rest.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(range.clone()), range.len()) }
    }
}

/// Writes the transpose of a `[rows, columns]` block. The strides are the distances between rows.
pub fn transpose<T: Pod>(
    from: &[T],
    from_stride: usize,
    [rows, columns]: [usize; 2],
    to: &mut [T],
    to_stride: usize,
) {
    let (whole_rows, whole_columns) = (rows / 4 * 4, columns / 4 * 4);
    // Sixteen rows at a time fill whole cache lines of the result.
    for band in (0..whole_rows).step_by(LANES) {
        for column in (0..whole_columns).step_by(4) {
            for row in (band..whole_rows.min(band + LANES)).step_by(4) {
                let block = std::array::from_fn(|line| {
                    from[(row + line) * from_stride + column..].as_chunks().0[0]
                });
                if column % LANES == 0 {
                    (0..4).for_each(|line| {
                        prefetch(
                            from.as_ptr().wrapping_add((row + line + LANES) * from_stride + column),
                        )
                    });
                }
                for (line, values) in transposed(block).iter().enumerate() {
                    to[(column + line) * to_stride + row..][..4].copy_from_slice(values);
                }
            }
        }
    }
    for row in 0..rows {
        for column in if row < whole_rows { whole_columns } else { 0 }..columns {
            to[column * to_stride + row] = from[row * from_stride + column];
        }
    }
}

#[inline(always)]
fn transposed<T: Pod>(block: [[T; 4]; 4]) -> [[T; 4]; 4] {
    // SAFETY: every x86-64 processor has SSE2.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::*;

        use bytemuck::cast;
        if size_of::<T>() == 4 {
            let [mut a, mut b, mut c, mut d]: [__m128; 4] = cast(block);
            _MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d);
            return cast([a, b, c, d]);
        }
        if size_of::<T>() == 2 {
            let [ab, cd]: [__m128i; 2] = cast(block);
            let (ac, bd) = (_mm_unpacklo_epi16(ab, cd), _mm_unpackhi_epi16(ab, cd));
            return cast([_mm_unpacklo_epi16(ac, bd), _mm_unpackhi_epi16(ac, bd)]);
        }
    }
    let [a, b, c, d] = block;
    [
        [a[0], b[0], c[0], d[0]],
        [a[1], b[1], c[1], d[1]],
        [a[2], b[2], c[2], d[2]],
        [a[3], b[3], c[3], d[3]],
    ]
}
