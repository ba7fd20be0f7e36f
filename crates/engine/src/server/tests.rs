//! Tests of the server's guards, on loopback, with a client that sends whatever it is told to.

use std::{
    fs,
    io::{Read, Write},
};

use boustro_core::train::{RunConfig, RunRequest};
use boustro_ops::testing::project;
use proptest::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    fixture::{Fixture, RawClient, copy_files},
    *,
};
use crate::{
    Correction, DataSource, Open, Request, RunCommand,
    remote::wire::{self, PROTOCOL, ToServer, UploadPiece},
    site::Bundle,
};

const OUTSIDE: &str = "outside the folders that the server shares";

impl Fixture {
    /// The whole response to a `GET`.
    fn get(&self, path: &str, headers: &str) -> String {
        let (mut stream, mut response) = (self.stream(), Vec::new());
        write!(stream, "GET {path} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_end(&mut response).unwrap();
        String::from_utf8_lossy(&response).into_owned()
    }
}

impl RawClient {
    fn ask(&mut self, kind: &str, query: Value) -> String {
        self.send(&queries(kind, vec![query]))
    }

    fn command(&mut self, kind: &str, command: Value) -> String {
        self.send(&json!({ "Request": { "Command": { kind: command } } }))
    }

    fn drop_file(&mut self, path: PathBuf) -> String {
        self.open(Open { unsorted: vec![path], ..Open::default() })
    }

    fn run(&mut self, command: RunCommand) -> String {
        self.send(&ToServer::Request(Request::Run(command)))
    }

    /// Sends a job, and returns the events until it has ended.
    fn run_to_end(&mut self, command: RunCommand) -> String {
        let mut events = self.run(command);
        while !events.contains("Ended") && !events.contains("Failed") {
            events += &self.open(Open::default());
        }
        events
    }

    fn upload(&mut self, name: &str, file_length: u64, offset: u64, bytes: &[u8]) -> String {
        let (name, bytes) = (name.to_owned(), bytes.to_vec().into());
        self.send(&ToServer::Upload(UploadPiece { name, file_length, offset, bytes }))
    }
}

fn queries(kind: &str, queries: Vec<Value>) -> Value {
    let queries = Vec::from_iter(queries.into_iter().map(|query| json!({ kind: query })));
    json!({ "Request": { "Queries": [kind, queries] } })
}

/// The default model's search on an image of the served data.
fn search(fixture: &Fixture, image: usize, beam: usize) -> Value {
    let opened = fixture
        .hello(PROTOCOL, &fixture.token)
        .open(Open { data: Some(DataSource::Published), ..Open::default() });
    let id = opened.split(r#""data":{"id":"#).nth(1).unwrap().split_inclusive('}').next().unwrap();
    json!({
        "image": { "data": id.parse::<Value>().unwrap(), "index": image },
        "model": { "source": { "Bundled": 0 }, "device": 0 },
        "options": boustro_core::DecodeOptions { beam, ..Default::default() },
    })
}

fn job(changes: &[&str]) -> Box<RunConfig> {
    let changes = changes.iter().map(ToString::to_string).collect();
    let request = RunRequest { recipe: "fine-tune".into(), changes, ..RunRequest::default() };
    request.config().unwrap().into()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:.1500}");
}

#[test]
fn nothing_is_answered_without_the_token_or_in_another_protocol() {
    let fixture = Fixture::default();
    let token = &fixture.token;
    assert!(token.len() == 32 && *token != new_token().unwrap());
    for wrong in ["", &token[..31], &format!("{token}0"), &new_token().unwrap()] {
        let answer = fixture.hello(PROTOCOL, wrong).read();
        assert!(answer.starts_with("refused") && !answer.contains(token), "{answer}");
        assert_has(&answer, "the token is wrong or missing");
    }
    let answer = fixture.hello("boustro 9.0.0, protocol 9", token).read();
    assert_has(&answer, &format!("the server is {PROTOCOL}, and the client is boustro 9.0.0"));
    assert!(fixture.socket().open(Open::default()).starts_with("refused"));
    assert_has(&fixture.hello(PROTOCOL, token).read(), "Capabilities");
}

#[test]
fn host_and_origin_must_be_the_servers_or_a_named_proxys() {
    let fixture = Fixture::with(|config| config.proxy_names = vec!["hub.example".into()]);
    for (headers, is_allowed) in [
        ("Host: localhost:9999", true),
        ("Host: [::1]:80\r\nOrigin: http://[::1]:80", true),
        ("Host: 127.0.0.1:8642\r\nOrigin: http://127.0.0.1:8642", true),
        ("Host: 127.0.0.1:8642\r\nOrigin: https://hub.example", true),
        ("Host: HUB.example\r\nOrigin: https://hub.example", true),
        ("Host: rebound.example", false),
        ("Host: localhost.rebound.example\r\nOrigin: http://localhost.rebound.example", false),
        ("Host: 127.0.0.1:8642\r\nOrigin: http://other.example", false),
        ("Host: 127.0.0.1:8642\r\nOrigin: http://127.0.0.1:8000", false),
        ("Host: 127.0.0.1:8642\r\nOrigin: null", false),
        ("Accept: */*", false),
    ] {
        for path in ["/", "/socket"] {
            let is_refused = fixture.get(path, headers).starts_with("HTTP/1.1 403");
            assert_eq!(!is_refused, is_allowed, "{headers}");
        }
    }
}

#[test]
fn the_page_is_served_under_any_prefix_and_nothing_else_is() {
    let bundle = TempDir::new().unwrap();
    fs::write(bundle.path().join("boustro_bg.wasm"), "\0asm").unwrap();
    fs::write(bundle.path().join("boustro.js"), "the script").unwrap();
    let page = Page::new(&Bundle::find(Some(bundle.path())).unwrap());
    let fixture = Fixture::with(|config| config.page = page);
    let get = |path: &str| fixture.get(path, "Host: localhost");
    assert_has(&get("/"), "<canvas");
    assert_has(&get("/user/ada/8642/"), "<canvas");
    assert_has(&get("/user/ada/8642"), "location: ./8642/");
    assert!(!get("/site.json").contains(&fixture.token));
    for path in ["/photos/cows.jpg", "/../secret/config.toml", "/models/cbtrans.safetensors"] {
        assert!(get(path).starts_with("HTTP/1.1 404"), "{path}");
    }
    let script = get("/a/boustro.js");
    assert!(script.ends_with("the script"));
    let tag = script.lines().find_map(|line| line.strip_prefix("etag: ")).unwrap();
    let again = fixture.get("/boustro.js", &format!("Host: localhost\r\nIf-None-Match: {tag}"));
    assert_has(&again, " 304 ");
    assert_has(&Fixture::default().get("/", "Host: localhost"), "boustro explore --connect");
}

#[test]
fn a_malformed_or_oversized_message_ends_only_its_own_connection() {
    let fixture = Fixture::default();
    let mut bystander = fixture.client();
    let search = search(&fixture, 0, 2);
    let other_kind = json!({ "Request": { "Queries": ["Photo", [{ "Caption": search }]] } });
    let messages = [
        json!("nonsense"),
        other_kind,
        queries("Attend", vec![search.clone(); 5]),
        queries("CheckOutput", vec![json!({ "path": "x", "revision": 0 })]),
        json!({ "Request": { "Command": { "Download": "coco-val2017" } } }),
        json!({ "Request": { "Command": { "Export": { "path": "x", "content": { "Text": "x" } } } } }),
    ];
    for message in messages {
        assert_has(&fixture.client().send(&message), "a message is malformed");
    }
    // Only the header of a frame of 9 MB, which is refused before its content is awaited.
    let mut client = fixture.client();
    let header = [&[0x82, 0xff][..], &(9_u64 << 20).to_be_bytes(), &[0; 4]].concat();
    client.socket.get_mut().write_all(&header).unwrap();
    client.sent += 1;
    assert_has(&client.read(), "of up to 8 MiB");
    assert_has(&bystander.ask("Caption", search), "a group of horses");
}

#[test]
fn no_file_outside_the_roots_is_opened_or_listed() {
    let fixture = Fixture::default();
    copy_files("assets/photos", &fixture.path("secret/photos"));
    let mut spellings = vec![fixture.path("secret")];
    spellings.push(fixture.path("root/photos/../../secret"));
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(fixture.path("secret"), fixture.path("root/link")).unwrap();
        spellings.push(fixture.path("root/link"));
    }
    let mut client = fixture.client();
    for secret in spellings {
        for name in ["photos", "photos/captions.json", "best.safetensors", "missing"] {
            let path = || secret.join(name);
            for request in [
                Open::of_data(DataPaths::at(path())),
                Open::of_data(DataPaths { captions: Some(path()), ..DataPaths::default() }),
                Open { model: Some(path()), ..Open::default() },
                Open { added_models: vec![path()], ..Open::default() },
                Open { results: vec![path()], ..Open::default() },
                Open { trace: Some(path()), ..Open::default() },
                Open { unsorted: vec![path()], ..Open::default() },
                Open { unsorted: vec![path()], is_local: true, ..Open::default() },
            ] {
                assert_has(&client.open(request), OUTSIDE);
            }
        }
        let listing = client.ask("ListFolder", json!({ "typed": secret, "revision": 0 }));
        assert_has(&listing, r#""entries":[]"#);
        assert_has(&client.run(RunCommand::Watch(secret)), OUTSIDE);
    }
    let listing = client.ask("ListFolder", json!({ "typed": fixture.path("root"), "revision": 0 }));
    assert!(listing.contains(r#""name":"photos""#) && !listing.contains(r#""name":"link""#));
}

#[cfg(unix)]
#[test]
fn links_inside_a_folder_do_not_lead_outside() {
    use std::os::unix::fs::symlink;

    let fixture = Fixture::default();
    copy_files("assets/photos", &fixture.path("secret/photos"));
    fs::create_dir_all(fixture.path("root/mine/run")).unwrap();
    fs::copy(project("assets/photos/cows.jpg"), fixture.path("root/mine/a.jpg")).unwrap();
    symlink(fixture.path("secret/photos"), fixture.path("root/mine/more")).unwrap();
    symlink(fixture.path("secret/photos/hens.jpg"), fixture.path("root/mine/b.jpg")).unwrap();
    let mut client = fixture.client();
    let opened = client.drop_file(fixture.path("root/mine"));
    assert_has(&opened, r#""image_count":1,"#);
    assert_has(&opened, OUTSIDE);

    let run = fixture.path("root/mine/run");
    symlink(fixture.path("secret/new.jsonl"), run.join("events.jsonl")).unwrap();
    assert_has(&client.run_to_end(RunCommand::Start(run.clone(), job(&["steps=1"]))), OUTSIDE);
    assert!(!fixture.path("secret/new.jsonl").exists());
    symlink(fixture.path("secret/best.safetensors"), run.join("best.safetensors")).unwrap();
    assert_has(&client.open(Open { model: Some(run), ..Open::default() }), OUTSIDE);
}

#[test]
fn a_named_file_is_shared_with_its_own_companions_and_without_its_folder() {
    let folder = TempDir::new().unwrap();
    let home = folder.path().join("home");
    copy_files("assets/photos", &home);
    copy_files("tests/fixtures/upstream/cblstm", &home);
    let table = home.join("boustro-captions.csv");
    fs::write(&table, "file_name,caption\ncows.jpg,my cows\nhens.jpg,my hens\n").unwrap();
    let fixture = Fixture::start(Arc::new(folder), |config| {
        config.data = Some(DataPaths::at(home.join("cows.jpg")));
        config.model = home.join("model-best.pth");
        config.share_only_what_is_named().unwrap();
    });
    assert_eq!(fixture.server.warnings, [""; 0]);
    let mut client = fixture.client();
    for other in [&home, &home.join("hens.jpg"), &home.join("captions.json"), &table] {
        assert_has(&client.drop_file(other.clone()), OUTSIDE);
    }
    assert_has(&client.run(RunCommand::Start(home.join("run"), job(&[]))), OUTSIDE);
    let listing = client.ask("ListFolder", json!({ "typed": home, "revision": 0 }));
    assert!(listing.contains("cows.jpg") && !listing.contains("hens.jpg"), "{listing}");

    let data = search(&fixture, 0, 2)["image"]["data"].clone();
    let sidecars = json!({ "data": data, "model": "m", "captions": [[0, "some cows"]] });
    client.command("WriteSidecars", sidecars);
    assert_eq!(fs::read_to_string(home.join("cows.txt")).unwrap(), "some cows\n");
}

#[test]
fn a_request_that_is_never_finished_is_closed() {
    let fixture = Fixture::default();
    let starts = [
        "",
        "GET / HTTP/1.1\r\nHost: loc",
        "GET / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nabc",
    ];
    let streams = starts.map(|start| {
        let mut stream = fixture.stream();
        stream.write_all(start.as_bytes()).unwrap();
        stream
    });
    for mut stream in streams {
        // It fails if the stream's own, longer time limit passes first.
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
}

#[test]
fn recipes_and_run_configs_do_not_lead_outside() {
    let fixture = Fixture::default();
    let (secret, run) = (fixture.path("secret"), fixture.path("root/runs/a"));
    let mut client = fixture.client();
    let mut check = |recipe: PathBuf| {
        let request = RunRequest { recipe, out: run.clone(), ..RunRequest::default() };
        client.ask(
            "CheckRun",
            json!({ "request": request, "device": DeviceChoice::Cpu, "queued": [], "revision": 0 }),
        )
    };
    fs::write(secret.join("recipe.toml"), "[run]\nsteps = 1").unwrap();
    assert_has(&check(secret.join("recipe.toml")), OUTSIDE);
    fs::write(fixture.path("root/recipe.toml"), format!("[run]\nfrom = {}", json!(secret)))
        .unwrap();
    assert_has(&check(fixture.path("root/recipe.toml")), OUTSIDE);
    assert_has(&check("fine-tune".into()), "boustro train");

    let data = DataPaths::at(secret.clone());
    let from_outside = RunConfig { from: Some(secret.clone()), ..*job(&[]) };
    let on_outside = RunConfig { data, ..*job(&[]) };
    assert_has(&client.run_to_end(RunCommand::Start(secret.join("new"), job(&[]))), OUTSIDE);
    for config in [from_outside, on_outside] {
        let start = RunCommand::Start(run.clone(), config.clone().into());
        assert_has(&client.run_to_end(start), OUTSIDE);
        // The same, from a run folder that was put there by other means.
        fs::create_dir_all(&run).unwrap();
        fs::write(run.join("config.toml"), toml::to_string(&config).unwrap()).unwrap();
        assert_has(&client.run_to_end(RunCommand::Resume(run.clone(), Vec::new())), OUTSIDE);
    }
    assert!(!secret.join("new").exists() && !run.join("last.safetensors").exists());
}

#[test]
fn a_long_runs_log_is_sent_thinned_out() {
    let fixture = Fixture::default();
    let run = fixture.path("root/long");
    copy_files("tests/fixtures/released/run", &run);
    let step = |step| json!({ "event": "step", "step": step, "loss": 1, "loss_by_flow": [], "rate": 1, "images": 1, "seconds": 1 });
    let log: String = (1..=50_000).map(|number| format!("{}\n", step(number))).collect();
    fs::write(run.join("events.jsonl"), log).unwrap();
    let events = fixture.client().run(RunCommand::Watch(run));
    assert_eq!(events.matches(r#""loss":"#).count(), 530);
    assert_has(&events, r#""step":50000"#);
}

#[test]
fn an_upload_stays_in_its_folder_appears_whole_and_outlasts_the_server() {
    let fixture = Fixture::default();
    let folder = fixture.server.state.uploads.folder().join("7");
    let mut client = fixture.client();
    for name in ["../x", "a/../../x", fixture.path("root/x").to_str().unwrap(), ""] {
        assert_has(&client.upload(name, 1, 0, b"x"), "a plain relative name");
    }
    assert_has(&client.upload("large", 513 << 20, 0, b"x"), "at most 512 MiB");
    assert_has(&client.upload("liar", 1, 0, b"xx"), "longer than it was said");
    assert_eq!(client.upload("a/b.txt", 4, 0, b"ab"), "");
    assert!(!folder.exists());
    client.upload("a/b.txt", 4, 2, b"cd");
    assert_eq!(fs::read(folder.join("a/b.txt")).unwrap(), b"abcd");
    drop(fixture.server);
    assert!(folder.join("a/b.txt").exists());
}

#[test]
fn a_read_only_server_captions_but_neither_trains_nor_takes_files() {
    let fixture = Fixture::with(|config| config.is_read_only = true);
    let mut client = fixture.client();
    let run = fixture.path("root/runs/a");
    assert_has(&client.upload("a.jpg", 1, 0, b"x"), "read-only");
    assert_has(&client.run(RunCommand::Start(run.clone(), job(&[]))), "read-only");
    assert_has(&client.run(RunCommand::Resume(run.clone(), Vec::new())), "read-only");
    assert_has(&client.ask("Caption", search(&fixture, 0, 2)), "a group of horses");
    let sidecars = json!({ "data": search(&fixture, 0, 2)["image"]["data"], "model": "", "captions": [[0, "x"]] });
    assert_has(&client.command("WriteSidecars", sidecars), "read-only");
    let on_conflict = boustro_core::data::OnConflict::Refuse;
    let correction =
        Correction { number: 0, data: Default::default(), changes: Vec::new(), on_conflict };
    assert_has(&fixture.client().command("Correct", json!(correction)), "read-only");
    assert!(!run.exists());
    assert!(!fixture.server.state.uploads.folder().exists());
}

#[test]
fn beams_clients_and_jobs_are_limited() {
    let fixture = Fixture::default();
    let mut client = fixture.client();
    assert_has(&client.ask("Caption", search(&fixture, 0, 8)), "horses");
    assert_has(&client.ask("Caption", search(&fixture, 0, 9)), "the beam size cannot be 9");

    for number in 0..=16 {
        let run = fixture.path(&format!("root/runs/{number}"));
        let events = client.run(RunCommand::Start(run, job(&["epochs=100000"])));
        assert_eq!(events.contains("at most 16 jobs"), number == 16, "{number}");
    }
    let Fixture { server, folder, .. } = fixture;
    drop(server);
    assert!(folder.path().join("root/runs/15/config.toml").exists(), "a waiting job was lost");

    let fixture = Fixture::default();
    let join = || {
        let mut client = fixture.hello(PROTOCOL, &fixture.token);
        (client.read(), client)
    };
    let clients = Vec::from_iter((0..MAX_CLIENTS).map(|_| join()));
    assert!(clients.iter().all(|(answer, _)| answer.contains("Capabilities")));
    assert_has(&join().0, "has 64 clients already");
    drop(clients);
    assert!((0..1000).any(|_| join().0.contains("Capabilities")), "no place was freed");
}

#[test]
fn a_client_that_stops_reading_holds_up_no_other() {
    let fixture = Fixture::default();
    let mut stalled = fixture.client();
    // Whole traces at the largest beam, each of about 1 MB, soon fill the socket's buffers.
    for image in 0..19 {
        let decode = json!({ "search": search(&fixture, image, 8), "attention": null });
        stalled.post(super::fixture::encode(&queries("Decode", vec![decode.clone()])));
        assert_has(&fixture.client().ask("Decode", decode), r#""beam":8"#);
    }
    assert!(stalled.read().len() > 10 << 20);
}

proptest! {
    #[test]
    fn any_bytes_are_decoded_or_refused(bytes: Vec<u8>) {
        if let Err(error) = wire::decode::<ToServer>(&bytes) {
            prop_assert!(error.cause().starts_with("a message is malformed") && error.cause().len() < 1000);
        }
    }

    #[test]
    fn a_damaged_message_is_refused_or_means_what_it_is_read_as(
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
        cut in prop::option::of(any::<prop::sample::Index>()),
    ) {
        let request = Request::Run(RunCommand::Start("run".into(), job(&[])));
        let mut bytes = wire::encode(&ToServer::Request(request)).unwrap();
        if let Some(cut) = cut {
            prop_assert!(wire::decode::<ToServer>(&bytes[..cut.index(bytes.len())]).is_err());
        }
        for (index, byte) in changes {
            *index.get_mut(&mut bytes) = byte;
        }
        if let Ok(message) = wire::decode::<ToServer>(&bytes) {
            let again = wire::encode(&message).unwrap();
            prop_assert_eq!(wire::encode(&wire::decode::<ToServer>(&again).unwrap()).unwrap(), again);
        }
    }
}

#[test]
fn deep_nesting_and_huge_lengths_are_refused() {
    // The map of four fields (0xa4) gets a fifth, `z`, whose value follows.
    let piece =
        UploadPiece { name: "a".into(), file_length: 0, offset: 0, bytes: Vec::new().into() };
    let mut start = wire::encode(&ToServer::Upload(piece)).unwrap();
    let fields = start.iter_mut().find(|byte| **byte == 0xa4).unwrap();
    *fields += 1;
    start.extend(b"az");
    let decode = |value: &[u8]| wire::decode::<ToServer>(&[&start, value].concat());
    assert!(decode(&[0]).is_ok());
    // Arrays in arrays, and an array and a byte string of 2³² − 1 elements.
    let nested = [vec![0x81; 100_000], vec![0]].concat();
    for value in [&nested[..], &[0x9a, 0xff, 0xff, 0xff, 0xff], &[0x5a, 0xff, 0xff, 0xff, 0xff]] {
        assert!(decode(value).is_err());
    }
}
