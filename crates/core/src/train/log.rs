//! A run's log as curves, with its progress and speed.

use crate::{Error, train::Event};

/// Steps that the speed is judged by.
const RECENT: usize = 30;
/// A curve has at most this many points, each the mean of a stretch of steps.
const POINTS: usize = 80;

pub struct Step {
    pub number: u64,
    pub loss: f32,
    pub loss_by_flow: Vec<f32>,
    pub reward: Option<f32>,
    pub rate: f32,
    pub images: usize,
    pub seconds: f32,
}

#[derive(Default)]
pub struct Log {
    pub steps: Vec<Step>,
    /// `[step, CIDEr on the papers' scale]`
    pub validations: Vec<[f64; 2]>,
    pub last_step: Option<u64>,
    pub saved: Option<u64>,
    /// The step of the best checkpoint on val.
    pub best: Option<u64>,
    /// Its CIDEr, on pycocoevalcap's scale.
    pub best_cider: Option<f64>,
    /// A digest of the data.
    pub data: Option<String>,
    pub failure: Option<Error>,
    pub damaged_lines: usize,
}

impl Log {
    pub fn add(&mut self, event: Event) {
        match event {
            Event::Start { last_step, data, .. } => {
                self.data = data;
                self.last_step = Some(last_step);
                self.failure = None;
            }
            Event::Step { step, loss, loss_by_flow, reward, rate, images, seconds } => {
                self.steps.push(Step {
                    number: step,
                    loss,
                    loss_by_flow,
                    reward,
                    rate,
                    images,
                    seconds,
                });
            }
            Event::Validation { step, cider, is_best, .. } => {
                self.validations.push([step as f64, 100.0 * cider]);
                if is_best {
                    (self.best, self.best_cider) = (Some(step), Some(cider));
                }
            }
            Event::Saved { step } => self.saved = Some(step).filter(|&step| step > 0),
            Event::Failed { error, .. } => self.failure = Some(error),
        }
    }

    pub fn step(&self) -> u64 {
        self.steps.last().map_or(0, |step| step.number)
    }

    pub fn is_complete(&self) -> bool {
        self.last_step.is_some_and(|last| self.saved >= Some(last))
    }

    pub fn share_done(&self) -> f32 {
        self.last_step.map_or(0.0, |last| self.step() as f32 / last.max(1) as f32).min(1.0)
    }

    /// Images a second, and the seconds that the remaining steps take at that speed.
    pub fn pace(&self) -> Option<(f32, f32)> {
        let recent = self.steps.rchunks(RECENT).next()?;
        let (images, seconds) = recent.iter().fold((0, 0.0), |(images, seconds), step| {
            (images + step.images, seconds + step.seconds)
        });
        let left = self.last_step?.saturating_sub(self.step());
        Some((images as f32 / seconds, left as f32 * seconds / recent.len() as f32))
    }

    pub fn curve(&self, value: impl Fn(&Step) -> Option<f32>) -> Vec<[f64; 2]> {
        // A power of two, so that the drawn part seldom moves as the curve grows.
        let stretch = self.steps.len().div_ceil(POINTS).next_power_of_two();
        let mean = |steps: &[Step]| {
            let sum: f64 =
                steps.iter().map(|step| value(step).map(f64::from)).sum::<Option<_>>()?;
            Some([steps.last()?.number as f64, sum / steps.len() as f64])
                .filter(|_| sum.is_finite())
        };
        self.steps.chunks_exact(stretch).filter_map(mean).collect()
    }
}
