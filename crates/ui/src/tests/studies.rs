//! Tests of the Confidence, Endings and Compare views.

use super::*;

#[test]
fn masks_follow_epsilon_clicks_and_typing() {
    let mut explorer = Explorer::on(View::Confidence, "kitten.jpg");
    explorer.shows("Chart of Mean probability, by position; futurecap student:");
    explorer.replace_text("Sentence", "a cat sitting on a wombat");
    explorer.shows("does not know “wombat”");
    for (epsilon, masked) in [(1.0, 6), (0.0, 0)] {
        explorer.0.get_by_role_and_label(Role::Slider, "ε").set_value_accesskit(epsilon);
        explorer.settle();
        assert_eq!(explorer.labels(", masked").len(), masked);
    }

    explorer.shows("No word is masked");
    explorer.click_on("Word 3: sitting");
    assert!(explorer.shows(", masked").starts_with("Word 3"));
    assert_eq!(
        (explorer.labels("Student (AIC) read").len(), explorer.labels("Teacher (NAIC) read").len()),
        (3, 7)
    );
    explorer.shows("KL ");
    explorer.shows("Round 1");
    explorer.click_on("Word 3: sitting");
    assert!(explorer.labels(", masked").is_empty());

    explorer.replace_text("Sentence", " ");
    explorer.shows("The sentence has no words");
    explorer.click("Sentence source");
    explorer.click_on("Caption of cbtrans");
    explorer.shows("Word 1: a");
}

#[test]
fn the_endings_view_finds_an_offender_among_the_bundled_photos_and_fixes_it() {
    let mut explorer = Explorer::launch(launch_on(View::Endings));
    let first = explorer.shows("Offender ");
    explorer.shows("Raw dangles on");
    explorer.shows("wrote “");
    assert!(
        explorer.labels("Trimmed dangles").is_empty()
            && explorer.labels("Blocked dangles").is_empty()
    );
    // Blocked, R2L still opens with "is of a" now and then.
    let blocked = explorer.shows("Blocked:");
    let rates = Vec::from_iter(blocked.split(' ').filter(|cell| cell.ends_with('%')));
    assert!(rates[0] == "0.0%" && rates[1] != "0.0%", "{blocked}");
    explorer.click("Next offender");
    assert_ne!(explorer.shows("Offender "), first);
    explorer.click("Previous offender");
    assert_eq!(explorer.shows("Offender "), first);

    explorer.replace_text("R2L may not open with", "zebra");
    explorer.shows("Trimmed dangles on");
}

#[test]
fn the_endings_view_opens_another_systems_results() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("theirs.json");
    let results = r#"[{"image_id": "cows.jpg", "caption": "cows"}, {"image_id": 7, "caption": "A dog with a"}]"#;
    std::fs::write(&path, results).unwrap();
    let mut explorer = Explorer::launch(Launch::default());
    explorer.0.state_mut().workspace.open(Open { unsorted: vec![path], ..Open::default() });
    explorer.settle();
    assert_eq!(explorer.labels("Raw dangles on"), ["Raw dangles on with", "Raw dangles on a"]);
    explorer.shows("This image is not open");
    assert!(explorer.shows("Raw:").contains("50.0%"));
}

#[test]
fn the_endings_view_finds_an_entry_by_its_file_name_as_compare_does() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("theirs.json");
    let results = r#"[{"image_id": 900, "file_name": "cows.jpg", "caption": "cows in a"}]"#;
    std::fs::write(&path, results).unwrap();
    let mut explorer = Explorer::launch(Launch::default());
    explorer.0.state_mut().workspace.open(Open { unsorted: vec![path], ..Open::default() });
    explorer.settle();
    explorer.shows("Raw dangles on in");
    assert!(explorer.labels("This image is not open").is_empty());
    assert_eq!(explorer.open_image(), "cows.jpg");
}

#[test]
fn two_settings_are_compared_with_a_heat_map_each() {
    let mut explorer = Explorer::launch(launch_on(View::Compare));
    explorer.choose("System B", "cbtrans");
    assert!(explorer.shows("+0.0 too few images").starts_with("CIDEr"));
    explorer.choose("Flow of B", "R2L only");
    assert!(explorer.labels("+0.0 too few images").is_empty());
    explorer.shows("Both have 19 images");
    explorer.shows("beam 2, detr-siglip-1 features");
    assert_eq!(explorer.labels(" looks at ").len(), 2);
    assert!(explorer.shows("Gain ").starts_with("Gain +"));
    explorer.click("B's largest losses");
    assert!(explorer.shows("Gain ").starts_with("Gain −"));
}

#[test]
fn two_results_files_are_compared_on_the_images_that_both_have() {
    let folder = tempfile::tempdir().unwrap();
    let write =
        |name: &str, entries: &[(&str, &str)]| write_results(&folder.path().join(name), entries);
    let a = write(
        "a.json",
        &[("cows.jpg", "a train"), ("sheep.jpg", "a bus"), ("hens.jpg", "hens"), ("x.jpg", "x")],
    );
    let b = write(
        "b.json",
        &[("sheep.jpg", "sheep"), ("cows.jpg", "a cow"), ("wine.jpg", "wine"), ("x.jpg", "x")],
    );
    let mut explorer = Explorer::launch(Launch::default());
    explorer.drop_files(&[&a, &b]);
    explorer.shows("Both have 2 images with references. B wins 2, loses 0 and ties 0.");
    assert_eq!(explorer.labels("other file lacks 1 of its images").len(), 2);
    explorer.shows("from a train to a cow");
}

#[test]
fn scores_on_the_bundled_photos_come_with_those_of_the_test_split() {
    let cider = |name| boustro_weights::TEST_CIDER.iter().find(|it| it.0 == name).unwrap().1;
    let mut explorer = Explorer::launch(launch_on(View::Endings));
    let [raw, retrained] = boustro_core::checkpoint::FAULTY_AND_CURED.map(cider);
    explorer.shows(&format!("test photos, CIDEr is {raw:.1} raw and {retrained:.1} retrained"));
    explorer.press(Key::M);
    let [a, b] = ["cbtrans", boustro_core::checkpoint::DEFAULT_MODEL].map(cider);
    explorer.shows(&format!("A's CIDEr is {a:.1} and B's is {b:.1}"));

    let folder = tempfile::tempdir().unwrap();
    links::write_split_data(folder.path());
    explorer.drop_files(&[folder.path()]);
    explorer.shows("ROUGE-L ");
    assert!(explorer.labels("COCO test photos").is_empty());
}

#[test]
fn raw_endings_are_kept_whatever_the_models_card_says() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("blocking.safetensors");
    let mut checkpoint =
        boustro_core::checkpoint::Checkpoint::open("cbtrans-sc-upstream".as_ref()).unwrap();
    checkpoint.card.decoding.block_endings = true;
    checkpoint.save(&path, boustro_core::checkpoint::Precision::F32).unwrap();
    let mut explorer = Explorer::launch(launch_on(View::Endings));
    let raw = explorer.shows("Raw:");
    explorer.drop_files(&[&path]);
    explorer.shows("no retrained counterpart");
    assert_eq!(explorer.shows("Raw:"), raw);
    explorer.shows("Raw dangles on");

    explorer.press(Key::M);
    assert_eq!(explorer.text_of("Endings of B"), "Usual endings");
    let (address, usual) = (explorer.address(), explorer.shows("ROUGE-L "));
    explorer.choose("Endings of B", "Keep endings");
    assert_ne!(explorer.shows("ROUGE-L "), usual);
    explorer.follow(&address);
    assert_eq!(explorer.shows("ROUGE-L "), usual);
}
