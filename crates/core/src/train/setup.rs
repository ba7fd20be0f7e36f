//! Preparing a run: its data, its first or last checkpoint, and its folder.

use std::path::Path;

use candle_core::{Device, Tensor};

use super::{
    Event, Learner, Recipe, RunConfig, Trainer,
    data::{Hooks, TrainingData},
    device_choice::training_device,
    drift::DriftLimit,
    examples::{Examples, build_vocabulary, feature_statistics, training_images},
    fingerprint::Fingerprint,
    learner::Trained,
    memory::{self, DataSize, FreeMemory},
    recipe::{BatchConfig, StageKind},
    replay::Replay,
    run_folder::RunFolder,
    tensorboard::TensorBoardLog,
    trainer::Progress,
    validation::{FEWEST_TO_CHOOSE, Validation, val_images},
};
use crate::{
    Error, InFile, Result, advice,
    checkpoint::{Checkpoint, LAST, TrainingState},
    data::{ImageRecord, Snapshot},
    evaluate::foreign_features_warning,
    extract::ExtractorKind,
    metrics::Reward,
    model::{
        DecodeDefaults, FEATURE_MEAN, FEATURE_SCALE, ModelCard, PhotoClusters, Stage, Tensors,
        add_words, initial_tensors, mean_feature, separate_teacher,
    },
    outputs::check_folder,
    text::counted,
};

/// A starting model loses its repeat penalty if more than this share of the training captions repeat
/// a word, as they do in a language whose articles count as content words. In COCO it is 6%.
const MAX_REPEAT_SHARE: f64 = 0.2;

impl Trainer {
    /// Checks the data, and only then creates the run folder.
    pub fn start(config: RunConfig, path: &Path, hooks: Hooks<'_>) -> Result<Self> {
        RunFolder::check_unused(path)?;
        check_folder(path)?;
        Self::prepare(config, None, None, || RunFolder::claim(path), Vec::new(), hooks)
    }

    /// `last` is the checkpoint to continue from, and `corrections` are those that its run began
    /// with. The folder is claimed once all checks have passed.
    pub(super) fn prepare(
        mut config: RunConfig,
        last: Option<Checkpoint>,
        corrections: Option<Snapshot>,
        claim_folder: impl FnOnce() -> Result<RunFolder>,
        changes: Vec<String>,
        hooks: Hooks<'_>,
    ) -> Result<Self> {
        let mut data = TrainingData::open(&config.data)?;
        let current = data.dataset.corrected().snapshot();
        let corrected_since = corrections.as_ref().filter(|earlier| **earlier != current);
        corrected_since
            .iter()
            .try_for_each(|earlier| data.dataset.corrected_mut().go_back_to(earlier))?;
        if config.recipe.run.by_characters {
            data.dataset.split_into_characters()?;
        }
        let is_resumed = last.is_some();
        let origin =
            last.map(Ok).or_else(|| config.from.as_deref().map(Checkpoint::open)).transpose()?;
        data.kind = origin.as_ref().map(|it| ExtractorKind::of(&it.card)).unwrap_or_default();
        let (images, uncaptioned) = training_images(&data)?;
        // A run that began before the extractor was checked may go on.
        let extractor = data.extractor().filter(|_| !is_resumed);
        origin.iter().try_for_each(|it| it.card.check_features(data.feature_width(), extractor))?;
        let foreign =
            origin.as_ref().and_then(|it| foreign_features_warning(&data.dataset, &it.card));
        data.extract(&images, &hooks)?;

        let data_size =
            DataSize { images: images.len(), regions_per_image: most_regions(&data, &images)? };
        let free = FreeMemory::now();
        let fits_on = |card: &ModelCard, recipe: &Recipe, is_on_cpu| {
            free.check(memory::estimate(card, recipe, &data_size, is_on_cpu))
        };
        // Until the device is chosen, it is enough that the run fits on one of them.
        let fits = |card: &ModelCard, recipe: &Recipe| {
            fits_on(card, recipe, true)
                .or_else(|_| fits_on(card, recipe, !hooks.devices.may_use_gpu()))
        };
        let known_tokens = origin.as_ref().map(|origin| origin.card.vocabulary.size());
        let Checkpoint { card, mut tensors, training } = match origin {
            Some(last) if is_resumed => fits(&last.card, &config.recipe).map(|()| last)?,
            origin => first_checkpoint(&mut config, origin, &data, &images, &hooks, fits)?,
        };
        let catalog = data.catalog();
        let recipe = &config.recipe;
        recipe.validate()?;
        let examples = Examples::new(catalog, &images, &card.vocabulary);
        let validation = Validation::new(&data)?;

        let mut warnings = catalog.warnings.clone();
        warnings.extend(foreign);
        let unknown =
            100.0 * card.vocabulary.unknown().map_or(0.0, |token| examples.share_of(token));
        let max_words = recipe.batch.max_words;
        let (captions, cut) = examples.count_captions(max_words);
        let is_unused =
            |image: &&ImageRecord| image.split.is_none() && !image.references.is_empty();
        let has_train_split = catalog.images[images[0]].split.is_some();
        let unsplit = catalog.images.iter().filter(is_unused).count();
        let val_images = validation.as_ref().map_or(&[][..], Validation::images);
        let seen = catalog.count_trained_on(val_images, &[&card.training_images]);
        if corrected_since.is_some() {
            let warning = "the run goes on with the captions and held-out photos that it began with; \
                           a new run learns from the corrections made since";
            warnings.push(warning.into());
        }
        if has_train_split && unsplit > 0 {
            let images = counted(unsplit, "captioned image");
            warnings.push(format!("training leaves out {images} in no split"));
        }
        // COCO's usual limit of 16 words cuts 2% of its captions.
        if 10 * cut > captions {
            warnings.push(format!(
                "{cut} of {captions} captions are cut at {max_words} words; raise max-words"
            ));
        }
        if uncaptioned > 0 {
            let images = counted(uncaptioned, "image");
            warnings.push(format!("training leaves out {images} without a caption"));
        }
        if unknown > 5.0 {
            warnings.push(format!(
                "{unknown:.0}% of the words are outside the vocabulary and become UNK"
            ));
        }
        if validation.is_none() {
            warnings.push("the data has no val split, so the best checkpoint is the latest".into());
        }
        if (1..FEWEST_TO_CHOOSE).contains(&val_images.len()) && !recipe.run.keep_latest {
            warnings.push(format!("fewer than {FEWEST_TO_CHOOSE} val images cannot tell which checkpoint is best, so it is the latest"));
        }
        if seen > 0 && config.from.is_some() {
            warnings.push(format!("the starting model was trained on {seen} of the {} val images, so the val scores flatter it", val_images.len()));
        }
        if recipe.optimiser.inherit && training.is_none() {
            warnings
                .push(format!("Adam starts afresh: only a run's {LAST} has moments to inherit"));
        }

        let val_captions: usize =
            val_images.iter().map(|&at| catalog.images[at].references.len()).sum();
        let mut summary = format!(
            "Training on {} with {}, of which {cut} are cut at {max_words} words. Validating on {} \
             with {}.",
            counted(images.len(), "image"),
            counted(captions, "caption"),
            counted(val_images.len(), "image"),
            counted(val_captions, "caption"),
        );
        let fingerprint = Fingerprint::of(&data, &examples, [&images, val_images], &hooks)?;
        let batch = BatchConfig { images: recipe.batch.images.min(images.len()), ..recipe.batch };
        let (regions, fits_cpu) =
            (data_size.regions_per_image, fits_on(&card, recipe, true).is_ok());
        let device = training_device(&card, &tensors, &batch, regions, fits_cpu, &hooks.devices);
        fits_on(&card, recipe, device.is_cpu())?;
        let mut folder = claim_folder()?;
        let (mut progress, state) =
            restore(training, is_resumed, fingerprint).in_file(folder.file(LAST))?;
        progress.new_words += known_tokens.map_or(0, |known| card.vocabulary.size() - known);
        let max_drift = recipe.optimiser.drift_limit(images.len());
        let resumed_state = state.as_ref().filter(|_| is_resumed);
        let drift_limit =
            resumed_state.and_then(|state| DriftLimit::restore(&mut tensors, state, max_drift));
        if max_drift > 0.0 && config.from.is_some() && progress.step > 0 && drift_limit.is_none() {
            let cause = "the run has not kept its starting weights, so max-drift cannot be set now";
            return Err(
                Error::new(cause, "Leave it at 0, or start a new run").in_file(folder.path())
            );
        }
        let trained = Trained::in_stage(recipe.run.stage, progress.calibration_start.is_some());
        let learner = Learner::new(card.clone(), &tensors, state, trained, &device)?;
        let replay = match card.pretrained.is_some() && recipe.batch.replay_images > 0 {
            true => Replay::new(&card, &data, &images, &device, &hooks)?,
            false => Replay::default(),
        };
        if replay.len() > 0 {
            summary += &format!(
                " The photos share one subject, so {} bundled photos without it keep their captions.",
                replay.len()
            );
        }
        let reward = recipe.uses_reward().then(|| {
            Reward::new(recipe.self_critical.reward, &examples.captions(), recipe.batch.max_words)
        });
        // Memory-mapped features count against `ulimit -v`, and could leave no room for the tensors.
        if memory::address_space_limit().is_none() {
            data.dataset.map_features();
        }
        if corrections.is_none() {
            current.write(folder.path())?;
        }
        folder.rewind(progress.step)?;
        let directions = card.architecture.flows.directions();
        let mut trainer = Self {
            tensorboard: TensorBoardLog::new(folder.path(), directions, progress.step + 1),
            config,
            folder,
            data,
            examples,
            replay,
            validation,
            reward,
            card,
            learner,
            drift_limit,
            progress,
            summary,
            warnings,
        };
        let (step, last_step) = (trainer.step(), trainer.last_step());
        // A complete run keeps the settings that it was trained with.
        if step < last_step {
            trainer.folder.write_config(&trainer.config)?;
        }
        let (version, data) = (Event::VERSION, Some(trainer.progress.fingerprint.digest()));
        trainer.folder.log(&Event::Start { version, step, last_step, changes, data })?;
        if trainer.progress.is_validation_pending {
            trainer.validate_and_save()?;
        }
        Ok(trainer)
    }
}

/// The run's progress and the optimiser's state, which is resumed, inherited from `--from`, or absent.
fn restore(
    training: Option<TrainingState>,
    is_resumed: bool,
    fingerprint: Fingerprint,
) -> Result<(Progress, Option<Tensors>)> {
    let Some(TrainingState { progress, tensors }) = training else {
        return match is_resumed {
            true => Err(Error::new("it holds no optimiser state", advice::START_FROM_IT)),
            false => Ok((Progress { fingerprint, ..Progress::default() }, None)),
        };
    };
    let saved: Progress = serde_json::from_value(progress).map_err(Error::damaged)?;
    let progress = if is_resumed {
        fingerprint.check_against(&saved.fingerprint)?;
        Progress { fingerprint, ..saved }
    } else {
        let earlier_updates = saved.earlier_updates + saved.step;
        Progress { earlier_updates, fingerprint, ..Progress::default() }
    };
    Ok((progress, Some(tensors)))
}

/// The most regions in one image, judged by the first 64.
fn most_regions(data: &TrainingData, images: &[usize]) -> Result<usize> {
    images
        .iter()
        .take(64)
        .try_fold(0, |most: usize, &index| Ok(most.max(data.regions(index)?.count())))
}

/// Fits or extends the card's [`PhotoClusters`], from a few thousand training photos at most. A
/// starting model that has no clusters gets none, because its earlier training photos are unknown.
fn describe_photos(
    card: &mut ModelCard,
    data: &TrainingData,
    images: &[usize],
    is_fresh: bool,
) -> Result<()> {
    let sample = |images: &[usize]| {
        let spaced = images.iter().step_by(images.len().div_ceil(2400).max(1));
        spaced.map(|&image| Ok(mean_feature(&data.regions(image)?))).collect::<Result<Vec<_>>>()
    };
    if let Some(clusters) = &mut card.photo_clusters {
        clusters.extend(&sample(images)?);
    } else if is_fresh && images.len() >= 500 {
        let (mut training, mut held_out) = (sample(images)?, sample(&val_images(data))?);
        if held_out.len() < 100 {
            held_out = training.split_off(training.len() * 4 / 5);
        }
        card.photo_clusters = Some(PhotoClusters::fit(&training, &held_out));
    }
    Ok(())
}

/// Gives a pretrained model the recipe's adapters and prompt. If it has adapters, those go on learning.
fn add_adapters(
    Checkpoint { card, tensors, .. }: &mut Checkpoint,
    recipe: &mut Recipe,
) -> Result<()> {
    let (rank, run) = (recipe.model.adapter_rank, &recipe.run);
    if rank == 0 || run.stage != StageKind::CrossEntropy || run.add_words {
        let cause =
            "a pretrained model learns only adapters, by cross-entropy, and keeps its tokens";
        return Err(Error::new(cause, "Use the recipe fine-tune"));
    }
    if let Some(pretrained) = &mut card.pretrained {
        // The captions that it learns decide how many sentences it writes.
        pretrained.one_sentence = false;
        if !run.prompt.is_empty() {
            pretrained.prompt.clone_from(&run.prompt);
        }
    }
    if card.architecture.adapter_rank == 0 {
        card.architecture.adapter_rank = rank;
        *tensors = initial_tensors(card, run.seed)?;
    }
    recipe.model = card.architecture.clone();
    Ok(())
}

/// The model before the first step: a fresh one, or `origin`, whose shape then overrides the recipe's.
fn first_checkpoint(
    config: &mut RunConfig,
    origin: Option<Checkpoint>,
    data: &TrainingData,
    images: &[usize],
    hooks: &Hooks<'_>,
    fits: impl Fn(&ModelCard, &Recipe) -> Result<()>,
) -> Result<Checkpoint> {
    let (catalog, recipe) = (data.catalog(), &mut config.recipe);
    let is_self_critical = recipe.run.stage == StageKind::SelfCritical;
    let is_fresh = origin.is_none();
    let (mut card, mut tensors, training) = match origin {
        Some(mut start) if start.card.pretrained.is_some() => {
            add_adapters(&mut start, recipe)?;
            fits(&start.card, recipe)?;
            (start.card, start.tensors, start.training.filter(|_| recipe.optimiser.inherit))
        }
        _ if recipe.model.adapter_rank > 0 || !recipe.run.prompt.is_empty() => {
            let cause = "only a pretrained model has adapters and a prompt";
            return Err(Error::new(cause, "Start from one, such as smolvlm-256m"));
        }
        Some(Checkpoint { mut card, mut tensors, mut training }) => {
            card.architecture = recipe.architecture_from(&card.architecture);
            if recipe.run.stage == StageKind::Tandem && card.architecture.partner_width == 0 {
                card.architecture.partner_width = recipe.model.partner_width;
                for (name, tensor) in initial_tensors(&card, recipe.run.seed)? {
                    tensors.entry(name).or_insert(tensor);
                }
            }
            recipe.model = card.architecture.clone();
            if recipe.run.add_words {
                let vocabulary = build_vocabulary(catalog, images, recipe.run.min_word_count)?;
                let added = add_words(&mut card, &mut tensors, &vocabulary, recipe.run.seed)?;
                // Adam's saved moments have no rows for the new words, so it starts afresh.
                training.take_if(|_| added > 0);
            }
            fits(&card, recipe)?;
            feature_statistics(data, images, &card, hooks)?;
            (card, tensors, training.filter(|_| recipe.optimiser.inherit))
        }
        None if recipe.run.stage != StageKind::CrossEntropy => {
            let stage = if is_self_critical { "self-critical" } else { "tandem" };
            let cause = format!("{stage} training refines a trained model");
            return Err(Error::new(cause, advice::NAME_STARTING_MODEL));
        }
        None => {
            let vocabulary = build_vocabulary(catalog, images, recipe.run.min_word_count)?;
            let width = data.feature_width();
            let mut card = ModelCard::new(recipe.model.clone(), width, vocabulary);
            card.extractor = data.extractor().map(str::to_owned);
            fits(&card, recipe)?;
            let mut tensors = initial_tensors(&card, recipe.run.seed)?;
            let statistics = feature_statistics(data, images, &card, hooks)?;
            if recipe.run.standardise_features {
                for (name, values) in [FEATURE_MEAN, FEATURE_SCALE].into_iter().zip(statistics) {
                    tensors.insert(name.to_owned(), Tensor::new(values, &Device::Cpu)?);
                }
            }
            (card, tensors, None)
        }
    };
    if is_self_critical {
        separate_teacher(&mut card, &mut tensors)?;
    }
    describe_photos(&mut card, data, images, is_fresh)?;
    if recipe.decoding != DecodeDefaults::default() {
        card.decoding = recipe.decoding;
    } else if Examples::new(catalog, images, &card.vocabulary).repeat_share(&card.vocabulary)
        > MAX_REPEAT_SHARE
    {
        card.decoding.repeat_penalty = 0.0;
    }
    card.max_length = card.max_length.max(recipe.batch.max_words + 4);
    card.training_images.extend(images.iter().map(|&index| catalog.training_key(index)));
    card.training_images.sort();
    card.training_images.dedup();
    let seed = Some(recipe.run.seed);
    card.history.push(Stage { recipe: config.name.clone(), seed, ..Stage::default() });
    Ok(Checkpoint { card, tensors, training })
}
