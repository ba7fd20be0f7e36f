//! The Endings view: captions that stop after a dangling word, why they do, and three fixes.

mod history;
mod rates;
mod rewards;
mod versions;

use boustro_core::{
    Direction,
    text::endings::{TRIMMED, WordLists, dangling_words},
};
use boustro_engine::{
    CaptionSource, ModelId, NoAnswer, Opened,
    queries::{DescribeModel, EndingFixes, EndingRate, Fix, FixedCaption},
};
use egui::{Align, Button, DragValue, Key, Layout, Rect, TextEdit, Ui};

use crate::{
    state::{Action, Browsing, ImageList, Source, Subject},
    theme::{Palette, regular},
    widgets::{
        caption_text::show_words_so_far,
        card, explained_button,
        filmstrip::Filmstrip,
        grouped, is_pressed, named, page,
        page::{GAP, cut_left, cut_top},
        placeholder, progress, soft, source_picker, tag, title,
    },
};

const DIRECTIONS: [Direction; 2] = [Direction::L2r, Direction::R2l];
const INDUCED_HELP: &str = "The fault did not arise by itself in this model's short training. It was pushed into \
    bad endings for a while, and then trained on under the authors' reward, which did not cure R2L.";

pub struct EndingsView {
    pub source: Source,
    /// The entry of the results file that is shown.
    entry: usize,
    /// How many entries it has, once that is known.
    entry_count: usize,
    /// The word lists as typed, by direction.
    lists: [String; 2],
    /// Whether to go to the next offender once there is one, unless this item is one itself.
    pub seeks_offender: bool,
}

impl Default for EndingsView {
    fn default() -> Self {
        Self {
            source: Source::OpenModel,
            entry: 0,
            entry_count: 0,
            lists: all_dangling_words(),
            seeks_offender: false,
        }
    }
}

impl EndingsView {
    pub fn turn_to(&mut self, source: Source) {
        self.source = source;
        (self.entry, self.entry_count) = (0, 0);
        self.seeks_offender = true;
    }

    fn shows_results(&self) -> bool {
        matches!(self.source, Source::Results(_))
    }

    pub fn show(
        &mut self,
        ui: &mut Ui,
        browsing: &mut Browsing,
        filmstrip: &mut Filmstrip,
        has_keys: bool,
    ) {
        let filmstrip = Some(filmstrip).filter(|_| !self.shows_results());
        page::show(ui, browsing, filmstrip, has_keys, |ui, rect, browsing| {
            let before = self.query(browsing.opened, browsing.list.image);
            let (is_narrow, is_phone) =
                (page::is_narrow(rect.width()), page::is_phone(rect.width()));
            let [toolbar, upper, table, lists, curve] = if is_narrow {
                let (toolbar, upper) = if is_phone { (112.0, 1300.0) } else { (78.0, 800.0) };
                page::stack(ui, rect, [toolbar, upper, 250.0, 180.0, 290.0])
            } else {
                let (toolbar, rest) = cut_top(rect, 48.0);
                let (upper, lower) =
                    cut_top(rest, rest.height() - GAP - (0.34 * rect.height()).clamp(240.0, 320.0));
                let (table, lower) = cut_left(lower, 0.38 * lower.width());
                let (lists, curve) = cut_left(lower, 0.36 * lower.width());
                [toolbar, upper, table, lists, curve]
            };

            let model = self
                .source
                .model(browsing.opened)
                .and_then(|model| browsing.engine.ask(DescribeModel(model)).ok());
            let raw = card(ui, "rates", table, |ui| {
                let basis = model.as_ref().map_or(String::new(), |model| {
                    progress::basis(browsing.opened, self.source, model.beam)
                });
                let queries = self.rate_queries(browsing)?;
                let mut rates = progress::show_all(ui, browsing, queries, &basis);
                rates::show(ui, &rates, self.test_split_note(browsing.opened));
                rates.remove(0)
            });
            let offenders = raw.as_ref().map(|raw| &raw.value.offenders[..]);
            self.entry_count = raw.as_ref().map_or(self.entry_count, |raw| raw.total);
            let is_induced = model.is_some_and(|model| model.has_induced_endings);
            let is_close = |a: &EndingFixes, b: &EndingFixes| {
                (a.data, a.source, a.item) == (b.data, b.source, b.item)
            };
            let reply = before
                .clone()
                .ok_or(NoAnswer::Pending)
                .and_then(|query| browsing.engine.ask_or_earlier(query, is_close));
            match reply {
                Ok(fixes) => self.caption_cards(ui, upper, browsing, &fixes),
                Err(why) => match before.clone().and_then(|it| browsing.engine.words_so_far(it)) {
                    Some(words) => card(ui, "message", upper, |ui| {
                        show_words_so_far(ui, &words, regular(17.0))
                    }),
                    None => page::waiting(ui, upper, browsing, why),
                },
            }
            card(ui, "toolbar", toolbar, |ui| {
                let row = Rect::from_min_max(
                    ui.max_rect().left_bottom() - egui::vec2(0.0, 24.0),
                    ui.max_rect().max,
                );
                let source = self.source;
                ui.horizontal_wrapped(|ui| {
                    self.sources(ui, browsing.opened, browsing.actions, is_induced, has_keys)
                });
                // Those of the source that has just been left are of no use.
                let offenders = offenders.filter(|_| source == self.source);
                let from_right = egui::UiBuilder::new()
                    .max_rect(row)
                    .layout(Layout::right_to_left(Align::Center));
                self.navigation(&mut ui.new_child(from_right), browsing.list, offenders, has_keys);
            });
            card(ui, "lists", lists, |ui| self.list_fields(ui));
            card(ui, "history", curve, history::show);
            if self.query(browsing.opened, browsing.list.image) != before {
                ui.ctx().request_repaint();
            }
        });
    }

    fn word_lists(&self) -> WordLists {
        WordLists(self.lists.each_ref().map(|text| Some(WordLists::parse(text))))
    }

    fn item(&self, image: Option<usize>) -> Option<usize> {
        if self.shows_results() { Some(self.entry) } else { image }
    }

    fn retrained(&self, opened: &Opened) -> Option<ModelId> {
        self.source.retrained(opened)?.model(opened)
    }

    /// On the bundled photos, the retrained model scores far less than it does on the test split.
    fn test_split_note(&self, opened: &Opened) -> Option<String> {
        let retrained = self.source.retrained(opened).filter(|_| opened.shows_bundled_data())?;
        Some(format!(
            "These few photos can mislead. On 500 COCO test photos, CIDEr is {:.1} raw and {:.1} retrained.",
            self.source.test_cider(opened)?,
            retrained.test_cider(opened)?
        ))
    }

    fn query(&self, opened: &Opened, image: Option<usize>) -> Option<EndingFixes> {
        Some(EndingFixes {
            data: opened.data_id()?,
            source: self.source.resolve(opened)?,
            item: self.item(image)?,
            retrained: self.retrained(opened),
            lists: self.word_lists(),
        })
    }

    /// One for each row of the table that applies. Only two of them depend on the word lists.
    fn rate_queries(&self, browsing: &Browsing) -> Option<Vec<EndingRate>> {
        let mut scope = browsing.scope()?;
        let source = self.source.resolve(browsing.opened)?;
        let mut rows = vec![(source, Fix::None), (source, Fix::Trim(self.word_lists()))];
        match source {
            CaptionSource::Results(_) => scope.split = None,
            CaptionSource::Model(_) => {
                rows.push((source, Fix::Block(self.word_lists())));
                rows.extend(
                    self.retrained(browsing.opened).map(|it| (CaptionSource::Model(it), Fix::None)),
                );
            }
        }
        Some(rows.into_iter().map(|(source, fix)| EndingRate { scope, source, fix }).collect())
    }

    fn caption_cards(
        &self,
        ui: &mut Ui,
        rect: Rect,
        browsing: &mut Browsing,
        fixes: &FixedCaption,
    ) {
        let (photo, columns, ending_rewards) = if page::is_phone(rect.width()) {
            let [photo, raw, trimmed, blocked, retrained, ending_rewards] =
                page::stack(ui, rect, [240.0, 212.0, 212.0, 212.0, 212.0, 172.0]);
            (photo, [raw, trimmed, blocked, retrained], ending_rewards)
        } else if page::is_narrow(rect.width()) {
            let [first, second, ending_rewards, photo] =
                page::stack(ui, rect, [208.0, 208.0, rewards::HEIGHT, 260.0]);
            let [[raw, trimmed], [blocked, retrained]] = [first, second].map(page::columns);
            (photo, [raw, trimmed, blocked, retrained], ending_rewards)
        } else {
            let (photo, rest) = cut_left(rect, 0.27 * rect.width());
            let (columns, ending_rewards) = cut_top(rest, rest.height() - GAP - rewards::HEIGHT);
            (photo, page::columns(columns), ending_rewards)
        };
        browsing.list.image = fixes.image.or(browsing.list.image);
        card(ui, "photo", photo, |ui| {
            title(ui, &fixes.id.to_string(), "The image's id.");
            match fixes.image {
                Some(_) => page::paint_photo(ui, browsing.photo(), ui.available_rect_before_wrap()),
                None => {
                    placeholder(ui, "This image is not open", |ui| {
                        ui.label(soft(ui, "Open its photos and captions in the Data menu, to see it and to score it."));
                    })
                }
            }
        });
        let retrained = self.source.retrained(browsing.opened).map(|it| it.name(browsing.opened));
        versions::show(ui, columns, fixes, retrained);
        card(ui, "rewards", ending_rewards, |ui| rewards::show(ui, &fixes.ending_rewards));
    }

    fn sources(
        &mut self,
        ui: &mut Ui,
        opened: &Opened,
        actions: &mut Vec<Action>,
        is_induced: bool,
        has_keys: bool,
    ) {
        if ui.available_width() > 400.0 {
            ui.label(soft(ui, "Captions of"));
        }
        let mut source = self.source;
        source_picker(ui, "Source", opened, &mut source);
        if source != self.source {
            self.turn_to(source);
        }
        if is_induced {
            tag(ui, "induced", Palette::of(ui).caution).on_hover_text(INDUCED_HELP);
        }
        if explained_button(
            ui,
            "Open results…",
            "Captions from any system, in COCO's result format.",
        ) {
            actions.push(Action::Choose(Subject::Results));
        }
        if self.shows_results() && self.entry_count > 0 {
            self.browse_entries(ui, has_keys);
        }
    }

    fn browse_entries(&mut self, ui: &mut Ui, has_keys: bool) {
        let mut number = self.entry + 1;
        let steps =
            [("‹", "Previous entry", Key::ArrowUp, -1), ("›", "Next entry", Key::ArrowDown, 1)];
        for (text, name, key, step) in steps {
            let button =
                named(ui.button(text), name).on_hover_text(format!("{name} ({})", key.name()));
            if button.clicked() || (has_keys && is_pressed(ui, key)) {
                number = number.saturating_add_signed(step);
            }
        }
        let suffix = format!(" of {}", grouped(self.entry_count));
        let field = DragValue::new(&mut number).range(1..=self.entry_count).suffix(suffix);
        named(ui.add(field), "Entry");
        self.entry = number.clamp(1, self.entry_count) - 1;
    }

    /// Laid out from the right. `offenders` are `None` until some captions have been examined.
    fn navigation(
        &mut self,
        ui: &mut Ui,
        list: &mut ImageList,
        offenders: Option<&[usize]>,
        has_keys: bool,
    ) {
        let (is_counted, offenders) = (offenders.is_some(), offenders.unwrap_or_default());
        let item = self.item(list.image).unwrap_or(0);
        let (earlier, rank) =
            (offenders.partition_point(|&other| other < item), offenders.binary_search(&item).ok());
        let next = offenders.get(earlier + usize::from(rank.is_some())).or(offenders.first());
        let previous = offenders[..earlier].last().or(offenders.last());
        let mut target = None;
        if !offenders.is_empty() && std::mem::take(&mut self.seeks_offender) && rank.is_none() {
            target = next;
        }
        for (name, key, offender) in [
            ("Next offender", Key::ArrowRight, next),
            ("Previous offender", Key::ArrowLeft, previous),
        ] {
            let button = ui
                .add_enabled(offender.is_some(), Button::new(name))
                .on_hover_text(format!("Key: {}", key.name()));
            if button.clicked() || (has_keys && is_pressed(ui, key)) {
                target = offender;
            }
        }
        let count = if is_counted { grouped(offenders.len()) } else { "…".to_owned() };
        ui.label(soft(
            ui,
            match rank {
                Some(rank) if ui.available_width() < 150.0 => {
                    format!("{}/{count}", grouped(rank + 1))
                }
                None if ui.available_width() < 150.0 => count,
                Some(rank) => format!("Offender {} of {count}", grouped(rank + 1)),
                None => format!("Offenders: {count}"),
            },
        ));
        match (target, self.source) {
            (Some(&entry), Source::Results(_)) => self.entry = entry,
            (Some(&image), _) => list.image = Some(image),
            (None, _) => {}
        }
    }

    fn list_fields(&mut self, ui: &mut Ui) {
        ui.spacing_mut().item_spacing.y = 4.0;
        title(
            ui,
            "Words to trim and block",
            "These change the two fixes. The rates always count the same words.",
        );
        let fields = [("L2R may not end on", 58.0), ("R2L may not open with", 26.0)];
        for ((text, direction), (name, height)) in self.lists.iter_mut().zip(DIRECTIONS).zip(fields)
        {
            let label = ui
                .label(egui::RichText::new(name).size(12.5).color(Palette::of(ui).flow(direction)));
            let area = egui::ScrollArea::vertical().id_salt(name);
            page::scroll_in_card(ui, area.max_height(height).min_scrolled_height(height), |ui| {
                let field = TextEdit::multiline(text).desired_rows(1).char_limit(2000);
                ui.add(field.desired_width(f32::INFINITY).margin(4)).labelled_by(label.id);
            });
        }
        ui.horizontal(|ui| {
            if explained_button(ui, "Authors' five", "The words that the CBTrans authors trim.") {
                self.lists = DIRECTIONS.map(|_| TRIMMED.join(" "));
            }
            if explained_button(
                ui,
                "All counted",
                "Every word that the rates count as a bad ending.",
            ) {
                self.lists = all_dangling_words();
            }
        });
    }
}

fn all_dangling_words() -> [String; 2] {
    DIRECTIONS.map(|direction| dangling_words(direction).collect::<Vec<_>>().join(" "))
}
