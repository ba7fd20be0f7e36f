//! The desktop's transport: an engine on threads of this process.

use std::sync::{Arc, mpsc};

use boustro_core::{extract::Extractor, net::collections::COLLECTIONS};

use super::{
    Capabilities, Event, EventSink, Host, Lanes, PretrainedModel, Request, Transport, runs::Runs,
};

/// When it is dropped, files are finished, training saves, and all other work stops.
pub struct Threads {
    /// Dropped first, so that training does not wait for the interactive lane while it saves.
    lanes: Lanes,
    runs: Runs,
    events: mpsc::Receiver<Event>,
}

impl Threads {
    /// `wake` is called after each event.
    pub fn start(host: Host, wake: impl Fn() + Send + Sync + 'static) -> Self {
        let (sender, events) = mpsc::channel();
        let sink: EventSink = Arc::new(move |event| {
            if sender.send(event).is_ok() {
                wake();
            }
        });
        sink(Event::Capabilities(capabilities(&host)));
        let extractor = host.extractor.clone();
        let lanes = Lanes::start(host, &sink);
        let interactive = lanes.interactive();
        let runs = Runs::start(
            Arc::new(move |run, event| sink(Event::Run(run.to_owned(), event))),
            Arc::new(move || interactive.wait_until_idle()),
            lanes.devices_getter(),
            extractor,
        );
        Self { lanes, runs, events }
    }
}

fn capabilities(host: &Host) -> Capabilities {
    let collections = COLLECTIONS.iter().map(|set| (set.name.to_owned(), set.notice()));
    Capabilities {
        can_train: true,
        can_extract: true,
        has_extractor: Extractor::is_downloaded(host.extractor.as_deref()),
        pretrained: PretrainedModel::all().collect(),
        can_change_device: true,
        working_folder: Some(std::env::current_dir().unwrap_or_default()),
        collections: collections.collect(),
        ..Capabilities::default()
    }
}

impl Transport for Threads {
    fn send(&self, request: Request) {
        match request {
            Request::Queries(kind, queries) => self.lanes.put_queries(kind, queries),
            Request::Command(command) => self.lanes.put_command(*command),
            Request::Run(command) => self.runs.handle(command),
            // This engine reads the file system, and downloads nothing from a site.
            Request::AddFiles(_) | Request::RetryDownloads => {}
        }
    }

    fn receive(&self) -> Option<Event> {
        self.events.try_recv().ok()
    }

    fn is_idle(&self) -> bool {
        self.lanes.is_idle() && self.runs.are_read()
    }
}
