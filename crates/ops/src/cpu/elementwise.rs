//! Element-wise arithmetic and sums on the CPU, and their gradients.

use super::{
    blocks::by_blocks,
    linear::{one_plus_exp, relu},
    simd::{tanh, vectorized},
};
use crate::{
    Axis, Function,
    elementwise::{AddScaled, Rescale, RowSums, Swiglu},
    op::{CpuOp, fixed},
};

/// Elements that one parallel task takes.
const BLOCK: usize = 16 * 1024;

/// `combine(a, b)` for each pair of elements.
fn zip_with(a: &[f32], b: &[f32], combine: impl Fn(f32, f32) -> f32 + Sync) -> Vec<f32> {
    by_blocks(a.len(), BLOCK, |index, block| {
        let pairs = a[index * BLOCK..].iter().zip(&b[index * BLOCK..]);
        vectorized!(for (y, (&a, &b)) in block.iter_mut().zip(pairs) {
            *y = combine(a, b);
        });
    })
}

impl Function {
    /// The value and the derivative at `x`.
    #[inline(always)]
    fn at(self, x: f32) -> (f32, f32) {
        match self {
            Self::Scale(factor) => (factor * x, factor),
            Self::Relu => (relu(x), f32::from(x > 0.0)),
            Self::Tanh => {
                let value = tanh(x);
                (value, 1.0 - value * value)
            }
            Self::Square => (x * x, 2.0 * x),
            Self::Log { offset } => ((x + offset).ln(), 1.0 / (x + offset)),
        }
    }
}

impl CpuOp for Function {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        zip_with(inputs[0], inputs[0], |x, _| self.at(x).0)
    }

    fn backward(&self, inputs: &[&[f32]], _: &[f32], dy: &[f32]) -> Vec<Vec<f32>> {
        vec![zip_with(inputs[0], dy, |x, dy| dy * self.at(x).1)]
    }
}

impl CpuOp for AddScaled {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let factor = self.factor;
        zip_with(inputs[0], inputs[1], move |a, b| a + factor * b)
    }

    fn backward(&self, _: &[&[f32]], _: &[f32], dy: &[f32]) -> Vec<Vec<f32>> {
        vec![Vec::new(), Function::Scale(self.factor).forward(&[dy])]
    }
}

impl CpuOp for Swiglu {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        zip_with(
            inputs[0],
            inputs[1],
            #[inline(always)]
            |gate, up| gate / one_plus_exp(-gate) * up,
        )
    }

    fn backward(&self, inputs: &[&[f32]], _: &[f32], dy: &[f32]) -> Vec<Vec<f32>> {
        let [gate, up] = fixed(inputs);
        let slopes = zip_with(
            gate,
            up,
            #[inline(always)]
            |gate, up| {
                let sigmoid = 1.0 / one_plus_exp(-gate);
                up * sigmoid * (1.0 + gate * (1.0 - sigmoid))
            },
        );
        vec![zip_with(&slopes, dy, |slope, dy| slope * dy), self.forward(&[gate, dy])]
    }
}

impl CpuOp for Rescale {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let (mut y, factors) = (inputs[0].to_vec(), inputs[1]);
        for (row, values) in y.chunks_exact_mut(self.columns).enumerate() {
            match self.axis {
                Axis::Rows => values.iter_mut().for_each(|y| *y *= factors[row]),
                Axis::Columns => values.iter_mut().zip(factors).for_each(|(y, by)| *y *= by),
            }
        }
        y
    }

    fn backward(&self, inputs: &[&[f32]], _: &[f32], dy: &[f32]) -> Vec<Vec<f32>> {
        vec![self.forward(&[dy, inputs[1]])]
    }
}

impl CpuOp for RowSums {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let sum = |row: &[f32]| row.iter().copied().map(f64::from).sum::<f64>() as f32;
        inputs[0].chunks_exact(self.columns).map(|row| self.scale * sum(row)).collect()
    }

    fn backward(&self, _: &[&[f32]], _: &[f32], dy: &[f32]) -> Vec<Vec<f32>> {
        vec![dy.iter().flat_map(|dy| std::iter::repeat_n(self.scale * dy, self.columns)).collect()]
    }
}
