//! The words of a trace, which of them to show when the user has not chosen one, and where lines of
//! words break.

use boustro_core::{
    Trace,
    decode::trace::{Fate, Node},
    text::{is_content_word, join_pieces},
};

use super::tree::label;

/// A word of a hypothesis. A pretrained model may take several steps to write one.
pub struct Word {
    pub text: String,
    /// Its pieces, in reading order.
    pub nodes: Vec<Node>,
    /// The piece that stands for it: the first that is no white space.
    pub node: Node,
}

impl Word {
    /// Without the punctuation around it, unless it is only that.
    pub fn bare(&self) -> &str {
        let bare = self.text.trim_matches(|it: char| it.is_ascii_punctuation());
        if bare.is_empty() { &self.text } else { bare }
    }
}

/// The words that `nodes` spell, which are in reading order.
pub fn words_of(trace: &Trace, nodes: &[Node]) -> Vec<Word> {
    let piece = |node: &Node| trace.candidate(*node).word.as_str();
    let words = join_pieces(&Vec::from_iter(nodes.iter().map(piece))).into_iter();
    let words = words.map(|(text, range)| {
        let nodes = nodes[range].to_vec();
        let node = *nodes.iter().find(|it| !piece(it).trim().is_empty()).unwrap_or(&nodes[0]);
        Word { text, nodes, node }
    });
    words.collect()
}

/// The words of a flow's finalist, in reading order.
pub fn finalist_words(trace: &Trace, flow: usize) -> Vec<Word> {
    words_of(trace, &trace.flows[flow].direction.reorder(trace.finalist_nodes(flow)))
}

/// The finalist that has `node`, or else the hypothesis that ends with it, in reading order. Also
/// returns whether it is the finalist.
pub fn sentence_through(trace: &Trace, node: Node) -> (Vec<Node>, bool) {
    let finalist = Vec::from_iter(trace.finalist_nodes(node.flow));
    let is_finalist = finalist.contains(&node);
    let nodes = if is_finalist { finalist } else { trace.lineage(node) };
    (trace.flows[node.flow].direction.reorder(nodes), is_finalist)
}

/// The word that `node` is a piece of. The end token is a word by itself.
pub fn word_at(trace: &Trace, node: Node) -> Word {
    let mut words = words_of(trace, &sentence_through(trace, node).0).into_iter();
    let word = words.find(|word| word.nodes.contains(&node) && !trace.candidate(node).is_end);
    word.unwrap_or_else(|| Word { text: label(trace.candidate(node)), nodes: vec![node], node })
}

/// The last node of a flow's best hypothesis after `steps` steps, finished or not.
pub fn leader(trace: &Trace, flow: usize, steps: usize) -> Option<Node> {
    let nodes = trace.flows[flow].steps[..steps].iter().enumerate().flat_map(|(step, record)| {
        let is_running =
            move |fate| fate == Fate::Finished || (fate == Fate::Kept && step + 1 == steps);
        let running = record
            .candidates
            .iter()
            .enumerate()
            .filter(move |(_, candidate)| is_running(candidate.fate));
        running.map(move |(candidate, _)| Node { flow, step, candidate })
    });
    nodes.min_by(|a, b| trace.candidate(*b).sum.total_cmp(&trace.candidate(*a).sum))
}

/// The caption's word that attends most to one detected object, which makes the clearest picture.
pub fn most_pointed_word(trace: &Trace, layer: usize) -> Option<Node> {
    let sharpness = |node: &Node| {
        let word = &trace.candidate(*node).word;
        let weights = trace
            .weights(&trace.slot(*node).attention.regions, layer, None)
            .into_iter()
            .zip(&trace.regions);
        let bonus = |label: &str| if boustro_core::text::names(word, label) { 10.0 } else { 2.0 };
        weights
            .map(|(weight, place)| weight * place.label.as_deref().map_or(1.0, bonus))
            .fold(0.0, f32::max)
    };
    // Without labels, the sharpest attention is often that of a word such as "the".
    let has_labels = trace.regions.iter().any(|place| place.label.is_some());
    let mut words = finalist_words(trace, trace.caption.chosen);
    words.retain(|word| has_labels || is_content_word(&word.text));
    let words = trace.caption.winner().direction.reorder(words).into_iter().map(|word| word.node);
    words.max_by(|a, b| sharpness(a).total_cmp(&sharpness(b))).or(leader(trace, 0, 1))
}

/// `text` in lines that each `fits`. A word that is too long by itself, as a sentence in Chinese
/// may be, is broken between its characters.
pub fn wrapped(text: &str, fits: impl Fn(&str) -> bool) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if fits(&format!("{line} {word}")) => *line += &format!(" {word}"),
            _ if fits(word) => lines.push(word.to_owned()),
            _ => {
                lines.push(String::new());
                for character in word.chars() {
                    match lines.last_mut() {
                        Some(line) if line.is_empty() || fits(&format!("{line}{character}")) => {
                            line.push(character)
                        }
                        _ => lines.push(character.into()),
                    }
                }
            }
        }
    }
    lines
}
