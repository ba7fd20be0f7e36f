//! Measures how strongly the two flows of a model influence each other.
//!
//! - *Following*: pin R2L to the last three words of a reference. Among the images whose L2R
//!   sentence lacked that reference's last word, it is the share where L2R now writes it.
//! - *Agreement*: the share of images for which both flows, unpinned, write the same sentence.

use super::BATCH_HYPOTHESES;
use crate::{
    Caption, Captioner, DecodeOptions, Flows, Regions, Result, data::Reference, decode::Job,
    model::ModelCard, text::Vocabulary,
};

/// The number of words at the end of a reference that R2L is pinned to.
const PINNED_WORDS: usize = 3;

#[derive(Debug, Default, PartialEq)]
pub struct Interaction {
    images: usize,
    /// The images for which the flows wrote the same sentence.
    agreed: usize,
    /// The images that were decoded again with R2L pinned.
    pub pinned: usize,
    /// Those of them where L2R then wrote the pinned last word.
    followed: usize,
}

impl Interaction {
    /// Takes each image's features, its references, and the caption that `options` gave it.
    ///
    /// Returns `None`, and reads no image, unless the models share both flows and a vocabulary. So
    /// too when sampling, where L2R would also change by chance, and when filling a pattern.
    pub fn measure<'a>(
        captioner: &Captioner,
        options: &DecodeOptions,
        images: impl Iterator<Item = Result<(Regions, &'a [Reference], &'a Caption)>>,
    ) -> Result<Option<Self>> {
        let vocabulary = &captioner.card().vocabulary;
        let fits = |card: &ModelCard| {
            card.architecture.flows == Flows::Both && card.vocabulary == *vocabulary
        };
        if options.sample.is_some() || options.fill.is_some() || !captioner.cards().all(fits) {
            return Ok(None);
        }
        let options = &DecodeOptions { confidence: false, evidence: false, ..options.clone() };
        let mut counts = Self::default();
        let mut batch = Vec::new();
        for image in images {
            let (regions, references, caption) = image?;
            let (l2r, r2l) = (&caption.finalists[0], &caption.finalists[1]);
            counts.images += 1;
            counts.agreed += usize::from(l2r.text() == r2l.text());
            let ending = references.iter().find_map(|reference| ending(vocabulary, reference));
            if let Some(ending) = ending
                && !l2r.words.iter().any(|word| word == vocabulary.word(ending[0]))
            {
                batch.push((regions, ending));
            }
            if batch.len() * options.slots() >= BATCH_HYPOTHESES {
                counts.decode_pinned(captioner, options, std::mem::take(&mut batch))?;
            }
        }
        if !batch.is_empty() {
            counts.decode_pinned(captioner, options, batch)?;
        }
        Ok(Some(counts))
    }

    /// Decodes each image with R2L pinned to its ending, and counts where L2R follows.
    fn decode_pinned(
        &mut self,
        captioner: &Captioner,
        options: &DecodeOptions,
        batch: Vec<(Regions, Vec<u32>)>,
    ) -> Result<()> {
        let (images, endings): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let job = |(image, ending): (usize, &Vec<u32>)| Job {
            image,
            pinned: Some([Vec::new(), ending.clone()]),
            ..Job::default()
        };
        let jobs: Vec<_> = endings.iter().enumerate().map(job).collect();
        let traces = captioner.decode_images(&images, &jobs, options, false)?;
        for (trace, ending) in traces.iter().zip(&endings) {
            let last_word = captioner.card().vocabulary.word(ending[0]);
            let l2r = &trace.caption.finalists[0];
            self.pinned += 1;
            self.followed += usize::from(l2r.words.iter().any(|word| word == last_word));
        }
        Ok(())
    }

    /// `None` if no image could be pinned.
    pub fn following(&self) -> Option<f64> {
        (self.pinned > 0).then(|| self.followed as f64 / self.pinned as f64)
    }

    pub fn agreement(&self) -> f64 {
        self.agreed as f64 / self.images as f64
    }
}

/// The tokens of a reference's last words, last first, as R2L writes them. `None` if it is too
/// short, or the model does not know one of them.
fn ending(vocabulary: &Vocabulary, reference: &Reference) -> Option<Vec<u32>> {
    let words: Vec<_> = reference.words().collect();
    let known = |word: &String| vocabulary.token(word).filter(|&token| vocabulary.is_word(token));
    words.last_chunk::<PINNED_WORDS>()?.iter().rev().map(known).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Dataset, Model, decode::Edits};

    #[test]
    fn the_counts_are_those_of_pinning_each_image_alone() {
        let dataset = Dataset::bundled().unwrap();
        let captioner = Captioner::from(Model::open("cbtrans").unwrap());
        let images: Vec<_> =
            (0..dataset.len()).map(|index| dataset.regions(index).unwrap()).collect();
        // The first is too short and the second has an unknown word, so the third is pinned.
        let references = ["a dog", "a dog near a quokka", "a dog in a field"]
            .map(|text| Reference::untokenised(text).unwrap());
        let pinned = [Vec::new(), ["field", "a", "in"].map(String::from).into()];

        for lambda in [0.0, 1.5] {
            let free = DecodeOptions { lambda: Some(lambda), ..DecodeOptions::default() };
            let edits = Edits { pinned: pinned.clone(), ..Edits::default() };
            let edited = DecodeOptions { edits, ..free.clone() };
            let [before, after] = [&free, &edited].map(|options| {
                Vec::from_iter(
                    images.iter().map(|image| captioner.caption(image, options).unwrap()),
                )
            });
            let has_word = |caption: &Caption| caption.finalists[0].words.contains(&"field".into());
            let lacked = || before.iter().zip(&after).filter(|(before, _)| !has_word(before));
            let agrees = |caption: &&Caption| {
                caption.finalists[0].words.iter().eq(caption.finalists[1].words.iter().rev())
            };
            let expected = Interaction {
                images: images.len(),
                agreed: before.iter().filter(agrees).count(),
                pinned: lacked().count(),
                followed: lacked().filter(|(_, after)| has_word(after)).count(),
            };
            assert!(expected.pinned > 0 && expected.pinned < images.len(), "{expected:?}");
            assert_eq!(expected.followed == 0, lambda == 0.0, "{expected:?}");

            let each = images.iter().zip(&before);
            let each = each.map(|(image, caption)| Ok((image.clone(), &references[..], caption)));
            assert_eq!(Interaction::measure(&captioner, &free, each), Ok(Some(expected)));
        }

        let one_flow = Captioner::from(Model::open("futurecap").unwrap());
        let options = DecodeOptions::default();
        assert_eq!(Interaction::measure(&one_flow, &options, std::iter::empty()), Ok(None));
    }
}
