//! [`App`], the explorer's top level: it holds the state and the views, and draws one frame.

use boustro_core::{ImageId, checkpoint::DEFAULT_MODEL, data::FEATURED_PHOTO};
use boustro_engine::{Command, DataSource, Open, RunCommand, Settings, Transport};
use egui::{
    Align2, CentralPanel, Context, Frame, Key, Margin, Panel, Rect, Theme, ThemePreference, Ui,
};

use super::{
    Launch, Link,
    caption_export::CaptionExport,
    export::Exporter,
    help,
    key_pacing::KeyPacing,
    path_dialog::{Outcome, PathDialog},
    presenter::{self, Presenter},
    state::{Action, Artefact, Browsing, Parts, Review, Source, Subject, View, Workspace},
    theme::{self, Palette},
    top_bar,
    tour::{self, Tour},
    views::Views,
    widgets::{
        banners::{banner, show_column_choice, show_connection_loss, show_notices},
        error_text, extraction, maximise_card, maximised_card, model_choice, page, placeholder,
        review, soft, transfers, unsaved,
    },
};

pub struct App {
    pub(super) workspace: Workspace,
    pub(super) view: View,
    pub(super) views: Views,
    pub(super) dialog: Option<PathDialog>,
    is_help_open: bool,
    tour: Option<Tour>,
    is_tour_offered: bool,
    presenter: Option<Presenter>,
    /// Whether opening a model or a results file leaves the view as it is.
    pub(super) stays_in_view: bool,
    pub(super) exporter: Option<Exporter>,
    caption_export: Option<CaptionExport>,
    /// Where to go once the first data and model are open.
    pub(super) destination: Option<Link>,
    pub(super) settings: Settings,
    /// The settings as the engine was last told to store them.
    stored_settings: Settings,
    has_fonts: bool,
    /// Whether the last frame had nothing to wait for, to take in, or to ask.
    is_settled: bool,
}

impl App {
    pub fn new(context: &Context, mut launch: Launch, engine: Box<dyn Transport>) -> Self {
        theme::install(context);
        context.add_plugin(KeyPacing::default());
        let settings = launch.settings.clone();
        let is_tour_offered =
            launch.may_offer_tour && !launch.is_presenting && !settings.has_offered_tour;
        context.set_zoom_factor(settings.zoom);
        context.set_theme(
            settings
                .is_dark
                .map_or(ThemePreference::System, |is_dark| Theme::from_dark_mode(is_dark).into()),
        );

        let mut workspace = Workspace::new(engine);
        // This takes in the engine's capabilities.
        workspace.receive(context);
        workspace.model_choice.follows_photos = launch.may_offer_model && launch.model.is_none();
        workspace.model_choice.for_photos.clone_from(&settings.model_for_photos);
        let server = workspace.engine.capabilities.server.clone();
        let link = &mut launch.link;
        let (has_data, has_image) = (launch.data.is_some(), link.image.is_some());
        let is_about_one_image =
            !has_data || has_image || link.mark.step.is_some() || link.settings.lambda.is_some();
        if !has_data && !has_image {
            link.image = Some(ImageId::parse(FEATURED_PHOTO));
        }

        let mut views = Views::default();
        if launch.model.is_none() {
            views.endings.source = Source::with_bad_endings();
        }
        views.endings.seeks_offender = !has_image;
        views.compare.follows_largest_win = !has_image;
        let stored_runs = if server.is_some() { &[][..] } else { &settings.runs };
        views.train.form.runs_folder = server.map_or(launch.runs_folder, |it| it.runs_folder);

        workspace.open(Open {
            device: Some(launch.device),
            results_columns: vec![launch.results_column],
            data: Some(launch.data.unwrap_or(DataSource::Bundled)),
            model: Some(launch.model.unwrap_or(DEFAULT_MODEL.into())),
            ..Open::default()
        });
        for run in stored_runs {
            workspace.runs.command(&workspace.engine, RunCommand::Watch(run.clone()));
        }
        for folder in &launch.runs {
            workspace.runs.watch(&workspace.engine, folder);
        }
        Self {
            workspace,
            view: launch.link.view.unwrap_or(if is_about_one_image {
                View::Flows
            } else {
                View::Gallery
            }),
            views,
            dialog: None,
            is_help_open: false,
            tour: None,
            is_tour_offered,
            presenter: launch.is_presenting.then(|| Presenter::begin(context, settings.zoom)),
            stays_in_view: false,
            exporter: None,
            caption_export: None,
            stored_settings: settings.clone(),
            settings: Settings {
                has_offered_tour: settings.has_offered_tour || is_tour_offered,
                ..settings
            },
            destination: Some(launch.link),
            has_fonts: false,
            is_settled: false,
        }
    }

    pub fn is_settled(&self) -> bool {
        self.is_settled
    }

    /// How many corrections and typed captions are not saved.
    pub fn unsaved(&self) -> usize {
        let Review { saving, corrections, .. } = &self.workspace.review;
        saving.unsaved().count() + corrections.unresolved() + self.views.editor.unsaved()
    }

    pub fn frame(&mut self, ui: &mut Ui) {
        let context = &ui.ctx().clone();
        // New fonts take effect at the start of a frame.
        if !std::mem::replace(&mut self.has_fonts, true) {
            return context.request_repaint();
        }
        let was_idle = self.workspace.engine.is_idle();
        let events = self.workspace.receive(context);
        self.follow_what_opened();
        self.arrive();
        self.take_input(context);
        self.workspace.begin_frame(self.view, self.destination.is_some());

        let palette = Palette::of(ui);
        let bar = Frame::new().fill(palette.card).inner_margin(Margin::symmetric(14, 7));
        Panel::top("top bar").frame(bar).show_separator_line(false).show(ui, |ui| {
            top_bar::show(
                ui,
                &mut self.workspace.parts(),
                &mut self.view,
                &self.views,
                &self.settings.recent,
            );
        });
        let page = Frame::new().fill(palette.background).inner_margin(10);
        let area = CentralPanel::no_frame().frame(page).show(ui, |ui| self.page(ui)).inner;
        self.overlays(ui, area);

        let actions = std::mem::take(&mut self.workspace.actions);
        let has_acted = !actions.is_empty();
        for action in actions {
            self.handle(context, action);
        }
        self.update_settings(context);
        let has_asked = self.workspace.end_frame(self.view);
        self.is_settled = was_idle
            && events == 0
            && !has_asked
            && !has_acted
            && self.exporter.is_none()
            && self.caption_export.is_none()
            && self.workspace.engine.is_idle();
    }

    fn is_modal(&self) -> bool {
        self.dialog.is_some()
            || self.is_help_open
            || self.exporter.is_some()
            || self.caption_export.is_some()
    }

    fn take_input(&mut self, context: &Context) {
        let dropped: Vec<_> = context.input(|input| {
            input.raw.dropped_files.iter().map(|file| file.path().to_owned()).collect()
        });
        if !dropped.is_empty() {
            self.workspace.open(Open { unsorted: dropped, is_local: true, ..Open::default() });
            self.dialog = None;
        }
        if !self.is_modal() {
            self.workspace.actions.extend(Action::pressed(context));
            self.take_escape(context);
            self.take_click(context);
        }
        self.workspace.is_presenting = self.presenter.is_some();
        self.presenter.iter_mut().for_each(|presenter| presenter.fit_zoom(context));
    }

    /// Esc ends one thing at a time: a maximised card, then the tour, then presenter mode.
    fn take_escape(&mut self, context: &Context) {
        let is_taken = context.egui_wants_keyboard_input() || self.views.editor.is_open;
        if !context.input(|input| input.key_pressed(Key::Escape)) {
            return;
        }
        if maximised_card(context).is_some() {
            maximise_card(context, None);
        } else if let Some(tour) = &mut self.tour {
            tour.end();
        } else if self.presenter.is_some() && !is_taken && !context.any_popup_open() {
            self.workspace.actions.push(Action::Present);
        }
    }

    /// A clicker moves the tour. Without a tour it steps through the search, or through the images.
    fn take_click(&mut self, context: &Context) {
        let is_wanted = self.tour.is_some() || self.presenter.is_some();
        let Some(step) = is_wanted.then(|| presenter::take_click(context)).flatten() else {
            return;
        };
        match (&mut self.tour, self.workspace.decoding().current_trace()) {
            (Some(tour), _) => tour.move_by(step),
            (None, Ok(trace)) if self.view == View::Flows => {
                self.views.flows.selection.step_round(&trace, step)
            }
            (None, _) => self.workspace.list.move_by(step),
        }
    }

    fn handle(&mut self, context: &Context, action: Action) {
        match action {
            Action::Show(view) => self.view = view,
            Action::Choose(subject) => {
                self.dialog = Some(PathDialog::new(context, &self.workspace.engine, subject))
            }
            Action::Open(request, purpose) => self.workspace.open_for(purpose, *request),
            Action::PickModel(name) => self.workspace.pick_model(&name),
            Action::AcceptOffer(offered) => self.workspace.accept_offer(offered),
            Action::OfferModel(name) => {
                self.workspace.model_choice.ask_to_download(&self.workspace.engine, &name, None);
            }
            Action::OfferCollection(index) => {
                self.workspace.loading.offered_collection = Some(index)
            }
            Action::RetryDownloads => self.workspace.retry_downloads(),
            Action::ReloadData => self.workspace.reload_data(),
            Action::ToggleTag(tag) => self.workspace.toggle_tag(&tag),
            Action::Export(artefact) => {
                self.dialog =
                    Some(PathDialog::new(context, &self.workspace.engine, Subject::Save(artefact)))
            }
            Action::ExportSidecars => self.caption_export = Some(CaptionExport::new(None)),
            Action::WriteCaptions => self.views.editor.open(context),
            Action::SwitchTheme => {
                self.settings.is_dark = Some(context.theme() == Theme::Light);
                context.set_theme(Theme::from_dark_mode(context.theme() == Theme::Light));
            }
            Action::Present => match self.presenter.take() {
                Some(presenter) => presenter.end(context),
                None => self.presenter = Some(Presenter::begin(context, self.settings.zoom)),
            },
            Action::Help => self.is_help_open = true,
            Action::Tour => self.begin_tour(),
        }
        context.request_repaint();
    }

    fn begin_tour(&mut self) {
        let opened = &self.workspace.opened;
        let keeps_data = opened.data().is_some_and(|data| data.suits_bundled_models);
        let keeps_model = opened.can_caption() && opened.has_partner();
        let model = opened.model.as_ref().map(|model| model.path.clone());
        self.tour = Some(Tour::new(keeps_data, model.filter(|_| keeps_data && !keeps_model)));
        (self.is_tour_offered, self.workspace.search.saved_trace) = (false, None);
        if !keeps_data {
            self.open_bundled();
        } else if !keeps_model {
            self.workspace.open_model(DEFAULT_MODEL);
        }
    }

    pub(super) fn export(&mut self, path: std::path::PathBuf, artefact: Artefact) {
        match artefact {
            Artefact::Captions(format) => {
                self.caption_export = Some(CaptionExport::new(Some((path, format))))
            }
            _ => self.exporter = Some(Exporter::new(path, artefact)),
        }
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
        show_connection_loss(ui, &self.workspace.reconnection);
        show_notices(ui, &mut self.workspace.notices);
        let Parts { browsing, review, .. } = self.workspace.parts();
        unsaved::show(ui, &browsing, &mut review.saving);
        let Workspace { engine, opened, loading, extraction, model_choice, actions, .. } =
            &mut self.workspace;
        show_column_choice(ui, &mut opened.column_choices, actions);
        review::show_outside_change(ui, opened, actions);
        transfers::show(ui, engine, loading, extraction, actions);
        model_choice::show(ui, engine, model_choice, actions);
        if !model_choice.is_undecided() {
            extraction::question(ui, engine, extraction);
        }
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
        if self.workspace.opened.data().is_some() || self.view == View::Train {
            self.views.show(self.view, ui, &mut self.workspace, has_keys);
        } else {
            empty_page(ui, &mut self.workspace.parts().browsing);
        }
        page::area(ui)
    }

    fn overlays(&mut self, ui: &Ui, area: Rect) {
        let context = ui.ctx();
        self.exporter.take_if(|exporter| {
            exporter.advance(context, area, &mut self.workspace, (&mut self.views, self.view))
        });
        let Parts { mut browsing, search, review, export_choices, .. } = self.workspace.parts();
        self.caption_export.take_if(|export| {
            export.advance(context, &mut browsing, review, &search.settings, *export_choices)
        });
        match self.dialog.as_mut().map(|it| it.show(context, &mut browsing, *export_choices)) {
            Some(Outcome::Undecided) | None => {}
            Some(outcome) => {
                self.dialog = None;
                match outcome {
                    Outcome::Open(request) => self.workspace.open(*request),
                    Outcome::Save(path, artefact) => self.export(path, artefact),
                    Outcome::Watch(run) => self.workspace.runs.watch(&self.workspace.engine, &run),
                    Outcome::Undecided | Outcome::Cancelled => {}
                }
                context.request_repaint();
            }
        }
        self.is_help_open = self.is_help_open && help::show(context, &mut self.workspace.actions);
        self.is_tour_offered =
            self.is_tour_offered && tour::offer(ui, area, &mut self.workspace.actions);
        let palette = Palette::of(ui);
        let ended =
            self.tour.take_if(|it| !it.show(context, palette, &mut self.view, &mut self.views));
        if let Some(model) = ended.and_then(|tour| tour.earlier_model) {
            self.workspace.open(Open { model: Some(model), ..Open::default() });
        }
        drop_target(ui);
    }

    /// The window's size changes at every frame of a drag, so it is stored only with another change, or on leaving.
    fn update_settings(&mut self, context: &Context) {
        // Presenter mode has a zoom and a size of its own, which last into the frame that ends it.
        if self.presenter.is_none() && !self.workspace.is_presenting {
            self.settings.zoom = context.zoom_factor();
            let size = context.content_rect().size() * self.settings.zoom;
            self.settings.window_size = [size.x, size.y].map(|side| side.round() as u32);
        }
        if !self.workspace.engine.is_remote() {
            self.settings.runs = self.workspace.runs.folders();
        }
        self.settings.model_for_photos.clone_from(&self.workspace.model_choice.for_photos);
        let window_size = self.stored_settings.window_size;
        if self.stored_settings != (Settings { window_size, ..self.settings.clone() }) {
            self.store_settings();
        }
    }

    fn store_settings(&mut self) {
        let before = std::mem::replace(&mut self.stored_settings, self.settings.clone());
        self.workspace.engine.command(Command::SaveSettings(before, self.settings.clone()));
    }
}

fn empty_page(ui: &mut Ui, browsing: &mut Browsing) {
    if browsing.loading.is_opening() {
        return placeholder(ui, "Opening…", |ui| transfers::fetch_status(ui, browsing.loading));
    }
    placeholder(ui, "No images are open", |ui| {
        ui.label(soft(ui, "Drop photos, a folder, features or captions on this window, or:"));
        ui.add_space(6.0);
        if ui.button("Open data…").clicked() {
            browsing.actions.push(Action::Choose(Subject::Data));
        }
        if ui.button("Show the bundled photos").clicked() {
            browsing.actions.push(Action::open_data(DataSource::Bundled));
        }
        transfers::collection_buttons(ui, browsing.engine, browsing.actions);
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
