//! Writes LoRA adapters in the format of Hugging Face's PEFT library.

use std::collections::HashMap;

use serde_json::json;

use super::weights::PROJECTIONS;
use crate::{
    Error, Result,
    model::{ModelCard, Tensors},
    pretrained::KNOWN,
};

/// The name and the content of each file of the adapter's folder.
pub fn peft_adapter(card: &ModelCard, tensors: &Tensors) -> Result<[(&'static str, Vec<u8>); 2]> {
    let rank = card.architecture.adapter_rank;
    let pretrained = card.pretrained.as_ref().filter(|_| rank > 0).ok_or_else(|| {
        Error::new("the model has no adapters", "Name a run that fine-tuned a pretrained model")
    })?;
    let known = KNOWN.iter().find(|known| known.name == pretrained.source);
    let config = json!({
        "peft_type": "LORA",
        "base_model_name_or_path": known.map_or(&pretrained.source[..], |it| it.repository),
        "r": rank,
        // PEFT scales an adapter by alpha / r.
        "lora_alpha": rank,
        "lora_dropout": 0.0,
        "bias": "none",
        "inference_mode": true,
        // The vision tower has layers of the same names, which have no adapters.
        "target_modules": format!(r".*text_model\.layers\.\d+\.({})", PROJECTIONS.join("|")),
    });
    let named = tensors.iter().map(|(name, tensor)| (format!("base_model.model.{name}"), tensor));
    let metadata = HashMap::from([("format".to_owned(), "pt".to_owned())]);
    let weights = safetensors::serialize(named, Some(metadata)).map_err(Error::tensor_bug)?;
    Ok([
        ("adapter_config.json", format!("{config:#}\n").into_bytes()),
        ("adapter_model.safetensors", weights),
    ])
}
