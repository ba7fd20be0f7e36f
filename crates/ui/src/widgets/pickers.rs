//! Drop-down lists.

use boustro_core::{Split, formats::table::TableFormat};
use boustro_engine::{DataInfo, Opened, PretrainedModel};
use egui::{ComboBox, Response, TextWrapMode, Ui, accesskit::Role};

use super::{describe, model_choice::cost_of, shortened};
use crate::state::{Action, Artefact, Source, TableSubject};

/// A drop-down list of named values.
pub fn picker<T: PartialEq>(
    ui: &mut Ui,
    name: &str,
    width: f32,
    value: &mut T,
    choices: impl IntoIterator<Item = (T, impl Into<String>)>,
) -> Response {
    previewing_picker(ui, name, width, value, choices, |_, _| {})
}

/// A [`picker`] that shows each open entry's response to `preview`, so that hovering can show the choice.
pub fn previewing_picker<T: PartialEq>(
    ui: &mut Ui,
    name: &str,
    width: f32,
    value: &mut T,
    choices: impl IntoIterator<Item = (T, impl Into<String>)>,
    mut preview: impl FnMut(&T, &Response),
) -> Response {
    let (mut values, texts): (Vec<T>, Vec<String>) =
        choices.into_iter().map(|(value, text)| (value, text.into())).unzip();
    let current = values.iter().position(|choice| choice == value);
    let mut clicked = None;
    let response = combo_box(ui, name, width, &texts, current, &mut |index, entry| {
        preview(&values[index], entry);
        clicked = entry.clicked().then_some(index).or(clicked);
    });
    if let Some(index) = clicked {
        *value = values.swap_remove(index);
    }
    response
}

/// The part of a picker that does not depend on the type of its values, and so is compiled once.
fn combo_box(
    ui: &mut Ui,
    name: &str,
    width: f32,
    texts: &[String],
    current: Option<usize>,
    on_entry: &mut dyn FnMut(usize, &Response),
) -> Response {
    // A row that wraps does not know the width of the list until it is drawn.
    if ui.layout().main_wrap() && ui.available_size_before_wrap().x < width {
        ui.end_row();
    }
    let combo = ComboBox::from_id_salt(name)
        .width(width)
        .height(320.0)
        .truncate()
        .selected_text(shortened(current.map_or("", |index| &texts[index]), 32));
    let shown = combo.show_ui(ui, |ui| {
        ui.style_mut().wrap_mode = Some(TextWrapMode::Extend);
        for (index, text) in texts.iter().enumerate() {
            on_entry(index, &ui.selectable_label(Some(index) == current, text));
        }
    });
    describe(&shown.response, Role::ComboBox, || name.to_owned());
    shown.response
}

/// Every model and results file that can give captions.
pub fn source_picker(ui: &mut Ui, name: &str, opened: &Opened, source: &mut Source) {
    picker(ui, name, 200.0, source, sources(opened));
}

/// A [`source_picker`] that also lists the pretrained models that are not open. Returns the name of
/// the one that was picked, for the caller to open.
pub fn system_picker(
    ui: &mut Ui,
    name: &str,
    (opened, pretrained): (&Opened, &[PretrainedModel]),
    source: &mut Source,
) -> Option<String> {
    let is_closed = |model: &&PretrainedModel| {
        opened.model.iter().chain(&opened.added_models).all(|it| it.path != *model.name)
    };
    let closed = pretrained.iter().filter(is_closed).map(|model| {
        ((*source, Some(&model.name)), format!("{} ({})", model.name, cost_of(model)))
    });
    let open = sources(opened).map(|(source, text)| ((source, None), text));
    let mut picked = (*source, None);
    picker(ui, name, 200.0, &mut picked, open.chain(closed));
    *source = picked.0;
    picked.1.cloned()
}

fn sources(opened: &Opened) -> impl Iterator<Item = (Source, String)> {
    Source::all(opened).map(|choice| match choice {
        Source::OpenModel => (choice, format!("Open: {}", choice.name(opened))),
        _ => (choice, choice.name(opened).to_owned()),
    })
}

/// A button for all images, and one for each split. Returns whether another was chosen.
pub fn split_buttons(ui: &mut Ui, data: &DataInfo, chosen: &mut Option<Split>) -> bool {
    let before = *chosen;
    ui.selectable_value(chosen, None, "all");
    for &(split, _) in &data.splits {
        ui.selectable_value(chosen, Some(split), split.to_string());
    }
    *chosen != before
}

/// A menu of the formats that a table can be saved in.
pub fn export_table_button(
    ui: &mut Ui,
    actions: &mut Vec<Action>,
    name: &str,
    subject: TableSubject,
) {
    ui.menu_button(name, |ui| {
        for (format, name, _) in TableFormat::ALL {
            if ui.button(format!("{name}…")).clicked() {
                actions.push(Action::Export(Artefact::Table(subject, format)));
            }
        }
    });
}
