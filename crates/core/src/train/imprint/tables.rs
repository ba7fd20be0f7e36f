//! A model's embeddings and output layer in main memory, where single tokens' rows can be changed.

use boustro_ops::{HostTensor, with_values};

use super::{add_scaled, dot};
use crate::{
    Error, Result,
    model::{OUTPUT_BIAS, OUTPUT_WEIGHT, Tensors, is_per_token},
};

/// A tensor with a row for each token.
struct Table {
    name: String,
    values: Vec<f32>,
    width: usize,
}

impl Table {
    fn row(&self, token: u32) -> &[f32] {
        &self.values[token as usize * self.width..][..self.width]
    }

    fn row_mut(&mut self, token: u32) -> &mut [f32] {
        &mut self.values[token as usize * self.width..][..self.width]
    }
}

/// All of a model's [`Table`]s, FutureCap's teacher's among them.
pub struct TokenTables {
    all: Vec<Table>,
    /// Which of them are the decoder's output layer.
    weight: usize,
    bias: Option<usize>,
}

impl TokenTables {
    pub fn of(tensors: &Tensors) -> Result<Self> {
        let mut all = Vec::new();
        for (name, tensor) in tensors.iter().filter(|(name, _)| is_per_token(name)) {
            let values = with_values(tensor, <[f32]>::to_vec)?;
            all.push(Table { name: name.clone(), width: values.len() / tensor.dim(0)?, values });
        }
        let [weight, bias] =
            [OUTPUT_WEIGHT, OUTPUT_BIAS].map(|name| all.iter().position(|it| it.name == name));
        let weight = weight.ok_or_else(|| Error::damaged(format!("it lacks {OUTPUT_WEIGHT}")))?;
        Ok(Self { all, weight, bias })
    }

    pub fn write_to(&self, tensors: &mut Tensors) -> Result<()> {
        for Table { name, values, .. } in &self.all {
            let (shape, cpu) = (tensors[name].dims(), &candle_core::Device::Cpu);
            tensors.insert(name.clone(), HostTensor::from_slice(values, shape, cpu)?);
        }
        Ok(())
    }

    pub fn logit(&self, token: u32, state: &[f32]) -> f32 {
        let bias = self.bias.map_or(0.0, |bias| self.all[bias].row(token)[0]);
        dot(self.all[self.weight].row(token), state) + bias
    }

    pub fn output_row(&mut self, token: u32) -> &mut [f32] {
        self.all[self.weight].row_mut(token)
    }

    /// Adds to the bias. Without one it adds `amount · one` to the weights, where `one·state ≈ 1`.
    pub fn add_to_logit(&mut self, token: u32, amount: f32, one: &[f32]) {
        match self.bias {
            Some(bias) => self.all[bias].row_mut(token)[0] += amount,
            None => add_scaled(self.output_row(token), amount, one),
        }
    }

    /// In each table, sets a token's row to the mean of the first rows, weighted by `shares`.
    pub fn set_to_mean(&mut self, token: u32, shares: &[f32]) {
        for table in &mut self.all {
            let mut mean = vec![0.0; table.width];
            for (row, &share) in table.values.chunks(table.width).zip(shares) {
                add_scaled(&mut mean, share, row);
            }
            table.row_mut(token).copy_from_slice(&mean);
        }
    }
}
