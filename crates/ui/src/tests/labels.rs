//! Tests that what is shown or exported is labelled with the model and settings that made it.

use boustro_engine::AnyAnswer;

use super::{transport::Traffic, *};
use crate::{Artefact, export::Exporter, given_files::request_for, state::Subject};

#[test]
fn a_part_of_the_failure_list_is_not_exported() {
    let folder = tempfile::tempdir().unwrap();
    let drops: fn(&AnyAnswer) -> bool = |answer| matches!(answer, AnyAnswer::Failures(it) if it.1.as_ref().is_ok_and(|it| it.is_complete()));
    let (mut explorer, _) = Explorer::over_wire(
        launch_on(View::Gallery),
        Traffic { drops: Some(drops), ..Traffic::default() },
    );
    explorer.click("Find failures");
    explorer.shows("Over 10 of 19 images");
    assert!(explorer.0.get_by_label("Export CSV…").accesskit_node().is_disabled());
    let path = folder.path().join("list.csv");
    explorer.0.state_mut().exporter = Some(Exporter::new(path.clone(), Artefact::Csv));
    explorer.settle();
    explorer.shows("not yet captioned in full");
    assert!(!path.exists() && explorer.labels("Saved").is_empty());
}

#[test]
fn a_reopened_trace_names_its_own_model_and_edits_and_closes_on_leaving() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let mut explorer = Explorer::on(View::Flows, "kitten.jpg");
    explorer.switch_to_model("cblstm");
    explorer.click("What if?");
    explorer.enter("Words: Banned", "cat");
    explorer.choose("File", "Export the trace…");
    explorer.enter("Save as", path.to_str().unwrap());

    let mut explorer = Explorer::launch(Launch::default());
    for image in ["cows.jpg", "kitten.jpg"] {
        explorer.drop_files(&[&path]);
        explorer.shows("a saved search by cblstm");
        explorer.shows("Its edits: banned: cat.");
        assert_eq!(explorer.labels("cbtrans"), [""; 0]);
        explorer.follow(&format!("view=flows&image={image}"));
        let trace = explorer.decoded().trace;
        assert_eq!(
            (&trace.image, trace.model.as_deref()),
            (&Some(ImageId::parse(image)), Some("cbtrans-tandem"))
        );
    }
}

#[test]
fn a_link_holds_the_activation() {
    let mut explorer = Explorer::launch(Launch::default());
    let other = if explorer.decoded().trace.activation == boustro_core::Activation::Relu {
        "tanh"
    } else {
        "ReLU"
    };
    explorer.click("Details");
    explorer.choose("Activation", other);
    let (trace, fragment) =
        (explorer.decoded().trace, explorer.0.state().link().unwrap().fragment());
    let mut visitor = Explorer::on(View::Gallery, "cows.jpg");
    visitor.follow(&format!("{fragment}&utm_source=mail"));
    assert_eq!(visitor.decoded().trace, trace);
}

#[test]
fn references_that_are_picked_as_results_replace_nothing() {
    let mut explorer = Explorer::launch(launch_on(View::Gallery));
    let data = explorer.workspace().opened.data_id();
    explorer
        .workspace()
        .open(request_for(Subject::Results, vec![project("assets/photos/captions.json")]));
    explorer.settle();
    explorer.shows("captions.json");
    assert_eq!(
        (explorer.workspace().opened.data_id(), explorer.workspace().opened.results.len()),
        (data, 0)
    );
}

#[test]
fn compare_tells_files_of_one_name_apart_and_lists_no_tie_as_a_win() {
    let folder = tempfile::tempdir().unwrap();
    let a = write_results(
        &folder.path().join("a/r.json"),
        &[("cows.jpg", "a train"), ("sheep.jpg", "Two sheep.")],
    );
    let b = write_results(
        &folder.path().join("b/r.json"),
        &[("cows.jpg", "a cow"), ("sheep.jpg", "two sheep")],
    );
    let mut explorer = Explorer::launch(Launch::default());
    explorer.drop_files(&[&a, &b]);
    assert_eq!(explorer.workspace().opened.results, ["a/r.json", "b/r.json"]);
    explorer.shows("B wins 1, loses 0 and ties 1.");
    assert_eq!(explorer.labels("too few images").len(), 3);
    assert_eq!(explorer.labels("Gain ").len(), 1);
}

#[test]
fn compare_offers_lambda_only_for_two_flows_and_bootstraps_only_at_the_end() {
    let drops: fn(&AnyAnswer) -> bool = |answer| matches!(answer, AnyAnswer::Compare(it) if it.1.as_ref().is_ok_and(|it| it.is_complete()));
    let (mut explorer, _) = Explorer::over_wire(
        launch_on(View::Compare),
        Traffic { drops: Some(drops), ..Traffic::default() },
    );
    explorer.shows("Over 10 of 19 images");
    assert_eq!((explorer.labels("at the end").len(), explorer.labels("Set λ").len()), (3, 2));
    explorer.choose("System B", "futurecap");
    assert_eq!((explorer.labels("Set λ").len(), explorer.labels("Flow of B").len()), (1, 0));
}

#[test]
fn shortcuts_are_spelt_as_on_the_platform() {
    use egui::os::OperatingSystem;
    let mut explorer = Explorer::launch(Launch::default());
    explorer.press(Key::F1);
    for (system, keys) in
        [(OperatingSystem::Mac, "Cmd+Z  Shift+Cmd+Z"), (OperatingSystem::Windows, "Ctrl+Z  Ctrl+Y")]
    {
        explorer.0.ctx.set_os(system);
        explorer.settle();
        explorer.shows(keys);
    }
}
