//! A short test that a GPU computes what the CPU does, run whenever one is opened. A faulty driver
//! then gives a message, and not plausible wrong captions.

use super::Device;
use crate::{
    Activation, DropoutRng, Epilogue, Error, Heads, LayerNorm, Linear, NormKind, Partner, Result,
    Span, Spans, Tensor, cross_entropy, differentiate, download_all, log_softmax,
    random::generator, top_k,
};

const ROWS: usize = 35;
const HEADS: Heads = Heads { count: 2, size: 9 };
const WIDTH: usize = 18;
/// As a share of a result's largest value.
const TOLERANCE: f32 = 1e-3;

/// A small layer of a two-flow transformer, forward and backward, and one choice of tokens. It has no
/// ReLU, whose gradient could differ by rounding.
fn results(device: &Device) -> Result<Vec<Vec<f32>>> {
    let variable = |rows: usize, seed: usize| {
        let values = (0..rows * WIDTH).map(|index| ((index * index + seed) as f32).sin() / 2.0);
        Ok::<_, Error>(Tensor::new(values.collect(), WIDTH, device)?.tracked(None))
    };
    let variables =
        [variable(ROWS, 0)?, variable(1, 1)?, variable(WIDTH, 2)?, variable(2 * WIDTH, 3)?];
    let [x, vector, square, wide] = &variables;
    let layer = Linear::new(square.clone(), vector.clone())?;
    let partner = Partner { keys: (20..35).collect(), lambda: 0.5, activation: Activation::Tanh };
    let span = Span { first_visible: 1, partner: Some(partner), ..Span::full(0..ROWS, 0..15) };
    let mask = DropoutRng::new(generator(0, "self-test", 0)).mask(0.2);

    let (logits, mut gradients) = differentiate(|| {
        let normed =
            LayerNorm::new(NormKind::SampleDeviation, vector.clone(), vector.clone()).forward(x)?;
        let keys_values = Linear::without_bias(wide.clone())?.forward(&normed)?;
        let attended = HEADS.attend(&normed, &keys_values, &Spans::new(vec![span]), mask)?;
        let sum =
            layer.forward_with(&attended, Epilogue::NONE.with_dropout(mask).with_residual(x))?;
        let logits = layer.forward(&sum.select_rows([34, 3, 3])?)?;
        Ok((cross_entropy(&logits, vec![0, 7, 17], 0.1)?, logits))
    })?;
    let mut results = vec![top_k(&log_softmax(&logits)?, 2)?];
    results.extend(variables.iter().filter_map(|variable| gradients.take(variable)));
    download_all(&results)
}

fn agree(actual: &[f32], expected: &[f32]) -> bool {
    let largest = expected.iter().fold(0.0_f32, |largest, value| largest.max(value.abs()));
    let is_close =
        |(actual, expected): (&f32, &f32)| (actual - expected).abs() <= TOLERANCE * largest;
    actual.len() == expected.len() && actual.iter().zip(expected).all(is_close)
}

impl Device {
    /// Returns the device if it passes.
    pub(crate) fn tested(self) -> Result<Self> {
        let expected = results(&Self::Cpu)?;
        let problem = match results(&self) {
            Ok(actual) if actual.iter().zip(&expected).all(|(a, b)| agree(a, b)) => {
                return Ok(self);
            }
            Ok(_) => "its results differ from the CPU's".to_owned(),
            Err(error) => error.cause().to_owned(),
        };
        Err(Error::new(
            format!("{} failed its self-test: {problem}", self.name()),
            format!(
                "Close other programs that use it, update its driver, or {}",
                crate::advice::USE_CPU
            ),
        ))
    }
}
