// What all kernels share. A file defines GROUP, the threads in a workgroup, before including this.
//
// Three rules hold for every kernel:
// - Each output element has one writer. There are no atomics, so results are reproducible.
// - It keeps to WebGPU's default limits (256 threads, 8 buffers, 16 kB of shared memory), and
//   assumes no subgroup size.
// - Barriers depend only on scalar arguments and the workgroup's index, never on a buffer's values.
//   DirectX's FXC is stricter still, so run `scripts/check-shaders`.
//
// A kernel's arguments are its scalars, the buffers that it reads, and those that it writes, in
// that order. `../kernel_table.rs` declares the same lists for Rust. Matrices are row-major.

typealias Input = StructuredBuffer<float>;
typealias Indices = StructuredBuffer<uint>;
typealias Output = RWStructuredBuffer<float>;

#define KERNEL(name, ...) \
    [shader("compute")] [numthreads(GROUP, 1, 1)] \
    void name(uint3 grid: SV_GroupID, uint lane: SV_GroupIndex, uniform uint first_group, \
              __VA_ARGS__)

// Stands for minus infinity, which WGSL cannot write.
static const float LOWEST = -3.0e38;

// A driver may launch a kernel's workgroups in several parts. `first_group` is where this one starts.
#define group_index(grid) (first_group + grid.x)

// For kernels with a thread for each element. The last workgroup may have spare ones.
#define thread_index(grid, lane) (group_index(grid) * GROUP + lane)

// Waits for the workgroup, and makes its writes to buffers visible to all its threads.
void buffer_barrier() {
    __target_switch {
    case wgsl: __intrinsic_asm "storageBarrier(); workgroupBarrier()";
    default: GroupMemoryBarrierWithGroupSync();
    }
}

// Reductions take two levels: 8 threads each combine a part, and then all combine those 8.
static const uint PARTS = 8;
groupshared float lane_values[GROUP];
groupshared float part_values[PARTS];

float group_reduce(float value, uint lane, bool is_maximum) {
    lane_values[lane] = value;
    GroupMemoryBarrierWithGroupSync();
    if (lane < PARTS) {
        float part = value;
        for (uint i = lane + PARTS; i < GROUP; i += PARTS) {
            part = is_maximum ? max(part, lane_values[i]) : part + lane_values[i];
        }
        part_values[lane] = part;
    }
    GroupMemoryBarrierWithGroupSync();
    float result = part_values[0];
    for (uint i = 1; i < PARTS; i++) {
        result = is_maximum ? max(result, part_values[i]) : result + part_values[i];
    }
    return result;
}

// The sum of every thread's `value`. All threads must call it, and all get the result.
float group_sum(float value, uint lane) {
    return group_reduce(value, lane, false);
}

float group_max(float value, uint lane) {
    return group_reduce(value, lane, true);
}

// What dropout multiplies element `index` by: 0 or `scale`. The hash is that of `cpu/dropout.rs`.
float dropout_factor(uint index, uint key, uint threshold, float scale) {
    uint hash = index * 0x9e3779b1u + key;
    hash = (hash ^ (hash >> 16)) * 0x85ebca6bu;
    hash = (hash ^ (hash >> 13)) * 0xc2b2ae35u;
    return hash < threshold ? 0.0 : scale;
}

// Training and decoding notice a diverged model by its NaNs, so kernels must pass them on. Metal's
// compiler assumes that floats are never NaN, and some drivers' `exp` and `log` turn one into a number.
// So a NaN is found by its bits, and goes around comparisons and such functions.
bool is_nan(float x) {
    return asuint(x) << 1 > 0xff000000u;
}

float relu(float x) {
    return is_nan(x) ? x : max(x, 0.0);
}

// Some drivers compute tanh from exp, which overflows. Beyond 15 it is 1 in 32 bits.
float bounded_tanh(float x) {
    return is_nan(x) ? x : tanh(clamp(x, -15.0, 15.0));
}

float sigmoid(float x) {
    return is_nan(x) ? x : 1.0 / (1.0 + exp(min(-x, 80.0)));
}
