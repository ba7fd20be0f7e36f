// Generated from kernels/attention.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) count_0 : u32,
    @align(8) heads_0 : u32,
    @align(4) size_0 : u32,
    @align(16) terms_0 : u32,
    @align(4) term_0 : u32,
    @align(8) max_keys_0 : u32,
    @align(4) key_0 : u32,
    @align(16) threshold_0 : u32,
    @align(4) scale_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_queries_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_keys_values_0 : array<f32>;

@binding(3) @group(0) var<storage, read> entryPointParams_table_0 : array<u32>;

@binding(4) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

@binding(5) @group(0) var<storage, read_write> entryPointParams_weights_0 : array<f32>;

struct Query_0
{
     row_0 : u32,
     visible_0 : u32,
     keys_at_0 : u32,
     partner_keys_at_0 : u32,
     lambda_0 : f32,
     activation_0 : u32,
};

fn Query_x24init_0( row_1 : u32,  visible_1 : u32,  keys_at_1 : u32,  partner_keys_at_1 : u32,  lambda_1 : f32,  activation_1 : u32) -> Query_0
{
    var _S1 : Query_0;
    _S1.row_0 = row_1;
    _S1.visible_0 = visible_1;
    _S1.keys_at_0 = keys_at_1;
    _S1.partner_keys_at_0 = partner_keys_at_1;
    _S1.lambda_0 = lambda_1;
    _S1.activation_0 = activation_1;
    return _S1;
}

fn Query_count_0( this_0 : Query_0,  term_1 : u32) -> u32
{
    var _S2 : bool;
    if(term_1 == u32(0))
    {
        _S2 = true;
    }
    else
    {
        _S2 = (this_0.activation_0) != u32(0);
    }
    var _S3 : u32;
    if(_S2)
    {
        _S3 = this_0.visible_0;
    }
    else
    {
        _S3 = u32(0);
    }
    return _S3;
}

fn Query_list_0( this_1 : Query_0,  term_2 : u32) -> u32
{
    var _S4 : u32;
    if(term_2 == u32(0))
    {
        _S4 = this_1.keys_at_0;
    }
    else
    {
        _S4 = this_1.partner_keys_at_0;
    }
    return _S4;
}

var<workgroup> lane_values_0 : array<f32, i32(64)>;

var<workgroup> part_values_0 : array<f32, i32(8)>;

fn group_reduce_0( value_0 : f32,  lane_0 : u32,  is_maximum_0 : bool) -> f32
{
    lane_values_0[lane_0] = value_0;
    workgroupBarrier();
    var result_0 : f32;
    var i_0 : u32;
    if(lane_0 < u32(8))
    {
        var _S5 : u32 = lane_0 + u32(8);
        result_0 = value_0;
        i_0 = _S5;
        for(;;)
        {
            if(i_0 < u32(64))
            {
            }
            else
            {
                break;
            }
            if(is_maximum_0)
            {
                result_0 = max(result_0, lane_values_0[i_0]);
            }
            else
            {
                result_0 = result_0 + lane_values_0[i_0];
            }
            i_0 = i_0 + u32(8);
        }
        part_values_0[lane_0] = result_0;
    }
    workgroupBarrier();
    result_0 = part_values_0[i32(0)];
    i_0 = u32(1);
    for(;;)
    {
        if(i_0 < u32(8))
        {
        }
        else
        {
            break;
        }
        if(is_maximum_0)
        {
            result_0 = max(result_0, part_values_0[i_0]);
        }
        else
        {
            result_0 = result_0 + part_values_0[i_0];
        }
        i_0 = i_0 + u32(1);
    }
    return result_0;
}

fn group_max_0( value_1 : f32,  lane_1 : u32) -> f32
{
    var _S6 : f32 = group_reduce_0(value_1, lane_1, true);
    return _S6;
}

fn group_sum_0( value_2 : f32,  lane_2 : u32) -> f32
{
    var _S7 : f32 = group_reduce_0(value_2, lane_2, false);
    return _S7;
}

fn mask_line_0( row_2 : u32,  head_0 : u32,  term_3 : u32,  heads_1 : u32,  max_keys_1 : u32) -> u32
{
    return ((row_2 * heads_1 + head_0) * u32(2) + term_3) * max_keys_1;
}

fn dropout_factor_0( index_0 : u32,  key_1 : u32,  threshold_1 : u32,  scale_1 : f32) -> f32
{
    var hash_0 : u32 = index_0 * u32(2654435761) + key_1;
    var hash_1 : u32 = ((hash_0 ^ (((hash_0 >> (u32(16))))))) * u32(2246822507);
    var _S8 : f32;
    if((((hash_1 ^ (((hash_1 >> (u32(13))))))) * u32(3266489909)) < threshold_1)
    {
        _S8 = 0.0f;
    }
    else
    {
        _S8 = scale_1;
    }
    return _S8;
}

fn is_nan_0( x_0 : f32) -> bool
{
    return (((bitcast<u32>((x_0))) << (u32(1)))) > u32(4278190080);
}

fn bounded_tanh_0( x_1 : f32) -> f32
{
    var _S9 : f32;
    if(is_nan_0(x_1))
    {
        _S9 = x_1;
    }
    else
    {
        _S9 = tanh(clamp(x_1, -15.0f, 15.0f));
    }
    return _S9;
}

fn relu_0( x_2 : f32) -> f32
{
    var _S10 : f32;
    if(is_nan_0(x_2))
    {
        _S10 = x_2;
    }
    else
    {
        _S10 = max(x_2, 0.0f);
    }
    return _S10;
}

fn read_query_0( _S11 : u32) -> Query_0
{
    var at_0 : u32 = u32(6) * _S11;
    return Query_x24init_0(entryPointParams_table_0[at_0], entryPointParams_table_0[at_0 + u32(1)], entryPointParams_table_0[at_0 + u32(2)], entryPointParams_table_0[at_0 + u32(3)], (bitcast<f32>((entryPointParams_table_0[at_0 + u32(4)]))), entryPointParams_table_0[at_0 + u32(5)]);
}

@compute
@workgroup_size(64, 1, 1)
fn attention(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_3 : u32)
{
    var score_0 : f32;
    var i_1 : u32;
    var _S12 : u32 = grid_0.x;
    var index_1 : u32 = (entryPointParams_0.first_group_0 + _S12) / entryPointParams_0.heads_0;
    var head_1 : u32 = (entryPointParams_0.first_group_0 + _S12) % entryPointParams_0.heads_0;
    if(index_1 >= (entryPointParams_0.count_0))
    {
        return;
    }
    var _S13 : Query_0 = read_query_0(index_1);
    var _S14 : u32 = entryPointParams_0.heads_0 * entryPointParams_0.size_0;
    var first_0 : u32 = head_1 * entryPointParams_0.size_0;
    var _S15 : u32 = ((entryPointParams_0.first_group_0 + _S12) * entryPointParams_0.terms_0 + entryPointParams_0.term_0) * entryPointParams_0.max_keys_0;
    var _S16 : u32 = Query_count_0(_S13, entryPointParams_0.term_0);
    var _S17 : u32 = Query_list_0(_S13, entryPointParams_0.term_0);
    var largest_0 : f32 = -3.00000000549775576e+38f;
    var j_0 : u32 = lane_3;
    for(;;)
    {
        if(j_0 < _S16)
        {
        }
        else
        {
            break;
        }
        var _S18 : u32 = _S13.row_0 * _S14 + first_0;
        var _S19 : u32 = entryPointParams_table_0[_S17 + j_0] * u32(2) * _S14 + first_0;
        i_1 = u32(0);
        score_0 = 0.0f;
        for(;;)
        {
            if(i_1 < (entryPointParams_0.size_0))
            {
            }
            else
            {
                break;
            }
            var score_1 : f32 = score_0 + entryPointParams_queries_0[_S18 + i_1] * entryPointParams_keys_values_0[_S19 + i_1];
            i_1 = i_1 + u32(1);
            score_0 = score_1;
        }
        var score_2 : f32 = score_0 / sqrt(f32(entryPointParams_0.size_0));
        entryPointParams_weights_0[_S15 + j_0] = score_2;
        var _S20 : f32 = max(largest_0, score_2);
        var j_1 : u32 = j_0 + u32(64);
        largest_0 = _S20;
        j_0 = j_1;
    }
    var _S21 : f32 = group_max_0(largest_0, lane_3);
    j_0 = lane_3;
    score_0 = 0.0f;
    for(;;)
    {
        if(j_0 < _S16)
        {
        }
        else
        {
            break;
        }
        var total_0 : f32 = score_0 + exp(entryPointParams_weights_0[_S15 + j_0] - _S21);
        j_0 = j_0 + u32(64);
        score_0 = total_0;
    }
    var _S22 : f32 = group_sum_0(score_0, lane_3);
    j_0 = lane_3;
    for(;;)
    {
        if(j_0 < (entryPointParams_0.max_keys_0))
        {
        }
        else
        {
            break;
        }
        var _S23 : u32 = _S15 + j_0;
        if(j_0 < _S16)
        {
            largest_0 = exp(entryPointParams_weights_0[_S23] - _S21) / _S22;
        }
        else
        {
            largest_0 = 0.0f;
        }
        entryPointParams_weights_0[_S23] = largest_0;
        j_0 = j_0 + u32(64);
    }
    storageBarrier(); workgroupBarrier();
    var _S24 : u32 = mask_line_0(_S13.row_0, head_1, entryPointParams_0.term_0, entryPointParams_0.heads_0, entryPointParams_0.max_keys_0);
    i_1 = first_0 + lane_3;
    for(;;)
    {
        if(i_1 < (first_0 + entryPointParams_0.size_0))
        {
        }
        else
        {
            break;
        }
        j_0 = u32(0);
        var sum_0 : f32 = 0.0f;
        for(;;)
        {
            if(j_0 < _S16)
            {
            }
            else
            {
                break;
            }
            var sum_1 : f32 = sum_0 + entryPointParams_weights_0[_S15 + j_0] * dropout_factor_0(_S24 + j_0, entryPointParams_0.key_0, entryPointParams_0.threshold_0, entryPointParams_0.scale_0) * entryPointParams_keys_values_0[(entryPointParams_table_0[_S17 + j_0] * u32(2) + u32(1)) * _S14 + i_1];
            j_0 = j_0 + u32(1);
            sum_0 = sum_1;
        }
        var at_1 : u32 = index_1 * _S14 + i_1;
        if((entryPointParams_0.term_0) == u32(0))
        {
            entryPointParams_y_0[at_1] = sum_0;
        }
        else
        {
            if((_S13.activation_0) == u32(2))
            {
                largest_0 = bounded_tanh_0(sum_0);
            }
            else
            {
                largest_0 = relu_0(sum_0);
            }
            entryPointParams_y_0[at_1] = entryPointParams_y_0[at_1] + _S13.lambda_0 * largest_0;
        }
        i_1 = i_1 + u32(64);
    }
    return;
}

