// Generated from kernels/elementwise.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) count_0 : u32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_gate_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_up_0 : array<f32>;

@binding(3) @group(0) var<storage, read> entryPointParams_dy_0 : array<f32>;

@binding(4) @group(0) var<storage, read_write> entryPointParams_d_gate_0 : array<f32>;

@binding(5) @group(0) var<storage, read_write> entryPointParams_d_up_0 : array<f32>;

fn is_nan_0( x_0 : f32) -> bool
{
    return (((bitcast<u32>((x_0))) << (u32(1)))) > u32(4278190080);
}

fn sigmoid_0( x_1 : f32) -> f32
{
    var _S1 : f32;
    if(is_nan_0(x_1))
    {
        _S1 = x_1;
    }
    else
    {
        _S1 = 1.0f / (1.0f + exp(min(- x_1, 80.0f)));
    }
    return _S1;
}

@compute
@workgroup_size(256, 1, 1)
fn swiglu_backward(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var i_0 : u32 = (entryPointParams_0.first_group_0 + grid_0.x) * u32(256) + lane_0;
    if(i_0 >= (entryPointParams_0.count_0))
    {
        return;
    }
    var x_2 : f32 = entryPointParams_gate_0[i_0];
    var share_0 : f32 = sigmoid_0(x_2);
    entryPointParams_d_gate_0[i_0] = entryPointParams_dy_0[i_0] * entryPointParams_up_0[i_0] * share_0 * (1.0f + x_2 * (1.0f - share_0));
    entryPointParams_d_up_0[i_0] = entryPointParams_dy_0[i_0] * x_2 * share_0;
    return;
}

