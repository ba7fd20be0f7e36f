//! Tests that a link restores what was shown, or else says what it lacks.

use std::fs;

use boustro_core::Split;
use boustro_engine::{remote::Remote, server::fixture::Fixture};

use super::*;

/// Four of the bundled photos, of which two are in the val split and two in the test split.
pub fn write_split_data(folder: &Path) {
    fs::copy(project("assets/photos/regions.safetensors"), folder.join("regions.safetensors"))
        .unwrap();
    let images = [("cows", "val"), ("sheep", "val"), ("horses", "test"), ("giraffes", "test")];
    let images = images.map(|(name, split)| {
        let sentences = [serde_json::json!({ "raw": format!("{name} in a field") })];
        serde_json::json!({ "filename": format!("{name}.jpg"), "split": split, "sentences": sentences })
    });
    let listing = serde_json::json!({ "images": images });
    fs::write(folder.join("dataset.json"), listing.to_string()).unwrap();
}

/// B wins on the cows, and loses on the sheep.
fn write_pair(folder: &Path) -> [std::path::PathBuf; 2] {
    [("my_a.json", ["a train", "sheep"]), ("my_b.json", ["a cow", "a bus"])].map(
        |(name, [cows, sheep])| {
            write_results(&folder.join(name), &[("cows.jpg", cows), ("sheep.jpg", sheep)])
        },
    )
}

#[test]
fn a_link_to_results_files_restores_them_or_shows_no_scores() {
    let folder = tempfile::tempdir().unwrap();
    let [a, b] = write_pair(folder.path());
    let mut explorer = Explorer::launch(launch_on(View::Compare));
    let before = explorer.address();
    explorer.drop_files(&[&a, &b]);
    explorer.click("B's largest losses");
    let (address, loss) = (explorer.address(), explorer.shows("Gain "));
    assert!(loss.starts_with("Gain −") && loss.ends_with("from sheep to a bus"), "{loss}");

    explorer.follow(&before);
    explorer.shows("Both have 19 images");
    explorer.click("B's largest wins");
    explorer.follow(&address);
    assert_eq!((explorer.address(), explorer.shows("Gain ")), (address.clone(), loss));

    let mut visitor = Explorer::launch(Launch::default());
    visitor.follow(&address);
    visitor.shows("This link needs");
    visitor.shows("my_b.json");
    assert!(visitor.labels("CIDEr").is_empty() && visitor.0.state().link().is_none());
    visitor.drop_files(&[&a, &b]);
    visitor.shows("Both have 2 images");
}

#[test]
fn a_link_to_other_data_or_another_model_shows_no_caption_until_the_user_goes_on() {
    let mut explorer = Explorer::launch(Launch::default());
    let caption = explorer.decoded().trace.caption.text.clone();
    for (field, missing) in [
        ("model=theirs", "The model “theirs”"),
        ("data=files:1f&image=7", "The photos and captions that were open"),
        ("split=test", "A test split"),
        ("image=nobody.jpg", "The image “nobody.jpg”"),
    ] {
        explorer.follow(&format!("view=flows&{field}"));
        explorer.shows(missing);
        assert!(explorer.labels(&caption).is_empty(), "{field}");
        explorer.click("Go on with what is open");
        explorer.shows(&caption);
    }
}

#[test]
fn a_server_opens_the_files_of_a_link_unless_a_model_has_changed() {
    let fixture = Fixture::default();
    let connect = || {
        let address = format!("http://{}/#token={}", fixture.server.address, fixture.token);
        let address = boustro_core::net::socket::ServerAddress::parse(&address).unwrap();
        let remote = Remote::connect(address, Host::default()).unwrap();
        Explorer::with_engine(
            launch_on(View::Compare).on_server(remote.capabilities()),
            Box::new(remote),
        )
    };
    let ([results, _], model) =
        (write_pair(&fixture.path("root")), fixture.path("root/best.safetensors"));
    fs::copy(project("weights/cblstm.safetensors"), &model).unwrap();
    let mut explorer = connect();
    let open =
        Open { added_models: vec![model.clone()], results: vec![results], ..Open::default() };
    explorer.workspace().open(open);
    explorer.settle();
    let (address, scores) = (explorer.address(), explorer.shows("ROUGE-L "));

    let mut visitor = connect();
    visitor.follow(&address);
    assert_eq!((visitor.address(), visitor.shows("ROUGE-L ")), (address.clone(), scores));

    fs::remove_file(&model).unwrap();
    fs::copy(project("weights/cbtrans.safetensors"), &model).unwrap();
    let mut visitor = connect();
    visitor.follow(&address);
    visitor.shows("as it was when the link was made");
    assert!(visitor.labels("ROUGE-L ").is_empty());
}

#[test]
fn a_link_holds_the_split_and_compare_leaves_the_gallerys_alone() {
    let folder = tempfile::tempdir().unwrap();
    write_split_data(folder.path());
    let mut explorer = Explorer::on_folder(folder.path(), None);
    explorer.click("all");
    let of_all = explorer.address();
    explorer.click("test");
    explorer.press(Key::M);
    explorer.click("val");
    explorer.shows("Over 2 val images");
    let of_val = explorer.address();
    explorer.click("test");
    explorer.follow(&of_val);
    explorer.shows("Over 2 val images");
    assert_eq!(explorer.workspace().list.split, Some(Split::Test));
    explorer.follow(&of_all);
    assert_eq!((explorer.workspace().list.split, explorer.address()), (None, of_all));
}

#[test]
fn a_link_holds_the_results_file_of_the_gallery() {
    let folder = tempfile::tempdir().unwrap();
    let mut explorer = Explorer::launch(launch_on(View::Gallery));
    explorer.drop_files(&[&write_pair(folder.path())[0]]);
    // The worst image is open, but the user has not chosen it, so it is no entry in the history.
    assert!(!explorer.0.state().has_chosen_image());
    explorer.press(Key::ArrowRight);
    assert!(explorer.0.state().has_chosen_image());
    let address = explorer.address();
    explorer.click("Find failures");
    explorer.follow(&address);
    explorer.shows("Image cows.jpg: a train");
    assert_eq!(explorer.address(), address);
}

#[test]
fn a_link_to_one_set_of_files_is_not_shown_on_another() {
    let folder = tempfile::tempdir().unwrap();
    write_split_data(folder.path());
    let mut explorer = Explorer::on_folder(&project("assets/photos"), None);
    let address = explorer.address();
    explorer.drop_files(&[folder.path()]);
    explorer.follow(&address);
    explorer.shows("The photos and captions that were open");
}

#[test]
fn a_link_holds_the_words_to_write_around() {
    let mut explorer = Explorer::on(View::Flows, "cows.jpg");
    explorer.replace_text("Words to write around", "... Rex & co ...");
    let (address, words) = (explorer.address(), explorer.labels("Filled word"));
    assert!(words.concat().contains("Rex"));

    let mut visitor = Explorer::launch(Launch::default());
    visitor.follow(&address);
    assert_eq!((visitor.address(), visitor.labels("Filled word")), (address, words));
}
