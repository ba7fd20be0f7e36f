//! Gathering the rows of a table, or JSON records, into images with their captions.

use std::{borrow::Cow, collections::BTreeSet, fmt};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Aliases, Author, CaptionedImage, Captions, Columns, Reference, Split, choice::Choice};
use crate::{
    Error, ImageId, Result,
    formats::listing,
    images::image_id::{coco_number, has_photo_extension, whole_number},
};

/// Where a row is in its file, for messages.
#[derive(Clone, Copy)]
pub enum RowLocation<'a> {
    Line(usize),
    Row(usize),
    Record(usize),
    Key(&'a str),
}

impl fmt::Display for RowLocation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(number) => write!(f, "line {number}"),
            Self::Row(number) => write!(f, "row {number}"),
            Self::Record(number) => write!(f, "record {number}"),
            Self::Key(key) => write!(f, "`{key:.60}`"),
        }
    }
}

/// A row's values, by column. An error says what the column holds in place of what was asked for.
pub trait Fields {
    fn text(&self, column: usize) -> Result<Cow<'_, str>, String>;
    fn id(&self, column: usize) -> Result<Option<ImageId>, String>;
    fn captions(&self, column: usize) -> Result<Vec<Cow<'_, str>>, String>;
}

/// Flickr8k numbers each caption in the name, `dog.jpg#0`, and others add tags, `dog.jpg#enc#0`.
fn without_tags(name: &str) -> &str {
    let is_tag =
        |tag: &str| !tag.is_empty() && tag.chars().all(|c| c.is_alphanumeric() || c == '-');
    let Some((mut stem, last)) = name.rsplit_once('#') else { return name };
    while let Some((shorter, _)) = stem.rsplit_once('#').filter(|(_, tag)| is_tag(tag)) {
        stem = shorter;
    }
    if whole_number(last).is_some() || is_tag(last) && has_photo_extension(stem) {
        stem
    } else {
        name
    }
}

/// Whether a cell surely names an image: it is a number, or a file name with an extension.
pub fn is_image_name(text: &str) -> bool {
    let name = without_tags(text.trim());
    let has_extension = name.split('.').skip(1).any(|part| part.starts_with(char::is_alphabetic));
    whole_number(name).is_some()
        || has_photo_extension(name)
        || has_extension && !name.contains([' ', ',', ';', '|', '\t'])
}

/// Whether a cell is more like a name than like prose: as above, or one word with a digit in it.
pub fn could_be_name(text: &str) -> bool {
    is_image_name(text)
        || text.contains(|c: char| c.is_ascii_digit()) && !text.contains(char::is_whitespace)
}

/// The id that a cell without a type gives. A path into COCO's own folders gives COCO's number.
pub fn cell_id(cell: &str) -> ImageId {
    let name = without_tags(cell.trim());
    let in_coco = name.rsplit_once(['/', '\\']).filter(|(folder, file)| {
        file.starts_with("COCO_")
            || ["train2017", "val2017", "test2017"].iter().any(|set| folder.ends_with(set))
    });
    in_coco
        .and_then(|(_, file)| coco_number(file))
        .map_or_else(|| ImageId::from_untyped(name), ImageId::Number)
}

/// The id that a JSON string gives. It stays text, so that it is written back as it was read.
pub fn text_id(text: &str) -> Option<ImageId> {
    (!text.trim().is_empty()).then(|| ImageId::Name(without_tags(text).to_owned()))
}

/// The note on captions that their own file marks as unusable.
pub fn flagged_note(count: usize) -> Option<String> {
    (count > 0).then(|| match count {
        1 => "1 caption flagged as precanned or rejected is left out".to_owned(),
        _ => format!("{count} captions flagged as precanned or rejected are left out"),
    })
}

#[derive(Default)]
pub struct RowCollector {
    author: Author,
    images: Vec<CaptionedImage>,
    /// By [`cell_id`], so that `7` and `"7"` are one image.
    positions: FxHashMap<ImageId, usize>,
    /// Whether an image has rows with different values of `id`, which then counts rows.
    id_counts_rows: bool,
    without_caption: Vec<String>,
    unknown_splits: Vec<String>,
    unread_columns: BTreeSet<String>,
    guessed_columns: BTreeSet<String>,
    candidates: Vec<String>,
    flagged: usize,
}

impl RowCollector {
    pub fn new(author: Author) -> Self {
        Self { author, ..Self::default() }
    }

    /// Adds a row that names its own image, and returns that image.
    pub fn add(
        &mut self,
        place: RowLocation,
        columns: &Columns,
        row: &dyn Fields,
    ) -> Result<&mut CaptionedImage> {
        let id = |column: Option<usize>| {
            column.map_or(Ok(None), |column| row.id(column)).map_err(|found| unfit(place, &found))
        };
        let file = optional_text(place, row, columns.file)?;
        let file = without_tags(file.trim());
        let image_id = id(columns.id)?.or_else(|| (!file.is_empty()).then(|| cell_id(file)));
        let image_id = image_id.ok_or_else(|| {
            Error::new(
                format!("{place} names no image"),
                "Give every caption its image's name or id",
            )
        })?;
        let aliases = Aliases {
            file: (!file.is_empty() && whole_number(file).is_none()).then(|| file.to_owned()),
            id: id(columns.plain_id).unwrap_or_default(),
            imgid: id(columns.imgid).unwrap_or_default(),
            ..Aliases::default()
        };
        let image = self.image(place, image_id, aliases)?;
        self.add_to(image, place, columns, row)?;
        Ok(&mut self.images[image])
    }

    /// The position of an image, which is added if it is new.
    pub fn image(&mut self, place: RowLocation, id: ImageId, aliases: Aliases) -> Result<usize> {
        let key = match &id {
            ImageId::Number(_) => id.clone(),
            ImageId::Name(text) => cell_id(text),
        };
        let position = *self.positions.entry(key).or_insert(self.images.len());
        let Some(image) = self.images.get_mut(position) else {
            self.images.push(CaptionedImage { aliases, ..id.into() });
            return Ok(position);
        };
        self.id_counts_rows |= aliases.id.is_some() && image.aliases.id != aliases.id;
        if let Some(file) = aliases.file {
            let known = image.aliases.file.get_or_insert_with(|| file.clone());
            if *known != file && cell_id(known) != cell_id(&file) {
                return Err(conflict(place, &id, "file"));
            }
        }
        Ok(position)
    }

    /// Gives the image at `position` the split and the captions of a row.
    pub fn add_to(
        &mut self,
        position: usize,
        place: RowLocation,
        columns: &Columns,
        row: &dyn Fields,
    ) -> Result<()> {
        let word = optional_text(place, row, columns.split)?;
        let image = &mut self.images[position];
        match Split::parse(&word) {
            Some(split) if *image.split.get_or_insert(split) != split => {
                return Err(conflict(place, &image.id, "split"));
            }
            None if !word.trim().is_empty() => {
                self.unknown_splits.push(format!("`{word:.20}` ({place})"));
            }
            _ => {}
        }
        if !columns.has_captions() {
            return Ok(());
        }
        let mut captions = Vec::new();
        for &column in &columns.captions.columns {
            captions.extend(row.captions(column).map_err(|found| unfit(place, &found))?);
        }
        let is_set = |&column: &usize| {
            let value = row.text(column).unwrap_or_default().to_ascii_lowercase();
            ["true", "1", "1.0", "yes"].contains(&value.trim())
        };
        if columns.flags.iter().any(is_set) {
            self.flagged += captions.len();
            return Ok(());
        }
        self.add_captions(position, place, &captions)
    }

    pub fn add_captions(
        &mut self,
        position: usize,
        place: RowLocation,
        all: &[Cow<str>],
    ) -> Result<()> {
        let mut captions: Vec<_> = all.iter().map(|caption| caption.trim()).collect();
        captions.retain(|caption| !caption.is_empty());
        match self.author {
            Author::People if captions.is_empty() => self.without_caption.push(place.to_string()),
            Author::Model if captions.is_empty() => captions.push(""),
            _ => {}
        }
        for caption in captions {
            let reference = Reference::untokenised(caption).map_err(|error| {
                Error::new(format!("at {place}, {}", error.cause()), error.remedy())
            })?;
            self.images[position].references.push(reference);
        }
        Ok(())
    }

    /// Records what the user should know about the choice among columns with these `names`.
    pub fn note_choice(&mut self, choice: &Choice, names: &[Cow<str>]) {
        let name = |&column: &usize| format!("`{:.40}`", names[column].trim());
        self.unread_columns.extend(choice.passed_over.iter().map(name));
        self.guessed_columns.extend(choice.columns.iter().filter(|_| choice.is_guess).map(name));
        if self.candidates.is_empty() {
            self.candidates.clone_from(&choice.candidates);
        }
    }

    pub fn finish(mut self) -> Captions {
        let mut seen = FxHashSet::default();
        let mut plain_ids = self.images.iter().filter_map(|image| image.aliases.id.as_ref());
        if self.id_counts_rows || !plain_ids.all(|id| seen.insert(id)) {
            self.images.iter_mut().for_each(|image| image.aliases.id = None);
        }
        let warnings = [
            listing(
                "another column holds the captions, so these are not read",
                self.unread_columns,
            ),
            listing(
                "no column has a usual name for captions, so they are taken from",
                self.guessed_columns,
            ),
            listing("there is no caption at", self.without_caption),
            listing(
                "these splits are not train, val or test, and are ignored",
                self.unknown_splits,
            ),
            flagged_note(self.flagged),
        ];
        let warnings = warnings.into_iter().flatten().collect();
        Captions {
            images: self.images,
            warnings,
            candidates: self.candidates,
            ..Captions::default()
        }
    }
}

fn optional_text<'a>(
    place: RowLocation,
    row: &'a dyn Fields,
    column: Option<usize>,
) -> Result<Cow<'a, str>> {
    column.map_or(Ok("".into()), |column| row.text(column)).map_err(|found| unfit(place, &found))
}

pub fn unfit(place: RowLocation, found: &str) -> Error {
    Error::new(
        format!("{place} has {found}"),
        "Give the image as a number or a name, and the caption as text or a list of texts",
    )
}

fn conflict(place: RowLocation, image: &ImageId, what: &str) -> Error {
    Error::new(
        format!("{place} gives image {image} a second {what}"),
        format!("Give each image one {what}"),
    )
}
