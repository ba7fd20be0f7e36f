// Generated from kernels/matmul.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) rows_0 : u32,
    @align(8) columns_0 : u32,
    @align(4) depth_0 : u32,
    @align(16) b_format_0 : u32,
    @align(4) has_bias_0 : u32,
    @align(8) has_residual_0 : u32,
    @align(4) activation_0 : u32,
    @align(16) key_0 : u32,
    @align(4) threshold_0 : u32,
    @align(8) scale_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_a_0 : array<u32>;

@binding(2) @group(0) var<storage, read> entryPointParams_b_0 : array<u32>;

@binding(3) @group(0) var<storage, read> entryPointParams_scales_0 : array<f32>;

@binding(4) @group(0) var<storage, read> entryPointParams_bias_0 : array<f32>;

@binding(5) @group(0) var<storage, read> entryPointParams_residual_0 : array<f32>;

@binding(6) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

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

fn is_nan_0( x_0 : f32) -> bool
{
    return (((bitcast<u32>((x_0))) << (u32(1)))) > u32(4278190080);
}

fn relu_0( x_1 : f32) -> f32
{
    var _S3 : f32;
    if(is_nan_0(x_1))
    {
        _S3 = x_1;
    }
    else
    {
        _S3 = max(x_1, 0.0f);
    }
    return _S3;
}

fn sigmoid_0( x_2 : f32) -> f32
{
    var _S4 : f32;
    if(is_nan_0(x_2))
    {
        _S4 = x_2;
    }
    else
    {
        _S4 = 1.0f / (1.0f + exp(min(- x_2, 80.0f)));
    }
    return _S4;
}

fn gelu_0( x_3 : f32) -> f32
{
    return x_3 * sigmoid_0(1.59576916694641113f * (x_3 + 0.04471499845385551f * x_3 * x_3 * x_3));
}

fn element_0( _S5 : u32,  _S6 : u32,  _S7 : u32) -> f32
{
    if(_S5 == u32(0))
    {
        return (bitcast<f32>((entryPointParams_b_0[_S6])));
    }
    if(_S5 == u32(3))
    {
        return f32((i32((entryPointParams_b_0[_S6 / u32(4)] << ((u32(24) - _S6 % u32(4) * u32(8))))) >> (u32(24)))) * entryPointParams_scales_0[_S7];
    }
    var bits_0 : u32 = (((entryPointParams_b_0[_S6 / u32(2)] << ((u32(16) - _S6 % u32(2) * u32(16))))) & (u32(4294901760)));
    if(_S5 == u32(1))
    {
        return (bitcast<f32>((bits_0)));
    }
    var magnitude_0 : u32 = (((bits_0 >> (u32(16)))) & (u32(32767)));
    var widened_0 : u32;
    if(magnitude_0 < u32(1024))
    {
        widened_0 = (bitcast<u32>((f32(magnitude_0) / 1.6777216e+07f)));
    }
    else
    {
        widened_0 = ((magnitude_0 << (u32(13)))) + u32(939524096);
    }
    return (bitcast<f32>(((widened_0 | (((bits_0 & (u32(2147483648)))))))));
}

fn element_1( _S8 : u32,  _S9 : u32,  _S10 : u32) -> f32
{
    if(_S8 == u32(0))
    {
        return (bitcast<f32>((entryPointParams_a_0[_S9])));
    }
    if(_S8 == u32(3))
    {
        return f32((i32((entryPointParams_a_0[_S9 / u32(4)] << ((u32(24) - _S9 % u32(4) * u32(8))))) >> (u32(24)))) * entryPointParams_scales_0[_S10];
    }
    var bits_1 : u32 = (((entryPointParams_a_0[_S9 / u32(2)] << ((u32(16) - _S9 % u32(2) * u32(16))))) & (u32(4294901760)));
    if(_S8 == u32(1))
    {
        return (bitcast<f32>((bits_1)));
    }
    var magnitude_1 : u32 = (((bits_1 >> (u32(16)))) & (u32(32767)));
    var widened_1 : u32;
    if(magnitude_1 < u32(1024))
    {
        widened_1 = (bitcast<u32>((f32(magnitude_1) / 1.6777216e+07f)));
    }
    else
    {
        widened_1 = ((magnitude_1 << (u32(13)))) + u32(939524096);
    }
    return (bitcast<f32>(((widened_1 | (((bits_1 & (u32(2147483648)))))))));
}

fn load_rows_0( _S11 : u32,  _S12 : u32,  _S13 : u32,  _S14 : u32,  _S15 : u32,  _S16 : u32) -> vec4<f32>
{
    var values_0 : vec4<f32> = vec4<f32>(0.0f);
    if(_S16 >= _S14)
    {
        return values_0;
    }
    var _S17 : bool = _S12 != u32(0);
    var stored_row_0 : u32;
    if(_S17)
    {
        stored_row_0 = _S16;
    }
    else
    {
        stored_row_0 = _S15;
    }
    var at_0 : u32;
    if(_S17)
    {
        at_0 = _S16 * _S13 + _S15;
    }
    else
    {
        at_0 = _S15 * _S14 + _S16;
    }
    if(_S15 < _S13)
    {
        values_0[u32(0)] = element_1(_S11, at_0, stored_row_0);
    }
    if(_S17)
    {
        stored_row_0 = _S16;
    }
    else
    {
        stored_row_0 = _S15 + u32(1);
    }
    if(_S17)
    {
        at_0 = _S16 * _S13 + _S15 + u32(1);
    }
    else
    {
        at_0 = (_S15 + u32(1)) * _S14 + _S16;
    }
    if((_S15 + u32(1)) < _S13)
    {
        values_0[u32(1)] = element_1(_S11, at_0, stored_row_0);
    }
    if(_S17)
    {
        stored_row_0 = _S16;
    }
    else
    {
        stored_row_0 = _S15 + u32(2);
    }
    if(_S17)
    {
        at_0 = _S16 * _S13 + _S15 + u32(2);
    }
    else
    {
        at_0 = (_S15 + u32(2)) * _S14 + _S16;
    }
    if((_S15 + u32(2)) < _S13)
    {
        values_0[u32(2)] = element_1(_S11, at_0, stored_row_0);
    }
    if(_S17)
    {
        stored_row_0 = _S16;
    }
    else
    {
        stored_row_0 = _S15 + u32(3);
    }
    if(_S17)
    {
        at_0 = _S16 * _S13 + _S15 + u32(3);
    }
    else
    {
        at_0 = (_S15 + u32(3)) * _S14 + _S16;
    }
    if((_S15 + u32(3)) < _S13)
    {
        values_0[u32(3)] = element_1(_S11, at_0, stored_row_0);
    }
    return values_0;
}

fn finish_0( _S18 : Epilogue_0,  _S19 : f32,  _S20 : u32,  _S21 : u32)
{
    var i_0 : u32 = _S20 * _S18.columns_1 + _S21;
    var _S22 : f32;
    if((_S18.has_bias_1) != u32(0))
    {
        _S22 = _S19 + entryPointParams_bias_0[_S21];
    }
    else
    {
        _S22 = _S19;
    }
    var _S23 : f32 = _S22 * dropout_factor_0(i_0, _S18.key_1, _S18.threshold_1, _S18.scale_1);
    if((_S18.has_residual_1) != u32(0))
    {
        _S22 = _S23 + entryPointParams_residual_0[i_0];
    }
    else
    {
        _S22 = _S23;
    }
    if((_S18.activation_1) == u32(1))
    {
        _S22 = relu_0(_S22);
    }
    if((_S18.activation_1) == u32(2))
    {
        _S22 = gelu_0(_S22);
    }
    entryPointParams_y_0[i_0] = _S22;
    return;
}

@compute
@workgroup_size(256, 1, 1)
fn matmul_few_rows(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var across_0 : u32 = (entryPointParams_0.columns_0 + u32(7)) / u32(8);
    var _S24 : u32 = grid_0.x;
    var _S25 : u32 = (entryPointParams_0.first_group_0 + _S24) / across_0;
    var top_0 : u32 = _S25 * u32(4);
    if(top_0 >= (entryPointParams_0.rows_0))
    {
        return;
    }
    var _S26 : u32 = (entryPointParams_0.first_group_0 + _S24) % across_0;
    var column_0 : u32 = _S26 * u32(8) + lane_0 / u32(32);
    var part_0 : u32 = lane_0 % u32(32);
    var _S27 : vec4<f32> = vec4<f32>(0.0f);
    var other_0 : u32;
    var sums_0 : vec4<f32>;
    if(column_0 < (entryPointParams_0.columns_0))
    {
        other_0 = part_0;
        sums_0 = _S27;
        for(;;)
        {
            if(other_0 < (entryPointParams_0.depth_0))
            {
            }
            else
            {
                break;
            }
            var sums_1 : vec4<f32> = sums_0 + vec4<f32>(element_0(entryPointParams_0.b_format_0, column_0 * entryPointParams_0.depth_0 + other_0, column_0)) * load_rows_0(u32(0), u32(0), entryPointParams_0.rows_0, entryPointParams_0.depth_0, top_0, other_0);
            other_0 = other_0 + u32(32);
            sums_0 = sums_1;
        }
    }
    else
    {
        sums_0 = _S27;
    }
    depth_sums_0[lane_0] = sums_0;
    workgroupBarrier();
    var _S28 : bool;
    if(part_0 >= u32(4))
    {
        _S28 = true;
    }
    else
    {
        _S28 = (top_0 + part_0) >= (entryPointParams_0.rows_0);
    }
    if(_S28)
    {
        _S28 = true;
    }
    else
    {
        _S28 = column_0 >= (entryPointParams_0.columns_0);
    }
    if(_S28)
    {
        return;
    }
    other_0 = u32(0);
    var total_0 : vec4<f32> = _S27;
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

