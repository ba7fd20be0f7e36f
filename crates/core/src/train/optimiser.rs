//! Adam's settings, and the schedule of its learning rate.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Optimiser {
    /// The learning rate at the end of the warm-up.
    pub rate: f32,
    pub warmup_steps: u64,
    pub schedule: Schedule,
    /// For the stepwise schedule: the rate is multiplied by `decay` every `decay_epochs`.
    pub decay: f32,
    pub decay_epochs: u64,
    pub betas: [f32; 2],
    pub epsilon: f32,
    /// On matrices only.
    pub weight_decay: f32,
    /// Limits the gradient's norm, unless it is 0.
    pub clip_norm: f32,
    /// Limits each element of the gradient, unless it is 0.
    pub clamp: f32,
    /// The decay of a running average of the weights, which is then what is validated and kept.
    pub average: f32,
    /// Unless it is 0, the saved weights differ from the starting model's by at most this, as a root
    /// mean square. See [`super::drift`].
    pub max_drift: f32,
    /// Unless it is 0, `max_drift` is the limit for up to this many training images. Beyond that,
    /// the limit grows with the square root of their number.
    pub drift_images: u32,
    /// Whether to take Adam's moments from the starting checkpoint. Only a run's last checkpoint
    /// has them.
    pub inherit: bool,
}

impl Default for Optimiser {
    fn default() -> Self {
        Self {
            rate: 3.125e-4,
            warmup_steps: 20_000,
            schedule: Schedule::InverseRoot,
            decay: 0.8,
            decay_epochs: 3,
            betas: [0.9, 0.98],
            epsilon: 1e-9,
            weight_decay: 0.0,
            clip_norm: 0.0,
            clamp: 0.1,
            average: 0.0,
            max_drift: 0.0,
            drift_images: 0,
            inherit: false,
        }
    }
}

/// What the learning rate does after the warm-up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    Constant,
    Linear,
    InverseRoot,
    Stepwise,
}

impl Optimiser {
    /// The limit on the drift of a run with this many training images, or 0 for none.
    pub fn drift_limit(&self, images: usize) -> f32 {
        match self.drift_images {
            0 => self.max_drift,
            usual => self.max_drift * (images as f32 / usual as f32).sqrt().max(1.0),
        }
    }

    /// The learning rate of update `step`, counted from 1, in a schedule of `length` updates.
    pub fn rate_at(&self, step: u64, length: u64, epoch: u64) -> f32 {
        let (step, warmup) = (step as f64, self.warmup_steps.max(1) as f64);
        let share = match self.schedule {
            _ if step <= warmup => step / warmup,
            Schedule::Constant => 1.0,
            Schedule::Linear => (length as f64 + 1.0 - step) / (length as f64 + 1.0 - warmup),
            Schedule::InverseRoot => (warmup / step).sqrt(),
            Schedule::Stepwise => f64::from(self.decay).powf((epoch / self.decay_epochs) as f64),
        };
        self.rate * share as f32
    }
}
