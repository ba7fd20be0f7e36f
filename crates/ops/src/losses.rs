//! The losses over `[rows, classes]` logits, each fused with the softmax `p`. Both return
//! `[rows, 1]`, and have the gradient `p − q`, where `q` is the distribution that is wanted.

use super::{Tensor, op::Op};
use crate::Result;

/// The KL divergence from the distribution with `1 − smoothing` on a row's target and the rest
/// spread evenly. Unsmoothed, that is `−ln p(target)`.
pub fn cross_entropy(logits: &Tensor, targets: Vec<u32>, smoothing: f32) -> Result<Tensor> {
    let [rows, classes] = logits.shape();
    if targets.len() != rows || targets.iter().any(|&target| target as usize >= classes) {
        mismatch!("the targets do not fit logits {:?}", logits.shape());
    }
    let off_target = smoothing / (classes - 1) as f32;
    CrossEntropyOp { targets, classes, on_target: 1.0 - smoothing, off_target }
        .apply(&[logits], [rows, 1])
}

pub(super) struct CrossEntropyOp {
    pub targets: Vec<u32>,
    pub classes: usize,
    pub on_target: f32,
    pub off_target: f32,
}

impl Op for CrossEntropyOp {
    const NAME: &str = "cross-entropy";
}

impl CrossEntropyOp {
    /// The entropy of the smoothed target distribution.
    pub fn entropy(&self) -> f32 {
        let q_ln_q = |q: f32| if q > 0.0 { q * q.ln() } else { 0.0 };
        -q_ln_q(self.on_target) - (self.classes - 1) as f32 * q_ln_q(self.off_target)
    }
}

/// `KL(q ‖ p) = Σ q·(ln q − ln p)`, where `log_q` is a constant. FutureCap's student learns from
/// its teacher through it.
pub fn kl_divergence(log_q: &Tensor, logits: &Tensor) -> Result<Tensor> {
    if log_q.shape() != logits.shape() {
        mismatch!("the distributions do not fit logits {:?}", logits.shape());
    }
    KlDivergenceOp { classes: logits.columns() }
        .apply(&[logits, &log_q.detach()], [logits.rows(), 1])
}

pub(super) struct KlDivergenceOp {
    pub classes: usize,
}

impl Op for KlDivergenceOp {
    const NAME: &str = "KL divergence";
}
