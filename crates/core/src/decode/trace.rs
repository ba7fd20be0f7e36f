//! The result of a search ([`Caption`]) and the record of all its steps ([`Trace`]). Both are plain
//! serialisable data.

use boustro_ops::Activation;
use serde::{Deserialize, Serialize};

use super::Edits;
pub use crate::model::Attention;
use crate::{
    ImageId,
    images::regions::Place,
    model::Familiarity,
    text::{Direction, join_pieces},
};

/// A caption, with each flow's best sentence, its *finalist*.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Caption {
    /// The winner in reading order, trimmed if that was asked for.
    pub text: String,
    /// The winner's index in `finalists`.
    pub chosen: usize,
    /// Each flow's best sentence.
    pub finalists: Vec<Sentence>,
    /// For each word of `text`, the geometric mean of its probabilities in the flows. It is empty
    /// unless [`DecodeOptions::confidence`](super::DecodeOptions::confidence) is set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub confidence: Vec<f32>,
    /// `[word][region]`: by how much a region's presence raises the word's confidence, on average.
    /// It is empty unless [`DecodeOptions::evidence`](super::DecodeOptions::evidence) is set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Vec<f32>>,
    /// `[word][region]`: the attention with which the winner wrote the word, in the layer that points
    /// best, averaged over its heads. It comes with `evidence`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attention: Vec<Vec<f32>>,
    /// How like the training photos the image is, where the model can tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub familiarity: Option<Familiarity>,
}

impl Caption {
    /// How many of the winner's words `text` has: all, unless it was trimmed.
    fn kept_words(&self) -> usize {
        let Sentence { direction, words, .. } = self.winner();
        let is_text = |count: &usize| reading_order(*direction, &words[..*count]) == self.text;
        (0..words.len()).rev().find(is_text).unwrap_or(words.len())
    }

    /// The winner's words, or pieces, that `text` has, in reading order.
    pub(super) fn pieces(&self) -> Vec<&String> {
        self.winner().direction.reorder(&self.winner().words[..self.kept_words()])
    }

    /// Whether the length limit ended the caption, before the model did.
    pub fn is_cut(&self) -> bool {
        self.winner().logps.len() == self.winner().words.len()
    }

    /// The finalist that became the caption.
    pub fn winner(&self) -> &Sentence {
        &self.finalists[self.chosen]
    }
}

/// A finished hypothesis.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sentence {
    /// The flow that wrote it.
    pub direction: Direction,
    /// In generation order, without the end token. A pretrained model's are pieces of words, and
    /// one that continues a word starts with U+2060, the word joiner.
    pub words: Vec<String>,
    /// One for each word, then one for the end token unless the length limit came first. They
    /// include the repeat penalty.
    pub logps: Vec<f32>,
    /// What ranks it within its flow: the sum of `logps`, over the length penalty.
    pub beam_score: f32,
    /// What ranks it against the other flow: the mean log-probability of its words. When a pattern
    /// is filled, it is the whole sentence's, averaged over the flows.
    pub choice_score: f32,
    /// For each entry of `logps`, the index of its candidate at that step of the trace.
    #[doc(hidden)]
    pub path: Vec<usize>,
}

impl Sentence {
    /// The words in reading order.
    pub fn text(&self) -> String {
        reading_order(self.direction, &self.words)
    }
}

/// A flow's words, or pieces of words, as a sentence.
pub fn reading_order(direction: Direction, words: &[String]) -> String {
    let words = join_pieces(&direction.reorder(words));
    Vec::from_iter(words.into_iter().map(|(word, _)| word)).join(" ")
}

/// Every hypothesis, score and attention weight of one search. Serialise it to read it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    #[doc(hidden)]
    pub format: String,
    #[doc(hidden)]
    pub version: u32,
    /// The image's id, if the search was run on a dataset.
    #[serde(default)]
    #[doc(hidden)]
    pub image: Option<ImageId>,
    /// The name of the model that searched, where it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub model: Option<String>,
    /// The instruction that a pretrained model had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub prompt: Option<String>,
    #[serde(default, skip_serializing_if = "Edits::is_empty")]
    #[doc(hidden)]
    pub edits: Edits,
    #[doc(hidden)]
    pub lambda: f32,
    #[doc(hidden)]
    pub activation: Activation,
    #[doc(hidden)]
    pub beam: usize,
    #[doc(hidden)]
    pub layers: usize,
    #[doc(hidden)]
    pub heads: usize,
    /// Whether [`Self::keep_attention`] has left only one row in each attention list.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub is_reduced: bool,
    #[doc(hidden)]
    pub regions: Vec<Place>,
    #[doc(hidden)]
    pub flows: Vec<FlowTrace>,
    #[doc(hidden)]
    pub caption: Caption,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FlowTrace {
    pub direction: Direction,
    /// Every flow has the same number of steps.
    pub steps: Vec<Step>,
    /// The finished hypotheses, best first.
    pub finished: Vec<Sentence>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The beam before this step. Slot `j` is candidate `j` of the step before.
    pub slots: Vec<Slot>,
    /// Their extensions, best first: those that were kept, then the best of the rest.
    pub candidates: Vec<Candidate>,
}

/// One hypothesis of the beam, and what the model predicted after it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// The slot of the other flow that it attended to.
    pub partner: Option<usize>,
    /// The most probable next words, with their log-probabilities.
    pub top_words: Vec<(String, f32)>,
    pub attention: Attention,
}

/// A hypothesis extended by one word.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// The slot that it extends.
    pub parent: usize,
    pub word: String,
    pub is_end: bool,
    /// With the penalty.
    pub logp: f32,
    /// What was taken from `logp` because the hypothesis has this word already.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub penalty: f32,
    /// The running sum by which it was ranked.
    pub sum: f32,
    pub fate: Fate,
}

fn is_zero(value: &f32) -> bool {
    *value == 0.0
}

/// What the search did with a candidate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Kept,
    /// It completes a sentence, and keeps its slot for one more step.
    Finished,
    /// It cannot become a result. It holds a slot only so that the other flow has a partner: after
    /// its sentence has ended, or as a copy of a pinned word.
    Filler,
    Pruned,
}

/// The position of one candidate in a trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    pub flow: usize,
    pub step: usize,
    pub candidate: usize,
}

impl Trace {
    #[doc(hidden)]
    pub const FORMAT: &str = "boustro-trace";
    #[doc(hidden)]
    pub const VERSION: u32 = 1;

    /// The result of the search.
    pub fn caption(&self) -> &Caption {
        &self.caption
    }

    #[doc(hidden)]
    pub fn step_count(&self) -> usize {
        self.flows[0].steps.len()
    }

    #[doc(hidden)]
    pub fn candidate(&self, node: Node) -> &Candidate {
        &self.flows[node.flow].steps[node.step].candidates[node.candidate]
    }

    /// The hypothesis that proposed `node`.
    #[doc(hidden)]
    pub fn slot(&self, node: Node) -> &Slot {
        &self.flows[node.flow].steps[node.step].slots[self.candidate(node).parent]
    }

    #[doc(hidden)]
    pub fn parent(&self, node: Node) -> Option<Node> {
        let step = node.step.checked_sub(1)?;
        Some(Node { step, candidate: self.candidate(node).parent, ..node })
    }

    /// The last word of the other flow's hypothesis that was read to propose `node`.
    #[doc(hidden)]
    pub fn partner(&self, node: Node) -> Option<Node> {
        let (step, candidate) = (node.step.checked_sub(1)?, self.slot(node).partner?);
        Some(Node { flow: 1 - node.flow, step, candidate })
    }

    /// `node` and its ancestors, in generation order.
    #[doc(hidden)]
    pub fn lineage(&self, node: Node) -> Vec<Node> {
        let mut nodes: Vec<_> =
            std::iter::successors(Some(node), |&node| self.parent(node)).collect();
        nodes.reverse();
        nodes
    }

    /// The words of a flow's finalist in generation order, without the end token.
    #[doc(hidden)]
    pub fn finalist_nodes(&self, flow: usize) -> impl Iterator<Item = Node> {
        let sentence = &self.caption.finalists[flow];
        let path = sentence.path[..sentence.words.len()].iter().enumerate();
        path.map(move |(step, &candidate)| Node { flow, step, candidate })
    }

    /// One layer's weights from a list in [`Attention`]: one head's, or else the mean over the
    /// heads. A reduced trace gives the weights that it has kept.
    #[doc(hidden)]
    pub fn weights(&self, list: &[f32], layer: usize, head: Option<usize>) -> Vec<f32> {
        if self.is_reduced {
            return list.to_vec();
        }
        let items = list.len() / (self.layers * self.heads);
        let heads = head.map_or(0..self.heads, |head| head..head + 1);
        let weight = |item| {
            let each = heads.clone().map(|head| list[(layer * self.heads + head) * items + item]);
            each.sum::<f32>() / heads.len() as f32
        };
        (0..items).map(weight).collect()
    }

    /// Drops all attention but what [`Self::weights`] gives for this layer and head, or for the
    /// last ones if there are fewer. That is most of a trace's size.
    #[doc(hidden)]
    pub fn keep_attention(&mut self, layer: usize, head: Option<usize>) {
        let (layer, head) = (layer.min(self.layers - 1), head.map(|head| head.min(self.heads - 1)));
        let mut flows = std::mem::take(&mut self.flows);
        for slot in flows.iter_mut().flat_map(|flow| &mut flow.steps).flat_map(|it| &mut it.slots) {
            let Attention { regions, own, partner } = &mut slot.attention;
            for list in [regions, own, partner] {
                *list = self.weights(list, layer, head);
            }
        }
        self.flows = flows;
        self.is_reduced = true;
    }

    /// Whether both record the same search, whatever attention they hold.
    #[doc(hidden)]
    pub fn has_same_steps(&self, other: &Self) -> bool {
        fn candidates(trace: &Trace) -> impl Iterator<Item = &Vec<Candidate>> {
            trace.flows.iter().flat_map(|flow| &flow.steps).map(|step| &step.candidates)
        }
        self.regions == other.regions && candidates(self).eq(candidates(other))
    }
}
