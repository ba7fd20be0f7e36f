//! Selects the training images, tokenises their captions, and builds the batch for each step.

use boustro_ops::random::generator;
use rand::{Rng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

use super::{
    data::{Hooks, TrainingData},
    recipe::{BatchConfig, Pairing},
};
use crate::{
    Error, Regions, Result, Split, advice,
    data::{Catalog, Reference},
    evaluate::images_in,
    model::{Architecture, Coupling, ModelCard, Pair},
    text::{Vocabulary, has_repeat},
};

/// The images to learn from: the train split, or all that have no split where there is none.
/// Also returns how many of them were left out for having no caption.
pub fn training_images(data: &TrainingData) -> Result<(Vec<usize>, usize)> {
    let catalog = data.catalog();
    let mut images = images_in(catalog, Some(Split::Train));
    if images.is_empty() {
        images = images_in(catalog, None);
        images.retain(|&index| catalog.images[index].split.is_none());
    }
    let count = images.len();
    let has_words = |reference: &Reference| reference.words().next().is_some();
    images.retain(|&index| catalog.images[index].references.iter().any(has_words));
    if images.is_empty() {
        return Err(Error::new(
            format!("{} has no training image with a caption", catalog.name),
            advice::GIVE_CAPTIONS,
        ));
    }
    let mut missing = images
        .iter()
        .filter(|&&index| !data.has_regions(index))
        .map(|&index| &catalog.images[index]);
    if let Some(first) = missing.next() {
        let (count, id) = (missing.count() + 1, &first.id);
        if data.kind.is_tower() {
            let cause = format!("{count} training images have no photo, such as {id}");
            return Err(Error::new(cause, advice::NAME_PHOTOS));
        }
        return Err(Error::new(
            format!("features are missing for {count} of the training images, such as {id}"),
            "Add them (`boustro extract` makes them from photos), or remove those images' captions",
        ));
    }
    let uncaptioned = count - images.len();
    Ok((images, uncaptioned))
}

pub fn build_vocabulary(
    catalog: &Catalog,
    images: &[usize],
    min_count: usize,
) -> Result<Vocabulary> {
    let references = images.iter().flat_map(|&index| &catalog.images[index].references);
    let vocabulary = Vocabulary::from_corpus(references.flat_map(Reference::words), min_count);
    if vocabulary.unknown() == Some(1) {
        let cause = format!("no word occurs {min_count} times in the training captions");
        return Err(Error::new(cause, advice::KEEP_RARE_WORDS));
    }
    Ok(vocabulary)
}

/// Reads every image's features, so that a bad one is found before training starts.
/// Returns each column's mean and the inverse of its deviation.
pub fn feature_statistics(
    data: &TrainingData,
    images: &[usize],
    card: &ModelCard,
    hooks: &Hooks<'_>,
) -> Result<[Vec<f32>; 2]> {
    let (mut moments, mut count) = (vec![(0.0, 0.0); card.feature_width], 0.0);
    for &index in images {
        hooks.check_cancelled()?;
        let regions = data.regions(index)?;
        card.check_regions(&regions)?;
        count += regions.count() as f64;
        for region in regions.features.chunks_exact(regions.width) {
            for ((sum, squares), &value) in moments.iter_mut().zip(region) {
                *sum += f64::from(value);
                *squares += f64::from(value).powi(2);
            }
        }
    }
    let columns = moments.into_iter().map(|(sum, squares): (f64, f64)| {
        let variance = squares / count - (sum / count).powi(2);
        ((sum / count) as f32, if variance > 1e-12 { variance.powf(-0.5) as f32 } else { 1.0 })
    });
    Ok(<(Vec<_>, Vec<_>)>::from_iter(columns).into())
}

pub struct Examples {
    /// Each image's index in the catalog, and its captions in reading order.
    images: Vec<(usize, Vec<Vec<u32>>)>,
    /// The current epoch, and its shuffled order of the images.
    order: Option<(u64, Vec<usize>)>,
}

/// One step's images and target captions.
#[derive(Default)]
pub struct Batch {
    /// For each image, its index in [`Examples`].
    pub examples: Vec<usize>,
    pub images: Vec<Regions>,
    pub pairs: Vec<Pair>,
}

impl Examples {
    pub fn new(catalog: &Catalog, images: &[usize], vocabulary: &Vocabulary) -> Self {
        let captions = |index: usize| {
            let captions =
                catalog.images[index].references.iter().map(|it| it.token_ids(vocabulary));
            captions.filter(|caption: &Vec<u32>| !caption.is_empty()).collect::<Vec<_>>()
        };
        let images = images.iter().map(|&index| (index, captions(index)));
        Self { images: images.filter(|(_, captions)| !captions.is_empty()).collect(), order: None }
    }

    /// Each image's captions, in the order that [`Batch::examples`] refers to.
    pub fn captions(&self) -> Vec<&[Vec<u32>]> {
        self.images().map(|(_, captions)| captions).collect()
    }

    /// Each image's index in the catalog, with its captions.
    pub fn images(&self) -> impl Iterator<Item = (usize, &[Vec<u32>])> {
        self.images.iter().map(|(index, captions)| (*index, captions.as_slice()))
    }

    fn all_captions(&self) -> impl Iterator<Item = &Vec<u32>> {
        self.images.iter().flat_map(|(_, captions)| captions)
    }

    /// How many captions there are, and how many of them have more than `max_words` words.
    pub fn count_captions(&self, max_words: usize) -> (usize, usize) {
        let cut = self.all_captions().filter(|caption| caption.len() > max_words).count();
        (self.all_captions().count(), cut)
    }

    /// The share of the words that are `token`.
    pub fn share_of(&self, token: u32) -> f64 {
        let tokens = || self.all_captions().flatten();
        tokens().filter(|&&other| other == token).count() as f64 / tokens().count() as f64
    }

    /// The share of the captions that have some content word twice.
    pub fn repeat_share(&self, vocabulary: &Vocabulary) -> f64 {
        let repeats = |caption: &&Vec<u32>| {
            let known = caption.iter().filter(|&&token| vocabulary.is_word(token));
            has_repeat(&Vec::from_iter(known.map(|&token| vocabulary.word(token))))
        };
        self.all_captions().filter(repeats).count() as f64 / self.all_captions().count() as f64
    }

    /// Changes if an image or a caption does, so that a run cannot resume on other data unnoticed.
    pub fn fingerprint(&self, catalog: &Catalog) -> String {
        let mut hash = Sha256::new();
        for (index, captions) in &self.images {
            hash.update(format!("{} {captions:?}", catalog.images[*index].id.canonical()));
        }
        format!("{:x}", hash.finalize())
    }

    pub fn image_count(&self) -> usize {
        self.images.len()
    }

    pub fn steps_per_epoch(&self, settings: &BatchConfig) -> u64 {
        self.images.len().div_ceil(settings.images).max(1) as u64
    }

    /// The batch that follows `steps_done` steps. An epoch visits each image once.
    pub fn batch(
        &mut self,
        data: &TrainingData,
        card: &ModelCard,
        settings: &BatchConfig,
        seed: u64,
        steps_done: u64,
    ) -> Result<Batch> {
        let per_epoch = self.steps_per_epoch(settings);
        let epoch = steps_done / per_epoch;
        self.order.take_if(|(known, _)| *known != epoch);
        let (_, order) = self.order.get_or_insert_with(|| {
            let mut order = Vec::from_iter(0..self.images.len());
            order.shuffle(&mut generator(seed, "order", epoch));
            (epoch, order)
        });
        let chosen = order
            .iter()
            .skip((steps_done % per_epoch) as usize * settings.images)
            .map(|&example| (example, &self.images[example]));
        let random = &mut generator(seed, "batch", steps_done);

        let mut batch = Batch::default();
        for (image, (example, (index, captions))) in chosen.take(settings.images).enumerate() {
            batch.examples.push(example);
            let is_shown = |_: &usize| random.random::<f32>() >= settings.hide_regions;
            batch.images.push(data.regions(*index)?.only(is_shown));
            let pairs = caption_pairs(image, captions, &card.architecture, settings, random);
            batch.pairs.extend(pairs);
        }
        Ok(batch)
    }
}

/// The target sentences of each flow, for one image of a batch.
fn caption_pairs(
    image: usize,
    captions: &[Vec<u32>],
    architecture: &Architecture,
    settings: &BatchConfig,
    random: &mut ChaCha8Rng,
) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for indices in pair_up(captions.len(), settings, random) {
        let [first, mut second] = indices.map(|index| &captions[index]);
        let mut coupling = architecture.training_coupling();
        // At 0 no number is drawn, so that the setting leaves the rest of the batch unchanged.
        if settings.same_caption > 0.0 && random.random::<f32>() < settings.same_caption {
            second = first;
        } else if first == second && settings.pairing == Pairing::Derangement {
            // The image has no other caption, so λ = 0 is what keeps the flows from copying.
            coupling = Coupling { lambda: 0.0, ..coupling };
        }
        let flows = architecture.flows.directions().iter().zip([first, second]);
        let sentences = flows.map(|(direction, words)| {
            direction.reorder(words.iter().copied().take(settings.max_words))
        });
        pairs.push(Pair { image, sentences: sentences.collect(), coupling });
    }
    pairs
}

/// Which of an image's `count` captions each flow writes.
fn pair_up(count: usize, settings: &BatchConfig, random: &mut ChaCha8Rng) -> Vec<[usize; 2]> {
    let wanted = settings.captions_per_image;
    let chosen: Vec<usize> = match count.checked_sub(wanted) {
        Some(spare) => (random.random_range(0..=spare as u32) as usize..).take(wanted).collect(),
        None if settings.repeat_captions => {
            (0..wanted).map(|_| random.random_range(0..count as u32) as usize).collect()
        }
        None => (0..count).collect(),
    };
    let mut partners: Vec<usize> = (0..chosen.len()).collect();
    loop {
        partners.shuffle(random);
        let is_deranged = partners.iter().enumerate().all(|(own, &partner)| own != partner);
        if is_deranged || chosen.len() == 1 || settings.pairing == Pairing::Permutation {
            return chosen
                .iter()
                .zip(partners)
                .map(|(&own, partner)| [own, chosen[partner]])
                .collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_set_share_of_pairs_has_one_caption_in_both_flows_and_stays_coupled() {
        let captions: Vec<_> = (1..=5).map(|word| vec![word, 9]).collect();
        let (architecture, random) = (Architecture::default(), &mut generator(0, "", 0));
        for (same_caption, expected) in [(0.0, 0..=0), (0.3, 260..=340), (1.0, 1000..=1000)] {
            let settings = BatchConfig { same_caption, ..BatchConfig::default() };
            let pairs: Vec<_> = (0..200)
                .flat_map(|_| caption_pairs(0, &captions, &architecture, &settings, random))
                .collect();
            let is_mirrored = |pair: &&Pair| pair.sentences[0].iter().rev().eq(&pair.sentences[1]);
            assert!(expected.contains(&pairs.iter().filter(is_mirrored).count()));
            assert!(pairs.iter().all(|pair| pair.coupling == architecture.coupling()));
        }
        // An image with one caption is coupled only where the setting asks for a copy.
        for (same_caption, lambda) in [(0.0, 0.0), (1.0, architecture.lambda)] {
            let settings = BatchConfig { same_caption, ..BatchConfig::default() };
            let pairs = caption_pairs(0, &captions[..1], &architecture, &settings, random);
            assert_eq!(pairs[0].coupling.lambda, lambda);
        }
    }

    #[test]
    fn a_derangement_uses_each_caption_once_in_each_flow_and_never_in_both() {
        let settings = BatchConfig { repeat_captions: false, ..BatchConfig::default() };
        for (seed, count) in (0..200).zip((2..=7).cycle()) {
            let pairs = pair_up(count, &settings, &mut generator(seed, "", 0));
            let (first, mut second): (Vec<_>, Vec<_>) = pairs.iter().map(|&[a, b]| (a, b)).unzip();
            assert!(pairs.iter().all(|[first, second]| first != second));
            assert_eq!(first, (first[0]..first[0] + count.min(5)).collect::<Vec<_>>());
            second.sort_unstable();
            assert_eq!(first, second);
        }
        assert_eq!(pair_up(1, &settings, &mut generator(0, "", 0)), [[0, 0]]);
        assert_eq!(pair_up(1, &BatchConfig::default(), &mut generator(0, "", 0)), [[0, 0]; 5]);
    }
}
