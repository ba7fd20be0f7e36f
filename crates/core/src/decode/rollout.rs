//! Generates the sentences that training learns from, by sampling or by beam search.

use boustro_ops::{choices, download_all, sample, top_k};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::{
    DecodeOptions, Job, Trace,
    predictions::check_finite,
    search::{EnsembleMember, search},
    trace::FlowTrace,
};
use crate::{
    Model, Regions, Result,
    model::{Memory, StepInput},
    text::EOS,
};

/// One sampled sentence for each flow, with every token that the flows attended to.
pub struct Rollout {
    pub image: usize,
    /// For each flow: its start token, then all that it emitted, also after its EOS.
    pub tokens: Vec<Vec<u32>>,
    /// Whether each flow is made to write a word in place of its EOS, and then to stop. This
    /// induces bad endings on purpose.
    pub forces_bad_ending: bool,
}

#[derive(Clone, Copy)]
pub struct Sampling {
    pub temperature: f32,
    /// Whether a pair goes on until both flows emit an EOS in one step, as in the authors' program.
    pub runs_past_the_end: bool,
}

impl Rollout {
    pub fn start(model: &Model, image: usize, forces_bad_ending: bool) -> Self {
        let flows = 0..model.card().architecture.flows.directions().len();
        Self {
            image,
            tokens: flows.map(|flow| vec![model.card().start_token(flow)]).collect(),
            forces_bad_ending,
        }
    }

    /// A flow's words in generation order, and whether an EOS followed them.
    pub fn sentence(&self, flow: usize) -> (&[u32], bool) {
        let emitted = &self.tokens[flow][1..];
        let end = emitted.iter().position(|&token| token == EOS);
        (&emitted[..end.unwrap_or(emitted.len())], end.is_some())
    }

    /// The best `count` sentences of a one-flow model's beam search, for each image.
    pub fn beams(model: &Model, memory: &Memory, images: usize, count: usize) -> Result<Vec<Self>> {
        let options = DecodeOptions { beam: count, run_all_steps: true, ..DecodeOptions::plain() };
        let traces = search_with(model, memory.clone(), &Job::for_images(images), &options)?;
        let mut rollouts = Vec::new();
        for (image, trace) in traces.iter().enumerate() {
            for sentence in trace.flows[0].finished.iter().take(count) {
                let mut rollout = Self::start(model, image, false);
                let words =
                    sentence.words.iter().filter_map(|word| model.card().vocabulary.token(word));
                rollout.tokens[0].extend(words.chain([EOS]).take(sentence.logps.len()));
                rollouts.push(rollout);
            }
        }
        Ok(rollouts)
    }
}

/// Searches with one model, and records no steps.
fn search_with(
    model: &Model,
    memory: Memory,
    jobs: &[Job],
    options: &DecodeOptions,
) -> Result<Vec<Trace>> {
    search(&[EnsembleMember { model, memory, weight: 1.0 }], jobs, options, false)
}

/// Each flow completes its opening by beam search, at λ = 0. `openings` has an index into `images`
/// and the tokens of each flow. Returns, for each, the tokens of each flow's sentences, best first.
pub fn complete_alone(
    model: &Model,
    images: &[Regions],
    openings: &[(usize, [Vec<u32>; 2])],
) -> Result<Vec<[Vec<Vec<u32>>; 2]>> {
    let jobs = Vec::from_iter(openings.iter().map(|(image, tokens)| Job {
        image: *image,
        pinned: Some(tokens.clone()),
        ..Job::default()
    }));
    let options = DecodeOptions { lambda: Some(0.0), ..DecodeOptions::for_model(model.card()) };
    let traces = search_with(model, model.encode(images)?, &jobs, &options)?;
    let tokens = |words: &[String]| {
        Vec::from_iter(words.iter().filter_map(|word| model.card().vocabulary.token(word)))
    };
    let sentences = |flow: &FlowTrace| flow.finished.iter().map(|it| tokens(&it.words)).collect();
    Ok(traces.iter().map(|trace| [0, 1].map(|flow| sentences(&trace.flows[flow]))).collect())
}

impl Sampling {
    /// Samples the rest of `rollouts`, which hold only their start tokens.
    pub fn run(
        self,
        model: &Model,
        memory: &Memory,
        rollouts: &mut [Rollout],
        random: &mut ChaCha8Rng,
    ) -> Result<()> {
        let card = model.card();
        let (coupling, flows) =
            (card.architecture.training_coupling(), card.architecture.flows.directions().len());
        let mut session = model.session(memory, rollouts.len() * flows * 14);
        let pads_after_end = card.architecture.capabilities().pads_after_end;
        let mut must_stop = vec![[false; 2]; rollouts.len()];
        let mut active: Vec<usize> = (0..rollouts.len()).collect();
        for _ in 0..card.max_length {
            let input = |&search: &usize| {
                let Rollout { image, tokens, .. } = &rollouts[search];
                let prefixes = tokens.iter().map(Vec::as_slice).collect();
                StepInput { search, image: *image, coupling, prefixes }
            };
            let logps = session
                .step(&active.iter().map(input).collect::<Vec<_>>(), false)?
                .log_probabilities;
            let answers =
                active.iter().flat_map(|&index| (0..flows).map(move |flow| (index, flow)));
            let uniforms = Vec::from_iter(answers.clone().map(|_| random.random()));
            let chosen =
                download_all(&[sample(&logps, self.temperature, &uniforms)?, top_k(&logps, 2)?])?;
            let (samples, best) = (choices(&chosen[0]), choices(&chosen[1]));
            for ((index, flow), ((mut token, logp), best)) in
                answers.zip(samples.into_iter().zip(best.chunks(2)))
            {
                check_finite(logp)?;
                let (rollout, must_stop) = (&mut rollouts[index], &mut must_stop[index][flow]);
                let (_, has_ended) = rollout.sentence(flow);
                if std::mem::take(must_stop) || (has_ended && pads_after_end) {
                    token = EOS;
                } else if rollout.forces_bad_ending && token == EOS && !has_ended {
                    token = if best[0].0 == EOS { best[1].0 } else { best[0].0 };
                    *must_stop = true;
                }
                rollout.tokens[flow].push(token);
            }
            let is_over = |rollout: &Rollout, flow: usize| match self.runs_past_the_end {
                true => rollout.tokens[flow].last() == Some(&EOS),
                false => rollout.sentence(flow).1,
            };
            active.retain(|&index| !(0..flows).all(|flow| is_over(&rollouts[index], flow)));
            if active.is_empty() {
                break;
            }
        }
        Ok(())
    }
}
