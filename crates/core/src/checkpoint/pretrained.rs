//! A pretrained model as a checkpoint: a card that names its files, and any adapters for it.

use std::path::Path;

use super::Checkpoint;
use crate::{
    Error, InFile, Result,
    model::{Tensors, pretrained_card},
    pretrained::Files,
};

pub fn open(source: &Path) -> Result<Checkpoint> {
    let card = pretrained_card(&Files::find(source)?).in_file(source)?;
    Ok(Checkpoint { card, tensors: Tensors::new(), training: None })
}

/// Gives a stored checkpoint of adapters the tokeniser of the model that they were trained for.
pub fn attach(mut checkpoint: Checkpoint) -> Result<Checkpoint> {
    let Some(pretrained) = &checkpoint.card.pretrained else { return Ok(checkpoint) };
    let base = open(pretrained.source.as_ref())?.card;
    if base.pretrained.is_none_or(|it| it.digest != pretrained.digest) {
        let cause = format!("{} has changed since these adapters were trained", pretrained.source);
        return Err(Error::new(cause, "Restore the earlier version, or fine-tune this one"));
    }
    checkpoint.card.vocabulary = base.vocabulary;
    Ok(checkpoint)
}
