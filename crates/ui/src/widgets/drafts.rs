//! The texts that the caption editor can start from, and those that were typed and not saved.

use boustro_core::ImageId;
use boustro_engine::{
    CaptionSource, Image, NoAnswer, System,
    queries::{Decoded, ModelText},
};

use super::caption_text::confidence_after_editing;
use crate::state::{Browsing, SearchState, Source, caption_query, saving::DataKey};

#[derive(Clone, Default, PartialEq)]
pub struct Start {
    pub text: String,
    /// Whether that is a reference, which saving then replaces.
    pub is_reference: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct Draft {
    pub text: String,
    /// The text that it started from.
    pub start: Start,
    pub is_typed: bool,
    /// The last offer of the model's that was taken into it.
    pub taken: Option<ModelText>,
}

impl Draft {
    fn of(text: String, is_reference: bool) -> Self {
        Self { start: Start { text: text.clone(), is_reference }, text, ..Self::default() }
    }

    /// Whether losing it would lose some of the user's work.
    pub fn is_work(&self) -> bool {
        self.is_typed && !self.text.trim().is_empty() && self.text != self.start.text
    }
}

/// The photo that a draft is for.
#[derive(Clone)]
pub struct Subject {
    pub image: Image,
    /// Once it has arrived, the id. It still holds when photos are added and the indices change.
    pub id: Option<(DataKey, ImageId)>,
}

impl Subject {
    pub fn open_in(browsing: &Browsing) -> Option<Self> {
        let id = browsing
            .opened
            .data()
            .map(DataKey::of)
            .zip(browsing.record().map(|record| record.id.clone()));
        Some(Self { image: browsing.opened.image_at(browsing.list.image?)?, id })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.image.is_same(other.image) || (self.id.is_some() && self.id == other.id)
    }
}

/// The texts that a caption can start from, each with its name.
pub struct Choices {
    pub all: Vec<(String, Draft)>,
    /// Whether the first is known to stay the first.
    pub has_first: bool,
    /// Those that the open model wrote.
    pub of_model: Vec<ModelText>,
}

impl Choices {
    /// The references, the captions of results files, the model's caption and other finalist under
    /// the current λ and what-if edits, and a blank. Each of `typed` follows the one that it began as.
    pub fn of(
        browsing: &mut Browsing,
        search: &mut SearchState,
        image: usize,
        mut typed: Vec<Draft>,
    ) -> Self {
        let references = browsing.record().into_iter().flat_map(|record| &record.references);
        let mut all = Vec::from_iter(references.enumerate().map(|(index, text)| {
            (format!("Reference {}", index + 1), Draft::of(text.clone(), true))
        }));
        let (mut has_first, mut other_files) = (browsing.record().is_some(), Vec::new());
        for index in 0..browsing.opened.results.len() {
            let system =
                System { source: CaptionSource::Results(index), options: Default::default() };
            let reply =
                caption_query(browsing.opened, image, system).map(|it| browsing.engine.ask(it));
            let is_in_gallery = browsing.list.source() == Source::Results(index);
            match reply {
                Some(Ok(Some(text))) => {
                    let name = Source::Results(index).name(browsing.opened).to_owned();
                    if is_in_gallery { &mut all } else { &mut other_files }
                        .push((name, Draft::of(text, false)));
                }
                Some(Err(NoAnswer::Pending)) if is_in_gallery && all.is_empty() => {
                    has_first = false
                }
                _ => {}
            }
        }
        let decoded = browsing.decoding(search).decoded();
        has_first &= !all.is_empty() || !matches!(decoded, Err(NoAnswer::Pending));
        let mut of_model = Vec::new();
        if let Ok(Decoded { trace, .. }) = decoded {
            let caption = &trace.caption;
            let is_other =
                |&flow: &usize| caption.finalists[flow].text() != caption.winner().text();
            let others = (0..caption.finalists.len()).filter(is_other);
            for flow in [caption.chosen].into_iter().chain(others) {
                let (text, direction) =
                    (caption.finalists[flow].text(), trace.flows[flow].direction);
                let writer = if trace.edits.is_empty() { "Model" } else { "What if" };
                all.push((format!("{writer}, {direction}"), Draft::of(text.clone(), false)));
                of_model.push(ModelText {
                    text,
                    is_cut: flow == caption.chosen && caption.is_cut(),
                    confidence: browsing.decoding(search).word_confidences(&trace, flow),
                });
            }
        }
        all.extend(other_files);
        has_first &= !all.is_empty();
        all.push(("A blank line".to_owned(), Draft::default()));

        typed.sort_by(|one, other| other.text.cmp(&one.text));
        for draft in typed {
            let origin = all.iter().position(|(_, it)| !it.is_typed && it.start == draft.start);
            all.insert(origin.unwrap_or(all.len() - 1) + 1, ("Typed".to_owned(), draft));
        }
        Self { all, has_first, of_model }
    }

    /// The confidence of the words that `draft` has from a model's text. Empty if it has none.
    pub fn confidence_of(&self, draft: &Draft, text: &str) -> Vec<f32> {
        let start = self.of_model.iter().find(|it| it.text == draft.start.text);
        let origin = draft.taken.as_ref().or(start.filter(|_| !draft.start.is_reference));
        origin.map_or(Vec::new(), |origin| confidence_after_editing(origin.into(), text))
    }
}
