//! CBLSTM's teacher-forced forward pass, with scheduled sampling.

use std::cmp::Reverse;

use boustro_ops::{Axis, choices, concatenate, dropout, log_softmax, sample};

use super::network::{Cblstm, OutputRow, interact};
use crate::{
    Result,
    model::{DecoderInput, DecoderOutput, Memory, Pass, teacher_forcing::targets_of},
};

/// Runs the LSTMs over every flow of every input, one position at a time, and then computes all
/// the logits at once.
pub(super) fn forward(
    network: &Cblstm,
    memory: &Memory,
    inputs: &[DecoderInput],
    pass: &mut Pass,
) -> Result<DecoderOutput> {
    // A sequence is an (input, flow). Sorted longest first, as in PyTorch's packed sequences,
    // those that are still running are always the first rows of the state.
    let mut sequences: Vec<(usize, usize)> = inputs
        .iter()
        .enumerate()
        .flat_map(|(index, input)| (0..input.flows.len()).map(move |flow| (index, flow)))
        .collect();
    let tokens_of = |&(input, flow): &(usize, usize)| &inputs[input].flows[flow].tokens;
    sequences.sort_by_key(|sequence| Reverse(tokens_of(sequence).len()));
    let mut ranks = vec![[0; 2]; inputs.len()];
    for (rank, &(input, flow)) in (0..).zip(&sequences) {
        ranks[input][flow] = rank;
    }
    let output_row = |(input, flow): (usize, usize), first_row: u32| OutputRow {
        own: first_row + ranks[input][flow],
        partner: inputs[input].is_coupled().then(|| first_row + ranks[input][1 - flow]),
        coupling: inputs[input].coupling,
    };

    let mut state = network.zero_state(sequences.len())?;
    // Each position's hidden states, and the row at which they start once they are concatenated.
    let (mut hidden, mut first_rows) = (Vec::new(), vec![0]);
    for position in 0..tokens_of(&sequences[0]).len() {
        let count = sequences.partition_point(|sequence| tokens_of(sequence).len() > position);
        let running = &sequences[..count];
        let mut tokens: Vec<u32> =
            running.iter().map(|sequence| tokens_of(sequence)[position]).collect();

        // Scheduled sampling: some rows read a sample of their last prediction, not the given word.
        let rate = if position == 0 { 0.0 } else { pass.scheduled_sampling };
        let replaced: Vec<_> =
            (0..count).filter(|_| rate > 0.0 && pass.rng.uniform() < rate).collect();
        if !replaced.is_empty() {
            let rows: Vec<_> = replaced.iter().map(|&row| output_row(running[row], 0)).collect();
            let states = interact(&state.hidden().detach(), &rows)?;
            let states = dropout(&states, pass.rng.mask(pass.rates.output))?;
            let logps = log_softmax(&network.logits(&states)?)?;
            let uniforms = Vec::from_iter(replaced.iter().map(|_| pass.rng.uniform()));
            let sampled = choices(&sample(&logps, 1.0, &uniforms)?.download()?);
            for (&row, (token, _)) in replaced.iter().zip(sampled) {
                tokens[row] = token;
            }
        }

        let images: Vec<_> = running.iter().map(|&(input, _)| inputs[input].image).collect();
        let before = state.map(|part| part.narrow(Axis::Rows, 0..count))?;
        (state, _) = network.step(memory, &images, tokens, &before, pass)?;
        hidden.push(state.hidden().clone());
        first_rows.push(first_rows[position] + count as u32);
    }

    let mut rows = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        for (flow, flow_input) in input.flows.iter().enumerate() {
            for &(position, _) in &flow_input.targets {
                rows.push(output_row((index, flow), first_rows[position]));
            }
        }
    }
    let states = interact(&concatenate(Axis::Rows, &Vec::from_iter(&hidden))?, &rows)?;
    let states = dropout(&states, pass.rng.mask(pass.rates.output))?;
    let (targets, images) = targets_of(inputs);
    let logits = network.logits(&states)?;
    Ok(DecoderOutput { logits, states, targets, images, saved_attention: None })
}
