//! The ids under which a site publishes its images. None says where a file lies on a disk.

use boustro_core::{ImageId, data::ImageRecord};
use rustc_hash::{FxHashMap, FxHashSet};

/// The parts of an id that is an absolute path, or a path that leaves its folder.
fn local_path(id: &ImageId) -> Option<Vec<&str>> {
    let ImageId::Name(name) = id else { return None };
    let parts = Vec::from_iter(name.trim().split(['/', '\\']));
    let has_drive = parts[0].len() == 2 && parts[0].ends_with(':');
    let is_local = has_drive
        || parts[0].starts_with('~')
        || ["", "file:"].contains(&parts[0])
        || parts.contains(&"..");
    (is_local && parts.len() > 1).then_some(parts)
}

/// Each image's id. A local path becomes its file name. Namesakes get their folder's name in front,
/// or else a number.
pub fn public_ids(images: &[ImageRecord]) -> Vec<ImageId> {
    let mut ids = Vec::from_iter(images.iter().map(|image| image.id.clone()));
    let paths = images.iter().enumerate();
    let mut paths = Vec::from_iter(paths.filter_map(|(at, it)| Some((at, local_path(&it.id)?))));
    let end = |parts: &[&str], count| ImageId::Name(parts[parts.len() - count..].join("/"));
    for count in [1, 2] {
        let mut uses = FxHashMap::<_, usize>::default();
        for id in paths.iter().map(|(_, parts)| end(parts, count)).chain(ids.iter().cloned()) {
            *uses.entry(id).or_default() += 1;
        }
        paths.retain(|(at, parts)| {
            let short = end(parts, count);
            let fits = uses[&short] == 1 && local_path(&short).is_none();
            if fits {
                ids[*at] = short;
            }
            !fits
        });
    }
    let (taken, mut numbers) = (FxHashSet::from_iter(ids.clone()), 1_u64..);
    for (at, parts) in paths {
        let numbered = |number| ImageId::Name(format!("{number}/{}", end(&parts, 1)));
        ids[at] =
            numbers.by_ref().map(numbered).find(|id| !taken.contains(id)).expect("it is endless");
    }
    ids
}

/// The image under its public `id`, and without any other local path.
pub fn public_record(image: &ImageRecord, id: &ImageId) -> ImageRecord {
    let mut aliases = image.aliases_to_publish();
    for alias in [&mut aliases.shared_id, &mut aliases.id, &mut aliases.imgid] {
        alias.take_if(|alias| local_path(alias).is_some());
    }
    ImageRecord { id: id.clone(), aliases, photo: None, ..image.clone() }
}

#[cfg(test)]
mod tests {
    use boustro_core::formats::captions::CaptionedImage;

    use super::*;

    #[test]
    fn local_paths_become_short_distinct_names() {
        let cases = [
            ("/home/ada/cat.jpg", "cat.jpg"),
            ("C:\\Users\\ada\\hen.jpg", "hen.jpg"),
            ("/home/ada/2020/a.jpg", "2020/a.jpg"),
            ("../ada/2021/a.jpg", "2021/a.jpg"),
            ("/home/ada/pets/b.jpg", "2/b.jpg"),
            ("~/bob/pets/b.jpg", "3/b.jpg"),
            ("1/b.jpg", "1/b.jpg"),
            ("dog.jpg", "dog.jpg"),
            ("/dog.jpg", "4/dog.jpg"),
        ];
        let images = cases.map(|(id, _)| CaptionedImage::from(ImageId::Name(id.into())).into());
        assert_eq!(public_ids(&images), cases.map(|(_, id)| ImageId::Name(id.into())));
    }
}
