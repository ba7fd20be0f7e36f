//! Keeps a pretrained model describing other photos when it is fine-tuned on photos of one subject.
//!
//! From 25 photos of a dog called Rex, a model learns to call everything Rex, because nothing shows
//! it a photo without him. So the bundled photos that lack the subject join each batch, with the
//! captions that the untrained model gives them (*replay*). Varied photos get no replay, since a
//! style that they teach is meant for every photo.

use std::collections::{BTreeMap, BTreeSet};

use boustro_ops::Device;

use super::{
    data::{Hooks, TrainingData},
    examples::Batch,
};
use crate::{
    Captioner, Dataset, DecodeOptions, Model, Regions, Result,
    decode::Job,
    model::{Coupling, ModelCard, Pair, Tensors},
    text::{is_content_word, objects, plain_words},
};

/// The most training photos that are captioned to find their subject.
const SAMPLE: usize = 24;

/// Other photos, each with the tokens of its caption.
#[derive(Default)]
pub struct Replay(Vec<(Regions, Vec<u32>)>);

impl Replay {
    /// It depends only on the base model and the photos, so a resumed run gets the same.
    pub fn new(
        card: &ModelCard,
        data: &TrainingData,
        images: &[usize],
        device: &Device,
        hooks: &Hooks<'_>,
    ) -> Result<Self> {
        let mut card = card.clone();
        card.architecture.adapter_rank = 0;
        let base = Captioner::from(Model::new(card, &Tensors::new(), device)?);
        let sample = images.iter().step_by(images.len().div_ceil(SAMPLE));
        let own = caption(&base, data, sample.copied(), hooks)?;
        let subjects = common_subjects(own.iter().map(|(_, caption)| &caption[..]));
        if subjects.is_empty() {
            return Ok(Self::default());
        }

        let mut bundled = TrainingData::from(Dataset::bundled()?);
        let all = Vec::from_iter(0..bundled.dataset.len());
        bundled.kind = data.kind.clone();
        bundled.extract(&all, hooks)?;
        let mut others = caption(&base, &bundled, all.into_iter(), hooks)?;
        // A word that most captions of any photos have, such as "image", is the model's manner.
        let subjects = &subjects - &common_subjects(others.iter().map(|(_, caption)| &caption[..]));
        others.retain(|(_, it)| !subjects.is_empty() && subjects_of(it).is_disjoint(&subjects));
        let tokens = |caption: &str| base.card().vocabulary.typed_tokens(caption);
        let examples = others.into_iter().map(|(regions, it)| Ok((regions, tokens(&it)?)));
        examples.collect::<Result<_>>().map(Self)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Adds `count` photos to the batch that follows `steps_done` steps. They take turns.
    pub fn add_to(&self, batch: &mut Batch, count: usize, steps_done: u64) {
        let first = (steps_done as usize * count).checked_rem(self.len()).unwrap_or(0);
        for (regions, tokens) in self.0.iter().cycle().skip(first).take(count.min(self.len())) {
            let (image, sentences) = (batch.images.len(), vec![tokens.clone()]);
            batch.images.push(regions.clone());
            batch.pairs.push(Pair { image, sentences, coupling: Coupling::INDEPENDENT });
        }
    }
}

/// Each image's regions and greedy caption, unless the length limit cuts that.
fn caption(
    captioner: &Captioner,
    data: &TrainingData,
    images: impl Iterator<Item = usize>,
    hooks: &Hooks<'_>,
) -> Result<Vec<(Regions, String)>> {
    let (options, mut captions) = (DecodeOptions::for_model(captioner.card()), Vec::new());
    for batch in Vec::from_iter(images).chunks(8) {
        hooks.check_cancelled()?;
        let regions: Vec<_> = batch.iter().map(|&it| data.regions(it)).collect::<Result<_>>()?;
        let jobs = Job::for_images(regions.len());
        let traces = captioner.decode_images(&regions, &jobs, &options, false)?;
        let whole = regions.into_iter().zip(traces).filter(|(_, trace)| !trace.caption.is_cut());
        captions.extend(whole.map(|(regions, trace)| (regions, trace.caption.text)));
    }
    Ok(captions)
}

/// A caption's content words, and the classes of the objects that it names, so that a kitten and a
/// cat are one subject. People are in so many photos of any kind that their class does not count.
fn subjects_of(caption: &str) -> BTreeSet<String> {
    let words = plain_words(caption).filter(|word| is_content_word(word));
    let classes = objects::mentions(caption).into_iter().filter(|it| it.0 != objects::PERSON);
    words.chain(classes.map(|(class, _)| format!("class {class}"))).collect()
}

/// The subjects that more than half of the `captions` have.
fn common_subjects<'a>(captions: impl ExactSizeIterator<Item = &'a str>) -> BTreeSet<String> {
    let (total, mut counts) = (captions.len(), BTreeMap::<_, usize>::new());
    captions.flat_map(subjects_of).for_each(|subject| *counts.entry(subject).or_default() += 1);
    counts.into_iter().filter(|(_, count)| 2 * count > total).map(|(subject, _)| subject).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pet_under_several_words_is_a_subject_and_different_people_are_none() {
        let common = |captions: [&str; 4]| common_subjects(captions.into_iter());
        let pet = common(["A kitten on a bed.", "The cat sleeps.", "Two cats.", "A sofa."]);
        assert!(pet.len() == 1 && pet.is_subset(&subjects_of("A tabby by a window")));
        assert!(common(["A man on a bike.", "A girl runs.", "The man.", "People eat."]).is_empty());
    }
}
