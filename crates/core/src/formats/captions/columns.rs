//! Maps the names of a table's columns, or of a JSON record's keys, to their meanings: image id,
//! file name, caption, split.

use super::{Author, rows::RowLocation};
use crate::Error;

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
const CAPTION: &[&str] = &[
    "caption",
    "captions",
    "captiontext",
    "captionstr",
    "sentence",
    "sentences",
    "raw",
    "text",
    "comment",
    "description",
    "descriptions",
];
/// Captions in a file of references only.
const REFERENCE: &[&str] = &["reference", "references", "prompt"];
/// Captions in a results file only, where they are preferred: a `caption` beside them is the truth.
const PREDICTION: &[&str] =
    &["prediction", "pred", "predictedcaption", "generatedcaption", "generatedtext", "hypothesis"];
const SPLIT: &[&str] = &["split", "set", "setname", "subset"];
/// VizWiz marks canned answers and spam with these, and its own scorer leaves them out.
const FLAG: &[&str] = &["isprecanned", "isrejected"];

/// A name without case, punctuation or digits. A final `#`, as in `Image #`, is the word "number".
fn plain(name: &str) -> String {
    let letters = name.chars().filter(|letter| letter.is_alphabetic()).flat_map(char::to_lowercase);
    letters.chain(if name.trim_end().ends_with('#') { "number" } else { "" }.chars()).collect()
}

pub fn is_image_column(name: &str) -> bool {
    [FILE, ID, VAGUE_ID].concat().contains(&plain(name).as_str())
}

/// Positions among a header's cells or a record's keys.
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
    /// Several if they are numbered, as `caption_1` to `caption_5`.
    pub captions: Vec<usize>,
    pub split: Option<usize>,
    /// A true value in one of these marks the row's caption as unusable.
    pub flags: Vec<usize>,
    /// Columns that could be captions too, under a less likely name.
    pub passed_over: Vec<usize>,
}

impl Columns {
    /// `None` if there is a column for neither the image nor the caption.
    pub fn find(names: impl IntoIterator<Item = impl AsRef<str>>, author: Author) -> Option<Self> {
        let names: Vec<_> = names.into_iter().map(|name| plain(name.as_ref())).collect();
        let first = |known: &[&str]| {
            known.iter().find_map(|known| names.iter().position(|name| name == known))
        };
        let all = |known: &[&str]| -> Vec<usize> {
            (0..names.len()).filter(|&column| known.contains(&names[column].as_str())).collect()
        };
        let caption_names = match author {
            Author::People => [CAPTION, REFERENCE].concat(),
            Author::Model => [PREDICTION, CAPTION].concat(),
        };
        let best = first(&caption_names).map(|column| &names[column]);
        let (captions, passed_over) =
            all(&caption_names).into_iter().partition(|&column| Some(&names[column]) == best);
        let file = first(FILE);
        let id = first(ID).or_else(|| first(VAGUE_ID).filter(|_| file.is_none()));
        let besides_id = |name| first(&[name]).filter(|&column| Some(column) != id);
        (file.is_some() || id.is_some() || best.is_some()).then(|| Self {
            file,
            id,
            is_id_vague: id.is_some() && first(ID).is_none(),
            plain_id: besides_id("id").filter(|_| first(&ID[1..]).is_none()),
            imgid: besides_id("imgid"),
            captions,
            split: first(SPLIT),
            flags: all(FLAG),
            passed_over,
        })
    }

    pub fn has_image(&self) -> bool {
        self.file.is_some() || self.id.is_some()
    }

    /// Whether both the image and the caption have a column.
    pub fn is_complete(&self) -> bool {
        self.has_image() && !self.captions.is_empty()
    }

    pub fn could_hold_captions(&self, column: usize) -> bool {
        self.captions.contains(&column) || self.passed_over.contains(&column)
    }

    /// The column that names the image.
    pub fn image(&self) -> usize {
        self.file.or(self.id).unwrap_or_default()
    }
}

const IMAGE_NAMES: &str = "the image `file_name`, `image` or `image_id`";
const CAPTION_NAMES: &str = "the caption `caption`, `text` or `sentence`";

/// The refusal of a header or record that lacks a column.
pub fn no_columns(place: RowLocation, names: &[impl AsRef<str>], author: Author) -> Error {
    let columns = Columns::find(names, author).unwrap_or_default();
    match (columns.has_image(), columns.captions.is_empty()) {
        (true, _) => no_caption(place, names),
        (false, false) => refusal(place, names, "image", IMAGE_NAMES),
        (false, true) => {
            let wanted = format!("{IMAGE_NAMES}, and {CAPTION_NAMES}");
            refusal(place, names, "image or caption", &wanted)
        }
    }
}

pub fn no_caption(place: RowLocation, names: &[impl AsRef<str>]) -> Error {
    refusal(place, names, "caption", CAPTION_NAMES)
}

/// Names the keys that were found, and those that are wanted.
fn refusal(place: RowLocation, names: &[impl AsRef<str>], missing: &str, wanted: &str) -> Error {
    let mut found: Vec<_> =
        names.iter().take(12).map(|name| format!("`{:.40}`", name.as_ref().trim())).collect();
    found.extend((names.len() > 12).then(|| "…".to_owned()));
    let found = if found.is_empty() { "nothing".to_owned() } else { found.join(", ") };
    Error::new(
        format!("{place} has no {missing} key or column among {found}"),
        format!("Call {wanted}; docs/formats.md lists the other names"),
    )
}
