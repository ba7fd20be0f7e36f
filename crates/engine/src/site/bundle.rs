//! The explorer compiled for a browser, which `web/build` makes.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use boustro_core::{Error, InFile, Result, files::Bytes};
use flate2::{Compression, write::GzEncoder};

use super::PROGRAM;

const NAME: &str = "web-bundle";

pub struct Bundle {
    script: Bytes,
    wasm: Bytes,
}

impl Bundle {
    /// Looks in `named`. Without it, looks beside the program, as in a release archive, and then in
    /// Cargo's target folder: the one that holds the program, or the one in the working folder.
    pub fn find(named: Option<&Path>) -> Result<Self> {
        // On macOS the program's path may be a link, from a folder on the PATH.
        let program = std::env::current_exe().and_then(std::fs::canonicalize).unwrap_or_default();
        let near_program = program.ancestors().skip(1).take(2).map(|folder| folder.join(NAME));
        let usual = near_program.chain([Path::new("target").join(NAME)]);
        let folders: Vec<PathBuf> = named.map_or(usual.collect(), |folder| vec![folder.to_owned()]);
        let Some(folder) = folders.iter().find(|folder| folder.join("boustro_bg.wasm").is_file())
        else {
            let remedy = format!(
                "Run web/build in Boustro's source folder, and from any other folder add --bundle SOURCE/target/{NAME}"
            );
            return Err(Error::new("the explorer has not been built for the browser", remedy))
                .in_file(&folders[folders.len() - 1]);
        };
        let wasm_file = folder.join("boustro_bg.wasm");
        let bundle = Self {
            script: Bytes::open(&folder.join("boustro.js"))?,
            wasm: Bytes::open(&wasm_file)?,
        };
        if !bundle.wasm.starts_with(b"\0asm") {
            return Err(
                Error::new("this is not WebAssembly", "Run web/build again").in_file(wasm_file)
            );
        }
        Ok(bundle)
    }

    /// The name and content of each file that starts the explorer in a browser.
    pub fn page_files(&self) -> Result<Vec<(&'static str, Vec<u8>)>> {
        let mut files = Vec::from(boustro_page::FILES.map(|(name, text)| (name, text.into())));
        files.extend([("boustro.js", self.script.to_vec()), (PROGRAM, gzip(&self.wasm)?)]);
        Ok(files)
    }
}

/// Many file hosts compress nothing, so the page itself unpacks the files that it waits for.
pub(super) fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::best());
    packed.write_all(bytes)?;
    Ok(packed.finish()?)
}
