//! A digest of a photo's bytes, which records the photo that an image's regions were extracted
//! from, whatever its name.

use std::path::Path;

use sha2::{Digest, Sha256};

use crate::{Result, files::Bytes};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PhotoDigest {
    /// The file's length in bytes. It tells most photos apart without reading them.
    pub length: u64,
    pub sha256: [u8; 32],
}

impl PhotoDigest {
    /// In a pack: the length, little-endian, and then the hash. All zeros if it is unknown.
    pub(super) const BYTES: usize = 40;

    pub fn of(photo: &Path) -> Result<Self> {
        let bytes = Bytes::open(photo)?;
        Ok(Self { length: bytes.len() as u64, sha256: Sha256::digest(&*bytes).into() })
    }

    /// Eight hexadecimal digits, to tell photos of one name apart.
    pub fn short_hex(&self) -> String {
        self.sha256[..4].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub(super) fn from_bytes(bytes: [u8; Self::BYTES]) -> Option<Self> {
        let (length, sha256) = bytes.split_first_chunk()?;
        let digest = Self { length: u64::from_le_bytes(*length), sha256: sha256.try_into().ok()? };
        (digest.length > 0).then_some(digest)
    }

    pub(super) fn to_bytes(digest: Option<Self>) -> Vec<u8> {
        let Self { length, sha256 } = digest.unwrap_or(Self { length: 0, sha256: [0; 32] });
        [&length.to_le_bytes()[..], &sha256].concat()
    }
}
