// Kernels with a thread for each of `count` elements.

#define GROUP 256
#include "common.slang"

KERNEL(fill, uniform uint count, uniform float value, uniform Output y) {
    uint i = thread_index(grid, lane);
    if (i < count) y[i] = value;
}

// y = a + factor·b
KERNEL(add_scaled, uniform uint count, uniform float factor, uniform Input a, uniform Input b,
       uniform Output y) {
    uint i = thread_index(grid, lane);
    if (i < count) y[i] = a[i] + factor * b[i];
}

// y += x
KERNEL(accumulate, uniform uint count, uniform Input x, uniform Output y) {
    uint i = thread_index(grid, lane);
    if (i < count) y[i] += x[i];
}

// Multiplies each row, or each column, by its own factor.
KERNEL(rescale, uniform uint count, uniform uint columns, uniform uint by_rows, uniform Input x,
       uniform Input factors, uniform Output y) {
    uint i = thread_index(grid, lane);
    if (i < count) y[i] = x[i] * factors[by_rows != 0 ? i / columns : i % columns];
}

// The value and the derivative of function number `kind`, as `Function::code` numbers them.
float2 evaluate(uint kind, float operand, float x) {
    if (kind == 0) return float2(operand * x, operand);
    if (kind == 1) return float2(relu(x), x > 0.0 ? 1.0 : 0.0);
    if (kind == 2) {
        float value = bounded_tanh(x);
        return float2(value, 1.0 - value * value);
    }
    if (kind == 3) return float2(x * x, 2.0 * x);
    return float2(log(x + operand), 1.0 / (x + operand));
}

KERNEL(map, uniform uint count, uniform uint kind, uniform float operand, uniform Input x,
       uniform Output y) {
    uint i = thread_index(grid, lane);
    if (i < count) y[i] = evaluate(kind, operand, x[i]).x;
}

KERNEL(map_backward, uniform uint count, uniform uint kind, uniform float operand,
       uniform Input x, uniform Input dy, uniform Output dx) {
    uint i = thread_index(grid, lane);
    if (i < count) dx[i] = dy[i] * evaluate(kind, operand, x[i]).y;
}

// y = gate·σ(gate)·up
KERNEL(swiglu, uniform uint count, uniform Input gate, uniform Input up, uniform Output y) {
    uint i = thread_index(grid, lane);
    if (i < count) y[i] = gate[i] * sigmoid(gate[i]) * up[i];
}

KERNEL(swiglu_backward, uniform uint count, uniform Input gate, uniform Input up, uniform Input dy,
       uniform Output d_gate, uniform Output d_up) {
    uint i = thread_index(grid, lane);
    if (i >= count) return;
    float x = gate[i], share = sigmoid(x);
    d_gate[i] = dy[i] * up[i] * share * (1.0 + x * (1.0 - share));
    d_up[i] = dy[i] * x * share;
}

// Rotary position embeddings. A row of `table` has the cosines and then the sines for a row of x.
KERNEL(rotary, uniform uint count, uniform uint columns, uniform uint head_size,
       uniform float direction, uniform Input x, uniform Input table, uniform Output y) {
    uint i = thread_index(grid, lane);
    if (i >= count) return;
    uint pairs = head_size / 2, angle = i / columns * head_size + i % pairs;
    float other = i % head_size < pairs ? -x[i + pairs] : x[i - pairs];
    y[i] = x[i] * table[angle] + other * direction * table[angle + pairs];
}

// y = Drop(x). With `is_gated`, y is also 0 where `gate` is not positive: the gradient of a ReLU.
KERNEL(dropout, uniform uint count, uniform uint key, uniform uint threshold, uniform float scale,
       uniform uint is_gated, uniform Input x, uniform Input gate, uniform Output y) {
    uint i = thread_index(grid, lane);
    if (i >= count) return;
    float factor = dropout_factor(i, key, threshold, scale);
    if (is_gated != 0) factor = gate[i] > 0.0 ? factor : 0.0;
    y[i] = x[i] * factor;
}

// y = ln((1 − share)·exp(a) + share·exp(b))
KERNEL(mix_log_probabilities, uniform uint count, uniform float share, uniform Input a,
       uniform Input b, uniform Output y) {
    uint i = thread_index(grid, lane);
    if (i >= count) return;
    float peak = max(a[i], b[i]);
    float mixed = peak + log((1.0 - share) * exp(a[i] - peak) + share * exp(b[i] - peak));
    y[i] = is_nan(a[i]) ? a[i] : (is_nan(b[i]) ? b[i] : mixed);
}
