// y = activation(residual + Drop(A·Bᵀ + bias)), where A is [rows, depth] and B is [columns, depth].

#define GROUP 256
#include "common.slang"

// GELU in its tanh approximation: x·σ(2·√(2/π)·(x + 0.044715·x³)).
float gelu(float x) {
    return x * sigmoid(1.5957691216 * (x + 0.044715 * x * x * x));
}

struct Epilogue {
    uint columns;
    uint has_bias;
    uint has_residual;
    // 0: none, 1: ReLU, 2: GELU.
    uint activation;
    uint key;
    uint threshold;
    float scale;
}

void finish(Epilogue epilogue, float sum, uint row, uint column, Input bias, Input residual,
            Output y) {
    uint i = row * epilogue.columns + column;
    if (epilogue.has_bias != 0) sum += bias[column];
    sum *= dropout_factor(i, epilogue.key, epilogue.threshold, epilogue.scale);
    if (epilogue.has_residual != 0) sum += residual[i];
    if (epilogue.activation == 1) sum = relu(sum);
    if (epilogue.activation == 2) sum = gelu(sum);
    y[i] = sum;
}

// A workgroup computes a 64 × 64 tile of y, and each thread 4 × 4 of it. The operands pass through
// shared memory 16 depths at a time, as [depth][4 rows]. Its rows are padded against bank conflicts.
static const uint TILE = 64;
static const uint TILE_DEPTH = 16;
static const uint TILE_STRIDE = 17;
groupshared float4 a_tile[TILE_DEPTH * TILE_STRIDE];
groupshared float4 b_tile[TILE_DEPTH * TILE_STRIDE];

// The (depth, group of 4 rows) that a thread loads. Neighbouring threads read neighbouring addresses.
uint2 load_position(uint lane, uint is_transposed) {
    return is_transposed != 0 ? uint2(lane / 16, lane % 16) : uint2(lane % 16, lane / 16);
}

// The types that B may have, as `launches/linear.rs` numbers them. The narrow ones are packed into
// words, with the first element in the lowest bits.
static const uint F32 = 0, BF16 = 1, F16 = 2, INT8 = 3;

// Element `at` of a matrix, as a 32-bit float. An 8-bit one is multiplied by the scale of its `row`.
float element(Indices words, Input scales, uint format, uint at, uint row) {
    if (format == F32) return asfloat(words[at]);
    if (format == INT8) return float(int(words[at / 4] << (24 - at % 4 * 8)) >> 24) * scales[row];
    uint bits = (words[at / 2] << (16 - at % 2 * 16)) & 0xffff0000u;
    if (format == BF16) return asfloat(bits);
    // A subnormal number is its mantissa times 2⁻²⁴. The others need another bias in their exponent.
    uint magnitude = (bits >> 16) & 0x7fffu;
    uint widened = magnitude < 1024 ? asuint(float(magnitude) / 16777216.0)
                                    : (magnitude << 13) + (112u << 23);
    return asfloat(widened | (bits & 0x80000000u));
}

// Rows `first` to `first + 3` of an operand at depth `k`, with zeros outside it. A transposed
// operand is stored as [depth, count].
float4 load_rows(Indices words, Input scales, uint format, uint is_transposed, uint count,
                 uint depth, uint first, uint k) {
    float4 values = float4(0.0);
    if (k >= depth) return values;
    [ForceUnroll] for (uint i = 0; i < 4; i++) {
        uint stored_row = is_transposed != 0 ? k : first + i;
        uint at = is_transposed != 0 ? k * count + first + i : (first + i) * depth + k;
        if (first + i < count) values[i] = element(words, scales, format, at, stored_row);
    }
    return values;
}

KERNEL(matmul, uniform uint rows, uniform uint columns, uniform uint depth,
       uniform uint a_is_transposed, uniform uint b_is_transposed, uniform uint b_format,
       uniform uint has_bias, uniform uint has_residual, uniform uint activation, uniform uint key,
       uniform uint threshold, uniform float scale, uniform Indices a, uniform Indices b,
       uniform Input scales, uniform Input bias, uniform Input residual, uniform Output y) {
    uint across = (columns + TILE - 1) / TILE;
    uint top = group_index(grid) / across * TILE, left = group_index(grid) % across * TILE;
    if (top >= rows) return;
    uint2 a_at = load_position(lane, a_is_transposed), b_at = load_position(lane, b_is_transposed);
    uint a_first = top + 4 * a_at.y, b_first = left + 4 * b_at.y;

    float4 sums[4] = { float4(0.0), float4(0.0), float4(0.0), float4(0.0) };
    float4 a_next = load_rows(a, scales, F32, a_is_transposed, rows, depth, a_first, a_at.x);
    float4 b_next = load_rows(b, scales, b_format, b_is_transposed, columns, depth, b_first, b_at.x);
    for (uint done = 0; done < depth; done += TILE_DEPTH) {
        a_tile[a_at.x * TILE_STRIDE + a_at.y] = a_next;
        b_tile[b_at.x * TILE_STRIDE + b_at.y] = b_next;
        GroupMemoryBarrierWithGroupSync();
        // The next loads are under way while this tile is multiplied.
        uint next = done + TILE_DEPTH;
        a_next = load_rows(a, scales, F32, a_is_transposed, rows, depth, a_first, next + a_at.x);
        b_next = load_rows(b, scales, b_format, b_is_transposed, columns, depth, b_first,
                           next + b_at.x);
        [ForceUnroll] for (uint k = 0; k < TILE_DEPTH; k++) {
            float4 of_a = a_tile[k * TILE_STRIDE + lane / 16];
            float4 of_b = b_tile[k * TILE_STRIDE + lane % 16];
            sums[0] += of_a.x * of_b;
            sums[1] += of_a.y * of_b;
            sums[2] += of_a.z * of_b;
            sums[3] += of_a.w * of_b;
        }
        GroupMemoryBarrierWithGroupSync();
    }

    Epilogue epilogue = { columns, has_bias, has_residual, activation, key, threshold, scale };
    [ForceUnroll] for (uint i = 0; i < 4; i++) {
        [ForceUnroll] for (uint j = 0; j < 4; j++) {
            uint row = top + lane / 16 * 4 + i, column = left + lane % 16 * 4 + j;
            if (row < rows && column < columns) {
                finish(epilogue, sums[i][j], row, column, bias, residual, y);
            }
        }
    }
}

groupshared float4 depth_sums[GROUP];

// For the few rows of a beam search, which would leave most of a tile idle. A workgroup computes
// 4 rows by 8 columns, and 32 threads share the depth of each column.
KERNEL(matmul_few_rows, uniform uint rows, uniform uint columns, uniform uint depth,
       uniform uint b_format, uniform uint has_bias, uniform uint has_residual,
       uniform uint activation, uniform uint key, uniform uint threshold, uniform float scale,
       uniform Indices a, uniform Indices b, uniform Input scales, uniform Input bias,
       uniform Input residual, uniform Output y) {
    uint across = (columns + 7) / 8;
    uint top = group_index(grid) / across * 4;
    if (top >= rows) return;
    uint column = group_index(grid) % across * 8 + lane / 32, part = lane % 32;
    float4 sums = float4(0.0);
    if (column < columns) {
        for (uint k = part; k < depth; k += 32) {
            float weight = element(b, scales, b_format, column * depth + k, column);
            sums += weight * load_rows(a, scales, F32, 0, rows, depth, top, k);
        }
    }
    depth_sums[lane] = sums;
    GroupMemoryBarrierWithGroupSync();
    // The first four threads of a column finish one row each.
    if (part >= 4 || top + part >= rows || column >= columns) return;
    float4 total = float4(0.0);
    for (uint other = 0; other < 32; other++) total += depth_sums[lane - part + other];
    Epilogue epilogue = { columns, has_bias, has_residual, activation, key, threshold, scale };
    finish(epilogue, total[part], top + part, column, bias, residual, y);
}
