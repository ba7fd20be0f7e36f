// Generated from kernels/matmul.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) rows_0 : u32,
    @align(8) columns_0 : u32,
    @align(4) depth_0 : u32,
    @align(16) a_is_transposed_0 : u32,
    @align(4) b_is_transposed_0 : u32,
    @align(8) b_format_0 : u32,
    @align(4) has_bias_0 : u32,
    @align(16) has_residual_0 : u32,
    @align(4) activation_0 : u32,
    @align(8) key_0 : u32,
    @align(4) threshold_0 : u32,
    @align(16) scale_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_a_0 : array<u32>;

@binding(2) @group(0) var<storage, read> entryPointParams_b_0 : array<u32>;

@binding(3) @group(0) var<storage, read> entryPointParams_scales_0 : array<f32>;

@binding(4) @group(0) var<storage, read> entryPointParams_bias_0 : array<f32>;

@binding(5) @group(0) var<storage, read> entryPointParams_residual_0 : array<f32>;

@binding(6) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

fn load_position_0( lane_0 : u32,  is_transposed_0 : u32) -> vec2<u32>
{
    var _S1 : vec2<u32>;
    if(is_transposed_0 != u32(0))
    {
        _S1 = vec2<u32>(lane_0 / u32(16), lane_0 % u32(16));
    }
    else
    {
        _S1 = vec2<u32>(lane_0 % u32(16), lane_0 / u32(16));
    }
    return _S1;
}

var<workgroup> a_tile_0 : array<vec4<f32>, i32(272)>;

var<workgroup> b_tile_0 : array<vec4<f32>, i32(272)>;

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
    var _S2 : Epilogue_0;
    _S2.columns_1 = columns_2;
    _S2.has_bias_1 = has_bias_2;
    _S2.has_residual_1 = has_residual_2;
    _S2.activation_1 = activation_2;
    _S2.key_1 = key_2;
    _S2.threshold_1 = threshold_2;
    _S2.scale_1 = scale_2;
    return _S2;
}

fn dropout_factor_0( index_0 : u32,  key_3 : u32,  threshold_3 : u32,  scale_3 : f32) -> f32
{
    var hash_0 : u32 = index_0 * u32(2654435761) + key_3;
    var hash_1 : u32 = ((hash_0 ^ (((hash_0 >> (u32(16))))))) * u32(2246822507);
    var _S3 : f32;
    if((((hash_1 ^ (((hash_1 >> (u32(13))))))) * u32(3266489909)) < threshold_3)
    {
        _S3 = 0.0f;
    }
    else
    {
        _S3 = scale_3;
    }
    return _S3;
}

fn is_nan_0( x_0 : f32) -> bool
{
    return (((bitcast<u32>((x_0))) << (u32(1)))) > u32(4278190080);
}

fn relu_0( x_1 : f32) -> f32
{
    var _S4 : f32;
    if(is_nan_0(x_1))
    {
        _S4 = x_1;
    }
    else
    {
        _S4 = max(x_1, 0.0f);
    }
    return _S4;
}

fn sigmoid_0( x_2 : f32) -> f32
{
    var _S5 : f32;
    if(is_nan_0(x_2))
    {
        _S5 = x_2;
    }
    else
    {
        _S5 = 1.0f / (1.0f + exp(min(- x_2, 80.0f)));
    }
    return _S5;
}

fn gelu_0( x_3 : f32) -> f32
{
    return x_3 * sigmoid_0(1.59576916694641113f * (x_3 + 0.04471499845385551f * x_3 * x_3 * x_3));
}

fn element_0( _S6 : u32,  _S7 : u32,  _S8 : u32) -> f32
{
    if(_S6 == u32(0))
    {
        return (bitcast<f32>((entryPointParams_a_0[_S7])));
    }
    if(_S6 == u32(3))
    {
        return f32((i32((entryPointParams_a_0[_S7 / u32(4)] << ((u32(24) - _S7 % u32(4) * u32(8))))) >> (u32(24)))) * entryPointParams_scales_0[_S8];
    }
    var bits_0 : u32 = (((entryPointParams_a_0[_S7 / u32(2)] << ((u32(16) - _S7 % u32(2) * u32(16))))) & (u32(4294901760)));
    if(_S6 == u32(1))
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

fn load_rows_0( _S9 : u32,  _S10 : u32,  _S11 : u32,  _S12 : u32,  _S13 : u32,  _S14 : u32) -> vec4<f32>
{
    var values_0 : vec4<f32> = vec4<f32>(0.0f);
    if(_S14 >= _S12)
    {
        return values_0;
    }
    var _S15 : bool = _S10 != u32(0);
    var stored_row_0 : u32;
    if(_S15)
    {
        stored_row_0 = _S14;
    }
    else
    {
        stored_row_0 = _S13;
    }
    var at_0 : u32;
    if(_S15)
    {
        at_0 = _S14 * _S11 + _S13;
    }
    else
    {
        at_0 = _S13 * _S12 + _S14;
    }
    if(_S13 < _S11)
    {
        values_0[u32(0)] = element_0(_S9, at_0, stored_row_0);
    }
    if(_S15)
    {
        stored_row_0 = _S14;
    }
    else
    {
        stored_row_0 = _S13 + u32(1);
    }
    if(_S15)
    {
        at_0 = _S14 * _S11 + _S13 + u32(1);
    }
    else
    {
        at_0 = (_S13 + u32(1)) * _S12 + _S14;
    }
    if((_S13 + u32(1)) < _S11)
    {
        values_0[u32(1)] = element_0(_S9, at_0, stored_row_0);
    }
    if(_S15)
    {
        stored_row_0 = _S14;
    }
    else
    {
        stored_row_0 = _S13 + u32(2);
    }
    if(_S15)
    {
        at_0 = _S14 * _S11 + _S13 + u32(2);
    }
    else
    {
        at_0 = (_S13 + u32(2)) * _S12 + _S14;
    }
    if((_S13 + u32(2)) < _S11)
    {
        values_0[u32(2)] = element_0(_S9, at_0, stored_row_0);
    }
    if(_S15)
    {
        stored_row_0 = _S14;
    }
    else
    {
        stored_row_0 = _S13 + u32(3);
    }
    if(_S15)
    {
        at_0 = _S14 * _S11 + _S13 + u32(3);
    }
    else
    {
        at_0 = (_S13 + u32(3)) * _S12 + _S14;
    }
    if((_S13 + u32(3)) < _S11)
    {
        values_0[u32(3)] = element_0(_S9, at_0, stored_row_0);
    }
    return values_0;
}

fn element_1( _S16 : u32,  _S17 : u32,  _S18 : u32) -> f32
{
    if(_S16 == u32(0))
    {
        return (bitcast<f32>((entryPointParams_b_0[_S17])));
    }
    if(_S16 == u32(3))
    {
        return f32((i32((entryPointParams_b_0[_S17 / u32(4)] << ((u32(24) - _S17 % u32(4) * u32(8))))) >> (u32(24)))) * entryPointParams_scales_0[_S18];
    }
    var bits_1 : u32 = (((entryPointParams_b_0[_S17 / u32(2)] << ((u32(16) - _S17 % u32(2) * u32(16))))) & (u32(4294901760)));
    if(_S16 == u32(1))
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

fn load_rows_1( _S19 : u32,  _S20 : u32,  _S21 : u32,  _S22 : u32,  _S23 : u32,  _S24 : u32) -> vec4<f32>
{
    var values_1 : vec4<f32> = vec4<f32>(0.0f);
    if(_S24 >= _S22)
    {
        return values_1;
    }
    var _S25 : bool = _S20 != u32(0);
    var stored_row_1 : u32;
    if(_S25)
    {
        stored_row_1 = _S24;
    }
    else
    {
        stored_row_1 = _S23;
    }
    var at_1 : u32;
    if(_S25)
    {
        at_1 = _S24 * _S21 + _S23;
    }
    else
    {
        at_1 = _S23 * _S22 + _S24;
    }
    if(_S23 < _S21)
    {
        values_1[u32(0)] = element_1(_S19, at_1, stored_row_1);
    }
    if(_S25)
    {
        stored_row_1 = _S24;
    }
    else
    {
        stored_row_1 = _S23 + u32(1);
    }
    if(_S25)
    {
        at_1 = _S24 * _S21 + _S23 + u32(1);
    }
    else
    {
        at_1 = (_S23 + u32(1)) * _S22 + _S24;
    }
    if((_S23 + u32(1)) < _S21)
    {
        values_1[u32(1)] = element_1(_S19, at_1, stored_row_1);
    }
    if(_S25)
    {
        stored_row_1 = _S24;
    }
    else
    {
        stored_row_1 = _S23 + u32(2);
    }
    if(_S25)
    {
        at_1 = _S24 * _S21 + _S23 + u32(2);
    }
    else
    {
        at_1 = (_S23 + u32(2)) * _S22 + _S24;
    }
    if((_S23 + u32(2)) < _S21)
    {
        values_1[u32(2)] = element_1(_S19, at_1, stored_row_1);
    }
    if(_S25)
    {
        stored_row_1 = _S24;
    }
    else
    {
        stored_row_1 = _S23 + u32(3);
    }
    if(_S25)
    {
        at_1 = _S24 * _S21 + _S23 + u32(3);
    }
    else
    {
        at_1 = (_S23 + u32(3)) * _S22 + _S24;
    }
    if((_S23 + u32(3)) < _S21)
    {
        values_1[u32(3)] = element_1(_S19, at_1, stored_row_1);
    }
    return values_1;
}

fn finish_0( _S26 : Epilogue_0,  _S27 : f32,  _S28 : u32,  _S29 : u32)
{
    var i_0 : u32 = _S28 * _S26.columns_1 + _S29;
    var _S30 : f32;
    if((_S26.has_bias_1) != u32(0))
    {
        _S30 = _S27 + entryPointParams_bias_0[_S29];
    }
    else
    {
        _S30 = _S27;
    }
    var _S31 : f32 = _S30 * dropout_factor_0(i_0, _S26.key_1, _S26.threshold_1, _S26.scale_1);
    if((_S26.has_residual_1) != u32(0))
    {
        _S30 = _S31 + entryPointParams_residual_0[i_0];
    }
    else
    {
        _S30 = _S31;
    }
    if((_S26.activation_1) == u32(1))
    {
        _S30 = relu_0(_S30);
    }
    if((_S26.activation_1) == u32(2))
    {
        _S30 = gelu_0(_S30);
    }
    entryPointParams_y_0[i_0] = _S30;
    return;
}

@compute
@workgroup_size(256, 1, 1)
fn matmul(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_1 : u32)
{
    var across_0 : u32 = (entryPointParams_0.columns_0 + u32(64) - u32(1)) / u32(64);
    var _S32 : u32 = grid_0.x;
    var _S33 : u32 = (entryPointParams_0.first_group_0 + _S32) / across_0;
    var top_0 : u32 = _S33 * u32(64);
    var _S34 : u32 = (entryPointParams_0.first_group_0 + _S32) % across_0;
    var left_0 : u32 = _S34 * u32(64);
    if(top_0 >= (entryPointParams_0.rows_0))
    {
        return;
    }
    var a_at_0 : vec2<u32> = load_position_0(lane_1, entryPointParams_0.a_is_transposed_0);
    var b_at_0 : vec2<u32> = load_position_0(lane_1, entryPointParams_0.b_is_transposed_0);
    var _S35 : u32 = a_at_0.y;
    var a_first_0 : u32 = top_0 + u32(4) * _S35;
    var _S36 : u32 = b_at_0.y;
    var b_first_0 : u32 = left_0 + u32(4) * _S36;
    var _S37 : vec4<f32> = vec4<f32>(0.0f);
    var sums_0 : array<vec4<f32>, i32(4)>;
    sums_0[i32(0)] = _S37;
    sums_0[i32(1)] = _S37;
    sums_0[i32(2)] = _S37;
    sums_0[i32(3)] = _S37;
    var _S38 : u32 = a_at_0.x;
    var _S39 : vec4<f32> = load_rows_0(u32(0), entryPointParams_0.a_is_transposed_0, entryPointParams_0.rows_0, entryPointParams_0.depth_0, a_first_0, _S38);
    var _S40 : u32 = b_at_0.x;
    var _S41 : vec4<f32> = load_rows_1(entryPointParams_0.b_format_0, entryPointParams_0.b_is_transposed_0, entryPointParams_0.columns_0, entryPointParams_0.depth_0, b_first_0, _S40);
    var done_0 : u32 = u32(0);
    var a_next_0 : vec4<f32> = _S39;
    var b_next_0 : vec4<f32> = _S41;
    for(;;)
    {
        if(done_0 < (entryPointParams_0.depth_0))
        {
        }
        else
        {
            break;
        }
        a_tile_0[_S38 * u32(17) + _S35] = a_next_0;
        b_tile_0[_S40 * u32(17) + _S36] = b_next_0;
        workgroupBarrier();
        var next_0 : u32 = done_0 + u32(16);
        var _S42 : vec4<f32> = load_rows_0(u32(0), entryPointParams_0.a_is_transposed_0, entryPointParams_0.rows_0, entryPointParams_0.depth_0, a_first_0, next_0 + _S38);
        var _S43 : vec4<f32> = load_rows_1(entryPointParams_0.b_format_0, entryPointParams_0.b_is_transposed_0, entryPointParams_0.columns_0, entryPointParams_0.depth_0, b_first_0, next_0 + _S40);
        var _S44 : u32 = lane_1 % u32(16);
        var _S45 : vec4<f32> = sums_0[i32(1)] + vec4<f32>(a_tile_0[lane_1 / u32(16)].y) * b_tile_0[_S44] + vec4<f32>(a_tile_0[u32(17) + lane_1 / u32(16)].y) * b_tile_0[u32(17) + _S44] + vec4<f32>(a_tile_0[u32(34) + lane_1 / u32(16)].y) * b_tile_0[u32(34) + _S44] + vec4<f32>(a_tile_0[u32(51) + lane_1 / u32(16)].y) * b_tile_0[u32(51) + _S44] + vec4<f32>(a_tile_0[u32(68) + lane_1 / u32(16)].y) * b_tile_0[u32(68) + _S44] + vec4<f32>(a_tile_0[u32(85) + lane_1 / u32(16)].y) * b_tile_0[u32(85) + _S44] + vec4<f32>(a_tile_0[u32(102) + lane_1 / u32(16)].y) * b_tile_0[u32(102) + _S44] + vec4<f32>(a_tile_0[u32(119) + lane_1 / u32(16)].y) * b_tile_0[u32(119) + _S44] + vec4<f32>(a_tile_0[u32(136) + lane_1 / u32(16)].y) * b_tile_0[u32(136) + _S44] + vec4<f32>(a_tile_0[u32(153) + lane_1 / u32(16)].y) * b_tile_0[u32(153) + _S44] + vec4<f32>(a_tile_0[u32(170) + lane_1 / u32(16)].y) * b_tile_0[u32(170) + _S44] + vec4<f32>(a_tile_0[u32(187) + lane_1 / u32(16)].y) * b_tile_0[u32(187) + _S44] + vec4<f32>(a_tile_0[u32(204) + lane_1 / u32(16)].y) * b_tile_0[u32(204) + _S44] + vec4<f32>(a_tile_0[u32(221) + lane_1 / u32(16)].y) * b_tile_0[u32(221) + _S44] + vec4<f32>(a_tile_0[u32(238) + lane_1 / u32(16)].y) * b_tile_0[u32(238) + _S44];
        var _S46 : vec4<f32> = sums_0[i32(2)] + vec4<f32>(a_tile_0[lane_1 / u32(16)].z) * b_tile_0[_S44] + vec4<f32>(a_tile_0[u32(17) + lane_1 / u32(16)].z) * b_tile_0[u32(17) + _S44] + vec4<f32>(a_tile_0[u32(34) + lane_1 / u32(16)].z) * b_tile_0[u32(34) + _S44] + vec4<f32>(a_tile_0[u32(51) + lane_1 / u32(16)].z) * b_tile_0[u32(51) + _S44] + vec4<f32>(a_tile_0[u32(68) + lane_1 / u32(16)].z) * b_tile_0[u32(68) + _S44] + vec4<f32>(a_tile_0[u32(85) + lane_1 / u32(16)].z) * b_tile_0[u32(85) + _S44] + vec4<f32>(a_tile_0[u32(102) + lane_1 / u32(16)].z) * b_tile_0[u32(102) + _S44] + vec4<f32>(a_tile_0[u32(119) + lane_1 / u32(16)].z) * b_tile_0[u32(119) + _S44] + vec4<f32>(a_tile_0[u32(136) + lane_1 / u32(16)].z) * b_tile_0[u32(136) + _S44] + vec4<f32>(a_tile_0[u32(153) + lane_1 / u32(16)].z) * b_tile_0[u32(153) + _S44] + vec4<f32>(a_tile_0[u32(170) + lane_1 / u32(16)].z) * b_tile_0[u32(170) + _S44] + vec4<f32>(a_tile_0[u32(187) + lane_1 / u32(16)].z) * b_tile_0[u32(187) + _S44] + vec4<f32>(a_tile_0[u32(204) + lane_1 / u32(16)].z) * b_tile_0[u32(204) + _S44] + vec4<f32>(a_tile_0[u32(221) + lane_1 / u32(16)].z) * b_tile_0[u32(221) + _S44] + vec4<f32>(a_tile_0[u32(238) + lane_1 / u32(16)].z) * b_tile_0[u32(238) + _S44];
        var _S47 : vec4<f32> = sums_0[i32(3)] + vec4<f32>(a_tile_0[lane_1 / u32(16)].w) * b_tile_0[_S44] + vec4<f32>(a_tile_0[u32(17) + lane_1 / u32(16)].w) * b_tile_0[u32(17) + _S44] + vec4<f32>(a_tile_0[u32(34) + lane_1 / u32(16)].w) * b_tile_0[u32(34) + _S44] + vec4<f32>(a_tile_0[u32(51) + lane_1 / u32(16)].w) * b_tile_0[u32(51) + _S44] + vec4<f32>(a_tile_0[u32(68) + lane_1 / u32(16)].w) * b_tile_0[u32(68) + _S44] + vec4<f32>(a_tile_0[u32(85) + lane_1 / u32(16)].w) * b_tile_0[u32(85) + _S44] + vec4<f32>(a_tile_0[u32(102) + lane_1 / u32(16)].w) * b_tile_0[u32(102) + _S44] + vec4<f32>(a_tile_0[u32(119) + lane_1 / u32(16)].w) * b_tile_0[u32(119) + _S44] + vec4<f32>(a_tile_0[u32(136) + lane_1 / u32(16)].w) * b_tile_0[u32(136) + _S44] + vec4<f32>(a_tile_0[u32(153) + lane_1 / u32(16)].w) * b_tile_0[u32(153) + _S44] + vec4<f32>(a_tile_0[u32(170) + lane_1 / u32(16)].w) * b_tile_0[u32(170) + _S44] + vec4<f32>(a_tile_0[u32(187) + lane_1 / u32(16)].w) * b_tile_0[u32(187) + _S44] + vec4<f32>(a_tile_0[u32(204) + lane_1 / u32(16)].w) * b_tile_0[u32(204) + _S44] + vec4<f32>(a_tile_0[u32(221) + lane_1 / u32(16)].w) * b_tile_0[u32(221) + _S44] + vec4<f32>(a_tile_0[u32(238) + lane_1 / u32(16)].w) * b_tile_0[u32(238) + _S44];
        sums_0[i32(0)] = sums_0[i32(0)] + vec4<f32>(a_tile_0[lane_1 / u32(16)].x) * b_tile_0[_S44] + vec4<f32>(a_tile_0[u32(17) + lane_1 / u32(16)].x) * b_tile_0[u32(17) + _S44] + vec4<f32>(a_tile_0[u32(34) + lane_1 / u32(16)].x) * b_tile_0[u32(34) + _S44] + vec4<f32>(a_tile_0[u32(51) + lane_1 / u32(16)].x) * b_tile_0[u32(51) + _S44] + vec4<f32>(a_tile_0[u32(68) + lane_1 / u32(16)].x) * b_tile_0[u32(68) + _S44] + vec4<f32>(a_tile_0[u32(85) + lane_1 / u32(16)].x) * b_tile_0[u32(85) + _S44] + vec4<f32>(a_tile_0[u32(102) + lane_1 / u32(16)].x) * b_tile_0[u32(102) + _S44] + vec4<f32>(a_tile_0[u32(119) + lane_1 / u32(16)].x) * b_tile_0[u32(119) + _S44] + vec4<f32>(a_tile_0[u32(136) + lane_1 / u32(16)].x) * b_tile_0[u32(136) + _S44] + vec4<f32>(a_tile_0[u32(153) + lane_1 / u32(16)].x) * b_tile_0[u32(153) + _S44] + vec4<f32>(a_tile_0[u32(170) + lane_1 / u32(16)].x) * b_tile_0[u32(170) + _S44] + vec4<f32>(a_tile_0[u32(187) + lane_1 / u32(16)].x) * b_tile_0[u32(187) + _S44] + vec4<f32>(a_tile_0[u32(204) + lane_1 / u32(16)].x) * b_tile_0[u32(204) + _S44] + vec4<f32>(a_tile_0[u32(221) + lane_1 / u32(16)].x) * b_tile_0[u32(221) + _S44] + vec4<f32>(a_tile_0[u32(238) + lane_1 / u32(16)].x) * b_tile_0[u32(238) + _S44] + vec4<f32>(a_tile_0[u32(255) + lane_1 / u32(16)].x) * b_tile_0[u32(255) + _S44];
        sums_0[i32(1)] = _S45 + vec4<f32>(a_tile_0[u32(255) + lane_1 / u32(16)].y) * b_tile_0[u32(255) + _S44];
        sums_0[i32(2)] = _S46 + vec4<f32>(a_tile_0[u32(255) + lane_1 / u32(16)].z) * b_tile_0[u32(255) + _S44];
        sums_0[i32(3)] = _S47 + vec4<f32>(a_tile_0[u32(255) + lane_1 / u32(16)].w) * b_tile_0[u32(255) + _S44];
        workgroupBarrier();
        done_0 = next_0;
        a_next_0 = _S42;
        b_next_0 = _S43;
    }
    var _S48 : Epilogue_0 = Epilogue_x24init_0(entryPointParams_0.columns_0, entryPointParams_0.has_bias_0, entryPointParams_0.has_residual_0, entryPointParams_0.activation_0, entryPointParams_0.key_0, entryPointParams_0.threshold_0, entryPointParams_0.scale_0);
    var _S49 : u32 = top_0 + lane_1 / u32(16) * u32(4);
    var _S50 : u32 = left_0 + lane_1 % u32(16) * u32(4);
    var _S51 : bool;
    if(_S49 < (entryPointParams_0.rows_0))
    {
        _S51 = _S50 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(0)][u32(0)], _S49, _S50);
    }
    var _S52 : u32 = top_0 + lane_1 / u32(16) * u32(4);
    var column_0 : u32 = _S50 + u32(1);
    if(_S52 < (entryPointParams_0.rows_0))
    {
        _S51 = column_0 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(0)][u32(1)], _S52, column_0);
    }
    var _S53 : u32 = top_0 + lane_1 / u32(16) * u32(4);
    var column_1 : u32 = _S50 + u32(2);
    if(_S53 < (entryPointParams_0.rows_0))
    {
        _S51 = column_1 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(0)][u32(2)], _S53, column_1);
    }
    var _S54 : u32 = top_0 + lane_1 / u32(16) * u32(4);
    var column_2 : u32 = _S50 + u32(3);
    if(_S54 < (entryPointParams_0.rows_0))
    {
        _S51 = column_2 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(0)][u32(3)], _S54, column_2);
    }
    var row_0 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(1);
    if(row_0 < (entryPointParams_0.rows_0))
    {
        _S51 = _S50 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(1)][u32(0)], row_0, _S50);
    }
    var row_1 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(1);
    if(row_1 < (entryPointParams_0.rows_0))
    {
        _S51 = column_0 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(1)][u32(1)], row_1, column_0);
    }
    var row_2 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(1);
    if(row_2 < (entryPointParams_0.rows_0))
    {
        _S51 = column_1 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(1)][u32(2)], row_2, column_1);
    }
    var row_3 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(1);
    if(row_3 < (entryPointParams_0.rows_0))
    {
        _S51 = column_2 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(1)][u32(3)], row_3, column_2);
    }
    var row_4 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(2);
    if(row_4 < (entryPointParams_0.rows_0))
    {
        _S51 = _S50 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(2)][u32(0)], row_4, _S50);
    }
    var row_5 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(2);
    if(row_5 < (entryPointParams_0.rows_0))
    {
        _S51 = column_0 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(2)][u32(1)], row_5, column_0);
    }
    var row_6 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(2);
    if(row_6 < (entryPointParams_0.rows_0))
    {
        _S51 = column_1 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(2)][u32(2)], row_6, column_1);
    }
    var row_7 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(2);
    if(row_7 < (entryPointParams_0.rows_0))
    {
        _S51 = column_2 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(2)][u32(3)], row_7, column_2);
    }
    var row_8 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(3);
    if(row_8 < (entryPointParams_0.rows_0))
    {
        _S51 = _S50 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(3)][u32(0)], row_8, _S50);
    }
    var row_9 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(3);
    if(row_9 < (entryPointParams_0.rows_0))
    {
        _S51 = column_0 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(3)][u32(1)], row_9, column_0);
    }
    var row_10 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(3);
    if(row_10 < (entryPointParams_0.rows_0))
    {
        _S51 = column_1 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(3)][u32(2)], row_10, column_1);
    }
    var row_11 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(3);
    if(row_11 < (entryPointParams_0.rows_0))
    {
        _S51 = column_2 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S51 = false;
    }
    if(_S51)
    {
        finish_0(_S48, sums_0[u32(3)][u32(3)], row_11, column_2);
    }
    return;
}

