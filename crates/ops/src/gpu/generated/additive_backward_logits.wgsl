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
@binding(1) @group(0) var<storage, read> entryPointParams_keys_values_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_regions_0 : array<u32>;

@binding(3) @group(0) var<storage, read> entryPointParams_weights_0 : array<f32>;

@binding(4) @group(0) var<storage, read> entryPointParams_dy_0 : array<f32>;

@binding(5) @group(0) var<storage, read_write> entryPointParams_d_logits_0 : array<f32>;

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

@compute
@workgroup_size(64, 1, 1)
fn additive_backward_logits(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_2 : u32)
{
    var row_0 : u32 = entryPointParams_0.first_group_0 + grid_0.x;
    if(row_0 >= (entryPointParams_0.rows_0))
    {
        return;
    }
    var _S3 : u32 = u32(2) * row_0;
    var _S4 : u32 = entryPointParams_regions_0[_S3];
    var _S5 : u32 = entryPointParams_regions_0[_S3 + u32(1)];
    var _S6 : u32 = row_0 * entryPointParams_0.max_regions_0;
    var j_0 : u32 = lane_2;
    var total_0 : f32 = 0.0f;
    for(;;)
    {
        if(j_0 < _S5)
        {
        }
        else
        {
            break;
        }
        var _S7 : u32 = (_S4 + j_0) * (entryPointParams_0.key_width_0 + entryPointParams_0.width_0) + entryPointParams_0.key_width_0;
        var i_1 : u32 = u32(0);
        var g_0 : f32 = 0.0f;
        for(;;)
        {
            if(i_1 < (entryPointParams_0.width_0))
            {
            }
            else
            {
                break;
            }
            var g_1 : f32 = g_0 + entryPointParams_dy_0[row_0 * entryPointParams_0.width_0 + i_1] * entryPointParams_keys_values_0[_S7 + i_1];
            i_1 = i_1 + u32(1);
            g_0 = g_1;
        }
        var _S8 : u32 = _S6 + j_0;
        var g_2 : f32 = g_0 * entryPointParams_weights_0[_S8];
        entryPointParams_d_logits_0[_S8] = g_2;
        var total_1 : f32 = total_0 + g_2;
        j_0 = j_0 + u32(64);
        total_0 = total_1;
    }
    var _S9 : f32 = group_sum_0(total_0, lane_2);
    j_0 = lane_2;
    for(;;)
    {
        if(j_0 < _S5)
        {
        }
        else
        {
            break;
        }
        var _S10 : u32 = _S6 + j_0;
        entryPointParams_d_logits_0[_S10] = entryPointParams_d_logits_0[_S10] - entryPointParams_weights_0[_S10] * _S9;
        j_0 = j_0 + u32(64);
    }
    return;
}

