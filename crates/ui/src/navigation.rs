//! Switches the view, image and settings after a file is opened or a link is followed, and builds
//! the link for what is shown.

use boustro_engine::NoAnswer;

#[cfg(any(test, target_arch = "wasm32"))]
use super::Link;
use super::{
    app::App,
    state::{JustOpened, Source, View},
};

impl App {
    /// Turns to the view that shows what has just been opened.
    pub(super) fn follow_what_opened(&mut self) {
        for JustOpened { request, sources } in
            std::mem::take(&mut self.workspace.loading.just_opened)
        {
            // The settings are this computer's, where a server's paths mean nothing.
            if !self.workspace.engine.is_remote() {
                self.settings.note_opened(&request);
            }
            let wanted = self.destination.as_ref().map_or(Some(self.view), |link| link.view);
            match sources[..] {
                _ if request.trace.is_some() => self.view = View::Flows,
                [] => {}
                _ if self.stays_in_view => {}
                [source @ Source::Results(_)] if wanted == Some(View::Gallery) => {
                    self.workspace.find_failures(source);
                    self.views.endings.turn_to(source);
                }
                [source @ Source::Results(_)] if self.view != View::Compare => {
                    self.view = View::Endings;
                    self.views.endings.turn_to(source);
                }
                _ => {
                    self.view = View::Compare;
                    self.views.compare.receive(&self.workspace.opened, &sources);
                }
            }
        }
    }

    /// Goes to the `destination`, once its data is open. What a link does not hold stays as it is:
    /// the gallery's search and order, the edits, and typed text.
    pub(super) fn arrive(&mut self) {
        let workspace = &mut self.workspace;
        let awaits_data = workspace.data().is_none() && workspace.loading.interrupted().is_some();
        if workspace.loading.is_opening() || awaits_data {
            return;
        }
        let id = self.destination.as_ref().and_then(|link| link.image.clone());
        let has_images = workspace.data().is_some() && workspace.saved_trace.is_none();
        match id.filter(|_| has_images).map(|id| workspace.locate(id)) {
            Some(Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. })) => return,
            Some(Err(NoAnswer::Failed(error))) => workspace.notices.error(error),
            Some(Ok(image)) => workspace.go_to_image(image),
            None => {}
        }
        let Some(link) = self.destination.take() else { return };
        workspace.settings = link.settings;
        self.view = link.view.unwrap_or(self.view);
        self.views.flows.selection.awaited = Some(link.mark);
        if let Some(source) = link.examined {
            self.views.endings.source = source;
        }
        for (system, linked) in self.views.compare.systems.iter_mut().zip(link.systems) {
            if let Some(linked) = linked {
                *system = linked;
            }
        }
    }
}

#[cfg(any(test, target_arch = "wasm32"))]
impl App {
    /// Follows Back, Forward or a pasted link. Its data and model must be open or opening.
    pub(super) fn go_to(&mut self, link: Link) {
        self.workspace.notices.clear();
        self.workspace.saved_trace = None;
        self.views.endings.seeks_offender = false;
        self.views.compare.follows_largest_win = false;
        self.destination = Some(link);
    }

    /// A link to what is shown. `None` on the way to somewhere.
    pub(super) fn link(&self) -> Option<Link> {
        use boustro_engine::DataSource;

        let workspace = &self.workspace;
        if workspace.loading.is_opening() || self.destination.is_some() {
            return None;
        }
        let data = match &workspace.data()?.source {
            DataSource::Bundled => "bundled",
            DataSource::Published => "own",
            DataSource::Paths(paths) => match (&paths.data[..], paths.all().count()) {
                ([path], 1) if workspace.engine.is_remote() => path.to_str()?,
                _ => "files",
            },
        };
        let undownloaded = workspace.loading.interrupted().and_then(|open| open.model.as_ref());
        let model = workspace.opened.model.as_ref().map(|model| &model.path).or(undownloaded);
        let mut link = Link {
            view: Some(self.view),
            data: Some(data.to_owned()),
            model: model.map(|path| path.display().to_string()),
            image: Some(workspace.record()?.id.clone()),
            settings: workspace.settings,
            ..Link::default()
        };
        match self.view {
            View::Flows => link.mark = self.views.flows.selection.mark(),
            View::Endings => link.examined = Some(self.views.endings.source),
            View::Compare => link.systems = self.views.compare.systems.clone().map(Some),
            View::Gallery | View::Confidence | View::Train => {}
        }
        Some(link)
    }
}
