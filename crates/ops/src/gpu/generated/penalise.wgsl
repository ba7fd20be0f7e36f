// Generated from kernels/tokens.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) rows_0 : u32,
    @align(4) classes_0 : u32,
    @align(8) penalty_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_lists_0 : array<u32>;

@binding(2) @group(0) var<storage, read_write> entryPointParams_logps_0 : array<f32>;

fn group_index_0( grid_0 : vec3<u32>) -> u32
{
    return grid_0.y * u32(32768) + grid_0.x;
}

fn thread_index_0( grid_1 : vec3<u32>,  lane_0 : u32) -> u32
{
    return group_index_0(grid_1) * u32(256) + lane_0;
}

@compute
@workgroup_size(256, 1, 1)
fn penalise(@builtin(workgroup_id) grid_2 : vec3<u32>, @builtin(local_invocation_index) lane_1 : u32)
{
    var row_0 : u32 = thread_index_0(grid_2, lane_1);
    if(row_0 >= (entryPointParams_0.rows_0))
    {
        return;
    }
    var at_0 : u32 = entryPointParams_lists_0[row_0];
    for(;;)
    {
        if(at_0 < entryPointParams_lists_0[row_0 + u32(1)])
        {
        }
        else
        {
            break;
        }
        entryPointParams_logps_0[row_0 * entryPointParams_0.classes_0 + entryPointParams_lists_0[at_0]] = entryPointParams_logps_0[row_0 * entryPointParams_0.classes_0 + entryPointParams_lists_0[at_0]] - entryPointParams_0.penalty_0;
        at_0 = at_0 + u32(1);
    }
    return;
}

