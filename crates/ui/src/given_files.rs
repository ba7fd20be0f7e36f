//! Files that a visitor gives to a web page. They come with names only, so they get paths here.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use boustro_engine::Open;

use super::state::Subject;

/// Keeps the visitor's files apart from the site's.
const FOLDER: &str = "your files";

/// The paths that are taken.
#[derive(Default)]
pub struct GivenFiles(BTreeSet<PathBuf>);

impl GivenFiles {
    /// A new path for each name. Files that are given together share a folder, unless they share a name.
    pub fn paths_for(&mut self, names: &[PathBuf]) -> Vec<PathBuf> {
        let path = |number: usize, name: &Path| match number {
            1 => Path::new(FOLDER).join(name),
            _ => Path::new(&format!("{FOLDER} {number}")).join(name),
        };
        let mut shared = 1;
        while names.iter().any(|name| self.0.contains(&path(shared, name))) {
            shared += 1;
        }
        let mut paths = Vec::new();
        for name in names {
            let mut number = shared;
            while !self.0.insert(path(number, name)) {
                number += 1;
            }
            paths.push(path(number, name));
        }
        paths
    }
}

/// Opens files as what they were picked for, so that a wrong one is refused and replaces nothing.
pub fn request_for(subject: Subject, mut paths: Vec<PathBuf>) -> Open {
    // The authors' checkpoints are picked together with their `infos_*.pkl`.
    if matches!(subject, Subject::Model | Subject::AddedModel) && paths.len() > 1 {
        paths.retain(|path| path.extension().is_none_or(|end| end != "pkl"));
    }
    let nothing = Open { is_local: true, ..Open::default() };
    match subject {
        Subject::Results => Open { results: paths, ..nothing },
        Subject::Trace => Open { trace: paths.pop(), ..nothing },
        Subject::Model => Open { model: paths.pop(), ..nothing },
        Subject::AddedModel => Open { added_models: paths, ..nothing },
        Subject::Data | Subject::Run | Subject::Upload | Subject::Save(_) => {
            Open { unsorted: paths, ..nothing }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_given_file_takes_the_place_of_another() {
        let mut given = GivenFiles::default();
        let first = given.paths_for(&["r.json".into(), "r.json".into(), "m.pth".into()]);
        assert_eq!(
            first,
            ["your files/r.json", "your files 2/r.json", "your files/m.pth"].map(PathBuf::from)
        );
        let second = given.paths_for(&["m.pth".into(), "infos.pkl".into()]);
        assert_eq!(second, ["your files 2/m.pth", "your files 2/infos.pkl"].map(PathBuf::from));
    }
}
