//! Extraction as the user sees it: the question about the extractor, and the count of photos.

use boustro_core::extract::DOWNLOAD_BYTES;
use boustro_engine::Opened;
use egui::Ui;

use super::{banners::banner, grouped, model_choice::size, soft, transfers::ask};
use crate::{
    state::{Connection, Consent, Extraction},
    theme::Palette,
};

/// The banner above the view, while the extractor is needed and missing.
pub fn question(ui: &mut Ui, engine: &Connection, extraction: &mut Extraction) {
    if extraction.consent != Consent::Asking || extraction.may_run() {
        return;
    }
    let answer = if engine.is_read_only() {
        let dismissed = banner(ui, Palette::of(ui).accent, &["Dismiss"], |ui| {
            ui.label("These photos have no regions, and the server lacks the photo extractor. Run this there:");
            ui.code("boustro get extractor");
        });
        dismissed.map(|_| false)
    } else if engine.capabilities.can_extract {
        let place = if engine.is_remote() { "the server" } else { "this computer" };
        let question = format!("Download the photo extractor ({})?", size(DOWNLOAD_BYTES));
        let details = format!(
            "To caption these photos, Boustro needs facebook/detr-resnet-50 and \
            google/siglip-base-patch16-224 from Hugging Face, once. The photos stay on {place}."
        );
        ask(ui, question, &details)
    } else {
        let dismissed = banner(ui, Palette::of(ui).accent, &["Dismiss"], |ui| {
            ui.label("These photos have no regions, and extracting them is for the desktop. Run this there, then drop its packs here:");
            ui.code("boustro extract PHOTOS --out regions");
        });
        dismissed.map(|_| false)
    };
    if let Some(agrees) = answer {
        extraction.consent = if agrees { Consent::Given } else { Consent::Declined };
    }
}

/// A button that brings the question back, once it has been declined.
pub fn ask_again_button(ui: &mut Ui, extraction: &mut Extraction) {
    let is_declined = extraction.consent == Consent::Declined && !extraction.may_run();
    if is_declined && ui.button("Get the photo extractor…").clicked() {
        extraction.consent = Consent::Asking;
    }
}

/// For the top bar.
pub fn status(ui: &mut Ui, engine: &Connection, opened: &Opened, extraction: &mut Extraction) {
    ask_again_button(ui, extraction);
    if let Some((done @ 1.., total)) = extraction.progress(engine, opened)
        && extraction.may_run()
    {
        ui.label(soft(ui, format!("Extracting: {} of {}", grouped(done), grouped(total))))
            .on_hover_text("Photos whose regions are ready. Those on screen go first.");
    }
}
