//! Maps the names of a table's columns, or of a JSON record's keys, to their meanings: image id,
//! file name, caption, split.

use std::borrow::Cow;

use super::{
    Author, Wanted,
    choice::{Choice, Content},
    rows::RowLocation,
};
use crate::{Error, advice};

// Names are compared in the form that `plain` gives. Earlier ones in a list are preferred.
const FILE: &[&str] = &[
    "filename",
    "imagename",
    "imagefile",
    "imagefilename",
    "imagepath",
    "filepath",
    "imgname",
    "imgpath",
    "image",
    "img",
    "photo",
    "picture",
    "file",
    "path",
];
const ID: &[&str] = &["cocoid", "imageid", "imgid", "photoid"];
/// These identify the image only where nothing else does, since they often count rows.
const VAGUE_ID: &[&str] = &["id", "name", "key", "imagenumber"];
const SPLIT: &[&str] = &["split", "set", "setname", "subset"];
/// VizWiz marks canned answers and spam with these, and its own scorer leaves them out.
const FLAG: &[&str] = &["isprecanned", "isrejected"];

/// A name without case, punctuation or digits. A final `#`, as in `Image #`, is the word "number".
pub fn plain(name: &str) -> String {
    let letters = name.chars().filter(|letter| letter.is_alphabetic()).flat_map(char::to_lowercase);
    letters.chain(if name.trim_end().ends_with('#') { "number" } else { "" }.chars()).collect()
}

pub fn is_image_column(name: &str) -> bool {
    let name = plain(name);
    [FILE, ID, VAGUE_ID].iter().any(|known| known.contains(&name.as_str()))
}

/// The column for each meaning, as a position among a header's cells or a record's keys.
#[derive(Default, Clone)]
pub struct Columns {
    pub file: Option<usize>,
    /// The id of the image.
    pub id: Option<usize>,
    /// Whether `id` has a name that could also mean the row's own number.
    pub is_id_vague: bool,
    /// `id` and `imgid`, where they are not the id of the image.
    pub plain_id: Option<usize>,
    pub imgid: Option<usize>,
    pub captions: Choice,
    pub split: Option<usize>,
    /// A true value in one of these marks the row's caption as unusable.
    pub flags: Vec<usize>,
}

impl Columns {
    /// The columns by their names alone. `None` if there is one for neither the image nor the
    /// caption.
    pub fn find(names: &[Cow<str>], author: Author) -> Option<Self> {
        let columns = Self::choose(names, &|_| Content::Other, author.into());
        Some(columns).filter(|columns| columns.has_image() || columns.has_captions())
    }

    /// The columns by their names, and by what `content` says that each holds.
    pub fn choose(names: &[Cow<str>], content: &dyn Fn(usize) -> Content, wanted: Wanted) -> Self {
        let titles: Vec<_> = names.iter().map(|name| name.trim()).collect();
        let names: Vec<_> = titles.iter().map(|name| plain(name)).collect();
        let first = |known: &[&str]| {
            known.iter().find_map(|known| names.iter().position(|name| name == known))
        };
        let file = first(FILE);
        let id = first(ID).or_else(|| first(VAGUE_ID).filter(|_| file.is_none()));
        let besides_id = |name| first(&[name]).filter(|&column| Some(column) != id);
        let is_free = |column| !is_image_column(titles[column]);
        let mut captions = Choice::new(&titles, &|at| is_free(at).then(|| content(at)), wanted);
        if captions.columns.is_empty() {
            // With nothing else to take, a column of numbers that is called `caption` is taken.
            captions = Choice::new(&titles, &|at| is_free(at).then_some(Content::Other), wanted);
        }
        Self {
            file,
            id,
            is_id_vague: id.is_some() && first(ID).is_none(),
            plain_id: besides_id("id").filter(|_| first(&ID[1..]).is_none()),
            imgid: besides_id("imgid"),
            captions,
            split: first(SPLIT),
            flags: (0..names.len()).filter(|&at| FLAG.contains(&names[at].as_str())).collect(),
        }
    }

    pub fn has_captions(&self) -> bool {
        !self.captions.columns.is_empty()
    }

    pub fn has_image(&self) -> bool {
        self.file.is_some() || self.id.is_some()
    }

    /// Whether both the image and the caption have a column.
    pub fn is_complete(&self) -> bool {
        self.has_image() && self.has_captions()
    }

    /// The column that names the image.
    pub fn image(&self) -> usize {
        self.file.or(self.id).unwrap_or_default()
    }
}

const IMAGE_NAMES: &str = "the image `file_name`, `image` or `image_id`";
const CAPTION_NAMES: &str = "the caption `caption`, `text` or `sentence`";
const OTHER_NAMES: &str = "docs/formats.md lists the other names";

/// The refusal of a header or record that lacks a column.
pub fn no_columns(place: RowLocation, names: &[Cow<str>], wanted: Wanted) -> Error {
    let columns = Columns::choose(names, &|_| Content::Other, wanted);
    let (missing, remedy) = match (columns.has_image(), columns.has_captions()) {
        (true, true) => {
            let cause = format!("{place} has a list or an object in place of its image");
            return Error::new(
                cause,
                "Give the image as a number, a name, or an object with a `path`",
            );
        }
        (true, false) => return no_caption(place, names, wanted),
        (false, true) => ("image", format!("Call {IMAGE_NAMES}; {OTHER_NAMES}")),
        (false, false) => {
            ("image or caption", format!("Call {IMAGE_NAMES}, and {CAPTION_NAMES}; {OTHER_NAMES}"))
        }
    };
    refusal(place, names, missing, remedy)
}

pub fn no_caption(place: RowLocation, names: &[Cow<str>], wanted: Wanted) -> Error {
    let remedy = match wanted.author {
        Author::People => advice::NAME_CAPTION_COLUMN,
        Author::Model => advice::NAME_RESULTS_COLUMN,
    };
    let missing = wanted.column.map_or("caption".to_owned(), |name| format!("`{name}`"));
    refusal(place, names, &missing, remedy.into())
}

/// The error for a `missing` column. It lists the columns that were found.
fn refusal(place: RowLocation, names: &[Cow<str>], missing: &str, remedy: String) -> Error {
    let mut found: Vec<_> =
        names.iter().take(12).map(|name| format!("`{:.40}`", name.trim())).collect();
    found.extend((names.len() > 12).then(|| "…".to_owned()));
    let found = if found.is_empty() { "nothing".to_owned() } else { found.join(", ") };
    Error::new(format!("{place} has no {missing} key or column among {found}"), remedy)
}
