// Generated from kernels/attention.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) count_0 : u32,
    @align(4) heads_0 : u32,
    @align(8) size_0 : u32,
    @align(4) terms_0 : u32,
    @align(16) max_keys_0 : u32,
    @align(4) key_0 : u32,
    @align(8) threshold_0 : u32,
    @align(4) scale_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_keys_values_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_table_0 : array<u32>;

@binding(3) @group(0) var<storage, read> entryPointParams_weights_0 : array<f32>;

@binding(4) @group(0) var<storage, read> entryPointParams_dy_0 : array<f32>;

@binding(5) @group(0) var<storage, read_write> entryPointParams_d_queries_0 : array<f32>;

@binding(6) @group(0) var<storage, read_write> entryPointParams_d_scores_0 : array<f32>;

@binding(7) @group(0) var<storage, read_write> entryPointParams_d_partner_0 : array<f32>;

fn group_index_0( grid_0 : vec3<u32>) -> u32
{
    return grid_0.y * u32(32768) + grid_0.x;
}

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

fn Query_count_0( this_0 : Query_0,  term_0 : u32) -> u32
{
    var _S2 : bool;
    if(term_0 == u32(0))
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

fn Query_list_0( this_1 : Query_0,  term_1 : u32) -> u32
{
    var _S4 : u32;
    if(term_1 == u32(0))
    {
        _S4 = this_1.keys_at_0;
    }
    else
    {
        _S4 = this_1.partner_keys_at_0;
    }
    return _S4;
}

fn mask_line_0( row_2 : u32,  head_0 : u32,  term_2 : u32,  heads_1 : u32,  max_keys_1 : u32) -> u32
{
    return ((row_2 * heads_1 + head_0) * u32(2) + term_2) * max_keys_1;
}

fn dropout_factor_0( index_0 : u32,  key_1 : u32,  threshold_1 : u32,  scale_1 : f32) -> f32
{
    var hash_0 : u32 = index_0 * u32(2654435761) + key_1;
    var hash_1 : u32 = ((hash_0 ^ (((hash_0 >> (u32(16))))))) * u32(2246822507);
    var _S5 : f32;
    if((((hash_1 ^ (((hash_1 >> (u32(13))))))) * u32(3266489909)) < threshold_1)
    {
        _S5 = 0.0f;
    }
    else
    {
        _S5 = scale_1;
    }
    return _S5;
}

fn bounded_tanh_0( x_0 : f32) -> f32
{
    var _S6 : f32;
    if(x_0 > 15.0f)
    {
        _S6 = 15.0f;
    }
    else
    {
        if(x_0 < -15.0f)
        {
            _S6 = -15.0f;
        }
        else
        {
            _S6 = x_0;
        }
    }
    return tanh(_S6);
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
        var _S7 : u32 = lane_0 + u32(8);
        result_0 = value_0;
        i_0 = _S7;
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

fn group_sum_0( value_1 : f32,  lane_1 : u32) -> f32
{
    var _S8 : f32 = group_reduce_0(value_1, lane_1, false);
    return _S8;
}

fn read_query_0( _S9 : u32) -> Query_0
{
    var at_0 : u32 = u32(6) * _S9;
    return Query_x24init_0(entryPointParams_table_0[at_0], entryPointParams_table_0[at_0 + u32(1)], entryPointParams_table_0[at_0 + u32(2)], entryPointParams_table_0[at_0 + u32(3)], (bitcast<f32>((entryPointParams_table_0[at_0 + u32(4)]))), entryPointParams_table_0[at_0 + u32(5)]);
}

@compute
@workgroup_size(64, 1, 1)
fn attention_backward_queries(@builtin(workgroup_id) grid_1 : vec3<u32>, @builtin(local_invocation_index) lane_2 : u32)
{
    var j_0 : u32;
    var slope_0 : f32;
    var sum_0 : f32;
    var i_1 : u32;
    var along_0 : f32;
    var _S10 : u32 = group_index_0(grid_1);
    var row_3 : u32 = _S10 / entryPointParams_0.heads_0;
    var head_1 : u32 = _S10 % entryPointParams_0.heads_0;
    if(row_3 >= (entryPointParams_0.count_0))
    {
        return;
    }
    var _S11 : Query_0 = read_query_0(row_3);
    var _S12 : u32 = entryPointParams_0.heads_0 * entryPointParams_0.size_0;
    var _S13 : u32 = head_1 * entryPointParams_0.size_0;
    var term_3 : u32 = u32(0);
    for(;;)
    {
        if(term_3 < (entryPointParams_0.terms_0))
        {
        }
        else
        {
            break;
        }
        var _S14 : u32 = (_S10 * entryPointParams_0.terms_0 + term_3) * entryPointParams_0.max_keys_0;
        var _S15 : u32 = Query_count_0(_S11, term_3);
        var _S16 : u32 = Query_list_0(_S11, term_3);
        var _S17 : u32 = mask_line_0(row_3, head_1, term_3, entryPointParams_0.heads_0, entryPointParams_0.max_keys_0);
        var _S18 : u32 = _S13 + lane_2;
        var column_0 : u32 = _S18;
        for(;;)
        {
            var _S19 : bool;
            if(term_3 == u32(1))
            {
                _S19 = column_0 < (_S13 + entryPointParams_0.size_0);
            }
            else
            {
                _S19 = false;
            }
            if(_S19)
            {
            }
            else
            {
                break;
            }
            j_0 = u32(0);
            sum_0 = 0.0f;
            for(;;)
            {
                if(j_0 < _S15)
                {
                }
                else
                {
                    break;
                }
                var sum_1 : f32 = sum_0 + entryPointParams_weights_0[_S14 + j_0] * dropout_factor_0(_S17 + j_0, entryPointParams_0.key_0, entryPointParams_0.threshold_0, entryPointParams_0.scale_0) * entryPointParams_keys_values_0[(entryPointParams_table_0[_S16 + j_0] * u32(2) + u32(1)) * _S12 + column_0];
                j_0 = j_0 + u32(1);
                sum_0 = sum_1;
            }
            var activated_0 : f32 = bounded_tanh_0(sum_0);
            if((_S11.activation_0) == u32(2))
            {
                slope_0 = 1.0f - activated_0 * activated_0;
            }
            else
            {
                if(sum_0 > 0.0f)
                {
                    slope_0 = 1.0f;
                }
                else
                {
                    slope_0 = 0.0f;
                }
            }
            var _S20 : u32 = row_3 * _S12 + column_0;
            entryPointParams_d_partner_0[_S20] = entryPointParams_dy_0[_S20] * _S11.lambda_0 * slope_0;
            column_0 = column_0 + u32(64);
        }
        storageBarrier(); workgroupBarrier();
        j_0 = lane_2;
        slope_0 = 0.0f;
        for(;;)
        {
            if(j_0 < _S15)
            {
            }
            else
            {
                break;
            }
            var _S21 : u32 = row_3 * _S12 + _S13;
            var _S22 : u32 = (entryPointParams_table_0[_S16 + j_0] * u32(2) + u32(1)) * _S12 + _S13;
            i_1 = u32(0);
            along_0 = 0.0f;
            for(;;)
            {
                if(i_1 < (entryPointParams_0.size_0))
                {
                }
                else
                {
                    break;
                }
                if(term_3 == u32(0))
                {
                    sum_0 = entryPointParams_dy_0[_S21 + i_1];
                }
                else
                {
                    sum_0 = entryPointParams_d_partner_0[_S21 + i_1];
                }
                var along_1 : f32 = along_0 + sum_0 * entryPointParams_keys_values_0[_S22 + i_1];
                i_1 = i_1 + u32(1);
                along_0 = along_1;
            }
            var _S23 : u32 = _S14 + j_0;
            var g_0 : f32 = along_0 * entryPointParams_weights_0[_S23] * dropout_factor_0(_S17 + j_0, entryPointParams_0.key_0, entryPointParams_0.threshold_0, entryPointParams_0.scale_0);
            entryPointParams_d_scores_0[_S23] = g_0;
            var total_0 : f32 = slope_0 + g_0;
            j_0 = j_0 + u32(64);
            slope_0 = total_0;
        }
        var _S24 : f32 = group_sum_0(slope_0, lane_2);
        i_1 = lane_2;
        for(;;)
        {
            if(i_1 < _S15)
            {
            }
            else
            {
                break;
            }
            var _S25 : u32 = _S14 + i_1;
            entryPointParams_d_scores_0[_S25] = (entryPointParams_d_scores_0[_S25] - entryPointParams_weights_0[_S25] * _S24) / sqrt(f32(entryPointParams_0.size_0));
            i_1 = i_1 + u32(64);
        }
        storageBarrier(); workgroupBarrier();
        var column_1 : u32 = _S18;
        for(;;)
        {
            if(column_1 < (_S13 + entryPointParams_0.size_0))
            {
            }
            else
            {
                break;
            }
            if(term_3 == u32(0))
            {
                along_0 = 0.0f;
            }
            else
            {
                along_0 = entryPointParams_d_queries_0[row_3 * _S12 + column_1];
            }
            var j_1 : u32 = u32(0);
            sum_0 = along_0;
            for(;;)
            {
                if(j_1 < _S15)
                {
                }
                else
                {
                    break;
                }
                var sum_2 : f32 = sum_0 + entryPointParams_d_scores_0[_S14 + j_1] * entryPointParams_keys_values_0[entryPointParams_table_0[_S16 + j_1] * u32(2) * _S12 + column_1];
                j_1 = j_1 + u32(1);
                sum_0 = sum_2;
            }
            entryPointParams_d_queries_0[row_3 * _S12 + column_1] = sum_0;
            column_1 = column_1 + u32(64);
        }
        term_3 = term_3 + u32(1);
    }
    return;
}

