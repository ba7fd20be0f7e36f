//! The optimiser on a GPU. The weights lie one after another in a few large buffers, and so do their
//! gradients and each kind of optimiser state. An update then takes two launches for each such group,
//! however many tensors the model has.

use std::sync::Arc;

use super::{
    Gpu, Slice,
    driver::ALIGNMENT,
    kernel_table::{Adam, Launch, RowSums, SquaredSums},
};
use crate::{
    AdamStep, InitialVariable, Result, Tensor,
    adam::Variable,
    tensor::{Data, with_values},
};

/// WebGPU's default limit on a binding, 128 MB, in words.
const LARGEST_GROUP: usize = 32 << 20;
/// Each group's squared gradient is added up in this many parts.
const NORM_PARTS: usize = 128;

/// One group of weights. The gaps that align them hold zeros in every buffer, and stay so.
pub struct FlatBuffers {
    /// The weights and their state, in the order of [`InitialVariable`].
    parts: [Slice; 4],
    gradients: Slice,
    /// Matrices and vectors are in different groups, because only matrices decay.
    holds_matrices: bool,
}

/// Which variables a group holds, each with its offset.
struct Layout {
    holds_matrices: bool,
    members: Vec<(usize, usize)>,
    len: usize,
}

fn lay_out(initial: &[InitialVariable], limit: usize) -> Vec<Layout> {
    let mut groups: Vec<Layout> = Vec::new();
    for (index, [weight, ..]) in initial.iter().enumerate() {
        let (holds_matrices, len) =
            (weight.rank() == 2, weight.elem_count().next_multiple_of(ALIGNMENT));
        let has_room = |group: &&mut Layout| {
            group.holds_matrices == holds_matrices && group.len + len <= limit
        };
        match groups.iter_mut().find(has_room) {
            Some(group) => {
                group.members.push((index, group.len));
                group.len += len;
            }
            None => groups.push(Layout { holds_matrices, members: vec![(index, 0)], len }),
        }
    }
    groups
}

impl FlatBuffers {
    /// Returns the variables, in the order of `initial`, and the groups that hold them.
    pub(crate) fn upload(
        gpu: &Arc<Gpu>,
        initial: &[InitialVariable],
    ) -> Result<(Vec<Variable>, Vec<Self>)> {
        let (mut variables, mut groups) = (Vec::new(), Vec::new());
        for layout in lay_out(initial, gpu.driver.largest_buffer().min(LARGEST_GROUP)) {
            let upload = |part: usize| {
                let mut flat = vec![0.0; layout.len];
                for &(index, offset) in &layout.members {
                    let copy =
                        |values: &[f32]| flat[offset..][..values.len()].copy_from_slice(values);
                    with_values(&initial[index][part], copy)?;
                }
                gpu.upload(&flat)
            };
            let parts = [upload(0)?, upload(1)?, upload(2)?, upload(3)?];
            let gradients = gpu.filled(0.0, layout.len)?;
            for &(index, offset) in &layout.members {
                let host = &initial[index][0];
                let (range, columns) =
                    (offset..offset + host.elem_count(), host.dims().last().map_or(1, |&it| it));
                let shape = [range.len() / columns, columns];
                let mut tensors = parts
                    .each_ref()
                    .map(|flat| Tensor::of_data(Data::Gpu(flat.part(range.clone())), shape));
                tensors[0] = tensors[0].clone().tracked(Some(gradients.part(range)));
                variables.push((index, Variable::new(tensors, host.dims())));
            }
            groups.push(Self { parts, gradients, holds_matrices: layout.holds_matrices });
        }
        variables.sort_by_key(|(index, _)| *index);
        Ok((variables.into_iter().map(|(_, variable)| variable).collect(), groups))
    }

    /// Returns the gradient's squared norm, which stays on the device.
    pub fn update(groups: &[Self], step: AdamStep) -> Result<Tensor> {
        let gpu = groups[0].gradients.gpu();
        let (sums, squared_norm) = (&gpu.allocate(groups.len() * NORM_PARTS)?, gpu.allocate(1)?);
        for (index, Self { gradients: x, .. }) in groups.iter().enumerate() {
            SquaredSums {
                count: x.len(),
                groups: NORM_PARTS,
                y_start: index * NORM_PARTS,
                x,
                y: sums,
            }
            .launch_groups(NORM_PARTS)?;
        }
        RowSums { rows: 1, columns: sums.len(), scale: 1.0, x: sums, y: &squared_norm }
            .launch_groups(1)?;
        for Self { parts: [weights, exp_avg, exp_avg_sq, average], gradients, holds_matrices } in
            groups
        {
            let adam = Adam {
                count: weights.len(),
                beta1: step.betas[0],
                beta2: step.betas[1],
                epsilon: step.epsilon,
                step_size: step.step_size(),
                root_correction: step.root_correction(),
                decay_factor: step.decay_factor(*holds_matrices),
                max_norm: step.max_norm,
                max_element: step.max_element,
                average_weight: step.average_weight,
                squared_norm: &squared_norm,
                gradients,
                weights,
                exp_avg,
                exp_avg_sq,
                average,
            };
            adam.launch_threads(weights.len())?;
        }
        Ok(Tensor::of_data(Data::Gpu(squared_norm), [1, 1]))
    }
}
