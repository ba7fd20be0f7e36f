// Generated from kernels/elementwise.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) count_0 : u32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_gate_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_up_0 : array<f32>;

@binding(3) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

fn group_index_0( grid_0 : vec3<u32>) -> u32
{
    return grid_0.y * u32(32768) + grid_0.x;
}

fn thread_index_0( grid_1 : vec3<u32>,  lane_0 : u32) -> u32
{
    return group_index_0(grid_1) * u32(256) + lane_0;
}

fn sigmoid_0( x_0 : f32) -> f32
{
    var _S1 : f32;
    if(x_0 < -80.0f)
    {
        _S1 = 80.0f;
    }
    else
    {
        _S1 = - x_0;
    }
    return 1.0f / (1.0f + exp(_S1));
}

@compute
@workgroup_size(256, 1, 1)
fn swiglu(@builtin(workgroup_id) grid_2 : vec3<u32>, @builtin(local_invocation_index) lane_1 : u32)
{
    var i_0 : u32 = thread_index_0(grid_2, lane_1);
    if(i_0 < (entryPointParams_0.count_0))
    {
        entryPointParams_y_0[i_0] = entryPointParams_gate_0[i_0] * sigmoid_0(entryPointParams_gate_0[i_0]) * entryPointParams_up_0[i_0];
    }
    return;
}

