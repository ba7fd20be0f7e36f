//! Tells whether a photo is unlike those that a model was trained on. The probabilities of its
//! words do not: a model is as sure of a cat on the moon as of one on a sofa.
//!
//! A photo is the mean of its regions' features, minus the training photos' mean, at length 1.
//! Spherical k-means sums up the training photos as a few centres. A photo's *similarity* is its
//! highest cosine with a centre, and it is unfamiliar if that is below a threshold that 5% of
//! held-out photos miss.

use base64::{Engine, prelude::BASE64_STANDARD};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Regions;

const CLUSTERS: usize = 32;
const MOST_CLUSTERS: usize = 256;
const ITERATIONS: usize = 8;
const FLAGGED_SHARE: f32 = 0.05;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PhotoClusters {
    /// `[width]`, as little-endian f32 in base64.
    mean: String,
    /// `[clusters, width]`, as i8 in base64. Only the direction of a row counts.
    centres: String,
    threshold: f32,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Familiarity {
    pub similarity: f32,
    pub is_unfamiliar: bool,
}

/// The mean of an image's regions, `[width]`.
pub fn mean_feature(regions: &Regions) -> Vec<f32> {
    mean(regions.features.chunks_exact(regions.width), regions.width)
}

fn mean<'a>(rows: impl Iterator<Item = &'a [f32]>, width: usize) -> Vec<f32> {
    let (mut sum, mut count) = (vec![0.0; width], 0.0_f32);
    for row in rows {
        sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
        count += 1.0;
    }
    sum.into_iter().map(|sum| sum / count.max(1.0)).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn normalised(vector: Vec<f32>) -> Vec<f32> {
    let length = dot(&vector, &vector).sqrt().max(f32::MIN_POSITIVE);
    vector.into_iter().map(|value| value / length).collect()
}

fn direction(photo: &[f32], mean: &[f32]) -> Vec<f32> {
    normalised(photo.iter().zip(mean).map(|(value, mean)| value - mean).collect())
}

/// The index of the centre with the highest cosine, and that cosine.
fn nearest(centres: &[Vec<f32>], point: &[f32]) -> (usize, f32) {
    let cosines = centres.iter().map(|centre| dot(centre, point)).enumerate();
    cosines.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, 0.0))
}

/// Up to `count` centres, in 8 bits. It starts from evenly spaced points, so it needs no seed.
fn k_means(points: &[Vec<f32>], count: usize) -> Vec<u8> {
    let spaced = points.iter().step_by((points.len() / count).max(1));
    let mut centres: Vec<_> = spaced.take(count).cloned().collect();
    for _ in 0..ITERATIONS {
        let assigned: Vec<_> = points.par_iter().map(|point| nearest(&centres, point).0).collect();
        for (index, centre) in
            centres.iter_mut().enumerate().filter(|(it, _)| assigned.contains(it))
        {
            let members = points.iter().zip(&assigned).filter(|(_, own)| **own == index);
            *centre = normalised(mean(members.map(|(point, _)| &point[..]), centre.len()));
        }
    }
    let quantise = |centre: &Vec<f32>| {
        let peak = centre.iter().fold(f32::MIN_POSITIVE, |peak, value| value.abs().max(peak));
        Vec::from_iter(centre.iter().map(|value| (127.0 * value / peak).round() as i8 as u8))
    };
    centres.iter().flat_map(quantise).collect()
}

impl PhotoClusters {
    /// Each photo is a [`mean_feature`]. Neither list may be empty.
    pub fn fit(training: &[Vec<f32>], held_out: &[Vec<f32>]) -> Self {
        let mean = mean(training.iter().map(Vec::as_slice), training[0].len());
        let points: Vec<_> = training.iter().map(|photo| direction(photo, &mean)).collect();
        let mut clusters = Self {
            mean: BASE64_STANDARD
                .encode(Vec::from_iter(mean.iter().flat_map(|it| it.to_le_bytes()))),
            centres: BASE64_STANDARD.encode(k_means(&points, CLUSTERS)),
            threshold: 0.0,
        };
        let DecodedClusters { mean, centres, .. } = clusters.decode().unwrap_or_default();
        let similarity = |photo: &Vec<f32>| nearest(&centres, &direction(photo, &mean)).1;
        let mut similarities: Vec<_> = held_out.iter().map(similarity).collect();
        similarities.sort_by(f32::total_cmp);
        clusters.threshold = similarities[(FLAGGED_SHARE * held_out.len() as f32) as usize];
        clusters
    }

    /// For fine-tuning: adds centres for the unfamiliar photos, if they are over twice their usual share.
    pub fn extend(&mut self, training: &[Vec<f32>]) {
        let Some(DecodedClusters { mean, centres, .. }) = self.decode() else { return };
        let mut points: Vec<_> = training.iter().map(|photo| direction(photo, &mean)).collect();
        points.retain(|point| nearest(&centres, point).1 < self.threshold);
        let count = CLUSTERS.min(MOST_CLUSTERS.saturating_sub(centres.len()));
        if count > 0 && points.len() as f32 > 2.0 * FLAGGED_SHARE * training.len() as f32 {
            let known = BASE64_STANDARD.decode(&self.centres).unwrap_or_default();
            self.centres = BASE64_STANDARD.encode([known, k_means(&points, count)].concat());
        }
    }

    /// Decodes the base64 fields. `None` if the stored text is damaged.
    pub fn decode(&self) -> Option<DecodedClusters> {
        let [mean, centres] = [&self.mean, &self.centres].map(|it| BASE64_STANDARD.decode(it).ok());
        let mean: Vec<_> =
            mean?.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        let centre =
            |row: &[u8]| normalised(row.iter().map(|&byte| f32::from(byte as i8)).collect());
        let centres =
            centres.filter(|_| !mean.is_empty())?.chunks_exact(mean.len()).map(centre).collect();
        Some(DecodedClusters { mean, centres, threshold: self.threshold })
    }
}

#[derive(Default)]
pub struct DecodedClusters {
    mean: Vec<f32>,
    /// Each of length 1.
    centres: Vec<Vec<f32>>,
    threshold: f32,
}

impl DecodedClusters {
    pub fn familiarity(&self, regions: &Regions) -> Familiarity {
        let (_, similarity) =
            nearest(&self.centres, &direction(&mean_feature(regions), &self.mean));
        Familiarity { similarity, is_unfamiliar: similarity < self.threshold }
    }
}

#[cfg(test)]
mod tests {
    use boustro_ops::{random::generator, testing};
    use rand::Rng;

    use super::*;
    use crate::{DataPaths, Dataset, Model, Split, evaluate::images_in};

    #[test]
    fn photos_far_from_the_training_photos_are_flagged_until_they_are_trained_on() {
        let mut random = generator(0, "", 0);
        // Noise around one of 64 axes.
        let mut photos = |axes: std::ops::Range<usize>, count| {
            let photo = |index: usize| {
                let mut photo = Vec::from_iter((0..64).map(|_| random.random::<f32>() - 0.5));
                photo[axes.start + index % axes.len()] += 5.0;
                photo
            };
            Vec::from_iter((0..count).map(photo))
        };
        let flagged = |clusters: &PhotoClusters, photos: &[Vec<f32>]| {
            let regions = |photo: &Vec<f32>| Regions {
                features: photo.clone(),
                width: 64,
                places: vec![Default::default()],
            };
            photos
                .iter()
                .filter(|it| clusters.decode().unwrap().familiarity(&regions(it)).is_unfamiliar)
                .count()
        };
        let held_out = photos(0..7, 200);
        let mut clusters = PhotoClusters::fit(&photos(0..7, 1000), &held_out);
        assert_eq!(
            [flagged(&clusters, &held_out), flagged(&clusters, &photos(20..22, 50))],
            [10, 50]
        );
        clusters.extend(&photos(20..22, 200));
        assert!(flagged(&clusters, &photos(20..22, 50)) < 10);
    }

    #[test]
    fn the_bundled_models_flag_a_twentieth_of_val() {
        let Some(coco) = testing::shared("coco") else { return };
        let dataset = Dataset::open(&DataPaths::at(coco)).unwrap();
        let model = Model::open("cbtrans-sc").unwrap();
        let clusters = model.card().photo_clusters.as_ref().unwrap().decode().unwrap();
        let is_flagged =
            |image: &usize| clusters.familiarity(&dataset.regions(*image).unwrap()).is_unfamiliar;
        let val = images_in(dataset.catalog(), Some(Split::Val));
        assert_eq!(val.into_iter().filter(is_flagged).count(), 20);
    }
}
