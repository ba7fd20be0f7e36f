//! Choosing tokens on the CPU, from one row of log-probabilities: the top k, or a random sample.

use super::simd::{SliceOps, vectorized};

/// The `count` most probable tokens, best first, with their log-probabilities.
pub fn best_tokens(logps: &[f32], count: usize) -> Vec<(u32, f32)> {
    const BLOCK: usize = 64;
    let mut best: Vec<(u32, f32)> = Vec::with_capacity(count + 1);
    let mut floor = f32::NEG_INFINITY;
    vectorized!(|simd| for (first, block) in (0..).step_by(BLOCK).zip(logps.chunks(BLOCK)) {
        if best.len() == count && simd.maximum(block) <= floor {
            continue;
        }
        for (token, &logp) in (first..).zip(block) {
            if logp > floor || best.len() < count {
                best.insert(best.partition_point(|&(_, other)| other >= logp), (token, logp));
                best.truncate(count);
                floor = best[best.len() - 1].1;
            }
        }
    });
    best
}

/// Samples a token from `softmax(logits / temperature)`, given a `uniform` random number in
/// `[0, 1)`.
pub fn sample(logits: &[f32], temperature: f32, uniform: f32) -> u32 {
    let mut powers: Vec<f32> = logits.iter().map(|logit| logit / temperature).collect();
    let mut rest = vectorized!(|simd| {
        let maximum = simd.maximum(&powers);
        simd.exponentiate(&mut powers, maximum);
        f64::from(uniform) * f64::from(simd.sum(&powers))
    });
    let passed = powers.iter().position(|&power| {
        rest -= f64::from(power);
        rest < 0.0
    });
    passed.or_else(|| powers.iter().rposition(|&power| power > 0.0)).unwrap_or(0) as u32
}
