// Generated from kernels/elementwise.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) count_0 : u32,
    @align(8) share_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_a_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_b_0 : array<f32>;

@binding(3) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

fn is_nan_0( x_0 : f32) -> bool
{
    return (((bitcast<u32>((x_0))) << (u32(1)))) > u32(4278190080);
}

@compute
@workgroup_size(256, 1, 1)
fn mix_log_probabilities(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var i_0 : u32 = (entryPointParams_0.first_group_0 + grid_0.x) * u32(256) + lane_0;
    if(i_0 >= (entryPointParams_0.count_0))
    {
        return;
    }
    var _S1 : f32 = max(entryPointParams_a_0[i_0], entryPointParams_b_0[i_0]);
    var mixed_0 : f32 = _S1 + log((1.0f - entryPointParams_0.share_0) * exp(entryPointParams_a_0[i_0] - _S1) + entryPointParams_0.share_0 * exp(entryPointParams_b_0[i_0] - _S1));
    var _S2 : f32;
    if(is_nan_0(entryPointParams_a_0[i_0]))
    {
        _S2 = entryPointParams_a_0[i_0];
    }
    else
    {
        if(is_nan_0(entryPointParams_b_0[i_0]))
        {
            _S2 = entryPointParams_b_0[i_0];
        }
        else
        {
            _S2 = mixed_0;
        }
    }
    entryPointParams_y_0[i_0] = _S2;
    return;
}

