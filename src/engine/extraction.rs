//! The long jobs: making regions for photos, and downloading what that or browsing needs.

use std::{ops::ControlFlow, sync::PoisonError};

use web_time::{Duration, Instant};

use super::{Answer, Extract, Kind, OpenData, Request, Worker};
use crate::{
    Result,
    extract::{self, Extractor, Progress, Watcher},
};

impl Worker {
    /// Deals with one photo.
    pub(super) fn extract(&mut self, request: Extract) -> Option<Request> {
        let data = self.loaded.data.clone()?;
        let extracted = || data.extracted.lock().unwrap_or_else(PoisonError::into_inner);
        let is_due = |&image: &usize| {
            data.dataset.photo_to_extract(image).is_some() && !extracted().contains_key(&image)
        };
        let urgent = request.first.iter().copied().find(is_due);
        let image = urgent.or_else(|| (request.next..data.dataset.len()).find(is_due))?;
        if cfg!(target_arch = "wasm32") {
            self.answer(Answer::ExtractorMissing);
            return None;
        }
        match self.extract_photo(&data, image, &request) {
            Ok(Some(outcome)) => drop(extracted().insert(image, outcome)),
            Ok(None) => return None,
            Err(error) => {
                self.answer(Answer::Failed(error));
                self.answer(Answer::ExtractorMissing);
                return None;
            }
        }
        let total = data.photos_to_extract;
        self.answer(Answer::Extracted { image, total });
        if extracted().len() == total {
            // It takes most of a gigabyte.
            self.extractor = None;
        }
        let next = if urgent.is_some() { request.next } else { image + 1 };
        Some(Request::Extract(Some(Extract { next, ..request })))
    }

    /// The outer error stops extraction, and so does `None`; the inner error concerns this photo.
    fn extract_photo(
        &mut self,
        data: &OpenData,
        image: usize,
        request: &Extract,
    ) -> Result<Option<Result<()>>> {
        let Some(path) =
            data.dataset.photo_to_extract(image).filter(|path| extract::cache::get(path).is_none())
        else {
            return Ok(Some(Ok(())));
        };
        let photo = match data.dataset.photo(image) {
            Ok(photo) => photo,
            Err(error) => return Ok(Some(Err(error))),
        };
        let folder = self.loaded.extractor.as_deref();
        if self.extractor.is_none() {
            if request.may_download || folder.is_some() || Extractor::is_downloaded(folder) {
                self.extractor = self
                    .watched(Request::Extract(None), |watcher| Extractor::load(folder, watcher))?;
            }
            if self.extractor.is_none() {
                self.answer(Answer::ExtractorMissing);
            }
        }
        let Some(extractor) = &self.extractor else { return Ok(None) };
        extract::cache::put(path, &extractor.extract(&[photo])?[0])?;
        Ok(Some(Ok(())))
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub(super) fn download(&self, name: &str) {
        let collections = crate::net::collections::COLLECTIONS;
        let Some(collection) = collections.iter().find(|collection| collection.name == name) else {
            return;
        };
        let fetch = |watcher: Watcher<'_>| {
            let folder = collection.default_folder()?;
            collection.fetch(&folder, watcher).map(|()| folder)
        };
        match self.watched(Request::Download(None), fetch) {
            Ok(Some(folder)) => self.answer(Answer::Downloaded(folder)),
            Ok(None) => {}
            Err(error) => self.answer(Answer::Failed(error)),
        }
    }

    #[cfg(target_arch = "wasm32")]
    pub(super) fn download(&self, name: &str) {
        let remedy = format!("On the desktop, run: boustro get {name}");
        self.answer(Answer::Failed(crate::Error::new("a web page cannot keep a data set", remedy)));
    }

    /// Runs a download, reporting its progress. `None` if the request `cancel` stopped it.
    fn watched<T>(
        &self,
        cancel: Request,
        work: impl FnOnce(Watcher<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let kind: Kind = cancel.kind();
        let (mut reported, mut is_cancelled) = (None::<Instant>, false);
        let result = work(&mut |progress: &Progress| {
            if reported.is_none_or(|time| time.elapsed() > Duration::from_millis(100)) {
                reported = Some(Instant::now());
                self.answer(Answer::Downloading(kind, Some(progress.clone())));
            }
            is_cancelled |= self.mailbox.should_stop(|request| *request == cancel);
            if is_cancelled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        self.answer(Answer::Downloading(kind, None));
        if is_cancelled { Ok(None) } else { result.map(Some) }
    }
}
