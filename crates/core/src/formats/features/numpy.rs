//! NumPy's `.npy` and `.npz`, as in `cocobu_att`, `cocobu_box` and `cocobu_fc`.

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::{Matrix, Stored};
use crate::{
    Error, Result,
    formats::{FileKind, Float, Zip, element_count, limits, recognise},
};

/// Whether bytes start as a `.npy` file or a `.npz` archive does.
pub fn has_magic(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x93NUMPY") || bytes.starts_with(b"PK")
}

pub fn read(bytes: &[u8]) -> Result<Stored> {
    if bytes.starts_with(b"\x93NUMPY") {
        return read_array(bytes);
    }
    if !bytes.starts_with(b"PK") {
        return Err(recognise(bytes)?.instead_of(FileKind::NumpyArray.description()));
    }
    let mut zip = Zip::open(bytes)?;
    let names = zip.names();
    let find =
        |known: &[&str]| names.iter().find(|name| known.contains(&name.trim_end_matches(".npy")));
    let only = names.first().filter(|_| names.len() == 1);
    let features = find(&["feat", "features", "x"]).or(only).ok_or_else(|| {
        Error::new(
            format!("none of the arrays {names:?} is named `feat`"),
            "Save the features under that name",
        )
    })?;
    let mut array = |name| read_array(&zip.read(name, limits::IMAGE_BYTES)?);
    let mut stored = array(features)?;
    if let Some(boxes) = find(&["bbox", "boxes"]).filter(|&name| name != features) {
        stored.boxes = array(boxes)?.features.values;
    }
    Ok(stored)
}

fn read_array(mut bytes: &[u8]) -> Result<Stored> {
    // The header's parser allocates what it is told to, and backtracks over nested brackets.
    let header = match bytes {
        [_, _, _, _, _, _, 1, _, low, high, rest @ ..]
        | [_, _, _, _, _, _, 2 | 3, _, low, high, 0, 0, rest @ ..] => {
            rest.get(..u16::from_le_bytes([*low, *high]).into())
        }
        _ => None,
    };
    if header.is_none_or(|header| header.iter().filter(|byte| b"([{".contains(byte)).count() > 6) {
        return Err(Error::damaged("the array's header is invalid"));
    }
    let header = NpyHeader::from_reader(&mut bytes)
        .map_err(|_| Error::damaged("the array's header is invalid"))?;
    let not_floats = || {
        Error::new(format!("the array's type is {}", header.dtype().descr()), "Save it as float32")
    };
    let DType::Plain(element) = header.dtype() else { return Err(not_floats()) };
    let float = match (element.type_char(), element.size_field()) {
        (TypeChar::Float, 2) => Float::Half,
        (TypeChar::Float, 4) => Float::Single,
        (TypeChar::Float, 8) => Float::Double,
        _ => return Err(not_floats()),
    };
    let shape: Vec<_> =
        header.shape().iter().map(|&length| length.try_into().unwrap_or(usize::MAX)).collect();
    let width = Matrix::width_of(&shape)?;
    if bytes.len() != element_count(&shape) * float.size() {
        return Err(Error::damaged(format!(
            "{} bytes are no array of shape {shape:?}",
            bytes.len()
        )));
    }
    let mut values = if element.endianness() == Endianness::Big {
        let swapped = bytes.chunks(float.size()).flat_map(|number| number.iter().rev().copied());
        float.decode(&swapped.collect::<Vec<_>>())
    } else {
        float.decode(bytes)
    };
    if header.order() == Order::Fortran {
        // The first axis varies fastest in the file.
        let position = |mut index: usize| {
            shape.iter().rev().fold(0, |position, length| {
                let coordinate = index % length;
                index /= length;
                position * length + coordinate
            })
        };
        values = (0..values.len()).map(|index| values[position(index)]).collect();
    }
    Ok(Stored { is_vector: shape.len() == 1, ..Matrix { values, width }.into() })
}
