//! The beam of one flow, and how one step of beam search extends and prunes it.
//!
//! A *slot* is a place in the beam. Slot `j` of one flow is the partner of slot `j` of the other.
//!
//! When a pattern is filled, hypotheses compete only with those that have written as many of its
//! words, as in grid beam search (Hokamp and Liu, 2017). Otherwise the unlikely words that the
//! pattern asks for would always be put off to the end.

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::{
    DecodeOptions, LengthPenalty, Sentence,
    edits::EditTokens,
    pattern::Constraint,
    predictions::{Next, PENALTY, Prediction, Request},
    trace::{Candidate, Fate, FlowTrace, Slot, Step},
};
use crate::{
    Direction,
    model::ModelCard,
    text::{Vocabulary, is_content_word, join_pieces, starts_sentence},
};

/// The fewest hypotheses for each count of a pattern's words, so that the flows have a choice.
const LEAST_FILL_WIDTH: usize = 3;

#[derive(Clone, Default)]
struct Hypothesis {
    /// The start token, then one for each step.
    tokens: Vec<u32>,
    logps: Vec<f32>,
    /// The slot that it had after each step.
    path: Vec<usize>,
    /// The steps at which it wrote the pattern's words.
    pattern_steps: Vec<usize>,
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
    /// It is kept only so that every slot of the other flow has a partner.
    is_copy: bool,
    /// Whether the token is the pattern's next word.
    meets_pattern: bool,
}

fn sort_best_first(extensions: &mut [Extension]) {
    extensions.sort_by(|a, b| b.sum.total_cmp(&a.sum));
}

/// The settings of one step, which all flows share.
pub struct StepRules<'a> {
    pub options: &'a DecodeOptions,
    pub vocabulary: &'a Vocabulary,
    edits: &'a EditTokens,
    /// The tokens that may not follow a typed word, because they would join on to it. After a pinned
    /// word these are letters and digits, and after a pattern's word also punctuation.
    continuations: Vec<u32>,
    /// The steps after this one.
    pub steps_left: usize,
    /// The hypotheses that are kept, for each count of a pattern's words.
    pub width: usize,
    pub repeat_penalty: f32,
    blocks_stops: bool,
    blocks_starts: bool,
    /// Whether the start of a second sentence counts as the end token.
    one_sentence: bool,
    pub has_partner: bool,
    /// Whether a hypothesis that has ended emits only end tokens. This applies only to a beam of
    /// one.
    pub pads_after_end: bool,
}

impl<'a> StepRules<'a> {
    pub fn new(
        card: &'a ModelCard,
        options: &'a DecodeOptions,
        edits: &'a EditTokens,
        is_filling: bool,
    ) -> Self {
        let widens = is_filling && options.sample.is_none();
        let pads_after_end =
            card.architecture.capabilities().pads_after_end && options.slots() == 1;
        let continuations = match card.vocabulary.subwords() {
            Some(_) if is_filling => card.vocabulary.continuations(|_| true),
            Some(_) if !edits.is_open => {
                card.vocabulary.continuations(|rest| rest.starts_with(char::is_alphanumeric))
            }
            _ => Vec::new(),
        };
        Self {
            options,
            vocabulary: &card.vocabulary,
            edits,
            continuations,
            steps_left: 0,
            width: options.slots().max(if widens { LEAST_FILL_WIDTH } else { 1 }),
            repeat_penalty: options.penalty(card),
            blocks_stops: options.blocks_stops(card),
            blocks_starts: options.blocks_starts(card),
            one_sentence: card.pretrained.as_ref().is_some_and(|it| it.one_sentence)
                && options.prompt.is_none()
                && !is_filling,
            has_partner: card.architecture.has_partner() && !is_filling,
            pads_after_end,
        }
    }

    /// The repeat penalty for writing `token` after `hypothesis`.
    fn penalty(&self, hypothesis: &Hypothesis, token: u32) -> f32 {
        let is_repeat = hypothesis.tokens[1..].contains(&token)
            && self.vocabulary.is_word(token)
            && is_content_word(self.vocabulary.word(token));
        if is_repeat { self.repeat_penalty } else { 0.0 }
    }
}

pub struct Beam {
    slots: Vec<Hypothesis>,
    /// The tokens that this flow must write first.
    pinned: Vec<u32>,
    constraint: Option<Constraint>,
    record: FlowTrace,
}

impl Beam {
    pub fn new(
        card: &ModelCard,
        flow: usize,
        pinned: &[u32],
        constraint: Option<Constraint>,
    ) -> Self {
        let direction = card.architecture.flows.directions()[flow];
        let start = Hypothesis { tokens: vec![card.start_token(flow)], ..Default::default() };
        Self {
            slots: vec![start],
            pinned: pinned.to_vec(),
            constraint,
            record: FlowTrace { direction, steps: vec![], finished: vec![] },
        }
    }

    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    /// With a pattern, the flows' beams differ in size. The last slot stands in for missing ones.
    fn hypothesis(&self, slot: usize) -> &Hypothesis {
        &self.slots[slot.min(self.slots.len() - 1)]
    }

    pub fn prefix(&self, slot: usize) -> &[u32] {
        &self.hypothesis(slot).tokens
    }

    /// The tokens of the hypothesis that is ahead, without its start and end tokens.
    pub fn leader(&self, end: u32) -> &[u32] {
        let tokens = &self.slots[0].tokens[1..];
        tokens.split(|&token| token == end).next().unwrap_or(tokens)
    }

    /// Whether the search can stop: no unfinished hypothesis can still beat the best finished one.
    /// Without a length penalty, a score can only fall.
    pub fn is_settled(&self, penalty: LengthPenalty) -> bool {
        // With a pattern, the runners-up are candidates too, and `fill_slots` drops the beaten.
        let best = self.record.finished.first().filter(|_| self.constraint.is_none());
        let best = best.map(|sentence| sentence.beam_score);
        let is_beaten = |slot: &Hypothesis| {
            penalty == LengthPenalty::None && best.is_some_and(|best| best >= slot.sum)
        };
        self.slots.iter().all(|slot| slot.has_ended || is_beaten(slot))
    }

    /// Which tokens to penalise for the hypothesis in `slot`, and how to choose its next ones.
    pub fn request(
        &self,
        rules: &StepRules<'_>,
        slot: usize,
        sampler: Option<&mut ChaCha8Rng>,
    ) -> Request {
        let hypothesis = self.hypothesis(slot);
        let mut penalised = Vec::from_iter(rules.vocabulary.unknown().filter(|_| rules.width > 1));
        penalised.extend(rules.vocabulary.input_tokens());
        penalised.extend(rules.edits.bans.after(rules.vocabulary, &hypothesis.tokens[1..]));
        let last_typed = hypothesis.pattern_steps.last().map_or(self.pinned.len(), |step| step + 1);
        if last_typed > 0 && last_typed == hypothesis.logps.len() {
            penalised.extend(&rules.continuations);
        }
        self.block_dangling(rules, hypothesis, &mut penalised);
        let mut repeats = hypothesis.tokens[1..].to_vec();
        repeats.retain(|&token| rules.penalty(hypothesis, token) > 0.0);
        repeats.sort_unstable();
        repeats.dedup();
        let next = match sampler {
            _ if rules.pads_after_end && hypothesis.has_ended => Next::End(rules.vocabulary.end()),
            Some(sampler) => Next::Sample(sampler.random()),
            None => Next::Best,
        };
        let pinned = match &self.constraint {
            Some(constraint) => constraint.next_token(hypothesis.pattern_steps.len()),
            None => self.pinned.get(hypothesis.logps.len()).copied().filter(|_| slot == 0),
        };
        Request { penalised, repeats, next, pinned }
    }

    /// Takes one step, given the answer to each slot's [`Self::request`]. If they come with
    /// attention, the step is recorded.
    pub fn advance(&mut self, rules: &StepRules<'_>, mut predictions: Vec<Prediction>) {
        predictions.truncate(self.slots.len());
        if rules.one_sentence {
            self.end_after_one_sentence(rules.vocabulary, &mut predictions);
        }
        let free = self.rank_extensions(&predictions);
        let (mut extensions, kept) = match (&self.constraint, predictions[0].pinned) {
            (Some(constraint), _) => self.fill_slots(rules, constraint, free, &predictions),
            (None, Some(word)) => (self.pin(word, free, rules.width), rules.width),
            (None, None) => (free, rules.width),
        };
        extensions.truncate(kept + rules.width);
        let kept = kept.min(extensions.len());
        let (next, fates): (Vec<_>, Vec<_>) =
            (0..kept).map(|slot| self.extend(rules, slot, &extensions[slot])).unzip();
        if predictions[0].shown.is_some() {
            self.record_step(rules, predictions, extensions, &fates);
        }
        self.slots = next;
    }

    /// Of each slot's next tokens that end its sentence or start another, keeps the best, as the end token.
    fn end_after_one_sentence(&self, vocabulary: &Vocabulary, predictions: &mut [Prediction]) {
        for (hypothesis, prediction) in self.slots.iter().zip(predictions) {
            let words = join_pieces(&vocabulary.pieces(&hypothesis.tokens[1..]));
            let Some((last, _)) = words.last() else { continue };
            let mut has_end = false;
            prediction.next.retain_mut(|(token, _)| {
                if starts_sentence(last, vocabulary.word(*token)) {
                    *token = vocabulary.end();
                }
                *token != vocabulary.end() || !std::mem::replace(&mut has_end, true)
            });
        }
    }

    /// `fates` are those of the first `extensions`, which were kept.
    fn record_step(
        &mut self,
        rules: &StepRules<'_>,
        predictions: Vec<Prediction>,
        mut extensions: Vec<Extension>,
        fates: &[Fate],
    ) {
        let word = |token| rules.vocabulary.word(token).to_owned();
        let (last_kept, listed) = (extensions[fates.len() - 1].sum, extensions.len());
        let mut slots = Vec::new();
        for (parent, (top, attention)) in
            predictions.into_iter().filter_map(|it| it.shown).enumerate()
        {
            // A word that only the repeat penalty kept out of the beam is listed too.
            let hypothesis = &self.slots[parent];
            for (rank, &(token, unpenalised)) in top.iter().enumerate() {
                let penalty = rules.penalty(hypothesis, token);
                let is_listed =
                    extensions.iter().any(|it| (it.parent, it.token) == (parent, token));
                let would_stay = !hypothesis.has_ended && hypothesis.sum + unpenalised > last_kept;
                if penalty > 0.0 && would_stay && !is_listed {
                    extensions.push(self.extension(parent, rank, (token, unpenalised - penalty)));
                }
            }
            let top_words = top.into_iter().map(|(token, logp)| (word(token), logp)).collect();
            slots.push(Slot { partner: rules.has_partner.then_some(parent), top_words, attention });
        }
        // They take the places of the worst others, so that a tree keeps its number of rows.
        let mut penalised = extensions.split_off(listed);
        sort_best_first(&mut penalised);
        penalised.truncate(rules.width.div_ceil(2));
        extensions.truncate((fates.len() + rules.width - penalised.len()).min(listed));
        extensions.extend(penalised);
        let candidates = extensions.iter().enumerate().map(|(index, extension)| {
            let parent = &self.slots[extension.parent];
            let typed = self.constraint.as_ref().filter(|_| extension.meets_pattern);
            Candidate {
                parent: extension.parent,
                word: typed.map_or_else(
                    || word(extension.token),
                    |it| it.words[parent.pattern_steps.len()].clone(),
                ),
                is_end: extension.token == rules.vocabulary.end(),
                logp: extension.logp,
                penalty: rules.penalty(parent, extension.token),
                sum: extension.sum,
                fate: fates.get(index).copied().unwrap_or(Fate::Pruned),
            }
        });
        let candidates = candidates.collect();
        self.record.steps.push(Step { slots, candidates });
    }

    fn extension(&self, parent: usize, rank: usize, (token, logp): (u32, f32)) -> Extension {
        let sum = self.slots[parent].sum + logp;
        Extension { parent, rank, token, logp, sum, is_copy: false, meets_pattern: false }
    }

    /// The extensions that fit the pattern, and how many of them, from the first on, are kept: the
    /// best for each count of its words.
    fn fill_slots(
        &self,
        rules: &StepRules<'_>,
        constraint: &Constraint,
        mut extensions: Vec<Extension>,
        predictions: &[Prediction],
    ) -> (Vec<Extension>, usize) {
        let met = |extension: &Extension| self.slots[extension.parent].pattern_steps.len();
        let filler = Extension { is_copy: true, ..extensions[0] };
        extensions.retain(|it| constraint.allows(met(it), it.token, rules.steps_left));
        extensions.extend(predictions.iter().enumerate().filter_map(|(parent, prediction)| {
            let next = self.extension(parent, 0, prediction.pinned?);
            Some(Extension { meets_pattern: next.token != rules.vocabulary.end(), ..next })
        }));
        // Without a length penalty a score can only fall, so these cannot join the best sentences.
        let can_fall = rules.options.length_penalty == LengthPenalty::None;
        let to_beat = self.record.finished.get(rules.width - 1).filter(|_| can_fall);
        extensions.retain(|it| {
            !self.slots[it.parent].has_ended
                && to_beat.is_none_or(|other| it.sum > other.beam_score)
        });
        sort_best_first(&mut extensions);

        let mut counts = vec![0; constraint.words.len() + 1];
        let (mut kept, pruned): (Vec<_>, Vec<_>) = extensions.into_iter().partition(|it| {
            let count = &mut counts[met(it) + usize::from(it.meets_pattern)];
            *count += 1;
            *count <= rules.width
        });
        if kept.is_empty() {
            kept.push(filler);
        }
        let count = kept.len();
        ([kept, pruned].concat(), count)
    }

    /// Each slot's best next tokens, sorted by their new summed log-probability. Ties go by rank
    /// within the parent, and then by parent.
    fn rank_extensions(&self, predictions: &[Prediction]) -> Vec<Extension> {
        let mut extensions = Vec::new();
        for (parent, prediction) in predictions.iter().enumerate() {
            let ranked = prediction.next.iter().enumerate();
            extensions.extend(ranked.map(|(rank, &choice)| self.extension(parent, rank, choice)));
        }
        extensions.sort_by(|a, b| b.sum.total_cmp(&a.sum).then(a.rank.cmp(&b.rank)));
        extensions
    }

    /// Fills every slot with a pinned token. The `free` extensions, which the flow would have
    /// chosen, follow it, so that the trace shows them as pruned.
    fn pin(&self, (token, logp): (u32, f32), free: Vec<Extension>, width: usize) -> Vec<Extension> {
        let pinned = (0..width.min(free.len())).map(|rank| {
            let sum = if rank == 0 { self.slots[0].sum + logp } else { -PENALTY };
            Extension { parent: 0, rank, token, logp, sum, is_copy: rank > 0, meets_pattern: false }
        });
        let overruled = free.iter().filter(|extension| {
            free.len() >= width && extension.parent == 0 && extension.token != token
        });
        pinned.chain(overruled.copied()).collect()
    }

    /// Forbids ending on a dangling word such as "with": no EOS after one, and none as the last
    /// word.
    fn block_dangling(&self, rules: &StepRules<'_>, slot: &Hypothesis, penalised: &mut Vec<u32>) {
        let dangles = |direction: Direction, token: u32| {
            rules.options.dangling_words.blocks(direction, rules.vocabulary.word(token))
        };
        let all = |direction| {
            let words = rules.options.dangling_words.blocked(direction).into_iter();
            words.filter_map(|word| {
                rules.vocabulary.token(word).filter(|&token| rules.vocabulary.word(token) == word)
            })
        };
        let own = self.record.direction;
        if rules.blocks_stops && slot.tokens.last().is_some_and(|&last| dangles(own, last)) {
            penalised.push(rules.vocabulary.end());
        }
        if rules.blocks_stops && rules.steps_left == 0 {
            penalised.extend(all(own));
        }
        if rules.blocks_starts && slot.logps.is_empty() {
            penalised.extend(all(if own == Direction::L2r {
                Direction::R2l
            } else {
                Direction::L2r
            }));
        }
    }

    /// The hypothesis that `by` makes. One that has ended goes on generating, because its partner
    /// goes on attending to it.
    fn extend(&mut self, rules: &StepRules<'_>, slot: usize, by: &Extension) -> (Hypothesis, Fate) {
        let mut child = self.slots[by.parent].clone();
        child.pattern_steps.extend(by.meets_pattern.then_some(child.logps.len()));
        child.tokens.push(by.token);
        child.logps.push(by.logp);
        child.path.push(slot);
        child.sum = by.sum;
        child.has_ended |= by.is_copy;
        let ends = by.token == rules.vocabulary.end() || rules.steps_left == 0;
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
        let tokens = &hypothesis.tokens[1..];
        let tokens = tokens.strip_suffix(&[rules.vocabulary.end()]).unwrap_or(tokens);
        let mut words = rules.vocabulary.pieces(tokens);
        if let Some(constraint) = &self.constraint {
            for (&step, typed) in hypothesis.pattern_steps.iter().zip(&constraint.words) {
                words[step].clone_from(typed);
            }
        }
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
