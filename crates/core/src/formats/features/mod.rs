//! Region features as other programs store them.

pub mod detections;
mod float_size;
pub mod lmdb;
pub mod numpy;
pub mod tsv;

use serde::{Deserialize, Serialize};

use super::{element_count, limits};
use crate::{Error, ImageId, Regions, Result, images::regions::Place};

pub const BOX_COLUMNS: usize = 6;
const BOTTOM_UP_WIDTH: usize = 2048;
const VINVL_WIDTH: usize = BOTTOM_UP_WIDTH + BOX_COLUMNS;

/// An image in a feature file, and what its reader needs to find it again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry<Location> {
    pub id: ImageId,
    /// The number of regions, where it is known without reading them.
    pub count: Option<usize>,
    pub location: Location,
}

/// The index of a feature file: its images, and where each one's features are.
#[derive(Serialize, Deserialize)]
pub struct Index<Location> {
    pub entries: Vec<Entry<Location>>,
    pub warnings: Vec<String>,
}

/// A row-major table of numbers.
#[derive(Default)]
pub struct Matrix {
    pub values: Vec<f32>,
    pub width: usize,
}

impl Matrix {
    /// The width of an array of this shape: a grid `[h, w, F]` has `h·w` rows, and `[F]` has one.
    pub fn width_of(shape: &[usize]) -> Result<usize> {
        let (&width, rows) = shape.split_last().unwrap_or((&0, &[]));
        if limits::REGIONS.check(element_count(rows))? == 0 || limits::WIDTH.check(width)? == 0 {
            return Err(Error::new("there are no regions", "Extract this image's features again"));
        }
        limits::IMAGE_BYTES.check(element_count(shape) * 4)?;
        Ok(width)
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.width
    }
}

/// One image's regions as a file has them. Any list but the features may be empty.
#[derive(Default)]
pub struct Stored {
    pub features: Matrix,
    /// The file has one axis, as for the mean of the regions.
    pub is_vector: bool,
    /// `x₁, y₁, x₂, y₂` for each region.
    pub boxes: Vec<f32>,
    pub boxes_in_pixels: bool,
    pub labels: Vec<Option<String>>,
    pub scores: Vec<Option<f32>>,
}

impl From<Matrix> for Stored {
    fn from(features: Matrix) -> Self {
        Self { features, boxes_in_pixels: true, ..Self::default() }
    }
}

impl Stored {
    pub fn has_unpaired_boxes(&self) -> bool {
        ![0, self.features.rows() * 4].contains(&self.boxes.len())
    }

    /// Whether each row ends, as VinVL's do, in `x₁, y₁, x₂, y₂, w, h` as fractions of the photo.
    pub fn has_box_columns(&self) -> bool {
        let ends_in_box = |row: &[f32]| {
            matches!(*row, [_, .., x1, y1, x2, y2, w, h]
                if [w, h].iter().all(|side| *side > 0.0 && *side < 1.1)
                    && (x2 - x1 - w).abs() < 0.01
                    && (y2 - y1 - h).abs() < 0.01)
        };
        let Matrix { values, width } = &self.features;
        *width == VINVL_WIDTH || values.chunks(*width).all(ends_in_box)
    }

    /// Moves VinVL's columns from the features to the boxes.
    pub fn split_box_columns(&mut self) {
        let rows = self.features.values.chunks(self.features.width);
        let width = self.features.width - BOX_COLUMNS;
        self.boxes = rows.clone().flat_map(|row| &row[width..width + 4]).copied().collect();
        self.boxes_in_pixels = false;
        self.features =
            Matrix { values: rows.map(|row| &row[..width]).collect::<Vec<_>>().concat(), width };
    }

    pub fn keep_first(&mut self, rows: usize) {
        self.features.values.truncate(rows * self.features.width);
        self.boxes.truncate(rows * 4);
        self.labels.truncate(rows);
        self.scores.truncate(rows);
    }

    /// Converts the boxes from pixels to fractions of the photo. If `size` is unknown, it divides
    /// by the boxes' extent and returns false. Boxes whose values are all at most 1 are fractions
    /// already.
    pub fn scale_boxes(&mut self, size: Option<[f32; 2]>) -> bool {
        let extent = |axis| self.boxes.iter().skip(axis).step_by(2).copied().fold(0.0, f32::max);
        let extent = [0, 1].map(extent);
        if !std::mem::take(&mut self.boxes_in_pixels) || extent.iter().all(|&length| length <= 1.01)
        {
            return true;
        }
        for (value, length) in self.boxes.iter_mut().zip(size.unwrap_or(extent).iter().cycle()) {
            *value /= length;
        }
        size.is_some()
    }

    /// Boxes or labels that are more or fewer than the regions are left out, never paired by index.
    pub fn into_regions(self) -> Result<Regions> {
        let rows = self.features.rows();
        if !self.features.values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            let cause = "the features hold NaN or infinity";
            return Err(Error::new(cause, "Extract this image's features again"));
        }
        let mut places = vec![Place::default(); rows];
        if self.boxes.len() == rows * 4 {
            for (place, corners) in places.iter_mut().zip(self.boxes.as_chunks::<4>().0) {
                let known = corners.iter().all(|value| value.is_finite());
                place.corners = known.then(|| corners.map(|value| value.clamp(0.0, 1.0)));
            }
        }
        if self.labels.len() == rows {
            places.iter_mut().zip(self.labels).for_each(|(place, label)| place.label = label);
        }
        if self.scores.len() == rows {
            let scores =
                self.scores.into_iter().map(|score| score.filter(|score| score.is_finite()));
            places.iter_mut().zip(scores).for_each(|(place, score)| place.score = score);
        }
        Ok(Regions { features: self.features.values, width: self.features.width, places })
    }
}
