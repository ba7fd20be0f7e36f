//! Choosing among the captions files that were found, and reading them as one.

mod available;
mod merge;
mod sidecars;

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use self::available::AvailableImages;
pub use self::sidecars::{Sidecars, unread_texts};
use super::{
    Split,
    file_log::FileLog,
    inventory::{FoundFile, Inventory, full_name},
    splits::{self, SplitList},
};
use crate::{
    Error, ImageId, InFile, Result, advice,
    files::folder_of,
    formats::{
        FileKind, captions,
        captions::{CaptionedImage, Captions},
        listing,
    },
};

/// An image as a captions file describes it, with the photo and split that follow from the file's
/// location.
pub struct DescribedImage {
    pub image: CaptionedImage,
    /// Its position among the photos, if its photo is just where the file says.
    pub photo: Option<usize>,
    /// The split that the file's name or folder gives.
    pub implied_split: Option<Split>,
}

impl DescribedImage {
    fn split(&self) -> Option<Split> {
        self.image.split.or(self.implied_split)
    }

    fn file_or_id(&self) -> String {
        self.image.aliases.file.clone().unwrap_or_else(|| self.image.id.to_string())
    }

    fn has_captions(&self) -> bool {
        !self.image.references.is_empty()
    }
}

/// A captions file that was read.
struct CaptionsFile<'a> {
    found: &'a FoundFile,
    images: Vec<DescribedImage>,
    warnings: Vec<String>,
}

/// Takes the split lists out of the captions files, and adds those beside a file that was named.
pub fn take_split_lists(inventory: &mut Inventory) -> Result<Vec<SplitList>> {
    let mut lists = Vec::new();
    let mut paths: FxHashSet<_> =
        inventory.captions.iter().map(|found| full_name(&found.path)).collect();
    let mut others = std::mem::take(&mut inventory.possible_lists);
    for found in inventory.captions.iter().filter(|found| found.named) {
        others.extend(
            found.neighbours(&[FileKind::Text, FileKind::Json], SplitList::is_worth_trying),
        );
    }
    others.retain(|found| paths.insert(full_name(&found.path)));
    for found in std::mem::take(&mut inventory.captions) {
        match inventory.log.tolerate(SplitList::read(&found), found.named)? {
            Some(None) => inventory.captions.push(found),
            read => lists.extend(read.flatten()),
        }
    }
    for found in others {
        lists.extend(inventory.log.tolerate(SplitList::read(&found), false)?.flatten());
    }
    Ok(lists)
}

/// Reads the files that were named. Of those in folders it takes the first kind that describes any
/// of the photos or features, since COCO's downloads come with captions for sets that are absent.
pub fn read(
    inventory: &mut Inventory,
    features: &[&ImageId],
    column: Option<&str>,
) -> Result<Vec<DescribedImage>> {
    let Inventory { captions: files, photos, log, .. } = inventory;
    let mut files = with_talk_partners(std::mem::take(files))?;
    // A shorter name first, for `Flickr8k.token.txt` beside `Flickr8k.lemma.token.txt`.
    files.sort_by_key(|found| {
        // Output is often saved beside the references. Flickr30k's are called `results` too.
        let could_be_output = ["result", "pred"].iter().any(|word| found.name().contains(word));
        (!found.named, could_be_output, found.kind, found.name().matches('.').count())
    });
    let labels: Vec<_> = files.extract_if(.., |found| found.kind == FileKind::TalkLabels).collect();
    if files.is_empty() {
        return Ok(Vec::new());
    }

    let available = AvailableImages::new(photos, features);
    let paths: Vec<_> = files.iter().map(|found| full_name(&found.path)).collect();
    let folders = splits::by_folder(&paths.iter().map(|path| Some(&**path)).collect::<Vec<_>>());
    let (mut chosen, mut unrelated) = (Vec::<CaptionsFile>::new(), None);
    let (mut moved, mut passed_over) = (Vec::new(), Vec::new());
    for (found, folder) in files.iter().zip(folders) {
        let implied_split = folder.map(|folder| folder.split).max(split_in_name(found));
        // A test set's image list, or a split that no file has given yet, adds to the other files.
        let adds = |first: &FoundFile| {
            let is_new_split = implied_split.is_some()
                && chosen.iter().all(|file| {
                    file.images[0].implied_split.is_some_and(|split| Some(split) != implied_split)
                });
            !first.named
                && (first.kind == found.kind || found.kind == FileKind::ImageList || is_new_split)
        };
        if let Some(first) =
            chosen.first().map(|file| file.found).filter(|first| !found.named && !adds(first))
        {
            // Karpathy's file has all that COCO's and cocotalk's have.
            let is_derived = first.kind < found.kind && found.kind <= FileKind::CocoCaptions;
            if is_derived || !looks_like_captions(found) {
                log.ignore(&found.path, found.kind);
            } else {
                passed_over.push(found.path.display());
            }
            continue;
        }
        let is_expected = found.named || looks_like_captions(found);
        let is_worth_trying = is_expected || found.source.size() < 64 << 20;
        let captions = match is_worth_trying.then(|| read_file(found, &labels, column, log)) {
            Some(Ok(captions)) => Some(captions),
            Some(Err(error)) if is_expected || captions::asks_for_column(&error).is_some() => {
                log.tolerate(Err(error), found.named)?
            }
            _ => {
                log.ignore(&found.path, found.kind);
                None
            }
        };
        let Some(Captions { images, mut warnings, .. }) = captions else { continue };
        let implied_split =
            implied_split.filter(|_| images.iter().all(|image| image.split.is_none()));
        let described = |image| DescribedImage { image, photo: None, implied_split };
        let mut images: Vec<_> = images.into_iter().map(described).collect();
        available.locate_photos(found, &mut images);
        warnings.extend(merge::merge_spellings(&mut images, &available));
        let file = CaptionsFile { found, images, warnings };
        if found.named || available.has_any(&file.images) {
            chosen.push(file);
        } else if chosen.is_empty() && available.has_moved_photos(&file.images) {
            moved.push(file);
        } else if unrelated.is_none()
            && looks_like_captions(found)
            && found.kind != FileKind::ImageList
        {
            unrelated = Some(file);
        } else {
            log.ignore(&found.path, found.kind);
        }
    }
    if chosen.is_empty() {
        chosen = moved;
    } else {
        passed_over.extend(moved.iter().map(|file| file.found.path.display()));
    }
    match unrelated {
        Some(first) if chosen.is_empty() => chosen.push(first),
        Some(CaptionsFile { found, .. }) => log.ignore(&found.path, found.kind),
        None => {}
    }
    log.warn(listing(advice::OTHER_CAPTIONS, passed_over));
    merge::merge_files(chosen, &available, log)
}

/// Hugging Face's layout is `train/metadata.jsonl`, where the folder stands for the file's name.
fn split_in_name(found: &FoundFile) -> Option<Split> {
    let name = found.name();
    let folder = folder_of(&found.path).file_name().filter(|_| name.starts_with("metadata."));
    Split::in_name(&folder.map_or(name.into(), |folder| folder.to_string_lossy()))
}

/// Whether a failure to read this file deserves a warning. Text and JSON files need a name that
/// suggests captions, so that a README is ignored silently.
fn looks_like_captions(found: &FoundFile) -> bool {
    let name = found.name().to_lowercase();
    !matches!(found.kind, FileKind::Text | FileKind::Json)
        || ["caption", "token.", "metadata", ".csv", ".tsv"].iter().any(|word| name.contains(word))
}

/// `cocotalk.json` and its label file are of use only together, so naming one brings in the other.
fn with_talk_partners(mut files: Vec<FoundFile>) -> Result<Vec<FoundFile>> {
    let first = |kind| files.iter().find(|found| found.kind == kind);
    let partners = match (first(FileKind::TalkVocabulary), first(FileKind::TalkLabels)) {
        (Some(talk), None) => talk.neighbours(&[FileKind::TalkLabels], |path| {
            path.extension().is_some_and(|extension| extension == "h5" || extension == "hdf5")
        }),
        (None, Some(labels)) if labels.named => {
            let talks = labels.neighbours(&[FileKind::TalkVocabulary], |path| {
                path.extension().is_some_and(|extension| extension == "json")
            });
            let closest = talks.into_iter().min_by_key(|talk| Reverse(shared_start(talk, labels)));
            let alone =
                Error::new("these labels need their vocabulary", "Put cocotalk.json beside them");
            vec![FoundFile { named: true, ..closest.ok_or(alone).in_file(&labels.path)? }]
        }
        _ => Vec::new(),
    };
    files.extend(partners);
    Ok(files)
}

fn shared_start(left: &FoundFile, right: &FoundFile) -> usize {
    left.name().bytes().zip(right.name().bytes()).take_while(|(left, right)| left == right).count()
}

fn read_file(
    found: &FoundFile,
    labels: &[FoundFile],
    column: Option<&str>,
    log: &mut FileLog,
) -> Result<Captions> {
    let mut captions = captions::read(&found.source, found.kind, column).in_file(&found.path)?;
    if found.kind == FileKind::TalkVocabulary {
        match labels.iter().max_by_key(|labels| (labels.named, shared_start(found, labels))) {
            Some(labels) => {
                captions::read_labels(&labels.source, &mut captions).in_file(&labels.path)?;
                log.use_file(&labels.path, labels.kind, Vec::new());
            }
            None => captions.warnings.push("its label file, such as cocotalk_label.h5, is not beside it, so there are no captions".into()),
        }
    }
    Ok(captions)
}
