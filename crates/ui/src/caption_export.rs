//! Exporting a caption for each image: the user's own where there is one, or else the model's. It
//! waits, with a progress dialog, until every image is captioned.

use std::path::PathBuf;

use boustro_core::{
    Error, Result, Split,
    formats::generated::{CaptionFormat, MARK, as_sentence},
};
use boustro_engine::{
    Command, DataId, Export, ExportContent, NoAnswer, QueryKind,
    queries::{AllCaptions, ExportedCaption, Scope},
};
use egui::{Context, ProgressBar, Ui};
use serde_json::json;

use super::{
    state::{
        Action, Artefact, Browsing, CaptionChoices, ImageList, Review, SearchSettings, Source,
    },
    top_bar::action_buttons,
    widgets::{grouped, modal, soft},
};

/// What `generated_by` says of the user's own captions.
const OWN_WRITER: &str = "a person";

pub struct CaptionExport {
    /// Without one, the captions go into texts beside the photos.
    file: Option<(PathBuf, CaptionFormat)>,
    /// The data as it was at the start, so that other people's corrections do not restart the export.
    data: Option<DataId>,
}

/// The images to export. `None` stands for all.
fn split(list: &ImageList, export_choices: CaptionChoices) -> Option<Split> {
    list.split.filter(|_| export_choices.only_split)
}

/// Such as "Writes all 60 photos: 12 with your caption, 48 with that of cbtrans."
pub fn summary(browsing: &Browsing, choices: CaptionChoices) -> String {
    let Some(data) = browsing.opened.data() else { return String::new() };
    let (count, which) = match split(browsing.list, choices) {
        Some(split) => (browsing.opened.size_of(browsing.list.split), format!("the {split} split")),
        None => (data.image_count, "all photos".to_owned()),
    };
    let own = data.own_captioned.iter().filter(|(own, _)| {
        !choices.only_model && split(browsing.list, choices).is_none_or(|it| *own == Some(it))
    });
    let own: usize = own.map(|(_, count)| count).sum();
    let model = Source::OpenModel.name(browsing.opened);
    let (others, own) = (grouped(count - own), grouped(own));
    format!("Writes {which}: {own} with your caption, and {others} with that of {model}.")
}

pub fn menu(ui: &mut Ui, browsing: &mut Browsing, choices: &mut CaptionChoices) {
    ui.set_max_width(260.0);
    ui.radio_value(&mut choices.only_model, false, "Mine, else the model's").on_hover_text(
        "Yours are those that you wrote or corrected here, or in a text beside the photo.",
    );
    ui.radio_value(&mut choices.only_model, true, "Only the model's");
    if let Some(split) = browsing.list.split {
        ui.checkbox(&mut choices.only_split, format!("Only the {split} split"));
    }
    ui.checkbox(&mut choices.as_sentences, "With a capital and a full stop");
    // A menu's own layout would justify the lines.
    ui.vertical(|ui| ui.add(egui::Label::new(soft(ui, summary(browsing, *choices))).wrap()));
    ui.separator();
    for (name, format) in [
        ("COCO JSON…", CaptionFormat::CocoJson),
        ("JSON Lines…", CaptionFormat::JsonLines),
        ("CSV…", CaptionFormat::Csv),
    ] {
        action_buttons(ui, browsing.actions, &[(name, Action::Export(Artefact::Captions(format)))]);
    }
    if browsing.opened.data().is_some_and(|data| data.stores_changes)
        && !browsing.engine.is_read_only()
    {
        action_buttons(
            ui,
            browsing.actions,
            &[("A text beside each photo", Action::ExportSidecars)],
        );
    }
}

impl CaptionExport {
    pub fn new(file: Option<(PathBuf, CaptionFormat)>) -> Self {
        Self { file, data: None }
    }

    /// Call it once a frame. Returns whether it is over.
    pub fn advance(
        &mut self,
        context: &Context,
        browsing: &mut Browsing,
        review: &mut Review,
        settings: &SearchSettings,
        choices: CaptionChoices,
    ) -> bool {
        let (done, total) = match self.finish(browsing, review, settings, choices) {
            Ok(Some(progress)) => progress,
            Ok(None) => return true,
            Err(error) => {
                browsing.notices.error(error);
                return true;
            }
        };
        let modal = modal(context, "caption export", |ui| {
            ui.set_width(300.0);
            ui.heading(
                if browsing.extraction.progress(browsing.engine, browsing.opened).is_some() {
                    "Finding the photos' regions"
                } else {
                    "Writing the captions"
                },
            );
            ui.add(ProgressBar::new(done as f32 / total.max(1) as f32).desired_height(6.0));
            ui.label(soft(ui, format!("{} of {} images", grouped(done), grouped(total))));
            ui.button("Cancel").clicked()
        });
        // A click beside the dialog may only be meant to raise the window.
        let is_cancelled =
            modal.inner || (modal.should_close() && !modal.backdrop_response.clicked());
        if is_cancelled {
            browsing.engine.cancel(QueryKind::AllCaptions);
        }
        is_cancelled
    }

    /// Has the captions written once all are here. Until then, returns how many are, and of how many.
    fn finish(
        &mut self,
        browsing: &mut Browsing,
        review: &mut Review,
        settings: &SearchSettings,
        choices: CaptionChoices,
    ) -> Result<Option<(usize, usize)>> {
        let model =
            Source::OpenModel.model(browsing.opened).filter(|_| browsing.opened.can_caption());
        let (Some(scope), Some(model), true) =
            (browsing.scope(), model, browsing.extraction.may_run())
        else {
            return Err(Error::new(
                "these images cannot be captioned",
                "Open a model that reads them, and get the extractor if they need it",
            ));
        };
        if let Some(progress) = browsing.extraction.progress(browsing.engine, browsing.opened) {
            return Ok(Some(progress));
        }
        let size = browsing.opened.data().map_or(0, |data| data.image_count);
        if browsing.correcting(review).is_saving() {
            return Ok(Some((0, size)));
        }
        let scope = Scope {
            data: *self.data.get_or_insert(scope.data),
            split: split(browsing.list, choices),
            ..scope
        };
        let options = browsing.list.settings(settings).options(browsing.opened);
        let query = AllCaptions { scope, model, options, prefers_own: !choices.only_model };
        let all = match browsing.engine.ask(query) {
            Ok(all) if all.is_complete() => all,
            Ok(partial) => return Ok(Some((partial.done, partial.total))),
            Err(NoAnswer::Failed(error)) => return Err(error),
            Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. }) => {
                return Ok(Some((0, size)));
            }
        };
        if all.left_out > 0 {
            let warning = format!(
                "{} of {} images could not be read, and are left out",
                all.left_out, all.total
            );
            browsing.notices.warnings.push(warning);
        }
        let model = browsing
            .opened
            .model
            .iter()
            .map(|model| model.path.display().to_string())
            .collect::<String>();
        let text = |caption: &ExportedCaption| {
            if choices.as_sentences { as_sentence(&caption.text) } else { caption.text.clone() }
        };
        browsing.engine.command(match &self.file {
            Some((path, format)) => {
                let result = |caption: &ExportedCaption| {
                    let mut result = json!({ "image_id": caption.id, "caption": text(caption) });
                    if caption.is_own {
                        result[MARK] = OWN_WRITER.into();
                    }
                    result
                };
                let content = format.write(all.value.iter().map(result).collect(), &model) + "\n";
                Command::Export(Export {
                    path: path.clone(),
                    content: ExportContent::Text(content),
                })
            }
            None => {
                let (own, generated): (Vec<_>, Vec<_>) = all.value.iter().partition(|it| it.is_own);
                Command::WriteSidecars {
                    data: scope.data,
                    model,
                    captions: generated
                        .iter()
                        .map(|caption| (caption.image, text(caption)))
                        .collect(),
                    own: own.iter().map(|caption| caption.image).collect(),
                }
            }
        });
        Ok(None)
    }
}
