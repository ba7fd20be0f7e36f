// Generated from kernels/tokens.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) rows_0 : u32,
    @align(8) classes_0 : u32,
    @align(4) k_0 : u32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_logps_0 : array<f32>;

@binding(2) @group(0) var<storage, read_write> entryPointParams_y_0 : array<f32>;

fn is_nan_0( x_0 : f32) -> bool
{
    return (((bitcast<u32>((x_0))) << (u32(1)))) > u32(4278190080);
}

var<workgroup> lane_values_0 : array<f32, i32(256)>;

var<workgroup> part_values_0 : array<f32, i32(8)>;

fn group_reduce_0( value_0 : f32,  lane_0 : u32,  is_maximum_0 : bool) -> f32
{
    lane_values_0[lane_0] = value_0;
    workgroupBarrier();
    var result_0 : f32;
    var i_0 : u32;
    if(lane_0 < u32(8))
    {
        var _S1 : u32 = lane_0 + u32(8);
        result_0 = value_0;
        i_0 = _S1;
        for(;;)
        {
            if(i_0 < u32(256))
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
    var _S2 : f32 = group_reduce_0(value_1, lane_1, true);
    return _S2;
}

@compute
@workgroup_size(256, 1, 1)
fn top_k(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_2 : u32)
{
    var row_0 : u32 = entryPointParams_0.first_group_0 + grid_0.x;
    var _S3 : u32 = row_0 * entryPointParams_0.classes_0;
    if(row_0 >= (entryPointParams_0.rows_0))
    {
        return;
    }
    var last_logp_0 : f32 = 3.00000000549775576e+38f;
    var last_token_0 : u32 = u32(0);
    var rank_0 : u32 = u32(0);
    for(;;)
    {
        if(rank_0 < (entryPointParams_0.k_0))
        {
        }
        else
        {
            break;
        }
        var _S4 : u32 = entryPointParams_0.classes_0 - u32(1);
        var best_0 : f32 = -3.00000000549775576e+38f;
        var best_token_0 : u32 = _S4;
        var token_0 : u32 = lane_2;
        for(;;)
        {
            if(token_0 < (entryPointParams_0.classes_0))
            {
            }
            else
            {
                break;
            }
            var logp_0 : f32 = entryPointParams_logps_0[_S3 + token_0];
            var is_left_0 : bool;
            if(logp_0 < last_logp_0)
            {
                is_left_0 = true;
            }
            else
            {
                if(logp_0 == last_logp_0)
                {
                    is_left_0 = token_0 > last_token_0;
                }
                else
                {
                    is_left_0 = false;
                }
            }
            var _S5 : bool;
            if(!is_nan_0(logp_0))
            {
                _S5 = is_left_0;
            }
            else
            {
                _S5 = false;
            }
            var _S6 : bool;
            if(_S5)
            {
                _S6 = logp_0 > best_0;
            }
            else
            {
                _S6 = false;
            }
            if(_S6)
            {
                best_0 = logp_0;
                best_token_0 = token_0;
            }
            token_0 = token_0 + u32(256);
        }
        var last_logp_1 : f32 = group_max_0(best_0, lane_2);
        var _S7 : f32;
        if(best_0 == last_logp_1)
        {
            _S7 = - f32(best_token_0);
        }
        else
        {
            _S7 = -3.00000000549775576e+38f;
        }
        var _S8 : f32 = group_max_0(_S7, lane_2);
        var last_token_1 : u32 = u32(- _S8);
        if(lane_2 == u32(0))
        {
            entryPointParams_y_0[u32(2) * (row_0 * entryPointParams_0.k_0 + rank_0)] = f32(last_token_1);
            entryPointParams_y_0[u32(2) * (row_0 * entryPointParams_0.k_0 + rank_0) + u32(1)] = entryPointParams_logps_0[_S3 + last_token_1];
        }
        var _S9 : u32 = rank_0 + u32(1);
        last_logp_0 = last_logp_1;
        last_token_0 = last_token_1;
        rank_0 = _S9;
    }
    return;
}

