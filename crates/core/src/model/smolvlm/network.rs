//! SmolVLM as a [`Network`].
//!
//! Encoding runs the decoder over the start of the sequence, up to the last image token, and keeps
//! the keys and values. Nothing in them depends on the prompt or on an edit of the search. A hidden
//! region's token is left out, and the others keep their positions.

use std::ops::Range;

use boustro_ops::{Axis, RowCache, Span, Tensor, concatenate, log_softmax};
use rustc_hash::FxHashMap;

use super::{
    chat::Template,
    llama::{Llama, Rows},
};
use crate::{
    Error, Regions, Result,
    model::{
        AttentionMaps, DecoderInput, DecoderOutput, Memory, ModelCard, Pass, Session, StepInput,
        StepOutput,
        network::{Network, Trainable},
        parameters::Parameters,
        teacher_forcing::targets_of,
    },
    pretrained::Files,
    text::Vocabulary,
};

pub struct Smolvlm {
    llama: Llama,
    template: Template,
    vocabulary: Vocabulary,
    /// The tokens before the image's, and by default those after them.
    opening: Vec<u32>,
    prompt: Vec<u32>,
    /// The cells along each side of the grid.
    side: usize,
    width: usize,
}

impl Smolvlm {
    pub fn new(card: &ModelCard, parameters: &Parameters<'_>) -> Result<Self> {
        let pretrained = card.pretrained.as_ref().ok_or_else(|| {
            let remedy = "Start from a pretrained model, such as smolvlm-256m";
            Error::new("SmolVLM cannot be trained from nothing", remedy)
        })?;
        let files = Files::find(pretrained.source.as_ref())?;
        let template = Template::read(&files)?;
        let rank = card.architecture.adapter_rank;
        Ok(Self {
            opening: template.before_image(&card.vocabulary)?,
            prompt: template.after_image(&card.vocabulary, &pretrained.prompt)?,
            llama: Llama::new(&files, &pretrained.digest, rank, parameters)?,
            template,
            vocabulary: card.vocabulary.clone(),
            side: files.config.grid_side(),
            width: files.config.text_config.hidden_size,
        })
    }

    fn rows(&self, embeddings: Vec<f32>, positions: Vec<u32>, spans: Vec<Span>) -> Result<Rows> {
        let embeddings = Tensor::new(embeddings, self.width, &self.llama.weights.device)?;
        Ok(Rows { embeddings, positions, spans })
    }

    /// The final states of the rows `outputs`, and their logits.
    fn logits(&self, hidden: &Tensor, outputs: Vec<u32>) -> Result<[Tensor; 2]> {
        let states = self.llama.weights.norm.forward(&hidden.select_rows(outputs)?)?;
        Ok([self.llama.weights.output.forward(&states)?, states])
    }
}

impl Network for Smolvlm {
    /// An image's rows of the [`Memory`] are its opening tokens and then its regions.
    fn encode(&self, images: &[Regions]) -> Result<Memory> {
        let (opening, first) = (self.llama.weights.embed(&self.opening)?, self.opening.len());
        let (mut embeddings, mut positions, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        for image in images {
            rows.push(positions.len()..positions.len() + first + image.count());
            embeddings.extend(opening.iter().chain(&image.features));
            let cells = image.places.iter().enumerate().map(|(index, place)| {
                let line = |start: f32| (start * self.side as f32).round() as usize;
                place.corners.map_or(index, |[x, y, ..]| line(y) * self.side + line(x))
            });
            positions.extend((0..first).chain(cells.map(|cell| first + cell)).map(|it| it as u32));
        }
        let causal = |rows: &Range<usize>| Span {
            first_visible: 1,
            ..Span::full(rows.clone(), rows.clone())
        };
        let input = self.rows(embeddings, positions, rows.iter().map(causal).collect())?;
        let (encoded, read) = self.llama.forward(input, |_, new| Ok(new))?;
        let keys_values = read.into_iter().map(|layer| layer.keys_values).collect();
        Ok(Memory { encoded, keys_values, rows, prompt: self.prompt.clone() })
    }

    fn session<'a>(&'a self, memory: &'a Memory, expected_rows: usize) -> Box<dyn Session + 'a> {
        let prompts = memory.rows.len() * memory.prompt.len();
        let cache = RowCache::new(memory.encoded.rows() + prompts + expected_rows);
        let caches = vec![cache; memory.keys_values.len()];
        Box::new(SmolvlmSession { plan: Plan::new(self, memory), caches })
    }

    fn prompt(&self, instruction: &str) -> Result<Vec<u32>> {
        self.template.after_image(&self.vocabulary, instruction)
    }

    fn trainable(&self) -> Option<&dyn Trainable> {
        Some(self)
    }
}

/// It has no dropout.
impl Trainable for Smolvlm {
    fn encode_for_training(&self, images: &[Regions], _: &mut Pass) -> Result<Memory> {
        self.encode(images)
    }

    fn forward(
        &self,
        memory: &Memory,
        inputs: &[DecoderInput],
        _: &mut Pass,
    ) -> Result<DecoderOutput> {
        let (mut plan, mut outputs) = (Plan::new(self, memory), Vec::new());
        for input in inputs {
            let path = plan.add(input.image, &input.flows[0].tokens);
            outputs.extend(input.flows[0].targets.iter().map(|&(at, _)| path[at] - plan.computed));
        }
        let with_images =
            |layer: usize, new| concatenate(Axis::Rows, &[&memory.keys_values[layer], &new]);
        let (hidden, _) = self.llama.forward(plan.take_rows()?, with_images)?;
        let ([logits, states], (targets, images)) =
            (self.logits(&hidden, outputs)?, targets_of(inputs));
        Ok(DecoderOutput { logits, states, targets, images, saved_attention: None })
    }
}

/// Collects the rows that a pass has to compute. Sentences of one image share the rows of the
/// prompt and of a common start, within a pass and with earlier passes.
///
/// Keys are numbered in the order of computing, from the [`Memory`]'s on.
struct Plan<'a> {
    network: &'a Smolvlm,
    memory: &'a Memory,
    /// The key of each token after a given key.
    trie: FxHashMap<(u32, u32), u32>,
    /// The number of keys before this pass.
    computed: u32,
    tokens: Vec<u32>,
    positions: Vec<u32>,
    spans: Vec<Span>,
}

impl<'a> Plan<'a> {
    fn new(network: &'a Smolvlm, memory: &'a Memory) -> Self {
        let (trie, computed) = (FxHashMap::default(), memory.encoded.rows() as u32);
        Self { network, memory, trie, computed, tokens: vec![], positions: vec![], spans: vec![] }
    }

    /// Adds what is missing of the prompt and of `sentence`, and returns all the keys that the
    /// sentence's last token sees.
    fn add_with_context(&mut self, image: usize, sentence: &[u32]) -> Vec<u32> {
        let mut keys = Vec::from_iter(self.memory.rows[image].clone().map(|row| row as u32));
        let (first_row, length) = (self.tokens.len(), self.memory.prompt.len() + sentence.len());
        let first_position = self.network.opening.len() + self.network.side.pow(2);
        for (index, &token) in self.memory.prompt.iter().chain(sentence).enumerate() {
            let edge = (keys[keys.len() - 1], token);
            // An earlier pass has kept the last token's keys and values, but not its output.
            let is_usable = |&key: &u32| index + 1 < length || key >= self.computed;
            keys.push(self.trie.get(&edge).copied().filter(is_usable).unwrap_or_else(|| {
                let key = self.computed + self.tokens.len() as u32;
                self.trie.insert(edge, key);
                self.tokens.push(token);
                self.positions.push((first_position + index) as u32);
                key
            }));
        }
        let queries = first_row..self.tokens.len();
        if !queries.is_empty() {
            let first_visible = keys.len() - queries.len() + 1;
            self.spans.push(Span { queries, first_visible, keys: keys.clone(), partner: None });
        }
        keys
    }

    /// The same, but returns only the keys of `sentence`.
    fn add(&mut self, image: usize, sentence: &[u32]) -> Vec<u32> {
        let mut keys = self.add_with_context(image, sentence);
        keys.split_off(keys.len() - sentence.len())
    }

    fn take_rows(&mut self) -> Result<Rows> {
        use std::mem::take;
        self.computed += self.tokens.len() as u32;
        let embeddings = self.network.llama.weights.embed(&take(&mut self.tokens))?;
        self.network.rows(embeddings, take(&mut self.positions), take(&mut self.spans))
    }
}

struct SmolvlmSession<'a> {
    plan: Plan<'a>,
    /// The keys and values of each layer.
    caches: Vec<RowCache>,
}

impl Session for SmolvlmSession<'_> {
    fn step(&mut self, inputs: &[StepInput<'_>], with_attention: bool) -> Result<StepOutput> {
        let Plan { network, memory, computed, .. } = self.plan;
        let seen = inputs.iter().map(|it| self.plan.add_with_context(it.image, it.prefixes[0]));
        let seen = Vec::from_iter(seen);
        let outputs = Vec::from_iter(seen.iter().map(|keys| keys[keys.len() - 1] - computed));
        let with_cache = |layer: usize, new: Tensor| {
            let cache = &mut self.caches[layer];
            if cache.rows() == 0 {
                cache.append(&memory.keys_values[layer])?;
            }
            cache.append(&new)
        };
        let (hidden, read) = network.llama.forward(self.plan.take_rows()?, with_cache)?;

        let mut attention = None;
        if with_attention {
            // Each map is a softmax over its own keys: the regions, or the words.
            let (mut regions, mut words, mut counts) = (vec![], vec![], vec![]);
            for ((input, keys), &row) in inputs.iter().zip(&seen).zip(&outputs) {
                let (query, image) = (row as usize..row as usize + 1, &memory.rows[input.image]);
                let cells = image.start + network.opening.len()..image.end;
                let own = &keys[keys.len() - input.prefixes[0].len()..];
                counts.push([cells.len(), own.len()]);
                regions.push(Span::full(query.clone(), cells));
                words.push(Span::full(query, own.iter().map(|&key| key as usize)));
            }
            attention = Some(AttentionMaps {
                heads: network.llama.query_heads(),
                regions: network.llama.attention_weights(&read, &regions)?,
                words: network.llama.attention_weights(&read, &words)?,
                partner_words: Vec::new(),
                has_partner: false,
                counts,
            });
        }
        let [logits, _] = network.logits(&hidden, outputs)?;
        Ok(StepOutput { log_probabilities: log_softmax(&logits)?, attention })
    }
}
