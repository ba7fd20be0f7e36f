//! Attention as batched products: the spans are gathered and padded to `[span, head, query, key]`.

use candle_core::{Result, Tensor};

use super::{Activation, Attention, Heads, Span};
use crate::ops::softmax::{HIDDEN, composed_log_softmax};

pub(super) fn attend(
    attention: &Attention,
    queries: &Tensor,
    keys_values: &Tensor,
) -> Result<Tensor> {
    let Attention { heads: Heads { count: heads, size }, ref spans, most_keys, mask, .. } =
        *attention;
    let (rows, device) = (queries.dim(0)?, queries.device());
    let most_queries = spans.iter().map(|span| span.queries.len()).max().unwrap_or(0);
    let padded_rows = spans.len() * most_queries;

    // A row outside every span reads a row of zeros at the end.
    let (mut gathered, mut scattered) = (vec![0; padded_rows], vec![padded_rows as u32; rows]);
    let mut padding = vec![0.0; padded_rows * most_keys];
    for (index, span) in spans.iter().enumerate() {
        for (slot, (query, visible)) in (index * most_queries..).zip(span.visible()) {
            (gathered[slot], scattered[query]) = (query as u32, slot as u32);
            padding[slot * most_keys..][visible..most_keys].fill(HIDDEN);
        }
    }
    let gathered = Tensor::new(gathered, device)?;
    let padding = Tensor::from_vec(padding, (spans.len(), 1, most_queries, most_keys), device)?;
    let by_head = |table: &Tensor, rows: &Tensor, last: usize| {
        table
            .index_select(rows, 0)?
            .reshape((spans.len(), (), heads, last))?
            .transpose(1, 2)?
            .contiguous()
    };
    let asked = (by_head(queries, &gathered, size)? / (size as f64).sqrt())?;
    let factors = (!mask.keeps_all())
        .then(|| mask.factors(&(rows, heads, 2, most_keys).into(), device))
        .transpose()?;

    let read = |term: usize, keys_of: fn(&Span) -> &[u32]| {
        let keys = spans.iter().flat_map(|span| {
            keys_of(span).iter().copied().chain(std::iter::repeat(0)).take(most_keys)
        });
        let table = keys_values.index_select(&Tensor::from_iter(keys, device)?, 0)?;
        let table = table
            .reshape((spans.len(), most_keys, 2, heads, size))?
            .permute((2, 0, 3, 1, 4))?
            .contiguous()?;
        let scores = asked.matmul(&table.get(0)?.t()?)?.broadcast_add(&padding)?;
        let mut weights = composed_log_softmax(&scores)?.exp()?;
        if let Some(factors) = &factors {
            weights = (weights
                * by_head(&factors.narrow(2, term, 1)?.contiguous()?, &gathered, most_keys)?)?;
        }
        weights.matmul(&table.get(1)?)
    };
    let mut mixed = read(0, |span| &span.keys)?;
    for activation in [Activation::Relu, Activation::Tanh] {
        let partners = spans
            .iter()
            .map(|span| span.partner.as_ref().filter(|partner| partner.activation == activation));
        let lambdas: Vec<_> =
            partners.map(|partner| partner.map_or(0.0, |partner| partner.lambda)).collect();
        if lambdas.iter().any(|&lambda| lambda != 0.0) {
            let reading =
                read(1, |span| span.partner.as_ref().map_or(&span.keys, |partner| &partner.keys))?;
            let activated =
                if activation == Activation::Relu { reading.relu()? } else { reading.tanh()? };
            mixed = (mixed
                + activated.broadcast_mul(&Tensor::from_vec(
                    lambdas,
                    (spans.len(), 1, 1, 1),
                    device,
                )?)?)?;
        }
    }
    let mixed = mixed.transpose(1, 2)?.reshape((padded_rows, heads * size))?;
    mixed.pad_with_zeros(0, 0, 1)?.index_select(&Tensor::new(scattered, device)?, 0)
}
