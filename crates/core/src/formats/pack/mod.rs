//! The region pack, Boustro's own feature file. `docs/formats.md` defines it.

mod photo_digest;
mod write;

use std::ops::Range;

pub use photo_digest::PhotoDigest;
use safetensors::{Dtype, tensor::Metadata};
pub use write::Writer;
#[cfg(test)]
pub use write::write;

use super::{
    Float, Source,
    features::{Entry, Matrix, Stored},
    limits, numbers,
};
use crate::{Error, ImageId, Regions, Result, files::Bytes};

const FORMAT: &str = "boustro-regions";

pub fn read_all(bytes: Bytes) -> Result<Vec<(ImageId, Regions)>> {
    let (pack, entries) = Pack::open(Source::Memory(bytes))?;
    entries
        .into_iter()
        .map(|entry| Ok((entry.id, pack.read(&entry.location)?.into_regions()?)))
        .collect()
}

/// Which of a pack's rows an image owns.
pub type Rows = Range<usize>;

pub struct Pack {
    source: Source,
    pub extractor: Option<String>,
    /// For each image, the photo that its regions were extracted from. Empty in older packs.
    pub photos: Vec<Option<PhotoDigest>>,
    label_names: Vec<String>,
    width: usize,
    encoding: Encoding,
    /// Where these tensors start in the file.
    features: u64,
    boxes: Option<u64>,
    labels: Option<u64>,
    scores: Option<u64>,
}

enum Encoding {
    Float(Float),
    /// value = byte · scale + zero, for each column.
    Bytes {
        scale: Vec<f32>,
        zero: Vec<f32>,
    },
}

struct Header {
    metadata: Metadata,
    data_start: u64,
}

impl Header {
    fn read(source: &Source) -> Result<Self> {
        let mut reader = source.reader()?;
        let length = numbers(&reader.read_range(0, 8)?, u64::from_le_bytes)[0];
        let json = reader.read_range(8, limits::HEADER_BYTES.check(length)?)?;
        let metadata: Metadata = serde_json::from_slice(&json).map_err(Error::damaged)?;
        let (size, expected) =
            (source.size(), (metadata.data_len() as u64).saturating_add(8 + length));
        if size != expected {
            return Err(Error::damaged(format!("it has {size} bytes, not {expected}")));
        }
        let header = Self { metadata, data_start: 8 + length };
        match (header.text("format"), header.text("version")) {
            (Some(FORMAT), Some("1" | "2")) => Ok(header),
            (Some(FORMAT), version) => Err(Error::new(
                format!(
                    "this region pack has version {}, and 1 and 2 are known",
                    version.unwrap_or("none")
                ),
                "Update Boustro",
            )),
            _ => {
                Err(Error::new("this safetensors file is not a region pack", "Name a region pack"))
            }
        }
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.metadata.metadata().as_ref()?.get(key).map(String::as_str)
    }

    fn list(&self, key: &str) -> Result<Vec<String>> {
        serde_json::from_str(self.text(key).unwrap_or("[]"))
            .map_err(|error| Error::damaged(format!("`{key}`: {error}")))
    }

    /// Where a tensor starts, if it is there.
    fn find(&self, name: &str, dtype: Dtype, shape: &[usize]) -> Result<Option<u64>> {
        match self.metadata.info(name) {
            Some(info) if info.dtype != dtype || info.shape != shape => Err(Error::damaged(
                format!("`{name}` is {} {:?}, not {dtype} {shape:?}", info.dtype, info.shape),
            )),
            info => Ok(info.map(|info| self.data_start + info.data_offsets.0 as u64)),
        }
    }
}

impl Pack {
    pub fn open(source: Source) -> Result<(Self, Vec<Entry<Rows>>)> {
        let header = Header::read(&source)?;
        let missing =
            |name: &str| Error::damaged(format!("`{name}` is missing or has the wrong form"));
        let info = |name| header.metadata.info(name).ok_or_else(|| missing(name));
        let mut reader = source.reader()?;
        let mut vector = |name: &str, dtype: Dtype, length: usize| {
            let start = header.find(name, dtype, &[length])?.ok_or_else(|| missing(name))?;
            reader.read_range(start, length * dtype.bitsize() / 8)
        };

        let features = info("features")?;
        let [rows, width] = features.shape[..] else { return Err(missing("features")) };
        limits::WIDTH.check(width)?;
        let encoding = match features.dtype {
            Dtype::F32 => Encoding::Float(Float::Single),
            Dtype::F16 => Encoding::Float(Float::Half),
            Dtype::I8 => Encoding::Bytes {
                scale: Float::Single.decode(&vector("feature_scale", Dtype::F32, width)?),
                zero: Float::Single.decode(&vector("feature_zero", Dtype::F32, width)?),
            },
            _ => return Err(missing("features")),
        };

        let images = limits::IMAGES.check(super::element_count(&info("image_ids")?.shape))?;
        let ids = numbers(&vector("image_ids", Dtype::I64, images)?, i64::from_le_bytes);
        let offsets = numbers(&vector("offsets", Dtype::I64, images + 1)?, i64::from_le_bytes);
        if offsets[0] != 0 || offsets[images] != rows as i64 || !offsets.is_sorted() {
            return Err(Error::damaged("`offsets` does not divide the rows among the images"));
        }
        let names = header.list("image_names")?;
        let entries = ids.iter().zip(offsets.windows(2)).map(|(&id, bounds)| {
            let id = match u64::try_from(id) {
                Ok(number) => ImageId::Number(number),
                Err(_) => {
                    let name = names.get(!id as usize).ok_or_else(|| missing("image_names"))?;
                    // A number is among the names only if it is too large for `image_ids`.
                    let large = name.parse().ok().filter(|&number| number > i64::MAX as u64);
                    large.map_or_else(|| ImageId::Name(name.clone()), ImageId::Number)
                }
            };
            let location = bounds[0] as usize..bounds[1] as usize;
            Ok(Entry { id, count: Some(location.len()), location })
        });
        let photos = match header.find("photo_digests", Dtype::U8, &[images, PhotoDigest::BYTES])? {
            Some(start) => reader.read_range(start, images * PhotoDigest::BYTES)?,
            None => Vec::new(),
        };
        let pack = Self {
            photos: numbers(&photos, PhotoDigest::from_bytes),
            extractor: header.text("extractor").filter(|name| !name.is_empty()).map(str::to_owned),
            label_names: header.list("label_names")?,
            width,
            encoding,
            features: header.data_start + features.data_offsets.0 as u64,
            boxes: header.find("boxes", Dtype::F32, &[rows, 4])?,
            labels: header.find("labels", Dtype::I16, &[rows])?,
            scores: header.find("scores", Dtype::F32, &[rows])?,
            source,
        };
        Ok((pack, entries.collect::<Result<_>>()?))
    }

    pub fn read(&self, rows: &Rows) -> Result<Stored> {
        let width = Matrix::width_of(&[rows.len(), self.width])?;
        let mut reader = self.source.reader()?;
        let mut read = |tensor: Option<u64>, row_size: usize| match tensor {
            Some(start) => reader
                .read_range(start + rows.start as u64 * row_size as u64, rows.len() * row_size),
            None => Ok(Vec::new()),
        };
        let values = match &self.encoding {
            Encoding::Float(float) => {
                float.decode(&read(Some(self.features), width * float.size())?)
            }
            Encoding::Bytes { scale, zero } => {
                let mut values = Vec::with_capacity(rows.len() * width);
                for row in read(Some(self.features), width)?.chunks(width) {
                    let columns = row.iter().zip(scale).zip(zero);
                    values.extend(
                        columns.map(|((&byte, scale), zero)| f32::from(byte as i8) * scale + zero),
                    );
                }
                values
            }
        };
        let label =
            |index: i16| match usize::try_from(index).map(|index| self.label_names.get(index)) {
                Ok(None) => Err(Error::damaged(format!("label {index} has no name"))),
                name => Ok(name.ok().flatten().cloned()),
            };
        let labels = numbers(&read(self.labels, 2)?, i16::from_le_bytes);
        let scores = Float::Single.decode(&read(self.scores, 4)?);
        Ok(Stored {
            features: Matrix { values, width },
            boxes: Float::Single.decode(&read(self.boxes, 16)?),
            boxes_in_pixels: false,
            is_vector: false,
            labels: labels.into_iter().map(label).collect::<Result<_>>()?,
            scores: scores.into_iter().map(|score| (score > 0.0).then_some(score)).collect(),
        })
    }
}
