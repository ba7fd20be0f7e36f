//! Tests of finding and reading a model's files, and of downloading them from a local mock server.

use std::{fs, ops::ControlFlow};

use half::bf16;
use safetensors::{Dtype, tensor::TensorView};
use sha1::Sha1;

use super::*;
use crate::net::tests::{Setup, go_on, server::Fault};

const TOWER: &str = "model.vision_model.weight";
const DECODER: &str = "model.text_model.weight";

fn shard(name: &str, values: [f32; 2]) -> Vec<u8> {
    let values = values.map(bf16::from_f32);
    let tensor = TensorView::new(Dtype::BF16, vec![1, 2], bytemuck::cast_slice(&values)).unwrap();
    safetensors::serialize([(name, tensor)], None).unwrap()
}

fn config(text: Value) -> Value {
    json!({ "model_type": "idefics3", "vision_config": { "image_size": 64 }, "text_config": text })
}

/// A model in two shards.
fn model() -> Vec<(&'static str, Vec<u8>)> {
    let index = json!({ "weight_map": { TOWER: "a.safetensors", DECODER: "b.safetensors" } });
    vec![
        (CONFIG, config(json!({})).to_string().into()),
        (TOKENIZER, b"{}".into()),
        (INDEX, index.to_string().into()),
        ("a.safetensors", shard(TOWER, [1.0, 2.0])),
        ("b.safetensors", shard(DECODER, [3.0, 4.0])),
    ]
}

fn model_folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in model() {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

#[test]
fn a_mistyped_path_is_no_name_of_a_model() {
    for name in ["smolvlm-256m", "HuggingFaceTB/SmolVLM-500M-Instruct", "someone/model-v1.5"] {
        assert!(is_named(Path::new(name)), "{name}");
    }
    let paths =
        ["cbtrans", "runs/a", "src/a", "a/best.safetensors", "./a/b", "../a", "/a", "a/b/c"];
    for path in paths {
        assert!(!is_named(Path::new(path)), "{path}");
    }
    assert!(is_named(model_folder().path()));
    let other = tempfile::tempdir().unwrap();
    fs::write(other.path().join(CONFIG), r#"{"theme": "dark"}"#).unwrap();
    assert!(!is_named(other.path()));
}

#[test]
fn the_configs_of_transformers_4_and_5_mean_the_same() -> Result<()> {
    let old = config(json!({ "rope_theta": 100_000, "rope_scaling": null, "head_dim": null }));
    let new = config(json!({ "rope_parameters": { "rope_theta": 1e5, "rope_type": "default" } }));
    let text = Config::parse(old.clone())?.text_config;
    assert_eq!((text.rope_theta, text.head_dim, text.num_key_value_heads), (1e5, 128, 32));
    assert_eq!(Config::parse(old)?, Config::parse(new)?);

    let folder = model_folder();
    let settings = json!({ "size": { "longest_edge": 100 } });
    for (name, json) in [
        ("preprocessor_config.json", settings.clone()),
        ("processor_config.json", json!({ "image_processor": settings })),
    ] {
        fs::write(folder.path().join(name), json.to_string())?;
        assert_eq!(Files::find(folder.path())?.preprocessing.longest_edge, Some(100));
        fs::remove_file(folder.path().join(name))?;
    }
    Ok(())
}

#[test]
fn what_would_be_computed_differently_is_refused_by_name() {
    for (json, name) in [
        (json!({ "model_type": "blip", "architectures": ["BlipModel"] }), "BlipModel"),
        (config(json!({ "model_type": "qwen2" })), "qwen2"),
        (config(json!({ "rope_scaling": { "rope_type": "llama3" } })), "llama3"),
        (config(json!({ "num_key_value_heads": 5 })), "num_key_value_heads"),
        (config(json!({ "num_attention_heads": 0 })), "num_attention_heads"),
    ] {
        let error = Config::parse(json).unwrap_err();
        assert!(error.cause().contains(name), "{error}");
    }
}

#[test]
fn tensors_come_from_their_shards_and_faults_name_the_file() -> Result<()> {
    let folder = model_folder();
    let weights = Files::find(folder.path())?.weights()?;
    assert_eq!(weights.get(DECODER, &[1, 2])?.to_vec2::<bf16>()?, [[3.0, 4.0].map(bf16::from_f32)]);
    assert!(weights.get(DECODER, &[2, 1]).unwrap_err().file().unwrap().ends_with("b.safetensors"));
    assert!(weights.get("other", &[1]).unwrap_err().cause().contains("no tensor other"));
    drop(weights);

    let whole = shard(DECODER, [3.0, 4.0]);
    for (bytes, cause) in [
        (&whole[..whole.len() - 1], "incomplete"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"<html>Sign in</html>", "no safetensors header"),
    ] {
        fs::write(folder.path().join("b.safetensors"), bytes)?;
        let error = Files::find(folder.path()).unwrap_err();
        assert!(error.file().unwrap().ends_with("b.safetensors"), "{error}");
        assert!(error.cause().contains(cause), "{error}");
    }
    Ok(())
}

#[test]
fn the_extractors_name_follows_the_tower_alone() -> Result<()> {
    let (first, second) = (model_folder(), model_folder());
    let name = |folder: &tempfile::TempDir| Files::find(folder.path()).unwrap().extractor_name();
    fs::write(second.path().join("b.safetensors"), shard(DECODER, [5.0, 6.0]))?;
    assert_eq!(name(&first), name(&second));
    fs::write(second.path().join("a.safetensors"), shard(TOWER, [5.0, 6.0]))?;
    assert_ne!(name(&first), name(&second));
    Ok(())
}

fn publish(setup: &Setup, files: &[(&str, Vec<u8>)]) {
    let entry = |(name, bytes): &(&str, Vec<u8>)| {
        setup.server.serve(name, bytes.clone());
        let git = Sha1::new_with_prefix(format!("blob {}\0", bytes.len())).chain_update(bytes);
        let large = json!({ "oid": format!("{:x}", Sha256::digest(bytes)) });
        let (oid, lfs) = (format!("{:x}", git.finalize()), name.ends_with("ors").then_some(large));
        json!({ "path": name, "size": bytes.len(), "oid": oid, "lfs": lfs })
    };
    setup.server.serve("main", r#"{"sha": "abc1"}"#);
    setup.server.serve("abc1", Value::from_iter(files.iter().map(entry)).to_string());
}

#[test]
fn a_hub_name_is_downloaded_once_and_only_when_asked() -> Result<()> {
    let Some(setup) = Setup::new() else { return Ok(()) };
    let locate = |watcher: Option<Watcher<'_>>| {
        Files::locate(Path::new("owner/model"), Ok(setup.hub(&[])), watcher)
    };
    assert!(locate(None).unwrap_err().remedy().contains("boustro get owner/model"));
    assert!(setup.server.requests().is_empty());
    assert!(locate(Some(&mut go_on)).unwrap_err().cause().contains("no public model"));

    publish(&setup, &[model(), vec![("model.onnx", vec![0])]].concat());
    // The connection breaks in the first shard, and then the user cancels.
    setup.server.fail(&[Fault::IgnoreRange; 5]);
    setup.server.fail(&[Fault::CutAfter(10)]);
    let mut cancel = |now: &crate::extract::Progress| match now.task.starts_with("Trying") {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    };
    assert!(locate(Some(&mut cancel)).is_err() && locate(None).is_err());
    setup.server.requests();

    let files = locate(Some(&mut go_on))?;
    let requests = setup.server.requests();
    assert!(requests.len() == 4 && requests[2].contains("range: bytes=10-"), "{requests:?}");
    let repository = setup.home.path().join("hub/models--owner--model");
    assert_eq!(fs::read_to_string(repository.join("refs/main"))?, "abc1");
    assert_eq!(files.folder, repository.join("snapshots/abc1"));
    assert_eq!(files.read(TOKENIZER)?.as_deref(), Some("{}"));
    assert_eq!(locate(Some(&mut go_on))?.source, "owner/model");
    assert!(setup.server.requests().is_empty());

    let is_found_within = |root| roots::Roots::new([root]).unwrap().within(|| locate(None).is_ok());
    assert!(is_found_within(&files.folder) && !is_found_within(&repository.join("other")));
    Ok(())
}

#[test]
fn another_architecture_is_refused_before_its_weights_are_requested() {
    let Some(setup) = Setup::new() else { return };
    publish(&setup, &[(CONFIG, br#"{"model_type": "blip"}"#.into()), (WEIGHTS, vec![0])]);
    let obtain = |name| Files::locate(Path::new(name), Ok(setup.hub(&[])), Some(&mut go_on));
    let error = obtain("owner/model").unwrap_err();
    assert!(error.cause().contains("blip") && error.remedy().contains("results file"), "{error}");
    assert!(setup.server.requests().pop().unwrap().contains(CONFIG));

    assert!(obtain("runs/first").is_err() && setup.server.requests().is_empty());
    // A short name accepts no other file than the pinned one.
    assert!(obtain("smolvlm-256m").unwrap_err().cause().contains("checksum"));
}
