//! Boustro's checkpoint format: safetensors, with the model card as JSON in the metadata.

use std::collections::HashMap;

use candle_core::{Device, Tensor};
use half::f16;
use safetensors::{Dtype, SafeTensors, tensor::TensorView};

use super::{Checkpoint, TrainingState};
use crate::{
    Error, Result,
    images::training_key::without_name,
    model::{ModelCard, Tensors},
};

const FORMAT: &str = "boustro-checkpoint";
/// Version 2 holds the adapters of a pretrained model. Any other model is written as version 1.
const VERSIONS: [&str; 2] = ["1", "2"];
/// The prefix of the names of the optimiser's tensors.
const TRAINING_PREFIX: &str = "training.";
/// The suffix of the tensor that holds an 8-bit matrix's `[rows]` multipliers.
const SCALES_SUFFIX: &str = ".row_scales";

/// How matrices are stored. Vectors always keep 32 bits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::EnumIter, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Precision {
    #[default]
    F32,
    F16,
    /// Whole numbers from -127 to 127, with one multiplier for each row.
    Int8,
}

pub fn read(bytes: &[u8]) -> Result<Checkpoint> {
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(Error::damaged)?;
    let entry = |key: &str| header.metadata().as_ref().and_then(|metadata| metadata.get(key));
    let required = |key| entry(key).ok_or_else(|| Error::damaged(format!("it has no {key}")));
    let version = required("version")?;
    if !VERSIONS.contains(&version.as_str()) {
        let cause =
            format!("the checkpoint has format version {version}; this program reads 1 and 2");
        return Err(Error::new(cause, "Update Boustro"));
    }
    let mut card: ModelCard = serde_json::from_str(required("card")?).map_err(Error::damaged)?;
    card.training_images = card.training_images.iter().map(without_name).collect();
    card.training_images.sort();

    let file = SafeTensors::deserialize(bytes).map_err(Error::damaged)?;
    let (mut tensors, mut state) = (Tensors::new(), Tensors::new());
    for (name, view) in file.iter().filter(|(name, _)| !name.ends_with(SCALES_SUFFIX)) {
        let mut values = floats(name, &view)?;
        if view.dtype() == Dtype::I8 {
            let scales = file.tensor(&format!("{name}{SCALES_SUFFIX}")).map_err(Error::damaged)?;
            let scales = floats(name, &scales)?;
            if view.shape().len() != 2 || view.shape()[0] != scales.len() || values.is_empty() {
                return Err(Error::damaged(format!("the row scales of {name} do not fit")));
            }
            for (row, scale) in values.chunks_exact_mut(view.shape()[1]).zip(scales) {
                row.iter_mut().for_each(|value| *value *= scale);
            }
        }
        let tensor = finite_tensor(name, view.shape(), values)?;
        match name.strip_prefix(TRAINING_PREFIX) {
            Some(name) => state.insert(name.to_owned(), tensor),
            None => tensors.insert(name.to_owned(), tensor),
        };
    }
    let progress = entry("training").map(|text| serde_json::from_str(text)).transpose();
    let progress = progress.map_err(Error::damaged)?;
    let training = progress.map(|progress| TrainingState { progress, tensors: state });
    Ok(Checkpoint { card, tensors, training })
}

/// The JSON of [`TrainingState::progress`], without reading any tensor.
pub fn read_progress(bytes: &[u8]) -> Option<String> {
    metadata_entry(bytes, "training")
}

/// Whether the checkpoint holds adapters for a pretrained model, without reading any tensor.
#[cfg(not(target_arch = "wasm32"))]
pub fn has_adapters(bytes: &[u8]) -> bool {
    metadata_entry(bytes, "version").is_some_and(|version| version == VERSIONS[1])
}

fn metadata_entry(bytes: &[u8], key: &str) -> Option<String> {
    SafeTensors::read_metadata(bytes).ok()?.1.metadata().as_ref()?.get(key).cloned()
}

pub(super) fn finite_tensor(name: &str, shape: &[usize], values: Vec<f32>) -> Result<Tensor> {
    if !values.iter().fold(true, |all, value| all & value.is_finite()) {
        let cause = format!("the tensor {name} holds values that are not finite");
        return Err(Error::new(cause, "Use another copy, or a checkpoint from earlier in the run"));
    }
    Ok(Tensor::from_vec(values, shape, &Device::Cpu)?)
}

fn floats(name: &str, view: &TensorView<'_>) -> Result<Vec<f32>> {
    let data = view.data();
    Ok(match view.dtype() {
        Dtype::F32 => data.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
        Dtype::F16 => data.as_chunks().0.iter().map(|&b| f16::from_le_bytes(b).to_f32()).collect(),
        Dtype::I8 => data.iter().map(|&byte| f32::from(byte as i8)).collect(),
        other => return Err(Error::damaged(format!("{name} has the type {other}"))),
    })
}

pub fn write(checkpoint: &Checkpoint, precision: Precision) -> Result<Vec<u8>> {
    let card = serde_json::to_string(&checkpoint.card).expect("a card is plain data");
    let version = VERSIONS[usize::from(checkpoint.card.pretrained.is_some())];
    let mut metadata = vec![("format", FORMAT.into()), ("version", version.into()), ("card", card)];
    let mut stored = Vec::new();
    for (name, tensor) in &checkpoint.tensors {
        store(name.clone(), tensor, precision, &mut stored)?;
    }
    if let (Some(training), Precision::F32) = (&checkpoint.training, precision) {
        metadata.push(("training", training.progress.to_string()));
        for (name, tensor) in &training.tensors {
            store(format!("{TRAINING_PREFIX}{name}"), tensor, precision, &mut stored)?;
        }
    }
    let views = stored.iter().map(|Stored { name, dtype, shape, data }| {
        (name, TensorView::new(*dtype, shape.clone(), data).expect("the data fits the shape"))
    });
    let metadata: HashMap<_, _> =
        metadata.into_iter().map(|(key, text)| (key.into(), text)).collect();
    let mut bytes = safetensors::serialize(views, Some(metadata)).map_err(|error| {
        Error::new(
            format!("the checkpoint cannot be stored ({error})"),
            "Please report this as a bug",
        )
    })?;
    sort_header(&mut bytes);
    Ok(bytes)
}

/// safetensors writes its metadata in a hash map's random order. With the keys sorted, equal
/// checkpoints are equal files. The header is JSON after its 8-byte length, which does not change.
fn sort_header(file: &mut [u8]) {
    let (length, rest) = file.split_first_chunk_mut().expect("the file starts with a length");
    let header = &mut rest[..u64::from_le_bytes(*length) as usize];
    let mut json: serde_json::Value = serde_json::from_slice(header).expect("the header is JSON");
    json.sort_all_objects();
    let sorted = json.to_string();
    header[..sorted.len()].copy_from_slice(sorted.as_bytes());
}

struct Stored {
    name: String,
    dtype: Dtype,
    shape: Vec<usize>,
    data: Vec<u8>,
}

fn store(name: String, tensor: &Tensor, precision: Precision, to: &mut Vec<Stored>) -> Result<()> {
    let (shape, values) = (tensor.dims().to_vec(), tensor.flatten_all()?.to_vec1::<f32>()?);
    let full = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect();
    let (dtype, data) = match (precision, &shape[..]) {
        (Precision::F16, [_, _]) if values.iter().all(|value| value.abs() <= f16::MAX.to_f32()) => {
            (
                Dtype::F16,
                values.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect(),
            )
        }
        (Precision::Int8, &[rows, columns]) if !values.is_empty() => {
            let peak =
                |row: &[f32]| row.iter().fold(f32::MIN_POSITIVE, |peak, x| peak.max(x.abs()));
            let scales: Vec<_> = values.chunks(columns).map(|row| peak(row) / 127.0).collect();
            let scaled =
                values.iter().enumerate().map(|(index, value)| value / scales[index / columns]);
            let data = scaled.map(|value| value.round() as i8 as u8).collect();
            let name = format!("{name}{SCALES_SUFFIX}");
            to.push(Stored { name, dtype: Dtype::F32, shape: vec![rows], data: full(&scales) });
            (Dtype::I8, data)
        }
        _ => (Dtype::F32, full(&values)),
    };
    to.push(Stored { name, dtype, shape, data });
    Ok(())
}
