//! Tests of the gallery, and of opening files.

use super::*;

#[test]
fn the_gallery_searches_and_goes_to_an_id() {
    let mut explorer = Explorer::on(View::Gallery, "cows.jpg");
    explorer.replace_text("Search", "giraffe");
    explorer.shows("1 of 19 images");
    assert!(explorer.shows("Image giraffes.jpg: ").matches("giraffe").count() > 1);
    explorer.replace_text("Go to id", "nothing.jpg");
    explorer.press(Key::Enter);
    explorer.shows("has no image nothing.jpg");
    explorer.replace_text("Go to id", "sheep.jpg");
    explorer.press(Key::Enter);
    assert_eq!(explorer.0.state().view, View::Flows);
    assert!(explorer.decoded().trace.caption.text.contains("sheep"));
}

#[test]
fn a_large_gallery_lays_out_what_is_visible_and_bounds_its_thumbnails() {
    let folder = tempfile::tempdir().unwrap();
    let rows = (0..123_000).map(|id| format!(r#"{{"image_id": {id}, "caption": "photo {id}"}}"#));
    let annotations = format!(r#"{{"annotations": [{}]}}"#, rows.collect::<Vec<_>>().join(","));
    std::fs::write(folder.path().join("captions.json"), annotations).unwrap();
    let mut explorer = Explorer::on_folder(folder.path(), None);
    for image in (0..123_000).step_by(4000) {
        explorer.0.state_mut().workspace.list.image = Some(image);
        explorer.settle();
        explorer.shows(&format!("Image {image}:"));
        assert!(explorer.labels("Image ").len() <= 25);
    }
    assert_eq!(explorer.0.state().workspace.images.thumbnails.len(), 240);
}

#[test]
fn a_bad_file_is_explained_and_what_was_open_stays_open() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model-best.pth");
    std::fs::write(&path, "<!DOCTYPE html><html><body>Sign in</body></html>").unwrap();
    let mut explorer = Explorer::launch(Launch::default());
    let before = explorer.decoded().trace;
    explorer.click_on("Model: ");
    explorer.click("Open a model…");
    explorer.replace_text("Model path", path.to_str().unwrap());
    explorer.press(Key::Enter);
    explorer.shows("model-best.pth");
    explorer.shows("web page");
    assert_eq!(explorer.decoded().trace, before);

    let fixtures = project("tests/fixtures/upstream");
    explorer.0.state_mut().workspace.open(Open {
        unsorted: vec![fixtures.join("cbtrans_b/model-best.pth")],
        ..Open::default()
    });
    explorer.settle();
    explorer.shows("768 wide, but the model reads features 48 wide");
}

#[test]
fn features_without_boxes_show_attention_as_bars() {
    let fixtures = project("tests/fixtures/upstream");
    let mut explorer = Explorer::on_folder(
        &fixtures.join("formats/cocobu_att.lmdb"),
        Some(&fixtures.join("cbtrans_b")),
    );
    explorer.press(Key::F);
    explorer.shows("no boxes to draw on a photo");
    explorer.shows("region 1 ");
    explorer.press(Key::C);
    explorer.shows("48 wide, but the model reads features 768 wide");
    explorer.press(Key::E);
    explorer.shows("no retrained counterpart");
}

#[test]
fn the_gallery_sorts_filters_and_exports_what_it_has_cached() {
    let folder = tempfile::tempdir().unwrap();
    let launch = || {
        let host = Host { cache: Some(folder.path().to_owned()), ..Host::default() };
        let mut explorer = Explorer::with_host(launch_on(View::Gallery), host);
        explorer.click("Find failures");
        explorer
    };
    let mut explorer = launch();
    explorer.choose("Symptoms", "R2L wins");
    explorer.press(Key::Escape);
    let [table, results] =
        [("Export CSV…", "list.csv"), ("Export results…", "list.json")].map(|(button, name)| {
            explorer.click(button);
            explorer.enter("Save as", folder.path().join(name).to_str().unwrap());
            std::fs::read_to_string(folder.path().join(name)).unwrap()
        });
    let rows: Vec<Vec<_>> = table.lines().skip(1).map(|line| line.split(',').collect()).collect();
    assert!((2..19).contains(&rows.len()) && rows.iter().all(|row| row[4] == "R2L"), "{table}");
    assert!(rows.is_sorted_by_key(|row| row[3].parse::<f64>().unwrap()), "{table}");
    let results = boustro_core::formats::results::read(results.as_bytes()).unwrap().entries;
    assert!(
        results
            .iter()
            .map(|(_, caption)| format!("\"{caption}\""))
            .eq(rows.iter().map(|row| row[2]))
    );
    explorer.shows(&format!("{} of 19 images", rows.len()));

    // A change to the cache shows that the next start reads it.
    let file = std::fs::read_dir(folder.path().join("captions-2"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace("\"r2l\"", "\"l2r\""))
        .unwrap();
    let mut explorer = launch();
    explorer.choose("Symptoms", "R2L wins");
    explorer.shows("No image matches");
}
