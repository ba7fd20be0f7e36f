// Generated from kernels/attention.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) count_0 : u32,
    @align(8) heads_0 : u32,
    @align(4) size_0 : u32,
    @align(16) terms_0 : u32,
    @align(4) max_keys_0 : u32,
    @align(8) key_0 : u32,
    @align(4) threshold_0 : u32,
    @align(16) scale_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_queries_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_readers_0 : array<u32>;

@binding(3) @group(0) var<storage, read> entryPointParams_weights_0 : array<f32>;

@binding(4) @group(0) var<storage, read> entryPointParams_d_scores_0 : array<f32>;

@binding(5) @group(0) var<storage, read> entryPointParams_dy_0 : array<f32>;

@binding(6) @group(0) var<storage, read> entryPointParams_d_partner_0 : array<f32>;

@binding(7) @group(0) var<storage, read_write> entryPointParams_d_keys_values_0 : array<f32>;

fn mask_line_0( row_0 : u32,  head_0 : u32,  term_0 : u32,  heads_1 : u32,  max_keys_1 : u32) -> u32
{
    return ((row_0 * heads_1 + head_0) * u32(2) + term_0) * max_keys_1;
}

fn dropout_factor_0( index_0 : u32,  key_1 : u32,  threshold_1 : u32,  scale_1 : f32) -> f32
{
    var hash_0 : u32 = index_0 * u32(2654435761) + key_1;
    var hash_1 : u32 = ((hash_0 ^ (((hash_0 >> (u32(16))))))) * u32(2246822507);
    var _S1 : f32;
    if((((hash_1 ^ (((hash_1 >> (u32(13))))))) * u32(3266489909)) < threshold_1)
    {
        _S1 = 0.0f;
    }
    else
    {
        _S1 = scale_1;
    }
    return _S1;
}

@compute
@workgroup_size(64, 1, 1)
fn attention_backward_keys(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var i_0 : u32 = (entryPointParams_0.first_group_0 + grid_0.x) * u32(64) + lane_0;
    if(i_0 >= (entryPointParams_0.count_0))
    {
        return;
    }
    var width_0 : u32 = entryPointParams_0.heads_0 * entryPointParams_0.size_0;
    var key_row_0 : u32 = i_0 / (u32(2) * width_0);
    var column_0 : u32 = i_0 % width_0;
    var _S2 : u32 = column_0 / entryPointParams_0.size_0;
    var _S3 : u32 = i_0 / width_0;
    var _S4 : bool = (_S3 % u32(2)) == u32(1);
    var at_0 : u32 = entryPointParams_readers_0[key_row_0];
    var sum_0 : f32 = 0.0f;
    for(;;)
    {
        if(at_0 < entryPointParams_readers_0[key_row_0 + u32(1)])
        {
        }
        else
        {
            break;
        }
        var _S5 : u32 = entryPointParams_readers_0[at_0 + u32(1)];
        var _S6 : u32 = entryPointParams_readers_0[at_0 + u32(2)];
        var row_1 : u32 = entryPointParams_readers_0[at_0];
        for(;;)
        {
            if(row_1 < _S5)
            {
            }
            else
            {
                break;
            }
            var weight_at_0 : u32 = (row_1 * entryPointParams_0.heads_0 + _S2) * entryPointParams_0.terms_0 * entryPointParams_0.max_keys_0 + _S6;
            var row_at_0 : u32 = row_1 * width_0 + column_0;
            var sum_1 : f32;
            if(_S4)
            {
                var kept_0 : f32 = entryPointParams_weights_0[weight_at_0] * dropout_factor_0(mask_line_0(row_1, _S2, u32(0), entryPointParams_0.heads_0, entryPointParams_0.max_keys_0) + _S6, entryPointParams_0.key_0, entryPointParams_0.threshold_0, entryPointParams_0.scale_0);
                if(_S6 < (entryPointParams_0.max_keys_0))
                {
                    sum_1 = entryPointParams_dy_0[row_at_0];
                }
                else
                {
                    sum_1 = entryPointParams_d_partner_0[row_at_0];
                }
                sum_1 = sum_0 + kept_0 * sum_1;
            }
            else
            {
                sum_1 = sum_0 + entryPointParams_d_scores_0[weight_at_0] * entryPointParams_queries_0[row_at_0];
            }
            row_1 = row_1 + u32(1);
            sum_0 = sum_1;
        }
        at_0 = at_0 + u32(3);
    }
    entryPointParams_d_keys_values_0[i_0] = sum_0;
    return;
}

