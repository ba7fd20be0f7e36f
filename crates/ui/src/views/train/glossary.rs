//! Every setting of a recipe, in the order of the form, with what it means.

pub struct Setting {
    /// `section.name`
    pub key: &'static str,
    pub help: &'static str,
    /// Empty unless the value is one of a few words.
    pub choices: &'static [&'static str],
}

macro_rules! settings {
    ($($key:literal $([$($choice:literal),*])? $help:literal),* $(,)?) => {
        &[$(Setting { key: $key, help: $help, choices: &[$($($choice),*)?] }),*]
    };
}

/// Shown before the others.
pub const MAIN: [&str; 3] = ["run.epochs", "batch.images", "optimiser.rate"];
/// Set by the form's own list of starting models.
pub const FROM: &str = "run.from";

pub const SETTINGS: &[Setting] = settings![
    "run.epochs" "Passes over the training images. The learning-rate schedule is this long.",
    "run.min-epoch-steps" "An epoch has at least this many steps, so very little data is passed over several times.",
    "run.steps" "Stops after this many steps without shortening the schedule. 0 runs to its end.",
    "run.stage" ["cross-entropy", "self-critical", "tandem"] "Imitate the references, raise the CIDEr of the model's own samples, or teach its flows to agree.",
    "run.prompt" "The instruction with which a pretrained model is trained, and then used. If it is empty, the model keeps its own.",
    "run.seed" "Seeds the first weights, the batches and dropout.",
    "run.validate-every" "Steps between scores on the val split.",
    "run.save-every" "Steps between checkpoints.",
    "run.keep-latest" "The latest weights count as the best, whatever they score.",
    "run.min-word-count" "Words that occur less often become UNK.",
    "run.by-characters" "Makes each Chinese, Japanese or Thai character a word, for captions without spaces.",
    "run.add-words" "The starting model gains the words of the captions that it lacks.",
    "run.keep-lambda" "The starting model keeps its λ and activation. Otherwise a recipe of its family sets them.",
    "run.standardise-features" "Scales each feature column to mean 0 and deviation 1, in a fresh model.",
    "model.family" ["cbtrans", "cblstm", "futurecap", "smolvlm"] "The kind of network.",
    "model.flows" ["both", "l2r", "r2l", "l2r+l2r"] "The directions that the decoder writes in.",
    "model.lambda" "How strongly each flow reads the other in training.",
    "model.activation" ["relu", "tanh"] "What is applied to a flow's reading of its partner.",
    "model.width" "The size of each hidden state.",
    "model.feed-forward" "The inner size of a transformer's feed-forward sublayers.",
    "model.heads" "Attention heads. The width must be a multiple of this.",
    "model.encoder-layers" "Layers in which the regions attend to each other.",
    "model.decoder-layers" "Layers of the decoder.",
    "model.adapter-rank" "The rank of a pretrained model's LoRA adapters, which are all that it trains.",
    "model.partner-width" "The size of CBTrans's separate attention to the other flow, which the tandem stage trains. In the paper it is 0.",
    "model.embedding-width" "The size of CBLSTM's word vectors.",
    "model.attention-width" "The size of CBLSTM's attention keys.",
    "model.memory-slots" "Learnt keys and values in FutureCap's encoder.",
    "model.teacher" ["shared-encoder", "own-encoder", "none"] "FutureCap's masked decoder, and which encoder it reads.",
    "model.pseudo-regions" "FutureCap maps an image that is one vector to this many regions. 0 reads real ones.",
    "batch.images" "Images in one step. Memory grows with it.",
    "batch.captions-per-image" "Captions of each image in one step.",
    "batch.repeat-captions" "Fills up an image that has fewer captions by drawing them again.",
    "batch.max-words" "Longer captions are cut.",
    "batch.pairing" ["derangement", "permutation"] "A derangement never gives both flows the same caption, so neither can copy.",
    "batch.same-caption" "The chance that both flows get the same caption, so that they learn to follow each other. In the paper it is 0.",
    "batch.replay-images" "For a pretrained model whose photos share one subject: the bundled photos that join each batch, so that it still describes others.",
    "batch.hide-regions" "The chance that a region is left out.",
    "optimiser.rate" "The learning rate at the end of the warm-up.",
    "optimiser.warmup-steps" "Steps over which the rate rises from 0.",
    "optimiser.schedule" ["constant", "linear", "inverse-root", "stepwise"] "What the rate does after the warm-up.",
    "optimiser.decay" "The stepwise schedule multiplies the rate by this.",
    "optimiser.decay-epochs" "Epochs between those multiplications.",
    "optimiser.betas" "The decay of Adam's two moments.",
    "optimiser.epsilon" "Keeps Adam from dividing by zero.",
    "optimiser.weight-decay" "Shrinks the matrices at each step, as in AdamW.",
    "optimiser.clip-norm" "Limits the gradient's norm. 0 is no limit.",
    "optimiser.clamp" "Limits each element of the gradient. 0 is no limit.",
    "optimiser.average" "The decay of a running average of the weights, which is what is validated.",
    "optimiser.drift-images" "With more training images than this, max-drift grows with the square root of their number. 0 keeps it fixed.",
    "optimiser.max-drift" "How far the saved weights may be from the starting model's. More learns more and forgets more. 0 is no limit.",
    "optimiser.inherit" "Goes on with the moments of the starting checkpoint, if that is a run's last.",
    "dropout.regions" "After the projection of the features.",
    "dropout.embedding" "On the word vectors.",
    "dropout.residual" "On each sublayer's output.",
    "dropout.attention" "On the attention weights.",
    "dropout.feed-forward" "Inside the feed-forward sublayers.",
    "dropout.output" "Before CBLSTM's output map.",
    "objective.label-smoothing" "The share of each target that is spread over the other words.",
    "objective.guidance" "Pulls the last layer's attention towards the detected object that a word names.",
    "objective.guide-after" "Steps before guidance begins.",
    "objective.scheduled-sampling" "The limit on CBLSTM's chance of reading its own draw.",
    "objective.sampling-rise" "How much that chance grows at a time.",
    "objective.sampling-epochs" "Epochs between those rises.",
    "objective.aic-weight" "The student's share of FutureCap's joint loss.",
    "objective.mask-rate" "The chance that a token is masked for the teacher. At 0, their number is uniform.",
    "self-critical.reward" ["corrected", "upstream"] "The authors' reward, upstream, lets R2L stop after a dangling word for free.",
    "self-critical.bleu-weight" "Adds this much BLEU-4 to the reward.",
    "self-critical.samples" "Samples for each image.",
    "self-critical.temperature" "Divides the logits, both to sample and to learn.",
    "self-critical.beams" "FutureCap's way: the samples are a beam search's.",
    "self-critical.count-after-end" "The authors' mask, which also trains on tokens after the end.",
    "self-critical.induce-steps" "For this many steps, samples are pushed into bad endings on purpose.",
    "self-critical.induce-share" "The share of samples that is pushed.",
    "tandem.given-words" "The leading flow is given from one to this many words of a reference, and completes the sentence.",
    "decoding.repeat-penalty" "The model's default penalty on repeating a content word. At 0, a starting model keeps its own.",
    "decoding.block-endings" "By default, the model writes no dangling word at either end of a caption.",
    "calibration.share" "The share of the steps, at the end, in which FutureCap's teacher corrects the student.",
    "calibration.strategy" ["threshold", "random", "wrong", "highest", "only-one"] "Which tokens are masked.",
    "calibration.threshold" "ε: a word with at most this probability is unconfident.",
    "calibration.max-masks" "At most this many of those tokens are masked in a sentence, chosen at random. 0 is no limit.",
    "calibration.divergence" "The weight of the divergence from the teacher's distribution.",
    "calibration.alignment" "The weight of the distance from the teacher's top states.",
    "calibration.units" "The share of units that the distance is taken over.",
    "calibration.sum-units" "Sums over those units, in place of their mean.",
    "calibration.anneal" "The teacher's share of the loss falls from 1 to 0.",
    "calibration.anneal-to" ["cross-entropy", "reward"] "What takes the teacher's place: the true words, or the self-critical reward as in the paper.",
];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use boustro_core::train::Recipe;

    use super::*;

    #[test]
    fn the_form_has_every_setting_and_each_value_that_it_shows_means_itself() {
        for name in Recipe::bundled_names() {
            let recipe = Recipe::open(name.as_ref()).unwrap();
            let values = recipe.settings();
            let keys: BTreeSet<_> =
                SETTINGS.iter().map(|setting| setting.key).chain([FROM]).collect();
            assert_eq!(keys, values.keys().map(String::as_str).collect());
            let mut rebuilt = Recipe::default();
            rebuilt
                .change(&Vec::from_iter(values.iter().map(|(key, value)| format!("{key}={value}"))))
                .unwrap();
            assert_eq!(rebuilt, recipe);
        }
        for Setting { key, choices, .. } in SETTINGS {
            choices
                .iter()
                .for_each(|choice| Recipe::default().set(&format!("{key}={choice}")).unwrap());
        }
    }
}
