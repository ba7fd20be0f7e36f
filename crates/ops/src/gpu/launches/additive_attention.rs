//! Additive attention on a GPU. The forward pass keeps its weights for the backward pass.

use super::{elementwise::column_sums, packed_lists};
use crate::{
    Result,
    additive_attention::AdditiveAttentionOp,
    gpu::{
        Slice,
        kernel_table::{
            AdditiveAttention, AdditiveBackwardLogits, AdditiveBackwardQueries,
            AdditiveBackwardRegions, Launch,
        },
    },
    op::{GpuBackward, GpuOp, fixed},
};

pub struct Saved {
    /// Each query's first region and their count.
    regions: Slice,
    weights: Slice,
}

impl AdditiveAttentionOp {
    fn attend(&self, inputs: &[&Slice], y: &Slice, weights: &Slice) -> Result<Saved> {
        let [queries, keys_values, score] = fixed(inputs);
        let (Self { key_width, width, .. }, list) = (self, &self.regions.list);
        let regions = list.iter().flat_map(|rows| [rows.start as u32, rows.len() as u32]);
        let regions = y.gpu().upload(&Vec::from_iter(regions))?;
        AdditiveAttention {
            rows: list.len(),
            key_width: *key_width,
            width: *width,
            max_regions: self.regions.longest,
            queries,
            keys_values,
            score,
            regions: &regions,
            y,
            weights,
        }
        .launch_groups(list.len())?;
        Ok(Saved { regions, weights: weights.clone() })
    }

    /// The forward kernel, of which only the weights are kept.
    pub(crate) fn launch_weights(&self, inputs: &[&Slice], weights: &Slice) -> Result<()> {
        let unused = weights.gpu().allocate(self.regions.list.len() * self.width)?;
        self.attend(inputs, &unused, weights).map(drop)
    }
}

impl GpuOp for AdditiveAttentionOp {
    type Saved = Saved;

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<Saved> {
        self.attend(inputs, y, &y.gpu().allocate(self.regions.list.len() * self.regions.longest)?)
    }

    fn launch_backward(
        &self,
        Saved { regions, weights }: &Saved,
        pass: GpuBackward<'_>,
    ) -> Result<()> {
        let [queries, keys_values, score] = fixed(pass.inputs);
        let [d_queries, d_keys_values, d_score] = fixed(pass.d_inputs);
        let (key_width, width, max_regions) = (self.key_width, self.width, self.regions.longest);
        let (gpu, rows, dy) = (weights.gpu(), self.regions.list.len(), pass.dy);

        let d_logits = &gpu.allocate(weights.len())?;
        AdditiveBackwardLogits {
            rows,
            key_width,
            width,
            max_regions,
            keys_values,
            regions,
            weights,
            dy,
            d_logits,
        }
        .launch_groups(rows)?;

        let (count, d_score_terms) = (queries.len(), &gpu.allocate(queries.len())?);
        AdditiveBackwardQueries {
            count,
            key_width,
            width,
            max_regions,
            queries,
            keys_values,
            score,
            regions,
            d_logits,
            d_queries,
            d_score_terms,
        }
        .launch_threads(count)?;
        column_sums(d_score_terms, d_score)?;

        let mut items = Vec::new();
        for (row, own) in self.regions.list.iter().enumerate() {
            items.extend(
                own.clone().zip(row * max_regions..).map(|(region, at)| (region, [at as u32])),
            );
        }
        let count = keys_values.len();
        let readers = &gpu.upload(&packed_lists(count / self.stride(), &items))?;
        AdditiveBackwardRegions {
            count,
            key_width,
            width,
            max_regions,
            queries,
            keys_values,
            score,
            readers,
            weights,
            d_logits,
            dy,
            d_keys_values,
        }
        .launch_threads(count)
    }
}
