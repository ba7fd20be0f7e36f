//! `boustro train` from a trained model, and through FutureCap's stages.

use std::fs;

use boustro_core::checkpoint::{Checkpoint, DEFAULT_MODEL};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{
    program::{Run, boustro, bundled_photos, list, program},
    training::{events, resume, state, train_on_photos},
};

#[test]
fn the_starting_model_is_validated_once_and_stays_the_best_until_it_is_beaten() {
    let folder = tempdir().unwrap();
    let (captions, run) = (folder.path().join("captions.json"), folder.path().join("run"));
    // Learning the training caption can only lower the score on val, which has the model's own words.
    let caption = |model: &std::ffi::OsStr| {
        program("caption").arg(bundled_photos()).arg("--model").arg(model).json()
    };
    let at_start = caption(DEFAULT_MODEL.as_ref());
    let image = |(index, result): (usize, &Value)| {
        let (split, text) = match index {
            0 => ("train", &json!("pizza pizza pizza")),
            _ => ("val", &result["caption"]),
        };
        json!({ "filename": result["image_id"], "split": split, "sentences": [{ "raw": text }] })
    };
    let images = Vec::from_iter(list(&at_start).iter().enumerate().map(image));
    fs::write(&captions, json!({ "images": images }).to_string()).unwrap();
    let mut train = program("train --recipe fine-tune --steps 20 --set rate=3e-3 --device cpu");
    train.arg(bundled_photos()).arg("--captions").arg(&captions);
    let (_, messages) = train.arg("--out").arg(&run).succeeds();
    assert!(messages.contains("no checkpoint beat the starting model"), "{messages}");

    resume(&run).words("--set steps=21").succeeds();
    assert_eq!(events(&run, "validation", "step"), [0, 20, 21]);
    assert_eq!(events(&run, "validation", "is_best"), [true, false, false]);
    assert_eq!(caption(run.as_os_str()), at_start);
}

#[test]
fn calibration_anneals_to_the_reward_and_resumes_exactly() {
    let [whole, stopped] = [(); 2].map(|()| tempdir().unwrap());
    for (run, steps) in [(&whole, 10), (&stopped, 7)] {
        let mut train = train_on_photos(run.path(), steps);
        train.words("--recipe futurecap-paper --set epochs=2 --set calibration.share=0.5");
        train.words("--set max-masks=2").succeeds();
    }
    resume(stopped.path()).words("--set steps=10").succeeds();
    assert!(state(stopped.path()) == state(whole.path()));

    // Five joint steps, and one in which the teacher still has all the weight.
    let rewards = events(whole.path(), "step", "reward");
    assert_eq!(
        Vec::from_iter(rewards.iter().map(Value::is_number)),
        [&[false; 6][..], &[true; 4]].concat()
    );
}

#[test]
fn an_aic_weight_of_0_or_1_trains() {
    for weight in ["aic-weight=0", "aic-weight=1"] {
        let run = tempdir().unwrap();
        train_on_photos(run.path(), 2).args(["--recipe", "futurecap", "--set", weight]).succeeds();
        assert_eq!(events(run.path(), "step", "step"), [1, 2]);
    }
}

#[test]
fn the_tandem_stage_leaves_the_flows_own_weights_alone_and_resumes_exactly() {
    let [whole, stopped, tuned] = [(); 3].map(|()| tempdir().unwrap());
    let train = |run: &tempfile::TempDir, recipe: &str, steps: &str| {
        let mut train = program("train --set epochs=4 --device cpu");
        train.args(["--recipe", recipe, "--steps", steps]);
        train.arg(bundled_photos()).arg("--out").arg(run.path());
        train
    };
    train(&whole, "cbtrans-tandem", "3").succeeds();
    train(&stopped, "cbtrans-tandem", "2").succeeds();
    resume(stopped.path()).words("--set steps=3").succeeds();
    assert!(state(stopped.path()) == state(whole.path()));

    let caption = |model: &std::ffi::OsStr, lambda: &str| {
        let flags = ["caption", "--details", "--endings", "keep", "--lambda", lambda, "--model"];
        let results = boustro().args(flags).arg(model).json();
        Vec::from_iter(list(&results).iter().map(|it| json!([it["l2r"], it["r2l"]])))
    };
    let start = caption("cbtrans-sc".as_ref(), "0");
    assert_eq!(caption(whole.path().as_os_str(), "0"), start);
    assert_ne!(caption(whole.path().as_os_str(), "1"), start);

    // Any other stage trains the flows' own weights, and keeps the projections and the defaults.
    train(&tuned, "fine-tune", "2").arg("--from").arg(whole.path()).succeeds();
    let [before, after] = [&whole, &tuned].map(|run| Checkpoint::open(run.path()).unwrap());
    let values = |it: &Checkpoint, name: &str| it.tensors[name].to_vec2::<f32>().unwrap();
    let is_kept = |name| values(&before, name) == values(&after, name);
    assert!(is_kept("decoder.1.partner.query.weight") && !is_kept("decoder.1.words.query.weight"));
    assert_eq!(before.card.decoding, after.card.decoding);

    train(&tempdir().unwrap(), "cbtrans-tandem", "1")
        .words("--from cblstm")
        .fails_with("only a CBTrans with both flows");
}
