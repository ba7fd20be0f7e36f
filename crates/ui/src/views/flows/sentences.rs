//! The caption, both finalists, why the winner won, and the references.

use boustro_core::{Direction, Trace, decode::trace::Node};
use boustro_engine::queries::Decoded;
use egui::{Align, FontId, Layout, RichText, Ui, UiBuilder, accesskit::Role, vec2};

use super::{Selection, fill, selection::Focus};
use crate::{
    scene::words::{finalist_words, leader, words_of},
    state::{Action, Browsing, Decoding, Ratings, SearchState},
    theme::{Palette, regular, strong},
    widgets::{
        CIDER_HELP, WORD_MARGIN, bidi,
        caption_text::{CaptionText, show_words_so_far},
        describe, percent, review, signed, soft, tag, title, word, word_diff,
    },
};

const CHOICE_HELP: &str = "The mean log-probability of the sentence's words, without the end token. \
    The flow with the higher mean gives the caption.";
const SUM_HELP: &str =
    "The sum of the log-probabilities so far, by which a flow ranks its hypotheses.";

pub fn show(
    ui: &mut Ui,
    browsing: &mut Browsing,
    search: &mut SearchState,
    ratings: &Ratings,
    decoded: &Decoded,
    selection: &mut Selection,
    example: Option<&str>,
) {
    let (palette, trace) = (Palette::of(ui), &*decoded.trace);
    let record = browsing
        .list
        .image
        .and_then(|image| browsing.engine.describe_image(browsing.opened, image));
    let font = headline_font(ui.available_height(), &trace.caption.text);
    let (is_roomy, is_cramped) = (ui.available_height() > 290.0, ui.available_height() < 160.0);
    let size = font.size.min(if is_roomy { 16.0 } else { 14.0 });
    crate::widgets::page::scroll_vertically(ui, |ui| {
        ui.spacing_mut().interact_size.y = 18.0;
        ui.spacing_mut().item_spacing.y = 4.0;
        headline(ui, &mut browsing.decoding(search), trace, selection, font);
        let is_seen = browsing
            .list
            .image
            .is_some_and(|image| browsing.engine.was_trained_on(browsing.opened, image));
        if trace.caption.familiarity.is_some_and(|it| it.is_unfamiliar) && !is_seen {
            tag(ui, review::UNFAMILIAR, palette.caution).on_hover_text(review::UNFAMILIAR_HELP);
        }
        if let Some(unedited) =
            decoded.unedited_caption.as_ref().filter(|_| selection.is_finished())
        {
            ui.label(word_diff(palette, "Your edits:", unedited, &*trace.caption.text, 12.5));
        }
        if !is_cramped && browsing.opened.pretrained().is_none() {
            ui.label(soft(ui, why_it_won(trace, selection))).on_hover_text(CHOICE_HELP);
        }
        if search.saved_trace.is_none() {
            // In a scope of its own, so that the field keeps its id whatever stands above it.
            ui.scope_builder(UiBuilder::new().scope_id(ui.scope_id().with("fill")), |ui| {
                fill::show(ui, &mut browsing.decoding(search), example)
            });
        }
        for flow in 0..trace.flows.len() {
            ui.add_space(if is_roomy { 10.0 } else { 3.0 });
            finalist(ui, decoded, flow, selection, size);
        }
        if let Some(record) = record {
            ui.add_space(if is_roomy { 10.0 } else { 3.0 });
            let references =
                match (record.references.is_empty(), browsing.opened.shows_bundled_data()) {
                    (true, _) => "No references",
                    (false, true) => "References (model-labelled)",
                    (false, false) => "References",
                };
            let split = record.split.map_or(String::new(), |split| format!(" · {split}"));
            ui.horizontal_wrapped(|ui| {
                title(
                    ui,
                    &format!("{references} for {}{split}", record.id),
                    "The captions that CIDEr compares with. The model does not see them here.",
                );
                let Some(image) = browsing.list.image.filter(|_| search.saved_trace.is_none())
                else {
                    return;
                };
                for (mark, colour) in review::marks(palette, ratings, browsing.list, image, None) {
                    tag(ui, &mark, colour);
                }
                if !browsing.engine.is_read_only()
                    && ui
                        .small_button("Write")
                        .on_hover_text("Add to them, or correct them. Key: W")
                        .clicked()
                {
                    browsing.actions.push(Action::WriteCaptions);
                }
                if is_seen {
                    tag(ui, "trained on", palette.caution)
                        .on_hover_text("The model has seen this image, so its score flatters it.");
                }
            });
            ui.spacing_mut().item_spacing.y = 2.0;
            for reference in record.references.iter().take(50) {
                let text = reference.split_whitespace().collect::<Vec<_>>().join(" ");
                ui.label(soft(ui, bidi::for_label(ui, &text, regular(12.5))).size(12.5));
            }
        }
    });
}

/// The type is smaller in a low card, and for a long caption.
pub fn headline_font(card_height: f32, caption: &str) -> FontId {
    match caption.chars().count() {
        ..=120 if card_height > 290.0 => strong(22.0),
        ..=200 => strong(18.0),
        _ => regular(14.0),
    }
}

/// The caption, whose words can be selected and replaced, or else how far the search has come.
fn headline(
    ui: &mut Ui,
    decoding: &mut Decoding,
    trace: &Trace,
    selection: &mut Selection,
    font: FontId,
) {
    // The other cards still show the search from before an edit.
    if let Some(words) = decoding.words_so_far() {
        return show_words_so_far(ui, &words, font);
    }
    let caption = &trace.caption;
    if !selection.is_finished() || caption.text.is_empty() {
        let text = match selection.is_finished() {
            true => "(an empty caption)".to_owned(),
            false => {
                format!("Writing: step {} of {}", selection.steps_shown(trace), trace.step_count())
            }
        };
        ui.label(RichText::new(text).font(font).color(Palette::of(ui).faint));
        return;
    }
    let confidence = decoding.word_confidences(trace, caption.chosen);
    let text =
        CaptionText { is_cut: caption.is_cut(), ..CaptionText::new(&caption.text, &confidence) };
    let words = text.buttons(ui, "Caption word", font);
    let written = finalist_words(trace, caption.chosen);
    if written.len() == words.len() {
        for (button, word) in words.iter().zip(written) {
            selection.respond(button, Focus::Word(word.node));
        }
    }
    if decoding.saved_trace.is_none() {
        fill::offer_alternatives(decoding, &caption.text, &words);
    }
}

fn why_it_won(trace: &Trace, selection: &Selection) -> String {
    let (caption, winner) = (&trace.caption, trace.caption.winner());
    let Some(loser) = caption.finalists.get(1 - caption.chosen) else {
        return format!("This model writes {} only.", winner.direction);
    };
    let margin = winner.choice_score - loser.choice_score;
    let by = if selection.shows_details { format!(" by {margin:.3}") } else { String::new() };
    if !selection.is_finished() {
        "Each flow's leading hypothesis so far.".to_owned()
    } else if winner.text() == loser.text() {
        format!("Both flows wrote this sentence; {} is surer of it{by}.", winner.direction)
    } else if margin == 0.0 {
        "The flows tie, and a tie goes to L2R.".to_owned()
    } else {
        format!("{} wins: its mean log-probability is higher{by}.", winner.direction)
    }
}

fn finalist(ui: &mut Ui, decoded: &Decoded, flow: usize, selection: &mut Selection, size: f32) {
    let (palette, trace) = (Palette::of(ui), &*decoded.trace);
    let (sentence, direction) = (&trace.caption.finalists[flow], trace.flows[flow].direction);
    let colour = palette.flow(direction);
    let leader = leader(trace, flow, selection.steps_shown(trace));
    ui.horizontal_wrapped(|ui| {
        tag(ui, if direction == Direction::L2r { "L2R →" } else { "← R2L" }, colour).on_hover_text(match direction {
            Direction::L2r => "The flow that writes the first word first.",
            Direction::R2l => "The flow that writes the last word first. Its words are shown in reading order.",
        });
        let figure = |ui: &mut Ui, text: String, help: &str| ui.add(egui::Label::new(soft(ui, text).size(12.0)).extend()).on_hover_text(help);
        if !selection.is_finished() {
            if selection.shows_details {
                let sum = leader.map_or(0.0, |node| trace.candidate(node).sum);
                figure(ui, format!("sum {}", signed(sum, 2)), SUM_HELP);
            }
            return;
        }
        if selection.shows_details {
            figure(ui, format!("mean {}", signed(sentence.choice_score, 3)), CHOICE_HELP);
            figure(ui, format!("sum {}", signed(sentence.beam_score, 2)), SUM_HELP);
        }
        if let Some(cider) = decoded.ciders.get(flow) {
            figure(ui, format!("CIDEr {:.0}", 100.0 * cider), CIDER_HELP);
        }
        if flow == trace.caption.chosen && trace.flows.len() > 1 {
            let text = if ui.available_size_before_wrap().x > 56.0 { "✓ chosen" } else { "✓" };
            ui.label(RichText::new(text).font(strong(12.0)).color(colour));
        }
    });

    let mut nodes: Vec<Node> = match selection.is_finished() {
        true => trace.finalist_nodes(flow).collect(),
        false => leader.map_or(Vec::new(), |node| trace.lineage(node)),
    };
    nodes.retain(|&node| !trace.candidate(node).is_end);
    let words = words_of(trace, &direction.reorder(nodes));
    let attention = selection.attention_to_region(trace);
    let shares: Vec<_> =
        words.iter().map(|word| attention.as_ref().map(|attention| attention(word.node))).collect();
    drop(attention);

    let galleys =
        words.iter().map(|it| ui.painter().layout_no_wrap(it.text.clone(), regular(size), colour));
    let length: f32 = galleys.map(|galley| galley.size().x + 2.0 * WORD_MARGIN).sum();
    let layout = Layout::left_to_right(Align::Min).with_main_wrap(true);
    ui.allocate_ui_with_layout(vec2(ui.available_width(), size + 8.0), layout, |ui| {
        ui.spacing_mut().item_spacing = vec2(0.0, 1.0);
        ui.set_min_height(size + 8.0);
        // An unfinished R2L sentence keeps to the right, so that it grows leftwards.
        if direction == Direction::R2l && !selection.is_finished() {
            ui.add_space((ui.available_width() - length - 2.0).max(0.0));
        }
        let numbers = direction.reorder(1..words.len() + 1);
        for ((own, share), number) in words.iter().zip(shares).zip(numbers) {
            let (text, is_selected) = (&own.text, selection.is_on(own));
            let level =
                share.map_or(if is_selected { 0.4 } else { 0.0 }, |(_, level)| level * level);
            let response = word(ui, text, regular(size), colour, level, is_selected);
            describe(&response, Role::Button, || match share {
                Some((weight, _)) => {
                    format!("{direction} word {number}: {text}, attention {}", percent(weight))
                }
                None => format!("{direction} word {number}: {text}"),
            });
            selection.respond(&response, Focus::Word(own.node));
        }
    });
}
