//! Tests that every feature format gives the same regions.

use boustro_ops::testing::{assert_close, shared};

use super::*;
use crate::formats::{FileKind, Source, recognise_source};

fn corners(regions: &Regions) -> Vec<f32> {
    regions.places.iter().flat_map(|place| place.corners).flatten().collect()
}

pub fn array(shape: &[usize], values: impl IntoIterator<Item = f32>) -> Vec<u8> {
    let shape: String = shape.iter().map(|length| format!("{length},")).collect();
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape})}}\n");
    let values: Vec<_> = values.into_iter().flat_map(f32::to_le_bytes).collect();
    [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), &values].concat()
}

#[test]
fn every_format_holds_the_authors_features() {
    let (arrays, bottom_up) =
        (open(fixture("upstream/data")), open(fixture("upstream/formats/bottom_up.tsv")));
    for name in [
        "bottom_up.tsv",
        "vinvl_features.tsv",
        "vinvl_oscar.feature.tsv",
        "coco_detections.hdf5",
        "cocobu_att.lmdb",
    ] {
        let dataset = open(fixture("upstream/formats").join(name));
        assert_eq!((dataset.len(), dataset.feature_width()), (12, Some(48)), "{name}");
        assert_eq!(dataset.catalog().warnings, [""; 0]);
        for (index, image) in arrays.catalog().images.iter().enumerate() {
            let id = image.id.to_string();
            let regions = regions_of(&dataset, &id);
            assert_eq!(regions.features, arrays.regions(index).unwrap().features, "{name}");
            match name {
                "cocobu_att.lmdb" => assert!(corners(&regions).is_empty()),
                "coco_detections.hdf5" => {
                    assert_eq!(corners(&regions), corners(&arrays.regions(index).unwrap()))
                }
                _ => assert_close(&corners(&regions), &corners(&regions_of(&bottom_up, &id)), 1e-6),
            }
        }
    }
}

#[test]
fn cocotalk_and_its_labels_hold_karpathys_captions() {
    let karpathy = read_references(&fixture("upstream/data/dataset_coco.json")).unwrap();
    for name in ["cocotalk.json", "cocotalk_bw_label.h5"] {
        let talk = read_references(&fixture("upstream/data").join(name)).unwrap();
        assert_eq!(talk.images.len(), 12);
        for (ours, theirs) in talk.images.iter().zip(&karpathy.images) {
            assert_eq!(
                (&ours.id, ours.split, ours.references.len()),
                (&theirs.id, theirs.split, 5)
            );
            for (ours, theirs) in ours.references.iter().zip(&theirs.references) {
                let words = theirs
                    .tokens()
                    .unwrap()
                    .take(16)
                    .map(|word| if word.starts_with("rare") { "UNK" } else { word });
                assert_eq!(ours.tokens().unwrap().collect::<Vec<_>>(), words.collect::<Vec<_>>());
            }
        }
    }
}

#[test]
fn a_branched_lmdb_is_walked_to_every_leaf() {
    let dataset = open(fixture("made/branched.lmdb"));
    assert_eq!(dataset.len(), 60);
    assert!(
        (0..60_u8).all(|id| regions_of(&dataset, &id.to_string()).features == [f32::from(id); 10])
    );
}

#[test]
fn features_of_16_bits_or_among_notes_are_read() {
    for name in ["made/bare_ids_float16.hdf5", "made/with_keys.lmdb"] {
        let dataset = open(fixture(name));
        assert_eq!((dataset.len(), &dataset.catalog().warnings[..]), (2, &[][..]), "{name}");
        for id in [1_u8, 2] {
            assert_eq!(regions_of(&dataset, &id.to_string()).features, [f32::from(id) / 4.; 10]);
        }
    }
}

#[test]
fn a_label_file_is_known_wherever_it_keeps_its_names() {
    let bytes = fs::read(fixture("made/names_in_the_middle.h5")).unwrap();
    let name = memchr::memmem::find(&bytes, b"label_start_ix").unwrap();
    assert!((16_384..bytes.len() - 16_384).contains(&name), "the names are at {name}");
    let source = Source::Memory(Bytes::new(bytes));
    assert_eq!(recognise_source(&source).unwrap(), FileKind::TalkLabels);
}

#[test]
fn boxes_that_outnumber_the_regions_are_not_paired_with_them() {
    let (regions, caveats) = open(fixture("made/compressed.hdf5")).regions_and_caveats(0).unwrap();
    assert_eq!(regions.features, (0..10_u8).map(f32::from).collect::<Vec<_>>());
    assert!(corners(&regions).is_empty() && caveats == [Caveat::UnpairedBoxes]);
}

#[test]
fn boxes_beside_the_named_features_are_scaled_by_the_photo() {
    let root = folder(&[("photos/000000000007.jpg", "")]);
    write(&root.path().join("cocobu_att/7.npy"), array(&[1, 5], [1.; 5]));
    write(&root.path().join("cocobu_box/7.npy"), array(&[1, 4], [8., 8., 16., 12.]));
    let path = |name| Some(root.path().join(name));
    let dataset = Dataset::open(&DataPaths {
        features: path("cocobu_att"),
        images: path("photos"),
        ..DataPaths::default()
    });
    assert_eq!(corners(&regions_of(&dataset.unwrap(), "7")), [0.25, 0.5, 0.5, 0.75]);
}

#[test]
fn vinvls_box_columns_and_surplus_regions_are_taken_off() {
    let root = folder(&[]);
    let row = [vec![2.; 2048], vec![0.25, 0.5, 0.5, 1., 0.25, 0.5]].concat();
    write(&root.path().join("1.npy"), array(&[60, 2054], row.repeat(60)));
    let (regions, caveats) = open(root.path()).regions_and_caveats(0).unwrap();
    assert_eq!((regions.width, &regions.features), (2048, &vec![2.; 50 * 2048]));
    assert_eq!(corners(&regions), [0.25, 0.5, 0.5, 1.].repeat(50));
    assert!(caveats == [Caveat::TooManyRegions]);
}

#[test]
fn a_bad_or_missing_array_is_named() {
    let root = folder(&[("captions.csv", "id,caption\n1,a\n2,b\n3,c\n4,d\n5,e\n")]);
    for (id, values) in [(1, &[1.; 6][..]), (2, &[1.; 5]), (3, &[1.; 5]), (4, &[f32::NAN; 5])] {
        write(
            &root.path().join(format!("{id}.npy")),
            array(&[1, values.len()], values.iter().copied()),
        );
    }
    let dataset = open(root.path());
    assert_warns(&dataset, "no features for 1 of the 5 images: 5");
    let refusal = |index| dataset.regions(index).unwrap_err().to_string();
    assert!(refusal(0).contains("image 1: these features are 6 wide, and the others 5"));
    assert!(refusal(3).contains("image 4: the features hold NaN"));
}

#[test]
fn packs_from_two_extractors_are_not_mixed() {
    let root = folder(&[]);
    write(&root.path().join("a.safetensors"), pack_of(&[ImageId::Number(1)], "first"));
    write(&root.path().join("b.safetensors"), pack_of(&[ImageId::Number(2)], "second"));
    let dataset = open(root.path());
    assert_eq!((dataset.len(), dataset.extractor()), (1, Some("first")));
    assert_warns(
        &dataset,
        "b.safetensors: these features are from second, and the others from first",
    );
}

#[test]
fn a_file_replaced_while_open_is_not_misread() {
    let root = folder(&[]);
    let path = root.path().join("regions.safetensors");
    write(&path, pack_of(&[ImageId::Number(1)], "mine"));
    let dataset = open(&path);
    write(&path, pack_of(&[ImageId::Number(2), ImageId::Number(1)], "mine"));
    assert!(dataset.regions(0).unwrap_err().cause().contains("changed after it was opened"));
    assert!(dataset.check_unchanged(0).is_err());
}

#[test]
fn an_array_that_vanished_is_told_from_one_that_was_damaged_all_along() {
    let root = folder(&[("2.npy", "damaged")]);
    write(&root.path().join("1.npy"), array(&[1, 5], [1.; 5]));
    let dataset = open(root.path());
    fs::remove_file(root.path().join("1.npy")).unwrap();
    assert!(dataset.regions(0).is_err() && dataset.check_unchanged(0).is_err());
    assert!(dataset.regions(1).is_err() && dataset.check_unchanged(1).is_ok());
}

#[test]
fn a_tenth_of_coco_opens() {
    let Some(folder) = shared("coco") else { return };
    let dataset = open(folder);
    let images = &dataset.catalog().images;
    assert_eq!((images.len(), dataset.extractor()), (12_468, Some("detr-siglip-1")));
    assert_eq!(images.iter().filter(|image| image.photo.is_some()).count(), 500);
    assert_eq!(dataset.catalog().warnings, [""; 0]);
    // The extractor scales every region to length √768.
    for row in (0..images.len()).step_by(100).map(|index| dataset.regions(index).unwrap().features)
    {
        assert_close(
            &[row[..768].iter().map(|value| value * value).sum::<f32>() / 768.],
            &[1.],
            0.05,
        );
    }
}

#[test]
fn published_files_open() {
    let Some(wild) = shared("reference/wild") else { return };
    let bottom_up = regions_of(&open(wild.join("butd_trainval_36_first_row.tsv")), "150367");
    assert_eq!((bottom_up.count(), bottom_up.width, corners(&bottom_up).len()), (36, 2048, 144));
    let vinvl = open(wild.join("vinvl_predictions.tsv")).regions(0).unwrap();
    assert_eq!(
        (vinvl.count(), vinvl.width, vinvl.places[1].label.as_deref()),
        (10, 2048, Some("man"))
    );
    let images = |name| read_references(&wild.join(name)).unwrap().images;
    let counts = |name| images(name).iter().map(|image| image.references.len()).collect::<Vec<_>>();
    assert_eq!(images("Flickr8k.token.txt"), images("flickr8k_kaggle_captions.txt"));
    assert_eq!(counts("Flickr8k.token.txt"), [5; 10]);
    assert_eq!(
        [counts("flickr30k_results_excerpt.csv"), counts("dataset_coco_excerpt.json")],
        [[5], [5]]
    );
}
