//! The card that says what a trace from a file is: its model, its settings and its edits.

use boustro_core::Trace;
use egui::{Label, Ui};

use super::what_if::shown_words;
use crate::{scene::heat, state::SavedTrace, widgets::soft};

pub fn show(ui: &mut Ui, saved_trace: &mut Option<SavedTrace>) {
    let Some(saved) = saved_trace else { return };
    let trace = &saved.trace;
    let model = trace.model.as_deref().unwrap_or("a model that it does not name");
    let settings = match &trace.prompt {
        Some(prompt) => format!("with beam {} and the prompt “{prompt}”", trace.beam),
        None if trace.flows.len() == 1 => format!("with beam {}", trace.beam),
        None => format!("at λ = {} with beam {}", trace.lambda, trace.beam),
    };
    let heading = format!(
        "{}: a saved search by {model}, {settings}{}",
        saved.name,
        if trace.prompt.is_some() { "" } else { "." }
    );
    let mut note = edits(trace);
    if saved.image.is_none() {
        note += " To see its photo, open the data first and then the trace.";
    }
    ui.horizontal(|ui| {
        if ui.button("Close the trace").clicked() {
            *saved_trace = None;
        }
        ui.add(Label::new(heading).truncate());
    });
    ui.add(Label::new(soft(ui, note)).truncate());
}

fn edits(trace: &Trace) -> String {
    let mut parts = Vec::new();
    for (flow, pinned) in trace.flows.iter().zip(&trace.edits.pinned) {
        if !pinned.is_empty() {
            parts.push(format!(
                "{} had to write “{}”",
                flow.direction,
                shown_words(flow.direction.reorder(pinned))
            ));
        }
    }
    if !trace.edits.banned.is_empty() {
        parts.push(format!("banned: {}", trace.edits.banned.join(", ")));
    }
    let hidden = trace.edits.hidden.iter().filter(|&&region| region < trace.regions.len());
    let hidden: Vec<_> =
        hidden.map(|&region| heat::numbered_name(&trace.regions, region)).collect();
    if !hidden.is_empty() {
        parts.push(format!("hidden: {}", hidden.join(", ")));
    }
    if parts.is_empty() {
        "It has no edits.".to_owned()
    } else {
        format!("Its edits: {}.", parts.join("; "))
    }
}
