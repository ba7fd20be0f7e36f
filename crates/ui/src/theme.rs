//! Every colour and font of the explorer.

use std::sync::Arc;

use boustro_core::Direction;
use egui::{
    Color32, Context, CornerRadius, FontData, FontDefinitions, FontFamily, FontId, Stroke,
    TextStyle, Theme, Ui, vec2,
};

use crate::scene::tree::Standing;

const STRONG: &str = "strong";

pub struct Palette {
    pub background: Color32,
    pub card: Color32,
    /// Controls, and the tracks of bars.
    pub raised: Color32,
    pub line: Color32,
    pub text: Color32,
    pub soft: Color32,
    pub faint: Color32,
    /// Blue and orange stay apart under every common form of colour blindness.
    l2r: Color32,
    r2l: Color32,
    pub accent: Color32,
    pub added: Color32,
    pub danger: Color32,
    pub caution: Color32,
}

const fn rgb(hex: u32) -> Color32 {
    Color32::from_rgb((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

const DARK: Palette = Palette {
    background: rgb(0x0f1217),
    card: rgb(0x181d25),
    raised: rgb(0x262d39),
    line: rgb(0x333c4b),
    text: rgb(0xeceff4),
    soft: rgb(0xa9b3c2),
    faint: rgb(0x7b8697),
    l2r: rgb(0x5cb8f2),
    r2l: rgb(0xf7a945),
    accent: rgb(0xb5a4ff),
    added: rgb(0x5fdcae),
    danger: rgb(0xff8585),
    caution: rgb(0xe9d16c),
};

const LIGHT: Palette = Palette {
    background: rgb(0xeef0f4),
    card: rgb(0xffffff),
    raised: rgb(0xe2e6ed),
    line: rgb(0xccd2dc),
    text: rgb(0x171b22),
    soft: rgb(0x4c5666),
    faint: rgb(0x737e8f),
    l2r: rgb(0x0a6cb0),
    r2l: rgb(0xb85c00),
    accent: rgb(0x5d45cc),
    added: rgb(0x077a55),
    danger: rgb(0xc02b2b),
    caution: rgb(0x856a00),
};

/// The colours of figures, which are on white.
pub const PRINT: &Palette = &LIGHT;

/// The counterpart in [`PRINT`] of a colour of either theme.
pub fn for_print(colour: Color32) -> Color32 {
    let [dark, light] = [&DARK, PRINT].map(|it| [it.l2r, it.r2l, it.accent, it.soft]);
    dark.iter().position(|known| *known == colour).map_or(colour, |at| light[at])
}

/// The colour of the `number`th of several curves, in either theme. The first eight are far apart,
/// and apart from the accent. After them the hue advances by the golden ratio.
pub fn series_colour(number: usize) -> Color32 {
    const FIRST: [u32; 8] =
        [0x2f8fd8, 0xe8820c, 0x22a86b, 0xe0504f, 0xb8a112, 0xdb6fb8, 0x19b3bd, 0x9c7358];
    let later = egui::ecolor::HsvaGamma {
        h: (0.618_034 * number as f32).fract(),
        s: 0.55,
        v: 0.72,
        a: 1.0,
    };
    FIRST.get(number).map_or(later.into(), |&hex| rgb(hex))
}

/// Text and outlines over a photo, and what they stand on, in either theme.
pub const ON_PHOTO: Color32 = Color32::WHITE;
pub const UNDER_TEXT_ON_PHOTO: Color32 = Color32::from_black_alpha(200);

impl Palette {
    pub fn of(ui: &Ui) -> &'static Self {
        if ui.visuals().dark_mode { &DARK } else { &LIGHT }
    }

    pub fn flow(&self, direction: Direction) -> Color32 {
        match direction {
            Direction::L2r => self.l2r,
            Direction::R2l => self.r2l,
        }
    }

    /// A card's colour with a `share` of `colour` in it.
    pub fn tint(&self, colour: Color32, share: f32) -> Color32 {
        self.card.lerp_to_gamma(colour, share)
    }

    /// The line to a node of a flow's tree.
    pub fn edge(&self, standing: Standing, flow: Color32) -> Stroke {
        match standing {
            Standing::Finalist => Stroke::new(2.5, flow),
            Standing::Kept => Stroke::new(1.4, self.tint(flow, 0.6)),
            Standing::Out => Stroke::new(1.0, self.line),
        }
    }

    /// The fill and the ink of that node.
    pub fn node(&self, standing: Standing, flow: Color32) -> (Color32, Color32) {
        match standing {
            Standing::Finalist => (self.tint(flow, 0.4), self.text),
            Standing::Kept => (self.tint(flow, 0.15), self.text),
            Standing::Out => (self.tint(self.raised, 0.45), self.faint),
        }
    }

    /// The colour of the `number`th caption on the λ track. No two are alike: the hue advances by the
    /// golden ratio, which never repeats, and neighbours differ in lightness too. The violet of the
    /// accent is left out, because it marks the caption at the trained λ.
    pub fn stretch(&self, number: usize) -> Color32 {
        let hue = (0.85 + 0.75 * (0.75 + 0.618_034 * number as f32).fract()).fract();
        let colour = egui::ecolor::HsvaGamma { h: hue, s: 0.62, v: 0.92, a: 1.0 };
        self.tint(colour.into(), [0.42, 0.78, 0.6][number % 3])
    }
}

/// The perceptually uniform colour of a heat `level` from 0 to 1.
pub fn heat(level: f32) -> Color32 {
    let colour = colorous::INFERNO.eval_continuous(f64::from(0.95 * level));
    Color32::from_rgb(colour.r, colour.g, colour.b)
}

/// The same over a photo. It thins as it warms, so what is attended to stays easy to see.
pub fn heat_tint(level: f32) -> Color32 {
    heat(level).gamma_multiply(0.56 - 0.42 * level * level)
}

pub fn regular(size: f32) -> FontId {
    FontId::proportional(size)
}

pub fn strong(size: f32) -> FontId {
    FontId::new(size, FontFamily::Name(STRONG.into()))
}

pub fn install(context: &Context) {
    let mut fonts = FontDefinitions::default();
    let fallbacks = fonts.families[&FontFamily::Proportional].clone();
    let faces: [(_, _, &[u8]); 2] = [
        (FontFamily::Proportional, "Inter", boustro_assets::fonts::REGULAR),
        (FontFamily::Name(STRONG.into()), "Inter SemiBold", boustro_assets::fonts::SEMIBOLD),
    ];
    for (family, name, bytes) in faces {
        fonts.font_data.insert(name.into(), Arc::new(FontData::from_static(bytes)));
        fonts
            .families
            .insert(family, std::iter::once(name.into()).chain(fallbacks.clone()).collect());
    }
    context.set_fonts(fonts);
    // For the scripts that Inter lacks. A browser has no fonts to give, and eframe lets it draw them.
    #[cfg(not(target_arch = "wasm32"))]
    context.add_font_provider(Arc::new(egui_system_font_provider::SystemFontProvider::new()));
    for (theme, palette) in [(Theme::Dark, &DARK), (Theme::Light, &LIGHT)] {
        context.style_mut_of(theme, |style| apply(palette, style));
    }
    // egui times a press by its frames, and would lose a click that one slow frame interrupts.
    context.options_mut(|options| options.input_options.max_click_duration = f64::INFINITY);
}

fn apply(palette: &Palette, style: &mut egui::Style) {
    style.text_styles.extend([
        (TextStyle::Body, regular(13.5)),
        (TextStyle::Button, regular(13.5)),
        (TextStyle::Small, regular(11.5)),
        (TextStyle::Heading, strong(18.0)),
    ]);
    style.spacing.item_spacing = vec2(8.0, 6.0);
    style.spacing.button_padding = vec2(9.0, 4.0);
    style.spacing.interact_size.y = 24.0;
    style.spacing.tooltip_width = 380.0;
    style.interaction.tooltip_delay = 0.35;

    let visuals = &mut style.visuals;
    visuals.panel_fill = palette.background;
    visuals.window_fill = palette.card;
    visuals.window_stroke = Stroke::new(1.0, palette.line);
    visuals.window_corner_radius = CornerRadius::same(10);
    visuals.extreme_bg_color = palette.raised;
    visuals.weak_text_color = Some(palette.faint);
    visuals.selection.bg_fill = palette.tint(palette.accent, 0.35);
    visuals.selection.stroke = Stroke::new(1.0, palette.text);
    let widgets = &mut visuals.widgets;
    let fills = [
        (&mut widgets.noninteractive, palette.card),
        (&mut widgets.inactive, palette.raised),
        (&mut widgets.hovered, palette.line),
        (&mut widgets.active, palette.line),
        (&mut widgets.open, palette.line),
    ];
    for (widget, fill) in fills {
        widget.bg_fill = fill;
        widget.weak_bg_fill = fill;
        widget.fg_stroke.color = palette.text;
        widget.corner_radius = CornerRadius::same(6);
    }
    widgets.noninteractive.bg_stroke.color = palette.line;
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_caption_on_the_lambda_track_has_its_own_colour() {
        for palette in [&super::DARK, &super::LIGHT] {
            let mut colours: std::collections::HashSet<_> =
                (0..=100).map(|number| palette.stretch(number)).collect();
            colours.insert(palette.tint(palette.accent, 0.6));
            assert_eq!(colours.len(), 102);
        }
    }
}
