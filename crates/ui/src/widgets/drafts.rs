//! The texts that the caption editor can start from, and those that were typed and not saved.

use boustro_core::ImageId;
use boustro_engine::{CaptionSource, Image, NoAnswer, System};

use crate::state::{Source, Workspace, caption_query, saving::DataKey};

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
}

impl Draft {
    fn of(text: String, is_reference: bool) -> Self {
        Self { start: Start { text: text.clone(), is_reference }, text, is_typed: false }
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
    pub fn open_in(workspace: &Workspace) -> Option<Self> {
        let id = workspace
            .opened
            .data()
            .map(DataKey::of)
            .zip(workspace.record().map(|record| record.id.clone()));
        Some(Self { image: workspace.opened.image_at(workspace.list.image?)?, id })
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
}

impl Choices {
    /// The references, the captions of results files, the model's caption and other finalist under
    /// the current λ and what-if edits, and a blank. Each of `typed` follows the one that it began as.
    pub fn of(workspace: &mut Workspace, image: usize, mut typed: Vec<Draft>) -> Self {
        let references = workspace.record().into_iter().flat_map(|record| &record.references);
        let mut all = Vec::from_iter(references.enumerate().map(|(index, text)| {
            (format!("Reference {}", index + 1), Draft::of(text.clone(), true))
        }));
        let (mut has_first, mut other_files) = (workspace.record().is_some(), Vec::new());
        for index in 0..workspace.opened.results.len() {
            let system =
                System { source: CaptionSource::Results(index), options: Default::default() };
            let reply =
                caption_query(&workspace.opened, image, system).map(|it| workspace.engine.ask(it));
            let is_in_gallery = workspace.list.source() == Source::Results(index);
            match reply {
                Some(Ok(Some(text))) => {
                    let name = Source::Results(index).name(&workspace.opened).to_owned();
                    if is_in_gallery { &mut all } else { &mut other_files }
                        .push((name, Draft::of(text, false)));
                }
                Some(Err(NoAnswer::Pending)) if is_in_gallery && all.is_empty() => {
                    has_first = false
                }
                _ => {}
            }
        }
        let decoded = workspace.decoding().decoded();
        has_first &= !all.is_empty() || !matches!(decoded, Err(NoAnswer::Pending));
        if let Ok(decoded) = decoded {
            let (caption, edits) = (&decoded.trace.caption, &decoded.trace.edits);
            let others =
                caption.finalists.iter().filter(|other| other.text() != caption.winner().text());
            for sentence in [caption.winner()].into_iter().chain(others) {
                let writer = if edits.is_empty() { "Model" } else { "What if" };
                all.push((
                    format!("{writer}, {}", sentence.direction),
                    Draft::of(sentence.text(), false),
                ));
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
        Self { all, has_first }
    }
}
