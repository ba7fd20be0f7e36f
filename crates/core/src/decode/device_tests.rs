//! Tests that every device writes the CPU's captions and traces, with the bundled models.

use boustro_ops::{
    Device,
    testing::{assert_agrees, idle_gpu, on_each_device, project},
};

use super::{Captioner, DecodeOptions, Edits, Endings, Ensemble, Trace};
use crate::{Dataset, Model};

fn captioner(names: &[&str], device: &Device) -> Captioner {
    let members = names.iter().map(|name| (Model::open_on(name.as_ref(), device).unwrap(), 1.0));
    Captioner::ensemble(members.collect(), Ensemble::Word).unwrap()
}

/// Each finalist's text, with its log-probabilities and then all its attention.
fn finalists(trace: &Trace) -> Vec<(String, [Vec<f32>; 2])> {
    let of_flow = |(flow, sentence): (usize, &crate::Sentence)| {
        let maps = trace.finalist_nodes(flow).map(|node| &trace.slot(node).attention);
        let weights = maps.flat_map(|seen| [&seen.regions[..], &seen.own, &seen.partner].concat());
        (sentence.text(), [sentence.logps.clone(), weights.collect()])
    };
    trace.caption.finalists.iter().enumerate().map(of_flow).collect()
}

/// Compares the search that `trace_on` runs on `device` with the one that it runs on the CPU.
fn assert_same_finalists(device: &Device, trace_on: impl Fn(&Device) -> Trace) {
    let [actual, expected] = [device, &Device::Cpu].map(|device| finalists(&trace_on(device)));
    for ((text, actual), (expected_text, expected)) in actual.iter().zip(&expected) {
        assert_eq!(text, expected_text);
        for (actual, expected) in actual.iter().zip(expected) {
            assert_agrees(text, actual, expected);
        }
    }
}

fn searches_agree(device: &Device) {
    let regions = Dataset::bundled().unwrap().regions(0).unwrap();
    let usual = DecodeOptions::default;
    let edits = Edits {
        pinned: [vec!["two".into()], vec!["water".into()]],
        banned: vec!["the".into()],
        hidden: vec![],
    };
    let cases: [(&[&str], _); _] = [
        (&["cbtrans"], usual()),
        (&["cblstm"], usual()),
        (&["futurecap"], usual()),
        (
            &["cbtrans"],
            DecodeOptions {
                edits,
                endings: Endings::Block,
                max_length: Some(5),
                lambda: Some(0.0),
                ..usual()
            },
        ),
        (&["cblstm"], DecodeOptions { sample: Some(3), ..usual() }),
        (&["cbtrans", "cbtrans-sc"], DecodeOptions { beam: 1, max_length: Some(8), ..usual() }),
    ];
    for (names, options) in cases {
        assert_same_finalists(device, |on| captioner(names, on).trace(&regions, &options).unwrap());
    }
}
on_each_device!(searches_agree);

fn a_pretrained_search_agrees(device: &Device) {
    let tiny = project("tests/fixtures/tiny-smolvlm");
    let options = DecodeOptions { max_length: Some(6), ..DecodeOptions::default() };
    assert_same_finalists(device, |device| {
        let captioner = captioner(&[tiny.to_str().unwrap()], device);
        captioner.trace(&captioner.card().random_images(1, 16)[0], &options).unwrap()
    });
}
on_each_device!(a_pretrained_search_agrees);

#[test]
fn a_traced_step_waits_for_a_gpu_once() {
    let regions = Dataset::bundled().unwrap().regions(0).unwrap();
    let options =
        DecodeOptions { max_length: Some(5), run_all_steps: true, ..DecodeOptions::default() };
    for name in ["cbtrans", "cblstm", "futurecap"] {
        let device = idle_gpu();
        captioner(&[name], &device).trace(&regions, &options).unwrap();
        assert_eq!(device.counts().unwrap().waits, 5, "{name}");
    }
}
