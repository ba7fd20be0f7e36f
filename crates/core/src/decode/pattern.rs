//! Patterns such as "a dog ... in the snow": words that a caption must have, in order, with gaps
//! between them that hold any words or none.

use crate::{Direction, Error, Result, model::MAX_LENGTH, text::Vocabulary};

/// The words of a pattern as they were typed, and its gaps.
#[derive(Debug, Clone, PartialEq)]
pub struct Pattern {
    pub words: Vec<String>,
    /// Whether there is a gap before each word, and then whether there is one after the last.
    gaps: Vec<bool>,
}

impl Pattern {
    /// A gap is three or more dots, or the ellipsis that phones and word processors make of them.
    pub fn parse(text: &str) -> Result<Self> {
        let (mut words, mut gaps) = (Vec::new(), vec![false]);
        for (index, part) in text.replace('…', "...").split("...").enumerate() {
            gaps[words.len()] |= index > 0;
            let part = if index > 0 { part.trim_start_matches('.') } else { part };
            words.extend(part.split_whitespace().map(str::to_owned));
            gaps.resize(words.len() + 1, false);
        }
        if gaps == [false] {
            let remedy = "Write words, with ... for any others, such as: a dog ... in the snow";
            return Err(Error::new("the pattern is empty", remedy));
        }
        if words.len() >= MAX_LENGTH {
            let cause = format!("the pattern has {} words", words.len());
            return Err(Error::new(cause, format!("Use fewer than {MAX_LENGTH}")));
        }
        Ok(Self { words, gaps })
    }

    /// The pattern that asks for `words` in this order, with gaps all around them.
    pub fn around(words: &str) -> String {
        words.split_whitespace().fold("...".to_owned(), |text, word| format!("{text} {word} ..."))
    }

    /// For each word of `caption`, whether it is one of the pattern's. `None` if it does not fit.
    pub fn find_in(&self, caption: &str) -> Option<Vec<bool>> {
        // One way of reaching each count of pattern words, for the caption's words so far.
        let mut ways: Vec<Option<Vec<bool>>> = vec![None; self.gaps.len()];
        ways[0] = Some(Vec::new());
        for word in caption.split_whitespace() {
            let extended =
                |met: usize, is_typed| Some([ways[met].as_deref()?, &[is_typed]].concat());
            let reach = |met: usize| {
                let is_next = met > 0 && self.words[met - 1] == word;
                let in_gap = self.gaps[met].then(|| extended(met, false)).flatten();
                in_gap.or_else(|| is_next.then(|| extended(met - 1, true))?)
            };
            ways = (0..self.gaps.len()).map(reach).collect();
        }
        ways.pop()?
    }

    /// The pattern as the flow of `direction` meets it.
    pub(super) fn for_flow(
        &self,
        direction: Direction,
        vocabulary: &Vocabulary,
    ) -> Result<Constraint> {
        let (mut words, mut tokens, mut gaps) = (Vec::new(), Vec::new(), Vec::new());
        let word_gaps = direction.reorder(self.gaps.iter().copied());
        for (word, &gap) in direction.reorder(&self.words).into_iter().zip(&word_gaps) {
            let own = vocabulary.typed_tokens(word)?;
            gaps.extend((0..own.len()).map(|piece| gap && piece == 0));
            words.extend(match vocabulary.subwords() {
                Some(_) => vocabulary.pieces(&own),
                None => vec![word.clone()],
            });
            tokens.extend(own);
        }
        gaps.extend(word_gaps.last());
        Ok(Constraint { words, tokens, gaps, end: vocabulary.end() })
    }
}

/// A [`Pattern`] in one flow's generation order, token by token. A hypothesis's progress is `met`,
/// the number of these tokens that it has written.
#[derive(Clone)]
pub struct Constraint {
    /// How each token is written in the caption: a word as it was typed, or a piece of it.
    pub words: Vec<String>,
    tokens: Vec<u32>,
    gaps: Vec<bool>,
    end: u32,
}

impl Constraint {
    /// The token that takes a hypothesis further: the next word, or the EOS where no gap follows
    /// the last.
    pub fn next_token(&self, met: usize) -> Option<u32> {
        self.tokens.get(met).copied().or((!self.gaps[met]).then_some(self.end))
    }

    /// Whether a hypothesis may put `token` into a gap, if it has `steps_left` after that.
    pub fn allows(&self, met: usize, token: u32, steps_left: usize) -> bool {
        let missing = self.tokens.len() - met;
        // Where a gap follows the next word, it is never worse to count that word as met.
        let is_next = missing > 0 && token == self.tokens[met] && self.gaps[met + 1];
        self.gaps[met] && missing <= steps_left && (token != self.end || missing == 0) && !is_next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_gap_reads_the_same() {
        let clean = Pattern::parse("a dog ... Rex ...").unwrap();
        assert_eq!((clean.words.len(), &clean.gaps[..]), (3, &[false, false, true, true][..]));
        for text in ["a dog...Rex…", " a  dog … ... Rex .... ", "a dog.... Rex......"] {
            assert_eq!(Pattern::parse(text).as_ref(), Ok(&clean), "{text}");
        }
        assert!(Pattern::parse(" ").is_err() && Pattern::parse("...").unwrap().words.is_empty());
        assert_eq!(Pattern::around(" red  ball"), "... red ... ball ...");
    }

    #[test]
    fn a_caption_fits_if_it_has_the_words_in_order_and_others_only_in_gaps() {
        let find = |pattern, caption| Pattern::parse(pattern).unwrap().find_in(caption);
        assert_eq!(find("... a cat", "a dog a cat"), Some(vec![false, false, true, true]));
        assert_eq!(find("a ... dog ...", "a dog"), Some(vec![true, true]));
        for pattern in ["dog ...", "... dog", "... cat ... dog ...", "a cat", "... dog cat ..."] {
            assert_eq!(find(pattern, "a dog a cat"), None, "{pattern}");
        }
    }
}
