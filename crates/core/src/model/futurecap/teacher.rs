//! FutureCap's teacher: a decoder without a causal mask, which predicts the masked words of a
//! sentence from the words on both sides. The paper calls it the NAIC.

use boustro_ops::Span;

use super::{FuturecapConfig, TeacherKind};
use crate::{
    Regions, Result,
    model::{
        DecoderOutput, FEATURE_MEAN, FEATURE_SCALE, MaskedSentence, Memory, ModelCard, Pass,
        Tensors,
        network::MaskedDecoder,
        parameters::Parameters,
        transformer::{Decoder, DecoderRows, Encoder, SavedAttention},
    },
};

/// The prefix of the names of the tensors that only the teacher uses.
pub const TEACHER_PREFIX: &str = "teacher.";

pub(super) struct Teacher {
    /// `None` while it shares the student's.
    encoder: Option<Encoder>,
    decoder: Decoder,
    /// An extra input token, after the last of the vocabulary.
    mask_token: u32,
}

impl Teacher {
    pub fn new(config: &FuturecapConfig, card: &ModelCard, root: &Parameters<'_>) -> Result<Self> {
        let parameters = |part: &str| root.at(format!("{TEACHER_PREFIX}{part}"));
        let (sizes, tokens) = (&config.transformer, card.vocabulary.size());
        let encoder = (config.teacher == TeacherKind::OwnEncoder)
            .then(|| Encoder::new(sizes, card.feature_width, &parameters("encoder")));
        Ok(Self {
            encoder: encoder.transpose()?,
            decoder: Decoder::new(sizes, tokens + 1, tokens, &parameters("decoder"))?,
            mask_token: tokens as u32,
        })
    }
}

impl MaskedDecoder for Teacher {
    fn encode(&self, images: &[Regions], student: &Memory, pass: &mut Pass) -> Result<Memory> {
        let (encoded, rows) = match &self.encoder {
            Some(encoder) => encoder.forward(images, pass)?,
            None => (student.encoded.clone(), student.rows.clone()),
        };
        self.decoder.cross_attention_kv(encoded, rows)
    }

    fn predict_masked(
        &self,
        memory: &Memory,
        sentences: &[MaskedSentence],
        pass: &mut Pass,
    ) -> Result<DecoderOutput> {
        let mut rows = DecoderRows::default();
        let (mut target_rows, mut targets, mut images) = (vec![], vec![], vec![]);
        for sentence in sentences {
            let own = rows.tokens.len()..rows.tokens.len() + sentence.tokens.len();
            for (position, row) in own.clone().enumerate() {
                let (token, is_masked) = (sentence.tokens[position], sentence.masked[position]);
                rows.tokens.push(if is_masked { self.mask_token } else { token });
                rows.positions.push(position as u32);
                if is_masked {
                    rows.outputs.push(row as u32);
                    target_rows.push((row as u32, own.start as u32..own.end as u32));
                    targets.push(token);
                    images.push(sentence.image);
                }
            }
            rows.word_spans.push(Span::full(own.clone(), own.clone()));
            rows.region_spans.push(Span::full(own, memory.rows[sentence.image].clone()));
        }
        let output = self.decoder.forward(rows, memory, None, pass)?;
        Ok(DecoderOutput {
            logits: output.logits,
            states: output.states,
            targets,
            images,
            saved_attention: Some(SavedAttention { layers: output.layers, target_rows }),
        })
    }
}

/// Gives a teacher that shares the student's encoder a copy of its own, so that it can be frozen
/// while the student goes on learning. Any other model is left as it is.
pub fn separate_teacher(card: &mut ModelCard, tensors: &mut Tensors) -> Result<()> {
    if card.architecture.has_teacher() && card.architecture.teacher == TeacherKind::SharedEncoder {
        card.architecture.teacher = TeacherKind::OwnEncoder;
        for (name, tensor) in tensors.clone() {
            if name.starts_with("encoder.")
                && ![FEATURE_MEAN, FEATURE_SCALE].contains(&name.as_str())
            {
                tensors.insert(format!("{TEACHER_PREFIX}{name}"), tensor.detach().copy()?);
            }
        }
    }
    Ok(())
}
