//! The training recipes that come with Boustro.

macro_rules! bundled {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!($name, ".toml")))),*] };
}

/// The name and the TOML text of each recipe.
pub static RECIPES: &[(&str, &str)] = bundled![
    "fine-tune",
    "fine-tune-pretrained",
    "cbtrans",
    "cbtrans-wider",
    "cbtrans-sc",
    "cbtrans-sc-more",
    "cbtrans-sc-upstream",
    "cbtrans-tandem",
    "cblstm",
    "cblstm-sc",
    "futurecap",
    "futurecap-wider",
    "futurecap-calibration",
    "ablation",
    "ablation-futurecap",
    "cbtrans-paper",
    "cbtrans-paper-sc",
    "cblstm-paper",
    "cblstm-paper-sc",
    "futurecap-paper",
    "futurecap-paper-sc"
];
