// Generated from kernels/additive_attention.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) rows_0 : u32,
    @align(8) key_width_0 : u32,
    @align(4) width_0 : u32,
    @align(16) max_regions_0 : u32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_queries_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_keys_values_0 : array<f32>;

@binding(3) @group(0) var<storage, read> entryPointParams_score_0 : array<f32>;

@binding(4) @group(0) var<storage, read> entryPointParams_regions_0 : array<u32>;

@binding(5) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

@binding(6) @group(0) var<storage, read_write> entryPointParams_weights_0 : array<f32>;

fn is_nan_0( x_0 : f32) -> bool
{
    return (((bitcast<u32>((x_0))) << (u32(1)))) > u32(4278190080);
}

fn bounded_tanh_0( x_1 : f32) -> f32
{
    var _S1 : f32;
    if(is_nan_0(x_1))
    {
        _S1 = x_1;
    }
    else
    {
        _S1 = tanh(clamp(x_1, -15.0f, 15.0f));
    }
    return _S1;
}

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
        var _S2 : u32 = lane_0 + u32(8);
        result_0 = value_0;
        i_0 = _S2;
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

fn group_max_0( value_1 : f32,  lane_1 : u32) -> f32
{
    var _S3 : f32 = group_reduce_0(value_1, lane_1, true);
    return _S3;
}

fn group_sum_0( value_2 : f32,  lane_2 : u32) -> f32
{
    var _S4 : f32 = group_reduce_0(value_2, lane_2, false);
    return _S4;
}

@compute
@workgroup_size(64, 1, 1)
fn additive_attention(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_3 : u32)
{
    var logit_0 : f32;
    var i_1 : u32;
    var row_0 : u32 = entryPointParams_0.first_group_0 + grid_0.x;
    if(row_0 >= (entryPointParams_0.rows_0))
    {
        return;
    }
    var _S5 : u32 = u32(2) * row_0;
    var _S6 : u32 = entryPointParams_regions_0[_S5];
    var _S7 : u32 = entryPointParams_regions_0[_S5 + u32(1)];
    var _S8 : u32 = entryPointParams_0.key_width_0 + entryPointParams_0.width_0;
    var _S9 : u32 = row_0 * entryPointParams_0.max_regions_0;
    var largest_0 : f32 = -3.00000000549775576e+38f;
    var j_0 : u32 = lane_3;
    for(;;)
    {
        if(j_0 < _S7)
        {
        }
        else
        {
            break;
        }
        i_1 = u32(0);
        logit_0 = 0.0f;
        for(;;)
        {
            if(i_1 < (entryPointParams_0.key_width_0))
            {
            }
            else
            {
                break;
            }
            var logit_1 : f32 = logit_0 + entryPointParams_score_0[i_1] * bounded_tanh_0(entryPointParams_keys_values_0[(_S6 + j_0) * _S8 + i_1] + entryPointParams_queries_0[row_0 * entryPointParams_0.key_width_0 + i_1]);
            i_1 = i_1 + u32(1);
            logit_0 = logit_1;
        }
        entryPointParams_weights_0[_S9 + j_0] = logit_0;
        var _S10 : f32 = max(largest_0, logit_0);
        var j_1 : u32 = j_0 + u32(64);
        largest_0 = _S10;
        j_0 = j_1;
    }
    var _S11 : f32 = group_max_0(largest_0, lane_3);
    j_0 = lane_3;
    logit_0 = 0.0f;
    for(;;)
    {
        if(j_0 < _S7)
        {
        }
        else
        {
            break;
        }
        var total_0 : f32 = logit_0 + exp(entryPointParams_weights_0[_S9 + j_0] - _S11);
        j_0 = j_0 + u32(64);
        logit_0 = total_0;
    }
    var _S12 : f32 = group_sum_0(logit_0, lane_3);
    j_0 = lane_3;
    for(;;)
    {
        if(j_0 < (entryPointParams_0.max_regions_0))
        {
        }
        else
        {
            break;
        }
        var _S13 : u32 = _S9 + j_0;
        if(j_0 < _S7)
        {
            largest_0 = exp(entryPointParams_weights_0[_S13] - _S11) / _S12;
        }
        else
        {
            largest_0 = 0.0f;
        }
        entryPointParams_weights_0[_S13] = largest_0;
        j_0 = j_0 + u32(64);
    }
    storageBarrier(); workgroupBarrier();
    i_1 = lane_3;
    for(;;)
    {
        if(i_1 < (entryPointParams_0.width_0))
        {
        }
        else
        {
            break;
        }
        j_0 = u32(0);
        var sum_0 : f32 = 0.0f;
        for(;;)
        {
            if(j_0 < _S7)
            {
            }
            else
            {
                break;
            }
            var sum_1 : f32 = sum_0 + entryPointParams_weights_0[_S9 + j_0] * entryPointParams_keys_values_0[(_S6 + j_0) * _S8 + entryPointParams_0.key_width_0 + i_1];
            j_0 = j_0 + u32(1);
            sum_0 = sum_1;
        }
        entryPointParams_y_0[row_0 * entryPointParams_0.width_0 + i_1] = sum_0;
        i_1 = i_1 + u32(64);
    }
    return;
}

