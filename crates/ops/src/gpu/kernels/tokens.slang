// Choosing tokens from [rows, classes] log-probabilities. A choice is written as two floats: the
// token, and its log-probability.

#define GROUP 256
#include "common.slang"

// Subtracts `penalty` from each token that `lists` has for a row, with a thread for each row.
KERNEL(penalise, uniform uint rows, uniform uint classes, uniform float penalty,
       uniform Indices lists, uniform Output logps) {
    uint row = thread_index(grid, lane);
    if (row >= rows) return;
    for (uint at = lists[row]; at < lists[row + 1]; at++) logps[row * classes + lists[at]] -= penalty;
}

// Chooses the given token of each row.
KERNEL(pick, uniform uint rows, uniform uint classes, uniform Input logps, uniform Indices tokens,
       uniform Output y) {
    uint row = thread_index(grid, lane);
    if (row >= rows) return;
    y[2 * row] = float(tokens[row]);
    y[2 * row + 1] = logps[row * classes + tokens[row]];
}

// The k best tokens, best first, with a workgroup for each row. Of equal ones the lower token wins.
// Each round finds the best token that ranks after the last round's.
KERNEL(top_k, uniform uint rows, uniform uint classes, uniform uint k, uniform Input logps,
       uniform Output y) {
    uint row = group_index(grid), start = row * classes;
    if (row >= rows) return;
    float last_logp = -LOWEST;
    uint last_token = 0;
    for (uint rank = 0; rank < k; rank++) {
        float best = LOWEST;
        uint best_token = classes - 1;
        for (uint token = lane; token < classes; token += GROUP) {
            float logp = logps[start + token];
            bool is_left = logp < last_logp || (logp == last_logp && token > last_token);
            if (!is_nan(logp) && is_left && logp > best) {
                best = logp;
                best_token = token;
            }
        }
        last_logp = group_max(best, lane);
        last_token = uint(-group_max(best == last_logp ? -float(best_token) : LOWEST, lane));
        if (lane == 0) {
            // In a row of NaNs nothing is found, and this passes a NaN on.
            y[2 * (row * k + rank)] = float(last_token);
            y[2 * (row * k + rank) + 1] = logps[start + last_token];
        }
    }
}

// Samples from softmax(logps / temperature), given a uniform random number for each row: the first
// token at which the cumulative probability passes it. Each thread adds up one stretch of the row.
KERNEL(sample_tokens, uniform uint rows, uniform uint classes, uniform float temperature,
       uniform Input logps, uniform Input uniforms, uniform Output y) {
    uint row = group_index(grid), start = row * classes;
    if (row >= rows) return;
    float largest = LOWEST;
    for (uint token = lane; token < classes; token += GROUP) largest = max(largest, logps[start + token]);
    largest = group_max(largest, lane);
    uint stretch = (classes + GROUP - 1) / GROUP;
    float sum = 0.0;
    for (uint token = lane * stretch; token < min((lane + 1) * stretch, classes); token++) {
        sum += exp((logps[start + token] - largest) / temperature);
    }
    // This leaves each thread's sum in `lane_values`.
    float rest = uniforms[row] * group_sum(sum, lane);
    if (lane != 0) return;

    // Rounding can leave a little over at the end. The last token that is possible then takes it.
    uint chosen_stretch = 0;
    float rest_in_stretch = rest;
    for (uint other = 0; other < GROUP && rest >= 0.0; other++) {
        if (lane_values[other] > 0.0) {
            chosen_stretch = other;
            rest_in_stretch = rest;
        }
        rest -= lane_values[other];
    }
    uint first = chosen_stretch * stretch, chosen = first;
    for (uint token = first; token < min(first + stretch, classes) && rest_in_stretch >= 0.0; token++) {
        float power = exp((logps[start + token] - largest) / temperature);
        if (power > 0.0) chosen = token;
        rest_in_stretch -= power;
    }
    y[2 * row] = float(chosen);
    y[2 * row + 1] = logps[start + chosen];
}
