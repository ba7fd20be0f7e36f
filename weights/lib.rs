//! The trained models that come with Boustro. `README.md` describes them.

#[cfg(not(target_arch = "wasm32"))]
macro_rules! checkpoints {
    ($($name:literal),*) => { &[$(($name, Some(include_bytes!(concat!($name, ".safetensors"))))),*] };
}
#[cfg(target_arch = "wasm32")]
macro_rules! checkpoints {
    ($($name:literal),*) => { &[$(($name, None)),*] };
}

/// The name and the checkpoint of each model. A web page downloads the checkpoints instead.
pub static MODELS: &[(&str, Option<&[u8]>)] = checkpoints![
    "cbtrans",
    "cbtrans-sc",
    "cbtrans-sc-upstream",
    "cblstm",
    "futurecap",
    "cbtrans-tandem"
];

/// Each model's CIDEr on the 500 COCO test photos, as `README.md` lists it.
pub static TEST_CIDER: &[(&str, f64)] = &[
    ("cbtrans", 115.2),
    ("cbtrans-sc", 119.3),
    ("cbtrans-sc-upstream", 110.1),
    ("cblstm", 109.2),
    ("futurecap", 112.0),
    ("cbtrans-tandem", 119.9),
];

/// JSON: the centres of the photos that the models were trained on.
pub static PHOTO_CLUSTERS: &str = include_str!("photo-clusters.json");

/// JSON: the share of bad endings during the training of `cbtrans-sc-upstream` and its control.
pub static BAD_ENDINGS: &str = include_str!("bad-endings.json");
