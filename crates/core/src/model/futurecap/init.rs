//! FutureCap's weight initialisation, which the paper does not give.
//!
//! With the usual one, the masked decoder ignores the neighbouring words for thousands of steps: in
//! a post-norm stack the residual branches outweigh the word embeddings, and so do the positional
//! sinusoids. So the branches start small, the embeddings cancel the constant part of the
//! sinusoids, and the heads of the teacher's first layer start out attending to nearby positions.

use boustro_ops::HostTensor;

use super::TEACHER_PREFIX;
use crate::{
    Result,
    model::{
        Tensors,
        transformer::{TransformerConfig, frequency, sinusoids},
    },
};

/// Scales the output projection of each decoder sublayer.
const BRANCH_SCALE: f64 = 0.3;
/// Scales the word embeddings in the columns from which the teacher's first layer reads positions.
const POSITION_COLUMN_SCALE: f32 = 0.2;
/// The number of positions over which the sinusoids are averaged.
const TYPICAL_LENGTH: usize = 12;
/// The relative position that each head of the teacher's first layer initially attends to.
const OFFSETS: [f64; 8] = [-1.0, 1.0, -2.0, 2.0, -1.0, 1.0, -3.0, 3.0];
/// Scales those heads' queries and keys. A larger value concentrates the attention more.
const SHARPNESS: f64 = 3.0;

/// Adjusts randomly initialised `tensors` in place.
pub fn adjust(config: &TransformerConfig, tensors: &mut Tensors) -> Result<()> {
    let (d, head_size) = (config.width, config.head_layout().size);
    let positions = HostTensor::from_vec(sinusoids(d, 1), ((), d), &candle_core::Device::Cpu)?;
    let mean_position = positions.narrow(0, 0, TYPICAL_LENGTH)?.mean(0)?.to_vec1::<f32>()?;
    for (name, tensor) in tensors.iter_mut() {
        let is_teachers = name.starts_with(TEACHER_PREFIX);
        let Some(name) = name.trim_start_matches(TEACHER_PREFIX).strip_prefix("decoder.") else {
            continue;
        };
        let mut rows = match name {
            "embedding" => tensor.to_vec2::<f32>()?,
            "0.words.query.weight" | "0.words.key_value.weight" if is_teachers => {
                tensor.to_vec2()?
            }
            _ if name.ends_with(".output.weight") || name.ends_with(".contract.weight") => {
                *tensor = (&*tensor * BRANCH_SCALE)?;
                continue;
            }
            _ => continue,
        };
        if name == "embedding" {
            if let Some(mask) = rows.last_mut().filter(|_| is_teachers) {
                mask.fill(0.0);
            }
            // The low-frequency sinusoids are nearly constant over a sentence. Subtracting their
            // mean from the embeddings centres the decoder's input.
            for row in &mut rows {
                row[..head_size].iter_mut().for_each(|value| *value *= POSITION_COLUMN_SCALE);
                row.iter_mut()
                    .zip(&mean_position)
                    .skip(head_size)
                    .for_each(|(value, mean)| *value -= mean);
            }
        } else {
            for (head, offset) in rows[..d].chunks_mut(head_size).zip(OFFSETS.into_iter().cycle()) {
                attend_to_offset(head, if name.contains("query") { offset } else { 0.0 });
            }
        }
        *tensor = HostTensor::new(rows, tensor.device())?;
    }
    Ok(())
}

/// Sets one head's `rows` of a query or key projection to output the highest-frequency sinusoids of
/// the position `offset` further on, by rotating each (sine, cosine) pair. A query with that offset
/// then matches the key (offset 0) at that distance.
fn attend_to_offset(rows: &mut [Vec<f32>], offset: f64) {
    for (pair, rows) in rows.as_chunks_mut::<2>().0.iter_mut().enumerate() {
        let (sin, cos) = (offset * frequency(2 * pair, rows[0].len())).sin_cos();
        for (row, rotation) in rows.iter_mut().zip([[cos, sin], [-sin, cos]]) {
            row.fill(0.0);
            row[2 * pair..][..2].copy_from_slice(&rotation.map(|value| (SHARPNESS * value) as f32));
        }
    }
}
