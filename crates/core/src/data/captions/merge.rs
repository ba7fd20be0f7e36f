//! Making one list of images from several captions files, with each image once and its own id.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{CaptionsFile, DescribedImage, available::AvailableImages};
use crate::{
    Error, ImageId, Result, advice,
    data::{file_log::FileLog, names},
    files::folder_of,
    formats::listing,
    images::image_id::has_photo_extension,
};

/// Joins the images of one file whose names differ only in accents' encoding or letter case, unless
/// each spelling has a photo or features of its own. Returns warnings.
pub fn merge_spellings(
    images: &mut Vec<DescribedImage>,
    available: &AvailableImages,
) -> Vec<String> {
    let mut first_with = FxHashMap::default();
    let (mut merged, mut apart, mut kept) = (Vec::new(), Vec::new(), Vec::<DescribedImage>::new());
    for described in images.drain(..) {
        let ImageId::Name(name) = &described.image.id else {
            kept.push(described);
            continue;
        };
        let key = names::fold(name.replace('\\', "/").trim_start_matches("./"));
        let position = *first_with.entry(key).or_insert(kept.len());
        let Some(first) = kept.get_mut(position) else {
            kept.push(described);
            continue;
        };
        let (one, other) = (first.file_or_id(), described.file_or_id());
        let are_two = first.photo.zip(described.photo).is_some_and(|(one, other)| one != other)
            || names::fold(names::stem(&one)) != names::fold(names::stem(&other))
            || names::stem(&one) != names::stem(&other)
                && available.has_features_for(&one)
                && available.has_features_for(&other);
        let differs_in_case = names::composed(&first.image.id.to_string()) != names::composed(name);
        let both = format!("{} and {name}", first.image.id);
        // Ids that are not file names, such as YouTube's, often differ in case alone.
        if are_two || differs_in_case && !has_photo_extension(name) {
            apart.extend((!are_two).then_some(both));
            kept.push(described);
            continue;
        }
        merged.extend(differs_in_case.then_some(both));
        first.photo = first.photo.or(described.photo);
        first.image.split = first.image.split.max(described.image.split);
        first.image.references.extend(described.image.references);
    }
    *images = kept;
    let warnings = [
        listing("these spellings are taken for one image", merged),
        listing("these ids differ only in letter case, and are taken for two images", apart),
    ];
    warnings.into_iter().flatten().collect()
}

/// Joins files about different images, such as COCO's train and val captions.
pub fn merge_files(
    files: Vec<CaptionsFile>,
    available: &AvailableImages,
    log: &mut FileLog,
) -> Result<Vec<DescribedImage>> {
    let is_alone = files.len() == 1;
    // Each image with the folder of its captions file, and their positions by id.
    let (mut images, mut folders) = (Vec::<DescribedImage>::new(), Vec::new());
    let mut positions = FxHashMap::<ImageId, Vec<usize>>::default();
    for CaptionsFile { found, images: own, mut warnings } in files {
        let folder = folder_of(&found.path);
        let same_as = |image: &DescribedImage| {
            let mut earlier = positions.get(&image.image.id.canonical())?.iter().copied();
            earlier.find(|&known| is_same_image(&images[known], image, folders[known] == folder))
        };
        let repeats: Vec<_> = own.iter().map(same_as).collect();
        // Other captions for the images of the same split are an alternative, not an addition.
        let is_alternative = |(image, known): &(&DescribedImage, &Option<usize>)| {
            known.map(|known| &images[known]).is_some_and(|known| {
                known.split() == image.split() && known.has_captions() && image.has_captions()
            })
        };
        if let Some((DescribedImage { image, .. }, _)) =
            own.iter().zip(&repeats).find(is_alternative)
        {
            let cause = format!("image {} is in another captions file too", image.id);
            let error = Error::new(cause, advice::CHOOSE_CAPTIONS).in_file(&found.path);
            log.tolerate::<()>(Err(error), found.named)?;
            continue;
        }
        let (mut overruled, mut disputed) = (Vec::new(), Vec::new());
        for (image, repeat) in own.into_iter().zip(repeats) {
            let Some(known) = repeat.map(|known| &mut images[known]) else {
                if !is_alone {
                    positions.entry(image.image.id.canonical()).or_default().push(images.len());
                    folders.push(folder);
                }
                images.push(image);
                continue;
            };
            if known.split().zip(image.split()).is_some_and(|(one, other)| one != other) {
                disputed.push(image.image.id.clone());
            }
            if known.image.split.or(image.image.split).is_some() {
                known.image.split = known.split().max(image.split());
            }
            known.implied_split = known.implied_split.max(image.implied_split);
            if !known.has_captions() {
                known.image.references = image.image.references;
            } else if image.has_captions() && known.image.references != image.image.references {
                overruled.push(image.image.id);
            }
        }
        warnings.extend(listing(
            "these images are in two splits, and are held out of training",
            disputed,
        ));
        warnings.extend(listing("these images keep the captions of an earlier file", overruled));
        log.use_file(&found.path, found.kind, warnings);
    }
    let namesakes = positions.into_values().filter(|group| group.len() > 1);
    rename_namesakes(&mut images, namesakes.collect(), available);
    Ok(images)
}

/// Whether two files that use one id mean one image. Each split's file may count from 1 again, and
/// `train/` and `test/` may each have their own `1.jpg`.
fn is_same_image(one: &DescribedImage, other: &DescribedImage, in_one_folder: bool) -> bool {
    if let (Some(one), Some(other)) = (one.photo, other.photo) {
        return one == other;
    }
    let file =
        |image: &DescribedImage| Some(image.file_or_id()).filter(|file| has_photo_extension(file));
    let files_agree = file(one).zip(file(other)).map(|(one, other)| names::agree(&one, &other));
    let in_two_splits = one.split().zip(other.split()).is_some_and(|(one, other)| one != other);
    let is_coco = names::coco_number_in(&one.file_or_id()).is_some();
    match files_agree {
        Some(false) => false,
        Some(true) if in_one_folder || is_coco => true,
        _ => !in_two_splits || one.has_captions() && one.image.references == other.image.references,
    }
}

/// Gives each image of a group that shares an id an id of its own: the first that is free of its
/// photo's path, its file's name, and its split before the old id.
fn rename_namesakes(
    images: &mut [DescribedImage],
    mut groups: Vec<Vec<usize>>,
    available: &AvailableImages,
) {
    if groups.is_empty() {
        return;
    }
    groups.sort_unstable();
    let mut taken: FxHashSet<_> = images.iter().map(|image| image.image.id.clone()).collect();
    for group in groups {
        let files: FxHashSet<_> = group.iter().map(|&index| images[index].file_or_id()).collect();
        for &index in &group {
            let described = &images[index];
            let old = &described.image.id;
            let names = [
                described.photo.map(|photo| available.photos[photo].relative.clone()),
                (files.len() == group.len()).then(|| described.file_or_id()),
                described.split().map(|split| format!("{split}/{old}")),
            ];
            let numbered = (index..).map(|number| format!("{number}/{old}"));
            let mut ids = names.into_iter().flatten().chain(numbered).map(ImageId::Name);
            let id = ids.find(|id| taken.insert(id.clone())).expect("the numbers never end");
            let image = &mut images[index].image;
            let old = std::mem::replace(&mut image.id, id);
            image.aliases.shared_id =
                Some(old).filter(|old| !has_photo_extension(&old.to_string()));
        }
    }
}
