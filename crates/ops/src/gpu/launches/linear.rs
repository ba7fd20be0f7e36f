//! Linear layers on a GPU.

use std::sync::Arc;

use super::elementwise::{column_sums, dropout};
use crate::{
    Mask, Nonlinearity, Result,
    frozen::StoredWeight,
    gpu::{
        Gpu, Slice,
        kernel_table::{Launch, Matmul, MatmulFewRows},
    },
    linear::LinearOp,
    op::{GpuBackward, GpuOp, fixed},
};

/// The side of the tile that a workgroup of the tiled matmul computes.
const TILE: usize = 64;
/// Up to this many rows, the matmul that is split along the depth is used.
const FEW_ROWS: usize = 32;

/// A weight's element type. The discriminants are the values of the kernels' `b_format`.
#[derive(Clone, Copy)]
enum Format {
    F32 = 0,
    Bf16 = 1,
    F16 = 2,
    Int8 = 3,
}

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
            b_format: Format::F32 as u32,
            has_bias: false,
            has_residual: false,
            activation: Nonlinearity::None as u32,
            key,
            threshold,
            scale,
            a,
            b,
            // An argument that is not read still needs a buffer.
            scales: a,
            bias: a,
            residual: a,
            y,
        }
    }

    fn launch_tiles(self) -> Result<()> {
        let tiles = self.rows.div_ceil(TILE) * self.columns.div_ceil(TILE);
        let reads = tiles as u64 * (2 * TILE * self.depth) as u64;
        self.launch_rereading(tiles, reads)
    }

    /// Neither operand may be transposed.
    fn launch_few_rows(self) -> Result<()> {
        let Self { rows, columns, depth, b_format, has_bias, has_residual, activation, .. } = self;
        let Self { key, threshold, scale, a, b, scales, bias, residual, y, .. } = self;
        // A workgroup computes 4 rows by 8 columns.
        let groups = rows.div_ceil(4) * columns.div_ceil(8);
        MatmulFewRows {
            rows,
            columns,
            depth,
            b_format,
            has_bias,
            has_residual,
            activation,
            key,
            threshold,
            scale,
            a,
            b,
            scales,
            bias,
            residual,
            y,
        }
        .launch_rereading(groups, groups as u64 * ((4 + 8) * depth) as u64)
    }
}

/// A linear layer's weight and bias on a GPU.
#[derive(Clone)]
pub(crate) struct GpuLinear {
    format: Format,
    weight: Slice,
    /// The multiplier of each row of an 8-bit weight.
    scales: Option<Slice>,
    bias: Slice,
}

impl GpuLinear {
    pub fn upload(gpu: &Arc<Gpu>, weight: &StoredWeight<'_>, bias: &[f32]) -> Result<Self> {
        use bytemuck::{cast_slice, pod_collect_to_vec};
        let (format, bytes, scales): (_, &[u8], _) = match weight {
            StoredWeight::F32(values) => (Format::F32, cast_slice(values), None),
            StoredWeight::Bf16(values) => (Format::Bf16, cast_slice(values), None),
            StoredWeight::F16(values) => (Format::F16, cast_slice(values), None),
            StoredWeight::Int8(values, scales) => (Format::Int8, cast_slice(values), Some(scales)),
        };
        let weight = gpu.upload(&pod_collect_to_vec::<u8, u32>(bytes))?;
        let scales = scales.map(|scales| gpu.upload(scales)).transpose()?;
        Ok(Self { format, weight, scales, bias: gpu.upload(bias)? })
    }

    /// From the inputs of a [`LinearOp`].
    fn trainable(inputs: &[&Slice]) -> Self {
        let [_, weight, bias] = fixed(inputs).map(Slice::clone);
        Self { format: Format::F32, weight, scales: None, bias }
    }

    pub fn shares_gpu_with(&self, other: &Slice) -> bool {
        self.weight.shares_gpu_with(other)
    }

    /// `y = a·Wᵀ`, with no epilogue.
    fn product<'a>(&'a self, sizes: [usize; 3], a: &'a Slice, y: &'a Slice) -> Matmul<'a> {
        let (b_format, scales) = (self.format as u32, self.scales.as_ref().unwrap_or(a));
        Matmul { b_format, scales, ..Matmul::plain(sizes, [a, &self.weight, y]) }
    }

    pub fn forward(
        &self,
        op: &LinearOp,
        x: &Slice,
        residual: Option<&Slice>,
        y: &Slice,
    ) -> Result<()> {
        let (Mask { key, threshold, scale }, rows) = (op.mask, x.len() / op.inputs);
        let matmul = Matmul {
            has_bias: true,
            has_residual: residual.is_some(),
            activation: op.nonlinearity as u32,
            key,
            threshold,
            scale,
            bias: &self.bias,
            residual: residual.unwrap_or(x),
            ..self.product([rows, op.outputs, op.inputs], x, y)
        };
        if rows <= FEW_ROWS { matmul.launch_few_rows() } else { matmul.launch_tiles() }
    }

    /// `dx = dz·W`, given the output `y` of `op` and its gradient `dy`.
    pub fn input_gradient(&self, op: &LinearOp, y: &Slice, dy: &Slice, dx: &Slice) -> Result<()> {
        self.multiply_gradient(op, &op.launch_epilogue_backward(y, dy)?, dx)
    }

    fn multiply_gradient(&self, op: &LinearOp, dz: &Slice, dx: &Slice) -> Result<()> {
        let sizes = [dz.len() / op.outputs, op.inputs, op.outputs];
        Matmul { b_is_transposed: true, ..self.product(sizes, dz, dx) }.launch_tiles()
    }
}

impl LinearOp {
    /// `dz`, the gradient of `x·Wᵀ + b`.
    fn launch_epilogue_backward(&self, y: &Slice, dy: &Slice) -> Result<Slice> {
        let gate = (self.nonlinearity == Nonlinearity::Relu).then_some(y);
        if gate.is_none() && self.mask.keeps_all() {
            return Ok(dy.clone());
        }
        let dz = dy.gpu().allocate(dy.len())?;
        dropout(self.mask, dy, gate, &dz)?;
        Ok(dz)
    }
}

impl GpuOp for LinearOp {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        GpuLinear::trainable(inputs).forward(self, inputs[0], inputs.get(3).copied(), y)
    }

    /// `dx = dz·W`, `dW = dzᵀ·x`, and `db` sums the columns of `dz`.
    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        let (x, [dx, d_weight, d_bias]) = (pass.inputs[0], fixed(pass.d_inputs));
        let dz = self.launch_epilogue_backward(pass.y, pass.dy)?;
        if self.x_requires_grad {
            GpuLinear::trainable(pass.inputs).multiply_gradient(self, &dz, dx)?;
        }
        let sizes = [self.outputs, self.inputs, x.len() / self.inputs];
        let plain = Matmul::plain(sizes, [&dz, x, d_weight]);
        Matmul { a_is_transposed: true, b_is_transposed: true, ..plain }.launch_tiles()?;
        column_sums(&dz, d_bias)
    }
}
