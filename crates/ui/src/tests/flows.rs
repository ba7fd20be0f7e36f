//! Tests of the Flows view.

use super::*;

#[test]
fn it_opens_on_a_photo_that_the_flows_disagree_about_and_steps_through_the_search() {
    let mut explorer = Explorer::launch(Launch::default());
    let trace = explorer.decoded().trace;
    assert_ne!(trace.caption.finalists[0].text(), trace.caption.finalists[1].text());
    explorer.shows(&trace.caption.text);
    explorer.shows("wins: its mean log-probability is higher");

    explorer.click("First step");
    assert!(explorer.labels(" rank ").is_empty());
    explorer.click("Next step");
    explorer.press(Key::ArrowRight);
    explorer.shows("Writing: step 2 of");
    assert_eq!(explorer.labels("R2L step 2 rank").len(), 4);
    assert_eq!(explorer.labels(", pruned").len(), 4);

    explorer.click("Play");
    explorer.0.run_steps(100);
    explorer.shows("wins: its mean");
    explorer.shows("Play");
}

#[test]
fn a_word_shows_its_regions_and_a_region_its_words() {
    let mut explorer = Explorer::on(View::Flows, "kitten.jpg");
    let word = explorer.decoded().trace.caption.finalists[1].words[1].clone();
    explorer.click_on("R2L word 2:");
    explorer.shows(&format!("Where R2L looked for “{word}”"));
    assert_eq!(explorer.labels("read from L2R").len(), 2);
    explorer.0.get_by_label_contains("Region 1:").click();
    explorer.settle();
    explorer.shows("The lit words attend to");
    explorer.shows(", attention ");
}

#[test]
fn the_caption_follows_lambda_as_the_strip_foretells() {
    let mut explorer = Explorer::on(View::Flows, "cameraman.jpg");
    let trained = explorer.decoded().trace.caption.text.clone();
    let strip = explorer.workspace().decoding().captions_by_lambda();
    assert_eq!(strip.len(), 101);
    let (lambda, other) = strip.into_iter().rfind(|(_, caption)| *caption != trained).unwrap();

    let track = explorer.0.get_by_label("λ slider").rect().shrink2(vec2(8.0, 0.0));
    explorer.0.drag_at(track.left_center());
    explorer.0.hover_at(track.lerp_inside(vec2(lambda, 0.5)));
    explorer.settle();
    let trace = explorer.decoded().trace;
    assert_eq!(
        (trace.lambda, &trace.caption.text),
        (lambda, &other),
        "while the button is still down"
    );
    explorer.shows("Against λ = 0.2:");
    explorer.0.drop_at(track.lerp_inside(vec2(lambda, 0.5)));
    explorer.click("Reset");
    assert_eq!(explorer.decoded().trace.caption.text, trained);

    explorer.click("Sweep…");
    explorer.shows("Over 19 images");
    assert_eq!(explorer.shows("Chart of CIDEr against λ").matches('.').count(), 9);
}

#[test]
fn other_families_show_in_flows() {
    let mut explorer = Explorer::on(View::Flows, "horses.jpg");
    explorer.click_on("Model: ");
    explorer.click("Bundled futurecap");
    explorer.shows("λ is off: this model has one flow");
    assert!(explorer.0.get_by_label("λ slider").accesskit_node().is_disabled());
    assert_eq!((explorer.decoded().trace.beam, explorer.labels("R2L").len()), (5, 0));

    explorer.click_on("Model: ");
    explorer.click("Bundled cblstm");
    explorer.shows("An LSTM does not attend to words");
    explorer.shows("Where ");
}

#[test]
fn words_are_pinned_banned_and_forced_and_every_edit_can_be_undone() {
    let mut explorer = Explorer::on(View::Flows, "kitten.jpg");
    let unedited = explorer.finalists();
    explorer.click("What if?");
    explorer.enter("Words: L2R starts with", "Two dogs");
    explorer.enter("Words: R2L ends with", "in the snow");
    let pinned = explorer.finalists();
    assert!(
        pinned[0].starts_with("two dogs ") && pinned[1].ends_with(" in the snow"),
        "{pinned:?}"
    );
    explorer.shows("Your edits:");

    explorer.enter("Words: Banned", "cat wombat");
    explorer.shows("does not know “wombat”");
    assert_eq!(explorer.finalists(), pinned);
    explorer.click("Clear");
    explorer.enter("Words: Banned", "cat");
    assert!(!explorer.finalists().join(" ").split(' ').any(|word| word == "cat"));

    explorer.click("Undo");
    assert_eq!(explorer.finalists(), unedited);
    explorer.click("Undo");
    assert_eq!(explorer.finalists(), pinned);
    explorer.click("Redo");
    assert_eq!(explorer.finalists(), unedited);

    let node = boustro_core::decode::trace::Node { flow: 1, step: 2, candidate: 3 };
    let trace = explorer.decoded().trace;
    let words: Vec<_> =
        trace.lineage(node).into_iter().map(|node| trace.candidate(node).word.clone()).collect();
    explorer.click_on("R2L step 3 rank 4:");
    explorer.click("Force");
    assert_eq!(explorer.decoded().trace.caption.finalists[1].words[..3], words);
}

#[test]
fn a_hidden_region_keeps_its_number_and_gets_no_attention() {
    let mut explorer = Explorer::on(View::Flows, "horses.jpg");
    let before = explorer.decoded().trace;
    explorer.click("What if?");
    explorer.choose("Region to hide", "2. horse");
    let trace = explorer.decoded().trace;
    let weights = trace.weights(&trace.flows[0].steps[1].slots[0].attention.regions, 2, None);
    assert_eq!((&trace.regions, weights[1]), (&before.regions, 0.0));
    assert!(weights[2] > 0.0 && (weights.iter().sum::<f32>() - 1.0).abs() < 1e-5);
    assert_ne!(trace.caption, before.caption);
    explorer.click("2. horse ×");
    assert_eq!(explorer.decoded().trace, before);
}

#[test]
fn a_typed_caption_is_scored_in_both_directions() {
    let mut explorer = Explorer::on(View::Flows, "kitten.jpg");
    explorer.click("Word by word");
    let words = explorer.decoded().trace.caption.finalists[0].words.len();
    assert_eq!(explorer.labels("L2R gives").len(), words);
    explorer.replace_text("Caption to score", "a wombat asleep");
    assert_eq!(
        explorer.labels("at λ = 0").iter().filter(|label| label.contains(" gives ")).count(),
        6
    );
    explorer.shows("R2L gives wombat (UNK)");
}

#[test]
fn a_pattern_is_filled_as_it_is_typed_and_stays_with_its_photo() {
    let mut explorer = Explorer::on(View::Flows, "horses.jpg");
    let words = |explorer: &Explorer| {
        let labels = explorer.labels("Filled word");
        Vec::from_iter(labels.iter().map(|it| it.split([' ', ',']).nth(3).unwrap().to_owned()))
            .join(" ")
    };
    explorer.replace_text("Words to write around", "two ... Rex ... on a hill");
    let filled = words(&explorer);
    assert!(
        filled.starts_with("two ") && filled.contains(" Rex ") && filled.ends_with(" on a hill")
    );
    explorer.shows("L2R alone");

    explorer.follow("image=kitten.jpg");
    assert_eq!(words(&explorer), "");
    explorer.follow("image=horses.jpg");
    explorer.switch_to_model("futurecap");
    assert!(words(&explorer).contains(" Rex ") && explorer.labels("L2R alone").is_empty());

    explorer.replace_text("Words to write around", "two Rex standing in a field");
    explorer.click_on("Filled word 2: Rex");
    let offer = explorer.labels("horses ").into_iter().find(|it| it.ends_with('%')).unwrap();
    explorer.click(&offer);
    assert_eq!(words(&explorer), "two horses standing in a field");
    explorer.click("Clear the words");
    assert_eq!(words(&explorer), "");
}

#[test]
fn evidence_is_the_librarys_and_a_region_can_be_hidden_or_kept_alone() {
    let mut explorer = Explorer::on(View::Flows, "horses.jpg");
    let trace = explorer.decoded().trace;
    let index = trace.caption.text.split(' ').position(|word| word == "horses").unwrap();
    explorer.click("Evidence");
    explorer.click_on(&format!("Caption word {}: horses", index + 1));
    explorer.press(Key::Escape);
    explorer.shows("What “horses” rests on");

    let node = explorer.0.state().views.flows.selection.chosen_word().unwrap();
    let shown = explorer.workspace().decoding().evidence(&trace, node).unwrap();
    let regions =
        boustro_core::Dataset::bundled().unwrap().regions(explorer.workspace().list.image.unwrap());
    let model = boustro_core::Model::open(boustro_core::checkpoint::DEFAULT_MODEL).unwrap();
    let options = boustro_core::DecodeOptions { evidence: true, ..Default::default() };
    let caption =
        boustro_core::Captioner::from(model).caption(&regions.unwrap(), &options).unwrap();
    assert_eq!(shown, (caption.evidence[index].clone(), 1.0));

    explorer.choose("Region", "2. horse");
    explorer.click("Hide it");
    assert_eq!(explorer.decoded().trace.edits.hidden, [1]);
    explorer.choose("Region", "3. horse");
    explorer.click("Keep only it");
    let hidden = explorer.decoded().trace.edits.hidden.clone();
    assert!(hidden.len() + 1 == trace.regions.len() && !hidden.contains(&2));
    explorer.click("Show all regions");
    assert_eq!(explorer.decoded().trace, trace);
}

#[test]
fn the_gallery_puts_the_least_sure_first_and_flows_marks_its_word() {
    let mut explorer = Explorer::on(View::Gallery, "cows.jpg");
    explorer.click("Least sure first");
    let workspace = explorer.workspace();
    let least = Vec::from_iter(workspace.list.shown.clone().unwrap().iter().map(|&image| {
        let caption = workspace.listing().caption(image).unwrap();
        boustro_core::decode::least_confidence(&caption.text, &caption.confidence)
    }));
    assert!(least.len() == 19 && least.is_sorted() && least[0] < least[18], "{least:?}");
    explorer.press(Key::F);
    explorer.shows(", doubted");
}

#[test]
fn the_tour_is_offered_once_keeps_the_model_and_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let (file, launch) = (folder.path().join("settings.json"), || Launch {
        may_offer_tour: true,
        ..Launch::default()
    });
    let mut explorer = Explorer::with_settings(launch(), &file);
    let before = explorer.decoded().trace;
    explorer.click("Start the tour");
    explorer.click("Next");
    explorer.click("Next");
    explorer.shows("Filled word 1");
    explorer.press(Key::G);
    explorer.shows("The tour is waiting");
    explorer.click("Go on");
    explorer.shows("Filled word 1");
    explorer.click("End the tour");
    assert!(explorer.labels("Filled word").is_empty() && explorer.decoded().trace == before);
    assert!(Explorer::with_settings(launch(), &file).labels("Start the tour").is_empty());

    explorer.choose("Help", "Take the tour");
    for stop in 2..=8 {
        explorer.click("Next");
        assert_eq!(explorer.labels("rests on").len() > 1, stop == 4);
        assert_eq!(
            explorer.workspace().opened.model.as_ref().map(|it| &it.name),
            before.model.as_ref()
        );
    }
    explorer.shows("Raw dangles on");
    explorer.click("End the tour");
    assert!(explorer.labels("End the tour").is_empty());
}
