//! Switches the view, image and settings after a file is opened or a link is followed, and builds
//! the link for what is shown.

use std::path::Path;

use boustro_core::Split;
use boustro_engine::{DataSource, NoAnswer, Open};

use super::{
    Link,
    app::App,
    link::LinkedSource,
    state::{JustOpened, Purpose, Source, SystemChoice, View},
    widgets::shortened,
};

impl App {
    /// Turns to the view that shows what has just been opened.
    pub(super) fn follow_what_opened(&mut self) {
        for JustOpened { request, purpose, sources } in
            std::mem::take(&mut self.workspace.loading.just_opened)
        {
            // The settings are this computer's, where a server's paths mean nothing.
            if !self.workspace.engine.is_remote() {
                self.settings.note_opened(&request);
            }
            self.views.compare.follow_open_model(&self.workspace.opened);
            let wanted = self.destination.as_ref().map_or(Some(self.view), |link| link.view);
            match sources[..] {
                _ if request.trace.is_some() => self.view = View::Flows,
                _ if self.stays_in_view || purpose == Purpose::Restore => {}
                [] if request.model.is_some() && self.destination.is_none() => {
                    self.turn_to_open_model()
                }
                [] => {}
                [source @ Source::Results(_)] if wanted == Some(View::Gallery) => {
                    self.workspace.listing().find_failures(source);
                    self.views.endings.turn_to(source);
                }
                [source @ Source::Results(_)] if self.view != View::Compare => {
                    self.view = View::Endings;
                    self.views.endings.turn_to(source);
                }
                _ => {
                    self.view = View::Compare;
                    self.views.compare.receive(&self.workspace.opened, &sources);
                    if purpose == Purpose::CompareOnVal {
                        self.views.compare.split = Some(Some(Split::Val));
                    }
                }
            }
        }
    }

    /// A view that showed other models, or a file, shows the model that the user has just chosen.
    fn turn_to_open_model(&mut self) {
        let (views, workspace) = (&mut self.views, &mut self.workspace);
        let is_open = |system: &SystemChoice| system.source == Source::OpenModel;
        match self.view {
            View::Gallery if workspace.list.source() != Source::OpenModel => {
                workspace.listing().find_failures(Source::OpenModel)
            }
            View::Endings => views.endings.source = Source::OpenModel,
            View::Compare if !views.compare.systems.iter().any(is_open) => {
                views.compare.receive(&workspace.opened, &[Source::OpenModel])
            }
            _ => {}
        }
    }

    /// Goes to the `destination`, once its data is open. What a link does not hold stays as it is:
    /// the gallery's search and order, the edits, and typed text.
    pub(super) fn arrive(&mut self) {
        let loading = &self.workspace.loading;
        let awaits_data = self.workspace.opened.data().is_none() && loading.interrupted().is_some();
        let is_ready = !loading.is_opening() && !awaits_data;
        let Some(link) = self.destination.clone().filter(|_| is_ready) else { return };
        if self.open_linked_files(&link) {
            return;
        }
        let (mut missing, has_data) = (self.missing_for(&link), self.has_data_of(&link));
        let workspace = &mut self.workspace;
        let has_images =
            has_data && workspace.opened.data().is_some() && workspace.search.saved_trace.is_none();
        let image = match link
            .image
            .clone()
            .filter(|_| has_images)
            .map(|id| workspace.engine.locate(&workspace.opened, id))
        {
            Some(Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. })) => return,
            Some(Err(NoAnswer::Failed(error))) => {
                workspace.notices.error(error);
                missing.extend(
                    link.image.map(|id| format!("the image “{}”", shortened(&id.to_string(), 120))),
                );
                None
            }
            Some(Ok(image)) => Some(image),
            None => None,
        };
        if let Some((image, pattern)) = image.zip(link.fill) {
            let Some(record) = workspace.engine.describe_image(&workspace.opened, image.index)
            else {
                return;
            };
            workspace.search.patterns.set(&record.id, pattern);
        }
        self.destination = None;
        workspace.loading.has_opened_linked_files = false;
        workspace.search.settings = link.settings;
        self.view = link.view.unwrap_or(self.view);
        self.views.flows.selection.awaited = Some(link.mark);
        workspace.notices.missing = (!missing.is_empty()).then_some((self.view, missing));

        match link.examined.and_then(|source| source.find(&workspace.opened)) {
            Some(source) if self.view != View::Gallery => self.views.endings.source = source,
            Some(source @ (Source::OpenModel | Source::Results(_)))
                if workspace.list.failures.as_ref().is_none_or(|it| it.source != source) =>
            {
                workspace.listing().find_failures(source)
            }
            Some(_) | None => {}
        }
        let compare = &mut self.views.compare;
        if self.view == View::Compare {
            compare.is_blind = link.is_blind;
        }
        for (side, linked) in link.systems.into_iter().enumerate() {
            match linked.map(|(source, options)| (source.find(&workspace.opened), options)) {
                Some((Some(source), options)) => {
                    compare.systems[side] = SystemChoice { source, options }
                }
                Some((None, _)) => compare.receiving = side,
                None => {}
            }
        }
        let split = link.split.filter(|&split| workspace.opened.has_split(split));
        match (split, image) {
            (Some(split), _) if self.view == View::Compare => {
                compare.split = Some(split).filter(|&split| split != workspace.list.split);
                workspace.list.image = image.map(|image| image.index).or(workspace.list.image);
            }
            _ => {
                if let Some(image) = image {
                    workspace.list.go_to_image(image);
                }
                workspace.list.split = split.unwrap_or(workspace.list.split);
            }
        }
    }

    /// Asks a server, once, to open the files that `link` compares. Returns whether it has asked.
    fn open_linked_files(&mut self, link: &Link) -> bool {
        let workspace = &mut self.workspace;
        let mut request = Open::default();
        for source in link.sources().filter(|source| source.find(&workspace.opened).is_none()) {
            match source {
                LinkedSource::Model(_, path) => request.added_models.push(path.clone()),
                LinkedSource::Results(_, path) => request.results.push(path.clone()),
                LinkedSource::OpenModel | LinkedSource::Bundled(_) => {}
            }
        }
        let asks = workspace.engine.is_remote()
            && request != Open::default()
            && !std::mem::replace(&mut workspace.loading.has_opened_linked_files, true);
        if asks {
            workspace.open_for(Purpose::Restore, request);
        }
        asks
    }

    /// What `link` names and is not open, each as a phrase.
    fn missing_for(&self, link: &Link) -> Vec<String> {
        let (opened, mut missing) = (&self.workspace.opened, Vec::new());
        let quoted = |path: &Path| format!("“{}”", shortened(&path.to_string_lossy(), 120));
        match link.data.as_deref().filter(|_| !self.has_data_of(link)) {
            Some(name) if name.starts_with(Link::FILES) => {
                missing.push("the photos and captions that were open".to_owned())
            }
            Some(name) => missing.push(format!("the data {}", quoted(name.as_ref()))),
            None => {}
        }
        if let Some(Some(split)) =
            link.split.filter(|&split| !self.workspace.opened.has_split(split))
        {
            missing.push(format!("a {split} split"));
        }
        if let Some(path) = link.model.as_deref().map(Path::new)
            && opened.model.as_ref().is_none_or(|model| model.path != path)
        {
            missing.push(format!("the model {}", quoted(path)));
        }
        for source in link.sources().filter(|source| source.find(opened).is_none()) {
            missing.push(match source {
                LinkedSource::Model(_, path) => {
                    format!("the model {}, as it was when the link was made", quoted(path))
                }
                LinkedSource::Results(_, path) => format!("the results {}", quoted(path)),
                LinkedSource::OpenModel | LinkedSource::Bundled(_) => continue,
            });
        }
        missing
    }

    fn has_data_of(&self, link: &Link) -> bool {
        link.data.is_none() || link.data == self.data_name()
    }

    /// The open data, as a link names it.
    fn data_name(&self) -> Option<String> {
        let data = self.workspace.opened.data()?;
        Some(match &data.source {
            DataSource::Bundled => "bundled".to_owned(),
            DataSource::Published => "own".to_owned(),
            DataSource::Paths(paths) => match (&paths.data[..], paths.all().count()) {
                ([path], 1) if self.workspace.engine.is_remote() => path.to_str()?.to_owned(),
                _ => format!("{}{:x}", Link::FILES, data.digest),
            },
        })
    }
}

#[cfg(any(test, target_arch = "wasm32"))]
impl App {
    /// Follows Back, Forward or a pasted link. Its data and model must be open or opening.
    pub(super) fn go_to(&mut self, link: Link) {
        self.workspace.notices.clear();
        self.workspace.search.saved_trace = None;
        self.workspace.loading.has_opened_linked_files = false;
        self.views.endings.seeks_offender = false;
        self.views.compare.follows_largest_win = false;
        self.destination = Some(link);
    }

    /// A link to what is shown. `None` on the way to somewhere, and while a link cannot be followed.
    pub(super) fn link(&self) -> Option<Link> {
        let (workspace, compare) = (&self.workspace, &self.views.compare);
        let is_missing = workspace.notices.missing.is_some();
        if workspace.loading.is_opening() || self.destination.is_some() || is_missing {
            return None;
        }
        let undownloaded = workspace.loading.interrupted().and_then(|open| open.model.as_ref());
        let model = workspace.opened.model.as_ref().map(|model| &model.path).or(undownloaded);
        let split = if self.view == View::Compare {
            compare.split(&workspace.opened, &workspace.list)
        } else {
            workspace.list.split
        };
        let mut link = Link {
            view: Some(self.view),
            data: Some(self.data_name()?),
            model: model.map(|path| path.display().to_string()),
            split: (!workspace.opened.data()?.splits.is_empty()).then_some(split),
            image: Some(workspace.record()?.id.clone()),
            settings: workspace.search.settings.clone(),
            ..Link::default()
        };
        let linked = |source| LinkedSource::of(source, &workspace.opened);
        match self.view {
            View::Gallery => {
                link.examined = workspace.list.failures.as_ref().and_then(|it| linked(it.source))
            }
            View::Flows => {
                link.mark = self.views.flows.selection.mark();
                link.fill = workspace.search.patterns.of(&workspace.record()?.id);
            }
            View::Endings => link.examined = linked(self.views.endings.source),
            View::Compare => {
                link.is_blind = compare.is_blind;
                link.systems =
                    compare.systems.clone().map(|it| Some((linked(it.source)?, it.options)))
            }
            View::Confidence | View::Train => {}
        }
        Some(link)
    }

    /// Whether the open image is the user's choice, and not the top of a list that is being sorted.
    pub(super) fn has_chosen_image(&self) -> bool {
        match self.view {
            View::Gallery => self.workspace.list.chosen_image().is_some(),
            View::Compare => {
                !self.views.compare.follows_largest_win && !self.views.compare.is_blind
            }
            _ => true,
        }
    }
}
