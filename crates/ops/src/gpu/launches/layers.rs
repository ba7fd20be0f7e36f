//! Linear layers, layer norm, LSTM gates and sliding windows on a GPU.

use super::elementwise::{column_sums, dropout};
use crate::{
    Mask, Nonlinearity, NormKind, Result, SlidingWindow,
    convolution::Sliding,
    gpu::{
        Slice,
        kernel_table::{
            Launch, LayerNorm, LayerNormBackward, LstmCell, LstmCellBackward, LstmHidden,
            LstmHiddenBackward, Matmul, MatmulFewRows, MaxPool, Unfold,
        },
    },
    linear::LinearOp,
    lstm::{NextCell, NextHidden},
    op::{GpuBackward, GpuOp, fixed},
};

/// The side of the tile that a workgroup of the tiled matmul computes.
const TILE: usize = 64;
/// Up to this many rows, the matmul that is split along the depth is used.
const FEW_ROWS: usize = 32;

impl<'a> Matmul<'a> {
    /// `y = A·Bᵀ`, as `[rows, columns]`, with no epilogue.
    fn plain([rows, columns, depth]: [usize; 3], [a, b, y]: [&'a Slice; 3]) -> Self {
        let Mask { key, threshold, scale } = Mask::KEEP_ALL;
        Self {
            rows,
            columns,
            depth,
            a_is_transposed: false,
            b_is_transposed: false,
            has_bias: false,
            has_residual: false,
            activation: Nonlinearity::None as u32,
            key,
            threshold,
            scale,
            a,
            b,
            // An argument that is not read still needs a buffer.
            bias: a,
            residual: a,
            y,
        }
    }

    fn launch_tiles(self) -> Result<()> {
        let tiles = self.rows.div_ceil(TILE) * self.columns.div_ceil(TILE);
        self.launch_groups(tiles)
    }
}

impl GpuOp for LinearOp {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        let [a, b, bias] = fixed(inputs);
        let [rows, columns, depth] = [a.len() / self.inputs, self.outputs, self.inputs];
        let (has_residual, residual) = (self.has_residual, *inputs.get(3).unwrap_or(&a));
        let (Mask { key, threshold, scale }, activation) = (self.mask, self.nonlinearity as u32);
        let has_bias = true;
        if rows <= FEW_ROWS {
            return MatmulFewRows {
                rows,
                columns,
                depth,
                has_bias,
                has_residual,
                activation,
                key,
                threshold,
                scale,
                a,
                b,
                bias,
                residual,
                y,
            }
            .launch_groups(rows.div_ceil(4) * columns.div_ceil(8));
        }
        let plain = Matmul::plain([rows, columns, depth], [a, b, y]);
        Matmul {
            has_bias,
            has_residual,
            activation,
            key,
            threshold,
            scale,
            bias,
            residual,
            ..plain
        }
        .launch_tiles()
    }

    /// With `dz` the gradient of `x·Wᵀ + b`: `dx = dz·W`, `dW = dzᵀ·x`, and `db` sums its columns.
    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        let ([x, weight], [dx, d_weight, d_bias]) = (fixed(pass.inputs), fixed(pass.d_inputs));
        let gate = (self.nonlinearity == Nonlinearity::Relu).then_some(pass.y);
        let mut dz = pass.dy.clone();
        if gate.is_some() || !self.mask.keeps_all() {
            dz = x.gpu().allocate(dz.len())?;
            dropout(self.mask, pass.dy, gate, &dz)?;
        }
        let rows = x.len() / self.inputs;
        if self.x_requires_grad {
            let plain = Matmul::plain([rows, self.inputs, self.outputs], [&dz, weight, dx]);
            Matmul { b_is_transposed: true, ..plain }.launch_tiles()?;
        }
        let plain = Matmul::plain([self.outputs, self.inputs, rows], [&dz, x, d_weight]);
        Matmul { a_is_transposed: true, b_is_transposed: true, ..plain }.launch_tiles()?;
        column_sums(&dz, d_bias)
    }
}

impl NormKind {
    /// The `divisor`, `inner` and `outer` of `s = √(Σ(x − μ)² / divisor + inner) + outer`.
    fn terms(self, width: usize) -> [f32; 3] {
        match self {
            Self::SampleDeviation => [width as f32 - 1.0, 0.0, 1e-6],
            Self::Standard { epsilon } => [width as f32, epsilon, 0.0],
        }
    }
}

impl GpuOp for NormKind {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        let [x, gain, shift] = fixed(inputs);
        let (rows, width) = (x.len() / gain.len(), gain.len());
        let [divisor, inner, outer] = self.terms(width);
        LayerNorm { rows, width, divisor, inner, outer, x, gain, shift, y }.launch_groups(rows)
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        let ([x, gain], [dx, d_gain, d_shift]) = (fixed(pass.inputs), fixed(pass.d_inputs));
        let (rows, width, dy) = (x.len() / gain.len(), gain.len(), pass.dy);
        let [divisor, inner, outer] = self.terms(width);
        let d_gain_terms = &x.gpu().allocate(x.len())?;
        LayerNormBackward { rows, width, divisor, inner, outer, x, gain, dy, dx, d_gain_terms }
            .launch_groups(rows)?;
        column_sums(d_gain_terms, d_gain)?;
        column_sums(dy, d_shift)
    }
}

impl GpuOp for NextCell {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        let [z, c] = fixed(inputs);
        LstmCell { count: c.len(), width: self.width, z, c, y }.launch_threads(c.len())
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        let ([z, c], [dz, dc]) = (fixed(pass.inputs), fixed(pass.d_inputs));
        LstmCellBackward { count: c.len(), width: self.width, z, c, dy: pass.dy, dz, dc }
            .launch_threads(c.len())
    }
}

impl GpuOp for NextHidden {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        let [z, c] = fixed(inputs);
        LstmHidden { count: c.len(), width: self.width, z, c, y }.launch_threads(c.len())
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        let ([z, c], [dz, dc]) = (fixed(pass.inputs), fixed(pass.d_inputs));
        LstmHiddenBackward { count: c.len(), width: self.width, z, c, dy: pass.dy, dz, dc }
            .launch_threads(c.len())
    }
}

pub(crate) fn unfold(sliding: Sliding, x: &Slice, y: &Slice) -> Result<()> {
    let Sliding { window: SlidingWindow { size, stride, padding }, channels, side, output_side } =
        sliding;
    Unfold { count: y.len(), channels, side, output_side, size, stride, padding, x, y }
        .launch_threads(y.len())
}

pub(crate) fn max_pool(sliding: Sliding, x: &Slice, y: &Slice) -> Result<()> {
    let Sliding { window: SlidingWindow { size, stride, padding }, channels, side, output_side } =
        sliding;
    MaxPool { count: y.len(), channels, side, output_side, size, stride, padding, x, y }
        .launch_threads(y.len())
}
