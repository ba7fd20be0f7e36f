//! Importing the CBTrans authors' checkpoints: `model-best.pth` with `infos_<id>-best.pkl`.

use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};

use super::{Checkpoint, native::finite_tensor};
use crate::{
    Error, Result,
    error::InFile,
    files::{Bytes, files_in},
    formats::torch::{self, Infos},
    model::{Architecture, FEATURE_MEAN, FEATURE_SCALE, Family, Flows, ModelCard, Stage, Tensors},
    text::Vocabulary,
};

/// Their table of sinusoids, which is not trained, and a bias that cancels in a softmax.
const UNUSED: [&str; 2] = ["model.tgt_embed.1.pe", "core.attention.alpha_net.bias"];

pub fn import(path: &Path, bytes: &[u8]) -> Result<Checkpoint> {
    let mut theirs = torch::read_state_dict(bytes)?;
    let infos_path = find_infos(path)?;
    let infos = torch::read_infos(&Bytes::open(&infos_path)?).in_file(&infos_path)?;
    let card = read_card(&infos).in_file(&infos_path)?;
    let mismatch = |cause: String| {
        Error::new(cause, format!("Check that {} belongs to this model", infos_path.display()))
    };

    let mut tensors = Tensors::new();
    for (ours, sources) in tensor_sources(&card.architecture) {
        let mut parts = Vec::new();
        for name in sources {
            let part = theirs.remove(&name);
            let (shape, values) = part.ok_or_else(|| mismatch(format!("{name} is missing")))?;
            parts.push(finite_tensor(&name, &shape, values)?);
        }
        let joined = Tensor::cat(&parts, 0);
        tensors
            .insert(ours, joined.map_err(|_| mismatch("keys and values differ in shape".into()))?);
    }
    if let Some(name) = theirs.keys().find(|name| !UNUSED.contains(&name.as_str())) {
        return Err(mismatch(format!("the tensor {name} has no place in the model")));
    }
    let ones = Tensor::ones(card.feature_width, DType::F32, &Device::Cpu)?;
    tensors.insert(FEATURE_MEAN.to_owned(), ones.zeros_like()?);
    tensors.insert(FEATURE_SCALE.to_owned(), ones);
    Ok(Checkpoint { card, tensors, training: None })
}

/// The `infos_*.pkl` beside a checkpoint. Where there are several, `-best` pairs with `-best`.
fn find_infos(checkpoint: &Path) -> Result<PathBuf> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let folder = checkpoint.parent().filter(|folder| *folder != Path::new(""));
    let mut found = files_in(folder.unwrap_or(Path::new(".")))?;
    found.retain(|path| name(path).starts_with("infos") && name(path).ends_with(".pkl"));
    let is_best = |path: &Path| name(path).contains("-best");
    if found.iter().any(|path| is_best(path) == is_best(checkpoint)) {
        found.retain(|path| is_best(path) == is_best(checkpoint));
    }
    found.sort();
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => Err(Error::new(
            "no infos_*.pkl lies beside it, and only that file holds the vocabulary",
            "Copy the run's infos_<id>-best.pkl into the same folder",
        )),
        [first, second, ..] => Err(Error::new(
            format!("both {} and {} could describe it", name(first), name(second)),
            "Put the checkpoint in a folder with its own infos file only",
        )),
    }
}

fn read_card(infos: &Infos) -> Result<ModelCard> {
    let option = |name: &str| infos.options.get(name);
    let number = |name: &str| {
        let value = option(name)?;
        value.as_u64().or(value.as_bool().map(u64::from)).and_then(|n| usize::try_from(n).ok())
    };
    let size = |name| number(name).ok_or_else(|| Error::damaged(format!("it has no {name}")));
    let unsupported = |setting: String| {
        let cause = format!("the model was trained with {setting}, which Boustro cannot run");
        Error::new(
            cause,
            "Use a CBTrans, CBLSTM, Transformer or Up-Down checkpoint with the published settings",
        )
    };
    for (name, usual) in [("use_bn", 0), ("use_box", 0), ("norm_att_feat", 0), ("logit_layers", 1)]
    {
        if let Some(value) = number(name).filter(|&value| value != usual) {
            return Err(unsupported(format!("{name} = {value}")));
        }
    }
    let one_flow =
        if number("r2l").is_some_and(|flag| flag != 0) { Flows::R2l } else { Flows::L2r };
    let (family, flows) = match option("caption_model").and_then(|value| value.as_str()) {
        Some("cbt") => (Family::Cbtrans, Flows::Both),
        Some("transformer") => (Family::Cbtrans, one_flow),
        Some("cb_topdown") => (Family::Cblstm, Flows::Both),
        Some("topdown" | "updown") => (Family::Cblstm, one_flow),
        Some(other) => return Err(unsupported(format!("caption_model = {other}"))),
        None => return Err(Error::damaged("it has no caption_model")),
    };
    if !infos.vocabulary.keys().copied().eq(1..=infos.vocabulary.len() as u32) {
        return Err(Error::damaged("the vocabulary's ids have gaps"));
    }
    let usual = Architecture { family, flows, ..Architecture::default() };
    let architecture = match family {
        Family::Cblstm => Architecture {
            width: size("rnn_size")?,
            embedding_width: size("input_encoding_size")?,
            attention_width: size("att_hid_size")?,
            lambda: option("cb_weight").and_then(|value| value.as_f64()).unwrap_or(0.0) as f32,
            ..usual
        },
        // Their source fixes 8 heads, λ = 0.1 and ReLU, whatever `cb_weight` says.
        _ => Architecture {
            width: size("input_encoding_size")?,
            feed_forward: size("rnn_size")?,
            encoder_layers: size("num_layers")?,
            decoder_layers: size("num_layers")?,
            ..usual
        },
    };
    let vocabulary = Vocabulary::new(infos.vocabulary.values().cloned());
    let mut card = ModelCard::new(architecture, size("att_feat_size")?, vocabulary);
    card.max_length = number("max_length").unwrap_or(card.max_length);
    let steps = infos.iteration.unwrap_or(0);
    card.history.push(Stage { recipe: "imported".to_owned(), steps, ..Stage::default() });
    card.validate()?;
    Ok(card)
}

/// Each of our tensors, with those of theirs that are stacked to make it.
pub fn tensor_sources(architecture: &Architecture) -> Vec<(String, Vec<String>)> {
    match architecture.family {
        Family::Cblstm => lstm_sources(),
        _ => transformer_sources(architecture),
    }
}

fn lstm_sources() -> Vec<(String, Vec<String>)> {
    let mut table = vec![
        ("decoder.embedding".into(), vec!["embed.0.weight".into()]),
        ("decoder.score".into(), vec!["core.attention.alpha_net.weight".into()]),
    ];
    let maps = [
        ("encoder.projection", "att_embed.0", ""),
        ("encoder.global", "fc_embed.0", ""),
        ("decoder.key", "ctx2att", ""),
        ("decoder.query", "core.attention.h2att", ""),
        ("decoder.attention_cell.input", "core.att_lstm", "_ih"),
        ("decoder.attention_cell.hidden", "core.att_lstm", "_hh"),
        ("decoder.language_cell.input", "core.lang_lstm", "_ih"),
        ("decoder.language_cell.hidden", "core.lang_lstm", "_hh"),
        ("decoder.output", "logit", ""),
    ];
    for (ours, theirs, suffix) in maps {
        table.extend(
            ["weight", "bias"].map(|field| {
                (format!("{ours}.{field}"), vec![format!("{theirs}.{field}{suffix}")])
            }),
        );
    }
    table
}

fn transformer_sources(architecture: &Architecture) -> Vec<(String, Vec<String>)> {
    const LINEAR: [(&str, &str); 2] = [("weight", "weight"), ("bias", "bias")];
    const NORM: [(&str, &str); 2] = [("gain", "a_2"), ("shift", "b_2")];
    let mut table = vec![("decoder.embedding".into(), vec!["model.tgt_embed.0.lut.weight".into()])];
    let mut add = |ours: &str, theirs: &[String], fields: [(&str, &str); 2]| {
        for (our_field, their_field) in fields {
            let sources = theirs.iter().map(|name| format!("{name}.{their_field}")).collect();
            table.push((format!("{ours}.{our_field}"), sources));
        }
    };
    add("encoder.projection", &["att_embed.0".into()], LINEAR);
    add("decoder.output", &["model.generator.proj".into()], LINEAR);
    let encoder = &[("regions", "self_attn")][..];
    let decoder = &[("words", "self_attn"), ("regions", "src_attn")][..];
    let stacks = [
        ("encoder", architecture.encoder_layers, encoder),
        ("decoder", architecture.decoder_layers, decoder),
    ];
    for (stack, layers, attentions) in stacks {
        add(&format!("{stack}.norm"), &[format!("model.{stack}.norm")], NORM);
        for layer in 0..layers {
            let ours = |name: &str, part: &str| format!("{stack}.{layer}.{name}.{part}");
            let theirs = |name: &str| format!("model.{stack}.layers.{layer}.{name}");
            let norm = |sublayer: usize| [theirs(&format!("sublayer.{sublayer}.norm"))];
            for (sublayer, (our_name, their_name)) in attentions.iter().enumerate() {
                let map = |index: usize| theirs(&format!("{their_name}.linears.{index}"));
                add(&ours(our_name, "norm"), &norm(sublayer), NORM);
                add(&ours(our_name, "query"), &[map(0)], LINEAR);
                add(&ours(our_name, "key_value"), &[map(1), map(2)], LINEAR);
                add(&ours(our_name, "output"), &[map(3)], LINEAR);
            }
            add(&ours("feed_forward", "norm"), &norm(attentions.len()), NORM);
            add(&ours("feed_forward", "expand"), &[theirs("feed_forward.w_1")], LINEAR);
            add(&ours("feed_forward", "contract"), &[theirs("feed_forward.w_2")], LINEAR);
        }
    }
    table
}
