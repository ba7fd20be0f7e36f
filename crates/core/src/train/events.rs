//! What a run reports, to the terminal and to `events.jsonl`.

use serde::{Deserialize, Serialize};

use crate::{Error, evaluate::PointingScores};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The run starts or resumes after `step` steps, with the settings in `changes` newly made.
    Start {
        version: u32,
        step: u64,
        last_step: u64,
        changes: Vec<String>,
        /// A digest of the data. Older logs have none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        data: Option<String>,
    },
    Step {
        step: u64,
        loss: f32,
        loss_by_flow: Vec<f32>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reward: Option<f32>,
        rate: f32,
        images: usize,
        seconds: f32,
    },
    Validation {
        step: u64,
        cider: f64,
        bleu_4: f64,
        /// For each flow, the share of its sentences that stop after a dangling word.
        bad_endings: Vec<f64>,
        pointing: Option<PointingScores>,
        is_best: bool,
    },
    Saved {
        step: u64,
    },
    /// The run ended with an error. Its last checkpoint is intact.
    Failed {
        step: u64,
        error: Error,
    },
}

impl Event {
    pub const VERSION: u32 = 1;

    pub fn step(&self) -> u64 {
        let (Self::Start { step, .. }
        | Self::Step { step, .. }
        | Self::Validation { step, .. }
        | Self::Saved { step }
        | Self::Failed { step, .. }) = self;
        *step
    }
}
