// Generated from kernels/indexing.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) count_0 : u32,
    @align(8) columns_0 : u32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_x_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_indices_0 : array<u32>;

@binding(3) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

@compute
@workgroup_size(256, 1, 1)
fn gather(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var i_0 : u32 = (entryPointParams_0.first_group_0 + grid_0.x) * u32(256) + lane_0;
    if(i_0 < (entryPointParams_0.count_0))
    {
        var _S1 : u32 = i_0 / entryPointParams_0.columns_0;
        var _S2 : u32 = entryPointParams_indices_0[_S1] * entryPointParams_0.columns_0;
        var _S3 : u32 = i_0 % entryPointParams_0.columns_0;
        entryPointParams_y_0[i_0] = entryPointParams_x_0[_S2 + _S3];
    }
    return;
}

