//! Recovers the 8-bit form of a matrix that was widened from one.

use super::simd::vectorized;

/// Whole numbers from −127 to 127 and a multiplier for each row of `columns`, if their products are
/// exactly `values`.
pub fn exact_int8(values: &[f32], columns: usize) -> Option<(Vec<i8>, Vec<f32>)> {
    let (mut whole_numbers, mut scales) = (Vec::new(), Vec::new());
    for row in values.chunks_exact(columns) {
        let start = whole_numbers.len();
        whole_numbers.resize(start + columns, 0);
        scales.push(vectorized!(exact_row(row, &mut whole_numbers[start..]))?);
    }
    Some((whole_numbers, scales))
}

#[inline(always)]
fn exact_row(row: &[f32], whole_numbers: &mut [i8]) -> Option<f32> {
    // Adding 1.5·2²³ rounds to a whole number, and leaves it in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let peak = f32::from_bits(row.iter().fold(0, |peak, value| peak.max(value.abs().to_bits())));
    // The largest value is 127 times the multiplier, but for rounding.
    let estimate = peak / 127.0;
    let inverse = if peak > 0.0 { 127.0 / peak } else { 0.0 };
    for scale in [estimate, estimate.next_up(), estimate.next_down()] {
        let mut is_exact = true;
        for (whole, &value) in whole_numbers.iter_mut().zip(row) {
            *whole = (value * inverse + ROUND).to_bits() as i8;
            is_exact &= f32::from(*whole) * scale == value;
        }
        if is_exact {
            return Some(scale);
        }
    }
    None
}
