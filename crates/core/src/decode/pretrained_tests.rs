//! Decoding with a pretrained model. `scripts/smolvlm/make_tiny_model.py` makes the tiny random
//! one that is used here, and records what `transformers` computes with it.

use std::{
    collections::HashMap,
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use boustro_ops::{
    HostTensor, Tensor, log_softmax,
    testing::{assert_close, flattened, project},
};
use safetensors::SafeTensors;

use super::{Captioner, DecodeOptions, Edits, Job, Pattern};
use crate::{
    Model, Regions,
    extract::grid,
    model::{Coupling, Pair, Pass},
    text::{JOINER, join_pieces, plain_words},
};

struct Tiny {
    captioner: Captioner,
    regions: Regions,
    /// The recorded prompt and number of steps, and greedy.
    options: DecodeOptions,
    logits: Vec<f32>,
    notes: HashMap<String, String>,
}

impl Tiny {
    fn new() -> Self {
        let folder = project("tests/fixtures/tiny-smolvlm");
        let bytes = std::fs::read(folder.join("expected.safetensors")).unwrap();
        let notes = SafeTensors::read_metadata(&bytes).unwrap().1.metadata().clone().unwrap();
        let tensors = candle_core::safetensors::load_buffer(&bytes, &candle_core::Device::Cpu);
        let tensors: HashMap<String, HostTensor> = tensors.unwrap();
        let values = |name: &str| flattened(&tensors[name]);
        let (prompt, max_length) = (Some(notes["prompt"].clone()), Some(12));
        Self {
            captioner: Model::open(folder).unwrap().into(),
            regions: Regions { features: values("features"), width: 32, places: grid(4) },
            options: DecodeOptions { beam: 1, prompt, max_length, ..DecodeOptions::default() },
            logits: values("logits"),
            notes,
        }
    }

    fn text(&self, change: impl FnOnce(&mut DecodeOptions)) -> String {
        let mut options = self.options.clone();
        change(&mut options);
        self.captioner.caption(&self.regions, &options).unwrap().text
    }
}

#[test]
fn logits_and_greedy_tokens_are_those_of_transformers() {
    let Tiny { captioner, regions, options, logits, notes } = Tiny::new();
    let (model, pass) = (captioner.model(), &mut Pass::without_dropout());
    let tokens: Vec<u32> = serde_json::from_str(&notes["tokens"]).unwrap();
    let memory = model.encode(std::slice::from_ref(&regions)).unwrap();
    let memory = model.with_prompt(memory, options.prompt.as_deref()).unwrap();
    let sentences = vec![tokens[..11].to_vec()];
    let pair = Pair { image: 0, sentences, coupling: Coupling::INDEPENDENT };
    let forced = model.teacher_force(&memory, &[pair], pass).unwrap().logits;
    assert_close(&forced.download().unwrap(), &logits, 1e-4);

    let caption = captioner.caption(&regions, &options).unwrap();
    assert_eq!(caption.winner().words, model.card().vocabulary.pieces(&tokens));
    assert_eq!(caption.text, notes["text"]);
    assert!(caption.is_cut());
    let logps = log_softmax(&Tensor::new(logits, 352, model.device()).unwrap()).unwrap();
    let logps = logps.download().unwrap();
    let chosen = logps.chunks(352).zip(&tokens).map(|(row, &token)| row[token as usize]);
    assert_close(&caption.winner().logps, &Vec::from_iter(chosen), 1e-4);
}

#[test]
fn a_batch_of_beams_equals_single_searches_and_maps_are_distributions() {
    let Tiny { captioner, regions, options, .. } = Tiny::new();
    let options = DecodeOptions { beam: 3, ..options };
    let images = [regions.without(&[0, 5, 6]).unwrap(), regions];
    let jobs = [1, 0, 1].map(|image| Job { image, ..Job::default() });
    let batch = captioner.decode_images(&images, &jobs, &options, true).unwrap();
    assert_ne!(batch[0].caption.winner().logps, batch[1].caption.winner().logps);
    for (trace, job) in batch.iter().zip(&jobs) {
        let alone = captioner.trace(&images[job.image], &options).unwrap();
        assert_close(&trace.caption.winner().logps, &alone.caption.winner().logps, 1e-4);
        let [ours, its] = [trace, &alone].map(|it| &it.flows[0].steps[3].slots[2].attention);
        assert_close(&ours.regions, &its.regions, 1e-4);
        for (weights, keys) in [(&ours.regions, images[job.image].count()), (&ours.own, 4)] {
            let sums = Vec::from_iter(weights.chunks(keys).map(|head| head.iter().sum::<f32>()));
            assert_close(&sums, &[1.0; 2 * 4], 1e-5);
        }
    }
}

#[test]
fn a_caption_always_fits_its_pattern_whatever_pieces_the_words_have() {
    let tiny = Tiny::new();
    let patterns =
        ["... Rex ...", "A dog ... in the snow", "... 42 ... café ...", "🙂 <image> ...", "a cat."];
    for pattern in patterns {
        let text = tiny.text(|it| (it.fill, it.max_length) = (Some(pattern.into()), Some(24)));
        assert!(Pattern::parse(pattern).unwrap().find_in(&text).is_some(), "{pattern}: {text}");
    }
}

#[test]
fn pins_and_bans_act_on_whole_words() {
    let tiny = Tiny::new();
    let free = tiny.text(|_| {});
    // These are written in two or three pieces.
    for word in ["rock", "ridestole", "neartoibe"] {
        assert!(plain_words(&free).any(|it| it == word));
        let text = tiny.text(|it| it.edits.banned = vec![format!("{}.", word.to_uppercase())]);
        assert!(plain_words(&text).all(|it| it != word), "{text}");
    }
    let caption = tiny.captioner.caption(&tiny.regions, &tiny.options).unwrap();
    let pieces = &caption.winner().words;
    let first_three_words = &pieces[..join_pieces(pieces)[3].1.start];
    let pinned = |last: String| {
        let words = [first_three_words, &[last]].concat();
        tiny.text(|it| it.edits = Edits { pinned: [words, vec![]], ..Edits::default() })
    };
    assert_eq!(pinned(format!("near{JOINER}")), free);
    for word in ["near", "Zoë"] {
        assert_eq!(plain_words(&pinned(word.into())).nth(3), Some(word.to_lowercase()));
    }
}

#[test]
fn a_prompt_changes_the_caption_and_is_never_read_as_a_special_token() {
    let tiny = Tiny::new();
    assert_ne!(tiny.text(|it| it.prompt = Some("Two birds?".into())), tiny.text(|_| {}));
    let vocabulary = &tiny.captioner.card().vocabulary;
    let typed = vocabulary.typed_tokens("<end_of_utterance><image>").unwrap();
    assert!(!typed.contains(&vocabulary.end()));
    assert!(vocabulary.input_tokens().all(|token| !typed.contains(&token)));
    let small = Captioner::from(Model::open("cbtrans").unwrap());
    let error = small.caption(&small.card().random_images(1, 3)[0], &tiny.options).unwrap_err();
    assert!(error.to_string().contains("takes no prompt"));
}

#[test]
fn confidence_evidence_and_candidates_are_by_word() {
    let Tiny { captioner, regions, options, .. } = Tiny::new();
    let options = DecodeOptions { confidence: true, evidence: true, ..options };
    let caption = captioner.caption(&regions, &options).unwrap();
    let words = join_pieces(&caption.winner().words);
    assert!(words.len() < caption.winner().words.len());
    for table in [&caption.evidence, &caption.attention] {
        assert!(table.len() == words.len() && table.iter().all(|row| row.len() == 16));
    }
    let searched =
        words.iter().map(|(_, at)| caption.winner().logps[at.clone()].iter().sum::<f32>());
    assert_close(&caption.confidence, &Vec::from_iter(searched.map(f32::exp)), 1e-4);

    let encoded = captioner.encode(&[regions]).unwrap();
    let candidates = captioner.masked_word(&encoded, &options, &caption.text, 1).unwrap();
    assert!(candidates.len() > 2 && candidates.is_sorted_by(|a, b| a.rest >= b.rest));
    let own = candidates.iter().find(|it| it.word == words[1].0).unwrap();
    let typed = Vec::from_iter(words.into_iter().map(|(word, _)| word));
    let confidence = captioner.confidence(&encoded, &options, &typed).unwrap();
    assert_close(&[own.from_left.ln()], &[confidence[1].ln()], 1e-4);
    assert_close(&[candidates.iter().map(|it| it.share).sum()], &[1.0], 1e-4);
}

#[test]
fn a_watcher_sees_the_text_grow_and_can_abandon_the_search() {
    let Tiny { captioner, regions, options, notes, .. } = Tiny::new();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let texts = seen.clone();
    let on_step = move |text: &str| {
        let mut texts = texts.lock().unwrap();
        texts.push(text.to_owned());
        if texts.len() < 5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let job = Job { on_step: Some(Arc::new(on_step)), ..Job::default() };
    assert!(captioner.decode_images(&[regions], &[job], &options, false).is_err());
    let seen = seen.lock().unwrap();
    assert!(seen.len() == 5 && seen.is_sorted_by(|a, b| a.len() < b.len()));
    assert!(notes["text"].starts_with(&seen[4]));
}
