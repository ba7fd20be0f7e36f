//! Reads every feature and photo of a data set, for `inspect` and `convert`, and collects the
//! faults that opening alone does not find.

use std::collections::BTreeMap;

use super::{Dataset, features::Caveat, file_log::grouped};
use crate::{
    Error, ImageId, InFile, Regions,
    formats::{listing, photo},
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

    /// An image's regions, or `None` if they have a fault.
    pub fn read_regions(&mut self, dataset: &Dataset, index: usize) -> Option<Regions> {
        let (regions, caveats) =
            dataset.regions_and_caveats(index).map_err(|error| self.faults.push(error)).ok()?;
        for caveat in caveats {
            self.caveats
                .entry(caveat)
                .or_default()
                .push(dataset.catalog().images[index].id.clone());
        }
        Some(regions)
    }

    pub fn check_photo(&mut self, dataset: &Dataset, index: usize) {
        if let Some(path) = &dataset.catalog().images[index].photo {
            let checked = dataset.bytes(path).and_then(|bytes| photo::check(&bytes));
            self.faults.extend(checked.in_file(path).err());
        }
    }
}
