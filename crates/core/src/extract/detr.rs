//! The object detector DETR (Carion et al., 2020), as in `facebook/detr-resnet-50`.

use std::{collections::BTreeMap, f32::consts::TAU, path::Path, sync::Arc};

use boustro_ops::{
    Convolution, Device, Epilogue, LayerNorm, Linear, SlidingWindow, Spans, Tensor, download_all,
    log_softmax,
};
use fast_image_resize::FilterType;
use image::RgbImage;
use serde::Deserialize;

use super::{
    layers::{Mlp, MultiHeadAttention, all_to_all},
    resize::ResizedPhoto,
    resnet::{self, Resnet},
    weights::Weights,
};
use crate::{Error, Result, files::Bytes};

const SIDE: usize = 384;
/// The side of the backbone's feature map.
const MAP_SIDE: usize = SIDE / resnet::STRIDE;
const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const IMAGENET_DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];
const WIDTH: usize = 256;
const HIDDEN: usize = 2048;
const HEADS: usize = 8;
const LAYERS: usize = 6;
const QUERIES: usize = 100;
/// COCO's object classes. The classifier has one more output, for "no object".
const CLASSES: usize = 91;
const EPSILON: f32 = 1e-5;

/// The object that one of DETR's queries predicts.
pub struct Detection<'a> {
    /// `x₁, y₁, x₂, y₂` as fractions of the photo, which they may overstep.
    pub corners: [f32; 4],
    pub label: &'a str,
    pub score: f32,
}

pub struct Detr {
    backbone: Resnet,
    projection: Convolution,
    /// `[pixels of the feature map, 256]`
    map_positions: Tensor,
    /// `[100, 256]`
    query_positions: Tensor,
    encoder: Vec<DetrLayer>,
    decoder: Vec<DetrLayer>,
    norm: LayerNorm,
    classifier: Linear,
    box_head: [Linear; 3],
    labels: Vec<String>,
}

impl Detr {
    pub fn new(weights: &Weights<'_>, labels: Vec<String>) -> Result<Self> {
        let (model, boxes) = (weights.at("model"), weights.at("bbox_predictor.layers"));
        let layers = |stack: &str| -> Result<Vec<DetrLayer>> {
            let layer =
                |index| DetrLayer::new(&model.at(stack).at("layers").at(index), stack == "decoder");
            (0..LAYERS).map(layer).collect()
        };
        let channels = [resnet::CHANNELS, WIDTH];
        Ok(Self {
            backbone: Resnet::new(&model.at("backbone.conv_encoder.model"))?,
            projection: model.convolution("input_projection", channels, SlidingWindow::POINT)?,
            map_positions: sine_positions(MAP_SIDE, weights.device)?,
            query_positions: model.tensor("query_position_embeddings.weight", &[QUERIES, WIDTH])?,
            encoder: layers("encoder")?,
            decoder: layers("decoder")?,
            norm: model.norm("decoder.layernorm", WIDTH, EPSILON)?,
            classifier: weights.linear("class_labels_classifier", WIDTH, CLASSES + 1)?,
            box_head: [
                boxes.linear("0", WIDTH, WIDTH)?,
                boxes.linear("1", WIDTH, WIDTH)?,
                boxes.linear("2", WIDTH, 4)?,
            ],
            labels,
        })
    }

    pub fn resize(photo: &RgbImage) -> Result<ResizedPhoto> {
        ResizedPhoto::new(photo, SIDE, FilterType::Bilinear)
    }

    /// One detection for each query, however low its score.
    pub fn detect(&self, photo: &ResizedPhoto) -> Result<Vec<Detection<'_>>> {
        let device = &self.map_positions.device();
        let pixels = photo.normalised(IMAGENET_MEAN, IMAGENET_DEVIATION, device)?;
        let map = self.backbone.forward(&pixels)?;
        let mut memory = self.projection.forward(&map, Epilogue::NONE)?;
        for layer in &self.encoder {
            memory = layer.forward(&memory, &self.map_positions, None)?;
        }
        let keys = memory.add(&self.map_positions)?;
        let mut queries = Tensor::zeros([QUERIES, WIDTH], device)?;
        for layer in &self.decoder {
            queries = layer.forward(&queries, &self.query_positions, Some([&keys, &memory]))?;
        }
        let queries = self.norm.forward(&queries)?;

        let classes = log_softmax(&self.classifier.forward(&queries)?)?;
        let [first, second, last] = &self.box_head;
        let hidden =
            second.forward_with(&first.forward_with(&queries, Epilogue::RELU)?, Epilogue::RELU)?;
        let outputs = download_all([&classes, &last.forward(&hidden)?])?;
        let boxes = Vec::from_iter(outputs[1].iter().map(|logit| 1.0 / (1.0 + (-logit).exp())));
        let queries = outputs[0].chunks(CLASSES + 1).zip(boxes.as_chunks().0);
        let objects = queries.filter_map(|(classes, &[x, y, width, height])| {
            // There is no label for "no object", so it cannot win.
            let (best, label) =
                classes.iter().zip(&self.labels).max_by(|a, b| a.0.total_cmp(b.0))?;
            let corners = [x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0];
            Some(Detection { corners, label, score: best.exp() })
        });
        Ok(objects.collect())
    }
}

/// A post-norm transformer layer. Positional encodings are added to queries and keys, never to
/// values.
struct DetrLayer {
    self_attention: (MultiHeadAttention, LayerNorm),
    /// Only in the decoder.
    cross_attention: Option<(MultiHeadAttention, LayerNorm)>,
    feed_forward: (Mlp, LayerNorm),
    self_spans: Arc<Spans>,
    cross_spans: Arc<Spans>,
}

impl DetrLayer {
    fn new(weights: &Weights<'_>, reads_encoder: bool) -> Result<Self> {
        let norm = |block: &str| weights.norm(&format!("{block}_layer_norm"), WIDTH, EPSILON);
        let attention = |name: &str| -> Result<_> {
            Ok((MultiHeadAttention::new(&weights.at(name), WIDTH, HEADS)?, norm(name)?))
        };
        let pixels = MAP_SIDE * MAP_SIDE;
        let rows = if reads_encoder { QUERIES } else { pixels };
        Ok(Self {
            self_spans: all_to_all(rows, rows),
            cross_spans: all_to_all(rows, pixels),
            self_attention: attention("self_attn")?,
            cross_attention: reads_encoder.then(|| attention("encoder_attn")).transpose()?,
            feed_forward: (Mlp::new(weights, WIDTH, HIDDEN)?, norm("final")?),
        })
    }

    /// `memory` is the encoder's keys and values.
    fn forward(
        &self,
        x: &Tensor,
        positions: &Tensor,
        memory: Option<[&Tensor; 2]>,
    ) -> Result<Tensor> {
        let (attention, norm) = &self.self_attention;
        let with_positions = x.add(positions)?;
        let inputs = [&with_positions, &with_positions, x];
        let mut x = norm.forward(&attention.forward(inputs, &self.self_spans, x)?)?;
        if let (Some((attention, norm)), Some([keys, values])) = (&self.cross_attention, memory) {
            let inputs = [&x.add(positions)?, keys, values];
            x = norm.forward(&attention.forward(inputs, &self.cross_spans, &x)?)?;
        }
        let (feed_forward, norm) = &self.feed_forward;
        norm.forward(&feed_forward.forward(&x, Epilogue::RELU, &x)?)
    }
}

/// The 2D positional encoding. Half of a pixel's vector encodes its row and half its column, as
/// pairs of a sine and a cosine of `2π · (index + 1) / side / 10000^(pair / pairs)`.
fn sine_positions(side: usize, device: &Device) -> Result<Tensor> {
    const PAIRS: usize = WIDTH / 4;
    let axis = |index: usize| {
        (0..PAIRS).flat_map(move |pair| {
            let wavelength = 10_000f32.powf(pair as f32 / PAIRS as f32);
            <[f32; 2]>::from((TAU * (index + 1) as f32 / side as f32 / wavelength).sin_cos())
        })
    };
    let codes = (0..side * side).flat_map(|pixel| axis(pixel / side).chain(axis(pixel % side)));
    Tensor::new(codes.collect(), WIDTH, device)
}

/// The names of the classes, from the model's `config.json`.
pub fn read_labels(path: &Path) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Config {
        id2label: BTreeMap<usize, String>,
    }
    let json = crate::files::roots::unconfined(|| Bytes::open(path))?;
    let config: Config = serde_json::from_slice(&json).map_err(Error::damaged)?;
    if !config.id2label.keys().copied().eq(0..CLASSES) {
        let cause = format!("this model does not name COCO's {CLASSES} classes");
        return Err(Error::new(cause, "Use the config.json of facebook/detr-resnet-50"));
    }
    Ok(config.id2label.into_values().collect())
}
