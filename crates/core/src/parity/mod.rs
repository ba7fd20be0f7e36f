//! Tests that Boustro gives the same tokens, scores, rewards and gradients as the CBTrans authors'
//! PyTorch program, from recordings of its results.

use std::path::PathBuf;

use boustro_ops::{
    log_softmax, squared_norm,
    testing::{assert_close, flattened, project, shared},
    with_values,
};
use serde_json::Value;

use crate::{
    Activation, Caption, Captioner, DataPaths, Dataset, DecodeOptions, Endings, ImageId, Model,
    Regions, Trace,
    checkpoint::{Checkpoint, tensor_sources},
    decode::{Ensemble, Job, Rollout},
    metrics::{Reward, RewardKind},
    model::{Coupling, DecoderOutput, ModelCard, Pair, Pass, Tensors, toy::target_logps},
    train::{CrossEntropy, Learner, Optimiser, SelfCritical, Trained},
};

const TOLERANCE: f32 = 1e-4;

struct Recordings {
    folder: PathBuf,
    expected: Value,
    ids: Vec<u64>,
    images: Vec<Regions>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().filter(|list| !list.is_empty()).expect("a list that is not empty")
}

fn parse<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

impl Recordings {
    /// The part of the recordings that is in the repository.
    fn fixtures() -> Self {
        Self::open(project("tests/fixtures/upstream"))
    }

    /// All recordings, if the folder of reference data is there.
    fn complete() -> Option<Self> {
        shared("reference/upstream").map(Self::open)
    }

    fn open(folder: PathBuf) -> Self {
        let expected = std::fs::read(folder.join("expected.json")).unwrap();
        let expected: Value = serde_json::from_slice(&expected).unwrap();
        let features = Some(folder.join("data/cocobu_att"));
        let dataset = Dataset::open(&DataPaths { features, ..DataPaths::default() }).unwrap();
        let ids: Vec<u64> =
            list(&expected["images"]).iter().map(|image| parse(&image["id"])).collect();
        let position = |&id| dataset.catalog().position(&ImageId::Number(id)).unwrap();
        let images = ids.iter().map(|id| dataset.regions(position(id)).unwrap()).collect();
        Self { folder, expected, ids, images }
    }

    fn checkpoint(&self, name: &str) -> Checkpoint {
        Checkpoint::open(&self.folder.join(name).join("model-best.pth")).unwrap()
    }

    fn model(&self, name: &str) -> Model {
        self.checkpoint(name).into_model(&boustro_ops::Device::Cpu).unwrap()
    }

    fn learner(&self, name: &str) -> (ModelCard, Learner) {
        let Checkpoint { card, tensors, .. } = self.checkpoint(name);
        let learner = Learner::on_cpu(&card, &tensors, Trained::StudentAndTeacher);
        (card, learner)
    }

    fn pairs(&self, lambda: f32) -> Vec<Pair> {
        let pair = |pair: &Value| Pair {
            image: self.ids.iter().position(|&id| pair["image_id"] == id).unwrap(),
            sentences: vec![parse(&pair["l2r"]), parse(&pair["r2l"])],
            coupling: Coupling { lambda, activation: Activation::Relu },
        };
        list(&self.expected["pairs"]).iter().map(pair).collect()
    }

    fn words(&self, tokens: &Value) -> Vec<String> {
        parse::<Vec<usize>>(tokens)
            .into_iter()
            .map(|token| parse(&self.expected["vocab"][token]))
            .collect()
    }

    fn check_decoding(&self, captioner: &Captioner, case: &Value) {
        let options = DecodeOptions {
            beam: parse(&case["beam"]),
            lambda: parse(&case["lambda"]),
            max_length: parse(&case["max_length"]),
            length_penalty: case["length_penalty"].as_str().unwrap().parse().unwrap(),
            ..DecodeOptions::default()
        };
        let encoded = captioner.encode(&self.images).unwrap();
        let jobs = Job::for_images(self.images.len());
        let to_the_end = DecodeOptions { run_all_steps: true, ..options.clone() };
        let traces = captioner.decode(&encoded, &jobs, &to_the_end, true).unwrap();
        let trimming = DecodeOptions { endings: Endings::Trim, ..options.clone() };
        assert_eq!(traces.len(), list(&case["results"]).len());
        for ((trace, regions), result) in
            traces.iter().zip(&self.images).zip(list(&case["results"]))
        {
            self.check_caption(&trace.caption, result);
            self.check_hypotheses(trace, result);
            // Alone, unrecorded and stopping early, the search finds the very same bits.
            assert_eq!(captioner.caption(regions, &options).unwrap(), trace.caption);
            assert_eq!(
                result["caption_trimmed"],
                captioner.caption(regions, &trimming).unwrap().text
            );
        }
    }

    fn check_caption(&self, caption: &Caption, result: &Value) {
        for (sentence, expected) in caption.finalists.iter().zip([&result["l2r"], &result["r2l"]]) {
            assert_eq!(sentence.words, self.words(&expected["tokens"]));
            assert_close(&sentence.logps, &parse::<Vec<f32>>(&expected["logps"]), TOLERANCE);
            assert_close(&[sentence.choice_score], &[parse(&expected["choice_score"])], TOLERANCE);
        }
        assert_eq!(result["chosen"], ["l2r", "r2l"][caption.chosen]);
        assert_eq!(result["caption"], caption.text);
    }

    fn check_hypotheses(&self, trace: &Trace, result: &Value) {
        for (flow, expected) in trace.flows.iter().zip([&result["l2r"], &result["r2l"]]) {
            if trace.beam > 1 {
                for (rank, beam) in list(&expected["beams"]).iter().enumerate() {
                    let ours = &flow.finished[rank];
                    assert_eq!(ours.words, self.words(&beam["tokens"]));
                    assert_close(&[ours.beam_score], &[parse(&beam["score"])], TOLERANCE);
                }
                continue;
            }
            // Their program writes only zeros after the step in which both flows emit one.
            for (step, token) in parse::<Vec<usize>>(&expected["raw"]).into_iter().enumerate() {
                let word = self.expected["vocab"][token].as_str().unwrap_or("<eos>");
                assert_eq!(flow.steps[step].candidates[0].word, word);
                if trace.flows.iter().all(|flow| flow.steps[step].candidates[0].is_end) {
                    break;
                }
            }
        }
    }
}

fn for_both_families(check: fn(&Recordings, &str)) {
    let reference = Recordings::fixtures();
    for name in ["cbtrans", "cblstm"] {
        check(&reference, name);
    }
}

/// Returns how many of the `expected` norms were compared.
fn check_gradient_norms(card: &ModelCard, gradients: &Tensors, expected: &Value) -> usize {
    let mut compared = 0;
    for (ours, theirs) in tensor_sources(&card.architecture) {
        for (part, name) in gradients[&ours].chunk(theirs.len(), 0).unwrap().iter().zip(theirs) {
            let Some(wanted) = expected[&name].as_f64() else { continue };
            let norm = with_values(part, squared_norm).unwrap().sqrt();
            // A softmax ignores a key bias, so both norms are rounding noise.
            if name.ends_with("linears.1.bias") {
                assert!(norm < 1e-6 && wanted < 1e-6, "{name}: {norm}");
            } else {
                assert!((norm / wanted - 1.0).abs() < 1e-3, "{name}: {norm} is not {wanted}");
            }
            compared += 1;
        }
    }
    compared
}

#[test]
fn teacher_forcing_gives_their_log_probabilities() {
    for_both_families(check_teacher_forcing);
}

fn check_teacher_forcing(reference: &Recordings, name: &str) {
    let (model, pass) = (reference.model(name), &mut Pass::without_dropout());
    let memory = model.encode(&reference.images).unwrap();
    for case in list(&reference.expected["models"][name]["teacher_forced"]) {
        let pairs = reference.pairs(parse(&case["lambda"]));
        let ours = target_logps(&model, &reference.images, &pairs);
        let flows =
            list(&case["target_logps"]).iter().flat_map(|pair| [&pair["l2r"], &pair["r2l"]]);
        assert_close(&ours, &flows.flat_map(parse::<Vec<f32>>).collect::<Vec<_>>(), TOLERANCE);
        let loss = -ours.iter().sum::<f32>() / ours.len() as f32;
        assert_close(&[loss], &[parse(&case["loss"])], TOLERANCE);

        for table in list(&case["full_logps"]) {
            let pair: usize = parse(&table["pair"]);
            let DecoderOutput { logits, .. } =
                model.teacher_force(&memory, &pairs[pair..=pair], pass).unwrap();
            let expected =
                [&table["l2r"], &table["r2l"]].map(|flow| parse::<Vec<Vec<f32>>>(flow).concat());
            let logps = log_softmax(&logits).unwrap().download().unwrap();
            assert_close(&logps, &expected.concat(), TOLERANCE);
        }
    }
}

#[test]
fn training_gives_their_gradients_and_adam_steps() {
    for_both_families(check_training);
}

fn check_training(reference: &Recordings, name: &str) {
    let expected = &reference.expected["models"][name]["xe"];
    let (card, mut learner) = reference.learner(name);
    let pairs = reference.pairs(parse(&expected["lambda"]));
    let gradients_of = |learner: &Learner, label_smoothing| {
        let objective = CrossEntropy { label_smoothing, ..CrossEntropy::default() };
        learner
            .gradients(|model| objective.evaluate_seeded(model, &reference.images, &pairs, 0))
            .unwrap()
    };
    let smoothed = parse(&expected["loss_label_smoothing_0.1"]);
    assert_close(&[learner.read(&gradients_of(&learner, 0.1)).0.total], &[smoothed], TOLERANCE);

    let (loss, gradients) = learner.read(&gradients_of(&learner, 0.0));
    assert_close(&[loss.total], &[parse(&expected["loss"])], TOLERANCE);
    let output_bias = gradients["decoder.output.bias"].to_vec1().unwrap();
    assert_close(&output_bias, &parse::<Vec<f32>>(&expected["grad_output_bias"]), 1e-6);
    // Their `alpha_net` bias cancels in the softmax, so we have none.
    let unused = usize::from(name == "cblstm");
    let compared = check_gradient_norms(&card, &gradients, &expected["grad_norms"]);
    assert_eq!(compared + unused, expected["grad_norms"].as_object().unwrap().len());

    let settings = Optimiser { betas: [0.9, 0.999], epsilon: 1e-8, ..Optimiser::default() };
    for (count, wanted) in (1..).zip(list(&expected["loss_after_adam_steps"])) {
        learner.update(gradients_of(&learner, 0.0), &settings, 5e-4, [count; 2]).unwrap();
        let (loss, _) = learner.read(&gradients_of(&learner, 0.0));
        assert_close(&[loss.total], &[parse(wanted)], TOLERANCE);
    }
}

#[test]
fn searches_give_their_tokens_scores_and_choices() {
    for_both_families(check_searches);
}

fn check_searches(reference: &Recordings, name: &str) {
    let captioner = Captioner::from(reference.model(name));
    for case in list(&reference.expected["models"][name]["decode"]) {
        reference.check_decoding(&captioner, case);
    }
}

#[test]
fn all_other_recorded_settings_and_models_agree_too() {
    let Some(reference) = Recordings::complete() else { return };
    for name in ["cbtrans", "cblstm"] {
        check_teacher_forcing(&reference, name);
    }
    for name in ["cbtrans", "cbtrans_b", "cblstm", "cblstm_b"] {
        check_searches(&reference, name);
    }
}

#[test]
fn ensembles_give_their_tokens_scores_and_choices() {
    let Some(reference) = Recordings::complete() else { return };
    for case in list(&reference.expected["ensembles"]) {
        let models =
            list(&case["members"]).iter().map(|name| reference.model(name.as_str().unwrap()));
        let members = models.zip(parse::<Vec<f32>>(&case["weights"])).collect();
        reference.check_decoding(&Captioner::ensemble(members, Ensemble::Word).unwrap(), case);
    }
}

#[test]
fn self_critical_training_gives_their_rewards_losses_and_gradients() {
    for_both_families(check_self_critical);
}

fn check_self_critical(reference: &Recordings, name: &str) {
    let expected = &reference.expected["models"][name]["self_critical"];
    let (card, learner) = reference.learner(name);
    let catalog =
        crate::data::read_references(&reference.folder.join("data/dataset_coco.json")).unwrap();
    let captions = reference.ids.iter().map(|&id| {
        let references =
            catalog.images[catalog.position(&ImageId::Number(id)).unwrap()].references.iter();
        references
            .map(|caption| {
                caption.words().filter_map(|word| card.vocabulary.token(&word)).collect()
            })
            .collect()
    });
    let captions: Vec<Vec<Vec<u32>>> = captions.collect();
    let captions = Vec::from_iter(captions.iter().map(Vec::as_slice));
    let reward = Reward::new(RewardKind::Upstream, &captions, 16);

    let samples = list(&expected["samples"]);
    let rollouts = samples.iter().map(|sample| Rollout {
        image: reference.ids.iter().position(|&id| sample["image_id"] == id).unwrap(),
        tokens: (0..)
            .zip(["l2r", "r2l"])
            .map(|(flow, key)| [vec![card.start_token(flow)], parse(&sample[key]["raw"])].concat())
            .collect(),
        forces_bad_ending: false,
    });
    let rollouts: Vec<_> = rollouts.collect();
    let settings = SelfCritical { count_after_end: true, ..SelfCritical::default() };
    let advantages =
        settings.advantages(&card, &reward, &Vec::from_iter(0..reference.ids.len()), &rollouts);
    for (pair, sample) in advantages.iter().zip(samples) {
        for (ours, theirs) in pair.iter().zip([&sample["l2r"], &sample["r2l"]]) {
            let theirs = [parse(&theirs["reward"]), parse(&theirs["advantage"])];
            assert_close(&[ours.reward, ours.advantage], &theirs, TOLERANCE);
        }
    }

    let pass = &mut Pass::without_dropout();
    let (loss, gradients) = learner
        .measure(|model| settings.evaluate(model, &reference.images, &rollouts, &advantages, pass));
    assert_close(&[loss.total], &[parse(&expected["loss"])], TOLERANCE);
    assert_eq!(
        check_gradient_norms(&card, &gradients, &expected["grad_norms"]),
        expected["grad_norms"].as_object().unwrap().len()
    );
}

#[test]
fn legacy_and_multi_gpu_files_hold_the_same_weights() {
    let Some(reference) = Recordings::complete() else { return };
    let values =
        |checkpoint: Checkpoint| Vec::from_iter(checkpoint.tensors.values().map(flattened));
    for (name, kind) in
        [("cbtrans", "legacy"), ("cblstm", "legacy"), ("cblstm", "module-cuda-torch2")]
    {
        let other =
            Checkpoint::open(&reference.folder.join(format!("{name}/model-best.{kind}.pth")))
                .unwrap();
        assert_eq!(values(other), values(reference.checkpoint(name)));
    }
}
