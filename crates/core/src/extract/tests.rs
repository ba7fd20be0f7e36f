//! Tests of the extractor: its features against PyTorch's, region pooling, and extracting a folder.

use std::{fs, ops::ControlFlow, path::Path, sync::LazyLock};

use boustro_ops::{
    DeviceChoice, testing,
    testing::{assert_agrees, assert_close, present},
};

use super::{detr::Detection, *};
use crate::{
    ImageId,
    data::{DataPaths, Dataset},
    files::{Bytes, write_atomically},
    formats::{pack, photo},
    images::regions::Place,
    pretrained::Files,
};

fn load(folder: Option<&Path>) -> Result<Extractor> {
    Extractor::load(folder, &Devices::default(), &mut |_| ControlFlow::Break(()))
}

fn extractor() -> Option<&'static Extractor> {
    static EXTRACTOR: LazyLock<Extractor> = LazyLock::new(|| load(None).unwrap());
    if !Extractor::is_downloaded(None) {
        testing::skip("it needs `boustro get extractor`");
        return None;
    }
    Some(&EXTRACTOR)
}

fn open(folder: &Path) -> Dataset {
    Dataset::open(&DataPaths::at(folder)).unwrap()
}

#[track_caller]
fn assert_alike(actual: &Regions, expected: &Regions) {
    let labels =
        |regions: &Regions| Vec::from_iter(regions.places.iter().map(|it| it.label.clone()));
    assert_eq!(labels(actual), labels(expected));
    for (actual, expected) in actual.places.iter().zip(&expected.places) {
        assert_close(&actual.corners.unwrap(), &expected.corners.unwrap(), 0.02);
    }
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    for (actual, expected) in actual.features.chunks(WIDTH).zip(expected.features.chunks(WIDTH)) {
        let cosine = dot(actual, expected) / (dot(actual, actual) * dot(expected, expected)).sqrt();
        assert!(cosine >= 0.99, "the cosine is {cosine}");
        assert_close(&[dot(actual, actual)], &[WIDTH as f32], 0.1);
    }
}

#[test]
fn regions_match_those_of_pytorch() -> Result<()> {
    let Some(expected) = testing::shared("reference/extractor/expected.safetensors") else {
        return Ok(());
    };
    let Some(photos) = testing::shared("coco/images") else { return Ok(()) };
    let Some(extractor) = extractor() else { return Ok(()) };
    let (dataset, expected) = (open(&photos), pack::read_all(Bytes::open(&expected)?)?);
    let photos =
        expected.iter().map(|(id, _)| dataset.photo(dataset.catalog().position(id).unwrap()));
    let actual = extractor.extract(&photos.collect::<Result<Vec<_>>>()?)?;
    assert_eq!(actual.len(), 6);
    actual.iter().zip(&expected).for_each(|(actual, (_, expected))| assert_alike(actual, expected));
    Ok(())
}

#[test]
fn bundled_regions_come_from_the_bundled_photos() -> Result<()> {
    let Some(extractor) = extractor() else { return Ok(()) };
    let folder = testing::project("assets/photos");
    let dataset = open(&folder);
    let photo = photo::decode(&fs::read(folder.join("horses.jpg"))?)?;
    let position = dataset.catalog().position(&ImageId::parse("horses.jpg")).unwrap();
    // The dot shows that the smallest photo works too.
    let actual = extractor.extract(&[photo, RgbImage::new(1, 1)])?;
    assert_alike(&actual[0], &dataset.regions(position)?);
    assert!(extractor.extract(&[RgbImage::new(0, 0)]).is_err());
    Ok(())
}

fn a_gpu_finds_the_regions_of_the_cpu(choice: DeviceChoice) -> Result<()> {
    let (Some(on_cpu), Some(device)) = (extractor(), present(choice)) else { return Ok(()) };
    let on_gpu = Extractor::load(None, &device.into(), &mut |_| ControlFlow::Break(()))?;
    let views =
        on_cpu.views(&photo::decode(&fs::read(testing::project("assets/photos/horses.jpg"))?)?)?;
    let (actual, expected) = (on_gpu.regions(&views)?, on_cpu.regions(&views)?);
    assert_alike(&actual, &expected);
    assert_agrees("the features", &actual.features, &expected.features);
    Ok(())
}

#[test]
fn the_extractor_agrees_on_wgpu() -> Result<()> {
    a_gpu_finds_the_regions_of_the_cpu(DeviceChoice::Wgpu)
}

#[test]
fn the_extractor_agrees_on_cuda() -> Result<()> {
    a_gpu_finds_the_regions_of_the_cpu(DeviceChoice::Cuda)
}

#[test]
fn the_tower_has_the_pixels_and_features_of_transformers() -> Result<()> {
    let folder = testing::project("tests/fixtures/tiny-smolvlm");
    let (files, path) = (Files::find(&folder)?, folder.join("photo.png"));
    let host = &candle_core::Device::Cpu;
    let expected = candle_core::safetensors::load(folder.join("expected.safetensors"), host)?;

    let tower = Extractor::tower(&files, &Devices::default())?;
    let views = tower.views(&photo::decode(&fs::read(&path)?)?)?;
    let pixels = views[0].normalised([0.5; 3], [0.5; 3], &Device::Cpu)?.download()?;
    // One step of a byte would be 0.008.
    assert_close(&pixels, &expected["pixels"].permute((1, 2, 0))?.flatten_all()?.to_vec1()?, 1e-6);

    let regions = tower.extract_file(&path)?;
    assert_close(&regions.features, &expected["features"].flatten_all()?.to_vec1()?, 1e-4);
    assert_eq!((regions.count(), regions.width), (16, 32));
    assert_eq!(regions.places[6].corners, Some([0.5, 0.25, 0.75, 0.5]));
    for (width, height) in [(1, 1), (3000, 1), (1, 3000)] {
        assert_eq!(tower.extract(&[RgbImage::new(width, height)])?[0].count(), 16);
    }
    assert!(tower.extract(&[RgbImage::new(0, 0)]).is_err());

    for device in [DeviceChoice::Wgpu, DeviceChoice::Cuda].into_iter().filter_map(present) {
        let on_gpu = Extractor::tower(&files, &device.into())?.extract_file(&path)?;
        assert_agrees("the features", &on_gpu.features, &regions.features);
    }
    Ok(())
}

#[test]
fn the_largest_confident_objects_precede_the_grid() {
    let object = |label, score, right| Detection { corners: [0.0, 0.0, right, 1.0], label, score };
    let mut objects = vec![object("unsure", 0.69, 1.0), object("beyond", 0.7, 1.5)];
    objects.extend((1..10).map(|size| object("dog", 0.9, size as f32 / 10.0)));
    let places = pooling::places(objects);
    let rights: Vec<_> = places.iter().map(|place| place.corners.unwrap()[2]).collect();
    assert_eq!(rights[..8], [1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3]);
    assert_eq!((places.len(), places[0].label.as_deref()), (17, Some("beyond")));
    assert_eq!(places[9].corners, Some([1.0 / 3.0, 0.0, 2.0 / 3.0, 1.0 / 3.0]));
    assert!(places[8..].iter().all(|place| place.label.is_none() && place.score.is_none()));
}

#[test]
fn a_patch_counts_by_its_share_inside_the_box() {
    // Patch i is the i-th unit vector, and the box covers patch 14 and half of patch 15.
    let patches = Vec::from_iter((0..196 * WIDTH).map(|at| f32::from(at / WIDTH == at % WIDTH)));
    let corners = Some([0.0, 1.0, 1.5, 2.0].map(|line| line / 14.0));
    let mut expected = vec![0.0; WIDTH];
    let unit = (WIDTH as f32 / 5.0).sqrt();
    expected[14..16].copy_from_slice(&[2.0 * unit, unit]);
    let place = Place { corners, ..Place::default() };
    assert_close(&pooling::features(&patches, &[place]), &expected, 1e-4);
}

#[test]
fn a_wrong_folder_of_weights_is_explained() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let put = |name: &str, bytes: &[u8]| {
        write_atomically(&folder.path().join(name), |file| Ok(file.write_all(bytes)?)).unwrap();
    };
    let assert_fails = |file: &str, cause: &str| {
        let error = load(Some(folder.path())).err().unwrap();
        assert!(error.file().unwrap().ends_with(file) && error.cause().contains(cause), "{error}");
    };
    assert!(!Extractor::is_downloaded(Some(folder.path())));
    assert_fails("config.json", "missing");

    put("detr-resnet-50/config.json", br#"{"id2label": {"0": "table"}}"#);
    put("detr-resnet-50/model.safetensors", b"version https://git-lfs.github.com/spec/v1");
    put("siglip-base-patch16-224/model.safetensors", b"");
    assert_fails("config.json", "91 classes");

    let labels: std::collections::BTreeMap<_, _> = (0..91).map(|class| (class, "thing")).collect();
    put(
        "detr-resnet-50/config.json",
        serde_json::json!({"id2label": labels}).to_string().as_bytes(),
    );
    assert_fails("model.safetensors", "Git LFS");
    put("detr-resnet-50/model.safetensors", b"\x02\0\0\0\0\0\0\0{}");
    assert_fails("model.safetensors", "another model");
    Ok(())
}

fn one_region() -> Regions {
    Regions { features: vec![1.0], width: 1, places: vec![Place::default()] }
}

#[test]
fn a_stopped_run_keeps_its_work_and_a_bad_photo_is_skipped() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let out = folder.path().join("regions");
    for number in 1..10 {
        RgbImage::new(2, 2).save(folder.path().join(format!("{number}.png"))).unwrap();
    }
    fs::write(folder.path().join("0.jpg"), "not a photo")?;
    let dataset = open(folder.path());
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let run = |flow: ControlFlow<()>| {
        let finished = batch::finished(&out, NAME).unwrap();
        let is_left = |&image: &usize| {
            finished.status(&dataset.catalog().images[image]) == batch::Status::Missing
        };
        let left: Vec<_> = (0..dataset.len()).filter(is_left).collect();
        let mut skipped = Vec::new();
        let report = |error| {
            skipped.extend(error);
            flow
        };
        one_thread
            .install(|| {
                batch::run(&dataset, &left, &out, NAME, |_| Ok(()), |()| Ok(one_region()), report)
            })
            .unwrap();
        assert!(matches!(&skipped[..], [error] if error.file().unwrap().ends_with("0.jpg")));
        let finished = batch::finished(&out, NAME).unwrap();
        let images = dataset.catalog().images.iter();
        images.filter(|image| finished.status(image) == batch::Status::Done).count()
    };
    assert_eq!(run(ControlFlow::Break(())), 3);
    assert_eq!(run(ControlFlow::Continue(())), 9);

    let joined = open(folder.path());
    assert_eq!((joined.len(), joined.extractor()), (10, Some(NAME)));
    assert_eq!(joined.regions(9)?, one_region());
    Ok(())
}

#[test]
fn another_extractors_folder_is_refused() -> Result<()> {
    let folder = tempfile::tempdir()?;
    write_atomically(&folder.path().join("theirs.safetensors"), |file| {
        pack::write(file, Some("bottom-up"), &[(ImageId::Number(1), one_region())])
    })?;
    assert!(
        batch::finished(folder.path(), NAME).unwrap_err().cause().contains("must not be mixed")
    );
    Ok(())
}
