//! Whether raw bytes hold float32, float64 or float16, where the file does not say.
//!
//! Read at the wrong size, exponents fall into the wrong bits, and the magnitudes scatter over tens
//! of powers of ten. Those of real features lie within a few.

use crate::formats::Float;

/// The largest plausible spread of feature magnitudes, as the ratio of the 90th percentile to the
/// 10th.
const WIDEST_SPREAD: f32 = 1e6;

/// Chooses the float size: float32, unless the values are implausible as float32 and plausible at
/// another size.
pub fn guess(bytes: &[u8]) -> Float {
    let singles = Float::Single.decode(bytes);
    // A float64 with few digits, such as a whole number, has nothing in its lower half. Its upper
    // half, read as float32, is near 2, whatever the value.
    let has_empty_halves = singles.len() >= 8
        && singles.iter().step_by(2).all(|low| low.to_bits() == 0)
        && singles.iter().any(|&high| high != 0.0)
        && singles.iter().all(|high| high.abs() < 8.0);
    if is_believable(&singles) && !has_empty_halves {
        return Float::Single;
    }
    let fits = |float: &Float| {
        let values = float.decode(bytes);
        bytes.len().is_multiple_of(float.size())
            && values.iter().all(|value| value.is_finite())
            && is_believable(&values)
    };
    [Float::Double, Float::Half].into_iter().find(fits).unwrap_or(Float::Single)
}

fn is_believable(values: &[f32]) -> bool {
    let magnitudes = values.iter().map(|value| value.abs());
    let mut sorted: Vec<_> = magnitudes.filter(|size| size.is_finite() && *size > 0.0).collect();
    sorted.sort_by(f32::total_cmp);
    let decile = sorted.len() / 10;
    sorted.is_empty() || sorted[sorted.len() - 1 - decile] <= WIDEST_SPREAD * sorted[decile]
}
