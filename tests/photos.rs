//! `boustro get`, `boustro extract` and the bundled photos.

#[expect(dead_code, reason = "the unit tests use the rest")]
mod server;

use std::{fs, path::Path, process::Command};

use server::{Fault, Server, zip};

use crate::{
    program::{Run, boustro, bundled_photos, list, open_data, program, read_json},
    sandbox::Sandbox,
    testing,
};

fn bundled(name: &str) -> Vec<u8> {
    fs::read(bundled_photos().join(name)).unwrap()
}

/// The program, able to reach only `server`.
fn program_for(server: &Server) -> Command {
    let mut command = boustro();
    for name in ["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "HF_HUB_OFFLINE", "HF_TOKEN"]
    {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    command.env("BOUSTRO_MIRROR", &server.url).env("HF_ENDPOINT", &server.url);
    command
}

#[test]
fn get_leaves_a_folder_that_opens() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let captions = br#"{"images": [{"id": 139, "file_name": "000000000139.jpg"}],
        "annotations": [{"image_id": 139, "id": 1, "caption": "A cup of coffee."}]}"#;
    server.serve(
        "annotations_trainval2017.zip",
        zip(&[
            ("annotations/captions_val2017.json", captions),
            ("annotations/captions_train2017.json", b""),
        ]),
    );
    server.serve("val2017.zip", zip(&[("val2017/000000000139.jpg", &bundled("coffee.jpg"))]));
    let get = || {
        let mut command = program_for(&server);
        command.words("get coco-val2017").env("BOUSTRO_CACHE", folder.path());
        command
    };

    server.fail(&[Fault::CutAfter(100), Fault::HangUp, Fault::Status(404)]);
    let errors = get().fails();
    assert!(
        errors.starts_with("COCO's 2017 validation set: 5,000 photos, about 1.1 GB"),
        "{errors}"
    );
    assert!(errors.contains("again in 1 s") && errors.contains("HTTP 404"), "{errors}");

    let (place, _) = get().succeeds();
    assert_eq!(Path::new(place.trim()), folder.path().join("coco-val2017"));
    assert!(server.requests()[3].contains("range: bytes=100-"));
    assert_eq!(open_data(Path::new(place.trim())).len(), 1);
    let (_, summary) =
        program_for(&server).args(["get", "coco-val2017", "--out", place.trim()]).succeeds();
    assert!(!summary.contains("Downloading") && server.requests().is_empty());
}

#[test]
fn get_names_its_choices_and_the_size_of_the_extractor() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    program_for(&server).words("get coco").fails_with("coco-val2017");
    program_for(&server).words("get extractor --out").arg(folder.path()).fails_with("509.83 MB");
}

#[test]
fn the_proxy_is_chosen_as_curl_chooses_it_and_never_bypassed() {
    let (server, proxy, folder) = (Server::start(), Server::start(), tempfile::tempdir().unwrap());
    let (by_name, socks) =
        (server.url.replace("127.0.0.1", "localhost"), proxy.url.replace("http", "socks5h"));
    // Neither has the file, so each try is one request. Returns the message, and who was asked.
    let get = |variables: &[(&str, &str)]| {
        let mut command = program_for(&server);
        command.words("get coco-val2017 --out").arg(folder.path());
        let message = command.envs(variables.iter().copied()).fails();
        (message, server.requests().len(), proxy.requests())
    };

    // An http:// address is asked for in full, and not through a CONNECT tunnel.
    let (_, direct, proxied) = get(&[("HTTP_PROXY", &proxy.url)]);
    assert!(direct == 0 && proxied[0].starts_with(&format!("get {}/", server.url)), "{proxied:?}");
    let (_, direct, proxied) = get(&[("ALL_PROXY", &socks), ("BOUSTRO_MIRROR", &by_name)]);
    assert_eq!((direct, proxied[0].as_str(), proxied.len()), (0, "socks5 localhost", 2));
    let (message, direct, _) = get(&[("all_proxy", &proxy.url.replace("http", "socks"))]);
    assert!(direct == 0 && message.contains("all_proxy does not name a proxy"), "{message}");
    assert_eq!(get(&[("https_proxy", &proxy.url)]).1, 1);

    for (mirror, exceptions, direct) in [
        (&server.url, "*", 1),
        (&server.url, "example.org, 127.0.0.1", 1),
        (&server.url, "127.0.0.0/8", 1),
        (&server.url, "27.0.0.1", 0),
        (&by_name, ".LocalHost.", 1),
        (&by_name, "host", 0),
    ] {
        let variables =
            [("BOUSTRO_MIRROR", &**mirror), ("http_proxy", &proxy.url), ("NO_PROXY", exceptions)];
        let (_, asked, proxied) = get(&variables);
        assert_eq!((asked, proxied.len()), (direct, 1 - direct), "{exceptions}");
    }
}

#[test]
fn extract_explains_what_is_missing() {
    let folder = tempfile::tempdir().unwrap();
    let extract = |photos: &Path| {
        let mut command = program("extract");
        command.arg(photos).arg("--out").arg(folder.path().join("regions"));
        command.env("HF_HUB_OFFLINE", "1").env("HF_HUB_CACHE", folder.path());
        command.env_remove("BOUSTRO_EXTRACTOR");
        command
    };
    let photos = bundled_photos();
    extract(&photos.join("regions.safetensors")).fails_with("no photos");
    extract(&photos).fails_with("HF_HUB_OFFLINE");
    extract(&photos).env("BOUSTRO_EXTRACTOR", folder.path()).fails_with("boustro get extractor");
}

#[test]
fn shards_share_a_folder_and_nothing_is_extracted_twice() {
    let folder = Sandbox::new();
    folder.add_photo("coffee", "a.jpg");
    folder.add_photo("kitten", "b.jpg");
    folder.write("c.jpg", &bundled("sheep.jpg")[..9000]);
    let extract = |shard: &str| {
        let mut command = folder.run("extract . --out regions --shard");
        command.arg(shard).env("HF_HUB_OFFLINE", "1").messages()
    };
    let first = extract("0/2");
    if first.contains("HF_HUB_OFFLINE") {
        return testing::skip("it needs `boustro get extractor`");
    }
    assert!(
        first.contains("c.jpg") && first.ends_with("1 extracted, 0 there already, 1 skipped\n"),
        "{first}"
    );
    assert!(extract("0/1").ends_with("1 extracted, 1 there already, 1 skipped\n"));
    assert!(extract("1/2").ends_with("0 extracted, 1 there already, 0 skipped\n"));
    let dataset = open_data(folder.root());
    assert_eq!(
        Vec::from_iter((0..dataset.len()).map(|image| dataset.regions(image).is_ok())),
        [true, true, false]
    );
}

#[test]
fn every_bundled_photo_has_regions_captions_and_a_credit() {
    let credits = String::from_utf8(bundled("README.md")).unwrap();
    let captions = read_json(&bundled_photos().join("captions.json"));
    let folder = bundled_photos();
    let (dataset, mut photos, mut bytes) = (open_data(&folder), 0, 0);
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        bytes += entry.metadata().unwrap().len();
        let name = entry.file_name().into_string().unwrap();
        if name.ends_with(".jpg") {
            assert!(credits.contains(&format!("| `{name}` |")), "{name} has no credit");
            let own = list(&captions["annotations"]).iter().filter(|it| it["image_id"] == name);
            assert_eq!(own.count(), 5, "{name}");
            assert_eq!(dataset.regions(photos).unwrap().width(), 768);
            photos += 1;
        }
    }
    assert!(photos >= 12 && photos == dataset.len() && bytes < 3_000_000);
}

#[test]
fn a_folder_of_photos_and_captions_is_fine_tuned_on_with_its_new_words() {
    let (folder, run) = (Sandbox::new(), tempfile::tempdir().unwrap());
    let captions = [
        ("kitten", "our cat mog dozes"),
        ("sports-car", "the jalopy outside"),
        ("wine", "a glass of rioja"),
    ];
    folder.add_captioned_photos(&captions);
    let offline = |subcommand: &str| {
        let mut command = program(subcommand);
        command.env("HF_HUB_OFFLINE", "1").arg(folder.path("photos"));
        command
    };
    let trained =
        offline("train").words("--recipe fine-tune --out").arg(run.path()).output().unwrap();
    let messages = String::from_utf8(trained.stderr).unwrap();
    if messages.contains("HF_HUB_OFFLINE") {
        return testing::skip("it needs `boustro get extractor`");
    }
    assert!(trained.status.success(), "{messages}");
    let written = |run: &Path| {
        let results = offline("caption").arg("--model").arg(run).json();
        [0, 1, 2].map(|image| results[image]["caption"].as_str().unwrap().to_owned())
    };
    for (caption, word) in written(run.path()).iter().zip(["mog", "jalopy", "rioja"]) {
        let words: Vec<_> = caption.split(' ').collect();
        assert!(words.contains(&word) && words.windows(2).all(|it| it[0] != it[1]), "{caption}");
    }

    // Without the limit, longer training learns the captions by heart.
    let longer = tempfile::tempdir().unwrap();
    let mut train = offline("train");
    train.words("--recipe fine-tune --set rate=4e-4 --set epochs=24 --set max-drift=0");
    train.arg("--out").arg(longer.path()).succeeds();
    assert_eq!(written(longer.path()), captions.map(|(_, caption)| caption));
}
