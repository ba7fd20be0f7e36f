//! Every caption of a split with its symptoms of failure. A model's are cached on disk.
//!
//! A cache file belongs to one version of the program, one model and one set of options, and is
//! named by their hash. Within it, an image goes by the hash of its features.

use std::path::PathBuf;

use boustro_core::{
    InFile, Regions, Result,
    evaluate::{
        failures::{ExaminedImage, FailureSummary, Written, captions_in},
        symptoms::{Symptoms, examine},
    },
    files::{disk, roots::unconfined, write_atomically},
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Scope, Statistic};
use crate::{CaptionSource, ModelId, OpenData, System, Worker, export::write_json};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Failures {
    pub scope: Scope,
    pub system: System,
}

#[derive(Serialize, Deserialize)]
pub struct FailureReport {
    /// In catalog order.
    pub images: Vec<ExaminedImage>,
    pub summary: FailureSummary,
    /// About the results and the annotations that could not be used.
    pub notes: Vec<String>,
}

#[derive(Default)]
pub struct FailuresSoFar {
    images: Vec<ExaminedImage>,
    notes: Vec<String>,
    /// A results file's captions, by image.
    results: FxHashMap<usize, String>,
    cache: FxHashMap<String, Symptoms>,
    cache_file: Option<PathBuf>,
    has_unsaved_entries: bool,
}

impl FailuresSoFar {
    fn push(&mut self, data: &OpenData, image: usize, regions: Option<&Regions>, written: Written) {
        let objects = data.objects().check(data.catalog(), image, regions, written.caption());
        let cider = data.cider(image, written.caption());
        self.images.push(ExaminedImage::new(image, written, cider, objects));
    }
}

fn hash(bytes: impl AsRef<[u8]>) -> String {
    format!("{:.32x}", Sha256::digest(bytes))
}

fn cache_key(regions: &Regions) -> String {
    hash(bytemuck::cast_slice::<_, u8>(&regions.features))
}

impl Statistic for Failures {
    type Value = FailureReport;
    type Accumulator = FailuresSoFar;

    fn scope(&self) -> Scope {
        self.scope
    }

    fn models(&self) -> Vec<ModelId> {
        self.system.source.model().into_iter().collect()
    }

    /// The detections are needed for a results file too.
    fn reads_regions(&self) -> bool {
        true
    }

    fn start(&self, worker: &Worker, data: &OpenData) -> Result<(FailuresSoFar, Vec<usize>)> {
        let mut sum =
            FailuresSoFar { notes: data.objects().warnings.clone(), ..Default::default() };
        let model = match self.system.source {
            CaptionSource::Model(model) => model,
            CaptionSource::Results(index) => {
                let file = worker.session.results(index)?;
                let (captions, notes) =
                    captions_in(data.catalog(), &file.results, self.scope.split)
                        .in_file(&file.path)?;
                let images = captions.iter().map(|(image, _)| *image).collect();
                sum.notes.extend(notes);
                sum.results.extend(captions);
                return Ok((sum, images));
            }
        };
        if let Some(folder) = &worker.session.host.cache
            && let Some(model) = worker.session.open_model(model.source)
        {
            let key = json!([env!("CARGO_PKG_VERSION"), model.fingerprint, self.system.options]);
            let file = folder.join("captions-2").join(hash(key.to_string()) + ".json");
            // A file that cannot be read is a cache miss.
            let json = unconfined(|| disk::read(&file)).unwrap_or_default();
            sum.cache = serde_json::from_slice(&json).unwrap_or_default();
            sum.cache_file = Some(file);
        }
        Ok((sum, self.scope.images(data)))
    }

    fn add(
        &self,
        sum: &mut FailuresSoFar,
        worker: &mut Worker,
        data: &OpenData,
        images: &[usize],
    ) -> Result<usize> {
        let CaptionSource::Model(model) = self.system.source else {
            for &image in images {
                let written = Written::Text(sum.results[&image].clone());
                sum.push(data, image, data.detections(image).as_ref(), written);
            }
            return Ok(images.len());
        };
        if let Some(stored) = worker.session.stored(model) {
            for &image in images {
                let written = Written::Text(stored.text(data, image, &self.system.options)?);
                sum.push(data, image, data.detections(image).as_ref(), written);
            }
            return Ok(images.len());
        }
        let (images, regions) = worker.readable(data, model, images)?;
        let keys: Vec<_> = regions.iter().map(cache_key).collect();
        let uncached = keys.iter().zip(&regions).filter(|(key, _)| !sum.cache.contains_key(*key));
        let (new_keys, new_regions): (Vec<_>, Vec<_>) =
            uncached.map(|(key, regions)| (key.clone(), regions.clone())).unzip();
        if !new_regions.is_empty() {
            let captioner = worker.session.captioner(model)?;
            let symptoms = examine(&captioner, &new_regions, &self.system.options)?;
            sum.cache.extend(new_keys.into_iter().zip(symptoms));
            sum.has_unsaved_entries = true;
        }
        let is_tower = worker.session.extractor_of(model).is_tower();
        for ((&image, key), regions) in images.iter().zip(&keys).zip(regions) {
            let detections = if is_tower { data.detections(image) } else { Some(regions) };
            sum.push(data, image, detections.as_ref(), Written::Search(sum.cache[key].clone()));
        }
        Ok(images.len())
    }

    fn value(&self, sum: &mut FailuresSoFar, _: bool) -> Self::Value {
        if let Some(file) = &sum.cache_file
            && std::mem::take(&mut sum.has_unsaved_entries)
        {
            // If the cache cannot be written, the work is only done again.
            _ = unconfined(|| write_atomically(file, |file| write_json(file, &sum.cache)));
        }
        let summary = FailureSummary::of(&sum.images);
        FailureReport { images: sum.images.clone(), summary, notes: sum.notes.clone() }
    }
}
