//! Writing around given words: the pattern's field and its answer, and the menu of words that could
//! replace one of a caption's.

use boustro_core::{
    Direction,
    decode::{Pattern, WordCandidate},
};
use boustro_engine::{NoAnswer, queries::Filled};
use egui::{Button, Popup, Response, RichText, TextEdit, Ui};

use crate::{
    state::{Decoding, MOST_PATTERN_CHARACTERS},
    theme::{Palette, regular, strong},
    widgets::{
        bar,
        caption_text::{CaptionText, show_words_so_far},
        named, sentence, soft, title,
    },
};

const HELP: &str = "Type words that the caption must have, in order. ... stands for any words or none, as in \
    “a dog ... in the snow”. Names that the model does not know are fine.";
const BOTH_HELP: &str = "Each flow fills the pattern from its own end, without reading the other, and both \
    judge every sentence that either found.";
const ONE_HELP: &str = "The likeliest sentence that the search found with these words.";
const ALONE_HELP: &str =
    "What L2R prefers by itself. It chooses a word before it knows what has to follow.";
const ALTERNATIVES_HELP: &str = "The model scores the whole sentence with each word here. The shares are \
    among the words that were tried.";
const SHOWN_ALTERNATIVES: usize = 7;

/// The field and its answer. While the user has typed nothing, it shows the tour's `example`.
pub fn show(ui: &mut Ui, decoding: &mut Decoding, example: Option<&str>) {
    let Some(pattern) = decoding.pattern_mut() else { return };
    let mut typed = example.filter(|_| pattern.is_empty()).unwrap_or(pattern).to_owned();
    let mut is_changed = false;
    ui.horizontal(|ui| {
        let width = ui.available_width() - if typed.is_empty() { 0.0 } else { 36.0 };
        let field = TextEdit::singleline(&mut typed)
            .id_salt("pattern")
            .hint_text("Write around any words:  ... birds ...   or   a dog ... in the snow")
            .char_limit(MOST_PATTERN_CHARACTERS)
            .margin(5)
            .desired_width(width);
        is_changed = named(ui.add(field), "Words to write around").on_hover_text(HELP).changed();
        if !typed.is_empty()
            && named(ui.add_sized([26.0; 2], Button::new("×")), "Clear the words").clicked()
        {
            (typed, is_changed) = (String::new(), true);
        }
    });
    if is_changed {
        pattern.clone_from(&typed);
    }
    if !typed.contains(char::is_alphanumeric) {
        return;
    }
    match decoding.filled(&typed) {
        Ok(filled) => answer(ui, decoding, &filled),
        Err(NoAnswer::Failed(error)) => {
            let text = format!("{} {}", sentence(error.cause()), sentence(error.remedy()));
            ui.label(RichText::new(text).size(12.0).color(Palette::of(ui).danger));
        }
        Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. }) => show_words_so_far(
            ui,
            &decoding.filled_so_far(&typed).unwrap_or_default(),
            regular(15.0),
        ),
    }
}

fn answer(ui: &mut Ui, decoding: &mut Decoding, Filled { pattern, caption, alone }: &Filled) {
    let (palette, text) = (Palette::of(ui), &caption.text);
    let find =
        |text| Pattern::parse(pattern).ok().and_then(|it| it.find_in(text)).unwrap_or_default();
    let row = |ui: &mut Ui, name: &str, colour, help: &str, contents: &mut dyn FnMut(&mut Ui)| {
        ui.horizontal_top(|ui| {
            let name =
                ui.label(RichText::new(name).font(strong(12.0)).color(colour)).on_hover_text(help);
            ui.add_space((64.0 - name.rect.width()).max(0.0));
            ui.vertical(contents);
        });
    };
    let (name, help) =
        if alone.is_some() { ("Both flows", BOTH_HELP) } else { ("Written", ONE_HELP) };
    row(ui, name, palette.accent, help, &mut |ui| {
        let caption = CaptionText { is_typed: &find(text), ..caption.into() };
        let words = caption.buttons(ui, "Filled word", strong(15.0));
        offer_alternatives(decoding, text, &words);
    });
    if let Some(alone) = alone {
        row(ui, "L2R alone", palette.flow(Direction::L2r), ALONE_HELP, &mut |ui| {
            if alone.text == *text {
                ui.label(soft(ui, "the same").size(13.0));
            } else {
                CaptionText { is_typed: &find(&alone.text), ..alone.into() }
                    .label(ui, regular(13.0));
            }
        });
    }
}

/// Gives each of a caption's `words` a menu of others that fit both its sides. A choice puts the
/// changed sentence into the field, where it can be worked on further.
pub fn offer_alternatives(decoding: &mut Decoding, caption: &str, words: &[Response]) {
    for (index, button) in words.iter().enumerate() {
        Popup::menu(button).show(|ui| {
            ui.set_width(230.0);
            ui.spacing_mut().item_spacing.y = 3.0;
            title(ui, "Words that fit both sides", ALTERNATIVES_HELP);
            let (palette, mut words) =
                (Palette::of(ui), Vec::from_iter(caption.split_whitespace()));
            let Ok(mut alternatives) = decoding.alternatives(caption, index) else {
                ui.label(soft(ui, "Trying other words…"));
                return;
            };
            alternatives.sort_by(|a, b| b.share.total_cmp(&a.share));
            for WordCandidate { word, share, .. } in alternatives.iter().take(SHOWN_ALTERNATIVES) {
                let is_current = word == words[index];
                let colour =
                    if is_current { palette.accent } else { palette.tint(palette.accent, 0.5) };
                if bar(ui, word, *share, *share, colour, is_current).clicked()
                    && let Some(pattern) = decoding.pattern_mut()
                {
                    words[index] = word;
                    *pattern = words.join(" ");
                }
            }
        });
    }
}
