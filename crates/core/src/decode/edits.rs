//! What-if edits of a search: words that a flow must write, words that it must not, and regions
//! that it cannot see.

use serde::{Deserialize, Serialize};

use super::bans::{Bans, exact_token};
use crate::{
    Error, Result,
    model::ModelCard,
    text::{EOS_WORD, JOINER, Vocabulary},
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Edits {
    /// For each flow, what it must write first, in generation order. This may close with the EOS.
    /// A model that writes pieces may continue the last word only if that ends with [`JOINER`].
    pub pinned: [Vec<String>; 2],
    /// Words that no flow may choose, unless they are pinned.
    pub banned: Vec<String>,
    /// Regions that are taken out of the image before it is encoded.
    pub hidden: Vec<usize>,
}

/// The words of some [`Edits`] as tokens.
pub struct EditTokens {
    pub pinned: [Vec<u32>; 2],
    /// Whether the last pinned word may be continued.
    pub is_open: bool,
    pub bans: Bans,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Refuses edits that contradict each other, or that leave no sentence.
    pub fn check(&self) -> Result<()> {
        for pinned in &self.pinned {
            if let Some(word) = pinned.iter().find(|word| self.banned.contains(word)) {
                let cause = format!("“{word}” cannot be both forced and banned");
                return Err(Error::new(cause, "Take it out of one of them"));
            }
            match pinned.iter().position(|word| word == EOS_WORD) {
                Some(0) => {
                    return Err(Error::new("a sentence needs a word before it ends", "Add one"));
                }
                Some(at) if at + 1 < pinned.len() => {
                    return Err(Error::new(
                        "(end) cannot stand between words",
                        "Move or remove it",
                    ));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Fails on a word that the model cannot write, and on more words than it can.
    pub fn check_words(&self, card: &ModelCard) -> Result<()> {
        // A pretrained model can spell any word.
        if card.pretrained.is_some() {
            Ok(())
        } else {
            self.tokens(card, card.max_length).map(drop)
        }
    }

    pub(super) fn tokens(&self, card: &ModelCard, max_length: usize) -> Result<EditTokens> {
        let vocabulary = &card.vocabulary;
        let [first, second] = self.pinned.each_ref().map(|words| pinned_tokens(vocabulary, words));
        let pinned = [first?, second?];
        if pinned.iter().any(|tokens| tokens.len() > max_length) {
            let unit = if card.pretrained.is_some() { "tokens" } else { "words" };
            return Err(Error::new(
                format!("a flow writes at most {max_length} {unit}"),
                "Pin fewer",
            ));
        }
        let is_open = self.pinned[0].last().is_some_and(|last| last.ends_with(JOINER));
        Ok(EditTokens { pinned, is_open, bans: Bans::new(vocabulary, &self.banned)? })
    }
}

/// A piece that the vocabulary has is kept as it is, so that pinning a hypothesis repeats it.
fn pinned_tokens(vocabulary: &Vocabulary, words: &[String]) -> Result<Vec<u32>> {
    let mut tokens = Vec::new();
    for word in words {
        let word = word.trim_end_matches(JOINER);
        match (exact_token(vocabulary, word), vocabulary.subwords()) {
            (Ok(token), _) => tokens.push(token),
            (Err(unknown), None) => return Err(unknown),
            (Err(_), Some(_)) => tokens.extend(vocabulary.typed_tokens(word)?),
        }
    }
    Ok(tokens)
}

impl super::Trace {
    /// Inserts the hidden regions into the trace with zero attention, so that region indices are
    /// those of the whole image.
    #[doc(hidden)]
    pub fn restore_hidden(&mut self, all: &[crate::images::regions::Place]) {
        let (hidden, visible) = (&self.edits.hidden, self.regions.len());
        let slots =
            self.flows.iter_mut().flat_map(|flow| &mut flow.steps).flat_map(|it| &mut it.slots);
        let lists = slots.map(|slot| &mut slot.attention.regions);
        for list in lists.chain(&mut self.caption.evidence).chain(&mut self.caption.attention) {
            *list = list
                .chunks(visible)
                .flat_map(|row| with_zeros_at(hidden, row, all.len()))
                .collect();
        }
        self.regions = all.to_vec();
    }
}

/// Spreads the values of the `visible` regions over all `count` regions, with zeros for the `hidden`.
pub fn with_zeros_at(hidden: &[usize], visible: &[f32], count: usize) -> Vec<f32> {
    let mut values = visible.iter().copied();
    let value = |region| if hidden.contains(&region) { 0.0 } else { values.next().unwrap_or(0.0) };
    (0..count).map(value).collect()
}
