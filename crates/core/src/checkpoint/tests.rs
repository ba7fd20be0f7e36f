//! Saving and opening checkpoints, whole and damaged.

use boustro_ops::testing::{assert_close, project};
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn imported() -> Checkpoint {
    Checkpoint::open(&project("tests/fixtures/upstream/cbtrans_b")).unwrap()
}

#[test]
fn each_precision_keeps_the_card_and_rounds_within_its_step() {
    let (original, folder) = (imported(), tempfile::tempdir().unwrap());
    for (precision, relative_error) in
        [(Precision::F32, 0.0), (Precision::F16, 1.0 / 2048.0), (Precision::Int8, 1.0 / 253.0)]
    {
        let path = folder.path().join("model.safetensors");
        original.save(&path, precision).unwrap();
        let copy = Checkpoint::open(&path).unwrap();
        assert_eq!(copy.card, original.card);
        assert!(copy.tensors.keys().eq(original.tensors.keys()));
        for (ours, theirs) in copy.tensors.values().zip(original.tensors.values()) {
            let [ours, theirs] = [ours, theirs]
                .map(|tensor| tensor.flatten_all().unwrap().to_vec1::<f32>().unwrap());
            assert_close(
                &ours,
                &theirs,
                relative_error * theirs.iter().fold(0.0, |peak, x| x.abs().max(peak)),
            );
        }
    }
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let mut bytes = native::write(&imported(), Precision::F16).unwrap();
    let at = memchr::memmem::find(&bytes, br#""version":"1""#).unwrap();
    bytes[at + 11] = b'7';
    let message = native::read(&bytes).err().unwrap().to_string();
    assert!(message.contains("version 7") && message.contains("Update Boustro"), "{message}");
}

#[test]
fn a_pth_needs_its_infos_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model-best.pth");
    std::fs::copy(project("tests/fixtures/upstream/cbtrans_b/model-best.pth"), &path).unwrap();
    let error = Model::open(&path).err().unwrap();
    assert_eq!(error.file(), path.to_str());
    assert!(error.cause().contains("infos_*.pkl"), "{error}");
}

#[test]
fn the_authors_one_flow_baselines_import() {
    let Some(upstream) = boustro_ops::testing::shared("reference/upstream") else { return };
    for (name, two_flows, one_flow) in
        [("cbtrans", "cbt", "transformer"), ("cblstm", "cb_topdown", "topdown")]
    {
        // Their baselines have the same tensor names, so only the pickled model name differs.
        let pickled =
            |text: &str| [&b"X"[..], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
        let infos = std::fs::read(upstream.join(format!("{name}/infos_{name}-best.pkl"))).unwrap();
        let at = memchr::memmem::find(&infos, &pickled(two_flows)).unwrap();
        let renamed =
            [&infos[..at], &pickled(one_flow), &infos[at + pickled(two_flows).len()..]].concat();
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("infos-best.pkl"), renamed).unwrap();
        std::fs::copy(
            upstream.join(name).join("model-best.pth"),
            folder.path().join("model-best.pth"),
        )
        .unwrap();

        let regions = crate::model::toy::regions(48, 0);
        let options = crate::DecodeOptions { lambda: Some(0.0), ..Default::default() };
        let [alone, paired] = [folder.path(), &upstream.join(name)].map(|path| {
            crate::Captioner::from(Model::open(path).unwrap())
                .caption(&regions, &options)
                .unwrap()
                .finalists
        });
        assert_eq!(alone, paired[..1]);
    }
}

#[test]
fn a_damaged_checkpoint_is_an_error_or_a_model_that_runs() {
    let bytes = native::write(&imported(), Precision::Int8).unwrap();
    let header = 8 + u64::from_le_bytes(bytes[..8].try_into().unwrap()) as usize;
    let regions =
        crate::Regions { features: vec![0.5; 48], width: 48, places: vec![Default::default()] };
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(400)
    };
    proptest!(config, |(at in prop_oneof![0..900_usize, 0..header, 0..bytes.len()], byte in prop_oneof![b'0'..=b'9', any::<u8>()])| {
        prop_assert!(native::read(&bytes[..at]).is_err());
        let mut changed = bytes.clone();
        changed[at] = byte;
        let caption = native::read(&changed).and_then(|checkpoint| checkpoint.into_model(&boustro_ops::Device::Cpu)).and_then(|model| crate::Captioner::from(model).caption(&regions, &Default::default()));
        prop_assert!(caption.map_or_else(|error| !error.remedy().contains("bug"), |caption| caption.winner().choice_score.is_finite()));
    });
}
