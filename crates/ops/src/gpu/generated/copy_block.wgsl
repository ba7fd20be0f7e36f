// Generated from kernels/indexing.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) count_0 : u32,
    @align(8) columns_0 : u32,
    @align(4) x_start_0 : u32,
    @align(16) x_stride_0 : u32,
    @align(4) y_start_0 : u32,
    @align(8) y_stride_0 : u32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_x_0 : array<f32>;

@binding(2) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

@compute
@workgroup_size(256, 1, 1)
fn copy_block(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var i_0 : u32 = (entryPointParams_0.first_group_0 + grid_0.x) * u32(256) + lane_0;
    if(i_0 >= (entryPointParams_0.count_0))
    {
        return;
    }
    var row_0 : u32 = i_0 / entryPointParams_0.columns_0;
    var column_0 : u32 = i_0 % entryPointParams_0.columns_0;
    entryPointParams_y_0[entryPointParams_0.y_start_0 + row_0 * entryPointParams_0.y_stride_0 + column_0] = entryPointParams_x_0[entryPointParams_0.x_start_0 + row_0 * entryPointParams_0.x_stride_0 + column_0];
    return;
}

