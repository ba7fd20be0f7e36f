//! The application: its state, and one frame of it.

use std::path::PathBuf;

use egui::{Align2, CentralPanel, Context, Frame, Margin, Panel, Rect, Theme, ThemePreference, Ui};

use super::{
    Command, Launch, Link, View,
    compare::CompareView,
    confidence::ConfidenceView,
    downloads,
    endings::EndingsView,
    export::Exporter,
    filmstrip::Filmstrip,
    flows::FlowsView,
    gallery::Gallery,
    help,
    notices::banner,
    page,
    path_dialog::{Outcome, PathDialog, Subject},
    settings::Settings,
    theme::{self, Palette},
    top_bar,
    tour::{Cue, Tour},
    train::{self, TrainView},
    widgets::{error_text, placeholder, soft},
    workspace::Workspace,
};
use crate::{
    ImageId,
    checkpoint::DEFAULT_MODEL,
    data::FEATURED_PHOTO,
    engine::{DataSource, Open, Role, Source},
};

pub struct App {
    pub(super) workspace: Workspace,
    pub(super) view: View,
    gallery: Gallery,
    pub(super) flows: FlowsView,
    confidence: ConfidenceView,
    pub(super) endings: EndingsView,
    pub(super) compare: CompareView,
    train: TrainView,
    filmstrip: Filmstrip,
    pub(super) dialog: Option<PathDialog>,
    is_help_open: bool,
    tour: Option<Tour>,
    pub(super) exporter: Option<Exporter>,
    /// Where to go once the first data and model are open.
    pub(super) destination: Option<Link>,
    settings: Settings,
    /// The file that keeps them, and what it holds.
    stored_settings: Option<(PathBuf, Settings)>,
    has_fonts: bool,
    /// Whether the last frame had nothing to wait for, to take in, or to ask.
    is_settled: bool,
}

impl App {
    pub fn new(context: &Context, mut launch: Launch) -> Self {
        theme::install(context);
        let settings = launch.settings.clone();
        context.set_zoom_factor(settings.zoom);
        context.set_theme(
            settings
                .is_dark
                .map_or(ThemePreference::System, |is_dark| Theme::from_dark_mode(is_dark).into()),
        );

        let mut workspace = Workspace::new(context, launch.host);
        let Link { image, lambda, mark, .. } = &launch.link;
        let (has_data, has_image) = (launch.data.is_some(), image.is_some());
        let examined = if launch.model.is_some() { Role::Open } else { Role::Faulty };
        let is_about_one_image = !has_data || has_image || mark.step.is_some() || lambda.is_some();
        launch.link.image =
            launch.link.image.or((!has_data).then(|| ImageId::parse(FEATURED_PHOTO)));
        workspace.open(Open {
            device: Some(launch.device),
            data: Some(launch.data.unwrap_or(DataSource::Bundled)),
            model: Some(launch.model.unwrap_or(DEFAULT_MODEL.into())),
            ..Open::default()
        });
        for run in settings.runs.iter().filter(|run| run.exists()).chain(&launch.runs) {
            workspace.instruct(train::watching(run));
        }
        Self {
            workspace,
            view: launch.link.view.unwrap_or(if is_about_one_image {
                View::Flows
            } else {
                View::Gallery
            }),
            gallery: Gallery::default(),
            flows: FlowsView::default(),
            confidence: ConfidenceView::default(),
            endings: EndingsView::new(examined, !has_image),
            compare: CompareView::new(!has_image),
            train: TrainView::new(launch.runs_folder),
            filmstrip: Filmstrip::default(),
            dialog: None,
            is_help_open: false,
            tour: None,
            exporter: None,
            stored_settings: launch.settings_file.map(|file| (file, settings.clone())),
            settings,
            destination: Some(launch.link),
            has_fonts: false,
            is_settled: false,
        }
    }

    pub fn is_settled(&self) -> bool {
        self.is_settled
    }

    pub fn frame(&mut self, ui: &mut Ui) {
        let context = &ui.ctx().clone();
        // New fonts take effect at the start of a frame.
        if !std::mem::replace(&mut self.has_fonts, true) {
            return context.request_repaint();
        }
        let was_idle = self.workspace.is_idle();
        let answers = self.workspace.receive(context);
        self.follow_what_opened();
        self.arrive();
        self.take_input(context);
        if self.view != View::Flows {
            self.workspace.saved_trace = None;
        }
        self.workspace.ensure_image();

        let palette = Palette::of(ui);
        let bar = Frame::new().fill(palette.card).inner_margin(Margin::symmetric(14, 7));
        Panel::top("top bar").frame(bar).show_separator_line(false).show(ui, |ui| {
            top_bar::show(ui, &mut self.workspace, &mut self.view, &self.settings.recent);
        });
        let page = Frame::new().fill(palette.background).inner_margin(10);
        let area = CentralPanel::no_frame().frame(page).show(ui, |ui| self.page(ui)).inner;
        self.overlays(ui, area);

        let command = self.workspace.command.take();
        if let Some(command) = command {
            self.obey(context, command);
        }
        self.remember(context);
        let asked = self.workspace.send_wishes();
        self.is_settled = was_idle
            && answers == 0
            && !asked
            && command.is_none()
            && self.exporter.is_none()
            && self.workspace.is_idle();
    }

    /// Turns to the view that shows what has just been opened.
    fn follow_what_opened(&mut self) {
        let Some(done) = self.workspace.just_opened.take() else { return };
        self.settings.note_opened(&done);
        let opened = &self.workspace.opened;
        let rivals = (opened.rivals.len() - done.rivals.len()..opened.rivals.len())
            .map(|index| Source::Model(Role::Rival(index)));
        let results =
            (opened.results.len() - done.results.len()..opened.results.len()).map(Source::Results);
        let beside_rival =
            (done.model.is_some() && !done.rivals.is_empty()).then_some(Source::Model(Role::Open));
        let sources: Vec<_> = beside_rival.into_iter().chain(rivals).chain(results).collect();
        match sources[..] {
            _ if done.trace.is_some() => self.view = View::Flows,
            [] => {}
            [source @ Source::Results(_)] if self.view != View::Compare => {
                self.view = View::Endings;
                self.endings.turn_to(source);
            }
            _ => {
                self.view = View::Compare;
                self.compare.receive(opened, &sources);
            }
        }
    }

    /// Goes where the command line or a link pointed.
    fn arrive(&mut self) {
        let workspace = &mut self.workspace;
        let Some(Link { image, lambda, beam, view, mark, examined, systems, .. }) =
            self.destination.take_if(|_| !workspace.is_opening)
        else {
            return;
        };
        (workspace.options.lambda, workspace.options.beam) =
            (lambda, beam.unwrap_or(workspace.options.beam));
        (self.view, self.flows.selection.awaited) = (view.unwrap_or(self.view), Some(mark));
        self.endings.source = examined.unwrap_or(self.endings.source);
        for (system, linked) in self.compare.systems.iter_mut().zip(systems) {
            *system = linked.unwrap_or_else(|| system.clone());
        }
        let Some((id, catalog)) = image.zip(workspace.catalog().cloned()) else { return };
        match catalog.find(&id) {
            Ok(image) => workspace.reveal(image),
            Err(error) => workspace.notices.error(error),
        }
    }

    fn is_modal(&self) -> bool {
        self.dialog.is_some() || self.is_help_open || self.exporter.is_some()
    }

    fn take_input(&mut self, context: &Context) {
        let dropped: Vec<_> = context.input(|input| {
            input.raw.dropped_files.iter().map(|file| file.path().to_owned()).collect()
        });
        if !dropped.is_empty() {
            self.workspace.open(Open { unsorted: dropped, ..Open::default() });
            self.dialog = None;
        }
        if !self.is_modal() {
            self.workspace.command = Command::pressed(context);
        }
    }

    fn obey(&mut self, context: &Context, command: Command) {
        match command {
            Command::Show(view) => self.view = view,
            Command::Open(subject) => self.dialog = Some(PathDialog::new(subject)),
            Command::Export(artefact) => {
                self.dialog = Some(PathDialog::new(Subject::Save(artefact)))
            }
            Command::SwitchTheme => {
                self.settings.is_dark = Some(context.theme() == Theme::Light);
                context.set_theme(Theme::from_dark_mode(context.theme() == Theme::Light));
            }
            Command::Help => self.is_help_open = true,
            Command::Tour => {
                let keeps_data = self.workspace.opened.suits_bundled_models;
                (self.tour, self.workspace.saved_trace) = (Some(Tour::new(keeps_data)), None);
                if !keeps_data {
                    self.open_bundled();
                } else if !(self.workspace.can_caption() && self.workspace.has_partner()) {
                    self.workspace
                        .open(Open { model: Some(DEFAULT_MODEL.into()), ..Open::default() });
                }
            }
        }
        context.request_repaint();
    }

    fn open_bundled(&mut self) {
        self.workspace.open(Open {
            data: Some(DataSource::Bundled),
            model: Some(DEFAULT_MODEL.into()),
            ..Open::default()
        });
    }

    /// Returns the area of the view, for a figure.
    fn page(&mut self, ui: &mut Ui) -> Rect {
        self.workspace.notices.show(ui);
        downloads::show(ui, &mut self.workspace);
        if let Some(mismatch) = self.workspace.opened.mismatch.clone()
            && banner(ui, Palette::of(ui).caution, &["Use the bundled model and photos"], |ui| {
                error_text(ui, &mismatch)
            })
            .is_some()
        {
            self.open_bundled();
        }
        page::note_area(ui, ui.available_rect_before_wrap());
        let has_keys = !self.is_modal() && !ui.ctx().egui_wants_keyboard_input();
        let (workspace, filmstrip) = (&mut self.workspace, &mut self.filmstrip);
        match self.view {
            View::Train => self.train.show(ui, workspace, has_keys),
            _ if workspace.catalog().is_none() => empty_page(ui, workspace),
            View::Gallery if self.gallery.show(ui, workspace, has_keys) => {
                workspace.command = Some(Command::Show(View::Flows))
            }
            View::Gallery => {}
            View::Flows => self.flows.show(ui, workspace, filmstrip, has_keys),
            View::Confidence => self.confidence.show(ui, workspace, filmstrip, has_keys),
            View::Endings => self.endings.show(ui, workspace, filmstrip, has_keys),
            View::Compare => self.compare.show(ui, workspace, has_keys),
        }
        page::area(ui)
    }

    fn overlays(&mut self, ui: &Ui, area: Rect) {
        let context = ui.ctx();
        self.exporter.take_if(|exporter| {
            exporter.advance(context, area, &mut self.workspace, &mut self.flows.selection)
        });
        match self.dialog.as_mut().map(|dialog| dialog.show(context)) {
            Some(Outcome::Undecided) | None => {}
            Some(outcome) => {
                self.dialog = None;
                match outcome {
                    Outcome::Open(request) => self.workspace.open(*request),
                    Outcome::Save(path, artefact) => {
                        self.exporter = Some(Exporter::new(path, artefact))
                    }
                    Outcome::Watch(run) => self.workspace.instruct(train::watching(&run)),
                    Outcome::Undecided | Outcome::Cancelled => {}
                }
                context.request_repaint();
            }
        }
        self.is_help_open = self.is_help_open && help::show(context, &mut self.workspace);
        if let Some(stop) = self.tour.as_mut().and_then(|tour| tour.arrival(context)) {
            self.view = stop.view;
            self.workspace.options.lambda = (stop.cue == Cue::RaiseLambda).then_some(0.6);
            self.flows.cue(stop.cue == Cue::Play);
            if stop.cue == Cue::FindOffender {
                self.endings.turn_to(Source::Model(Role::Faulty));
            }
            context.request_repaint();
        }
        self.tour.take_if(|tour| !tour.show(context, self.view, Palette::of(ui)));
        drop_target(ui);
    }

    /// The window's size changes at every frame of a drag, so it is stored only with another change, or on leaving.
    fn remember(&mut self, context: &Context) {
        self.settings.zoom = context.zoom_factor();
        let size = context.content_rect().size() * self.settings.zoom;
        self.settings.window_size = [size.x, size.y].map(|side| side.round() as u32);
        self.settings.runs = self.workspace.runs.folders();
        let is_changed = |stored: &Settings| {
            *stored != Settings { window_size: stored.window_size, ..self.settings.clone() }
        };
        if self.stored_settings.as_ref().is_some_and(|(_, stored)| is_changed(stored)) {
            self.store_settings();
        }
    }

    fn store_settings(&mut self) {
        let Some((file, _)) = self.stored_settings.take() else { return };
        match self.settings.write(&file) {
            Ok(()) => self.stored_settings = Some((file, self.settings.clone())),
            Err(error) => self.workspace.notices.error(error),
        }
    }
}

fn empty_page(ui: &mut Ui, workspace: &mut Workspace) {
    if workspace.is_opening {
        return placeholder(ui, "Opening…", |ui| workspace.downloads.fetch_status(ui));
    }
    placeholder(ui, "No images are open", |ui| {
        ui.label(soft(ui, "Drop photos, a folder, features or captions on this window, or:"));
        ui.add_space(6.0);
        if ui.button("Open data…").clicked() {
            workspace.command = Some(Command::Open(Subject::Data));
        }
        if ui.button("Show the bundled photos").clicked() {
            workspace.open(Open { data: Some(DataSource::Bundled), ..Open::default() });
        }
        workspace.downloads.collection_buttons(ui);
    });
}

/// Covers the window while files are dragged over it.
fn drop_target(ui: &Ui) {
    if ui.input(|input| input.raw.hovered_files.is_empty()) {
        return;
    }
    let painter = ui.ctx().layer_painter(egui::LayerId::new(
        egui::Order::Foreground,
        egui::Id::unique("drop target"),
    ));
    let window = ui.ctx().content_rect();
    painter.rect_filled(window, 0.0, theme::UNDER_TEXT_ON_PHOTO);
    let text = "Drop photos, data or a model to open them";
    painter.text(
        window.center(),
        Align2::CENTER_CENTER,
        text,
        theme::strong(24.0),
        theme::ON_PHOTO,
    );
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        self.frame(ui);
    }

    fn on_exit(&mut self) {
        self.store_settings();
    }
}
