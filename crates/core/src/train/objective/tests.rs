//! Tests of each loss against a separate calculation, and of its gradient against finite
//! differences.

use boustro_ops::{DropoutRng, HostTensor, random::generator, testing::assert_close, with_values};

use super::{cross_entropy::named_regions, *};
use crate::{
    Dataset, Flows, ImageId, Model, Regions, Result,
    confidence::Strategy,
    decode::Rollout,
    model::{
        Family, MaskedSentence, ModelCard, Pass, TEACHER_PREFIX, Tensors, initial_tensors,
        separate_teacher, toy,
    },
    train::{Learner, Optimiser, Trained},
};

struct LossFixture {
    card: ModelCard,
    tensors: Tensors,
    images: [Regions; 1],
    pairs: [Pair; 1],
}

type Objective<'a> = &'a (dyn Fn(&LossFixture, &Model) -> Result<(Tensor, TokenLosses)> + Sync);

/// The sentence and its EOS.
const TARGETS: [u32; 5] = [1, 3, 2, 4, 0];

fn squared_norm(tensor: &HostTensor) -> f64 {
    with_values(tensor, boustro_ops::squared_norm).unwrap()
}

impl LossFixture {
    fn new(family: Family) -> Self {
        let flows = if family == Family::Futurecap { Flows::L2r } else { Flows::Both };
        let card = toy::card(family, flows, "a cat sits down");
        let sentences = [TARGETS[..4].to_vec(), vec![2]][..flows.directions().len()].to_vec();
        let pairs = [Pair { image: 0, sentences, coupling: card.architecture.coupling() }];
        Self { tensors: initial_tensors(&card, 0).unwrap(), card, images: [toy::image(0)], pairs }
    }

    fn for_calibration() -> Self {
        let mut case = Self::new(Family::Futurecap);
        separate_teacher(&mut case.card, &mut case.tensors).unwrap();
        case
    }

    fn value(&self, tensors: &Tensors, objective: Objective<'_>) -> f32 {
        let (loss, _) = objective(self, &toy::model_of(&self.card, tensors)).unwrap();
        loss.download().unwrap()[0]
    }

    #[track_caller]
    fn assert_loss(&self, objective: Objective<'_>, expected: f64, tolerance: f32) {
        assert_close(&[self.value(&self.tensors, objective)], &[expected as f32], tolerance);
    }

    fn gradients(&self, trained: Trained, objective: Objective<'_>) -> Tensors {
        let learner = Learner::on_cpu(&self.card, &self.tensors, trained);
        learner.measure(|model| objective(self, model)).1
    }

    /// The student's or, given a mask, the teacher's probabilities and top states, in 64 bits.
    fn outputs(&self, mask: Option<&[bool]>) -> [Vec<Vec<f64>>; 2] {
        let (model, pass) =
            (toy::model_of(&self.card, &self.tensors), &mut Pass::without_dropout());
        let memory = model.encode_for_training(&self.images, pass).unwrap();
        let output = match mask {
            None => model.teacher_force(&memory, &self.pairs, pass),
            Some(mask) => {
                let sentence =
                    MaskedSentence { image: 0, tokens: TARGETS.to_vec(), masked: mask.to_vec() };
                let memory = model.encode_for_teacher(&self.images, &memory, pass).unwrap();
                model.predict_masked(&memory, &[sentence], pass)
            }
        }
        .unwrap();
        let [logits, states] = [output.logits, output.states].map(|tensor| {
            let values = Vec::from_iter(tensor.download().unwrap().into_iter().map(f64::from));
            Vec::from_iter(values.chunks(tensor.columns()).map(<[f64]>::to_vec))
        });
        let softmax = |row: Vec<f64>| {
            let total: f64 = row.iter().map(|logit| logit.exp()).sum();
            row.iter().map(|logit| logit.exp() / total).collect()
        };
        [logits.into_iter().map(softmax).collect(), states]
    }

    /// Checks that every tensor has a gradient, and that the loss's slope along it equals its norm.
    #[track_caller]
    fn check_gradients(&self, trained: Trained, objective: Objective<'_>) {
        const STEP: f64 = 2e-3;
        let gradients = self.gradients(trained, objective);
        let is_frozen = |name: &&String| {
            name.contains("feature_")
                || (trained == Trained::Student && name.starts_with(TEACHER_PREFIX))
                || (trained == Trained::PartnerProjections) != name.contains(".partner.")
        };
        assert!(gradients.keys().eq(self.tensors.keys().filter(|name| !is_frozen(name))));
        for (name, gradient) in &gradients {
            let length = squared_norm(gradient).sqrt();
            assert!(length > 0.0, "{name} does not learn");
            let [above, below] = [STEP, -STEP].map(|step| {
                let mut tensors = self.tensors.clone();
                let change = (gradient * (step / length)).unwrap();
                tensors.insert(name.clone(), (&self.tensors[name] + change).unwrap());
                f64::from(self.value(&tensors, objective))
            });
            let slope = (above - below) / (2.0 * STEP);
            assert!(
                (slope - length).abs() < 0.02 * length + 3e-4,
                "{name}: {slope} is not {length}"
            );
        }
    }
}

fn plain(case: &LossFixture, model: &Model) -> Result<(Tensor, TokenLosses)> {
    CrossEntropy::default().evaluate_seeded(model, &case.images, &case.pairs, 1)
}

fn calibrating(
    settings: Calibration,
    alpha: f32,
) -> impl Fn(&LossFixture, &Model) -> Result<(Tensor, TokenLosses)> + Sync {
    move |case, model| {
        let (pass, random) = (&mut Pass::without_dropout(), &mut generator(1, "", 0));
        let plain = CrossEntropy::default();
        settings.evaluate((plain, alpha), model, &case.images, &case.pairs, pass, random)
    }
}

#[test]
fn every_family_has_the_gradient_of_its_loss() {
    for family in [Family::Cbtrans, Family::Cblstm, Family::Futurecap] {
        LossFixture::new(family).check_gradients(Trained::StudentAndTeacher, &plain);
    }
    let all_masked =
        Calibration { threshold: 1.0, sum_units: true, alignment: 0.1, ..Calibration::default() };
    LossFixture::for_calibration().check_gradients(Trained::Student, &calibrating(all_masked, 0.6));
}

#[test]
fn an_aic_weight_of_0_or_1_gives_one_decoder_a_zero_gradient() {
    let case = LossFixture::new(Family::Futurecap);
    for (aic_weight, idle) in [(0.0, "decoder."), (1.0, TEACHER_PREFIX)] {
        let gradients = case.gradients(Trained::StudentAndTeacher, &|case, model| {
            let settings = CrossEntropy { aic_weight, ..CrossEntropy::default() };
            settings.evaluate_seeded(model, &case.images, &case.pairs, 1)
        });
        for (name, gradient) in &gradients {
            assert_eq!(squared_norm(gradient) == 0.0, name.starts_with(idle), "{name}");
        }
    }
}

#[test]
fn the_joint_loss_weighs_two_means() {
    let case = LossFixture::new(Family::Futurecap);
    let mask =
        CrossEntropy::default().mask_at_random(&case.pairs[0], &mut generator(1, "", 0)).masked;
    let mean_loss = |rows: &[Vec<f64>], targets: Vec<u32>| {
        rows.iter().zip(targets).map(|(row, target)| -row[target as usize].ln()).sum::<f64>()
            / rows.len() as f64
    };
    let student = mean_loss(&case.outputs(None)[0], TARGETS.to_vec());
    let teacher = mean_loss(
        &case.outputs(Some(&mask))[0],
        (0..5).filter(|&t| mask[t]).map(|t| TARGETS[t]).collect(),
    );
    case.assert_loss(&plain, 0.7 * student + 0.3 * teacher, 1e-5);
}

#[test]
fn the_number_of_masked_tokens_is_uniform_from_one_to_all() {
    let (case, random, mut counts) =
        (LossFixture::new(Family::Futurecap), &mut generator(0, "", 0), [0.0; 6]);
    for _ in 0..4000 {
        let masked = CrossEntropy::default().mask_at_random(&case.pairs[0], random).masked;
        counts[masked.iter().filter(|&&gap| gap).count()] += 1.0 / 4000.0;
    }
    assert_close(&counts, &[0.0, 0.2, 0.2, 0.2, 0.2, 0.2], 0.02);
}

#[test]
fn the_calibration_loss_is_the_equation_under_each_strategy() {
    let case = LossFixture::for_calibration();
    let [p, h] = case.outputs(None);
    let own = |t: usize| p[t][TARGETS[t] as usize];
    let mut sorted: Vec<_> = (0..5).map(own).collect();
    sorted.sort_by(f64::total_cmp);
    let threshold = (sorted[1] + sorted[2]) / 2.0;
    let masks: [(_, [bool; 5]); 4] = [
        (Strategy::Threshold, std::array::from_fn(|t| own(t) <= threshold)),
        (Strategy::Highest, std::array::from_fn(|t| own(t) > threshold)),
        (Strategy::Wrong, std::array::from_fn(|t| p[t].iter().any(|&other| other > own(t)))),
        (Strategy::OnlyOne, [true; 5]),
    ];
    for ((strategy, mask), (alpha, sum_units)) in
        masks.into_iter().zip([(1.0, true), (0.4, false), (0.7, false), (0.2, true)])
    {
        let settings = Calibration {
            strategy,
            threshold: threshold as f32,
            sum_units,
            ..Calibration::default()
        };
        let sampled = settings.unit_weights(16, &mut generator(1, "", 0));
        let units: Vec<_> = (0..16).filter(|&unit| sampled[unit] > 0.0).collect();
        assert_eq!(units.len(), 8);
        let term = |t: usize| {
            if !mask[t] {
                return -own(t).ln();
            }
            let hidden: Vec<_> = (0..5)
                .map(|other| if strategy == Strategy::OnlyOne { other == t } else { mask[other] })
                .collect();
            let row = hidden[..t].iter().filter(|&&gap| gap).count();
            let [q, teachers] = case.outputs(Some(&hidden));
            let divergence: f64 = q[row].iter().zip(&p[t]).map(|(q, p)| q * (q / p).ln()).sum();
            let alignment: f64 =
                units.iter().map(|&unit| (h[t][unit] - teachers[row][unit]).powi(2)).sum();
            alpha * (divergence + alignment / if sum_units { 1.0 } else { 8.0 })
                - (1.0 - alpha) * own(t).ln()
        };
        let expected = (0..5).map(term).sum::<f64>() / 5.0;
        case.assert_loss(&calibrating(settings, alpha as f32), expected, 1e-4);
    }

    let unmasked = (0..5).map(|t| -own(t).ln()).sum::<f64>() / 5.0;
    for (threshold, alpha) in [(0.0, 1.0), (1.0, 0.0)] {
        let settings = Calibration { threshold, ..Calibration::default() };
        case.assert_loss(&calibrating(settings, alpha), unmasked, 1e-5);
    }
    assert_eq!(
        [0, 25, 100].map(|done| Calibration::default().teacher_weight(done, 100)),
        [1.0, 0.75, 0.0]
    );
}

#[test]
fn the_cap_keeps_a_uniform_choice_of_the_masks_and_the_rest_learn_their_true_words() {
    let (random, mut shares) = (&mut generator(0, "", 0), [0.0; 5]);
    let picked = [true, true, false, true, true];
    for _ in 0..4000 {
        let mut mask = picked;
        Calibration { max_masks: 2, ..Calibration::default() }.limit_masks(&mut mask, random);
        assert_eq!(mask.iter().filter(|&&is_masked| is_masked).count(), 2);
        for (share, is_masked) in shares.iter_mut().zip(mask) {
            *share += f32::from(is_masked) / 4000.0;
        }
    }
    assert_close(&shares, &[0.5, 0.5, 0.0, 0.5, 0.5], 0.03);

    // All five tokens are unconfident, and the teacher's terms have no weight. What is left is the
    // cross-entropy of the tokens that the cap unmasked.
    let case = LossFixture::for_calibration();
    let [p, _] = case.outputs(None);
    let losses: Vec<_> = (0..5).map(|t| -p[t][TARGETS[t] as usize].ln() as f32 / 5.0).collect();
    let loss = |max_masks| {
        let settings = Calibration {
            threshold: 1.0,
            divergence: 0.0,
            alignment: 0.0,
            max_masks,
            ..Calibration::default()
        };
        case.value(&case.tensors, &calibrating(settings, 1.0))
    };
    assert_eq!([loss(0), loss(5)], [0.0; 2]);
    assert!(losses.iter().any(|one| (one - loss(4)).abs() < 1e-5));
}

#[test]
fn annealing_to_the_reward_mixes_both_losses_and_their_gradients() {
    let case = LossFixture::for_calibration();
    let taught = calibrating(Calibration { threshold: 1.0, ..Calibration::default() }, 1.0);
    let rewarded = |case: &LossFixture, model: &Model| {
        let tokens = vec![vec![case.card.start_token(0), 2, 1, 0]];
        let rollouts = [Rollout { image: 0, tokens, forces_bad_ending: false }];
        let advantages = [[Advantage { reward: 0.9, advantage: 0.5 }; 2]];
        let pass = &mut Pass::without_dropout();
        SelfCritical::default().evaluate(model, &case.images, &rollouts, &advantages, pass)
    };
    let mixed = |case: &LossFixture, model: &Model| {
        Calibration::anneal_to_reward(0.3, taught(case, model)?, rewarded(case, model)?)
    };
    let expected =
        0.3 * case.value(&case.tensors, &taught) + 0.7 * case.value(&case.tensors, &rewarded);
    assert_close(&[case.value(&case.tensors, &mixed)], &[expected], 1e-5);
    case.check_gradients(Trained::Student, &mixed);
}

#[test]
fn the_first_eos_of_a_sample_learns_and_nothing_after_it() {
    let case = LossFixture::new(Family::Cbtrans);
    let output_gradient = |count_after_end, last: u32, advantages: [f32; 2]| {
        let tokens = [[1, 2, 3, 0, last, 4], [1; 6]]
            .into_iter()
            .enumerate()
            .map(|(flow, emitted)| [&[case.card.start_token(flow)], &emitted[..]].concat());
        let rollout = Rollout { image: 0, tokens: tokens.collect(), forces_bad_ending: false };

        let (settings, rollouts) =
            (SelfCritical { count_after_end, ..SelfCritical::default() }, [rollout]);
        let advantages = [advantages.map(|advantage| Advantage { reward: 0.0, advantage })];
        let gradients = case.gradients(Trained::StudentAndTeacher, &|case, model| {
            let pass = &mut Pass::without_dropout();
            settings.evaluate(model, &case.images, &rollouts, &advantages, pass)
        });
        gradients["decoder.output.bias"].to_vec1::<f32>().unwrap()
    };
    let gradient = output_gradient(false, 2, [1.0, 0.0]);
    assert!(
        gradient[0] < 0.0 && gradient[4] > 0.0,
        "the EOS is rewarded, and word 4 after it is not"
    );
    assert_eq!(gradient, output_gradient(false, 3, [1.0, 0.0]));
    assert_ne!(output_gradient(true, 2, [1.0, 0.0]), output_gradient(true, 3, [1.0, 0.0]));
}

#[test]
fn scheduled_sampling_changes_the_inputs_of_cblstm_only() {
    for family in [Family::Cblstm, Family::Cbtrans] {
        let case = LossFixture::new(family);
        let [never, always] = [0.0, 1.0].map(|scheduled_sampling| {
            case.value(&case.tensors, &|case, model| {
                let pass = &mut Pass::new(DropoutRng::new(generator(0, "", 0)), toy::NO_DROPOUT);
                pass.scheduled_sampling = scheduled_sampling;
                let random = &mut generator(0, "", 0);
                CrossEntropy::default().evaluate(model, &case.images, &case.pairs, pass, random)
            })
        });
        assert_eq!(never != always, family == Family::Cblstm);
    }
}

#[test]
fn guidance_draws_attention_to_the_named_object() {
    let dataset = Dataset::bundled().unwrap();
    let images =
        [dataset.regions(dataset.catalog().find(&ImageId::parse("kitten.jpg")).unwrap()).unwrap()];
    let LossFixture { mut card, pairs, .. } = LossFixture::new(Family::Cbtrans);
    card.feature_width = images[0].width;
    let (pass, random) = (&mut Pass::without_dropout(), &mut generator(0, "", 0));
    let [unguided, guided] = [0.0, 5.0].map(|guidance| {
        let tensors = initial_tensors(&card, 0).unwrap();
        let mut learner = Learner::on_cpu(&card, &tensors, Trained::StudentAndTeacher);
        for step in 1..=30 {
            let objective = CrossEntropy { guidance, ..CrossEntropy::default() };
            let gradients = learner
                .gradients(|model| objective.evaluate(model, &images, &pairs, pass, random))
                .unwrap();
            learner.update(gradients, &Optimiser::default(), 3e-3, [step; 2]).unwrap();
        }
        let model = learner.frozen().unwrap();
        let memory = model.encode_for_training(&images, pass).unwrap();
        let output = model.teacher_force(&memory, &pairs, pass).unwrap();
        let named = named_regions(&model, &images, &output);
        assert_eq!(named.iter().map(|(target, _)| *target).collect::<Vec<_>>(), [2, 5]);
        output.attention_share(&memory, &named).unwrap().download().unwrap()[0]
    });
    assert!(unguided < 0.4 && guided > 0.7, "{unguided} and {guided}");
}

#[test]
fn only_the_partner_projections_learn_in_the_tandem_stage_and_through_frozen_layers() {
    let mut case = LossFixture::new(Family::Cbtrans);
    (case.card, case.tensors) = toy::tandem("a cat sits down", 0);
    case.pairs[0].coupling = case.card.architecture.coupling();
    case.check_gradients(Trained::PartnerProjections, &|case, model| {
        let examples = [case.pairs[0].decoder_input(&case.card)];
        Tandem::evaluate(model, &case.images, &examples, 0.1, &mut Pass::without_dropout())
    });
}
