//! Exporting the model's captions for the gallery's split. It waits, with a progress dialog, until
//! every image is captioned.

use std::path::PathBuf;

use boustro_core::{
    Error, Result,
    formats::generated::{CaptionFormat, as_sentence},
};
use boustro_engine::{Command, Export, ExportContent, NoAnswer, QueryKind, queries::AllCaptions};
use egui::{Context, Id, Modal, ProgressBar};
use serde_json::json;

use super::{
    state::{Source, Workspace},
    widgets::{grouped, soft},
};

pub enum CaptionExport {
    File(PathBuf, CaptionFormat),
    Sidecars,
}

impl CaptionExport {
    /// Call it once a frame. Returns whether it is over.
    pub fn advance(&self, context: &Context, workspace: &mut Workspace) -> bool {
        let (done, total) = match self.finish(workspace) {
            Ok(Some(progress)) => progress,
            Ok(None) => return true,
            Err(error) => {
                workspace.notices.error(error);
                return true;
            }
        };
        let frame = egui::Frame::window(&context.global_style()).inner_margin(18);
        let modal = Modal::new(Id::unique("caption export")).frame(frame).show(context, |ui| {
            ui.set_width(300.0);
            ui.heading(if workspace.extraction_progress().is_some() {
                "Finding the photos' regions"
            } else {
                "Writing the captions"
            });
            ui.add(ProgressBar::new(done as f32 / total.max(1) as f32).desired_height(6.0));
            ui.label(soft(ui, format!("{} of {} images", grouped(done), grouped(total))));
            ui.button("Cancel").clicked()
        });
        let is_cancelled = modal.inner || modal.should_close();
        if is_cancelled {
            workspace.engine.cancel(QueryKind::AllCaptions);
        }
        is_cancelled
    }

    /// Has the captions written once all are here. Until then, returns how many are, and of how many.
    fn finish(&self, workspace: &mut Workspace) -> Result<Option<(usize, usize)>> {
        let model = Source::OpenModel.model(&workspace.opened).filter(|_| workspace.can_caption());
        let (Some(scope), Some(model), true) =
            (workspace.scope(), model, workspace.extraction.may_run())
        else {
            return Err(Error::new(
                "these images cannot be captioned",
                "Open a model that reads them, and get the extractor if they need it",
            ));
        };
        if let Some(progress) = workspace.extraction_progress() {
            return Ok(Some(progress));
        }
        let options = workspace.options(workspace.gallery_settings());
        let all = match workspace.engine.ask(AllCaptions { scope, model, options }) {
            Ok(all) if all.is_complete() => all,
            Ok(partial) => return Ok(Some((partial.done, partial.total))),
            Err(NoAnswer::Failed(error)) => return Err(error),
            Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. }) => {
                return Ok(Some((0, workspace.split_size())));
            }
        };
        if all.left_out > 0 {
            let warning = format!(
                "{} of {} images could not be read, and are left out",
                all.left_out, all.total
            );
            workspace.notices.warnings.push(warning);
        }
        let model = workspace
            .opened
            .model
            .iter()
            .map(|model| model.path.display().to_string())
            .collect::<String>();
        let text = |caption: &String| {
            if workspace.exports_sentences { as_sentence(caption) } else { caption.clone() }
        };
        workspace.engine.command(match self {
            Self::File(path, format) => {
                let results = all
                    .value
                    .iter()
                    .map(|(_, id, caption)| json!({ "image_id": id, "caption": text(caption) }));
                let content = ExportContent::Text(format.write(results.collect(), &model) + "\n");
                Command::Export(Export { path: path.clone(), content })
            }
            Self::Sidecars => {
                let captions = all.value.iter().map(|(image, _, caption)| (*image, text(caption)));
                Command::WriteSidecars { data: scope.data, model, captions: captions.collect() }
            }
        });
        Ok(None)
    }
}
