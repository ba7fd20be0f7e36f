//! The optimiser on the CPU, one weight tensor at a time.

use rayon::prelude::*;

use super::simd::{SliceOps, vectorized};
use crate::{
    AdamStep, Result, Tensor, adam::Variable, preemption::yield_point, tensor::with_all_values,
};

/// Elements that one parallel task takes.
const CHUNK: usize = 16 * 1024;

/// The sum of the squares of all elements.
pub fn squared_norm(values: &[f32]) -> f64 {
    let parts = values.par_chunks(CHUNK).map(|chunk| vectorized!(|simd| simd.dot(chunk, chunk)));
    parts.collect::<Vec<_>>().into_iter().map(f64::from).sum()
}

/// [`squared_norm`] of a tensor.
pub fn norm_of(tensor: &Tensor) -> Result<f64> {
    with_all_values(&[tensor], |values| squared_norm(values[0]))
}

/// The gradient is multiplied by `scale` first.
pub fn update(
    variable: &mut Variable,
    gradient: &Tensor,
    scale: f32,
    step: AdamStep,
) -> Result<()> {
    yield_point();
    let AdamStep { betas: [beta1, beta2], epsilon, max_element, average_weight, .. } = step;
    let (step_size, root_correction) = (step.step_size(), step.root_correction());
    let decay_factor = step.decay_factor(variable.is_matrix());
    let update_chunk =
        |weight: &mut [f32], exp_avg: &mut [f32], exp_avg_sq: &mut [f32], gradient: &[f32]| {
            let elements = weight.iter_mut().zip(exp_avg).zip(exp_avg_sq).zip(gradient);
            vectorized!(for (((weight, exp_avg), exp_avg_sq), gradient) in elements {
                let gradient = (gradient * scale).max(-max_element).min(max_element);
                *exp_avg = beta1 * *exp_avg + (1.0 - beta1) * gradient;
                *exp_avg_sq = beta2 * *exp_avg_sq + (1.0 - beta2) * gradient * gradient;
                let denominator = exp_avg_sq.sqrt() * root_correction + epsilon;
                *weight = *weight * decay_factor - step_size * *exp_avg / denominator;
            });
        };
    let Variable { weight, exp_avg, exp_avg_sq, average, .. } = variable;
    weight.modify(|weight| {
        exp_avg.modify(|exp_avg| {
            exp_avg_sq.modify(|exp_avg_sq| {
                with_all_values(&[gradient], |gradient| {
                    let state = weight.par_chunks_mut(CHUNK).zip_eq(exp_avg.par_chunks_mut(CHUNK));
                    let state = state.zip_eq(exp_avg_sq.par_chunks_mut(CHUNK));
                    state.zip_eq(gradient[0].par_chunks(CHUNK)).for_each(
                        |(((weight, exp_avg), exp_avg_sq), gradient)| {
                            update_chunk(weight, exp_avg, exp_avg_sq, gradient)
                        },
                    );
                })
            })
        })
    })?;

    // Without averaging, the average is the weight itself, and can share its memory.
    if average_weight == 1.0 {
        *average = weight.detach();
        return Ok(());
    }
    average.modify(|average| {
        with_all_values(&[weight], |weight| {
            let chunks = average.par_chunks_mut(CHUNK).zip_eq(weight[0].par_chunks(CHUNK));
            chunks.for_each(|(average, weight)| {
                vectorized!(for (average, weight) in average.iter_mut().zip(weight) {
                    *average += average_weight * (weight - *average);
                });
            });
        })
    })
}
