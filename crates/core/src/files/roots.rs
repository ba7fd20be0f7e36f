//! Confines file access to some files and folders, as `boustro serve` requires.
//!
//! Every function of `files` that opens, lists, makes or deletes calls [`check`] first. The check
//! therefore also covers the paths that a client never names: symbolic links inside a data folder, a
//! checkpoint's companion files, and the paths in recipes and run configs.
//!
//! `boustro serve` confines its whole process, so a new thread starts confined. A server inside
//! another program, as in the tests, confines the threads that it starts.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    fs,
    path::{self, Component, Path, PathBuf},
    sync::{Arc, OnceLock},
};

use super::name_of;
use crate::{Error, Result, advice};

const MAX_PATH_BYTES: usize = 4096;

static OF_PROCESS: OnceLock<Roots> = OnceLock::new();

thread_local! {
    static OF_THREAD: RefCell<Roots> = RefCell::default();
    static ACCESS: Cell<Access> = const { Cell::new(Access::UserFiles) };
}

/// What a thread may access at the moment: the roots, also the tables of corrections beside them
/// (see [`with_tables`]), or anything (see [`unconfined`]).
#[derive(Clone, Copy, PartialEq)]
enum Access {
    UserFiles,
    Tables,
    OwnFiles,
}

/// The files and folders that may be used, with all links resolved. The default sets no limit.
#[derive(Clone, Default)]
pub struct Roots(Option<Arc<HashSet<PathBuf>>>);

impl Roots {
    /// The paths need not exist yet.
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self> {
        let real = |path: &PathBuf| {
            resolve(path)
                .ok_or_else(|| Error::new("this path leads nowhere", "Check it").in_file(path))
        };
        Ok(Self(Some(Arc::new(paths.into_iter().map(real).collect::<Result<_>>()?))))
    }

    /// The calling thread's roots, to pass to a thread that it starts.
    pub fn current() -> Self {
        OF_THREAD.with_borrow(Clone::clone)
    }

    /// Confines all present and future threads that have no roots of their own. Only the first call
    /// counts.
    pub fn confine_process(&self) {
        _ = OF_PROCESS.set(self.clone());
    }

    /// Confines the calling thread for the rest of its life.
    pub fn confine_thread(&self) {
        OF_THREAD.set(self.clone());
    }

    pub fn confine_pool(&self, pool: &rayon::ThreadPool) {
        if self.0.is_some() {
            pool.broadcast(|_| self.confine_thread());
        }
    }

    /// Confines the calling thread while `work` runs.
    pub fn within<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = OF_THREAD.replace(self.clone());
        let _restore = OnDrop(|| before.confine_thread());
        work()
    }

    /// Fails if `path` leads outside the roots. The error does not reveal whether the path exists.
    pub fn check(&self, path: &Path) -> Result<()> {
        let roots = self.0.as_ref().or_else(|| OF_PROCESS.get()?.0.as_ref());
        let Some(roots) = roots.filter(|_| ACCESS.get() != Access::OwnFiles) else { return Ok(()) };
        if path.as_os_str().len() > MAX_PATH_BYTES {
            return Err(Error::new("the path is too long", "Check it"));
        }
        let is_table_of_shared_file = |real: &Path| {
            ACCESS.get() == Access::Tables
                && is_table(real)
                && roots.iter().any(|root| root.parent() == real.parent() && root.is_file())
        };
        if resolve(path).is_some_and(|real| {
            real.ancestors().any(|above| roots.contains(above)) || is_table_of_shared_file(&real)
        }) {
            return Ok(());
        }
        Err(Error::new(
            "this path leads outside the folders that the server shares",
            advice::SHARE_THE_FOLDER,
        )
        .in_file(path))
    }
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Fails if the calling thread is confined, and `path` leads outside its roots.
pub fn check(path: &Path) -> Result<()> {
    OF_THREAD.with_borrow(|roots| roots.check(path))
}

/// Runs `work` without confinement. It is for Boustro's own files: the caches and the extractor.
pub fn unconfined<T>(work: impl FnOnce() -> T) -> T {
    with_access(Access::OwnFiles, work)
}

/// Lets `work` also use the tables of corrections beside a file that is shared without its folder.
/// They have rows on the folder's other photos too, so no client may open them as data.
pub fn with_tables<T>(work: impl FnOnce() -> T) -> T {
    with_access(Access::Tables, work)
}

/// Whether this is named like a table of corrections, or like a hidden file that goes with one.
pub fn is_table(path: &Path) -> bool {
    let name = name_of(path);
    (name.starts_with("boustro-") && name.ends_with(".csv")) || name.starts_with(".boustro")
}

fn with_access<T>(access: Access, work: impl FnOnce() -> T) -> T {
    let before = ACCESS.replace(access);
    let _restore = OnDrop(|| ACCESS.set(before));
    work()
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

    /// It runs itself again in a process of its own, because confinement cannot be undone.
    #[test]
    fn in_a_confined_process_a_new_thread_starts_confined() {
        const VARIABLE: &str = "BOUSTRO_TEST_ROOT";
        let Some(root) = std::env::var_os(VARIABLE).map(PathBuf::from) else {
            let folder = tempfile::tempdir().unwrap();
            let mut own = std::process::Command::new(std::env::current_exe().unwrap());
            own.arg("in_a_confined_process").env(VARIABLE, folder.path().join("root"));
            let report = String::from_utf8(own.output().unwrap().stdout).unwrap();
            return assert!(report.contains("ok. 1 passed"), "{report}");
        };
        Roots::new([&root]).unwrap().confine_process();
        let passes = move || {
            let paths = [root.join("file"), root.with_file_name("other")];
            Roots::default().within(|| paths.map(|path| check(&path).is_ok()))
        };
        assert_eq!(std::thread::spawn(passes).join().unwrap(), [true, false]);
    }
}
