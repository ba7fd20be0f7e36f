//! Joining captions and photos into one list of images.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    ImageRecord, Match,
    captions::DescribedImage,
    file_log::FileLog,
    inventory::{ListedFile, full_name},
    moved::{self, Place},
    names::pair,
};
use crate::{
    ImageId,
    formats::{captions::CaptionedImage, listing},
};

/// The captioned images in their order, and then the photos that no caption names.
pub fn join_photos(
    described: Vec<DescribedImage>,
    photos: &[ListedFile],
    log: &mut FileLog,
) -> Vec<ImageRecord> {
    let (mut images, mut is_taken) = (Vec::new(), vec![false; photos.len()]);
    // The images whose photo is not just where the captions say, and what they call it.
    let (mut seeking, mut files) = (Vec::new(), Vec::new());
    for DescribedImage { image, photo, .. } in described {
        match photo {
            Some(photo) => is_taken[photo] = true,
            None if photos.is_empty() => {}
            None => {
                seeking.push(images.len());
                let number = image.id.number().map(ImageId::Number);
                let file = image.aliases.file.clone().map(ImageId::Name);
                files.push(file.or(number).unwrap_or_else(|| image.id.clone()));
            }
        }
        images.push(ImageRecord { photo: photo.map(|at| photos[at].path.clone()), ..image.into() });
    }

    let free: Vec<_> = (0..photos.len()).filter(|&photo| !is_taken[photo]).collect();
    let pair_by = |name: fn(&ListedFile) -> String| {
        let names: Vec<_> = free.iter().map(|&photo| ImageId::Name(name(&photos[photo]))).collect();
        pair(&files.iter().collect::<Vec<_>>(), &names.iter().collect::<Vec<_>>())
    };
    let mut pairings = pair_by(|photo| full_name(&photo.path));
    if free.len() == photos.len() && pairings.iter().all(|&pairing| pairing == Match::Unknown) {
        // The named folder was renamed after the captions were written.
        pairings = pair_by(|photo| photo.relative.clone());
    }
    let (mut uncaptioned, mut ambiguous) = (Vec::new(), Vec::new());
    for (photo, pairing) in free.into_iter().zip(pairings) {
        match pairing {
            Match::Image(image) => images[seeking[image]].photo = Some(photos[photo].path.clone()),
            Match::Unknown => uncaptioned.push(photo),
            Match::Ambiguous => {
                uncaptioned.push(photo);
                ambiguous.push(photos[photo].path.display());
            }
        }
    }
    log.warn(listing(
        "the captions' names do not tell these photos apart, so they get no captions (write the folder and extension too)",
        ambiguous,
    ));
    if !uncaptioned.is_empty() && images.iter().any(|image| image.photo.is_none()) {
        join_moved(&mut images, photos, &mut uncaptioned, log);
    }
    if !uncaptioned.is_empty() {
        let ids = own_ids(photos, &images);
        images.extend(uncaptioned.into_iter().map(|photo| ImageRecord {
            photo: Some(photos[photo].path.clone()),
            ..CaptionedImage::from(ids[photo].clone()).into()
        }));
    }
    images
}

/// Gives images the photos that were moved or converted, and takes those out of `uncaptioned`,
/// which is sorted.
fn join_moved(
    images: &mut [ImageRecord],
    photos: &[ListedFile],
    uncaptioned: &mut Vec<usize>,
    log: &mut FileLog,
) {
    let name =
        |image: &ImageRecord| image.aliases.file.clone().unwrap_or_else(|| image.id.to_string());
    let named = Vec::from_iter(images.iter().map(|it| Place::new(&name(it), it.photo.is_some())));
    let found = Vec::from_iter(photos.iter().enumerate().map(|(index, photo)| {
        Place::new(&full_name(&photo.path), uncaptioned.binary_search(&index).is_err())
    }));
    let pairs = moved::pairs(&named, &found);
    for &(image, photo) in &pairs {
        images[image].photo = Some(photos[photo].path.clone());
    }
    let joined: FxHashSet<_> = pairs.iter().map(|&(_, photo)| photo).collect();
    uncaptioned.retain(|photo| !joined.contains(photo));
    log.warn(listing(
        "these photos are not where the captions say, and are joined by their names",
        pairs.iter().map(|&(image, photo)| {
            format!("{} as {}", photos[photo].relative, name(&images[image]))
        }),
    ));
}

/// The id that each photo gets if no caption names it. It is the first of these that no other photo
/// shares: the file name, the path from the named folder, the whole path.
fn own_ids(photos: &[ListedFile], captioned: &[ImageRecord]) -> Vec<ImageId> {
    let shorter: [fn(&ListedFile) -> ImageId; 2] = [
        |photo| match ImageId::parse(&photo.relative) {
            ImageId::Number(_) => ImageId::Name(format!("./{}", photo.relative)),
            name => name,
        },
        |photo| ImageId::parse(photo.relative.rsplit('/').next().unwrap_or_default()),
    ];
    let whole = |photo: &ListedFile| ImageId::Name(photo.path.to_string_lossy().replace('\\', "/"));
    let mut ids: Vec<_> = photos.iter().map(whole).collect();
    for spell in shorter {
        let spelled: Vec<_> = photos.iter().map(spell).collect();
        let mut uses = FxHashMap::<_, usize>::default();
        for id in spelled.iter().chain(captioned.iter().map(|image| &image.id)) {
            *uses.entry(id).or_default() += 1;
        }
        for (id, spelled) in ids.iter_mut().zip(&spelled).filter(|(_, spelled)| uses[spelled] == 1)
        {
            id.clone_from(spelled);
        }
    }
    ids
}

/// Warnings about images that lack a part which others have.
pub fn gaps(images: &[ImageRecord]) -> Vec<String> {
    let lacking = |part: &str, has: fn(&ImageRecord) -> bool| {
        let ids: Vec<_> =
            images.iter().filter(|image| !has(image)).map(|image| &image.id).collect();
        let problem =
            format!("there are no {part} for {} of the {} images", ids.len(), images.len());
        listing(&problem, ids).filter(|_| images.iter().any(has))
    };
    let features = lacking("features", |image| image.has_regions);
    // Features are often kept without their photos.
    let photos = lacking("photos", |image| image.photo.is_some())
        .filter(|_| !images.iter().any(|image| image.has_regions));
    [features, photos, lacking("captions", |image| !image.references.is_empty())]
        .into_iter()
        .flatten()
        .collect()
}
