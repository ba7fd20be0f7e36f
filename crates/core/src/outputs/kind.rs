//! What an output holds, and so which file it may replace: only one of the same kind.

use std::path::Path;

use memchr::memmem;

use crate::{
    Error, Result,
    data::TableKind,
    files::Bytes,
    formats::{FileKind, recognise},
};

/// How many bytes at the start of a report are searched for its headings.
const HEAD: usize = 1 << 14;

/// The comment in an exported PNG or GIF that tells it from a photo.
pub const FIGURE_MARK: &str = "A figure from Boustro";

#[derive(Clone, Copy, PartialEq)]
pub enum OutputKind {
    /// A model's captions, alone or with their symptoms of failure.
    Captions,
    /// The report of `evaluate`, `score` or `sweep`.
    Scores,
    /// The table of `runs`.
    Runs,
    Trace,
    Checkpoint,
    RegionPack,
    /// A figure or a text from the explorer, in the format that its extension names.
    Export,
}

impl OutputKind {
    /// Fails if `file` holds something of another kind. A missing or empty file holds nothing.
    pub(super) fn check_replaces(self, file: &Path) -> Result<()> {
        let is_table = TableKind::ALL.iter().any(|table| super::has_name(file, table.file_name()));
        // The explorer exports corrections under that name too, for data that is on no disk.
        if is_table && (file.exists() || self != Self::Export) {
            return Err(Error::new(
                "this name is that of a table of corrections",
                "Choose another",
            ));
        }
        if !file.is_file() {
            return Ok(());
        }
        let bytes = Bytes::open(file)?;
        let head = bytes[..bytes.len().min(HEAD)].trim_ascii();
        let found = recognise(&bytes).ok();
        if head.is_empty() || self.fits(file, head, found) {
            return Ok(());
        }
        let what = found.map_or("a file", FileKind::description);
        let cause = format!("this would overwrite {what} that is no earlier output of this kind");
        Err(Error::new(cause, "Choose another name, or delete the file first"))
    }

    fn fits(self, file: &Path, head: &[u8], found: Option<FileKind>) -> bool {
        let has = |part: &[u8], text: &str| memmem::find(part, text.as_bytes()).is_some();
        let in_first_lines =
            |text| head.split(|&byte| byte == b'\n').take(4).any(|it| has(it, text));
        let has_key = |key| matches!(head, [b'{' | b'[', ..]) && has(head, &format!("\"{key}\":"));
        match self {
            // A shard without images writes an empty list.
            Self::Captions => found == Some(FileKind::Results) || matches!(head, b"[]" | b"[\n]"),
            Self::Scores => {
                has_key("Bleu_4") || in_first_lines("BLEU-1   ") || in_first_lines("L2R wins %")
            }
            Self::Runs => has_key("best_val_cider") || in_first_lines("best val CIDEr"),
            Self::Trace => found == Some(FileKind::Trace),
            Self::Checkpoint => found == Some(FileKind::Checkpoint),
            Self::RegionPack => found == Some(FileKind::RegionPack),
            Self::Export => {
                match file.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
                    Some("png" | "gif") => has(head, FIGURE_MARK),
                    Some("pdf") => head.starts_with(b"%PDF"),
                    Some("svg") => has(head, "<svg"),
                    _ => matches!(
                        found,
                        Some(FileKind::Text | FileKind::Json | FileKind::Results | FileKind::Trace)
                    ),
                }
            }
        }
    }
}
