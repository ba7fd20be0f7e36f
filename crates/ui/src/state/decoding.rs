//! The settings of the search, and the queries that follow from them for the open model and image.

use std::sync::Arc;

use boustro_core::{Activation, DecodeOptions, Trace};
use boustro_engine::{
    NoAnswer, Opened, Reply,
    queries::{AttentionChoice, CaptionAtLambda, Decode, Decoded, ImageDescription, Search},
};

use super::{Connection, Editing, Source, edits::EditHistories, words::Patterns};
use crate::widgets::shortened;

/// The λ slider has this many steps.
pub const LAMBDA_STEPS: usize = 100;

/// What the user has chosen. What is `None` is the model's own, so a choice outlasts the model.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SearchSettings {
    pub beam: Option<usize>,
    pub lambda: Option<f32>,
    pub activation: Option<Activation>,
    /// A pretrained model's instruction, and the most tokens that it may write.
    pub prompt: Option<String>,
    pub max_length: Option<usize>,
}

impl SearchSettings {
    /// What they mean for the open model. One with a single flow has no λ.
    pub fn options(&self, opened: &Opened) -> DecodeOptions {
        let mut options = opened
            .card()
            .map_or_else(DecodeOptions::default, |card| DecodeOptions::for_model(card));
        options.beam = self.beam.unwrap_or(options.beam);
        if opened.has_partner() {
            options.lambda = self.lambda;
            options.activation = self.activation;
        }
        if opened.pretrained().is_some() {
            (options.prompt, options.max_length) = (self.prompt.clone(), self.max_length);
        }
        options
    }

    /// Such as "λ = 0.1, beam 2".
    pub fn describe(&self, opened: &Opened) -> String {
        let DecodeOptions { beam, lambda, activation, prompt, .. } = self.options(opened);
        if !opened.has_partner() {
            let prompt = prompt.map(|it| format!(", “{}”", shortened(&it, 30))).unwrap_or_default();
            return format!("beam {beam}{prompt}");
        }
        let activation = match activation {
            Some(Activation::Relu) => ", ReLU",
            Some(Activation::Tanh) => ", tanh",
            None => "",
        };
        format!("λ = {}{activation}, beam {beam}", lambda.unwrap_or(opened.trained_lambda()))
    }

    /// The open model's search on an image. `None` if it cannot read the data.
    pub fn search(&self, opened: &Opened, image: usize) -> Option<Search> {
        let model = Source::OpenModel.model(opened).filter(|_| opened.can_caption())?;
        Some(Search { image: opened.image_at(image)?, model, options: self.options(opened) })
    }
}

/// The λ at a step of the slider, which runs from 0 to at least 1.
pub fn lambda_at(opened: &Opened, step: usize) -> f32 {
    step as f32 * opened.trained_lambda().ceil().max(1.0) / LAMBDA_STEPS as f32
}

/// A trace from a file.
pub struct SavedTrace {
    pub name: String,
    pub trace: Arc<Trace>,
    /// Its image, if that is in the open data.
    pub image: Option<usize>,
}

/// What the user has chosen, edited and typed about searches.
#[derive(Default)]
pub struct SearchState {
    pub settings: SearchSettings,
    /// The layer and head that the Flows view shows, once it has chosen.
    pub attention: Option<AttentionChoice>,
    pub(super) edits: EditHistories,
    pub patterns: Patterns,
    /// While there is one, the Flows view shows it in place of a search.
    pub saved_trace: Option<SavedTrace>,
}

impl SearchState {
    pub(super) fn decoding<'a>(
        &'a mut self,
        engine: &'a mut Connection,
        opened: &'a Opened,
        image: Option<usize>,
    ) -> Decoding<'a> {
        Decoding {
            engine,
            opened,
            image,
            settings: &mut self.settings,
            saved_trace: self.saved_trace.as_ref(),
            edits: self.edits.of(opened, image),
            attention: self.attention,
            patterns: &mut self.patterns,
        }
    }
}

/// The open image's search: what decides it, and the connection that answers for it.
pub struct Decoding<'a> {
    pub engine: &'a mut Connection,
    pub opened: &'a Opened,
    pub image: Option<usize>,
    pub settings: &'a mut SearchSettings,
    pub saved_trace: Option<&'a SavedTrace>,
    pub edits: Editing<'a>,
    attention: Option<AttentionChoice>,
    pub(super) patterns: &'a mut Patterns,
}

impl Decoding<'_> {
    /// The open image's id and references, once they are here.
    pub fn record(&self) -> Option<&ImageDescription> {
        self.engine.description(self.opened.image_at(self.image?)?)
    }

    /// The search on the open image, with its edits.
    pub fn search(&self) -> Option<Search> {
        let mut search = self.settings.search(self.opened, self.image?)?;
        search.options.edits = self.edits.current();
        Some(search)
    }

    /// Only the attention that is shown is asked of a server, and of a pretrained model, whose trace
    /// can take 100 MB. Otherwise all of it costs nothing, and another layer then shows at once.
    fn decode_query(&self) -> Reply<Decode> {
        let usual = self
            .opened
            .card()
            .map(|card| AttentionChoice { layer: card.attention_layer(), head: None });
        let is_costly = self.engine.is_remote() || self.opened.pretrained().is_some();
        let attention = self.attention.or(usual).filter(|_| is_costly);
        Ok(Decode { search: self.search().ok_or(NoAnswer::Pending)?, attention })
    }

    /// While a pretrained model searches, the words that it has written so far.
    pub fn words_so_far(&mut self) -> Option<String> {
        let is_slow = self.opened.pretrained().is_some() && self.saved_trace.is_none();
        let query = self.decode_query().ok().filter(|_| is_slow)?;
        let mut answers = self.engine.slot::<Decode>().answers.iter();
        match answers.rfind(|(other, _)| other.search.is_same(&query.search)) {
            Some((_, Ok(_) | Err(NoAnswer::Failed(_)))) => None,
            // The photo's regions may not be here yet.
            Some(_) => self.engine.words_so_far(query),
            None => Some(self.engine.words_so_far(query).unwrap_or_default()),
        }
    }

    /// What the Flows view shows. While λ moves, it may be a frame behind the slider.
    pub fn decoded(&mut self) -> Reply<Decoded> {
        if let Some(SavedTrace { trace, .. }) = self.saved_trace {
            return Ok(Decoded {
                trace: trace.clone(),
                ciders: Vec::new(),
                trained_caption: trace.caption.text.clone(),
                unedited_caption: None,
            });
        }
        self.engine.ask_or_earlier(
            self.decode_query()?,
            |Decode { search: a, .. }, Decode { search: b, .. }| {
                a.image.is_same(b.image) && a.model == b.model
            },
        )
    }

    /// The trace for exactly the current settings and edits, if it is here.
    pub fn current_trace(&mut self) -> Reply<Arc<Trace>> {
        if let Some(saved) = self.saved_trace {
            return Ok(saved.trace.clone());
        }
        self.engine.known(&self.decode_query()?).map(|decoded| decoded.trace)
    }

    /// [`Self::current_trace`] with at least this attention, or with all of it. It is asked for.
    pub fn trace_with(&mut self, attention: Option<AttentionChoice>) -> Reply<Arc<Trace>> {
        if let Some(saved) = self.saved_trace {
            return Ok(saved.trace.clone());
        }
        let mut query = self.decode_query()?;
        query.attention = query.attention.and(attention);
        self.engine.ask(query).map(|decoded| decoded.trace)
    }

    /// The open image's caption at each step of λ, as far as they are known.
    pub fn captions_by_lambda(&mut self) -> Vec<(f32, String)> {
        let Some(mut search) = self.search().filter(|_| self.opened.has_partner()) else {
            return Vec::new();
        };
        search.options.lambda = None;
        let mut captions = Vec::new();
        for step in 0..=LAMBDA_STEPS {
            let lambda = lambda_at(self.opened, step);
            let reply = self.engine.ask(CaptionAtLambda { lambda, search: search.clone() });
            if let Ok(caption) = reply
                && captions.len() == step
            {
                captions.push((lambda, caption));
            }
        }
        captions
    }
}
