//! Step-by-step decoding with an exact cache.
//!
//! A position's keys and values depend on the prefixes of *both* flows up to there, and beam search
//! changes partners at every step. So computed rows are filed in a trie, under the row before
//! and the two tokens at that position. A new pair reuses the longest path that it shares with
//! any earlier pair, and computes the rest. At λ = 0 the partner's token is left out of the key.

use candle_core::Result;
use candle_nn::kv_cache::Cache;
use rustc_hash::FxHashMap;

use super::{
    Transformer,
    decoder::{LayerRecord, Rows},
};
use crate::{
    model::{Memory, Pass, Query, session::Prediction},
    ops::{Span, log_softmax},
};

#[derive(PartialEq, Eq, Hash)]
struct Edge {
    search: usize,
    previous_row: Option<u32>,
    token: u32,
    partner_token: Option<u32>,
}

pub struct Session<'a> {
    network: &'a Transformer,
    memory: &'a Memory,
    caches: Vec<Cache>,
    trie: FxHashMap<Edge, u32>,
}

impl<'a> Session<'a> {
    pub fn new(network: &'a Transformer, memory: &'a Memory, expected_rows: usize) -> Self {
        let caches = vec![Cache::new(0, expected_rows.max(1)); memory.keys_values.len()];
        Self { network, memory, caches, trie: FxHashMap::default() }
    }

    pub fn predict(&mut self, queries: &[Query<'_>], with_attention: bool) -> Result<Prediction> {
        let mut rows = Rows::default();
        let paths: Vec<_> = queries.iter().map(|query| self.plan(query, &mut rows)).collect();
        let mut outputs = rows.outputs.clone().into_iter();
        let (caches, pass) = (Some(&mut self.caches[..]), &mut Pass::without_dropout());
        let decoded = self.network.decoder.forward(rows, self.memory, caches, pass)?;

        let (log_probabilities, mut attention) = (log_softmax(&decoded.logits)?, Vec::new());
        if with_attention {
            let layers =
                decoded.layers.iter().map(LayerRecord::on_cpu).collect::<Result<Vec<_>>>()?;
            let memory = self.memory.on_cpu()?;
            for (query, paths) in queries.iter().zip(&paths) {
                for ((flow, path), row) in paths.iter().enumerate().zip(outputs.by_ref()) {
                    let words = [&path[..], paths.get(1 - flow).map_or(&[], Vec::as_slice)];
                    attention.push(self.network.attention(
                        &layers,
                        &memory,
                        query.image,
                        row,
                        words,
                    )?);
                }
            }
        }
        Ok(Prediction { log_probabilities, attention })
    }

    /// Adds to `rows` what the query needs computed. Returns each flow's cache rows, by position.
    fn plan(&mut self, query: &Query<'_>, rows: &mut Rows) -> Vec<Vec<u32>> {
        let (cached, start) = (self.caches[0].current_seq_len(), rows.tokens.len());
        let (mut paths, mut computed) = (Vec::new(), Vec::new());
        for (flow, prefix) in query.prefixes.iter().enumerate() {
            let partner = query.prefixes.get(1 - flow).filter(|_| query.coupling.lambda != 0.0);
            let (first, mut path) = (rows.tokens.len(), Vec::with_capacity(prefix.len()));
            for (position, &token) in prefix.iter().enumerate() {
                let edge = Edge {
                    search: query.search,
                    previous_row: path.last().copied(),
                    token,
                    partner_token: partner.map(|partner| partner[position]),
                };
                // The last position is always computed, since its output is not kept.
                match self.trie.get(&edge).filter(|_| position + 1 < prefix.len()) {
                    Some(&row) => path.push(row),
                    None => {
                        let row = (cached + rows.tokens.len()) as u32;
                        self.trie.insert(edge, row);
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
                partner: partner.and_then(|keys| query.coupling.partner(keys.iter().copied())),
            });
        }
        let regions = self.memory.rows[query.image].clone();
        rows.region_spans.push(Span::full(start..rows.tokens.len(), regions));
        paths
    }
}
