//! Tests that every file's ids and names lead to the right image, or are refused.

use serde_json::json;

use super::{features::array, folders::assert_opens_as, *};
use crate::{
    evaluate::match_results,
    formats::{pack::PhotoDigest, results},
};

/// COCO's layout. Each image's caption is `about` and its file.
fn coco(images: &[(u64, &str)]) -> String {
    let listed: Vec<_> =
        images.iter().map(|(id, file)| json!({"id": id, "file_name": file})).collect();
    let about =
        |(id, file): &(u64, &str)| json!({"image_id": id, "caption": format!("about {file}")});
    json!({"images": listed, "annotations": images.iter().map(about).collect::<Vec<_>>()})
        .to_string()
}

/// Karpathy's layout, with `imgid` counting from 0. The first image is for training.
fn karpathy(files: &[&str], first_cocoid: Option<u64>) -> String {
    let image = |(file, imgid): (&&str, u64)| {
        json!({"imgid": imgid, "cocoid": first_cocoid.map(|first| first + imgid), "filename": file,
            "split": if imgid == 0 { "train" } else { "test" }, "sentences": [{"raw": "a dog"}]})
    };
    json!({"images": files.iter().zip(0..).map(image).collect::<Vec<_>>()}).to_string()
}

/// The position of the image that each of the JSON `ids` of a results file means.
fn positions(captions: &str, ids: &str) -> Result<Vec<usize>> {
    let catalog = read_references(&folder(&[("c.json", captions)]).path().join("c.json"))?;
    let ids: Vec<serde_json::Value> = serde_json::from_str(ids).unwrap();
    let rows =
        ids.iter().zip(0..).map(|(id, row)| json!({"image_id": id, "caption": format!("{row}")}));
    let results = results::read(json!(rows.collect::<Vec<_>>()).to_string().as_bytes())?;
    let mut captions = match_results(&catalog, &results, None)?.captions;
    captions.sort_by(|one, other| one.1.cmp(&other.1));
    Ok(captions.into_iter().map(|(image, _)| image).collect())
}

/// Adds NumPy files whose features are their positions in `names`.
fn with_arrays(root: TempDir, names: &[&str]) -> TempDir {
    for (name, value) in names.iter().zip(0_u8..) {
        write(&root.path().join(format!("{name}.npy")), array(&[1, 5], [value.into(); 5]));
    }
    root
}

fn first_features(dataset: &Dataset) -> Vec<Option<f32>> {
    (0..dataset.len()).map(|index| Some(dataset.regions(index).ok()?.features[0])).collect()
}

#[test]
fn a_stated_file_name_beats_a_number_guessed_from_it() {
    let captions = coco(&[(1, "2.jpg"), (2, "3.jpg"), (3, "1.jpg")]);
    assert_eq!(positions(&captions, r#"["1.jpg", "photos/2.JPG", "3.jpg"]"#).unwrap(), [2, 0, 1]);
    assert_eq!(positions(&captions, r#"[1, "2", 3]"#).unwrap(), [0, 1, 2]);
    let other_files = coco(&[(1, "dog.jpg"), (2, "cat.jpg")]);
    assert!(positions(&other_files, r#"["1.jpg", "2.jpg"]"#).is_err());
}

#[test]
fn the_numbers_of_a_file_are_all_read_one_way() {
    // 1 and 2 are ids too, but 3 shows that the arrays are named after the photos.
    let captions = coco(&[(0, "1.jpg"), (1, "2.jpg"), (2, "3.jpg")]);
    let root = with_arrays(folder(&[("c.json", &captions)]), &["1", "2", "3"]);
    let dataset = open(root.path());
    assert_eq!(first_features(&dataset), [0., 1., 2.].map(Some));
    assert_warns(&dataset, "read as the photos' file names");
}

#[test]
fn arrays_that_fit_both_ids_and_photos_are_refused_with_both_readings() {
    let captions = coco(&[(1, "2.jpg"), (2, "1.jpg")]);
    let root = with_arrays(folder(&[("c.json", &captions)]), &["1", "2"]);
    let refusal = try_open(root.path()).err().unwrap().to_string();
    for words in ["ids (2 of 2 fit, and 1 is 2.jpg)", "file names (2 of 2 fit, and 1 is 1.jpg)"] {
        assert!(refusal.contains(words), "{refusal}");
    }
    let renamed = with_arrays(folder(&[("c.json", &captions)]), &["1.jpg", "2.jpg"]);
    assert_eq!(first_features(&open(renamed.path())), [1., 0.].map(Some));
}

#[test]
fn imgid_counts_where_it_clearly_fits() {
    let numbered = karpathy(&["1.jpg", "2.jpg", "3.jpg", "4.jpg"], None);
    assert_eq!(positions(&numbered, "[1, 2, 3]").unwrap(), [1, 2, 3]);
    assert_eq!(positions(&numbered, "[2, 3, 4]").unwrap(), [1, 2, 3]);
    let refusal = positions(&numbered, "[2, 3]").unwrap_err().to_string();
    assert!(refusal.contains("`imgid`") && refusal.contains("file names"), "{refusal}");

    let with_ids = karpathy(&["a.jpg", "b.jpg", "c.jpg"], Some(500));
    assert_eq!(positions(&with_ids, "[1, 2]").unwrap(), [1, 2]);
    // This is far more likely the id of an image that is not there.
    assert!(positions(&with_ids, "[2]").is_err());
}

#[test]
fn splits_that_each_count_from_one_keep_their_images_and_ids() {
    let files = [
        ("test.json", &*coco(&[(1, "cat.jpg")])),
        ("train.json", &coco(&[(1, "dog.jpg"), (2, "hen.jpg")])),
    ];
    let dataset = open(with_arrays(folder(&files), &["f/train/1", "f/train/2", "f/test/1"]).path());
    let catalog = dataset.catalog();
    assert_eq!((catalog.warnings.len(), dataset.len()), (0, 3));
    assert_eq!(json!(catalog.result_ids(&[1, 2])), json!([1, 2]));
    assert_eq!(json!(catalog.result_ids(&[0, 1, 2])), json!(["cat.jpg", "dog.jpg", 2]));
    let results = results::read(br#"[{"image_id": 1, "caption": "a"}]"#).unwrap();
    assert_eq!(match_results(catalog, &results, Some(Split::Test)).unwrap().captions[0].0, 0);
    assert!(match_results(catalog, &results, None).err().unwrap().cause().contains("several"));

    let root = with_arrays(folder(&files), &["f/train/1", "f/train/2", "f/test/1"]);
    assert_eq!(first_features(&open(root.path())), [2., 0., 1.].map(Some));
}

#[test]
fn accents_and_letter_case_are_spellings_of_one_name() {
    let table = "image,caption\ncafé.jpg,one\nP0.JPG,two\np0.jpg,three\n";
    let files = [
        ("c.csv", table),
        ("cafe\u{301}.jpg", ""),
        ("p0.jpg", ""),
        ("IMG.JPG", ""),
        ("img.caption", "four"),
    ];
    let root = folder(&files);
    let dataset = open(root.path());
    let counts = dataset
        .catalog()
        .images
        .iter()
        .map(|image| (image.references.len(), image.photo.is_some()));
    assert_eq!(counts.collect::<Vec<_>>(), [(1, true), (2, true), (1, true)]);
    assert_warns(&dataset, "taken for one image: P0.JPG and p0.jpg");
}

#[test]
#[cfg(target_os = "linux")]
fn two_photos_that_differ_in_letter_case_stay_two() {
    let files =
        [("c.csv", "image,caption\nA.jpg,big\na.jpg,small\n"), ("A.jpg", ""), ("a.jpg", "")];
    assert_opens_as(&files, &["A.jpg A.jpg - [big]", "a.jpg a.jpg - [small]"]);
}

#[test]
fn an_image_list_gives_ids_to_photos_without_captions() {
    let list = r#"{"licenses": [], "images": [{"id": 500, "file_name": "shot.jpg"}]}"#;
    assert_opens_as(&[("test.json", list), ("shot.jpg", "")], &["500 shot.jpg test []"]);
}

#[test]
fn extracted_features_follow_the_content_of_their_photos() {
    let photos = ["made/cmyk.jpg", "made/rotated.jpg", "made/progressive.jpg"];
    let root = folder(&[]);
    for (name, photo) in ["a/IMG.jpg", "b/IMG.jpg", "c/IMG.jpg"].iter().zip(photos) {
        write(&root.path().join(name), fs::read(fixture(photo)).unwrap());
    }
    write(&root.path().join("d/renamed.jpg"), fs::read(fixture(photos[1])).unwrap());
    let mut writer = pack::Writer::new(std::io::Cursor::new(Vec::new()), false);
    for (photo, value) in photos[..2].iter().zip([1., 2.]) {
        let regions = Regions { features: vec![value], width: 1, places: vec![Place::default()] };
        let digest = PhotoDigest::of(&fixture(photo)).ok();
        writer.add_from_photo(&ImageId::parse("IMG.jpg"), &regions, digest).unwrap();
    }
    let mut bytes = Vec::new();
    writer.finish(&mut bytes, Some("mine")).unwrap();
    write(&root.path().join("out/pack"), bytes);

    let with = |name: &str| {
        let data = vec![root.path().join(name), root.path().join("out")];
        Dataset::open(&DataPaths { data, ..DataPaths::default() }).unwrap()
    };
    let firsts = ["a", "b", "c", "d"].map(|name| first_features(&with(name))[0]);
    assert_eq!(firsts, [Some(1.), Some(2.), None, Some(2.)]);
    assert_warns(&with("c"), "not the ones that the features of the same name were extracted from");
    assert_eq!(first_features(&open(root.path())), [Some(1.), Some(2.), None, Some(2.)]);
    let alone = open(root.path().join("out"));
    assert_ne!(alone.catalog().images[0].id, alone.catalog().images[1].id);
}

#[test]
fn trained_on_needs_more_than_an_equal_small_number() {
    use crate::images::training_key::without_name;

    let catalog = |text: &str| read_references(&folder(&[("c", text)]).path().join("c")).unwrap();
    let seen = |keys: &[ImageId], text: &str| catalog(text).was_trained_on(0, keys);
    let coco_keys = [ImageId::Number(9)];
    assert!(seen(&coco_keys, &coco(&[(1, "train2017/000000000009.jpg")])));
    assert!(seen(&coco_keys, "image_id,caption\n9,a dog\n400000,a cat"));
    assert!(
        !seen(&coco_keys, &coco(&[(9, "dog.jpg")])) && !seen(&coco_keys, &coco(&[(9, "9.jpg")]))
    );
    assert!(!seen(&coco_keys, "image_id,caption\n9,a dog\n10,a cat"));

    let own_keys = |text: &str| [catalog(text).training_key(0)];
    let numbered = own_keys("image_id,caption\n9,a dog");
    assert!(seen(&numbered, "image_id,caption\n9,a pup\n9,A dog."));
    assert!(!seen(&numbered, "image_id,caption\n9,a cat"));
    assert!(!seen(&numbered, &coco(&[(9, "000000000009.jpg")])));
    // A name is enough, also in a card of the first version, which holds plain ids.
    let older = ["rex.jpg", "rex#0a1b2c3d"].map(|key| [without_name(&ImageId::parse(key))]);
    for keys in older.into_iter().chain([own_keys("image,caption\nrex.jpg,a dog")]) {
        assert!(!keys[0].to_string().contains("rex") && without_name(&keys[0]) == keys[0]);
        assert!(seen(&keys, "image,caption\nrex.jpg,another caption"));
        assert!(!seen(&keys, "image,caption\nrexy.jpg,a dog"));
    }
}
