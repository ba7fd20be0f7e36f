//! The beam search loop. It advances all flows of a batch of searches one step at a time, averaging
//! over an ensemble's models, and then chooses each caption.

use boustro_ops::{Tensor, mix_log_probabilities, random::generator};
use rand_chacha::ChaCha8Rng;
use tracing::info_span;

use super::{
    Caption, DecodeOptions, Endings, Job, Trace,
    beam::{Beam, StepRules},
    predictions::predict,
    trace::{FlowTrace, reading_order},
};
use crate::{
    Model, Result,
    model::{Coupling, Memory, StepInput},
};

/// A model in a word-level ensemble, with its encoding of the images.
pub struct EnsembleMember<'a> {
    pub model: &'a Model,
    pub memory: &'a Memory,
    pub weight: f32,
}

impl EnsembleMember<'_> {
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
    /// Slot `j` of one flow is paired with slot `j` of the other.
    fn step_inputs(
        &self,
        search: usize,
        coupling: Coupling,
    ) -> impl Iterator<Item = StepInput<'_>> {
        (0..self.beams[0].slot_count()).map(move |slot| StepInput {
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
    let max_length =
        options.max_length.unwrap_or(if members.len() > 1 { 40 } else { card.max_length });
    let edits = options.edits.tokens(card)?;
    let mut searches = Vec::new();
    for job in jobs {
        let pinned = job.pinned.as_ref().unwrap_or(&edits.pinned);
        let beams = (0..directions.len()).map(|flow| Beam::new(card, flow, &pinned[flow]));
        let sampler = options.sample.map(|seed| generator(seed, &job.name, 0));
        searches.push(SearchState { job, beams: beams.collect(), sampler });
    }
    let cache_rows = jobs.len() * directions.len() * options.slots() * max_length.min(24);
    let mut sessions: Vec<_> =
        members.iter().map(|member| member.model.session(member.memory, cache_rows)).collect();

    let mut active: Vec<usize> = (0..jobs.len()).collect();
    for step in 0..max_length {
        if active.is_empty() {
            break;
        }
        let _span = info_span!("search step").entered();
        let mut outputs = Vec::new();
        for (member, session) in members.iter().zip(&mut sessions) {
            let step_inputs = active.iter().flat_map(|&index| {
                searches[index].step_inputs(index, member.coupling(&jobs[index], options))
            });
            let is_first = outputs.is_empty();
            outputs.push(session.step(&step_inputs.collect::<Vec<_>>(), record && is_first)?);
        }
        let attention = outputs[0].attention.take();
        let logps = average(members, outputs.into_iter().map(|output| output.log_probabilities))?;

        // The rows are ordered by search, then slot, then flow.
        let rules = StepRules::new(card, options, &edits.banned, step + 1 == max_length);
        let mut requests = Vec::new();
        for &index in &active {
            let SearchState { beams, sampler, .. } = &mut searches[index];
            for slot in 0..beams[0].slot_count() {
                requests
                    .extend(beams.iter().map(|beam| beam.request(&rules, slot, sampler.as_mut())));
            }
        }
        let mut predictions = predict(logps, requests, options.slots(), attention)?.into_iter();

        let _span = info_span!("extend beams").entered();
        for &index in &active {
            let beams = &mut searches[index].beams;
            let mut by_flow: Vec<_> = beams.iter().map(|_| Vec::new()).collect();
            let own = predictions.by_ref().take(beams.len() * beams[0].slot_count());
            for (flow, prediction) in (0..beams.len()).cycle().zip(own) {
                by_flow[flow].push(prediction);
            }
            for (beam, predictions) in beams.iter_mut().zip(by_flow) {
                beam.advance(&rules, predictions);
            }
        }
        let is_settled = |beam: &Beam| beam.is_settled(options.length_penalty);
        active.retain(|&index| {
            options.run_all_steps || !searches[index].beams.iter().all(is_settled)
        });
    }

    let (layers, heads) = card.architecture.attention_shape();
    let into_trace = |search: SearchState<'_>| {
        let Coupling { lambda, activation } = members[0].coupling(search.job, options);
        let flows: Vec<_> = search.beams.into_iter().map(Beam::into_record).collect();
        Trace {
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
            edits: options.edits.clone(),
            regions: Vec::new(),
            caption: choose(&flows, options),
            flows,
        }
    };
    Ok(searches.into_iter().map(into_trace).collect())
}

/// The ensemble's log-probabilities, `ln(Σ w·p / Σ w)`: probabilities are averaged, not their
/// logarithms.
fn average(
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
fn choose(flows: &[FlowTrace], options: &DecodeOptions) -> Caption {
    let finalists: Vec<_> = flows.iter().map(|flow| flow.finished[0].clone()).collect();
    let allowed =
        (0..flows.len()).filter(|&flow| options.flow.directions().contains(&flows[flow].direction));
    let beats = |a: usize, b: usize| finalists[a].choice_score > finalists[b].choice_score;
    let chosen = allowed.reduce(|best, flow| if beats(flow, best) { flow } else { best });
    let chosen = chosen.expect("the captioner has checked that the model has such a flow");
    let winner = &finalists[chosen];
    let words = match options.endings {
        Endings::Trim => options.dangling_words.trim(winner.direction, &winner.words),
        Endings::Keep | Endings::Block => &winner.words,
    };
    Caption { text: reading_order(winner.direction, words), chosen, finalists, familiarity: None }
}
