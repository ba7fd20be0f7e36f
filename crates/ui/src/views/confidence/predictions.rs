//! The student and the teacher side by side, on one masked word.

use boustro_core::{
    Direction,
    confidence::{SentenceConfidence, WordPrediction},
    text::EOS_WORD,
};
use egui::{Align, Color32, Label, Layout, Rect, RichText, Ui, UiBuilder, accesskit::Role, vec2};

use crate::{
    state::ScreenImage,
    theme::{Palette, regular, strong},
    widgets::{
        bar, card, describe, from_right, heat_map, page, page::cut_left, percent, tag, title, word,
    },
};

const KL_HELP: &str = "The Kullback–Leibler divergence KL(teacher || student), in nats: how far the student's distribution over all words is from \
    the teacher's. Calibration trains the student to lower it.";

struct Side<'a> {
    name: &'a str,
    help: &'a str,
    colour: Color32,
    prediction: &'a WordPrediction,
    /// What the decoder read, in the order of its attention.
    inputs: Vec<&'a str>,
    divergence: Option<f32>,
}

/// What the student and the teacher read, to predict the word at `position`.
pub fn inputs(confidence: &SentenceConfidence, position: usize) -> [Vec<&str>; 2] {
    let before = confidence.words[..position].iter().map(|word| word.text.as_str());
    let around = confidence.words.iter().enumerate().map(|(at, word)| {
        let is_hidden =
            at == position || (word.teacher.is_some() && !confidence.masks_one_at_a_time);
        if is_hidden { "[mask]" } else { &word.text }
    });
    [["(start)"].into_iter().chain(before).collect(), around.chain(["(end)"]).collect()]
}

pub fn show(
    ui: &mut Ui,
    cards: [Rect; 2],
    picture: Option<&ScreenImage>,
    confidence: &SentenceConfidence,
    position: usize,
) {
    let (palette, target) = (Palette::of(ui), &confidence.words[position]);
    let Some((prediction, divergence)) = &target.teacher else { return };
    let [before, around] = inputs(confidence, position);
    let student = Side {
        name: "Student (AIC)",
        help: "The autoregressive image captioner: an ordinary decoder, which writes the captions. It sees only the words before.",
        colour: palette.flow(Direction::L2r),
        prediction: &target.student,
        inputs: before,
        divergence: None,
    };
    let teacher = Side {
        name: "Teacher (NAIC)",
        help: "The non-autoregressive image captioner: a masked decoder. It sees the words on both sides, except the masked ones.",
        colour: palette.accent,
        prediction,
        inputs: around,
        divergence: Some(*divergence),
    };
    for (side, rect) in [student, teacher].iter().zip(cards) {
        card(ui, side.name, rect, |ui| {
            ui.horizontal(|ui| heading(ui, side, &target.text));
            let rest = ui.available_rect_before_wrap();
            let aspect = picture.map_or(4.0 / 3.0, ScreenImage::aspect);
            let (photo, lists) = cut_left(rest, (rest.height() * aspect).min(0.52 * rest.width()));
            heat_map::show(ui, photo, picture, &confidence.places, &side.prediction.regions);
            let ui =
                &mut ui.new_child(UiBuilder::new().max_rect(lists.with_min_x(lists.left() + 4.0)));
            page::scroll_vertically(ui, |ui| words(ui, side, &target.text));
        });
    }
}

fn heading(ui: &mut Ui, side: &Side<'_>, text: &str) {
    tag(ui, side.name, side.colour).on_hover_text(side.help);
    from_right(ui, |ui| {
        if ui.available_width() > 340.0 {
            heat_map::legend(ui, &side.prediction.regions, heat_map::HEAT_HELP);
        }
        if let Some(divergence) = side.divergence {
            ui.add_space(8.0);
            ui.label(RichText::new(format!("KL {divergence:.2}")).font(strong(13.0)))
                .on_hover_text(KL_HELP);
        }
        let summary =
            RichText::new(format!("gives “{text}” {}", percent(side.prediction.probability)))
                .font(strong(15.0));
        ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
            ui.add(Label::new(summary).truncate())
        });
    });
}

fn words(ui: &mut Ui, side: &Side<'_>, target: &str) {
    ui.spacing_mut().interact_size.y = 18.0;
    ui.spacing_mut().item_spacing.y = 2.0;
    title(ui, "Top words", "The likeliest words at this position.");
    for (text, probability) in &side.prediction.top_words {
        let fill =
            if text == target { side.colour } else { Palette::of(ui).tint(side.colour, 0.45) };
        bar(
            ui,
            if text == EOS_WORD { "(end)" } else { text },
            *probability,
            *probability,
            fill,
            text == target,
        );
    }
    ui.add_space(6.0);
    title(
        ui,
        "Words that it read",
        "Attention to the sentence, averaged over all layers and heads.",
    );
    let peak = side.prediction.inputs.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing = vec2(2.0, 2.0);
        for (text, &weight) in side.inputs.iter().zip(&side.prediction.inputs) {
            let response = word(ui, text, regular(13.0), side.colour, weight / peak, false);
            describe(&response, Role::Label, || {
                format!("{} read {text} with {}", side.name, percent(weight))
            });
            response.on_hover_text(format!("{} of this attention", percent(weight)));
        }
    });
}
