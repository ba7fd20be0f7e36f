//! Convolution and max pooling, for inference only. A feature map is square, and is a matrix like
//! any other activation, `[side · side, channels]`. So a convolution is a linear layer, applied to
//! each output pixel's window (im2col).

use super::{
    Device, Epilogue, HostTensor, Linear, Tensor, cpu, gpu::launches, linear::LinearWeights,
    op::compute, tensor::with_all_values,
};
use crate::Result;

/// The kernel size, stride and padding of a convolution or a pooling.
#[derive(Clone, Copy, PartialEq)]
pub struct SlidingWindow {
    pub size: usize,
    pub stride: usize,
    pub padding: usize,
}

/// A sliding window on one feature map.
#[derive(Clone, Copy)]
pub(super) struct Sliding {
    pub window: SlidingWindow,
    pub channels: usize,
    pub side: usize,
    pub output_side: usize,
}

impl SlidingWindow {
    pub const POINT: Self = Self::centred(1, 1);

    pub const fn centred(size: usize, stride: usize) -> Self {
        Self { size, stride, padding: size / 2 }
    }

    fn over(self, feature_map: &Tensor) -> Result<Sliding> {
        let [pixels, channels] = feature_map.shape();
        let side = pixels.isqrt();
        if side * side != pixels || side + 2 * self.padding < self.size {
            mismatch!("{pixels} pixels are not a square that a window of {} fits", self.size);
        }
        let output_side = (side + 2 * self.padding - self.size) / self.stride + 1;
        Ok(Sliding { window: self, channels, side, output_side })
    }
}

impl Sliding {
    pub fn output_pixels(self) -> usize {
        self.output_side.pow(2)
    }

    /// The values in one window.
    pub fn patch_length(self) -> usize {
        self.window.size.pow(2) * self.channels
    }
}

pub struct Convolution {
    window: SlidingWindow,
    /// Applied to each flattened window, `[row, column, channel]`.
    linear: Linear,
}

impl Convolution {
    /// `weight` is `[out, in, size, size]`, as PyTorch stores it.
    pub fn new(
        weight: &HostTensor,
        bias: &HostTensor,
        window: SlidingWindow,
        device: &Device,
    ) -> Result<Self> {
        let weight = Tensor::from_host(&weight.permute((0, 2, 3, 1))?.flatten_from(1)?, device)?;
        Ok(Self { window, linear: Linear::new(weight, Tensor::from_host(bias, device)?)? })
    }

    pub fn forward(&self, feature_map: &Tensor, epilogue: Epilogue<'_>) -> Result<Tensor> {
        if self.window == SlidingWindow::POINT {
            return self.linear.forward_with(feature_map, epilogue);
        }
        let sliding = self.window.over(feature_map)?;
        if sliding.patch_length() != self.linear.inputs {
            mismatch!("a map {:?} does not fit the convolution", feature_map.shape());
        }
        match &self.linear.weights {
            LinearWeights::Packed(packed)
                if epilogue.residual.is_none() && epilogue.mask.keeps_all() =>
            {
                let values = with_all_values(&[feature_map], |map| {
                    cpu::convolution::convolve(sliding, map[0], packed, epilogue.nonlinearity)
                })?;
                Tensor::new(values, self.linear.outputs, &Device::Cpu)
            }
            _ => {
                let patches = compute(
                    &[feature_map],
                    [sliding.output_pixels(), sliding.patch_length()],
                    |map| cpu::convolution::unfold(sliding, map[0], 0..sliding.output_pixels()),
                    |map, y| launches::unfold(sliding, map[0], y),
                )?;
                self.linear.forward_with(&patches, epilogue)
            }
        }
    }
}

pub fn max_pool(feature_map: &Tensor, window: SlidingWindow) -> Result<Tensor> {
    let sliding = window.over(feature_map)?;
    compute(
        &[feature_map],
        [sliding.output_pixels(), sliding.channels],
        |map| cpu::convolution::max_pool(sliding, map[0]),
        |map, y| launches::max_pool(sliding, map[0], y),
    )
}
