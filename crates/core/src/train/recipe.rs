//! Recipes: the settings of a training run, read from TOML and changed by `--set`. A setting that a
//! recipe leaves out has CBTrans's published value.

use std::path::Path;

use boustro_recipes::RECIPES;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::{Calibration, CrossEntropy, Optimiser, SelfCritical, objective::Tandem};
use crate::{
    Error, InFile, Result,
    checkpoint::DEFAULT_MODEL,
    files::{Bytes, roots},
    formats,
    model::{Architecture, DecodeDefaults, DropoutRates, MAX_LENGTH},
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    pub run: RunSettings,
    pub model: Architecture,
    pub batch: BatchConfig,
    pub dropout: DropoutRates,
    pub objective: CrossEntropy,
    #[serde(rename = "self-critical")]
    pub self_critical: SelfCritical,
    pub calibration: Calibration,
    pub tandem: Tandem,
    pub optimiser: Optimiser,
    /// What the model's card gets. If nothing is set here, a starting model keeps its own.
    pub decoding: DecodeDefaults,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RunSettings {
    pub stage: StageKind,
    /// The model to start from where none is named; empty for a fresh one. In a recipe's file,
    /// `default` stands for the default model.
    pub from: String,
    pub seed: u64,
    /// The length of the learning-rate schedule.
    pub epochs: u64,
    /// An epoch has at least this many steps, so very little data is passed over several times.
    pub min_epoch_steps: u64,
    /// Unless it is 0, the run stops after this many steps instead of after `epochs`.
    pub steps: u64,
    pub validate_every: u64,
    pub save_every: u64,
    /// Whether the latest weights count as the best, whatever they score.
    pub keep_latest: bool,
    /// Rarer words become `UNK`.
    pub min_word_count: usize,
    /// Whether each Chinese, Japanese or Thai character of the captions is a word.
    pub by_characters: bool,
    /// Whether the starting model gains the words of the captions that it lacks.
    pub add_words: bool,
    /// Whether the starting model keeps its λ and activation. Else a recipe of its family sets them.
    pub keep_lambda: bool,
    /// Whether each feature column is scaled to mean 0 and deviation 1 over the training images.
    pub standardise_features: bool,
    /// Unless it is empty, the instruction with which a pretrained model is trained, and then used.
    pub prompt: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StageKind {
    /// For FutureCap, the joint stage and then calibration.
    CrossEntropy,
    SelfCritical,
    /// Only CBTrans's partner projections learn.
    Tandem,
}

impl Default for RunSettings {
    fn default() -> Self {
        Self {
            stage: StageKind::CrossEntropy,
            from: String::new(),
            seed: 0,
            epochs: 15,
            min_epoch_steps: 1,
            steps: 0,
            validate_every: 3000,
            save_every: 500,
            keep_latest: false,
            by_characters: false,
            min_word_count: 6,
            add_words: false,
            keep_lambda: false,
            standardise_features: false,
            prompt: String::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct BatchConfig {
    pub images: usize,
    pub captions_per_image: usize,
    /// Whether an image with fewer captions than that repeats some, drawn with replacement.
    pub repeat_captions: bool,
    pub max_words: usize,
    pub pairing: Pairing,
    /// The chance that the second flow gets the first flow's caption, whatever `pairing` chose.
    /// Above 0, a flow gains by reading its partner. This extends the paper, where it is 0.
    pub same_caption: f32,
    /// The chance that a region is left out of an image.
    pub hide_regions: f32,
    /// The bundled photos that join each batch of a pretrained model, if the training photos are all
    /// of one subject. See [`super::replay`].
    pub replay_images: usize,
}

impl Default for BatchConfig {
    fn default() -> Self {
        Self {
            images: 10,
            captions_per_image: 5,
            repeat_captions: true,
            max_words: 16,
            pairing: Pairing::Derangement,
            same_caption: 0.0,
            hide_regions: 0.0,
            replay_images: 0,
        }
    }
}

/// Which caption the R2L flow writes while the L2R flow writes another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pairing {
    /// A different one, so that neither flow can copy. Where there is none, the pair has λ = 0.
    Derangement,
    /// Any, as in the authors' program.
    Permutation,
}

impl Recipe {
    pub fn bundled_names() -> impl Iterator<Item = &'static str> {
        RECIPES.iter().map(|(name, _)| *name)
    }

    /// Each setting's `section.name`, with its value as `--set` takes it.
    pub fn settings(&self) -> std::collections::BTreeMap<String, String> {
        fn text(value: &Value) -> String {
            match value {
                Value::String(text) => text.clone(),
                Value::Float(number) => format!("{:?}", *number as f32),
                Value::Array(values) => {
                    format!("[{}]", values.iter().map(text).collect::<Vec<_>>().join(", "))
                }
                other => other.to_string(),
            }
        }
        let sections = Table::try_from(self).unwrap_or_default();
        let settings = sections.iter().flat_map(|(section, values)| {
            values
                .as_table()
                .into_iter()
                .flatten()
                .map(move |(name, value)| (format!("{section}.{name}"), text(value)))
        });
        settings.collect()
    }

    /// The recipe for a run that starts `from` a model. Adapters need settings of their own, so for
    /// a pretrained model `fine-tune` means `fine-tune-pretrained`.
    pub fn open_for(source: &Path, from: Option<&Path>) -> Result<Self> {
        #[cfg(not(target_arch = "wasm32"))]
        let is_pretrained = crate::checkpoint::Checkpoint::is_pretrained;
        #[cfg(target_arch = "wasm32")]
        let is_pretrained = |_| false;
        let has_own = source.as_os_str() == "fine-tune" && from.is_some_and(is_pretrained);
        Self::open(if has_own { "fine-tune-pretrained".as_ref() } else { source })
    }

    /// Opens a bundled recipe by name, or a TOML file.
    pub fn open(source: &Path) -> Result<Self> {
        let text = match RECIPES.iter().find(|(name, _)| source.as_os_str() == *name) {
            Some((_, text)) => (*text).to_owned(),
            None if roots::check(source).map(|()| source.exists())? => read_text(source)?,
            None => {
                let names: Vec<_> = Self::bundled_names().collect();
                let remedy = format!("Name a TOML file or one of: {}", names.join(", "));
                return Err(Error::new("there is no such recipe", remedy).in_file(source));
            }
        };
        if parse_toml::<Table>(&text).in_file(source)?.is_empty() {
            return Err(Error::new(
                "the recipe sets nothing",
                "Write some settings, or name cbtrans-paper for the defaults",
            )
            .in_file(source));
        }
        let mut recipe: Self = parse_toml(&text).in_file(source)?;
        if recipe.run.from == "default" {
            recipe.run.from = DEFAULT_MODEL.into();
        }
        recipe.validate().in_file(source)?;
        Ok(recipe)
    }

    /// Applies `KEY=VALUE` changes. A key is `section.name`, or just the name.
    pub fn change(&mut self, assignments: &[impl AsRef<str>]) -> Result<()> {
        assignments.iter().try_for_each(|assignment| self.set(assignment.as_ref()))?;
        self.validate()
    }

    /// Applies one `KEY=VALUE` change, without validating the result.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let Some((key, text)) = assignment.split_once('=') else {
            return Err(Error::new(format!("{assignment:?} sets nothing"), "Write KEY=VALUE"));
        };
        let key = key.trim().replace('_', "-");
        let mut table = Table::try_from(&*self).map_err(|_| too_large())?;
        let names = Vec::from_iter(self.settings().into_keys());
        let is_meant = |name: &&String| **name == key || name.ends_with(&format!(".{key}"));
        let meant: Vec<_> = names.iter().filter(is_meant).cloned().collect();
        if meant.len() != 1 {
            let choices = if meant.is_empty() { names } else { meant }.join(", ");
            let cause = format!("{key:?} does not name one setting");
            return Err(Error::new(cause, format!("Use one of: {choices}")));
        }
        let (section, name) = meant[0].split_once('.').expect("every setting is in a section");
        table[section][name] = text.trim().parse().unwrap_or_else(|_| Value::from(text.trim()));
        *self = table.try_into().map_err(|error: toml::de::Error| {
            let message = error.message().trim();
            let reason = match message.rsplit_once("expected ").map(|(_, kind)| kind) {
                Some("f32" | "f64") => "it takes a number",
                Some("usize" | "u32" | "u64") => "it takes a whole number, 0 or more",
                Some("a boolean") => "it takes true or false",
                _ => message,
            };
            Error::new(format!("{key} cannot be {text}: {reason}"), "Correct the value")
        })?;
        Ok(())
    }

    /// The architecture of a run that starts from a model. It is that model's, except that a recipe
    /// of its family sets λ and the activation, unless `keep-lambda` is on.
    pub(super) fn architecture_from(&self, start: &Architecture) -> Architecture {
        let is_set = start.family == self.model.family && !self.run.keep_lambda;
        let &Architecture { lambda, activation, .. } = if is_set { &self.model } else { start };
        Architecture { lambda, activation, ..start.clone() }
    }

    /// Whether any step writes captions and scores them by the reward.
    pub(super) fn uses_reward(&self) -> bool {
        self.run.stage != StageKind::CrossEntropy || self.calibration.anneals_to_reward()
    }

    pub fn validate(&self) -> Result<()> {
        let Self {
            run,
            model,
            batch,
            dropout,
            objective,
            self_critical,
            calibration,
            optimiser,
            ..
        } = self;
        model.validate()?;
        self.decoding.validate()?;
        let counts = [
            ("seed", run.seed, 0..=i64::MAX as u64),
            ("epochs", run.epochs, 1..=1_000_000),
            ("min-epoch-steps", run.min_epoch_steps, 1..=1_000_000),
            ("steps", run.steps, 0..=1_000_000_000),
            ("validate-every", run.validate_every, 1..=1_000_000_000),
            ("save-every", run.save_every, 1..=1_000_000_000),
            ("batch.images", batch.images as u64, 1..=4096),
            ("replay-images", batch.replay_images as u64, 0..=4096),
            ("decay-epochs", optimiser.decay_epochs, 1..=1_000_000),
            ("sampling-epochs", objective.sampling_epochs, 1..=1_000_000),
            ("samples", self_critical.samples as u64, 2..=100),
            ("given-words", self.tandem.given_words as u64, 1..=MAX_LENGTH as u64),
            ("captions-per-image", batch.captions_per_image as u64, 1..=100),
            ("max-words", batch.max_words as u64, 1..=MAX_LENGTH as u64 - 4),
        ];
        for (name, value, range) in counts {
            Error::unless_within(name, value, range)?;
        }
        let numbers = [
            ("hide-regions", batch.hide_regions, 0.99),
            ("same-caption", batch.same_caption, 1.0),
            ("label-smoothing", objective.label_smoothing, 0.99),
            ("guidance", objective.guidance, 100.0),
            ("aic-weight", objective.aic_weight, 1.0),
            ("mask-rate", objective.mask_rate, 1.0),
            ("scheduled-sampling", objective.scheduled_sampling, 1.0),
            ("sampling-rise", objective.sampling_rise, 1.0),
            ("bleu-weight", self_critical.bleu_weight, 100.0),
            ("induce-share", self_critical.induce_share, 1.0),
            ("calibration.share", calibration.share, 1.0),
            ("threshold", calibration.threshold, 1.0),
            ("divergence", calibration.divergence, 100.0),
            ("alignment", calibration.alignment, 100.0),
            ("units", calibration.units, 1.0),
            ("decay", optimiser.decay, 1.0),
            ("dropout.output", dropout.output, 0.99),
            ("dropout.regions", dropout.regions, 0.99),
            ("dropout.embedding", dropout.embedding, 0.99),
            ("dropout.residual", dropout.residual, 0.99),
            ("dropout.attention", dropout.attention, 0.99),
            ("dropout.feed-forward", dropout.feed_forward, 0.99),
            ("rate", optimiser.rate, 10.0),
            ("the first of the betas", optimiser.betas[0], 0.99999),
            ("the second of the betas", optimiser.betas[1], 0.99999),
            ("weight-decay", optimiser.weight_decay, 10.0),
            ("clip-norm", optimiser.clip_norm, 1e6),
            ("clamp", optimiser.clamp, 1e6),
            ("average", optimiser.average, 0.99999),
            ("max-drift", optimiser.max_drift, 10.0),
        ];
        for (name, value, most) in numbers {
            Error::unless_within(name, value, 0.0..=most)?;
        }
        if self_critical.beams && model.has_partner() && run.stage == StageKind::SelfCritical {
            return Err(Error::new(
                "only a one-flow model can learn from its beams",
                "Set beams to false",
            ));
        }
        if run.stage == StageKind::Tandem && model.partner_width == 0 {
            let cause = "the tandem stage trains partner projections, and the model has none";
            return Err(Error::new(cause, "Set partner-width, such as to 96"));
        }
        if calibration.share > 0.0 && !model.has_teacher() {
            let cause = "calibration needs FutureCap with its teacher";
            let remedy = "Set calibration.share to 0, or describe such a model in [model]";
            return Err(Error::new(cause, remedy));
        }
        Error::unless_within("temperature", self_critical.temperature, 0.01..=100.0)?;
        Error::unless_within("epsilon", optimiser.epsilon, 1e-12..=1.0)
    }
}

fn too_large() -> Error {
    Error::new("a number is too large for TOML", "Use one below 2⁶³")
}

pub(super) fn read_text(path: &Path) -> Result<String> {
    Ok(formats::text::decode(&Bytes::open(path)?).in_file(path)?.into_owned())
}

pub(super) fn parse_toml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        let cause =
            format!("line {}: {}", before.matches('\n').count() + 1, error.message().trim());
        Error::new(cause, "Correct that line; docs/training.md lists the settings")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_defaults_are_the_published_recipe() {
        assert_eq!(Recipe::open("cbtrans-paper".as_ref()).unwrap(), Recipe::default());
        for step in [1_u64, 777, 20_000, 90_000] {
            let s = step as f64;
            let published = 512_f64.powf(-0.5) * s.powf(-0.5).min(s * 20_000_f64.powf(-1.5));
            let ours = f64::from(Optimiser::default().rate_at(step, 0, 0));
            assert!((ours / published - 1.0).abs() < 1e-6, "step {step}");
        }
    }

    #[test]
    fn cblstm_follows_the_published_schedules() {
        let Recipe { optimiser, objective, .. } = Recipe::open("cblstm-paper".as_ref()).unwrap();
        let rates = [0, 2, 3, 7].map(|epoch| optimiser.rate_at(9, 0, epoch));
        boustro_ops::testing::assert_close(&rates, &[5e-4, 5e-4, 4e-4, 3.2e-4], 1e-9);
        let chances = [0, 4, 5, 12, 29, 60].map(|epoch| objective.sampling_rate(epoch));
        boustro_ops::testing::assert_close(&chances, &[0.0, 0.0, 0.05, 0.1, 0.25, 0.25], 1e-6);
    }

    #[test]
    fn settings_are_found_by_short_or_full_name() {
        let mut recipe = Recipe::open("cbtrans".as_ref()).unwrap();
        for assignment in
            ["rate=1", "model.activation=tanh", "decoder_layers = 5", "betas=[0.5, 0.6]"]
        {
            recipe.change(&[assignment]).unwrap();
        }
        assert_eq!((recipe.optimiser.rate, recipe.optimiser.betas), (1.0, [0.5, 0.6]));
        assert_eq!(recipe.model.decoder_layers, 5);
        assert_eq!(recipe.model.activation, crate::Activation::Tanh);

        let mut message = |assignment| recipe.change(&[assignment]).unwrap_err().to_string();
        assert!(message("feed-forward=3").contains("dropout.feed-forward, model.feed-forward"));
        assert!(message("speed=3").contains("optimiser.rate"));
        assert!(message("epochs=many").contains("epochs cannot be many: it takes a whole number"));
        assert!(message("rate=nan").contains("rate cannot be NaN"));
    }
}
