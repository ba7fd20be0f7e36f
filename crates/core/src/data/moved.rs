//! Finds the photos that were moved or converted after their captions were written.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Split,
    names::{fold, stem},
};
use crate::images::image_id::has_photo_extension;

/// A photo's path, or the path by which captions name it.
pub struct Place {
    /// Folded, and innermost first.
    folders: Vec<String>,
    file: String,
    /// Whether it has been joined already.
    is_joined: bool,
}

impl Place {
    pub fn new(path: &str, is_joined: bool) -> Self {
        let mut parts =
            path.rsplit(['/', '\\']).filter(|it| !["", ".", ".."].contains(it)).map(fold);
        Self { file: parts.next().unwrap_or_default(), folders: parts.collect(), is_joined }
    }

    /// The file's name without its extension. A converter may add a second one: `dog.heic.jpg`.
    fn stem(&self) -> &str {
        stem(stem(&self.file))
    }

    fn split(&self) -> Option<Split> {
        self.folders.iter().take(2).find_map(|folder| Split::in_name(folder))
    }
}

/// Pairs of an index into `named` and one into `photos`. Each pair has a file name, or a stem, that
/// no other name and no other photo has, if need be together with its one or two innermost folders.
pub fn pairs(named: &[Place], photos: &[Place]) -> Vec<(usize, usize)> {
    // A folder in which names and photos agree has not moved, so its other files are really absent.
    let settled = [named, photos].map(|places| {
        FxHashSet::from_iter(places.iter().filter(|it| it.is_joined).map(|it| it.folders.clone()))
    });
    let may_have_moved = |name: &Place, photo: &Place| {
        name.folders.iter().zip(&photo.folders).all(|(one, other)| one == other)
            || !settled[0].contains(&name.folders)
                && !settled[1].contains(&photo.folders)
                && name.split().zip(photo.split()).is_none_or(|(one, other)| one == other)
    };
    let mut pairs = Vec::new();
    let mut is_free = [named, photos].map(|all| Vec::from_iter(all.iter().map(|it| !it.is_joined)));
    for (depth, by_stem) in [2, 1, 0].into_iter().flat_map(|depth| [(depth, false), (depth, true)])
    {
        let mut groups = FxHashMap::<_, [Vec<usize>; 2]>::default();
        for (side, places) in [named, photos].into_iter().enumerate() {
            for (index, place) in places.iter().enumerate() {
                let file = if by_stem { place.stem() } else { &place.file };
                let folders = &place.folders[..depth.min(place.folders.len())];
                groups.entry((file, folders)).or_default()[side].push(index);
            }
        }
        for [names, found] in groups.into_values() {
            if let (&[name], &[photo]) = (&names[..], &found[..])
                && is_free[0][name]
                && is_free[1][photo]
                && has_photo_extension(&named[name].file)
                && may_have_moved(&named[name], &photos[photo])
            {
                (is_free[0][name], is_free[1][photo]) = (false, false);
                pairs.push((name, photo));
            }
        }
    }
    pairs.sort_unstable();
    pairs
}
