//! The long commands: extracting the regions of photos, and downloading the extractor or a data set.

use std::{ops::ControlFlow, path::Path, sync::Arc};

use boustro_core::{
    Error, Result, extract,
    extract::{Extractor, Progress, Watcher},
};
use serde::{Deserialize, Serialize};
use web_time::{Duration, Instant};

use super::{Command, DataId, Event, OpenData, Worker};

/// Extracts the photos that have no features: those in `first`, and then all from `next` on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Extract {
    pub data: DataId,
    pub first: Vec<usize>,
    pub next: usize,
    /// Whether the user has agreed to download the extractor.
    pub may_download: bool,
}

/// What is being downloaded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Transfer {
    Extractor,
    /// A public data set.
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
        let claims = || data.in_extraction.lock();
        let mut claimed = claims();
        let is_due = |&image: &usize| {
            image < data.dataset.len()
                && data.dataset.photo_to_extract(image).is_some()
                && !claimed.contains(&image)
                && !data.extracted().contains_key(&image)
        };
        let urgent = request.first.iter().copied().find(is_due);
        let Some(image) = urgent.or_else(|| (request.next..data.dataset.len()).find(is_due)) else {
            // Other clients of the server have done the rest, or are doing it.
            let is_over = claimed.is_empty();
            drop(claimed);
            self.emit(Event::Extracted(data.id, data.extracted().len()));
            if is_over {
                self.extractor = None;
                return None;
            }
            std::thread::sleep(Duration::from_millis(200));
            return Some(Extract { next: 0, ..request });
        };
        claimed.insert(image);
        drop(claimed);
        let path = data.dataset.photo_to_extract(image)?;
        let extraction = self.extract_photo(&data, image, path, request.may_download);
        let mut claimed = claims();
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
        data.extracted().insert(image, outcome);
        drop(claimed);
        let count = data.extracted().len();
        self.emit(Event::Extracted(data.id, count));
        if count == data.photos_to_extract {
            // It takes most of a gigabyte.
            self.extractor = None;
        }
        let next = if urgent.is_some() { request.next } else { image + 1 };
        Some(Extract { next, ..request })
    }

    fn extract_photo(
        &mut self,
        data: &OpenData,
        image: usize,
        path: &Path,
        may_download: bool,
    ) -> Result<Extraction> {
        if extract::cache::get(path).is_some() {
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
        extract::cache::put(path, &extractor.extract(&[photo])?[0])?;
        Ok(Extraction::Done)
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub(super) fn download(&self, name: &str) {
        let collections = boustro_core::net::collections::COLLECTIONS;
        let Some(collection) = collections.iter().find(|collection| collection.name == name) else {
            return;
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
