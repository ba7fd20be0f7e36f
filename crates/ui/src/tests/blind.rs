//! Tests of the blind test in the Compare view.

use std::fs;

use super::*;

const PHOTOS: [&str; 5] = ["cows", "sheep", "horses", "giraffes", "kitten"];

/// Photos without references, and two systems that agree only on the last.
fn start(folder: &Path, sides: [&str; 2]) -> Explorer {
    let photos = folder.join("photos");
    fs::create_dir_all(&photos).unwrap();
    let names = PHOTOS.map(|name| format!("{name}.jpg"));
    for name in &names {
        fs::copy(project("assets/photos").join(name), photos.join(name)).unwrap();
    }
    let files = sides.map(|side| {
        let mut texts = PHOTOS.map(|name| match side {
            "good" => format!("Some {name}, grazing."),
            _ => format!("a bus and no {name}"),
        });
        texts[4] = if side == "good" { "A kitten." } else { "a kitten" }.to_owned();
        let entries = Vec::from_iter(names.iter().zip(&texts).map(|(id, text)| (&**id, &**text)));
        write_results(&folder.join(format!("{side}.json")), &entries)
    });
    let mut explorer = Explorer::on_folder(&photos, None);
    explorer.drop_files(&[&files[0], &files[1]]);
    explorer.click("Judge them in a blind test");
    explorer
}

/// Presses the key of the caption that has `words`.
fn prefer(explorer: &mut Explorer, words: &str) {
    let key = if explorer.shows(words).ends_with('1') { Key::Num1 } else { Key::Num2 };
    explorer.press(key);
}

#[test]
fn choices_are_blind_and_their_tally_outlasts_the_view_the_window_and_a_swap_of_sides() {
    let folder = tempfile::tempdir().unwrap();
    let mut explorer = start(folder.path(), ["bad", "good"]);
    let first = explorer.open_image();
    explorer.shows(&format!("some {} grazing", first.trim_end_matches(".jpg")));
    prefer(&mut explorer, "a bus");
    assert!(explorer.open_image() != first && explorer.labels("is better on").is_empty());
    explorer.press(Key::U);
    assert_eq!(explorer.open_image(), first);
    prefer(&mut explorer, " grazing");
    prefer(&mut explorer, " grazing");
    explorer.press(Key::G);
    explorer.press(Key::M);
    explorer.click("Show the tally");
    explorer.shows("A is better on 0, B on 2, and neither on 0.");
    assert!(explorer.address().ends_with("blind=true"));
    drop(explorer);

    let mut explorer = start(folder.path(), ["good", "bad"]);
    explorer.shows("Judged 2 of 5 photos. Passed over 1 with the same words.");
    prefer(&mut explorer, " grazing");
    explorer.press(Key::Num3);
    explorer.shows("All photos are judged");
    explorer.shows("A is better on 3, B on 0, and neither on 1.");
    explorer.shows("B wins 0%, with a 95% interval of 0% to 56%. That may be chance.");
}

#[test]
fn a_choice_counts_only_while_the_models_write_the_captions_that_it_judged() {
    let mut explorer = Explorer::launch(launch_on(View::Compare));
    explorer.click("Blind test");
    assert!(explorer.labels("CIDEr").is_empty());
    explorer.press(Key::Num1);
    explorer.shows("Judged 1 of 19 photos.");
    explorer.shows("Not stored");
    explorer.choose("System B", "cbtrans");
    explorer.shows("Judged 0 of 19 photos. Passed over 19");
    explorer.shows("A and B write the same captions");
}
