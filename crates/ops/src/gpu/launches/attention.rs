//! Attention on a GPU. The forward pass keeps its softmax weights for the backward pass.

use std::sync::{Arc, OnceLock};

use super::packed_lists;
use crate::{
    Activation, Heads, Mask, Result, Span, Spans,
    attention::AttentionOp,
    gpu::{
        Gpu, Slice,
        kernel_table::{Attention, AttentionBackwardKeys, AttentionBackwardQueries, Launch},
    },
    op::{GpuBackward, GpuOp, fixed},
};

/// The index arrays of some [`Spans`], uploaded when the first layer needs them.
#[derive(Default)]
pub struct SpanTables {
    queries: OnceLock<Slice>,
    /// With the number of key rows that it was made for.
    readers: OnceLock<(usize, Slice)>,
}

/// A span's lists of keys: its own, and its partner's if it has one.
fn key_lists(span: &Span) -> impl Iterator<Item = &[u32]> {
    std::iter::once(&span.keys[..]).chain(span.partner.iter().map(|partner| &partner.keys[..]))
}

impl Spans {
    /// Each query reads up to `max_keys` keys and values.
    fn reads_per_term(&self, heads: Heads) -> u64 {
        self.query_count as u64 * (2 * self.max_keys * heads.width()) as u64
    }

    /// Six words for each query, as `Query` in `attention.slang` reads them, and then the key lists.
    fn query_table(&self, gpu: &Arc<Gpu>) -> Result<&Slice> {
        if let Some(table) = self.tables.queries.get() {
            return Ok(table);
        }
        let (mut entries, mut keys) = (Vec::new(), Vec::new());
        for span in &self.list {
            let keys_at = 6 * self.query_count + keys.len();
            key_lists(span).for_each(|list| keys.extend_from_slice(list));
            let (lambda, activation) = match &span.partner {
                None => (0.0, 0),
                Some(partner) if partner.activation == Activation::Relu => (partner.lambda, 1),
                Some(partner) => (partner.lambda, 2),
            };
            for (row, visible) in span.visible() {
                entries
                    .extend([row, visible, keys_at, keys_at + span.keys.len()].map(|it| it as u32));
                entries.extend([lambda.to_bits(), activation]);
            }
        }
        entries.extend(keys);
        let table = gpu.upload(&entries)?;
        Ok(self.tables.queries.get_or_init(|| table))
    }

    /// For each of `key_rows`, the queries that attend to it.
    fn readers(&self, gpu: &Arc<Gpu>, key_rows: usize) -> Result<Slice> {
        if let Some((_, table)) = self.tables.readers.get().filter(|(rows, _)| *rows == key_rows) {
            return Ok(table.clone());
        }
        let mut items = Vec::new();
        for span in &self.list {
            for (term, keys) in key_lists(span).enumerate() {
                for (place, &key) in keys.iter().enumerate() {
                    let first = span.queries.start + (place + 1).saturating_sub(span.first_visible);
                    let words = [first, span.queries.end, term * self.max_keys + place];
                    items.push((key as usize, words.map(|it| it as u32)));
                }
            }
        }
        let table = gpu.upload(&packed_lists(key_rows, &items))?;
        self.tables.readers.get_or_init(|| (key_rows, table.clone()));
        Ok(table)
    }
}

fn attend(
    layout: Heads,
    spans: &Spans,
    mask: Mask,
    inputs: &[&Slice],
    outputs: [&Slice; 2],
) -> Result<()> {
    let ([queries, keys_values], [y, weights]) = (fixed(inputs), outputs);
    let (Heads { count: heads, size }, Mask { key, threshold, scale }) = (layout, mask);
    let Spans { query_count: count, terms, max_keys, .. } = *spans;
    let table = spans.query_table(y.gpu())?;
    (0..terms).try_for_each(|term| {
        Attention {
            count,
            heads,
            size,
            terms,
            term,
            max_keys,
            key,
            threshold,
            scale,
            queries,
            keys_values,
            table,
            y,
            weights,
        }
        .launch_rereading(count * heads, spans.reads_per_term(layout))
    })
}

/// The forward kernel, of which only the weights are kept.
pub fn attention_weights(
    heads: Heads,
    spans: &Spans,
    inputs: &[&Slice],
    weights: &Slice,
) -> Result<()> {
    let unused = weights.gpu().allocate(spans.query_count * heads.width())?;
    attend(heads, spans, Mask::KEEP_ALL, inputs, [&unused, weights])
}

impl GpuOp for AttentionOp {
    /// The softmax weights.
    type Saved = Slice;

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<Slice> {
        let Spans { query_count, terms, max_keys, .. } = *self.spans;
        let weights = y.gpu().allocate(query_count * self.heads.count * terms * max_keys)?;
        attend(self.heads, &self.spans, self.mask, inputs, [y, &weights])?;
        Ok(weights)
    }

    fn launch_backward(&self, weights: &Slice, pass: GpuBackward<'_>) -> Result<()> {
        let ([queries, keys_values], [d_queries, d_keys_values]) =
            (fixed(pass.inputs), fixed(pass.d_inputs));
        let (Heads { count: heads, size }, Mask { key, threshold, scale }) =
            (self.heads, self.mask);
        let Spans { query_count: count, terms, max_keys, .. } = *self.spans;
        let (gpu, dy) = (weights.gpu(), pass.dy);
        let table = self.spans.query_table(gpu)?;
        let readers = &self.spans.readers(gpu, keys_values.len() / (2 * heads * size))?;
        let (d_scores, d_partner) = (&gpu.allocate(weights.len())?, &gpu.allocate(dy.len())?);
        let reads = self.spans.reads_per_term(self.heads);
        for term in 0..terms {
            AttentionBackwardQueries {
                count,
                heads,
                size,
                terms,
                term,
                max_keys,
                key,
                threshold,
                scale,
                keys_values,
                table,
                weights,
                dy,
                d_queries,
                d_scores,
                d_partner,
            }
            .launch_rereading(count * heads, reads)?;
        }
        let count = keys_values.len();
        AttentionBackwardKeys {
            count,
            heads,
            size,
            terms,
            max_keys,
            key,
            threshold,
            scale,
            queries,
            readers,
            weights,
            d_scores,
            dy,
            d_partner,
            d_keys_values,
        }
        .launch_rereading(
            count.div_ceil(AttentionBackwardKeys::KERNEL.threads as usize),
            terms as u64 * reads,
        )
    }
}
