//! Tests of the operations that the extractor needs, against candle's own.

use super::random_host;
use crate::{Result, testing::assert_close, *};

fn ours(tensor: &HostTensor) -> Tensor {
    Tensor::from_host(tensor, &Device::Cpu).unwrap()
}

#[track_caller]
fn assert_same(actual: Tensor, expected: HostTensor) {
    assert_eq!(actual.shape(), expected.dims());
    assert_close(&actual.download().unwrap(), &ours(&expected).download().unwrap(), 1e-4);
}

/// `[1, channels, side, side]` to `[side · side, channels]`.
fn as_map(image: &HostTensor) -> Result<HostTensor> {
    Ok(image.squeeze(0)?.flatten_from(1)?.t()?.contiguous()?)
}

#[test]
fn a_linear_layer_applies_each_epilogue() -> Result<()> {
    let (x, weight, bias) =
        ((random_host((100, 9), 0) * 8.0)?, random_host((70, 9), 1), random_host(70, 2));
    let (layer, addend) = (Linear::new(ours(&weight), ours(&bias))?, random_host((100, 70), 3));
    let (plain, residual) = (x.matmul(&weight.t()?)?.broadcast_add(&bias)?, &ours(&addend));
    let forward = |epilogue| layer.forward_with(&ours(&x), epilogue);
    assert_same(forward(Epilogue::GELU)?, plain.gelu()?);
    assert_same(forward(Epilogue::RELU)?, plain.relu()?);
    assert_same(forward(Epilogue::NONE.with_residual(residual))?, (&plain + &addend)?);
    assert_same(forward(Epilogue::RELU.with_residual(residual))?, (&plain + &addend)?.relu()?);
    assert_same(forward(Epilogue::NONE)?, plain);
    Ok(())
}

#[test]
fn convolution_matches_for_every_window_of_the_networks() -> Result<()> {
    let (image, bias) = (random_host((1, 3, 33, 33), 0), random_host(5, 1));
    let centred = [(1, 1), (1, 2), (3, 1), (3, 2), (7, 2)];
    let centred = centred.map(|(size, stride)| SlidingWindow::centred(size, stride));
    for window in centred.into_iter().chain([SlidingWindow { size: 16, stride: 16, padding: 0 }]) {
        let weight = random_host((5, 3, window.size, window.size), 2);
        let expected = as_map(&image.conv2d(&weight, window.padding, window.stride, 1, 1)?)?;
        let layer = Convolution::new(&weight, &bias, window, &Device::Cpu)?;
        let actual = layer.forward(&ours(&as_map(&image)?), Epilogue::RELU)?;
        assert_same(actual, expected.broadcast_add(&bias)?.relu()?);
    }
    Ok(())
}

#[test]
fn pooling_ignores_the_padding() -> Result<()> {
    let image = (random_host((1, 4, 10, 10), 0) - 2.0)?;
    let padded = image.pad_with_same(2, 1, 1)?.pad_with_same(3, 1, 1)?;
    let expected = as_map(&padded.max_pool2d_with_stride(3, 2)?)?;
    assert_same(max_pool(&ours(&as_map(&image)?), SlidingWindow::centred(3, 2))?, expected);
    Ok(())
}

#[test]
fn attention_to_all_matches() -> Result<()> {
    let inputs =
        [(random_host((7, 24), 0) * 5.0)?, random_host((19, 24), 1), random_host((19, 24), 2)];
    let by_head = |x: &HostTensor| x.reshape(((), 3, 8))?.transpose(0, 1)?.contiguous();
    let powers = (by_head(&inputs[0])?.matmul(&by_head(&inputs[1])?.t()?)? / 8f64.sqrt())?.exp()?;
    let expected = powers.broadcast_div(&powers.sum_keepdim(2)?)?.matmul(&by_head(&inputs[2])?)?;
    let (keys_values, spans) =
        (HostTensor::cat(&inputs[1..], 1)?, Spans::new(vec![Span::full(0..7, 0..19)]));
    let actual = Heads { count: 3, size: 8 }.attend_to_all(
        &ours(&inputs[0]),
        &ours(&keys_values),
        &spans,
    )?;
    assert_same(actual, expected.transpose(0, 1)?.flatten_from(1)?);
    Ok(())
}
