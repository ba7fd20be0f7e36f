//! ResNet-50 (He et al., 2016), DETR's backbone.

use boustro_ops::{Convolution, Epilogue, SlidingWindow, Tensor, max_pool};

use super::weights::Weights;
use crate::Result;

pub const CHANNELS: usize = 2048;
/// The factor by which the last feature map is smaller than the photo.
pub const STRIDE: usize = 32;
/// The blocks in each stage.
const STAGES: [usize; 4] = [3, 4, 6, 3];
const STEM_CHANNELS: usize = 64;

pub struct Resnet {
    stem: Convolution,
    blocks: Vec<Bottleneck>,
}

impl Resnet {
    pub fn new(weights: &Weights<'_>) -> Result<Self> {
        let stem = numbered_conv(weights, 1, [3, STEM_CHANNELS], SlidingWindow::centred(7, 2))?;
        let (mut blocks, mut inputs) = (Vec::new(), STEM_CHANNELS);
        for (stage, count) in STAGES.into_iter().enumerate() {
            let outputs = (4 * STEM_CHANNELS) << stage;
            for block in 0..count {
                let stride = if stage > 0 && block == 0 { 2 } else { 1 };
                let weights = weights.at(format!("layer{}.{block}", stage + 1));
                blocks.push(Bottleneck::new(&weights, inputs, outputs, stride)?);
                inputs = outputs;
            }
        }
        Ok(Self { stem, blocks })
    }

    /// `[side², 3]` to `[(side / 32)², 2048]`.
    pub fn forward(&self, pixels: &Tensor) -> Result<Tensor> {
        let map =
            max_pool(&self.stem.forward(pixels, Epilogue::RELU)?, SlidingWindow::centred(3, 2))?;
        self.blocks.iter().try_fold(map, |map, block| block.forward(&map))
    }
}

struct Bottleneck {
    conv1: Convolution,
    conv2: Convolution,
    conv3: Convolution,
    /// The projection of the residual, in a block that changes the feature map's shape.
    shortcut: Option<Convolution>,
}

impl Bottleneck {
    fn new(weights: &Weights<'_>, inputs: usize, outputs: usize, stride: usize) -> Result<Self> {
        let inner = outputs / 4;
        let shortcut = (inputs != outputs).then(|| {
            let window = SlidingWindow::centred(1, stride);
            conv_with_batch_norm(&weights.at("downsample"), ["0", "1"], [inputs, outputs], window)
        });
        Ok(Self {
            conv1: numbered_conv(weights, 1, [inputs, inner], SlidingWindow::POINT)?,
            conv2: numbered_conv(weights, 2, [inner, inner], SlidingWindow::centred(3, stride))?,
            conv3: numbered_conv(weights, 3, [inner, outputs], SlidingWindow::POINT)?,
            shortcut: shortcut.transpose()?,
        })
    }

    fn forward(&self, map: &Tensor) -> Result<Tensor> {
        let inner =
            self.conv2.forward(&self.conv1.forward(map, Epilogue::RELU)?, Epilogue::RELU)?;
        let shortcut = match &self.shortcut {
            Some(shortcut) => &shortcut.forward(map, Epilogue::NONE)?,
            None => map,
        };
        self.conv3.forward(&inner, Epilogue::RELU.with_residual(shortcut))
    }
}

/// The layers `convN` and `bnN`, as one convolution.
fn numbered_conv(
    weights: &Weights<'_>,
    n: usize,
    channels: [usize; 2],
    window: SlidingWindow,
) -> Result<Convolution> {
    conv_with_batch_norm(weights, [&format!("conv{n}"), &format!("bn{n}")], channels, window)
}

/// A convolution with the batch norm after it folded in: with `s = γ / √(σ² + ε)`, the weight is
/// `s·W` and the bias `β − s·μ`.
fn conv_with_batch_norm(
    weights: &Weights<'_>,
    [convolution, norm]: [&str; 2],
    [inputs, outputs]: [usize; 2],
    window: SlidingWindow,
) -> Result<Convolution> {
    let shape = [outputs, inputs, window.size, window.size];
    let weight = weights.at(convolution).host_tensor("weight", &shape)?;
    let [gain, shift, mean, variance] = ["weight", "bias", "running_mean", "running_var"]
        .map(|name| weights.at(norm).host_tensor(name, &[outputs]));
    let scale = (gain? / (variance? + 1e-5)?.sqrt()?)?;
    let weight = weight.broadcast_mul(&scale.reshape((outputs, 1, 1, 1))?)?;
    Convolution::new(&weight, &(shift? - (mean? * scale)?)?, window, weights.device)
}
