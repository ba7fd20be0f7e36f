//! Whether a model was trained on an image, from the list of training images in its card.
//!
//! An equal number proves little, as every data set has an image 9. The evidence that counts is
//! COCO's own numbering, a file name or long number, or a small number together with a caption.

use sha2::{Digest, Sha256};

use super::{Catalog, ImageRecord, Reference, names};
use crate::{ImageId, images::training_key};

/// Numbers from here on, such as Flickr's, are too large to be running numbers.
const DISTINCTIVE_NUMBER: u64 = 1_000_000;

impl Catalog {
    /// How a model's card records that it was trained on this image. See [`training_key`].
    pub fn training_key(&self, index: usize) -> ImageId {
        let image = &self.images[index];
        self.coco_number(image).map_or_else(
            || {
                let digest = image.references.first().map(digest).unwrap_or_default();
                ImageId::Name(format!("{}#{digest}", training_key::of_name(&self.stem(image))))
            },
            ImageId::Number,
        )
    }

    /// Whether the image is among a card's `keys`, which must be sorted. Keys written by earlier
    /// versions hold only an id, without a caption's digest.
    pub fn was_trained_on(&self, index: usize, keys: &[ImageId]) -> bool {
        let image = &self.images[index];
        let has = |key: &ImageId| keys.binary_search(key).is_ok();
        if let Some(number) = self.coco_number(image) {
            return has(&ImageId::Number(number));
        }
        let stem = self.stem(image);
        let is_small = |id: &ImageId| id.number().is_some_and(|number| number < DISTINCTIVE_NUMBER);
        // An id with a folder is one of several photos of that name.
        let has_namesakes = image.id.to_string().contains('/');
        let is_distinctive = !is_small(&ImageId::Name(stem.clone())) && !has_namesakes;

        let stem = training_key::of_name(&stem);
        let prefix = ImageId::Name(format!("{stem}#"));
        let from_prefix = keys[keys.partition_point(|key| *key < prefix)..].iter();
        let mut digests = from_prefix.map_while(|key| match key {
            ImageId::Name(key) => key.strip_prefix(&stem)?.strip_prefix('#'),
            ImageId::Number(_) => None,
        });
        let has_caption = |known: &str| image.references.iter().any(|other| digest(other) == known);
        let id = image.id.canonical();
        let is_plain_id_evidence = !is_small(&id) && (is_distinctive || has_namesakes);
        digests.any(|known| is_distinctive || has_caption(known))
            || is_plain_id_evidence && has(&training_key::without_name(&id))
    }

    /// How many of `images` are among the sorted `keys` of any of several models.
    pub fn count_trained_on(&self, images: &[usize], keys: &[&[ImageId]]) -> usize {
        let is_seen = |image: &&usize| keys.iter().any(|keys| self.was_trained_on(**image, keys));
        images.iter().filter(is_seen).count()
    }

    /// The image's number in COCO, if its file has COCO's name. An image with no file name counts
    /// as COCO's if the data's ids are spread as those are.
    fn coco_number(&self, image: &ImageRecord) -> Option<u64> {
        let by_id = || image.id.number().filter(|_| self.has_coco_ids());
        match self.table().file_name(image) {
            // Some people rename COCO's photos to their bare ids.
            Some(file) => names::coco_number_in(file)
                .or_else(|| by_id().filter(|&id| names::number_in(file) == Some(id))),
            None => by_id(),
        }
    }

    /// COCO's ids reach 581,929, and fewer than half of the numbers up to there are used.
    fn has_coco_ids(&self) -> bool {
        *self.has_coco_ids.get_or_init(|| {
            let numbers = || self.images.iter().filter_map(|image| image.id.number());
            let (Some(lowest), Some(highest)) = (numbers().min(), numbers().max()) else {
                return false;
            };
            (100_000..582_000).contains(&highest)
                && 2 * numbers().count() as u64 <= highest - lowest
        })
    }

    fn stem(&self, image: &ImageRecord) -> String {
        match self.table().file_name(image) {
            Some(file) => names::fold(names::stem(file)),
            None => image.id.canonical().to_string(),
        }
    }
}

/// Eight hexadecimal digits that stand for a caption's words.
fn digest(caption: &Reference) -> String {
    let letters = caption.text().chars().filter(|letter| letter.is_alphanumeric());
    format!("{:.8x}", Sha256::digest(letters.collect::<String>().to_lowercase()))
}
