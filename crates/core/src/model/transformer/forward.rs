//! The transformer's teacher-forced forward pass: all positions of given sentences at once.

use boustro_ops::Span;

use super::{Decoder, DecoderRows, SavedAttention};
use crate::{
    Result,
    model::{DecoderInput, DecoderOutput, Memory, Pass, teacher_forcing::targets_of},
};

/// A flow attends to its partner's tokens under its own causal and padding mask, as in the
/// authors' program.
pub(super) fn forward(
    decoder: &Decoder,
    memory: &Memory,
    inputs: &[DecoderInput],
    pass: &mut Pass,
) -> Result<DecoderOutput> {
    let (mut rows, mut target_rows) = (DecoderRows::default(), Vec::new());
    for input in inputs {
        let start = rows.tokens.len();
        for (index, flow) in input.flows.iter().enumerate() {
            let (first, length) = (rows.tokens.len(), flow.tokens.len());
            rows.tokens.extend(&flow.tokens);
            rows.positions.extend(0..length as u32);
            let visible = |first: usize| first as u32..(first + flow.visible) as u32;
            let partner = input.is_coupled().then(|| visible(start + (1 - index) * length));
            rows.word_spans.push(Span {
                queries: first..first + length,
                keys: visible(first).collect(),
                first_visible: 1,
                partner: partner.and_then(|keys| input.coupling.partner(keys)),
            });
            let outputs = flow.targets.iter().map(|(position, _)| (first + position) as u32);
            target_rows.extend(outputs.map(|row| (row, first as u32..row + 1)));
        }
        let regions = memory.rows[input.image].clone();
        rows.region_spans.push(Span::full(start..rows.tokens.len(), regions));
    }
    rows.outputs = target_rows.iter().map(|(row, _)| *row).collect();
    let output = decoder.forward(rows, memory, None, pass)?;
    let (targets, images) = targets_of(inputs);
    Ok(DecoderOutput {
        logits: output.logits,
        states: output.states,
        targets,
        images,
        saved_attention: Some(SavedAttention { layers: output.layers, target_rows }),
    })
}
