//! Confines a thread's file access to some folders, as `boustro serve --root` requires.
//!
//! Every function that opens a user's file calls [`check`] first. The check therefore also covers
//! the paths that a client never names: symbolic links inside a data folder, a checkpoint's
//! companion files, and the paths in recipes and run configs.

use std::{
    cell::RefCell,
    fs,
    path::{self, Component, Path, PathBuf},
    sync::Arc,
};

use crate::{Error, Result};

const MAX_PATH_BYTES: usize = 4096;

thread_local! {
    static CURRENT: RefCell<Roots> = RefCell::default();
}

/// The files and folders that may be used, with all links resolved. The default allows everything.
#[derive(Clone, Default)]
pub struct Roots(Option<Arc<[PathBuf]>>);

impl Roots {
    /// The paths need not exist yet.
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self> {
        let real = |path: &PathBuf| {
            resolve(path)
                .ok_or_else(|| Error::new("this path leads nowhere", "Check it").in_file(path))
        };
        Ok(Self(Some(paths.into_iter().map(real).collect::<Result<_>>()?)))
    }

    /// Those of the calling thread, to hand on to a thread that it starts.
    pub fn current() -> Self {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Confines the calling thread for the rest of its life.
    pub fn confine_thread(&self) {
        CURRENT.set(self.clone());
    }

    pub fn confine_pool(&self, pool: &rayon::ThreadPool) {
        if self.0.is_some() {
            pool.broadcast(|_| self.confine_thread());
        }
    }

    /// Confines the calling thread while `work` runs.
    pub fn within<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Roots);

        impl Drop for Restore {
            fn drop(&mut self) {
                self.0.confine_thread();
            }
        }

        let _restore = Restore(CURRENT.replace(self.clone()));
        work()
    }

    /// The message is the same whether or not the path exists.
    pub fn check(&self, path: &Path) -> Result<()> {
        let Some(roots) = &self.0 else { return Ok(()) };
        if path.as_os_str().len() > MAX_PATH_BYTES {
            return Err(Error::new("the path is too long", "Check it"));
        }
        if resolve(path).is_some_and(|real| roots.iter().any(|root| real.starts_with(root))) {
            return Ok(());
        }
        Err(Error::new(
            "this path leads outside the folders that the server shares",
            "Choose another, or start the server with a --root that holds it",
        )
        .in_file(path))
    }
}

/// Fails if the calling thread is confined, and `path` leads outside its roots.
pub fn check(path: &Path) -> Result<()> {
    CURRENT.with_borrow(|roots| roots.check(path))
}

/// Runs `work` without confinement. It is for Boustro's own files: the caches and the extractor.
pub fn unconfined<T>(work: impl FnOnce() -> T) -> T {
    Roots::default().within(work)
}

/// Where a path leads, or would lead if its missing folders were made. `None` for a broken link,
/// and for `..` after a missing folder.
fn resolve(path: &Path) -> Option<PathBuf> {
    let path = path::absolute(path).ok()?;
    let existing = path.ancestors().find(|ancestor| fs::symlink_metadata(ancestor).is_ok())?;
    let mut real = fs::canonicalize(existing).ok()?;
    for part in path.strip_prefix(existing).ok()?.components() {
        let Component::Normal(name) = part else { return None };
        real.push(name);
    }
    Some(real)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_under_a_root_passes_and_only_on_a_confined_thread() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        for name in ["root/inner", "root-too"] {
            fs::create_dir_all(at(name)).unwrap();
        }
        let roots = Roots::new([&at("root")]).unwrap();
        let passes = |name: &str| roots.within(|| check(&at(name)).is_ok());
        for name in ["root", "root/inner/../new/file", "root-too/../root/inner"] {
            assert!(passes(name), "{name}");
        }
        for name in ["", "root-too", "root/..", "root/inner/../../x", "root/new/../../x"] {
            assert!(!passes(name), "{name}");
        }
        #[cfg(unix)]
        for (link, target, is_inside) in [
            ("root/a", "root/inner", true),
            ("root/b", "root-too", false),
            ("root/c", "new", false),
        ] {
            std::os::unix::fs::symlink(at(target), at(link)).unwrap();
            assert_eq!([passes(link), passes(&format!("{link}/file"))], [is_inside; 2], "{link}");
        }
        assert!(check(folder.path()).is_ok());
        assert!(roots.within(|| unconfined(|| check(folder.path()))).is_ok());
    }
}
