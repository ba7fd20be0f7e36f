//! The pointing score: when the L2R flow names a detected object, does it attend to it most?

use serde::{Deserialize, Serialize};

use crate::{
    Trace,
    text::{Direction, names},
};

#[derive(Default)]
pub struct Pointing {
    all: Tally,
    without_person: Tally,
}

#[derive(Default)]
struct Tally {
    words: usize,
    /// By layer.
    hits: Vec<usize>,
}

impl Tally {
    fn add(&mut self, hits: &[bool]) {
        self.words += 1;
        self.hits.resize(self.hits.len().max(hits.len()), 0);
        self.hits.iter_mut().zip(hits).for_each(|(count, &hit)| *count += usize::from(hit));
    }

    fn shares(&self) -> Vec<f64> {
        self.hits.iter().map(|&hits| hits as f64 / self.words as f64).collect()
    }
}

/// Shares of hits, by decoder layer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PointingScores {
    pub words: usize,
    pub by_layer: Vec<f64>,
    pub by_layer_without_person: Vec<f64>,
}

impl PointingScores {
    pub fn best_layer(&self) -> Option<usize> {
        (0..self.by_layer.len()).max_by(|&a, &b| self.by_layer[a].total_cmp(&self.by_layer[b]))
    }
}

impl Pointing {
    pub fn add(&mut self, trace: &Trace) {
        let Some(flow) = trace.flows.iter().position(|flow| flow.direction == Direction::L2r)
        else {
            return;
        };
        for node in trace.finalist_nodes(flow) {
            let word = &trace.candidate(node).word;
            let is_named = |region: usize| {
                trace.regions[region].label.as_deref().is_some_and(|label| names(word, label))
            };
            if !(0..trace.regions.len()).any(is_named) {
                continue;
            }
            let is_hit = |layer| {
                let weights = trace.weights(&trace.slot(node).attention.regions, layer, None);
                (0..weights.len())
                    .max_by(|&a, &b| weights[a].total_cmp(&weights[b]))
                    .is_some_and(is_named)
            };
            let hits: Vec<_> = (0..trace.layers).map(is_hit).collect();
            self.all.add(&hits);
            if !names(word, "person") {
                self.without_person.add(&hits);
            }
        }
    }

    /// `None` if no word named a detected object, as with features that have no labels.
    pub fn scores(&self) -> Option<PointingScores> {
        (self.all.words > 0).then(|| PointingScores {
            words: self.all.words,
            by_layer: self.all.shares(),
            by_layer_without_person: self.without_person.shares(),
        })
    }
}
