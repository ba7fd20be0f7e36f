//! Downloads only the part of SigLIP that the extractor reads.
//!
//! SigLIP's file has 813 MB, of which the text tower and the pooling head take 469. Its header and
//! the two stretches with the vision tower are requested by their byte ranges, each checked against
//! its own SHA-256, and put together as a safetensors file of their own.

use std::{ops::Range, path::Path};

use serde_json::{Map, Value, json};

use super::{
    Watcher,
    progress::{Checksum, HubFile},
};
use crate::{
    Error, InFile, Result,
    files::{Bytes, disk, write_atomically},
    net::hub::Hub,
};

/// A stretch of a file, and its SHA-256. The first of a list is the header.
pub type Part = (Range<u64>, &'static str);

/// Writes the tensors that lie in `parts` to `target`, unless that exists.
pub fn download(
    hub: &Hub,
    file: &HubFile<'_>,
    parts: &[Part],
    target: &Path,
    watcher: Watcher<'_>,
) -> Result<()> {
    let path = |index: usize| target.with_added_extension(index.to_string());
    if target.is_file() {
        return Ok(());
    }
    let mut contents = Vec::new();
    for (index, (range, sha256)) in parts.iter().enumerate() {
        hub.fetch_part(file, Some(range.clone()), Checksum::Sha256(sha256), &path(index), watcher)?;
        // Another process may have finished meanwhile, and deleted the parts.
        match Bytes::open(&path(index)) {
            _ if target.is_file() => break,
            content => contents.push(content?),
        }
    }
    if !target.is_file() {
        let header = header_for(&contents[0], parts).in_file(path(0))?;
        write_atomically(target, |file| {
            file.write_all(&(header.len() as u64).to_le_bytes())?;
            file.write_all(header.as_bytes())?;
            contents[1..].iter().try_for_each(|content| Ok(file.write_all(content)?))
        })?;
    }
    drop(contents);
    (0..parts.len()).for_each(|index| _ = disk::remove_file(&path(index)));
    Ok(())
}

/// The header's entries for the tensors in the later parts, with their offsets in the new file.
fn header_for(header: &[u8], parts: &[Part]) -> Result<String> {
    let all: Map<String, Value> = serde_json::from_slice(&header[8..]).map_err(Error::damaged)?;
    let mut kept = Map::new();
    for (name, mut tensor) in all {
        let offsets = [0, 1].map(|end| tensor["data_offsets"][end].as_u64());
        let [Some(start), Some(end)] = offsets.map(|it| Some(it? + header.len() as u64)) else {
            continue;
        };
        let mut written = 0;
        for (range, _) in &parts[1..] {
            if range.start <= start && end <= range.end {
                tensor["data_offsets"] = json!([start, end].map(|at| at - range.start + written));
                kept.insert(name, tensor);
                break;
            }
            written += range.end - range.start;
        }
    }
    // Spaces keep the tensors aligned to 8 bytes.
    let text = Value::Object(kept).to_string();
    Ok(format!("{text}{}", " ".repeat(text.len().next_multiple_of(8) - text.len())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_new_header_has_only_the_downloaded_tensors_at_their_new_offsets() {
        let tensor = |start: u64| json!({ "dtype": "F32", "shape": [1], "data_offsets": [start, start + 4] });
        let all = json!({ "__metadata__": {}, "text": tensor(0), "a": tensor(4), "head": tensor(8), "b": tensor(12) });
        let header = [&[0; 8], all.to_string().as_bytes()].concat();
        let at = header.len() as u64;
        let new = header_for(&header, &[(0..at, ""), (at + 4..at + 8, ""), (at + 12..at + 16, "")])
            .unwrap();
        assert_eq!(
            serde_json::from_str::<Value>(&new).unwrap(),
            json!({ "a": tensor(0), "b": tensor(4) })
        );
        assert!(new.len().is_multiple_of(8));
    }
}
