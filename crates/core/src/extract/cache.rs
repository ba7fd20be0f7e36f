//! The on-disk cache of extracted regions, so that a photo is extracted only once.
//!
//! An entry is a one-image region pack named by a hash of the photo's content, so a photo that is
//! moved is found and one that is edited is not.

use std::{
    io::Cursor,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use super::NAME;
use crate::{
    ImageId, Regions, Result,
    files::{Bytes, cache_folder, roots::unconfined, write_atomically},
    formats::pack,
};

/// An entry that cannot be read is a miss.
pub fn get(photo: &Path) -> Option<Regions> {
    read(&entry(&cache_folder().ok()?, photo).ok()?)
}

pub fn put(photo: &Path, regions: &Regions) -> Result<()> {
    put_in(&cache_folder()?, photo, regions)
}

pub fn put_in(cache: &Path, photo: &Path, regions: &Regions) -> Result<()> {
    write(&entry(cache, photo)?, regions)
}

fn entry(cache: &Path, photo: &Path) -> Result<PathBuf> {
    let hash = format!("{:x}", Sha256::digest(&*Bytes::open(photo)?));
    Ok(cache.join(NAME).join(&hash[..2]).join(format!("{}.safetensors", &hash[2..])))
}

fn read(entry: &Path) -> Option<Regions> {
    Some(pack::read_all(unconfined(|| Bytes::open(entry)).ok()?).ok()?.pop()?.1)
}

fn write(entry: &Path, regions: &Regions) -> Result<()> {
    // With all 32 bits, a photo gets the same caption the second time.
    let mut writer = pack::Writer::new(Cursor::new(Vec::new()), true);
    writer.add(&ImageId::Number(0), regions)?;
    unconfined(|| write_atomically(entry, |file| writer.finish(file, Some(NAME))))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::images::regions::Place;

    #[test]
    fn an_entry_follows_the_content_of_its_photo() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let [cache, photo, moved] =
            ["cache", "a.jpg", "b.jpg"].map(|name| folder.path().join(name));
        let corners = Some([0.1, 0.2, 0.3, 0.4]);
        let place = Place { corners, label: Some("dog".into()), score: Some(0.9) };
        let regions = Regions { features: vec![0.123_456_7, -2.0], width: 2, places: vec![place] };
        fs::write(&photo, "one")?;
        write(&entry(&cache, &photo)?, &regions)?;

        fs::rename(&photo, &moved)?;
        fs::write(&photo, "two")?;
        assert_eq!(read(&entry(&cache, &moved)?), Some(regions));
        assert_eq!(read(&entry(&cache, &photo)?), None);

        fs::write(entry(&cache, &moved)?, "damaged")?;
        assert_eq!(read(&entry(&cache, &moved)?), None);
        Ok(())
    }
}
