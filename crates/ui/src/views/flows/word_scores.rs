//! Each word's probability, beside what it would be if the flow did not read its partner.

use boustro_core::decode::{Rescored, Standing, Verdict};
use boustro_engine::{
    NoAnswer,
    queries::{RankSentence, Rescore},
};
use egui::{Align2, Sense, TextEdit, Ui, accesskit::Role, vec2};

use crate::{
    state::Decoding,
    theme::{Palette, regular, strong},
    widgets::{describe, error_text, named, page, percent, signed, soft, tag},
};

const HELP: &str = "Green words became likelier by reading the other flow, and red ones less likely. Both flows write \
    a typed sentence together, so once they pass each other, each can see the word that it is about to write.";

const TOTAL_HELP: &str = "The sum of the log-probabilities of the words and the end, when one flow is made to write \
    the sentence and its partner searches freely. A flow's search looks for the highest sum.";

pub fn show(ui: &mut Ui, decoding: &mut Decoding, typed: &mut String) {
    ui.spacing_mut().item_spacing.y = 4.0;
    ui.spacing_mut().interact_size.y = 18.0;
    ui.horizontal(|ui| {
        let references = decoding.record().map_or(&[][..], |record| &record.references);
        if !references.is_empty() {
            ui.menu_button("Reference…", |ui| {
                for reference in references.iter().take(20).map(|text| text.trim()) {
                    if ui.add(egui::Button::new(reference).wrap()).clicked() {
                        *typed = reference.to_owned();
                    }
                }
            });
        }
        let field =
            TextEdit::singleline(typed).hint_text("Type a caption to score, or see the finalists");
        named(
            ui.add(field.char_limit(2000).desired_width(f32::INFINITY).margin(4)),
            "Caption to score",
        );
    });
    let Some(search) = decoding.search() else { return };
    let typed = Some(typed.clone()).filter(|text| !text.trim().is_empty());
    // With a pattern, the flows do not search by the totals that a standing compares.
    let has_standing = search.options.fill.is_none() && decoding.opened.pretrained().is_none();
    let standing = typed.clone().filter(|_| has_standing).map(|text| {
        let query = RankSentence { search: search.clone(), text };
        decoding.engine.ask_or_earlier(query, |a, b| a.search == b.search)
    });
    let query = Rescore { search, typed };
    let is_close = |a: &Rescore, b: &Rescore| {
        (a.search.image, a.search.model) == (b.search.image, b.search.model)
    };
    let flows = match decoding.engine.ask_or_earlier(query, is_close) {
        Ok(flows) => flows,
        Err(NoAnswer::Failed(error)) => return error_text(ui, &error),
        Err(_) => return,
    };
    let lambda = decoding.settings.lambda.unwrap_or(decoding.opened.trained_lambda());
    let key = format!("Each word's probability at λ = {lambda}, and below that at λ = 0.");
    page::scroll_vertically(ui, |ui| {
        match standing {
            Some(Ok(standing)) => show_standing(ui, &standing),
            Some(Err(NoAnswer::Failed(error))) => {
                ui.label(format!("No search could write it: {}.", error.cause()));
            }
            _ => {}
        }
        ui.label(
            soft(ui, if flows.len() > 1 { &key } else { "Each word's probability." }).size(12.0),
        )
        .on_hover_text(HELP);
        for Rescored { direction, words } in &flows {
            ui.horizontal_wrapped(|ui| {
                tag(ui, &direction.to_string(), Palette::of(ui).flow(*direction));
                ui.spacing_mut().item_spacing = vec2(2.0, 2.0);
                for (word, probabilities) in words {
                    let text =
                        if decoding.knows(word) { word.clone() } else { format!("{word} (UNK)") };
                    cell(ui, &format!("{direction}"), &text, &probabilities[..flows.len()]);
                }
            });
            ui.add_space(4.0);
        }
    });
}

fn show_standing(ui: &mut Ui, Standing { flows, chosen, verdict }: &Standing) {
    let verdict = match verdict {
        Verdict::IsCaption => "This is the caption.".to_owned(),
        Verdict::Lost(flow) => {
            format!("{flow} found it, but the other flow's words are likelier on average.")
        }
        Verdict::Missed(flow) => {
            format!("The search missed it: {flow} ranks it above its own finalist.")
        }
        Verdict::RankedLower => "The model ranks it lower than what it wrote.".to_owned(),
        Verdict::Banned => "Your ban rules it out.".to_owned(),
        Verdict::Pinned => "Your pinned words rule it out.".to_owned(),
        Verdict::Dangles => "This search allows no dangling word at an end.".to_owned(),
    };
    ui.label(egui::RichText::new(verdict).font(strong(13.5))).on_hover_text(TOTAL_HELP);
    for (index, flow) in flows.iter().enumerate() {
        let [own, other] = [flow.sentence, flow.finalist].map(|total| signed(total, 2));
        let rival = if index == *chosen { "the winner" } else { "its finalist" };
        let text =
            format!("{} log-probability: {own}, against {other} for {rival}", flow.direction);
        ui.label(egui::RichText::new(text).size(12.5).color(Palette::of(ui).flow(flow.direction)))
            .on_hover_text(TOTAL_HELP);
    }
}

fn cell(ui: &mut Ui, flow: &str, word: &str, probabilities: &[f32]) {
    let palette = Palette::of(ui);
    let galley = ui.painter().layout_no_wrap(word.to_owned(), strong(13.0), palette.text);
    let size = vec2(galley.size().x.max(30.0) + 6.0, 22.0 + 14.0 * probabilities.len() as f32);
    let (rect, response) = ui.allocate_exact_size(size, Sense::hover());
    let (coupled, alone) = (probabilities[0], probabilities[probabilities.len() - 1]);
    let gain = (coupled.max(1e-9) / alone.max(1e-9)).ln();
    let fill = palette.raised.lerp_to_gamma(
        if gain > 0.0 { palette.added } else { palette.danger },
        gain.abs().min(0.5),
    );
    let painter = ui.painter();
    painter.rect_filled(rect, 4.0, fill);
    painter.galley(rect.center_top() + vec2(-galley.size().x / 2.0, 3.0), galley, palette.text);
    for ((&probability, ink), top) in
        probabilities.iter().zip([palette.text, palette.soft]).zip([20.0, 34.0])
    {
        painter.text(
            rect.center_top() + vec2(0.0, top),
            Align2::CENTER_TOP,
            percent(probability),
            regular(11.5),
            ink,
        );
    }
    describe(&response, Role::Label, || {
        format!("{flow} gives {word} {}, and {} at λ = 0", percent(coupled), percent(alone))
    });
    response.on_hover_text(HELP);
}
