//! The public data sets that `boustro get` knows.

use std::{
    fs,
    path::{Path, PathBuf},
};

use indicatif::HumanCount;

use super::{archive::unpack, download::Download, progress::Watcher, variable};
use crate::{
    InFile, Result,
    files::{cache_folder, write_atomically},
};

/// The seconds that one AVX-512 core needs to extract a photo, rounded up.
const CORE_SECONDS_PER_PHOTO: f64 = 0.6;
/// The folder for archives. It is hidden, so that it is skipped when the data set is opened.
const DOWNLOADS: &str = ".downloads";

pub struct Collection {
    pub name: &'static str,
    pub description: &'static str,
    photos: u64,
    /// Captions first: they are small, so a problem shows early.
    archives: &'static [Archive],
}

struct Archive {
    url: &'static str,
    /// The approximate size. The publishers give neither exact sizes nor checksums.
    megabytes: u64,
    /// The one file or folder that is unpacked.
    wanted: &'static str,
}

const KARPATHY_SPLIT: Archive = Archive {
    url: "https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip",
    megabytes: 40,
    wanted: "dataset_coco.json",
};
const VAL_2014: Archive = Archive {
    url: "http://images.cocodataset.org/zips/val2014.zip",
    megabytes: 6_600,
    wanted: "val2014",
};

pub const COLLECTIONS: &[Collection] = &[
    Collection {
        name: "coco-val2017",
        description: "COCO's 2017 validation set",
        photos: 5_000,
        archives: &[
            Archive {
                url: "http://images.cocodataset.org/annotations/annotations_trainval2017.zip",
                megabytes: 250,
                wanted: "annotations/captions_val2017.json",
            },
            Archive {
                url: "http://images.cocodataset.org/zips/val2017.zip",
                megabytes: 820,
                wanted: "val2017",
            },
        ],
    },
    Collection {
        name: "coco-val2014",
        description: "COCO's 2014 validation set, which holds Karpathy's val and test splits",
        photos: 40_504,
        archives: &[KARPATHY_SPLIT, VAL_2014],
    },
    Collection {
        name: "coco-2014",
        description: "COCO's 2014 training and validation sets, with the Karpathy split",
        photos: 123_287,
        archives: &[
            KARPATHY_SPLIT,
            VAL_2014,
            Archive {
                url: "http://images.cocodataset.org/zips/train2014.zip",
                megabytes: 13_500,
                wanted: "train2014",
            },
        ],
    },
];

impl Collection {
    /// A message about the download's size and the extraction time, to show before it starts.
    pub fn notice(&self) -> String {
        let gigabytes =
            self.archives.iter().map(|archive| archive.megabytes).sum::<u64>() as f64 / 1e3;
        let threads = rayon::current_num_threads() as f64;
        let minutes = (self.photos as f64 * CORE_SECONDS_PER_PHOTO / threads / 60.0).max(2.0);
        let time = if minutes < 120.0 {
            format!("{minutes:.0} minutes")
        } else {
            format!("{:.0} hours", minutes / 60.0)
        };
        format!(
            "{}: {} photos, about {gigabytes:.1} GB to download and up to twice that on disk while \
             it unpacks. You can browse it straight away; extracting every photo's regions takes \
             roughly {time} on this computer.",
            self.description,
            HumanCount(self.photos),
        )
    }

    pub fn default_folder(&self) -> Result<PathBuf> {
        Ok(cache_folder()?.join(self.name))
    }

    /// Downloads and unpacks what `folder` lacks, from `$BOUSTRO_MIRROR` if that is set.
    pub fn fetch(&self, folder: &Path, progress: Watcher<'_>) -> Result<()> {
        self.fetch_from(variable("BOUSTRO_MIRROR").as_deref(), folder, progress)
    }

    pub(super) fn fetch_from(
        &self,
        mirror: Option<&str>,
        folder: &Path,
        watcher: Watcher<'_>,
    ) -> Result<()> {
        self.archives.iter().try_for_each(|archive| archive.fetch(mirror, folder, watcher))
    }
}

impl Archive {
    fn fetch(&self, mirror: Option<&str>, folder: &Path, watcher: Watcher<'_>) -> Result<()> {
        let last_part = |path: &'static str| path.rsplit('/').next().unwrap_or(path);
        let name = last_part(self.url);
        let archive = folder.join(DOWNLOADS).join(name);
        let finished = archive.with_added_extension("unpacked");
        if finished.exists() && folder.join(last_part(self.wanted)).exists() {
            return Ok(());
        }
        // If the folder was deleted, an old marker would make a half-unpacked one look complete.
        _ = fs::remove_file(&finished);

        let mirrored = mirror.map(|mirror| format!("{}/{name}", mirror.trim_end_matches('/')));
        let most_bytes = (2 * self.megabytes + 500) * 1_000_000;
        let download = Download {
            url: mirrored.as_deref().unwrap_or(self.url),
            title: name,

            most_bytes,
            mirror_variable: "BOUSTRO_MIRROR",
            ..Download::default()
        };
        download.save(&archive, watcher)?;
        unpack(&archive, Path::new(self.wanted), most_bytes, folder, watcher)?;
        write_atomically(&finished, |_| Ok(()))?;
        fs::remove_file(&archive).in_file(&archive)
    }
}
