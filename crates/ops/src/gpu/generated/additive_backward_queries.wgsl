// Generated from kernels/additive_attention.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) count_0 : u32,
    @align(8) key_width_0 : u32,
    @align(4) width_0 : u32,
    @align(16) max_regions_0 : u32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_queries_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_keys_values_0 : array<f32>;

@binding(3) @group(0) var<storage, read> entryPointParams_score_0 : array<f32>;

@binding(4) @group(0) var<storage, read> entryPointParams_regions_0 : array<u32>;

@binding(5) @group(0) var<storage, read> entryPointParams_d_logits_0 : array<f32>;

@binding(6) @group(0) var<storage, read_write> entryPointParams_d_queries_0 : array<f32>;

@binding(7) @group(0) var<storage, read_write> entryPointParams_d_score_terms_0 : array<f32>;

fn is_nan_0( x_0 : f32) -> bool
{
    return (((bitcast<u32>((x_0))) << (u32(1)))) > u32(4278190080);
}

fn bounded_tanh_0( x_1 : f32) -> f32
{
    var _S1 : f32;
    if(is_nan_0(x_1))
    {
        _S1 = x_1;
    }
    else
    {
        _S1 = tanh(clamp(x_1, -15.0f, 15.0f));
    }
    return _S1;
}

@compute
@workgroup_size(64, 1, 1)
fn additive_backward_queries(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var i_0 : u32 = (entryPointParams_0.first_group_0 + grid_0.x) * u32(64) + lane_0;
    if(i_0 >= (entryPointParams_0.count_0))
    {
        return;
    }
    var row_0 : u32 = i_0 / entryPointParams_0.key_width_0;
    var column_0 : u32 = i_0 % entryPointParams_0.key_width_0;
    var _S2 : u32 = u32(2) * row_0;
    var _S3 : u32 = entryPointParams_regions_0[_S2];
    var j_0 : u32 = u32(0);
    var d_query_0 : f32 = 0.0f;
    var d_score_0 : f32 = 0.0f;
    for(;;)
    {
        if(j_0 < entryPointParams_regions_0[_S2 + u32(1)])
        {
        }
        else
        {
            break;
        }
        var activated_0 : f32 = bounded_tanh_0(entryPointParams_keys_values_0[(_S3 + j_0) * (entryPointParams_0.key_width_0 + entryPointParams_0.width_0) + column_0] + entryPointParams_queries_0[i_0]);
        var d_logit_0 : f32 = entryPointParams_d_logits_0[row_0 * entryPointParams_0.max_regions_0 + j_0];
        var d_query_1 : f32 = d_query_0 + d_logit_0 * (1.0f - activated_0 * activated_0);
        var d_score_1 : f32 = d_score_0 + d_logit_0 * activated_0;
        j_0 = j_0 + u32(1);
        d_query_0 = d_query_1;
        d_score_0 = d_score_1;
    }
    entryPointParams_d_queries_0[i_0] = d_query_0 * entryPointParams_score_0[column_0];
    entryPointParams_d_score_terms_0[i_0] = d_score_0;
    return;
}

