//! Tests of constant weights of 8, 16 and 32 bits.

use candle_core::DType;

use super::{assert_close, idle_gpu, random_host, tensor, values};
use crate::*;

/// A weight of 32 bits, one in each type of 16, and two that were widened from 16 and from 8.
pub fn weights_of_every_type(outputs: usize, inputs: usize) -> [HostTensor; 5] {
    let host = |values| HostTensor::from_vec(values, (outputs, inputs), &candle_core::Device::Cpu);
    let mut full = values(outputs * inputs, 7);
    // This one is subnormal in 16 bits.
    full[0] *= 3e-5;
    let rounded = full.chunks(inputs).flat_map(|row| {
        let scale = row.iter().fold(0.0, |peak, value| value.abs().max(peak)) / 127.0;
        row.iter().map(move |value| (value / scale).round() * scale)
    });
    let (from_int8, full) = (host(Vec::from_iter(rounded)).unwrap(), host(full).unwrap());
    let [bf16, f16] = [DType::BF16, DType::F16].map(|dtype| full.to_dtype(dtype).unwrap());
    let from_f16 = f16.to_dtype(DType::F32).unwrap();
    [full, bf16, f16, from_f16, from_int8]
}

#[test]
fn a_frozen_layer_computes_what_its_widened_weight_does() -> Result<()> {
    let bias = random_host(600, 1).to_dtype(DType::BF16)?;
    let widened = |host: &HostTensor| Tensor::from_host(&host.to_dtype(DType::F32)?, &Device::Cpu);
    for weight in weights_of_every_type(600, 270) {
        let frozen = Linear::frozen(&weight, Some(&bias), &Device::Cpu)?;
        let plain = Linear::new(widened(&weight)?, widened(&bias)?)?;
        let x = tensor([13, 270], 2, &Device::Cpu);
        let y = frozen.forward_with(&x, Epilogue::GELU)?.download()?;
        assert_close(&y, &plain.forward_with(&x, Epilogue::GELU)?.download()?, 5e-5);
        let alone = frozen.forward_with(&x.select_rows([0])?, Epilogue::GELU)?.download()?;
        assert!(alone == y[..600], "a row depends on the others");
    }
    Ok(())
}

#[test]
fn a_frozen_weight_takes_the_bytes_of_its_narrowest_type() -> Result<()> {
    let (outputs, inputs) = (4000, 64);
    let row_bytes = [4 * inputs, 2 * inputs, 2 * inputs, 2 * inputs, inputs + 4];
    for (weight, row_bytes) in weights_of_every_type(outputs, inputs).iter().zip(row_bytes) {
        let device = idle_gpu();
        Linear::frozen(weight, None, &device)?;
        assert_eq!(device.counts().unwrap().bytes as usize, outputs * (row_bytes + 4));
    }
    Ok(())
}

#[test]
fn a_weight_that_is_not_finite_stays_so() -> Result<()> {
    let x = Tensor::new(vec![1.0; 2], 2, &Device::Cpu)?;
    for dtype in [DType::F32, DType::F16, DType::BF16] {
        for value in [f32::NAN, f32::INFINITY] {
            let weight = HostTensor::new(&[[value, 0.0]], &candle_core::Device::Cpu)?;
            let layer = Linear::frozen(&weight.to_dtype(dtype)?, None, &Device::Cpu)?;
            assert!(!layer.forward(&x)?.download()?[0].is_finite());
        }
    }
    Ok(())
}
