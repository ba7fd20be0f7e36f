//! Tests of the explorer on a real server, through a relay on loopback that can be cut.

use std::{cell::RefCell, collections::BTreeMap, fs, rc::Rc};

use boustro_core::net::socket::ServerAddress;
use boustro_engine::{
    Event, QueryKind, Request,
    remote::{Remote, wire},
    server::{
        fixture::Fixture,
        relay::{Network, Relay},
    },
};
use serde_json::{Value, json};

use super::{
    corrections::{FIELD, stored, write_photos},
    *,
};

pub fn relay_to(fixture: &Fixture) -> Relay {
    let network = Network { round_trip: Duration::from_millis(10), bits_per_second: 1e9 };
    Relay::start(fixture.server.address, network).unwrap()
}

fn remote(fixture: &Fixture, relay: &Relay, host: Host) -> Remote {
    let address = format!("http://{}/a/prefix#token={}", relay.address, fixture.token);
    Remote::connect(ServerAddress::parse(&address).unwrap(), host).unwrap()
}

impl Explorer {
    pub fn connect(fixture: &Fixture, relay: &Relay) -> Self {
        let remote = remote(fixture, relay, Host::default());
        Self::with_engine(Launch::default().on_server(remote.capabilities()), Box::new(remote))
    }

    /// Unlike [`Self::settle`], this does not need the engine to be there.
    #[track_caller]
    fn step_until(&mut self, part: &str) {
        let deadline = Instant::now() + Duration::from_secs(300);
        while self.labels(part).is_empty() {
            assert!(Instant::now() < deadline, "nothing says {part:?}: {:?}", self.labels(""));
            self.0.step();
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn run_step(&mut self) -> u64 {
        self.settle();
        self.workspace().runs.selected().unwrap().log.step()
    }
}

#[test]
fn a_job_outlasts_the_connection_and_the_client_finds_its_place_and_loads_the_checkpoint() {
    let fixture = Fixture::default();
    let relay = relay_to(&fixture);
    let mut explorer = Explorer::connect(&fixture, &relay);
    explorer.enter("Go to id", "cows");
    explorer.click("What if?");
    explorer.enter("Words: Banned", "cow");
    let edited = explorer.finalists();
    explorer.press(Key::R);
    explorer.replace_text("run.epochs", "100000");
    explorer.click("Start");
    explorer.step_until("images/s");
    let before = explorer.run_step();

    relay.redirect(None);
    explorer.step_until("Reconnecting to the server");
    let log = fixture.path("root/runs/fine-tune-1/events.jsonl");
    let lines = || fs::read_to_string(&log).unwrap().lines().count();
    let (written, deadline) = (lines(), Instant::now() + Duration::from_secs(120));
    while lines() < written + 3 {
        assert!(Instant::now() < deadline, "training stopped with the connection");
        std::thread::sleep(Duration::from_millis(50));
    }
    relay.redirect(Some(fixture.server.address));
    assert!(explorer.run_step() > before && explorer.labels("Reconnecting").is_empty());

    // Another client sees the same job, and may stop it.
    let mut other = Explorer::connect(&fixture, &relay);
    other.press(Key::R);
    other.click("Stop");
    explorer.step_until("Load step");
    explorer.press(Key::F);
    assert_eq!((explorer.open_image(), explorer.finalists()), ("cows.jpg".into(), edited));
    explorer.press(Key::R);
    explorer.click_on("Load step");
    explorer.shows("Model: fine-tune-1/last");
    assert!(!explorer.decoded().trace.caption.text.is_empty());
    other.shows("Model: cbtrans");
}

#[test]
fn a_restarted_server_has_saved_its_job_and_takes_back_only_clients_with_its_token() {
    let fixture = Fixture::default();
    let relay = relay_to(&fixture);
    let mut explorer = Explorer::connect(&fixture, &relay);
    let results = write_results(&fixture.path("root/theirs.json"), &[("hens.jpg", "hens in a")]);
    explorer.drop_files(&[&fixture.path("root/photos"), &results]);
    explorer.press(Key::R);
    explorer.replace_text("run.epochs", "100000");
    explorer.click("Start");
    explorer.step_until("images/s");

    let Fixture { server, folder, token } = fixture;
    drop(server);
    let fixture = Fixture::start(folder.clone(), |config| config.token = token);
    relay.redirect(Some(fixture.server.address));
    explorer.step_until("Load step");
    explorer.step_until("Stopped");
    explorer.press(Key::E);
    explorer.shows("Raw dangles on in");
    assert_eq!(explorer.open_image(), "hens.jpg");

    let with_new_token = Fixture::start(folder, |_| {});
    relay.redirect(Some(with_new_token.server.address));
    explorer.step_until("token is wrong");
    assert!(explorer.labels("Reconnecting").is_empty());
}

#[test]
fn every_view_shows_what_it_does_locally() {
    let fixture = Fixture::default();
    let relay = relay_to(&fixture);
    let mut remote = Explorer::connect(&fixture, &relay);
    let mut local = Explorer::on_folder(&fixture.path("root/photos"), None);
    for key in [Key::G, Key::F, Key::C, Key::E, Key::M] {
        let [remote, local] = [&mut remote, &mut local].map(|explorer| {
            explorer.press(key);
            let mut labels = explorer.labels("");
            // A client cannot choose the server's device.
            labels.retain(|label| label != "Device");
            labels
        });
        assert_eq!(remote, local, "{key:?}");
    }
}

#[test]
fn only_the_attention_on_screen_is_sent_and_the_selection_survives_another_layer() {
    let fixture = Fixture::default();
    let relay = relay_to(&fixture);
    let mut explorers = [
        Explorer::connect(&fixture, &relay),
        Explorer::on_folder(&fixture.path("root/photos"), None),
    ];
    let [remote, local] = explorers.each_mut().map(|explorer| {
        explorer.follow("view=flows&image=cows.jpg&word=1.2.1&layer=0&head=1");
        let trace = explorer.decoded().trace;
        let selection = &explorer.0.state().views.flows.selection;
        let node = selection.word().unwrap();
        assert_eq!((node.flow, node.step, node.candidate), (1, 2, 1));
        (selection.region_weights(&trace, node), trace.slot(node).attention.regions.len())
    });
    assert_eq!((&remote.0, remote.1), (&local.0, local.0.len()));
    assert!(local.1 > 4 * remote.1);
}

#[test]
fn the_servers_folders_are_browsed_and_local_files_are_uploaded_and_exported() {
    let fixture = Fixture::default();
    let (relay, laptop) = (relay_to(&fixture), tempfile::tempdir().unwrap());
    let settings_file = laptop.path().join("settings.json");
    let host = Host { settings_file: Some(settings_file.clone()), ..Host::default() };
    let mut explorer =
        Explorer::with_engine(Launch::default(), Box::new(remote(&fixture, &relay, host)));
    explorer.0.key_press_modifiers(Modifiers::COMMAND, Key::O);
    explorer.settle();
    explorer.click_on("root/");
    explorer.click("photos/");
    explorer.shows("cows.jpg");
    explorer.press(Key::Enter);
    explorer.shows("Data: photos");

    explorer.press(Key::F);
    for (entry, name) in [("the trace", "trace.json"), ("the view as SVG", "figure.svg")] {
        explorer.choose("File", &format!("Export {entry}…"));
        explorer.enter("Save as", laptop.path().join(name).to_str().unwrap());
        explorer.shows("Saved ");
    }
    assert!(
        fs::read_to_string(laptop.path().join("figure.svg")).unwrap().contains("data:image/jpeg")
    );

    explorer.choose("File", "Upload…");
    explorer.enter("Local path", laptop.path().join("missing.jpg").to_str().unwrap());
    assert_eq!(explorer.workspace().notices.errors.len(), 1);
    // The server cannot read this folder, so the trace can only have come by upload.
    explorer.choose("File", "Upload…");
    explorer.enter("Local path", laptop.path().join("trace.json").to_str().unwrap());
    assert_eq!(explorer.workspace().search.saved_trace.as_ref().unwrap().name, "trace.json");

    explorer.choose("Help", "Light theme");
    let settings = Settings::read(&settings_file).unwrap();
    assert_eq!((settings.is_dark, settings.recent), (Some(false), Vec::new()));
}

#[test]
fn a_read_only_server_offers_neither_training_nor_uploads_nor_the_editor() {
    let fixture = Fixture::with(|config| config.is_read_only = true);
    let relay = relay_to(&fixture);
    let mut explorer = Explorer::connect(&fixture, &relay);
    explorer.press(Key::W);
    assert!(explorer.labels(FIELD).is_empty() && !explorer.labels("read-only").is_empty());
    explorer.press(Key::R);
    explorer.shows("This server is read-only");
    explorer.click("File");
    assert!(explorer.labels("Upload").is_empty() && explorer.labels("Recipe").is_empty());
}

/// A server of three photos without captions, and their folder.
fn serve_bare_photos(
    folder: std::sync::Arc<tempfile::TempDir>,
    token: &str,
) -> (Fixture, std::path::PathBuf) {
    let photos = folder.path().join("root/photos");
    if !photos.exists() {
        write_photos(&photos, 3);
    }
    (Fixture::start(folder, |config| config.token = token.into()), photos)
}

#[test]
fn clients_see_each_others_corrections_and_undo_only_their_own() {
    let (fixture, photos) = serve_bare_photos(tempfile::tempdir().unwrap().into(), "token");
    let relays = [relay_to(&fixture), relay_to(&fixture)];
    let [mut a, mut b] = relays.each_ref().map(|relay| Explorer::connect(&fixture, relay));
    // This one is as another server is: it shares nothing but the folder.
    let mut c = Explorer::on_folder(&photos, None);
    a.press(Key::Num3);
    a.workspace().correcting().correct_reference("", "by a");
    a.settle();
    for other in [&mut b, &mut c] {
        other.step_until("no reference 2");
        other.step_until("wrong 1");
    }
    b.press(Key::Num1);
    a.step_until("changed your rating of photo 00.jpg from wrong to right");
    a.step_until("right 1");

    a.press(Key::R);
    a.shows("Trains on 1 photo");
    b.workspace().correcting().correct_reference("", "by b");
    b.press(Key::ArrowRight);
    b.workspace().correcting().correct_reference("", "another");
    b.settle();
    a.step_until("Trains on 2 photos");

    relays[0].redirect(None);
    a.step_until("Reconnecting");
    relays[0].redirect(Some(fixture.server.address));
    a.press(Key::G);
    a.press(Key::U);
    assert_eq!(stored(&photos)[0], ["by b"]);
}

#[test]
fn what_is_saved_or_typed_while_the_server_is_down_reaches_its_own_photo() {
    for later_token in ["token", "another token"] {
        let (fixture, photos) = serve_bare_photos(tempfile::tempdir().unwrap().into(), "token");
        let relay = relay_to(&fixture);
        let mut explorer = Explorer::connect(&fixture, &relay);
        explorer.press(Key::W);
        let Fixture { server, folder, .. } = fixture;
        drop(server);
        explorer.step_until("Reconnecting");
        explorer.0.event(egui::Event::Text("saved".into()));
        explorer.0.key_press(Key::Enter);
        explorer.step_until("photo 00.jpg: “saved”");
        explorer.0.event(egui::Event::Text("only typed".into()));
        explorer.0.run_steps(2);
        assert_eq!(explorer.0.state().unsaved(), 2);

        fs::copy(photos.join("photo 02.jpg"), photos.join("added.jpg")).unwrap();
        let (fixture, _) = serve_bare_photos(folder, later_token);
        relay.redirect(Some(fixture.server.address));
        if later_token == "token" {
            explorer.settle();
            assert_eq!(
                (explorer.open_image(), explorer.text_of(FIELD)),
                ("photo 01.jpg".into(), "only typed".into())
            );
        } else {
            explorer.step_until("token is wrong");
            explorer.shows("photo 00.jpg: “saved”");
            Explorer::connect(&fixture, &relay).restore_from(&mut explorer);
        }
        let paths = DataPaths::at(photos);
        let dataset = boustro_core::Dataset::open(&paths).unwrap();
        let captioned = dataset.catalog().images.iter().filter(|it| !it.references.is_empty());
        let captioned = Vec::from_iter(captioned.map(|it| (it.id.to_string(), it.texts())));
        assert_eq!(captioned, [("photo 00.jpg".to_owned(), vec!["saved"])]);
    }
}

#[test]
fn reload_finds_the_photos_that_were_added_to_a_served_folder_and_keeps_the_place() {
    let (fixture, photos) = serve_bare_photos(tempfile::tempdir().unwrap().into(), "token");
    let relay = relay_to(&fixture);
    let mut explorer = Explorer::connect(&fixture, &relay);
    explorer.press(Key::ArrowRight);
    fs::copy(photos.join("photo 02.jpg"), photos.join("added.jpg")).unwrap();
    explorer.choose("Data: photos", "Reload");
    explorer.shows("4 of 4 images");
    assert_eq!(explorer.open_image(), "photo 01.jpg");
    // Reloading the page makes a new client.
    fs::copy(photos.join("photo 02.jpg"), photos.join("later.jpg")).unwrap();
    Explorer::connect(&fixture, &relay).shows("5 of 5 images");
}

#[test]
fn an_upload_and_its_corrections_outlast_another_upload_and_the_server() {
    let (fixture, laptop) = (Fixture::default(), tempfile::tempdir().unwrap());
    let relay = relay_to(&fixture);
    let mut explorer = Explorer::connect(&fixture, &relay);
    for (name, count) in [("first", 2), ("second", 1)] {
        write_photos(&laptop.path().join(name), count);
        explorer.choose("File", "Upload…");
        explorer.enter("Local path", laptop.path().join(name).to_str().unwrap());
        explorer.workspace().correcting().correct_reference("", name);
        explorer.settle();
    }
    let Fixture { server, folder, .. } = fixture;
    drop((explorer, server));

    let fixture = Fixture::start(folder, |_| {});
    relay.redirect(Some(fixture.server.address));
    let mut explorer = Explorer::connect(&fixture, &relay);
    explorer.click_on("Data: ");
    explorer.click_on("Uploaded photos");
    explorer.click("photo 00.jpg and 1 more");
    assert_eq!(explorer.workspace().record().unwrap().references, ["first"]);
    explorer.click_on("Data: ");
    explorer.click_on("Uploaded photos");
    explorer.click("All uploads");
    assert_eq!(explorer.workspace().opened.data().unwrap().own_captioned, [(None, 2)]);
}

/// Keeps the first query of each kind, as JSON.
struct Recorder(Remote, Rc<RefCell<BTreeMap<QueryKind, Value>>>);

impl Transport for Recorder {
    fn send(&self, request: Request) {
        if let Request::Queries(kind, queries) = &request
            && let Some(first) = queries.first()
        {
            self.1.borrow_mut().entry(*kind).or_insert_with(|| json!(first));
        }
        self.0.send(request);
    }

    fn receive(&self) -> Option<Event> {
        self.0.receive()
    }

    fn is_idle(&self) -> bool {
        self.0.is_idle()
    }
}

/// Copies of `value`, each with one number or list replaced by an extreme one.
fn with_extremes(value: &Value) -> Vec<Value> {
    let with = |key: &dyn Fn(&mut Value) -> &mut Value, inner: &Value| {
        let replace = |extreme| {
            let mut copy = value.clone();
            *key(&mut copy) = extreme;
            copy
        };
        Vec::from_iter(with_extremes(inner).into_iter().map(replace))
    };
    match value {
        Value::Number(_) | Value::Null => {
            vec![json!(0), json!(1000), json!(u64::MAX), json!(-1e39)]
        }
        Value::Array(items) => {
            let lists =
                [json!([]), json!([u64::MAX]), json!(Vec::from_iter(0..40)), json!(["(end)"])];
            let inner = items.iter().take(2).enumerate();
            inner.flat_map(|(at, item)| with(&|it| &mut it[at], item)).chain(lists).collect()
        }
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, field)| with(&|it| &mut it[name], field)).collect()
        }
        Value::Bool(_) | Value::String(_) => Vec::new(),
    }
}

#[test]
fn no_extreme_value_in_a_query_crashes_or_hangs_the_server() {
    // With three images, each statistic is quick.
    let fixture = Fixture::with(|config| {
        let mut paths = config.data.take().unwrap();
        let captions = paths.data[0].join("captions.json");
        let mut file: Value = serde_json::from_slice(&fs::read(&captions).unwrap()).unwrap();
        let images = file["images"].as_array_mut().unwrap().iter_mut();
        images.take(3).for_each(|image| image["split"] = "test".into());
        fs::write(&captions, file.to_string()).unwrap();
        paths.captions = Some(captions);
        config.data = Some(paths);
    });
    let (relay, recorded) = (relay_to(&fixture), Rc::default());
    let remote = remote(&fixture, &relay, Host::default());
    let launch = Launch::default().on_server(remote.capabilities());
    let mut explorer =
        Explorer::with_engine(launch, Box::new(Recorder(remote, Rc::clone(&recorded))));
    explorer.click("Find failures");
    explorer.enter("Go to id", "horses");
    explorer.click("Word by word");
    explorer.click("Sweep…");
    [Key::C, Key::E, Key::M, Key::R].into_iter().for_each(|key| explorer.press(key));
    assert!(recorded.borrow().len() >= 20, "{:?}", recorded.borrow().keys());

    let mut client = fixture.client();
    for (kind, query) in recorded.take() {
        for query in with_extremes(&query) {
            let message = json!({ "Request": { "Queries": [kind, [query]] } });
            // One that cannot be decoded would end the connection, as another test shows.
            let bytes = wire::encode(&message).unwrap();
            if wire::decode::<wire::ToServer>(&bytes).is_ok() {
                assert!(!client.send(&message).contains("crashed"), "{query}");
            }
        }
    }
}
