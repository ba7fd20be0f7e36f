//! Which word of a trace to show when the user has not chosen one, and where lines of words break.

use boustro_core::{
    Trace,
    decode::trace::{Fate, Node},
};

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
    let words = trace.finalist_nodes(trace.caption.chosen);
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
