//! The card with a pretrained model's prompt and length limit, which stands in the place of λ's.

use boustro_core::model::MAX_LENGTH;
use egui::{DragValue, Label, RichText, Ui};

use crate::{
    state::Decoding,
    theme::{Palette, strong},
    widgets::{named, prompt_field, soft},
};

pub fn show(ui: &mut Ui, Decoding { opened, settings, .. }: &mut Decoding) {
    let Some((card, pretrained)) = opened.card().zip(opened.pretrained()) else { return };
    ui.spacing_mut().item_spacing.y = 4.0;
    ui.horizontal(|ui| {
        ui.label(RichText::new("Prompt").font(strong(14.0)).color(Palette::of(ui).accent));
        let width = ui.available_width() - 12.0;
        prompt_field::show(ui, "Prompt to answer", &mut settings.prompt, &pretrained.prompt, width);
    });
    ui.horizontal(|ui| {
        let mut limit = settings.max_length.unwrap_or(card.max_length);
        let field = DragValue::new(&mut limit).range(1..=MAX_LENGTH).update_while_editing(false);
        named(ui.add(field.prefix("At most ").suffix(" tokens")), "Length limit").on_hover_text(
            "A token is a word or a piece of one. A caption that reaches the limit is cut short.",
        );
        settings.max_length = Some(limit).filter(|&limit| limit != card.max_length);
        ui.add(Label::new(soft(ui, "Both hold for every photo.").size(12.0)).truncate());
    });
}
