//! Tests of opening files whose columns do not say plainly what they hold.

use super::*;

#[test]
fn a_menu_chooses_among_columns_and_a_models_output_opens_as_results() {
    let folder = tempfile::tempdir().unwrap();
    let (table, output) = (folder.path().join("both.csv"), folder.path().join("output.json"));
    std::fs::write(&table, "image,caption,blip2\na.jpg,a dog on a lawn,a cat on a sofa").unwrap();
    std::fs::write(&output, r#"[{"image": "a.jpg", "generated_text": "a dog"}]"#).unwrap();

    let mut explorer = Explorer::launch(launch_on(View::Gallery));
    explorer.drop_files(&[&table]);
    explorer.shows("Which column of both.csv holds the reference captions?");
    explorer.choose("Column", "caption");
    assert_eq!(explorer.workspace().opened.data().unwrap().name, "both.csv");

    explorer.workspace().open(Open { results: vec![table], ..Open::default() });
    explorer.settle();
    explorer.shows("Which column of both.csv holds the results?");
    explorer.choose("Column", "blip2");
    explorer.drop_files(&[&output]);
    assert_eq!(explorer.workspace().opened.results_columns, [Some("blip2".to_owned()), None]);
    assert_eq!(explorer.labels("Which column"), [""; 0]);
}
