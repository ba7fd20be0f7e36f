// Layer normalisation, y = gain ⊙ (x − μ) / s + shift, with a workgroup for each row.
// s = √(Σ(x − μ)² / divisor + inner) + outer, which covers every kind of norm.
// `centring` is 1, or 0 for a norm that takes μ as 0.

#define GROUP 64
#include "common.slang"

// The mean, and the root in s.
float2 statistics(Input x, uint start, uint width, float divisor, float inner,
                  float centring, uint lane) {
    float sum = 0.0;
    for (uint i = lane; i < width; i += GROUP) sum += x[start + i];
    float mean = centring * group_sum(sum, lane) / float(width);
    float squares = 0.0;
    for (uint i = lane; i < width; i += GROUP) {
        float centred = x[start + i] - mean;
        squares += centred * centred;
    }
    return float2(mean, sqrt(group_sum(squares, lane) / divisor + inner));
}

KERNEL(layer_norm, uniform uint rows, uniform uint width, uniform float divisor,
       uniform float inner, uniform float outer, uniform float centring, uniform Input x,
       uniform Input gain, uniform Input shift, uniform Output y) {
    if (group_index(grid) >= rows) return;
    uint start = group_index(grid) * width;
    float2 row = statistics(x, start, width, divisor, inner, centring, lane);
    float inverse = 1.0 / (row.y + outer);
    for (uint i = lane; i < width; i += GROUP) {
        y[start + i] = (x[start + i] - row.x) * inverse * gain[i] + shift[i];
    }
}

// The column sums of `d_gain_terms` are the gradient of the gain.
KERNEL(layer_norm_backward, uniform uint rows, uniform uint width, uniform float divisor,
       uniform float inner, uniform float outer, uniform float centring, uniform Input x,
       uniform Input gain, uniform Input dy, uniform Output dx, uniform Output d_gain_terms) {
    if (group_index(grid) >= rows) return;
    uint start = group_index(grid) * width;
    float2 row = statistics(x, start, width, divisor, inner, centring, lane);
    float inverse = 1.0 / (row.y + outer);
    float sum = 0.0, along = 0.0;
    for (uint i = lane; i < width; i += GROUP) {
        float scaled = dy[start + i] * gain[i];
        sum += scaled;
        along += scaled * (x[start + i] - row.x);
    }
    float mean = centring * group_sum(sum, lane) / float(width);
    along = group_sum(along, lane);
    // The root has no derivative on a constant row, where x − μ is zero anyway.
    along = row.y > 0.0 ? along * inverse * inverse / (divisor * row.y) : 0.0;
    for (uint i = lane; i < width; i += GROUP) {
        float centred = x[start + i] - row.x;
        dx[start + i] = inverse * (dy[start + i] * gain[i] - mean) - along * centred;
        d_gain_terms[start + i] = dy[start + i] * centred * inverse;
    }
}
