//! Adds words to a trained model's vocabulary or removes them, as rows of its embeddings and output
//! layer.

use boustro_ops::random::generator;
use candle_core::Tensor;
use rand::Rng;
use rand_distr::StandardNormal;

use super::{ModelCard, Tensors};
use crate::{Result, text::Vocabulary};

pub const OUTPUT_WEIGHT: &str = "decoder.output.weight";
pub const OUTPUT_BIAS: &str = "decoder.output.bias";

/// Adds the words of `vocabulary` that the model lacks, and returns how many there were.
///
/// A new word's output weights are the mean of the old ones, so its logit is the mean logit and no
/// caption changes. Its embedding is drawn at random around the mean, so that new words differ.
/// Training replaces both in its first step, once it has validated the unchanged model.
pub fn add_words(
    card: &mut ModelCard,
    tensors: &mut Tensors,
    vocabulary: &Vocabulary,
    seed: u64,
) -> Result<usize> {
    let known = card.vocabulary.size();
    card.vocabulary = card.vocabulary.extended_by(vocabulary);
    let added = card.vocabulary.size() - known;
    for (name, tensor) in tensors.iter_mut().filter(|(name, _)| added > 0 && is_per_token(name)) {
        let old = tensor.narrow(0, 0, known)?;
        let mean = old.mean_keepdim(0)?;
        let mut new = Tensor::cat(&vec![&mean; added], 0)?;
        if name.ends_with("embedding") {
            let deviation: f32 =
                old.broadcast_sub(&mean)?.sqr()?.mean_all()?.sqrt()?.to_scalar()?;
            let mut random = generator(seed, name, 1);
            let noise =
                (0..new.elem_count()).map(|_| deviation * random.sample::<f32, _>(StandardNormal));
            new = (&new + Tensor::from_iter(noise, new.device())?.reshape(new.shape())?)?;
        }
        replace_rows(tensor, known, vec![old, new])?;
    }
    Ok(added)
}

/// Undoes [`add_words`]: if the model's vocabulary begins with `earlier`, it keeps only that.
/// The remaining words keep their logits, so their probabilities rise in proportion.
pub fn remove_added_words(
    card: &mut ModelCard,
    tensors: &mut Tensors,
    earlier: &Vocabulary,
) -> Result<()> {
    if card.vocabulary.extends(earlier) {
        for (_, tensor) in tensors.iter_mut().filter(|(name, _)| is_per_token(name)) {
            let kept = tensor.narrow(0, 0, earlier.size())?;
            replace_rows(tensor, card.vocabulary.size(), vec![kept])?;
        }
        card.vocabulary = earlier.clone();
    }
    Ok(())
}

/// Whether the tensor called `name` has a row for each token.
pub fn is_per_token(name: &str) -> bool {
    ["decoder.embedding", OUTPUT_WEIGHT, OUTPUT_BIAS].iter().any(|end| name.ends_with(end))
}

/// Replaces the rows of a tensor's `tokens` tokens. The teacher's embedding has one more row, the
/// mask token, which stays last.
fn replace_rows(tensor: &mut Tensor, tokens: usize, mut rows: Vec<Tensor>) -> Result<()> {
    if tensor.dim(0)? > tokens {
        rows.push(tensor.narrow(0, tokens, 1)?);
    }
    *tensor = Tensor::cat(&rows, 0)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use boustro_ops::{Device, testing::flattened};

    use super::*;
    use crate::{Captioner, Dataset, DecodeOptions, Model, checkpoint::Checkpoint};

    #[test]
    fn new_words_change_no_caption_of_any_family() {
        let regions = Dataset::bundled().unwrap().regions(0).unwrap();
        let caption = |model: Model| {
            Captioner::from(model).caption(&regions, &DecodeOptions::default()).unwrap().text
        };
        for name in ["cbtrans", "cblstm", "futurecap"] {
            let mut checkpoint = Checkpoint::open(name.as_ref()).unwrap();
            let mask_token = |tensors: &Tensors| {
                let table = tensors.get("teacher.decoder.embedding")?;
                table.to_vec2::<f32>().unwrap().pop()
            };
            let (before, size) =
                (mask_token(&checkpoint.tensors), checkpoint.card.vocabulary.size() as u32);
            let words = Vocabulary::from_corpus(["a", "quokka", "naps"].map(String::from), 1);
            assert_eq!(add_words(&mut checkpoint.card, &mut checkpoint.tensors, &words, 0), Ok(2));
            assert_eq!(checkpoint.card.vocabulary.token("quokka"), Some(size));
            assert_eq!(mask_token(&checkpoint.tensors), before);
            assert_eq!(
                caption(checkpoint.into_model(&Device::Cpu).unwrap()),
                caption(Model::open(name).unwrap())
            );
        }
    }

    #[test]
    fn removing_the_added_words_restores_every_weight() {
        let words = Vocabulary::from_corpus(["quokka"].map(String::from), 1);
        for name in ["cbtrans", "cblstm", "futurecap"] {
            let start = Checkpoint::open(name.as_ref()).unwrap();
            let (mut card, mut tensors) = (start.card.clone(), start.tensors.clone());
            add_words(&mut card, &mut tensors, &words, 0).unwrap();
            remove_added_words(&mut card, &mut tensors, &words).unwrap();
            assert_eq!(card.vocabulary.size(), start.card.vocabulary.size() + 1, "unrelated");
            remove_added_words(&mut card, &mut tensors, &start.card.vocabulary).unwrap();
            assert!(card.vocabulary == start.card.vocabulary);
            for (key, tensor) in &start.tensors {
                assert!(flattened(tensor) == flattened(&tensors[key]), "{key} of {name}");
            }
        }
    }
}
