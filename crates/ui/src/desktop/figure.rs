//! `boustro figure` and `--screenshot`: sets the explorer up without a window, and exports.

use std::path::{Path, PathBuf};

use boustro_core::{Error, ImageId, Result, checkpoint::bundled_names};
use boustro_engine::{NoAnswer, Open, Reply};

use super::{Engine, headless::Headless, renderer::Renderer};
use crate::{
    Artefact, Launch, Mark, Panel, View,
    app::App,
    export::Exporter,
    figures::{FigureChoices, Writer, words_of},
    state::{Source, SystemChoice},
};

/// The flags of `boustro figure` that say what a figure shows. Layers and heads count from 0.
#[derive(Default)]
pub struct FigureRequest {
    pub width: Option<f32>,
    pub words: Vec<String>,
    pub layer: Option<usize>,
    pub head: Option<usize>,
    pub images: Vec<ImageId>,
    pub systems: Vec<PathBuf>,
}

/// Fails, and writes nothing, if the data, the model or the image cannot be opened.
pub fn export(
    launch: Launch,
    engine: Engine,
    artefact: Artefact,
    request: FigureRequest,
    path: &Path,
) -> Result<()> {
    let renderer = artefact.needs_renderer().then(Renderer::new).transpose()?;
    let mut explorer = Headless::new(launch, engine, renderer);
    explorer.app.workspace.statistics.all_start_unasked = artefact != Artefact::Screenshot;
    explorer.settle()?;
    if let Artefact::Figure(panel, _) = artefact {
        show_panel(&mut explorer.app, panel);
    }
    if artefact != Artefact::Screenshot {
        explorer.prepare_figure()?;
    }
    select(&mut explorer, &request)?;
    let mut choices =
        FigureChoices { width: request.width, words: request.words, ..Default::default() };
    for id in request.images {
        choices.images.push(
            answer(&mut explorer, |app| {
                app.workspace.engine.locate(&app.workspace.opened, id.clone())
            })?
            .index,
        );
    }
    for name in request.systems {
        choices.systems.push(open_writer(&mut explorer, name)?);
    }
    explorer.app.exporter = Some(Exporter::new(path.to_owned(), artefact).with(choices));
    explorer.settle()
}

fn show_panel(app: &mut App, panel: Panel) {
    let workspace = &mut app.workspace;
    workspace.runs.shows_table = false;
    app.views.flows.is_sweep_open = panel.is_chart() && panel.view() == Some(View::Flows);
    if panel == Panel::Scores && workspace.list.failures.is_none() {
        workspace.listing().find_failures(Source::OpenModel);
    }
}

fn answer<T>(explorer: &mut Headless, mut ask: impl FnMut(&mut App) -> Reply<T>) -> Result<T> {
    loop {
        match ask(&mut explorer.app) {
            Ok(answer) => return Ok(answer),
            Err(NoAnswer::Failed(error)) => return Err(error),
            Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. }) => explorer.settle()?,
        }
    }
}

/// Selects the word, the layer and the head in the Flows view.
fn select(
    explorer: &mut Headless,
    FigureRequest { words, layer, head, .. }: &FigureRequest,
) -> Result<()> {
    if words.is_empty() && layer.is_none() && head.is_none() {
        return Ok(());
    }
    let no_search =
        |_| Error::new("there is no search to show", "Name an image that the model can caption");
    let trace = explorer.app.workspace.decoding().current_trace().map_err(no_search)?;
    Error::unless_within("the layer", layer.unwrap_or(0) + 1, 1..=trace.layers)?;
    Error::unless_within("the head", head.unwrap_or(0) + 1, 1..=trace.heads)?;
    let selection = &mut explorer.app.views.flows.selection;
    let word = (!words.is_empty()).then(|| words_of(&trace, selection, words)).transpose()?;
    let (word, step) = (word.map(|nodes| nodes[0]), Some(selection.steps_shown(&trace)));
    selection.awaited = Some(Mark { step, word, region: None, layer: *layer, head: *head });
    explorer.frame(1.0, Vec::new())?;
    explorer.settle()
}

/// `name` is `reference`, a bundled model, a results file, or another model.
fn open_writer(explorer: &mut Headless, name: PathBuf) -> Result<Writer> {
    if name.as_os_str() == "reference" {
        return Ok(Writer::Reference);
    }
    let bundled = bundled_names().position(|known| name.as_os_str() == known);
    let opened = &explorer.app.workspace.opened;
    let is_results = ["json", "jsonl", "csv", "tsv"]
        .iter()
        .any(|known| name.extension().is_some_and(|given| given.eq_ignore_ascii_case(known)));
    let (source, open) = match bundled {
        Some(index) => (Source::Bundled(index), None),
        None if is_results => (
            Source::Results(opened.results.len()),
            Some(Open { results: vec![name], ..Open::default() }),
        ),
        None => {
            let open = Open { added_models: vec![name], ..Open::default() };
            (Source::AddedModel(opened.added_models.len()), Some(open))
        }
    };
    if let Some(open) = open {
        // The explorer would turn to a view of what was opened, and start to score it.
        explorer.app.stays_in_view = true;
        explorer.app.workspace.open(open);
        explorer.settle()?;
    }
    Ok(Writer::System(SystemChoice::usual(&explorer.app.workspace.opened, source).into()))
}
