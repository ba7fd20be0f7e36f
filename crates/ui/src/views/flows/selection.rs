//! The selection that all panels of the Flows view share: the step, a word, a region, a layer and a
//! head.

use std::sync::Arc;

use boustro_core::{Trace, decode::trace::Node};
use boustro_engine::{ModelSource, queries::AttentionChoice};
use egui::{Response, Ui};

use crate::{
    scene::words::{Word, leader, most_pointed_word},
    state::Decoding,
};

/// A step takes this many seconds to play, or fewer so that the whole search takes at most that many.
fn seconds_per_step(trace: &Trace) -> f64 {
    f64::min(0.7, 25.0 / trace.step_count() as f64)
}

/// A word, to see its regions, or a region, to see its words.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Focus {
    Word(Node),
    Region(usize),
}

/// A selection as a link holds it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Mark {
    pub step: Option<usize>,
    pub word: Option<Node>,
    pub region: Option<usize>,
    pub layer: Option<usize>,
    pub head: Option<usize>,
}

#[derive(Default)]
pub struct Selection {
    /// What to select once the search with the current options is here.
    pub awaited: Option<Mark>,
    /// How many steps are shown; all of them if `None`.
    step: Option<usize>,
    /// While playing, when the next step is due.
    next_step_at: Option<f64>,
    word: Option<Node>,
    pub region: Option<usize>,
    /// What was under the pointer in the last frame, and what is in this one.
    hovered: [Option<Focus>; 2],
    pub layer: usize,
    /// The mean over the heads if `None`.
    pub head: Option<usize>,
    /// Whether the photo shows evidence in place of attention.
    pub shows_evidence: bool,
    /// Whether the settings and figures for experts are shown: activation, layer, head and sums.
    pub shows_details: bool,
    /// What the indices refer to.
    known: Option<Shown>,
}

struct Shown {
    trace: Arc<Trace>,
    image: Option<usize>,
    /// `None` for a trace from a file.
    model: Option<ModelSource>,
}

impl Selection {
    #[cfg(any(test, target_arch = "wasm32"))]
    pub fn mark(&self) -> Mark {
        let Self { step, word, region, layer, head, .. } = *self;
        self.awaited.unwrap_or(Mark { step, word, region, layer: Some(layer), head })
    }

    /// Returns whether the trace has all that is marked.
    fn restore(&mut self, trace: &Trace, mark: Mark) -> bool {
        let exists = |node: &Node| {
            let step = trace.flows.get(node.flow).and_then(|flow| flow.steps.get(node.step));
            step.is_some_and(|step| node.candidate < step.candidates.len())
        };
        let below = |index: Option<usize>, count| index.filter(|&index| index < count);
        let (word, region) = (mark.word.filter(exists), below(mark.region, trace.regions.len()));
        let (layer, head) = (below(mark.layer, trace.layers), below(mark.head, trace.heads));
        self.shows_details |= head.is_some() || layer.is_some_and(|layer| layer != self.layer);
        self.word = None;
        self.layer = layer.unwrap_or(self.layer);
        self.head = head;
        self.go_to(trace, mark.step.unwrap_or(usize::MAX));
        self.word = word.or(self.word);
        self.region = region;
        mark == Mark { word, region, layer, head, ..mark }
    }

    /// Adjusts to a new trace, and to the passing of time. Returns false if a link has selected something
    /// that the trace lacks.
    pub fn begin_frame(&mut self, ui: &Ui, decoding: &mut Decoding, trace: &Arc<Trace>) -> bool {
        self.hovered = [self.hovered[1], None];
        if self.known.as_ref().is_none_or(|known| !Arc::ptr_eq(&known.trace, trace)) {
            self.adopt(decoding, trace);
        }
        let mark = self.awaited.take_if(|_| decoding.current_trace().is_ok());
        let has_all = mark.is_none_or(|mark| self.restore(trace, mark));
        let now = ui.input(|input| input.time);
        if self.next_step_at.is_some_and(|due| now >= due) {
            self.go_to(trace, self.steps_shown(trace) + 1);
            self.next_step_at = self.step.map(|_| now + seconds_per_step(trace));
        }
        if let Some(due) = self.next_step_at {
            ui.ctx().request_repaint_after_secs((due - now) as f32);
        }
        has_all
    }

    /// Carries the selection over to another trace, as far as that makes sense.
    fn adopt(&mut self, decoding: &Decoding, trace: &Arc<Trace>) {
        let model = decoding.opened.model.as_ref().filter(|_| decoding.saved_trace.is_none());
        let shown = Shown {
            trace: trace.clone(),
            image: decoding.image,
            model: model.map(|model| model.source),
        };
        if self.known.as_ref().is_none_or(|known| known.model != shown.model) {
            self.layer = model.map_or(usize::MAX, |model| model.card.attention_layer());
            self.head = None;
        }
        self.layer = self.layer.min(trace.layers - 1);
        self.region = self.region.filter(|&region| region < trace.regions.len());
        self.head = self.head.filter(|&head| head < trace.heads);
        self.hovered = [None; 2];

        let mut kept = None;
        match self.known.replace(shown) {
            // Only the attention differs.
            Some(old) if old.image == decoding.image && old.trace.has_same_steps(trace) => return,
            Some(old) if old.image == decoding.image && old.trace.regions == trace.regions => {
                kept = self.word.and_then(|node| counterpart(&old.trace, node, trace));
            }
            Some(_) => {
                self.step = None;
                self.next_step_at = None;
                self.region = None;
            }
            None => {}
        }
        let flow =
            self.word.map_or(trace.caption.chosen, |node| node.flow.min(trace.flows.len() - 1));
        self.step = self.step.filter(|&step| step < trace.step_count());
        self.word = match self.step {
            Some(step) => leader(trace, flow, step),
            None => kept.or_else(|| most_pointed_word(trace, self.layer)),
        };
    }

    pub fn attention(&self) -> AttentionChoice {
        AttentionChoice { layer: self.layer, head: self.head }
    }

    pub fn steps_shown(&self, trace: &Trace) -> usize {
        self.step.unwrap_or(trace.step_count())
    }

    pub fn is_finished(&self) -> bool {
        self.step.is_none()
    }

    pub fn is_playing(&self) -> bool {
        self.next_step_at.is_some()
    }

    /// Stops playing, shows `step` steps, and selects the latest word.
    pub fn go_to(&mut self, trace: &Trace, step: usize) {
        let flow = self.word.map_or(trace.caption.chosen, |node| node.flow);
        self.step = Some(step).filter(|&step| step < trace.step_count());
        self.word = if self.is_finished() {
            most_pointed_word(trace, self.layer)
        } else {
            leader(trace, flow, step)
        };
        self.next_step_at = None;
        self.region = None;
        self.hovered = [None; 2];
    }

    /// Takes one step forward or back. After the last step comes the start.
    pub fn step_round(&mut self, trace: &Trace, step: isize) {
        let next = self.steps_shown(trace).saturating_add_signed(step);
        self.go_to(trace, next % (trace.step_count() + 1));
    }

    pub fn play_or_pause(&mut self, ui: &Ui, trace: &Trace) {
        if self.next_step_at.take().is_none() {
            if self.is_finished() {
                self.go_to(trace, 0);
            }
            self.next_step_at = Some(ui.input(|input| input.time) + seconds_per_step(trace) / 2.0);
            ui.ctx().request_repaint();
        }
    }

    /// What the photo shows: what is under the pointer, else what was clicked.
    pub fn focus(&self) -> Option<Focus> {
        self.hovered[0].or(self.region.map(Focus::Region)).or(self.word.map(Focus::Word))
    }

    /// Whether any piece of `word` has the focus.
    pub fn is_on(&self, word: &Word) -> bool {
        matches!(self.focus(), Some(Focus::Word(node)) if word.nodes.contains(&node))
    }

    /// The region that has the focus, if one has.
    pub fn spot(&self) -> Option<usize> {
        let Focus::Region(region) = self.focus()? else { return None };
        Some(region)
    }

    /// The word to inspect, also while a region has the focus.
    pub fn word(&self) -> Option<Node> {
        match self.hovered[0] {
            Some(Focus::Word(node)) => Some(node),
            _ => self.word,
        }
    }

    /// The word that was clicked, whatever is under the pointer.
    pub fn chosen_word(&self) -> Option<Node> {
        self.word
    }

    /// Lets a widget that stands for `target` be hovered and clicked.
    pub fn respond(&mut self, response: &Response, target: Focus) {
        self.preview(response, target);
        if response.clicked() {
            match target {
                Focus::Word(node) => {
                    self.word = Some(node);
                    self.region = None;
                }
                Focus::Region(region) => {
                    self.region = Some(region).filter(|_| self.region != Some(region))
                }
            }
            response.ctx.request_repaint();
        }
    }

    /// Gives `target` the focus while a widget is hovered. A click on it selects nothing.
    pub fn preview(&mut self, response: &Response, target: Focus) {
        if response.hovered() || response.has_focus() {
            self.hovered[1] = Some(target);
        }
        // Panels drawn earlier in this frame have yet to see the change.
        if (self.hovered[0] == Some(target)) != (self.hovered[1] == Some(target)) {
            response.ctx.request_repaint();
        }
    }

    pub fn region_weights(&self, trace: &Trace, node: Node) -> Vec<f32> {
        trace.weights(&trace.slot(node).attention.regions, self.layer, self.head)
    }

    /// While a region has the focus: the attention that a word gives it, and that as a share of
    /// the most that any finalist's word does.
    pub fn attention_to_region(&self, trace: &Trace) -> Option<impl Fn(Node) -> (f32, f32)> {
        let region = self.spot()?;
        let (layer, head) = (self.layer, self.head);
        let weight =
            move |node| trace.weights(&trace.slot(node).attention.regions, layer, head)[region];
        let words = (0..trace.flows.len()).flat_map(|flow| trace.finalist_nodes(flow));
        let peak = words.map(weight).fold(f32::MIN_POSITIVE, f32::max);
        Some(move |node| (weight(node), (weight(node) / peak).min(1.0)))
    }
}

/// The word of `new` to select in place of `node` of `old`. It is in the same flow: the word that has
/// just been forced at that step, or else the same word, or else the one at the nearest step.
fn counterpart(old: &Trace, node: Node, new: &Trace) -> Option<Node> {
    if node.flow >= new.flows.len() {
        return None;
    }
    let is_forced = old.edits.pinned[node.flow] != new.edits.pinned[node.flow];
    let differs =
        |other: &Node| !is_forced && new.candidate(*other).word != old.candidate(node).word;
    new.finalist_nodes(node.flow)
        .min_by_key(|other| (differs(other), other.step.abs_diff(node.step)))
}
