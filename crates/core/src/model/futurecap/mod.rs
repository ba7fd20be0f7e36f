//! FutureCap: a left-to-right transformer (the *student*, the paper's AIC) that is trained beside
//! a masked decoder (the *teacher*, its NAIC). Only the student writes captions.
//!
//! Both are post-norm transformers. The encoder also attends to learnt memory slots, as in the
//! Meshed-Memory Transformer.

mod init;
mod teacher;

use boustro_ops::NormKind;
use serde::{Deserialize, Serialize};
pub use teacher::{TEACHER_PREFIX, separate_teacher};

use self::teacher::Teacher;
use super::{
    Architecture, Flows, Memory, ModelCard, Session, Tensors,
    network::{Capabilities, MaskedDecoder, Network, NetworkConfig, NetworkSize, Trainable},
    parameters::Parameters,
    transformer::{EmbeddingStyle, NormPosition, Transformer, TransformerConfig},
};
use crate::{Error, Regions, Result};

/// The beam size of the paper.
pub const FUTURECAP_BEAM: usize = 5;

/// Whether there is a teacher, and whether it shares the student's encoder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TeacherKind {
    None,
    SharedEncoder,
    OwnEncoder,
}

pub(super) struct FuturecapConfig {
    /// The sizes of the student and of the teacher.
    transformer: TransformerConfig,
    teacher: TeacherKind,
    flows: Flows,
}

impl FuturecapConfig {
    pub fn new(architecture: &Architecture) -> Self {
        let transformer = TransformerConfig {
            width: architecture.width,
            feed_forward: architecture.feed_forward,
            heads: architecture.heads,
            encoder_layers: architecture.encoder_layers,
            decoder_layers: architecture.decoder_layers,
            norm: NormKind::Standard { epsilon: 1e-5 },
            norm_position: NormPosition::Post,
            embedding: EmbeddingStyle::Unscaled,
            first_position: 1,
            output_bias: false,
            partner_width: 0,
            memory_slots: architecture.memory_slots,
            pseudo_regions: Some(architecture.pseudo_regions).filter(|&count| count > 0),
        };
        Self { transformer, teacher: architecture.teacher, flows: architecture.flows }
    }
}

impl NetworkConfig for FuturecapConfig {
    fn validate(&self) -> Result<()> {
        self.transformer.validate()?;
        if self.flows != Flows::L2r {
            return Err(Error::new("FutureCap writes left to right only", "Set flows to l2r"));
        }
        Ok(())
    }

    fn describe(&self) -> String {
        format!("FutureCap, {}", self.transformer.describe())
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            attention_layers: self.transformer.decoder_layers,
            attention_heads: self.transformer.heads,
            default_beam: FUTURECAP_BEAM,
            pads_after_end: false,
            saves_attention: true,
            is_recurrent: false,
            has_teacher: self.teacher != TeacherKind::None,
            pseudo_regions: self.transformer.pseudo_regions,
        }
    }

    fn size(&self, feature_width: usize, vocabulary_size: usize) -> NetworkSize {
        let mut size = self.transformer.size(feature_width, vocabulary_size);
        size.weights += match self.teacher {
            TeacherKind::None => 0.0,
            TeacherKind::SharedEncoder => self.transformer.decoder_weights(vocabulary_size),
            TeacherKind::OwnEncoder => size.weights,
        };
        size
    }

    fn build(&self, card: &ModelCard, parameters: &Parameters<'_>) -> Result<Box<dyn Network>> {
        let student = Transformer::new(&self.transformer, card, parameters)?;
        let teacher = match self.teacher {
            TeacherKind::None => None,
            TeacherKind::SharedEncoder | TeacherKind::OwnEncoder => {
                Some(Teacher::new(self, card, parameters)?)
            }
        };
        Ok(Box::new(Futurecap { student, teacher }))
    }

    fn adjust_initial_tensors(&self, tensors: &mut Tensors) -> Result<()> {
        init::adjust(&self.transformer, tensors)
    }
}

struct Futurecap {
    student: Transformer,
    teacher: Option<Teacher>,
}

impl Network for Futurecap {
    fn encode(&self, images: &[Regions]) -> Result<Memory> {
        self.student.encode(images)
    }

    fn session<'a>(&'a self, memory: &'a Memory, expected_rows: usize) -> Box<dyn Session + 'a> {
        self.student.session(memory, expected_rows)
    }

    fn teacher(&self) -> Option<&dyn MaskedDecoder> {
        Some(self.teacher.as_ref()?)
    }

    fn trainable(&self) -> Option<&dyn Trainable> {
        Some(&self.student)
    }
}
