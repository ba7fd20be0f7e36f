//! Fine-tuning a pretrained model: here the tiny random one, which can learn captions by heart.

use std::{fs, path::Path};

use safetensors::SafeTensors;
use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::{
    program::{Run, copy_folder, in_folder},
    testing::project,
};

const CAPTIONS: [(&str, &str); 2] =
    [("kitten", "The cat sits."), ("parrot", "Two birds on a rock")];
const VAL_PHOTOS: &str = "cameraman coffee cows football giraffes hens horses pancakes sheep wine";
const TRAIN: &str = "train photos --recipe fine-tune --from tiny --device cpu --set rate=0.01";

fn photos_and_model() -> TempDir {
    let folder = tempdir().unwrap();
    copy_folder(&project("tests/fixtures/tiny-smolvlm"), &folder.path().join("tiny"));
    let photos = folder.path().join("photos");
    fs::create_dir(&photos).unwrap();
    for (name, caption) in CAPTIONS {
        let photo = project(&format!("assets/photos/{name}.jpg"));
        fs::copy(photo, photos.join(format!("{name}.jpg"))).unwrap();
        fs::write(photos.join(format!("{name}.txt")), caption).unwrap();
    }
    folder
}

fn run(folder: &Path, arguments: &str) {
    in_folder(folder, arguments).succeeds();
}

#[test]
fn adapters_learn_captions_as_they_were_written_and_convert_for_peft() {
    let folder = photos_and_model();
    let folder = folder.path();
    run(folder, &format!("{TRAIN} --set epochs=15 --set prompt=Name. --out run"));
    let results = in_folder(folder, "caption photos --model run").json();
    let captions = results.as_array().unwrap().iter().map(|it| it["caption"].as_str().unwrap());
    assert_eq!(Vec::from_iter(captions), CAPTIONS.map(|(_, caption)| caption));

    let (_, notes) = in_folder(folder, "convert run --out adapter").succeeds();
    assert!(notes.contains("prompt: Name."), "{notes}");
    let read = |name: &str| fs::read(folder.join("adapter").join(name)).unwrap();
    let config: Value = serde_json::from_slice(&read("adapter_config.json")).unwrap();
    assert!(config["r"] == 8 && config["lora_alpha"] == 8);
    let weights = read("adapter_model.safetensors");
    let weights = SafeTensors::deserialize(&weights).unwrap();
    let name = "base_model.model.model.text_model.layers.1.mlp.down_proj.lora_A.weight";
    assert_eq!((weights.len(), weights.tensor(name).unwrap().shape()), (28, &[8, 48][..]));
    assert!(in_folder(folder, "convert run --out adapter").fails().contains("there already"));
    assert!(in_folder(folder, "convert tiny --out none").fails().contains("no adapters"));
}

/// People correct the starting model's captions, so the references have most of its words.
#[test]
fn a_run_is_the_trained_model_even_if_the_start_has_the_better_val_score() {
    let folder = photos_and_model();
    let folder = folder.path();
    let caption = |model: &str| {
        let mut results = in_folder(folder, &format!("caption photos/kitten.jpg --model {model}"));
        results.json()[0]["caption"].as_str().unwrap().to_owned()
    };
    let mut labels = "file_name,split\n".to_owned();
    for (index, photo) in VAL_PHOTOS.split(' ').enumerate() {
        let copy = folder.join(format!("photos/val-{index}.jpg"));
        fs::copy(project(&format!("assets/photos/{photo}.jpg")), copy).unwrap();
        labels += &format!("val-{index}.jpg,val\n");
    }
    for result in in_folder(folder, "caption photos --model tiny").json().as_array().unwrap() {
        let [name, text] = ["image_id", "caption"].map(|key| result[key].as_str().unwrap());
        if name.starts_with("val") {
            fs::write(folder.join("photos").join(name).with_extension("txt"), text).unwrap();
        }
    }
    fs::write(folder.join("photos/boustro-labels.csv"), labels).unwrap();

    run(folder, &format!("{TRAIN} --set epochs=15 --set keep-latest=false --out by-score"));
    assert_eq!(caption("by-score"), caption("tiny"));
    run(folder, &format!("{TRAIN} --set epochs=15 --out run"));
    assert_eq!(caption("run"), CAPTIONS[0].1);
}

#[test]
fn a_resumed_run_equals_a_straight_one_and_needs_its_own_base_model() {
    let folder = photos_and_model();
    let folder = folder.path();
    run(folder, &format!("{TRAIN} --steps 6 --out straight"));
    run(folder, &format!("{TRAIN} --steps 3 --out stopped"));
    run(folder, "train --resume stopped --steps 6 --device cpu");
    let best = |run: &str| fs::read(folder.join(run).join("best.safetensors")).unwrap();
    assert!(best("straight") == best("stopped"));

    let refusal = in_folder(folder, "train photos --recipe cbtrans --from tiny --out no").fails();
    assert!(refusal.contains("learns only adapters"), "{refusal}");

    let weights = folder.join("tiny/model.safetensors");
    let mut bytes = fs::read(&weights).unwrap();
    let (header, tensors) = SafeTensors::read_metadata(&bytes).unwrap();
    let tensor = tensors.info("model.text_model.layers.1.self_attn.v_proj.weight").unwrap();
    bytes[8 + header + tensor.data_offsets.0] ^= 1;
    fs::write(weights, bytes).unwrap();
    let refusal = in_folder(folder, "caption photos --model straight").fails();
    assert!(refusal.contains("has changed since"), "{refusal}");
}
