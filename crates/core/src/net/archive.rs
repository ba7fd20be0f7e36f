//! Unpacking part of a zip archive that came from the network.

use std::{
    fs::{self, File},
    io::{self, BufReader, Read},
    path::Path,
};

use zip::ZipArchive;

use super::{
    download::report,
    progress::{Progress, Watcher},
};
use crate::{
    Error, InFile, Result,
    files::{folder_of, temporary, write_without_sync},
};

/// COCO's largest captions file has 150 MB.
const MOST_FILE_BYTES: u64 = 1 << 29;

/// Unpacks the file or folder `wanted` into `folder`, under its own name. Nothing else is written,
/// and what an earlier attempt unpacked is kept. An archive that fails its checks is deleted.
pub fn unpack(
    archive: &Path,
    wanted: &Path,
    most_bytes: u64,
    folder: &Path,
    watcher: Watcher<'_>,
) -> Result<()> {
    let discard = |fault: &dyn std::fmt::Display| {
        _ = fs::remove_file(archive);
        let cause = format!("the download was faulty and has been deleted ({fault})");
        Error::new(cause, "Try again, or name another server in BOUSTRO_MIRROR").in_file(archive)
    };
    let file = BufReader::new(File::open(archive).in_file(archive)?);
    let mut zip =
        ZipArchive::new(file).map_err(|_| discard(&"it is no zip archive; perhaps a web page"))?;

    let (mut entries, mut total) = (Vec::new(), 0);
    for index in 0..zip.len() {
        let entry = zip.by_index_data(index).map_err(|error| discard(&error))?;
        let name = entry.enclosed_name().filter(|_| !entry.is_symlink());
        let name =
            name.ok_or_else(|| discard(&"it holds a link, or a path that leaves its folder"))?;
        if entry.is_file() && (name == wanted || name.parent() == Some(wanted)) {
            total += entry.size().min(MOST_FILE_BYTES);
            if entry.size() > MOST_FILE_BYTES || total > most_bytes {
                return Err(discard(&"it unpacks to far more than expected"));
            }
            let above = wanted.parent().unwrap_or(wanted);
            entries.push((
                index,
                entry.size(),
                folder.join(name.strip_prefix(above).unwrap_or(&name)),
            ));
        }
    }
    if entries.is_empty() {
        return Err(discard(&format!("it does not hold {}", wanted.display())));
    }

    let task = format!("Unpacking {}", archive.file_name().unwrap_or_default().display());
    let mut progress = Progress { task, done: 0, total: Some(total) };
    if let Some((.., first_missing)) = entries.iter().find(|(.., target)| !target.exists()) {
        temporary::remove_leftovers(folder_of(first_missing), first_missing);
    }
    for (index, size, target) in entries {
        match fs::metadata(&target).map(|existing| existing.len()) {
            Ok(length) if length == size => {}
            // A power cut leaves the files that had not reached the disk empty.
            Ok(0) | Err(_) => {
                let bytes = read(&mut zip, index, size).map_err(|error| discard(&error))?;
                write_without_sync(&target, &bytes)?;
            }
            Ok(_) => {
                let error = Error::new(
                    "a different file is in the way",
                    "Move it, or choose another folder",
                );
                return Err(error.in_file(&target));
            }
        }
        progress.done += size;
        report(watcher, &progress)?;
    }
    sync_file_system(folder).in_file(folder)
}

/// One sync for all the files, before their archive is deleted. One for each would take minutes.
#[cfg(target_os = "linux")]
fn sync_file_system(folder: &Path) -> io::Result<()> {
    let folder = File::open(folder)?;
    // SAFETY: the descriptor stays open during the call.
    #[expect(unsafe_code)]
    match unsafe { libc::syncfs(std::os::fd::AsRawFd::as_raw_fd(&folder)) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Other systems have no such call, and write the files out within seconds by themselves.
#[cfg(not(target_os = "linux"))]
fn sync_file_system(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Reading an entry to its end checks its CRC.
fn read(zip: &mut ZipArchive<BufReader<File>>, index: usize, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    zip.by_index(index)?.take(size + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 != size {
        return Err(io::Error::other("an entry does not have its stated size"));
    }
    Ok(bytes)
}
