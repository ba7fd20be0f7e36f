//! Why a given sentence is not the caption: the search was not allowed to write it, missed it, or
//! ranks it lower.
//!
//! Each flow in turn is pinned to the whole sentence while its partner searches freely, as it
//! would have if the flow had found the sentence by itself. The total is then compared with that
//! of the flow's own finalist.

use serde::{Deserialize, Serialize};

use super::{Captioner, DecodeOptions, Encoded, Sentence};
use crate::{Direction, Result, text::EOS_WORD};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub flows: Vec<Totals>,
    /// The flow whose finalist is the caption.
    pub chosen: usize,
    pub verdict: Verdict,
}

/// Sums of log-probabilities, with the end token.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub direction: Direction,
    pub sentence: f32,
    pub finalist: f32,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    IsCaption,
    /// It is this flow's finalist, and lost to the other's.
    Lost(Direction),
    /// This flow gives it a higher total than its finalist.
    Missed(Direction),
    RankedLower,
    /// It has a banned word.
    Banned,
    /// Each flow is pinned to other words.
    Pinned,
    /// It has a dangling word where the search allows none.
    Dangles,
}

impl Captioner {
    /// For the first image. Fails if the model cannot write the sentence.
    #[doc(hidden)]
    pub fn standing(
        &self,
        encoded: &Encoded,
        options: &DecodeOptions,
        text: &str,
    ) -> Result<Standing> {
        let (free, (words, _)) =
            (self.caption_encoded(encoded, options)?, self.card().tokenise(text)?);
        let is_it =
            |finalist: &Sentence| finalist.words == finalist.direction.reorder(words.clone());
        let (mut flows, mut obstacles) = (Vec::new(), Vec::new());
        for (flow, finalist) in free.finalists.iter().enumerate() {
            let mut pinned = options.clone();
            let ended =
                finalist.direction.reorder(words.clone()).into_iter().chain([EOS_WORD.into()]);
            pinned.edits.pinned[flow] = ended.take(self.card().max_length).collect();
            obstacles.push(self.obstacle(options, flow, &pinned.edits.pinned[flow]));
            let sentence = match is_it(finalist) {
                true => finalist.beam_score,
                false => self.caption_encoded(encoded, &pinned)?.finalists[flow].beam_score,
            };
            flows.push(Totals {
                direction: finalist.direction,
                sentence,
                finalist: finalist.beam_score,
            });
        }
        let found = free.finalists.iter().find(|finalist| is_it(finalist));
        let mut allowed = flows.iter().zip(&obstacles).filter(|(_, obstacle)| obstacle.is_none());
        let missed = allowed.find(|(flow, _)| flow.sentence > flow.finalist);
        let verdict = match (found, missed) {
            _ if is_it(free.winner()) => Verdict::IsCaption,
            (Some(finalist), _) => Verdict::Lost(finalist.direction),
            (None, Some((flow, _))) => Verdict::Missed(flow.direction),
            (None, None) => {
                // A pin concerns one flow only, so any other obstacle says more.
                let all = obstacles.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default();
                all.into_iter()
                    .min_by_key(|it| *it == Verdict::Pinned)
                    .unwrap_or(Verdict::RankedLower)
            }
        };
        Ok(Standing { flows, chosen: free.chosen, verdict })
    }

    /// Why `flow` may not write these words, which are in its order and close with the end token.
    fn obstacle(
        &self,
        options: &DecodeOptions,
        flow: usize,
        written: &[String],
    ) -> Option<Verdict> {
        let (card, pinned) = (self.card(), &options.edits.pinned[flow]);
        let Some(free) = written.strip_prefix(&pinned[..]) else { return Some(Verdict::Pinned) };
        if free.iter().any(|word| options.edits.banned.contains(word)) {
            return Some(Verdict::Banned);
        }
        let own = card.architecture.flows.directions()[flow];
        let other = if own == Direction::L2r { Direction::R2l } else { Direction::L2r };
        let blocks = |direction, word: Option<&String>| {
            word.is_some_and(|word| options.dangling_words.blocks(direction, word))
        };
        let stops_badly = options.blocks_stops(card)
            && !free.is_empty()
            && blocks(own, written.iter().rfind(|word| *word != EOS_WORD));
        let starts_badly =
            options.blocks_starts(card) && pinned.is_empty() && blocks(other, written.first());
        (stops_badly || starts_badly).then_some(Verdict::Dangles)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Dataset, Endings, Model};

    #[test]
    fn a_sentence_that_the_options_rule_out_was_not_missed() {
        let captioner = Captioner::from(Model::open("cbtrans").unwrap());
        let regions = Dataset::bundled().unwrap().regions(0).unwrap();
        let caption = captioner.caption(&regions, &DecodeOptions::default()).unwrap().text;
        let encoded = captioner.encode(&[regions]).unwrap();
        let verdict = |text: &str, change: &dyn Fn(&mut DecodeOptions)| {
            let mut options = DecodeOptions::default();
            change(&mut options);
            captioner.standing(&encoded, &options, text).unwrap().verdict
        };
        let word = caption.split(' ').nth(1).unwrap();
        assert_eq!(verdict(&caption, &|it| it.edits.banned = vec![word.into()]), Verdict::Banned);
        let pins = [vec!["zebra".to_owned()], vec!["zebra".to_owned()]];
        assert_eq!(verdict(&caption, &|it| it.edits.pinned = pins.clone()), Verdict::Pinned);
        assert_eq!(verdict("of a horse with", &|it| it.endings = Endings::Block), Verdict::Dangles);
    }

    #[test]
    fn what_a_wide_beam_finds_was_missed_by_a_greedy_search() {
        let captioner = Captioner::from(Model::open("cbtrans").unwrap());
        let (dataset, mut missed) = (Dataset::bundled().unwrap(), 0);
        // At λ = 0 a total does not depend on the partner, so it is known from the wide search.
        let at = |beam| DecodeOptions { beam, lambda: Some(0.0), ..DecodeOptions::default() };
        for image in 0..6 {
            let regions = dataset.regions(image).unwrap();
            let [greedy, wide] = [1, 5].map(|beam| captioner.caption(&regions, &at(beam)).unwrap());
            // A greedy search can write UNK, which cannot be typed.
            if greedy.text.contains("UNK") {
                continue;
            }
            let encoded = captioner.encode(&[regions]).unwrap();
            let standing = |text: &str| captioner.standing(&encoded, &at(1), text).unwrap();
            assert_eq!(standing(&greedy.text).verdict, Verdict::IsCaption);
            assert_eq!(standing("a a table a table").verdict, Verdict::RankedLower);

            let better = &wide.finalists[0];
            let Standing { flows, verdict, .. } = standing(&better.text());
            assert!((flows[0].sentence - better.beam_score).abs() < 1e-3);
            if better.beam_score > greedy.finalists[0].beam_score + 1e-3
                && better.text() != greedy.finalists[1].text()
            {
                assert_eq!(verdict, Verdict::Missed(Direction::L2r));
                missed += 1;
            }
        }
        assert!(missed > 0);
    }
}
