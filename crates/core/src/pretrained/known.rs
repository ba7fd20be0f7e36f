//! The pretrained models that have short names. Each is pinned to one revision, and each of its
//! files to a hash.

use crate::net::progress::{Checksum, HubFile};

/// A file's name, size and hash.
type Pinned = (&'static str, u64, Checksum<'static>);

pub struct Known {
    pub name: &'static str,
    pub description: &'static str,
    pub repository: &'static str,
    revision: &'static str,
    files: [Pinned; 2],
}

pub static KNOWN: [Known; 2] = [
    Known {
        name: "smolvlm-256m",
        description: "A pretrained captioner for everyday photos",
        repository: "HuggingFaceTB/SmolVLM-256M-Instruct",
        revision: "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
        files: [
            ("config.json", 7353, Checksum::Git("1c09d62975f946e7e07f62ec4db3f16c9c701144")),
            (
                "model.safetensors",
                513_028_808,
                Checksum::Sha256(
                    "74dea5904032e5ae99a2e0eef5179e6ac0f1dedc3ab0c7c2a5d4d387c843203e",
                ),
            ),
        ],
    },
    Known {
        name: "smolvlm-500m",
        description: "A larger one, with the best captions",
        repository: "HuggingFaceTB/SmolVLM-500M-Instruct",
        revision: "753c1752602b5e739af7a7fa6947a635051897a3",
        files: [
            ("config.json", 7339, Checksum::Git("d2a7bdf9e204095994fa15a3160a28e4c1fbd505")),
            (
                "model.safetensors",
                1_015_025_832,
                Checksum::Sha256(
                    "d05b567eeaf534e83d375551f068ed57b5f52d37c657197f644af5ef9db091a2",
                ),
            ),
        ],
    },
];

/// The files that are the same in both.
const COMMON: [Pinned; 7] = [
    ("chat_template.json", 516, Checksum::Git("510ce0da08797a605b226604f558662fbba02b7c")),
    ("generation_config.json", 136, Checksum::Git("14051e31eab5938a09976bf8c3e4769491f53a80")),
    ("preprocessor_config.json", 486, Checksum::Git("893236748032d4bf033823d6a4a0d62b78b6bc0e")),
    ("processor_config.json", 68, Checksum::Git("b3b1deadd0e6e18c2070fdb0c29074892ea58ffe")),
    ("special_tokens_map.json", 1069, Checksum::Git("647565708c361dc42350b5c7b79c46a4ff153b18")),
    ("tokenizer.json", 3_548_256, Checksum::Git("a4005d1cf3170a31600a5c96f95768166cbc2b28")),
    ("tokenizer_config.json", 28_336, Checksum::Git("232c583dd25339ca8d9b30ca71e6703e69ab26ae")),
];

impl Known {
    /// By its short name or its name on the Hub.
    pub fn named(name: &str) -> Option<&'static Self> {
        let has_name =
            |it: &&Self| [it.name, it.repository].iter().any(|it| it.eq_ignore_ascii_case(name));
        KNOWN.iter().find(has_name)
    }

    pub fn download_bytes(&self) -> u64 {
        self.files().iter().map(|file| file.bytes).sum()
    }

    pub(super) fn files(&self) -> Vec<HubFile<'static>> {
        let Self { repository, revision, .. } = *self;
        let file =
            |&(name, bytes, checksum)| HubFile { repository, revision, name, bytes, checksum };
        self.files.iter().chain(&COMMON).map(file).collect()
    }
}
