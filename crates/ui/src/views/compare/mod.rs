//! The Compare view: two models, two settings or two results files, on the images that both have.

mod blind;
mod extremes;
mod scores;
mod side_by_side;
mod tables;

use boustro_core::{DecodeOptions, Endings, Error, Flows, Split, formats::table::Table};
use boustro_engine::{
    NoAnswer, Open, Opened, QueryKind, Reply, System,
    queries::{Compare, Comparison, DescribeModel, Partial, ResultIds, Scope},
};
use egui::{DragValue, Label, Rect, RichText, Ui};

use crate::{
    state::{
        Action, Browsing, Connection, ImageList, Review, Source, Subject, SystemChoice,
        TableSubject,
    },
    theme::Palette,
    widgets::{
        card, explained_button, export_table_button, page,
        page::{columns, cut_top},
        picker, placeholder, progress, prompt_field, sentence, soft, split_buttons, system_picker,
        tabs, tag,
    },
};

const SIDES: [&str; 2] = ["A", "B"];
const SCORES_HEIGHT: f32 = 262.0;

pub struct CompareView {
    pub systems: [SystemChoice; 2],
    /// The side that the next file to be opened goes to.
    pub receiving: usize,
    /// The split that is compared, where that is not the gallery's. The inner `None` is all images.
    pub split: Option<Option<Split>>,
    /// Until an image is chosen, B's largest win is shown.
    pub follows_largest_win: bool,
    /// Whether the blind test is shown in place of the scores.
    pub is_blind: bool,
    blind: blind::BlindTest,
    /// That of the open model.
    usual_beam: usize,
    shows_losses: bool,
    /// The image that the lists last turned to, and whether B loses on it.
    listed: Option<(usize, bool)>,
    side_by_side: side_by_side::SideBySide,
}

impl Default for CompareView {
    fn default() -> Self {
        let systems = [Source::Bundled(0), Source::OpenModel]
            .map(|source| SystemChoice { source, options: DecodeOptions::default() });
        Self {
            systems,
            receiving: 1,
            split: None,
            listed: None,
            follows_largest_win: false,
            is_blind: false,
            blind: Default::default(),
            usual_beam: DecodeOptions::default().beam,
            shows_losses: false,
            side_by_side: Default::default(),
        }
    }
}

impl CompareView {
    /// A side that shows the open model gets the new one's beam size, unless it has been given its own.
    pub fn follow_open_model(&mut self, opened: &Opened) {
        let beam = SystemChoice::usual(opened, Source::OpenModel).options.beam;
        let before = std::mem::replace(&mut self.usual_beam, beam);
        for system in self.systems.iter_mut().filter(|it| it.source == Source::OpenModel) {
            system.options.beam =
                if system.options.beam == before { beam } else { system.options.beam };
            system.options.prompt.take_if(|_| opened.pretrained().is_none());
        }
    }

    /// Takes what has just been opened: one goes to the side that asked for it, two to both.
    pub fn receive(&mut self, opened: &Opened, sources: &[Source]) {
        let sides = if sources.len() == 1 { self.receiving.. } else { 0.. };
        for (side, &source) in sides.zip(sources).take(2) {
            self.systems[side] = SystemChoice::usual(opened, source);
        }
        self.receiving = 1;
        self.follows_largest_win = true;
        self.shows_losses = false;
    }

    pub fn split(&self, opened: &Opened, list: &ImageList) -> Option<Split> {
        self.split.filter(|&split| opened.has_split(split)).unwrap_or(list.split)
    }

    pub fn show(
        &mut self,
        ui: &mut Ui,
        browsing: &mut Browsing,
        review: &mut Review,
        has_keys: bool,
    ) {
        page::show(ui, browsing, None, has_keys, |ui, rect, browsing| {
            let [a, b, table, lists, right] = if page::is_narrow(rect.width()) {
                let side = if page::is_phone(rect.width()) { 152.0 } else { 98.0 };
                page::stack(ui, rect, [side, side, SCORES_HEIGHT, 300.0, 440.0])
            } else {
                let (top, rest) = cut_top(rect, 98.0);
                let [[a, b], [left, right]] = [top, rest].map(columns);
                let (table, lists) = cut_top(left, SCORES_HEIGHT);
                [a, b, table, lists, right]
            };
            let query = self.query(browsing);
            let was_blind = self.is_blind;
            if was_blind {
                browsing.engine.cancel(QueryKind::Compare);
                let subject = (
                    query.as_ref().map(|it| &it.systems),
                    self.split(browsing.opened, browsing.list),
                );
                // In a narrow window the photo stands above the captions.
                let cards = if lists.top() < right.top() { [lists, right] } else { [right, lists] };
                self.blind.show(ui, cards, browsing, review, subject, has_keys);
            }
            let comparison = card(ui, "scores", table, |ui| {
                ui.spacing_mut().interact_size.y = 16.0;
                ui.horizontal_wrapped(|ui| {
                    tabs(ui, ["Scores", "Blind test"], &mut self.is_blind);
                    ui.add_space(12.0);
                    self.choose_split(ui, browsing.opened, browsing.list);
                });
                if was_blind {
                    self.blind.tally(ui, browsing.opened, &review.saving);
                    return None;
                }
                let comparison = progress::show(ui, browsing, query.clone()?, "")?;
                scores::show(ui, &comparison.value);
                if let Some(note) = self.test_split_note(browsing.opened) {
                    ui.label(RichText::new(note).size(12.0).color(Palette::of(ui).caution));
                }
                ui.add_space(4.0);
                ui.add_enabled_ui(comparison.is_complete(), |ui| {
                    ui.horizontal(|ui| {
                        export_table_button(
                            ui,
                            browsing.actions,
                            "Export the scores",
                            TableSubject::Scores,
                        );
                        export_table_button(
                            ui,
                            browsing.actions,
                            "Export the word diffs",
                            TableSubject::Differences,
                        );
                    })
                });
                Some(comparison)
            });
            for (side, rect) in [a, b].into_iter().enumerate() {
                let notes = comparison.as_ref().map_or(&[][..], |it| &it.value.notes[side]);
                card(ui, SIDES[side], rect, |ui| self.system(ui, browsing, side, notes));
            }
            if self.query(browsing) != query || self.is_blind != was_blind {
                ui.ctx().request_repaint();
            }
            let has_references =
                browsing.opened.data().is_none_or(|it| it.uncaptioned < it.image_count);
            match query.zip(comparison) {
                Some((query, comparison)) if !comparison.value.images.is_empty() => {
                    self.images(ui, [lists, right], browsing, &query.systems, &comparison, has_keys)
                }
                None if was_blind || has_references => {}
                _ if has_references
                    && browsing.extraction.progress(browsing.engine, browsing.opened).is_some() =>
                {
                    card(ui, "message", right, |ui| {
                        page::explain_missing_regions(ui, browsing.extraction)
                    })
                }
                _ => card(ui, "message", right, |ui| {
                    placeholder(ui, "No image can be scored", |ui| {
                        ui.label(soft(ui, "A comparison needs images that both systems have, with references in the open data. Open the captions in the Data menu, or choose another split."));
                        self.is_blind |= ui.button("Judge them in a blind test").clicked();
                    })
                }),
            }
        });
    }

    fn choose_split(&mut self, ui: &mut Ui, opened: &Opened, list: &ImageList) {
        let Some(data) = opened.data().filter(|data| !data.splits.is_empty()) else { return };
        let mut split = self.split(opened, list);
        if ui.horizontal(|ui| split_buttons(ui, data, &mut split)).inner {
            self.split = Some(split).filter(|&split| split != list.split);
            self.follows_largest_win = true;
        }
    }

    /// The bundled photos can rank two bundled models the other way round than the test split does.
    fn test_split_note(&self, opened: &Opened) -> Option<String> {
        let [a, b] = self.systems.each_ref().map(|it| it.source.test_cider(opened));
        let (a, b) = a.zip(b).filter(|(a, b)| a != b && opened.shows_bundled_data())?;
        Some(format!(
            "These few photos can mislead. On 500 COCO test photos, at the usual settings, A's CIDEr is {a:.1} and B's is {b:.1}."
        ))
    }

    /// The scores, or else each image's two captions with the words that differ.
    pub fn table(&self, browsing: &mut Browsing, of_scores: bool) -> Reply<Table> {
        let query = self.query(browsing).ok_or(NoAnswer::Pending)?;
        let Some(comparison) = browsing.engine.known(&query).ok().filter(|it| it.is_complete())
        else {
            return Err(Error::new(
                "the comparison is not complete",
                "Let it finish, and export again",
            )
            .into());
        };
        let names = [0, 1]
            .map(|side| format!("{}: {}", SIDES[side], self.systems[side].name(browsing.opened)));
        if of_scores {
            return Ok(tables::scores(&comparison.value, &names));
        }
        let images = comparison.value.images.iter().map(|it| it.image).collect();
        let ids = browsing.engine.ask(ResultIds { data: query.scope.data, images })?;
        Ok(tables::differences(&comparison.value, ids.iter().map(|(id, _)| id), &names))
    }

    /// `None` until the models are known. A model with one flow has no λ and no choice of flow.
    fn query(&self, browsing: &mut Browsing) -> Option<Compare> {
        let [a, b] = self.systems.clone().map(|SystemChoice { source, mut options }| {
            if !has_partner(browsing.engine, browsing.opened, source)? {
                options.lambda = None;
                options.flow = Flows::Both;
            }
            Some(System { source: source.resolve(browsing.opened)?, options })
        });
        let scope =
            Scope { split: self.split(browsing.opened, browsing.list), ..browsing.scope()? };
        Some(Compare { scope, systems: [a?, b?] })
    }

    /// The lists of wins and losses, and one image under both systems.
    fn images(
        &mut self,
        ui: &mut Ui,
        [lists, details]: [Rect; 2],
        browsing: &mut Browsing,
        systems: &[System; 2],
        comparison: &Partial<Comparison>,
        has_keys: bool,
    ) {
        let images = &comparison.value.images;
        let open = images
            .iter()
            .position(|it| Some(it.image) == browsing.list.image)
            .filter(|_| !self.follows_largest_win);
        // The lists turn to the open image, however it was reached.
        let listed = open.map(|at| &images[at]).filter(|it| it.gain() != 0.0);
        let listed = listed.map(|it| (it.image, it.gain() < 0.0));
        if std::mem::replace(&mut self.listed, listed) != listed
            && let Some((_, is_loss)) = listed
        {
            self.shows_losses = is_loss;
        }
        // The open image may be among those that are yet to be compared.
        let mut waits = open.is_none() && !self.follows_largest_win && !comparison.is_complete();
        let mut index = open.unwrap_or(images.len() - 1);
        if let Some(chosen) = extremes::show(
            ui,
            lists,
            browsing.images,
            images,
            index,
            &mut self.shows_losses,
            has_keys,
        ) {
            index = chosen;
            self.follows_largest_win = false;
            waits = false;
        }
        if waits {
            return page::photo_card(ui, "side by side", details, browsing.photo());
        }
        browsing.list.image = Some(images[index].image);
        card(ui, "side by side", details, |ui| {
            self.side_by_side.show(ui, browsing, systems, &images[index])
        });
    }

    /// `notes` say which entries of a results file are left out.
    fn system(&mut self, ui: &mut Ui, browsing: &mut Browsing, side: usize, notes: &[String]) {
        let split = self.split(browsing.opened, browsing.list);
        let system = &mut self.systems[side];
        ui.spacing_mut().item_spacing.y = 3.0;
        ui.horizontal_wrapped(|ui| {
            tag(ui, SIDES[side], Palette::of(ui).accent);
            let mut source = system.source;
            let choices = (browsing.opened, &browsing.engine.capabilities.pretrained[..]);
            let name = format!("System {}", SIDES[side]);
            if let Some(model) = system_picker(ui, &name, choices, &mut source) {
                let added_models = vec![model.into()];
                browsing.actions.push(Action::open(Open { added_models, ..Open::default() }));
                self.receiving = side;
            }
            if source != system.source {
                *system = SystemChoice::usual(browsing.opened, source);
            }
            for (name, subject) in [("Model…", Subject::AddedModel), ("Results…", Subject::Results)]
            {
                if explained_button(ui, name, "Open one to compare.") {
                    browsing.actions.push(Action::Choose(subject));
                    self.receiving = side;
                }
            }
        });
        let data = browsing.opened.data().map_or("", |data| &data.name);
        let images = match split {
            Some(split) => format!("the {split} split of {data}"),
            None => format!("all of {data}"),
        };
        let provenance = if let Source::Results(_) = system.source {
            if !notes.is_empty() {
                let text = notes.iter().map(|note| sentence(note)).collect::<Vec<_>>().join(" ");
                ui.add(
                    Label::new(RichText::new(text).size(12.0).color(Palette::of(ui).caution))
                        .truncate(),
                );
            }
            format!("On {images}. Its beam and features are not known.")
        } else {
            let has_partner =
                has_partner(browsing.engine, browsing.opened, system.source).unwrap_or(false);
            let model = system.source.model(browsing.opened);
            let usual = model.and_then(|it| browsing.engine.ask(DescribeModel(it)).ok()?.prompt);
            ui.horizontal_wrapped(|ui| {
                settings(ui, SIDES[side], &mut system.options, has_partner);
                if let Some(usual) = usual {
                    let name = format!("Prompt of {}", SIDES[side]);
                    let width = (ui.available_size_before_wrap().x - 12.0).max(200.0);
                    prompt_field::show(ui, &name, &mut system.options.prompt, &usual, width);
                }
            });
            let beam = system.options.beam;
            let is_of_run =
                matches!(system.source, Source::AddedModel(_)) && split == Some(Split::Val);
            let aside = if is_of_run && beam > 1 { " (Train scores at beam 1)" } else { "" };
            format!("On {images}, beam {beam}{aside}, {}", browsing.opened.features(model))
        };
        ui.add(Label::new(soft(ui, provenance).size(12.0)).truncate());
    }
}

/// Whether `source` is a model with two flows. `None` until that is known.
fn has_partner(engine: &mut Connection, opened: &Opened, source: Source) -> Option<bool> {
    let Some(model) = source.model(opened) else { return Some(false) };
    match engine.ask(DescribeModel(model)) {
        Ok(model) => Some(model.has_partner),
        Err(NoAnswer::Pending) => None,
        // The comparison reports the failure.
        Err(_) => Some(false),
    }
}

fn settings(ui: &mut Ui, side: &str, options: &mut DecodeOptions, has_partner: bool) {
    picker(
        ui,
        &format!("Beam of {side}"),
        80.0,
        &mut options.beam,
        (1..=8).map(|beam| (beam, format!("Beam {beam}"))),
    );
    let fixes = [
        (Endings::Auto, "Usual endings"),
        (Endings::Keep, "Keep endings"),
        (Endings::Trim, "Trim endings"),
        (Endings::Block, "Block endings"),
    ];
    picker(ui, &format!("Endings of {side}"), 116.0, &mut options.endings, fixes).on_hover_text(
        "What becomes of dangling words. Usually a model keeps or blocks them, as its card says.",
    );
    if !has_partner {
        return;
    }
    let flows = [(Flows::Both, "Either flow"), (Flows::L2r, "L2R only"), (Flows::R2l, "R2L only")];
    picker(ui, &format!("Flow of {side}"), 96.0, &mut options.flow, flows);
    let mut is_set = options.lambda.is_some();
    ui.checkbox(&mut is_set, "Set λ").on_hover_text("Otherwise it is the trained value.");
    options.lambda = is_set.then(|| options.lambda.unwrap_or(0.0));
    if let Some(lambda) = &mut options.lambda {
        ui.add(
            DragValue::new(lambda)
                .range(-100.0..=100.0)
                .speed(0.005)
                .max_decimals(2)
                .update_while_editing(false),
        );
    }
}
