//! Importing the CBTrans authors' checkpoints: `model-best.pth` with `infos_<id>-best.pkl`.

use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};
use serde_json::Value;

use super::{Checkpoint, native::finite_tensor};
use crate::{
    Error, InFile, Result,
    files::{Bytes, disk::files_beside, name_of},
    formats::{torch, torch::Infos},
    model::{Architecture, FEATURE_MEAN, FEATURE_SCALE, Family, Flows, ModelCard, Stage, Tensors},
    text::Vocabulary,
};

/// The authors' tensors that are not imported: the fixed positional encodings, and a bias that
/// cancels in a softmax.
const UNUSED: [&str; 2] = ["model.tgt_embed.1.pe", "core.attention.alpha_net.bias"];

pub fn import(path: &Path, bytes: &[u8]) -> Result<Checkpoint> {
    let mut theirs = torch::read_state_dict(bytes)?;
    if let Some(name) =
        theirs.keys().next().filter(|_| !theirs.keys().any(|name| name.starts_with("att_embed.")))
    {
        let cause = format!(
            "this PyTorch checkpoint is from another program: its tensors, such as `{name:.60}`, are \
             not named as in CBTrans or ImageCaptioning.pytorch. Future-Caption's are not read either"
        );
        return Err(Error::new(cause, "Name a checkpoint of those two programs, or train a model"));
    }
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

/// The `infos_*.pkl` beside a checkpoint. Where there are several, it has the same suffix:
/// `model-best.pth` pairs with `infos_<id>-best.pkl`, and `model-3000.pth` with `infos_<id>-3000.pkl`.
pub fn find_infos(checkpoint: &Path) -> Result<PathBuf> {
    let is_infos =
        |path: &Path| name_of(path).starts_with("infos") && name_of(path).ends_with(".pkl");
    let mut found = files_beside(checkpoint, is_infos)?;
    let suffix = |path: &Path| {
        let last = name_of(path).rsplit_once('-')?.1.split('.').next()?.to_owned();
        (last == "best" || last.parse::<u64>().is_ok()).then_some(last)
    };
    // Without a file of the same suffix, the run's plain one has the same vocabulary and options.
    let wanted = [suffix(checkpoint), None];
    if let Some(wanted) =
        wanted.iter().find(|&wanted| found.iter().any(|path| suffix(path) == *wanted))
    {
        found.retain(|path| suffix(path) == *wanted);
    }
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => Err(Error::new(
            "no infos_*.pkl lies beside it, and only that file holds the vocabulary",
            "Copy the run's infos_<id>-best.pkl into the same folder",
        )),
        [first, second, ..] => Err(Error::new(
            format!("both {} and {} could describe it", name_of(first), name_of(second)),
            "Put the checkpoint in a folder with its own infos file only",
        )),
    }
}

/// The training script's options. One that is there but cannot be read is an error, never a default.
struct Options<'a>(&'a Infos);

impl Options<'_> {
    fn float(&self, name: &str) -> Result<Option<f64>> {
        let unreadable = || {
            let cause = format!("its option {name} is not a plain number");
            Error::new(cause, "Load the file in Python, make it one, and save it again")
        };
        match self.0.options.get(name) {
            None if self.0.unread_options.iter().any(|unread| unread == name) => Err(unreadable()),
            None | Some(Value::Null) => Ok(None),
            Some(value) => {
                value.as_f64().or(value.as_bool().map(f64::from)).map(Some).ok_or_else(unreadable)
            }
        }
    }

    fn count(&self, name: &str) -> Result<Option<usize>> {
        match self.float(name)? {
            Some(value) if value < 0.0 || value.fract() != 0.0 => {
                Err(Error::damaged(format!("its option {name} is {value}")))
            }
            value => Ok(value.map(|value| value as usize)),
        }
    }

    fn size(&self, name: &str) -> Result<usize> {
        self.count(name)?.ok_or_else(|| Error::damaged(format!("it has no {name}")))
    }

    /// Newer versions of ImageCaptioning.pytorch have options that override the older ones.
    fn newer_size(&self, newer: &str, older: &str) -> Result<usize> {
        self.count(newer)?.map_or_else(|| self.size(older), Ok)
    }
}

fn read_card(infos: &Infos) -> Result<ModelCard> {
    let options = Options(infos);
    let unsupported = |setting: String| {
        let cause = format!("the model was trained with {setting}, which Boustro cannot run");
        Error::new(
            cause,
            "Use a CBTrans, CBLSTM, Transformer or Up-Down checkpoint with the published settings",
        )
    };
    for (name, usual) in [("use_bn", 0), ("use_box", 0), ("norm_att_feat", 0), ("logit_layers", 1)]
    {
        if let Some(value) = options.count(name)?.filter(|&value| value != usual) {
            return Err(unsupported(format!("{name} = {value}")));
        }
    }
    let one_flow =
        if options.count("r2l")?.is_some_and(|flag| flag != 0) { Flows::R2l } else { Flows::L2r };
    let (family, flows) = match infos.options.get("caption_model").and_then(|value| value.as_str())
    {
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
            width: options.size("rnn_size")?,
            embedding_width: options.size("input_encoding_size")?,
            attention_width: options.size("att_hid_size")?,
            lambda: options.float("cb_weight")?.unwrap_or(0.0) as f32,
            ..usual
        },
        // Their source fixes λ = 0.1 and ReLU, whatever `cb_weight` says.
        _ => Architecture {
            width: options.newer_size("d_model", "input_encoding_size")?,
            feed_forward: options.newer_size("d_ff", "rnn_size")?,
            encoder_layers: options.newer_size("N_enc", "num_layers")?,
            decoder_layers: options.newer_size("N_dec", "num_layers")?,
            heads: options.count("num_att_heads")?.unwrap_or(8),
            ..usual
        },
    };
    let vocabulary = Vocabulary::new(infos.vocabulary.values().cloned());
    let mut card = ModelCard::new(architecture, options.size("att_feat_size")?, vocabulary);
    card.max_length = match options.count("max_length")? {
        Some(0) => options.size("seq_length")?,
        length => length.unwrap_or(card.max_length),
    };
    let steps = infos.iteration.unwrap_or(0);
    card.history.push(Stage { recipe: "imported".to_owned(), steps, ..Stage::default() });
    card.validate()?;
    Ok(card)
}

/// The name of each of Boustro's tensors, with the authors' tensors that are concatenated to make
/// it.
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

#[cfg(test)]
mod tests {
    use boustro_ops::testing::project;
    use serde_json::json;

    use super::*;
    use crate::data::tests::open;

    fn infos_with(changes: Value) -> Infos {
        let path = project("tests/fixtures/upstream/cbtrans_b/infos_cbtrans_b-best.pkl");
        let mut infos = torch::read_infos(&Bytes::open(&path).unwrap()).unwrap();
        infos.options.extend(changes.as_object().unwrap().clone());
        infos
    }

    #[test]
    fn newer_options_override_the_older_ones() {
        let changes = json!({"num_att_heads": 4, "N_enc": 3, "N_dec": 5, "d_model": 64, "d_ff": 72,
            "max_length": 0, "seq_length": 13});
        let card = read_card(&infos_with(changes)).unwrap();
        let Architecture { heads, encoder_layers, decoder_layers, width, feed_forward, .. } =
            card.architecture;
        assert_eq!([heads, encoder_layers, decoder_layers, width, feed_forward], [4, 3, 5, 64, 72]);
        assert_eq!(card.max_length, 13);
    }

    #[test]
    fn an_option_that_cannot_be_read_is_never_a_default() {
        let mut infos = infos_with(json!({"caption_model": "cb_topdown"}));
        infos.options.remove("cb_weight");
        infos.unread_options.push("cb_weight".into());
        assert!(read_card(&infos).unwrap_err().cause().contains("cb_weight is not a plain number"));
        assert!(read_card(&infos_with(json!({"num_att_heads": "4"}))).is_err());
    }

    #[test]
    fn a_checkpoint_pairs_with_the_infos_of_its_suffix() {
        let folder = tempfile::tempdir().unwrap();
        for suffix in ["", "-best", "-3000", "-13000"] {
            std::fs::write(folder.path().join(format!("infos_my-run{suffix}.pkl")), "").unwrap();
        }
        for (own, paired) in
            [("", ""), ("-best.legacy", "-best"), ("-3000", "-3000"), ("-6000", "")]
        {
            let found = find_infos(&folder.path().join(format!("model{own}.pth"))).unwrap();
            assert_eq!(found, folder.path().join(format!("infos_my-run{paired}.pkl")));
        }
    }

    #[test]
    fn another_programs_checkpoint_is_called_that() {
        let error = Checkpoint::open(&project("tests/fixtures/made/views.pth")).err().unwrap();
        assert!(error.cause().contains("from another program"), "{error}");
    }

    #[test]
    fn byte_pair_pieces_are_joined_in_either_direction() {
        let mut checkpoint =
            Checkpoint::open(&project("tests/fixtures/upstream/cbtrans_b")).unwrap();
        let words = Vec::from(checkpoint.card.vocabulary.clone());
        let piece = |(token, word): (u32, String)| match checkpoint.card.vocabulary.is_word(token) {
            true => word + "@@",
            false => word,
        };
        checkpoint.card.vocabulary = (0..).zip(words).map(piece).collect::<Vec<_>>().into();
        let captioner =
            crate::Captioner::from(checkpoint.into_model(&boustro_ops::Device::Cpu).unwrap());
        let regions = open(project("tests/fixtures/upstream/data")).regions(0).unwrap();
        let caption = captioner.caption(&regions, &Default::default()).unwrap();
        for sentence in &caption.finalists {
            assert!(
                sentence.words.len() > 1 && !sentence.text().contains([' ', '@']),
                "{sentence:?}"
            );
        }
    }
}
