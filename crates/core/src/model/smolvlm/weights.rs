//! The frozen weights of the Llama decoder. They stay in the type that their file has, and all
//! models that are open with them, such as a model and its fine-tuned runs, share one copy.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use boustro_ops::{Device, HostTensor, LayerNorm, Linear, Tensor};
use candle_core::DType;
use sha2::{Digest, Sha256};

use crate::{Result, pretrained::Files};

const DECODER: &str = "model.text_model";

/// The linear layers of one decoder layer, under the names of `transformers`.
pub const PROJECTIONS: [&str; 7] = [
    "self_attn.q_proj",
    "self_attn.k_proj",
    "self_attn.v_proj",
    "self_attn.o_proj",
    "mlp.gate_proj",
    "mlp.up_proj",
    "mlp.down_proj",
];

/// What the names of a layer's tensors start with.
pub fn layer_name(layer: usize) -> String {
    format!("{DECODER}.layers.{layer}")
}

/// `[outputs, inputs]` of each of the [`PROJECTIONS`].
pub fn projection_shapes(files: &Files) -> [[usize; 2]; 7] {
    let text = &files.config.text_config;
    let (width, hidden) = (text.hidden_size, text.intermediate_size);
    let [queries, keys] =
        [text.num_attention_heads, text.num_key_value_heads].map(|heads| heads * text.head_dim);
    let attention = [[queries, width], [keys, width], [keys, width], [width, queries]];
    let mlp = [[hidden, width], [hidden, width], [width, hidden]];
    std::array::from_fn(|index| if index < 4 { attention[index] } else { mlp[index - 4] })
}

pub fn digest(files: &Files) -> Result<String> {
    let (weights, mut hash) = (files.weights()?, Sha256::new());
    let last = layer_name(files.config.text_config.num_hidden_layers - 1);
    for (name, shape) in PROJECTIONS.iter().zip(projection_shapes(files)) {
        let first_row = weights.get(&format!("{last}.{name}.weight"), &shape)?.get(0)?;
        hash.update(bytemuck::cast_slice(&first_row.to_dtype(DType::F32)?.to_vec1::<f32>()?));
    }
    Ok(format!("{:.16x}", hash.finalize()))
}

pub struct Weights {
    /// `[vocabulary, width]`, in main memory on every device, since a step reads only a few rows.
    embedding: HostTensor,
    pub layers: Vec<LayerWeights>,
    pub norm: LayerNorm,
    pub output: Linear,
    pub device: Device,
}

pub struct LayerWeights {
    pub attention_norm: LayerNorm,
    pub mlp_norm: LayerNorm,
    /// In the order of [`PROJECTIONS`].
    pub projections: Vec<Linear>,
}

impl Weights {
    /// The copy on `device` that another model uses, or else a new one.
    pub fn shared(files: &Files, digest: &str, device: &Device) -> Result<Arc<Self>> {
        static OPEN: Mutex<Vec<(String, Weak<Weights>)>> = Mutex::new(Vec::new());
        let is_here = |weights: &Arc<Self>| match (&weights.device, device) {
            (Device::Gpu(own), Device::Gpu(wanted)) => Arc::ptr_eq(own, wanted),
            (own, wanted) => own.is_cpu() && wanted.is_cpu(),
        };
        let key = format!("{} {digest}", files.source);
        let lock = || OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        let open =
            lock().iter().filter(|it| it.0 == key).filter_map(|it| it.1.upgrade()).find(is_here);
        if let Some(weights) = open {
            return Ok(weights);
        }
        // The lock is not held meanwhile, because packing hands work to threads that may need it.
        let weights = Arc::new(Self::read(files, device)?);
        lock().retain(|(_, weights)| weights.strong_count() > 0);
        lock().push((key, Arc::downgrade(&weights)));
        Ok(weights)
    }

    fn read(files: &Files, device: &Device) -> Result<Self> {
        let (weights, text) = (files.weights()?, &files.config.text_config);
        let norm = |name: String| {
            let gain = weights.get(&format!("{name}.weight"), &[text.hidden_size])?;
            let gain = Tensor::from_host(&gain.to_dtype(DType::F32)?, device)?;
            LayerNorm::root_mean_square(gain, text.rms_norm_eps)
        };
        let linear = |name: String, shape: [usize; 2]| {
            Linear::frozen(&weights.get(&format!("{name}.weight"), &shape)?, None, device)
        };
        let layer = |layer: usize| {
            let layer = layer_name(layer);
            let projections = PROJECTIONS.iter().zip(projection_shapes(files));
            Ok(LayerWeights {
                attention_norm: norm(format!("{layer}.input_layernorm"))?,
                mlp_norm: norm(format!("{layer}.post_attention_layernorm"))?,
                projections: projections
                    .map(|(name, shape)| linear(format!("{layer}.{name}"), shape))
                    .collect::<Result<_>>()?,
            })
        };
        let (embedding, table) =
            (format!("{DECODER}.embed_tokens"), [text.vocab_size, text.hidden_size]);
        let output = if files.config.tie_word_embeddings { &embedding } else { "lm_head" };
        Ok(Self {
            output: linear(output.to_owned(), table)?,
            embedding: weights.get(&format!("{embedding}.weight"), &table)?,
            layers: (0..text.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            norm: norm(format!("{DECODER}.norm"))?,
            device: device.clone(),
        })
    }

    /// The embeddings of `tokens`, row by row.
    pub fn embed(&self, tokens: &[u32]) -> Result<Vec<f32>> {
        let tokens = HostTensor::new(tokens, self.embedding.device())?;
        Ok(self
            .embedding
            .index_select(&tokens, 0)?
            .to_dtype(DType::F32)?
            .flatten_all()?
            .to_vec1()?)
    }
}
