// Generated from kernels/norm.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) rows_0 : u32,
    @align(8) width_0 : u32,
    @align(4) divisor_0 : f32,
    @align(16) inner_0 : f32,
    @align(4) outer_0 : f32,
    @align(8) centring_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_x_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_gain_0 : array<f32>;

@binding(3) @group(0) var<storage, read> entryPointParams_shift_0 : array<f32>;

@binding(4) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

var<workgroup> lane_values_0 : array<f32, i32(64)>;

var<workgroup> part_values_0 : array<f32, i32(8)>;

fn group_reduce_0( value_0 : f32,  lane_0 : u32,  is_maximum_0 : bool) -> f32
{
    lane_values_0[lane_0] = value_0;
    workgroupBarrier();
    var result_0 : f32;
    var i_0 : u32;
    if(lane_0 < u32(8))
    {
        var _S1 : u32 = lane_0 + u32(8);
        result_0 = value_0;
        i_0 = _S1;
        for(;;)
        {
            if(i_0 < u32(64))
            {
            }
            else
            {
                break;
            }
            if(is_maximum_0)
            {
                result_0 = max(result_0, lane_values_0[i_0]);
            }
            else
            {
                result_0 = result_0 + lane_values_0[i_0];
            }
            i_0 = i_0 + u32(8);
        }
        part_values_0[lane_0] = result_0;
    }
    workgroupBarrier();
    result_0 = part_values_0[i32(0)];
    i_0 = u32(1);
    for(;;)
    {
        if(i_0 < u32(8))
        {
        }
        else
        {
            break;
        }
        if(is_maximum_0)
        {
            result_0 = max(result_0, part_values_0[i_0]);
        }
        else
        {
            result_0 = result_0 + part_values_0[i_0];
        }
        i_0 = i_0 + u32(1);
    }
    return result_0;
}

fn group_sum_0( value_1 : f32,  lane_1 : u32) -> f32
{
    var _S2 : f32 = group_reduce_0(value_1, lane_1, false);
    return _S2;
}

fn statistics_0( _S3 : u32,  _S4 : u32,  _S5 : f32,  _S6 : f32,  _S7 : f32,  _S8 : u32) -> vec2<f32>
{
    var i_1 : u32 = _S8;
    var sum_0 : f32 = 0.0f;
    for(;;)
    {
        if(i_1 < _S4)
        {
        }
        else
        {
            break;
        }
        var sum_1 : f32 = sum_0 + entryPointParams_x_0[_S3 + i_1];
        i_1 = i_1 + u32(64);
        sum_0 = sum_1;
    }
    var _S9 : f32 = group_sum_0(sum_0, _S8);
    var mean_0 : f32 = _S7 * _S9 / f32(_S4);
    i_1 = _S8;
    var squares_0 : f32 = 0.0f;
    for(;;)
    {
        if(i_1 < _S4)
        {
        }
        else
        {
            break;
        }
        var centred_0 : f32 = entryPointParams_x_0[_S3 + i_1] - mean_0;
        var squares_1 : f32 = squares_0 + centred_0 * centred_0;
        i_1 = i_1 + u32(64);
        squares_0 = squares_1;
    }
    var _S10 : f32 = group_sum_0(squares_0, _S8);
    return vec2<f32>(mean_0, sqrt(_S10 / _S5 + _S6));
}

@compute
@workgroup_size(64, 1, 1)
fn layer_norm(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_2 : u32)
{
    var _S11 : u32 = grid_0.x;
    if((entryPointParams_0.first_group_0 + _S11) >= (entryPointParams_0.rows_0))
    {
        return;
    }
    var start_0 : u32 = (entryPointParams_0.first_group_0 + _S11) * entryPointParams_0.width_0;
    var _S12 : vec2<f32> = statistics_0(start_0, entryPointParams_0.width_0, entryPointParams_0.divisor_0, entryPointParams_0.inner_0, entryPointParams_0.centring_0, lane_2);
    var _S13 : f32 = 1.0f / (_S12.y + entryPointParams_0.outer_0);
    var i_2 : u32 = lane_2;
    for(;;)
    {
        if(i_2 < (entryPointParams_0.width_0))
        {
        }
        else
        {
            break;
        }
        var _S14 : u32 = start_0 + i_2;
        entryPointParams_y_0[_S14] = (entryPointParams_x_0[_S14] - _S12.x) * _S13 * entryPointParams_gain_0[i_2] + entryPointParams_shift_0[i_2];
        i_2 = i_2 + u32(64);
    }
    return;
}

