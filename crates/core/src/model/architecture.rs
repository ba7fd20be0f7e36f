//! A model's family and hyperparameters, in the flat form in which checkpoints and recipes store
//! them. Each family makes its own config from this.

use boustro_ops::Activation;
use serde::{Deserialize, Serialize};

use super::{
    Coupling,
    cblstm::CblstmConfig,
    cbtrans::CbtransConfig,
    futurecap::{FuturecapConfig, TeacherKind},
    network::{Capabilities, NetworkConfig, NetworkSize},
    smolvlm::SmolvlmConfig,
};
use crate::{Error, Result, text::Direction};

/// Which network a model has. Ask [`Architecture::capabilities`] for what it can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Cbtrans,
    Cblstm,
    Futurecap,
    Smolvlm,
}

/// The flows of a model. A flow is one direction of writing, and one decoder runs all flows at
/// once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(strum::EnumIter, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Flows {
    /// Left to right and right to left.
    #[default]
    Both,
    /// Left to right only.
    L2r,
    /// Right to left only.
    R2l,
    /// Two flows that both run left to right: the paper's control.
    #[serde(rename = "l2r+l2r")]
    #[strum(disabled, serialize = "l2r+l2r")]
    L2rTwice,
}

impl Flows {
    #[doc(hidden)]
    pub fn directions(self) -> &'static [Direction] {
        match self {
            Self::Both => &[Direction::L2r, Direction::R2l],
            Self::L2r => &[Direction::L2r],
            Self::R2l => &[Direction::R2l],
            Self::L2rTwice => &[Direction::L2r, Direction::L2r],
        }
    }
}

/// The settings of all families side by side. A family ignores those that it has no use for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Architecture {
    pub family: Family,
    pub width: usize,
    pub flows: Flows,
    /// The interaction weight that the model is trained with.
    pub lambda: f32,
    pub activation: Activation,

    // CBTrans and FutureCap
    pub feed_forward: usize,
    pub heads: usize,
    pub encoder_layers: usize,
    pub decoder_layers: usize,

    // CBTrans
    /// Unless it is 0, each layer reads the partner flow through projections of its own, of this
    /// width. That is Boustro's extension; in the paper the flows share them.
    pub partner_width: usize,

    // CBLSTM
    pub embedding_width: usize,
    pub attention_width: usize,

    // FutureCap
    pub memory_slots: usize,
    pub teacher: TeacherKind,
    /// Unless it is 0, an image is one feature vector, which a linear layer expands to this many
    /// regions.
    pub pseudo_regions: usize,

    // SmolVLM, whose other sizes are those of its files
    /// The rank of the LoRA adapters, or 0 for none.
    pub adapter_rank: usize,
}

/// The published CBTrans.
impl Default for Architecture {
    fn default() -> Self {
        Self {
            family: Family::Cbtrans,
            width: 512,
            flows: Flows::Both,
            lambda: 0.1,
            activation: Activation::Relu,
            feed_forward: 2048,
            heads: 8,
            encoder_layers: 6,
            decoder_layers: 6,
            partner_width: 0,
            embedding_width: 1024,
            attention_width: 512,
            memory_slots: 40,
            teacher: TeacherKind::SharedEncoder,
            pseudo_regions: 0,
            adapter_rank: 0,
        }
    }
}

impl Architecture {
    pub(super) fn config(&self) -> Box<dyn NetworkConfig> {
        match self.family {
            Family::Cbtrans => Box::new(CbtransConfig::new(self)),
            Family::Cblstm => Box::new(CblstmConfig::new(self)),
            Family::Futurecap => Box::new(FuturecapConfig::new(self)),
            Family::Smolvlm => Box::new(SmolvlmConfig(self.clone())),
        }
    }

    pub fn capabilities(&self) -> Capabilities {
        self.config().capabilities()
    }

    /// The family and its main sizes, such as "CBLSTM, width 256".
    pub fn describe(&self) -> String {
        self.config().describe()
    }

    pub fn size(&self, feature_width: usize, vocabulary_size: usize) -> NetworkSize {
        self.config().size(feature_width, vocabulary_size)
    }

    /// The number of layers that attend to the regions, and of heads in each.
    pub fn attention_shape(&self) -> (usize, usize) {
        let capabilities = self.capabilities();
        (capabilities.attention_layers, capabilities.attention_heads)
    }

    /// Whether there is a masked decoder.
    pub fn has_teacher(&self) -> bool {
        self.capabilities().has_teacher
    }

    /// Whether there are two flows.
    pub fn has_partner(&self) -> bool {
        self.flows.directions().len() > 1
    }

    /// If an image enters as one feature vector: the number of pseudo-regions that it expands to.
    pub fn expansion(&self) -> Option<usize> {
        self.capabilities().pseudo_regions
    }

    /// The λ and activation that the model decodes with by default.
    pub fn coupling(&self) -> Coupling {
        Coupling { lambda: self.lambda, activation: self.activation }
    }

    /// The coupling with which a flow's own weights are trained. Partner projections are left out
    /// of that, and have a stage of their own.
    pub fn training_coupling(&self) -> Coupling {
        if self.partner_width > 0 { Coupling::INDEPENDENT } else { self.coupling() }
    }

    /// The beam size of the model's paper.
    pub fn beam(&self) -> usize {
        self.capabilities().default_beam
    }

    pub fn validate(&self) -> Result<()> {
        let sizes = [
            ("width", self.width, 2..=8192),
            ("feed-forward", self.feed_forward, 1..=32_768),
            ("heads", self.heads, 1..=128),
            ("encoder-layers", self.encoder_layers, 0..=96),
            ("decoder-layers", self.decoder_layers, 1..=96),
            ("partner-width", self.partner_width, 0..=8192),
            ("embedding-width", self.embedding_width, 1..=8192),
            ("attention-width", self.attention_width, 1..=8192),
            ("memory-slots", self.memory_slots, 0..=1024),
            ("pseudo-regions", self.pseudo_regions, 0..=100),
            ("adapter-rank", self.adapter_rank, 0..=256),
        ];
        for (name, value, range) in sizes {
            Error::unless_within(name, value, range)?;
        }
        self.config().validate()?;
        if self.partner_width > 0 && (self.family, self.flows) != (Family::Cbtrans, Flows::Both) {
            let cause = "only a CBTrans with both flows can have partner projections";
            return Err(Error::new(cause, "Set partner-width to 0, or use such a model"));
        }
        Error::unless_within("lambda", self.lambda, -100.0..=100.0)
    }
}
