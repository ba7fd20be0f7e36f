//! One flow's search as a tree: a column for each step, a row for each rank.
//!
//! L2R grows from the left edge and R2L from the right, so that both read in the usual order.

use boustro_core::{
    Direction, Trace,
    decode::trace::{Candidate, Fate, Node},
    text::shown_piece,
};
use egui::{Pos2, Rect, Vec2, pos2, vec2};

/// The least and the most room between two columns.
const GAP: std::ops::RangeInclusive<f32> = 14.0..=64.0;
const MOST_BOX_HEIGHT: f32 = 30.0;

pub struct Tree {
    pub size: Vec2,
    pub root: Rect,
    /// `[step][candidate]`
    boxes: Vec<Vec<Rect>>,
    direction: Direction,
}

/// What a candidate is drawn as.
pub fn label(candidate: &Candidate) -> String {
    if candidate.is_end { "end".to_owned() } else { shown_piece(&candidate.word) }
}

/// Cuts a label short, so that one long word does not push the tree off the screen.
pub fn short_label(word: &str) -> String {
    const MOST_LETTERS: usize = 14;
    match word.chars().count() > MOST_LETTERS {
        true => word.chars().take(MOST_LETTERS - 1).chain(['…']).collect(),
        false => word.to_owned(),
    }
}

/// The text of a candidate's box: its word, and the repeat penalty if it got one.
pub fn box_label(candidate: &Candidate) -> String {
    match candidate.penalty > 0.0 && candidate.fate != Fate::Filler {
        true => format!("{} −{}", short_label(&label(candidate)), candidate.penalty),
        false => short_label(&label(candidate)),
    }
}

/// How a candidate has fared, which decides how strongly it is drawn.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Finalist,
    Kept,
    Out,
}

impl Standing {
    /// There is no finalist until the search `is_finished`.
    pub fn of(trace: &Trace, node: Node, is_finished: bool) -> Self {
        let path = &trace.caption.finalists[node.flow].path;
        match trace.candidate(node).fate {
            Fate::Pruned | Fate::Filler => Self::Out,
            _ if is_finished && path.get(node.step) == Some(&node.candidate) => Self::Finalist,
            Fate::Kept | Fate::Finished => Self::Kept,
        }
    }
}

/// A flow's candidates in its first `steps` steps.
pub fn nodes(trace: &Trace, flow: usize, steps: usize) -> Vec<Node> {
    let records = trace.flows[flow].steps[..steps].iter().enumerate();
    let nodes = records.flat_map(|(step, record)| {
        (0..record.candidates.len()).map(move |candidate| Node { flow, step, candidate })
    });
    nodes.collect()
}

/// The most candidates that any step has.
pub fn row_count(trace: &Trace) -> usize {
    let steps = trace.flows.iter().flat_map(|flow| &flow.steps);
    steps.map(|step| step.candidates.len()).max().unwrap_or(1)
}

impl Tree {
    /// Fills `width` if it can, and is wider if it must. `measure` gives a box's width for its text.
    pub fn new(
        trace: &Trace,
        flow: usize,
        width: f32,
        row_height: f32,
        measure: impl Fn(&str) -> f32,
    ) -> Self {
        let (steps, direction) = (&trace.flows[flow].steps, trace.flows[flow].direction);
        let widths: Vec<Vec<f32>> = steps
            .iter()
            .map(|step| step.candidates.iter().map(|c| measure(&box_label(c))).collect())
            .collect();
        let columns: Vec<f32> =
            widths.iter().map(|column| column.iter().copied().fold(0.0, f32::max)).collect();
        let root_width = measure(&direction.to_string()) + 8.0;
        let filled = root_width + columns.iter().sum::<f32>();
        let gap = ((width - filled) / steps.len() as f32).clamp(*GAP.start(), *GAP.end());
        let size = vec2(
            width.max(filled + gap * steps.len() as f32),
            row_height * row_count(trace) as f32,
        );

        let place = |start: f32, length: f32, row: usize| {
            let left = if direction == Direction::L2r { start } else { size.x - start - length };
            let centre = pos2(left + length / 2.0, (row as f32 + 0.5) * row_height);
            Rect::from_center_size(centre, vec2(length, (row_height - 4.0).min(MOST_BOX_HEIGHT)))
        };
        let mut start = root_width + gap;
        let boxes = widths.iter().zip(columns).map(|(widths, column)| {
            let boxes = (0..widths.len()).map(|row| place(start, column, row)).collect();
            start += column + gap;
            boxes
        });
        Self { size, root: place(0.0, root_width, 0), boxes: boxes.collect(), direction }
    }

    pub fn rect(&self, node: Node) -> Rect {
        self.boxes[node.step][node.candidate]
    }

    /// The control points of the curve from a node's parent, or from the root, to the node.
    pub fn edge(&self, parent: Option<Node>, node: Node) -> [Pos2; 4] {
        let (from, to) = (parent.map_or(self.root, |parent| self.rect(parent)), self.rect(node));
        let (from, to) = match self.direction {
            Direction::L2r => (from.right_center(), to.left_center()),
            Direction::R2l => (from.left_center(), to.right_center()),
        };
        let middle = (from.x + to.x) / 2.0;
        [from, pos2(middle, from.y), pos2(middle, to.y), to]
    }
}
