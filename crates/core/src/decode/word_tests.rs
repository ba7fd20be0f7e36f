//! Tests of partner projections, the repeat penalty, patterns and word scores, on small random
//! models and on the bundled ones.

use boustro_ops::testing::assert_close;
use proptest::prelude::*;

use super::{trace::Fate, *};
use crate::{
    Dataset, Flows, Model,
    model::{Coupling, Family, Pair, is_partner_tensor, toy, toy::image},
    text::{endings, has_repeat, is_repeat},
};

const WORDS: &str = "a cat sits on red";

fn toy_captioner(family: Family, flows: Flows, seed: u64) -> Captioner {
    toy::model(toy::card(family, flows, WORDS), seed).into()
}

fn filling(pattern: &str) -> DecodeOptions {
    DecodeOptions { fill: Some(pattern.into()), confidence: true, ..DecodeOptions::default() }
}

#[test]
fn at_lambda_0_partner_projections_change_nothing() {
    let (card, tensors) = toy::tandem(WORDS, 1);
    let (mut plain_card, mut plain_tensors) = (card.clone(), tensors.clone());
    plain_card.architecture.partner_width = 0;
    plain_tensors.retain(|name, _| !is_partner_tensor(name));
    let [tandem, plain] = [(card, tensors), (plain_card, plain_tensors)]
        .map(|(card, tensors)| Captioner::from(toy::model_of(&card, &tensors)));
    let at = |captioner: &Captioner, lambda| {
        let options = DecodeOptions { lambda: Some(lambda), ..DecodeOptions::default() };
        captioner.caption(&image(0), &options).unwrap()
    };
    assert_eq!(at(&tandem, 0.0), at(&plain, 0.0));
    assert_ne!(at(&tandem, 1.0), at(&plain, 0.0));

    // One batch may mix coupled and independent searches.
    let jobs = [0.0, 1.0].map(|lambda| Job { lambda: Some(lambda), ..Job::default() });
    let mixed = tandem.decode_images(&[image(0)], &jobs, &DecodeOptions::default(), true).unwrap();
    assert_eq!([&mixed[0].caption, &mixed[1].caption], [&at(&tandem, 0.0), &at(&tandem, 1.0)]);
    let attention = &mixed[1].flows[0].steps[1].slots[0].attention;
    assert!(attention.partner.len() == attention.own.len() && attention.partner != attention.own);
}

#[test]
fn with_partner_projections_the_cache_gives_what_teacher_forcing_does() {
    let (card, tensors) = toy::tandem(WORDS, 2);
    let model = toy::model_of(&card, &tensors);
    let sentences = [vec![1, 2, 3, 4], vec![5, 1, 1, 2]];
    let coupling = Coupling { lambda: 0.7, ..card.architecture.coupling() };
    let pair = Pair { image: 0, sentences: sentences.to_vec(), coupling };
    let expected = toy::target_logps(&model, &[image(0)], &[pair]);

    let job =
        Job { pinned: Some(sentences.map(|tokens| [tokens, vec![0]].concat())), ..Job::default() };
    let traces =
        Captioner::from(model).decode_images(&[image(0)], &[job], &DecodeOptions::default(), false);
    let finalists = &traces.unwrap()[0].caption.finalists;
    assert_close(&[&finalists[0].logps[..], &finalists[1].logps].concat(), &expected, 1e-5);
}

#[test]
fn a_repeated_content_word_loses_the_penalty_once_and_the_trace_shows_it() {
    let captioner = toy_captioner(Family::Cbtrans, Flows::L2r, 0);
    let words = ["cat", "a", "cat", "a", "cat", "red"];
    let [plain, penalised] = [0.0, 1.5].map(|penalty| {
        let options = DecodeOptions { repeat_penalty: Some(penalty), ..filling(&words.join(" ")) };
        captioner.caption(&image(0), &options).unwrap()
    });
    let losses = plain.winner().logps.iter().zip(&penalised.winner().logps).map(|(a, b)| a - b);
    assert_close(&Vec::from_iter(losses), &[0.0, 0.0, 1.5, 0.0, 1.5, 0.0, 0.0], 1e-5);
    assert_eq!(plain.confidence, penalised.confidence);

    let (captioner, dataset) =
        (Captioner::from(Model::open("cbtrans-sc").unwrap()), Dataset::bundled().unwrap());
    let mut cured = 0;
    for regions in (0..dataset.len()).map(|image| dataset.regions(image).unwrap()) {
        let stutter = captioner.caption(&regions, &DecodeOptions::plain()).unwrap();
        let trace = captioner.trace(&regions, &DecodeOptions::default()).unwrap();
        if has_repeat(&stutter.winner().words) && !has_repeat(&trace.caption.winner().words) {
            let mut candidates =
                trace.flows.iter().flat_map(|it| &it.steps).flat_map(|it| &it.candidates);
            assert!(candidates.any(|it| it.penalty == 2.0 && it.fate == Fate::Pruned));
            cured += 1;
        }
    }
    assert!(cured > 0);
}

#[test]
fn a_card_that_blocks_endings_allows_no_dangling_word_at_either_end() {
    let mut dangling = 0;
    for seed in 0..20 {
        let mut card = toy::card(Family::Cbtrans, Flows::Both, "a of on cat");
        (card.decoding.block_endings, card.max_length) = (true, 4);
        let captioner = Captioner::from(toy::model(card, seed));
        let [kept, blocked] = [DecodeOptions::plain(), DecodeOptions::default()]
            .map(|options| captioner.caption(&image(seed), &options).unwrap().finalists);
        dangling += kept.iter().filter(|it| endings::is_bad(&it.text())).count();
        assert!(blocked.iter().all(|it| !endings::is_bad(&it.text())), "{blocked:?}");
    }
    assert!(dangling > 5);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(150))]

    #[test]
    fn a_caption_always_fits_its_pattern(
        parts in prop::collection::vec(prop::sample::select(vec!["...", "...", "a", "cat", "on", "Rex", "Red,", "<l2r>"]), 1..7),
        kind in 0..3_usize,
        beam in 1..4_usize,
        spare_steps in prop::option::of(0..3_usize),
        sample in prop::option::of(0..9_u64),
        endings in prop::sample::select(vec![Endings::Keep, Endings::Trim, Endings::Block]),
        seed in 0..50_u64,
    ) {
        let (family, flows) =
            [(Family::Cbtrans, Flows::Both), (Family::Cblstm, Flows::Both), (Family::Futurecap, Flows::L2r)][kind];
        let (text, captioner) = (parts.join(" "), toy_captioner(family, flows, seed));
        let pattern = Pattern::parse(&text).unwrap();
        let max_length = spare_steps.map(|spare| (pattern.words.len() + spare).max(1));
        let options = DecodeOptions { beam, max_length, sample, endings, ..filling(&text) };
        let Trace { caption, flows, .. } = captioner.trace(&image(seed), &options).unwrap();
        prop_assert!(pattern.find_in(&caption.text).is_some(), "{}", caption.text);
        prop_assert_eq!(caption.confidence.len(), caption.text.split_whitespace().count());
        for sentence in flows.iter().flat_map(|flow| &flow.finished) {
            prop_assert!(pattern.find_in(&sentence.text()).is_some(), "{}", sentence.text());
        }
    }
}

#[test]
fn a_wide_beam_fills_a_pattern_with_the_best_sentence_that_fits() {
    let vocabulary = Vec::from_iter(WORDS.split(' '));
    let (pattern, captioner) = ("... cat ... red", toy_captioner(Family::Cbtrans, Flows::Both, 3));
    let mut sentences = vec![String::new()];
    for index in 0..1 + 5 + 25 + 125 {
        let longer = vocabulary.iter().map(|word| format!("{} {word}", sentences[index]));
        sentences.extend(Vec::from_iter(longer));
    }
    sentences.retain(|it| Pattern::parse(pattern).unwrap().find_in(it).is_some());
    let search = |pattern: &str, beam| {
        let options = DecodeOptions { beam, max_length: Some(4), ..filling(pattern) };
        let flows = captioner.trace(&image(0), &options).unwrap().flows;
        [0, 1].map(|flow| flows[flow].finished[0].beam_score)
    };
    let best =
        sentences.iter().map(|it| search(it, 1)).reduce(|a, b| [a[0].max(b[0]), a[1].max(b[1])]);
    assert_close(&search(pattern, 200), &best.unwrap(), 1e-5);
}

#[test]
fn confidence_is_the_geometric_mean_of_the_flows_probabilities() {
    let captioner = toy_captioner(Family::Cbtrans, Flows::Both, 4);
    let caption = captioner.caption(&image(0), &filling("A cat, Rex, sits")).unwrap();
    let (l2r, r2l) = (&caption.finalists[0].logps, &caption.finalists[1].logps);
    let expected = Vec::from_iter((0..4).map(|word| ((l2r[word] + r2l[3 - word]) / 2.0).exp()));
    assert_close(&caption.confidence, &expected, 1e-6);
    let plain = captioner.caption(&image(0), &filling("a cat wombat sits")).unwrap();
    assert_eq!((caption.text.as_str(), caption.confidence), ("A cat, Rex, sits", plain.confidence));
}

#[test]
fn alternatives_fit_both_sides_and_leave_out_banned_words() {
    let captioner = Captioner::from(Model::open("cbtrans-sc").unwrap());
    let dataset = Dataset::bundled().unwrap();
    let horses = dataset.catalog().images.iter().position(|it| it.id.to_string() == "horses.jpg");
    let encoded = captioner.encode(&[dataset.regions(horses.unwrap()).unwrap()]).unwrap();
    let mut options = DecodeOptions::default();
    let best = |options: &DecodeOptions, caption| {
        let ranked = captioner.alternatives(&encoded, options, caption, 1).unwrap();
        assert!((ranked.iter().map(|it| it.1).sum::<f32>() - 1.0).abs() < 1e-4);
        assert!(
            ranked.iter().any(|it| it.0 == "Rex") && !is_repeat(&[&ranked[0].0, &ranked[1].0], 1)
        );
        ranked[0].0.clone()
    };
    assert_eq!(best(&options, "two Rex standing in a field"), "horses");
    let before_of = best(&options, "a Rex of horses standing in a field");
    assert!(["group", "herd", "couple"].contains(&&*before_of), "{before_of}");
    options.edits.banned = vec![before_of.clone()];
    assert_ne!(best(&options, "a Rex of horses standing in a field"), before_of);
}
