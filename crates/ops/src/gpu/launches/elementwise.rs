//! Element-wise arithmetic, dropout and sums on a GPU.

use crate::{
    Axis, Function, Mask, Result,
    elementwise::{AddScaled, Rescale, RowSums, Swiglu},
    gpu::{Slice, kernel_table as kernels, kernel_table::Launch},
    op::{GpuBackward, GpuOp, fixed},
    rotary::Rotate,
};

pub fn fill(value: f32, y: &Slice) -> Result<()> {
    kernels::Fill { count: y.len(), value, y }.launch_threads(y.len())
}

/// `y += x`
pub fn accumulate(x: &Slice, y: &Slice) -> Result<()> {
    kernels::Accumulate { count: y.len(), x, y }.launch_threads(y.len())
}

/// `y = Drop(x)`, and 0 where a `gate` is not positive.
pub(super) fn dropout(mask: Mask, x: &Slice, gate: Option<&Slice>, y: &Slice) -> Result<()> {
    let (Mask { key, threshold, scale }, count) = (mask, y.len());
    let (is_gated, gate) = (gate.is_some(), gate.unwrap_or(x));
    kernels::Dropout { count, key, threshold, scale, is_gated, x, gate, y }.launch_threads(count)
}

/// The sum of each column of `x`, which has as many as `y` has elements.
pub(super) fn column_sums(x: &Slice, y: &Slice) -> Result<()> {
    let columns = y.len();
    kernels::ColumnSums { rows: x.len() / columns, columns, x, y }
        .launch_groups(columns.div_ceil(16))
}

impl GpuOp for Mask {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        dropout(*self, inputs[0], None, y)
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        dropout(*self, pass.dy, None, pass.d_inputs[0])
    }
}

impl Function {
    /// The `kind` and `operand` arguments of the `map` kernels.
    fn code(self) -> (u32, f32) {
        match self {
            Self::Scale(factor) => (0, factor),
            Self::Relu => (1, 0.0),
            Self::Tanh => (2, 0.0),
            Self::Square => (3, 0.0),
            Self::Log { offset } => (4, offset),
        }
    }
}

impl GpuOp for Function {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        let ((kind, operand), count) = (self.code(), y.len());
        kernels::Map { count, kind, operand, x: inputs[0], y }.launch_threads(count)
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        let ((kind, operand), count) = (self.code(), pass.dy.len());
        let (x, dx) = (pass.inputs[0], pass.d_inputs[0]);
        kernels::MapBackward { count, kind, operand, x, dy: pass.dy, dx }.launch_threads(count)
    }
}

impl GpuOp for AddScaled {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        let ([a, b], count) = (fixed(inputs), y.len());
        kernels::AddScaled { count, factor: self.factor, a, b, y }.launch_threads(count)
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        Function::Scale(self.factor).launch(&[pass.dy], pass.d_inputs[1])
    }
}

impl GpuOp for Swiglu {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        let ([gate, up], count) = (fixed(inputs), y.len());
        kernels::Swiglu { count, gate, up, y }.launch_threads(count)
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        let ([gate, up], [d_gate, d_up]) = (fixed(pass.inputs), fixed(pass.d_inputs));
        let count = gate.len();
        kernels::SwigluBackward { count, gate, up, dy: pass.dy, d_gate, d_up }.launch_threads(count)
    }
}

impl GpuOp for Rotate {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        let (Self { head_size, direction }, [x, table], count) = (*self, fixed(inputs), y.len());
        let columns = count / (table.len() / head_size);
        kernels::Rotary { count, columns, head_size, direction, x, table, y }.launch_threads(count)
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        self.inverse().launch(&[pass.dy, pass.inputs[1]], pass.d_inputs[0])
    }
}

impl GpuOp for Rescale {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        let ([x, factors], count, by_rows) = (fixed(inputs), y.len(), self.axis == Axis::Rows);
        kernels::Rescale { count, columns: self.columns, by_rows, x, factors, y }
            .launch_threads(count)
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        self.launch(&[pass.dy, pass.inputs[1]], pass.d_inputs[0])
    }
}

impl GpuOp for RowSums {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        let (Self { columns, scale }, rows) = (*self, y.len());
        kernels::RowSums { rows, columns, scale, x: inputs[0], y }.launch_groups(rows)
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        let (Self { columns, scale }, dx) = (*self, pass.d_inputs[0]);
        kernels::RowSumsBackward { count: dx.len(), columns, scale, dy: pass.dy, dx }
            .launch_threads(dx.len())
    }
}
