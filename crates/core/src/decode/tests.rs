//! Tests of beam search and sampling on small random models, against brute force and against their
//! own traces.

use boustro_ops::testing::assert_close;

use super::{trace::Fate, *};
use crate::{
    Activation, Flows, Model, Regions,
    model::{Coupling, Family, Pair, StepInput, toy},
    text::{Direction, endings},
};

fn toy(words: &str, flows: Flows, seed: u64) -> (Model, Regions) {
    (toy::model(toy::card(Family::Cbtrans, flows, words), seed), toy::image(seed))
}

#[test]
fn a_beam_wider_than_the_vocabulary_is_exhaustive() {
    const LENGTH: usize = 3;
    for seed in 0..4 {
        let (model, regions) = toy("a b", Flows::Both, seed);
        let vocabulary = &model.card().vocabulary;
        let words: Vec<u32> =
            (1..vocabulary.size() as u32).filter(|&token| vocabulary.is_word(token)).collect();
        let mut sentences = vec![Vec::new()];
        for index in 0..(0..LENGTH as u32).map(|length| words.len().pow(length)).sum() {
            let longer: Vec<_> =
                words.iter().map(|&word| [&sentences[index][..], &[word]].concat()).collect();
            sentences.extend(longer);
        }
        let score = |sentence: &Vec<u32>, flow: usize| {
            let sentences = vec![sentence.clone(); 2];
            let pair = Pair { image: 0, sentences, coupling: Coupling::INDEPENDENT };
            let logps = toy::target_logps(&model, std::slice::from_ref(&regions), &[pair]);
            logps[flow * (sentence.len() + 1)..][..LENGTH.min(sentence.len() + 1)]
                .iter()
                .sum::<f32>()
        };
        let expected = [0, 1].map(|flow| {
            let mut scores: Vec<f32> =
                sentences.iter().map(|sentence| score(sentence, flow)).collect();
            scores.sort_by(|a, b| b.total_cmp(a));
            scores
        });

        let options = DecodeOptions {
            beam: 300,
            lambda: Some(0.0),
            max_length: Some(LENGTH),
            run_all_steps: true,
            ..Default::default()
        };
        let trace = Captioner::from(model).trace(&regions, &options).unwrap();
        for (flow, expected) in trace.flows.iter().zip(expected) {
            let scores = flow.finished.iter().map(|sentence| sentence.beam_score);
            let found = Vec::from_iter(scores.filter(|&score| score > -900.0));
            assert_close(&found, &expected, 1e-4);
        }
    }
}

#[test]
fn the_cache_equals_computing_every_pair_afresh() {
    let mut changes_of_partner = 0;
    for (seed, activation) in [(0, Activation::Relu), (1, Activation::Tanh), (2, Activation::Relu)]
    {
        let words = "a b c d e f g h i j k";
        let options = DecodeOptions {
            beam: 3,
            lambda: Some(0.9),
            activation: Some(activation),
            max_length: Some(8),
            run_all_steps: true,
            ..Default::default()
        };
        let (model, regions) = toy(words, Flows::Both, seed);
        let captioner = Captioner::from(model);
        let (model, trace) = (captioner.model(), captioner.trace(&regions, &options).unwrap());
        let (memory, vocabulary) = (model.encode(&[regions]).unwrap(), &model.card().vocabulary);
        for (step, slot) in (1..8).flat_map(|step| (0..3).map(move |slot| (step, slot))) {
            let ends = [0, 1].map(|flow| trace::Node { flow, step: step - 1, candidate: slot });
            changes_of_partner +=
                usize::from(trace.candidate(ends[0]).parent != trace.candidate(ends[1]).parent);
            let prefixes = ends.map(|end| {
                let written = trace.lineage(end).into_iter().map(|node| trace.candidate(node));
                let tokens = written.map(|candidate| {
                    if candidate.is_end { 0 } else { vocabulary.token(&candidate.word).unwrap() }
                });
                std::iter::once(vocabulary.start(trace.flows[end.flow].direction))
                    .chain(tokens)
                    .collect::<Vec<_>>()
            });
            let coupling = Coupling { lambda: 0.9, activation };
            let prefixes = vec![&prefixes[0][..], &prefixes[1]];
            let query = StepInput { search: 0, image: 0, coupling, prefixes };
            let fresh = model.session(&memory, 1).step(&[query], true).unwrap();
            let attention = fresh.attention.unwrap().download().unwrap();
            let logps = fresh.log_probabilities.download().unwrap();
            for (flow, logps) in logps.chunks(vocabulary.size()).enumerate() {
                let recorded = &trace.flows[flow].steps[step].slots[slot];
                assert_eq!(recorded.top_words[0].1, logps.iter().copied().fold(f32::MIN, f32::max));
                assert_eq!(recorded.attention, attention[flow]);
            }
        }
    }
    assert!(changes_of_partner > 5, "the cases must exercise stale rows");
}

#[test]
fn a_trace_explains_its_caption_and_survives_json() {
    let (model, regions) = toy("a b c d e f g", Flows::Both, 5);
    let trace = Captioner::from(model).trace(&regions, &DecodeOptions::default()).unwrap();
    for (flow, sentence) in trace.caption.finalists.iter().enumerate() {
        let words: Vec<_> =
            trace.finalist_nodes(flow).map(|node| trace.candidate(node).word.clone()).collect();
        assert_eq!(words, sentence.words);
        for (step, record) in trace.flows[flow].steps.iter().enumerate() {
            let pruned: Vec<_> =
                record.candidates.iter().map(|candidate| candidate.fate == Fate::Pruned).collect();
            assert_eq!(pruned, [false, false, true, true][..if step == 0 { 2 } else { 4 }]);
            let seen = &record.slots[0].attention;
            for (list, items) in
                [(&seen.regions, 3), (&seen.own, step + 1), (&seen.partner, step + 1)]
            {
                assert_eq!(list.len(), trace.layers * trace.heads * items);
                assert_close(&[trace.weights(list, 2, None).iter().sum()], &[1.0], 1e-5);
            }
        }
    }
    assert_eq!(
        serde_json::from_str::<Trace>(&serde_json::to_string(&trace).unwrap()).unwrap(),
        trace
    );
}

#[test]
fn sampling_follows_the_distribution_and_the_seed() {
    let (model, regions) = toy("a b c", Flows::L2r, 3);
    let captioner = Captioner::from(model);
    let encoded = captioner.encode(&[regions]).unwrap();
    let jobs: Vec<_> =
        (0..3000).map(|index: usize| Job { name: index.to_string(), ..Job::default() }).collect();
    let draw = |jobs: &[Job], seed| {
        let options =
            DecodeOptions { sample: Some(seed), max_length: Some(1), ..Default::default() };
        captioner.decode(&encoded, jobs, &options, false).unwrap()
    };
    let traces = draw(&jobs, 1);
    // Start tokens are never drawn, so the others share their probability.
    let probability = |trace: &Trace| trace.caption.winner().logps[0].exp();
    let outcomes: std::collections::BTreeMap<_, _> =
        traces.iter().map(|trace| (&trace.caption.text, probability(trace))).collect();
    let total: f32 = outcomes.values().sum();
    for sample in &traces[..20] {
        let share = traces.iter().filter(|other| other.caption.text == sample.caption.text).count()
            as f32
            / 3000.0;
        assert_close(&[share], &[probability(sample) / total], 0.03);
    }
    assert_eq!(draw(&jobs[40..80], 1), traces[40..80]);
    assert_ne!(draw(&jobs[40..80], 2), traces[40..80]);
}

#[test]
fn blocking_keeps_a_flow_from_stopping_after_a_dangling_word() {
    let dangling = |endings| {
        let options = DecodeOptions {
            endings,
            beam: 4,
            max_length: Some(6),
            run_all_steps: true,
            ..Default::default()
        };
        let traces = (0..10)
            .map(|seed| toy("of with dog", Flows::Both, seed))
            .map(|(model, regions)| Captioner::from(model).trace(&regions, &options).unwrap());
        let sentences = traces.flat_map(|trace| trace.flows).flat_map(|flow| flow.finished);
        let stopped = sentences.filter(|sentence| sentence.logps.len() > sentence.words.len());
        stopped
            .filter(|sentence| {
                sentence.words.last().is_some_and(|word| endings::dangles(sentence.direction, word))
            })
            .count()
    };
    assert!(dangling(Endings::Keep) > 0);
    assert_eq!(dangling(Endings::Block), 0);
}

#[test]
fn a_sentence_ensemble_takes_the_likelier_members_sentence() {
    let members = || [Flows::L2r, Flows::R2l].map(|flows| toy("a b c d", flows, 8).0);
    let (regions, options) = (toy("a", Flows::L2r, 8).1, DecodeOptions::default());
    let alone = members().map(|model| Captioner::from(model).caption(&regions, &options).unwrap());
    let likelier =
        alone.iter().max_by(|a, b| a.winner().choice_score.total_cmp(&b.winner().choice_score));
    let together =
        |ensemble| Captioner::ensemble(members().map(|model| (model, 1.0)).into(), ensemble);
    let captioner = together(Ensemble::Sentence).unwrap();
    assert_eq!(Some(&captioner.caption(&regions, &options).unwrap()), likelier);
    let backwards =
        captioner.caption(&regions, &DecodeOptions { flow: Flows::R2l, ..options }).unwrap();
    assert_eq!((&backwards, backwards.winner().direction), (&alone[1], Direction::R2l));
    assert!(together(Ensemble::Word).is_err());
}

#[test]
fn lambda_matters_exactly_where_there_are_two_flows() {
    let regions = toy::image(0);
    for family in [Family::Cbtrans, Family::Cblstm] {
        for flows in [Flows::Both, Flows::L2rTwice, Flows::R2l] {
            let captioner = Captioner::from(toy::model(toy::card(family, flows, "a b c d"), 1));
            let [apart, coupled] = [0.0, 1.0].map(|lambda| {
                let options = DecodeOptions { lambda: Some(lambda), ..Default::default() };
                captioner.caption(&regions, &options).unwrap().finalists
            });
            assert!(apart.iter().map(|sentence| &sentence.direction).eq(flows.directions()));
            assert_eq!(apart == coupled, flows == Flows::R2l);
        }
    }
}

#[test]
fn a_pinned_flow_writes_its_words_with_their_true_probabilities() {
    let regions = toy::image(0);
    let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
    for (family, beam) in
        [(Family::Cbtrans, 1), (Family::Cbtrans, 3), (Family::Cbtrans, 40), (Family::Cblstm, 2)]
    {
        let model = || toy::model(toy::card(family, Flows::Both, "a b c d e"), 2);
        let edits = Edits {
            pinned: [words("c a <eos>"), words("e")],
            banned: words("a b"),
            hidden: Vec::new(),
        };
        let options = DecodeOptions { beam, lambda: Some(0.0), edits, ..Default::default() };
        let finalists =
            Captioner::from(model()).trace(&regions, &options).unwrap().caption.finalists;
        assert_eq!((&finalists[0].words, &finalists[1].words[0][..]), (&words("c a"), "e"));
        assert!(!finalists[1].words.iter().any(|word| word == "a" || word == "b"));

        let pair = Pair { image: 0, sentences: vec![vec![3, 1]], coupling: Coupling::INDEPENDENT };
        let expected = toy::target_logps(&model(), std::slice::from_ref(&regions), &[pair]);
        assert_close(&finalists[0].logps, &expected, 1e-5);
    }
}

#[test]
fn rescoring_sets_the_search_beside_what_each_flow_would_give_alone() {
    let (model, regions) = toy("a b c d e f g", Flows::Both, 5);
    let captioner = Captioner::from(model);
    let encoded = captioner.encode(&[regions]).unwrap();
    let edits = Edits {
        pinned: [vec!["a".into(), "b".into()], vec!["c".into(), "d".into()]],
        ..Edits::default()
    };
    for (lambda, typed) in [(0.0, None), (0.0, Some("a b c")), (1.0, None), (1.0, Some("a b c"))] {
        let options =
            DecodeOptions { lambda: Some(lambda), edits: edits.clone(), ..Default::default() };
        for flow in captioner.rescore(&encoded, &options, typed).unwrap() {
            let gaps = flow.words.iter().map(|(_, [coupled, alone])| (coupled - alone).abs());
            let largest_gap = gaps.fold(0.0, f32::max);
            assert_eq!(largest_gap < 1e-5, lambda == 0.0);
            assert!(typed.is_none() || flow.words.iter().map(|(word, _)| word).eq(["a", "b", "c"]));
        }
    }
}
