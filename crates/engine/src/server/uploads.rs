//! Files that clients upload. They are kept, since corrections and runs depend on them.

use std::{
    io::Write,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use boustro_core::{Error, Result, files::disk};
use parking_lot::Mutex;
use tempfile::NamedTempFile;

use crate::remote::wire::{MAX_TOTAL_UPLOAD_BYTES, MAX_UPLOADS, UploadPiece, check_upload_length};

/// In the runs' folder. It is hidden, so that uploads never join served data that holds that folder.
const FOLDER: &str = ".uploads";
const MAX_NAME_PARTS: usize = 32;

pub struct Uploads {
    folder: PathBuf,
    used: Usage,
}

/// How many files are stored or under way, and their bytes.
type Usage = Arc<Mutex<(usize, u64)>>;

/// An unfinished upload's share of the limits. It is given back if the upload is dropped.
struct Reservation {
    /// `None` once the file is stored.
    used: Option<Usage>,
    length: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(used) = &self.used {
            let (files, bytes) = &mut *used.lock();
            *files -= 1;
            *bytes -= self.length;
        }
    }
}

/// Takes one client's files.
pub struct Receiver {
    folder: PathBuf,
    unfinished: Option<Unfinished>,
}

struct Unfinished {
    name: String,
    reservation: Reservation,
    written: u64,
    file: NamedTempFile,
}

impl Uploads {
    /// What earlier servers have stored counts against the limits.
    pub fn new(runs_folder: &Path) -> Self {
        let folder = runs_folder.join(FOLDER);
        let entries = disk::Walk::new(&folder, |_| true).into_iter().flatten().flatten();
        let files = entries.filter_map(|entry| entry.metadata().ok()).filter(|it| it.is_file());
        let used = files.fold((0, 0), |(count, bytes), file| (count + 1, bytes + file.len()));
        Self { folder, used: Arc::new(Mutex::new(used)) }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn receiver(&self, client: u64) -> Receiver {
        Receiver { folder: self.folder().join(format!("{client:x}")), unfinished: None }
    }

    fn reserve(&self, length: u64) -> Result<Reservation> {
        check_upload_length(length)?;
        let (files, bytes) = &mut *self.used.lock();
        if *files >= MAX_UPLOADS || *bytes + length > MAX_TOTAL_UPLOAD_BYTES {
            let gigabytes = MAX_TOTAL_UPLOAD_BYTES >> 30;
            let cause = format!("a server takes at most {MAX_UPLOADS} uploads and {gigabytes} GiB");
            let remedy = format!(
                "Copy the files to it instead, or delete some from {} and restart it",
                self.folder.display()
            );
            return Err(Error::new(cause, remedy));
        }
        *files += 1;
        *bytes += length;
        Ok(Reservation { used: Some(self.used.clone()), length })
    }
}

impl Receiver {
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A file appears only when it is whole. After an error, its other pieces are ignored.
    pub fn receive(&mut self, uploads: &Uploads, piece: &UploadPiece) -> Result<()> {
        let mut upload = match self.unfinished.take().filter(|_| piece.offset > 0) {
            _ if piece.offset == 0 => Self::begin(uploads, piece)?,
            Some(upload) if (&upload.name, upload.written) == (&piece.name, piece.offset) => upload,
            _ => return Ok(()),
        };
        upload.written += piece.bytes.len() as u64;
        if upload.written > upload.reservation.length {
            return Err(Error::new("the upload is longer than it was said to be", "Try again"));
        }
        upload.file.write_all(&piece.bytes)?;
        if upload.written < upload.reservation.length {
            self.unfinished = Some(upload);
            return Ok(());
        }
        let path = self.folder.join(&upload.name);
        disk::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        // Renaming leaves an earlier file of that name intact for whoever has it open.
        upload.file.persist(path).map_err(|failure| failure.error)?;
        upload.reservation.used = None;
        Ok(())
    }

    fn begin(uploads: &Uploads, piece: &UploadPiece) -> Result<Unfinished> {
        let parts = || Path::new(&piece.name).components();
        let is_plain = parts().all(|part| matches!(part, Component::Normal(_)));
        if !is_plain || !(1..=MAX_NAME_PARTS).contains(&parts().count()) {
            return Err(Error::new("an upload needs a plain relative name", "Rename the file"));
        }
        let reservation = uploads.reserve(piece.file_length)?;
        disk::create_dir_all(uploads.folder())?;
        let file = NamedTempFile::new_in(uploads.folder())?;
        Ok(Unfinished { name: piece.name.clone(), reservation, written: 0, file })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::remote::wire::MAX_UPLOAD_BYTES;

    #[test]
    fn all_uploads_together_are_limited_in_bytes_and_in_number() {
        let accepted = |length| {
            let uploads = Uploads::new(tempfile::tempdir().unwrap().path());
            Vec::from_iter((0..20_000).map_while(|_| uploads.reserve(length).ok())).len()
        };
        assert_eq!([MAX_UPLOAD_BYTES + 1, MAX_UPLOAD_BYTES, 1].map(accepted), [0, 8, 10_000]);
    }

    #[test]
    fn only_finished_uploads_count_against_the_limits() {
        let folder = tempfile::tempdir().unwrap();
        let uploads = Uploads::new(folder.path());
        let piece = |file_length| UploadPiece {
            name: "a".into(),
            file_length,
            offset: 0,
            bytes: vec![0; 3].into(),
        };
        for client in 0..20 {
            let mut receiver = uploads.receiver(client);
            for length in [MAX_UPLOAD_BYTES, 3, MAX_UPLOAD_BYTES] {
                receiver.receive(&uploads, &piece(length)).unwrap();
            }
        }
        assert_eq!(*uploads.used.lock(), (20, 60));
        assert_eq!(*Uploads::new(folder.path()).used.lock(), (20, 60));
    }
}
