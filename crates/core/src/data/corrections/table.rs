//! The CSV files in which Boustro keeps corrections. A change reads the file, replaces one image's
//! rows and writes it back, so the other rows, and any columns that a person has added, stay.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::sidecar_files;
use crate::{
    Error, ImageId, InFile, Result,
    data::{Catalog, names},
    files::{Bytes, disk, roots::with_tables, write_atomically},
    formats::{spreadsheet, text},
};

/// A row names its image by the photo's path from the table's folder, by its id, or by both.
const KEY_COLUMNS: [&str; 2] = ["file_name", "image_id"];

#[derive(Clone, Copy, PartialEq)]
pub enum TableKind {
    /// An image that is listed has exactly these references. One blank row means that it has none.
    Captions,
    /// Each image's split if it is held out, and its tags.
    Labels,
    /// What a model has written into sidecar files, and no person has accepted yet.
    Generated,
    /// Each rating, with the caption that it judged.
    Ratings,
    /// Each choice of the blind test, with both captions.
    Preferences,
}

impl TableKind {
    /// In the order in which they are applied.
    pub const ALL: [Self; 5] =
        [Self::Generated, Self::Captions, Self::Ratings, Self::Labels, Self::Preferences];

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Captions => "boustro-captions.csv",
            Self::Labels => "boustro-labels.csv",
            Self::Generated => "boustro-generated.csv",
            Self::Ratings => "boustro-ratings.csv",
            Self::Preferences => "boustro-preferences.csv",
        }
    }

    fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Captions => &["caption"],
            Self::Labels => &["split", "tags"],
            Self::Generated => &["caption", "generated_by"],
            Self::Ratings => &["rating", "rated_caption"],
            Self::Preferences => &["better", "first_caption", "second_caption"],
        }
    }
}

pub struct Table {
    pub path: PathBuf,
    kind: TableKind,
    delimiter: u8,
    header: Vec<String>,
    /// Each row's cells, with the position of its image if that is in the open data.
    rows: Vec<(Option<usize>, Vec<String>)>,
}

impl Table {
    pub fn empty(kind: TableKind, folder: &Path) -> Self {
        let header = KEY_COLUMNS.iter().chain(kind.columns()).map(ToString::to_string).collect();
        Self {
            path: folder.join(kind.file_name()),
            kind,
            delimiter: b',',
            header,
            rows: Vec::new(),
        }
    }

    /// An empty table if `folder` has none.
    pub fn read(kind: TableKind, folder: &Path, catalog: &Catalog) -> Result<Self> {
        let mut table = Self::empty(kind, folder);
        if table.path.exists() {
            let path = table.path.clone();
            let bytes = with_tables(|| Bytes::open(&path))?;
            table.parse(&text::decode(&bytes).in_file(&path)?).in_file(&path)?;
            table.find_images(folder, catalog);
            if kind == TableKind::Generated {
                table.follow_renamed_photos(folder, catalog);
            }
        }
        Ok(table)
    }

    fn parse(&mut self, text: &str) -> Result<()> {
        let text = text.trim_start();
        // A spreadsheet may have saved it with the separator of its language.
        self.delimiter = text.bytes().find(|byte| b",;\t|".contains(byte)).unwrap_or(b',');
        let mut rows = spreadsheet::rows(text, self.delimiter)?.into_iter();
        let wanted = std::mem::replace(&mut self.header, rows.next().unwrap_or_default());
        let lacks = |name: &&str| self.column(name).is_none();
        if KEY_COLUMNS.iter().all(lacks) || self.kind.columns().iter().all(lacks) {
            let remedy = format!("Make its first line {}, or delete the file", wanted.join(","));
            return Err(Error::new("its columns are not those that Boustro wrote", remedy));
        }
        let width = self.header.len();
        self.header
            .extend(Vec::from_iter(wanted.into_iter().filter(|name| self.column(name).is_none())));
        for mut cells in rows {
            if cells.iter().skip(width).any(|cell| !cell.is_empty()) {
                let cause = format!("the row of {} has more cells than the header", cells[0]);
                return Err(Error::new(cause, "Put quotes around a text that holds the separator"));
            }
            cells.resize(self.header.len(), String::new());
            self.rows.push((None, cells));
        }
        Ok(())
    }

    /// Finds the image of each row. File names must match exactly as paths, because another folder
    /// may have a photo of the same name.
    fn find_images(&mut self, folder: &Path, catalog: &Catalog) {
        let spelling = |path: &Path| PathBuf::from(&*names::composed(&path.to_string_lossy()));
        let photos = catalog.images.iter().enumerate();
        let photos: FxHashMap<_, _> = photos
            .filter_map(|(index, image)| {
                Some((spelling(image.photo.as_ref()?.strip_prefix(folder).ok()?), index))
            })
            .collect();
        let [name, id] = KEY_COLUMNS.map(|name| self.column(name).unwrap_or_default());
        for (image, cells) in &mut self.rows {
            let id = Some(cells[id].trim()).filter(|id| !id.is_empty());
            let by_id = || catalog.position(&ImageId::from_untyped(id?));
            let by_name = |name: &str| photos.get(&spelling(name.as_ref())).copied();
            // A name may begin with a space, or a person may have typed one after the separator.
            *image = by_name(&cells[name]).or_else(|| by_name(cells[name].trim())).or_else(by_id);
        }
    }

    /// Gives the row of a photo that is gone to an unlisted photo of this folder whose sidecar has
    /// the row's caption.
    fn follow_renamed_photos(&mut self, folder: &Path, catalog: &Catalog) {
        let [name, caption] =
            ["file_name", "caption"].map(|it| self.column(it).unwrap_or_default());
        let mut strays = FxHashMap::<_, Vec<_>>::default();
        for (row, (image, cells)) in self.rows.iter().enumerate() {
            if image.is_none() && !folder.join(&cells[name]).exists() {
                strays.entry(cells[caption].trim().to_owned()).or_default().push(row);
            }
        }
        if strays.is_empty() {
            return;
        }
        let listed = FxHashSet::from_iter(self.rows.iter().filter_map(|(image, _)| *image));
        let photo = |image: usize| catalog.images[image].photo.as_deref();
        let mut unlisted = Vec::from_iter(0..catalog.images.len());
        unlisted
            .retain(|it| !listed.contains(it) && photo(*it).and_then(Path::parent) == Some(folder));
        let sidecars = sidecar_files::usual_paths(catalog, &unlisted);
        for image in unlisted {
            if let Ok([text]) = sidecar_files::read(&sidecars[&image]).as_deref()
                && let Some(row) = strays.get_mut(text).and_then(Vec::pop)
                && let Some(file) = photo(image).and_then(Path::file_name)
            {
                self.rows[row].0 = Some(image);
                self.rows[row].1[name] = file.to_string_lossy().into_owned();
            }
        }
    }

    fn column(&self, name: &str) -> Option<usize> {
        self.header.iter().position(|own| own.trim().eq_ignore_ascii_case(name))
    }

    /// For each image that is listed, its cells in one column.
    pub fn cells(&self, column: &str) -> FxHashMap<usize, Vec<&str>> {
        let column = self.column(column).unwrap_or_default();
        let mut cells = FxHashMap::<_, Vec<_>>::default();
        for (image, row) in &self.rows {
            if let Some(image) = image {
                cells.entry(*image).or_default().push(row[column].trim());
            }
        }
        cells
    }

    /// One image's cells in one column.
    pub fn cells_of(&self, image: usize, column: &str) -> Vec<&str> {
        let column = self.column(column).unwrap_or_default();
        let rows = self.rows.iter().filter(|(own, _)| *own == Some(image));
        rows.map(|(_, row)| row[column].trim()).collect()
    }

    /// Gives an image these rows, each with a value for each of the kind's columns. `key` has its
    /// file name and its id.
    pub fn set_rows(&mut self, image: usize, key: &[String; 2], values: &[Vec<&str>]) {
        let at =
            self.rows.iter().position(|(own, _)| *own == Some(image)).unwrap_or(self.rows.len());
        let old = Vec::from_iter(self.rows.extract_if(at.., |(own, _)| *own == Some(image)));
        let mut old = old.into_iter().map(|(_, cells)| cells);
        let new = values.iter().map(|values| {
            let mut cells = old.next().unwrap_or_else(|| vec![String::new(); self.header.len()]);
            let values = key.iter().map(String::as_str).chain(values.iter().copied());
            for (name, value) in KEY_COLUMNS.iter().chain(self.kind.columns()).zip(values) {
                cells[self.column(name).unwrap_or_default()] = value.to_owned();
            }
            (Some(image), cells)
        });
        self.rows.splice(at..at, Vec::from_iter(new));
    }

    pub fn to_text(&self) -> String {
        let rows = std::iter::once(&self.header).chain(self.rows.iter().map(|(_, cells)| cells));
        spreadsheet::to_text(rows, self.delimiter)
    }

    /// Each row as an object, without its blank cells.
    pub fn records(&self) -> Vec<serde_json::Value> {
        let fields = |cells: &[String]| {
            let fields = self.header.iter().cloned().zip(cells.to_vec());
            fields.filter(|(_, cell)| !cell.is_empty()).collect()
        };
        self.rows.iter().map(|(_, cells)| fields(cells)).collect()
    }

    /// A table without rows is deleted.
    pub fn write(&self) -> Result<()> {
        with_tables(|| {
            if !self.rows.is_empty() {
                write_atomically(&self.path, |file| Ok(file.write_all(self.to_text().as_bytes())?))
            } else if self.path.exists() {
                disk::remove_file(&self.path)
            } else {
                Ok(())
            }
        })
    }
}
