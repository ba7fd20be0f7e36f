// Generated from kernels/elementwise.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) count_0 : u32,
    @align(8) kind_0 : u32,
    @align(4) operand_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_x_0 : array<f32>;

@binding(2) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

fn is_nan_0( x_0 : f32) -> bool
{
    return (((bitcast<u32>((x_0))) << (u32(1)))) > u32(4278190080);
}

fn relu_0( x_1 : f32) -> f32
{
    var _S1 : f32;
    if(is_nan_0(x_1))
    {
        _S1 = x_1;
    }
    else
    {
        _S1 = max(x_1, 0.0f);
    }
    return _S1;
}

fn bounded_tanh_0( x_2 : f32) -> f32
{
    var _S2 : f32;
    if(is_nan_0(x_2))
    {
        _S2 = x_2;
    }
    else
    {
        _S2 = tanh(clamp(x_2, -15.0f, 15.0f));
    }
    return _S2;
}

fn evaluate_0( kind_1 : u32,  operand_1 : f32,  x_3 : f32) -> vec2<f32>
{
    if(kind_1 == u32(0))
    {
        return vec2<f32>(operand_1 * x_3, operand_1);
    }
    if(kind_1 == u32(1))
    {
        var _S3 : f32 = relu_0(x_3);
        var _S4 : f32;
        if(x_3 > 0.0f)
        {
            _S4 = 1.0f;
        }
        else
        {
            _S4 = 0.0f;
        }
        return vec2<f32>(_S3, _S4);
    }
    if(kind_1 == u32(2))
    {
        var value_0 : f32 = bounded_tanh_0(x_3);
        return vec2<f32>(value_0, 1.0f - value_0 * value_0);
    }
    if(kind_1 == u32(3))
    {
        return vec2<f32>(x_3 * x_3, 2.0f * x_3);
    }
    var _S5 : f32 = x_3 + operand_1;
    return vec2<f32>(log(_S5), 1.0f / _S5);
}

@compute
@workgroup_size(256, 1, 1)
fn map(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var i_0 : u32 = (entryPointParams_0.first_group_0 + grid_0.x) * u32(256) + lane_0;
    if(i_0 < (entryPointParams_0.count_0))
    {
        entryPointParams_y_0[i_0] = evaluate_0(entryPointParams_0.kind_0, entryPointParams_0.operand_0, entryPointParams_x_0[i_0]).x;
    }
    return;
}

