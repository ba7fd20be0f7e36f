//! `boustro figure --panel`: single panels for papers.

use std::process::Command;

use serde_json::json;

use crate::{
    program::{Run, entry, program},
    sandbox::Sandbox,
};

fn figure(folder: &Sandbox, arguments: &str) -> Command {
    folder.run(&format!("figure --device cpu {arguments}"))
}

fn svg(folder: &Sandbox, arguments: &str) -> String {
    figure(folder, arguments).words("--out figure.svg").succeeds();
    folder.text("figure.svg")
}

/// The content of each text element.
fn texts(svg: &str) -> Vec<&str> {
    let mut parts: Vec<_> = svg.split("</text>").collect();
    parts.pop();
    parts.into_iter().map(|part| part.rsplit('>').next().unwrap()).collect()
}

#[test]
fn attention_has_a_heat_map_for_each_chosen_word_in_three_formats() {
    let (folder, panel) = (&Sandbox::new(), "--panel attention --image cows.jpg");
    let results = program("caption").json();
    let result = entry(&results, "cows.jpg");
    let words = Vec::from_iter(result["caption"].as_str().unwrap().split(' '));

    let all = svg(folder, panel);
    assert!(all.contains(r#"width="240pt""#));
    assert_eq!(
        (&texts(&all)[..words.len()], all.matches("<use ").count()),
        (&words[..], words.len())
    );
    let word = words[words.len() - 1];
    let [first, second] =
        [1, 2].map(|head| svg(folder, &format!("{panel} --word {word} --layer 1 --head {head}")));
    assert!(texts(&second)[0] == word && texts(&second)[1].ends_with("layer 1, head 2"));
    assert_ne!(first.replace("head 1", "head 2"), second);

    figure(folder, &format!("{panel} --width 300 --out a.png")).succeeds();
    let picture = image::open(folder.path("a.png")).unwrap().into_rgb8();
    assert_eq!((picture.width(), picture.get_pixel(0, 0).0), (2500, [255; 3]));
    // A figure replaces an earlier figure, and no photo.
    figure(folder, &format!("{panel} --out a.png")).succeeds();
    picture.save(folder.path("photo.png")).unwrap();
    figure(folder, &format!("{panel} --out photo.png")).fails_with("would overwrite");
    assert!(image::open(folder.path("photo.png")).unwrap().into_rgb8() == picture);
    figure(folder, &format!("{panel} --out a.pdf")).succeeds();
    let pdf = String::from_utf8_lossy(&folder.bytes("a.pdf")).into_owned();
    assert!(pdf.starts_with("%PDF") && pdf.contains("Inter") && pdf.contains("/ToUnicode"));

    for (flags, cause) in [
        ("--word quokka", "does not have the word “quokka”"),
        ("--layer 9", "the layer cannot be 9"),
        ("--image hens.jpg", "only the captions panel"),
    ] {
        figure(folder, &format!("{panel} {flags} --out b.svg")).fails_with(cause);
    }
    assert!(!folder.path("b.svg").exists());
}

#[test]
fn arabic_and_hebrew_stay_intact_in_a_panel_and_in_a_whole_view() {
    let folder = Sandbox::new();
    let captions = ["بقرة لا تأكل العشب", "כבשה <ליד> גדר."];
    let results = json!([
        {"image_id": "cows.jpg", "caption": captions[0]},
        {"image_id": "sheep.jpg", "caption": captions[1]},
    ]);
    folder.write("theirs.json", results.to_string());
    let panel =
        "--panel captions --image cows.jpg --image sheep.jpg --system cblstm --system theirs.json";
    for (arguments, names) in
        [(panel, &["cblstm", "theirs.json"][..]), ("theirs.json --view gallery", &[])]
    {
        let svg = svg(&folder, arguments);
        for text in names.iter().chain(&[captions[0], "כבשה &lt;ליד&gt; גדר."]) {
            assert!(texts(&svg).contains(text), "{text} is not among {:?}", texts(&svg));
        }
    }
}

#[test]
fn beams_and_charts_have_their_notes_and_no_controls() {
    let folder = Sandbox::new();
    for (panel, note) in [
        ("beams", "mean log-probability"),
        ("bad-endings", "Induced on purpose until step 200"),
        ("sweep-cider", "95% intervals"),
        ("probabilities", "futurecap student"),
        ("scores", "250+"),
    ] {
        let svg = svg(&folder, &format!("--panel {panel} --theme dark"));
        assert!(
            svg.contains(note) && !svg.contains("Reset") && !svg.contains("#5cb8f2"),
            "{panel}"
        );
    }
    figure(&folder, "--panel loss --out a.svg").fails_with("--run");
}
