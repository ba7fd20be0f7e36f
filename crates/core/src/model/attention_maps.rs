//! The attention weights that the explorer shows: as tensors on the model's device, and then as
//! plain lists. They are separate steps so that a search can download them together with its tokens.

use boustro_ops::{Tensor, download_all};
use serde::{Deserialize, Serialize};

use crate::Result;

/// The attention weights with which one hypothesis predicted its next token. Each list is a
/// flattened `[layers, heads, keys]` array.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Attention {
    /// Over the image's regions.
    pub regions: Vec<f32>,
    /// Over its own start token and words; empty in CBLSTM.
    pub own: Vec<f32>,
    /// Over its partner's start token and words; empty in CBLSTM and with one flow.
    pub partner: Vec<f32>,
}

/// The attention of several hypotheses. Each tensor has a row for each, padded with zeros.
pub struct AttentionMaps {
    pub(super) heads: usize,
    /// For each layer, `[head, region]`.
    pub(super) regions: Vec<Tensor>,
    /// For each layer of a transformer, `[head, term, word]`. The terms are the own flow and, if
    /// `has_partner`, the partner's.
    pub(super) words: Vec<Tensor>,
    /// Laid out like `words`, and replaces its second term, in a model with partner projections.
    pub(super) partner_words: Vec<Tensor>,
    pub(super) has_partner: bool,
    /// For each hypothesis, how many regions and how many words it sees.
    pub(super) counts: Vec<[usize; 2]>,
}

impl AttentionMaps {
    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.regions.iter().chain(&self.words).chain(&self.partner_words)
    }

    /// `values` are those of [`Self::tensors`].
    pub fn unpack(&self, values: &[Vec<f32>]) -> Vec<Attention> {
        let (regions, words) = values.split_at(self.regions.len());
        let (words, separate) = words.split_at(self.words.len());
        let partner_words = if separate.is_empty() { words } else { separate };
        let terms = 1 + usize::from(self.has_partner);
        // The first `count` weights of one term, for every layer and head.
        let gather = |layers: &[Vec<f32>], row: usize, [term, terms]: [usize; 2], count: usize| {
            let mut weights = Vec::with_capacity(layers.len() * self.heads * count);
            for layer in layers {
                let length = layer.len() / self.counts.len();
                let lines = layer[row * length..][..length].chunks(length / (self.heads * terms));
                lines.skip(term).step_by(terms).for_each(|line| weights.extend(&line[..count]));
            }
            weights
        };
        let of_row = |(row, &[region_count, word_count]): (usize, &[usize; 2])| Attention {
            regions: gather(regions, row, [0, 1], region_count),
            own: gather(words, row, [0, terms], word_count),
            partner: gather(
                partner_words,
                row,
                [1, terms],
                if self.has_partner { word_count } else { 0 },
            ),
        };
        self.counts.iter().enumerate().map(of_row).collect()
    }

    pub fn download(&self) -> Result<Vec<Attention>> {
        Ok(self.unpack(&download_all(self.tensors())?))
    }
}
