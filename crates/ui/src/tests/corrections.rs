//! Tests of captioning one's own photos: writing, rating, holding out, training and exporting.

use std::fs;

use boustro_core::{Dataset, formats::pack::Writer};
use boustro_ops::DeviceChoice;

use super::*;

const FIELD: &str = "Caption to save";

/// The bundled photos over and over, with their features and without captions.
fn write_photos(folder: &Path, count: usize) {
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

fn stored(folder: &Path) -> Vec<Vec<String>> {
    let paths = DataPaths { data: vec![folder.to_owned()], ..DataPaths::default() };
    let dataset = Dataset::open(&paths).unwrap();
    let images = dataset.catalog().images.iter();
    images.map(|image| image.texts().into_iter().map(String::from).collect()).collect()
}

impl Explorer {
    fn type_text(&mut self, text: &str) {
        self.0.event(egui::Event::Text(text.to_owned()));
        self.settle();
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
        data: Some(DataSource::Paths(DataPaths {
            data: vec![folder.clone()],
            ..DataPaths::default()
        })),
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
    assert!(explorer.shows("boustro train").contains("--from cbtrans-sc"));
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
    explorer.click("all");
    explorer.click("File");
    explorer.click_on("Export the model's captions");
    explorer.click("With a capital and a full stop");
    explorer.click("CSV…");
    explorer.enter("Save as", folder.join("captions.csv").to_str().unwrap());
    let exported = fs::read_to_string(folder.join("captions.csv")).unwrap();
    assert!(
        exported.lines().count() == 61
            && exported.contains(",A ")
            && exported.contains(" wessex.,"),
        "{exported}"
    );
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
    fs::write(folder.path().join("photo 00.txt"), "theirs").unwrap();
    explorer.enter(FIELD, "mine");
    explorer.shows("your change is not saved");
    explorer.click("Reload");
    assert!(explorer.labels("has changed since").is_empty());
    explorer.press(Key::W);
    explorer.press(Key::PageUp);
    explorer.shows("Reference 1: theirs");
    explorer.press(Key::Enter);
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
