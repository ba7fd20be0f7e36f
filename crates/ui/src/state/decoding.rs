//! The settings of the search, and the queries that follow from them for the open model and image.

use std::sync::Arc;

use boustro_core::{Activation, DecodeOptions, Trace};
use boustro_engine::{
    NoAnswer, Reply,
    queries::{AttentionChoice, CaptionAtLambda, Decode, Decoded, Search},
};

use super::{Source, Workspace};

/// The λ slider has this many steps.
pub const LAMBDA_STEPS: usize = 100;

/// What the user has chosen. What is `None` is the model's own, so a choice outlasts the model.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct SearchSettings {
    pub beam: Option<usize>,
    pub lambda: Option<f32>,
    pub activation: Option<Activation>,
}

/// A trace from a file.
pub struct SavedTrace {
    pub name: String,
    pub trace: Arc<Trace>,
    /// Its image, if that is in the open data.
    pub image: Option<usize>,
}

impl Workspace {
    pub fn has_partner(&self) -> bool {
        self.card().is_some_and(|card| card.architecture.has_partner())
    }

    pub fn trained_lambda(&self) -> f32 {
        self.card().map_or(0.0, |card| card.architecture.lambda)
    }

    /// The slider runs from 0 to this.
    pub fn lambda_limit(&self) -> f32 {
        self.trained_lambda().ceil().max(1.0)
    }

    pub fn lambda_at(&self, step: usize) -> f32 {
        step as f32 * self.lambda_limit() / LAMBDA_STEPS as f32
    }

    /// What `settings` mean for the open model. One with a single flow has no λ.
    pub fn options(&self, settings: SearchSettings) -> DecodeOptions {
        let mut options =
            self.card().map_or_else(DecodeOptions::default, |card| DecodeOptions::for_model(card));
        options.beam = settings.beam.unwrap_or(options.beam);
        if self.has_partner() {
            options.lambda = settings.lambda;
            options.activation = settings.activation;
        }
        options
    }

    /// Such as "λ = 0.1, beam 2".
    pub fn describe(&self, settings: SearchSettings) -> String {
        let DecodeOptions { beam, lambda, activation, .. } = self.options(settings);
        if !self.has_partner() {
            return format!("beam {beam}");
        }
        let activation = match activation {
            Some(Activation::Relu) => ", ReLU",
            Some(Activation::Tanh) => ", tanh",
            None => "",
        };
        format!("λ = {}{activation}, beam {beam}", lambda.unwrap_or(self.trained_lambda()))
    }

    /// The open model's search on an image. `None` if it cannot read the data.
    pub fn search_of(&self, image: usize, settings: SearchSettings) -> Option<Search> {
        let model = Source::OpenModel.model(&self.opened).filter(|_| self.can_caption())?;
        Some(Search { image: self.image_at(image)?, model, options: self.options(settings) })
    }

    /// The search on the open image, with its edits.
    pub fn search(&self) -> Option<Search> {
        let mut search = self.search_of(self.image?, self.settings)?;
        search.options.edits = self.edits();
        Some(search)
    }

    /// A server is asked only for the attention that is shown. Locally all of it costs nothing, and
    /// another layer then shows at once.
    fn decode_query(&self) -> Reply<Decode> {
        let usual =
            self.card().map(|card| AttentionChoice { layer: card.attention_layer(), head: None });
        let attention = self.attention.or(usual).filter(|_| self.engine.is_remote());
        Ok(Decode { search: self.search().ok_or(NoAnswer::Pending)?, attention })
    }

    /// What the Flows view shows. While λ moves, it may be a frame behind the slider.
    pub fn decoded(&mut self) -> Reply<Decoded> {
        if let Some(SavedTrace { trace, .. }) = &self.saved_trace {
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
        if let Some(saved) = &self.saved_trace {
            return Ok(saved.trace.clone());
        }
        self.engine.known(&self.decode_query()?).map(|decoded| decoded.trace)
    }

    /// [`Self::current_trace`] with all its attention, for saving.
    pub fn whole_trace(&mut self) -> Reply<Arc<Trace>> {
        if let Some(saved) = &self.saved_trace {
            return Ok(saved.trace.clone());
        }
        let query = Decode { attention: None, ..self.decode_query()? };
        self.engine.ask(query).map(|decoded| decoded.trace)
    }

    /// The open image's caption at each step of λ, as far as they are known.
    pub fn captions_by_lambda(&mut self) -> Vec<(f32, String)> {
        let Some(mut search) = self.search().filter(|_| self.has_partner()) else {
            return Vec::new();
        };
        search.options.lambda = None;
        let mut captions = Vec::new();
        for step in 0..=LAMBDA_STEPS {
            let lambda = self.lambda_at(step);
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
