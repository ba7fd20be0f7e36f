//! Failure analysis of any system's captions, for *Find failures* and `boustro failures`.

mod arrangement;
mod summary;

use serde::{Deserialize, Serialize};

pub use self::{
    arrangement::{Arrangement, Filter, Order},
    summary::{CIDER_BINS, FailureSummary},
};
use super::{
    fixes::Version,
    images_of_entries,
    invented::ObjectCheck,
    results::{keep_one_per_image, length_note},
    symptoms::{Symptoms, repetition},
};
use crate::{
    ImageId, Result, Split,
    data::Catalog,
    formats::{
        results::Results,
        table::{Cell, Table},
    },
};

#[derive(Clone, Serialize, Deserialize)]
pub struct ExaminedImage {
    pub image: usize,
    pub caption: String,
    pub cider: Option<f64>,
    /// In either flow, or at either end of another system's caption.
    pub has_bad_ending: bool,
    /// The share of the caption's phrases that it has used before.
    pub repetition: f32,
    pub objects: Option<ObjectCheck>,
    /// `None` for a caption from a results file.
    pub search: Option<Symptoms>,
}

/// A caption from a results file, or from a model's search.
pub enum Written {
    Text(String),
    Search(Symptoms),
}

impl Written {
    pub fn caption(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Search(symptoms) => &symptoms.caption,
        }
    }
}

impl ExaminedImage {
    pub fn new(
        image: usize,
        written: Written,
        cider: Option<f64>,
        objects: Option<ObjectCheck>,
    ) -> Self {
        let caption = written.caption().to_owned();
        let tokenised = Version::of_text(&caption).lines.remove(0);
        let (has_bad_ending, search) = match written {
            Written::Text(_) => (tokenised.is_bad(), None),
            Written::Search(symptoms) => (symptoms.has_bad_ending, Some(symptoms)),
        };
        let repetition = repetition(&tokenised.text);
        Self { image, caption, cider, has_bad_ending, repetition, objects, search }
    }

    pub fn invented(&self) -> &[String] {
        self.objects.as_ref().map_or(&[], |check| &check.invented)
    }
}

/// Each image's index in the catalog, and its caption.
type Captions = Vec<(usize, String)>;

/// A results file's captions for the images of a split, in catalog order, and notes on the rest.
/// Unlike for scoring, an image needs no references.
pub fn captions_in(
    catalog: &Catalog,
    results: &Results,
    split: Option<Split>,
) -> Result<(Captions, Vec<String>)> {
    let images = images_of_entries(catalog, results)?.into_iter().zip(&results.entries);
    let mut captions: Vec<_> =
        images.filter_map(|(image, it)| Some((image?, it.1.clone()))).collect();
    let unknown = results.entries.len() - captions.len();
    captions.retain(|(image, _)| split.is_none() || catalog.images[*image].split == split);
    keep_one_per_image(catalog, &mut captions)?;
    let mut notes = results.warnings.clone();
    if unknown > 0 {
        notes.push(format!("{unknown} of the results are for images that {} lacks", catalog.name));
    }
    notes.extend(length_note(catalog, &captions));
    Ok((captions, notes))
}

/// Each row comes with its image's id and split. What only a search tells is empty for a results file.
pub fn table<'a>(
    rows: impl Iterator<Item = (&'a ImageId, Option<Split>, &'a ExaminedImage)>,
) -> Table {
    let header = "image_id,split,caption,cider,winner,disagreement,bad_ending,repetition,confidence,\
        lambda_sensitivity,invented_objects,other_finalist";
    let cells = rows.map(|(id, split, row)| {
        let search = row.search.as_ref();
        let share = |of: fn(&Symptoms) -> f32| Cell::number(search.map(|it| of(it).into()), 3);
        vec![
            Cell::text(id),
            Cell::Text(split.map(|split| split.to_string()).unwrap_or_default()),
            Cell::text(&row.caption),
            Cell::number(row.cider.map(|cider| 100.0 * cider), 1),
            Cell::Text(search.map(|it| it.winner.to_string()).unwrap_or_default()),
            share(|it| it.disagreement),
            Cell::text(row.has_bad_ending),
            Cell::number(Some(row.repetition.into()), 3),
            share(|it| it.confidence),
            share(|it| it.sensitivity),
            Cell::Text(row.invented().join("; ")),
            Cell::Text(search.and_then(|it| it.loser.clone()).unwrap_or_default()),
        ]
    });
    Table::new(header.split(','), cells.collect())
}
