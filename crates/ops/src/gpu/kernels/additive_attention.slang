// CBLSTM's additive attention: y = Σ αⱼ·vⱼ, where α = softmax(w·tanh(kⱼ + q)).
//
// A row of `keys_values` is a key of `key_width`, and then a value of `width`. `regions` holds each
// query's first row and count. The weights α are stored as [query, max_regions], padded with zeros.

#define GROUP 64
#include "common.slang"

// A workgroup for each query.
KERNEL(additive_attention, uniform uint rows, uniform uint key_width, uniform uint width,
       uniform uint max_regions, uniform Input queries, uniform Input keys_values,
       uniform Input score, uniform Indices regions, uniform Output y, uniform Output weights) {
    uint row = group_index(grid);
    if (row >= rows) return;
    uint first = regions[2 * row], count = regions[2 * row + 1];
    uint stride = key_width + width, line = row * max_regions;
    float largest = LOWEST;
    for (uint j = lane; j < count; j += GROUP) {
        float logit = 0.0;
        for (uint i = 0; i < key_width; i++) {
            float sum = keys_values[(first + j) * stride + i] + queries[row * key_width + i];
            logit += score[i] * bounded_tanh(sum);
        }
        weights[line + j] = logit;
        largest = max(largest, logit);
    }
    largest = group_max(largest, lane);
    float total = 0.0;
    for (uint j = lane; j < count; j += GROUP) total += exp(weights[line + j] - largest);
    total = group_sum(total, lane);
    for (uint j = lane; j < max_regions; j += GROUP) {
        weights[line + j] = j < count ? exp(weights[line + j] - largest) / total : 0.0;
    }
    buffer_barrier();
    for (uint column = lane; column < width; column += GROUP) {
        float sum = 0.0;
        for (uint j = 0; j < count; j++) {
            sum += weights[line + j] * keys_values[(first + j) * stride + key_width + column];
        }
        y[row * width + column] = sum;
    }
}

// With gⱼ = αⱼ·(dy·vⱼ), the gradient of region j's logit is gⱼ − αⱼ·Σ g. A workgroup for each query.
KERNEL(additive_backward_logits, uniform uint rows, uniform uint key_width, uniform uint width,
       uniform uint max_regions, uniform Input keys_values, uniform Indices regions,
       uniform Input weights, uniform Input dy, uniform Output d_logits) {
    uint row = group_index(grid);
    if (row >= rows) return;
    uint first = regions[2 * row], count = regions[2 * row + 1], line = row * max_regions;
    float total = 0.0;
    for (uint j = lane; j < count; j += GROUP) {
        uint value_at = (first + j) * (key_width + width) + key_width;
        float g = 0.0;
        for (uint i = 0; i < width; i++) g += dy[row * width + i] * keys_values[value_at + i];
        g *= weights[line + j];
        d_logits[line + j] = g;
        total += g;
    }
    total = group_sum(total, lane);
    for (uint j = lane; j < count; j += GROUP) d_logits[line + j] -= weights[line + j] * total;
}

// A thread for each element of the queries. The column sums of `d_score_terms` are w's gradient.
KERNEL(additive_backward_queries, uniform uint count, uniform uint key_width, uniform uint width,
       uniform uint max_regions, uniform Input queries, uniform Input keys_values,
       uniform Input score, uniform Indices regions, uniform Input d_logits,
       uniform Output d_queries, uniform Output d_score_terms) {
    uint i = thread_index(grid, lane);
    if (i >= count) return;
    uint row = i / key_width, column = i % key_width, first = regions[2 * row];
    float d_query = 0.0, d_score = 0.0;
    for (uint j = 0; j < regions[2 * row + 1]; j++) {
        float activated = bounded_tanh(keys_values[(first + j) * (key_width + width) + column] + queries[i]);
        float d_logit = d_logits[row * max_regions + j];
        d_query += d_logit * (1.0 - activated * activated);
        d_score += d_logit * activated;
    }
    d_queries[i] = d_query * score[column];
    d_score_terms[i] = d_score;
}

// A thread for each element of the keys and values. `readers` lists, for each region, the index in
// the weights of every query that attends to it.
KERNEL(additive_backward_regions, uniform uint count, uniform uint key_width, uniform uint width,
       uniform uint max_regions, uniform Input queries, uniform Input keys_values,
       uniform Input score, uniform Indices readers, uniform Input weights, uniform Input d_logits,
       uniform Input dy, uniform Output d_keys_values) {
    uint i = thread_index(grid, lane);
    if (i >= count) return;
    uint region = i / (key_width + width), column = i % (key_width + width);
    float sum = 0.0;
    for (uint at = readers[region]; at < readers[region + 1]; at++) {
        uint place = readers[at], row = place / max_regions;
        if (column < key_width) {
            float activated = bounded_tanh(keys_values[i] + queries[row * key_width + column]);
            sum += d_logits[place] * score[column] * (1.0 - activated * activated);
        } else {
            sum += weights[place] * dy[row * width + column - key_width];
        }
    }
    d_keys_values[i] = sum;
}
