//! Attention maps, recomputed from the queries and keys that a forward pass saved. The CPU's
//! attention kernel never stores its softmax weights, and only a few rows are ever shown.

use std::ops::Range;

use boustro_ops::{Axis, Heads, Mask, Partner, Span, Spans, Tensor, concatenate};

use crate::{
    Activation, Error, Result,
    model::{Attention, AttentionMaps, DecoderOutput, Memory},
};

/// The queries and keys of one decoder layer. Its cross-attention keys are in the [`Memory`].
pub struct SavedLayer {
    pub heads: Heads,
    /// `[rows, d]`
    pub self_queries: Tensor,
    /// `[rows, d]`
    pub cross_queries: Tensor,
    /// `[key rows, 2d]`. In step-by-step decoding, this is the whole cache.
    pub self_keys_values: Tensor,
    /// The queries, keys and values of the attention to the partner flow, in a model with partner
    /// projections.
    pub partner: Option<Projections>,
}

/// The inputs of one multi-head attention.
pub struct Projections {
    pub heads: Heads,
    pub queries: Tensor,
    pub keys_values: Tensor,
}

/// What a teacher-forced pass keeps, so that any target's attention can be recomputed.
pub struct SavedAttention {
    pub layers: Vec<SavedLayer>,
    /// For each target: its query row, and the key rows of its own sentence that it could see.
    pub target_rows: Vec<(u32, Range<u32>)>,
}

/// A query row whose attention is wanted, with the key rows of its own flow and of its partner.
pub(super) struct ShownRow {
    pub row: u32,
    pub image: usize,
    pub own: Vec<u32>,
    pub partner: Option<Vec<u32>>,
}

pub(super) fn attention_maps(
    layers: &[SavedLayer],
    memory: &Memory,
    shown: Vec<ShownRow>,
) -> Result<AttentionMaps> {
    let _span = tracing::info_span!("attention maps").entered();
    let (mut region_spans, mut word_spans, mut counts) = (vec![], vec![], vec![]);
    for ShownRow { row, image, own, partner } in shown {
        let (queries, regions) = (row as usize..row as usize + 1, memory.rows[image].clone());
        counts.push([regions.len(), own.len()]);
        region_spans.push(Span::full(queries.clone(), regions));
        // The weights depend on neither λ nor the activation.
        let partner =
            partner.map(|keys| Partner { keys, lambda: 0.0, activation: Activation::Relu });
        word_spans.push(Span { queries, first_visible: own.len(), keys: own, partner });
    }
    let (region_spans, word_spans) = (Spans::new(region_spans), Spans::new(word_spans));
    let (mut regions, mut words, mut partner_words) = (vec![], vec![], vec![]);
    for (layer, cross_keys_values) in layers.iter().zip(&memory.keys_values) {
        let SavedLayer { heads, self_queries, cross_queries, self_keys_values, partner } = layer;
        regions.push(heads.weights(cross_queries, cross_keys_values, &region_spans)?);
        words.push(heads.weights(self_queries, self_keys_values, &word_spans)?);
        if let Some(Projections { heads, queries, keys_values }) = partner {
            partner_words.push(heads.weights(queries, keys_values, &word_spans)?);
        }
    }
    let (heads, has_partner) = (layers[0].heads.count, word_spans.terms == 2);
    Ok(AttentionMaps { heads, regions, words, partner_words, has_partner, counts })
}

impl DecoderOutput {
    fn saved(&self) -> Result<&SavedAttention> {
        let saved = self.saved_attention.as_ref();
        saved.ok_or_else(|| Error::tensor_bug("this network does not save its attention"))
    }

    /// Each target's attention to the regions and to the tokens of its own sentence.
    pub fn attention(&self, memory: &Memory) -> Result<Vec<Attention>> {
        let saved = self.saved()?;
        let shown = saved.target_rows.iter().zip(&self.images).map(|((row, own), &image)| {
            ShownRow { row: *row, image, own: own.clone().collect(), partner: None }
        });
        attention_maps(&saved.layers, memory, shown.collect())?.download()
    }

    /// For each `(target, marks)`: the share of the last layer's cross-attention that falls on the
    /// marked regions, averaged over the heads. To give it a gradient, it is computed as attention
    /// whose values are the marks, 1 or 0.
    pub fn attention_share(
        &self,
        memory: &Memory,
        marked: &[(usize, Vec<bool>)],
    ) -> Result<Tensor> {
        let saved = self.saved()?;
        let (mut queries, mut keys, mut marks, mut spans) = (vec![], vec![], vec![], vec![]);
        for (index, (target, regions)) in marked.iter().enumerate() {
            queries.push(saved.target_rows[*target].0);
            spans.push(Span::full(index..index + 1, keys.len()..keys.len() + regions.len()));
            keys.extend(memory.rows[self.images[*target]].clone().map(|row| row as u32));
            marks.extend(regions.iter().map(|&is_marked| u32::from(is_marked)));
        }
        let last = saved.layers.len() - 1;
        let layer = &saved.layers[last];
        let queries = layer.cross_queries.select_rows(queries)?;
        let width = queries.columns();
        let keys = memory.keys_values[last].narrow(Axis::Columns, 0..width)?.select_rows(keys)?;
        let levels = [vec![0.0; width], vec![1.0; width]].concat();
        let values = Tensor::new(levels, width, &keys.device())?.select_rows(marks)?;
        let keys_values = concatenate(Axis::Columns, &[&keys, &values])?;
        layer.heads.attend(&queries, &keys_values, &Spans::new(spans), Mask::KEEP_ALL)?.row_means()
    }
}
