//! Tests that every device trains as the CPU does, under every objective.
//!
//! A device takes 20 steps. Before each, the CPU resumes from the device's weights and optimiser
//! state, and takes the same step, so that rounding does not add up.
//!
//! A ReLU's gradient jumps at 0, and now and then rounding puts a unit on different sides on the two
//! devices. So where the gradients differ, the weights are moved slightly, which takes that unit
//! away from 0 and would leave a real fault in place. The gradients must then agree.

use boustro_ops::{
    Device, DropoutRng, HostTensor,
    random::generator,
    testing::{agrees, assert_agrees, flattened, on_each_device, random_host, values},
};

use super::{
    Calibration, CrossEntropy, Learner, Optimiser, SelfCritical, Trained, learner::Gradients,
    objective::Advantage,
};
use crate::{
    Activation, Flows, Regions,
    model::{
        Coupling, DropoutRates, Family, ModelCard, Pair, Pass, Tensors, initial_tensors,
        separate_teacher, toy,
    },
};

const STEPS: u64 = 20;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Objective {
    CrossEntropy(Activation),
    Calibration,
    SelfCritical,
}

/// Images and sentences of unequal lengths.
struct Run {
    card: ModelCard,
    objective: Objective,
    images: [Regions; 2],
    pairs: Vec<Pair>,
}

/// Each tensor of `actual` must agree with the one of its name in `expected`.
#[track_caller]
fn assert_all_agree(actual: &Tensors, expected: &Tensors) {
    for (name, tensor) in expected {
        assert_agrees(name, &flattened(&actual[name]), &flattened(tensor));
    }
}

/// The weights and the optimiser's state, in memory of their own.
fn snapshot(learner: &Learner) -> [Tensors; 2] {
    let copy = |tensors: Tensors| {
        tensors.into_iter().map(|(name, it)| (name, it.copy().unwrap())).collect()
    };
    [learner.weights().unwrap(), learner.state().unwrap()].map(copy)
}

impl Run {
    fn start(family: Family, objective: Objective, device: &Device) -> (Self, Learner) {
        let flows = if family == Family::Futurecap { Flows::L2r } else { Flows::Both };
        let mut card = toy::card(family, flows, "a cat sits down on the mat");
        card.max_length = 6;
        let mut tensors = initial_tensors(&card, 0).unwrap();
        if objective == Objective::Calibration {
            separate_teacher(&mut card, &mut tensors).unwrap();
        }
        let mut images = [0, 1].map(toy::image);
        images[0].places[1].label = Some("cat".into());
        images[1] = images[1].clone().only(|&region| region > 0);
        let activation = match objective {
            Objective::CrossEntropy(activation) => activation,
            Objective::Calibration | Objective::SelfCritical => Activation::Relu,
        };
        let pair = |index: usize| {
            let sentence = |flow: usize| {
                (0..2 + (index + 3 * flow) % 5).map(|at| 1 + ((at + index) % 7) as u32).collect()
            };
            Pair {
                image: index % 2,
                sentences: (0..flows.directions().len()).map(sentence).collect(),
                coupling: Coupling { lambda: [0.4, 0.4, 0.0][index % 3], activation },
            }
        };
        let run = Self { card, objective, images, pairs: (0..5).map(pair).collect() };
        let learner = run.learner(&tensors, None, device);
        (run, learner)
    }

    fn learner(&self, weights: &Tensors, state: Option<Tensors>, device: &Device) -> Learner {
        let trained = match self.objective {
            Objective::CrossEntropy(_) => Trained::StudentAndTeacher,
            _ => Trained::Student,
        };
        Learner::new(self.card.clone(), weights, state, trained, device).unwrap()
    }

    fn resume(&self, learner: &Learner, device: &Device) -> Learner {
        let [weights, state] = snapshot(learner);
        self.learner(&weights, Some(state), device)
    }

    fn gradients(&self, learner: &Learner, step: u64) -> Gradients {
        let Self { images, pairs, .. } = self;
        let plain = CrossEntropy { label_smoothing: 0.1, guidance: 0.5, ..CrossEntropy::default() };
        let dropout = DropoutRng::new(generator(0, "dropout", step));
        let pass =
            &mut Pass { scheduled_sampling: 0.3, ..Pass::new(dropout, DropoutRates::default()) };
        let random = &mut generator(0, "objective", step);
        let gradients = match self.objective {
            Objective::CrossEntropy(_) => {
                learner.gradients(|model| plain.evaluate(model, images, pairs, pass, random))
            }
            Objective::Calibration => learner.gradients(|model| {
                Calibration::default().evaluate((plain, 0.6), model, images, pairs, pass, random)
            }),
            Objective::SelfCritical => {
                let beams = self.card.architecture.flows == Flows::L2r;
                let settings = SelfCritical {
                    samples: 2,
                    temperature: 0.9,
                    induce_steps: 10,
                    beams,
                    ..SelfCritical::default()
                };
                let rollouts =
                    settings.sample(&learner.frozen().unwrap(), images, step, random).unwrap();
                let earned = |advantage| [Advantage { reward: 0.0, advantage }; 2];
                let advantages =
                    Vec::from_iter(values(rollouts.len(), step).into_iter().map(earned));
                learner.gradients(|model| {
                    settings.evaluate(model, images, &rollouts, &advantages, pass)
                })
            }
        };
        gradients.unwrap()
    }

    /// Returns the gradients, and then the losses.
    fn step(&self, learner: &mut Learner, step: u64) -> (Tensors, Vec<f32>) {
        // With this ε, a gradient that is only rounding noise does not become a full step.
        let optimiser = Optimiser {
            epsilon: 1e-3,
            weight_decay: 0.1,
            clip_norm: 1.0,
            clamp: 0.05,
            average: 0.9,
            ..Optimiser::default()
        };
        let gradients = self.gradients(learner, step);
        let (_, named) = learner.read(&gradients);
        (named, learner.update(gradients, &optimiser, 1e-2, [step; 2]).unwrap().by_flow)
    }

    /// Checks the gradients at weights a little away from `weights`.
    fn assert_gradients_agree_nearby(&self, weights: &Tensors, step: u64, device: &Device) {
        let moved = |(name, weight): (&String, &HostTensor)| {
            let noise = random_host(weight.dims(), step);
            (name.clone(), (weight + (noise * 1e-3).unwrap()).unwrap())
        };
        let moved = weights.iter().map(moved).collect();
        let [actual, expected] = [device, &Device::Cpu]
            .map(|device| self.step(&mut self.learner(&moved, None, device), step).0);
        assert_all_agree(&actual, &expected);
    }
}

fn check(family: Family, objective: Objective, device: &Device) {
    println!("{family:?}, {objective:?}");
    let (run, mut learner) = Run::start(family, objective, device);
    let (mut kinks, mut resumed) = (0, None);
    for step in 1..=STEPS {
        let mut on_cpu = run.resume(&learner, &Device::Cpu);
        let [before, _] = snapshot(&on_cpu);
        if step == STEPS - 2 {
            resumed = Some(run.resume(&learner, device));
        }
        resumed.iter_mut().for_each(|resumed| _ = run.step(resumed, step));
        let [(actual, losses), (expected, expected_losses)] =
            [&mut learner, &mut on_cpu].map(|it| run.step(it, step));
        assert_agrees("the loss", &losses, &expected_losses);
        if !expected.iter().all(|(name, it)| agrees(&flattened(&actual[name]), &flattened(it))) {
            run.assert_gradients_agree_nearby(&before, step, device);
            kinks += 1;
            continue;
        }
        for (actual, expected) in snapshot(&learner).iter().zip(snapshot(&on_cpu)) {
            assert_all_agree(actual, &expected);
        }
    }
    assert!(kinks <= 2, "{kinks} steps of {STEPS} are too many to be chance");

    let [whole, resumed] = [&learner, &resumed.unwrap()]
        .map(|it| snapshot(it).map(|all| Vec::from_iter(all.values().map(flattened))));
    assert!(whole == resumed, "resuming on the same device must be exact");
}

fn cross_entropy_trains_alike(device: &Device) {
    check(Family::Cbtrans, Objective::CrossEntropy(Activation::Tanh), device);
    for family in [Family::Cbtrans, Family::Cblstm, Family::Futurecap] {
        check(family, Objective::CrossEntropy(Activation::Relu), device);
    }
}
on_each_device!(cross_entropy_trains_alike);

fn calibration_trains_alike(device: &Device) {
    check(Family::Futurecap, Objective::Calibration, device);
}
on_each_device!(calibration_trains_alike);

fn self_critical_trains_alike(device: &Device) {
    for family in [Family::Cbtrans, Family::Cblstm, Family::Futurecap] {
        check(family, Objective::SelfCritical, device);
    }
}
on_each_device!(self_critical_trains_alike);
