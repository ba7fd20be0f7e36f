//! Tests of what FutureCap's teacher can and cannot see, of the masking strategies, and of the
//! confidence statistics.

use boustro_ops::{random::generator, testing::assert_close};

use super::*;
use crate::{
    Captioner, DecodeOptions, Flows,
    data::Reference,
    model::{Family, ModelCard, TEACHER_PREFIX, initial_tensors, toy},
};

fn card() -> ModelCard {
    toy::card(Family::Futurecap, Flows::L2r, "a dog cat sits runs here")
}

fn masking(positions: &[usize]) -> Masking {
    Masking {
        threshold: 0.0,
        overrides: positions.iter().map(|&position| (position, true)).collect(),
        ..Masking::default()
    }
}

fn read(text: &str, masking: &Masking) -> SentenceConfidence {
    SentenceConfidence::new(&toy::model(card(), 0), &toy::image(0), text, masking).unwrap()
}

#[test]
fn the_teacher_is_blind_to_a_masked_word_and_sees_later_ones_which_the_student_does_not() {
    let predictions = |text| {
        let word = read(text, &masking(&[1])).words.remove(1);
        [word.student.top_words, word.teacher.unwrap().0.top_words]
    };
    let [student, teacher] = predictions("a dog sits here");
    assert_eq!(predictions("a cat sits here")[1], teacher);
    let [same, changed] = predictions("a dog runs here");
    assert!(same == student && changed != teacher);
}

#[test]
fn captioning_never_runs_the_teacher() {
    let mut tensors = initial_tensors(&card(), 0).unwrap();
    let teachers = tensors.iter_mut().filter(|(name, _)| name.starts_with(TEACHER_PREFIX));
    teachers.for_each(|(_, tensor)| *tensor = (&*tensor * f64::NAN).unwrap());
    let poisoned = toy::model_of(&card(), &tensors);
    let reading =
        SentenceConfidence::new(&poisoned, &toy::image(0), "a dog", &masking(&[0])).unwrap();
    assert!(reading.words[0].teacher.as_ref().unwrap().0.probability.is_nan());
    let [ours, sound] = [poisoned, toy::model(card(), 0)].map(|model| {
        Captioner::from(model).trace(&toy::image(0), &DecodeOptions::default()).unwrap()
    });
    assert_eq!(ours, sound);
}

#[test]
fn each_strategy_picks_its_words() {
    let tokens = [(0.1, false), (0.2, true), (0.3, false), (0.9, true)]
        .map(|(probability, is_first_choice)| TargetScore { probability, is_first_choice });
    let mask = |strategy: Strategy, seed| strategy.mask(&tokens, 0.2, &mut generator(seed, "", 0));
    assert_eq!(mask(Strategy::Threshold, 0), [true, true, false, false]);
    assert_eq!(mask(Strategy::Highest, 0), [false, false, true, true]);
    assert_eq!(mask(Strategy::Wrong, 0), [true, false, true, false]);
    let random: std::collections::HashSet<_> =
        (0..60).map(|seed| mask(Strategy::Random, seed)).collect();
    assert!(
        random.len() == 6 && random.iter().all(|mask| mask.iter().filter(|&&gap| gap).count() == 2)
    );

    let each_alone =
        read("a dog sits", &Masking { strategy: Strategy::OnlyOne, ..Masking::default() });
    for position in 0..3 {
        assert_eq!(
            each_alone.words[position],
            read("a dog sits", &masking(&[position])).words[position]
        );
    }
}

#[test]
fn sentences_that_cannot_be_read_are_explained() {
    let refusal = |text: &str| {
        SentenceConfidence::new(&toy::model(card(), 0), &toy::image(0), text, &Masking::default())
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(" ?! ").contains("no words"));
    assert!(refusal(&"dog ".repeat(21)).contains("has 21 words, but the model reads at most 20"));
    assert!(
        read("A Wombat sits.", &masking(&[])).note_on_unknown_words().unwrap().contains("“wombat”")
    );
    assert_eq!(read("A dog sits.", &masking(&[])).note_on_unknown_words(), None);
}

#[test]
fn refilling_writes_the_teachers_likeliest_word_into_the_gaps_only() {
    let (model, masking) = (toy::model(card(), 0), masking(&[1, 3]));
    let reading = read("a dog sits here", &masking);
    let choice = |position: usize| {
        let mut top =
            reading.words[position].teacher.iter().flat_map(|(teacher, _)| &teacher.top_words);
        top.find(|(word, _)| word.bytes().all(|byte| byte.is_ascii_lowercase())).unwrap().0.clone()
    };
    let words = vec!["a".to_owned(), choice(1), "sits".to_owned(), choice(3)];
    assert_eq!(
        reading.refill(&model, &toy::image(0), &masking).unwrap(),
        [Round { words, refilled: vec![false, true, false, true] }]
    );
}

#[test]
fn the_pilot_study_counts_what_a_reading_shows() {
    let reading = read("a dog sits here", &Masking { threshold: 1.0, ..Masking::default() });
    let mut pilot = Pilot::new(&card(), 1.0);
    let reference = Reference::untokenised("A dog sits here.").unwrap();
    pilot.add(&toy::model(card(), 0), &[toy::image(0)], &[&[reference]]).unwrap();
    let students: Vec<_> = reading.words.iter().map(|word| word.student.probability).collect();
    let teachers = reading.words.iter().map(|word| word.teacher.as_ref().unwrap().0.probability);
    assert_close(
        &pilot.masked.map(|mean| mean.value().unwrap() as f32),
        &[students.iter().sum::<f32>() / 4.0, teachers.sum::<f32>() / 4.0],
        1e-6,
    );
    assert_close(
        &[0, 2, 5, 7].map(|tenth| pilot.flows[0].by_position[tenth].value().unwrap() as f32),
        &students,
        1e-6,
    );

    let mut backwards =
        Pilot::new(&toy::card(Family::Cbtrans, Flows::R2l, "a"), 0.2).flows.remove(0);
    backwards.add(
        &[0.05, 1.0, 0.45, 0.7]
            .map(|probability| TargetScore { probability, is_first_choice: false }),
    );
    assert_eq!(backwards.shares(), [0.25, 0.0, 0.0, 0.0, 0.25, 0.5]);
    assert_close(
        &[0, 3, 6].map(|tenth| backwards.by_position[tenth].value().unwrap() as f32),
        &[0.45, 1.0, 0.05],
        1e-6,
    );
}

#[test]
fn an_untrained_teacher_already_reads_both_neighbours() {
    let mut card = card();
    (card.architecture.width, card.architecture.heads, card.architecture.decoder_layers) =
        (256, 8, 1);
    let (model, text) = (toy::model(card, 0), "a dog sits here a cat runs");
    let reading = SentenceConfidence::new(&model, &toy::image(0), text, &masking(&[3])).unwrap();
    let read = &reading.words[3].teacher.as_ref().unwrap().0.inputs;
    assert!(read[2] > 0.2 && read[4] > 0.2, "{read:?}");
}
