//! Figures for papers: one panel, without controls, on white, as wide as a column.
//!
//! A panel is laid out from the same geometry in `scene` as on screen, and its SVG is converted to PNG
//! or PDF. A whole view is instead captured as it is drawn: as shapes for SVG, and as pixels for PNG
//! and GIF.

mod attention;
mod beams;
mod canvas;
mod captions;
mod chart;

use boustro_core::{Error, Result, Trace, decode::trace::Node};
use boustro_engine::{NoAnswer, Opened, Reply, SvgDocument, System, queries::CaptionOf};
use egui::Context;

use self::canvas::{Canvas, MARGIN, Photo, UNITS_PER_POINT};
use super::{
    scene::{
        heat,
        words::{Word, finalist_words},
    },
    state::{Browsing, Connection, Decoding, Panel, SearchState, Source, SystemChoice, View},
    views::{Views, flows::Selection},
    widgets::chart::DrawnChart,
};

/// In points: one column of a two-column paper, and both.
const COLUMN: f32 = 240.0;
const PAGE: f32 = 492.0;
/// How many photos the `captions` figure takes from the list, from the open one on.
const USUAL_PHOTOS: usize = 3;

/// What the command line can choose. What is empty follows the window.
#[derive(Default)]
pub struct FigureChoices {
    /// In points.
    pub width: Option<f32>,
    pub words: Vec<String>,
    pub images: Vec<usize>,
    pub systems: Vec<Writer>,
}

/// Who wrote a line of the `captions` figure.
#[derive(Clone)]
pub enum Writer {
    System(Box<SystemChoice>),
    /// The image's first reference.
    #[cfg_attr(target_arch = "wasm32", allow(dead_code, reason = "only the command line names it"))]
    Reference,
}

/// What a figure is drawn from.
pub struct Sources<'a> {
    pub context: &'a Context,
    pub browsing: Browsing<'a>,
    pub search: &'a mut SearchState,
    pub views: &'a Views,
    pub view: View,
}

pub fn draw(panel: Panel, choices: &FigureChoices, mut sources: Sources<'_>) -> Reply<SvgDocument> {
    let points = choices.width.unwrap_or(if panel == Panel::Beams { PAGE } else { COLUMN });
    let mut width = points * UNITS_PER_POINT - 2.0 * MARGIN;
    let (mut canvas, selection) = (Canvas::new(sources.context), &sources.views.flows.selection);
    let height = match panel {
        Panel::Attention | Panel::Evidence => {
            let trace = sources.decoding().trace_with(Some(selection.attention()))?;
            if trace.regions.iter().all(|place| place.corners.is_none()) {
                let cause = "these features have no boxes to draw on a photo";
                return Err(Error::new(cause, "Open their boxes too, or export the view").into());
            }
            let words = words_of(&trace, selection, &choices.words)?;
            let (tile, _) = attention::tiling(width, words.len());
            let photo = Photo::new(sources.browsing.list.image, sources.browsing.photo(), tile);
            let (maps, note) =
                heat_maps(panel, &mut sources.decoding(), &trace, &words, selection)?;
            attention::draw(&mut canvas, width, &trace, &words, (&maps, &note), photo)
        }
        Panel::Beams => {
            let trace = sources.decoding().trace_with(Some(selection.attention()))?;
            let size = beams::draw(&mut canvas, width, &trace, selection.steps_shown(&trace));
            width = size.0;
            size.1
        }
        Panel::Captions => {
            let rows = sources.caption_rows(choices, captions::photo_width(width))?;
            captions::draw(&mut canvas, width, &rows)
        }
        _ => {
            let missing = || Error::new("that chart has no data here", panel.what_it_needs());
            let drawn = DrawnChart::on_screen(sources.context, panel).ok_or_else(missing)?;
            if drawn.is_partial {
                return Err(Error::new(
                    "the chart is not complete",
                    "Let it finish, and export again",
                )
                .into());
            }
            chart::draw(&mut canvas, width, &drawn)
        }
    };
    Ok(canvas.finish(width, height, points))
}

/// The regions' weights for each of `words`, and a note that says what they are.
fn heat_maps(
    panel: Panel,
    decoding: &mut Decoding<'_>,
    trace: &Trace,
    words: &[Node],
    selection: &Selection,
) -> Reply<(Vec<Vec<f32>>, String)> {
    if panel == Panel::Attention {
        let heads =
            selection.head.map_or("mean of heads".to_owned(), |head| format!("head {}", head + 1));
        let note = format!(
            "{}, layer {}, {heads}",
            trace.flows[words[0].flow].direction,
            selection.layer + 1
        );
        return Ok((
            words.iter().map(|&node| selection.region_weights(trace, node)).collect(),
            note,
        ));
    }
    if decoding.saved_trace.is_some() {
        return Err(
            Error::new("a saved trace holds no evidence", "Open its model and photo").into()
        );
    }
    let maps = words.iter().map(|&node| {
        let (weights, progress) = decoding.evidence(trace, node)?;
        if progress < 1.0 {
            return Err(NoAnswer::Pending);
        }
        Ok(heat::of_evidence(weights).unwrap_or_default())
    });
    Ok((maps.collect::<Reply<_>>()?, "Evidence of each region".to_owned()))
}

/// The `named` words of the selected word's finalist, or all of them, in reading order.
pub fn words_of(trace: &Trace, selection: &Selection, named: &[String]) -> Result<Vec<Node>> {
    let flow = selection.chosen_word().map_or(trace.caption.chosen, |node| node.flow);
    let finalist = &trace.caption.finalists[flow];
    let words = finalist_words(trace, flow);
    let is_named = |word: &Word, name: &String| {
        [&word.text, word.bare()].iter().any(|it| it.to_lowercase() == name.trim().to_lowercase())
    };
    if let Some(name) = named.iter().find(|name| !words.iter().any(|word| is_named(word, name))) {
        let cause =
            format!("the caption “{}” does not have the word “{}”", finalist.text(), name.trim());
        return Err(Error::new(cause, "Name one of its words"));
    }
    let is_wanted = |word: &&Word| named.is_empty() || named.iter().any(|it| is_named(word, it));
    let nodes = Vec::from_iter(words.iter().filter(is_wanted).map(|word| word.node));
    match nodes.is_empty() {
        true => Err(Error::new("the caption has no words", "Choose another image")),
        false => Ok(nodes),
    }
}

impl Sources<'_> {
    fn decoding(&mut self) -> Decoding<'_> {
        self.browsing.decoding(self.search)
    }

    /// Compare's two sides, or else the open model and all that was opened beside it.
    fn usual_writers(&self) -> Vec<Writer> {
        if self.view == View::Compare {
            return self.views.compare.systems.clone().map(|it| Writer::System(it.into())).into();
        }
        let browsing = &self.browsing;
        let sources = Source::all(browsing.opened).filter(|source| match source {
            Source::OpenModel => browsing.opened.can_caption(),
            other => !matches!(other, Source::Bundled(_)),
        });
        let systems = sources.map(|source| match source {
            Source::OpenModel => {
                SystemChoice { source, options: self.search.settings.options(browsing.opened) }
            }
            _ => SystemChoice::usual(browsing.opened, source),
        });
        systems.map(|it| Writer::System(it.into())).collect()
    }

    fn caption_rows(
        &mut self,
        choices: &FigureChoices,
        photo_width: f32,
    ) -> Reply<Vec<captions::Row>> {
        let writers =
            if choices.systems.is_empty() { self.usual_writers() } else { choices.systems.clone() };
        let browsing = &mut self.browsing;
        let mut images = choices.images.clone();
        if images.is_empty() {
            let listed = browsing.list.shown.iter().flat_map(|shown| shown.iter().copied());
            let following =
                listed.skip(browsing.list.position().map_or(0, |position| position + 1));
            images.extend(browsing.list.image.into_iter().chain(following).take(USUAL_PHOTOS));
        }
        if images.is_empty() {
            return Err(Error::new("no image is open", "Open some photos").into());
        }
        // Everything is asked for before anything is waited for.
        let rows = Vec::from_iter(images.into_iter().map(|image| {
            let lines = Vec::from_iter(
                writers.iter().map(|writer| line(browsing.engine, browsing.opened, image, writer)),
            );
            let thumbnail = browsing.images.thumbnail(image).ok_or(NoAnswer::Pending)?;
            let photo = Photo::new(Some(image), Some(thumbnail), photo_width);
            Ok(captions::Row { photo, captions: lines.into_iter().collect::<Reply<_>>()? })
        }));
        rows.into_iter().collect()
    }
}

/// The writer's name, and its caption for an image.
fn line(
    engine: &mut Connection,
    opened: &Opened,
    image: usize,
    writer: &Writer,
) -> Reply<(String, String)> {
    let (name, caption) = match writer {
        Writer::Reference => {
            let name = if opened.shows_bundled_data() {
                "reference (model-labelled)"
            } else {
                "reference"
            };
            let record = engine.describe_image(opened, image).ok_or(NoAnswer::Pending)?;
            (name.to_owned(), record.references.first().cloned())
        }
        Writer::System(choice) => {
            let no_model = || Error::new("no model is open", "Choose one in the Model menu");
            let source = choice.source.resolve(opened).ok_or_else(no_model)?;
            let system = System { source, options: choice.options.clone() };
            let query =
                CaptionOf { image: opened.image_at(image).ok_or(NoAnswer::Pending)?, system };
            (choice.name(opened), engine.ask(query)?)
        }
    };
    Ok((name, caption.unwrap_or_else(|| "(none)".to_owned())))
}
