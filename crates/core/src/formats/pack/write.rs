//! Writing a region pack of any size.

use std::{
    collections::BTreeMap,
    io::{self, Read, Seek, Write},
};

use half::f16;
use serde_json::json;

use super::{FORMAT, PhotoDigest};
use crate::{Error, ImageId, Regions, Result, advice};

/// Writes one pack, with 16-bit features.
#[cfg(test)]
pub fn write(
    out: &mut dyn Write,
    extractor: Option<&str>,
    images: &[(ImageId, Regions)],
) -> Result<()> {
    let mut writer = Writer::new(io::Cursor::new(Vec::new()), false);
    images.iter().try_for_each(|(id, regions)| writer.add(id, regions))?;
    writer.finish(out, extractor)
}

/// Writes a pack image by image. The header comes first and needs the number of rows, so the
/// features are kept in `spool`, a buffer or a temporary file, until [`Self::finish`].
pub struct Writer<Spool> {
    spool: Spool,
    /// Whether features keep 32 bits.
    exact: bool,
    width: usize,
    ids: Vec<i64>,
    names: Vec<String>,
    photos: Vec<Option<PhotoDigest>>,
    offsets: Vec<i64>,
    boxes: Vec<[f32; 4]>,
    labels: Vec<i16>,
    scores: Vec<f32>,
    label_indices: BTreeMap<String, i16>,
}

impl<Spool: Read + Write + Seek> Writer<Spool> {
    pub fn new(spool: Spool, exact: bool) -> Self {
        Self {
            spool,
            exact,
            width: 0,
            ids: Vec::new(),
            names: Vec::new(),
            photos: Vec::new(),
            offsets: vec![0],
            boxes: Vec::new(),
            labels: Vec::new(),
            scores: Vec::new(),
            label_indices: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, id: &ImageId, regions: &Regions) -> Result<()> {
        self.add_from_photo(id, regions, None)
    }

    /// [`Self::add`], with a record of the photo that the regions were extracted from.
    pub fn add_from_photo(
        &mut self,
        id: &ImageId,
        regions: &Regions,
        photo: Option<PhotoDigest>,
    ) -> Result<()> {
        if !self.ids.is_empty() && regions.width != self.width {
            let cause = format!(
                "image {id} has features {} wide, and others {}",
                regions.width, self.width
            );
            return Err(Error::new(cause, "Keep each extractor's features apart"));
        }
        self.width = regions.width;
        let features = regions.features.iter();
        let bytes: Vec<u8> = if self.exact {
            features.flat_map(|value| value.to_le_bytes()).collect()
        } else if features.clone().all(|value| value.abs() <= f16::MAX.to_f32()) {
            features.flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect()
        } else {
            let cause = format!("image {id} has features too large for 16 bits");
            return Err(Error::new(cause, advice::USE_FULL_PRECISION));
        };
        self.spool.write_all(&bytes)?;
        self.photos.push(photo);
        match *id {
            ImageId::Number(number) if i64::try_from(number).is_ok() => {
                self.ids.push(number as i64)
            }
            _ => {
                self.ids.push(!(self.names.len() as i64));
                self.names.push(id.to_string());
            }
        }
        for place in &regions.places {
            let label = place.label.as_ref().map_or(Ok(-1), |label| self.label_index(label))?;
            self.labels.push(label);
            self.boxes.push(place.corners.unwrap_or([f32::NAN; 4]));
            self.scores.push(place.score.unwrap_or(0.0));
        }
        self.offsets.push(self.labels.len() as i64);
        Ok(())
    }

    fn label_index(&mut self, label: &str) -> Result<i16> {
        let next = i16::try_from(self.label_indices.len()).map_err(|_| {
            Error::new("one pack holds at most 32,767 different labels", "Write a folder of packs")
        })?;
        Ok(*self.label_indices.entry(label.to_owned()).or_insert(next))
    }

    pub fn finish(mut self, out: &mut dyn Write, extractor: Option<&str>) -> Result<()> {
        let (images, rows) = (self.ids.len(), self.labels.len());
        let mut label_names = vec![""; self.label_indices.len()];
        for (name, &index) in &self.label_indices {
            label_names[index as usize] = name;
        }
        let has_boxes = self.boxes.iter().any(|corners| !corners[0].is_nan());

        let mut header = json!({"__metadata__": {
            "format": FORMAT,
            "version": if self.names.is_empty() { "1" } else { "2" },
            "extractor": extractor.unwrap_or_default(),
            "label_names": json!(label_names).to_string(),
        }});
        if !self.names.is_empty() {
            header["__metadata__"]["image_names"] = json!(self.names).to_string().into();
        }
        // Wider elements come first, so that every tensor is aligned.
        let (mut end, spooled) = (0, self.spool.stream_position()?);
        let mut declare = |name: &str, dtype: &str, shape: &[usize], size: u64| {
            header[name] =
                json!({"dtype": dtype, "shape": shape, "data_offsets": [end, end + size]});
            end += size;
        };
        let photos: Vec<_> = self.photos.iter().copied().flat_map(PhotoDigest::to_bytes).collect();
        let mut before: Vec<(&str, &str, Vec<usize>, &[u8])> = vec![
            ("image_ids", "I64", vec![images], bytemuck::cast_slice(&self.ids)),
            ("offsets", "I64", vec![images + 1], bytemuck::cast_slice(&self.offsets)),
            ("scores", "F32", vec![rows], bytemuck::cast_slice(&self.scores)),
        ];
        if has_boxes {
            before.push(("boxes", "F32", vec![rows, 4], bytemuck::cast_slice(&self.boxes)));
        }
        if self.photos.iter().any(Option::is_some) {
            before.push(("photo_digests", "U8", vec![images, PhotoDigest::BYTES], &photos));
        }
        for (name, dtype, shape, bytes) in &before {
            declare(name, dtype, shape, bytes.len() as u64);
        }
        declare("features", if self.exact { "F32" } else { "F16" }, &[rows, self.width], spooled);
        declare("labels", "I16", &[rows], 2 * rows as u64);

        let mut header = header.to_string().into_bytes();
        header.resize(header.len().next_multiple_of(8), b' ');
        out.write_all(&(header.len() as u64).to_le_bytes())?;
        out.write_all(&header)?;
        before.iter().try_for_each(|(.., bytes)| out.write_all(bytes))?;
        self.spool.rewind()?;
        io::copy(&mut self.spool, out)?;
        Ok(out.write_all(bytemuck::cast_slice(&self.labels))?)
    }
}
