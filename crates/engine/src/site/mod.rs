//! The explorer as a static web site. `docs/web.md` lists its files.

#[cfg(not(target_arch = "wasm32"))]
mod bundle;
#[cfg(not(target_arch = "wasm32"))]
mod ids;
#[cfg(not(target_arch = "wasm32"))]
mod publish;
mod stored;
#[cfg(not(target_arch = "wasm32"))]
mod write;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::stored::{StoredModel, trace_file};
#[cfg(not(target_arch = "wasm32"))]
pub use self::{bundle::Bundle, publish::Target, write::Writer};

/// Where a site has the data that it was published with.
pub const OWN_FOLDER: &str = "data/own";
pub const MANIFEST: &str = "site.json";
pub const PROGRAM: &str = "boustro.wasm.gz";
const FORMAT: &str = "boustro-site";
const VERSION: u32 = 1;

/// `site.json`, which a page reads first.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Site {
    pub format: String,
    pub version: u32,
    /// The name of the model to open on.
    pub model: String,
    /// Each model's file, by name.
    pub models: BTreeMap<String, String>,
    /// The name of the data in [`OWN_FOLDER`], if there is any.
    pub data: Option<String>,
    /// How many traces it stores, if its model is one that a page cannot run.
    #[serde(default)]
    pub traces: usize,
    /// The lengths of the large files, for progress bars and to notice a cut download.
    pub sizes: BTreeMap<String, u64>,
}

#[cfg(target_arch = "wasm32")]
impl Site {
    pub fn read(json: &str) -> Result<Self, String> {
        let site = serde_json::from_str::<Self>(json)
            .ok()
            .filter(|site| site.format == FORMAT && site.version == VERSION);
        site.ok_or_else(|| {
            "site.json does not fit this program. Run web/build, then publish the site again"
                .to_owned()
        })
    }
}
