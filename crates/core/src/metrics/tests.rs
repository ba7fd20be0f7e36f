//! Tests of the metrics against values worked out separately and against pycocoevalcap's.

use std::collections::HashMap;

use boustro_ops::testing;
use serde::{Deserialize, de::DeserializeOwned};

use super::{Scorer, Scores, tokenized_references};

fn flat(scores: Scores) -> [f32; 6] {
    let [one, two, three, four] = scores.bleu;
    [one, two, three, four, scores.rouge_l, scores.cider].map(|score| score as f32)
}

fn small_references() -> Vec<Vec<&'static str>> {
    vec![
        vec!["A man's dog runs on the beach.", "The dog is running on\nthe sand", "a dog, a man"],
        vec!["Two cats sleep on a  red couch.", "A couch with 1 1/2 cats on it."],
        vec!["A \"one-way\" sign on the street.", "A street sign next to a red bus."],
    ]
}

const SMALL_CANDIDATES: [(usize, &str); 3] =
    [(0, "a dog runs on the the beach"), (1, "A red couch with 1 1/2 cats."), (2, "")];

/// The expected values are pycocoevalcap 1.2's.
#[test]
fn small_example_matches_the_reference_scorer() {
    let (overall, each) = Scorer::new(&small_references()).score(&SMALL_CANDIDATES);
    for (scores, expected) in [
        (overall, [0.651439, 0.623705, 0.533738, 0.439008, 0.516401, 2.206159]),
        (each[0], [1.0, 0.912871, 0.693361, 0.537285, 0.790497, 2.353405]),
        (each[1], [1.0, 1.0, 0.928318, 0.795271, 0.758706, 4.265072]),
    ] {
        testing::assert_close(&flat(scores), &expected, 1e-6);
    }
    assert_eq!(each[2], Scores::default());
}

#[test]
fn one_image_is_scored_with_the_frequencies_of_all() {
    let scorer = Scorer::new(&small_references());
    let (image, caption) = SMALL_CANDIDATES[1];
    let among_all = scorer.score(&SMALL_CANDIDATES).1[image];
    assert!(among_all.cider > 1.0);
    assert_eq!(scorer.score(&[(image, caption)]).0, among_all);
    assert_eq!(scorer.cider(image, caption), among_all.cider);
}

#[test]
fn images_without_references_change_nothing() {
    let mut references = small_references();
    let expected = Scorer::new(&references).score(&SMALL_CANDIDATES).0;
    references.push(Vec::new());
    let scorer = Scorer::new(&references);
    let (overall, each) = scorer.score(&[&SMALL_CANDIDATES[..], &[(3, "a dog")]].concat());
    assert_eq!((overall, each[3]), (expected, Scores::default()));
    assert_eq!(scorer.cider(3, "a dog"), 0.0);
    assert_eq!(Scorer::new(&[]).score(&[]).0, Scores::default());
}

#[test]
fn real_results_match_the_reference_scorer() {
    #[derive(Deserialize)]
    struct Caption {
        image_id: u64,
        caption: String,
    }
    #[derive(Deserialize)]
    struct Annotations {
        annotations: Vec<Caption>,
    }
    #[derive(Deserialize)]
    struct Expected {
        overall: HashMap<String, f32>,
        cider_per_image: HashMap<u64, f64>,
        tokenized_references: HashMap<u64, Vec<String>>,
    }
    fn read<T: DeserializeOwned>(path: std::path::PathBuf) -> T {
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
    }

    let Some(folder) = testing::shared("reference/metrics") else { return };
    let Annotations { annotations } = read(folder.join("captions_val2014.json"));
    let mut captions = HashMap::<u64, Vec<&str>>::new();
    for annotation in &annotations {
        captions.entry(annotation.image_id).or_default().push(&annotation.caption);
    }
    for name in ["aoanet", "fakecap"] {
        let results: Vec<Caption> = read(folder.join(format!("{name}_results.json")));
        let expected: Expected = read(folder.join(format!("{name}_expected.json")));
        let references: Vec<_> = results.iter().map(|it| captions[&it.image_id].clone()).collect();
        let candidates: Vec<_> = results.iter().map(|it| it.caption.as_str()).enumerate().collect();
        let (overall, each) = Scorer::new(&references).score(&candidates);

        let names = ["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "ROUGE_L", "CIDEr"];
        testing::assert_close(&flat(overall), &names.map(|name| expected.overall[name]), 1e-4);
        for (image, (result, scores)) in results.iter().zip(each).enumerate() {
            let id = result.image_id;
            let tokenized: Vec<_> = tokenized_references(&references, image).collect();
            assert_eq!(tokenized, expected.tokenized_references[&id]);
            assert!((scores.cider - expected.cider_per_image[&id]).abs() < 1e-4, "image {id}");
        }
    }
}
