// Generated from kernels/tokens.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) rows_0 : u32,
    @align(8) classes_0 : u32,
    @align(4) temperature_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_logps_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_uniforms_0 : array<f32>;

@binding(3) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

var<workgroup> lane_values_0 : array<f32, i32(256)>;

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
            if(i_0 < u32(256))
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
    var _S2 : f32 = group_reduce_0(value_1, lane_1, true);
    return _S2;
}

fn group_sum_0( value_2 : f32,  lane_2 : u32) -> f32
{
    var _S3 : f32 = group_reduce_0(value_2, lane_2, false);
    return _S3;
}

@compute
@workgroup_size(256, 1, 1)
fn sample_tokens(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_3 : u32)
{
    var _S4 : bool;
    var row_0 : u32 = entryPointParams_0.first_group_0 + grid_0.x;
    var start_0 : u32 = row_0 * entryPointParams_0.classes_0;
    if(row_0 >= (entryPointParams_0.rows_0))
    {
        return;
    }
    var largest_0 : f32 = -3.00000000549775576e+38f;
    var token_0 : u32 = lane_3;
    for(;;)
    {
        if(token_0 < (entryPointParams_0.classes_0))
        {
        }
        else
        {
            break;
        }
        var _S5 : f32 = max(largest_0, entryPointParams_logps_0[start_0 + token_0]);
        var token_1 : u32 = token_0 + u32(256);
        largest_0 = _S5;
        token_0 = token_1;
    }
    var _S6 : f32 = group_max_0(largest_0, lane_3);
    var stretch_0 : u32 = (entryPointParams_0.classes_0 + u32(256) - u32(1)) / u32(256);
    token_0 = lane_3 * stretch_0;
    var sum_0 : f32 = 0.0f;
    for(;;)
    {
        if(token_0 < (min((lane_3 + u32(1)) * stretch_0, entryPointParams_0.classes_0)))
        {
        }
        else
        {
            break;
        }
        var sum_1 : f32 = sum_0 + exp((entryPointParams_logps_0[start_0 + token_0] - _S6) / entryPointParams_0.temperature_0);
        token_0 = token_0 + u32(1);
        sum_0 = sum_1;
    }
    var _S7 : f32 = entryPointParams_uniforms_0[row_0];
    var _S8 : f32 = group_sum_0(sum_0, lane_3);
    var rest_0 : f32 = _S7 * _S8;
    if(lane_3 != u32(0))
    {
        return;
    }
    var chosen_stretch_0 : u32 = u32(0);
    var other_0 : u32 = u32(0);
    var rest_1 : f32 = rest_0;
    var rest_in_stretch_0 : f32 = rest_0;
    for(;;)
    {
        if(other_0 < u32(256))
        {
            _S4 = rest_1 >= 0.0f;
        }
        else
        {
            _S4 = false;
        }
        if(_S4)
        {
        }
        else
        {
            break;
        }
        if((lane_values_0[other_0]) > 0.0f)
        {
            chosen_stretch_0 = other_0;
            rest_in_stretch_0 = rest_1;
        }
        var rest_2 : f32 = rest_1 - lane_values_0[other_0];
        other_0 = other_0 + u32(1);
        rest_1 = rest_2;
    }
    var first_0 : u32 = chosen_stretch_0 * stretch_0;
    var chosen_0 : u32 = first_0;
    token_0 = first_0;
    for(;;)
    {
        if(token_0 < (min(first_0 + stretch_0, entryPointParams_0.classes_0)))
        {
            _S4 = rest_in_stretch_0 >= 0.0f;
        }
        else
        {
            _S4 = false;
        }
        if(_S4)
        {
        }
        else
        {
            break;
        }
        var power_0 : f32 = exp((entryPointParams_logps_0[start_0 + token_0] - _S6) / entryPointParams_0.temperature_0);
        if(power_0 > 0.0f)
        {
            chosen_0 = token_0;
        }
        var rest_in_stretch_1 : f32 = rest_in_stretch_0 - power_0;
        token_0 = token_0 + u32(1);
        rest_in_stretch_0 = rest_in_stretch_1;
    }
    var _S9 : u32 = u32(2) * row_0;
    entryPointParams_y_0[_S9] = f32(chosen_0);
    entryPointParams_y_0[_S9 + u32(1)] = entryPointParams_logps_0[start_0 + chosen_0];
    return;
}

