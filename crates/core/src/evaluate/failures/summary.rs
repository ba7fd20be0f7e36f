//! The overall figures of a failure analysis.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::ExaminedImage;
use crate::evaluate::invented::Evidence;

/// Where each bin of the histogram starts, on the papers' scale.
pub const CIDER_BINS: [&str; 11] =
    ["0", "25", "50", "75", "100", "125", "150", "175", "200", "225", "250+"];

#[derive(Serialize, Deserialize)]
pub struct FailureSummary {
    /// The mean over the images with references.
    pub cider: Option<f64>,
    /// How many of them are in each of [`CIDER_BINS`].
    pub cider_histogram: [usize; CIDER_BINS.len()],
    pub chair: Option<Chair>,
}

#[derive(Serialize, Deserialize)]
pub struct Chair {
    /// CHAIRs: the share of the captions that invent an object.
    pub sentences: f64,
    /// CHAIRi: the share of the mentions of objects that are invented.
    pub instances: f64,
    /// What the images' objects are known from.
    pub judged_by: String,
}

impl FailureSummary {
    pub fn of(rows: &[ExaminedImage]) -> Self {
        let ciders: Vec<_> = rows.iter().filter_map(|row| row.cider).collect();
        let mut cider_histogram = [0; CIDER_BINS.len()];
        for cider in &ciders {
            cider_histogram[((cider / 0.25) as usize).min(CIDER_BINS.len() - 1)] += 1;
        }
        let cider = (!ciders.is_empty()).then(|| ciders.iter().sum::<f64>() / ciders.len() as f64);

        let checks: Vec<_> = rows.iter().filter_map(|row| row.objects.as_ref()).collect();
        let mentions: usize = checks.iter().map(|check| check.mentions).sum();
        let invented = || checks.iter().map(|check| check.invented.len());
        let mut evidence: BTreeSet<_> = checks.iter().map(|check| check.evidence).collect();
        if evidence.contains(&Evidence::ReferencesAndDetections) {
            // The detector ran, and only found nothing in those images.
            evidence.remove(&Evidence::References);
        }
        let chair = (!checks.is_empty()).then(|| Chair {
            sentences: invented().filter(|&count| count > 0).count() as f64 / checks.len() as f64,
            instances: invented().sum::<usize>() as f64 / mentions.max(1) as f64,
            judged_by: Vec::from_iter(evidence.iter().map(|it| it.name())).join(", or "),
        });
        Self { cider, cider_histogram, chair }
    }
}

impl Chair {
    pub fn describe(&self) -> String {
        format!(
            "{:.1}% of the captions invent an object (CHAIRs; CHAIRi {:.1}%), judged by {}",
            100.0 * self.sentences,
            100.0 * self.instances,
            self.judged_by
        )
    }
}
