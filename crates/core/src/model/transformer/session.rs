//! The transformer's step-by-step decoding, with a key-value cache that stays exact for coupled
//! flows.
//!
//! A position's keys and values depend on the prefixes of *both* flows up to there, and beam search
//! changes partners at every step, so an ordinary cache would go stale. Instead, each cache row is
//! stored in a trie, under the previous position's row and both flows' tokens at its position. A
//! new pair of hypotheses reuses the longest prefix that it shares with any earlier pair, and
//! computes the rest. At λ = 0 the partner's token is left out of the key.

use boustro_ops::{Span, log_softmax};
use rustc_hash::FxHashMap;

use super::{
    Decoder, DecoderRows,
    attention_maps::{ShownRow, attention_maps},
    decoder::DecoderCache,
};
use crate::{
    Result,
    model::{Memory, Pass, Session, StepInput, StepOutput},
};

/// The key under which a cache row is stored in the trie.
#[derive(PartialEq, Eq, Hash)]
struct TrieKey {
    search: usize,
    previous_row: Option<u32>,
    token: u32,
    partner_token: Option<u32>,
}

pub(super) struct TransformerSession<'a> {
    decoder: &'a Decoder,
    memory: &'a Memory,
    cache: DecoderCache,
    /// The cache row of every position that has been computed.
    trie: FxHashMap<TrieKey, u32>,
}

impl Session for TransformerSession<'_> {
    fn step(&mut self, inputs: &[StepInput<'_>], with_attention: bool) -> Result<StepOutput> {
        let mut rows = DecoderRows::default();
        let paths: Vec<_> = inputs.iter().map(|input| self.plan(input, &mut rows)).collect();
        let mut output_rows = rows.outputs.clone().into_iter();
        let pass = &mut Pass::without_dropout();
        let output = self.decoder.forward(rows, self.memory, Some(&mut self.cache), pass)?;
        let log_probabilities = log_softmax(&output.logits)?;

        let mut attention = None;
        if with_attention {
            let mut shown = Vec::new();
            for (input, paths) in inputs.iter().zip(&paths) {
                for ((flow, path), row) in paths.iter().enumerate().zip(output_rows.by_ref()) {
                    let partner = paths.get(1 - flow).cloned();
                    shown.push(ShownRow { row, image: input.image, own: path.clone(), partner });
                }
            }
            attention = Some(attention_maps(&output.layers, self.memory, shown)?);
        }
        Ok(StepOutput { log_probabilities, attention })
    }
}

impl<'a> TransformerSession<'a> {
    pub fn new(decoder: &'a Decoder, memory: &'a Memory, expected_rows: usize) -> Self {
        let cache = DecoderCache::new(memory.keys_values.len(), expected_rows);
        Self { decoder, memory, cache, trie: FxHashMap::default() }
    }

    /// Adds to `rows` the positions of `input` that are not in the cache. Returns, for each flow,
    /// the cache row of every position.
    fn plan(&mut self, input: &StepInput<'_>, rows: &mut DecoderRows) -> Vec<Vec<u32>> {
        let (cached, start) = (self.cache.rows(), rows.tokens.len());
        let (mut paths, mut computed) = (Vec::new(), Vec::new());
        for (flow, prefix) in input.prefixes.iter().enumerate() {
            let partner = input.prefixes.get(1 - flow).filter(|_| input.coupling.lambda != 0.0);
            let (first, mut path) = (rows.tokens.len(), Vec::with_capacity(prefix.len()));
            for (position, &token) in prefix.iter().enumerate() {
                let key = TrieKey {
                    search: input.search,
                    previous_row: path.last().copied(),
                    token,
                    partner_token: partner.map(|partner| partner[position]),
                };
                // The last position is always computed, since its output is not kept.
                match self.trie.get(&key).filter(|_| position + 1 < prefix.len()) {
                    Some(&row) => path.push(row),
                    None => {
                        let row = (cached + rows.tokens.len()) as u32;
                        self.trie.insert(key, row);
                        path.push(row);
                        rows.tokens.push(token);
                        rows.positions.push(position as u32);
                    }
                }
            }
            rows.outputs.push(rows.tokens.len() as u32 - 1);
            computed.push(first..rows.tokens.len());
            paths.push(path);
        }
        for (flow, queries) in computed.into_iter().enumerate() {
            let partner = paths.get(1 - flow);
            rows.word_spans.push(Span {
                first_visible: paths[flow].len() - queries.len() + 1,
                queries,
                keys: paths[flow].clone(),
                partner: partner.and_then(|keys| input.coupling.partner(keys.iter().copied())),
            });
        }
        let regions = self.memory.rows[input.image].clone();
        rows.region_spans.push(Span::full(start..rows.tokens.len(), regions));
        paths
    }
}
