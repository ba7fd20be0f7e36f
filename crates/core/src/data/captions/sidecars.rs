//! Captions in a file for each photo: `dog.txt`, `dog.caption`, `dog.jpg.txt` or `dog.json` for
//! `dog.jpg`, beside it or in a folder such as `captions`.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    DataPaths, InFile, advice,
    data::{
        ImageRecord, Reference,
        file_log::FileLog,
        inventory::{FoundFile, Inventory, ListedFile, full_name},
        names,
    },
    files::Bytes,
    formats::{
        FileKind,
        captions::{is_prose, read_lone, sidecar},
        listing, text,
    },
    images::image_id::{has_web_extension, without_photo_extension},
};

/// Folders of texts with another name may hold a detector's labels or a model's output.
const CAPTION_FOLDERS: [&str; 7] =
    ["captions", "caption", "descriptions", "texts", "text", "txt", "txts"];

pub struct Sidecars {
    /// Each photo's text file.
    texts: FxHashMap<PathBuf, PathBuf>,
    /// The JSON file of each photo that has no text file, and its captions.
    records: FxHashMap<PathBuf, (PathBuf, Vec<Reference>)>,
}

/// Finds the photos that a file is named after.
struct Owners<'a> {
    /// The folder of captions that the user has named. It mirrors the photos' folder.
    apart: Option<&'a Path>,
    /// Photos by their path, with and without the extension: as it is spelled, and folded.
    by_path: [FxHashMap<String, Vec<&'a Path>>; 2],
    /// The same for whole paths in which one folder is replaced by `*`, or `*` is put before a part.
    by_pattern: FxHashMap<String, Vec<&'a Path>>,
}

impl<'a> Owners<'a> {
    fn new(photos: &'a [ListedFile], apart: Option<&'a Path>, files: &[&Path]) -> Self {
        let mut owners =
            Self { apart, by_path: Default::default(), by_pattern: Default::default() };
        let patterns: Vec<_> = files.iter().filter_map(|file| pattern(file)).collect();
        let depths: FxHashSet<_> = patterns.iter().map(|(_, depth)| *depth).collect();
        for photo in photos.iter().filter(|_| !files.is_empty()) {
            let name = match apart {
                Some(_) => photo.relative.clone(),
                None => photo.path.to_string_lossy().into_owned(),
            };
            for name in with_and_without_extension(&name) {
                owners.by_path[1].entry(names::fold(name)).or_default().push(&photo.path);
                owners.by_path[0].entry(name.to_owned()).or_default().push(&photo.path);
            }
            for &depth in &depths {
                for name in with_and_without_extension(&names::fold(&full_name(&photo.path))) {
                    let parts: Vec<_> = name.split('/').collect();
                    let (outer, inner) = parts.split_at(parts.len().saturating_sub(depth));
                    for outer in [outer, &outer[..outer.len().saturating_sub(1)]] {
                        let pattern = [outer, &["*"], inner].concat().join("/");
                        owners.by_pattern.entry(pattern).or_default().push(&photo.path);
                    }
                }
            }
        }
        owners
    }

    /// The photos that `file` is named after. If there are both `dog.heic` and its copy `dog.jpg`,
    /// `dog.txt` belongs to the copy.
    fn of(&self, file: &Path) -> Vec<&'a Path> {
        let name = match self.apart.and_then(|folder| file.strip_prefix(folder).ok()) {
            Some(relative) => relative.to_string_lossy().replace('\\', "/"),
            None => file.to_string_lossy().into_owned(),
        };
        let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
        let photos = self.by_path[0].get(stem).or_else(|| self.by_path[1].get(&names::fold(stem)));
        let photos = photos.or_else(|| self.by_pattern.get(&pattern(file)?.0));
        let mut photos = photos.cloned().unwrap_or_default();
        let is_copy = |photo: &&Path| has_web_extension(&photo.to_string_lossy());
        if photos.iter().any(is_copy) {
            photos.retain(is_copy);
        }
        photos
    }
}

fn with_and_without_extension(name: &str) -> impl Iterator<Item = &str> {
    Some(without_photo_extension(name)).filter(|stem| *stem != name).into_iter().chain([name])
}

/// For a file in or just below a folder of captions: its folded path without the extension and with
/// `*` for that folder, and the number of parts after the `*`.
fn pattern(file: &Path) -> Option<(String, usize)> {
    let name = names::fold(&full_name(&file.with_extension("")));
    let mut parts: Vec<_> = name.split('/').collect();
    let is_folder = |part: &&str| CAPTION_FOLDERS.contains(part);
    let depth = 1 + parts.iter().rev().skip(1).take(2).position(is_folder)?;
    let position = parts.len() - 1 - depth;
    parts[position] = "*";
    Some((parts.join("/"), depth))
}

impl Sidecars {
    /// Takes the text and JSON files that are named after a photo, and hands the rest on as
    /// captions files.
    pub fn claim(inventory: &mut Inventory, paths: &DataPaths) -> Self {
        let Inventory { texts, captions, photos, log, .. } = inventory;
        let mut listed = std::mem::take(texts);
        // A text beside its photo comes first. Beside a `.caption`, the `.txt` holds tags.
        listed.sort_by_cached_key(|text| {
            (pattern(&text.path).is_some(), text.relative.to_lowercase().ends_with(".txt"))
        });
        let is_json = |file: &FoundFile| file.kind == FileKind::Json && !file.named;
        let jsons: Vec<_> = captions.extract_if(.., |file| is_json(file)).collect();
        let files = listed.iter().map(|it| &*it.path).chain(jsons.iter().map(|it| &*it.path));
        let owners = Owners::new(photos, paths.captions.as_deref(), &Vec::from_iter(files));

        let (mut texts, mut ambiguous) = (FxHashMap::default(), Vec::new());
        for text in listed {
            match owners.of(&text.path)[..] {
                [] => match FoundFile::new(&text.path, false) {
                    Ok(found) => captions.push(found),
                    Err(error) => log.skip(error),
                },
                [photo] if !texts.contains_key(photo) => {
                    _ = texts.insert(photo.to_owned(), text.path)
                }
                _ => ambiguous.push(text.path.display().to_string()),
            }
        }
        let mut records = FxHashMap::default();
        for json in jsons {
            let [photo] = owners.of(&json.path)[..] else {
                captions.push(json);
                continue;
            };
            if texts.contains_key(photo) {
                log.ignore(&json.path, json.kind);
                continue;
            }
            let column = paths.caption_column.as_deref();
            let read = |bytes: Bytes| read_lone(&text::decode_json(&bytes)?, column);
            match json.source.bytes().and_then(read).in_file(&json.path) {
                Ok(references) if references.is_empty() => captions.push(json),
                Ok(references) => _ = records.insert(photo.to_owned(), (json.path, references)),
                Err(error) => log.skip(error),
            }
        }
        log.warn(listing("these texts are not read, because each photo needs exactly one (name them like dog.jpg.txt)", ambiguous));
        Self { texts, records }
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty() && self.records.is_empty()
    }

    /// Gives each image without references those of its sidecar. Returns the text files that were
    /// used, by image.
    pub fn read_into(
        mut self,
        images: &mut [ImageRecord],
        log: &mut FileLog,
    ) -> FxHashMap<usize, PathBuf> {
        let (mut overruled, mut files) = (Vec::new(), FxHashMap::default());
        for (index, image) in images.iter_mut().enumerate() {
            let Some(photo) = &image.photo else { continue };
            if let Some((json, references)) = self.records.remove(photo) {
                log.sidecars.push(json);
                if image.references.is_empty() {
                    image.references = references;
                }
            }
            let Some(text) = self.texts.get(photo) else { continue };
            log.sidecars.push(text.clone());
            if !image.references.is_empty() {
                overruled.push(text.display());
                continue;
            }
            files.insert(index, text.clone());
            match Bytes::open(text).and_then(|bytes| sidecar::read(&bytes)).in_file(text) {
                Ok(references) => image.references = references,
                Err(error) => log.skip(error),
            }
        }
        log.warn(listing(
            "these texts are not read, because a captions file covers their photos",
            overruled,
        ));
        files
    }
}

/// A warning if ignored texts hold sentences, and are named after photos that have no captions.
pub fn unread_texts(images: &[ImageRecord], log: &FileLog) -> Option<String> {
    let stem = |path: &Path| {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        names::fold(without_photo_extension(&stem))
    };
    let texts =
        log.ignored.iter().filter(|(_, kind)| matches!(kind, FileKind::Text | FileKind::Json));
    let mut texts: Vec<_> = texts.map(|(path, _)| path).collect();
    let uncaptioned =
        images.iter().filter(|image| !texts.is_empty() && image.references.is_empty());
    let stems: FxHashSet<_> =
        uncaptioned.filter_map(|image| Some(stem(image.photo.as_ref()?))).collect();
    texts.retain(|path| stems.contains(&stem(path)));
    let has_captions = |path: &&PathBuf| {
        let Ok(bytes) = Bytes::open(path) else { return false };
        text::decode(&bytes).is_ok_and(|text| {
            is_prose(&text) && !text.contains("</")
                || read_lone(&text, None).is_ok_and(|all| !all.is_empty())
        })
    };
    texts.iter().take(5).any(has_captions).then_some(())?;
    listing(
        &format!(
            "these files are named after photos, and are not read (if they are captions, end them in \
         .txt or .json, and {})",
            advice::NAME_SIDECARS
        ),
        texts.iter().map(|path| path.display()),
    )
}
