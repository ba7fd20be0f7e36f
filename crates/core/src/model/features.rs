//! Standardises region features and stacks a batch of them into the encoder's input matrix.

use std::ops::Range;

use super::parameters::{Init, Parameters};
use crate::{Regions, Result};

/// The names of two constant tensors, each `[feature width]`. A feature `r` becomes
/// `(r − mean) ⊙ scale`.
pub const FEATURE_MEAN: &str = "encoder.feature_mean";
pub const FEATURE_SCALE: &str = "encoder.feature_scale";

pub(super) struct Standardiser {
    mean: Vec<f32>,
    scale: Vec<f32>,
}

impl Standardiser {
    pub fn new(width: usize, source: &Parameters<'_>) -> Result<Self> {
        let constant = |name, value| source.root().values(&[width], name, Init::Const(value));
        Ok(Self { mean: constant(FEATURE_MEAN, 0.0)?, scale: constant(FEATURE_SCALE, 1.0)? })
    }

    pub fn width(&self) -> usize {
        self.mean.len()
    }

    /// Returns `[all regions, feature width]`, row by row, and the rows of each image.
    pub fn stack(&self, images: &[Regions]) -> (Vec<f32>, Vec<Range<usize>>) {
        let width = self.mean.len();
        let mut features =
            Vec::with_capacity(images.iter().map(|image| image.features.len()).sum());
        let mut rows = Vec::new();
        for image in images {
            let first = features.len() / width;
            rows.push(first..first + image.count());
            for region in image.features.chunks_exact(width) {
                let columns = region.iter().zip(&self.mean).zip(&self.scale);
                features.extend(columns.map(|((value, mean), scale)| (value - mean) * scale));
            }
        }
        (features, rows)
    }
}
