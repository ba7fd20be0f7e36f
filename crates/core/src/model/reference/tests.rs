//! The real networks against the reference ones, in logits and in the gradients of the cross-entropy.

use boustro_ops::{
    Axis, concatenate, cross_entropy,
    testing::{assert_close, flattened},
};
use candle_core::{DType, Result, Tensor, Var};
use candle_nn::VarBuilder;

use super::{cblstm, cbtrans, futurecap};
use crate::{
    Activation, Flows,
    model::{Family, MaskedSentence, ModelCard, Pair, Pass, Tensors, initial_tensors, toy},
    train::{CrossEntropy, Learner, Trained},
};

const WORDS: &str = "a cat sits down";
/// The teacher's sentence, with its EOS, and which of its tokens are masked.
const SENTENCE: [u32; 5] = [1, 3, 2, 4, 0];
const MASKED: [bool; 5] = [false, true, false, true, false];

/// The reference network's logits, with a row for each target.
fn reference_logits(
    card: &ModelCard,
    features: &Tensor,
    pair: &Pair,
    weights: &VarBuilder<'_>,
) -> Result<Tensor> {
    let (shape, flows) = (&card.architecture, pair.decoder_input(card).flows);
    let all = match shape.family {
        Family::Cbtrans => cbtrans::logits(features, &flows, shape, weights)?,
        Family::Cblstm => cblstm::logits(features, &flows, shape, weights)?,
        Family::Smolvlm => unreachable!("it is compared with `transformers` instead"),
        Family::Futurecap => {
            let memory = futurecap::encode(features, shape, weights)?;
            let mask_token = card.vocabulary.size() as u32;
            let gaps =
                Vec::from_iter((0..5).map(|at| if MASKED[at] { mask_token } else { SENTENCE[at] }));
            let taught = futurecap::teacher(&memory, &gaps, shape, weights)?;
            let student = futurecap::student(&memory, &flows[0].tokens, shape, weights)?;
            return Tensor::cat(&[student, taught.narrow(0, 1, 1)?, taught.narrow(0, 3, 1)?], 0);
        }
    };
    let targets =
        all.iter().zip(&flows).map(|(logits, flow)| logits.narrow(0, 0, flow.targets.len()));
    Tensor::cat(&targets.collect::<Result<Vec<_>>>()?, 0)
}

#[track_caller]
fn compare(card: ModelCard, tensors: Tensors, trained: Trained) {
    let images = [toy::image(0)];
    // The second flow is shorter, so that the first also attends to its padding.
    let sentences =
        [SENTENCE[..4].to_vec(), vec![2, 1]][..card.architecture.flows.directions().len()].to_vec();
    let pairs = [Pair { image: 0, sentences, coupling: card.architecture.coupling() }];

    let (mut logits, mut targets) = (Vec::new(), Vec::new());
    let learner = Learner::on_cpu(&card, &tensors, trained);
    let (_, gradients) = learner.measure(|model| {
        let pass = &mut Pass::without_dropout();
        let memory = model.encode_for_training(&images, pass)?;
        let mut outputs = vec![model.teacher_force(&memory, &pairs, pass)?];
        if card.architecture.has_teacher() {
            let sentence =
                MaskedSentence { image: 0, tokens: SENTENCE.into(), masked: MASKED.into() };
            outputs.push(model.predict_masked(
                &model.encode_for_teacher(&images, &memory, pass)?,
                &[sentence],
                pass,
            )?);
        }
        let all = concatenate(Axis::Rows, &Vec::from_iter(outputs.iter().map(|it| &it.logits)))?;
        (logits, targets) =
            (all.download()?, outputs.into_iter().flat_map(|it| it.targets).collect());
        let (_, logged) = CrossEntropy::default().evaluate_seeded(model, &images, &pairs, 0)?;
        Ok((cross_entropy(&all, targets.clone(), 0.0)?.mean()?, logged))
    });

    let cpu = &candle_core::Device::Cpu;
    let variable = |(name, tensor)| (name, Var::from_tensor(&tensor).unwrap().into_inner());
    let variables: Tensors = tensors.into_iter().map(variable).collect();
    let weights =
        VarBuilder::from_tensors(variables.clone().into_iter().collect(), DType::F32, cpu);
    let features = Tensor::from_slice(&images[0].features, (3, toy::FEATURE_WIDTH), cpu).unwrap();
    let expected = reference_logits(&card, &features, &pairs[0], &weights).unwrap();
    assert_close(&logits, &flattened(&expected), 1e-4);

    let loss =
        candle_nn::loss::cross_entropy(&expected, &Tensor::new(targets, cpu).unwrap()).unwrap();
    let expected = loss.backward().unwrap();
    assert!(gradients.len() > 10);
    for (name, gradient) in &gradients {
        println!("{name}");
        assert_close(
            &flattened(gradient),
            &flattened(expected.get(&variables[name]).unwrap()),
            1e-4,
        );
    }
}

#[test]
fn cbtrans_and_cblstm_compute_the_papers_equations() {
    for family in [Family::Cbtrans, Family::Cblstm] {
        for activation in [Activation::Relu, Activation::Tanh] {
            let mut card = toy::card(family, Flows::Both, WORDS);
            (card.architecture.lambda, card.architecture.activation) = (0.6, activation);
            compare(card.clone(), initial_tensors(&card, 1).unwrap(), Trained::StudentAndTeacher);
        }
    }
}

#[test]
fn partner_projections_compute_their_equations() {
    let (card, tensors) = toy::tandem(WORDS, 1);
    compare(card, tensors, Trained::PartnerProjections);
}

#[test]
fn futurecaps_student_and_teacher_compute_the_papers_equations() {
    let card = toy::card(Family::Futurecap, Flows::L2r, WORDS);
    compare(card.clone(), initial_tensors(&card, 1).unwrap(), Trained::StudentAndTeacher);
}
