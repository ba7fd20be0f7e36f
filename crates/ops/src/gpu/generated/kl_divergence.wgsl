// Generated from kernels/softmax.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) rows_0 : u32,
    @align(8) classes_0 : u32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_logits_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_log_q_0 : array<f32>;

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

fn is_nan_0( x_0 : f32) -> bool
{
    return (((bitcast<u32>((x_0))) << (u32(1)))) > u32(4278190080);
}

fn group_sum_0( value_2 : f32,  lane_2 : u32) -> f32
{
    var _S3 : f32 = group_reduce_0(value_2, lane_2, false);
    return _S3;
}

struct Softmax_0
{
     largest_0 : f32,
     log_total_0 : f32,
};

fn Softmax_x24init_0( largest_1 : f32,  log_total_1 : f32) -> Softmax_0
{
    var _S4 : Softmax_0;
    _S4.largest_0 = largest_1;
    _S4.log_total_0 = log_total_1;
    return _S4;
}

fn Softmax_log_p_0( this_0 : Softmax_0,  logit_0 : f32) -> f32
{
    return logit_0 - this_0.largest_0 - this_0.log_total_0;
}

fn softmax_of_0( _S5 : u32,  _S6 : u32,  _S7 : u32) -> Softmax_0
{
    var largest_2 : f32 = -3.00000000549775576e+38f;
    var i_1 : u32 = _S7;
    for(;;)
    {
        if(i_1 < _S6)
        {
        }
        else
        {
            break;
        }
        var _S8 : f32 = max(largest_2, entryPointParams_logits_0[_S5 + i_1]);
        var i_2 : u32 = i_1 + u32(256);
        largest_2 = _S8;
        i_1 = i_2;
    }
    var largest_3 : f32 = group_max_0(largest_2, _S7);
    i_1 = _S7;
    var total_0 : f32 = 0.0f;
    for(;;)
    {
        if(i_1 < _S6)
        {
        }
        else
        {
            break;
        }
        var shifted_0 : f32 = entryPointParams_logits_0[_S5 + i_1] - largest_3;
        if(is_nan_0(shifted_0))
        {
            largest_2 = shifted_0;
        }
        else
        {
            largest_2 = exp(shifted_0);
        }
        var total_1 : f32 = total_0 + largest_2;
        i_1 = i_1 + u32(256);
        total_0 = total_1;
    }
    var total_2 : f32 = group_sum_0(total_0, _S7);
    if(is_nan_0(total_2))
    {
        largest_2 = total_2;
    }
    else
    {
        largest_2 = log(total_2);
    }
    return Softmax_x24init_0(largest_3, largest_2);
}

@compute
@workgroup_size(256, 1, 1)
fn kl_divergence(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_3 : u32)
{
    var row_0 : u32 = entryPointParams_0.first_group_0 + grid_0.x;
    var start_0 : u32 = row_0 * entryPointParams_0.classes_0;
    if(row_0 >= (entryPointParams_0.rows_0))
    {
        return;
    }
    var _S9 : Softmax_0 = softmax_of_0(start_0, entryPointParams_0.classes_0, lane_3);
    var i_3 : u32 = start_0 + lane_3;
    var sum_0 : f32 = 0.0f;
    for(;;)
    {
        if(i_3 < (start_0 + entryPointParams_0.classes_0))
        {
        }
        else
        {
            break;
        }
        var sum_1 : f32 = sum_0 + exp(entryPointParams_log_q_0[i_3]) * (entryPointParams_log_q_0[i_3] - Softmax_log_p_0(_S9, entryPointParams_logits_0[i_3]));
        i_3 = i_3 + u32(256);
        sum_0 = sum_1;
    }
    var sum_2 : f32 = group_sum_0(sum_0, lane_3);
    if(lane_3 == u32(0))
    {
        entryPointParams_y_0[row_0] = sum_2;
    }
    return;
}

