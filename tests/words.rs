//! Patterns, confidence and evidence: their flags, and how well they work on the COCO subset. The
//! figures of `docs/results.md` are printed with `--nocapture`.

use boustro::{Caption, Captioner, Dataset, DecodeOptions, Model, Regions, Split};
use boustro_core::{
    checkpoint::DEFAULT_MODEL,
    decode::is_doubted,
    evaluate::{images_in, invented::KnownObjects, scorer_for},
    text::{has_repeat, is_content_word, objects::class_of},
};
use serde_json::Value;

use crate::{
    program::{Run, list, number, open_data, program},
    testing::shared,
};

fn numbers(values: &Value) -> Vec<f64> {
    list(values).iter().map(number).collect()
}

/// One bundled photo's result.
fn caption(flags: &[&str]) -> Value {
    program("caption --shard 3/19").args(flags).json()[0].take()
}

#[test]
fn a_pattern_is_written_as_typed_and_a_whole_sentence_is_scored() {
    for model in ["cbtrans-tandem", "cblstm", "futurecap"] {
        let result = caption(&["--model", model, "--fill", "... Rex ... ball ...", "--details"]);
        let words = Vec::from_iter(result["caption"].as_str().unwrap().split(' '));
        let at = |word| words.iter().position(|it| *it == word).unwrap();
        assert!(at("Rex") < at("ball") && words.len() > 3, "{result}");
        assert_eq!(numbers(&result["confidence"]).len(), words.len());
    }
    let free = caption(&["--details"]);
    let scored = caption(&["--details", "--fill", free["caption"].as_str().unwrap()]);
    assert_eq!(
        (&scored["caption"], &scored["confidence"]),
        (&free["caption"], &free["confidence"])
    );

    for (flags, cause) in [
        (&["--fill", " "][..], "the pattern is empty"),
        (&["--fill", "a ... b", "--opening", "a"], "cannot be combined"),
        (&["--fill", "a b c", "--max-length", "2"], "more words than"),
        (&["--repeat-penalty", "NaN"], "the repeat penalty"),
        (&["--hide", "0,99"], "no region 99"),
    ] {
        program("caption").args(flags).fails_with(cause);
    }
}

#[test]
fn evidence_and_attention_have_a_row_for_each_word_and_zeros_for_hidden_regions() {
    let (whole, hidden) = (caption(&["--evidence"]), caption(&["--evidence", "--hide", "0,2"]));
    assert_eq!(whole, caption(&["--evidence", "--threads", "1"]));
    let regions = numbers(&whole["evidence"][0]).len();
    for key in ["evidence", "attention"] {
        let rows = list(&hidden[key]);
        assert_eq!(rows.len(), numbers(&hidden["confidence"]).len());
        for row in rows.iter().map(numbers) {
            assert!(
                row.len() == regions && row[0] == 0.0 && row[1] != 0.0 && row[2] == 0.0,
                "{row:?}"
            );
            assert!(key == "evidence" || (row.iter().sum::<f64>() - 1.0).abs() < 1e-4);
        }
    }
}

struct TestSplit {
    dataset: Dataset,
    images: Vec<usize>,
    captioner: Captioner,
}

impl TestSplit {
    fn open() -> Option<Self> {
        let dataset = open_data(&shared("coco")?);
        let images = images_in(dataset.catalog(), Some(Split::Test));
        Some(Self { dataset, images, captioner: Model::open(DEFAULT_MODEL).unwrap().into() })
    }

    /// Each image, with its regions and its caption.
    fn captions(&self, options: DecodeOptions) -> impl Iterator<Item = (usize, Regions, Caption)> {
        self.images.iter().map(move |&image| {
            let regions = self.dataset.regions(image).unwrap();
            let caption = self.captioner.caption(&regions, &options).unwrap();
            (image, regions, caption)
        })
    }
}

#[test]
fn confidence_tells_invented_objects_from_true_ones_and_few_captions_repeat_a_word() {
    let Some(split) = TestSplit::open() else { return };
    let (known, catalog) = (KnownObjects::of(&split.dataset), split.dataset.catalog());
    // The confidences of the true and of the invented object words.
    let (mut objects, mut repeats, mut doubted, mut all) = ([vec![], vec![]], 0, [0, 0], 0);
    let options = DecodeOptions { confidence: true, ..Default::default() };
    for (image, regions, caption) in split.captions(options) {
        let invented = known.check(catalog, image, Some(&regions), &caption.text).unwrap().invented;
        for (word, &confidence) in caption.text.split(' ').zip(&caption.confidence) {
            if class_of(word).is_some() {
                let is_invented = usize::from(invented.iter().any(|it| it == word));
                objects[is_invented].push(confidence);
                doubted[is_invented] += usize::from(is_doubted(word, confidence));
            }
            all += usize::from(is_doubted(word, confidence));
        }
        repeats += usize::from(has_repeat(&caption.winner().words));
    }
    let [true_ones, invented] = &objects;
    let ordered: usize =
        invented.iter().map(|low| true_ones.iter().filter(|high| *high > low).count()).sum();
    let auroc = ordered as f64 / (true_ones.len() * invented.len()) as f64;
    println!(
        "AUROC {auroc:.3}. Doubted: {} of {} true object words, {} of {} invented ones, {all} words in all. {repeats} captions repeat a word.",
        doubted[0],
        true_ones.len(),
        doubted[1],
        invented.len()
    );
    assert!(auroc >= 0.75 && repeats * 25 < split.images.len());
}

#[test]
fn hiding_the_regions_with_most_evidence_costs_a_word_more_than_hiding_those_with_most_attention() {
    let Some(split) = TestSplit::open() else { return };
    let (mut costs, mut count) = ([0.0; 2], 0.0);
    let options = DecodeOptions { confidence: true, evidence: true, ..Default::default() };
    for (_, regions, caption) in split.captions(options) {
        let scoring = DecodeOptions {
            fill: Some(caption.text.clone()),
            confidence: true,
            ..Default::default()
        };
        for (word, _) in
            caption.text.split(' ').enumerate().filter(|(_, it)| class_of(it).is_some())
        {
            for (cost, weights) in
                costs.iter_mut().zip([&caption.evidence[word], &caption.attention[word]])
            {
                let mut ranked = Vec::from_iter(0..regions.count());
                ranked.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
                let rest = regions.without(&ranked[..3]).unwrap();
                let without = split.captioner.caption(&rest, &scoring).unwrap();
                *cost += caption.confidence[word] - without.confidence[word];
            }
            count += 1.0;
        }
    }
    let [evidence, attention] = costs.map(|cost| cost / count);
    println!(
        "Of {count} object words, evidence's regions cost {evidence:.3} and attention's {attention:.3}."
    );
    assert!(evidence >= 1.6 * attention);
}

#[test]
fn both_flows_fill_a_pattern_better_than_l2r_alone() {
    let Some(split) = TestSplit::open() else { return };
    let scorer = scorer_for(split.dataset.catalog(), &split.images);
    // The pattern has a content word from the middle of the first reference, or its two ends.
    let patterns: [fn(&[String]) -> String; 2] = [
        |words| {
            let later = words[words.len() / 2..].iter().find(|word| is_content_word(word));
            format!("... {} ...", later.unwrap_or(&words[0]))
        },
        |words| format!("{} ... {}", words[..2].join(" "), words[words.len() - 2..].join(" ")),
    ];
    let mut gain = 0.0;
    for (name, pattern) in ["a word", "both ends"].into_iter().zip(patterns) {
        let traces = Vec::from_iter(split.images.iter().map(|&image| {
            let words = Vec::from_iter(split.dataset.catalog().images[image].references[0].words());
            let options = DecodeOptions { fill: Some(pattern(&words)), ..Default::default() };
            let trace =
                split.captioner.trace(&split.dataset.regions(image).unwrap(), &options).unwrap();
            [trace.flows[0].finished[0].text(), trace.caption.text]
        }));
        let [alone, both] = [0, 1].map(|side| {
            let texts = traces.iter().map(|it| it[side].as_str()).enumerate();
            100.0 * scorer.score(&Vec::from_iter(texts)).0.cider
        });
        println!("Given {name}, L2R alone has CIDEr {alone:.1} and both flows {both:.1}.");
        gain += both - alone;
    }
    assert!(gain > 0.0);
}
