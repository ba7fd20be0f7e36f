//! Tests of downloading, resuming and unpacking, against a local mock server.

#[path = "../../../../tests/photos/server.rs"]
pub mod server;

use std::{fs, ops::ControlFlow, path::Path, time::Instant};

use boustro_ops::testing;
use server::{Fault, Server, zip};
use tempfile::TempDir;

use super::{
    collections::COLLECTIONS,
    hub::Hub,
    progress::{Checksum, HubFile, Progress},
    variable,
};
use crate::Result;

/// The first example of the SHA-256 standard.
const SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const FILE: HubFile<'_> = HubFile {
    repository: "owner/model",
    revision: "r1",
    name: "weights",
    bytes: 3,
    checksum: Checksum::Sha256(SHA256),
};

pub fn go_on(_: &Progress) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

pub struct Setup {
    pub server: Server,
    pub home: TempDir,
}

impl Setup {
    pub fn new() -> Option<Self> {
        let server = Server::start();
        let has_proxy = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"].map(variable);
        let exceptions = variable("no_proxy").or(variable("NO_PROXY")).unwrap_or_default();
        if has_proxy.iter().any(Option::is_some) && !exceptions.contains("127.0.0.1") {
            testing::skip("a proxy is set, and NO_PROXY lacks 127.0.0.1");
            return None;
        }
        server.serve("weights", "abc");
        Some(Self { server, home: TempDir::new().unwrap() })
    }

    pub fn hub(&self, more: &[(&str, &str)]) -> Hub {
        let usual =
            [("HF_HOME", self.home.path().to_str().unwrap()), ("HF_ENDPOINT", &self.server.url)];
        let variable =
            |name: &str| Some(more.iter().chain(&usual).find(|pair| pair.0 == name)?.1.to_owned());
        Hub::from_variables(variable).unwrap()
    }

    fn fetch(&self) -> Result<String> {
        Ok(fs::read_to_string(self.hub(&[]).fetch(&FILE, &mut go_on)?)?)
    }
}

#[test]
fn a_model_lands_in_the_standard_cache_once() -> Result<()> {
    let Some(setup) = Setup::new() else { return Ok(()) };
    setup.hub(&[("HF_TOKEN", "secret")]).fetch(&FILE, &mut go_on)?;
    let [request] = &setup.server.requests()[..] else { panic!("not one request") };
    assert!(request.starts_with("get /owner/model/resolve/r1/weights "), "{request}");
    assert!(request.contains("authorization: bearer secret"));
    let repository = setup.home.path().join("hub/models--owner--model");
    assert_eq!(fs::read(repository.join("snapshots/r1/weights"))?, b"abc");
    assert!(repository.join("blobs").join(SHA256).is_file());

    setup.hub(&[("HF_HUB_OFFLINE", "1")]).fetch(&FILE, &mut go_on)?;
    let elsewhere = setup.home.path().join("elsewhere");
    let empty =
        setup.hub(&[("HF_HUB_OFFLINE", "1"), ("HF_HUB_CACHE", elsewhere.to_str().unwrap())]);
    assert!(empty.fetch(&FILE, &mut go_on).unwrap_err().cause().contains("HF_HUB_OFFLINE"));
    assert!(setup.server.requests().is_empty());
    Ok(())
}

#[test]
fn a_part_of_a_file_is_requested_alone_checked_and_continued() -> Result<()> {
    let Some(setup) = Setup::new() else { return Ok(()) };
    setup.server.serve("weights", "--abc--");
    let file = HubFile { bytes: 7, ..FILE };
    let fetch = |range, name: &str| {
        let target = setup.home.path().join(name);
        setup.hub(&[]).fetch_part(&file, Some(range), FILE.checksum, &target, &mut go_on)?;
        Ok::<_, crate::Error>(fs::read_to_string(target)?)
    };
    setup.server.fail(&[Fault::CutAfter(1)]);
    assert_eq!(fetch(2..5, "cut")?, "abc");
    let requests = setup.server.requests();
    assert!(requests[0].contains("bytes=2-4") && requests[1].contains("bytes=3-4"), "{requests:?}");
    setup.server.fail(&[Fault::IgnoreRange]);
    assert_eq!(fetch(2..5, "whole")?, "abc");
    assert!(fetch(1..4, "wrong").unwrap_err().cause().contains("checksum"));
    Ok(())
}

#[test]
fn a_broken_download_continues_where_it_stopped() -> Result<()> {
    let Some(setup) = Setup::new() else { return Ok(()) };
    setup.server.fail(&[Fault::CutAfter(1), Fault::Status(503), Fault::CutAfter(0)]);
    setup.server.fail(&[Fault::HangUp; 5]);
    assert!(setup.fetch().unwrap_err().cause().contains("breaking off"));
    assert_eq!(setup.hub(&[]).cached(&FILE), None);
    setup.server.fail(&[Fault::Redirect]);
    assert_eq!(setup.fetch()?, "abc");
    let last = setup.server.requests().pop().unwrap();
    assert!(last.starts_with("get /moved/") && last.contains("range: bytes=1-"), "{last}");
    Ok(())
}

#[test]
fn a_busy_server_is_waited_for_as_long_as_it_asks() -> Result<()> {
    let Some(setup) = Setup::new() else { return Ok(()) };
    setup.server.fail(&[Fault::RetryAfter(503, "Fri, 01 Jan 2100 00:00:00 GMT")]);
    assert!(setup.fetch().unwrap_err().cause().contains("asks to wait"));

    setup.server.fail(&[Fault::RetryAfter(429, "500")]);
    let mut cancel = |now: &Progress| match now.task.as_str() {
        "Trying owner/model again in 500 s (HTTP 429)" => ControlFlow::Break(()),
        _ => go_on(now),
    };
    assert!(setup.hub(&[]).fetch(&FILE, &mut cancel).unwrap_err().cause().contains("cancelled"));

    setup.server.fail(&[Fault::RetryAfter(429, "1"), Fault::RetryAfter(503, "1")]);
    let started = Instant::now();
    assert_eq!(setup.fetch()?, "abc");
    assert!(started.elapsed().as_secs() >= 2);
    Ok(())
}

#[test]
fn a_spent_rate_limit_is_waited_for() -> Result<()> {
    let Some(setup) = Setup::new() else { return Ok(()) };
    setup.server.fail(&[Fault::RateLimit(r#""api";r=9;t=500, "resolvers"; r=0; t=54"#)]);
    let mut pause = String::new();
    let mut cancel = |now: &Progress| {
        pause.clone_from(&now.task);
        if pause.starts_with("Trying") { ControlFlow::Break(()) } else { go_on(now) }
    };
    assert!(setup.hub(&[]).fetch(&FILE, &mut cancel).is_err());
    assert_eq!(pause, "Trying owner/model again in 55 s (HTTP 429)");
    Ok(())
}

#[test]
fn an_entry_without_snapshots_is_repaired_when_it_is_looked_up() -> Result<()> {
    let Some(setup) = Setup::new() else { return Ok(()) };
    let (hub, repository) = (setup.hub(&[]), setup.home.path().join("hub/models--owner--model"));
    assert!(hub.cached(&FILE).is_none() && !repository.exists());
    fs::create_dir_all(hub.own_folder(&FILE))?;
    assert!(hub.cached(&FILE).is_none() && repository.join("snapshots/r1").is_dir());

    fs::create_dir_all(repository.join("blobs"))?;
    fs::write(repository.join("blobs").join(SHA256), "abc")?;
    assert_eq!(hub.cached(&FILE), Some(repository.join("snapshots/r1/weights")));
    Ok(())
}

#[test]
fn the_older_name_of_the_cache_variable_comes_second() -> Result<()> {
    let Some(setup) = Setup::new() else { return Ok(()) };
    let [old, new] = ["old", "new"].map(|name| setup.home.path().join(name));
    let both =
        [("HUGGINGFACE_HUB_CACHE", old.to_str().unwrap()), ("HF_HUB_CACHE", new.to_str().unwrap())];
    assert!(setup.hub(&both[..1]).fetch(&FILE, &mut go_on)?.starts_with(&old));
    assert!(setup.hub(&both).fetch(&FILE, &mut go_on)?.starts_with(&new));
    Ok(())
}

#[test]
fn a_server_without_ranges_starts_again() -> Result<()> {
    let Some(setup) = Setup::new() else { return Ok(()) };
    setup.server.fail(&[Fault::CutAfter(2), Fault::IgnoreRange]);
    assert_eq!(setup.fetch()?, "abc");
    Ok(())
}

#[test]
fn a_download_cancelled_at_its_last_byte_is_not_repeated() -> Result<()> {
    let Some(setup) = Setup::new() else { return Ok(()) };
    let mut cancel =
        |now: &Progress| if now.done == 3 { ControlFlow::Break(()) } else { go_on(now) };
    assert!(setup.hub(&[]).fetch(&FILE, &mut cancel).unwrap_err().cause().contains("cancelled"));
    assert_eq!(setup.fetch()?, "abc");
    assert!(setup.server.requests().pop().unwrap().contains("range: bytes=3-"));
    Ok(())
}

#[test]
fn wrong_answers_are_explained_and_not_kept() -> Result<()> {
    let Some(setup) = Setup::new() else { return Ok(()) };
    let assert_fails = |cause| {
        let error = setup.fetch().unwrap_err();
        assert!(error.cause().contains(cause) && error.remedy().contains("HF_ENDPOINT"), "{error}");
    };
    setup.server.fail(&[Fault::HangUp; 6]);
    setup.server.fail(&[Fault::Status(404)]);
    assert_fails("offline");
    assert_fails("404");
    setup.server.serve("weights", "abd");
    assert_fails("checksum");
    setup.server.serve("weights", "abcd");
    assert_fails("too large");
    setup.server.serve("weights", "abc");
    assert_eq!(setup.fetch()?, "abc");
    Ok(())
}

#[test]
fn of_two_downloads_at_once_one_waits() -> Result<()> {
    let Some(setup) = Setup::new() else { return Ok(()) };
    let mut tasks = Vec::new();
    setup.hub(&[]).fetch(&FILE, &mut |now| {
        let second = setup.hub(&[]).fetch(&FILE, &mut |waiting| {
            tasks.push(waiting.task.clone());
            ControlFlow::Break(())
        });
        assert!(second.is_err());
        go_on(now)
    })?;
    assert!(!tasks.is_empty() && tasks.iter().all(|task| task.starts_with("Waiting")));
    assert_eq!(setup.server.requests().len(), 1);
    Ok(())
}

fn fetch_val2014(
    setup: &Setup,
    photos: Vec<u8>,
    watcher: super::progress::Watcher<'_>,
) -> Result<()> {
    setup.server.serve("caption_datasets.zip", zip(&[("dataset_coco.json", b"{}")]));
    setup.server.serve("val2014.zip", photos);
    COLLECTIONS[1].fetch_from(Some(&setup.server.url), &setup.home.path().join("coco"), watcher)
}

fn files_under(folder: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| {
        !entry.file_type().is_dir() && !entry.path().ends_with("caption_datasets.zip.unpacked")
    });
    files.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

#[test]
fn cancelled_unpacking_continues_without_a_download() -> Result<()> {
    let Some(setup) = Setup::new() else { return Ok(()) };
    let photos = zip(&[("val2014/1.jpg", b"one"), ("val2014/2.jpg", b"two"), ("other/3.jpg", b"")]);
    let mut cancel = |now: &Progress| match now.task.as_str() {
        "Unpacking val2014.zip" => ControlFlow::Break(()),
        _ => go_on(now),
    };
    assert!(fetch_val2014(&setup, photos.clone(), &mut cancel).is_err());
    assert_eq!(files_under(setup.home.path()), ["val2014.zip", "dataset_coco.json", "1.jpg"]);

    let own = setup.home.path().join("coco/val2014/2.jpg");
    fs::write(&own, "the user's")?;
    assert!(
        fetch_val2014(&setup, photos.clone(), &mut go_on)
            .unwrap_err()
            .cause()
            .contains("in the way")
    );
    assert_eq!(fs::read(&own)?, b"the user's");

    fs::remove_file(own)?;
    fetch_val2014(&setup, photos, &mut go_on)?;
    let files = files_under(setup.home.path());
    assert_eq!(files, ["val2014.zip.unpacked", "dataset_coco.json", "1.jpg", "2.jpg"]);
    assert_eq!(setup.server.requests().len(), 2);
    Ok(())
}

#[test]
fn a_faulty_archive_leaves_nothing_behind() {
    let Some(setup) = Setup::new() else { return };
    let good = zip(&[("val2014/1.jpg", b"pixels")]);
    let changed = |marker: &[u8], offset: usize, bytes: &[u8]| {
        let mut archive = good.clone();
        let start = memchr::memmem::find(&archive, marker).unwrap() + offset;
        archive[start..][..bytes.len()].copy_from_slice(bytes);
        archive
    };
    for (archive, cause) in [
        (b"<html>Sign in</html>".to_vec(), "web page"),
        (zip(&[("val2014/../../1.jpg", b"")]), "leaves its folder"),
        (zip(&[("train2014/1.jpg", b"")]), "does not hold val2014"),
        (changed(b"pixels", 0, b"P"), "checksum"),
        // The size in the central directory.
        (changed(b"PK\x01\x02", 24, &(1u32 << 30).to_le_bytes()), "far more than expected"),
    ] {
        let error = fetch_val2014(&setup, archive, &mut go_on).unwrap_err();
        assert!(error.cause().contains(cause), "{error}");
        assert_eq!(files_under(setup.home.path()), ["dataset_coco.json"]);
    }
}
