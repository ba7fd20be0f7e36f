//! Statistics over a whole split, gathered a few images at a time. Each topic has a [`Tally`].

mod audit;
mod comparison;
mod endings;
mod lambdas;
mod pilot;

use std::{ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

pub use self::{
    audit::Audited,
    comparison::{Comparison, Pair},
    endings::Rate,
    lambdas::AtLambda,
};
use super::{
    Answer, Epoch, OpenData, PIECE, Request, Role, Source, System, Worker, opening::Loaded,
};
use crate::{
    DecodeOptions, Result, Split, confidence::Pilot, evaluate::images_in, text::endings::WordLists,
};

/// A survey goes on from where it was when it is asked for again.
const SURVEYS_KEPT: usize = 8;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    pub topic: Topic,
    /// All images if `None`.
    pub split: Option<Split>,
    /// Photos without regions are left out, so a survey is a new one once more are extracted.
    pub extracted: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Topic {
    Audit(DecodeOptions),
    Comparison(Box<[System; 2]>),
    Endings(Source, WordLists),
    Lambdas(DecodeOptions, Vec<f32>),
    Pilot,
}

impl Topic {
    /// Whether a results file chooses the images, in place of the split.
    pub fn ignores_split(&self) -> bool {
        self.sources().iter().any(|source| matches!(source, Source::Results(_)))
    }

    fn runs_a_model(&self) -> bool {
        !self.sources().iter().all(|source| matches!(source, Source::Results(_)))
    }

    pub(super) fn sources(&self) -> Vec<Source> {
        match self {
            Self::Endings(source, _) => vec![*source],
            Self::Comparison(systems) => systems.iter().map(|system| system.source).collect(),
            _ => vec![Source::Model(Role::Open)],
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub done: usize,
    pub total: usize,
    /// Of those done, how many could not be read or scored.
    pub left_out: usize,
    pub findings: Arc<Findings>,
}

#[derive(Serialize, Deserialize)]
pub enum Findings {
    /// In catalog order.
    Audit(Vec<Audited>),
    Comparison(Comparison),
    Endings {
        /// By fix: for L2R, for R2L, and for the chosen caption.
        rates: Vec<[Option<Rate>; 3]>,
        /// The items with a bad ending in any flow, in order.
        offenders: Vec<usize>,
    },
    Lambdas(Vec<AtLambda>),
    Pilot(Vec<(Role, Pilot)>),
}

/// What a survey has gathered so far.
trait Tally: Send {
    /// Takes in some items. Returns how many of them counted.
    fn add(&mut self, data: &OpenData, items: &[usize]) -> Result<usize>;
    fn findings(&mut self) -> Findings;
}

pub(super) struct Ongoing {
    key: (Epoch, Survey),
    tally: Box<dyn Tally>,
    /// Images, or the entries of a results file.
    items: Vec<usize>,
    done: usize,
    counted: usize,
    /// Summing up takes longer the more there is, so it is done ever more rarely.
    report: Option<Report>,
}

impl Worker {
    /// The images whose regions a survey reads in its next `pieces`.
    #[cfg(target_arch = "wasm32")]
    pub(super) fn surveyed_next(&self, survey: &Survey, pieces: usize) -> &[usize] {
        let ongoing = self
            .surveys
            .iter()
            .find(|ongoing| ongoing.key.0 == self.loaded.epoch && ongoing.key.1 == *survey);
        ongoing.filter(|_| survey.topic.runs_a_model()).map_or(&[], |ongoing| {
            let rest = &ongoing.items[ongoing.done..];
            &rest[..rest.len().min(pieces * ongoing.next_piece().len())]
        })
    }

    pub(super) fn survey(&mut self, survey: Survey) -> Option<Request> {
        let data = self.loaded.data.clone()?;
        let key = (self.loaded.epoch, survey.clone());
        let known = self.surveys.iter().position(|ongoing| ongoing.key == key);
        let ongoing = known.map_or_else(
            || Ongoing::start(key, &self.loaded, &data),
            |index| Ok(self.surveys.remove(index)),
        );
        let report = ongoing.and_then(|mut ongoing| {
            // Starting is a piece of its own, after which a web page knows what to download.
            let report = known.map(|_| ongoing.advance(&data)).transpose()?;
            self.surveys.insert(0, ongoing);
            self.surveys.truncate(SURVEYS_KEPT);
            Ok(report)
        });
        let Some(report) = report.transpose() else { return Some(Request::Survey(Some(survey))) };
        let goes_on = report.as_ref().is_ok_and(|report| report.done < report.total);
        self.answer(Answer::Surveyed(survey.clone(), report));
        goes_on.then_some(Request::Survey(Some(survey)))
    }
}

impl Ongoing {
    fn start(key: (Epoch, Survey), loaded: &Loaded, data: &OpenData) -> Result<Self> {
        let Survey { topic, split, .. } = &key.1;
        let catalog = data.dataset.catalog();
        let mut items = images_in(catalog, split.filter(|_| !topic.ignores_split()));
        let tally: Box<dyn Tally> = match topic {
            Topic::Audit(options) => Box::new(audit::Audit::new(loaded, options)?),
            Topic::Comparison(systems) => {
                Box::new(comparison::Contest::new(loaded, catalog, systems, &mut items)?)
            }
            Topic::Endings(source, lists) => {
                Box::new(endings::Endings::new(loaded, catalog, *source, lists, &mut items)?)
            }
            Topic::Lambdas(options, lambdas) => {
                Box::new(lambdas::Lambdas::new(loaded, catalog, options, lambdas, &items)?)
            }
            Topic::Pilot => Box::new(pilot::Pilots::new(loaded)?),
        };
        Ok(Self { key, tally, items, done: 0, counted: 0, report: None })
    }

    fn next_piece(&self) -> Range<usize> {
        let size = match &self.key.1.topic {
            topic if !topic.runs_a_model() => 10_000,
            Topic::Lambdas(..) => PIECE.div_ceil(4),
            _ => PIECE * 5 / 6,
        };
        self.done..self.items.len().min(self.done + size)
    }

    fn advance(&mut self, data: &OpenData) -> Result<Report> {
        let (total, piece) = (self.items.len(), &self.items[self.next_piece()]);
        self.counted += self.tally.add(data, piece)?;
        self.done += piece.len();

        let done = self.done;
        let is_fresh = |report: &Report| {
            report.done == done || (done < total && done < report.done + report.done / 6)
        };
        let report = self.report.take().filter(is_fresh).unwrap_or_else(|| Report {
            done,
            total,
            left_out: done - self.counted,
            findings: Arc::new(self.tally.findings()),
        });
        Ok(self.report.insert(report).clone())
    }
}
