//! ROUGE-L (Lin, 2004), from the best precision and the best recall among the references.

use super::sentence::{Key, Sentence};

/// The F-measure's β: the weight of recall relative to precision.
const BETA: f64 = 1.2;

pub fn rouge_l(candidate: &Sentence, references: &[Sentence]) -> f64 {
    let (mut precision, mut recall) = (0f64, 0f64);
    for reference in references {
        let common = f64::from(longest_common_subsequence(candidate.tokens(), reference.tokens()));
        precision = precision.max(common / candidate.tokens().len() as f64);
        recall = recall.max(common / reference.tokens().len() as f64);
    }
    if precision == 0.0 {
        return 0.0;
    }
    (1.0 + BETA * BETA) * precision * recall / (recall + BETA * BETA * precision)
}

fn longest_common_subsequence(first: &[Key], second: &[Key]) -> u32 {
    let mut row = vec![0; second.len()];
    for word in first {
        let (mut diagonal, mut left) = (0, 0);
        for (cell, other) in row.iter_mut().zip(second) {
            left = if word == other { diagonal + 1 } else { left.max(*cell) };
            diagonal = std::mem::replace(cell, left);
        }
    }
    row.last().copied().unwrap_or(0)
}
