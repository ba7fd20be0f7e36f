//! `boustro caption`: steering the flows, and the forms that captions are written in.

use std::fs;

use crate::{
    program::{Run, bundled_photos, list, number, program},
    sandbox::Sandbox,
    testing::project,
};

fn captions(flags: &[&str]) -> Vec<String> {
    let results = program("caption").args(flags).json();
    list(&results).iter().map(|it| it["caption"].as_str().unwrap().into()).collect()
}

#[test]
fn an_opening_an_ending_and_banned_words_hold_in_every_caption() {
    assert!(captions(&["--opening", "There is"]).iter().all(|it| it.starts_with("there is ")));
    assert!(captions(&["--ending", "in the snow."]).iter().all(|it| it.ends_with(" in the snow")));
    let has_word = |caption: &String| caption.split(' ').any(|it| it == "field" || it == "table");
    assert!(captions(&[]).iter().any(has_word));
    assert!(!captions(&["--ban", "field,table"]).iter().any(has_word));
    for (flags, cause) in [
        ("--opening quokka", "does not know “quokka”"),
        ("--opening cat --ban cat", "both forced and banned"),
        ("--ending snow --model futurecap", "no R2L flow"),
    ] {
        program("caption").words(flags).fails_with(cause);
    }
}

#[test]
fn every_form_scores_the_same_and_none_becomes_a_reference() {
    let folder = Sandbox::copy_of("assets/photos");
    fs::remove_file(folder.path("captions.json")).unwrap();
    folder.write("cows.txt", "my own cows");
    let scores = ["captions.json", "captions.jsonl", "captions.csv"].map(|name| {
        folder.run(&format!("caption . --details --sentence-case --out {name}")).succeeds();
        let mut score = folder.run(&format!("score {name} --json --captions"));
        score.arg(project("assets/photos/captions.json")).json()["CIDEr"].as_f64().unwrap()
    });
    let evaluated = program("evaluate --json").arg(bundled_photos()).json();
    assert_eq!(scores, [number(&evaluated["CIDEr"]); 3]);
    let table = folder.text("captions.csv");
    assert!(
        table.starts_with("\u{feff}image_id,caption,generated_by,")
            && table.contains("unlike_training")
    );
    assert!(
        table.contains("\ncows.jpg,A black and white cow is standing in a field.,cbtrans-tandem,"),
        "{table}"
    );

    assert_eq!(folder.run("caption . --sidecars").succeeds().0, "");
    assert_eq!(folder.text("cows.txt"), "my own cows");
    assert_eq!(folder.text("giraffes.txt"), "two giraffes are standing in a field\n");
    assert_eq!(folder.run("inspect . --json").json()["captions"], 1);
    folder.run("caption --sidecars").fails_with("no photos on a disk");
}
