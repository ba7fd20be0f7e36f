//! Tests of storing corrections: where they go, what they leave alone, and that they are read back.

use tempfile::TempDir;

use super::*;
use crate::{
    Dataset, ImageId,
    data::{
        read_references,
        tests::{folder, open, write},
    },
};

struct Folder(TempDir);

impl Folder {
    /// Files without content are photos.
    fn with(files: &[(&str, &str)]) -> Self {
        Self(folder(files))
    }

    fn write(&self, name: &str, text: &str) {
        write(&self.0.path().join(name), text);
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.0.path().join(name)).ok().map(|text| text.replace('\u{feff}', ""))
    }

    fn open(&self, name: &str) -> Dataset {
        open(self.0.path().join(name))
    }
}

fn edit(image: &str, edit: Edit) -> Change {
    Change::Image(ImageId::Name(image.into()), edit)
}

fn add(image: &str, text: &str) -> Change {
    edit(image, Edit::reference("", text))
}

fn rate(image: &str, caption: &str, old: Option<Rating>, new: Rating) -> Change {
    edit(image, Edit::Rating { caption: caption.into(), old, new: Some(new) })
}

impl Dataset {
    fn make(&self, changes: &[Change]) -> Result<(Self, Vec<Change>)> {
        self.with_changes(changes, OnConflict::Refuse)
    }
}

fn changed(dataset: &Dataset, change: Change) -> Dataset {
    dataset.make(&[change]).unwrap().0
}

fn texts(dataset: &Dataset) -> Vec<Vec<&str>> {
    dataset.catalog().images.iter().map(|image| image.texts()).collect()
}

#[test]
fn a_bare_folder_gets_a_table_that_is_found_however_the_photos_are_opened() {
    let folder = Folder::with(&[("a/1.jpg", ""), ("a/2.jpg", ""), ("b/1.jpg", "")]);
    let dataset = changed(&folder.open("a"), add("1.jpg", " =one,  \"quoted\" "));
    let (dataset, undo) = dataset.make(&[add("2.jpg", "two")]).unwrap();
    let table = "file_name,image_id,caption\n1.jpg,,\"'=one, \"\"quoted\"\"\"\n";
    assert_eq!(folder.read("a/boustro-captions.csv").unwrap(), format!("{table}2.jpg,,two\n"));
    assert_eq!(texts(&folder.open("")), [vec!["=one, \"quoted\""], vec!["two"], vec![]]);
    assert_eq!(texts(&folder.open("a/2.jpg")), [["two"]]);
    assert_eq!(read_references(&folder.0.path().join("a")).unwrap().images[1].texts(), ["two"]);
    assert!(!dataset.corrected().has_changed_files());

    dataset.make(&undo).unwrap();
    assert_eq!(folder.read("a/boustro-captions.csv").unwrap(), table);
}

#[test]
fn an_annotation_file_is_left_alone_and_its_corrections_are_announced() {
    let own = r#"{"images": [{"id": 7, "file_name": "x.jpg"}, {"id": 8, "file_name": "y.jpg"}],
        "annotations": [{"image_id": 7, "caption": "old "}, {"image_id": 8, "caption": "bad"}]}"#;
    let folder = Folder::with(&[("notes/captions.json", own), ("x.jpg", ""), ("y.jpg", "")]);
    let replace = |id, old, new| Change::Image(ImageId::Number(id), Edit::reference(old, new));
    let (dataset, undo) =
        folder.open("").make(&[replace(7, "old ", "new"), replace(8, "bad", "")]).unwrap();
    assert_eq!(folder.read("notes/captions.json").unwrap(), own);
    for name in ["", "notes/captions.json"] {
        let again = folder.open(name);
        assert_eq!(texts(&again), [vec!["new"], vec![]]);
        assert!(
            again.catalog().warnings.concat().contains("replace the references of these images: 7")
        );
    }
    assert_eq!(texts(&dataset.make(&undo).unwrap().0), [["old "], ["bad"]]);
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
    folder.open("").make(&[add("a.jpg", "two"), add("b.jpg", "bee"), add("c.png", "sea")]).unwrap();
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
    let dataset = changed(&folder.open(""), add("a.jpg", "mine"));
    // As a spreadsheet saves it, with a column more and a photo that is not here.
    folder.write(
        "boustro-captions.csv",
        "Caption;note;file_name\r\ntheirs;!;a.jpg\r\n;;\r\nkept;;gone.jpg\r\n",
    );
    let error = dataset.make(&[edit("a.jpg", Edit::reference("mine", "more"))]).err().unwrap();
    assert!(error.cause().contains("someone else"), "{error}");
    let dataset = changed(&dataset, add("b.jpg", "bee"));
    let expected =
        "Caption;note;file_name;image_id\ntheirs;!;a.jpg;\nkept;;gone.jpg;\nbee;;b.jpg;\n";
    assert_eq!(folder.read("boustro-captions.csv").unwrap(), expected);
    assert_eq!(texts(&dataset.refreshed().unwrap().0), [["theirs"], ["bee"]]);

    let folder = Folder::with(&[("a.jpg", ""), ("a.txt", "one"), ("b.jpg", "")]);
    let dataset = folder.open("");
    folder.write("b.txt", "theirs");
    let (refreshed, _) = dataset.refreshed().unwrap();
    assert_eq!(texts(&refreshed), [["one"], ["theirs"]]);
    assert!(refreshed.refreshed().is_none());
    changed(&dataset, add("b.jpg", "mine"));
    assert_eq!(folder.read("b.txt").unwrap(), "theirs\nmine\n");
}

#[test]
fn a_table_that_cannot_be_read_is_reported_and_never_written() {
    let folder = Folder::with(&[
        ("a.jpg", ""),
        ("boustro-captions.csv", "file_name,caption\na.jpg,one, two\n"),
    ]);
    let dataset = folder.open("");
    assert!(dataset.catalog().warnings.concat().contains("more cells than the header"));
    assert!(dataset.make(&[add("a.jpg", "x")]).is_err());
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
    assert_eq!(folder.open("").corrected().write_generated_sidecars(&captions, "model"), Ok(3));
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
    changed(&dataset, add("b.jpg", "a guess"));
    assert_eq!(texts(&folder.open(""))[1..3], [vec!["a guess"], vec![]]);
}

#[test]
fn tags_and_a_held_out_share_are_stored_and_undone() {
    let names = Vec::from_iter((0..11).map(|number| format!("{number:02}.jpg")));
    let folder = Folder::with(&Vec::from_iter(names.iter().map(|name| (&**name, ""))));
    let mut changes = Vec::from_iter(names[..10].iter().map(|name| add(name, "a photo")));
    let night = Edit::Tag { tag: "night".into(), is_set: true };
    changes.extend([night, Edit::HoldOut(true)].map(|it| edit("03.jpg", it)));
    changes.push(rate("03.jpg", "a cow", None, Rating::Right));
    let (dataset, _) = folder.open("").make(&changes).unwrap();
    let (dataset, undo) = dataset.make(&[Change::HoldOutShare(0.3)]).unwrap();
    let held_out =
        |dataset: &Dataset| crate::evaluate::images_in(dataset.catalog(), Some(Split::Val));
    let again = folder.open("");
    assert!(
        held_out(&again).len() == 3
            && held_out(&again).contains(&3)
            && !held_out(&again).contains(&10)
    );
    assert_eq!(again.corrected().labels()[&3].tags_cell(), "right; night");
    dataset.make(&undo).unwrap();
    assert_eq!(
        folder.read("boustro-labels.csv").unwrap(),
        "file_name,image_id,split,tags\n03.jpg,,val,\"right; night\"\n"
    );
}

#[test]
fn an_undo_takes_back_only_its_own_change_and_a_repeat_changes_nothing() {
    let folder = Folder::with(&[("a.jpg", "")]);
    let (first, second) = (folder.open(""), folder.open(""));
    let (first, undo) = first.make(&[add("a.jpg", "mine")]).unwrap();
    assert_eq!(first.make(&[add("a.jpg", "mine")]).unwrap().1, []);
    changed(&second, add("a.jpg", "theirs"));
    let (first, redo) = first.make(&undo).unwrap();
    assert_eq!(texts(&folder.open("")), [["theirs"]]);
    assert_eq!(texts(&first.make(&redo).unwrap().0), [["mine", "theirs"]]);
}

#[test]
fn a_change_finds_its_photo_after_others_are_added_and_never_another() {
    let folder = Folder::with(&[("b.jpg", "")]);
    let change = [add("b.jpg", "bee")];
    fs::copy(folder.0.path().join("b.jpg"), folder.0.path().join("a.jpg")).unwrap();
    assert_eq!(texts(&folder.open("").make(&change).unwrap().0), [vec![], vec!["bee"]]);
    let other = Folder::with(&[("b.png", "")]);
    assert!(other.open("").make(&change).err().unwrap().cause().contains("no image b.jpg"));
}

#[test]
fn a_rating_belongs_to_its_caption_and_does_not_replace_one_unseen() {
    let old_labels = "file_name,image_id,split,tags\nb.jpg,,,night; wrong\n";
    let folder = Folder::with(&[("a.jpg", ""), ("b.jpg", ""), ("boustro-labels.csv", old_labels)]);
    let (first, second) = (folder.open(""), folder.open(""));
    changed(&first, rate("a.jpg", "a cow", None, Rating::Wrong));
    let rival = [rate("a.jpg", "a cow", None, Rating::Partly)];
    assert!(second.make(&rival).err().unwrap().cause().contains("as wrong"));
    second.with_changes(&rival, OnConflict::Override).unwrap();
    changed(&first, rate("a.jpg", "a horse", None, Rating::Right));

    let ratings = |image| {
        let labels = &folder.open("").corrected().labels()[&image].clone();
        ["a cow", "a horse", "a dog"].map(|caption| labels.rating_of(caption))
    };
    assert_eq!(ratings(0), [Some(Rating::Partly), Some(Rating::Right), None]);
    assert!(folder.read("boustro-labels.csv").unwrap().ends_with("\na.jpg,,,right\n"));
    // An earlier release did not record the caption.
    assert_eq!(ratings(1), [Some(Rating::Wrong); 3]);
}

#[test]
fn a_preference_holds_for_its_two_captions_in_either_order() {
    let folder = Folder::with(&[("a.jpg", "")]);
    let pair = |texts: [&str; 2]| texts.map(String::from);
    let choose =
        |texts, new| edit("a.jpg", Edit::Preference { captions: pair(texts), old: None, new });
    let (first, second) = (folder.open(""), folder.open(""));
    let (first, undo) =
        first.make(&[choose(["=a cow", "A dog, sitting."], Some(Better::Second))]).unwrap();
    let table = "file_name,image_id,better,first_caption,second_caption\na.jpg,,second,'=a cow,\"A dog, sitting.\"\n";
    assert_eq!(folder.read("boustro-preferences.csv").unwrap(), table);
    assert_eq!(folder.read("boustro-labels.csv"), None);

    let again = changed(&folder.open(""), rate("a.jpg", "a cow", None, Rating::Wrong));
    assert!(again.catalog().warnings.is_empty() && texts(&again)[0].is_empty());
    let stored = &folder.open("").corrected().labels()[&0].preferences.clone();
    assert_eq!(stored.between(&pair(["A dog, sitting.", "=a cow"])), Some(Better::First));
    assert_eq!(stored.between(&pair(["A dog, sitting.", "a cow"])), None);

    let rival = choose(["A dog, sitting.", "=a cow"], Some(Better::Second));
    assert!(second.make(&[rival]).err().unwrap().cause().contains("someone else"));
    first.make(&undo).unwrap();
    assert_eq!(folder.read("boustro-preferences.csv"), None);
}

#[test]
fn nothing_is_written_where_a_renamed_folder_was() {
    let folder = Folder::with(&[("old/a.jpg", ""), ("old/b.jpg", "")]);
    let dataset = changed(&folder.open("old"), add("a.jpg", "one"));
    let [old, new] = ["old", "new"].map(|name| folder.0.path().join(name));
    fs::rename(&old, new).unwrap();
    let refusal = || dataset.make(&[add("b.jpg", "two")]).err().unwrap();
    assert!(refusal().cause().contains("renamed") && !old.exists());
    let (refreshed, _) = dataset.refreshed().unwrap();
    assert_eq!(
        (refreshed.corrected().stale_path(), &texts(&refreshed)[0]),
        (Some(&*old), &vec!["one"])
    );
    fs::create_dir(&old).unwrap();
    assert!(refusal().cause().contains("renamed"));
    assert_eq!(fs::read_dir(&old).unwrap().count(), 0);
}

#[test]
fn any_file_name_keeps_its_corrections() {
    let names = [" lead.jpg", "'=a.jpg", "-a.jpg", ";=1+1.jpg", "@a.jpg", "lead.jpg"];
    let folder = Folder::with(&names.map(|name| (name, "")));
    let dataset = folder.open("");
    let ids = dataset.catalog().images.iter().map(|image| image.id.clone());
    let change = |(id, name)| Change::Image(id, Edit::reference("", &format!("of {name:?}")));
    dataset.make(&Vec::from_iter(ids.zip(names).map(change))).unwrap();
    assert_eq!(texts(&folder.open("")), names.map(|name| [format!("of {name:?}")]));
}

#[test]
fn a_table_that_boustro_wrote_is_read_without_the_apostrophes_for_spreadsheets() {
    let names = ["-a.jpg", "@a.jpg", "a.jpg"];
    let folder = Folder::with(&names.map(|name| (name, "")));
    let rows = [["image", "caption"]].into_iter().chain(names.map(|name| [name, "-5 degrees"]));
    let rows = Vec::from_iter(rows.map(|row| row.map(String::from).to_vec()));
    let text = crate::formats::spreadsheet::to_text(&rows, b',');
    folder.write("captions.csv", &text);
    assert!(folder.read("captions.csv").unwrap().contains("'@a.jpg,'-5 degrees"));
    let dataset = folder.open("");
    assert_eq!(texts(&dataset), [["-5 degrees"]; 3]);
}

#[test]
fn own_captions_replace_a_models_text_beside_a_photo_and_are_then_corrected_there() {
    let folder = Folder::with(&[("a.jpg", ""), ("b.jpg", "")]);
    let dataset = changed(&folder.open(""), add("a.jpg", "mine"));
    let guesses = [0, 1].map(|image| (image, "a guess".to_owned()));
    dataset.corrected().write_generated_sidecars(&guesses, "model").unwrap();
    assert_eq!(dataset.corrected().write_own_sidecars(&[0, 1]), Ok(1));
    assert_eq!(folder.read("a.txt").unwrap() + &folder.read("b.txt").unwrap(), "mine\na guess\n");
    let (dataset, warnings) = dataset.refreshed().unwrap();
    assert_eq!((texts(&dataset), warnings), (vec![vec!["mine"], vec![]], vec![]));

    changed(&dataset, edit("a.jpg", Edit::reference("mine", "better")));
    assert_eq!(folder.read("a.txt").unwrap(), "better\n");
    assert_eq!(folder.read("boustro-captions.csv"), None);
}

#[test]
fn a_snapshot_brings_back_sidecars_and_held_out_photos() {
    let folder = Folder::with(&[("a.jpg", ""), ("a.txt", "one"), ("b.jpg", ""), ("c.jpg", "")]);
    let before = changed(&folder.open(""), edit("b.jpg", Edit::HoldOut(true)));
    before.corrected().snapshot().write(folder.0.path()).unwrap();
    let later = [
        edit("a.jpg", Edit::reference("one", "two")),
        edit("a.jpg", Edit::HoldOut(true)),
        edit("b.jpg", Edit::HoldOut(false)),
        add("c.jpg", "three"),
    ];
    before.make(&later).unwrap();
    let mut after = folder.open("");
    after.corrected_mut().go_back_to(&Snapshot::read(folder.0.path()).unwrap().unwrap()).unwrap();
    assert_eq!(after.catalog().images, before.catalog().images);
}

/// Set for the processes that the next test starts: a folder, and which half of it to correct.
const WRITER: &str = "BOUSTRO_TEST_WRITER";

#[test]
fn two_processes_correct_one_folder_and_lose_nothing() {
    let names = Vec::from_iter((0..100).map(|number| format!("{number:02}.jpg")));
    if let Ok(task) = std::env::var(WRITER) {
        let (half, path) = task.split_once(' ').unwrap();
        let own = names.iter().skip(half.parse().unwrap()).step_by(2);
        own.fold(open(path), |dataset, name| changed(&dataset, add(name, name)));
        return;
    }
    let folder = Folder::with(&Vec::from_iter(names.iter().map(|name| (&**name, ""))));
    let writers = [0, 1].map(|half| {
        std::process::Command::new(std::env::current_exe().unwrap())
            .arg("two_processes_correct_one_folder")
            .env(WRITER, format!("{half} {}", folder.0.path().display()))
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap()
    });
    assert_eq!(writers.map(|mut writer| writer.wait().unwrap().success()), [true; 2]);
    assert_eq!(texts(&folder.open("")).concat(), names);
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), names.len() + 1);
}

#[test]
fn descriptions_json_files_and_folders_of_texts_take_corrections_without_loss() {
    let json = r#"{"caption": "a cat", "tags": ["sofa"]}"#;
    let folder = Folder::with(&[
        ("images/a.jpg", ""),
        ("images/a.txt", "A dog. It runs.\n\nBehind it is a wall."),
        ("images/b.jpg", ""),
        ("images/b.json", json),
        ("images/c.jpg", ""),
        ("captions/c.txt", "a bus"),
    ]);
    let changes = ["a.jpg", "b.jpg", "c.jpg"].map(|image| add(image, "more"));
    folder.open("").make(&changes).unwrap();
    assert_eq!(
        texts(&folder.open("")),
        [["A dog. It runs. Behind it is a wall.", "more"], ["a cat", "more"], ["a bus", "more"]]
    );
    assert_eq!(folder.read("images/b.json").unwrap(), json);
}
