//! Tests that a held-out image stays held out, whether a list, a folder or a captions file says so.

use super::*;

const TABLE: (&str, &str) =
    ("captions.csv", "image,caption\na.jpg,a dog\nb.jpg,a cat\nc d.jpg,a hen\n");
const PHOTOS: [(&str, &str); 3] = [("a.jpg", ""), ("b.jpg", ""), ("c d.jpg", "")];

/// The splits of the images, in the order of their file names.
fn splits(dataset: &Dataset) -> String {
    let mut images: Vec<_> = dataset.catalog().images.iter().collect();
    images.sort_by_key(|image| names::stem(&image.id.to_string()).to_owned());
    let splits =
        images.iter().map(|image| image.split.map_or("-".into(), |split| split.to_string()));
    splits.collect::<Vec<_>>().join(" ")
}

#[test]
fn split_lists_work_in_every_layout_and_with_every_kind_of_captions() {
    let sidecars = [("a.txt", "a dog"), ("b.txt", "a cat"), ("c d.txt", "a hen")];
    let records =
        [("captions.json", r#"{"a.jpg": "a dog", "b.jpg": "a cat", "c d.jpg": "a hen"}"#)];
    let lists: [&[_]; 6] = [
        &[("splits.csv", "My splits, May\n\nsplit\timage\ntrain\ta\nval\tb\ntest\tc d")],
        &[("train.txt", "a\n"), ("val.txt", "\u{feff}B.JPG\r\n"), ("test.txt", "c d")],
        &[
            ("lists/train_ids.json", r#"["a"]"#),
            ("lists/dev.csv", "image\nb.jpg"),
            ("lists/test.lst", "c d.jpg 3"),
        ],
        &[("splits.json", r#"{"seed": 1, "train": ["a.jpg"], "val": ["b"], "test": ["c d"]}"#)],
        &[("split.csv", "file_name;split\na.jpg;train\nb.jpg;val\nc d.jpg;test")],
        // An image in two lists is held out.
        &[("train.txt", "a\nb\nc d"), ("val.txt", "b"), ("test.txt", "c d.jpg")],
    ];
    for captions in [&[TABLE][..], &sidecars, &records] {
        for lists in lists {
            let root = folder(&[&PHOTOS, captions, lists].concat());
            assert_eq!(splits(&open(root.path())), "train val test", "{captions:?} {lists:?}");
        }
    }
}

#[test]
fn lists_are_seen_when_the_captions_are_named() {
    let root = folder(&[TABLE, ("test.txt", "a"), ("photos/a.jpg", ""), ("photos/val.txt", "b")]);
    let captions = Some(root.path().join(TABLE.0));
    let paths =
        DataPaths { data: vec![root.path().join("photos")], captions, ..DataPaths::default() };
    assert_eq!(splits(&Dataset::open(&paths).unwrap()), "test val -");
}

#[test]
fn split_folders_work_with_every_kind_of_captions() {
    let photos = [("train/a.jpg", ""), ("Validation/x/b.jpg", ""), ("test/train/c d.jpg", "")];
    let one = |name: &str| format!("image,caption\n{name},a dog");
    let tables = [
        ("train/c.csv", &*one("a.jpg")),
        ("val/c.csv", &one("b.jpg")),
        ("test/c.json", r#"{"c d.jpg": "a"}"#),
    ];
    let cases: [&[_]; 5] = [
        &[&photos[..], &[("train/a.txt", "a dog"), ("Validation/x/b.txt", "a cat")]].concat(),
        // The folders hold images out, whatever the captions file is called.
        &[&photos[..], &[("training_captions.csv", TABLE.1)]].concat(),
        &tables,
        &[("c.csv", "image,caption\ntrain/a.jpg,a dog\nval/b.jpg,a cat\ntest/c.jpg,a hen")],
        &[TABLE, ("train_2024/a.jpg", ""), ("val_2024/b.jpg", ""), ("test_2024/c d.jpg", "")],
    ];
    for files in cases {
        assert_eq!(splits(&open(folder(files).path())), "train val test", "{files:?}");
    }
}

#[test]
fn a_folder_that_holds_everything_or_merely_mentions_a_split_is_none() {
    let root =
        folder(&[("test/a.jpg", ""), ("test/test shots/b.jpg", ""), ("test/c.csv", TABLE.1)]);
    assert_eq!(splits(&open(root.path())), "- - -");
}

#[test]
fn files_for_each_split_beside_a_file_of_all_captions_give_the_splits() {
    let files = [TABLE, ("test.csv", "image,caption\na.jpg,a dog"), ("train.csv", TABLE.1)];
    let dataset = open(folder(&files).path());
    assert_eq!(splits(&dataset), "test train train");
    assert_warns(&dataset, "in two splits, and are held out of training: a.jpg");
}

#[test]
fn a_list_that_is_not_understood_is_reported() {
    let root = folder(&[TABLE, ("split.csv", "image,split\na.jpg,train\nb.jpg,holdout")]);
    assert_warns(&open(root.path()), "so their rows are skipped: holdout");
    write(&root.path().join("val.txt"), b"caf\xe9.jpg");
    assert_warns(&open(root.path()), "val.txt: line 1 is not UTF-8");
}
