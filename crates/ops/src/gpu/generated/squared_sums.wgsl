// Generated from kernels/adam.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) count_0 : u32,
    @align(4) groups_0 : u32,
    @align(8) y_start_0 : u32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_x_0 : array<f32>;

@binding(2) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

fn group_index_0( grid_0 : vec3<u32>) -> u32
{
    return grid_0.y * u32(32768) + grid_0.x;
}

fn thread_index_0( grid_1 : vec3<u32>,  lane_0 : u32) -> u32
{
    return group_index_0(grid_1) * u32(256) + lane_0;
}

var<workgroup> lane_values_0 : array<f32, i32(256)>;

var<workgroup> part_values_0 : array<f32, i32(8)>;

fn group_reduce_0( value_0 : f32,  lane_1 : u32,  is_maximum_0 : bool) -> f32
{
    lane_values_0[lane_1] = value_0;
    workgroupBarrier();
    var result_0 : f32;
    var i_0 : u32;
    if(lane_1 < u32(8))
    {
        var _S1 : u32 = lane_1 + u32(8);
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
        part_values_0[lane_1] = result_0;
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

fn group_sum_0( value_1 : f32,  lane_2 : u32) -> f32
{
    var _S2 : f32 = group_reduce_0(value_1, lane_2, false);
    return _S2;
}

@compute
@workgroup_size(256, 1, 1)
fn squared_sums(@builtin(workgroup_id) grid_2 : vec3<u32>, @builtin(local_invocation_index) lane_3 : u32)
{
    var i_1 : u32 = thread_index_0(grid_2, lane_3);
    var sum_0 : f32 = 0.0f;
    for(;;)
    {
        if(i_1 < (entryPointParams_0.count_0))
        {
        }
        else
        {
            break;
        }
        var sum_1 : f32 = sum_0 + entryPointParams_x_0[i_1] * entryPointParams_x_0[i_1];
        i_1 = i_1 + entryPointParams_0.groups_0 * u32(256);
        sum_0 = sum_1;
    }
    var sum_2 : f32 = group_sum_0(sum_0, lane_3);
    if(lane_3 == u32(0))
    {
        entryPointParams_y_0[entryPointParams_0.y_start_0 + group_index_0(grid_2)] = sum_2;
    }
    return;
}

