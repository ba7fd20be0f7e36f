//! Tests of captioning one's own photos: writing, rating, holding out, training and exporting.

use std::fs;

use boustro_core::{Dataset, formats::pack::Writer};
use boustro_ops::DeviceChoice;

use super::*;

pub const FIELD: &str = "Caption to save";

/// The bundled photos over and over, with their features and without captions.
pub fn write_photos(folder: &Path, count: usize) {
    let bundled = Dataset::bundled().unwrap();
    let mut pack = Writer::new(std::io::Cursor::new(Vec::new()), true);
    fs::create_dir_all(folder).unwrap();
    for number in 0..count {
        let (image, name) = (number % bundled.len(), format!("photo {number:02}.jpg"));
        let original = bundled.catalog().images[image].id.to_string();
        fs::copy(project("assets/photos").join(original), folder.join(&name)).unwrap();
        pack.add(&ImageId::parse(&name), &bundled.regions(image).unwrap()).unwrap();
    }
    let mut file = fs::File::create(folder.join("regions.safetensors")).unwrap();
    pack.finish(&mut file, bundled.extractor()).unwrap();
}

pub fn stored(folder: &Path) -> Vec<Vec<String>> {
    let paths = DataPaths::at(folder);
    let dataset = Dataset::open(&paths).unwrap();
    let images = dataset.catalog().images.iter();
    images.map(|image| image.texts().into_iter().map(String::from).collect()).collect()
}

impl Explorer {
    pub fn type_text(&mut self, text: &str) {
        self.0.event(egui::Event::Text(text.to_owned()));
        self.settle();
    }

    /// Presses the keys, and types the texts between them, all during one frame.
    fn rush(&mut self, inputs: &[&str]) {
        for input in inputs {
            let event = |key, pressed| egui::Event::Key {
                key,
                physical_key: None,
                pressed,
                repeat: false,
                modifiers: Modifiers::NONE,
            };
            let names = match Key::from_name(input) {
                Some(_) => vec![input.to_string()],
                None => input.chars().map(String::from).collect(),
            };
            for name in names {
                let key = Key::from_name(&name).unwrap();
                let letter = (name.len() == 1).then_some(egui::Event::Text(name));
                let events =
                    [event(key, true)].into_iter().chain(letter).chain([event(key, false)]);
                self.0.input_mut().events.extend(events);
            }
        }
        self.0.run_steps(inputs.len());
        self.settle();
    }

    fn export_captions(&mut self, entries: &[&str]) {
        self.click("File");
        self.click_on("Export a caption for each photo");
        entries.iter().for_each(|entry| self.click(entry));
    }

    fn press_shifted(&mut self, key: Key) {
        self.0.key_press_modifiers(Modifiers::SHIFT, key);
        self.settle();
    }
}

#[test]
fn sixty_bare_photos_are_captioned_held_out_trained_on_compared_and_exported() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join("photos");
    write_photos(&folder, 60);
    let mut explorer = Explorer::launch(Launch {
        data: Some(DataSource::Paths(DataPaths::at(folder.clone()))),
        runs_folder: home.path().join("runs"),
        device: DeviceChoice::Cpu,
        ..Launch::default()
    });
    explorer.shows("no reference 60");
    explorer.press(Key::Num3);
    explorer.press(Key::Num2);
    explorer.shows("(partly)");
    explorer.shows("wrong 0");

    // Every photo gets the model's caption, with two words of the user's after it.
    explorer.press(Key::W);
    for _ in 0..60 {
        explorer.0.key_press(Key::End);
        explorer.0.event(egui::Event::Text(" in Wessex".into()));
        explorer.press(Key::Enter);
    }
    explorer.shows("no reference 0");
    assert!(explorer.labels(FIELD).is_empty(), "the editor stayed open after the last photo");
    assert_eq!(stored(&folder)[0], ["a group of horses standing in a field in Wessex"]);

    explorer.choose("Hold out", "of the captioned photos");
    explorer.press(Key::R);
    explorer.replace_text("run.epochs", "10");
    explorer.shows("Trains on 48 photos for 60 steps, and validates on 12.");
    explorer.shows("New words to learn (1): wessex");
    assert!(explorer.shows("boustro train").contains("--from cbtrans-tandem"));
    explorer.click("Start");
    explorer.wait_for("Finished");
    assert_eq!(explorer.workspace().runs.all[0].log.last_step, Some(60));
    explorer.click("Compare with the start");
    explorer.shows("Over 12 val images");
    // The references are the first model's own captions, so only the two new words can be gained.
    let scores = explorer.shows("ROUGE-L ");
    assert!(scores.split(' ').nth(3).unwrap().starts_with('+'), "{scores}");

    explorer.press(Key::R);
    explorer.click_on("Load the best");
    explorer.press(Key::G);
    // The gallery shows the held-out photos, and the export has all.
    explorer.export_captions(&["Only the model's", "With a capital and a full stop", "CSV…"]);
    explorer.enter("Save as", folder.join("captions.csv").to_str().unwrap());
    let exported = fs::read_to_string(folder.join("captions.csv")).unwrap();
    assert!(
        exported.lines().count() == 61
            && exported.contains(",A ")
            && exported.contains(" wessex.,"),
        "{exported}"
    );
    explorer.export_captions(&["Mine, else the model's", "CSV…"]);
    explorer.shows("Writes all photos: 60 with your caption, and 0 with");
    explorer.enter("Save as", home.path().join("mine.jsonl").to_str().unwrap());
    let exported = fs::read_to_string(home.path().join("mine.jsonl")).unwrap();
    assert_eq!(exported.matches(r#" in Wessex.""#).count(), 60, "{exported}");
    assert!(stored(&folder).iter().all(|texts| texts.len() == 1 && texts[0].ends_with("Wessex")));
}

#[test]
fn the_model_completes_from_either_end_and_references_are_edited_deleted_and_restored() {
    let folder = tempfile::tempdir().unwrap();
    write_photos(folder.path(), 3);
    let mut explorer = Explorer::on_folder(folder.path(), None);
    explorer.press(Key::F);
    explorer.press(Key::W);
    explorer.type_text("Two Shetland");
    explorer.press(Key::Tab);
    let opened = explorer.text_of(FIELD);
    assert!(opened.starts_with("Two Shetland ") && opened.split(' ').count() > 4, "{opened}");
    explorer.press_shifted(Key::Enter);
    explorer.type_text("on a hill");
    explorer.press_shifted(Key::Tab);
    let ended = explorer.text_of(FIELD);
    assert!(ended.contains("horse") && ended.ends_with(" on a hill"), "{ended}");
    explorer.press(Key::Enter);
    assert_eq!(stored(folder.path())[0], [opened.clone(), ended.clone()]);

    // What is typed and not saved waits for its photo.
    explorer.type_text("half a thought");
    explorer.press(Key::PageUp);
    assert_eq!(explorer.text_of(FIELD), opened);
    explorer.enter(FIELD, "");
    assert_eq!(explorer.text_of(FIELD), "half a thought");
    assert_eq!(stored(folder.path())[..2], [vec![ended.clone()], vec![]]);

    explorer.press(Key::Escape);
    explorer.press(Key::U);
    assert_eq!((explorer.open_image(), stored(folder.path())[0].len()), ("photo 00.jpg".into(), 2));
    explorer.press_shifted(Key::U);
    assert_eq!(stored(folder.path())[0], [ended]);
}

#[test]
fn an_outside_change_is_kept_and_so_is_the_text_that_could_not_be_saved() {
    let folder = tempfile::tempdir().unwrap();
    write_photos(folder.path(), 3);
    fs::write(folder.path().join("photo 00.txt"), "old").unwrap();
    let mut explorer = Explorer::on_folder(folder.path(), None);
    explorer.press(Key::W);
    explorer.replace_text(FIELD, "mine");
    fs::write(folder.path().join("photo 00.txt"), "theirs").unwrap();
    explorer.press(Key::Enter);
    explorer.shows("photo 00.jpg: “mine”");
    explorer.shows("else has changed that caption");
    explorer.press(Key::PageUp);
    explorer.shows("Reference 1: theirs");
    explorer.click("Save again");
    assert!(explorer.labels("Not saved").is_empty());
    assert_eq!(stored(folder.path())[0], ["theirs", "mine"]);
}

#[test]
fn changes_to_data_that_is_not_on_a_disk_are_tallied_filtered_and_exported() {
    let folder = tempfile::tempdir().unwrap();
    let mut explorer = Explorer::on(View::Gallery, "cows.jpg");
    explorer.click("Tag");
    explorer.enter("New tag", "farm");
    explorer.press(Key::ArrowRight);
    explorer.press(Key::Num4);
    explorer.click("farm 2");
    explorer.shows("2 of 19 images");
    explorer.shows("Not stored");
    let path = folder.path().join("labels.csv");
    explorer.choose("File", "Export my tags and held-out photos…");
    explorer.enter("Save as", path.to_str().unwrap());
    assert!(
        fs::read_to_string(path)
            .unwrap()
            .ends_with("cows.jpg,cows.jpg,,farm\nwine.jpg,wine.jpg,,farm\n")
    );
}

#[test]
fn typing_replaces_the_models_text_and_the_arrows_keep_what_was_typed() {
    let folder = tempfile::tempdir().unwrap();
    write_photos(folder.path(), 3);
    let mut explorer = Explorer::on_folder(folder.path(), None);
    [Key::W, Key::Escape, Key::Num2, Key::W].into_iter().for_each(|key| explorer.press(key));
    let models = explorer.text_of(FIELD);
    explorer.type_text("a burger");
    let mut after = |key| {
        explorer.press(key);
        explorer.text_of(FIELD)
    };
    assert_eq!([after(Key::ArrowUp), after(Key::ArrowDown)], [&models, "a burger"]);
    assert_ne!(after(Key::ArrowDown), "a burger");
    assert_eq!(after(Key::ArrowUp), "a burger");
    assert_eq!(explorer.0.state().unsaved(), 1);
}

#[test]
fn a_word_or_two_and_a_key_rewrite_the_caption_around_them() {
    let mut explorer = Explorer::on(View::Gallery, "cows.jpg");
    explorer.press(Key::W);
    for (typed, pattern) in
        [("Daisy grass", "... Daisy ... grass ..."), ("two ... hill", "two ... hill")]
    {
        explorer.replace_text(FIELD, "");
        // The key comes before the model has answered.
        explorer.0.event(egui::Event::Text(typed.into()));
        explorer.0.key_press_modifiers(Modifiers::COMMAND, Key::Enter);
        explorer.settle();
        let caption = explorer.text_of(FIELD);
        let pattern = boustro_core::decode::Pattern::parse(pattern).unwrap();
        assert!(pattern.find_in(&caption).is_some() && caption.contains("cow"), "{caption}");
    }
}

#[test]
fn keys_that_arrive_in_one_slow_frame_act_in_their_order() {
    let folder = tempfile::tempdir().unwrap();
    write_photos(folder.path(), 8);
    let mut explorer = Explorer::on_folder(folder.path(), None);
    explorer.rush(&["ArrowRight", "ArrowRight", "ArrowRight", "ArrowRight", "1"]);
    assert!(explorer.shows("(right)").starts_with("Image photo 04.jpg"));
    explorer.rush(&["W", "one thing", "Enter", "another", "Enter", "Escape", "U"]);
    assert_eq!(stored(folder.path())[4..7], [vec!["one thing"], vec![], vec![]]);
}

#[test]
fn a_rating_is_shown_and_counted_only_with_the_caption_that_it_judged() {
    let folder = tempfile::tempdir().unwrap();
    write_photos(folder.path(), 6);
    let mut explorer = Explorer::on_folder(folder.path(), Some("cbtrans-sc".as_ref()));
    explorer.rush(&["3", "ArrowRight"].repeat(6));
    let rated = explorer.labels("(wrong)");
    explorer.shows("wrong 6");

    explorer.switch_to_model("cblstm");
    let unchanged = explorer.labels("(wrong)");
    assert!(unchanged.len() < 6 && unchanged.iter().all(|card| rated.contains(card)));
    explorer.shows(&format!("wrong {}", unchanged.len()));
    explorer.shows(&format!("unrated {}", 6 - unchanged.len()));

    let again = Explorer::on_folder(folder.path(), Some("cbtrans-sc".as_ref()));
    assert_eq!(again.labels("(wrong)"), rated);
}

#[test]
fn the_editor_offers_the_caption_of_a_results_file() {
    let folder = tempfile::tempdir().unwrap();
    write_photos(&folder.path().join("photos"), 2);
    let results = write_results(&folder.path().join("r.json"), &[("photo 01.jpg", "their words")]);
    let mut explorer = Explorer::on_folder(&folder.path().join("photos"), None);
    explorer.drop_files(&[&results]);
    explorer.press(Key::W);
    assert_eq!(
        (explorer.open_image(), explorer.text_of(FIELD)),
        ("photo 01.jpg".into(), "their words".into())
    );
}

#[test]
fn texts_beside_photos_have_my_caption_or_else_the_models_and_cause_no_warning() {
    let folder = tempfile::tempdir().unwrap();
    write_photos(folder.path(), 2);
    let mut explorer = Explorer::on_folder(folder.path(), None);
    explorer.rush(&["W", "my words", "Enter", "Escape"]);
    explorer.export_captions(&["A text beside each photo"]);
    let text = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(text("photo 00.txt"), "my words\n");
    explorer.shows(&format!("photo 01.jpg: {}", text("photo 01.txt").trim()));
    explorer.workspace().engine.command(boustro_engine::Command::Refresh);
    explorer.settle();
    assert!(explorer.labels("has changed").is_empty());
    assert_eq!(stored(folder.path()), [vec!["my words"], vec![]]);

    explorer.choose("File", "Export my captions…");
    explorer.enter("Save as", folder.path().join("mine.jsonl").to_str().unwrap());
    let record: serde_json::Value =
        serde_json::from_str(text("mine.jsonl").lines().next().unwrap()).unwrap();
    assert_eq!(
        (&record["file_name"], &record["caption"]),
        (&"photo 00.jpg".into(), &"my words".into())
    );
}

#[test]
fn a_caption_for_a_renamed_folder_waits_until_that_is_opened() {
    let home = tempfile::tempdir().unwrap();
    let [old, new] = ["old", "new"].map(|name| home.path().join(name));
    write_photos(&old, 2);
    let mut explorer = Explorer::on_folder(&old, None);
    explorer.press(Key::W);
    fs::rename(&old, &new).unwrap();
    explorer.enter(FIELD, "my words");
    explorer.shows("moved, renamed or deleted");
    explorer.drop_files(&[&new]);
    explorer.click("Save again");
    assert!(stored(&new)[0] == ["my words"] && !old.exists());
}

impl Explorer {
    /// Takes over another's records, as a page does from the browser's storage.
    pub fn restore_from(&mut self, earlier: &mut Self) {
        for record in &earlier.workspace().review.saving.records {
            self.workspace()
                .review
                .saving
                .restore(&serde_json::to_string(record).unwrap())
                .unwrap();
        }
        self.workspace().reload_data();
        self.settle();
    }
}

#[test]
fn corrections_of_data_without_a_folder_come_back_whenever_it_is_opened() {
    let mut first = Explorer::on(View::Gallery, "cows.jpg");
    first.rush(&["2", "W", " at dusk", "Enter", "Escape"]);
    let mut second = Explorer::on(View::Gallery, "cows.jpg");
    second.restore_from(&mut first);
    for _ in 0..2 {
        second.shows("partly 1");
        let references = &second.workspace().record().unwrap().references;
        assert_eq!(references.iter().filter(|it| it.ends_with(" at dusk")).count(), 1);
        second.workspace().reload_data();
        second.settle();
    }
}
