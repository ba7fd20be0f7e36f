//! The views' tabs, and the menus.

use boustro_core::{
    DataPaths, Direction,
    checkpoint::{DEFAULT_MODEL, bundled_names},
};
use boustro_engine::{DataSource, ModelInfo, Open, Recent, queries::ListUploads};
use boustro_ops::{DeviceChoice, Named};
use egui::{
    Align, Button, Layout, RichText, Ui,
    containers::menu::{MenuButton, MenuConfig, SubMenuButton},
    text::LayoutJob,
};

use super::{
    View, caption_export,
    state::{
        Action, Artefact, Browsing, CaptionChoices, FigureFormat, Panel, Parts, Source, Subject,
    },
    theme::{Palette, regular, strong},
    views::{self, Views},
    widgets::{
        chart::DrawnChart, counted, extraction, from_right, grouped, model_choice::cost_of, named,
        page, picker, shortened, soft, transfers,
    },
};

/// Below this width the views are in a list, and below the next the menus have a row of their own.
const TABS_WIDTH: f32 = 1100.0;
const TWO_ROWS_WIDTH: f32 = 720.0;

pub fn show(ui: &mut Ui, parts: &mut Parts, view: &mut View, views: &Views, recent: &[Recent]) {
    let width = ui.available_width();
    let has_two_rows = width < TWO_ROWS_WIDTH;
    ui.horizontal(|ui| {
        wordmark(ui);
        ui.add_space(6.0);
        choose_view(ui, view, width);
        let is_of_one_image = matches!(view, View::Flows | View::Confidence | View::Endings);
        if is_of_one_image && (!page::has_filmstrip(ui) || parts.browsing.is_presenting) {
            for (text, name, step) in [("‹", "Previous image", -1), ("›", "Next image", 1)] {
                if named(ui.add_sized([32.0, 24.0], Button::new(text)), name)
                    .on_hover_text(name)
                    .clicked()
                {
                    parts.browsing.list.move_by(step);
                }
            }
        }
        if !has_two_rows {
            ui.add_space(10.0);
            from_right(ui, |ui| menus(ui, parts, *view, views, recent, width));
        }
    });
    if has_two_rows {
        ui.spacing_mut().item_spacing.x = 4.0;
        ui.spacing_mut().button_padding.x = 6.0;
        ui.horizontal(|ui| from_right(ui, |ui| menus(ui, parts, *view, views, recent, width)));
    }
}

fn choose_view(ui: &mut Ui, view: &mut View, width: f32) {
    if width < TABS_WIDTH {
        let names = View::ALL.map(|(view, name, _)| (view, name));
        picker(ui, "View", 110.0, view, names);
        return;
    }
    ui.spacing_mut().item_spacing.x = 2.0;
    for (choice, name, key) in View::ALL {
        ui.selectable_value(view, choice, RichText::new(name).font(strong(14.0)))
            .on_hover_text(format!("Key: {}", key.name()));
    }
    ui.spacing_mut().item_spacing.x = 6.0;
}

/// Laid out from the right, with the state of the work and the view's summary in the room that is left.
fn menus(ui: &mut Ui, parts: &mut Parts, view: View, views: &Views, recent: &[Recent], width: f32) {
    let Parts { browsing, search, runs, export_choices, .. } = parts;
    ui.menu_button("Help", |ui| {
        let theme = if ui.visuals().dark_mode { "Light theme" } else { "Dark theme" };
        let presenting =
            if browsing.is_presenting { "End presenter mode" } else { "Presenter mode" };
        let entries = [
            ("Take the tour", Action::Tour),
            (presenting, Action::Present),
            ("Keyboard shortcuts", Action::Help),
            (theme, Action::SwitchTheme),
        ];
        action_buttons(ui, browsing.actions, &entries);
    });
    ui.menu_button("File", |ui| file_menu(ui, browsing, export_choices, view, recent));
    if browsing.engine.capabilities.can_change_device {
        let name = browsing.opened.device.name.split(' ').next().unwrap_or_default().to_owned();
        named(ui.menu_button(name, |ui| device_menu(ui, browsing)).response, "Device");
    }
    let title = |subject: &str, name: Option<&str>| {
        name.map_or(subject.to_owned(), |name| format!("{subject}: {}", shortened(name, 20)))
    };
    let data = browsing.opened.data().map(|data| data.name.as_str()).filter(|_| width > 1330.0);
    ui.menu_button(title("Data", data), |ui| data_menu(ui, browsing));
    let shown = views.model_shown(view, browsing, search);
    let model = Button::new(title("Model", shown.map(|source| source.name(browsing.opened))));
    MenuButton::from_button(model.truncate()).ui(ui, |ui| {
        if shown != Some(Source::OpenModel) {
            let open = Source::OpenModel.name(browsing.opened);
            ui.label(soft(ui, format!("The open model is {open}.")).small());
        }
        model_menu(ui, browsing)
    });
    if browsing.loading.is_opening() {
        ui.spinner();
    }
    transfers::fetch_status(ui, browsing.loading);
    extraction::status(ui, browsing.engine, browsing.opened, browsing.extraction);
    if view != View::Train {
        views::train::status(ui, runs, browsing.actions);
    }
    ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
        fitted(ui, &views::summary(view, browsing, search))
    });
}

/// On one line, on two smaller ones, or not at all.
fn fitted(ui: &mut Ui, text: &str) {
    let lay_out = |(size, rows)| {
        let galley = ui.painter().layout(
            text.to_owned(),
            regular(size),
            Palette::of(ui).soft,
            ui.available_width(),
        );
        Some(galley).filter(|galley| galley.rows.len() <= rows)
    };
    if let Some(galley) = [(13.5, 1), (11.0, 2)].into_iter().find_map(lay_out) {
        let rect = egui::Align2::LEFT_CENTER
            .align_size_within_rect(galley.size(), ui.available_rect_before_wrap());
        ui.place(rect, egui::Label::new(galley));
    }
}

pub fn action_buttons(ui: &mut Ui, actions: &mut Vec<Action>, entries: &[(&str, Action)]) {
    for (name, action) in entries {
        if ui.button(*name).clicked() {
            actions.push(action.clone());
            ui.close();
        }
    }
}

fn file_menu(
    ui: &mut Ui,
    browsing: &mut Browsing,
    choices: &mut CaptionChoices,
    view: View,
    recent: &[Recent],
) {
    action_buttons(
        ui,
        browsing.actions,
        &[
            ("Open results…", Action::Choose(Subject::Results)),
            ("Open a trace…", Action::Choose(Subject::Trace)),
        ],
    );
    if browsing.engine.is_remote() && !browsing.engine.is_read_only() {
        action_buttons(ui, browsing.actions, &[("Upload…", Action::Choose(Subject::Upload))]);
    }
    // The recent files are this computer's.
    let recent = if browsing.engine.is_remote() { &[] } else { recent };
    ui.separator();
    // A click on one of its choices leaves the menu open.
    let config = MenuConfig::new().close_behavior(egui::PopupCloseBehavior::CloseOnClickOutside);
    SubMenuButton::new("Export a caption for each photo")
        .config(config)
        .ui(ui, |ui| caption_export::menu(ui, browsing, choices));
    for artefact in [Artefact::Corrections, Artefact::Labels] {
        action_buttons(
            ui,
            browsing.actions,
            &[(&format!("Export {}…", artefact.names().0), Action::Export(artefact))],
        );
    }
    ui.separator();
    ui.menu_button("Export a figure", |ui| figure_menu(ui, browsing.actions, view));
    let [svg, png] = [FigureFormat::Svg, FigureFormat::Png].map(Artefact::View);
    for artefact in [svg, png, Artefact::Gif, Artefact::Trace] {
        let button = egui::Button::new(format!("Export {}…", artefact.names().0));
        if ui
            .add_enabled(view == View::Flows || !artefact.needs_search(), button)
            .on_disabled_hover_text("In the Flows view")
            .clicked()
        {
            browsing.actions.push(Action::Export(artefact));
        }
    }
    if !recent.is_empty() {
        ui.separator();
        ui.label(soft(ui, "Recent").small());
    }
    for (entry, path) in recent.iter().filter_map(|entry| Some((entry, entry.path()?))) {
        let name = shortened(&path.file_name().unwrap_or_default().to_string_lossy(), 32);
        if ui.button(name).on_hover_text(path.display().to_string()).clicked() {
            browsing.actions.push(Action::open(entry.request()));
        }
    }
}

/// The panels of this view, each with its formats. A browser writes only SVG.
fn figure_menu(ui: &mut Ui, actions: &mut Vec<Action>, view: View) {
    let formats = &FigureFormat::ALL[..if cfg!(target_arch = "wasm32") { 1 } else { 3 }];
    egui::Grid::new("figures").show(ui, |ui| {
        for panel in Panel::all() {
            let is_shown = match panel.is_chart() {
                true => DrawnChart::on_screen(ui.ctx(), panel).is_some(),
                false => panel.view().is_none_or(|own| own == view),
            };
            if !is_shown {
                continue;
            }
            let (name, what) = (panel.spelling(), panel.help().unwrap_or_default());
            ui.label(what);
            for &(format, extension) in formats {
                let text = extension.to_uppercase();
                if named(ui.button(&text), &format!("{name} as {text}")).clicked() {
                    actions.push(Action::Export(Artefact::Figure(panel, format)));
                }
            }
            ui.end_row();
        }
    });
}

fn wordmark(ui: &mut Ui) {
    let mut job = LayoutJob::default();
    for (half, direction) in [("Bous", Direction::L2r), ("tro", Direction::R2l)] {
        job.append(
            half,
            0.0,
            egui::TextFormat::simple(strong(19.0), Palette::of(ui).flow(direction)),
        );
    }
    ui.label(job)
        .on_hover_text("Boustrophedon: writing that runs left to right, then right to left.");
}

fn device_menu(ui: &mut Ui, browsing: &mut Browsing) {
    let device = browsing.opened.device.clone();
    for choice in DeviceChoice::all() {
        if ui
            .radio(choice == device.choice, choice.flag())
            .on_hover_text(choice.help().unwrap_or_default())
            .clicked()
        {
            browsing.actions.push(Action::open(Open { device: Some(choice), ..Open::default() }));
        }
    }
    ui.separator();
    for fact in [
        &format!("Computing on: {}", device.name),
        "A running job moves when it is paused and resumed",
    ] {
        ui.add(egui::Label::new(soft(ui, fact)).extend());
    }
}

fn data_menu(ui: &mut Ui, browsing: &mut Browsing) {
    action_buttons(ui, browsing.actions, &[("Open data…", Action::Choose(Subject::Data))]);
    if browsing
        .engine
        .capabilities
        .published_data
        .as_ref()
        .is_some_and(|name| ui.button(name).clicked())
    {
        browsing.actions.push(Action::open_data(DataSource::Published));
    }
    if browsing.opened.data().is_some_and(|data| data.stores_changes)
        && ui.button("Reload").clicked()
    {
        browsing.actions.push(Action::ReloadData);
    }
    if ui.button("Bundled photos").clicked() {
        browsing.actions.push(Action::open_data(DataSource::Bundled));
    }
    if browsing.engine.is_remote() && !browsing.engine.is_read_only() {
        ui.menu_button("Uploaded photos", |ui| uploads_menu(ui, browsing));
    }
    ui.separator();
    transfers::collection_buttons(ui, browsing.engine, browsing.actions);
}

fn uploads_menu(ui: &mut Ui, browsing: &mut Browsing) {
    // The list is at most five seconds old.
    let revision = ui.input(|input| input.time / 5.0) as u64;
    let Ok(uploads) = browsing.engine.ask_or_earlier(ListUploads { revision }, |_, _| true) else {
        return;
    };
    if uploads.is_empty() {
        ui.label(soft(ui, "None yet"));
    }
    // A menu keeps the size that it had before the list arrived, unless it is told to grow.
    ui.set_min_width(220.0);
    egui::ScrollArea::vertical().max_height(320.0).min_scrolled_height(320.0).show(ui, |ui| {
        for upload in uploads.iter() {
            let button = ui.button(shortened(&upload.name, 40));
            if button.on_hover_text(upload.folder.display().to_string()).clicked() {
                let paths = DataPaths::at(upload.folder.clone());
                browsing.actions.push(Action::open_data(DataSource::Paths(paths)));
            }
        }
    });
}

fn model_menu(ui: &mut Ui, browsing: &mut Browsing) {
    action_buttons(ui, browsing.actions, &[("Open a model…", Action::Choose(Subject::Model))]);
    if let Some(name) = browsing
        .engine
        .capabilities
        .published_model
        .clone()
        .filter(|name| ui.button(name).clicked())
    {
        browsing.actions.push(Action::open(Open { model: Some(name.into()), ..Open::default() }));
    }
    for name in bundled_names() {
        let origin = if name == DEFAULT_MODEL { "our extension" } else { "as in its paper" };
        let button = egui::Button::new(format!("Bundled {name}")).right_text(soft(ui, origin));
        if named(ui.add(button), &format!("Bundled {name}")).clicked() {
            browsing.actions.push(Action::PickModel(name.to_owned()));
        }
    }
    for model in browsing.engine.capabilities.pretrained.clone() {
        let name = format!("Pretrained {}", model.name);
        let button = egui::Button::new(&name).right_text(soft(ui, cost_of(&model)));
        if named(ui.add(button), &name).clicked() {
            browsing.actions.push(Action::PickModel(model.name));
        }
    }
    let Some(ModelInfo { card, training_image_count, .. }) = &browsing.opened.model else {
        return;
    };
    ui.separator();
    let mut facts = vec![
        card.architecture.describe(),
        format!("{} tokens", grouped(card.vocabulary.size())),
        format!("Reads features {} wide", card.feature_width),
    ];
    if *training_image_count > 0 {
        facts.push(format!("Trained on {}", counted(*training_image_count, "image")));
    }
    if card.architecture.partner_width > 0 {
        facts.push("Our extension: its flows learnt to agree as λ rises".to_owned());
    }
    if card.decoding.repeat_penalty > 0.0 {
        facts.push(format!("A repeated word costs {}", card.decoding.repeat_penalty));
    }
    if card.has_induced_endings() {
        facts.push("Its bad endings were induced".to_owned());
    }
    for fact in facts {
        ui.add(egui::Label::new(soft(ui, fact)).extend());
    }
}
