// Multi-head attention over lists of key rows: H = A(Q, K, V) + λ·act(A(Q, K′, V′)).
//
// The two summands are called terms: 0 for a query's own flow, and 1 for its partner's. The softmax
// weights are stored as [query, head, term, max_keys], without dropout and padded with zeros.
//
// A kernel that has barriers is launched once for each term, in order. DirectX's FXC refuses a loop
// over the terms (error X3663), and takes many minutes over an unrolled one.

#define GROUP 64
#include "common.slang"

// One entry of the table that `SpanTables` builds.
struct Query {
    uint row;
    // How many keys it sees, and where each term's list of key rows starts in the table.
    uint visible;
    uint keys_at;
    uint partner_keys_at;
    float lambda;
    // 0: it has no partner, 1: ReLU, 2: tanh.
    uint activation;

    uint count(uint term) {
        return term == 0 || activation != 0 ? visible : 0;
    }

    uint list(uint term) {
        return term == 0 ? keys_at : partner_keys_at;
    }
}

Query read_query(Indices table, uint index) {
    uint at = 6 * index;
    return { table[at], table[at + 1], table[at + 2], table[at + 3], asfloat(table[at + 4]),
             table[at + 5] };
}

// Where a line of weights starts in the dropout mask, which always has room for both terms.
uint mask_line(uint row, uint head, uint term, uint heads, uint max_keys) {
    return ((row * heads + head) * 2 + term) * max_keys;
}

// A workgroup for each query and head.
KERNEL(attention, uniform uint count, uniform uint heads, uniform uint size, uniform uint terms,
       uniform uint term, uniform uint max_keys, uniform uint key, uniform uint threshold,
       uniform float scale, uniform Input queries, uniform Input keys_values, uniform Indices table,
       uniform Output y, uniform Output weights) {
    uint index = group_index(grid) / heads, head = group_index(grid) % heads;
    if (index >= count) return;
    Query query = read_query(table, index);
    uint width = heads * size, first = head * size;
    uint line = (group_index(grid) * terms + term) * max_keys;
    uint visible = query.count(term), list = query.list(term);

    // The softmax, with a thread for each key.
    float largest = LOWEST;
    for (uint j = lane; j < visible; j += GROUP) {
        uint query_at = query.row * width + first, key_at = table[list + j] * 2 * width + first;
        float score = 0.0;
        for (uint i = 0; i < size; i++) score += queries[query_at + i] * keys_values[key_at + i];
        score /= sqrt(float(size));
        weights[line + j] = score;
        largest = max(largest, score);
    }
    largest = group_max(largest, lane);
    float total = 0.0;
    for (uint j = lane; j < visible; j += GROUP) total += exp(weights[line + j] - largest);
    total = group_sum(total, lane);
    for (uint j = lane; j < max_keys; j += GROUP) {
        weights[line + j] = j < visible ? exp(weights[line + j] - largest) / total : 0.0;
    }
    buffer_barrier();

    // The weighted sum of the values, with a thread for each column.
    uint masked = mask_line(query.row, head, term, heads, max_keys);
    for (uint column = first + lane; column < first + size; column += GROUP) {
        float sum = 0.0;
        for (uint j = 0; j < visible; j++) {
            float kept = weights[line + j] * dropout_factor(masked + j, key, threshold, scale);
            sum += kept * keys_values[(table[list + j] * 2 + 1) * width + column];
        }
        uint at = index * width + column;
        if (term == 0) y[at] = sum;
        else y[at] += query.lambda * (query.activation == 2 ? bounded_tanh(sum) : relu(sum));
    }
}

// The first half of the backward pass, with a workgroup for each query and head. Besides the
// gradient of the queries, it leaves those of the scores, and of the partner's term before its
// activation. With gⱼ = keptⱼ·(d_attended·vⱼ), the gradient of key j's score is gⱼ − weightⱼ·Σ g.
KERNEL(attention_backward_queries, uniform uint count, uniform uint heads, uniform uint size,
       uniform uint terms, uniform uint term, uniform uint max_keys, uniform uint key,
       uniform uint threshold, uniform float scale, uniform Input keys_values, uniform Indices table,
       uniform Input weights, uniform Input dy, uniform Output d_queries, uniform Output d_scores,
       uniform Output d_partner) {
    uint row = group_index(grid) / heads, head = group_index(grid) % heads;
    if (row >= count) return;
    Query query = read_query(table, row);
    uint width = heads * size, first = head * size;
    uint line = (group_index(grid) * terms + term) * max_keys;
    uint visible = query.count(term), list = query.list(term);
    uint masked = mask_line(row, head, term, heads, max_keys);

    for (uint column = first + lane; term == 1 && column < first + size; column += GROUP) {
        float sum = 0.0;
        for (uint j = 0; j < visible; j++) {
            float kept = weights[line + j] * dropout_factor(masked + j, key, threshold, scale);
            sum += kept * keys_values[(table[list + j] * 2 + 1) * width + column];
        }
        float activated = bounded_tanh(sum);
        float slope = query.activation == 2 ? 1.0 - activated * activated : (sum > 0.0 ? 1.0 : 0.0);
        d_partner[row * width + column] = dy[row * width + column] * query.lambda * slope;
    }
    buffer_barrier();

    float total = 0.0;
    for (uint j = lane; j < visible; j += GROUP) {
        uint row_at = row * width + first, value_at = (table[list + j] * 2 + 1) * width + first;
        float along = 0.0;
        for (uint i = 0; i < size; i++) {
            along += (term == 0 ? dy[row_at + i] : d_partner[row_at + i]) * keys_values[value_at + i];
        }
        float g = along * weights[line + j] * dropout_factor(masked + j, key, threshold, scale);
        d_scores[line + j] = g;
        total += g;
    }
    total = group_sum(total, lane);
    for (uint j = lane; j < visible; j += GROUP) {
        d_scores[line + j] = (d_scores[line + j] - weights[line + j] * total) / sqrt(float(size));
    }
    buffer_barrier();

    for (uint column = first + lane; column < first + size; column += GROUP) {
        float sum = term == 0 ? 0.0 : d_queries[row * width + column];
        for (uint j = 0; j < visible; j++) {
            sum += d_scores[line + j] * keys_values[table[list + j] * 2 * width + column];
        }
        d_queries[row * width + column] = sum;
    }
}

// The second half, with a thread for each element of the keys and values. `readers` lists, for each
// key row, who attends to it: a range of query rows, and `term · max_keys + its place in the list`.
KERNEL(attention_backward_keys, uniform uint count, uniform uint heads, uniform uint size,
       uniform uint terms, uniform uint max_keys, uniform uint key, uniform uint threshold,
       uniform float scale, uniform Input queries, uniform Indices readers, uniform Input weights,
       uniform Input d_scores, uniform Input dy, uniform Input d_partner,
       uniform Output d_keys_values) {
    uint i = thread_index(grid, lane);
    if (i >= count) return;
    uint width = heads * size, key_row = i / (2 * width), column = i % width, head = column / size;
    bool is_value = i / width % 2 == 1;
    float sum = 0.0;
    for (uint at = readers[key_row]; at < readers[key_row + 1]; at += 3) {
        uint end = readers[at + 1], place = readers[at + 2];
        for (uint row = readers[at]; row < end; row++) {
            uint weight_at = (row * heads + head) * terms * max_keys + place;
            uint row_at = row * width + column;
            if (is_value) {
                uint masked = mask_line(row, head, 0, heads, max_keys) + place;
                float kept = weights[weight_at] * dropout_factor(masked, key, threshold, scale);
                sum += kept * (place < max_keys ? dy[row_at] : d_partner[row_at]);
            } else {
                sum += d_scores[weight_at] * queries[row_at];
            }
        }
    }
    d_keys_values[i] = sum;
}
