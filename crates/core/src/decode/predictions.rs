//! Reduces one step's log-probabilities to the few tokens that the beams need. That is done on the
//! model's device, and everything is downloaded together, so a step waits for a GPU once.

use boustro_ops::{Choice, Tensor, choices, download_all, penalise, pick, sample, top_k};

use crate::{
    Error, Result,
    model::{Attention, AttentionMaps},
};

/// Subtracted from the log-probability of a token that must not be chosen. A finished hypothesis
/// also continues from minus this score, so that it ranks last. The value is the authors'.
pub const PENALTY: f32 = 1000.0;
/// The number of most probable next words that a trace records for each slot.
const TOP_WORDS: usize = 6;

/// How the next tokens of a hypothesis are chosen.
#[derive(Clone, Copy, PartialEq)]
pub enum Next {
    /// The most probable ones.
    Best,
    /// One sample, with this uniform random number.
    Sample(f32),
    /// The end token.
    End(u32),
}

/// How to penalise one hypothesis's row of log-probabilities, and what to read from it.
pub struct Request {
    pub penalised: Vec<u32>,
    /// The tokens that get the repeat penalty, each once.
    pub repeats: Vec<u32>,
    pub next: Next,
    /// A token whose log-probability is wanted, with no penalty but that for a repeat.
    pub pinned: Option<u32>,
}

pub struct Prediction {
    /// Best first, with the penalties.
    pub next: Vec<Choice>,
    pub pinned: Option<Choice>,
    /// For a trace: the most probable tokens without the penalties, and the attention.
    pub shown: Option<(Vec<Choice>, Attention)>,
}

/// `logps` has a row for each of `requests`. [`Next::Best`] gives `width` tokens.
pub fn predict(
    mut logps: Tensor,
    requests: Vec<Request>,
    width: usize,
    repeat_penalty: f32,
    attention: Option<AttentionMaps>,
) -> Result<Vec<Prediction>> {
    let rows = requests.len();
    let (mut penalised, mut repeats, mut nexts, mut pins) = (vec![], vec![], vec![], vec![]);
    for request in requests {
        penalised.push(request.penalised);
        repeats.push(request.repeats);
        nexts.push(request.next);
        pins.push(request.pinned);
    }
    let uniform =
        |next: &Next| if let Next::Sample(uniform) = next { Some(*uniform) } else { None };

    // Each kind of choice is made for all rows, if any row needs it.
    let top_words = attention.is_some().then(|| top_k(&logps, TOP_WORDS)).transpose()?;
    if repeats.iter().any(|tokens| !tokens.is_empty()) {
        penalise(&mut logps, &repeats, repeat_penalty)?;
    }
    let pinned_tokens = Vec::from_iter(pins.iter().map(|token| token.unwrap_or(0)));
    let pinned =
        pins.iter().any(Option::is_some).then(|| pick(&logps, &pinned_tokens)).transpose()?;
    penalise(&mut logps, &penalised, PENALTY)?;
    let best = nexts.contains(&Next::Best).then(|| top_k(&logps, width)).transpose()?;
    let end =
        nexts.iter().find_map(|next| if let Next::End(end) = next { Some(*end) } else { None });
    let ends = end.map(|end| pick(&logps, &vec![end; rows])).transpose()?;
    let uniforms = Vec::from_iter(nexts.iter().map(|next| uniform(next).unwrap_or(0.0)));
    let is_sampled = nexts.iter().any(|next| uniform(next).is_some());
    let samples = is_sampled.then(|| sample(&logps, 1.0, &uniforms)).transpose()?;

    let kinds = [pinned, top_words, best, ends, samples];
    let maps = attention.iter().flat_map(AttentionMaps::tensors);
    let mut values = download_all(kinds.iter().flatten().chain(maps))?.into_iter();
    let [pinned, top_words, best, ends, samples] =
        kinds.map(|kind| kind.and_then(|_| values.next()).map_or(vec![], |it| choices(&it)));
    let mut attention = attention.map(|maps| maps.unpack(values.as_slice()).into_iter());

    let mut predictions = Vec::with_capacity(rows);
    for (row, (next, pin)) in nexts.into_iter().zip(pins).enumerate() {
        let of_row = |all: &[Choice]| all[row * all.len() / rows..][..all.len() / rows].to_vec();
        let next = of_row(match next {
            Next::Best => &best,
            Next::Sample(_) => &samples,
            Next::End(_) => &ends,
        });
        check_finite(next[0].1)?;
        let attention = attention.as_mut().and_then(Iterator::next);
        predictions.push(Prediction {
            next,
            pinned: pin.map(|_| pinned[row]),
            shown: attention.map(|attention| (of_row(&top_words), attention)),
        });
    }
    Ok(predictions)
}

/// Fails if the network overflowed. One log-probability of a row is enough to tell, since the
/// softmax spreads a NaN to all.
pub(super) fn check_finite(logp: f32) -> Result<()> {
    match logp.is_finite() {
        true => Ok(()),
        false => Err(Error::new(
            "the model's output is not a number",
            "Check that the features are of the kind and scale that it was trained on",
        )),
    }
}
