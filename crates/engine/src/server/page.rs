//! The files that start the explorer in a browser. They are those of a static site, without models
//! or data, and they hold nothing secret.

use axum::body::Bytes;
use boustro_core::Result;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::site::{Bundle, MANIFEST, PROGRAM};

pub struct Page(Vec<File>);

pub struct File {
    name: &'static str,
    pub media_type: &'static str,
    /// For HTTP's `ETag`, so that a browser downloads the program once.
    pub tag: String,
    pub bytes: Bytes,
}

impl Page {
    pub fn new(bundle: &Bundle) -> Result<Self> {
        let mut files = bundle.page_files()?;
        let length = files.iter().find(|(name, _)| *name == PROGRAM).map(|(_, it)| it.len());
        let manifest = json!({ "is-server": true, "sizes": { PROGRAM: length } });
        files.push((MANIFEST, manifest.to_string().into()));
        let file = |(name, bytes): (&'static str, Vec<u8>)| File {
            name,
            media_type: match name.rsplit('.').next() {
                Some("html") => "text/html; charset=utf-8",
                Some("js") => "text/javascript; charset=utf-8",
                Some("json") => "application/json",
                _ => "application/octet-stream",
            },
            tag: format!("\"{:.32x}\"", Sha256::digest(&bytes)),
            bytes: bytes.into(),
        };
        Ok(Self(files.into_iter().map(file).collect()))
    }

    pub(super) fn file(&self, name: &str) -> Option<&File> {
        self.0.iter().find(|file| file.name == name)
    }
}
