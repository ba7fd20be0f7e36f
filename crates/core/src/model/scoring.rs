//! Scores given sentences with a network that has no teacher-forced pass, by decoding step by step.

use boustro_ops::{Axis, Tensor, concatenate};

use super::{DecoderInput, Memory, StepInput, network::Network, teacher_forcing::targets_of};
use crate::Result;

/// The result of [`super::Model::score`]. Shorter sentences are padded with the `end` token.
pub(super) fn by_steps(
    network: &dyn Network,
    memory: &Memory,
    inputs: &[DecoderInput],
    end: u32,
) -> Result<(Tensor, Vec<u32>)> {
    let flows = Vec::from_iter(inputs.iter().flat_map(|input| &input.flows));
    let steps = flows.iter().map(|flow| flow.tokens.len()).max().unwrap_or(0);
    let padded = flows.iter().map(|it| [&it.tokens[..], &vec![end; steps][..]].concat());
    let padded = Vec::from_iter(padded);

    let (mut session, mut outputs) = (network.session(memory, flows.len() * steps), Vec::new());
    for length in 1..=steps {
        let mut prefixes = padded.iter().map(|tokens| &tokens[..length]);
        let step = inputs.iter().enumerate().map(|(search, input)| StepInput {
            search,
            image: input.image,
            coupling: input.coupling,
            prefixes: prefixes.by_ref().take(input.flows.len()).collect(),
        });
        outputs.push(session.step(&Vec::from_iter(step), false)?.log_probabilities);
    }

    // The outputs go by step and then by flow, and the result by flow and then by step.
    let mut rows = Vec::new();
    for (index, flow) in flows.iter().enumerate() {
        rows.extend(flow.targets.iter().map(|(step, _)| (step * flows.len() + index) as u32));
    }
    let by_step = concatenate(Axis::Rows, &Vec::from_iter(&outputs))?;
    Ok((by_step.select_rows(rows)?, targets_of(inputs).0))
}

#[cfg(test)]
mod tests {
    use boustro_ops::testing::assert_close;

    use super::*;
    use crate::{
        Captioner, DecodeOptions, Flows, Model, Regions,
        model::{Coupling, Family, Pair, Pass, Session, toy},
    };

    struct DecodingOnly(Box<dyn Network>);

    impl Network for DecodingOnly {
        fn encode(&self, images: &[Regions]) -> Result<Memory> {
            self.0.encode(images)
        }

        fn session<'a>(&'a self, memory: &'a Memory, rows: usize) -> Box<dyn Session + 'a> {
            self.0.session(memory, rows)
        }
    }

    #[test]
    fn a_network_that_cannot_be_trained_captions_and_scores_all_the_same() {
        let images = [0, 1].map(toy::image);
        for family in [Family::Cbtrans, Family::Cblstm] {
            let model = || toy::model(toy::card(family, Flows::Both, "a cat sits on red"), 1);
            let (whole, inner) = (model(), model());
            let plain = Model { network: Box::new(DecodingOnly(inner.network)), ..inner };
            let refusal = plain.encode_for_training(&images, &mut Pass::without_dropout());
            assert!(refusal.err().unwrap().to_string().contains("can only write captions"));

            let coupling = whole.card().architecture.coupling();
            let pairs = [
                Pair { image: 1, sentences: vec![vec![1, 2, 3], vec![3, 2, 1]], coupling },
                Pair {
                    image: 0,
                    sentences: vec![vec![4], vec![2, 5]],
                    coupling: Coupling::INDEPENDENT,
                },
            ];
            let [forced, stepped] =
                [&whole, &plain].map(|it| it.score(&it.encode(&images).unwrap(), &pairs).unwrap());
            assert_eq!(forced.1, stepped.1);
            let [forced, stepped] = [forced, stepped].map(|it| it.0.download().unwrap());
            assert_close(&stepped, &forced, 1e-5);

            let fill = Some("... cat ...".into());
            let options = DecodeOptions { fill, confidence: true, ..DecodeOptions::default() };
            let [whole, plain] =
                [whole, plain].map(|it| Captioner::from(it).caption(&images[0], &options).unwrap());
            assert_eq!(whole.text, plain.text);
            assert_close(&plain.confidence, &whole.confidence, 1e-5);
        }
    }
}
