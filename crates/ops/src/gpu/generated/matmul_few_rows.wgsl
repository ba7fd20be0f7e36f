// Generated from kernels/matmul.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) rows_0 : u32,
    @align(4) columns_0 : u32,
    @align(8) depth_0 : u32,
    @align(4) has_bias_0 : u32,
    @align(16) has_residual_0 : u32,
    @align(4) activation_0 : u32,
    @align(8) key_0 : u32,
    @align(4) threshold_0 : u32,
    @align(16) scale_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_a_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_b_0 : array<f32>;

@binding(3) @group(0) var<storage, read> entryPointParams_bias_0 : array<f32>;

@binding(4) @group(0) var<storage, read> entryPointParams_residual_0 : array<f32>;

@binding(5) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

fn group_index_0( grid_0 : vec3<u32>) -> u32
{
    return grid_0.y * u32(32768) + grid_0.x;
}

var<workgroup> depth_sums_0 : array<vec4<f32>, i32(256)>;

struct Epilogue_0
{
     columns_1 : u32,
     has_bias_1 : u32,
     has_residual_1 : u32,
     activation_1 : u32,
     key_1 : u32,
     threshold_1 : u32,
     scale_1 : f32,
};

fn Epilogue_x24init_0( columns_2 : u32,  has_bias_2 : u32,  has_residual_2 : u32,  activation_2 : u32,  key_2 : u32,  threshold_2 : u32,  scale_2 : f32) -> Epilogue_0
{
    var _S1 : Epilogue_0;
    _S1.columns_1 = columns_2;
    _S1.has_bias_1 = has_bias_2;
    _S1.has_residual_1 = has_residual_2;
    _S1.activation_1 = activation_2;
    _S1.key_1 = key_2;
    _S1.threshold_1 = threshold_2;
    _S1.scale_1 = scale_2;
    return _S1;
}

fn dropout_factor_0( index_0 : u32,  key_3 : u32,  threshold_3 : u32,  scale_3 : f32) -> f32
{
    var hash_0 : u32 = index_0 * u32(2654435761) + key_3;
    var hash_1 : u32 = ((hash_0 ^ (((hash_0 >> (u32(16))))))) * u32(2246822507);
    var _S2 : f32;
    if((((hash_1 ^ (((hash_1 >> (u32(13))))))) * u32(3266489909)) < threshold_3)
    {
        _S2 = 0.0f;
    }
    else
    {
        _S2 = scale_3;
    }
    return _S2;
}

fn relu_0( x_0 : f32) -> f32
{
    var _S3 : f32;
    if(x_0 < 0.0f)
    {
        _S3 = 0.0f;
    }
    else
    {
        _S3 = x_0;
    }
    return _S3;
}

fn sigmoid_0( x_1 : f32) -> f32
{
    var _S4 : f32;
    if(x_1 < -80.0f)
    {
        _S4 = 80.0f;
    }
    else
    {
        _S4 = - x_1;
    }
    return 1.0f / (1.0f + exp(_S4));
}

fn gelu_0( x_2 : f32) -> f32
{
    return x_2 * sigmoid_0(1.59576916694641113f * (x_2 + 0.04471499845385551f * x_2 * x_2 * x_2));
}

fn load_rows_0( _S5 : u32,  _S6 : u32,  _S7 : u32,  _S8 : u32,  _S9 : u32) -> vec4<f32>
{
    var values_0 : vec4<f32> = vec4<f32>(0.0f);
    if(_S9 >= _S7)
    {
        return values_0;
    }
    var _S10 : bool = _S5 != u32(0);
    var step_0 : u32;
    if(_S10)
    {
        step_0 = u32(1);
    }
    else
    {
        step_0 = _S7;
    }
    var _S11 : u32 = _S8 * step_0;
    var _S12 : u32;
    if(_S10)
    {
        _S12 = _S9 * _S6;
    }
    else
    {
        _S12 = _S9;
    }
    var at_0 : u32 = _S11 + _S12;
    if(_S8 < _S6)
    {
        values_0[i32(0)] = entryPointParams_a_0[at_0];
    }
    if((_S8 + u32(1)) < _S6)
    {
        values_0[i32(1)] = entryPointParams_a_0[at_0 + step_0];
    }
    if((_S8 + u32(2)) < _S6)
    {
        values_0[i32(2)] = entryPointParams_a_0[at_0 + u32(2) * step_0];
    }
    if((_S8 + u32(3)) < _S6)
    {
        values_0[i32(3)] = entryPointParams_a_0[at_0 + u32(3) * step_0];
    }
    return values_0;
}

fn finish_0( _S13 : Epilogue_0,  _S14 : f32,  _S15 : u32,  _S16 : u32)
{
    var i_0 : u32 = _S15 * _S13.columns_1 + _S16;
    var _S17 : f32;
    if((_S13.has_bias_1) != u32(0))
    {
        _S17 = _S14 + entryPointParams_bias_0[_S16];
    }
    else
    {
        _S17 = _S14;
    }
    var _S18 : f32 = _S17 * dropout_factor_0(i_0, _S13.key_1, _S13.threshold_1, _S13.scale_1);
    if((_S13.has_residual_1) != u32(0))
    {
        _S17 = _S18 + entryPointParams_residual_0[i_0];
    }
    else
    {
        _S17 = _S18;
    }
    if((_S13.activation_1) == u32(1))
    {
        _S17 = relu_0(_S17);
    }
    if((_S13.activation_1) == u32(2))
    {
        _S17 = gelu_0(_S17);
    }
    entryPointParams_y_0[i_0] = _S17;
    return;
}

@compute
@workgroup_size(256, 1, 1)
fn matmul_few_rows(@builtin(workgroup_id) grid_1 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var across_0 : u32 = (entryPointParams_0.columns_0 + u32(7)) / u32(8);
    var _S19 : u32 = group_index_0(grid_1);
    var _S20 : u32 = _S19 / across_0;
    var top_0 : u32 = _S20 * u32(4);
    if(top_0 >= (entryPointParams_0.rows_0))
    {
        return;
    }
    var _S21 : u32 = _S19 % across_0;
    var column_0 : u32 = _S21 * u32(8) + lane_0 / u32(32);
    var part_0 : u32 = lane_0 % u32(32);
    var _S22 : vec4<f32> = vec4<f32>(0.0f);
    var other_0 : u32;
    var sums_0 : vec4<f32>;
    if(column_0 < (entryPointParams_0.columns_0))
    {
        other_0 = part_0;
        sums_0 = _S22;
        for(;;)
        {
            if(other_0 < (entryPointParams_0.depth_0))
            {
            }
            else
            {
                break;
            }
            var sums_1 : vec4<f32> = sums_0 + vec4<f32>(entryPointParams_b_0[column_0 * entryPointParams_0.depth_0 + other_0]) * load_rows_0(u32(0), entryPointParams_0.rows_0, entryPointParams_0.depth_0, top_0, other_0);
            other_0 = other_0 + u32(32);
            sums_0 = sums_1;
        }
    }
    else
    {
        sums_0 = _S22;
    }
    depth_sums_0[lane_0] = sums_0;
    workgroupBarrier();
    var _S23 : bool;
    if(part_0 >= u32(4))
    {
        _S23 = true;
    }
    else
    {
        _S23 = (top_0 + part_0) >= (entryPointParams_0.rows_0);
    }
    if(_S23)
    {
        _S23 = true;
    }
    else
    {
        _S23 = column_0 >= (entryPointParams_0.columns_0);
    }
    if(_S23)
    {
        return;
    }
    other_0 = u32(0);
    var total_0 : vec4<f32> = _S22;
    for(;;)
    {
        if(other_0 < u32(32))
        {
        }
        else
        {
            break;
        }
        var total_1 : vec4<f32> = total_0 + depth_sums_0[lane_0 - part_0 + other_0];
        other_0 = other_0 + u32(1);
        total_0 = total_1;
    }
    finish_0(Epilogue_x24init_0(entryPointParams_0.columns_0, entryPointParams_0.has_bias_0, entryPointParams_0.has_residual_0, entryPointParams_0.activation_0, entryPointParams_0.key_0, entryPointParams_0.threshold_0, entryPointParams_0.scale_0), total_0[part_0], top_0 + part_0, column_0);
    return;
}

