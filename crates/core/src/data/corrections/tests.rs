//! Tests of storing corrections: where they go, what they leave alone, and that they are read back.

use boustro_ops::testing::project;
use tempfile::TempDir;

use super::*;

struct Folder(TempDir);

impl Folder {
    /// Names that end in `.jpg` or `.png` are photos, whatever their text.
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(parent(&path)).unwrap();
        match name.ends_with(".jpg") || name.ends_with(".png") {
            true => drop(fs::copy(project("tests/fixtures/made/progressive.jpg"), path).unwrap()),
            false => fs::write(path, text).unwrap(),
        }
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.0.path().join(name)).ok().map(|text| text.replace('\u{feff}', ""))
    }

    fn open(&self, name: &str) -> Dataset {
        Dataset::open(&DataPaths { data: vec![self.0.path().join(name)], ..DataPaths::default() })
            .unwrap()
    }
}

fn add(image: usize, text: &str) -> Change {
    Change::Reference { image, old: None, new: text.into() }
}

fn changed(dataset: &Dataset, change: Change) -> Dataset {
    dataset.with_changes(&[change]).unwrap().0
}

fn texts(dataset: &Dataset) -> Vec<Vec<&str>> {
    dataset.catalog().images.iter().map(|image| image.texts()).collect()
}

#[test]
fn a_bare_folder_gets_a_table_that_is_found_however_the_photos_are_opened() {
    let folder = Folder::with(&[("a/1.jpg", ""), ("a/2.jpg", ""), ("b/1.jpg", "")]);
    let dataset = changed(&folder.open("a"), add(0, " =one,  \"quoted\" "));
    let (dataset, undo) = dataset.with_changes(&[add(1, "two")]).unwrap();
    let table = "file_name,image_id,caption\n1.jpg,,\"'=one, \"\"quoted\"\"\"\n";
    assert_eq!(folder.read("a/boustro-captions.csv").unwrap(), format!("{table}2.jpg,,two\n"));
    assert_eq!(texts(&folder.open("")), [vec!["=one, \"quoted\""], vec!["two"], vec![]]);
    assert_eq!(texts(&folder.open("a/2.jpg")), [["two"]]);
    assert_eq!(
        texts(&crate::data::open_references(&folder.0.path().join("a")).unwrap())[1],
        ["two"]
    );
    assert_eq!(dataset.changed_file(), None);

    dataset.with_changes(&undo).unwrap();
    assert_eq!(folder.read("a/boustro-captions.csv").unwrap(), table);
}

#[test]
fn an_annotation_file_is_left_alone_and_its_corrections_are_announced() {
    let own = r#"{"images": [{"id": 7, "file_name": "x.jpg"}, {"id": 8, "file_name": "y.jpg"}],
        "annotations": [{"image_id": 7, "caption": "old "}, {"image_id": 8, "caption": "bad"}]}"#;
    let folder = Folder::with(&[("notes/captions.json", own), ("x.jpg", ""), ("y.jpg", "")]);
    let replace = |image, old: &str, new: &str| Change::Reference {
        image,
        old: Some(old.into()),
        new: new.into(),
    };
    let (dataset, undo) =
        folder.open("").with_changes(&[replace(0, "old ", "new"), replace(1, "bad", "")]).unwrap();
    assert_eq!(folder.read("notes/captions.json").unwrap(), own);
    for name in ["", "notes/captions.json"] {
        let again = folder.open(name);
        assert_eq!(texts(&again), [vec!["new"], vec![]]);
        assert!(
            again.catalog().warnings.concat().contains("replace the references of these images: 7")
        );
    }
    assert_eq!(texts(&dataset.with_changes(&undo).unwrap().0), [["old "], ["bad"]]);
    assert_eq!(folder.read("notes/boustro-captions.csv"), None);
}

#[test]
fn sidecars_are_used_where_the_folder_has_them() {
    let folder = Folder::with(&[
        ("a.jpg", ""),
        ("a.caption", "one\r\n"),
        ("b.jpg", ""),
        ("c.jpg", ""),
        ("c.png", ""),
    ]);
    folder.open("").with_changes(&[add(0, "two"), add(1, "bee"), add(3, "sea")]).unwrap();
    let files =
        ["a.caption", "b.txt", "c.png.txt", "boustro-captions.csv"].map(|name| folder.read(name));
    assert_eq!(
        files.each_ref().map(Option::as_deref),
        [Some("one\ntwo\n"), Some("bee\n"), Some("sea\n"), None]
    );
    assert_eq!(texts(&folder.open("")), [vec!["one", "two"], vec!["bee"], vec![], vec!["sea"]]);
}

#[test]
fn outside_changes_are_noticed_and_kept() {
    let folder = Folder::with(&[("a.jpg", ""), ("b.jpg", "")]);
    let dataset = changed(&folder.open(""), add(0, "mine"));
    // As a spreadsheet saves it, with a column more and a photo that is not here.
    folder.write(
        "boustro-captions.csv",
        "Caption;note;file_name\r\ntheirs;!;a.jpg\r\n;;\r\nkept;;gone.jpg\r\n",
    );
    let error = dataset.with_changes(&[add(0, "more")]).err().unwrap();
    assert!(error.cause().contains("another program"), "{error}");
    let dataset = changed(&dataset, add(1, "bee"));
    let expected =
        "Caption;note;file_name;image_id\ntheirs;!;a.jpg;\nkept;;gone.jpg;\nbee;;b.jpg;\n";
    assert_eq!(folder.read("boustro-captions.csv").unwrap(), expected);
    assert!(dataset.changed_file().unwrap().ends_with("boustro-captions.csv"));

    let folder = Folder::with(&[("a.jpg", ""), ("a.txt", "one"), ("b.jpg", "")]);
    let dataset = folder.open("");
    folder.write("b.txt", "theirs");
    assert!(dataset.changed_file().unwrap().ends_with("b.txt"));
    assert!(dataset.with_changes(&[add(1, "mine")]).is_err());
    assert_eq!(folder.read("b.txt").unwrap(), "theirs");
}

#[test]
fn a_table_that_cannot_be_read_is_reported_and_never_written() {
    let folder = Folder::with(&[
        ("a.jpg", ""),
        ("boustro-captions.csv", "file_name,caption\na.jpg,one, two\n"),
    ]);
    let dataset = folder.open("");
    assert!(dataset.catalog().warnings.concat().contains("more cells than the header"));
    assert!(dataset.with_changes(&[add(0, "x")]).is_err());
    assert!(folder.read("boustro-captions.csv").unwrap().ends_with("one, two\n"));
}

#[test]
fn a_models_words_are_no_references_until_a_person_accepts_them() {
    let folder = Folder::with(&[
        ("a.jpg", ""),
        ("a.txt", "mine"),
        ("b.jpg", ""),
        ("c.jpg", ""),
        ("d.jpg", ""),
    ]);
    let captions = Vec::from_iter((0..4).map(|image| (image, "a guess".to_owned())));
    assert_eq!(folder.open("").write_generated_sidecars(&captions, "model"), Ok(3));
    assert_eq!(folder.read("a.txt").unwrap() + &folder.read("b.txt").unwrap(), "minea guess\n");
    folder.write(
        "captions.csv",
        "image_id,split,caption,cider,lambda_sensitivity\na.jpg,,a guess,1,0\n",
    );
    folder.write("d.txt", "corrected in another program");
    let dataset = folder.open("");
    assert_eq!(
        texts(&dataset),
        [vec!["mine"], vec![], vec![], vec!["corrected in another program"]]
    );
    changed(&dataset, add(1, "a guess"));
    assert_eq!(texts(&folder.open(""))[1..3], [vec!["a guess"], vec![]]);
}

#[test]
fn tags_and_a_held_out_share_are_stored_and_undone() {
    let names = Vec::from_iter((0..11).map(|number| format!("{number:02}.jpg")));
    let folder = Folder::with(&Vec::from_iter(names.iter().map(|name| (&**name, ""))));
    let mut changes = Vec::from_iter((0..10).map(|image| add(image, "a photo")));
    changes.extend(["right", "night"].map(|tag| Change::Tag {
        image: 3,
        tag: tag.into(),
        is_set: true,
    }));
    changes.push(Change::HoldOut { image: 3, is_held_out: true });
    let (dataset, _) = folder.open("").with_changes(&changes).unwrap();
    let (dataset, undo) = dataset.with_changes(&[Change::HoldOutShare(0.3)]).unwrap();
    let held_out =
        |dataset: &Dataset| crate::evaluate::images_in(dataset.catalog(), Some(Split::Val));
    let again = folder.open("");
    assert!(
        held_out(&again).len() == 3
            && held_out(&again).contains(&3)
            && !held_out(&again).contains(&10)
    );
    assert_eq!(again.tags()[&3], ["right", "night"]);
    dataset.with_changes(&undo).unwrap();
    assert_eq!(
        folder.read("boustro-labels.csv").unwrap(),
        "file_name,image_id,split,tags\n03.jpg,,val,right; night\n"
    );
}
