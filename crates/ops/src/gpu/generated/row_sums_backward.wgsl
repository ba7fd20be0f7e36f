// Generated from kernels/indexing.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) count_0 : u32,
    @align(8) columns_0 : u32,
    @align(4) scale_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_dy_0 : array<f32>;

@binding(2) @group(0) var<storage, read_write> entryPointParams_dx_0 : array<f32>;

@compute
@workgroup_size(256, 1, 1)
fn row_sums_backward(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var i_0 : u32 = (entryPointParams_0.first_group_0 + grid_0.x) * u32(256) + lane_0;
    if(i_0 < (entryPointParams_0.count_0))
    {
        var _S1 : u32 = i_0 / entryPointParams_0.columns_0;
        entryPointParams_dx_0[i_0] = entryPointParams_0.scale_0 * entryPointParams_dy_0[_S1];
    }
    return;
}

