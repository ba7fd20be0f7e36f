//! Reads the files that the authors' training script saves: a PyTorch state dict, and
//! `infos_*.pkl`.

use std::{borrow::Cow, collections::BTreeMap};

use serde_json::Value;

use super::{
    FileKind, Float, Zip, element_count, limits,
    pickle::{Handle, Object, Pickle},
    recognise,
};
use crate::{Error, Result};

/// Each tensor's shape and row-major values, by name.
pub type StateDict = BTreeMap<String, (Vec<usize>, Vec<f32>)>;

/// The contents of an `infos_*.pkl` file, the only record of a checkpoint's vocabulary and options.
pub struct Infos {
    pub vocabulary: BTreeMap<u32, String>,
    /// Those of the training script's options that are scalars.
    pub options: BTreeMap<String, Value>,
    /// The names of the others, such as lists and tensors.
    pub unread_options: Vec<String>,
    pub iteration: Option<u64>,
}

pub(super) fn is_legacy(bytes: &[u8]) -> bool {
    let magic = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    memchr::memmem::find(&bytes[..bytes.len().min(32)], magic).is_some()
}

/// Reads the zip format or the legacy one.
pub fn read_state_dict(bytes: &[u8]) -> Result<StateDict> {
    match recognise(bytes)? {
        FileKind::TorchCheckpoint if is_legacy(bytes) => read_legacy(bytes),
        FileKind::TorchCheckpoint => read_zip(bytes),
        kind => Err(kind.instead_of("a PyTorch checkpoint")),
    }
}

fn read_zip(bytes: &[u8]) -> Result<StateDict> {
    let mut zip = Zip::open(bytes)?;
    let names = zip.names();
    let top = names.iter().find_map(|name| name.strip_suffix("/data.pkl")).unwrap_or_default();
    let pickled = zip.read(&format!("{top}/data.pkl"), limits::PICKLE_BYTES)?;
    let views = views(&Pickle::read(&mut &pickled[..])?)?;
    gather(&views, bytes.len(), |key| {
        zip.read(&format!("{top}/data/{key}"), limits::STORAGE_BYTES).map(Cow::Owned)
    })
}

/// Five pickles: magic number, version, system, state dict, storage keys. Then the storages.
fn read_legacy(mut bytes: &[u8]) -> Result<StateDict> {
    let file_size = bytes.len();
    for _ in 0..3 {
        Pickle::read(&mut bytes)?;
    }
    let views = views(&Pickle::read(&mut bytes)?)?;
    let sizes: BTreeMap<_, _> =
        views.iter().map(|view| (view.storage, view.element.size())).collect();
    let keys = Pickle::read(&mut bytes)?;
    let mut storages = BTreeMap::new();
    for &key in keys.sequence(keys.root).unwrap_or_default() {
        let mut next = || {
            let key = keys.text(key)?;
            let count = u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?);
            let size = usize::try_from(count).ok()?.checked_mul(*sizes.get(key)?)?;
            Some((key, bytes.split_off(..size)?))
        };
        let (key, data) = next().ok_or_else(|| Error::damaged("a storage is cut short"))?;
        storages.insert(key, data);
    }
    gather(&views, file_size, |key| {
        storages
            .get(key)
            .map(|&data| data.into())
            .ok_or_else(|| Error::damaged("a storage is missing"))
    })
}

#[derive(Clone, Copy)]
enum Element {
    Float(Float),
    /// Batch normalisation counts its batches.
    Long,
    /// Masks.
    Byte,
}

impl Element {
    fn size(self) -> usize {
        match self {
            Self::Float(float) => float.size(),
            Self::Long => 8,
            Self::Byte => 1,
        }
    }

    fn decode(self, bytes: &[u8]) -> Vec<f32> {
        match self {
            Self::Float(float) => float.decode(bytes),
            Self::Byte => bytes.iter().copied().map(f32::from).collect(),
            Self::Long => super::numbers(bytes, |bytes| i64::from_le_bytes(bytes) as f32),
        }
    }
}

/// A tensor as a strided view of a storage. Offset and strides count elements.
struct View<'a> {
    name: &'a str,
    storage: &'a str,
    element: Element,
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<usize>,
}

fn views<'a>(pickle: &Pickle<'a>) -> Result<Vec<View<'a>>> {
    let refuse = |cause: String| {
        Error::new(cause, "Name the file that holds the model's state dict, such as model-best.pth")
    };
    let wrapped = ["state_dict", "model"].iter().find_map(|key| pickle.get(pickle.root, key));
    let entries = pickle.entries(wrapped.unwrap_or(pickle.root));
    if entries.is_empty() {
        return Err(refuse("this PyTorch file holds no named tensors".into()));
    }
    let views = entries.iter().map(|&[key, value]| {
        let name = pickle.text(key).unwrap_or_default();
        view(pickle, name, value).ok_or_else(|| {
            refuse(format!("`{name}` in this PyTorch file is not a tensor of weights"))
        })
    });
    views.collect()
}

fn view<'a>(pickle: &Pickle<'a>, name: &'a str, mut tensor: Handle) -> Option<View<'a>> {
    if let ("_rebuild_parameter", [data, ..]) = pickle.call(tensor)? {
        tensor = *data;
    }
    let ("_rebuild_tensor_v2", &[storage, offset, shape, strides, ..]) = pickle.call(tensor)?
    else {
        return None;
    };
    let Object::Persistent(storage) = pickle.object(storage) else { return None };
    let &[_, class, key, ..] = pickle.sequence(*storage)? else { return None };
    let element = match pickle.text(class)? {
        "FloatStorage" => Element::Float(Float::Single),
        "HalfStorage" => Element::Float(Float::Half),
        "BFloat16Storage" => Element::Float(Float::BFloat16),
        "DoubleStorage" => Element::Float(Float::Double),
        "LongStorage" => Element::Long,
        "ByteStorage" | "BoolStorage" => Element::Byte,
        _ => return None,
    };
    let counts = |handle| -> Option<Vec<usize>> {
        let items = pickle.sequence(handle).filter(|items| items.len() <= 8)?;
        items.iter().map(|&item| pickle.count(item)).collect()
    };
    let (shape, strides) = (counts(shape)?, counts(strides)?);
    let (storage, offset) = (pickle.text(key)?, pickle.count(offset)?);
    (shape.len() == strides.len()).then_some(View {
        name,
        storage,
        element,
        offset,
        shape,
        strides,
    })
}

fn gather<'a>(
    views: &[View],
    file_size: usize,
    mut storage: impl FnMut(&str) -> Result<Cow<'a, [u8]>>,
) -> Result<StateDict> {
    // Tied weights share a storage, but no model has several times more values than its file has bytes.
    let total =
        views.iter().fold(0_usize, |total, view| total.saturating_add(element_count(&view.shape)));
    if total / 4 > file_size {
        return Err(Error::damaged("its tensors are larger than the file"));
    }
    let mut by_storage: Vec<_> = views.iter().collect();
    by_storage.sort_by_key(|view| view.storage);
    let mut tensors = StateDict::new();
    for sharing in by_storage.chunk_by(|left, right| left.storage == right.storage) {
        let stored = sharing[0].element.decode(&storage(sharing[0].storage)?);
        for view in sharing {
            let name = without_wrappers(view.name);
            let values = view
                .values(&stored)
                .ok_or_else(|| Error::damaged(format!("`{name}` lies outside its storage")))?;
            if tensors.insert(name.clone(), (view.shape.clone(), values)).is_some() {
                return Err(Error::damaged(format!("`{name}` occurs twice")));
            }
        }
    }
    Ok(tensors)
}

/// A tensor's name without the parts that `DataParallel` and `torch.compile` add.
fn without_wrappers(name: &str) -> String {
    let parts = name.split('.').filter(|part| !["module", "_orig_mod"].contains(part));
    parts.collect::<Vec<_>>().join(".")
}

impl View<'_> {
    fn values(&self, stored: &[f32]) -> Option<Vec<f32>> {
        let count = element_count(&self.shape);
        if count == 0 {
            return Some(Vec::new());
        }
        let (&length, outer) = self.shape.split_last().unwrap_or((&1, &[]));
        let step = self.strides.last().copied().unwrap_or(1);
        let mut values = Vec::with_capacity(count);
        for mut row in 0..count / length {
            let mut start = self.offset;
            for (length, stride) in outer.iter().zip(&self.strides).rev() {
                start = start.checked_add((row % length).checked_mul(*stride)?)?;
                row /= length;
            }
            let span = stored.get(start..)?.get(..=(length - 1).checked_mul(step)?)?;
            values.extend((0..length).map(|column| span[column * step]));
        }
        Some(values)
    }
}

pub fn read_infos(mut bytes: &[u8]) -> Result<Infos> {
    let wanted = "the infos_*.pkl that was saved with the checkpoint";
    match recognise(bytes)? {
        FileKind::Pickle => limits::PICKLE_BYTES.check(bytes.len())?,
        kind => return Err(kind.instead_of(wanted)),
    };
    let pickle = Pickle::read(&mut bytes)?;
    let part = |name| {
        let missing =
            || Error::new(format!("this pickle has no `{name}`"), format!("Name {wanted}"));
        pickle.get(pickle.root, name).map(|part| pickle.entries(part)).ok_or_else(missing)
    };
    // Entries can share one long text, which would be copied for each.
    let short = |handle| pickle.text(handle).filter(|text| text.len() <= 4096).map(str::to_owned);
    let word = |&[id, word]: &[Handle; 2]| {
        let id = pickle.count(id).or_else(|| pickle.text(id)?.parse().ok())?;
        Some((id.try_into().ok()?, short(word)?))
    };
    let option = |&[name, value]: &[Handle; 2]| {
        let scalar = pickle.numpy_scalar(value);
        let value = match *scalar.as_ref().unwrap_or(pickle.object(value)) {
            Object::None => Value::Null,
            Object::Bool(value) => value.into(),
            Object::Integer(value) => value.into(),
            Object::Float(value) => value.into(),
            _ => short(value)?.into(),
        };
        Some((short(name)?, value))
    };
    let vocabulary: Option<_> = part("vocab")?.iter().map(word).collect();
    let unread = part("opt")?.iter().filter(|entry| option(entry).is_none());
    Ok(Infos {
        unread_options: unread.filter_map(|&[name, _]| short(name)).collect(),
        vocabulary: vocabulary
            .ok_or_else(|| Error::damaged("`vocab` does not map ids to words"))?,
        options: part("opt")?.iter().filter_map(option).collect(),
        iteration: pickle
            .get(pickle.root, "iter")
            .and_then(|count| pickle.count(count))
            .map(|count| count as u64),
    })
}
