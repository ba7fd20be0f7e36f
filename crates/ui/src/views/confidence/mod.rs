//! The Confidence view: which words FutureCap's student doubts, and what its teacher makes of them.

mod diagram;
mod pilot;
mod predictions;
mod ranking;
mod refill;
mod words;

use boustro_core::{
    confidence::{Masking, Strategy},
    text::plain_words,
};
use boustro_engine::{
    NoAnswer,
    queries::{Confidence, ConfidenceAnswer, SentenceAnalysis, SentenceSource},
};
use egui::{Align, Key, Layout, Rect, Slider, TextEdit, Ui};

use crate::{
    scene::diff::{self, ChangeTag},
    state::{Browsing, SearchSettings, SearchState, Source, SystemChoice},
    widgets,
    widgets::{
        card, error_text,
        filmstrip::Filmstrip,
        is_pressed, page,
        page::{columns, cut_left, cut_top},
        picker, placeholder, soft,
    },
};

#[derive(Clone, Copy, PartialEq, Default)]
enum Origin {
    #[default]
    FutureCap,
    TwoFlows,
    Reference(usize),
    /// One of the user's own sentences.
    Typed(usize),
}

#[derive(Default)]
pub struct ConfidenceView {
    origin: Origin,
    has_shown_a_sentence: bool,
    /// The user's own sentences. Typing in a caption or a reference begins another one.
    typed: Vec<String>,
    /// Its `overrides` are those of the sentence in `subject`.
    masking: Masking,
    subject: Option<Subject>,
    /// The masks that were set by hand on other sentences.
    other_overrides: Vec<(Subject, Overrides)>,
    /// The word whose predictions are shown, while it is masked.
    inspected: Option<usize>,
    is_diagram_open: bool,
    ranking: ranking::Ranking,
}

/// A sentence about an image, which is named by the hash of its data's image ids and its index.
type Subject = ((u64, usize), SentenceSource);

/// Positions in a sentence, and whether each is masked.
type Overrides = Vec<(usize, bool)>;

impl ConfidenceView {
    pub fn show(
        &mut self,
        ui: &mut Ui,
        browsing: &mut Browsing,
        search: &mut SearchState,
        filmstrip: &mut Filmstrip,
        has_keys: bool,
    ) {
        page::show(ui, browsing, Some(filmstrip), has_keys, |ui, rect, browsing| {
            if browsing.opened.pretrained().is_some() {
                return self.ranking.show(ui, rect, browsing, search, has_keys);
            }
            let before = self.query(browsing, &search.settings);
            let is_close =
                |a: &Confidence, b: &Confidence| (a.image, a.model) == (b.image, b.model);
            let reply = before
                .clone()
                .ok_or(NoAnswer::Pending)
                .and_then(|query| browsing.engine.ask_or_earlier(query, is_close));
            match reply {
                Ok(answer) => {
                    self.choose_first_sentence(&answer);
                    self.cards(ui, rect, browsing, answer, has_keys);
                }
                Err(why) => page::waiting(ui, rect, browsing, why),
            }
            if self.query(browsing, &search.settings) != before {
                ui.ctx().request_repaint();
            }
        });
    }

    /// The student is often sure of its own caption, which leaves the teacher nothing to show. The
    /// view then opens on a reference instead, if the image has one.
    fn choose_first_sentence(&mut self, answer: &ConfidenceAnswer) {
        let has_no_mask = answer.analysis.as_ref().is_ok_and(|analysis| {
            analysis.confidence.words.iter().all(|word| word.teacher.is_none())
        });
        if !std::mem::replace(&mut self.has_shown_a_sentence, true) && has_no_mask {
            self.origin = Origin::Reference(0);
        }
    }

    fn query(&mut self, browsing: &Browsing, settings: &SearchSettings) -> Option<Confidence> {
        let references = &browsing.record()?.references;
        let image = browsing.opened.image_at(browsing.list.image?)?;
        let opened = browsing.opened;
        let model = Source::with_teacher(opened).model(opened)?;
        let caption_of = |source: Source| {
            let options = match source {
                Source::OpenModel => settings.options(browsing.opened),
                _ => SystemChoice::usual(opened, source).options,
            };
            Some(SentenceSource::CaptionOf(source.model(opened)?, options.into()))
        };
        let sentence = match self.origin {
            Origin::Reference(index) if index < references.len() => {
                SentenceSource::Given(references[index].clone())
            }
            Origin::Typed(index) => {
                SentenceSource::Given(self.typed.get(index).cloned().unwrap_or_default())
            }
            Origin::TwoFlows => caption_of(Source::with_partner(opened))?,
            Origin::FutureCap | Origin::Reference(_) => {
                self.origin = Origin::FutureCap;
                caption_of(Source::with_teacher(opened))?
            }
        };
        self.turn_to(((browsing.opened.data()?.digest, image.index), sentence.clone()));
        Some(Confidence { image, model, sentence, masking: self.masking.clone() })
    }

    /// Puts the hand-set masks of the last sentence aside, and takes up those of this one.
    fn turn_to(&mut self, subject: Subject) {
        if self.subject.as_ref() == Some(&subject) {
            return;
        }
        let known = self.other_overrides.extract_if(.., |(other, _)| *other == subject).next();
        let old = std::mem::replace(
            &mut self.masking.overrides,
            known.map(|(_, overrides)| overrides).unwrap_or_default(),
        );
        if let Some(last) = self.subject.replace(subject)
            && !old.is_empty()
        {
            self.other_overrides.push((last, old));
        }
        self.inspected = None;
    }

    fn cards(
        &mut self,
        ui: &mut Ui,
        rect: Rect,
        browsing: &mut Browsing,
        answer: ConfidenceAnswer,
        has_keys: bool,
    ) {
        let is_narrow = page::is_narrow(rect.width());
        let [top, student, teacher, rewrites, statistics] = if is_narrow {
            let (top, statistics) =
                if page::is_phone(rect.width()) { (340.0, 460.0) } else { (250.0, 260.0) };
            page::stack(ui, rect, [top, 240.0, 240.0, 200.0, statistics])
        } else {
            let (top, rest) = cut_top(rect, (0.3 * rect.height()).clamp(205.0, 300.0));
            let (middle, bottom) = cut_top(rest, 0.53 * rest.height());
            let ([student, teacher], (rewrites, statistics)) =
                (columns(middle), cut_left(bottom, 0.4 * bottom.width()));
            [top, student, teacher, rewrites, statistics]
        };
        card(ui, "sentence", top, |ui| {
            let has_room = ui.available_width() > 1200.0;
            ui.horizontal_wrapped(|ui| {
                self.controls(ui, browsing);
                if has_room {
                    self.sentence_field(ui, &answer.sentence);
                }
            });
            if !has_room {
                self.sentence_field(ui, &answer.sentence);
            }
            match &answer.analysis {
                Ok(analysis) => {
                    words::show(ui, &analysis.confidence, &mut self.masking, &mut self.inspected)
                }
                Err(error) => _ = ui.vertical(|ui| error_text(ui, error)),
            }
        });
        let analysis = answer.analysis.as_deref().ok();
        let inspected =
            analysis.and_then(|analysis| Some((analysis, self.inspect(ui, analysis, has_keys)?)));
        widgets::diagram::window(
            ui.ctx(),
            "Student and teacher",
            egui::Align2::RIGHT_BOTTOM,
            &mut self.is_diagram_open,
            |ui| {
                diagram::show(
                    ui,
                    inspected.map(|(analysis, position)| (&analysis.confidence, position)),
                )
            },
        );
        match inspected {
            Some((analysis, position)) => predictions::show(
                ui,
                [student, teacher],
                browsing.photo(),
                &analysis.confidence,
                position,
            ),
            None => {
                page::photo_card(ui, "photo", student, browsing.photo());
                card(ui, "message", teacher, |ui| {
                    placeholder(
                        ui,
                        if analysis.is_some() {
                            "No word is masked"
                        } else {
                            "The sentence cannot be read"
                        },
                        |ui| {
                            if analysis.is_none() {
                                return;
                            }
                            ui.label(soft(
                            ui,
                            "Raise ε or click a word, to see what the teacher would write there.",
                        ));
                        },
                    )
                });
            }
        }
        card(ui, "refill", rewrites, |ui| refill::show(ui, analysis));
        card(ui, "pilot", statistics, |ui| pilot::show(ui, browsing));
    }

    /// The masked word to compare predictions on: the one last chosen, else the one where they differ most.
    fn inspect(&mut self, ui: &Ui, analysis: &SentenceAnalysis, has_keys: bool) -> Option<usize> {
        let words = analysis.confidence.words.iter().enumerate();
        let masked: Vec<_> = words
            .filter_map(|(position, word)| Some((position, word.teacher.as_ref()?.1)))
            .collect();
        let chosen = masked.iter().position(|(position, _)| Some(*position) == self.inspected);
        let mut index =
            chosen.or((0..masked.len()).max_by(|&a, &b| masked[a].1.total_cmp(&masked[b].1)))?;
        for (key, step) in [(Key::ArrowLeft, masked.len() - 1), (Key::ArrowRight, 1)] {
            if has_keys && is_pressed(ui, key) {
                index = (index + step) % masked.len();
                self.inspected = Some(masked[index].0);
            }
        }
        Some(masked[index].0)
    }

    fn controls(&mut self, ui: &mut Ui, browsing: &Browsing) {
        let caption = |source: Source| format!("Caption of {}", source.name(browsing.opened));
        let references = (0..browsing.record().map_or(0, |record| record.references.len().min(20)))
            .map(|index| (Origin::Reference(index), format!("Reference {}", index + 1)));
        let captions = [
            (Origin::FutureCap, caption(Source::with_teacher(browsing.opened))),
            (Origin::TwoFlows, caption(Source::with_partner(browsing.opened))),
        ];
        let typed = (0..self.typed.len().max(1)).map(|index| match index {
            0 => (Origin::Typed(0), "Your sentence".to_owned()),
            _ => (Origin::Typed(index), format!("Your sentence {}", index + 1)),
        });
        let origins = captions.into_iter().chain(references).chain(typed);
        picker(ui, "Sentence source", 160.0, &mut self.origin, origins)
            .on_hover_text("Which sentence FutureCap reads.");
        let diagram =
            ui.button("Diagram").on_hover_text("What the student and the teacher each read.");
        self.is_diagram_open ^= diagram.clicked();

        let strategies = [
            (Strategy::Threshold, "Mask at or below ε"),
            (Strategy::Random, "As many, at random"),
            (Strategy::Wrong, "Not the first choice"),
            (Strategy::Highest, "Mask above ε"),
            (Strategy::OnlyOne, "Each word alone"),
        ];
        picker(ui, "Strategy", 156.0, &mut self.masking.strategy, strategies).on_hover_text(
            "The paper's five ways to choose the words that the teacher has to fill in.",
        );
        let reset =
            ui.add_enabled(!self.masking.overrides.is_empty(), egui::Button::new("Reset masks"));
        if reset.on_hover_text("Undoes your clicks on words, which hold when ε moves.").clicked() {
            self.masking.overrides.clear();
        }
        let row = Layout::left_to_right(Align::Center);
        ui.allocate_ui_with_layout(egui::vec2(226.0, 24.0), row, |ui| self.threshold(ui));
    }

    fn threshold(&mut self, ui: &mut Ui) {
        if matches!(self.masking.strategy, Strategy::Wrong | Strategy::OnlyOne) {
            ui.disable();
        }
        let help =
            "The probability at or below which a word counts as unconfident. The paper uses 0.2.";
        let label = ui.label("ε").on_hover_text(help);
        ui.spacing_mut().slider_width = 140.0;
        let slider = Slider::new(&mut self.masking.threshold, 0.0..=1.0).fixed_decimals(2);
        ui.add(slider.trailing_fill(true)).labelled_by(label.id);
    }

    /// Typing in it makes the sentence the user's own. Words that stay keep their masks.
    fn sentence_field(&mut self, ui: &mut Ui, sentence: &str) {
        let mut text = match self.origin {
            Origin::Typed(index) => self.typed.get(index).cloned().unwrap_or_default(),
            _ => sentence.split_whitespace().collect::<Vec<_>>().join(" "),
        };
        let before = text.clone();
        let field = TextEdit::singleline(&mut text).char_limit(2000).hint_text("Type any sentence");
        let field = ui.add(field.desired_width(ui.available_size_before_wrap().x - 8.0).margin(4));
        ui.ctx().accesskit_node_builder(field.id, |node| node.set_label("Sentence"));
        if !field.changed() {
            return;
        }
        let overrides = carried_over(&self.masking.overrides, &before, &text);
        if let Some((image, _)) = self.subject {
            self.turn_to((image, SentenceSource::Given(text.clone())));
        }
        self.masking.overrides = overrides;
        match self.origin {
            Origin::Typed(index) if index < self.typed.len() => self.typed[index] = text,
            _ => {
                self.typed.retain(|own| !own.trim().is_empty());
                self.origin = Origin::Typed(self.typed.len());
                self.typed.push(text);
            }
        }
    }
}

/// The `overrides` of the sentence `before`, at the positions that their words have in `after`.
fn carried_over(overrides: &Overrides, before: &str, after: &str) -> Overrides {
    let [before, after] = [before, after].map(|text| Vec::from_iter(plain_words(text)).join(" "));
    let (mut old, mut new, mut carried) = (0, 0, Vec::new());
    for (change, _) in diff::words(&before, &after) {
        let own = overrides.iter().filter(|(at, _)| *at == old && change == ChangeTag::Equal);
        carried.extend(own.map(|&(_, is_masked)| (new, is_masked)));
        old += usize::from(change != ChangeTag::Insert);
        new += usize::from(change != ChangeTag::Delete);
    }
    carried
}
