//! What can be exported, and in which formats.

use std::path::{Path, PathBuf};

use boustro_core::{
    Error, Result,
    data::TableKind,
    formats::{generated::CaptionFormat, table::TableFormat},
};
use boustro_ops::Named;

use super::View;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Artefact {
    /// The whole view, as it is on screen.
    View(FigureFormat),
    Figure(Panel, FigureFormat),
    /// The search, step by step.
    Gif,
    Trace,
    Results,
    Csv,
    Table(TableSubject, TableFormat),
    /// A caption for each image, as [`CaptionChoices`] says.
    Captions(CaptionFormat),
    /// The references that the user has written or corrected.
    Corrections,
    /// The tags and the held-out images.
    Labels,
    /// A PNG of the whole window.
    Screenshot,
}

/// What an export of captions writes.
#[derive(Clone, Copy, Default)]
pub struct CaptionChoices {
    /// Whether the model's caption is written even where the user has one of their own.
    pub only_model: bool,
    /// Whether it is limited to the split that the gallery shows.
    pub only_split: bool,
    /// Whether captions get a capital and a full stop.
    pub as_sentences: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FigureFormat {
    Svg,
    Png,
    Pdf,
}

impl FigureFormat {
    pub const ALL: [(Self, &str); 3] = [(Self::Svg, "svg"), (Self::Png, "png"), (Self::Pdf, "pdf")];

    fn of_path(path: &Path) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|(_, known)| has_extension(path, known))
            .map(|(format, _)| format)
    }

    fn extension(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TableSubject {
    Runs,
    /// Compare's scores.
    Scores,
    /// Compare's two captions for each image, with the words that differ.
    Differences,
}

/// A part of a view that can be a figure by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::EnumIter, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Panel {
    /// A heat map for each word.
    Attention,
    /// What each word rests on.
    Evidence,
    /// Both flows' beam trees.
    Beams,
    /// Several systems' captions.
    Captions,
    /// Images by CIDEr.
    Scores,
    /// CIDEr against λ.
    SweepCider,
    /// BLEU-4 against λ.
    SweepBleu,
    /// Each flow's wins against λ.
    SweepWins,
    /// Words by probability.
    Probabilities,
    /// Probability by position.
    Positions,
    /// Bad endings during training.
    BadEndings,
    /// Training loss.
    Loss,
    /// Self-critical reward.
    Reward,
    /// Validation CIDEr.
    Validation,
    /// Learning rate.
    Rate,
    /// Images a second.
    Speed,
}

impl Panel {
    /// The view that has it. `None` if any will do.
    pub fn view(self) -> Option<View> {
        use Panel::*;
        Some(match self {
            Captions => return None,
            Attention | Evidence | Beams | SweepCider | SweepBleu | SweepWins => View::Flows,
            Scores => View::Gallery,
            Probabilities | Positions => View::Confidence,
            BadEndings => View::Endings,
            Loss | Reward | Validation | Rate | Speed => View::Train,
        })
    }

    pub fn is_chart(self) -> bool {
        !matches!(self, Self::Attention | Self::Evidence | Self::Beams | Self::Captions)
    }

    /// The remedy for a chart without data.
    pub fn what_it_needs(self) -> &'static str {
        match self.view() {
            Some(View::Train) => boustro_core::advice::NAME_A_RUN,
            Some(View::Flows) => "Use a model with two flows, on images with references",
            _ => "Use images with references",
        }
    }
}

fn has_extension(path: &Path, extension: impl AsRef<std::ffi::OsStr>) -> bool {
    path.extension().is_some_and(|given| given.eq_ignore_ascii_case(extension))
}

impl Artefact {
    /// What it is called, and a file name for it.
    pub fn names(self) -> (String, String) {
        let figure = |what: &str, stem: &str, format: FigureFormat| {
            let extension = format.extension();
            (format!("{what} as {}", extension.to_uppercase()), format!("{stem}.{extension}"))
        };
        let (what, file) = match self {
            Self::View(format) => return figure("the view", "figure", format),
            Self::Screenshot => return figure("the window", "figure", FigureFormat::Png),
            Self::Figure(panel, format) => return figure("the figure", panel.spelling(), format),
            Self::Table(subject, format) => {
                let (_, name, extension) = TableFormat::ALL[format as usize];
                let stem = format!("{subject:?}").to_lowercase();
                return (format!("the {stem} as {name}"), format!("{stem}.{extension}"));
            }
            Self::Gif => ("the decoding as GIF", "decoding.gif"),
            Self::Trace => ("the trace", "trace.json"),
            Self::Results => ("the list as COCO results", "results.json"),
            Self::Csv => ("the list as CSV", "captions.csv"),
            Self::Captions(CaptionFormat::CocoJson) => {
                ("the captions as COCO JSON", "results.json")
            }
            Self::Captions(CaptionFormat::JsonLines) => {
                ("the captions as JSON Lines", "results.jsonl")
            }
            Self::Captions(CaptionFormat::Csv) => ("the captions as CSV", "results.csv"),
            Self::Corrections => ("my captions", TableKind::Captions.file_name()),
            Self::Labels => ("my tags and held-out photos", TableKind::Labels.file_name()),
        };
        (what.to_owned(), file.to_owned())
    }

    pub fn needs_search(self) -> bool {
        matches!(
            self,
            Self::Gif
                | Self::Trace
                | Self::Figure(Panel::Attention | Panel::Evidence | Panel::Beams, _)
        )
    }

    /// Whether it is made of the pixels that a graphics device draws.
    pub fn needs_renderer(self) -> bool {
        matches!(self, Self::Gif | Self::Screenshot | Self::View(FigureFormat::Png))
    }

    /// A picture, a table or captions take the format that the name says. Any other name gets the right extension.
    pub fn as_named(self, path: PathBuf) -> (PathBuf, Self) {
        let extension = PathBuf::from(self.names().1).extension().unwrap_or_default().to_owned();
        let names_captions = ["json", "jsonl", "csv"].iter().any(|it| has_extension(&path, it));
        let caption_format = CaptionFormat::of(&path);
        match (self, FigureFormat::of_path(&path), TableFormat::of_path(&path)) {
            (Self::View(_), Some(format), _) => (path, Self::View(format)),
            (Self::Figure(panel, _), Some(format), _) => (path, Self::Figure(panel, format)),
            (Self::Table(subject, _), _, Ok(format)) => (path, Self::Table(subject, format)),
            (Self::Captions(_), ..) if names_captions => (path, Self::Captions(caption_format)),
            (Self::Corrections | Self::Labels, ..) if names_captions => (path, self),
            (Self::Results, ..) if has_extension(&path, "csv") => (path, Self::Csv),
            (Self::Csv, ..) if has_extension(&path, "json") => (path, Self::Results),
            _ if has_extension(&path, &extension) => (path, self),
            _ => (path.with_added_extension(extension), self),
        }
    }

    /// What `boustro figure` writes to `path`.
    pub fn of_figure(path: &Path, panel: Option<Panel>) -> Result<Self> {
        let (cause, remedy) = match (FigureFormat::of_path(path), panel) {
            (Some(format), Some(panel)) => return Ok(Self::Figure(panel, format)),
            (Some(format), None) => return Ok(Self::View(format)),
            (None, None) if has_extension(path, "gif") => return Ok(Self::Gif),
            (None, Some(_)) => {
                ("a panel is written as SVG, PNG or PDF", "End the name in .svg, .png or .pdf")
            }
            (None, None) => (
                "the name does not say which format to write",
                "End it in .svg, .png, .pdf or .gif",
            ),
        };
        Err(Error::new(cause, remedy).in_file(path))
    }
}
