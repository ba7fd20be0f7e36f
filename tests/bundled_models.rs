//! The bundled models against their targets, on the COCO subset that they were trained for.

use std::path::Path;

use serde_json::{Value, json};

use crate::{
    program::{Run, number, program},
    testing::shared,
};

fn evaluate(coco: &Path, model: &str, flow: &str) -> Value {
    let command = format!("evaluate --split test --json --model {model} --flow {flow}");
    let report = program(&command).arg(coco).json();
    assert_eq!((&report["images"], &report["trained_on"]), (&json!(500), &json!(0)));
    report
}

#[test]
fn each_model_captions_well_and_cbtrans_points_at_what_it_names() {
    let Some(coco) = shared("coco") else { return };
    let cbtrans = evaluate(&coco, "cbtrans", "both");
    assert!(number(&cbtrans["CIDEr"]) >= 1.10 && number(&cbtrans["pointing"]) >= 0.40, "{cbtrans}");
    for (model, least_gain) in [("cbtrans-sc", 0.0), ("futurecap", -0.05), ("cblstm", -0.10)] {
        let gain = number(&evaluate(&coco, model, "both")["CIDEr"]) - number(&cbtrans["CIDEr"]);
        assert!(gain > least_gain, "{model} gains {gain}");
    }
}

#[test]
fn only_the_authors_reward_leaves_bad_endings() {
    let Some(coco) = shared("coco") else { return };
    let rate = |model, flow| number(&evaluate(&coco, model, flow)["bad_ending_rate"]);
    assert!(rate("cbtrans-sc", "both") <= 0.01 && rate("cbtrans-sc", "r2l") <= 0.01);
    assert!(rate("cbtrans-sc-upstream", "r2l") >= 0.10);
}

#[test]
fn the_teacher_knows_the_masked_words_better_than_the_student() {
    let Some(coco) = shared("coco") else { return };
    let masked = &program("confidence --split val --json").arg(coco).json()["masked"];
    assert!(number(&masked["teacher_probability"]) > number(&masked["probability"]), "{masked}");
}

#[test]
fn the_default_model_captions_best_and_its_flows_agree_more_as_lambda_rises() {
    let Some(coco) = shared("coco") else { return };
    let at = |flags: &str| {
        let report = program("evaluate --split test --json").arg(&coco).words(flags).json();
        assert_eq!(number(&report["bad_ending_rate"]), 0.0);
        ["CIDEr", "following", "agreement"].map(|key| number(&report[key]))
    };
    let [alone, usual, half, whole] = ["--lambda 0", "", "--lambda 0.5", "--lambda 1"].map(at);
    assert!(usual[0] >= 1.18 && usual[0] - whole[0] <= 0.08, "{usual:?} {whole:?}");
    assert!(alone[1] == 0.0 && whole[1] >= 0.45 && whole[2] >= 0.45, "{whole:?}");
    assert!(alone[2] < usual[2] && usual[2] < half[2] && half[2] < whole[2]);
    assert!(number(&evaluate(&coco, "cbtrans", "both")["following"]) < 0.05);
}
