//! Saving what the explorer shows. A whole view is taken from the real frames, so it has the selection.

use std::{
    path::PathBuf,
    sync::{Arc, mpsc},
};

use boustro_core::{Error, Result, formats::generated::CaptionFormat, images::picture::Picture};
use boustro_engine::{
    Command, Export, ExportContent, NoAnswer, Opened, Reply, queries::CorrectionsTable,
};
use egui::{ColorImage, Context, Id, Order, Rect, Sense};

use super::{
    figures::{self, FigureChoices, Sources},
    state::{Artefact, FigureFormat, ImageCache, Parts, TableSubject, View, Workspace},
    views::{Views, gallery},
    widgets::bidi,
};
use crate::scene::svg;

/// Frames before each picture, in which a dialog goes and the layout comes to rest.
const RESTING_FRAMES: usize = 4;

/// An export in progress.
pub struct Exporter {
    path: PathBuf,
    artefact: Artefact,
    choices: FigureChoices,
    frames_waited: usize,
    awaited: Option<mpsc::Receiver<Arc<ColorImage>>>,
    pictures: Vec<Picture>,
    /// The frame in which a table was first asked for.
    revision: Option<u64>,
}

impl Exporter {
    pub fn new(path: PathBuf, artefact: Artefact) -> Self {
        Self {
            path,
            artefact,
            choices: FigureChoices::default(),
            frames_waited: 0,
            awaited: None,
            pictures: Vec::new(),
            revision: None,
        }
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub fn with(self, choices: FigureChoices) -> Self {
        Self { choices, ..self }
    }

    /// Call it at the end of each frame, with the `area` of the view. Returns whether it is over.
    pub fn advance(
        &mut self,
        context: &Context,
        area: Rect,
        workspace: &mut Workspace,
        (views, view): (&mut Views, View),
    ) -> bool {
        context.request_repaint();
        // The pointer would change the selection, and raise tooltips.
        let shield = egui::Area::new(Id::unique("export shield"))
            .order(Order::Foreground)
            .fixed_pos(egui::Pos2::ZERO);
        shield.show(context, |ui| {
            ui.allocate_exact_size(context.content_rect().size(), Sense::click_and_drag())
        });
        match self.gather(context, area, workspace, (views, view)) {
            Ok(None) => return false,
            Ok(Some(content)) => workspace
                .engine
                .command(Command::Export(Export { path: self.path.clone(), content })),
            Err(error) => workspace.notices.error(error.in_file(&self.path)),
        }
        true
    }

    fn gather(
        &mut self,
        context: &Context,
        area: Rect,
        workspace: &mut Workspace,
        (views, view): (&mut Views, View),
    ) -> Result<Option<ExportContent>> {
        if workspace.reconnection.loss.is_some() {
            return Err(Error::new("the server is not connected", "Export again once it is"));
        }
        let mut trace = None;
        if self.artefact.needs_search() {
            let attention = Some(views.flows.selection.attention());
            let attention = attention.filter(|_| self.artefact != Artefact::Trace);
            trace = match workspace.decoding().trace_with(attention) {
                Ok(trace) => Some(trace),
                Err(NoAnswer::Pending) if workspace.decoding().search().is_some() => {
                    return Ok(None);
                }
                Err(NoAnswer::Failed(error)) => return Err(error),
                Err(_) => {
                    return Err(Error::new(
                        "there is no search to save",
                        "Open an image that the model can caption",
                    ));
                }
            };
        }
        self.frames_waited += 1;
        if let (Artefact::Gif, Some(trace), 1) = (self.artefact, &trace, self.frames_waited) {
            views.flows.selection.go_to(trace, self.pictures.len());
        }
        if self.frames_waited < RESTING_FRAMES {
            return Ok(None);
        }
        Ok(match (self.artefact, trace) {
            (Artefact::Results, _) => text_or_wait(gallery::as_results(&mut workspace.listing()))?,
            (Artefact::Csv, _) => text_or_wait(gallery::as_csv(&mut workspace.listing()))?,
            (Artefact::Corrections | Artefact::Labels, _) if workspace.correcting().is_saving() => {
                None
            }
            (Artefact::Corrections | Artefact::Labels, _) => {
                let (data, of_captions) = (
                    workspace.opened.data_id().unwrap_or_default(),
                    self.artefact == Artefact::Corrections,
                );
                let revision = *self.revision.get_or_insert(context.cumulative_frame_nr());
                text_or_wait(workspace.engine.ask(CorrectionsTable {
                    data,
                    of_captions,
                    format: CaptionFormat::of(&self.path),
                    revision,
                }))?
            }
            (Artefact::Captions(_), _) => unreachable!("`CaptionExport` does that"),
            (Artefact::Trace, trace) => trace.map(ExportContent::Trace),
            (Artefact::Table(subject, format), _) => text_or_wait(match subject {
                TableSubject::Runs => Ok(workspace.runs.comparison().write(format)),
                _ => views
                    .compare
                    .table(&mut workspace.parts().browsing, subject == TableSubject::Scores)
                    .map(|it| it.write(format)),
            })?,
            (Artefact::Figure(panel, _), _) => {
                let data = workspace.opened.data_id().unwrap_or_default();
                let Parts { browsing, search, .. } = workspace.parts();
                let sources = Sources { context, browsing, search, views, view };
                let drawn = figures::draw(panel, &self.choices, sources);
                if matches!(drawn, Err(NoAnswer::NeedsFeatures { .. }))
                    && !workspace.extraction.may_run()
                {
                    return Err(Error::new(
                        "a photo has no features yet",
                        "Get the extractor, and export again",
                    ));
                }
                ready(drawn)?.map(|document| ExportContent::Svg(document, data))
            }
            (Artefact::View(FigureFormat::Png), _) => {
                self.screenshot(context, area)?.map(ExportContent::Png)
            }
            (Artefact::View(_), _) => {
                Some(drawing(context, area, &workspace.images, &workspace.opened))
            }
            (Artefact::Screenshot, _) => {
                self.screenshot(context, context.content_rect())?.map(ExportContent::Png)
            }
            (Artefact::Gif, trace) => {
                let Some(picture) = self.screenshot(context, area)? else { return Ok(None) };
                if self.pictures.first().is_some_and(|first| first.size != picture.size) {
                    return Err(Error::new(
                        "the view changed its size during the export",
                        "Export it again",
                    ));
                }
                self.pictures.push(picture);
                self.frames_waited = 0;
                trace
                    .filter(|trace| self.pictures.len() > trace.step_count())
                    .map(|_| ExportContent::Gif(std::mem::take(&mut self.pictures)))
            }
        })
    }

    /// `None` until the renderer has answered.
    fn screenshot(&mut self, context: &Context, area: Rect) -> Result<Option<Picture>> {
        let awaited = self.awaited.get_or_insert_with(|| {
            let (sender, receiver) = mpsc::channel();
            context.request_screenshot(move |image| _ = sender.send(image));
            receiver
        });
        let image = match awaited.try_recv() {
            Ok(image) => image,
            Err(mpsc::TryRecvError::Empty) => return Ok(None),
            Err(mpsc::TryRecvError::Disconnected) => {
                return Err(Error::new(
                    "the graphics driver gave no picture",
                    "Export as SVG instead",
                ));
            }
        };
        self.awaited = None;
        let whole = Rect::from_min_size(
            egui::Pos2::ZERO,
            image.resolution().map(|side| side as f32).into(),
        );
        let part = (area * context.pixels_per_point()).intersect(whole);
        let part = image.region_by_pixels(
            [part.left() as usize, part.top() as usize],
            [part.width() as usize, part.height() as usize],
        );
        Ok(Some(Picture {
            size: part.resolution(),
            rgb: part.pixels().iter().flat_map(|pixel| [pixel.r(), pixel.g(), pixel.b()]).collect(),
        }))
    }
}

fn text_or_wait(reply: Reply<String>) -> Result<Option<ExportContent>> {
    Ok(ready(reply)?.map(ExportContent::Text))
}

/// `None` while the answer is on its way.
fn ready<T>(reply: Reply<T>) -> Result<Option<T>> {
    match reply {
        Ok(answer) => Ok(Some(answer)),
        Err(NoAnswer::Failed(error)) => Err(error),
        Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. }) => Ok(None),
    }
}

/// The panels and the windows over them, without menus and tooltips.
fn drawing(context: &Context, area: Rect, images: &ImageCache, opened: &Opened) -> ExportContent {
    let windows: Vec<_> = context
        .memory(|memory| memory.layer_ids().filter(|layer| layer.order == Order::Middle).collect());
    let layers = std::iter::once(egui::LayerId::background()).chain(windows);
    let shapes: Vec<_> = context.graphics(|graphics| {
        layers
            .filter_map(|layer| graphics.get(layer))
            .flat_map(|list| list.all_entries().cloned())
            .collect()
    });
    let originals = svg::Originals {
        photo_of: &|texture| images.photo_of(texture),
        text_of: &|drawn| bidi::original(context, drawn),
    };
    let document = svg::draw(area, &shapes, &originals);
    ExportContent::Svg(document, opened.data_id().unwrap_or_default())
}
