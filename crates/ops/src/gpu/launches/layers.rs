//! Layer norm, LSTM gates and sliding windows on a GPU.

use super::elementwise::column_sums;
use crate::{
    NormKind, Result, SlidingWindow,
    convolution::Sliding,
    gpu::{
        Slice,
        kernel_table::{
            Launch, LayerNorm, LayerNormBackward, LstmCell, LstmCellBackward, LstmHidden,
            LstmHiddenBackward, MaxPool, Unfold,
        },
    },
    lstm::{NextCell, NextHidden},
    op::{GpuBackward, GpuOp, fixed},
};

impl NormKind {
    /// The `divisor`, `inner` and `outer` of `s = √(Σ(x − μ)² / divisor + inner) + outer`.
    fn terms(self, width: usize) -> [f32; 3] {
        match self {
            Self::SampleDeviation => [width as f32 - 1.0, 0.0, 1e-6],
            Self::Standard { epsilon } | Self::RootMeanSquare { epsilon } => {
                [width as f32, epsilon, 0.0]
            }
        }
    }
}

impl GpuOp for NormKind {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        let [x, gain, shift] = fixed(inputs);
        let (rows, width) = (x.len() / gain.len(), gain.len());
        let [divisor, inner, outer] = self.terms(width);
        let centring = f32::from(self.is_centred());
        LayerNorm { rows, width, divisor, inner, outer, centring, x, gain, shift, y }
            .launch_groups(rows)
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        let ([x, gain], [dx, d_gain, d_shift]) = (fixed(pass.inputs), fixed(pass.d_inputs));
        let (rows, width, dy) = (x.len() / gain.len(), gain.len(), pass.dy);
        let [divisor, inner, outer] = self.terms(width);
        let d_gain_terms = &x.gpu().allocate(x.len())?;
        let centring = f32::from(self.is_centred());
        LayerNormBackward {
            rows,
            width,
            divisor,
            inner,
            outer,
            centring,
            x,
            gain,
            dy,
            dx,
            d_gain_terms,
        }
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
