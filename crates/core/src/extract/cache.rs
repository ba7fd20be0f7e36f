//! The on-disk cache of extracted regions, so that a photo is extracted only once by each extractor.
//!
//! An entry is a one-image region pack named by a hash of the photo's content, so a photo that is
//! moved is found and one that is edited is not.

use std::{
    io::Cursor,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use crate::{
    Dataset, ImageId, Regions, Result,
    files::{Bytes, cache_folder, roots::unconfined, write_atomically},
    formats::pack,
};

/// An entry that cannot be read is a miss.
pub fn get(extractor: &str, dataset: &Dataset, image: usize) -> Option<Regions> {
    read(&entry(&cache_folder().ok()?, extractor, &dataset.photo_file(image).ok()?))
}

pub fn put(extractor: &str, dataset: &Dataset, image: usize, regions: &Regions) -> Result<()> {
    put_in(&cache_folder()?, extractor, &dataset.photo_file(image)?, regions)
}

pub fn put_in(cache: &Path, extractor: &str, photo: &[u8], regions: &Regions) -> Result<()> {
    // With all 32 bits, a photo gets the same caption the second time.
    let mut writer = pack::Writer::new(Cursor::new(Vec::new()), true);
    writer.add(&ImageId::Number(0), regions)?;
    let entry = entry(cache, extractor, photo);
    unconfined(|| write_atomically(&entry, |file| writer.finish(file, Some(extractor))))
}

fn entry(cache: &Path, extractor: &str, photo: &[u8]) -> PathBuf {
    let hash = format!("{:x}", Sha256::digest(photo));
    cache.join(extractor).join(&hash[..2]).join(format!("{}.safetensors", &hash[2..]))
}

fn read(entry: &Path) -> Option<Regions> {
    Some(pack::read_all(unconfined(|| Bytes::open(entry)).ok()?).ok()?.pop()?.1)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::images::regions::Place;

    #[test]
    fn an_entry_belongs_to_one_extractor_and_the_content_of_one_photo() -> Result<()> {
        let cache = tempfile::tempdir()?;
        let entry = |extractor, photo| entry(cache.path(), extractor, photo);
        let corners = Some([0.1, 0.2, 0.3, 0.4]);
        let place = Place { corners, label: Some("dog".into()), score: Some(0.9) };
        let regions = Regions { features: vec![0.123_456_7, -2.0], width: 2, places: vec![place] };
        put_in(cache.path(), "first", b"one", &regions)?;
        assert_eq!(read(&entry("first", b"one")), Some(regions));
        assert_eq!(read(&entry("first", b"two")), None);
        assert_eq!(read(&entry("second", b"one")), None);

        fs::write(entry("first", b"one"), "damaged")?;
        assert_eq!(read(&entry("first", b"one")), None);
        Ok(())
    }
}
