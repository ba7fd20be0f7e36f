//! CBLSTM's step-by-step decoding. A flow's LSTM state depends only on its own words, so each
//! hypothesis simply continues from its parent's state, at any λ.

use boustro_ops::log_softmax;
use rustc_hash::FxHashMap;

use super::network::{Cblstm, LstmState, OutputRow, interact};
use crate::{
    Result,
    model::{Memory, Pass, Session, StepInput, StepOutput},
};

pub(super) struct CblstmSession<'a> {
    network: &'a Cblstm,
    memory: &'a Memory,
    /// `None` before the first step.
    state: Option<LstmState>,
    /// The row of `state` for each search and prefix.
    rows: FxHashMap<(usize, Vec<u32>), u32>,
}

impl<'a> CblstmSession<'a> {
    pub fn new(network: &'a Cblstm, memory: &'a Memory) -> Self {
        Self { network, memory, state: None, rows: FxHashMap::default() }
    }
}

impl Session for CblstmSession<'_> {
    fn step(&mut self, inputs: &[StepInput<'_>], with_attention: bool) -> Result<StepOutput> {
        let (network, memory) = (self.network, self.memory);
        let previous = std::mem::take(&mut self.rows);
        let (mut parents, mut images, mut tokens, mut outputs) = (vec![], vec![], vec![], vec![]);
        for input in inputs {
            let first = tokens.len() as u32;
            for (flow, prefix) in (0..).zip(&input.prefixes) {
                let (&token, before) = prefix.split_last().expect("a prefix has a start token");
                parents.extend(previous.get(&(input.search, before.to_vec())).copied());
                self.rows.insert((input.search, prefix.to_vec()), first + flow);
                images.push(input.image);
                tokens.push(token);
                let partner = (input.prefixes.len() == 2).then(|| first + 1 - flow);
                outputs.push(OutputRow { own: first + flow, partner, coupling: input.coupling });
            }
        }
        let before = match &self.state {
            Some(state) => state.map(|part| part.select_rows(parents.iter().copied()))?,
            None => network.zero_state(tokens.len())?,
        };
        let (state, queries) =
            network.step(memory, &images, tokens, &before, &mut Pass::without_dropout())?;
        let logits = network.logits(&interact(state.hidden(), &outputs)?)?;
        self.state = Some(state);

        let attention = with_attention.then(|| network.attention_maps(memory, &images, &queries));
        let attention = attention.transpose()?;
        Ok(StepOutput { log_probabilities: log_softmax(&logits)?, attention })
    }
}
