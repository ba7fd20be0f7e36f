//! Makes changes to a data set, and stores them at once.
//!
//! Under a folder's lock, the images concerned are read again, the changes are applied to what is
//! stored now, and the files are written. So nothing that someone else has saved is overwritten.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use boustro_ops::random::generator;
use rand::seq::SliceRandom;
use rustc_hash::FxHashMap;

use super::{
    Change, CorrectedCatalog, Edit, Labels, OnConflict, Rating, Table, TableKind,
    lock::{FolderLock, moved},
    parent, references, sidecar_files, stamp, trimmed_texts,
};
use crate::{Error, Result, Split, files::folder_of};

pub(super) struct Editor {
    pub corrected: CorrectedCatalog,
    /// The tables that are being changed, by their path.
    tables: BTreeMap<PathBuf, Table>,
}

impl CorrectedCatalog {
    /// The catalog with these changes, and the changes that undo them.
    pub(in crate::data) fn with_changes(
        &self,
        changes: &[Change],
        on_conflict: OnConflict,
    ) -> Result<(Self, Vec<Change>)> {
        // Ids must match exactly. A looser match could find another photo, if this one is gone.
        let ids = self.catalog.images.iter().map(|image| &image.id);
        let positions = FxHashMap::from_iter(ids.zip(0..));
        let mut edits = Vec::new();
        for change in changes {
            match change {
                Change::Image(id, edit) => {
                    let cause = || format!("{} has no image {id}", self.catalog.name);
                    let missing =
                        || Error::new(cause(), "Open the data that has it, and save again");
                    edits.push((*positions.get(id).ok_or_else(missing)?, edit.clone()));
                }
                Change::HoldOutShare(share) => edits.extend(self.edits_to_hold_out(*share)?),
            }
        }
        let (mut editor, mut undo) = (Editor::new(self), Vec::new());
        let sidecar_of = |image, edit: &Edit| {
            self.corrections
                .sidecar(image)
                .filter(|_| matches!(edit, Edit::Reference { .. }))
                .cloned()
        };
        editor.edit_each(edits, sidecar_of, |editor, image, edit| {
            let id = &self.catalog.images[image].id;
            let inverse = editor.apply(image, edit, on_conflict)?;
            undo.extend(inverse.map(|edit| Change::Image(id.clone(), edit)));
            Ok(())
        })?;
        undo.reverse();
        Ok((editor.corrected, undo))
    }

    fn original_split(&self, image: usize) -> Option<Split> {
        let original = self.corrections.original_splits.get(&image).copied();
        original.unwrap_or(self.catalog.images[image].split)
    }

    fn edits_to_hold_out(&self, share: f32) -> Result<Vec<(usize, Edit)>> {
        Error::unless_within("the share to hold out", share, 0.0..=0.9)?;
        let mut images = Vec::from_iter(0..self.catalog.images.len());
        images.retain(|&image| {
            !self.catalog.images[image].references.is_empty()
                && matches!(self.original_split(image), None | Some(Split::Train))
        });
        if images.len() < 2 {
            let cause = "fewer than two photos have captions and could be trained on";
            return Err(Error::new(cause, "Write some captions first"));
        }
        images.shuffle(&mut generator(0, "hold out", 0));
        // Those that are held out already stay so, as far as the share allows.
        let is_held_out = |image: &&usize| self.catalog.images[**image].split == Some(Split::Val);
        let (held_out, others): (Vec<usize>, Vec<usize>) = images.iter().partition(is_held_out);
        let count = ((share * images.len() as f32).round() as usize)
            .clamp(usize::from(share > 0.0), images.len() - 1);
        let ranked = held_out.into_iter().chain(others).enumerate();
        Ok(ranked.map(|(rank, image)| (image, Edit::HoldOut(rank < count))).collect())
    }

    /// An image's row in the table of labels. `None` if it is neither held out, tagged nor rated.
    pub(super) fn label_cells(&self, image: usize) -> Option<[String; 2]> {
        let own = &self.corrections;
        let split =
            self.catalog.images[image].split.filter(|_| own.original_splits.contains_key(&image));
        let tags = own.labels.get(&image).map(Labels::tags_cell).filter(|it| !it.is_empty());
        let cells = [split.map(|split| split.to_string()), tags];
        cells.iter().any(Option::is_some).then(|| cells.map(Option::unwrap_or_default))
    }
}

/// An image's rows in the table of captions.
pub(super) fn caption_rows(texts: &[impl AsRef<str>]) -> Vec<Vec<&str>> {
    let rows = texts.iter().map(|text| vec![text.as_ref()]);
    rows.chain(texts.is_empty().then(|| vec![""])).collect()
}

impl Editor {
    pub fn new(corrected: &CorrectedCatalog) -> Self {
        Self { corrected: corrected.clone(), tables: BTreeMap::new() }
    }

    /// Calls `edit` for each image with its item, while the image is up to date and nobody else can
    /// change it. `sidecar_of` names the sidecar that may be written, whose folder is locked too.
    pub fn edit_each<T>(
        &mut self,
        items: Vec<(usize, T)>,
        sidecar_of: impl Fn(usize, &T) -> Option<PathBuf>,
        mut edit: impl FnMut(&mut Self, usize, T) -> Result<()>,
    ) -> Result<()> {
        // On a file system that cannot lock, this still keeps the clients of one server apart.
        static WRITING: Mutex<()> = Mutex::new(());
        let _writing = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        let mut by_folders = BTreeMap::<_, Vec<_>>::new();
        for (image, item) in items {
            let table = self.corrected.table_key(image).0.join(TableKind::Captions.file_name());
            let files = [table].into_iter().chain(sidecar_of(image, &item));
            let files = files.filter(|_| self.corrected.stores_changes());
            let folders = Vec::from_iter(files.map(|file| folder_of(&file).to_owned()));
            by_folders.entry(folders).or_default().push((image, item));
        }
        for (mut folders, items) in by_folders {
            folders.dedup_by(|one, other| same_file::is_same_file(one, other).unwrap_or(false));
            let locks = folders.iter().map(|folder| FolderLock::take(folder));
            let _locks = locks.collect::<Result<Vec<_>>>()?;
            let images = items.iter().map(|(image, _)| *image).collect();
            if let Some(error) = self.corrected.read_again(&images).pop() {
                return Err(error);
            }
            for (image, item) in items {
                let photo = self.corrected.catalog.images[image].photo.as_ref();
                if let Some(photo) = photo.filter(|it| !folders.is_empty() && stamp(it).is_none()) {
                    return Err(moved(photo));
                }
                edit(self, image, item)?;
            }
            for (path, table) in std::mem::take(&mut self.tables) {
                self.write(&path, || table.write())?;
            }
        }
        Ok(())
    }

    /// Applies one edit. Returns the edit that undoes it, or `None` if nothing changed.
    fn apply(&mut self, image: usize, edit: Edit, on_conflict: OnConflict) -> Result<Option<Edit>> {
        let id = self.corrected.catalog.images[image].id.clone();
        let conflict = |what: String, remedy| match on_conflict {
            OnConflict::Refuse => Err(Error::new(format!("someone else has {what}"), remedy)),
            OnConflict::Override => Ok(()),
        };
        let mut labels = self.corrected.labels().get(&image).cloned().unwrap_or_default();
        match edit {
            Edit::Reference { old, new, position } => {
                let mut texts = trimmed_texts(&self.corrected.catalog.images[image].references);
                let new = new.trim().to_owned();
                let at = texts.iter().position(|text| !text.is_empty() && text == old.trim());
                let (at, old) = match at {
                    Some(at) if texts[at] == new => return Ok(None),
                    Some(at) => (at, texts.remove(at)),
                    None if new.is_empty() || texts.contains(&new) => return Ok(None),
                    None => {
                        if !old.is_empty() {
                            let what = format!("changed that caption of {id} meanwhile");
                            conflict(what, "Save again to keep both")?;
                        }
                        (position.unwrap_or(usize::MAX).min(texts.len()), String::new())
                    }
                };
                texts.insert(at, new.clone());
                texts.retain(|text| !text.is_empty());
                self.set_references(image, &texts)?;
                Ok(Some(Edit::Reference { old: new, new: old, position: Some(at) }))
            }
            Edit::Tag { tag, is_set } => {
                Labels::check_tag(&tag)?;
                if !labels.set_tag(&tag, is_set) {
                    return Ok(None);
                }
                self.set_labels(image, labels)?;
                Ok(Some(Edit::Tag { tag, is_set: !is_set }))
            }
            Edit::Rating { caption, old, new } => {
                let stored = labels.rating_of(&caption);
                if stored == new {
                    return Ok(None);
                }
                if let Some(theirs) = stored.filter(|_| stored != old).map(Rating::name) {
                    let what = format!("rated that caption of {id} as {theirs} meanwhile");
                    conflict(what, "Save again to replace their rating")?;
                }
                labels.set_rating(&caption, new);
                let rows = labels.ratings.iter().map(|(caption, it)| vec![it.name(), caption]);
                self.set_rows(TableKind::Ratings, image, &Vec::from_iter(rows))?;
                self.set_labels(image, labels)?;
                Ok(Some(Edit::Rating { caption, old: new, new: stored }))
            }
            Edit::Preference { captions, old, new } => {
                let stored = labels.preferences.between(&captions);
                if stored == new {
                    return Ok(None);
                }
                if stored.is_some() && stored != old {
                    let what = format!("chosen between those captions of {id} meanwhile");
                    conflict(what, "Save again to replace their choice")?;
                }
                labels.preferences.set(&captions, new);
                let rows = labels.preferences.0.iter().map(|([a, b], it)| vec![it.name(), a, b]);
                self.set_rows(TableKind::Preferences, image, &Vec::from_iter(rows))?;
                self.set_labels(image, labels)?;
                Ok(Some(Edit::Preference { captions, old: new, new: stored }))
            }
            Edit::HoldOut(is_held_out) => {
                Ok(self.hold_out(image, is_held_out)?.then_some(Edit::HoldOut(!is_held_out)))
            }
        }
    }

    /// The table as it is on disk, with the changes so far.
    pub fn table(&mut self, kind: TableKind, folder: &Path) -> Result<&mut Table> {
        Ok(match self.tables.entry(folder.join(kind.file_name())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Table::read(kind, folder, &self.corrected.catalog)?),
        })
    }

    /// Gives an image these rows in its table of one kind, if the data is on a disk.
    fn set_rows(&mut self, kind: TableKind, image: usize, rows: &[Vec<&str>]) -> Result<()> {
        if self.corrected.stores_changes() {
            let (folder, key) = self.corrected.table_key(image);
            let folder = folder.to_owned();
            self.table(kind, &folder)?.set_rows(image, &key, rows);
        }
        Ok(())
    }

    /// Runs `write` and records the new stamp of `file`. If another program had changed the file,
    /// the old stamp stays, so that the next refresh still notices that change.
    fn write(&mut self, file: &Path, write: impl FnOnce() -> Result<()>) -> Result<()> {
        let known = self.corrected.corrections.stamps.entry(file.to_owned()).or_default();
        let was_current = *known == stamp(file);
        write()?;
        if was_current {
            *known = stamp(file);
        }
        Ok(())
    }

    /// The sidecar that takes an image's references, unless they belong in the table.
    fn sidecar_for(&self, image: usize) -> Option<PathBuf> {
        let own = &self.corrected.corrections;
        let now = &self.corrected.catalog.images[image].references;
        match own.original_references.get(&image) {
            None => own.sidecar(image).filter(|_| !own.sidecars.is_empty()),
            // After an export the sidecar repeats the table, and takes over from it.
            Some(beneath) if trimmed_texts(beneath) == trimmed_texts(now) => {
                own.sidecars.get(&image)
            }
            Some(_) => None,
        }
        .cloned()
    }

    fn set_references(&mut self, image: usize, texts: &[String]) -> Result<()> {
        let (mut new, sidecar) = (references(texts)?, self.sidecar_for(image));
        let listed = self.corrected.corrections.original_references.remove(&image);
        if let Some(file) = sidecar {
            if listed.is_some() {
                self.set_rows(TableKind::Captions, image, &[])?;
            }
            self.store_in_sidecar(image, &file, texts)?;
            self.corrected.corrections.sidecars.insert(image, file);
        } else {
            let original =
                listed.unwrap_or_else(|| self.corrected.catalog.images[image].references.clone());
            if trimmed_texts(&original) == texts {
                self.set_rows(TableKind::Captions, image, &[])?;
                // These keep the tokens that their file gave them.
                new = original;
            } else {
                self.set_rows(TableKind::Captions, image, &caption_rows(texts))?;
                self.corrected.corrections.original_references.insert(image, original);
            }
        }
        Arc::make_mut(&mut self.corrected.catalog).images[image].references = new;
        Ok(())
    }

    pub fn store_in_sidecar(&mut self, image: usize, file: &Path, texts: &[String]) -> Result<()> {
        let photo = self.corrected.catalog.images[image].photo.clone().unwrap_or_default();
        // The file now holds a person's text, so it leaves the table of generated texts.
        self.table(TableKind::Generated, parent(&photo))?.set_rows(image, &Default::default(), &[]);
        self.write(file, || sidecar_files::write(file, texts))
    }

    fn set_labels(&mut self, image: usize, labels: Labels) -> Result<()> {
        let all = &mut self.corrected.corrections.labels;
        if labels == Labels::default() {
            all.remove(&image);
        } else {
            all.insert(image, labels);
        }
        self.store_labels(image)
    }

    fn store_labels(&mut self, image: usize) -> Result<()> {
        let cells = self.corrected.label_cells(image);
        let row = cells.as_ref().map(|[split, tags]| vec![split.as_str(), tags]);
        self.set_rows(TableKind::Labels, image, row.as_slice())
    }

    /// Moves an image into or out of the val split. Returns whether its split changed.
    fn hold_out(&mut self, image: usize, is_held_out: bool) -> Result<bool> {
        let original = self.corrected.original_split(image);
        if let Some(split @ (Split::Val | Split::Test)) = original {
            let cause = format!("the data set itself has this image in its {split} split");
            return Err(Error::new(cause, "It is held out already, and stays so"));
        }
        let split = if is_held_out { Some(Split::Val) } else { original };
        if split == self.corrected.catalog.images[image].split {
            return Ok(false);
        }
        Arc::make_mut(&mut self.corrected.catalog).images[image].split = split;
        let originals = &mut self.corrected.corrections.original_splits;
        if is_held_out {
            originals.insert(image, original);
        } else {
            originals.remove(&image);
        }
        self.store_labels(image).map(|()| true)
    }
}
