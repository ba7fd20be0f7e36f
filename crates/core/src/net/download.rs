//! Downloading one file so that it can be interrupted, and never appears half-written.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
    path::Path,
    thread,
    time::{Duration, Instant, SystemTime},
};

use indicatif::HumanDuration;
use reqwest::{
    blocking::{Client, Response},
    header::{CONTENT_RANGE, HeaderName, RANGE, RETRY_AFTER},
};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::{
    client::{client, root_cause},
    progress::{Checksum, Progress, Watcher},
};
use crate::{Error, InFile, Result, files::rename};

/// The pause before the first retry. It doubles with each failure in a row that brings no new byte.
const FIRST_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 5 } else { 500 });
/// The retries in a row after which a download gives up. Their pauses add up to 64 seconds.
const RETRIES: u32 = 7;
/// The same for a server that has never answered, which usually means being offline: 16 seconds.
const RETRIES_BEFORE_CONTACT: u32 = 5;
/// A longer pause that the server asks for is reported instead of waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// How often a waiting download checks whether it has been cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Download<'a> {
    pub url: &'a str,
    /// The name to show in progress messages.
    pub title: &'a str,
    pub token: Option<&'a str>,
    pub checksum: Option<Checksum<'a>>,
    /// The error to return if the server answers 401, 403 or 404.
    pub if_absent: Option<Error>,
    /// The only bytes of the file that are wanted. All of them if `None`.
    pub range: Option<Range<u64>>,
    /// The size limit. A larger answer cannot be the file that was asked for.
    pub most_bytes: u64,
    /// The environment variable that names another server.
    pub mirror_variable: &'a str,
}

/// How one request ended.
enum Attempt {
    Complete,
    /// No answer came, for this reason.
    Unreachable(String),
    /// The answer broke off or could not be used, for this reason.
    Broken(String),
    /// The server is overloaded or limits its rate, and may have said for how long.
    Busy {
        status: u16,
        retry_after: Option<Duration>,
    },
}

/// Reports progress to the watcher, and turns its `Break` into an error.
pub fn report(watcher: Watcher<'_>, progress: &Progress) -> Result<()> {
    let cancelled = || Error::new("the download was cancelled", "Start it again to continue");
    watcher(progress).continue_value().ok_or_else(cancelled)
}

impl Download<'_> {
    /// Downloads to `target.part`, then renames that. Does nothing if `target` exists.
    pub fn save(&self, target: &Path, watcher: Watcher<'_>) -> Result<()> {
        if target.is_file() {
            return Ok(());
        }
        if let Some(folder) = target.parent() {
            fs::create_dir_all(folder).in_file(folder)?;
        }
        let path = target.with_added_extension("part");
        let mut part = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)
            .in_file(&path)?;
        self.wait_for_lock(&part, watcher)?;
        if target.is_file() {
            // Another process finished it, and `path` is gone or an empty file of this one's.
            _ = fs::remove_file(&path);
            return Ok(());
        }
        self.complete(&mut part, &client()?, watcher).in_file(self.url)?;
        if !self.is_intact(&mut part).in_file(&path)? {
            part.set_len(0).in_file(&path)?;
            return Err(self.unexpected("what arrived has the wrong checksum").in_file(self.url));
        }
        part.sync_all().in_file(target)?;
        rename(&path, target).in_file(target)
    }

    /// Waits for the lock on the partial file, so that only one of a job's shards downloads it.
    fn wait_for_lock(&self, part: &File, watcher: Watcher<'_>) -> Result<()> {
        // Any other failure means a file system without locks, as clusters have.
        while let Err(TryLockError::WouldBlock) = part.try_lock() {
            let task = format!("Waiting for another process to download {}", self.title);
            report(watcher, &Progress { task, done: part.metadata()?.len(), total: None })?;
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    /// Requests the rest of the file until it is whole, with exponential back-off between failures.
    fn complete(&self, part: &mut File, client: &Client, watcher: Watcher<'_>) -> Result<()> {
        let (mut furthest, mut retries, mut has_answered) = (part.metadata()?.len(), 0, false);
        loop {
            let attempt = self.attempt(client, part, watcher)?;
            has_answered |= !matches!(attempt, Attempt::Unreachable(_));
            let (reason, retry_after) = match attempt {
                Attempt::Complete => return Ok(()),
                Attempt::Unreachable(reason) | Attempt::Broken(reason) => (reason, None),
                Attempt::Busy { status, retry_after } => (format!("HTTP {status}"), retry_after),
            };
            let length = part.metadata()?.len();
            if length > furthest {
                (furthest, retries) = (length, 0);
            }
            let pause = (FIRST_PAUSE * 2u32.pow(retries)).max(retry_after.unwrap_or_default());
            if !has_answered && retries == RETRIES_BEFORE_CONTACT {
                return Err(self.offline(&reason));
            }
            if retries == RETRIES || pause > LONGEST_WAIT {
                let cause = match pause > LONGEST_WAIT {
                    true => format!("the server asks to wait {} ({reason})", HumanDuration(pause)),
                    false => format!("the download keeps breaking off ({reason})"),
                };
                return Err(Error::new(cause, "Try again later; it continues where it stopped"));
            }
            let seconds = pause.as_secs_f32().ceil();
            let task = format!("Trying {} again in {seconds} s ({reason})", self.title);
            wait(pause, &Progress { task, done: length, total: None }, watcher)?;
            retries += 1;
        }
    }

    fn attempt(&self, client: &Client, part: &mut File, watcher: Watcher<'_>) -> Result<Attempt> {
        let have = part.seek(SeekFrom::End(0))?;
        let mut progress =
            Progress { task: format!("Downloading {}", self.title), done: have, total: None };
        report(watcher, &progress)?;
        let wanted = self.range.as_ref().map(|range| range.end - range.start);
        if wanted.is_some_and(|wanted| have >= wanted) {
            return Ok(Attempt::Complete);
        }
        let start = self.range.as_ref().map_or(0, |range| range.start);
        let mut response = match self.request(client, start + have) {
            Ok(response) => response,
            Err(error) => return self.after_failed_request(&error),
        };
        let (first, total) = content_range(&response);
        // A server that ignores the range sends the whole file, whose beginning is then passed over.
        let mut to_skip = 0;
        let length = match response.status().as_u16() {
            200 => {
                to_skip = start;
                part.set_len(0).and_then(|()| part.rewind())?;
                progress.done = 0;
                response.content_length()
            }
            206 if first == Some(start + have) => total,
            416 if total == Some(have) => return Ok(Attempt::Complete),
            206 | 416 => {
                part.set_len(0)?;
                return Ok(Attempt::Broken("the server cannot continue it".into()));
            }
            status @ (408 | 429 | 500..) => {
                return Ok(Attempt::Busy { status, retry_after: time_to_wait(&response) });
            }
            407 => return Err(proxy_needs_password()),
            status @ (401 | 403) if self.token.is_some() => {
                let cause = format!("the server refuses the token (HTTP {status})");
                return Err(Error::new(cause, "Correct or unset HF_TOKEN"));
            }
            401 | 403 | 404 if let Some(error) = &self.if_absent => return Err(error.clone()),
            status => return Err(self.unexpected(&format!("the server answers HTTP {status}"))),
        };
        progress.total = wanted.or(length);

        let mut buffer = vec![0; 1 << 18];
        loop {
            if progress.done.max(progress.total.unwrap_or(0)) > self.most_bytes {
                part.set_len(0)?;
                return Err(self.unexpected("the server's file is too large to be the right one"));
            }
            if Some(progress.done) == wanted {
                return Ok(Attempt::Complete);
            }
            let count = match response.read(&mut buffer) {
                Ok(0) if progress.total.is_none_or(|total| total == progress.done) => {
                    return Ok(Attempt::Complete);
                }
                Ok(0) => return Ok(Attempt::Broken("it ends early".into())),
                Ok(count) => count,
                Err(error) => return Ok(Attempt::Broken(root_cause(&error))),
            };
            let skipped = to_skip.min(count as u64);
            let kept =
                (count as u64 - skipped).min(wanted.map_or(u64::MAX, |it| it - progress.done));
            part.write_all(&buffer[skipped as usize..][..kept as usize])?;
            to_skip -= skipped;
            progress.done += kept;
            report(watcher, &progress)?;
        }
    }

    /// reqwest follows redirects, and drops the token if one leads to another host.
    fn request(&self, client: &Client, first: u64) -> reqwest::Result<Response> {
        let mut request = client.get(self.url);
        if let Some(range) = &self.range {
            request = request.header(RANGE, format!("bytes={first}-{}", range.end - 1));
        } else if first > 0 {
            request = request.header(RANGE, format!("bytes={first}-"));
        }
        if let Some(token) = self.token {
            request = request.bearer_auth(token);
        }
        request.send()
    }

    /// An error if trying again cannot help.
    fn after_failed_request(&self, error: &reqwest::Error) -> Result<Attempt> {
        let reason = root_cause(error);
        if error.is_builder() || error.is_redirect() {
            Err(self.unexpected(&format!("this address cannot be requested ({reason})")))
        } else if reason.contains("certificate") {
            Err(Error::new(
                format!("the server's certificate is not trusted ({reason})"),
                "Add your proxy's certificate to the system's, or name it in SSL_CERT_FILE",
            ))
        } else if reason.contains("proxy authorization required") {
            Err(proxy_needs_password())
        } else {
            Ok(Attempt::Unreachable(reason))
        }
    }

    fn offline(&self, reason: &str) -> Error {
        Error::new(
            format!("the server cannot be reached, so you may be offline ({reason})"),
            format!(
                "Check the connection, http_proxy and https_proxy, or name a mirror in {}",
                self.mirror_variable
            ),
        )
    }

    fn is_intact(&self, part: &mut File) -> io::Result<bool> {
        fn digest(mut hash: impl Digest + Write, file: &mut File) -> io::Result<String> {
            file.rewind()?;
            io::copy(file, &mut hash)?;
            Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
        }
        Ok(match self.checksum {
            None => true,
            Some(Checksum::Sha256(expected)) => digest(Sha256::new(), part)? == expected,
            Some(Checksum::Git(expected)) => {
                let header = format!("blob {}\0", part.metadata()?.len());
                digest(Sha1::new_with_prefix(header), part)? == expected
            }
        })
    }

    fn unexpected(&self, cause: &str) -> Error {
        Error::new(cause, format!("Try again, or name another server in {}", self.mirror_variable))
    }
}

fn proxy_needs_password() -> Error {
    Error::new(
        "the proxy wants a user name and a password (HTTP 407)",
        "Write them into its variable, as http://USER:PASSWORD@HOST:PORT",
    )
}

/// Sleeps, unless the watcher cancels.
fn wait(pause: Duration, progress: &Progress, watcher: Watcher<'_>) -> Result<()> {
    let end = Instant::now() + pause;
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        report(watcher, progress)?;
        thread::sleep(left.min(POLL_INTERVAL));
    }
    Ok(())
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// How long the server asks to be left alone.
fn time_to_wait(response: &Response) -> Option<Duration> {
    let limits = response.headers().get_all("ratelimit").iter();
    let limits = limits.filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(','));
    limits.filter_map(rate_limit_reset).chain(retry_after(response)).max()
}

/// An item of `RateLimit`, such as `"api";r=0;t=55`: no requests remain for the next 55 seconds.
fn rate_limit_reset(limit: &str) -> Option<Duration> {
    let parameter = |name: &str| {
        limit.split(';').find_map(|part| part.trim().strip_prefix(name)?.parse::<u32>().ok())
    };
    // The seconds are rounded down.
    let seconds = u64::from(parameter("t=")?) + 1;
    (parameter("r=")? == 0).then(|| Duration::from_secs(seconds))
}

/// `Retry-After` is a number of seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let value = header(response, RETRY_AFTER)?.trim();
    match value.parse::<u32>() {
        Ok(seconds) => Some(Duration::from_secs(seconds.into())),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok(),
    }
}

/// The first byte and the total of `Content-Range: bytes FIRST-LAST/TOTAL`.
fn content_range(response: &Response) -> (Option<u64>, Option<u64>) {
    let header = header(response, CONTENT_RANGE);
    let parts = header.and_then(|header| header.strip_prefix("bytes ")?.split_once('/'));
    let (range, total) = parts.unwrap_or_default();
    (range.split_once('-').and_then(|(first, _)| first.parse().ok()), total.parse().ok())
}
