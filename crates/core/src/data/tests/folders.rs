//! Tests of opening untidy folders: the right files are chosen, and nothing is mispaired.

use super::*;

/// Each image as `id photo split [captions]`, with `-` for what it lacks.
pub fn contents(dataset: &Dataset, root: &TempDir) -> Vec<String> {
    let line = |image: &ImageRecord| {
        let photo = image.photo.as_ref().map_or("-".into(), |photo| {
            photo.strip_prefix(root.path()).unwrap().to_string_lossy().replace('\\', "/")
        });
        let captions: Vec<_> = image.references.iter().map(Reference::text).collect();
        format!(
            "{} {photo} {} [{}]",
            image.id,
            image.split.map_or("-".into(), |split| split.to_string()),
            captions.join("; ")
        )
    };
    dataset.catalog().images.iter().map(line).collect()
}

#[track_caller]
pub fn assert_opens_as(files: &[(&str, &str)], expected: &[&str]) -> Dataset {
    let root = folder(files);
    let dataset = open(root.path());
    assert_eq!(contents(&dataset, &root), expected, "{:?}", dataset.catalog().warnings);
    dataset
}

fn coco(id: u8, file: &str) -> String {
    format!(
        r#"{{"images": [{{"id": {id}, "file_name": "{file}"}}], "annotations": [{{"image_id": {id}, "caption": "about {id}"}}]}}"#
    )
}

#[test]
fn cocos_downloads_open_as_they_unpack() {
    let dataset = assert_opens_as(
        &[
            ("annotations/captions_train2017.json", &coco(9, "000000000009.jpg")),
            ("annotations/captions_val2017.json", &coco(139, "000000000139.jpg")),
            (
                "annotations/instances_val2017.json",
                r#"{"images": [], "annotations": [{"bbox": []}]}"#,
            ),
            ("val2017/000000000139.jpg", ""),
            ("README.md", "# COCO\n2017, a good year\n"),
            ("results.json", r#"[{"image_id": 139, "caption": "a guess"}]"#),
        ],
        &["139 val2017/000000000139.jpg val [about 139]"],
    );
    assert_eq!(dataset.catalog().warnings, [""; 0]);

    let karpathy = r#"{"images": [{"cocoid": 42, "filepath": "val2014", "filename": "COCO_val2014_000000000042.jpg", "split": "test", "sentences": [{"raw": "a dog"}]}]}"#;
    for photo in ["val2014/COCO_val2014_000000000042.jpg", "train2017/000000000042.jpg"] {
        let files = [
            ("dataset_coco.json", karpathy),
            ("captions_val2014.json", &coco(42, "x.jpg")),
            (photo, ""),
        ];
        assert_opens_as(&files, &[&format!("42 {photo} test [a dog]")]);
    }
}

#[test]
fn flickr8k_gets_its_splits_and_not_its_lemmas() {
    let files = [
        ("text/Flickr8k.lemma.token.txt", "1_a.jpg#0\tdog run\n2_b.jpg#0\tcat sit\n"),
        ("text/Flickr8k.token.txt", "1_a.jpg#0\tdogs run\n2_b.jpg#0\tcats sit\n"),
        ("text/Flickr_8k.trainImages.txt", "1_a.jpg\n"),
        ("text/Flickr_8k.devImages.txt", "2_b.jpg\n"),
        ("photos/1_a.jpg", ""),
    ];
    let dataset = assert_opens_as(
        &files,
        &["1_a.jpg photos/1_a.jpg train [dogs run]", "2_b.jpg - val [cats sit]"],
    );
    assert_warns(&dataset, "lemma.token.txt: image 1_a.jpg is in another captions file");
    let alone = read_references(&folder(&files).path().join(files[1].0)).unwrap();
    assert_eq!(alone.images[1].split, Some(Split::Val));
}

const NAMESAKES: [(&str, &str); 8] = [
    ("000000000005.jpg", ""),
    ("007.png", ""),
    ("1.jpg", ""),
    ("7.jpg", ""),
    ("a/000000000005.jpg", ""),
    ("a/1.jpg", ""),
    ("b/1.jpg", ""),
    ("b/dog.JPG", ""),
];

#[test]
fn namesakes_keep_their_own_ids_and_features() {
    let root = folder(&NAMESAKES);
    let ids: Vec<_> =
        open(root.path()).catalog().images.iter().map(|image| image.id.clone()).collect();
    let spelled: Vec<_> = ids.iter().map(ImageId::to_string).collect();
    assert_eq!(
        spelled,
        [
            "./000000000005.jpg",
            "007.png",
            "1.jpg",
            "7.jpg",
            "a/000000000005.jpg",
            "a/1.jpg",
            "b/1.jpg",
            "dog.JPG"
        ]
    );

    let apart = folder(&[]);
    write(&apart.path().join("pack"), pack_of(&ids, "mine"));
    let paths = DataPaths {
        features: Some(apart.path().into()),
        images: Some(root.path().into()),
        ..DataPaths::default()
    };
    let from_parts = Dataset::open(&paths).unwrap();
    write(&root.path().join("regions/pack"), pack_of(&ids, "mine"));
    for dataset in [from_parts, open(root.path())] {
        assert_eq!((dataset.len(), &dataset.catalog().warnings[..]), (8, &[][..]));
        for (position, (name, _)) in NAMESAKES.iter().enumerate() {
            assert_eq!(dataset.catalog().images[position].photo, Some(root.path().join(name)));
            assert_eq!(regions_of(&dataset, &spelled[position]).features, [position as f32]);
        }
        assert_eq!(dataset.catalog().position(&ImageId::Number(7)), None);
    }
}

#[test]
fn captions_go_to_the_photo_that_they_name_or_to_none() {
    let table =
        "image,caption\n1.jpg,top\nb/1.jpg,in b\nc/1.jpg,absent\n7,either\ndog.jpg,any case\n";
    let dataset = assert_opens_as(
        &[&NAMESAKES[1..], &[("captions.csv", table)]].concat(),
        &[
            "1.jpg 1.jpg - [top]",
            "b/1.jpg b/1.jpg - [in b]",
            "c/1.jpg - - [absent]",
            "7 - - [either]",
            "dog.jpg b/dog.JPG - [any case]",
            "007.png 007.png - []",
            "7.jpg 7.jpg - []",
            "5 a/000000000005.jpg - []",
            "a/1.jpg a/1.jpg - []",
        ],
    );
    assert_warns(&dataset, "do not tell these photos apart");
    // The file name counts, not the id.
    let files = [("captions.json", &*coco(1, "2.jpg")), ("1.jpg", ""), ("2.jpg", "")];
    assert_opens_as(&files, &["1 2.jpg - [about 1]", "1.jpg 1.jpg - []"]);
}

#[test]
fn one_of_the_captions_folders_or_a_renamed_one_can_be_named() {
    let root = folder(&[
        ("c.csv", "image,caption\na/1.jpg,a1\nb/1.jpg,b1\nb/2.jpg,b2\n"),
        ("a/1.jpg", ""),
        ("a/2.jpg", ""),
        ("moved/2.jpg", ""),
    ]);
    let photos = |images: &str| {
        let paths = DataPaths {
            captions: Some(root.path().join("c.csv")),
            images: Some(root.path().join(images)),
            ..DataPaths::default()
        };
        contents(&Dataset::open(&paths).unwrap(), &root)
    };
    assert_eq!(
        photos("a"),
        ["a/1.jpg a/1.jpg - [a1]", "b/1.jpg - - [b1]", "b/2.jpg - - [b2]", "2.jpg a/2.jpg - []"]
    );
    assert_eq!(photos("moved")[2], "b/2.jpg moved/2.jpg - [b2]");
}

#[test]
fn each_splits_metadata_describes_its_own_folder() {
    let record = |text| format!(r#"{{"file_name": "1.jpg", "text": "{text}"}}"#);
    assert_opens_as(
        &[
            ("test/metadata.jsonl", &record("a cat")),
            ("test/1.jpg", ""),
            ("train/metadata.jsonl", &record("a dog")),
            ("train/1.jpg", ""),
        ],
        &["test/1.jpg test/1.jpg test [a cat]", "train/1.jpg train/1.jpg train [a dog]"],
    );
}

#[test]
fn a_text_beside_a_photo_holds_its_captions() {
    let dataset = assert_opens_as(
        &[
            ("a.jpg", ""),
            ("a.txt", "\u{feff}a dog\r\n\r\nit runs\r\n"),
            ("b.jpg", ""),
            ("b.png", ""),
            ("b.txt", "which one?"),
            ("b.png.txt", "the PNG"),
            ("c.jpg", ""),
            ("c.txt", "0 0.5 0.5 0.2 0.1"),
        ],
        &[
            "a.jpg a.jpg - [a dog; it runs]",
            "b.jpg b.jpg - []",
            "b.png b.png - [the PNG]",
            "c.jpg c.jpg - []",
        ],
    );
    assert_warns(&dataset, "b.txt");
    assert_warns(&dataset, "c.txt: the file holds no words");
}

#[test]
fn captions_that_lie_with_their_photos_are_read_or_named() {
    let dataset = assert_opens_as(
        &[
            ("a.jfif", ""),
            ("a.txt", "A dog. It runs.\n\nBehind it is a wall."),
            ("b.jpg", ""),
            ("b.json", r#"{"caption": "a cat", "tags": ["sofa"]}"#),
            ("c.heic", ""),
            ("c.jpg", ""),
            ("c.json", r#"{"caption": "as downloaded", "key": "c"}"#),
            ("c.txt", "a bus"),
            ("captions/x/d.txt", "a boat"),
            ("images/x/d.jpg", ""),
            ("images/x/e.jpg", ""),
            ("labels/x/d.txt", "0 0.5 0.5 0.2 0.1"),
            ("ocr/e.txt", "no parking at any time"),
        ],
        &[
            "a.jfif a.jfif - [A dog. It runs.\n\nBehind it is a wall.]",
            "b.jpg b.jpg - [a cat]",
            "c.heic c.heic - []",
            "c.jpg c.jpg - [a bus]",
            "d.jpg images/x/d.jpg - [a boat]",
            "e.jpg images/x/e.jpg - []",
        ],
    );
    assert_warns(&dataset, "e.txt");
    assert_warns(&dataset, crate::advice::NAME_SIDECARS);
    let root = folder(&[("b.jpg", ""), ("b.json", r#"{"caption": "a cat"}"#)]);
    let guess = [(0, "a guess".to_owned())];
    assert_eq!(open(root.path()).corrected().write_generated_sidecars(&guess, "model").unwrap(), 0);
    assert_opens_as(
        &[
            ("meta_clean.json", r#"{"/content/set/x/a.jpg": {"caption": "a dog"}}"#),
            ("x/a.jpg", ""),
        ],
        &["/content/set/x/a.jpg x/a.jpg - [a dog]"],
    );
}

#[test]
fn thumbnails_recycle_bins_and_clips_are_not_photos() {
    let files = [
        ("a.jpg", ""),
        ("a.MOV", "\0\0\0\x14ftypqt  "),
        ("@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg", ""),
        ("#recycle/b.jpg", ""),
        ("@Recycle/c.jpg", ""),
        ("$Recycle.Bin/d.jpg", ""),
        ("Thumbs.db", "\0"),
    ];
    assert_eq!(assert_opens_as(&files, &["a.jpg a.jpg - []"]).catalog().warnings, [""; 0]);
    let raw = assert_opens_as(&[("a.jpg", ""), ("a.DNG", "II*\0")], &["a.jpg a.jpg - []"]);
    assert_warns(&raw, "a.DNG: this is a camera's raw file");
}

#[test]
fn a_moved_or_converted_photo_is_joined_if_only_one_fits() {
    let table = "image,caption\nD:\\old\\a.jpg,a\nb.HEIC,b\nc.HEIC,c\nold/x/1.png,x\nold/y/1.png,y\n\
                 d.HEIC,d\ntrain/2.jpg,held\ne5,e";
    let photos = [
        "new/a.jpg",
        "b.jpg",
        "c.HEIC.jpg",
        "new/x/1.jpg",
        "new/y/1.jpg",
        "d.jpg",
        "d.png",
        "test/2.jpg",
        "e5.jpg",
        "e5.heic",
    ];
    let root = folder(&[&photos.map(|name| (name, ""))[..], &[("captions.csv", table)]].concat());
    let dataset = open(root.path());
    let joined = contents(&dataset, &root);
    let joined = Vec::from_iter(joined[..8].iter().map(|line| line.split(' ').nth(1).unwrap()));
    assert_eq!(
        joined,
        ["new/a.jpg", "b.jpg", "c.HEIC.jpg", "new/x/1.jpg", "new/y/1.jpg", "-", "-", "e5.jpg"]
    );
    assert_warns(&dataset, "b.jpg as b.HEIC");
}

#[test]
fn a_bad_file_in_a_folder_is_a_warning_and_browsing_goes_on() {
    let root = folder(&[
        ("good.jpg", ""),
        ("features.hdf5", "<html>"),
        ("captions.csv", "image,caption\n,a dog"),
    ]);
    write(&root.path().join("cut.jpg"), &fs::read(fixture("made/rotated.jpg")).unwrap()[..680]);
    let dataset = open(root.path());
    assert_warns(&dataset, "features.hdf5: this is a web page");
    assert_warns(&dataset, "captions.csv: line 2 names no image");
    assert!(dataset.photo(0).unwrap_err().to_string().contains("cut.jpg: the file is damaged"));
    assert_eq!(dataset.photo(1).unwrap().dimensions(), (32, 16));
    assert!(try_open(root.path().join("captions.csv")).is_err());
    assert!(
        try_open(folder(&[]).path())
            .err()
            .unwrap()
            .cause()
            .contains("no features, captions or photos")
    );
}

#[test]
fn a_data_set_in_memory_needs_no_disk() {
    let files = [
        ("captions.csv", b"image,caption\ndog.jpg,a dog".to_vec()),
        ("regions", pack_of(&[ImageId::parse("dog.jpg")], "mine")),
        ("photos/dog.jpg", fs::read(fixture("made/cmyk.jpg")).unwrap()),
    ];
    let dataset = Dataset::from_memory(
        "demo",
        files.map(|(name, bytes)| (name.into(), Bytes::new(bytes))).into(),
    )
    .unwrap();
    assert_eq!(
        (dataset.len(), dataset.photo(0).unwrap().width(), dataset.regions(0).unwrap().count()),
        (1, 32, 1)
    );
    let sent: Catalog = serde_json::from_value(serde_json::json!(dataset.catalog())).unwrap();
    assert_eq!(
        (sent.position(&ImageId::parse("dog")), &sent.images),
        (Some(0), &dataset.catalog().images)
    );
}
