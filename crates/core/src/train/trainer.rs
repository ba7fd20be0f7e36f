//! The training loop: a run advances one step at a time.

use boustro_ops::{Device, DropoutRng, on_worker, random::generator};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use web_time::Instant;

use super::{
    Calibration, Event, Learner, RunConfig,
    data::TrainingData,
    drift::DriftLimit,
    examples::{Batch, Examples},
    fingerprint::Fingerprint,
    imprint::imprint_words,
    learner::{Gradients, Trained},
    objective::Tandem,
    recipe::StageKind,
    replay::Replay,
    run_folder::RunFolder,
    tensorboard::TensorBoardLog,
    validation::{FEWEST_TO_CHOOSE, Validation, ValidationScores},
};
use crate::{
    Error, Model, Result, advice,
    checkpoint::{BEST, Checkpoint, LAST, Precision, TrainingState},
    metrics::Reward,
    model::{ModelCard, Pass, TEACHER_PREFIX, separate_teacher},
};

/// The training state that a checkpoint holds besides the weights and the optimiser's tensors.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub step: u64,
    /// The steps of the run that Adam's moments were inherited from.
    pub earlier_updates: u64,
    /// The step after which FutureCap's teacher was frozen.
    pub calibration_start: Option<u64>,
    pub best_cider: Option<f64>,
    /// The step of the best checkpoint, if there has been a validation.
    #[serde(default)]
    pub best_step: Option<u64>,
    /// Whether the run saved before this step's validation, because the val data could not be read.
    #[serde(default)]
    pub is_validation_pending: bool,
    /// How many of the last tokens are new words that the first step has yet to imprint.
    #[serde(default)]
    pub new_words: usize,
    #[serde(flatten)]
    pub fingerprint: Fingerprint,
}

pub struct Trainer {
    pub(super) config: RunConfig,
    pub(super) folder: RunFolder,
    pub(super) tensorboard: TensorBoardLog,
    pub(super) data: TrainingData,
    pub(super) examples: Examples,
    pub(super) replay: Replay,
    pub(super) validation: Option<Validation>,
    /// Only if the recipe [samples captions](super::Recipe::uses_reward).
    pub(super) reward: Option<Reward>,
    pub(super) card: ModelCard,
    pub(super) learner: Learner,
    /// From the first step on, if the recipe limits the drift from a starting model.
    pub(super) drift_limit: Option<DriftLimit>,
    pub(super) progress: Progress,
    pub(super) summary: String,
    pub(super) warnings: Vec<String>,
}

impl Trainer {
    /// How many images and captions the run trains and validates on, and how many captions it cuts.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn device(&self) -> &Device {
        self.learner.device()
    }

    /// The steps taken so far.
    pub fn step(&self) -> u64 {
        self.progress.step
    }

    /// Whether no validation has beaten that of the model that the run started from.
    pub fn start_is_best(&self) -> bool {
        self.progress.best_step == Some(0)
    }

    fn steps_per_epoch(&self) -> u64 {
        let recipe = &self.config.recipe;
        self.examples.steps_per_epoch(&recipe.batch).max(recipe.run.min_epoch_steps)
    }

    fn steps_in_epochs(&self) -> u64 {
        self.config.recipe.run.epochs * self.steps_per_epoch()
    }

    pub fn last_step(&self) -> u64 {
        match self.config.recipe.run.steps {
            0 => self.steps_in_epochs(),
            steps => steps,
        }
    }

    /// Takes one step, then validates and saves if they are due.
    ///
    /// If the data cannot be read, the weights are still sound and are saved. Any other failure
    /// leaves the last checkpoint as it was. Every failure is logged if it can be.
    pub fn advance(&mut self) -> Result<Vec<Event>> {
        self.step_and_save().inspect_err(|error| {
            _ = self.folder.log(&Event::Failed { step: self.step(), error: error.clone() })
        })
    }

    fn step_and_save(&mut self) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        // A trained starting model is validated too, as the score that the run has to beat.
        let is_unscored = self.step() == 0 && self.progress.best_cider.is_none();
        if is_unscored && self.config.from.is_some() && self.validation.is_some() {
            events.extend(self.validate_and_save()?);
        }
        let learnt = self.learn()?;
        self.log(&learnt)?;
        events.push(learnt);
        let (run, step) = (&self.config.recipe.run, self.step());
        let is_due = |interval| step.is_multiple_of(interval) || step == self.last_step();
        if is_due(run.validate_every) {
            events.extend(self.validate_and_save()?);
        } else if is_due(run.save_every) {
            self.save()?;
        }
        Ok(events)
    }

    fn log(&mut self, event: &Event) -> Result<()> {
        self.folder.log(event)?;
        self.tensorboard.log(event)
    }

    pub(super) fn validate_and_save(&mut self) -> Result<Option<Event>> {
        self.progress.is_validation_pending = true;
        let event = self.validate()?;
        self.progress.is_validation_pending = false;
        event.iter().try_for_each(|event| self.log(event))?;
        self.save()?;
        Ok(event)
    }

    /// Saves the run because its data could not be read. Returns the error to end it with.
    fn save_after(&mut self, unreadable: Error) -> Error {
        if let Err(unsaved) = self.save() {
            return unsaved;
        }
        let cause = format!("{}, so the run saved at step {}", unreadable.cause(), self.step());
        let error = Error::new(cause, advice::RESTORE_AND_RESUME);
        unreadable.file().into_iter().fold(error, Error::in_file)
    }

    /// [`Self::save_after`] for work that both reads and computes. Only errors in reading name a file.
    fn save_if_unreadable(&mut self, error: Error) -> Error {
        if error.file().is_some() { self.save_after(error) } else { error }
    }

    /// The length of the rate and annealing schedules, in steps. A lower `--steps` does not shorten
    /// it, so a run that stops early and resumes equals one that never stopped.
    fn schedule_length(&self) -> u64 {
        self.steps_in_epochs().max(self.last_step())
    }

    /// Before the first step from a starting model: imprints its new words, and takes the weights
    /// that the drift is measured from.
    fn begin_fine_tuning(&mut self) -> Result<()> {
        let recipe = &self.config.recipe;
        let (limit, count) =
            (recipe.optimiser.drift_limit(self.examples.image_count()), self.progress.new_words);
        if count > 0 {
            let trained = Trained::in_stage(recipe.run.stage, false);
            let (model, weights) = (self.learner.frozen()?, self.learner.weights()?);
            let max_words = recipe.batch.max_words;
            let weights =
                imprint_words(&model, weights, count, &self.examples, &self.data, max_words)
                    .map_err(|error| self.save_if_unreadable(error))?;
            self.learner = Learner::new(self.card.clone(), &weights, None, trained, self.device())?;
            self.progress.new_words = 0;
        }
        if limit > 0.0 {
            self.drift_limit = Some(DriftLimit::new(&self.learner.weights()?, limit)?);
        }
        Ok(())
    }

    /// Freezes the teacher, with a copy of the encoder, once the joint stage is over.
    fn begin_calibration_if_due(&mut self) -> Result<()> {
        let (share, length) =
            (f64::from(self.config.recipe.calibration.share), self.schedule_length());
        let is_due = self.step() + (share * length as f64).round() as u64 >= length;
        let is_joint = self.config.recipe.run.stage == StageKind::CrossEntropy;
        if !is_due || !is_joint || self.progress.calibration_start.is_some() {
            return Ok(());
        }
        let mut averaged = self.learner.averaged_weights()?;
        separate_teacher(&mut self.card, &mut averaged)?;
        let mut weights = self.learner.weights()?;
        weights.extend(averaged.into_iter().filter(|(name, _)| name.starts_with(TEACHER_PREFIX)));
        self.learner = Learner::new(
            self.card.clone(),
            &weights,
            Some(self.learner.state()?),
            Trained::Student,
            self.learner.device(),
        )?;
        (self.progress.calibration_start, self.progress.best_cider) = (Some(self.step()), None);
        Ok(())
    }

    fn learn(&mut self) -> Result<Event> {
        if self.step() == 0 && self.config.from.is_some() {
            self.begin_fine_tuning()?;
        }
        self.begin_calibration_if_due()?;
        let started = Instant::now();
        let (done, step) = (self.step(), self.step() + 1);
        let epoch = done / self.steps_per_epoch();
        let (settings, seed) = (&self.config.recipe.batch, self.config.recipe.run.seed);
        let batch = self.examples.batch(&self.data, &self.card, settings, seed, done);
        let mut batch = batch.map_err(|error| self.save_after(error))?;
        let recipe = &self.config.recipe;
        self.replay.add_to(&mut batch, recipe.batch.replay_images, done);
        let gradients = self.gradients(&batch, epoch)?;
        let rate = recipe.optimiser.rate_at(step, self.schedule_length(), epoch);
        let loss = self.learner.update(
            gradients,
            &recipe.optimiser,
            rate,
            [step, self.progress.earlier_updates + step],
        )?;
        self.progress.step = step;
        if let Some(stage) = self.card.history.last_mut() {
            (stage.steps, stage.val_cider) = (step, None);
            stage.induced |= loss.reward.is_some() && step <= recipe.self_critical.induce_steps;
        }
        let (images, seconds) = (batch.images.len(), started.elapsed().as_secs_f32());
        Ok(Event::Step {
            step,
            loss: loss.total,
            loss_by_flow: loss.by_flow,
            reward: loss.reward,
            rate,
            images,
            seconds,
        })
    }

    fn gradients(
        &self,
        batch @ Batch { examples, images, pairs }: &Batch,
        epoch: u64,
    ) -> Result<Gradients> {
        let (recipe, done) = (&self.config.recipe, self.step());
        let plain = recipe.objective.at_step(done + 1);
        let pass = &mut Pass::new(
            DropoutRng::new(generator(recipe.run.seed, "dropout", done)),
            recipe.dropout,
        );
        let random = &mut generator(recipe.run.seed, "objective", done);
        // Samples captions from the current weights, and scores them.
        let sample = |reward: &Reward, random: &mut ChaCha8Rng| -> Result<_> {
            let settings = recipe.self_critical;
            let rollouts =
                on_worker(|| settings.sample(&*self.learner.frozen()?, images, done + 1, random))?;
            let advantages = settings.advantages(&self.card, reward, examples, &rollouts);
            Ok((rollouts, advantages))
        };
        match (self.progress.calibration_start, &self.reward) {
            (Some(start), reward) => {
                let settings = recipe.calibration;
                let alpha = settings.teacher_weight(done - start, self.schedule_length() - start);
                let Some(reward) = reward.as_ref().filter(|_| alpha < 1.0) else {
                    return self.learner.gradients(|model| {
                        settings.evaluate((plain, alpha), model, images, pairs, pass, random)
                    });
                };
                let (rollouts, advantages) = sample(reward, random)?;
                self.learner.gradients(|model| {
                    let taught =
                        settings.evaluate((plain, 1.0), model, images, pairs, pass, random)?;
                    let rewarded = recipe.self_critical.evaluate(
                        model,
                        images,
                        &rollouts,
                        &advantages,
                        pass,
                    )?;
                    Calibration::anneal_to_reward(alpha, taught, rewarded)
                })
            }
            (None, Some(reward)) if recipe.run.stage == StageKind::SelfCritical => {
                let (rollouts, advantages) = sample(reward, random)?;
                self.learner.gradients(|model| {
                    recipe.self_critical.evaluate(model, images, &rollouts, &advantages, pass)
                })
            }
            (None, Some(reward)) if recipe.run.stage == StageKind::Tandem => {
                let frozen = self.learner.frozen()?;
                let examples =
                    on_worker(|| recipe.tandem.examples(&frozen, reward, batch, random))?;
                self.learner.gradients(|model| {
                    Tandem::evaluate(model, images, &examples, plain.label_smoothing, pass)
                })
            }
            (None, _) => {
                pass.scheduled_sampling = plain.sampling_rate(epoch);
                self.learner.gradients(|model| plain.evaluate(model, images, pairs, pass, random))
            }
        }
    }

    /// Scores the averaged weights, and keeps them if they are the best so far.
    fn validate(&mut self) -> Result<Option<Event>> {
        let mut tensors = self.learner.averaged_weights()?;
        if let Some(limit) = &self.drift_limit {
            tensors = limit.apply(tensors)?;
        }
        let (mut event, mut is_best) = (None, true);
        if let Some(validation) = &self.validation {
            let is_too_few = validation.images().len() < FEWEST_TO_CHOOSE;
            let model = Model::new(self.card.clone(), &tensors, self.learner.device())?;
            let ValidationScores { scores, pointing, bad_endings } = validation
                .score(&self.data, model)
                .map_err(|error| self.save_if_unreadable(error))?;
            let (step, cider) = (self.step(), scores.cider);
            is_best = self.config.recipe.run.keep_latest
                || is_too_few
                || self.progress.best_cider.is_none_or(|best| cider > best);
            if is_best {
                self.progress.best_cider = Some(cider);
                self.progress.best_step = Some(step);
            }
            // A pretrained model's regions have no labels to point at.
            if self.card.pretrained.is_none() {
                self.card.pointing_layer = pointing.as_ref().and_then(|scores| scores.best_layer());
            }
            if let Some(stage) = self.card.history.last_mut() {
                stage.val_cider = Some(cider);
            }
            event = Some(Event::Validation {
                step,
                cider,
                bleu_4: scores.bleu[3],
                bad_endings,
                pointing,
                is_best,
            });
        }
        if is_best {
            let best = Checkpoint { card: self.card.clone(), tensors, training: None };
            best.save(&self.folder.file(BEST), Precision::F32)?;
        }
        Ok(event)
    }

    /// Writes the checkpoint that the run resumes from.
    pub fn save(&mut self) -> Result<()> {
        let progress = serde_json::to_value(&self.progress).expect("progress is plain data");
        let (mut tensors, mut state) = (self.learner.weights()?, self.learner.state()?);
        if let Some(limit) = &self.drift_limit {
            tensors = limit.store(tensors, &mut state)?;
        }
        let training = Some(TrainingState { progress, tensors: state });
        let last = Checkpoint { card: self.card.clone(), tensors, training };
        last.save(&self.folder.file(LAST), Precision::F32)?;
        self.folder.log(&Event::Saved { step: self.step() })
    }
}
