//! Choosing tokens on a GPU.

use super::packed_lists;
use crate::{
    Result,
    gpu::{
        Slice,
        kernel_table::{
            Launch, LogSoftmax, MixLogProbabilities, Penalise, Pick, SampleTokens, TopK,
        },
    },
};

pub fn log_softmax(classes: usize, logits: &Slice, y: &Slice) -> Result<()> {
    let rows = logits.len() / classes;
    LogSoftmax { rows, classes, logits, y }.launch_groups(rows)
}

pub fn mix_log_probabilities(share: f32, a: &Slice, b: &Slice, y: &Slice) -> Result<()> {
    MixLogProbabilities { count: y.len(), share, a, b, y }.launch_threads(y.len())
}

pub fn penalise(tokens: &[Vec<u32>], penalty: f32, logps: &Slice) -> Result<()> {
    let rows = tokens.len();
    let items =
        tokens.iter().enumerate().flat_map(|(row, list)| list.iter().map(move |&it| (row, [it])));
    let lists = &logps.gpu().upload(&packed_lists(rows, &Vec::from_iter(items)))?;
    Penalise { rows, classes: logps.len() / rows, penalty, lists, logps }.launch_threads(rows)
}

pub fn top_k(classes: usize, k: usize, logps: &Slice, y: &Slice) -> Result<()> {
    let rows = logps.len() / classes;
    TopK { rows, classes, k, logps, y }.launch_groups(rows)
}

pub fn sample(temperature: f32, uniforms: &[f32], logps: &Slice, y: &Slice) -> Result<()> {
    let (rows, uniforms) = (uniforms.len(), &y.gpu().upload(uniforms)?);
    SampleTokens { rows, classes: logps.len() / rows, temperature, logps, uniforms, y }
        .launch_groups(rows)
}

pub fn pick(tokens: &[u32], logps: &Slice, y: &Slice) -> Result<()> {
    let (rows, tokens) = (tokens.len(), &y.gpu().upload(tokens)?);
    Pick { rows, classes: logps.len() / rows, logps, tokens, y }.launch_threads(rows)
}
