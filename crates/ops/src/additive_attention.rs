//! CBLSTM's additive (Bahdanau) attention: `Σ αᵢ·vᵢ`, where `α = softmax(w·tanh(kᵢ + q))` over one
//! image's regions.
//!
//! `queries` is `[rows, a]`, `keys_values` is `[all regions, a + H]`, and `score` holds `w`.

use std::ops::Range;

use super::{
    Tensor,
    op::{Op, compute},
};
use crate::Result;

/// For each query, the rows of `keys_values` that it attends to.
pub struct RegionRanges {
    pub(super) list: Vec<Range<usize>>,
    pub(super) longest: usize,
}

impl FromIterator<Range<usize>> for RegionRanges {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let list = Vec::from_iter(ranges);
        Self { longest: list.iter().map(Range::len).max().unwrap_or(0), list }
    }
}

pub(super) struct AdditiveAttentionOp {
    pub regions: RegionRanges,
    pub key_width: usize,
    /// The width of the values.
    pub width: usize,
}

impl Op for AdditiveAttentionOp {
    const NAME: &str = "additive attention";
}

impl AdditiveAttentionOp {
    fn new([queries, keys_values, score]: [&Tensor; 3], regions: RegionRanges) -> Result<Self> {
        let key_width = score.element_count();
        let fits = queries.shape() == [regions.list.len(), key_width]
            && keys_values.columns() > key_width
            && regions.list.iter().all(|rows| rows.end <= keys_values.rows());
        if !fits {
            mismatch!("{:?} cannot attend to {:?}", queries.shape(), keys_values.shape());
        }
        Ok(Self { regions, key_width, width: keys_values.columns() - key_width })
    }

    /// The length of a row of `keys_values`.
    pub fn stride(&self) -> usize {
        self.key_width + self.width
    }
}

/// The inputs are `queries`, `keys_values` and `score`. Returns `[rows, H]`.
pub fn additive_attention(inputs: [&Tensor; 3], regions: RegionRanges) -> Result<Tensor> {
    let op = AdditiveAttentionOp::new(inputs, regions)?;
    let shape = [inputs[0].rows(), op.width];
    op.apply(&inputs, shape)
}

/// The weights `α`, for showing them: `[rows, most regions]`, padded with zeros.
pub fn additive_weights(inputs: [&Tensor; 3], regions: RegionRanges) -> Result<Tensor> {
    let op = AdditiveAttentionOp::new(inputs, regions)?;
    compute(
        &inputs,
        [inputs[0].rows(), op.regions.longest],
        |inputs| op.weights(inputs),
        |inputs, weights| op.launch_weights(inputs, weights),
    )
}
