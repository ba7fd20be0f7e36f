//! Keeps a fine-tuned model near the one that it started from, so that it forgets little.
//!
//! The *drift* is the root mean square of `weight − starting weight` over all weights. Training
//! itself is not constrained. If its weights have drifted too far, the model that is validated and
//! saved is `start + (limit / drift) · (weights − start)`. This is the weight interpolation of
//! WiSE-FT (Wortsman et al., 2022), with its coefficient chosen by the distance.

use boustro_ops::with_values;

use crate::{Result, model::Tensors};

/// The prefixes of the starting weights, and of those that training goes on from, in a run's
/// stored training state.
const START: &str = "start.";
const UNLIMITED: &str = "unlimited.";

pub struct DriftLimit {
    start: Tensors,
    limit: f32,
}

impl DriftLimit {
    /// Copies `start`.
    pub fn new(start: &Tensors, limit: f32) -> Result<Self> {
        let copies = start.iter().map(|(name, tensor)| Ok((name.clone(), tensor.copy()?)));
        Ok(Self { start: copies.collect::<Result<_>>()?, limit })
    }

    /// Undoes [`Self::store`]: `weights` become those that training goes on from. `None` if the
    /// run had no limit, or if `limit` is now 0.
    pub fn restore(weights: &mut Tensors, state: &Tensors, limit: f32) -> Option<Self> {
        let named = |prefix: &str| -> Tensors {
            let strip = |name: &String| name.strip_prefix(prefix).map(str::to_owned);
            state.iter().filter_map(|(name, tensor)| Some((strip(name)?, tensor.clone()))).collect()
        };
        weights.extend(named(UNLIMITED));
        let start = named(START);
        (limit > 0.0 && !start.is_empty()).then_some(Self { start, limit })
    }

    /// Adds to a checkpoint's `state` what resuming needs, and returns the checkpoint's weights.
    pub fn store(&self, weights: Tensors, state: &mut Tensors) -> Result<Tensors> {
        for (prefix, tensors) in [(START, &self.start), (UNLIMITED, &weights)] {
            state.extend(tensors.iter().map(|(name, it)| (format!("{prefix}{name}"), it.clone())));
        }
        self.apply(weights)
    }

    /// Moves `weights` towards the start, until they are within the limit.
    pub fn apply(&self, mut weights: Tensors) -> Result<Tensors> {
        let mut changes = Vec::new();
        let (mut squares, mut count) = (0.0, 0);
        for (name, weight) in &mut weights {
            // Calibration gives FutureCap's teacher an encoder that the start lacked.
            let Some(start) = self.start.get(name) else { continue };
            let change = (&*weight - start)?;
            squares += with_values(&change, |values| {
                values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>()
            })?;
            count += change.elem_count();
            changes.push((weight, start, change));
        }
        let share = f64::from(self.limit) / (squares / count as f64).sqrt();
        if share < 1.0 {
            for (weight, start, change) in changes {
                *weight = (start + (change * share)?)?;
            }
        }
        Ok(weights)
    }
}

#[cfg(test)]
mod tests {
    use boustro_ops::{HostTensor, testing::assert_close};

    use super::*;

    fn tensors([a, b, c, d]: [f32; 4]) -> Tensors {
        let tensor = |values: &[f32]| HostTensor::new(values, &candle_core::Device::Cpu).unwrap();
        Tensors::from([("one".into(), tensor(&[a])), ("three".into(), tensor(&[b, c, d]))])
    }

    fn values(tensors: &Tensors) -> Vec<f32> {
        tensors.values().flat_map(|tensor| tensor.to_vec1::<f32>().unwrap()).collect()
    }

    #[test]
    fn weights_move_back_along_a_line_only_if_they_are_beyond_the_limit() {
        // The change is [6, 0, 8, 0], whose root mean square is 5.
        let (start, trained) = (tensors([1.0, 2.0, 3.0, 4.0]), [7.0, 2.0, 11.0, 4.0]);
        let limited = |limit, weights| {
            values(&DriftLimit::new(&start, limit).unwrap().apply(weights).unwrap())
        };
        assert_close(&limited(2.5, tensors(trained)), &[4.0, 2.0, 7.0, 4.0], 1e-6);
        assert_eq!(limited(5.1, tensors(trained)), trained);
        assert_eq!(limited(2.5, start.clone()), values(&start));
    }
}
