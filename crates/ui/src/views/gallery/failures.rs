//! The controls of "Find failures": whose captions, sorting, filtering, exporting, and the overall
//! figures.

use boustro_core::evaluate::failures::{Arrangement, CIDER_BINS, Filter, Order};
use boustro_engine::queries::{FailureReport, Partial};
use boustro_ops::Named;
use egui::{
    Button, PopupCloseBehavior, RichText, Ui,
    containers::menu::{MenuButton, MenuConfig},
};

use crate::{
    state::{Action, Artefact, Browsing, Listing, Panel, Ratings, SearchSettings, Source},
    theme::{Palette, strong},
    widgets::{
        CIDER_HELP,
        chart::{Chart, Series},
        explained_button, named, picker, progress, sentence, soft,
    },
};

const HELP: &str = "Disagreement: the share of words in which the finalists differ. Confidence: the geometric mean \
    of the words' probabilities. Least sure word: the lowest confidence of a content word, by both flows. Repetition: the share of word pairs used twice. Sensitivity: the share of words that \
    change at λ = 0 and at 0.5.";
const CHAIR_HELP: &str = "CHAIR (Rohrbach et al., 2018) looks for COCO's 80 objects. CHAIRi is the share of their \
    mentions that are invented. Without instance annotations, an object that the references and the detector both \
    overlook counts as invented, so the figures are not comparable with published ones.";

/// If `is_brief`, the exports and the overall figures are left out.
pub fn show(
    ui: &mut Ui,
    browsing: &mut Browsing,
    settings: &SearchSettings,
    ratings: &Ratings,
    is_brief: bool,
) {
    let (Some(mut list), Some(query)) =
        (browsing.list.failures.clone(), browsing.listing(settings, ratings).failures_query())
    else {
        return;
    };
    let has_search = list.source == Source::OpenModel;
    ui.horizontal_wrapped(|ui| {
        arrange(ui, &mut list.arrangement, has_search);
        if is_brief {
            return;
        }
        for (name, artefact) in
            [("Export results…", Artefact::Results), ("Export CSV…", Artefact::Csv)]
        {
            let button = ui.add_enabled(browsing.list.has_all_failures(), Button::new(name));
            if button
                .on_hover_text("The images that are listed here and captioned, in this order.")
                .on_disabled_hover_text("Once the whole split is captioned.")
                .clicked()
            {
                browsing.actions.push(Action::Export(artefact));
            }
        }
        if has_search && settings.options(browsing.opened) != query.system.options {
            let help = format!("This list is for {}.", list.settings.describe(browsing.opened));
            let name = format!("Redo at {}", settings.describe(browsing.opened));
            if explained_button(ui, &name, &help) {
                list.settings = settings.clone();
            }
        }
    });
    ui.spacing_mut().interact_size.y = 16.0;
    let basis = match has_search {
        true => format!(
            ", {}, {}",
            list.settings.describe(browsing.opened),
            browsing.opened.features(list.source.model(browsing.opened))
        ),
        false => format!(" of {}", list.source.name(browsing.opened)),
    };
    if let Some(report) = progress::show(ui, browsing, query, &basis).filter(|_| !is_brief) {
        ui.horizontal_wrapped(|ui| overall(ui, &report));
    }
    if browsing.list.failures.as_ref() != Some(&list) {
        browsing.list.failures = Some(list);
        browsing.listing(settings, ratings).update();
        browsing.list.follow_top();
        ui.ctx().request_repaint();
    }
}

/// A short cut to the order that needs no references.
pub fn least_sure_button(ui: &mut Ui, listing: &mut Listing) {
    if listing.list.failures.is_none()
        && ui
            .add_enabled(listing.opened.can_caption(), Button::new("Least sure first"))
            .on_hover_text("Sorts by each caption's most doubted word, which needs no references.")
            .clicked()
    {
        listing.find_failures(Source::OpenModel);
        listing.list.failures.iter_mut().for_each(|it| it.arrangement.order = Some(Order::Doubt));
    }
}

fn arrange(ui: &mut Ui, arrangement: &mut Arrangement, has_search: bool) {
    ui.label(soft(ui, "Sort"));
    let orders = Order::all().filter(|order| has_search || !order.needs_search());
    let orders = orders.map(|order| (Some(order), order.name().to_owned()));
    let orders = orders.chain([(None, "As in the data".to_owned())]);
    picker(ui, "Order", 160.0, &mut arrangement.order, orders).on_hover_text(HELP);
    let reverse = egui::Checkbox::new(&mut arrangement.is_reversed, "Reverse");
    ui.add_enabled(arrangement.order.is_some(), reverse);

    let chosen = &mut arrangement.filters;
    let text = match chosen[..] {
        [] => "Only…".to_owned(),
        [filter] => format!("Only: {}", filter.name()),
        [first, ..] => format!("Only: {} + {}", first.name(), chosen.len() - 1),
    };
    let config = MenuConfig::new().close_behavior(PopupCloseBehavior::CloseOnClickOutside);
    let button = Button::new(text).selected(!chosen.is_empty());
    let (response, _) = MenuButton::from_button(button).config(config).ui(ui, |ui| {
        for filter in Filter::all().filter(|it| has_search || !it.needs_search()) {
            let mut is_on = chosen.contains(&filter);
            if ui.checkbox(&mut is_on, filter.name()).changed() {
                chosen.retain(|other| *other != filter);
                chosen.extend(is_on.then_some(filter));
            }
        }
    });
    named(response, "Symptoms").on_hover_text("A caption must have all that are ticked.");
}

/// Of the whole split, whatever the filters.
fn overall(ui: &mut Ui, report: &Partial<FailureReport>) {
    let (palette, FailureReport { summary, notes, .. }) = (Palette::of(ui), &report.value);
    if let Some(cider) = summary.cider {
        let text = RichText::new(format!("CIDEr {:.1}", 100.0 * cider)).font(strong(15.0));
        ui.label(text).on_hover_text(CIDER_HELP);
        let counts =
            (0..).zip(summary.cider_histogram).map(|(bin, count)| [bin.into(), count as f64]);
        let help = "From 0 on the left to 250 and more on the right, in steps of 25.";
        let chart = Chart {
            groups: &CIDER_BINS,
            from_zero: true,
            is_partial: !report.is_complete(),
            ..Chart::new(Panel::Scores, "Images by CIDEr", help, "CIDEr, from")
        };
        chart.small_bars(ui, Series::new("images", palette.accent, counts));
    }
    if let Some(chair) = &summary.chair {
        ui.label(soft(ui, chair.describe()).size(12.5)).on_hover_text(CHAIR_HELP);
    }
    for note in notes {
        ui.label(RichText::new(sentence(note)).size(12.5).color(palette.caution));
    }
}
