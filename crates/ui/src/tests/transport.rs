//! Tests of the explorer over a transport that serialises every message, as a socket would.

use std::{cell::RefCell, rc::Rc};

use boustro_engine::{AnyAnswer, Capabilities, Event, QueryKind, Request, remote::wire};
use serde::{Serialize, de::DeserializeOwned};

use super::*;

/// What a test can see and change of the traffic.
#[derive(Default)]
pub struct Traffic {
    /// The kind and number of the queries in each request.
    pub asked: Vec<(QueryKind, usize)>,
    /// Drops the answers that this holds for.
    pub drops: Option<fn(&AnyAnswer) -> bool>,
    /// The words of each `Event::Writing`.
    pub words: Vec<String>,
    pub capabilities: Option<Capabilities>,
    /// Events to deliver before the engine's.
    pub injected: Vec<Event>,
}

/// Encodes and decodes every message.
struct Wire {
    engine: Threads,
    traffic: Rc<RefCell<Traffic>>,
}

fn through_wire<T: Serialize + DeserializeOwned>(message: &T) -> T {
    wire::decode(&wire::encode(message).unwrap()).unwrap()
}

impl Transport for Wire {
    fn send(&self, request: Request) {
        if let Request::Queries(kind, queries) = &request {
            self.traffic.borrow_mut().asked.push((*kind, queries.len()));
        }
        self.engine.send(through_wire(&request));
    }

    fn receive(&self) -> Option<Event> {
        let mut traffic = self.traffic.borrow_mut();
        if let Some(event) = traffic.injected.pop() {
            return Some(event);
        }
        loop {
            match self.engine.receive()? {
                Event::Answer(answer) if traffic.drops.is_some_and(|drops| drops(&answer)) => {}
                Event::Capabilities(own) => {
                    return Some(Event::Capabilities(traffic.capabilities.take().unwrap_or(own)));
                }
                event => {
                    if let Event::Writing(_, words) = &event {
                        traffic.words.push(words.clone());
                    }
                    return Some(through_wire(&event));
                }
            }
        }
    }

    fn is_idle(&self) -> bool {
        self.engine.is_idle()
    }
}

impl Explorer {
    pub fn over_wire(launch: Launch, traffic: Traffic) -> (Self, Rc<RefCell<Traffic>>) {
        let traffic = Rc::new(RefCell::new(traffic));
        let wire =
            Wire { engine: Threads::start(Host::default(), || {}), traffic: traffic.clone() };
        (Self::with_engine(launch, Box::new(wire)), traffic)
    }
}

#[test]
fn a_remote_engine_gives_the_same_search_and_its_capabilities_shape_the_window() {
    let traffic = Traffic { capabilities: Some(Capabilities::default()), ..Traffic::default() };
    let (mut remote, _) = Explorer::over_wire(Launch::default(), traffic);
    let mut local = Explorer::launch(Launch::default());
    assert_eq!(remote.decoded().trace, local.decoded().trace);
    assert_eq!([&remote, &local].map(|it| it.labels("Device").len()), [0, 1]);
    remote.press(Key::R);
    remote.shows("Training and extraction are for the desktop");
}

#[test]
fn nothing_is_asked_twice_and_a_late_answer_is_not_shown_for_another_image() {
    let (mut explorer, traffic) = Explorer::over_wire(Launch::default(), Traffic::default());
    let first = explorer.decoded().trace;
    traffic.borrow_mut().drops = Some(|answer| matches!(answer, AnyAnswer::Decode(_)));
    explorer.follow("image=cows.jpg");
    assert!(
        explorer.workspace().decoding().decoded().is_err()
            && explorer.labels(&first.caption.text).is_empty()
    );

    traffic.borrow_mut().asked.clear();
    explorer.follow("image=polar-bear.jpg");
    assert_eq!(explorer.decoded().trace, first);
    // The search that has left the screen is cancelled.
    assert_eq!(traffic.borrow().asked, [(QueryKind::Photo, 1), (QueryKind::Decode, 0)]);
}

#[test]
fn the_address_follows_after_a_model_could_not_be_downloaded() {
    let (mut explorer, traffic) = Explorer::over_wire(Launch::default(), Traffic::default());
    let rest = Open { model: Some("cblstm".into()), ..Open::default() };
    let error = boustro_core::Error::new("the download failed", "Try again");
    traffic.borrow_mut().injected.push(Event::OpenInterrupted(rest.into(), error));
    explorer.press(Key::G);
    assert_eq!(explorer.0.state().link().unwrap().view, Some(View::Gallery));
    explorer.click("Try again");
    assert_eq!(explorer.0.state().link().unwrap().model.unwrap(), "cblstm");
    assert!(explorer.labels("download failed").is_empty());
}

#[test]
fn while_a_download_has_failed_no_view_draws_a_conclusion() {
    let drops =
        |answer: &AnyAnswer| matches!(answer, AnyAnswer::Decode(_) | AnyAnswer::EndingRate(_));
    let traffic = Traffic { drops: Some(drops), ..Traffic::default() };
    let (mut explorer, traffic) = Explorer::over_wire(Launch::default(), traffic);
    let failure = Some(boustro_core::Error::new("the download failed", "Try again"));
    traffic.borrow_mut().injected.push(Event::Fetching { progress: None, failure });
    explorer.workspace().opened.model = None;
    explorer.settle();
    explorer.shows("A download has failed");
    assert!(explorer.labels("No model can read").is_empty());
    explorer.press(Key::E);
    assert_eq!(explorer.shows("Offenders"), "Offenders: …");
}

#[test]
fn compare_says_that_photos_lack_regions_and_does_not_blame_their_references() {
    let folder = tempfile::tempdir().unwrap();
    let photo = image::RgbImage::from_fn(40, 30, |x, y| [x as u8, y as u8, 7].into());
    photo.save(folder.path().join("new.png")).unwrap();
    std::fs::write(folder.path().join("new.txt"), "a dark gradient").unwrap();
    let data = Some(DataSource::Paths(DataPaths::at(folder.path())));
    let traffic = Traffic { capabilities: Some(Capabilities::default()), ..Traffic::default() };
    let (mut explorer, _) = Explorer::over_wire(Launch { data, ..Launch::default() }, traffic);
    explorer.press(Key::M);
    explorer.shows("Needs the photo extractor");
    assert!(explorer.labels("No image can be scored").is_empty());
}

#[test]
fn a_click_beside_an_export_does_not_cancel_it_but_escape_does() {
    let drops = |answer: &AnyAnswer| matches!(answer, AnyAnswer::AllCaptions(_));
    let traffic = Traffic { drops: Some(drops), ..Traffic::default() };
    let (mut explorer, _) = Explorer::over_wire(Launch::default(), traffic);
    explorer.workspace().actions.push(crate::state::Action::ExportSidecars);
    explorer.0.run_steps(3);
    let (pos, button) = (egui::pos2(40.0, 800.0), egui::PointerButton::Primary);
    explorer.0.event(egui::Event::PointerMoved(pos));
    for pressed in [true, false] {
        let modifiers = Modifiers::NONE;
        explorer.0.event(egui::Event::PointerButton { pos, button, pressed, modifiers });
    }
    explorer.0.run_steps(3);
    explorer.shows("Writing the captions");
    explorer.press(Key::Escape);
    assert!(explorer.labels("Writing the captions").is_empty());
}
