//! The captioning networks, and [`Model`], which puts any of them behind one interface.
//!
//! Each family has a folder, and implements the traits of [`network`]:
//!
//! - [`cbtrans`] and [`cblstm`]: Song, Zhou et al., *Image Captioning via Compact Bidirectional
//!   Architecture*. One decoder writes two *flows* at once, left to right and right to left.
//! - [`futurecap`]: Fei et al., *Efficient Modeling of Future Context for Image Captioning*.
//! - [`smolvlm`]: Hugging Face's pretrained SmolVLM, a Llama decoder that reads the image as tokens.
//!
//! `reference` has the first three once more, in a page of plain candle-nn. Read those first.
//!
//! [`transformer`] holds the encoder and decoder that CBTrans and FutureCap share. The same layers
//! serve teacher forcing ([`Model::forward`]) and step-by-step decoding ([`Model::session`]).

mod architecture;
mod attention_maps;
mod card;
mod cblstm;
mod cbtrans;
mod features;
mod futurecap;
mod network;
mod new_words;
mod parameters;
mod pass;
mod photo_clusters;
#[cfg(test)]
mod reference;
mod scoring;
mod session;
mod smolvlm;
mod synthetic;
mod teacher_forcing;
#[cfg(test)]
pub mod toy;
mod transformer;

pub use architecture::{Architecture, Family, Flows};
pub use attention_maps::{Attention, AttentionMaps};
use boustro_ops::{Device, Tensor, log_softmax};
pub use card::{DecodeDefaults, MAX_LENGTH, ModelCard, Pretrained, Stage};
pub use features::{FEATURE_MEAN, FEATURE_SCALE};
pub use futurecap::{FUTURECAP_BEAM, TEACHER_PREFIX, separate_teacher};
pub use network::Memory;
pub use new_words::{OUTPUT_BIAS, OUTPUT_WEIGHT, add_words, is_per_token, remove_added_words};
pub(crate) use parameters::Parameters;
pub use parameters::{DeviceTensors, Tensors, initial_tensors};
pub use pass::{DropoutRates, Pass};
pub use photo_clusters::{DecodedClusters, Familiarity, PhotoClusters, mean_feature};
pub use session::{Session, StepInput, StepOutput};
#[cfg(not(target_arch = "wasm32"))]
pub use smolvlm::{peft_adapter, pretrained_card};
pub use teacher_forcing::{DecoderInput, DecoderOutput, FlowInput, MaskedSentence, Pair};
use tracing::info_span;
pub use transformer::is_partner_tensor;

use self::network::{MaskedDecoder, Network, Trainable};
use crate::{Activation, Error, Regions, Result};

/// A captioning network with its vocabulary and settings.
pub struct Model {
    card: ModelCard,
    network: Box<dyn Network>,
    device: Device,
}

/// How two flows interact: each adds `λ · activation(x)`, where `x` comes from the other flow,
/// its *partner*. At λ = 0 they are independent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Coupling {
    pub lambda: f32,
    pub activation: Activation,
}

impl Coupling {
    pub const INDEPENDENT: Self = Self { lambda: 0.0, activation: Activation::Relu };
}

impl Model {
    /// Builds the network from `tensors`, on `device`.
    #[doc(hidden)]
    pub fn new(card: ModelCard, tensors: &Tensors, device: &Device) -> Result<Self> {
        Self::with_device_tensors(card, tensors, &DeviceTensors::new(), device)
    }

    /// [`Self::new`], where some tensors are `on_device` already. The network shares their memory.
    #[doc(hidden)]
    pub fn with_device_tensors(
        card: ModelCard,
        others: &Tensors,
        on_device: &DeviceTensors,
        device: &Device,
    ) -> Result<Self> {
        let _span = info_span!("build model").entered();
        card.validate()?;
        let parameters = Parameters::stored(others, on_device, device);
        let network = card.architecture.config().build(&card, &parameters)?;
        Ok(Self { card, network, device: device.clone() })
    }

    #[doc(hidden)]
    pub fn device(&self) -> &Device {
        &self.device
    }

    #[doc(hidden)]
    pub fn card(&self) -> &ModelCard {
        &self.card
    }

    /// Checks the features of `images`, and runs the encoder.
    #[doc(hidden)]
    pub fn encode(&self, images: &[Regions]) -> Result<Memory> {
        let _span = info_span!("encoder").entered();
        images.iter().try_for_each(|regions| self.card.check_regions(regions))?;
        self.network.encode(images)
    }

    fn trainable(&self) -> Result<&dyn Trainable> {
        let refusal = || Error::new("this model can only write captions", "Use a bundled model");
        self.network.trainable().ok_or_else(refusal)
    }

    /// [`Self::encode`], with the dropout of `pass`.
    #[doc(hidden)]
    pub fn encode_for_training(&self, images: &[Regions], pass: &mut Pass) -> Result<Memory> {
        let _span = info_span!("encoder").entered();
        images.iter().try_for_each(|regions| self.card.check_regions(regions))?;
        self.trainable()?.encode_for_training(images, pass)
    }

    /// `memory`, with an `instruction` in place of the card's.
    #[doc(hidden)]
    pub fn with_prompt(&self, memory: Memory, instruction: Option<&str>) -> Result<Memory> {
        let Some(instruction) = instruction else { return Ok(memory) };
        Ok(Memory { prompt: self.network.prompt(instruction)?, ..memory })
    }

    /// Runs the decoder over all positions of `inputs`.
    #[doc(hidden)]
    pub fn forward(
        &self,
        memory: &Memory,
        inputs: &[DecoderInput],
        pass: &mut Pass,
    ) -> Result<DecoderOutput> {
        let _span = info_span!("decoder").entered();
        self.trainable()?.forward(memory, inputs, pass)
    }

    /// [`Self::forward`] on captions, with every word and the end token as targets.
    #[doc(hidden)]
    pub fn teacher_force(
        &self,
        memory: &Memory,
        pairs: &[Pair],
        pass: &mut Pass,
    ) -> Result<DecoderOutput> {
        let inputs: Vec<_> = pairs.iter().map(|pair| pair.decoder_input(&self.card)).collect();
        self.forward(memory, &inputs, pass)
    }

    /// The log-probabilities at the rows of [`Self::teacher_force`], `[targets, vocabulary]`, and
    /// each row's target. The network need not be trainable.
    #[doc(hidden)]
    pub fn score(&self, memory: &Memory, pairs: &[Pair]) -> Result<(Tensor, Vec<u32>)> {
        let inputs: Vec<_> = pairs.iter().map(|pair| pair.decoder_input(&self.card)).collect();
        if self.network.trainable().is_none() {
            return scoring::by_steps(&*self.network, memory, &inputs, self.card.vocabulary.end());
        }
        let output = self.forward(memory, &inputs, &mut Pass::without_dropout())?;
        Ok((log_softmax(&output.logits)?, output.targets))
    }

    /// Starts step-by-step decoding. A key-value cache grows by `expected_rows` at a time.
    #[doc(hidden)]
    pub fn session<'a>(
        &'a self,
        memory: &'a Memory,
        expected_rows: usize,
    ) -> Box<dyn Session + 'a> {
        self.network.session(memory, expected_rows)
    }

    fn teacher(&self) -> Result<&dyn MaskedDecoder> {
        self.network.teacher().ok_or_else(|| {
            Error::new(
                "the model has no masked decoder",
                "Use a FutureCap model, such as the bundled futurecap",
            )
        })
    }

    /// Fails, with advice, if the model has no masked decoder.
    #[doc(hidden)]
    pub fn check_teacher(&self) -> Result<()> {
        self.teacher().map(drop)
    }

    /// Encodes `images` for the masked decoder. `student` is [`Self::encode`] of the same images.
    #[doc(hidden)]
    pub fn encode_for_teacher(
        &self,
        images: &[Regions],
        student: &Memory,
        pass: &mut Pass,
    ) -> Result<Memory> {
        let _span = info_span!("teacher encoder").entered();
        self.teacher()?.encode(images, student, pass)
    }

    /// The masked decoder's predictions for the masked tokens, of which there is at least one.
    #[doc(hidden)]
    pub fn predict_masked(
        &self,
        memory: &Memory,
        sentences: &[MaskedSentence],
        pass: &mut Pass,
    ) -> Result<DecoderOutput> {
        let _span = info_span!("teacher decoder").entered();
        self.teacher()?.predict_masked(memory, sentences, pass)
    }
}
