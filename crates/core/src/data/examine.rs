//! Reads every feature and photo of a data set, for `inspect` and `convert`, and collects the
//! faults that opening alone does not find.

use std::{collections::BTreeMap, path::PathBuf};

use super::{Dataset, features::Caveat, file_log::grouped};
use crate::{
    Error, ImageId, InFile, Regions,
    formats::{FileKind, listing, pack::PhotoDigest, photo},
};

/// The errors and caveats of the images that have been read so far.
#[derive(Default)]
pub struct ReadProblems {
    pub faults: Vec<Error>,
    caveats: BTreeMap<Caveat, Vec<ImageId>>,
}

impl ReadProblems {
    /// Appends the problems that are not yet in `warnings`. An unknown photo size is reported only
    /// when the boxes are being stored: otherwise the size is read from the photo when they are
    /// drawn.
    pub fn add_warnings(&self, warnings: &mut Vec<String>, storing: bool) {
        warnings.extend(grouped(&self.faults));
        for (&caveat, ids) in &self.caveats {
            let is_known = warnings.iter().any(|warning| warning.starts_with(caveat.problem()));
            if !is_known && (storing || caveat != Caveat::UnknownSize) {
                warnings.extend(listing(caveat.problem(), ids));
            }
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.faults.extend(other.faults);
        for (caveat, ids) in other.caveats {
            self.caveats.entry(caveat).or_default().extend(ids);
        }
        self
    }
}

impl Dataset {
    #[doc(hidden)]
    pub fn examine_regions(&self, index: usize, problems: &mut ReadProblems) -> Option<Regions> {
        let (regions, caveats) =
            self.regions_and_caveats(index).map_err(|error| problems.faults.push(error)).ok()?;
        for caveat in caveats {
            problems.caveats.entry(caveat).or_default().push(self.catalog.images[index].id.clone());
        }
        Some(regions)
    }

    #[doc(hidden)]
    pub fn examine_photo(&self, index: usize, problems: &mut ReadProblems) {
        if let Some(path) = &self.catalog.images[index].photo {
            problems.faults.extend(
                self.bytes(path).and_then(|bytes| photo::check(&bytes)).in_file(path).err(),
            );
        }
    }

    /// The number of regions in all, if the feature files tell without being read.
    #[doc(hidden)]
    pub fn region_count(&self) -> Option<usize> {
        self.entries.iter().flatten().map(|&entry| self.features.region_count(entry)).sum()
    }

    /// The photo that an image's features were extracted from, if their file says.
    #[doc(hidden)]
    pub fn source_photo(&self, index: usize) -> Option<PhotoDigest> {
        self.features.photo(self.entries[index]?)
    }

    /// The files of captions and features that were read.
    #[doc(hidden)]
    pub fn files_used(&self) -> &[(PathBuf, FileKind)] {
        &self.log.used
    }

    /// The `.txt` files beside photos that hold their captions.
    #[doc(hidden)]
    pub fn sidecar_files(&self) -> &[PathBuf] {
        &self.log.sidecars
    }

    /// Why files in the folders could not be read.
    #[doc(hidden)]
    pub fn files_skipped(&self) -> &[Error] {
        &self.log.skipped
    }

    /// The files in the folders that add nothing to the data set.
    #[doc(hidden)]
    pub fn files_ignored(&self) -> &[(PathBuf, FileKind)] {
        &self.log.ignored
    }
}
