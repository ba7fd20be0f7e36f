//! The multi-head attention and the MLP that DETR's and SigLIP's transformer layers share. Each
//! adds its output to a residual.

use std::sync::Arc;

use boustro_ops::{Axis, Epilogue, Heads, Linear, Span, Spans, Tensor, concatenate};

use super::weights::Weights;
use crate::Result;

/// The spans with which each of `queries` attends to all of `keys`.
pub fn all_to_all(queries: usize, keys: usize) -> Arc<Spans> {
    Spans::new(vec![Span::full(0..queries, 0..keys)])
}

pub struct MultiHeadAttention {
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    heads: Heads,
}

impl MultiHeadAttention {
    pub fn new(weights: &Weights<'_>, width: usize, count: usize) -> Result<Self> {
        let [query, key, value, output] = ["q_proj", "k_proj", "v_proj", "out_proj"]
            .map(|name| weights.linear(name, width, width));
        let heads = Heads { count, size: width / count };
        Ok(Self { query: query?, key: key?, value: value?, output: output?, heads })
    }

    pub fn forward(
        &self,
        [queries, keys, values]: [&Tensor; 3],
        spans: &Arc<Spans>,
        residual: &Tensor,
    ) -> Result<Tensor> {
        let queries = self.query.forward(queries)?;
        let (keys, values) = (self.key.forward(keys)?, self.value.forward(values)?);
        let keys_values = concatenate(Axis::Columns, &[&keys, &values])?;
        let attended = self.heads.attend_to_all(&queries, &keys_values, spans)?;
        self.output.forward_with(&attended, Epilogue::NONE.with_residual(residual))
    }
}

pub struct Mlp {
    fc1: Linear,
    fc2: Linear,
}

impl Mlp {
    pub fn new(weights: &Weights<'_>, width: usize, hidden: usize) -> Result<Self> {
        let fc1 = weights.linear("fc1", width, hidden)?;
        Ok(Self { fc1, fc2: weights.linear("fc2", hidden, width)? })
    }

    pub fn forward(
        &self,
        x: &Tensor,
        activation: Epilogue<'_>,
        residual: &Tensor,
    ) -> Result<Tensor> {
        let hidden = self.fc1.forward_with(x, activation)?;
        self.fc2.forward_with(&hidden, Epilogue::NONE.with_residual(residual))
    }
}
