//! Writing a file so that an interruption never leaves half of it.

use std::{
    fs::{self, File},
    io::{self, BufWriter, ErrorKind, Write},
    path::{self, Component, Path, PathBuf, Prefix},
    time::Duration,
};

use super::{folder_of, roots, temporary};
use crate::{Error, InFile, Result};

/// As many links as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// Where the bytes for an output path go.
pub enum Destination {
    /// A regular file or a folder, which need not exist yet. Symbolic links have been followed.
    Disk(PathBuf),
    /// A pipe, a device, or an open descriptor such as `/dev/stdout`. It cannot be replaced.
    Stream,
}

impl Destination {
    pub fn of(path: &Path) -> Result<Self> {
        let is_special = |metadata: fs::Metadata| !metadata.is_file() && !metadata.is_dir();
        if is_windows_device(path) || fs::metadata(path).is_ok_and(is_special) {
            return Ok(Self::Stream);
        }
        // `canonicalize` would fail on a link whose target does not exist yet.
        let mut target = without_detours(path);
        for _ in 0..MOST_LINKS {
            if is_descriptor(&target) {
                return Ok(Self::Stream);
            }
            match fs::read_link(&target) {
                Ok(next) => target = without_detours(&folder_of(&target).join(next)),
                Err(_) => return Ok(Self::Disk(target)),
            }
        }
        Err(Error::new("this link leads back to itself", "Remove the link").in_file(path))
    }
}

/// Removes each `NEW/..` where the folder `NEW` does not exist. Otherwise a check would find
/// no file at the path, and writing would create that folder and then replace one.
fn without_detours(path: &Path) -> PathBuf {
    let mut direct = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir && direct.file_name().is_some() && !direct.exists() {
            direct.pop();
        } else {
            direct.push(part);
        }
    }
    direct
}

/// `NUL`, `CON` or `\\.\pipe\NAME`.
fn is_windows_device(path: &Path) -> bool {
    let is_device = |part: Component<'_>| match part {
        Component::Prefix(prefix) => matches!(prefix.kind(), Prefix::DeviceNS(_)),
        _ => false,
    };
    path::absolute(path).is_ok_and(|path| path.components().any(is_device))
}

/// `/dev/fd/N` or `/proc/PID/fd/N`. The shell may have opened a regular file there.
fn is_descriptor(path: &Path) -> bool {
    fs::canonicalize(folder_of(path)).is_ok_and(|folder| {
        folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"))
    })
}

/// Writes to a temporary file beside `path`, syncs it to the disk, and renames it.
///
/// Missing folders are created, symbolic links are followed, and a replaced file keeps its
/// permissions. Pipes and devices are written directly.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    replace(path, Box::new(write), File::sync_all).in_file(path)
}

/// [`write_atomically`] without waiting for the disk, for thousands of files that can be made
/// again. A kill still leaves no half file, but a power cut may.
pub fn write_without_sync(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, Box::new(|file| Ok(file.write_all(bytes)?)), |_| Ok(())).in_file(path)
}

/// Writes a file's content. It is boxed so that [`replace`] is compiled only once.
type WriteContent<'a> = Box<dyn FnOnce(&mut dyn Write) -> Result<()> + 'a>;

fn replace(path: &Path, write: WriteContent, sync: fn(&File) -> io::Result<()>) -> Result<()> {
    roots::check(path)?;
    let write_to = |file: &File| -> Result<()> {
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        Ok(writer.flush()?)
    };
    let Destination::Disk(target) = Destination::of(path)? else {
        return write_to(&File::options().append(true).open(path)?);
    };
    let folder = folder_of(&target);
    fs::create_dir_all(folder).in_file(folder)?;
    let mut temporary = temporary::file_for(&target)?;
    if let Ok(old) = fs::metadata(&target) {
        if old.is_dir() {
            return Err(io::Error::from(ErrorKind::IsADirectory).into());
        }
        // Some file systems, such as FAT, have no permissions to set.
        _ = temporary.as_file().set_permissions(old.permissions());
    }
    write_to(temporary.as_file())?;
    sync(temporary.as_file())?;
    // Windows locks are mandatory, so this one would keep readers out of the renamed file.
    _ = temporary.as_file().unlock();
    rename_with_retries(temporary.path(), &target)?;
    temporary.disable_cleanup(true);
    Ok(())
}

/// Renames a file. Windows may refuse to replace one while a reader or a virus scanner has it open,
/// so there the rename is tried again for up to half a minute.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    [from, to].into_iter().try_for_each(roots::check)?;
    Ok(rename_with_retries(from, to)?)
}

fn rename_with_retries(from: &Path, to: &Path) -> io::Result<()> {
    const SHARING_VIOLATION: i32 = 32;
    let is_in_use = |error: &io::Error| {
        error.kind() == ErrorKind::PermissionDenied
            || error.raw_os_error() == Some(SHARING_VIOLATION)
    };
    for _ in 0..300 {
        match fs::rename(from, to) {
            Err(error) if cfg!(windows) && is_in_use(&error) => {
                std::thread::sleep(Duration::from_millis(100));
            }
            result => return result,
        }
    }
    fs::rename(from, to)
}
