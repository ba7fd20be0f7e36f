//! The Meshed-Memory Transformer's `coco_detections.hdf5`: `<id>_features` and `<id>_boxes`.
//! Other programs call the features just `<id>`.

use std::sync::OnceLock;

use hdf5_pure::{Dataset, Datatype, DatatypeByteOrder::LittleEndian, Layout};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Entry, Index, Matrix, Stored};
use crate::{
    Error, ImageId, Result,
    formats::{Float, Source, element_count, hdf5, listing},
    images::image_id::has_photo_extension,
};

#[derive(Serialize, Deserialize)]
pub struct Location {
    features: Array,
    boxes: Option<Array>,
}

/// The location of an array in the file. The HDF5 library scans all 370,000 names to find one, so
/// arrays are read by address where possible.
#[derive(Serialize, Deserialize)]
enum Array {
    /// Contiguous, as h5py writes by default.
    Plain { start: u64, shape: [usize; 2], float: Float },
    /// Chunked or compressed. Without a `float` it is not little-endian, and the library converts it.
    Named { name: String, float: Option<Float> },
}

fn datasets(source: &Source) -> Result<impl Iterator<Item = (String, Dataset)>> {
    hdf5::open(source)?.root().iter_datasets().map_err(Error::damaged)
}

/// The array's rows, and where it is.
fn locate(name: &str, dataset: &Dataset) -> Result<(usize, Array)> {
    let shape = hdf5::shape(dataset)?;
    let width = Matrix::width_of(&shape)?;
    let rows = element_count(&shape) / width;
    let Datatype::FloatingPoint { size, byte_order, .. } =
        dataset.datatype().map_err(Error::damaged)?
    else {
        return Err(Error::new("it does not hold floating-point numbers", "Save it as float32"));
    };
    let float = [Float::Half, Float::Single, Float::Double]
        .into_iter()
        .find(|float| float.size() == size as usize && byte_order == LittleEndian);
    let array = match (dataset.layout().map_err(Error::damaged)?, float) {
        (Layout::Contiguous { address: None, .. }, _) => {
            return Err(Error::damaged("it was never written"));
        }
        (Layout::Contiguous { address: Some(start), size, .. }, Some(float)) => {
            if size != (rows * width * float.size()) as u64 {
                return Err(Error::damaged("its size does not fit its shape"));
            }
            Array::Plain { start, shape: [rows, width], float }
        }
        _ => Array::Named { name: name.to_owned(), float },
    };
    Ok((rows, array))
}

enum Part {
    Features,
    Boxes,
    /// Named by the id alone: features, unless other arrays are called `_features`.
    Bare,
}

/// The id in an array's name. `None` for `<id>_cls_prob`, and for arrays about all the images,
/// such as `image_ids`.
fn split_name(name: &str) -> Option<(&str, Part)> {
    match name.rsplit_once('_') {
        Some((id, "features")) => Some((id, Part::Features)),
        Some((id, "boxes")) => Some((id, Part::Boxes)),
        Some((_, "prob")) => None,
        _ => (name.contains(|c: char| c.is_ascii_digit()) || has_photo_extension(name))
            .then_some((name, Part::Bare)),
    }
}

pub fn index(source: &Source) -> Result<Index<Location>> {
    let (mut features, mut bare, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
    let mut boxes = FxHashMap::default();
    for (name, dataset) in datasets(source)? {
        let Some((id, part)) = split_name(&name) else { continue };
        let id = ImageId::from_untyped(id);
        match (locate(&name, &dataset), part) {
            (Ok((rows, array)), Part::Features) => features.push((id, rows, array)),
            (Ok((rows, array)), Part::Bare) => bare.push((id, rows, array)),
            (Ok((_, array)), Part::Boxes) => drop(boxes.insert(id, array)),
            (Err(_), Part::Bare) if !features.is_empty() => {}
            (Err(error), _) => skipped.push(format!("`{name}` ({})", error.cause())),
        }
    }
    if features.is_empty() {
        features = bare;
    }
    let warning = listing("these arrays are skipped", skipped);
    if features.is_empty() {
        return Err(Error::new(
            warning
                .unwrap_or("this HDF5 file has no arrays named `<id>` or `<id>_features`".into()),
            "Name a file laid out like M2's coco_detections.hdf5",
        ));
    }
    let entries = features.into_iter().map(|(id, rows, features)| Entry {
        location: Location { features, boxes: boxes.remove(&id) },
        count: Some(rows),
        id,
    });
    Ok(Index { entries: entries.collect(), warnings: warning.into_iter().collect() })
}

pub struct Detections {
    source: Source,
    /// Opened when the first array that is not plain is read.
    named: OnceLock<Result<FxHashMap<String, Dataset>>>,
}

impl Detections {
    pub fn new(source: Source) -> Self {
        Self { source, named: OnceLock::new() }
    }

    pub fn read(&self, location: &Location) -> Result<Stored> {
        let mut stored = Stored::from(self.array(&location.features)?);
        if let Some(boxes) = &location.boxes {
            stored.boxes = self.array(boxes)?.values;
        }
        Ok(stored)
    }

    fn array(&self, array: &Array) -> Result<Matrix> {
        match array {
            Array::Plain { start, shape, float } => {
                let width = Matrix::width_of(shape)?;
                let length = element_count(shape) * float.size();
                let bytes = self.source.reader()?.read_range(*start, length)?;
                Ok(Matrix { values: float.decode(&bytes), width })
            }
            Array::Named { name, float } => {
                // The library keeps the file open, and would not notice that it has changed.
                self.source.reader()?;
                let named = self.named.get_or_init(|| {
                    Ok(datasets(&self.source)?
                        .filter(|(name, _)| !name.ends_with("_cls_prob"))
                        .collect())
                });
                let dataset = named.as_ref().map_err(Error::clone)?.get(name);
                let dataset =
                    dataset.ok_or_else(|| Error::damaged(format!("`{name}` is missing")))?;
                let shape = hdf5::shape(dataset)?;
                let width = Matrix::width_of(&shape)?;
                let values = match float {
                    Some(float) => dataset.read_raw().map(|bytes| float.decode(&bytes)),
                    None => dataset.read_f32(),
                };
                let values = values.map_err(Error::damaged)?;
                if values.len() != element_count(&shape) {
                    return Err(Error::damaged(format!("`{name}` does not fill its shape")));
                }
                Ok(Matrix { values, width })
            }
        }
    }
}
