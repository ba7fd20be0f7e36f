// Generated from kernels/lstm.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) count_0 : u32,
    @align(8) width_0 : u32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_z_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_c_0 : array<f32>;

@binding(3) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

fn gates_at_0( i_0 : u32,  width_1 : u32) -> u32
{
    var _S1 : u32 = i_0 / width_1;
    var _S2 : u32 = _S1 * u32(4) * width_1;
    var _S3 : u32 = i_0 % width_1;
    return _S2 + _S3;
}

fn is_nan_0( x_0 : f32) -> bool
{
    return (((bitcast<u32>((x_0))) << (u32(1)))) > u32(4278190080);
}

fn sigmoid_0( x_1 : f32) -> f32
{
    var _S4 : f32;
    if(is_nan_0(x_1))
    {
        _S4 = x_1;
    }
    else
    {
        _S4 = 1.0f / (1.0f + exp(min(- x_1, 80.0f)));
    }
    return _S4;
}

fn bounded_tanh_0( x_2 : f32) -> f32
{
    var _S5 : f32;
    if(is_nan_0(x_2))
    {
        _S5 = x_2;
    }
    else
    {
        _S5 = tanh(clamp(x_2, -15.0f, 15.0f));
    }
    return _S5;
}

@compute
@workgroup_size(256, 1, 1)
fn lstm_hidden(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var i_1 : u32 = (entryPointParams_0.first_group_0 + grid_0.x) * u32(256) + lane_0;
    if(i_1 < (entryPointParams_0.count_0))
    {
        var _S6 : u32 = gates_at_0(i_1, entryPointParams_0.width_0);
        entryPointParams_y_0[i_1] = sigmoid_0(entryPointParams_z_0[_S6 + u32(3) * entryPointParams_0.width_0]) * bounded_tanh_0(entryPointParams_c_0[i_1]);
    }
    return;
}

