//! Tests of grids, failure analysis for any system, exported tables, and the teaching aids.

use std::fs;

use super::*;

#[test]
fn a_grid_from_the_form_has_a_table_and_a_whole_key_and_reopens_from_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let launch = || Launch {
        runs_folder: folder.path().into(),
        device: boustro_ops::DeviceChoice::Cpu,
        ..launch_on(View::Train)
    };
    let mut explorer = Explorer::launch(launch());
    explorer.replace_text("run.epochs", "1");
    explorer.replace_text("Grid", "rate=1e-4, 2e-4 seed=0,1,2");
    explorer.shows("6 runs, one after another");
    assert!(explorer.shows("boustro train").contains("--grid"));
    explorer.click("Start");
    while explorer.labels("Finished").len() < 6 {
        assert!(explorer.labels("Failed").is_empty());
        explorer.settle();
    }
    assert_eq!(explorer.shows("Key: "), "Key: rate=0.0001 (3 seeds); rate=0.0002 (3 seeds)");
    let chart =
        crate::widgets::chart::DrawnChart::on_screen(&explorer.0.ctx, crate::Panel::Loss).unwrap();
    let [first, second] = &chart.series[..] else { panic!("there is not one line for each rate") };
    assert!(first.colour != second.colour && first.dashes != second.dashes);
    let runs = &explorer.workspace().runs.all[..3];
    let losses = runs.iter().map(|run| run.log.curve(|step| Some(step.loss))[0][1]);
    let ([_, mean], [low, high]) = (first.points[0], first.band[0]);
    assert!((mean - losses.sum::<f64>() / 3.0).abs() < 1e-9 && low < mean && mean < high);

    let mut explorer = Explorer::launch(Launch { runs: vec![folder.path().into()], ..launch() });
    explorer.wait_for("0.0002");
    explorer.choose("Export the table", "CSV…");
    let path = folder.path().join("runs.md");
    explorer.enter("Save as", path.to_str().unwrap());
    let table = fs::read_to_string(path).unwrap();
    assert!(table.contains("| rate=2e-4,seed=1 | 0.0002 | 1 | Finished | 5 |"), "{table}");
}

#[test]
fn the_gallery_shows_searches_filters_and_exports_a_results_file() {
    let folder = tempfile::tempdir().unwrap();
    let entries = [
        ("cows.jpg", "cows in a field"),
        ("sheep.jpg", "a zebra with"),
        ("hens.jpg", "a quokka and a zebra"),
    ];
    let mut explorer = Explorer::launch(launch_on(View::Gallery));
    explorer.drop_files(&[&write_results(&folder.path().join("theirs.json"), &entries)]);
    assert!(explorer.labels("Image ").last().unwrap().contains("cows in a field"));
    explorer.shows("3 of 19 images");
    explorer.shows("66.7% of the captions invent an object");
    explorer.shows("judged by references and detections");
    explorer.replace_text("Search", "quokka");
    assert_eq!(
        explorer.labels("Image "),
        ["Image hens.jpg: a quokka and a zebra (invents: zebra)"]
    );
    explorer.replace_text("Search", "");

    explorer.choose("Symptoms", "Invents an object");
    explorer.shows("2 of 19 images");
    explorer.click("Ends badly");
    explorer.press(Key::Escape);
    explorer.click("Export results…");
    let path = folder.path().join("worst.json");
    explorer.enter("Save as", path.to_str().unwrap());
    let exported: serde_json::Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    assert_eq!(exported, serde_json::json!([{"image_id": "sheep.jpg", "caption": "a zebra with"}]));

    explorer.press(Key::F);
    explorer.shows("theirs.json: a zebra with");

    explorer.press(Key::E);
    explorer.choose("Source", "cbtrans-sc-upstream");
    explorer.choose("Source", "theirs.json");
    assert_eq!(explorer.open_image(), "sheep.jpg");
    explorer.click("Next entry");
    assert_eq!(explorer.open_image(), "hens.jpg");
}

#[test]
fn a_results_file_that_fits_no_image_says_so_and_leaves_the_gallery_whole() {
    let folder = tempfile::tempdir().unwrap();
    let mut explorer = Explorer::launch(launch_on(View::Gallery));
    explorer.drop_files(&[&write_results(&folder.path().join("x.json"), &[("x.jpg", "an x")])]);
    explorer.shows("x.json has no caption for any of these images");
    explorer.shows("19 of 19 images");
}

#[test]
fn new_data_opens_an_image_even_if_the_search_finds_none() {
    let folder = tempfile::tempdir().unwrap();
    links::write_split_data(folder.path());
    let mut explorer = Explorer::launch(launch_on(View::Gallery));
    explorer.replace_text("Search", "wombat");
    explorer.drop_files(&[folder.path()]);
    explorer.shows("No image matches");
    assert!(explorer.workspace().record().is_some());
}

#[test]
fn sorting_by_disagreement_shows_both_sentences() {
    let mut explorer = Explorer::launch(launch_on(View::Gallery));
    explorer.click("Find failures");
    explorer.choose("Order", "Flows disagree most");
    let (card, finalists) = (explorer.shows("Image "), {
        explorer.press(Key::F);
        explorer.finalists()
    });
    assert!(
        finalists[0] != finalists[1] && finalists.iter().all(|text| card.contains(text)),
        "{card}"
    );
}

#[test]
fn a_typed_sentence_is_ranked_against_the_winner() {
    let mut explorer = Explorer::on(View::Flows, "cows.jpg");
    let caption = explorer.decoded().trace.caption.text.clone();
    explorer.click("Word by word");
    for (text, verdict) in [
        (&*caption, "This is the caption"),
        ("a pizza on a bus", "ranks it lower"),
        ("a quokka", "No search could write it"),
    ] {
        explorer.replace_text("Caption to score", text);
        explorer.shows(verdict);
    }
}

#[test]
fn compare_exports_its_scores_and_word_diffs() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, caption| {
        write_results(&folder.path().join(name), &[("cows.jpg", caption), ("sheep.jpg", "x")])
    };
    let mut explorer = Explorer::launch(Launch::default());
    explorer.drop_files(&[&write("a.json", "a train"), &write("b.json", "a cow")]);
    let on_screen = explorer.shows("CIDEr 0.0");
    let mut export = |menu, name: &str| {
        explorer.choose(menu, "Markdown…");
        explorer.enter("Save as", folder.path().join(name).to_str().unwrap());
        fs::read_to_string(folder.path().join(name)).unwrap()
    };
    let score = on_screen.split(' ').nth(2).unwrap();
    assert!(export("Export the scores", "s.csv").contains(&format!("CIDEr,0.0,{score},{score},")));
    assert!(
        export("Export the word diffs", "d.md")
            .lines()
            .nth(2)
            .unwrap()
            .ends_with("| a ~~train~~ **cow** |")
    );
}

#[test]
fn the_diagrams_follow_lambda_and_the_masked_word() {
    let mut explorer = Explorer::launch(Launch::default());
    explorer.click("Diagram");
    explorer.shows("+ 0.2 · ");
    explorer.press(Key::CloseBracket);
    explorer.shows("+ 0.21 · ");
    explorer.press(Key::C);
    // The student doubts no word of its own caption here, so the view opens on a reference.
    explorer.shows("Word 5: across");
    explorer.click_on("Word 7: snowy");
    explorer.click("Diagram");
    explorer.shows("Kullback–Leibler");
    let word = explorer.shows("Diagram of the word");
    explorer.press(Key::ArrowRight);
    assert_ne!(explorer.shows("Diagram of the word"), word);
}

#[test]
fn each_view_names_its_own_model_and_only_one_has_a_retrained_counterpart() {
    let mut explorer = Explorer::launch(Launch::default());
    for (key, model) in
        [(Key::F, "cbtrans-tandem"), (Key::C, "futurecap"), (Key::E, "cbtrans-sc-upstream")]
    {
        explorer.press(key);
        assert_eq!(explorer.shows("Model: "), format!("Model: {model}"));
    }
    explorer.shows("cbtrans-sc, corrected reward");
    explorer.shows("Retrained:");
    explorer.choose("Source", "cblstm");
    explorer.shows("no retrained counterpart");
    assert!(explorer.labels("Retrained:").is_empty());
}

#[test]
fn the_sweep_says_that_its_peak_on_the_bundled_photos_is_noise() {
    let mut explorer = Explorer::launch(Launch::default());
    explorer.click("Sweep…");
    explorer.shows("could be noise");
    let chart =
        crate::widgets::chart::DrawnChart::on_screen(&explorer.0.ctx, crate::Panel::SweepCider)
            .unwrap();
    let (series, own) = (&chart.series[0], f64::from(explorer.workspace().opened.trained_lambda()));
    let trained = series.points.iter().position(|point| point[0] == own).unwrap();
    assert_eq!(series.intervals[trained], [series.points[trained][1]; 2]);
    assert!(series.intervals[8][1] - series.intervals[8][0] > 5.0);
}

#[test]
fn the_file_menu_exports_the_panels_of_the_view() {
    let folder = tempfile::tempdir().unwrap();
    let mut explorer = Explorer::on(View::Flows, "cows.jpg");
    explorer.click("File");
    explorer.click_on("Export a figure");
    assert!(explorer.labels("loss as").is_empty());
    explorer.click("beams as PDF");
    explorer.enter("Save as", folder.path().join("trees").to_str().unwrap());
    assert!(fs::read(folder.path().join("trees.pdf")).unwrap().starts_with(b"%PDF"));
}
