// Generated from kernels/indexing.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) rows_0 : u32,
    @align(8) columns_0 : u32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_x_0 : array<f32>;

@binding(2) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

var<workgroup> lane_values_0 : array<f32, i32(256)>;

@compute
@workgroup_size(256, 1, 1)
fn column_sums(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var column_0 : u32 = (entryPointParams_0.first_group_0 + grid_0.x) * u32(16) + lane_0 % u32(16);
    var other_0 : u32;
    var sum_0 : f32;
    if(column_0 < (entryPointParams_0.columns_0))
    {
        other_0 = lane_0 / u32(16);
        sum_0 = 0.0f;
        for(;;)
        {
            if(other_0 < (entryPointParams_0.rows_0))
            {
            }
            else
            {
                break;
            }
            var sum_1 : f32 = sum_0 + entryPointParams_x_0[other_0 * entryPointParams_0.columns_0 + column_0];
            other_0 = other_0 + u32(16);
            sum_0 = sum_1;
        }
    }
    else
    {
        sum_0 = 0.0f;
    }
    lane_values_0[lane_0] = sum_0;
    workgroupBarrier();
    var _S1 : bool;
    if(lane_0 >= u32(16))
    {
        _S1 = true;
    }
    else
    {
        _S1 = column_0 >= (entryPointParams_0.columns_0);
    }
    if(_S1)
    {
        return;
    }
    other_0 = lane_0 + u32(16);
    for(;;)
    {
        if(other_0 < u32(256))
        {
        }
        else
        {
            break;
        }
        var sum_2 : f32 = sum_0 + lane_values_0[other_0];
        other_0 = other_0 + u32(16);
        sum_0 = sum_2;
    }
    entryPointParams_y_0[column_0] = sum_0;
    return;
}

