//! Recognises the kind of a file from its magic number or its structure, never from its name.

use memchr::memmem;

use super::{Source, Zip, features::tsv, hdf5, json_outline, photo, torch};
use crate::{Error, Result};

/// The kinds of file that Boustro recognises. Where several could supply the same part of a data
/// set, the earliest in this list is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileKind {
    RegionPack,
    NumpyArray,
    Lmdb,
    Hdf5,
    FeatureTsv,
    KarpathyCaptions,
    TalkVocabulary,
    TalkLabels,
    CocoCaptions,
    CaptionRecords,
    Text,
    ImageList,
    Photo,
    Checkpoint,
    TorchCheckpoint,
    Pickle,
    Safetensors,
    Results,
    Trace,
    CocoObjects,
    Json,
    Workbook,
    Parquet,
    Video,
}

impl FileKind {
    pub fn description(self) -> &'static str {
        match self {
            Self::RegionPack => "a region pack",
            Self::NumpyArray => "a NumPy array",
            Self::Lmdb => "an LMDB database",
            Self::Hdf5 => "an HDF5 file",
            Self::FeatureTsv => "a feature TSV",
            Self::KarpathyCaptions => "a captions file in Karpathy's layout",
            Self::TalkVocabulary => "a cocotalk vocabulary and image list",
            Self::TalkLabels => "a cocotalk label file",
            Self::CocoCaptions => "a file of COCO caption annotations",
            Self::CaptionRecords => "a file of JSON caption records",
            Self::Text => "a text file",
            Self::ImageList => "a list of images without captions",
            Self::Photo => "a photo",
            Self::Checkpoint => "a Boustro checkpoint",
            Self::TorchCheckpoint => "a PyTorch checkpoint",
            Self::Pickle => "a Python pickle",
            Self::Safetensors => "a safetensors file from another program",
            Self::Results => "a results file",
            Self::Trace => "a Boustro trace",
            Self::CocoObjects => "a file of COCO annotations without captions",
            Self::Json => "a JSON file of unknown layout",
            Self::Workbook => "a workbook",
            Self::Parquet => "a Parquet table",
            Self::Video => "a video",
        }
    }

    /// The error for finding this kind where `wanted`, such as "a photo", belongs.
    pub fn instead_of(self, wanted: &str) -> Error {
        Error::new(
            format!("this is {}, not {wanted}", self.description()),
            format!("Name {wanted}"),
        )
    }
}

/// How many bytes at the start of a text decide whether it is JSON, a feature TSV or plain text.
const WINDOW: usize = 1 << 14;

/// [`recognise`], which also looks into an HDF5 file to tell labels from features.
pub fn recognise_source(source: &Source) -> Result<FileKind> {
    Ok(match recognise(&source.bytes()?)? {
        FileKind::Hdf5 if hdf5::has_label_arrays(source) => FileKind::TalkLabels,
        kind => kind,
    })
}

pub fn recognise(bytes: &[u8]) -> Result<FileKind> {
    let has = |position: usize, magic: &[u8]| {
        bytes.get(position..).is_some_and(|rest| rest.starts_with(magic))
    };
    let any = |position, magics: &[&[u8]]| magics.iter().any(|magic| has(position, magic));
    let unpack =
        |what| Err(Error::new(format!("this is {what}"), "Unpack it, and name what comes out"));

    if let Some(kind) = safetensors_kind(bytes) {
        Ok(kind)
    } else if any(0, &[b"\xff\xd8\xff", b"\x89PNG", b"GIF87a", b"GIF89a"])
        || any(0, &[b"II*\0", b"MM\0*"])
        || has(0, b"RIFF") && has(8, b"WEBP")
        || has(0, b"BM") && has(6, &[0; 4])
        || photo::is_heif(bytes)
    {
        Ok(FileKind::Photo)
    } else if has(0, b"\0\0") && has(4, b"ftyp") {
        Ok(FileKind::Video)
    } else if has(0, b"PAR1\x15") {
        Ok(FileKind::Parquet)
    } else if has(0, b"\xd0\xcf\x11\xe0") {
        Err(Error::new(
            "this is an Office file from before 2007, or one with a password",
            "Save it as .xlsx without a password, or as \"CSV UTF-8\"",
        ))
    } else if has(0, b"\x93NUMPY") {
        Ok(FileKind::NumpyArray)
    } else if has(0, b"\x89HDF\r\n\x1a\n") {
        Ok(FileKind::Hdf5)
    } else if has(16, b"\xde\xc0\xef\xbe") {
        Ok(FileKind::Lmdb)
    } else if has(0, b"PK\x03\x04") {
        let names = Zip::open(bytes)?.names();
        if names.iter().any(|name| name.ends_with("/data.pkl")) {
            Ok(FileKind::TorchCheckpoint)
        } else if names.iter().all(|name| name.ends_with(".npy") && !name.contains('/')) {
            Ok(FileKind::NumpyArray)
        } else if names.iter().any(|name| name.starts_with("xl/workbook.") || name == "content.xml")
        {
            Ok(FileKind::Workbook)
        } else {
            unpack("a zip archive")
        }
    } else if let [0x80, 2..=5, ..] = bytes {
        Ok(if torch::is_legacy(bytes) { FileKind::TorchCheckpoint } else { FileKind::Pickle })
    } else if [&b"(dp0\n"[..], b"(dp1\n", b"}q\0(", b"}q\x01("].iter().any(|start| has(0, start)) {
        Err(Error::new(
            "this is a Python pickle of protocol 0 or 1, and only protocols 2 to 5 are read",
            "Load it in Python, and save it again with pickle.dump(value, file, protocol=2)",
        ))
    } else if any(257, &[b"ustar\0", b"ustar  \0"]) {
        unpack("a tar archive")
    } else if any(
        0,
        &[b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a", b"BZh91AY"],
    ) {
        unpack("a compressed archive")
    } else {
        text_kind(bytes)
    }
}

fn safetensors_kind(bytes: &[u8]) -> Option<FileKind> {
    let (length, rest) = bytes.split_first_chunk()?;
    let length = u32::try_from(u64::from_le_bytes(*length)).ok()? as usize;
    let header = rest.starts_with(b"{").then(|| &rest[..length.min(rest.len())])?;
    let names = |format: &str| memmem::find(header, format.as_bytes()).is_some();
    Some(if names(r#""boustro-checkpoint""#) {
        FileKind::Checkpoint
    } else if names(r#""boustro-regions""#) {
        FileKind::RegionPack
    } else {
        FileKind::Safetensors
    })
}

fn text_kind(bytes: &[u8]) -> Result<FileKind> {
    let (head, ..) = encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(WINDOW)]);
    let head = head.trim_start();
    let lower = head.to_ascii_lowercase();
    if head.is_empty() && bytes.len() <= WINDOW {
        Err(Error::new("the file is empty", "Download, copy or export it again"))
    } else if let Some(position) = head.find(|letter| matches!(letter, '\0'..='\x08')) {
        let line = head[..position].matches('\n').count() + 1;
        Err(Error::new(
            format!(
                "the content is in no format that Boustro reads, nor is it text: line {line} has a control character"
            ),
            "See docs/formats.md for those that it does; text must be UTF-8",
        ))
    } else if head.starts_with('<')
        && ["<!doctype html", "<html", "<head", "<body", "<error>"]
            .iter()
            .any(|tag| lower.contains(tag))
    {
        Err(Error::new(
            "this is a web page, so the download probably failed",
            "Open the link in a browser, and download the file itself",
        ))
    } else if head.starts_with("version https://git-lfs") {
        Err(Error::new("this is a Git LFS pointer, not the file itself", "Run `git lfs pull`"))
    } else if super::generated::is_marked(head) {
        Ok(FileKind::Results)
    } else if head
        .strip_prefix(['{', '['])
        .is_some_and(|rest| rest.trim_start().starts_with(['"', '{', '[', ']', '}']))
    {
        json_outline::kind(bytes)
    } else if head.lines().any(tsv::is_feature_row) {
        Ok(FileKind::FeatureTsv)
    } else {
        Ok(FileKind::Text)
    }
}
