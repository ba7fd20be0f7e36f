//! An LMDB database from image ids to NumPy files.
//!
//! LMDB's own library trusts the file and crashes on a damaged one, so this walks the B-tree.
//! It knows the layout of 64-bit little-endian machines.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{Entry, Index, Stored, numpy};
use crate::{
    Error, ImageId, Result,
    formats::{Source, limits},
};

#[derive(Serialize, Deserialize)]
pub struct Location {
    start: u64,
    length: u64,
}

const PAGE_HEADER: usize = 16;
const NODE_HEADER: usize = 8;
const BRANCH_PAGE: u64 = 1;
const LEAF_PAGE: u64 = 2;
const OVERFLOW_NODE: u64 = 1;

fn field(bytes: &[u8], start: usize, size: usize) -> Result<u64> {
    let bytes =
        bytes.get(start..start + size).ok_or_else(|| Error::damaged("a node overruns its page"))?;
    Ok(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

/// Pages 0 and 1 each describe the database after some transaction.
struct Meta {
    page_size: u64,
    entries: u64,
    root: u64,
    transaction: u64,
}

impl Meta {
    fn read(source: &Source, start: u64) -> Result<Self> {
        let page = source.reader()?.read_range(start, 152)?;
        let page_size = field(&page, 40, 4)?;
        if page[16..24] != *b"\xde\xc0\xef\xbe\x01\0\0\0" || !(512..=65_536).contains(&page_size) {
            return Err(Error::damaged("its header is not that of LMDB's format 1"));
        }
        let long = |start| field(&page, start, 8);
        Ok(Self { page_size, entries: long(120)?, root: long(128)?, transaction: long(144)? })
    }
}

pub fn index(source: &Source) -> Result<Index<Location>> {
    let first = Meta::read(source, 0)?;
    let second = Meta::read(source, first.page_size)?;
    let meta = if second.transaction > first.transaction { second } else { first };
    if limits::IMAGES.check(meta.entries)? == 0 {
        return Err(Error::new("the database is empty", "Fill it again"));
    }
    let mut reader = source.reader()?;
    let (mut pending, mut visited) = (vec![meta.root], FxHashSet::default());
    let (mut entries, mut keys) = (Vec::new(), 0);
    while let Some(number) = pending.pop() {
        let page_start = number.saturating_mul(meta.page_size);
        let page = reader.read_range(page_start, meta.page_size as usize)?;
        let kind = field(&page, 10, 2)?;
        if !visited.insert(number)
            || field(&page, 0, 8)? != number
            || ![BRANCH_PAGE, LEAF_PAGE].contains(&kind)
        {
            return Err(Error::damaged(format!("page {number} does not belong to the tree")));
        }
        let children = pending.len();
        for pointer in (PAGE_HEADER..field(&page, 12, 2)? as usize).step_by(2) {
            let node = field(&page, pointer, 2)? as usize;
            if kind == BRANCH_PAGE {
                pending.push(field(&page, node, 6)?);
                continue;
            }
            keys += 1;
            let value = node + NODE_HEADER + field(&page, node + 6, 2)? as usize;
            let key = page.get(node + NODE_HEADER..value).and_then(|key| str::from_utf8(key).ok());
            let key = key.filter(|key| !key.contains(char::is_control));
            let (Some(key), flags @ (0 | OVERFLOW_NODE)) = (key, field(&page, node + 4, 2)?) else {
                return Err(Error::new(
                    "the database is not one plain table with image ids as text keys",
                    "Write each .npz file under its id, in the unnamed database",
                ));
            };
            let start = match flags {
                OVERFLOW_NODE => field(&page, value, 8)?
                    .saturating_mul(meta.page_size)
                    .saturating_add(PAGE_HEADER as u64),
                _ => page_start + value as u64,
            };
            let location = Location { start, length: field(&page, node, 4)? };
            if start.saturating_add(location.length) > source.size() || keys > meta.entries {
                return Err(Error::damaged(format!(
                    "the value of `{key}` lies outside the database"
                )));
            }
            // Writers keep their own notes among the images, under `keys`, `__len__` and the like.
            let is_note = !key.contains(|c: char| c.is_ascii_digit())
                && !numpy::has_magic(&reader.read_range(start, location.length.min(8) as usize)?);
            if !is_note {
                entries.push(Entry { id: ImageId::from_untyped(key), count: None, location });
            }
        }
        pending[children..].reverse();
    }
    if keys != meta.entries {
        return Err(Error::damaged(format!("it has {keys} entries, not {}", meta.entries)));
    }
    Ok(Index { entries, warnings: Vec::new() })
}

pub fn read(source: &Source, location: &Location) -> Result<Stored> {
    let length = limits::IMAGE_BYTES.check(location.length)?;
    numpy::read(&source.reader()?.read_range(location.start, length)?)
}
