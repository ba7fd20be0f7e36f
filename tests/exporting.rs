//! `boustro caption`: steering the flows, and the forms that captions are written in.

use std::fs;

use tempfile::tempdir;

use crate::{
    program::{Run, boustro, copy_folder},
    testing::project,
};

fn captions(flags: &[&str]) -> Vec<String> {
    let results = boustro().arg("caption").args(flags).json();
    results.as_array().unwrap().iter().map(|it| it["caption"].as_str().unwrap().into()).collect()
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
        assert!(boustro().arg("caption").args(flags.split(' ')).fails().contains(cause), "{flags}");
    }
}

#[test]
fn every_form_scores_the_same_and_none_becomes_a_reference() {
    let folder = tempdir().unwrap();
    copy_folder(&project("assets/photos"), folder.path());
    fs::remove_file(folder.path().join("captions.json")).unwrap();
    fs::write(folder.path().join("cows.txt"), "my own cows").unwrap();
    let run = |arguments: &str| {
        let mut command = boustro();
        command.current_dir(folder.path()).args(arguments.split(' '));
        command
    };
    let scores = ["captions.json", "captions.jsonl", "captions.csv"].map(|name| {
        run(&format!("caption . --details --sentence-case --out {name}")).succeeds();
        let mut score = run(&format!("score {name} --json --captions"));
        score.arg(project("assets/photos/captions.json")).json()["CIDEr"].as_f64().unwrap()
    });
    let evaluated = boustro().args(["evaluate", "--json"]).arg(project("assets/photos")).json();
    assert_eq!(scores, [evaluated["CIDEr"].as_f64().unwrap(); 3]);
    let table = fs::read_to_string(folder.path().join("captions.csv")).unwrap();
    assert!(
        table.starts_with("\u{feff}image_id,caption,generated_by,")
            && table.contains("unlike_training")
    );
    assert!(
        table.contains("\ncows.jpg,A black and white cow is standing in a field.,cbtrans-tandem,"),
        "{table}"
    );

    assert_eq!(run("caption . --sidecars").succeeds().0, "");
    let text = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(
        [text("cows.txt"), text("giraffes.txt")],
        ["my own cows", "two giraffes are standing in a field\n"]
    );
    assert_eq!(run("inspect . --json").json()["captions"], 1);
    assert!(run("caption --sidecars").fails().contains("no photos on a disk"));
}
