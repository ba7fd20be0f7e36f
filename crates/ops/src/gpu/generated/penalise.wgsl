// Generated from kernels/tokens.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) rows_0 : u32,
    @align(8) classes_0 : u32,
    @align(4) penalty_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_lists_0 : array<u32>;

@binding(2) @group(0) var<storage, read_write> entryPointParams_logps_0 : array<f32>;

@compute
@workgroup_size(256, 1, 1)
fn penalise(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var row_0 : u32 = (entryPointParams_0.first_group_0 + grid_0.x) * u32(256) + lane_0;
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

