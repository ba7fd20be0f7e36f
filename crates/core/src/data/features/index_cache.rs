//! Remembering a large feature file's index, so that only the first opening reads all of it.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use crate::{
    Result,
    files::{cache_folder, disk, roots::unconfined, write_atomically},
    formats::{Source, Stamp, features::Index},
};

const VERSION: u32 = 2;
/// The size from which an index is cached. A smaller file is scanned as quickly as its index is
/// read.
const SMALLEST_BYTES: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
struct Cached<T> {
    version: u32,
    stamp: Stamp,
    index: T,
}

/// An index that is missing, damaged, of another version or older than the file is built again.
pub fn load_or_build<Location: Serialize + DeserializeOwned>(
    source: &Source,
    build: fn(&Source) -> Result<Index<Location>>,
) -> Result<Index<Location>> {
    let (path, stamp) = match source {
        Source::Disk { path, stamp, .. } if source.size() >= SMALLEST_BYTES => (path, *stamp),
        _ => return build(source),
    };
    let hash = Sha256::digest(fs::canonicalize(path)?.as_os_str().as_encoded_bytes());
    let place = cache_folder().map(|folder| folder.join(format!("indexes/{hash:.32x}.json")));
    let load = |place: &Path| {
        serde_json::from_slice::<Cached<_>>(&unconfined(|| disk::read(place)).ok()?).ok()
    };
    if let Some(cached) = place.as_deref().ok().and_then(load)
        && (cached.version, cached.stamp) == (VERSION, stamp)
    {
        return Ok(cached.index);
    }
    let mut index = build(source)?;
    let cached = Cached { version: VERSION, stamp, index: &index };
    let saved = place.and_then(|place| {
        unconfined(|| {
            write_atomically(&place, |file| {
                Ok(serde_json::to_writer(file, &cached).map_err(std::io::Error::from)?)
            })
        })
    });
    if let Err(error) = saved {
        index.warnings.push(format!(
            "its index could not be saved ({}), so every opening reads the whole file. Set BOUSTRO_CACHE to a folder that can be written",
            error.cause()
        ));
    }
    Ok(index)
}
