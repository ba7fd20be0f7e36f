// Generated from kernels/convolution.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) count_0 : u32,
    @align(8) channels_0 : u32,
    @align(4) side_0 : u32,
    @align(16) output_side_0 : u32,
    @align(4) size_0 : u32,
    @align(8) stride_0 : u32,
    @align(4) padding_0 : u32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_x_0 : array<f32>;

@binding(2) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

fn input_pixel_0( pixel_0 : u32,  place_0 : u32,  side_1 : u32,  output_side_1 : u32,  size_1 : u32,  stride_1 : u32,  padding_1 : u32) -> i32
{
    var _S1 : u32 = pixel_0 / output_side_1;
    var _S2 : u32 = _S1 * stride_1;
    var _S3 : u32 = place_0 / size_1;
    var _S4 : i32 = i32(padding_1);
    var row_0 : i32 = i32(_S2 + _S3) - _S4;
    var _S5 : u32 = pixel_0 % output_side_1;
    var _S6 : u32 = _S5 * stride_1;
    var _S7 : u32 = place_0 % size_1;
    var column_0 : i32 = i32(_S6 + _S7) - _S4;
    var is_inside_0 : bool;
    if(row_0 >= i32(0))
    {
        is_inside_0 = column_0 >= i32(0);
    }
    else
    {
        is_inside_0 = false;
    }
    if(is_inside_0)
    {
        is_inside_0 = row_0 < i32(side_1);
    }
    else
    {
        is_inside_0 = false;
    }
    if(is_inside_0)
    {
        is_inside_0 = column_0 < i32(side_1);
    }
    else
    {
        is_inside_0 = false;
    }
    var _S8 : i32;
    if(is_inside_0)
    {
        _S8 = row_0 * i32(side_1) + column_0;
    }
    else
    {
        _S8 = i32(-1);
    }
    return _S8;
}

@compute
@workgroup_size(256, 1, 1)
fn unfold(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var i_0 : u32 = (entryPointParams_0.first_group_0 + grid_0.x) * u32(256) + lane_0;
    var area_0 : u32 = entryPointParams_0.size_0 * entryPointParams_0.size_0;
    if(i_0 >= (entryPointParams_0.count_0))
    {
        return;
    }
    var _S9 : u32 = i_0 / entryPointParams_0.channels_0;
    var _S10 : u32 = _S9 / area_0;
    var _S11 : u32 = i_0 / entryPointParams_0.channels_0;
    var _S12 : u32 = _S11 % area_0;
    var source_0 : i32 = input_pixel_0(_S10, _S12, entryPointParams_0.side_0, entryPointParams_0.output_side_0, entryPointParams_0.size_0, entryPointParams_0.stride_0, entryPointParams_0.padding_0);
    var _S13 : f32;
    if(source_0 < i32(0))
    {
        _S13 = 0.0f;
    }
    else
    {
        var _S14 : u32 = u32(source_0) * entryPointParams_0.channels_0;
        var _S15 : u32 = i_0 % entryPointParams_0.channels_0;
        _S13 = entryPointParams_x_0[_S14 + _S15];
    }
    entryPointParams_y_0[i_0] = _S13;
    return;
}

