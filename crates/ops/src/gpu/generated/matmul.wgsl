// Generated from kernels/matmul.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) rows_0 : u32,
    @align(4) columns_0 : u32,
    @align(8) depth_0 : u32,
    @align(4) a_is_transposed_0 : u32,
    @align(16) b_is_transposed_0 : u32,
    @align(4) has_bias_0 : u32,
    @align(8) has_residual_0 : u32,
    @align(4) activation_0 : u32,
    @align(16) key_0 : u32,
    @align(4) threshold_0 : u32,
    @align(8) scale_0 : f32,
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

fn relu_0( x_0 : f32) -> f32
{
    var _S4 : f32;
    if(x_0 < 0.0f)
    {
        _S4 = 0.0f;
    }
    else
    {
        _S4 = x_0;
    }
    return _S4;
}

fn sigmoid_0( x_1 : f32) -> f32
{
    var _S5 : f32;
    if(x_1 < -80.0f)
    {
        _S5 = 80.0f;
    }
    else
    {
        _S5 = - x_1;
    }
    return 1.0f / (1.0f + exp(_S5));
}

fn gelu_0( x_2 : f32) -> f32
{
    return x_2 * sigmoid_0(1.59576916694641113f * (x_2 + 0.04471499845385551f * x_2 * x_2 * x_2));
}

fn load_rows_0( _S6 : u32,  _S7 : u32,  _S8 : u32,  _S9 : u32,  _S10 : u32) -> vec4<f32>
{
    var values_0 : vec4<f32> = vec4<f32>(0.0f);
    if(_S10 >= _S8)
    {
        return values_0;
    }
    var _S11 : bool = _S6 != u32(0);
    var step_0 : u32;
    if(_S11)
    {
        step_0 = u32(1);
    }
    else
    {
        step_0 = _S8;
    }
    var _S12 : u32 = _S9 * step_0;
    var _S13 : u32;
    if(_S11)
    {
        _S13 = _S10 * _S7;
    }
    else
    {
        _S13 = _S10;
    }
    var at_0 : u32 = _S12 + _S13;
    if(_S9 < _S7)
    {
        values_0[i32(0)] = entryPointParams_a_0[at_0];
    }
    if((_S9 + u32(1)) < _S7)
    {
        values_0[i32(1)] = entryPointParams_a_0[at_0 + step_0];
    }
    if((_S9 + u32(2)) < _S7)
    {
        values_0[i32(2)] = entryPointParams_a_0[at_0 + u32(2) * step_0];
    }
    if((_S9 + u32(3)) < _S7)
    {
        values_0[i32(3)] = entryPointParams_a_0[at_0 + u32(3) * step_0];
    }
    return values_0;
}

fn load_rows_1( _S14 : u32,  _S15 : u32,  _S16 : u32,  _S17 : u32,  _S18 : u32) -> vec4<f32>
{
    var values_1 : vec4<f32> = vec4<f32>(0.0f);
    if(_S18 >= _S16)
    {
        return values_1;
    }
    var _S19 : bool = _S14 != u32(0);
    var step_1 : u32;
    if(_S19)
    {
        step_1 = u32(1);
    }
    else
    {
        step_1 = _S16;
    }
    var _S20 : u32 = _S17 * step_1;
    var _S21 : u32;
    if(_S19)
    {
        _S21 = _S18 * _S15;
    }
    else
    {
        _S21 = _S18;
    }
    var at_1 : u32 = _S20 + _S21;
    if(_S17 < _S15)
    {
        values_1[i32(0)] = entryPointParams_b_0[at_1];
    }
    if((_S17 + u32(1)) < _S15)
    {
        values_1[i32(1)] = entryPointParams_b_0[at_1 + step_1];
    }
    if((_S17 + u32(2)) < _S15)
    {
        values_1[i32(2)] = entryPointParams_b_0[at_1 + u32(2) * step_1];
    }
    if((_S17 + u32(3)) < _S15)
    {
        values_1[i32(3)] = entryPointParams_b_0[at_1 + u32(3) * step_1];
    }
    return values_1;
}

fn finish_0( _S22 : Epilogue_0,  _S23 : f32,  _S24 : u32,  _S25 : u32)
{
    var i_0 : u32 = _S24 * _S22.columns_1 + _S25;
    var _S26 : f32;
    if((_S22.has_bias_1) != u32(0))
    {
        _S26 = _S23 + entryPointParams_bias_0[_S25];
    }
    else
    {
        _S26 = _S23;
    }
    var _S27 : f32 = _S26 * dropout_factor_0(i_0, _S22.key_1, _S22.threshold_1, _S22.scale_1);
    if((_S22.has_residual_1) != u32(0))
    {
        _S26 = _S27 + entryPointParams_residual_0[i_0];
    }
    else
    {
        _S26 = _S27;
    }
    if((_S22.activation_1) == u32(1))
    {
        _S26 = relu_0(_S26);
    }
    if((_S22.activation_1) == u32(2))
    {
        _S26 = gelu_0(_S26);
    }
    entryPointParams_y_0[i_0] = _S26;
    return;
}

@compute
@workgroup_size(256, 1, 1)
fn matmul(@builtin(workgroup_id) grid_1 : vec3<u32>, @builtin(local_invocation_index) lane_1 : u32)
{
    var across_0 : u32 = (entryPointParams_0.columns_0 + u32(64) - u32(1)) / u32(64);
    var _S28 : u32 = group_index_0(grid_1);
    var _S29 : u32 = _S28 / across_0;
    var top_0 : u32 = _S29 * u32(64);
    var _S30 : u32 = _S28 % across_0;
    var left_0 : u32 = _S30 * u32(64);
    if(top_0 >= (entryPointParams_0.rows_0))
    {
        return;
    }
    var a_at_0 : vec2<u32> = load_position_0(lane_1, entryPointParams_0.a_is_transposed_0);
    var b_at_0 : vec2<u32> = load_position_0(lane_1, entryPointParams_0.b_is_transposed_0);
    var _S31 : u32 = a_at_0.y;
    var a_first_0 : u32 = top_0 + u32(4) * _S31;
    var _S32 : u32 = b_at_0.y;
    var b_first_0 : u32 = left_0 + u32(4) * _S32;
    var _S33 : vec4<f32> = vec4<f32>(0.0f);
    var sums_0 : array<vec4<f32>, i32(4)>;
    sums_0[i32(0)] = _S33;
    sums_0[i32(1)] = _S33;
    sums_0[i32(2)] = _S33;
    sums_0[i32(3)] = _S33;
    var _S34 : u32 = a_at_0.x;
    var _S35 : vec4<f32> = load_rows_0(entryPointParams_0.a_is_transposed_0, entryPointParams_0.rows_0, entryPointParams_0.depth_0, a_first_0, _S34);
    var _S36 : u32 = b_at_0.x;
    var _S37 : vec4<f32> = load_rows_1(entryPointParams_0.b_is_transposed_0, entryPointParams_0.columns_0, entryPointParams_0.depth_0, b_first_0, _S36);
    var done_0 : u32 = u32(0);
    var a_next_0 : vec4<f32> = _S35;
    var b_next_0 : vec4<f32> = _S37;
    for(;;)
    {
        if(done_0 < (entryPointParams_0.depth_0))
        {
        }
        else
        {
            break;
        }
        a_tile_0[_S34 * u32(17) + _S31] = a_next_0;
        b_tile_0[_S36 * u32(17) + _S32] = b_next_0;
        workgroupBarrier();
        var next_0 : u32 = done_0 + u32(16);
        var _S38 : vec4<f32> = load_rows_0(entryPointParams_0.a_is_transposed_0, entryPointParams_0.rows_0, entryPointParams_0.depth_0, a_first_0, next_0 + _S34);
        var _S39 : vec4<f32> = load_rows_1(entryPointParams_0.b_is_transposed_0, entryPointParams_0.columns_0, entryPointParams_0.depth_0, b_first_0, next_0 + _S36);
        var _S40 : u32 = lane_1 % u32(16);
        var _S41 : vec4<f32> = sums_0[i32(1)] + vec4<f32>(a_tile_0[lane_1 / u32(16)].y) * b_tile_0[_S40] + vec4<f32>(a_tile_0[u32(17) + lane_1 / u32(16)].y) * b_tile_0[u32(17) + _S40] + vec4<f32>(a_tile_0[u32(34) + lane_1 / u32(16)].y) * b_tile_0[u32(34) + _S40] + vec4<f32>(a_tile_0[u32(51) + lane_1 / u32(16)].y) * b_tile_0[u32(51) + _S40] + vec4<f32>(a_tile_0[u32(68) + lane_1 / u32(16)].y) * b_tile_0[u32(68) + _S40] + vec4<f32>(a_tile_0[u32(85) + lane_1 / u32(16)].y) * b_tile_0[u32(85) + _S40] + vec4<f32>(a_tile_0[u32(102) + lane_1 / u32(16)].y) * b_tile_0[u32(102) + _S40] + vec4<f32>(a_tile_0[u32(119) + lane_1 / u32(16)].y) * b_tile_0[u32(119) + _S40] + vec4<f32>(a_tile_0[u32(136) + lane_1 / u32(16)].y) * b_tile_0[u32(136) + _S40] + vec4<f32>(a_tile_0[u32(153) + lane_1 / u32(16)].y) * b_tile_0[u32(153) + _S40] + vec4<f32>(a_tile_0[u32(170) + lane_1 / u32(16)].y) * b_tile_0[u32(170) + _S40] + vec4<f32>(a_tile_0[u32(187) + lane_1 / u32(16)].y) * b_tile_0[u32(187) + _S40] + vec4<f32>(a_tile_0[u32(204) + lane_1 / u32(16)].y) * b_tile_0[u32(204) + _S40] + vec4<f32>(a_tile_0[u32(221) + lane_1 / u32(16)].y) * b_tile_0[u32(221) + _S40] + vec4<f32>(a_tile_0[u32(238) + lane_1 / u32(16)].y) * b_tile_0[u32(238) + _S40];
        var _S42 : vec4<f32> = sums_0[i32(2)] + vec4<f32>(a_tile_0[lane_1 / u32(16)].z) * b_tile_0[_S40] + vec4<f32>(a_tile_0[u32(17) + lane_1 / u32(16)].z) * b_tile_0[u32(17) + _S40] + vec4<f32>(a_tile_0[u32(34) + lane_1 / u32(16)].z) * b_tile_0[u32(34) + _S40] + vec4<f32>(a_tile_0[u32(51) + lane_1 / u32(16)].z) * b_tile_0[u32(51) + _S40] + vec4<f32>(a_tile_0[u32(68) + lane_1 / u32(16)].z) * b_tile_0[u32(68) + _S40] + vec4<f32>(a_tile_0[u32(85) + lane_1 / u32(16)].z) * b_tile_0[u32(85) + _S40] + vec4<f32>(a_tile_0[u32(102) + lane_1 / u32(16)].z) * b_tile_0[u32(102) + _S40] + vec4<f32>(a_tile_0[u32(119) + lane_1 / u32(16)].z) * b_tile_0[u32(119) + _S40] + vec4<f32>(a_tile_0[u32(136) + lane_1 / u32(16)].z) * b_tile_0[u32(136) + _S40] + vec4<f32>(a_tile_0[u32(153) + lane_1 / u32(16)].z) * b_tile_0[u32(153) + _S40] + vec4<f32>(a_tile_0[u32(170) + lane_1 / u32(16)].z) * b_tile_0[u32(170) + _S40] + vec4<f32>(a_tile_0[u32(187) + lane_1 / u32(16)].z) * b_tile_0[u32(187) + _S40] + vec4<f32>(a_tile_0[u32(204) + lane_1 / u32(16)].z) * b_tile_0[u32(204) + _S40] + vec4<f32>(a_tile_0[u32(221) + lane_1 / u32(16)].z) * b_tile_0[u32(221) + _S40] + vec4<f32>(a_tile_0[u32(238) + lane_1 / u32(16)].z) * b_tile_0[u32(238) + _S40];
        var _S43 : vec4<f32> = sums_0[i32(3)] + vec4<f32>(a_tile_0[lane_1 / u32(16)].w) * b_tile_0[_S40] + vec4<f32>(a_tile_0[u32(17) + lane_1 / u32(16)].w) * b_tile_0[u32(17) + _S40] + vec4<f32>(a_tile_0[u32(34) + lane_1 / u32(16)].w) * b_tile_0[u32(34) + _S40] + vec4<f32>(a_tile_0[u32(51) + lane_1 / u32(16)].w) * b_tile_0[u32(51) + _S40] + vec4<f32>(a_tile_0[u32(68) + lane_1 / u32(16)].w) * b_tile_0[u32(68) + _S40] + vec4<f32>(a_tile_0[u32(85) + lane_1 / u32(16)].w) * b_tile_0[u32(85) + _S40] + vec4<f32>(a_tile_0[u32(102) + lane_1 / u32(16)].w) * b_tile_0[u32(102) + _S40] + vec4<f32>(a_tile_0[u32(119) + lane_1 / u32(16)].w) * b_tile_0[u32(119) + _S40] + vec4<f32>(a_tile_0[u32(136) + lane_1 / u32(16)].w) * b_tile_0[u32(136) + _S40] + vec4<f32>(a_tile_0[u32(153) + lane_1 / u32(16)].w) * b_tile_0[u32(153) + _S40] + vec4<f32>(a_tile_0[u32(170) + lane_1 / u32(16)].w) * b_tile_0[u32(170) + _S40] + vec4<f32>(a_tile_0[u32(187) + lane_1 / u32(16)].w) * b_tile_0[u32(187) + _S40] + vec4<f32>(a_tile_0[u32(204) + lane_1 / u32(16)].w) * b_tile_0[u32(204) + _S40] + vec4<f32>(a_tile_0[u32(221) + lane_1 / u32(16)].w) * b_tile_0[u32(221) + _S40] + vec4<f32>(a_tile_0[u32(238) + lane_1 / u32(16)].w) * b_tile_0[u32(238) + _S40];
        sums_0[i32(0)] = sums_0[i32(0)] + vec4<f32>(a_tile_0[lane_1 / u32(16)].x) * b_tile_0[_S40] + vec4<f32>(a_tile_0[u32(17) + lane_1 / u32(16)].x) * b_tile_0[u32(17) + _S40] + vec4<f32>(a_tile_0[u32(34) + lane_1 / u32(16)].x) * b_tile_0[u32(34) + _S40] + vec4<f32>(a_tile_0[u32(51) + lane_1 / u32(16)].x) * b_tile_0[u32(51) + _S40] + vec4<f32>(a_tile_0[u32(68) + lane_1 / u32(16)].x) * b_tile_0[u32(68) + _S40] + vec4<f32>(a_tile_0[u32(85) + lane_1 / u32(16)].x) * b_tile_0[u32(85) + _S40] + vec4<f32>(a_tile_0[u32(102) + lane_1 / u32(16)].x) * b_tile_0[u32(102) + _S40] + vec4<f32>(a_tile_0[u32(119) + lane_1 / u32(16)].x) * b_tile_0[u32(119) + _S40] + vec4<f32>(a_tile_0[u32(136) + lane_1 / u32(16)].x) * b_tile_0[u32(136) + _S40] + vec4<f32>(a_tile_0[u32(153) + lane_1 / u32(16)].x) * b_tile_0[u32(153) + _S40] + vec4<f32>(a_tile_0[u32(170) + lane_1 / u32(16)].x) * b_tile_0[u32(170) + _S40] + vec4<f32>(a_tile_0[u32(187) + lane_1 / u32(16)].x) * b_tile_0[u32(187) + _S40] + vec4<f32>(a_tile_0[u32(204) + lane_1 / u32(16)].x) * b_tile_0[u32(204) + _S40] + vec4<f32>(a_tile_0[u32(221) + lane_1 / u32(16)].x) * b_tile_0[u32(221) + _S40] + vec4<f32>(a_tile_0[u32(238) + lane_1 / u32(16)].x) * b_tile_0[u32(238) + _S40] + vec4<f32>(a_tile_0[u32(255) + lane_1 / u32(16)].x) * b_tile_0[u32(255) + _S40];
        sums_0[i32(1)] = _S41 + vec4<f32>(a_tile_0[u32(255) + lane_1 / u32(16)].y) * b_tile_0[u32(255) + _S40];
        sums_0[i32(2)] = _S42 + vec4<f32>(a_tile_0[u32(255) + lane_1 / u32(16)].z) * b_tile_0[u32(255) + _S40];
        sums_0[i32(3)] = _S43 + vec4<f32>(a_tile_0[u32(255) + lane_1 / u32(16)].w) * b_tile_0[u32(255) + _S40];
        workgroupBarrier();
        done_0 = next_0;
        a_next_0 = _S38;
        b_next_0 = _S39;
    }
    var _S44 : Epilogue_0 = Epilogue_x24init_0(entryPointParams_0.columns_0, entryPointParams_0.has_bias_0, entryPointParams_0.has_residual_0, entryPointParams_0.activation_0, entryPointParams_0.key_0, entryPointParams_0.threshold_0, entryPointParams_0.scale_0);
    var _S45 : u32 = top_0 + lane_1 / u32(16) * u32(4);
    var _S46 : u32 = left_0 + lane_1 % u32(16) * u32(4);
    var _S47 : bool;
    if(_S45 < (entryPointParams_0.rows_0))
    {
        _S47 = _S46 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(0)][u32(0)], _S45, _S46);
    }
    var _S48 : u32 = top_0 + lane_1 / u32(16) * u32(4);
    var column_0 : u32 = _S46 + u32(1);
    if(_S48 < (entryPointParams_0.rows_0))
    {
        _S47 = column_0 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(0)][u32(1)], _S48, column_0);
    }
    var _S49 : u32 = top_0 + lane_1 / u32(16) * u32(4);
    var column_1 : u32 = _S46 + u32(2);
    if(_S49 < (entryPointParams_0.rows_0))
    {
        _S47 = column_1 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(0)][u32(2)], _S49, column_1);
    }
    var _S50 : u32 = top_0 + lane_1 / u32(16) * u32(4);
    var column_2 : u32 = _S46 + u32(3);
    if(_S50 < (entryPointParams_0.rows_0))
    {
        _S47 = column_2 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(0)][u32(3)], _S50, column_2);
    }
    var row_0 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(1);
    if(row_0 < (entryPointParams_0.rows_0))
    {
        _S47 = _S46 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(1)][u32(0)], row_0, _S46);
    }
    var row_1 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(1);
    if(row_1 < (entryPointParams_0.rows_0))
    {
        _S47 = column_0 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(1)][u32(1)], row_1, column_0);
    }
    var row_2 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(1);
    if(row_2 < (entryPointParams_0.rows_0))
    {
        _S47 = column_1 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(1)][u32(2)], row_2, column_1);
    }
    var row_3 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(1);
    if(row_3 < (entryPointParams_0.rows_0))
    {
        _S47 = column_2 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(1)][u32(3)], row_3, column_2);
    }
    var row_4 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(2);
    if(row_4 < (entryPointParams_0.rows_0))
    {
        _S47 = _S46 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(2)][u32(0)], row_4, _S46);
    }
    var row_5 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(2);
    if(row_5 < (entryPointParams_0.rows_0))
    {
        _S47 = column_0 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(2)][u32(1)], row_5, column_0);
    }
    var row_6 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(2);
    if(row_6 < (entryPointParams_0.rows_0))
    {
        _S47 = column_1 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(2)][u32(2)], row_6, column_1);
    }
    var row_7 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(2);
    if(row_7 < (entryPointParams_0.rows_0))
    {
        _S47 = column_2 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(2)][u32(3)], row_7, column_2);
    }
    var row_8 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(3);
    if(row_8 < (entryPointParams_0.rows_0))
    {
        _S47 = _S46 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(3)][u32(0)], row_8, _S46);
    }
    var row_9 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(3);
    if(row_9 < (entryPointParams_0.rows_0))
    {
        _S47 = column_0 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(3)][u32(1)], row_9, column_0);
    }
    var row_10 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(3);
    if(row_10 < (entryPointParams_0.rows_0))
    {
        _S47 = column_1 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(3)][u32(2)], row_10, column_1);
    }
    var row_11 : u32 = top_0 + lane_1 / u32(16) * u32(4) + u32(3);
    if(row_11 < (entryPointParams_0.rows_0))
    {
        _S47 = column_2 < (entryPointParams_0.columns_0);
    }
    else
    {
        _S47 = false;
    }
    if(_S47)
    {
        finish_0(_S44, sums_0[u32(3)][u32(3)], row_11, column_2);
    }
    return;
}

