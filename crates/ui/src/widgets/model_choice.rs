//! The banners about pretrained models: the offer for a folder of photos, and the question before a
//! download.

use boustro_core::extract::DOWNLOAD_BYTES;
use boustro_engine::{Capabilities, PretrainedModel};
use egui::{RichText, Ui};

use super::{banners::banner, soft, transfers::ask};
use crate::{
    state::{Action, Connection, ModelChoice, Offered},
    theme::{Palette, strong},
};

pub fn show(ui: &mut Ui, engine: &Connection, choice: &mut ModelChoice, actions: &mut Vec<Action>) {
    offer(ui, &engine.capabilities, &mut choice.offer, actions);
    let Some(download) = choice.download.as_ref().filter(|it| !it.is_agreed) else { return };
    let PretrainedModel { name, repository, bytes, .. } = &download.model;
    let details = format!(
        "It is {repository} from Hugging Face, and is downloaded once. The photos stay on this computer."
    );
    match ask(ui, format!("Download {name} ({})?", size(*bytes)), &details) {
        Some(true) => choice.agree_to_download(engine),
        Some(false) => choice.download = None,
        None => {}
    }
}

fn offer(
    ui: &mut Ui,
    capabilities: &Capabilities,
    offer: &mut Option<Offered>,
    actions: &mut Vec<Action>,
) {
    let Some((selected, best)) = offer.as_mut().zip(capabilities.pretrained.last()) else { return };
    let options = [
        (Offered::BestCaptions, format!("The best captions: {} ({})", best.name, cost_of(best))),
        (
            Offered::TwoFlows,
            format!(
                "The two-flow models: quicker, and often wrong on everyday photos ({})",
                cost(DOWNLOAD_BYTES, capabilities.has_extractor)
            ),
        ),
    ];
    let clicked = banner(ui, Palette::of(ui).accent, &["Not now", "Continue"], |ui| {
        ui.label(RichText::new("Which model should caption these photos?").font(strong(13.5)));
        // The usual fill of a radio button is the colour of this banner.
        ui.visuals_mut().widgets.inactive.bg_fill = Palette::of(ui).background;
        for (option, text) in options {
            ui.radio_value(selected, option, text);
        }
        let note = "Downloads come from Hugging Face, once. The photos stay on this computer. \
            The Model menu changes the choice.";
        ui.label(soft(ui, note));
    });
    match (clicked, *selected) {
        (Some(0), _) => *offer = None,
        (Some(_), selected) => actions.push(Action::AcceptOffer(selected)),
        (None, _) => {}
    }
}

/// What a picker says beside a model's name.
pub fn cost_of(model: &PretrainedModel) -> String {
    cost(model.bytes, model.is_downloaded)
}

fn cost(bytes: u64, is_downloaded: bool) -> String {
    format!("{}{}", size(bytes), if is_downloaded { ", downloaded" } else { " to download" })
}

pub(super) fn size(bytes: u64) -> String {
    match bytes as f64 / 1e6 {
        megabytes @ ..1000.0 => format!("{megabytes:.0} MB"),
        megabytes => format!("{:.1} GB", megabytes / 1e3),
    }
}
