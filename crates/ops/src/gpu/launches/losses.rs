//! The losses on a GPU.

use crate::{
    Result,
    gpu::{
        Slice,
        kernel_table::{
            CrossEntropy, CrossEntropyBackward, KlDivergence, KlDivergenceBackward, Launch,
        },
    },
    losses::{CrossEntropyOp, KlDivergenceOp},
    op::{GpuBackward, GpuOp, fixed},
};

impl GpuOp for CrossEntropyOp {
    /// The targets.
    type Saved = Slice;

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<Slice> {
        let Self { classes, on_target, off_target, .. } = *self;
        let (rows, entropy, targets) = (y.len(), self.entropy(), y.gpu().upload(&self.targets)?);
        CrossEntropy {
            rows,
            classes,
            on_target,
            off_target,
            entropy,
            logits: inputs[0],
            targets: &targets,
            y,
        }
        .launch_groups(rows)?;
        Ok(targets)
    }

    fn launch_backward(&self, targets: &Slice, pass: GpuBackward<'_>) -> Result<()> {
        let Self { classes, on_target, off_target, .. } = *self;
        let (rows, logits, dx) = (targets.len(), pass.inputs[0], pass.d_inputs[0]);
        CrossEntropyBackward {
            rows,
            classes,
            on_target,
            off_target,
            logits,
            targets,
            dy: pass.dy,
            dx,
        }
        .launch_groups(rows)
    }
}

impl GpuOp for KlDivergenceOp {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        let [logits, log_q] = fixed(inputs);
        KlDivergence { rows: y.len(), classes: self.classes, logits, log_q, y }
            .launch_groups(y.len())
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        let ([logits, log_q], dy, dx) = (fixed(pass.inputs), pass.dy, pass.d_inputs[0]);
        KlDivergenceBackward { rows: dy.len(), classes: self.classes, logits, log_q, dy, dx }
            .launch_groups(dy.len())
    }
}
