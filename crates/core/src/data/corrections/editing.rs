//! Makes a change to a data set, and stores it at once. What another program has changed in the
//! same place meanwhile is never overwritten.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use boustro_ops::random::generator;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::{TAG_SEPARATOR, Table, TableKind, parent, references, sidecar_files, stamp, tags_in};
use crate::{Dataset, Error, Result, Split};

/// Making one twice is the same as making it once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Change {
    /// Puts `new` in the place of the reference `old`. Without `old` it adds, and a blank `new` deletes.
    Reference {
        image: usize,
        old: Option<String>,
        new: String,
    },
    /// Replaces all of an image's references.
    References {
        image: usize,
        texts: Vec<String>,
    },
    Tag {
        image: usize,
        tag: String,
        is_set: bool,
    },
    /// Moves an image to the val split, or back to where its data set has it.
    HoldOut {
        image: usize,
        is_held_out: bool,
    },
    /// Holds out captioned images at random, or lets some go, until this share of them is held out.
    HoldOutShare(f32),
}

impl Change {
    /// `None` if it concerns many images.
    pub fn image(&self) -> Option<usize> {
        match self {
            Self::Reference { image, .. }
            | Self::References { image, .. }
            | Self::Tag { image, .. }
            | Self::HoldOut { image, .. } => Some(*image),
            Self::HoldOutShare(_) => None,
        }
    }
}

struct Editor {
    dataset: Dataset,
    /// The tables that have been changed, by their path.
    tables: BTreeMap<PathBuf, Table>,
    undo: Vec<Change>,
}

fn changed_outside(file: &Path) -> Error {
    let cause = "another program has changed this image's captions, so your change is not saved";
    Error::new(cause, "Reload the data, and make the change again").in_file(file)
}

impl Dataset {
    /// The data set with these changes, and the changes that undo them.
    #[doc(hidden)]
    pub fn with_changes(&self, changes: &[Change]) -> Result<(Self, Vec<Change>)> {
        // Two clients of a server must not read one table and then both write it.
        static WRITING: Mutex<()> = Mutex::new(());
        let _writing = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        let mut editor =
            Editor { dataset: self.clone(), tables: BTreeMap::new(), undo: Vec::new() };
        changes.iter().try_for_each(|change| editor.apply(change))?;
        for (path, table) in std::mem::take(&mut editor.tables) {
            editor.write(&path, || table.write())?;
        }
        editor.undo.reverse();
        Ok((editor.dataset, editor.undo))
    }

    /// All the corrections of one kind as a single table, to take elsewhere.
    #[doc(hidden)]
    pub fn corrections_as_text(&self, kind: TableKind) -> String {
        let (mut table, own) = (Table::empty(kind, Path::new("")), &self.corrections);
        for (image, record) in self.catalog.images.iter().enumerate() {
            let (_, [name, _]) = self.table_key(image);
            let key = [name, record.id.to_string()];
            let is_own =
                own.original_references.contains_key(&image) || own.sidecars.contains_key(&image);
            if kind == TableKind::Captions && is_own {
                table.set_rows(image, &key, &caption_rows(&record.texts()));
            } else if kind == TableKind::Labels
                && let Some([split, tags]) = self.label_cells(image)
            {
                table.set_rows(image, &key, &[vec![&split, &tags]]);
            }
        }
        table.to_text()
    }

    /// `None` if the image is neither held out nor tagged.
    fn label_cells(&self, image: usize) -> Option<[String; 2]> {
        let own = &self.corrections;
        let split =
            self.catalog.images[image].split.filter(|_| own.original_splits.contains_key(&image));
        let tags = own.tags.get(&image).map(|tags| tags.join(&format!("{TAG_SEPARATOR} ")));
        let cells = [split.map(|split| split.to_string()), tags];
        cells.iter().any(Option::is_some).then(|| cells.map(Option::unwrap_or_default))
    }
}

fn caption_rows(texts: &[impl AsRef<str>]) -> Vec<Vec<&str>> {
    let rows = texts.iter().map(|text| vec![text.as_ref()]);
    rows.chain(texts.is_empty().then(|| vec![""])).collect()
}

impl Editor {
    fn apply(&mut self, change: &Change) -> Result<()> {
        Error::unless_within(
            "an image's number",
            change.image().unwrap_or(0),
            0..=self.dataset.len() - 1,
        )?;
        match change {
            Change::Reference { image, old, new } => {
                let mut texts = self.texts(*image);
                let new = Vec::from_iter(new.split_whitespace()).join(" ");
                match texts
                    .iter()
                    .position(|text| Some(text.as_str()) == old.as_deref().map(str::trim))
                {
                    Some(at) => texts[at] = new,
                    None if texts.contains(&new) => {}
                    None => texts.push(new),
                }
                self.set_references(*image, texts)
            }
            Change::References { image, texts } => self.set_references(*image, texts.clone()),
            Change::Tag { image, tag, is_set } => self.set_tag(*image, tag.trim(), *is_set),
            Change::HoldOut { image, is_held_out } => self.hold_out(*image, *is_held_out),
            Change::HoldOutShare(share) => self.hold_out_share(*share),
        }
    }

    fn texts(&self, image: usize) -> Vec<String> {
        self.dataset.catalog.images[image].texts().iter().map(|text| text.trim().into()).collect()
    }

    /// The table as it is on disk now. `None` for data that is not on a disk.
    fn table(&mut self, kind: TableKind, folder: &Path) -> Result<Option<&mut Table>> {
        if !self.dataset.stores_changes() {
            return Ok(None);
        }
        Ok(Some(match self.tables.entry(folder.join(kind.file_name())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Table::read(kind, folder, &self.dataset.catalog)?),
        }))
    }

    /// A file that had changed elsewhere keeps its old stamp, so that the change is still noticed.
    fn write(&mut self, file: &Path, write: impl FnOnce() -> Result<()>) -> Result<()> {
        let known = self.dataset.corrections.stamps.entry(file.to_owned()).or_default();
        let was_current = *known == stamp(file);
        write()?;
        if was_current {
            *known = stamp(file);
        }
        Ok(())
    }

    fn set_references(&mut self, image: usize, mut texts: Vec<String>) -> Result<()> {
        texts.retain(|text| !text.is_empty());
        let (before, mut new) = (self.texts(image), references(&texts)?);
        if texts == before {
            return Ok(());
        }
        let own = &self.dataset.corrections;
        let takes_sidecar = own.sidecars.contains_key(&image)
            || (before.is_empty() && own.places.as_ref().is_some_and(|it| it.reads_new_sidecars));
        let is_in_table = own.original_references.contains_key(&image);
        match (takes_sidecar && !is_in_table).then(|| self.dataset.sidecar_paths()(image)).flatten()
        {
            Some(file) => self.store_in_sidecar(image, file, &before, &texts)?,
            None => {
                let original = own.original_references.get(&image);
                let original =
                    original.unwrap_or(&self.dataset.catalog.images[image].references).clone();
                let is_original = original.iter().map(|it| it.text().trim()).eq(&texts);
                self.store_in_table(
                    image,
                    is_in_table.then_some(&before),
                    (!is_original).then_some(&texts),
                )?;
                let originals = &mut self.dataset.corrections.original_references;
                if is_original {
                    // These keep the tokens that their file gave them.
                    new = original;
                    originals.remove(&image);
                } else {
                    originals.insert(image, original);
                }
            }
        }
        Arc::make_mut(&mut self.dataset.catalog).images[image].references = new;
        self.undo.push(Change::References { image, texts: before });
        Ok(())
    }

    /// `None` stands for an image that the table does not list.
    fn store_in_table(
        &mut self,
        image: usize,
        before: Option<&Vec<String>>,
        after: Option<&Vec<String>>,
    ) -> Result<()> {
        let (folder, key) = self.dataset.table_key(image);
        let folder = folder.to_owned();
        let Some(table) = self.table(TableKind::Captions, &folder)? else { return Ok(()) };
        let stored = table.cells_of(image, "caption");
        let is_stored = |texts: Option<&Vec<String>>| {
            texts.map_or(stored.is_empty(), |texts| {
                stored.iter().filter(|it| !it.is_empty()).eq(texts)
            })
        };
        if !is_stored(before) && !is_stored(after) {
            return Err(changed_outside(&table.path));
        }
        table.set_rows(image, &key, &after.map(|texts| caption_rows(texts)).unwrap_or_default());
        Ok(())
    }

    fn store_in_sidecar(
        &mut self,
        image: usize,
        file: PathBuf,
        before: &[String],
        after: &[String],
    ) -> Result<()> {
        let mut stored = sidecar_files::read(&file)?;
        let photo = self.dataset.catalog.images[image].photo.clone().unwrap_or_default();
        if let Some(generated) = self.table(TableKind::Generated, parent(&photo))? {
            stored.retain(|line| !generated.cells_of(image, "caption").contains(&line.as_str()));
            // A person has now decided what the file says.
            generated.set_rows(image, &Default::default(), &[]);
        }
        if stored != before && stored != after {
            return Err(changed_outside(&file));
        }
        self.write(&file, || sidecar_files::write(&file, after))?;
        self.dataset.corrections.sidecars.insert(image, file);
        Ok(())
    }

    fn set_tag(&mut self, image: usize, tag: &str, is_set: bool) -> Result<()> {
        if tag.is_empty() || tag.chars().count() > 40 || tag.contains([TAG_SEPARATOR, '\n', '\r']) {
            return Err(Error::new(
                "a tag has 1 to 40 letters, and no semicolon",
                "Choose another",
            ));
        }
        let (folder, key) = self.dataset.table_key(image);
        let folder = folder.to_owned();
        let mut tags = self.dataset.tags().get(&image).cloned().unwrap_or_default();
        let mut table = self.table(TableKind::Labels, &folder)?;
        // Tags that another program has given the image meanwhile are taken over.
        if let Some(table) = &table {
            tags = tags_in(&table.cells_of(image, "tags"));
        }
        let was_set = tags.iter().any(|other| other == tag);
        tags.retain(|other| other != tag);
        tags.extend(is_set.then(|| tag.to_owned()));
        if let Some(table) = &mut table {
            let split = table.cells_of(image, "split").first().map(ToString::to_string);
            set_labels(table, image, &key, &split.unwrap_or_default(), &tags);
        }
        let all = &mut self.dataset.corrections.tags;
        if tags.is_empty() {
            all.remove(&image);
        } else {
            all.insert(image, tags);
        }
        if was_set != is_set {
            self.undo.push(Change::Tag { image, tag: tag.to_owned(), is_set: was_set });
        }
        Ok(())
    }

    fn original_split(&self, image: usize) -> Option<Split> {
        let original = self.dataset.corrections.original_splits.get(&image).copied();
        original.unwrap_or(self.dataset.catalog.images[image].split)
    }

    fn hold_out(&mut self, image: usize, is_held_out: bool) -> Result<()> {
        let original = self.original_split(image);
        if let Some(split @ (Split::Val | Split::Test)) = original {
            let cause = format!("the data set itself has this image in its {split} split");
            return Err(Error::new(cause, "It is held out already, and stays so"));
        }
        let split = if is_held_out { Some(Split::Val) } else { original };
        if split == self.dataset.catalog.images[image].split {
            return Ok(());
        }
        let (folder, key) = self.dataset.table_key(image);
        let folder = folder.to_owned();
        if let Some(table) = self.table(TableKind::Labels, &folder)? {
            let tags = tags_in(&table.cells_of(image, "tags"));
            set_labels(table, image, &key, if is_held_out { "val" } else { "" }, &tags);
        }
        Arc::make_mut(&mut self.dataset.catalog).images[image].split = split;
        let originals = &mut self.dataset.corrections.original_splits;
        if is_held_out {
            originals.insert(image, original);
        } else {
            originals.remove(&image);
        }
        self.undo.push(Change::HoldOut { image, is_held_out: !is_held_out });
        Ok(())
    }

    fn hold_out_share(&mut self, share: f32) -> Result<()> {
        Error::unless_within("the share to hold out", share, 0.0..=0.9)?;
        let catalog = self.dataset.catalog.clone();
        let mut images = Vec::from_iter(0..catalog.images.len());
        images.retain(|&image| {
            !catalog.images[image].references.is_empty()
                && matches!(self.original_split(image), None | Some(Split::Train))
        });
        if images.len() < 2 {
            let cause = "fewer than two photos have captions and could be trained on";
            return Err(Error::new(cause, "Write some captions first"));
        }
        images.shuffle(&mut generator(0, "hold out", 0));
        // Those that are held out already stay so, as far as the share allows.
        images.sort_by_key(|&image| catalog.images[image].split != Some(Split::Val));
        let count = ((share * images.len() as f32).round() as usize)
            .clamp(usize::from(share > 0.0), images.len() - 1);
        images.iter().enumerate().try_for_each(|(rank, &image)| self.hold_out(image, rank < count))
    }
}

fn set_labels(table: &mut Table, image: usize, key: &[String; 2], split: &str, tags: &[String]) {
    let tags = tags.join(&format!("{TAG_SEPARATOR} "));
    let row = (!split.is_empty() || !tags.is_empty()).then(|| vec![split, &tags]);
    table.set_rows(image, key, row.as_slice());
}
