//! A Hugging Face model's `config.json`, and the settings of its image processor. Missing values
//! have the defaults of `transformers`, and the spellings of its versions 4 and 5 are both read.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Error, Result};

/// SmolVLM's `model_type`, and SmolVLM2's.
const MODEL_TYPES: [&str; 2] = ["idefics3", "smolvlm"];
/// Pillow's number for its Lanczos filter.
const LANCZOS: u32 = 1;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default)]
pub struct Config {
    /// The side of the square of patches that becomes one image token.
    pub scale_factor: usize,
    pub tie_word_embeddings: bool,
    pub vision_config: VisionConfig,
    pub text_config: TextConfig,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default)]
pub struct VisionConfig {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub image_size: usize,
    pub patch_size: usize,
    pub layer_norm_eps: f32,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default)]
pub struct TextConfig {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_key_value_heads: usize,
    pub head_dim: usize,
    pub rms_norm_eps: f32,
    pub rope_theta: f32,
    pub vocab_size: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            scale_factor: 2,
            tie_word_embeddings: false,
            vision_config: VisionConfig::default(),
            text_config: TextConfig::default(),
        }
    }
}

impl Default for VisionConfig {
    fn default() -> Self {
        Self {
            hidden_size: 1152,
            intermediate_size: 3072,
            num_hidden_layers: 12,
            num_attention_heads: 16,
            image_size: 224,
            patch_size: 32,
            layer_norm_eps: 1e-6,
        }
    }
}

impl Default for TextConfig {
    /// [`Config::parse`] derives the two sizes that are 0 here from the others.
    fn default() -> Self {
        Self {
            hidden_size: 4096,
            intermediate_size: 11_008,
            num_hidden_layers: 32,
            num_attention_heads: 32,
            num_key_value_heads: 0,
            head_dim: 0,
            rms_norm_eps: 1e-6,
            rope_theta: 10_000.0,
            vocab_size: 32_000,
        }
    }
}

impl Config {
    /// Fails for any model that Boustro would not compute as `transformers` does.
    pub(super) fn parse(mut json: Value) -> Result<Self> {
        remove_nulls(&mut json);
        if !json["model_type"].as_str().is_some_and(|it| MODEL_TYPES.contains(&it)) {
            let name = json["architectures"][0].as_str().or(json["model_type"].as_str());
            return Err(unsupported(&format!("is a {}", name.unwrap_or("model of no type"))));
        }
        for (setting, only) in [
            ("/text_config/model_type", json!("llama")),
            ("/text_config/hidden_act", json!("silu")),
            ("/text_config/attention_bias", json!(false)),
            ("/text_config/mlp_bias", json!(false)),
            ("/text_config/rope_parameters/rope_type", json!("default")),
            ("/text_config/rope_scaling/rope_type", json!("default")),
            ("/text_config/rope_scaling/type", json!("default")),
            ("/vision_config/hidden_act", json!("gelu_pytorch_tanh")),
            ("/quantization_config/quant_method", Value::Null),
        ] {
            if let Some(value) = json.pointer(setting).filter(|&value| *value != only) {
                return Err(unsupported(&format!("has {} = {value}", &setting[1..])));
            }
        }
        let mut config = Self::deserialize(&json).map_err(wrong_type)?;
        let text = &mut config.text_config;
        if let Some(theta) = json["text_config"]["rope_parameters"]["rope_theta"].as_f64() {
            text.rope_theta = theta as f32;
        }
        if text.num_key_value_heads == 0 {
            text.num_key_value_heads = text.num_attention_heads;
        }
        if text.head_dim == 0 {
            text.head_dim = text.hidden_size / text.num_attention_heads.max(1);
        }
        config.validate().map(|()| config)
    }

    /// The image tokens along each side of a photo.
    pub fn grid_side(&self) -> usize {
        self.vision_config.patches_per_side() / self.scale_factor
    }

    fn validate(&self) -> Result<()> {
        let (vision, text) = (&self.vision_config, &self.text_config);
        for (name, value, most) in [
            ("image_size", vision.image_size, 4096),
            ("patch_size", vision.patch_size, vision.image_size),
            ("num_hidden_layers", vision.num_hidden_layers, 1000),
            ("num_hidden_layers", text.num_hidden_layers, 1000),
            ("hidden_size", vision.hidden_size, 1 << 16),
            ("hidden_size", text.hidden_size, 1 << 16),
            ("num_attention_heads", text.num_attention_heads, 1 << 16),
            ("head_dim", text.head_dim, 1 << 16),
            ("vocab_size", text.vocab_size, 1 << 20),
        ] {
            Error::unless_within(name, value, 1..=most)?;
        }
        for (name, part, whole) in [
            ("scale_factor", self.scale_factor, vision.patches_per_side()),
            ("num_attention_heads", vision.num_attention_heads, vision.hidden_size),
            ("num_key_value_heads", text.num_key_value_heads, text.num_attention_heads),
        ] {
            if !whole.is_multiple_of(part) {
                let cause = format!("{name} is {part}, which does not divide {whole}");
                return Err(Error::new(cause, "Restore the model's own file"));
            }
        }
        Ok(())
    }
}

impl VisionConfig {
    pub fn patches_per_side(&self) -> usize {
        self.image_size / self.patch_size
    }
}

/// How a photo becomes the tower's input.
#[derive(Debug, Clone, PartialEq)]
pub struct Preprocessing {
    /// The photo is first resized until its longer side has this length, and then to a square.
    pub longest_edge: Option<u32>,
    pub side: u32,
    pub mean: [f32; 3],
    pub deviation: [f32; 3],
}

#[derive(Deserialize)]
struct ImageProcessor {
    do_resize: Option<bool>,
    do_normalize: Option<bool>,
    resample: Option<u32>,
    size: Option<Size>,
    max_image_size: Option<Size>,
    image_mean: Option<[f32; 3]>,
    image_std: Option<[f32; 3]>,
}

#[derive(Deserialize)]
struct Size {
    longest_edge: u32,
}

impl Preprocessing {
    /// What `json` leaves out is as in every published SmolVLM.
    pub(super) fn parse(json: &Value, vision: &VisionConfig) -> Result<Self> {
        let processor = ImageProcessor::deserialize(json).map_err(wrong_type)?;
        let side = processor.max_image_size.map_or(vision.image_size as u32, |it| it.longest_edge);
        if side as usize / vision.patch_size != vision.patches_per_side() {
            let trained = vision.image_size;
            return Err(unsupported(&format!("gives {side} pixels to a tower for {trained}")));
        }
        if let Some(filter) = processor.resample.filter(|&filter| filter != LANCZOS) {
            return Err(unsupported(&format!("has resample = {filter}")));
        }
        let longest_edge = processor.size.map_or(4 * side, |size| size.longest_edge);
        Error::unless_within("longest_edge", longest_edge, 1..=1 << 14)?;
        let [mean, deviation] = match processor.do_normalize {
            Some(false) => [[0.0; 3], [1.0; 3]],
            _ => [processor.image_mean, processor.image_std].map(|it| it.unwrap_or([0.5; 3])),
        };
        let longest_edge = (processor.do_resize != Some(false)).then_some(longest_edge);
        Ok(Self { longest_edge, side, mean, deviation })
    }
}

/// `null` stands for a setting's default.
fn remove_nulls(json: &mut Value) {
    if let Value::Object(settings) = json {
        settings.retain(|_, value| !value.is_null());
        settings.values_mut().for_each(remove_nulls);
    }
}

fn wrong_type(error: serde_json::Error) -> Error {
    Error::new(format!("a setting is of the wrong type ({error})"), "Restore the model's own file")
}

fn unsupported(what: &str) -> Error {
    Error::new(
        format!("this model {what}, and Boustro runs only SmolVLM's architecture (Idefics3)"),
        "Caption with `transformers`, and open its results file with `boustro explore` or \
         `boustro score`",
    )
}
