//! From logits to chosen tokens, without gradients. The choice is made on the logits' device, so
//! that only a few numbers of each row come back from a GPU.
//!
//! [`top_k`], [`sample`] and [`pick`] return two columns for each choice: the token, which a float
//! holds exactly, and its log-probability. [`choices`] reads them.

use rayon::prelude::*;

use super::{Tensor, cpu, gpu::launches, op::compute};
use crate::Result;

/// A token and its log-probability.
pub type Choice = (u32, f32);

pub fn choices(values: &[f32]) -> Vec<Choice> {
    values.as_chunks().0.iter().map(|&[token, logp]| (token as u32, logp)).collect()
}

/// Chooses tokens, given a row's index and its log-probabilities.
type ChooseInRow<'a> = dyn Fn(usize, &[f32]) -> Vec<Choice> + Sync + 'a;

/// Runs `choose` on each row on the CPU, and flattens the choices into two columns each.
fn choose_by_row(logps: &[f32], classes: usize, choose: &ChooseInRow<'_>) -> Vec<f32> {
    let rows = logps.par_chunks(classes).enumerate().with_min_len(cpu::TASK_ROWS);
    let chosen = rows.flat_map_iter(|(row, logps)| choose(row, logps));
    chosen.flat_map_iter(|(token, logp)| [token as f32, logp]).collect()
}

pub fn log_softmax(logits: &Tensor) -> Result<Tensor> {
    let _span = tracing::info_span!("forward", op = "log-softmax").entered();
    let classes = logits.columns();
    compute(
        &[logits],
        logits.shape(),
        |logits| cpu::softmax::log_softmax(logits[0], classes),
        |logits, y| launches::log_softmax(classes, logits[0], y),
    )
}

/// `ln((1 − share)·exp(a) + share·exp(b))`: probabilities are averaged, not their logarithms.
pub fn mix_log_probabilities(a: &Tensor, b: &Tensor, share: f32) -> Result<Tensor> {
    if a.shape() != b.shape() {
        mismatch!("cannot mix {:?} and {:?}", a.shape(), b.shape());
    }
    let mix = |(&a, &b): (&f32, &f32)| {
        let peak = a.max(b);
        peak + ((1.0 - share) * (a - peak).exp() + share * (b - peak).exp()).ln()
    };
    compute(
        &[a, b],
        a.shape(),
        |both| both[0].iter().zip(both[1]).map(mix).collect(),
        |both, y| launches::mix_log_probabilities(share, both[0], both[1], y),
    )
}

/// Subtracts `penalty` from each row's `tokens`, in place, once for each time that one is listed.
pub fn penalise(logps: &mut Tensor, tokens: &[Vec<u32>], penalty: f32) -> Result<()> {
    let [rows, classes] = logps.shape();
    if tokens.len() != rows || tokens.iter().flatten().any(|&token| token as usize >= classes) {
        mismatch!("the tokens do not fit {:?}", logps.shape());
    }
    if let Some(slice) = logps.on_gpu() {
        return launches::penalise(tokens, penalty, slice);
    }
    logps.modify(|logps| {
        for (logps, tokens) in logps.chunks_exact_mut(classes).zip(tokens) {
            tokens.iter().for_each(|&token| logps[token as usize] -= penalty);
        }
        Ok(())
    })
}

/// Each row's `k` most probable tokens, or all if there are fewer, best first. A tie goes to the
/// lower token.
pub fn top_k(logps: &Tensor, k: usize) -> Result<Tensor> {
    let [rows, classes] = logps.shape();
    let k = k.min(classes);
    compute(
        &[logps],
        [rows, 2 * k],
        |logps| choose_by_row(logps[0], classes, &|_, logps| cpu::best_tokens(logps, k)),
        |logps, y| launches::top_k(classes, k, logps[0], y),
    )
}

/// Samples from `softmax(logps / temperature)`, given a random number in `[0, 1)` for each row.
pub fn sample(logps: &Tensor, temperature: f32, uniforms: &[f32]) -> Result<Tensor> {
    let [rows, classes] = logps.shape();
    if uniforms.len() != rows {
        mismatch!("{} random numbers do not fit {rows} rows", uniforms.len());
    }
    let choose = |row: usize, logps: &[f32]| {
        let token = cpu::sampling::sample(logps, temperature, uniforms[row]);
        vec![(token, logps[token as usize])]
    };
    compute(
        &[logps],
        [rows, 2],
        |logps| choose_by_row(logps[0], classes, &choose),
        |logps, y| launches::sample(temperature, uniforms, logps[0], y),
    )
}

/// Chooses the given token in each row.
pub fn pick(logps: &Tensor, tokens: &[u32]) -> Result<Tensor> {
    let [rows, classes] = logps.shape();
    if tokens.len() != rows || tokens.iter().any(|&token| token as usize >= classes) {
        mismatch!("the tokens do not fit {:?}", logps.shape());
    }
    let choose = |row: usize, logps: &[f32]| vec![(tokens[row], logps[tokens[row] as usize])];
    compute(
        &[logps],
        [rows, 2],
        |logps| choose_by_row(logps[0], classes, &choose),
        |logps, y| launches::pick(tokens, logps[0], y),
    )
}
