// Generated from kernels/adam.slang by scripts/build-kernels. Do not edit.
struct EntryPointParams_std140_0
{
    @align(16) first_group_0 : u32,
    @align(4) count_0 : u32,
    @align(8) beta1_0 : f32,
    @align(4) beta2_0 : f32,
    @align(16) epsilon_0 : f32,
    @align(4) step_size_0 : f32,
    @align(8) root_correction_0 : f32,
    @align(4) decay_factor_0 : f32,
    @align(16) max_norm_0 : f32,
    @align(4) max_element_0 : f32,
    @align(8) average_weight_0 : f32,
};

@binding(0) @group(0) var<uniform> entryPointParams_0 : EntryPointParams_std140_0;
@binding(1) @group(0) var<storage, read> entryPointParams_squared_norm_0 : array<f32>;

@binding(2) @group(0) var<storage, read> entryPointParams_gradients_0 : array<f32>;

@binding(3) @group(0) var<storage, read_write> entryPointParams_weights_0 : array<f32>;

@binding(4) @group(0) var<storage, read_write> entryPointParams_exp_avg_0 : array<f32>;

@binding(5) @group(0) var<storage, read_write> entryPointParams_exp_avg_sq_0 : array<f32>;

@binding(6) @group(0) var<storage, read_write> entryPointParams_average_0 : array<f32>;

@compute
@workgroup_size(256, 1, 1)
fn adam(@builtin(workgroup_id) grid_0 : vec3<u32>, @builtin(local_invocation_index) lane_0 : u32)
{
    var i_0 : u32 = (entryPointParams_0.first_group_0 + grid_0.x) * u32(256) + lane_0;
    var _S1 : bool;
    if(i_0 >= (entryPointParams_0.count_0))
    {
        _S1 = true;
    }
    else
    {
        _S1 = (((bitcast<u32>((entryPointParams_squared_norm_0[i32(0)]))) & (u32(2139095040)))) == u32(2139095040);
    }
    if(_S1)
    {
        return;
    }
    var norm_0 : f32 = sqrt(entryPointParams_squared_norm_0[i32(0)]);
    var _S2 : f32 = entryPointParams_gradients_0[i_0];
    var _S3 : f32;
    if(norm_0 > (entryPointParams_0.max_norm_0))
    {
        _S3 = entryPointParams_0.max_norm_0 / norm_0;
    }
    else
    {
        _S3 = 1.0f;
    }
    var gradient_0 : f32 = clamp(_S2 * _S3, - entryPointParams_0.max_element_0, entryPointParams_0.max_element_0);
    var mean_0 : f32 = entryPointParams_0.beta1_0 * entryPointParams_exp_avg_0[i_0] + (1.0f - entryPointParams_0.beta1_0) * gradient_0;
    var square_0 : f32 = entryPointParams_0.beta2_0 * entryPointParams_exp_avg_sq_0[i_0] + (1.0f - entryPointParams_0.beta2_0) * gradient_0 * gradient_0;
    var weight_0 : f32 = entryPointParams_weights_0[i_0] * entryPointParams_0.decay_factor_0 - entryPointParams_0.step_size_0 * mean_0 / (sqrt(square_0) * entryPointParams_0.root_correction_0 + entryPointParams_0.epsilon_0);
    entryPointParams_exp_avg_0[i_0] = mean_0;
    entryPointParams_exp_avg_sq_0[i_0] = square_0;
    entryPointParams_weights_0[i_0] = weight_0;
    if((entryPointParams_0.average_weight_0) < 1.0f)
    {
        _S3 = entryPointParams_average_0[i_0] + entryPointParams_0.average_weight_0 * (weight_0 - entryPointParams_average_0[i_0]);
    }
    else
    {
        _S3 = weight_0;
    }
    entryPointParams_average_0[i_0] = _S3;
    return;
}

