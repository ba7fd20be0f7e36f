// The log-softmax and the losses built on it, with a workgroup for each row of [rows, classes] logits.

#define GROUP 256
#include "common.slang"

// ln p = (logit − largest) − log_total
struct Softmax {
    float largest;
    float log_total;

    float log_p(float logit) {
        return (logit - largest) - log_total;
    }
}

Softmax softmax_of(Input logits, uint start, uint classes, uint lane) {
    float largest = LOWEST;
    for (uint i = lane; i < classes; i += GROUP) largest = max(largest, logits[start + i]);
    largest = group_max(largest, lane);
    float total = 0.0;
    for (uint i = lane; i < classes; i += GROUP) {
        float shifted = logits[start + i] - largest;
        total += is_nan(shifted) ? shifted : exp(shifted);
    }
    total = group_sum(total, lane);
    return { largest, is_nan(total) ? total : log(total) };
}

KERNEL(log_softmax, uniform uint rows, uniform uint classes, uniform Input logits,
       uniform Output y) {
    if (group_index(grid) >= rows) return;
    uint start = group_index(grid) * classes;
    Softmax softmax = softmax_of(logits, start, classes, lane);
    for (uint i = lane; i < classes; i += GROUP) y[start + i] = softmax.log_p(logits[start + i]);
}

// KL(q ‖ p), where q is `on_target` at the row's target and `off_target` elsewhere.
KERNEL(cross_entropy, uniform uint rows, uniform uint classes, uniform float on_target,
       uniform float off_target, uniform float entropy, uniform Input logits,
       uniform Indices targets, uniform Output y) {
    uint row = group_index(grid), start = row * classes;
    if (row >= rows) return;
    Softmax softmax = softmax_of(logits, start, classes, lane);
    float sum = 0.0;
    for (uint i = lane; i < classes; i += GROUP) sum += logits[start + i];
    sum = group_sum(sum, lane);
    float expected = (on_target - off_target) * logits[start + targets[row]] + off_target * sum;
    if (lane == 0) y[row] = -softmax.log_p(expected) - entropy;
}

// ∂loss/∂logit = p − q
KERNEL(cross_entropy_backward, uniform uint rows, uniform uint classes, uniform float on_target,
       uniform float off_target, uniform Input logits, uniform Indices targets, uniform Input dy,
       uniform Output dx) {
    uint row = group_index(grid), start = row * classes;
    if (row >= rows) return;
    Softmax softmax = softmax_of(logits, start, classes, lane);
    for (uint i = lane; i < classes; i += GROUP) {
        float q = i == targets[row] ? on_target : off_target;
        dx[start + i] = dy[row] * (exp(softmax.log_p(logits[start + i])) - q);
    }
}

// Σ q·(ln q − ln p)
KERNEL(kl_divergence, uniform uint rows, uniform uint classes, uniform Input logits,
       uniform Input log_q, uniform Output y) {
    uint row = group_index(grid), start = row * classes;
    if (row >= rows) return;
    Softmax softmax = softmax_of(logits, start, classes, lane);
    float sum = 0.0;
    for (uint i = start + lane; i < start + classes; i += GROUP) {
        sum += exp(log_q[i]) * (log_q[i] - softmax.log_p(logits[i]));
    }
    sum = group_sum(sum, lane);
    if (lane == 0) y[row] = sum;
}

KERNEL(kl_divergence_backward, uniform uint rows, uniform uint classes, uniform Input logits,
       uniform Input log_q, uniform Input dy, uniform Output dx) {
    uint row = group_index(grid), start = row * classes;
    if (row >= rows) return;
    Softmax softmax = softmax_of(logits, start, classes, lane);
    for (uint i = start + lane; i < start + classes; i += GROUP) {
        dx[i] = dy[row] * (exp(softmax.log_p(logits[i])) - exp(log_q[i]));
    }
}
