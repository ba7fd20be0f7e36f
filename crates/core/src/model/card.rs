//! The model card: what a checkpoint stores beside the weights, such as the architecture, the
//! vocabulary and the training history.

use serde::{Deserialize, Serialize};

use super::Architecture;
use crate::{
    Error, ImageId, Regions, Result,
    images::regions::Place,
    text::{Direction, Vocabulary, plain_words},
};

/// The most tokens that a flow can write.
pub const MAX_LENGTH: usize = 200;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ModelCard {
    pub architecture: Architecture,
    pub feature_width: usize,
    /// The extractor that made the training features, if the data named one.
    pub extractor: Option<String>,
    pub vocabulary: Vocabulary,
    /// The default limit on decoding steps.
    pub max_length: usize,
    #[serde(default)]
    pub decoding: DecodeDefaults,
    /// The decoder layer whose attention points best at objects on the validation split.
    pub pointing_layer: Option<usize>,
    /// A [key](crate::images::training_key) for each image that the model was trained on, sorted.
    pub training_images: Vec<ImageId>,
    /// Clusters of those photos' features, for flagging unfamiliar ones. `None` if they were too few.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub photo_clusters: Option<super::PhotoClusters>,
    pub history: Vec<Stage>,
    /// Where the weights are, if the checkpoint holds only adapters for them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pretrained: Option<Pretrained>,
}

/// A model from Hugging Face.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pretrained {
    /// Its short name, its name on the Hub, or its folder.
    pub source: String,
    /// The instruction that it gets unless another is given.
    pub prompt: String,
    /// A digest of its decoder's last layer, which tells it from another model of that name.
    pub digest: String,
    /// Whether a caption for `prompt` stops where a second sentence would start.
    #[serde(default)]
    pub one_sentence: bool,
}

/// How a model decodes unless it is told otherwise. The defaults are the papers'.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct DecodeDefaults {
    /// Taken from the log-probability of a content word that the sentence has already.
    pub repeat_penalty: f32,
    /// Whether a sentence may have a dangling word at neither of its ends.
    pub block_endings: bool,
}

impl DecodeDefaults {
    pub fn validate(&self) -> Result<()> {
        Error::unless_within("the repeat penalty", self.repeat_penalty, 0.0..=100.0)
    }
}

/// One training run in a model's history.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Stage {
    pub recipe: String,
    pub steps: u64,
    pub seed: Option<u64>,
    pub val_cider: Option<f64>,
    /// Whether the run taught the model bad endings on purpose (`induce-steps`).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub induced: bool,
}

impl ModelCard {
    /// The card of a model that has not been trained.
    pub fn new(architecture: Architecture, feature_width: usize, vocabulary: Vocabulary) -> Self {
        Self {
            architecture,
            feature_width,
            extractor: None,
            vocabulary,
            max_length: 20,
            decoding: DecodeDefaults::default(),
            pointing_layer: None,
            training_images: Vec::new(),
            photo_clusters: None,
            history: Vec::new(),
            pretrained: None,
        }
    }

    pub fn validate(&self) -> Result<()> {
        self.architecture.validate()?;
        self.decoding.validate()?;
        Error::unless_within("the feature width", self.feature_width, 1..=65_536)?;
        Error::unless_within("the vocabulary size", self.vocabulary.size(), 2..=1 << 20)?;
        Error::unless_within("the pointing layer", self.attention_layer(), 0..=self.last_layer())?;
        Error::unless_within("max-length", self.max_length, 1..=MAX_LENGTH)
    }

    fn last_layer(&self) -> usize {
        self.architecture.attention_shape().0 - 1
    }

    /// The decoder layer whose attention is shown by default.
    pub fn attention_layer(&self) -> usize {
        self.pointing_layer.unwrap_or(self.last_layer())
    }

    /// A flow's start token. The second flow always has the R2L one, even if it runs left to right.
    pub fn start_token(&self, flow: usize) -> u32 {
        let first = self.architecture.flows.directions()[0];
        self.vocabulary.start(if flow == 0 { first } else { Direction::R2l })
    }

    /// The boxes and labels of what the decoder attends to. Pseudo-regions have neither.
    pub fn places(&self, regions: &Regions) -> Vec<Place> {
        match self.architecture.expansion() {
            Some(count) => vec![Place::default(); count],
            None => regions.places.clone(),
        }
    }

    /// Splits a typed sentence into words, and looks up their tokens. Unknown words become `UNK`.
    pub fn tokenise(&self, text: &str) -> Result<(Vec<String>, Vec<u32>)> {
        let words: Vec<_> = plain_words(text).collect();
        if words.is_empty() {
            return Err(Error::new(
                "the sentence has no words",
                "Write one, such as: a dog on a beach",
            ));
        }
        if words.len() > self.max_length {
            let cause = format!(
                "the sentence has {} words, but the model reads at most {}",
                words.len(),
                self.max_length
            );
            return Err(Error::new(cause, "Shorten it"));
        }
        let token = |word: &String| {
            let unreadable =
                || Error::new(format!("the model does not know “{word}”"), "Use another word");
            self.vocabulary.token(word).ok_or_else(unreadable)
        };
        let tokens = words.iter().map(token).collect::<Result<_>>()?;
        Ok((words, tokens))
    }

    pub fn has_induced_endings(&self) -> bool {
        self.history.iter().any(|stage| stage.induced)
    }

    /// Fails if the model cannot take these features.
    pub fn check_regions(&self, regions: &Regions) -> Result<()> {
        if self.architecture.expansion().is_some() && regions.count() != 1 {
            let cause = format!("the model reads one vector for an image, not {}", regions.count());
            return Err(Error::new(cause, "Use such features, or a model with pseudo-regions = 0"));
        }
        self.check_feature_width(regions.width)
    }

    pub fn check_feature_width(&self, width: usize) -> Result<()> {
        if width == self.feature_width {
            return Ok(());
        }
        let source = self.extractor.as_ref().map(|name| format!(" (made by {name})"));
        Err(Error::new(
            format!(
                "the features are {width} wide, but the model reads features {} wide{}",
                self.feature_width,
                source.unwrap_or_default()
            ),
            "Use the features that the model was trained on, or a model trained on these",
        ))
    }

    /// Fails if the features have another width than those that the model learnt, or are known to
    /// come from another extractor.
    pub fn check_features(&self, width: usize, extractor: Option<&str>) -> Result<()> {
        self.check_feature_width(width)?;
        match self.extractor.as_deref().zip(extractor) {
            Some((trained, given)) if trained != given => Err(Error::new(
                format!("the features come from {given}, but the model reads those of {trained}"),
                "Use the features that the model was trained on, or train a new model on these",
            )),
            _ => Ok(()),
        }
    }
}
