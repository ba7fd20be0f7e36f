//! Multi-head attention over lists of key rows, with CBTrans's term for the partner flow:
//!
//! `H = A(Q, K, V) + λ · act(A(Q, K′, V′))`, where `A(Q, K, V) = Drop(softmax(Q·Kᵀ/√dₖ))·V`.
//!
//! `K′` and `V′` are the partner's keys and values. Each query has a list of the key rows that it
//! may see (a [`Span`]). That replaces padding masks, and lets the hypotheses of a beam share one
//! cache without copying it.

use std::{ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Mask, Tensor, cpu,
    gpu::launches::{self, SpanTables},
    op::{Op, compute},
    tensor::Data,
};
use crate::Result;

/// The function that is applied to what a flow takes from its partner, before it is multiplied by
/// λ.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(strum::EnumIter, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Activation {
    /// `max(x, 0)`, as in the published models.
    #[default]
    Relu,
    /// The hyperbolic tangent.
    Tanh,
}

/// Consecutive query rows that attend to the same key rows.
#[derive(Clone)]
pub struct Span {
    pub queries: Range<usize>,
    pub keys: Vec<u32>,
    /// The causal mask: the first query sees this many of the keys, and each later query one more.
    pub first_visible: usize,
    pub partner: Option<Partner>,
}

/// The partner flow's term of the attention. It has as many keys as its span, and the same mask.
#[derive(Clone)]
pub struct Partner {
    pub keys: Vec<u32>,
    pub lambda: f32,
    pub activation: Activation,
}

impl Span {
    /// Every query sees every key.
    pub fn full(queries: Range<usize>, keys: impl IntoIterator<Item = usize>) -> Self {
        let keys: Vec<u32> = keys.into_iter().map(|row| row as u32).collect();
        Self { queries, first_visible: keys.len(), keys, partner: None }
    }

    /// Each query row, with the number of keys that it sees.
    pub(super) fn visible(&self) -> impl Iterator<Item = (usize, usize)> {
        self.queries.clone().zip((self.first_visible..).map(|count| count.min(self.keys.len())))
    }
}

/// The spans of one pass. All layers share them, so a GPU is sent them once.
pub struct Spans {
    pub(super) list: Vec<Span>,
    /// The length of the longest list of keys.
    pub max_keys: usize,
    /// 2 if any span has a partner, and otherwise 1.
    pub terms: usize,
    pub(super) query_count: usize,
    /// One more than the last key row.
    key_rows: usize,
    /// Whether the queries are the rows from 0 on, in order.
    is_consecutive: bool,
    pub(super) tables: SpanTables,
}

impl Spans {
    pub fn new(list: Vec<Span>) -> Arc<Self> {
        let partners = || list.iter().filter_map(|span| span.partner.as_ref());
        let own_keys = list.iter().flat_map(|span| &span.keys);
        let last_key = own_keys.chain(partners().flat_map(|partner| &partner.keys)).max();
        let queries = || list.iter().flat_map(|span| span.queries.clone());
        Arc::new(Self {
            max_keys: list.iter().map(|span| span.keys.len()).max().unwrap_or(0),
            terms: 1 + usize::from(partners().next().is_some()),
            query_count: queries().count(),
            key_rows: last_key.map_or(0, |&key| key as usize + 1),
            is_consecutive: queries().enumerate().all(|(index, row)| index == row),
            tables: SpanTables::default(),
            list,
        })
    }
}

/// The number of attention heads, and the width `dₖ` of each.
#[derive(Clone, Copy)]
pub struct Heads {
    pub count: usize,
    pub size: usize,
}

pub(super) struct AttentionOp {
    pub heads: Heads,
    pub spans: Arc<Spans>,
    /// The dropout on the weights. Its elements are `[query row, head, 2 terms, max_keys]`.
    pub mask: Mask,
    pub requires_grad: bool,
}

impl Op for AttentionOp {
    const NAME: &str = "attention";
}

impl Heads {
    pub(super) fn width(self) -> usize {
        self.count * self.size
    }

    fn check(self, queries: &Tensor, keys_values: &Tensor, spans: &Spans) -> Result<()> {
        let fits = queries.columns() == self.width()
            && keys_values.columns() == 2 * self.width()
            && (1..=keys_values.rows()).contains(&spans.key_rows)
            && spans.list.iter().all(|span| span.queries.end <= queries.rows());
        if !fits {
            mismatch!("{:?} cannot attend to {:?}", queries.shape(), keys_values.shape());
        }
        Ok(())
    }

    /// Multi-head attention, `[rows, d]`. `queries` is `[rows, d]`, and `keys_values` is
    /// `[key rows, 2d]`, each key followed by its value. `mask` is the dropout on the weights.
    /// The spans must list every query row, in order.
    pub fn attend(
        self,
        queries: &Tensor,
        keys_values: &Tensor,
        spans: &Arc<Spans>,
        mask: Mask,
    ) -> Result<Tensor> {
        self.check(queries, keys_values, spans)?;
        if !spans.is_consecutive || spans.query_count != queries.rows() {
            mismatch!("the spans do not list the {} queries in order", queries.rows());
        }
        let requires_grad = queries.requires_grad();
        AttentionOp { heads: self, spans: spans.clone(), mask, requires_grad }
            .apply(&[queries, keys_values], queries.shape())
    }

    /// [`Self::attend`] for an encoder in inference, where hundreds of queries see all keys. `spans`
    /// must say just that. The CPU then uses two matmuls for each head.
    pub fn attend_to_all(
        self,
        queries: &Tensor,
        keys_values: &Tensor,
        spans: &Arc<Spans>,
    ) -> Result<Tensor> {
        let Data::Cpu(_) = queries.data else {
            return self.attend(queries, keys_values, spans, Mask::KEEP_ALL);
        };
        self.check(queries, keys_values, spans)?;
        let on_cpu = |inputs: &[&[f32]]| cpu::attention::dense::attend(self, inputs[0], inputs[1]);
        compute(&[queries, keys_values], queries.shape(), on_cpu, |_, _| Ok(()))
    }

    /// The softmax weights of the queries that `spans` list, with a row for each:
    /// `[head, term, max_keys]`, padded with zeros. Term 1 is over the partner's keys, at any λ.
    pub fn weights(self, queries: &Tensor, keys_values: &Tensor, spans: &Spans) -> Result<Tensor> {
        self.check(queries, keys_values, spans)?;
        compute(
            &[queries, keys_values],
            [spans.query_count, self.count * spans.terms * spans.max_keys],
            |inputs| cpu::attention::weights(self, spans, inputs),
            |inputs, weights| launches::attention_weights(self, spans, inputs, weights),
        )
    }
}
