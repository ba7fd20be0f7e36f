//! Tests of the CPU's kernels: outputs against plain calculations, and gradients against finite
//! differences.

use std::sync::Arc;

use super::{frozen::weights_of_every_type, linear, mask, mixed, values};
use crate::{Result, testing::assert_close, *};

fn tensor(shape: [usize; 2], seed: u64) -> Tensor {
    super::tensor(shape, seed, &Device::Cpu)
}

fn flat(tensor: &Tensor) -> Vec<f32> {
    tensor.download().unwrap()
}

/// Compares the gradient of a random mix of the outputs with central differences.
#[track_caller]
fn check_gradients(shapes: &[[usize; 2]], function: impl Fn(&[Tensor]) -> Result<Tensor>) {
    const STEP: f32 = 1e-3;
    let variable = |(seed, &shape): (u64, &[usize; 2])| tensor(shape, seed).tracked(None);
    let inputs: Vec<_> = (0..).zip(shapes).map(variable).collect();
    let (mix, mut gradients) = differentiate(|| {
        let output = function(&inputs)?;
        let mix = values(output.element_count(), 99);
        Ok((mixed(&output, &mix)?, mix))
    })
    .unwrap();
    for (index, input) in inputs.iter().enumerate() {
        let nudged = |element: usize, step: f32| {
            let (mut inputs, mut changed) =
                (inputs.iter().map(Tensor::detach).collect::<Vec<_>>(), flat(input));
            changed[element] += step;
            inputs[index] = Tensor::new(changed, input.columns(), &Device::Cpu).unwrap();
            let terms = flat(&function(&inputs).unwrap()).into_iter().zip(&mix);
            terms.map(|(value, &weight)| f64::from(value) * f64::from(weight)).sum::<f64>()
        };
        let slope =
            |element| (nudged(element, STEP) - nudged(element, -STEP)) as f32 / (2.0 * STEP);
        let slopes: Vec<_> = (0..input.element_count()).map(slope).collect();
        assert!(slopes.iter().any(|slope| slope.abs() > 0.05), "input {index} has no effect");
        assert_close(&flat(&gradients.take(input).unwrap()), &slopes, 2e-3);
    }
}

#[test]
fn linear_gradients() {
    let shapes = [[7, 5], [9, 5], [1, 9], [7, 9]];
    check_gradients(&shapes[..3], |x| linear(x, Epilogue::NONE));
    check_gradients(&shapes[..3], |x| linear(x, Epilogue::RELU.with_dropout(mask(0.3))));
    check_gradients(&shapes, |x| {
        linear(x, Epilogue::NONE.with_dropout(mask(0.3)).with_residual(&x[3]))
    });
}

#[test]
fn a_frozen_linear_layer_rejects_a_variable_outside_differentiate() {
    let frozen = Linear::new(tensor([3, 2], 0), tensor([1, 3], 1)).unwrap();
    assert!(frozen.forward(&tensor([1, 2], 2).tracked(None)).is_err());
}

#[test]
fn norm_gradients() {
    for kind in [NormKind::SampleDeviation, NormKind::Standard { epsilon: 1e-5 }] {
        let norm = |x: &[Tensor]| LayerNorm::new(kind, x[1].clone(), x[2].clone()).forward(&x[0]);
        check_gradients(&[[35, 19], [1, 19], [1, 19]], norm);
    }
}

#[test]
fn rms_norm_is_its_formula_and_has_gradients() -> Result<()> {
    let norm = |x: &[Tensor]| LayerNorm::root_mean_square(x[1].clone(), 3.5)?.forward(&x[0]);
    let [x, gain] = [[3.0, 4.0], [1.0, -2.0]].map(|row| Tensor::new(row.into(), 2, &Device::Cpu));
    assert_close(&flat(&norm(&[x?, gain?])?), &[0.75, -2.0], 1e-6);
    check_gradients(&[[35, 19], [1, 19]], norm);
    Ok(())
}

#[test]
fn swiglu_is_its_formula_and_has_gradients() -> Result<()> {
    let gate = Tensor::new(vec![-200.0, -1.0, 0.0, 2.0, 200.0], 5, &Device::Cpu)?;
    let gated = swiglu(&gate, &Tensor::filled(3.0, [1, 5], &Device::Cpu)?)?;
    assert_close(&flat(&gated), &[0.0, -0.806_824, 0.0, 5.284_782, 600.0], 1e-5);
    check_gradients(&[[3, 19], [3, 19]], |x| swiglu(&x[0], &x[1]));
    Ok(())
}

#[test]
fn rotary_turns_each_half_of_a_head_towards_the_other_and_has_gradients() -> Result<()> {
    let head = [1.0, 0.0, 0.0, 2.0];
    let x = Tensor::new(head.repeat(4), 8, &Device::Cpu)?;
    let rotated = Rotary::new(&[0, 3], 4, 100.0, &Device::Cpu)?.rotate(&x)?;
    let turned = [3_f32.cos(), -2.0 * 0.3_f32.sin(), 3_f32.sin(), 2.0 * 0.3_f32.cos()];
    assert_close(&flat(&rotated), &[head, head, turned, turned].concat(), 1e-6);
    let rotary = Rotary::new(&[5, 0, 70], 6, 1e4, &Device::Cpu)?;
    check_gradients(&[[3, 12]], |x| rotary.rotate(&x[0]));
    assert!(rotary.rotate(&x).is_err() && Rotary::new(&[0], 3, 1e4, &Device::Cpu).is_err());
    Ok(())
}

#[test]
fn gradients_pass_through_a_frozen_layer_of_every_type() {
    for weight in weights_of_every_type(9, 5) {
        let layer = Linear::frozen(&weight, None, &Device::Cpu).unwrap();
        check_gradients(&[[7, 5], [7, 9]], |x| {
            layer.forward_with(&x[0], Epilogue::NONE.with_dropout(mask(0.3)).with_residual(&x[1]))
        });
    }
}

#[test]
fn a_constant_row_has_a_finite_gradient() {
    let x = Tensor::zeros([2, 8], &Device::Cpu).unwrap().tracked(None);
    let norm = LayerNorm::new(NormKind::SampleDeviation, tensor([1, 8], 0), tensor([1, 8], 1));
    let ((), mut gradients) = differentiate(|| norm.forward(&x).map(|y| (y, ()))).unwrap();
    assert!(flat(&gradients.take(&x).unwrap()).iter().all(|value| value.is_finite()));
}

#[test]
fn dropout_keeps_the_mean_and_has_gradients() {
    let ones = Tensor::filled(1.0, [500, 200], &Device::Cpu).unwrap();
    let kept = flat(&dropout(&ones, mask(0.25)).unwrap());
    assert!(kept.iter().all(|&value| value == 0.0 || value == 1.0 / 0.75));
    assert_close(&[kept.iter().sum::<f32>() / 1e5], &[1.0], 0.01);
    check_gradients(&[[40, 3]], |x| dropout(&x[0], mask(0.25)));
}

#[test]
fn cross_entropy_gradients() {
    for smoothing in [0.0, 0.2] {
        check_gradients(&[[3, 21]], |x| cross_entropy(&x[0], vec![0, 20, 7], smoothing));
    }
}

/// Two flows of three rows, each reading the other; the second has one row of padding.
fn coupled_spans(activation: Activation) -> Arc<Spans> {
    let span = |queries, keys: &[u32], partner: &[u32]| Span {
        queries,
        keys: keys.to_vec(),
        first_visible: 1,
        partner: Some(Partner { keys: partner.to_vec(), lambda: 0.7, activation }),
    };
    Spans::new(vec![span(0..3, &[0, 1, 2], &[3, 4, 5]), span(3..6, &[3, 4], &[0, 1])])
}

#[test]
fn attention_gradients() {
    let heads = Heads { count: 2, size: 3 };
    for (activation, rate) in [(Activation::Relu, 0.0), (Activation::Tanh, 0.3)] {
        let spans = coupled_spans(activation);
        check_gradients(&[[6, 6], [6, 12]], |x| heads.attend(&x[0], &x[1], &spans, mask(rate)));
    }
    let spans = Spans::new(vec![Span::full(0..2, 0..18)]);
    let heads = Heads { count: 1, size: 32 };
    check_gradients(&[[2, 32], [18, 64]], |x| heads.attend(&x[0], &x[1], &spans, mask(0.2)));
}

#[test]
fn attention_matches_its_formula() -> Result<()> {
    for size in [5, 32, 64] {
        let (queries, keys_values) = (tensor([6, size], 0), tensor([6, 2 * size], 1));
        let (heads, spans) = (Heads { count: 1, size }, coupled_spans(Activation::Tanh));
        let ours = flat(&heads.attend(&queries, &keys_values, &spans, Mask::KEEP_ALL)?);
        // Row 1 sees rows 0 and 1 of its own flow, and rows 3 and 4 of its partner.
        let read = |first: usize| -> Result<(HostTensor, Vec<f32>)> {
            let halves = keys_values.candle()?.narrow(0, first, 2)?.chunk(2, 1)?;
            let scores =
                queries.candle()?.narrow(0, 1, 1)?.matmul(&halves[0].contiguous()?.t()?)?;
            let powers = (scores / (size as f64).sqrt())?.exp()?;
            let weights = powers.broadcast_div(&powers.sum_keepdim(1)?)?;
            Ok((weights.matmul(&halves[1].contiguous()?)?, weights.get(0)?.to_vec1()?))
        };
        let expected = (read(0)?.0 + (read(3)?.0.tanh()? * 0.7)?)?;
        assert_close(&ours[size..2 * size], &expected.get(0)?.to_vec1()?, 1e-6);
        let padded = [read(0)?.1, vec![0.0], read(3)?.1, vec![0.0]].concat();
        assert_close(&flat(&heads.weights(&queries, &keys_values, &spans)?)[6..12], &padded, 1e-6);
    }
    Ok(())
}

#[test]
fn lstm_gradients() {
    check_gradients(&[[3, 76], [3, 19]], |x| {
        concatenate(Axis::Columns, &lstm_gates(&x[0], &x[1])?.each_ref())
    });
}

#[test]
fn additive_attention_gradients() {
    check_gradients(&[[3, 4], [5, 11], [1, 4]], |x| {
        additive_attention([&x[0], &x[1], &x[2]], RegionRanges::from_iter([0..3, 3..5, 0..3]))
    });
}

#[test]
fn divergence_is_the_sum_and_has_gradients() {
    let logs = |p: [f32; 2]| Tensor::new(p.map(f32::ln).into(), 2, &Device::Cpu).unwrap();
    let divergence = kl_divergence(&logs([0.9, 0.1]), &logs([0.5, 0.5])).unwrap();
    assert_close(&flat(&divergence), &[0.9 * 1.8_f32.ln() + 0.1 * 0.2_f32.ln()], 1e-6);
    let log_q = log_softmax(&tensor([3, 21], 5)).unwrap();
    check_gradients(&[[3, 21]], |x| kl_divergence(&log_q, &x[0]));
}

#[test]
fn moving_values_gives_the_right_ones() -> Result<()> {
    let x = Tensor::new(vec![0.0, 1.0, 2.0, 3.0, 4.0, 5.0], 3, &Device::Cpu)?;
    assert_eq!(flat(&x.select_rows([1, 1, 0])?.narrow(Axis::Columns, 1..2)?), [4.0, 4.0, 1.0]);
    let wider = concatenate(Axis::Columns, &[&x.row_means()?, &x])?;
    assert_eq!(flat(&wider.narrow(Axis::Rows, 1..2)?), [4.0, 3.0, 4.0, 5.0]);
    let mut cache = RowCache::new(3);
    cache.append(&x)?;
    assert_eq!(flat(&cache.append(&x)?)[3..12], [3.0, 4.0, 5.0, 0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    assert!(x.select_rows([2]).is_err() && x.narrow(Axis::Rows, 1..3).is_err());
    Ok(())
}

#[test]
fn gradients_pass_through_every_small_operation_and_add_up_where_tensors_are_shared() {
    check_gradients(&[[5, 4], [4, 4], [1, 4]], |x| {
        let layer = Linear::new(x[1].clone(), x[2].clone())?;
        let shared = layer.forward(&x[0])?.map(Function::Tanh)?;
        let twice = layer.forward_with(&shared, Epilogue::NONE.with_residual(&shared))?;
        let rows = concatenate(Axis::Rows, &[&twice.add_scaled(-0.5, &x[0])?, &x[1]])?;
        let some =
            rows.select_rows([8, 0, 0, 4])?.rescale(Axis::Columns, vec![1.0, -2.0, 0.5, 0.0])?;
        let squares = some.narrow(Axis::Columns, 0..3)?.map(Function::Square)?;
        squares.map(Function::Log { offset: 1.0 })?.with_columns(2)?.row_means()?.scale(2.0)
    });
    let variable = tensor([2, 2], 0).tracked(None);
    assert!(dropout(&variable, mask(0.5)).is_err(), "without a tape, the gradient would be lost");
}
