//! A model in training, with its optimiser state: computes gradients, and applies Adam updates and
//! weight averaging.

use std::sync::{Arc, OnceLock};

use boustro_ops::{
    AdamStep, Device, HostTensor, Tensor, Variables, differentiate, download_all, on_worker,
};

use super::{
    Optimiser,
    objective::{Loss, TokenLosses},
    recipe::StageKind,
};
use crate::{
    Error, Model, Result, advice,
    model::{
        DeviceTensors, FEATURE_MEAN, FEATURE_SCALE, ModelCard, TEACHER_PREFIX, Tensors,
        is_partner_tensor,
    },
};

/// The stored names of each weight's optimiser state: Adam's `exp_avg` and `exp_avg_sq`, and the
/// weight's exponential moving average.
const STATE: [&str; 3] = ["mean", "square", "average"];

/// Which of a model's weights are trained. The others are frozen.
#[derive(Clone, Copy, PartialEq)]
pub enum Trained {
    /// All but CBTrans's partner projections.
    StudentAndTeacher,
    /// All but those and FutureCap's teacher.
    Student,
    PartnerProjections,
}

impl Trained {
    pub fn in_stage(stage: StageKind, is_calibrating: bool) -> Self {
        match stage {
            StageKind::CrossEntropy if !is_calibrating => Self::StudentAndTeacher,
            StageKind::CrossEntropy | StageKind::SelfCritical => Self::Student,
            StageKind::Tandem => Self::PartnerProjections,
        }
    }

    fn includes(self, name: &str) -> bool {
        match self {
            _ if [FEATURE_MEAN, FEATURE_SCALE].contains(&name) => false,
            Self::StudentAndTeacher => !is_partner_tensor(name),
            Self::Student => !is_partner_tensor(name) && !name.starts_with(TEACHER_PREFIX),
            Self::PartnerProjections => is_partner_tensor(name),
        }
    }
}

pub struct Learner {
    model: Model,
    /// The tensors of `model` that are not trained.
    constants: Tensors,
    /// Those that are, and their names.
    variables: Variables,
    names: Vec<String>,
    /// On a GPU, a model without gradients that shares the weights' memory, and so is always current.
    frozen: OnceLock<Arc<Model>>,
}

/// A forward pass. It returns the tensor to differentiate, and the losses to log.
type Objective<'a> = dyn FnOnce(&Model) -> Result<(Tensor, TokenLosses)> + Send + 'a;

/// The result of one backward pass, still on the device. It is valid until the next one.
pub struct Gradients {
    losses: TokenLosses,
    /// One for each variable.
    tensors: Vec<Tensor>,
}

impl Learner {
    /// Starts from `tensors`, with the `saved` optimiser state of an earlier run or a new one.
    pub fn new(
        card: ModelCard,
        tensors: &Tensors,
        saved: Option<Tensors>,
        trained: Trained,
        device: &Device,
    ) -> Result<Self> {
        let (mut constants, mut names, mut initial) = (Tensors::new(), Vec::new(), Vec::new());
        for (name, tensor) in tensors {
            if !trained.includes(name) {
                constants.insert(name.clone(), tensor.clone());
                continue;
            }
            let [exp_avg, exp_avg_sq, average] = STATE.map(|kind| match &saved {
                Some(saved) => {
                    let key = format!("{kind}.{name}");
                    let value = saved.get(&key).filter(|value| value.shape() == tensor.shape());
                    value.cloned().ok_or_else(|| Error::damaged(format!("it lacks {key}")))
                }
                None if kind == "average" => Ok(tensor.copy()?),
                None => Ok(tensor.zeros_like()?),
            });
            initial.push([tensor.clone(), exp_avg?, exp_avg_sq?, average?]);
            names.push(name.clone());
        }
        let variables = Variables::new(&initial, device)?;
        let weights = names.iter().cloned().zip(variables.weights().cloned()).collect();
        let model = Model::with_device_tensors(card, &constants, &weights, device)?;
        Ok(Self { model, constants, variables, names, frozen: OnceLock::new() })
    }

    #[cfg(test)]
    pub fn on_cpu(card: &ModelCard, tensors: &Tensors, trained: Trained) -> Self {
        Self::new(card.clone(), tensors, None, trained, &Device::Cpu).unwrap()
    }

    pub fn device(&self) -> &Device {
        self.model.device()
    }

    /// Part 0 is the weights, and the others are those of [`STATE`].
    fn part(&self, part: usize) -> Result<impl Iterator<Item = (String, HostTensor)>> {
        Ok(self.names.iter().cloned().zip(self.variables.to_host(part)?))
    }

    /// Every tensor of the model. On the CPU these share its memory, so they are valid until the
    /// next step, as are the results of the next two functions.
    pub fn weights(&self) -> Result<Tensors> {
        Ok(self.constants.clone().into_iter().chain(self.part(0)?).collect())
    }

    /// [`Self::weights`], with the running average in place of each trained weight.
    pub fn averaged_weights(&self) -> Result<Tensors> {
        Ok(self.constants.clone().into_iter().chain(self.part(3)?).collect())
    }

    /// The optimiser's state, under the names `<one of STATE>.<weight>`.
    pub fn state(&self) -> Result<Tensors> {
        let mut state = Tensors::new();
        for (part, kind) in (1..).zip(STATE) {
            state.extend(self.part(part)?.map(|(name, tensor)| (format!("{kind}.{name}"), tensor)));
        }
        Ok(state)
    }

    /// The model as it is now, for decoding. The CPU packs its weights anew each time.
    pub fn frozen(&self) -> Result<Arc<Model>> {
        if let Some(model) = self.frozen.get() {
            return Ok(model.clone());
        }
        let weights = self.variables.weights().map(Tensor::detach);
        let weights: DeviceTensors = self.names.iter().cloned().zip(weights).collect();
        let (card, device) = (self.model.card().clone(), self.device());
        let model = Arc::new(Model::with_device_tensors(card, &self.constants, &weights, device)?);
        Ok(if device.is_cpu() { model } else { self.frozen.get_or_init(|| model).clone() })
    }

    /// Runs `objective`, and the backward pass from the tensor that it returns.
    pub fn gradients(
        &self,
        objective: impl FnOnce(&Model) -> Result<(Tensor, TokenLosses)> + Send,
    ) -> Result<Gradients> {
        self.differentiate(Box::new(objective))
    }

    /// The part of [`Self::gradients`] that is compiled once for all objectives.
    fn differentiate(&self, objective: Box<Objective<'_>>) -> Result<Gradients> {
        let (losses, mut found) = on_worker(|| differentiate(|| objective(&self.model)))?;
        let tensors = self.names.iter().zip(self.variables.weights()).map(|(name, weight)| {
            let unused = || Error::damaged(format!("the tensor {name} has no place in the model"));
            found.take(weight).ok_or_else(unused)
        });
        Ok(Gradients { losses, tensors: tensors.collect::<Result<_>>()? })
    }

    /// The loss and the named gradients, in main memory.
    #[cfg(test)]
    pub fn read(&self, Gradients { losses, tensors }: &Gradients) -> (Loss, Tensors) {
        let tensors = self.variables.in_checkpoint_shapes(&Vec::from_iter(tensors)).unwrap();
        (
            losses.means(&losses.tensor.download().unwrap()),
            self.names.iter().cloned().zip(tensors).collect(),
        )
    }

    /// The loss that `objective` reports, and its gradients, in main memory.
    #[cfg(test)]
    pub fn measure(
        &self,
        objective: impl FnOnce(&Model) -> Result<(Tensor, TokenLosses)> + Send,
    ) -> (Loss, Tensors) {
        self.read(&self.gradients(objective).unwrap())
    }

    /// Applies an update, and returns the batch's loss. It fails if the loss or the gradient is not
    /// finite. `count` is the run's `step_number`, plus the updates of inherited moments.
    pub fn update(
        &mut self,
        Gradients { losses, tensors }: Gradients,
        settings: &Optimiser,
        rate: f32,
        [step_number, count]: [u64; 2],
    ) -> Result<Loss> {
        let _span = tracing::info_span!("optimiser step").entered();
        let limit = |setting: f32| if setting > 0.0 { setting } else { f32::MAX };
        // Early on, the average follows the weights closely, so that it forgets the random start.
        let decay = settings.average.min(count as f32 / (count + 9) as f32);
        let step = AdamStep {
            rate,
            betas: settings.betas,
            epsilon: settings.epsilon,
            weight_decay: settings.weight_decay,
            count,
            max_norm: limit(settings.clip_norm),
            max_element: limit(settings.clamp),
            average_weight: 1.0 - decay,
        };
        let squared_norm = on_worker(|| self.variables.update(&tensors, step))?;
        let values = download_all([&losses.tensor, &squared_norm])?;
        let loss = losses.means(&values[0]);
        match (loss.total.is_finite(), values[1][0].is_finite()) {
            (true, true) => Ok(loss),
            (false, _) => Err(diverged(step_number, "loss")),
            (true, false) => Err(diverged(step_number, "gradient")),
        }
    }
}

fn diverged(step: u64, what: &str) -> Error {
    Error::new(
        format!("training diverged at step {step}: the {what} is not a number"),
        advice::LOWER_THE_RATE,
    )
}
