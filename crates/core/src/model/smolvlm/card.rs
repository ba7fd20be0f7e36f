//! The card of a pretrained model, made from its files.

use super::{chat::read_vocabulary, weights::digest};
use crate::{
    Result,
    model::{Architecture, Family, Flows, ModelCard, Pretrained},
    pretrained::Files,
};

/// Chosen on val photos, as `docs/pretrained.md` reports.
const DEFAULT_PROMPT: &str = "Give a short description of the image in one sentence.";
/// In tokens. One sentence takes about 20.
const MAX_LENGTH: usize = 80;

pub fn pretrained_card(files: &Files) -> Result<ModelCard> {
    let text = &files.config.text_config;
    let architecture = Architecture {
        family: Family::Smolvlm,
        flows: Flows::L2r,
        lambda: 0.0,
        width: text.hidden_size,
        feed_forward: text.intermediate_size,
        heads: text.num_attention_heads,
        encoder_layers: 0,
        decoder_layers: text.num_hidden_layers,
        ..Architecture::default()
    };
    architecture.validate()?;
    let (source, prompt) = (files.source.clone(), DEFAULT_PROMPT.to_owned());
    Ok(ModelCard {
        extractor: Some(files.extractor_name()),
        max_length: MAX_LENGTH,
        // Of 256M's 30 layers, layer 23 attends most to a word's object on the bundled photos.
        pointing_layer: Some(text.num_hidden_layers * 23 / 30),
        pretrained: Some(Pretrained { source, prompt, digest: digest(files)?, one_sentence: true }),
        ..ModelCard::new(architecture, text.hidden_size, read_vocabulary(files)?)
    })
}
