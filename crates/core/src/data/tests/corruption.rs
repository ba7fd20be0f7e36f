//! No truncation or corruption of a supported file panics or hangs, or yields invalid regions.
//! The cases are seeded; `PROPTEST_CASES` runs more.

use std::{sync::mpsc, thread, time::Duration};

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner},
};

use super::*;
use crate::formats::{Source, captions, features::numpy, results, torch};

#[derive(Debug, Clone)]
enum Damage {
    Cut(Index),
    Overwrite(Index, Vec<u8>),
    /// Headers matter most, and are a small part of a file.
    OverwriteHeader(Index, Vec<u8>),
    Insert(Index, Vec<u8>),
    Remove(Index, usize),
}

impl Damage {
    fn any() -> impl Strategy<Value = Self> {
        let telling = select(vec![
            &[0xff; 8][..],
            &[0; 8],
            &[0xff, 0xff, 0xff, 0x7f],
            &[1],
            b"\"",
            b"\n",
            b"\t",
            b",",
            b"99999999999",
            "é".as_bytes(),
        ]);
        let bytes =
            || prop_oneof![vec(any::<u8>(), 1..3), telling.clone().prop_map(<[u8]>::to_vec)];
        let at = any::<Index>;
        prop_oneof![
            1 => at().prop_map(Self::Cut),
            4 => (at(), bytes()).prop_map(|(at, bytes)| Self::Overwrite(at, bytes)),
            4 => (at(), bytes()).prop_map(|(at, bytes)| Self::OverwriteHeader(at, bytes)),
            1 => (at(), bytes()).prop_map(|(at, bytes)| Self::Insert(at, bytes)),
            1 => (at(), 1..40_usize).prop_map(|(at, length)| Self::Remove(at, length)),
        ]
    }

    fn apply(&self, file: &mut Vec<u8>) {
        let end = file.len() + 1;
        let (start, removed, added): (_, _, &[u8]) = match self {
            Self::Cut(at) => (at.index(end), end, &[]),
            Self::Overwrite(at, bytes) => (at.index(end), bytes.len(), bytes),
            Self::OverwriteHeader(at, bytes) => (at.index(end.min(1500)), bytes.len(), bytes),
            Self::Insert(at, bytes) => (at.index(end), 0, bytes),
            Self::Remove(at, length) => (at.index(end), *length, &[]),
        };
        file.splice(start..(start + removed).min(file.len()), added.iter().copied());
    }
}

/// `read` returns whether the file was accepted, which the intact one must be.
fn survives(intact: Vec<u8>, read: fn(Vec<u8>) -> bool) {
    assert!(read(intact.clone()));
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&vec(Damage::any(), 1..4), |damages| {
        let mut file = intact.clone();
        damages.iter().for_each(|damage| damage.apply(&mut file));
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(read(file)));
        // A panic drops the sender, and a hang runs out the time.
        prop_assert!(receiver.recv_timeout(Duration::from_secs(20)).is_ok());
        Ok(())
    });
    outcome.unwrap();
}

fn load(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap()
}

fn as_dataset(file: Vec<u8>) -> bool {
    let Ok(dataset) = Dataset::from_memory("", vec![("file".into(), Bytes::new(file))]) else {
        return false;
    };
    for regions in (0..dataset.len()).flat_map(|index| dataset.regions(index)) {
        assert_eq!(Some(regions.width), dataset.feature_width());
        assert!(regions.count() > 0 && regions.features.len() == regions.count() * regions.width);
        assert!(regions.features.iter().all(|value| value.is_finite()));
        assert!(
            regions
                .places
                .iter()
                .flat_map(|place| place.corners)
                .flatten()
                .all(|corner| (0.0..=1.0).contains(&corner))
        );
    }
    true
}

#[test]
fn feature_tables() {
    for name in ["bottom_up.tsv", "vinvl_features.tsv", "vinvl_oscar.feature.tsv"] {
        survives(load(&format!("upstream/formats/{name}")), as_dataset);
    }
    let object =
        r#"{"rect": [1, 2, 30, 40], "class": "dog", "conf": 0.5, "feature": "AACAPwAAgD8AAIA/"}"#;
    survives(format!("a.jpg\t{{\"objects\": [{object}, {object}]}}\n").into(), as_dataset);
}

#[test]
fn databases() {
    for name in ["upstream/formats/cocobu_att.lmdb", "made/branched.lmdb"] {
        survives(load(name), as_dataset);
    }
}

#[test]
fn hdf5_files() {
    for name in ["upstream/formats/coco_detections.hdf5", "made/compressed.hdf5"] {
        survives(load(name), as_dataset);
    }
    survives(load("upstream/data/cocotalk_bw_label.h5"), |file| {
        let mut talk = captions::read(
            &Source::open(&fixture("upstream/data/cocotalk.json")).unwrap(),
            crate::formats::FileKind::TalkVocabulary,
            None,
        )
        .unwrap();
        captions::read_labels(&Source::Memory(Bytes::new(file)), &mut talk).is_ok()
    });
}

#[test]
fn packs_and_arrays() {
    let regions = open(fixture("upstream/data")).regions(0).unwrap();
    let mut pack = Vec::new();
    pack::write(&mut pack, None, &["1", "a.jpg"].map(|id| (ImageId::parse(id), regions.clone())))
        .unwrap();
    survives(pack, as_dataset);
    for name in [
        "upstream/data/cocobu_att/98704.npz",
        "upstream/data/cocobu_box/98704.npy",
        "made/fortran_big_endian.npy",
    ] {
        survives(load(name), |file| numpy::read(&file).is_ok());
    }
}

#[test]
fn captions_and_results() {
    let texts = [
        "Title\nimage,caption,split\na.jpg,\"a \"\"dog\"\",\nwet\",train\nb.jpg,a café, small,val\n",
        "a.jpg#0\ta dog\na.jpg#1\ta pup\n",
        "image_name| comment_number| comment\na.jpg| 0| a dog\nb.jpg| 4  a cat\n",
        "{\"file_name\": \"a.jpg\", \"text\": \"a dog\"}\n{\"file_name\": \"b.jpg\", \"text\": [\"a cat\"]}\n",
        r#"{"images": [{"id": 1, "file_name": "a.jpg", "width": 9, "height": 9}], "annotations": [{"image_id": 1, "caption": "a"}]}"#,
    ];
    for file in texts.map(Vec::from).into_iter().chain(
        ["dataset_coco.json", "cocotalk.json"].map(|name| load(&format!("upstream/data/{name}"))),
    ) {
        survives(file, as_dataset);
    }
    for name in ["captions.xlsx", "metadata.parquet", "nested.parquet"] {
        survives(load(&format!("faults/workbooks-and-parquet/{name}")), as_dataset);
    }
    survives(br#"[{"image_id": 42, "caption": "a dog"}]"#.into(), |file| {
        results::read(&file).is_ok()
    });
}

#[test]
fn checkpoints() {
    for name in ["made/views.pth", "made/views.legacy.pth"] {
        survives(load(name), |file| torch::read_state_dict(&file).is_ok());
    }
    for name in ["upstream/cbtrans_b/infos_cbtrans_b-best.pkl", "made/infos.protocol5.pkl"] {
        survives(load(name), |file| torch::read_infos(&file).is_ok());
    }
}

#[test]
fn photos() {
    let mut png = std::io::Cursor::new(Vec::new());
    RgbImage::new(9, 9).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let others = [
        "cmyk.jpg",
        "progressive.jpg",
        "rotated.jpg",
        "lossless.webp",
        "rotated.heic",
        "tiles.heic",
        "transparent.avif",
        "rotated.tif",
        "palette.bmp",
        "palette.gif",
    ]
    .map(|name| load(&format!("made/{name}")));
    for file in others.into_iter().chain([png.into_inner()]) {
        survives(file, |file| photo::decode(&file).is_ok());
    }
}
