//! Fine-tuning a pretrained model: here the tiny random one, which can learn captions by heart.

use std::fs;

use safetensors::SafeTensors;

use crate::{
    program::{Run, list},
    sandbox::Sandbox,
};

const CAPTIONS: [(&str, &str); 2] =
    [("kitten", "The cat sits."), ("parrot", "Two birds on a rock")];
const VAL_PHOTOS: &str = "cameraman coffee cows football giraffes hens horses pancakes sheep wine";
const TRAIN: &str = "train photos --recipe fine-tune --from tiny --device cpu --set rate=0.01";

fn photos_and_model() -> Sandbox {
    let folder = Sandbox::new();
    folder.add_folder("tests/fixtures/tiny-smolvlm", "tiny");
    folder.add_captioned_photos(&CAPTIONS);
    folder
}

#[test]
fn adapters_learn_captions_as_they_were_written_and_convert_for_peft() {
    let folder = photos_and_model();
    folder.run(&format!("{TRAIN} --set epochs=15 --set prompt=Name. --out run")).succeeds();
    let results = folder.run("caption photos --model run").json();
    let captions = list(&results).iter().map(|it| it["caption"].as_str().unwrap());
    assert_eq!(Vec::from_iter(captions), CAPTIONS.map(|(_, caption)| caption));

    let (_, notes) = folder.run("convert run --out adapter").succeeds();
    assert!(notes.contains("prompt: Name."), "{notes}");
    let config = folder.json("adapter/adapter_config.json");
    assert!(config["r"] == 8 && config["lora_alpha"] == 8);
    let weights = folder.bytes("adapter/adapter_model.safetensors");
    let weights = SafeTensors::deserialize(&weights).unwrap();
    let name = "base_model.model.model.text_model.layers.1.mlp.down_proj.lora_A.weight";
    assert_eq!((weights.len(), weights.tensor(name).unwrap().shape()), (28, &[8, 48][..]));
    folder.run("convert run --out adapter").fails_with("there already");
    folder.run("convert tiny --out none").fails_with("no adapters");
}

/// People correct the starting model's captions, so the references have most of its words.
#[test]
fn a_run_is_the_trained_model_even_if_the_start_has_the_better_val_score() {
    let folder = photos_and_model();
    let caption = |model: &str| {
        let mut results = folder.run(&format!("caption photos/kitten.jpg --model {model}"));
        results.json()[0]["caption"].as_str().unwrap().to_owned()
    };
    let mut labels = "file_name,split\n".to_owned();
    for (index, photo) in VAL_PHOTOS.split(' ').enumerate() {
        folder.add_photo(photo, &format!("photos/val-{index}.jpg"));
        labels += &format!("val-{index}.jpg,val\n");
    }
    for result in folder.run("caption photos --model tiny").json().as_array().unwrap() {
        let [name, text] = ["image_id", "caption"].map(|key| result[key].as_str().unwrap());
        if name.starts_with("val") {
            fs::write(folder.path("photos").join(name).with_extension("txt"), text).unwrap();
        }
    }
    folder.write("photos/boustro-labels.csv", labels);

    folder
        .run(&format!("{TRAIN} --set epochs=15 --set keep-latest=false --out by-score"))
        .succeeds();
    assert_eq!(caption("by-score"), caption("tiny"));
    folder.run(&format!("{TRAIN} --set epochs=15 --out run")).succeeds();
    assert_eq!(caption("run"), CAPTIONS[0].1);
}

#[test]
fn a_resumed_run_equals_a_straight_one_and_needs_its_own_base_model() {
    let folder = photos_and_model();
    folder.run(&format!("{TRAIN} --steps 6 --out straight")).succeeds();
    folder.run(&format!("{TRAIN} --steps 3 --out stopped")).succeeds();
    folder.run("train --resume stopped --steps 6 --device cpu").succeeds();
    let best = |run: &str| folder.bytes(&format!("{run}/best.safetensors"));
    assert!(best("straight") == best("stopped"));

    folder
        .run("train photos --recipe cbtrans --from tiny --out no")
        .fails_with("learns only adapters");

    let weights = folder.path("tiny/model.safetensors");
    let mut bytes = fs::read(&weights).unwrap();
    let (header, tensors) = SafeTensors::read_metadata(&bytes).unwrap();
    let tensor = tensors.info("model.text_model.layers.1.self_attn.v_proj.weight").unwrap();
    bytes[8 + header + tensor.data_offsets.0] ^= 1;
    fs::write(weights, bytes).unwrap();
    folder.run("caption photos --model straight").fails_with("has changed since");
}
