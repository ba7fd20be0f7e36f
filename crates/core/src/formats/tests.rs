//! Tests of the readers for pickles, PyTorch files, photos and features, and of recognising a
//! file's kind.

use std::{fs, io::Cursor};

use base64::{Engine, engine::general_purpose::STANDARD};
use boustro_ops::testing::{project, shared};
use image::{DynamicImage, ImageFormat, Rgb};

use super::{
    features::{numpy, tsv},
    *,
};
use crate::{ImageId, Regions, files::Bytes, images::regions::Place};

fn fixture(name: &str) -> Vec<u8> {
    fs::read(project("tests/fixtures").join(name)).unwrap()
}

fn in_memory(text: String) -> Source {
    Source::Memory(Bytes::new(text))
}

#[track_caller]
fn refusal<T>(result: Result<T>) -> String {
    result.err().expect("it is refused").to_string()
}

#[test]
fn an_id_has_many_spellings_but_other_names_stay_apart() {
    for spelling in ["42", " 42 ", "42.0", "000000000042.jpg", "COCO_val2014_000000000042.jpg"] {
        assert_eq!(ImageId::parse(spelling), ImageId::Number(42));
    }
    for name in ["42.jpg", "042.png", "a/000000000042.jpg", "000000000042.png", "+42", "4.2"] {
        let id = ImageId::parse(name);
        assert_eq!(id, ImageId::Name(name.into()));
        assert_eq!(serde_json::from_value::<ImageId>(serde_json::json!(id)).unwrap(), id);
    }
}

#[test]
fn what_is_not_data_is_named() {
    let mut tar = vec![0; 1024];
    tar[257..263].copy_from_slice(b"ustar\0");
    let cases: [(&[u8], _); 8] = [
        (b"(dp0\nS'vocab'\np1\n", "pickle of protocol 0 or 1"),
        (
            b"\n<!DOCTYPE html><html><head><title>Virus scan warning",
            "web page, so the download probably failed",
        ),
        (&tar, "tar archive. Unpack"),
        (b"\x1f\x8b\x08\0", "compressed archive"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
        (b"\x7fELF\x02\x01", "no format"),
    ];
    for (bytes, words) in cases {
        assert!(refusal(recognise(bytes)).contains(words), "{words}");
    }
}

#[test]
fn both_torch_formats_give_the_tensors_that_were_saved() {
    let counting: Vec<_> = (0..12_u8).map(f32::from).collect();
    for name in ["made/views.pth", "made/views.legacy.pth"] {
        let tensors = torch::read_state_dict(&fixture(name)).unwrap();
        assert_eq!(tensors["plain"], (vec![3, 4], counting.clone()));
        assert_eq!(tensors["half"], tensors["plain"]);
        assert_eq!(tensors["transposed"].1[..6], [0., 4., 8., 1., 5., 9.]);
        assert_eq!(tensors["window"], (vec![2, 2], vec![5., 6., 9., 10.]));
        assert_eq!(tensors["parameter"].1, [0.5, -1.]);
        assert_eq!(tensors["count"], (vec![], vec![7.]));
    }
}

#[test]
fn the_authors_weights_are_the_same_in_every_form() {
    let Some(folder) = shared("reference/upstream") else { return };
    let read = |name| torch::read_state_dict(&fs::read(folder.join(name)).unwrap()).unwrap();
    assert_eq!(read("cbtrans/model-best.pth"), read("cbtrans/model-best.legacy.pth"));
    assert_eq!(read("cblstm/model-best.pth"), read("cblstm/model-best.module-cuda-torch2.pth"));
}

#[test]
fn infos_keep_the_vocabulary_and_scalar_options() {
    let infos = torch::read_infos(&fixture("made/infos.protocol5.pkl")).unwrap();
    assert_eq!((infos.vocabulary[&2].as_str(), infos.iteration), ("café", Some(5)));
    let expected =
        serde_json::json!({"cb_weight": 0.1, "rnn_size": -70000, "r2l": false, "start_from": null});
    assert_eq!(serde_json::json!(infos.options), expected);
}

#[test]
fn a_call_in_a_pickle_is_only_recorded() {
    let pickle =
        pickle::Pickle::read(&mut &b"\x80\x02cbuiltins\nprint\nU\x02hi\x85R."[..]).unwrap();
    let (function, arguments) = pickle.call(pickle.root).unwrap();
    assert_eq!((function, pickle.text(arguments[0])), ("print", Some("hi")));
}

#[test]
fn a_grid_is_flattened_whatever_its_order_and_type() {
    let features = numpy::read(&fixture("made/fortran_big_endian.npy")).unwrap().features;
    assert_eq!((features.width, features.values), (4, (0..24_u8).map(f32::from).collect()));
}

#[test]
fn sizes_beyond_the_limits_are_refused_from_the_header() {
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (99999999999, 2048)}\n";
    let array = [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    assert!(refusal(numpy::read(&array)).contains("the limit is 4096"));

    let mut jpeg = fixture("made/rotated.jpg");
    let frame = memchr::memmem::find(&jpeg, b"\xff\xc0").unwrap();
    jpeg[frame + 5..frame + 9].copy_from_slice(&[0x70, 0, 0x70, 0]);
    assert!(refusal(photo::decode(&jpeg)).contains("the limit is 250000000"));

    let nested = format!(
        r#"{{"file_name": "a.jpg", "text": {}{}}}"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    let outcome = captions::read(&in_memory(nested), FileKind::CaptionRecords, None);
    assert!(refusal(outcome).contains("line 1"));
    let endless = [&b"\x80\x02N"[..], &[0x85; 5_000_000], b"."].concat();
    assert!(refusal(torch::read_infos(&endless)).contains("the limit is 4000000"));
}

fn is_near(pixel: Rgb<u8>, expected: [u8; 3]) -> bool {
    pixel.0.iter().zip(expected).all(|(value, expected)| value.abs_diff(expected) <= 4)
}

#[test]
fn photos_come_out_upright_and_in_rgb() {
    let (red, blue) = ([200, 30, 30], [30, 30, 200]);
    for name in ["cmyk.jpg", "progressive.jpg", "lossless.webp", "palette.bmp", "palette.gif"] {
        let photo = photo::decode(&fixture(&format!("made/{name}"))).unwrap();
        assert!(is_near(photo[(2, 8)], red) && is_near(photo[(29, 8)], blue), "{name}");
    }
    for extension in ["jpg", "heic", "avif", "tif"] {
        let rotated = fixture(&format!("made/rotated.{extension}"));
        let photo = photo::decode(&rotated).unwrap();
        assert_eq!((photo.dimensions(), photo::size(&rotated).unwrap()), ((16, 32), [16, 32]));
        assert!(is_near(photo[(8, 2)], red) && is_near(photo[(8, 29)], blue), "{extension}");
        assert!(
            photo::check(&rotated).is_ok() && photo::check(&rotated[..rotated.len() / 2]).is_err()
        );
    }
    let tiled = photo::decode(&fixture("made/tiles.heic")).unwrap();
    assert_eq!(tiled.dimensions(), (160, 80));
    assert!(is_near(tiled[(70, 75)], red) && is_near(tiled[(159, 79)], blue));
    let transparent = photo::decode(&fixture("made/transparent.avif")).unwrap();
    assert!(is_near(transparent[(2, 8)], red) && is_near(transparent[(29, 8)], [255; 3]));

    let pixels: [(DynamicImage, _); 3] = [
        (image::GrayImage::from_pixel(1, 1, [90].into()).into(), [90; 3]),
        (image::RgbaImage::from_pixel(1, 1, [255, 0, 0, 0].into()).into(), [255; 3]),
        (image::ImageBuffer::from_pixel(1, 1, Rgb([0xffff_u16, 0x8080, 0])).into(), [255, 128, 0]),
    ];
    for (image, expected) in pixels {
        let mut png = Cursor::new(Vec::new());
        image.write_to(&mut png, ImageFormat::Png).unwrap();
        assert_eq!(photo::decode(png.get_ref()).unwrap()[(0, 0)], Rgb(expected));
    }
}

#[test]
fn a_jpeg_cut_anywhere_is_refused_and_one_with_a_tail_is_not() {
    for name in ["made/rotated.jpg", "made/progressive.jpg"] {
        let jpeg = fixture(name);
        // Only a sequential JPEG shows without its end marker that it has all its pixels.
        let needed = jpeg.len() - if name == "made/rotated.jpg" { 2 } else { 0 };
        assert!((0..needed).all(|length| photo::decode(&jpeg[..length]).is_err()));
        assert_eq!(photo::decode(&jpeg[..needed]).unwrap(), photo::decode(&jpeg).unwrap());
        assert!(photo::decode(&[&jpeg[..], b"a phone's video"].concat()).is_ok());
    }
}

#[test]
fn a_panorama_needs_all_its_pixels_but_no_end_marker() {
    let [panorama, marked] = ["panorama", "with_marker"]
        .map(|name| fixture(&format!("faults/jpeg-without-end-marker/{name}.jpg")));
    assert_eq!(photo::decode(&panorama).unwrap(), photo::decode(&marked).unwrap());
    let (pixels, trailer) = panorama.split_at(marked.len() - 2);
    for missing in [10, 100, 400] {
        for tail in [trailer, &[0; 4000]] {
            let cut = [&pixels[..pixels.len() - missing], tail].concat();
            assert!(refusal(photo::check(&cut)).contains("stops before its end marker"));
        }
    }
}

#[test]
fn results_hold_one_caption_for_each_image() {
    let read = |text: &str| results::read(text.as_bytes());
    let expected =
        [(ImageId::Number(42), "NaN \"cats\"".to_owned()), (ImageId::Number(7), String::new())];
    for text in [
        r#"[{"image_id": 42.0, "caption": "NaN \"cats\"", "x": -Infinity}, {"image_id": 7, "caption": null}]"#,
        r#"{"42": ["NaN \"cats\""], "7": ""}"#,
        "image_id\tcaption\tprediction\n42\tthe truth\tNaN \"cats\"\n7\tthe truth\t",
    ] {
        let results = read(text).unwrap();
        assert_eq!(results.entries, expected, "{text}");
        assert!(results.warnings.last().unwrap().ends_with("empty, and score 0: 7"));
    }
    let twice = |caption| format!("image,caption\n42,a cat\n000000000042.jpg,{caption}");
    assert_eq!(read(&twice("a cat")).unwrap().repeated, 1);
    assert!(refusal(read(&twice("a dog"))).contains("image 42 has more than one"));
}

#[test]
fn a_pack_returns_what_was_written() {
    let cat =
        Place { corners: Some([0.1, 0.2, 0.3, 0.4]), label: Some("cat".into()), score: Some(0.9) };
    let regions = Regions {
        features: vec![1.5, -2., 0., 1024.],
        width: 2,
        places: vec![cat, Place::default()],
    };
    let ids = [ImageId::Name("a/\"7\".jpg".into()), ImageId::Number(0), ImageId::Number(u64::MAX)];
    let images = ids.map(|id| (id, regions.clone()));
    let mut bytes = Vec::new();
    pack::write(&mut bytes, Some("mine"), &images).unwrap();
    assert_eq!(
        safetensors::SafeTensors::deserialize(&bytes).unwrap().tensor("features").unwrap().shape(),
        [6, 2]
    );
    assert_eq!(pack::read_all(Bytes::new(bytes.clone())).unwrap(), images);

    let version = memchr::memmem::find(&bytes, br#""version":"2""#).unwrap();
    bytes[version + 11] = b'3';
    assert!(refusal(pack::read_all(Bytes::new(bytes))).contains("Update Boustro"));
    let huge = Regions { features: vec![1e6; 4], ..regions };
    assert!(
        refusal(pack::write(&mut Vec::new(), None, &[(ImageId::Number(1), huge)]))
            .contains("16 bits")
    );
}

fn base64(count: usize, value: f32) -> String {
    STANDARD.encode(value.to_le_bytes().repeat(count))
}

#[test]
fn bad_tsv_rows_are_skipped_by_line_number() {
    let row = |id: u8, count: u8, features: &str| {
        format!("{id}\t640\t480\t{count}\t{}\t{features}\r\n", base64(8, 48.))
    };
    let good = base64(24, 1.);
    // Cut at a ragged place; cut where it would pass for a narrower row; good; miscounted; good.
    let rows = [
        row(1, 2, &good[..50]),
        row(1, 2, &good[..64]),
        row(1, 2, &good),
        row(2, 1, &good),
        row(3, 2, &format!("b'{good}'")),
    ];
    let source = in_memory(rows.concat());
    let index = tsv::index(&source).unwrap();
    assert_eq!(
        index.entries.iter().map(|entry| entry.id.to_string()).collect::<Vec<_>>(),
        ["1", "3"]
    );
    for words in ["line 1 (its base64 is cut", "line 2 (", "line 4 (it counts 1 regions"] {
        assert!(index.warnings[0].contains(words), "{:?}", index.warnings);
    }
    let stored = tsv::read(&source, &index.entries[0].location).unwrap();
    assert_eq!((stored.features.values, &stored.boxes[..2]), (vec![1.; 24], &[0.075, 0.1][..]));

    let quoted = format!("1\t\"{{\"\"num_boxes\"\": 2, \"\"features\"\": \"\"{good}\"\"}}\"\r\n");
    assert_eq!(recognise(quoted.as_bytes()).unwrap(), FileKind::FeatureTsv);
    assert_eq!(tsv::index(&in_memory(quoted)).unwrap().entries[0].count, Some(2));

    let halved = format!("1\t1\t{}", base64(2 * 2054, 1.));
    assert!(refusal(tsv::index(&in_memory(halved))).contains("counts 1 regions but has 4108"));
}

#[test]
fn a_tsv_gives_the_same_numbers_at_any_precision_and_in_lxmerts_columns() {
    // Exact in 16 bits, and half of them 0, as after a ReLU.
    let values: Vec<_> =
        (0..64_u16).map(|at| f32::from(at * 37 % 101 * (at / 3 % 2)) / 32.).collect();
    let encode = |bytes: fn(f32) -> Vec<u8>| {
        STANDARD.encode(values.iter().flat_map(|&value| bytes(value)).collect::<Vec<_>>())
    };
    let single = encode(|value| value.to_le_bytes().into());
    let double = encode(|value| f64::from(value).to_le_bytes().into());
    let half = encode(|value| half::f16::from_f32(value).to_le_bytes().into());
    let (boxes, other) = (base64(8, 48.), base64(2, 1.));
    let rows = [
        (format!("1\t640\t480\t2\t{boxes}\t{single}"), 0),
        (format!("1\t640\t480\t2\t{boxes}\t{double}"), 1),
        (format!("1\t640\t480\t2\t{boxes}\t{half}"), 1),
        (format!("1\t480\t640\t{other}\t{other}\t{other}\t{other}\t2\t{boxes}\t{single}"), 0),
    ];
    for (row, warnings) in rows {
        assert_eq!(recognise(row.as_bytes()).unwrap(), FileKind::FeatureTsv);
        let source = in_memory(row);
        let index = tsv::index(&source).unwrap();
        let stored = tsv::read(&source, &index.entries[0].location).unwrap();
        assert_eq!((&stored.features.values, stored.features.width), (&values, 32));
        assert_eq!((&stored.boxes[..2], index.warnings.len()), (&[0.075, 0.1][..], warnings));
    }
}

#[test]
fn numpy_scalars_among_the_options_are_numbers() {
    for name in ["made/numpy_options.protocol2.pkl", "made/numpy_options.protocol4.pkl"] {
        let infos = torch::read_infos(&fixture(name)).unwrap();
        let expected =
            serde_json::json!({"cb_weight": 0.1, "half": 0.5, "rnn_size": 200, "r2l": true});
        assert_eq!(serde_json::json!(infos.options), expected);
        assert_eq!(infos.unread_options, ["steps"]);
    }
}
