// Generated from kernels/indexing.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) rows_0 : u32,
    @align(8) columns_0 : u32,
    @align(4) scale_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_x_0 : array<f32>;

@binding(2) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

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

fn group_sum_0( value_1 : f32,  lane_1 : u32) -> f32
{
    var _S2 : f32 = group_reduce_0(value_1, lane_1, false);
    return _S2;
}

@compute
@workgroup_size(256, 1, 1)
fn row_sums(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_2 : u32)
{
    var row_0 : u32 = entryPointParams_0.first_group_0 + grid_0.x;
    if(row_0 >= (entryPointParams_0.rows_0))
    {
        return;
    }
    var column_0 : u32 = lane_2;
    var sum_0 : f32 = 0.0f;
    for(;;)
    {
        if(column_0 < (entryPointParams_0.columns_0))
        {
        }
        else
        {
            break;
        }
        var sum_1 : f32 = sum_0 + entryPointParams_x_0[row_0 * entryPointParams_0.columns_0 + column_0];
        column_0 = column_0 + u32(256);
        sum_0 = sum_1;
    }
    var sum_2 : f32 = group_sum_0(sum_0, lane_2);
    if(lane_2 == u32(0))
    {
        entryPointParams_y_0[row_0] = entryPointParams_0.scale_0 * sum_2;
    }
    return;
}

