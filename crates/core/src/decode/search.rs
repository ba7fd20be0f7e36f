//! The beam search loop. It advances all flows of a batch of searches one step at a time, averaging
//! over an ensemble's models, and then chooses each caption.

use boustro_ops::{Tensor, mix_log_probabilities, random::generator};
use rand_chacha::ChaCha8Rng;
use tracing::info_span;

use super::{
    Caption, DecodeOptions, Endings, Job, Sentence, Trace,
    beam::{Beam, StepRules},
    predictions::predict,
    scoring::{add_confidence, rank_by_all_flows},
    trace::reading_order,
};
use crate::{
    Direction, Error, Flows, Model, Result,
    model::{Coupling, MAX_LENGTH, Memory, StepInput},
};

/// The steps that a long pattern leaves for its gaps, beyond a model's usual limit.
const GAP_STEPS: usize = 8;

/// A model in a word-level ensemble, with its encoding of the images.
pub struct EnsembleMember<'a> {
    pub model: &'a Model,
    pub memory: Memory,
    pub weight: f32,
}

impl EnsembleMember<'_> {
    pub(super) fn directions(&self) -> &'static [Direction] {
        self.model.card().architecture.flows.directions()
    }

    fn coupling(&self, job: &Job, options: &DecodeOptions) -> Coupling {
        let trained = &self.model.card().architecture;
        Coupling {
            lambda: job.lambda.or(options.lambda).unwrap_or(trained.lambda),
            activation: options.activation.unwrap_or(trained.activation),
        }
    }
}

struct SearchState<'a> {
    job: &'a Job,
    beams: Vec<Beam>,
    sampler: Option<ChaCha8Rng>,
}

impl SearchState<'_> {
    fn slot_count(&self) -> usize {
        self.beams.iter().map(Beam::slot_count).max().unwrap_or(0)
    }

    /// Slot `j` of one flow is paired with slot `j` of the other.
    fn step_inputs(
        &self,
        search: usize,
        coupling: Coupling,
    ) -> impl Iterator<Item = StepInput<'_>> {
        (0..self.slot_count()).map(move |slot| StepInput {
            search,
            image: self.job.image,
            coupling,
            prefixes: self.beams.iter().map(|beam| beam.prefix(slot)).collect(),
        })
    }
}

/// Runs every job. The traces have no regions yet, and no steps unless `record` is set.
pub fn search(
    members: &[EnsembleMember<'_>],
    jobs: &[Job],
    options: &DecodeOptions,
    record: bool,
) -> Result<Vec<Trace>> {
    let card = members[0].model.card();
    let directions = card.architecture.flows.directions();
    // The authors give an ensemble 40 steps.
    let usual_length = if members.len() > 1 { 40 } else { card.max_length };
    let pattern = options.pattern()?;
    let for_flow = |&direction: &Direction| {
        pattern.as_ref().map(|it| it.for_flow(direction, &card.vocabulary)).transpose()
    };
    let constraints: Vec<_> = directions.iter().map(for_flow).collect::<Result<_>>()?;
    let typed = constraints[0].as_ref().map(|it| it.words.len());
    let pattern_length = typed.map_or(0, |typed| (typed + GAP_STEPS).min(MAX_LENGTH));
    let max_length = options.max_length.unwrap_or(usual_length.max(pattern_length));
    if let Some(typed) = typed.filter(|&typed| typed > max_length) {
        let cause =
            format!("the pattern takes {typed} steps, and the maximum length is {max_length}");
        return Err(Error::new(cause, "Shorten it, or raise that limit"));
    }
    // With a pattern, hypotheses of the same rank have nothing in common, so none has a partner.
    let coupling = |member: &EnsembleMember<'_>, job: &Job| match member.coupling(job, options) {
        coupling if pattern.is_some() => Coupling { lambda: 0.0, ..coupling },
        coupling => coupling,
    };
    let edits = options.edits.tokens(card, max_length.max(card.max_length))?;
    let mut searches = Vec::new();
    for job in jobs {
        let pinned = job.pinned.as_ref().unwrap_or(&edits.pinned);
        let beams = constraints.iter().enumerate();
        let beams = beams.map(|(flow, it)| Beam::new(card, flow, &pinned[flow], it.clone()));
        let sampler = options.sample.map(|seed| generator(seed, &job.name, 0));
        searches.push(SearchState { job, beams: beams.collect(), sampler });
    }
    let cache_rows = jobs.len() * directions.len() * options.slots() * max_length.min(24);
    let mut sessions: Vec<_> =
        members.iter().map(|member| member.model.session(&member.memory, cache_rows)).collect();

    let mut rules = StepRules::new(card, options, &edits, pattern.is_some());
    let mut active: Vec<usize> = (0..jobs.len()).collect();
    for step in 0..max_length {
        if active.is_empty() {
            break;
        }
        let _span = info_span!("search step").entered();
        let mut outputs = Vec::new();
        for (member, session) in members.iter().zip(&mut sessions) {
            let step_inputs = active.iter().flat_map(|&index| {
                searches[index].step_inputs(index, coupling(member, &jobs[index]))
            });
            let is_first = outputs.is_empty();
            outputs.push(session.step(&step_inputs.collect::<Vec<_>>(), record && is_first)?);
        }
        let attention = outputs[0].attention.take();
        let logps = average(members, outputs.into_iter().map(|output| output.log_probabilities))?;

        // The rows are ordered by search, then slot, then flow.
        rules.steps_left = max_length - 1 - step;
        let mut requests = Vec::new();
        for &index in &active {
            let slots = searches[index].slot_count();
            let SearchState { beams, sampler, .. } = &mut searches[index];
            for slot in 0..slots {
                requests
                    .extend(beams.iter().map(|beam| beam.request(&rules, slot, sampler.as_mut())));
            }
        }
        let mut predictions =
            predict(logps, requests, rules.width, rules.repeat_penalty, attention)?.into_iter();

        let _span = info_span!("extend beams").entered();
        for &index in &active {
            let slots = searches[index].slot_count();
            let beams = &mut searches[index].beams;
            let mut by_flow: Vec<_> = beams.iter().map(|_| Vec::new()).collect();
            let own = predictions.by_ref().take(beams.len() * slots);
            for (flow, prediction) in (0..beams.len()).cycle().zip(own) {
                by_flow[flow].push(prediction);
            }
            for (beam, predictions) in beams.iter_mut().zip(by_flow) {
                beam.advance(&rules, predictions);
            }
            if let Some(on_step) = &jobs[index].on_step {
                let pieces = card.vocabulary.pieces(beams[0].leader(card.vocabulary.end()));
                if on_step(&reading_order(directions[0], &pieces)).is_break() {
                    return Err(Error::new("the search was abandoned", "Start it again"));
                }
            }
        }
        let is_settled = |beam: &Beam| beam.is_settled(options.length_penalty);
        active.retain(|&index| {
            options.run_all_steps || !searches[index].beams.iter().all(is_settled)
        });
    }

    let (layers, heads) = card.architecture.attention_shape();
    let into_trace = |search: SearchState<'_>| {
        let Coupling { lambda, activation } = coupling(&members[0], search.job);
        let flows: Vec<_> = search.beams.into_iter().map(Beam::into_record).collect();
        let finalists = match pattern {
            Some(_) if options.flow == Flows::Both => {
                rank_by_all_flows(members, search.job, &flows, options)?
            }
            _ => flows.iter().map(|flow| flow.finished[0].clone()).collect(),
        };
        Ok(Trace {
            format: Trace::FORMAT.to_owned(),
            version: Trace::VERSION,
            lambda,
            activation,
            beam: options.slots(),
            layers,
            heads,
            is_reduced: false,
            image: None,
            model: None,
            prompt: card
                .pretrained
                .as_ref()
                .map(|it| options.prompt.as_ref().unwrap_or(&it.prompt).clone()),
            edits: options.edits.clone(),
            regions: Vec::new(),
            caption: choose(finalists, options, pattern.is_none()),
            flows,
        })
    };
    let mut traces: Vec<_> = searches.into_iter().map(into_trace).collect::<Result<_>>()?;
    if options.confidence {
        add_confidence(members, jobs, &mut traces)?;
    }
    Ok(traces)
}

/// The ensemble's log-probabilities, `ln(Σ w·p / Σ w)`: probabilities are averaged, not their
/// logarithms.
pub(super) fn average(
    members: &[EnsembleMember<'_>],
    mut each: impl Iterator<Item = Tensor>,
) -> Result<Tensor> {
    let mut mixture = each.next().expect("there is at least one member");
    let mut total = members[0].weight;
    for (member, logps) in members[1..].iter().zip(each) {
        total += member.weight;
        mixture = mix_log_probabilities(&mixture, &logps, member.weight / total)?;
    }
    Ok(mixture)
}

/// Chooses the caption among the flows' best sentences: the higher mean log-probability wins, and a
/// tie goes to L2R.
fn choose(finalists: Vec<Sentence>, options: &DecodeOptions, may_trim: bool) -> Caption {
    let is_allowed = |flow: &usize| options.flow.directions().contains(&finalists[*flow].direction);
    let allowed = (0..finalists.len()).filter(is_allowed);
    let beats = |a: usize, b: usize| finalists[a].choice_score > finalists[b].choice_score;
    let chosen = allowed.reduce(|best, flow| if beats(flow, best) { flow } else { best });
    let chosen = chosen.expect("the captioner has checked that the model has such a flow");
    let winner = &finalists[chosen];
    let words = match options.endings {
        Endings::Trim if may_trim => options.dangling_words.trim(winner.direction, &winner.words),
        _ => &winner.words,
    };
    let text = reading_order(winner.direction, words);
    Caption {
        text,
        chosen,
        finalists,
        confidence: Vec::new(),
        evidence: Vec::new(),
        attention: Vec::new(),
        familiarity: None,
    }
}
