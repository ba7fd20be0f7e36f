//! The matmul's micro-kernel: accumulates one small tile of the output in SIMD registers.

use pulp::Simd;

use super::Element;
use crate::cpu::simd::{CACHE_LINE, prefetch};

/// The unrolling factor of the loop over the depth.
const UNROLLED: usize = 4;

/// A loop over `0..$count`, written out. The sums stay in registers only if every loop over them is
/// unrolled, and the compiler unrolls none when it optimises for size, as for the web page.
macro_rules! unrolled {
    ($index:ident in $count:expr, $body:block) => {
        const { assert!($count <= 8) };
        unrolled!(@each $index, $count, $body, 0 1 2 3 4 5 6 7);
    };
    (@each $index:ident, $count:expr, $body:block, $($value:literal)*) => {
        $(if const { $value < $count } {
            // The remainder changes nothing here, but keeps the branches that are never taken in bounds.
            let $index: usize = $value % $count;
            $body
        })*
    };
}

#[cfg(target_arch = "wasm32")]
pub(super) use unrolled;

/// A few rows of one panel of the output, held in registers over one depth block. `STEP` is the
/// stride of `left` along the depth.
pub struct Tile<'a, S: Simd, E, const VECTORS: usize, const STEP: usize> {
    pub left: &'a [f32],
    pub row_step: usize,
    /// `VECTORS` registers for each depth.
    pub panel: &'a [E],
    /// What to prefetch, and how many bytes of it at each depth.
    pub ahead: *const u8,
    pub ahead_step: usize,
    /// What the sums start from in the first depth block; later blocks continue from the output.
    pub bias: Option<&'a [S::f32s; VECTORS]>,
    pub output: *mut f32,
    pub output_step: usize,
    pub columns: usize,
}

impl<S: Simd, E: Element, const VECTORS: usize, const STEP: usize> Tile<'_, S, E, VECTORS, STEP> {
    const WIDTH: usize = VECTORS * S::F32_LANES;

    /// # Safety
    /// Each of `lefts` must be readable at `at`, and `line` for a row of the panel.
    #[inline(always)]
    unsafe fn step<const ROWS: usize>(
        simd: S,
        sums: &mut [[S::f32s; VECTORS]; ROWS],
        lefts: &[*const f32; ROWS],
        at: usize,
        line: *const E,
    ) {
        let mut right = [simd.splat_f32s(0.0); VECTORS];
        unrolled!(vector in VECTORS, {
            // SAFETY: the caller vouches for it.
            right[vector] = unsafe { E::load(simd, line.add(vector * S::F32_LANES)) };
        });
        unrolled!(row in ROWS, {
            // SAFETY: the caller vouches for it.
            let left = simd.splat_f32s(unsafe { *lefts[row].add(at) });
            unrolled!(vector in VECTORS, {
                sums[row][vector] = simd.mul_add_e_f32s(left, right[vector], sums[row][vector]);
            });
        });
    }

    /// # Safety
    /// `output` must give exclusive access to `ROWS` rows of `columns` floats, `output_step` apart,
    /// which are initialised unless there is a `bias`. `simd` must suit [`Element::load`].
    #[inline(always)]
    pub unsafe fn accumulate<const ROWS: usize>(&self, simd: S) {
        let depth = self.panel.len() / Self::WIDTH;
        let last = (ROWS - 1) * self.row_step + (depth - 1) * STEP;
        assert!(last < self.left.len() && self.columns <= Self::WIDTH);
        let is_whole = self.columns == Self::WIDTH;
        let zeros = [simd.splat_f32s(0.0); VECTORS];
        let mut sums = [zeros; ROWS];
        // SAFETY: the assertion bounds every read of `left`; the caller vouches for `output`.
        unsafe {
            unrolled!(row in ROWS, {
                let line = self.output.add(row * self.output_step);
                sums[row] = match self.bias {
                    Some(bias) => *bias,
                    None if is_whole => line.cast::<[S::f32s; VECTORS]>().read_unaligned(),
                    None => {
                        let mut padded = zeros;
                        line.copy_to_nonoverlapping(padded.as_mut_ptr().cast(), self.columns);
                        padded
                    }
                };
            });
            let mut lefts = [self.left.as_ptr(); ROWS];
            unrolled!(row in ROWS, { lefts[row] = lefts[row].add(row * self.row_step) });
            // With few tiles, memory bandwidth is the limit, so each depth prefetches a whole row
            // of the next panel.
            let is_streaming = self.ahead_step > CACHE_LINE;
            let groups = if is_streaming { 0 } else { depth / UNROLLED };
            let (mut line, mut ahead) = (self.panel.as_ptr(), self.ahead);
            for _ in 0..groups {
                let end = ahead.wrapping_add(UNROLLED * self.ahead_step);
                while ahead < end {
                    prefetch(ahead);
                    ahead = ahead.wrapping_add(CACHE_LINE);
                }
                ahead = end;
                unrolled!(at in UNROLLED, {
                    Self::step(simd, &mut sums, &lefts, at * STEP, line.add(at * Self::WIDTH));
                });
                line = line.add(UNROLLED * Self::WIDTH);
                unrolled!(row in ROWS, { lefts[row] = lefts[row].wrapping_add(UNROLLED * STEP) });
            }
            for at in 0..depth - groups * UNROLLED {
                let ahead = ahead.wrapping_add(at * self.ahead_step);
                (0..Self::WIDTH * size_of::<E>())
                    .step_by(CACHE_LINE)
                    .for_each(|byte| prefetch(ahead.wrapping_add(byte)));
                Self::step(simd, &mut sums, &lefts, at * STEP, line.add(at * Self::WIDTH));
            }
            unrolled!(row in ROWS, {
                let line = self.output.add(row * self.output_step);
                if is_whole {
                    line.cast::<[S::f32s; VECTORS]>().write_unaligned(sums[row]);
                } else {
                    let padded = sums[row];
                    line.copy_from_nonoverlapping(padded.as_ptr().cast(), self.columns);
                }
            });
        }
    }
}
