// The optimiser, over flat buffers that each hold many weight tensors.

#define GROUP 256
#include "common.slang"

// Each of `groups` workgroups writes its part of Σ x² to `y`, from `y_start` on.
KERNEL(squared_sums, uniform uint count, uniform uint groups, uniform uint y_start,
       uniform Input x, uniform Output y) {
    float sum = 0.0;
    for (uint i = thread_index(grid, lane); i < count; i += groups * GROUP) sum += x[i] * x[i];
    sum = group_sum(sum, lane);
    if (lane == 0) y[y_start + group_index(grid)] = sum;
}

// Clips the gradient, takes an AdamW step, and updates the running average of the weights. Nothing
// changes if the gradient's norm is not finite, so the host need not wait to learn it.
KERNEL(adam, uniform uint count, uniform float beta1, uniform float beta2, uniform float epsilon,
       uniform float step_size, uniform float root_correction, uniform float decay_factor,
       uniform float max_norm, uniform float max_element, uniform float average_weight,
       uniform Input squared_norm, uniform Input gradients, uniform Output weights,
       uniform Output exp_avg, uniform Output exp_avg_sq, uniform Output average) {
    uint i = thread_index(grid, lane);
    // WGSL has no test for infinity or NaN. Both have all bits of the exponent set.
    if (i >= count || (asuint(squared_norm[0]) & 0x7f800000u) == 0x7f800000u) return;
    float norm = sqrt(squared_norm[0]);
    float gradient = gradients[i] * (norm > max_norm ? max_norm / norm : 1.0);
    gradient = clamp(gradient, -max_element, max_element);
    float mean = beta1 * exp_avg[i] + (1.0 - beta1) * gradient;
    float square = beta2 * exp_avg_sq[i] + (1.0 - beta2) * gradient * gradient;
    float weight = weights[i] * decay_factor - step_size * mean / (sqrt(square) * root_correction + epsilon);
    exp_avg[i] = mean;
    exp_avg_sq[i] = square;
    weights[i] = weight;
    average[i] = average_weight < 1.0 ? average[i] + average_weight * (weight - average[i]) : weight;
}
