//! Step-by-step decoding. A flow's state depends only on its own words, so following each
//! hypothesis to its parent is exact at any λ.

use candle_core::{Device, Result};
use rustc_hash::FxHashMap;

use super::{Lstm, Reading, State, select};
use crate::{
    model::{Attention, Memory, Pass, Query, session::Prediction},
    ops::{additive_weights, log_softmax},
};

pub struct Session<'a> {
    network: &'a Lstm,
    memory: &'a Memory,
    state: Option<State>,
    /// The row of `state` for each search and prefix.
    rows: FxHashMap<(usize, Vec<u32>), u32>,
}

impl<'a> Session<'a> {
    pub fn new(network: &'a Lstm, memory: &'a Memory) -> Self {
        Self { network, memory, state: None, rows: FxHashMap::default() }
    }

    pub fn predict(&mut self, queries: &[Query<'_>], with_attention: bool) -> Result<Prediction> {
        let (network, memory) = (self.network, self.memory);
        let previous = std::mem::take(&mut self.rows);
        let (mut parents, mut images, mut tokens, mut readings) = (vec![], vec![], vec![], vec![]);
        for query in queries {
            let first = tokens.len() as u32;
            for (flow, prefix) in (0..).zip(&query.prefixes) {
                let (&token, before) = prefix.split_last().expect("a prefix has a start token");
                parents.extend(previous.get(&(query.search, before.to_vec())).copied());
                self.rows.insert((query.search, prefix.to_vec()), first + flow);
                images.push(query.image);
                tokens.push(token);
                let partner = (query.prefixes.len() == 2).then(|| first + 1 - flow);
                readings.push(Reading { own: first + flow, partner, coupling: query.coupling });
            }
        }
        let before = match &self.state {
            Some(state) => state.map(|part| select(part, parents.iter().copied()))?,
            None => network.start(tokens.len())?,
        };
        let (state, asked) =
            network.step(memory, &images, tokens, &before, &mut Pass::without_dropout())?;
        let logits = network.output.forward(&Lstm::fuse(state.hidden(), &readings)?)?;
        self.state = Some(state);

        let mut attention = Vec::new();
        if with_attention {
            let (memory, asked, score) = (
                memory.on_cpu()?,
                asked.to_device(&Device::Cpu)?,
                network.score.to_device(&Device::Cpu)?,
            );
            for (row, &image) in images.iter().enumerate() {
                let regions = additive_weights(
                    &asked.get(row)?,
                    &memory.keys_values[0],
                    &score,
                    memory.rows[image].clone(),
                )?;
                attention.push(Attention { regions, ..Attention::default() });
            }
        }
        Ok(Prediction { log_probabilities: log_softmax(&logits)?, attention })
    }
}
