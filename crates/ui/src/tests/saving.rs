//! Tests of saving and reopening traces, figures and settings.

use std::fs;

use super::*;

#[test]
fn a_saved_trace_reopens_and_a_file_is_replaced_only_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    fs::write(&path, "precious").unwrap();
    let mut explorer = Explorer::launch(Launch {
        link: Link {
            image: Some(ImageId::parse("cows.jpg")),
            settings: SearchSettings { lambda: Some(0.7), ..SearchSettings::default() },
            ..Link::default()
        },
        ..Launch::default()
    });
    let saved = explorer.decoded().trace;
    explorer.choose("File", "Export the trace…");
    explorer.enter("Save as", path.to_str().unwrap());
    assert_eq!(fs::read_to_string(&path).unwrap(), "precious");
    explorer.click("Replace the file");
    explorer.shows("Saved ");

    let mut explorer = Explorer::on(View::Gallery, "sheep.jpg");
    explorer.drop_files(&[&path]);
    assert_eq!(explorer.decoded().trace, saved);
    explorer.shows("a saved search by cbtrans-tandem, at λ = 0.7");
    explorer.shows("for cows.jpg");
    explorer.click("Close the trace");
    assert_eq!(explorer.decoded().trace.lambda, 0.2);
}

#[test]
fn a_damaged_trace_is_refused_or_shown_but_never_crashes_the_view() {
    let (folder, mut explorer) =
        (tempfile::tempdir().unwrap(), Explorer::launch(Launch::default()));
    let (path, text) = (
        folder.path().join("trace.json"),
        serde_json::to_string(&explorer.decoded().trace).unwrap(),
    );
    let keys = [
        "version\":",
        "layers\":",
        "heads\":",
        "parent\":",
        "partner\":",
        "chosen\":",
        "path\":[",
        "own\":[",
        "regions\":[",
    ];
    let mut refused = 0;
    for (key, junk) in keys.iter().flat_map(|key| [(key, "7"), (key, "1,")]) {
        for at in [text.find(key), text.rfind(key)].map(|at| at.unwrap() + key.len()) {
            fs::write(&path, [&text[..at], junk, &text[at..]].concat()).unwrap();
            explorer.0.state_mut().workspace.notices.clear();
            explorer.drop_files(&[&path]);
            refused += usize::from(!explorer.0.state().workspace.notices.errors.is_empty());
        }
    }
    assert!(refused > 20, "{refused}");
}

#[test]
fn an_svg_has_the_selection_and_keeps_text_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("figure.svg");
    let mut explorer = Explorer::on(View::Flows, "kitten.jpg");
    let word = explorer.decoded().trace.caption.finalists[1].words[0].clone();
    explorer.click_on("R2L word 1:");
    explorer.click("Word by word");
    explorer.replace_text("Caption to score", "a <script>cat</script> & dog");
    explorer.choose("File", "Export the view as SVG…");
    explorer.enter("Save as", path.to_str().unwrap());
    let svg = fs::read_to_string(path).unwrap();
    assert!(svg.contains(&format!(">Where R2L looked for “{word}”</text>")));
    assert!(
        svg.contains(">a &lt;script&gt;cat&lt;/script&gt; &amp; dog</text>")
            && !svg.contains("<script")
    );
    assert_eq!(svg.matches("data:image/jpeg").count(), 1);
    assert!(!svg.contains("Save as"));
}

#[test]
fn the_theme_and_recent_files_are_remembered() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("settings.json");
    let start = || Explorer::with_settings(Launch::default(), &file);
    let mut explorer = start();
    explorer.press(Key::T);
    let theme = explorer.0.ctx.theme();
    explorer.drop_files(&[&project("assets/photos")]);

    let mut explorer = start();
    assert_eq!(Settings::read(&file).unwrap().is_dark, Some(theme == egui::Theme::Dark));
    explorer.choose("File", "photos");
    explorer.shows("Data: photos");

    fs::write(&file, r#"{"version": 2}"#).unwrap();
    assert!(Settings::read(&file).unwrap_err().cause().contains("version 2"));
}

#[test]
fn two_windows_keep_each_others_runs_and_recent_files() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("settings.json");
    let [first_run, second_run] = ["first", "second"].map(|name| folder.path().join(name));
    let [mut first, mut second] =
        [(); 2].map(|()| Explorer::with_settings(Launch::default(), &file));
    for (window, run) in [(&mut first, &first_run), (&mut second, &second_run)] {
        fs::create_dir(run).unwrap();
        let Workspace { runs, engine, .. } = window.workspace();
        runs.watch(engine, run);
        window.drop_files(&[&write_results(&run.join("r.json"), &[("cows.jpg", "cows")])]);
    }
    first.press(Key::T);
    let stored = Settings::read(&file).unwrap();
    assert_eq!(
        (stored.runs, stored.recent.len()),
        (vec![first_run.clone(), second_run.clone()], 2)
    );

    let Workspace { runs, engine, .. } = first.workspace();
    runs.command(engine, boustro_engine::RunCommand::Forget(first_run));
    first.settle();
    second.press(Key::T);
    assert_eq!(Settings::read(&file).unwrap().runs, [second_run]);
}

#[test]
fn an_export_never_replaces_an_open_file() {
    let folder = tempfile::tempdir().unwrap();
    let results = write_results(&folder.path().join("r.json"), &[("cows.jpg", "cows")]);
    let before = fs::read(&results).unwrap();
    let mut explorer = Explorer::launch(Launch::default());
    explorer.drop_files(&[&results]);
    explorer.press(Key::F);
    explorer.choose("File", "Export the trace…");
    explorer.enter("Save as", folder.path().join("./r.json").to_str().unwrap());
    explorer.shows("overwrite one of the inputs");
    assert!(explorer.0.get_by_label("Save").accesskit_node().is_disabled());
    explorer.click("Cancel");

    // The engine refuses it too, whatever a dialog has checked.
    explorer.0.state_mut().exporter =
        Some(crate::export::Exporter::new(results.clone(), crate::Artefact::Trace));
    explorer.settle();
    explorer.shows("overwrite one of the inputs");
    assert_eq!(fs::read(&results).unwrap(), before);
}
