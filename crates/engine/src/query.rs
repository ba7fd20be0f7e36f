//! The [`Query`] trait, and the list of all queries, from which the types that carry them are made.
//!
//! To add a query, put a struct in `queries` that implements [`Query`]: its answer, its lane, the
//! files that it needs, and `run`. `endings.rs` is a short example. Then add it to `queries!` below.
//!
//! Work over a split implements `Statistic` instead. It takes a few images at a time, reports as it
//! goes, and continues where it was when it is asked again. Only the statistics that were last on
//! screen run.

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind},
};

use boustro_core::Error;
use serde::{Deserialize, Serialize};

use super::{Image, Lane, ModelId, WantedRegions, Worker, queries::*, worker::crash};

/// A question for the engine. Its fields hold everything that the answer depends on, so equal
/// queries have equal answers, and an answer that is stored under its query cannot go stale.
pub trait Query: Registered + Clone + PartialEq + 'static {
    type Answer: Clone + 'static;

    const LANE: Lane;
    /// How many of these [`Self::run_batch`] takes at once.
    const BATCH: usize = 1;
    /// How many answers the interface keeps.
    const ANSWERS_KEPT: usize = 4;

    /// The models, regions and photos that the next call of [`Self::run`] reads. A web page downloads
    /// them first, so a query that reads any must list them.
    fn needs(&self, worker: &Worker) -> Vec<Need>;

    /// What the next several calls read, for a page to download ahead of time.
    fn will_need(&self, worker: &Worker) -> Vec<Need> {
        self.needs(worker)
    }

    /// Does one short piece of work. It is called again after [`NoAnswer::Pending`], and after an
    /// answer that is not complete.
    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer>;

    /// One reply for each query, for those that are faster together.
    fn run_batch(batch: &[Self], worker: &mut Worker) -> Vec<Reply<Self::Answer>> {
        batch.iter().map(|query| query.run(worker)).collect()
    }

    fn is_complete(_: &Self::Answer) -> bool {
        true
    }

    /// Whether the engine is done with the query after this reply.
    fn is_final(reply: &Reply<Self::Answer>) -> bool {
        match reply {
            Ok(answer) => Self::is_complete(answer),
            Err(NoAnswer::Pending) => false,
            Err(NoAnswer::NeedsFeatures { .. } | NoAnswer::Failed(_)) => true,
        }
    }
}

pub type Reply<T> = Result<T, NoAnswer>;

/// Why a query has no answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum NoAnswer {
    Pending,
    /// The photo has no features yet. Ask again once [`super::Extracted::all`] exceeds `extracted`.
    NeedsFeatures {
        extracted: usize,
        wanted: WantedRegions,
    },
    Failed(Error),
}

impl From<Error> for NoAnswer {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Something that a query reads, and that is a file of its own on a web site.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "wasm32"), allow(dead_code, reason = "only a page downloads"))]
pub enum Need {
    Model(ModelId),
    Regions(Image),
    /// A photo, and the longest side that it is needed at.
    Photo(Image, u32),
    /// By its position among those of a model that the site cannot run.
    StoredTrace(usize),
}

/// A type that is in the list at the end of this file.
#[diagnostic::on_unimplemented(note = "add `{Self}` to `queries!` in crates/engine/src/query.rs")]
pub trait Registered {
    const KIND: QueryKind;

    fn into_any(self) -> AnyQuery;
}

/// What running a batch gives.
#[derive(Default)]
pub struct BatchOutcome {
    pub answers: Vec<AnyAnswer>,
    /// The queries that need not run again.
    pub finished: Vec<AnyQuery>,
}

fn run_typed<Q: Query>(
    batch: Vec<Q>,
    worker: &mut Worker,
    wrap: fn(Q, Reply<Q::Answer>) -> AnyAnswer,
) -> BatchOutcome {
    let replies = catch_unwind(AssertUnwindSafe(|| Q::run_batch(&batch, worker)))
        .unwrap_or_else(|_| vec![Err(crash().into()); batch.len()]);
    let mut outcome = BatchOutcome::default();
    for (query, reply) in batch.into_iter().zip(replies) {
        if Q::is_final(&reply) {
            outcome.finished.push(query.clone().into_any());
        }
        if !matches!(reply, Err(NoAnswer::Pending)) {
            outcome.answers.push(wrap(query, reply));
        }
    }
    outcome
}

macro_rules! queries {
    ($($name:ident),* $(,)?) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum QueryKind { $($name),* }

        /// A query of any kind, as a transport carries it.
        #[derive(Clone, PartialEq, Serialize, Deserialize)]
        pub enum AnyQuery { $($name(Box<$name>)),* }

        /// A query of any kind, with its reply.
        #[derive(Serialize, Deserialize)]
        pub enum AnyAnswer { $($name(Box<($name, Reply<<$name as Query>::Answer>)>)),* }

        $(impl Registered for $name {
            const KIND: QueryKind = QueryKind::$name;

            fn into_any(self) -> AnyQuery {
                AnyQuery::$name(Box::new(self))
            }
        })*

        impl QueryKind {
            pub fn lane(self) -> Lane {
                match self { $(Self::$name => $name::LANE),* }
            }

            /// The interface never asks for more queries of this kind at once.
            pub fn answers_kept(self) -> usize {
                match self { $(Self::$name => $name::ANSWERS_KEPT),* }
            }

            pub(super) fn batch_size(self) -> usize {
                match self { $(Self::$name => $name::BATCH),* }
            }

            pub(super) fn run(self, batch: Vec<AnyQuery>, worker: &mut Worker) -> BatchOutcome {
                match self {
                    $(Self::$name => {
                        let typed = batch.into_iter().filter_map(|query| match query {
                            AnyQuery::$name(query) => Some(*query),
                            _ => None,
                        });
                        let wrap = |query, reply| AnyAnswer::$name(Box::new((query, reply)));
                        run_typed(typed.collect(), worker, wrap)
                    })*
                }
            }
        }

        #[cfg_attr(not(target_arch = "wasm32"), allow(dead_code, reason = "only a page downloads"))]
        impl AnyQuery {
            pub fn kind(&self) -> QueryKind {
                match self { $(Self::$name(_) => QueryKind::$name),* }
            }

            pub(super) fn needs(&self, worker: &Worker) -> Vec<Need> {
                let mut needs = match self { $(Self::$name(query) => query.needs(worker)),* };
                needs.extend(worker.session.stored_need(self));
                needs
            }

            pub(super) fn will_need(&self, worker: &Worker) -> Vec<Need> {
                let mut needs = match self { $(Self::$name(query) => query.will_need(worker)),* };
                needs.extend(worker.session.stored_need(self));
                needs
            }
        }

        impl AnyAnswer {
            pub fn kind(&self) -> QueryKind {
                match self { $(Self::$name(_) => QueryKind::$name),* }
            }

            /// The kind `Q`, and a `(Q, Reply<Q::Answer>)`.
            pub fn into_parts(self) -> (QueryKind, Box<dyn Any>) {
                match self { $(Self::$name(pair) => (QueryKind::$name, pair)),* }
            }
        }
    };
}

// Within a lane, the earlier ones are more urgent.
queries![
    LocateImage,
    DescribeImage,
    Decode,
    Fill,
    Alternatives,
    WordConfidences,
    Complete,
    Confidence,
    EndingFixes,
    Rescore,
    RankSentence,
    Attend,
    DescribeModel,
    CheckOutput,
    ReadRecipe,
    CheckRun,
    ListRuns,
    ListFolder,
    ListUploads,
    ResultIds,
    FindImages,
    CorrectionsTable,
    Photo,
    Thumbnail,
    Evidence,
    CaptionAtLambda,
    Caption,
    CaptionOf,
    CheckpointCaptions,
    PlanRun,
    AllCaptions,
    Failures,
    Compare,
    EndingRate,
    LambdaSweep,
    PilotStudy,
];
