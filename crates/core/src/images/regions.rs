//! [`Regions`], a model's input for one image: a feature vector for each region, with its box and
//! label.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The feature vectors of an image's regions, and where those regions are.
#[derive(Debug, Clone, PartialEq)]
pub struct Regions {
    /// `[count, width]`, row-major and finite, with at least one row.
    #[doc(hidden)]
    pub features: Vec<f32>,
    #[doc(hidden)]
    pub width: usize,
    /// One for each region.
    #[doc(hidden)]
    pub places: Vec<Place>,
}

/// Where a region lies and what the detector took it for, as far as the feature file says.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// `x₁, y₁, x₂, y₂` as fractions of the upright photo.
    pub corners: Option<[f32; 4]>,
    /// A grid cell has no label.
    pub label: Option<String>,
    /// The detector's probability for the label.
    pub score: Option<f32>,
}

impl Regions {
    /// The number of regions.
    pub fn count(&self) -> usize {
        self.places.len()
    }

    /// The regions whose index passes `keeps`, or all of them if that would leave none.
    #[doc(hidden)]
    pub fn only(self, keeps: impl FnMut(&usize) -> bool) -> Self {
        let kept: Vec<_> = (0..self.count()).filter(keeps).collect();
        if kept.is_empty() || kept.len() == self.count() {
            return self;
        }
        let rows: Vec<_> =
            kept.iter().map(|&row| &self.features[row * self.width..][..self.width]).collect();
        Self {
            features: rows.concat(),
            width: self.width,
            places: kept.iter().map(|&row| self.places[row].clone()).collect(),
        }
    }

    /// The image without the regions `hidden`, which are counted from 0. One must remain.
    pub fn without(&self, hidden: &[usize]) -> Result<Self> {
        let count = self.count();
        if let Some(region) = hidden.iter().find(|&&region| region >= count) {
            let cause = format!("there is no region {region} to hide: the image has {count}");
            return Err(Error::new(cause, format!("Name regions from 0 to {}", count - 1)));
        }
        if (0..count).all(|region| hidden.contains(&region)) {
            return Err(Error::new("all regions of the image are hidden", "Keep at least one"));
        }
        Ok(self.clone().only(|region| !hidden.contains(region)))
    }

    /// The length of each feature vector.
    pub fn width(&self) -> usize {
        self.width
    }
}
