//! What-if edits of a search: words that a flow must write, words that it must not, and regions
//! that it cannot see.

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    model::ModelCard,
    text::{EOS, EOS_WORD},
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Edits {
    /// For each flow, what it must write first, in generation order. This may close with the EOS.
    pub pinned: [Vec<String>; 2],
    /// Words that no flow may choose, unless they are pinned.
    pub banned: Vec<String>,
    /// Regions that are taken out of the image before it is encoded.
    pub hidden: Vec<usize>,
}

/// The words of some [`Edits`] as tokens.
pub struct EditTokens {
    pub pinned: [Vec<u32>; 2],
    pub banned: Vec<u32>,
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
    pub fn tokens(&self, card: &ModelCard) -> Result<EditTokens> {
        let token = |word: &String| match card.vocabulary.token(word) {
            _ if word == EOS_WORD => Ok(EOS),
            Some(token) if card.vocabulary.word(token) == word => Ok(token),
            _ => Err(Error::new(format!("the model does not know “{word}”"), "Use another word")),
        };
        if self.pinned.iter().any(|words| words.len() > card.max_length) {
            return Err(Error::new(
                format!("a flow writes at most {} words", card.max_length),
                "Pin fewer",
            ));
        }
        let [first, second, banned] = [&self.pinned[0], &self.pinned[1], &self.banned]
            .map(|words| words.iter().map(token).collect::<Result<_>>());
        Ok(EditTokens { pinned: [first?, second?], banned: banned? })
    }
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
