//! Tests of choosing a pretrained model, and of getting photos to it.

use std::{cell::RefCell, fs, rc::Rc};

use boustro_core::{
    Captioner, Dataset, Model,
    extract::Extractor,
    files::{Bytes, received},
};
use boustro_engine::{
    Command, Event, NoAnswer, Request, server::fixture::Fixture, site::StoredModel,
};

use super::*;

const TINY: &str = "tests/fixtures/tiny-smolvlm";

/// An engine on a computer where nothing is downloaded. It only notes what it is asked to download.
struct Offline {
    engine: Threads,
    downloads: Rc<RefCell<Vec<String>>>,
}

impl Transport for Offline {
    fn send(&self, request: Request) {
        if let Request::Command(command) = &request {
            match &**command {
                Command::Download(name) => return self.downloads.borrow_mut().push(name.clone()),
                Command::Extract(extract) if extract.may_download => {
                    return self.downloads.borrow_mut().push("extractor".into());
                }
                Command::Extract(_) => return,
                _ => {}
            }
        }
        self.engine.send(request);
    }

    fn receive(&self) -> Option<Event> {
        let mut event = self.engine.receive()?;
        if let Event::Capabilities(capabilities) = &mut event {
            capabilities.has_extractor = false;
            capabilities.pretrained.iter_mut().for_each(|model| model.is_downloaded = false);
        }
        Some(event)
    }

    fn is_idle(&self) -> bool {
        self.engine.is_idle()
    }
}

fn offline(launch: Launch) -> (Explorer, Rc<RefCell<Vec<String>>>) {
    let downloads = Rc::<RefCell<Vec<String>>>::default();
    let engine =
        Offline { engine: Threads::start(Host::default(), || {}), downloads: downloads.clone() };
    (Explorer::with_engine(Launch { may_offer_model: true, ..launch }, Box::new(engine)), downloads)
}

/// Photos that no cache has seen, since they end in the name of their new folder.
fn write_new_photos(folder: &Path) -> Option<DataSource> {
    for name in ["cows.jpg", "horses.jpg"] {
        let mut photo = fs::read(project("assets/photos").join(name)).unwrap();
        photo.extend(folder.as_os_str().as_encoded_bytes());
        fs::write(folder.join(name), photo).unwrap();
    }
    Some(DataSource::Paths(DataPaths::at(folder)))
}

#[test]
fn a_first_folder_of_photos_brings_the_offer_and_the_choice_is_remembered() {
    let folder = tempfile::tempdir().unwrap();
    let on_photos = || Launch { data: write_new_photos(folder.path()), ..Launch::default() };
    assert!(offline(Launch::default()).0.labels("Which model").is_empty());

    let (mut explorer, downloads) = offline(on_photos());
    explorer.shows("The best captions: smolvlm-500m (1.0 GB to download)");
    explorer.shows("(510 MB to download)");
    assert!(downloads.borrow().is_empty());
    explorer.click("Continue");
    assert_eq!(*downloads.borrow(), ["smolvlm-500m"]);

    let settings = explorer.0.state().settings.clone();
    let (explorer, downloads) = offline(Launch { settings, ..on_photos() });
    explorer.shows("Download smolvlm-500m (1.0 GB)?");
    assert!(explorer.labels("Which model").is_empty() && downloads.borrow().is_empty());

    let (mut explorer, downloads) = offline(on_photos());
    explorer.click_on("The two-flow models");
    explorer.click("Continue");
    assert!(
        !downloads.borrow().is_empty() && downloads.borrow().iter().all(|it| it == "extractor")
    );
}

#[test]
fn the_menu_asks_before_it_downloads() {
    let (mut explorer, downloads) = offline(Launch::default());
    for (answer, expected) in [("Not now", &[][..]), ("Download", &["smolvlm-256m"])] {
        explorer.click_on("Model: ");
        explorer.click("Pretrained smolvlm-256m");
        explorer.shows("Download smolvlm-256m (517 MB)?");
        explorer.click(answer);
        assert_eq!(*downloads.borrow(), expected);
    }
}

#[test]
fn a_pretrained_model_captions_a_folder_without_the_extractor() {
    let folder = tempfile::tempdir().unwrap();
    let launch = Launch {
        data: write_new_photos(folder.path()),
        model: Some(project(TINY)),
        ..Launch::default()
    };
    // To use this extractor would be an error, since its folder is empty.
    let host = Host { extractor: Some(folder.path().join("none")), ..Host::default() };
    let mut explorer = Explorer::with_host(launch, host);
    let workspace = explorer.workspace();
    let captions = [0, 1].map(|image| workspace.listing().caption(image).unwrap());
    assert_ne!(captions[0].confidence, captions[1].confidence);
    assert!(workspace.notices.errors.is_empty() && workspace.extraction.may_run());
}

#[test]
fn compare_holds_models_of_two_extractors() {
    let mut explorer = Explorer::launch(launch_on(View::Compare));
    explorer.workspace().open(Open { added_models: vec![project(TINY)], ..Open::default() });
    explorer.settle();
    let extent = explorer.shows("Over ");
    assert!(!extent.contains("left out") && !extent.contains(" of "), "{extent}");
    explorer.shows("detr-siglip-1 features");
    explorer.shows("features of its own tower");
    assert_eq!(explorer.text_of("System B"), "tiny-smolvlm");
    assert!(explorer.workspace().notices.errors.is_empty());
}

#[test]
fn a_server_captions_its_photos_with_a_pretrained_model() {
    // Its data has packs of the other extractor, and the model lies outside its root.
    let fixture = Fixture::with(|config| config.model = project(TINY));
    let relay = super::server::relay_to(&fixture);
    let mut explorer = Explorer::connect(&fixture, &relay);
    assert!(!explorer.workspace().listing().caption(1).unwrap().confidence.is_empty());
}

#[test]
fn a_site_shows_the_stored_captions_and_searches_of_a_model_that_it_cannot_run() {
    let (model, dataset) = (Model::open(project(TINY)).unwrap(), Dataset::bundled().unwrap());
    let tower = Extractor::for_model(&model).unwrap();
    let captioner = Captioner::from(model);
    let mut stored = StoredModel::new("stored", captioner.card(), &dataset.catalog().name);
    let regions = tower.extract_file(project("assets/photos/cows.jpg")).unwrap();
    let trace = captioner.trace(&regions, &StoredModel::options(captioner.card())).unwrap();
    let (file, json) = stored.add(ImageId::parse("cows.jpg"), trace.clone());
    let model = serde_json::to_string(&stored).unwrap();
    assert!(!model.contains("fixtures"), "the model's path is published");
    // As a page has them after downloading.
    received::all().extend([(file, Bytes::new(json)), ("stored".into(), Bytes::new(model))]);

    let link = Link { image: Some(ImageId::parse("cows.jpg")), ..Link::default() };
    let mut explorer =
        Explorer::launch(Launch { model: Some("stored".into()), link, ..Launch::default() });
    let shown = explorer.decoded().trace;
    assert_eq!(
        (&shown.caption.text, shown.flows[0].steps.len()),
        (&trace.caption.text, trace.flows[0].steps.len())
    );
    let image = explorer.workspace().list.image.unwrap();
    explorer.0.state_mut().view = View::Gallery;
    explorer.settle();
    assert_eq!(explorer.workspace().listing().caption(image).unwrap().text, trace.caption.text);

    explorer.follow("view=flows&image=horses.jpg");
    let reply = explorer.workspace().decoding().decoded();
    assert!(
        matches!(reply, Err(NoAnswer::Failed(error)) if error.cause().contains("cannot run it"))
    );
}
