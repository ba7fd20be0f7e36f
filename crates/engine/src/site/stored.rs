//! A pretrained model on a static site. A page cannot run one, so the site holds its caption and its
//! trace for each image, and queries about it are answered from those.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use boustro_core::{
    DecodeOptions, Direction, Error, ImageId, InFile, Result, Trace,
    files::{Bytes, received},
    formats::text,
    model::ModelCard,
};
use serde::{Deserialize, Serialize};

use crate::{
    AnyAnswer, Image, ModelId, ModelInfo, ModelSource, Need, OpenData, Reply, Session,
    queries::{Attended, Decoded, ModelDescription, ScoredCaption, Search},
    query::AnyQuery,
};

/// No model's file has this id, short of a collision of hashes.
const SOURCE: ModelSource = ModelSource::File(0);

/// The site's file for the model. The site's version covers its format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct StoredModel {
    name: String,
    card: Arc<ModelCard>,
    /// The name of the data that it has captioned.
    data: String,
    captions: Vec<StoredCaption>,
}

#[derive(Serialize, Deserialize)]
struct StoredCaption {
    image: ImageId,
    text: String,
    confidence: Vec<f32>,
    is_cut: bool,
}

/// The file with the trace of the caption at this position.
pub fn trace_file(number: usize) -> PathBuf {
    format!("models/traces/{number}.json").into()
}

impl StoredModel {
    #[cfg(not(target_arch = "wasm32"))]
    pub fn new(name: &str, card: &ModelCard, data: &str) -> Self {
        let mut card = ModelCard { training_images: Vec::new(), ..card.clone() };
        if let Some(pretrained) = &mut card.pretrained {
            // It may be a local path.
            name.clone_into(&mut pretrained.source);
        }
        Self { name: name.into(), card: card.into(), data: data.into(), captions: Vec::new() }
    }

    /// The options that the traces are to be made with.
    pub fn options(card: &ModelCard) -> DecodeOptions {
        DecodeOptions { confidence: true, ..DecodeOptions::for_model(card) }
    }

    /// Adds an image's caption. Returns the name and the content of its trace's file.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn add(&mut self, image: ImageId, mut trace: Trace) -> (PathBuf, Vec<u8>) {
        // It is stored as a whole trace, of a model with that one layer and head.
        trace.keep_attention(self.card.attention_layer(), None);
        (trace.layers, trace.heads, trace.is_reduced) = (1, 1, false);
        (trace.image, trace.model) = (Some(image.clone()), Some(self.name.clone()));
        let mut json = Vec::new();
        crate::export::write_json(&mut json, &trace).expect("a trace is plain data");
        let is_cut = trace.caption.is_cut();
        let boustro_core::Caption { text, confidence, .. } = trace.caption;
        self.captions.push(StoredCaption { image, text, confidence, is_cut });
        (trace_file(self.captions.len() - 1), json)
    }

    /// `None` unless a page has downloaded such a model under this name.
    pub(crate) fn open(name: &Path) -> Option<Result<Self>> {
        let bytes = received::get(name).filter(|bytes| bytes.starts_with(br#"{"name":"#))?;
        Some(text::decode(&bytes).and_then(|it| text::json(&it, "a site's model")).in_file(name))
    }

    pub(crate) fn info(&self) -> ModelInfo {
        let (name, card) = (self.name.clone(), self.card.clone());
        ModelInfo { source: SOURCE, path: name.clone().into(), name, card, training_image_count: 0 }
    }

    /// Why nothing but the stored searches can be shown.
    pub(crate) fn cannot_run(&self) -> Error {
        let name = &self.name;
        Error::new(
            format!("this site stores the captions and searches of {name}, and cannot run it"),
            "Choose a bundled model, or use the desktop program",
        )
    }

    pub(crate) fn check_data(&self, data: &OpenData) -> Result<()> {
        if data.catalog().name == self.data { Ok(()) } else { Err(self.cannot_run()) }
    }

    fn position(&self, data: &OpenData, image: usize, options: &DecodeOptions) -> Result<usize> {
        self.check_data(data)?;
        let id = &data.record(image)?.id;
        let is_stored =
            Self::options(&self.card) == DecodeOptions { confidence: true, ..options.clone() };
        let position = self.captions.iter().position(|caption| caption.image == *id);
        position.filter(|_| is_stored).ok_or_else(|| self.cannot_run())
    }

    pub(crate) fn text(
        &self,
        data: &OpenData,
        image: usize,
        options: &DecodeOptions,
    ) -> Result<String> {
        Ok(self.captions[self.position(data, image, options)?].text.clone())
    }

    fn caption(&self, data: &OpenData, search: &Search) -> Reply<ScoredCaption> {
        let image = search.image.index;
        let stored = &self.captions[self.position(data, image, &search.options)?];
        Ok(ScoredCaption {
            text: stored.text.clone(),
            confidence: stored.confidence.clone(),
            winner: Some(Direction::L2r),
            cider: data.cider(image, &stored.text),
            is_cut: stored.is_cut,
            is_unfamiliar: false,
            split: data.record(image)?.split,
        })
    }

    fn trace(&self, data: &OpenData, search: &Search) -> Reply<Arc<Trace>> {
        let file = trace_file(self.position(data, search.image.index, &search.options)?);
        Ok(Arc::new(Trace::read(&Bytes::open(&file)?).in_file(file)?))
    }

    fn decoded(&self, data: &OpenData, search: &Search) -> Reply<Decoded> {
        let trace = self.trace(data, search)?;
        let trained_caption = trace.caption.text.clone();
        let ciders = Vec::from_iter(data.cider(search.image.index, &trained_caption));
        Ok(Decoded { trace, ciders, trained_caption, unedited_caption: None })
    }
}

impl Session {
    pub(crate) fn stored(&self, model: ModelId) -> Option<&StoredModel> {
        self.stored_model.as_deref().filter(|_| model.source == SOURCE)
    }

    /// The trace that a query reads, if it is about a stored search.
    pub(crate) fn stored_need(&self, query: &AnyQuery) -> Option<Need> {
        let search = match query {
            AnyQuery::Decode(query) => &query.search,
            AnyQuery::Attend(query) => &query.0,
            _ => return None,
        };
        let (stored, data) = (self.stored(search.model)?, self.data(search.image.data).ok()?);
        stored.position(&data, search.image.index, &search.options).ok().map(Need::StoredTrace)
    }

    /// `None` if the query is not about the stored model, or needs it to run.
    pub(crate) fn stored_answer(&self, query: &AnyQuery) -> Option<AnyAnswer> {
        let about = |model, image: Image| Some((self.stored(model)?, self.data(image.data).ok()?));
        Some(match query.clone() {
            AnyQuery::Decode(query) => {
                let (stored, data) = about(query.search.model, query.search.image)?;
                let reply = stored.decoded(&data, &query.search);
                AnyAnswer::Decode((*query, reply).into())
            }
            AnyQuery::Attend(query) => {
                let (stored, data) = about(query.0.model, query.0.image)?;
                let reply = stored.trace(&data, &query.0).map(|trace| Attended { trace, layer: 0 });
                AnyAnswer::Attend((*query, reply).into())
            }
            AnyQuery::Caption(query) => {
                let (stored, data) = about(query.0.model, query.0.image)?;
                let reply = stored.caption(&data, &query.0);
                AnyAnswer::Caption((*query, reply).into())
            }
            AnyQuery::CaptionOf(query) => {
                let (stored, data) = about(query.system.source.model()?, query.image)?;
                let text = stored.text(&data, query.image.index, &query.system.options);
                AnyAnswer::CaptionOf((*query, text.map(Some).map_err(Into::into)).into())
            }
            AnyQuery::DescribeModel(query) => {
                let description = ModelDescription::of(&self.stored(query.0)?.card);
                AnyAnswer::DescribeModel((*query, Ok(description)).into())
            }
            _ => return None,
        })
    }
}
