// Generated from kernels/elementwise.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) count_0 : u32,
    @align(8) key_0 : u32,
    @align(4) threshold_0 : u32,
    @align(16) scale_0 : f32,
    @align(4) is_gated_0 : u32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_x_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_gate_0 : array<f32>;

@binding(3) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

fn dropout_factor_0( index_0 : u32,  key_1 : u32,  threshold_1 : u32,  scale_1 : f32) -> f32
{
    var hash_0 : u32 = index_0 * u32(2654435761) + key_1;
    var hash_1 : u32 = ((hash_0 ^ (((hash_0 >> (u32(16))))))) * u32(2246822507);
    var _S1 : f32;
    if((((hash_1 ^ (((hash_1 >> (u32(13))))))) * u32(3266489909)) < threshold_1)
    {
        _S1 = 0.0f;
    }
    else
    {
        _S1 = scale_1;
    }
    return _S1;
}

@compute
@workgroup_size(256, 1, 1)
fn dropout(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var i_0 : u32 = (entryPointParams_0.first_group_0 + grid_0.x) * u32(256) + lane_0;
    if(i_0 >= (entryPointParams_0.count_0))
    {
        return;
    }
    var factor_0 : f32 = dropout_factor_0(i_0, entryPointParams_0.key_0, entryPointParams_0.threshold_0, entryPointParams_0.scale_0);
    var factor_1 : f32;
    if((entryPointParams_0.is_gated_0) != u32(0))
    {
        if(entryPointParams_gate_0[i_0] > 0.0f)
        {
            factor_1 = factor_0;
        }
        else
        {
            factor_1 = 0.0f;
        }
    }
    else
    {
        factor_1 = factor_0;
    }
    entryPointParams_y_0[i_0] = entryPointParams_x_0[i_0] * factor_1;
    return;
}

