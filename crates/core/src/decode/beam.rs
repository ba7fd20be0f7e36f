//! The beam of one flow, and how one step of beam search extends and prunes it.
//!
//! A *slot* is a place in the beam. Slot `j` of one flow is the partner of slot `j` of the other.

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::{
    DecodeOptions, Endings, LengthPenalty, Sentence,
    predictions::{Next, PENALTY, Prediction, Request},
    trace::{Candidate, Fate, FlowTrace, Slot, Step},
};
use crate::{
    model::ModelCard,
    text::{EOS, Vocabulary},
};

#[derive(Clone, Default)]
struct Hypothesis {
    /// The start token, then one for each step.
    tokens: Vec<u32>,
    logps: Vec<f32>,
    /// The slot that it had after each step.
    path: Vec<usize>,
    sum: f32,
    has_ended: bool,
}

/// A hypothesis followed by one more token: a candidate for the next beam.
#[derive(Clone, Copy)]
struct Extension {
    parent: usize,
    /// The token's rank among the next tokens of its parent.
    rank: usize,
    token: u32,
    logp: f32,
    sum: f32,
    /// It repeats a pinned word only so that every slot of the other flow has a partner.
    is_copy: bool,
}

/// The settings of one step, which all flows share.
pub struct StepRules<'a> {
    pub options: &'a DecodeOptions,
    pub vocabulary: &'a Vocabulary,
    pub banned: &'a [u32],
    pub is_last: bool,
    pub has_partner: bool,
    /// Whether a hypothesis that has ended emits only end tokens. This applies only to a beam of
    /// one.
    pub pads_after_end: bool,
}

impl<'a> StepRules<'a> {
    pub fn new(
        card: &'a ModelCard,
        options: &'a DecodeOptions,
        banned: &'a [u32],
        is_last: bool,
    ) -> Self {
        let pads_after_end =
            card.architecture.capabilities().pads_after_end && options.slots() == 1;
        Self {
            options,
            vocabulary: &card.vocabulary,
            banned,
            is_last,
            has_partner: card.architecture.has_partner(),
            pads_after_end,
        }
    }
}

pub struct Beam {
    slots: Vec<Hypothesis>,
    /// The tokens that this flow must write first.
    pinned: Vec<u32>,
    record: FlowTrace,
}

impl Beam {
    pub fn new(card: &ModelCard, flow: usize, pinned: &[u32]) -> Self {
        let direction = card.architecture.flows.directions()[flow];
        let start = Hypothesis { tokens: vec![card.start_token(flow)], ..Default::default() };
        Self {
            slots: vec![start],
            pinned: pinned.to_vec(),
            record: FlowTrace { direction, steps: vec![], finished: vec![] },
        }
    }

    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    pub fn prefix(&self, slot: usize) -> &[u32] {
        &self.slots[slot].tokens
    }

    /// Whether the search can stop: no unfinished hypothesis can still beat the best finished one.
    /// Without a length penalty, a score can only fall.
    pub fn is_settled(&self, penalty: LengthPenalty) -> bool {
        let best = self.record.finished.first().map(|sentence| sentence.beam_score);
        let is_beaten = |slot: &Hypothesis| {
            penalty == LengthPenalty::None && best.is_some_and(|best| best >= slot.sum)
        };
        self.slots.iter().all(|slot| slot.has_ended || is_beaten(slot))
    }

    /// What the hypothesis in `slot` needs to know for its next step.
    pub fn request(
        &self,
        rules: &StepRules<'_>,
        slot: usize,
        sampler: Option<&mut ChaCha8Rng>,
    ) -> Request {
        let hypothesis = &self.slots[slot];
        let mut penalised =
            Vec::from_iter(rules.vocabulary.unknown().filter(|_| rules.options.slots() > 1));
        penalised.extend(rules.vocabulary.start_tokens().chain(rules.banned.iter().copied()));
        if rules.options.endings == Endings::Block {
            self.block_dangling(rules, hypothesis, &mut penalised);
        }
        let next = match sampler {
            _ if rules.pads_after_end && hypothesis.has_ended => Next::End,
            Some(sampler) => Next::Sample(sampler.random()),
            None => Next::Best,
        };
        let pinned = self.pinned.get(hypothesis.logps.len()).copied().filter(|_| slot == 0);
        Request { penalised, next, pinned }
    }

    /// Takes one step, given the answer to each slot's [`Self::request`]. If they come with
    /// attention, the step is recorded.
    pub fn advance(&mut self, rules: &StepRules<'_>, predictions: Vec<Prediction>) {
        let word = |token| rules.vocabulary.word(token).to_owned();
        let (width, pinned) = (rules.options.slots(), predictions[0].pinned);
        let mut extensions = self.rank_extensions(&predictions);
        let mut slots = Vec::new();
        for (slot, (top, attention)) in
            predictions.into_iter().filter_map(|it| it.shown).enumerate()
        {
            let top_words = top.into_iter().map(|(token, logp)| (word(token), logp)).collect();
            slots.push(Slot { partner: rules.has_partner.then_some(slot), top_words, attention });
        }

        if let Some(word) = pinned {
            extensions = self.pin(word, extensions, width);
        }
        extensions.truncate(2 * width);
        let kept = extensions.iter().take(width).enumerate();
        let (next, fates): (Vec<_>, Vec<_>) =
            kept.map(|(slot, extension)| self.extend(rules, slot, extension)).unzip();
        self.slots = next;

        if !slots.is_empty() {
            let candidates = extensions.iter().enumerate().map(|(index, extension)| Candidate {
                parent: extension.parent,
                word: word(extension.token),
                is_end: extension.token == EOS,
                logp: extension.logp,
                sum: extension.sum,
                fate: fates.get(index).copied().unwrap_or(Fate::Pruned),
            });
            self.record.steps.push(Step { slots, candidates: candidates.collect() });
        }
    }

    /// Each slot's best next tokens, sorted by their new summed log-probability. Ties go by rank
    /// within the parent, and then by parent.
    fn rank_extensions(&self, predictions: &[Prediction]) -> Vec<Extension> {
        let mut extensions = Vec::new();
        for (parent, (slot, prediction)) in self.slots.iter().zip(predictions).enumerate() {
            extensions.extend(prediction.next.iter().enumerate().map(|(rank, &(token, logp))| {
                Extension { parent, rank, token, logp, sum: slot.sum + logp, is_copy: false }
            }));
        }
        extensions.sort_by(|a, b| b.sum.total_cmp(&a.sum).then(a.rank.cmp(&b.rank)));
        extensions
    }

    /// Fills every slot with a pinned token. The `free` extensions, which the flow would have
    /// chosen, follow it, so that the trace shows them as pruned.
    fn pin(&self, (token, logp): (u32, f32), free: Vec<Extension>, width: usize) -> Vec<Extension> {
        let pinned = (0..width.min(free.len())).map(|rank| {
            let sum = if rank == 0 { self.slots[0].sum + logp } else { -PENALTY };
            Extension { parent: 0, rank, token, logp, sum, is_copy: rank > 0 }
        });
        let overruled = free.iter().filter(|extension| {
            free.len() >= width && extension.parent == 0 && extension.token != token
        });
        pinned.chain(overruled.copied()).collect()
    }

    /// Forbids ending on a dangling word such as "with": no EOS after one, and none as the last
    /// word.
    fn block_dangling(&self, rules: &StepRules<'_>, slot: &Hypothesis, penalised: &mut Vec<u32>) {
        let dangles = |token| {
            rules.options.dangling_words.blocks(self.record.direction, rules.vocabulary.word(token))
        };
        if slot.tokens.last().copied().is_some_and(dangles) {
            penalised.push(EOS);
        }
        if rules.is_last {
            penalised.extend((0..rules.vocabulary.size() as u32).filter(|&token| dangles(token)));
        }
    }

    /// The hypothesis that `by` makes. One that has ended goes on generating, because its partner
    /// goes on attending to it.
    fn extend(&mut self, rules: &StepRules<'_>, slot: usize, by: &Extension) -> (Hypothesis, Fate) {
        let mut child = self.slots[by.parent].clone();
        child.tokens.push(by.token);
        child.logps.push(by.logp);
        child.path.push(slot);
        child.sum = by.sum;
        child.has_ended |= by.is_copy;
        let ends = by.token == EOS || rules.is_last;
        let fate = match (child.has_ended, ends) {
            (true, _) => Fate::Filler,
            (false, true) => Fate::Finished,
            (false, false) => Fate::Kept,
        };
        if fate == Fate::Finished {
            self.finish(rules, &child);
        }
        if ends {
            child.sum = -PENALTY;
            child.has_ended = true;
        }
        (child, fate)
    }

    fn finish(&mut self, rules: &StepRules<'_>, hypothesis: &Hypothesis) {
        let tokens = hypothesis.tokens[1..].iter().take_while(|&&token| token != EOS);
        let words: Vec<_> = tokens.map(|&token| rules.vocabulary.word(token).to_owned()).collect();
        // An empty sentence is scored by its end token.
        let scored = &hypothesis.logps[..words.len().max(1)];
        let sentence = Sentence {
            direction: self.record.direction,
            beam_score: hypothesis.sum
                / rules.options.length_penalty.divisor(hypothesis.logps.len()),
            choice_score: scored.iter().sum::<f32>() / scored.len() as f32,
            words,
            logps: hypothesis.logps.clone(),
            path: hypothesis.path.clone(),
        };
        let finished = &mut self.record.finished;
        let rank = finished.partition_point(|other| other.beam_score >= sentence.beam_score);
        finished.insert(rank, sentence);
    }

    pub fn into_record(self) -> FlowTrace {
        self.record
    }
}
