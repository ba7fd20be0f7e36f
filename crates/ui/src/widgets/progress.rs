//! The row that says how far a statistic over a split has come, with its Run or Pause button.

use std::sync::Arc;

use boustro_engine::{
    NoAnswer, Opened, Reply,
    queries::{Partial, Statistic},
};
use egui::{Align, Label, Layout, RichText, Ui};

use super::{counted, from_right, grouped, sentence, soft};
use crate::{
    state::{Browsing, Source},
    theme::Palette,
};

const HELP: &str = "The split is the gallery's, unless this view has a choice of its own. Images without regions are left out, \
    and those without references are not scored.";

/// A statistic's value so far, once there is one.
pub type SoFar<S> = Option<Arc<Partial<<S as Statistic>::Value>>>;

/// Asks for `query` while it is running, and draws the row. `basis` says what the scores rest on.
pub fn show<S: Statistic>(ui: &mut Ui, browsing: &mut Browsing, query: S, basis: &str) -> SoFar<S> {
    show_all(ui, browsing, vec![query], basis).remove(0)
}

/// Several queries about the same images, with one row for the least advanced of them. Only the
/// first one's failure is reported.
pub fn show_all<S: Statistic>(
    ui: &mut Ui,
    browsing: &mut Browsing,
    queries: Vec<S>,
    basis: &str,
) -> Vec<SoFar<S>> {
    let first = queries[0].clone();
    let is_running = browsing.statistics.is_running(browsing.opened, &first);
    let mut models = queries.iter().flat_map(Statistic::models);
    browsing.extraction.is_needed_by_statistic |=
        is_running && models.any(|model| !browsing.opened.is_pretrained(model));
    let engine = &mut *browsing.engine;
    let replies: Vec<_> = queries
        .into_iter()
        .map(|query| if is_running { engine.ask(query) } else { engine.known(&query) })
        .collect();

    let done = |reply: &&Reply<Arc<Partial<S::Value>>>| match reply {
        Ok(partial) => partial.done,
        Err(NoAnswer::Failed(_)) => usize::MAX,
        Err(_) => 0,
    };
    let least = match &replies[0] {
        failed @ Err(NoAnswer::Failed(_)) => failed,
        first => replies.iter().min_by_key(done).unwrap_or(first),
    };
    let noun = first.scope().split.map_or("image".to_owned(), |split| format!("{split} image"));
    let (status, is_over) = match least {
        Ok(partial) => (soft(ui, extent(partial, &noun) + basis), partial.is_complete()),
        Err(NoAnswer::Failed(error)) => {
            (RichText::new(sentence(error.cause())).color(Palette::of(ui).danger), true)
        }
        Err(_) if is_running => (soft(ui, "Starting…"), false),
        Err(_) => (soft(ui, format!("There are many {noun}s, so this takes a while")), false),
    };
    ui.horizontal(|ui| {
        from_right(ui, |ui| {
            let can_pause = !is_over && !first.models().is_empty();
            if can_pause && ui.small_button(if is_running { "Pause" } else { "Run" }).clicked() {
                browsing.statistics.set_running(browsing.engine, &first, !is_running);
            }
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                ui.add(Label::new(status.size(12.5)).truncate()).on_hover_text(HELP)
            });
        });
    });
    replies.into_iter().map(Result::ok).collect()
}

/// The `basis` of scores that a model's captions get.
pub fn basis(opened: &Opened, source: Source, beam: usize) -> String {
    format!(", beam {beam}, {}", opened.features(source.model(opened)))
}

/// Such as "Over 40 of 500 test images, 2 left out".
fn extent<T>(partial: &Partial<T>, noun: &str) -> String {
    let mut text = "Over ".to_owned();
    if !partial.is_complete() {
        text += &format!("{} of ", grouped(partial.done));
    }
    text += &counted(partial.total, noun);
    if partial.left_out > 0 {
        text += &format!(", {} left out", grouped(partial.left_out));
    }
    text
}
