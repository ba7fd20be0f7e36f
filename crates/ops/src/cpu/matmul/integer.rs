//! The matmul with 8-bit weights in a browser. WebAssembly has no fused multiply-add, and its dot
//! product of 16-bit integers is three times as fast as multiplying floats. So each row of `A` is
//! rounded to 16 bits, relative to its largest value. That error is 256 times smaller than the one
//! that the weights already have.

use std::arch::wasm32::*;

use bytemuck::cast;

use super::{MatrixView, Packed, tile::unrolled};

/// Columns in a panel, and the most rows in a tile. A browser on x86 has no registers for more.
const PANEL: usize = 8;
const TILE_ROWS: usize = 4;
/// Pairs of depths whose products cannot overflow 32 bits.
const BLOCK_PAIRS: usize = 256;

/// Two consecutive depths of each of a panel's columns.
type Line = [[i8; 2]; PANEL];

/// A right-hand matrix laid out as `[panel][pair of depths]`, padded with zeros.
pub struct PackedPairs {
    depth: usize,
    columns: usize,
    lines: Vec<Line>,
}

impl PackedPairs {
    /// `values` is `Bᵀ`, in rows of `depth`.
    pub fn new(values: &[i8], depth: usize) -> Self {
        let (columns, pairs) = (values.len() / depth, depth.div_ceil(2));
        let mut lines = vec![Line::default(); columns.div_ceil(PANEL) * pairs];
        for (column, values) in values.chunks_exact(depth).enumerate() {
            for (line, pair) in lines[column / PANEL * pairs..].iter_mut().zip(values.chunks(2)) {
                line[column % PANEL] = [pair[0], pair.get(1).copied().unwrap_or(0)];
            }
        }
        Self { depth, columns, lines }
    }

    /// `Bᵀ`, for the matmul in floats.
    pub fn transposed(&self) -> Packed<i8> {
        let values = (0..self.columns * self.depth).map(|index| {
            let (column, at) = (index / self.depth, index % self.depth);
            self.lines[column / PANEL * self.depth.div_ceil(2) + at / 2][column % PANEL][at % 2]
        });
        Packed::new(MatrixView::new(&Vec::from_iter(values), self.depth))
    }

    /// `A·B`, row-major, with `epilogue(offset, values)` applied to each row.
    pub fn matmul_with_epilogue(
        &self,
        a: MatrixView<'_>,
        epilogue: &dyn Fn(usize, &mut [f32]),
    ) -> Vec<f32> {
        assert!(a.columns == self.depth && !a.transposed, "the matrices do not fit");
        let (pairs, padded) = (self.depth.div_ceil(2), self.columns.next_multiple_of(PANEL));
        let rows = Vec::from_iter(a.data.chunks_exact(self.depth).map(RoundedRow::new));
        // The tiles are of equal height.
        let height = rows.len().div_ceil(rows.len().div_ceil(TILE_ROWS).max(1)).max(1);
        let mut result = vec![0.0; rows.len() * padded];
        for (column, panel) in (0..).step_by(PANEL).zip(self.lines.chunks_exact(pairs)) {
            for (rows, output) in rows.chunks(height).zip(result.chunks_mut(height * padded)) {
                let accumulate = match rows.len() {
                    1 => accumulate::<1>,
                    2 => accumulate::<2>,
                    3 => accumulate::<3>,
                    _ => accumulate::<TILE_ROWS>,
                };
                for (first, lines) in (0..).step_by(BLOCK_PAIRS).zip(panel.chunks(BLOCK_PAIRS)) {
                    accumulate(rows, first, lines, &mut output[column..], padded);
                }
            }
        }
        for row in 0..rows.len() {
            let offset = row * self.columns;
            result.copy_within(row * padded..row * padded + self.columns, offset);
            epilogue(offset, &mut result[offset..offset + self.columns]);
        }
        result.truncate(rows.len() * self.columns);
        result
    }
}

/// A row of `A` in multiples of `unit`. The unit is not finite if one of the values is not.
struct RoundedRow {
    /// Two 16-bit numbers in each.
    pairs: Vec<u32>,
    unit: f32,
}

impl RoundedRow {
    fn new(values: &[f32]) -> Self {
        let mut padded = vec![[f32x4_splat(0.0); 2]; values.len().div_ceil(8)];
        bytemuck::cast_slice_mut(&mut padded)[..values.len()].copy_from_slice(values);
        let registers = padded.as_flattened().iter();
        let peaks: [u32; 4] =
            cast(registers.fold(u32x4_splat(0), |peaks, &x| u32x4_max(peaks, f32x4_abs(x))));
        let unit = f32::from_bits(peaks.into_iter().fold(0, u32::max)) / f32::from(i16::MAX);
        let inverse = f32x4_splat(unit.recip());
        let round = |x| i32x4_trunc_sat_f32x4(f32x4_nearest(f32x4_mul(x, inverse)));
        let mut pairs = Vec::with_capacity(4 * padded.len());
        for [low, high] in padded {
            pairs.extend(cast::<_, [u32; 4]>(i16x8_narrow_i32x4(round(low), round(high))));
        }
        Self { pairs, unit }
    }
}

/// Adds to `output`, whose rows are `step` apart, the product of `rows` with `lines`, which start at
/// the pair `first`.
fn accumulate<const ROWS: usize>(
    rows: &[RoundedRow],
    first: usize,
    lines: &[Line],
    output: &mut [f32],
    step: usize,
) {
    let mut lefts = [std::ptr::null::<u32>(); ROWS];
    unrolled!(row in ROWS, { lefts[row] = rows[row].pairs[first..first + lines.len()].as_ptr() });
    let mut sums = [[i32x4_splat(0); 2]; ROWS];
    for (at, line) in lines.iter().enumerate() {
        // SAFETY: a line has 16 bytes, and each of `lefts` has a pair for each line.
        unsafe {
            let low = i16x8_load_extend_i8x8(line.as_ptr().cast());
            let high = i16x8_load_extend_i8x8(line.as_ptr().add(PANEL / 2).cast());
            unrolled!(row in ROWS, {
                let left = v128_load32_splat(lefts[row].add(at));
                sums[row][0] = i32x4_add(sums[row][0], i32x4_dot_i16x8(left, low));
                sums[row][1] = i32x4_add(sums[row][1], i32x4_dot_i16x8(left, high));
            });
        }
    }
    unrolled!(row in ROWS, {
        let (halves, _) = output[row * step..][..PANEL].as_chunks_mut::<4>();
        unrolled!(half in 2, {
            let sum = f32x4_mul(f32x4_convert_i32x4(sums[row][half]), f32x4_splat(rows[row].unit));
            halves[half] = cast(f32x4_add(cast(halves[half]), sum));
        });
    });
}
