//! The long commands: extracting the regions of photos, and downloading the extractor, a data set
//! or a model.

use std::{ops::ControlFlow, sync::Arc};

use boustro_core::{
    Error, Result,
    extract::{Extractor, ExtractorKind, NAME, Progress, Watcher, cache},
};
use serde::{Deserialize, Serialize};
use web_time::{Duration, Instant};

use super::{Command, DataId, Event, OpenData, Worker};

/// Extracts the photos in `first`. Then runs `detr-siglip-1` on every photo from index `next` onwards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Extract {
    pub data: DataId,
    pub first: Vec<WantedRegions>,
    /// `None` if no model needs that extractor.
    pub next: Option<usize>,
    /// Whether the user has agreed to download it.
    pub may_download: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WantedRegions {
    pub image: usize,
    /// The name of an open pretrained model's extractor. `None` stands for `detr-siglip-1`.
    pub tower: Option<String>,
}

/// How many photos have been extracted, or found unreadable.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Extracted {
    /// A photo counts once for each extractor.
    pub all: usize,
    /// By `detr-siglip-1`.
    pub usual: usize,
}

/// What is being downloaded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Transfer {
    Extractor,
    /// A public data set, or a pretrained model.
    Collection,
}

enum Extraction {
    Done,
    /// This photo cannot be read. The others may be.
    BadPhoto(Error),
    /// The extractor is not downloaded, or its download was cancelled.
    NoExtractor,
}

impl Worker {
    /// Extracts one photo, and returns the rest of the request.
    pub(super) fn extract(&mut self, request: Extract) -> Option<Extract> {
        let data = self.session.data(request.data).ok()?;
        let mut claimed = data.in_extraction.lock();
        let usual = &ExtractorKind::DetrSiglip;
        let is_due = |&image: &usize| !claimed.contains(&image) && data.is_due(usual, image);
        let urgent = request.first.iter().find_map(|&WantedRegions { image, ref tower }| {
            let Some(name) = tower else { return is_due(&image).then(|| (usual.clone(), image)) };
            let kind = ExtractorKind::of(&self.session.owner_of_tower(name)?.info.card);
            data.is_due(&kind, image).then_some((kind, image))
        });
        let later = || (request.next?..data.dataset.len()).find(is_due);
        let Some(image) = urgent.as_ref().map(|(_, image)| *image).or_else(later) else {
            // Other clients of the server have done the rest, or are doing it.
            let is_over = claimed.is_empty();
            drop(claimed);
            self.emit(Event::Extracted(data.id, data.extracted()));
            if is_over {
                // The extractor takes most of a gigabyte.
                self.extractor = None;
                return None;
            }
            std::thread::sleep(Duration::from_millis(200));
            return Some(Extract { next: request.next.and(Some(0)), ..request });
        };
        if let Some((tower, _)) = urgent.as_ref().filter(|(kind, _)| kind.is_tower()) {
            drop(claimed);
            self.run_tower(&data, tower, image);
            return Some(request);
        }
        claimed.insert(image);
        drop(claimed);
        let extraction = self.extract_photo(&data, image, request.may_download);
        let mut claimed = data.in_extraction.lock();
        claimed.remove(&image);
        let outcome = match extraction {
            Ok(Extraction::Done) => Ok(()),
            Ok(Extraction::BadPhoto(error)) => Err(error),
            Ok(Extraction::NoExtractor) => {
                self.emit(Event::ExtractorMissing);
                return None;
            }
            Err(error) => {
                self.emit(Event::Failed(error));
                self.emit(Event::ExtractorMissing);
                return None;
            }
        };
        data.set_outcome(usual, image, outcome);
        drop(claimed);
        self.emit(Event::Extracted(data.id, data.extracted()));
        let next = if urgent.is_some() { request.next } else { Some(image + 1) };
        Some(Extract { next, ..request })
    }

    fn extract_photo(
        &mut self,
        data: &OpenData,
        image: usize,
        may_download: bool,
    ) -> Result<Extraction> {
        if cache::get(NAME, &data.dataset, image).is_some() {
            return Ok(Extraction::Done);
        }
        let photo = match data.dataset.photo(image) {
            Ok(photo) => photo,
            Err(error) => return Ok(Extraction::BadPhoto(error)),
        };
        let folder = self.session.host.extractor.as_deref();
        if self.extractor.is_none()
            && (may_download || folder.is_some() || Extractor::is_downloaded(folder))
        {
            let load = || {
                let load = |watcher: Watcher<'_>| {
                    Extractor::load(folder, &self.session.devices, watcher).map(Arc::new)
                };
                self.transfer(Transfer::Extractor, load)
            };
            self.extractor = match &self.session.host.server {
                Some(server) => server.extractor(load),
                None => load(),
            }?;
        }
        let Some(extractor) = &self.extractor else { return Ok(Extraction::NoExtractor) };
        cache::put(NAME, &data.dataset, image, &extractor.extract(&[photo])?[0])?;
        Ok(Extraction::Done)
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub(super) fn download(&self, name: &str) {
        let collections = boustro_core::net::collections::COLLECTIONS;
        let Some(collection) = collections.iter().find(|collection| collection.name == name) else {
            return self.download_model(name);
        };
        let fetch = |watcher: Watcher<'_>| {
            let folder = collection.default_folder()?;
            collection.fetch(&folder, watcher).map(|()| folder)
        };
        match self.transfer(Transfer::Collection, fetch) {
            Ok(Some(folder)) => self.emit(Event::Downloaded(folder)),
            Ok(None) => {}
            Err(error) => self.emit(Event::Failed(error)),
        }
    }

    #[cfg(not(target_arch = "wasm32"))]
    fn download_model(&self, name: &str) {
        use boustro_core::pretrained::Files;
        let outcome = self.transfer(Transfer::Collection, |it| Files::obtain(name.as_ref(), it));
        let is_complete = matches!(outcome, Ok(Some(_)));
        if let Err(error) = outcome {
            self.emit(Event::Failed(error));
        }
        self.emit(Event::ModelDownloadEnded { name: name.to_owned(), is_complete });
    }

    #[cfg(target_arch = "wasm32")]
    pub(super) fn download(&self, name: &str) {
        let remedy = format!("On the desktop, run: boustro get {name}");
        self.emit(Event::Failed(Error::new("a web page cannot keep a data set", remedy)));
    }

    /// Runs a download and reports its progress. `None` if it was cancelled.
    fn transfer<T>(
        &self,
        transfer: Transfer,
        work: impl FnOnce(Watcher<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut last_report = None::<Instant>;
        let mut is_cancelled = false;
        let result = work(&mut |progress: &Progress| {
            if last_report.is_none_or(|time| time.elapsed() > Duration::from_millis(100)) {
                last_report = Some(Instant::now());
                self.emit(Event::Transferring(transfer, Some(progress.clone())));
            }
            is_cancelled |= self.mailbox.should_stop(&Command::Cancel(transfer));
            if is_cancelled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        self.emit(Event::Transferring(transfer, None));
        if is_cancelled { Ok(None) } else { result.map(Some) }
    }
}
