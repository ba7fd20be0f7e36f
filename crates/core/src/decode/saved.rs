//! Reads a saved trace from JSON. The explorer indexes a trace without checks, so every index is
//! checked here.

use serde::Deserialize;

use super::{
    Trace,
    trace::{FlowTrace, Slot, Step},
};
use crate::{
    Error, Result, formats,
    formats::{FileKind, text},
    model::MAX_LENGTH,
};

impl Trace {
    #[doc(hidden)]
    pub fn read(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct TraceHeader {
            version: u32,
        }
        let kind = formats::recognise(bytes)?;
        if kind != FileKind::Trace {
            return Err(kind.instead_of("a trace"));
        }
        let json = text::decode(bytes)?;
        let TraceHeader { version } = text::json(&json, "a trace")?;
        if version != Self::VERSION {
            let cause = format!(
                "the trace has format version {version}; this program reads {}",
                Self::VERSION
            );
            return Err(Error::new(cause, "Update Boustro"));
        }
        let trace: Self = text::json(&json, "a trace")?;
        if trace.is_consistent() {
            Ok(trace)
        } else {
            Err(Error::damaged("its steps do not fit together"))
        }
    }

    fn is_consistent(&self) -> bool {
        let sizes_fit = (1..=2).contains(&self.flows.len())
            && (1..=MAX_LENGTH).contains(&self.step_count())
            && [self.layers, self.heads].iter().all(|size| (1..=128).contains(size))
            && !self.is_reduced
            && !self.regions.is_empty()
            && self.edits.hidden.iter().all(|&region| region < self.regions.len())
            && self.caption.finalists.len() == self.flows.len()
            && self.caption.chosen < self.flows.len();
        sizes_fit
            && self.flows.iter().zip(&self.caption.finalists).all(|(flow, finalist)| {
                let steps = &flow.steps;
                steps.len() == self.step_count()
                    && (0..steps.len()).all(|step| self.is_step_consistent(flow, step))
                    && (finalist.words.len()..=steps.len()).contains(&finalist.path.len())
                    && finalist
                        .path
                        .iter()
                        .zip(steps)
                        .all(|(&candidate, step)| candidate < step.candidates.len())
            })
    }

    fn is_step_consistent(&self, flow: &FlowTrace, step: usize) -> bool {
        let Step { slots, candidates } = &flow.steps[step];
        let earlier_candidates =
            step.checked_sub(1).map_or(1, |before| flow.steps[before].candidates.len());
        let per_item = self.layers * self.heads;
        let is_slot_consistent = |Slot { partner, attention, .. }: &Slot| {
            partner.is_none_or(|partner| self.flows.len() == 2 && partner < slots.len())
                && attention.regions.len() == per_item * self.regions.len()
                && [&attention.own, &attention.partner]
                    .iter()
                    .all(|list| list.len().is_multiple_of(per_item))
        };
        slots.len() == self.flows[0].steps[step].slots.len()
            && slots.len() <= earlier_candidates
            && slots.iter().all(is_slot_consistent)
            && !candidates.is_empty()
            && candidates.iter().all(|candidate| candidate.parent < slots.len())
    }
}
