//! Queries over a whole split. They take a few images at a time, report as they go, and continue
//! where they were when they are asked again.

mod captions;
mod comparison;
mod endings;
mod failures;
mod lambdas;
mod pilot;

use std::{ops::Range, sync::Arc};

use boustro_core::{Result, Split, evaluate::images_in};
use serde::{Deserialize, Serialize};

pub use self::{captions::*, comparison::*, endings::*, failures::*, lambdas::*, pilot::*};
use crate::{
    DataId, Image, Lane, ModelId, Need, NoAnswer, OpenData, PIECE, Query, Reply, Worker,
    query::Registered,
};

/// Of each kind, this many can be continued.
const KEPT: usize = 8;
/// How many pieces ahead a web page downloads.
const LOOKAHEAD: usize = 24;

/// The images that a statistic is about.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub data: DataId,
    /// All images if `None`.
    pub split: Option<Split>,
    /// Photos without features are left out, so the answer depends on whether they are extracted.
    pub is_extracted: bool,
}

impl Scope {
    fn images(&self, data: &OpenData) -> Vec<usize> {
        images_in(data.catalog(), self.split)
    }
}

/// A statistic's value so far.
#[derive(Serialize, Deserialize)]
pub struct Partial<T> {
    pub done: usize,
    pub total: usize,
    /// Of those done, how many could not be read or scored.
    pub left_out: usize,
    pub value: T,
}

impl<T> Partial<T> {
    pub fn is_complete(&self) -> bool {
        self.done == self.total
    }
}

/// A [`Query`] that is a fold over the images of a split.
pub trait Statistic: Registered + Clone + PartialEq + Send + 'static {
    type Value: 'static;
    /// What has been gathered so far.
    type Accumulator: Send + 'static;

    /// How many images make a piece, if a model runs on them that is not pretrained.
    const IMAGES_PER_PIECE: usize = PIECE * 5 / 6;

    fn scope(&self) -> Scope;

    /// The models that it runs.
    fn models(&self) -> Vec<ModelId>;

    /// If it reads none, it is done in one piece.
    fn reads_regions(&self) -> bool {
        !self.models().is_empty()
    }

    /// An empty accumulator, and the items to add to it: images, or the entries of a results file.
    fn start(&self, worker: &Worker, data: &OpenData) -> Result<(Self::Accumulator, Vec<usize>)>;

    /// Adds some items, and returns how many of them counted.
    fn add(
        &self,
        sum: &mut Self::Accumulator,
        worker: &mut Worker,
        data: &OpenData,
        items: &[usize],
    ) -> Result<usize>;

    /// The value so far. What is costly and only of use at the end waits for `is_complete`.
    fn value(&self, sum: &mut Self::Accumulator, is_complete: bool) -> Self::Value;
}

struct InProgress<S: Statistic> {
    query: S,
    sum: S::Accumulator,
    items: Vec<usize>,
    images_per_piece: usize,
    done: usize,
    counted: usize,
    /// `done` at the last report.
    reported: usize,
}

impl<S: Statistic> InProgress<S> {
    /// The positions in `items` of the next `count` pieces.
    fn next_pieces(&self, count: usize) -> Range<usize> {
        let length = if self.query.reads_regions() {
            count * self.images_per_piece
        } else {
            self.items.len()
        };
        self.done..self.items.len().min(self.done + length)
    }

    fn advance(&mut self, worker: &mut Worker, data: &OpenData) -> Reply<Partial<S::Value>> {
        let piece = &self.items[self.next_pieces(1)];
        if !piece.is_empty() {
            self.counted += self.query.add(&mut self.sum, worker, data, piece)?;
            self.done += piece.len();
        }
        let (done, total) = (self.done, self.items.len());
        // A report costs more the more there is, so each waits for a sixth more than the last.
        if done < total && done < self.reported + self.reported / 6 {
            return Err(NoAnswer::Pending);
        }
        self.reported = done;
        let value = self.query.value(&mut self.sum, done == total);
        Ok(Partial { done, total, left_out: done - self.counted, value })
    }
}

fn needs_of_pieces<S: Statistic>(query: &S, worker: &Worker, pieces: usize) -> Vec<Need> {
    let mut needs: Vec<_> = query.models().into_iter().map(Need::Model).collect();
    let mut all = worker.existing_memo::<Vec<InProgress<S>>>().into_iter().flatten();
    if let Some(started) = all.find(|started| started.query == *query)
        && query.reads_regions()
    {
        let images = started.items[started.next_pieces(pieces)].iter();
        needs.extend(images.map(|&index| Need::Regions(Image { data: query.scope().data, index })));
    }
    needs
}

impl<S: Statistic> Query for S {
    type Answer = Arc<Partial<S::Value>>;
    const LANE: Lane = Lane::Statistics;
    const ANSWERS_KEPT: usize = KEPT;

    fn needs(&self, worker: &Worker) -> Vec<Need> {
        needs_of_pieces(self, worker, 1)
    }

    fn will_need(&self, worker: &Worker) -> Vec<Need> {
        needs_of_pieces(self, worker, LOOKAHEAD)
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        let data = worker.session.data(self.scope().data)?;
        let all = worker.memo::<Vec<InProgress<S>>>();
        let known = all.extract_if(.., |started| started.query == *self).next();
        let (started, reply) = match known {
            Some(mut started) => {
                let reply = started.advance(worker, &data);
                (started, reply)
            }
            // Starting is a piece of its own, after which a web page knows what to download.
            None => {
                let (sum, items) = self.start(worker, &data)?;
                let is_pretrained = |&model: &_| worker.session.extractor_of(model).is_tower();
                let images_per_piece =
                    if self.models().iter().any(is_pretrained) { 1 } else { S::IMAGES_PER_PIECE };
                let started = InProgress {
                    query: self.clone(),
                    sum,
                    items,
                    images_per_piece,
                    done: 0,
                    counted: 0,
                    reported: 0,
                };
                (started, Err(NoAnswer::Pending))
            }
        };
        if !matches!(reply, Err(NoAnswer::Failed(_))) {
            let all = worker.memo::<Vec<InProgress<S>>>();
            all.insert(0, started);
            all.truncate(KEPT);
        }
        reply.map(Arc::new)
    }

    fn is_complete(answer: &Self::Answer) -> bool {
        answer.is_complete()
    }
}
