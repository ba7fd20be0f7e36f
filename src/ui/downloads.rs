//! Extraction and downloads as the person sees them: the question first, then the progress.

use std::collections::{BTreeMap, HashSet};

use egui::{ProgressBar, RichText, Ui};

use super::{
    notices::banner,
    theme::{Palette, strong},
    widgets::{error_text, grouped, soft},
    workspace::Workspace,
};
use crate::{
    Error,
    engine::{Kind, Request},
    extract::{DOWNLOAD_BYTES, Progress},
};

#[derive(Default)]
pub struct Downloads {
    consent: Consent,
    progress: BTreeMap<Kind, Progress>,
    extracted: HashSet<usize>,
    to_extract: usize,
    /// A public data set that has been picked but not yet confirmed: its name and its notice.
    offer: Option<(&'static str, String)>,
    /// What a web page is loading, and what it could not.
    pub fetching: (Option<Progress>, Option<Error>),
}

/// Whether the extractor may be downloaded.
#[derive(Default, Clone, Copy, PartialEq)]
enum Consent {
    #[default]
    NotNeeded,
    Asking,
    Given,
    Declined,
}

impl Downloads {
    /// `None` if photos are not to be extracted now; else whether that may download the extractor.
    pub fn extraction(&self) -> Option<bool> {
        match self.consent {
            Consent::NotNeeded => Some(false),
            Consent::Given => Some(true),
            Consent::Asking | Consent::Declined => None,
        }
    }

    pub fn note_missing_extractor(&mut self) {
        if self.consent != Consent::Declined {
            self.consent = Consent::Asking;
        }
    }

    pub fn note_extracted(&mut self, image: usize, total: usize) {
        self.extracted.insert(image);
        self.to_extract = total;
    }

    pub fn is_extracted(&self, image: usize) -> bool {
        self.extracted.contains(&image)
    }

    /// How many photos have been extracted, once all have.
    pub fn finished_extractions(&self) -> usize {
        if self.extracted.len() == self.to_extract { self.to_extract } else { 0 }
    }

    pub fn forget_photos(&mut self) {
        (self.extracted, self.to_extract) = Default::default();
        if self.consent != Consent::Given {
            self.consent = Consent::NotNeeded;
        }
    }

    pub fn set_progress(&mut self, kind: Kind, progress: Option<Progress>) {
        match progress {
            Some(progress) => self.progress.insert(kind, progress),
            None => self.progress.remove(&kind),
        };
    }

    /// Why a photo has no caption yet.
    pub fn waiting_for(&self) -> &'static str {
        if self.extraction().is_some() {
            "Finding the photo's regions…"
        } else {
            "Needs the photo extractor"
        }
    }

    /// A button that brings the question back, once it has been declined.
    pub fn ask_again_button(&mut self, ui: &mut Ui) {
        if self.consent == Consent::Declined && ui.button("Get the photo extractor…").clicked() {
            self.consent = Consent::Asking;
        }
    }

    pub fn fetch_status(&self, ui: &mut Ui) {
        let Some(Progress { task, done, total }) = &self.fetching.0 else { return };
        if let Some(total) = total {
            let bar = ProgressBar::new(*done as f32 / *total as f32)
                .desired_width(90.0)
                .desired_height(6.0);
            ui.add(bar.fill(Palette::of(ui).accent));
        }
        let amounts = total.map_or("…".to_owned(), |total| {
            format!(": {:.1} of {:.1} MB", *done as f32 / 1e6, total as f32 / 1e6)
        });
        ui.add(egui::Label::new(soft(ui, format!("{task}{amounts}"))).truncate());
    }

    /// How far loading and extraction have come, for the top bar.
    pub fn status(&mut self, ui: &mut Ui) {
        self.fetch_status(ui);
        self.ask_again_button(ui);
        if self.extraction().is_some() && self.extracted.len() < self.to_extract {
            let text = format!(
                "Extracting: {} of {}",
                grouped(self.extracted.len()),
                grouped(self.to_extract)
            );
            ui.label(soft(ui, text))
                .on_hover_text("Photos whose regions are ready. Those on screen go first.");
        }
    }

    /// A button for each public data set.
    pub fn collection_buttons(&mut self, ui: &mut Ui) {
        #[cfg(not(target_arch = "wasm32"))]
        for collection in crate::net::collections::COLLECTIONS {
            if ui.button(format!("Get {}…", collection.name)).clicked() {
                self.offer = Some((collection.name, collection.notice()));
            }
        }
        #[cfg(target_arch = "wasm32")]
        ui.label(soft(ui, "COCO can be downloaded on the desktop, with `boustro get`."));
    }
}

pub fn show(ui: &mut Ui, workspace: &mut Workspace) {
    let accent = Palette::of(ui).accent;
    let ask = |ui: &mut Ui, question: String, details: &str| {
        banner(ui, accent, &["Not now", "Download"], |ui| {
            ui.label(RichText::new(question).font(strong(13.5)));
            ui.label(soft(ui, details));
        })
        .map(|button| button == 1)
    };
    if let Some(failure) = &workspace.downloads.fetching.1 {
        let has_key = !ui.ctx().egui_wants_keyboard_input()
            && ui.input(|input| input.key_pressed(egui::Key::Enter));
        if banner(ui, Palette::of(ui).danger, &["Try again"], |ui| error_text(ui, failure))
            .is_some()
            || has_key
        {
            workspace.send(Request::Retry);
        }
    }
    if workspace.downloads.consent == Consent::Asking && cfg!(target_arch = "wasm32") {
        let advice = |ui: &mut Ui| {
            ui.label("These photos have no regions, and extracting them is for the desktop. Run this there, then drop its packs here:");
            ui.code("boustro extract PHOTOS --out regions");
        };
        if banner(ui, accent, &["Dismiss"], advice).is_some() {
            workspace.downloads.consent = Consent::Declined;
        }
    } else if workspace.downloads.consent == Consent::Asking {
        let question = format!("Download the photo extractor ({} MB)?", DOWNLOAD_BYTES / 1_000_000);
        let details = "To caption these photos, Boustro needs facebook/detr-resnet-50 and \
            google/siglip-base-patch16-224 from Hugging Face, once. The photos stay on this computer.";
        if let Some(agrees) = ask(ui, question, details) {
            workspace.downloads.consent = if agrees { Consent::Given } else { Consent::Declined };
        }
    }
    if let Some((name, notice)) = workspace.downloads.offer.take() {
        match ask(ui, format!("Download {name}?"), &notice) {
            Some(true) => workspace.send(Request::Download(Some(name.to_owned()))),
            Some(false) => {}
            None => workspace.downloads.offer = Some((name, notice)),
        }
    }
    for (kind, Progress { task, done, total }) in workspace.downloads.progress.clone() {
        let stopped = banner(ui, accent, &["Stop"], |ui| {
            let of_total = total.map_or(String::new(), |total| {
                format!(" of {}", grouped((total / 1_000_000) as usize))
            });
            ui.label(format!("{task}: {}{of_total} MB", grouped((done / 1_000_000) as usize)));
            let share = total.map_or(0.0, |total| done as f32 / total.max(1) as f32);
            ui.add(ProgressBar::new(share).desired_height(6.0).fill(accent));
        });
        match (stopped, kind) {
            (Some(_), Kind::Extract) => workspace.downloads.consent = Consent::Declined,
            (Some(_), _) => workspace.send(Request::Download(None)),
            (None, _) => {}
        }
    }
}
